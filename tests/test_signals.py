import dataclasses

import numpy as np
import pytest
from scipy import signal

from tepi.formats.recordings import Recording
from tepi.kalman.action_potential import find_plateaus
from tepi.kalman.fit import filter_generic_beat
from tepi.kalman.settings import ModelSettings
from tepi.kalman.sinus import sinus_model
from tepi.parallel.backend import Backend
from tepi.settings import SignalSettings, resolve_settings
from tepi.signals.local_activation import local_activation
from tepi.signals.preparation import Electrodes, Marks, prepare_beat
from tepi.signals.timing import Timing

ONSET_MS = 40


@pytest.fixture(scope="module")
def recording(heart, body_field):
    """At 2,000 Hz, from a heart that conducts more slowly than the filter's."""
    slow = ModelSettings(purkinje_m_per_s=1.2)
    signals_mv = sinus_model(heart, Timing(ONSET_MS, 130, 340), 0.5, slow).run(900) @ body_field.transfer_mv.T
    signals_mv += np.random.default_rng(0).normal(0, 0.01 * signals_mv.std(), signals_mv.shape)
    return Recording(signals_mv, 0.5, 0.0, [f"E{n}" for n in range(signals_mv.shape[1])])


def prepared(recording, names=None, step_ms=1.0, on_heart=False, **marks):
    count, marks = len(recording.names), Marks(skip_checks=["order", "voltage"], **marks)
    electrodes = Electrodes(names or recording.names, np.arange(3.0 * count).reshape(-1, 3), np.full(count, on_heart))
    return prepare_beat(recording, electrodes, SignalSettings(step_ms=step_ms), marks=marks)


def test_the_qrs_onset_is_found_and_a_missing_t_wave_is_noticed(recording):
    timing = prepared(recording).timing
    assert timing.qrs_onset_ms == pytest.approx(ONSET_MS, abs=4)
    assert timing.t_peak_ms == pytest.approx(340, abs=40)
    assert prepared(recording, end_ms=170).timing.t_peak_ms is None


def test_the_reference_electrode_and_the_order_of_columns_do_not_matter(recording, rng):
    order, signals_mv = rng.permutation(len(recording.names)), recording.signals_mv
    other = Recording(
        (signals_mv - signals_mv[:, [5]])[:, order], 0.5, 0.0, [recording.names[n].lower() for n in order]
    )
    np.testing.assert_array_equal(prepared(other, recording.names).signals_mv, prepared(recording).signals_mv)


def test_a_bad_lead_leaves_no_trace(recording):
    broken = dataclasses.replace(recording, signals_mv=recording.signals_mv.copy())
    broken.signals_mv[:, 3] = np.nan
    assert prepared(broken).left_out == {"E3": "it has empty samples"}
    np.testing.assert_array_equal(*(prepared(given, bad_leads=["e3"]).signals_mv for given in (broken, recording)))


def test_the_filter_gives_the_same_activation_at_500_and_2000_hz(recording, heart, body_field):
    def activation_ms(given, step_ms):
        beat = prepared(given, step_ms=step_ms, qrs_onset_ms=ONSET_MS, end_ms=200)
        posterior = filter_generic_beat(heart, body_field, beat, resolve_settings({"estimator": "rrsr"}), Backend())
        return find_plateaus(posterior.potential, step_ms).activation_ms

    thinned = dataclasses.replace(recording, signals_mv=signal.resample_poly(recording.signals_mv, 1, 4), step_ms=2.0)
    assert np.nanquantile(np.abs(activation_ms(thinned, 1.0) - activation_ms(recording, 1.0)), 0.9) < 2
    # Noise is set per millisecond, so the filter's own step matters little either.
    assert np.nanmedian(np.abs(activation_ms(thinned, 2.0) - activation_ms(recording, 0.5))) < 1


def test_local_activation_is_the_steepest_fall_to_a_fraction_of_a_sample(rng):
    true_ms = rng.uniform(40, 90, 60)
    since_ms = np.arange(200.0)[:, None] - true_ms
    recording = Recording(-np.tanh(since_ms / 2) * np.exp(-((since_ms / 14) ** 2)), 1.0, 0.0, [*map(str, range(60))])
    np.testing.assert_allclose(local_activation(prepared(recording, on_heart=True))[0], true_ms, atol=0.3)
