from dataclasses import replace

import numpy as np
import pytest

from tepi.eikonal.map_samples import LATE_SHARES, QRS_SAMPLE_MS, samples_of_recording
from tepi.eikonal.multipoles import multipole_signals
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

WAVES = (20, 8), (45, 10), (70, 9), (290, 45)


def beat_of(step_ms, onset_ms):
    since_ms, none = np.arange(0, 500, step_ms) - onset_ms, np.zeros(6, bool)
    waves = np.transpose([np.exp(-(((since_ms - at_ms) / width_ms) ** 2) / 2) for at_ms, width_ms in WAVES])
    signals_mv = waves * [1, 1, 1, 0.3] @ np.random.default_rng(0).normal(size=(len(WAVES), 6))
    timing = Timing(onset_ms, onset_ms + 90, onset_ms + 290)
    return Beat(signals_mv, np.arange(6), [], none, none, none, step_ms, 0, timing)


@pytest.mark.parametrize("step_ms, onset_ms, gain", [(2, 30, 1), (0.5, 71, 40), (1, 6, 0.01)])
def test_neither_the_clock_nor_the_gain_changes_what_the_network_reads(step_ms, onset_ms, gain):
    usual, other = beat_of(1, 30), beat_of(step_ms, onset_ms)
    expected = samples_of_recording(usual, usual.signals_mv)
    np.testing.assert_allclose(samples_of_recording(other, gain * other.signals_mv), expected, atol=0.04)
    assert np.abs(expected[-len(LATE_SHARES) :]).max() > 1


def test_a_recording_with_no_t_wave_keeps_its_qrs():
    beat = beat_of(1, 30)
    cut = replace(beat, signals_mv=beat.signals_mv[:200], timing=replace(beat.timing, t_peak_ms=None))
    (qrs, late), (whole_qrs, _) = (
        np.split(samples_of_recording(own, own.signals_mv), [len(QRS_SAMPLE_MS)]) for own in (cut, beat)
    )
    np.testing.assert_allclose(qrs, whole_qrs)
    assert np.isnan(late).all()


def test_a_lead_whose_potential_is_one_harmonic_records_one_multipole(heart):
    x, y, z = (heart.frame.local_mm(heart.grid.points_mm - heart.grid.points_mm.mean(axis=0) + heart.frame.apex_mm)).T
    harmonics = np.column_stack([z + 7, x, y, x * y, 2 * z**2 - x**2 - y**2, x * y * z, x * y * (x**2 - y**2)])
    signals = np.abs(multipole_signals(heart, harmonics))
    assert signals.argmax(axis=0).tolist() == [0, 1, 2, 7, 3, 13, 23]
    np.testing.assert_allclose(signals.max(axis=0), signals.sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(np.diag(signals)[1:3], signals[0, 0], rtol=1e-4)
