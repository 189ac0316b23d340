from dataclasses import replace

import numpy as np
import pytest
from running import row_in, surface_in

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.inputs.placement import read_placement
from tepi.phantoms.raw import raw_recording
from tepi.settings import SignalSettings
from tepi.signals.preparation import Electrodes, Marks, prepare_beat


@pytest.fixture(scope="module", params=["paced", "scarred"])
def clean(request, phantoms):
    subject = row_in(phantoms, request.param)
    recording = read_recording(subject.signals[0], Stated(unit="mV"))
    return recording, read_placement(subject, surface_in(subject.heart[0])).electrodes


def prepared(clean, signals_mv=None, **marks):
    recording = clean[0] if signals_mv is None else replace(clean[0], signals_mv=signals_mv)
    return prepare_beat(recording, clean[1], SignalSettings(), marks=Marks(**marks))


def relative_error(found, expected):
    """Over the same leads, at the best of the few shifts that the two onsets may differ by."""
    assert found.names == expected.names
    start, wanted = (
        round(found.timing.qrs_onset_ms) - 20,
        expected.signals_mv[round(expected.timing.qrs_onset_ms) - 20 :][:350],
    )
    errors = [found.signals_mv[start + shift :][:350] - wanted for shift in range(-6, 7)]
    return min(map(np.linalg.norm, errors)) / np.linalg.norm(wanted)


def ectopic(signals_mv):
    return -1.3 * np.roll(signals_mv, 7, axis=1)


def test_a_clean_beat_passes_through_unharmed(clean):
    beat, signals_mv = prepared(clean), clean[0].signals_mv
    assert (beat.left_out, beat.notes) == ({}, [])
    difference_mv = beat.signals_mv - (signals_mv - signals_mv.mean(axis=1, keepdims=True))[:, beat.leads]
    assert np.ptp(difference_mv, axis=0).max() < 0.005 * signals_mv.std()
    assert beat.timing.t_peak_ms < beat.timing.t_end_ms < 470


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_thirty_raw_seconds_give_back_the_beat(clean, mains_hz):
    signals_mv, dead = raw_recording(clean[0].signals_mv, ectopic(clean[0].signals_mv), mains_hz, seed=mains_hz)
    beat, names = prepared(clean, signals_mv), [clean[0].names[lead] for lead in dead]
    assert sorted(beat.left_out) == sorted(names)
    assert f"{mains_hz} Hz mains interference was removed." in beat.notes
    assert relative_error(beat, prepared(clean, bad_leads=names)) < 0.06


def test_the_user_can_name_a_rarer_beat(clean):
    signals_mv, other_mv = clean[0].signals_mv, ectopic(clean[0].signals_mv)
    train_mv = np.vstack(
        [np.pad(beat, [(150, 150), (0, 0)]) for beat in (signals_mv, signals_mv, other_mv, signals_mv)]
    )
    named = prepared(clean, train_mv, beat_at_ms=2 * 780 + 220, skip_checks=["order"])
    assert relative_error(named, prepared(clean, other_mv, skip_checks=["order"])) < 0.06


def test_a_pacing_spike_is_blanked_and_not_taken_for_the_qrs(clean, rng):
    signals_mv = clean[0].signals_mv.copy()
    signals_mv[20:22] += 20 * signals_mv.std() * rng.normal(size=signals_mv.shape[1])
    beat = prepared(clean, signals_mv)
    assert beat.notes == ["1 pacing spikes were blanked."]
    assert beat.timing.qrs_onset_ms == pytest.approx(prepared(clean).timing.qrs_onset_ms, abs=2)


def test_bad_leads_are_left_out_with_their_reasons(clean, rng):
    signals_mv, names = clean[0].signals_mv.copy(), clean[0].names
    strong = np.argsort(-signals_mv.std(axis=0))[[5, 15, 25, 35]]
    signals_mv[:, strong[0]] = np.clip(signals_mv[:, strong[0]], *np.quantile(signals_mv[:, strong[0]], [0.04, 0.96]))
    signals_mv[:, strong[1]] += rng.normal(0, signals_mv.std(), len(signals_mv))
    signals_mv[:, strong[2]] = 0.3
    expected = ["clipped", "noisy", "flat"]
    if not clean[1].on_heart.any():
        signals_mv[:, strong[3]] *= -1
        expected.append("unlike its neighbours")
    assert prepared(clean, signals_mv).left_out == {names[lead]: why for lead, why in zip(strong, expected)}


def test_ecgsims_electrodes_in_file_order_are_caught(reference_data):
    folder = reference_data / "data/ecgsim-normal-male"
    signals_mv = np.fromfile(folder / "ecgs/BSM_(nijmegen_64).refECG", "<f4", offset=8).reshape(64, -1).T
    points = read_points(folder / "ecgs/BSM_(nijmegen_64).elec")

    def paired(rows):
        electrodes = Electrodes(
            [points.names[row] for row in rows], points.positions_mm[rows], np.zeros(len(rows), bool)
        )
        return prepare_beat(Recording(signals_mv.astype(float), 1.0, 0.0, None), electrodes, SignalSettings())

    assert not paired(np.loadtxt(folder / "derived_bsm64_row_to_elec_0based.txt", int)).left_out
    with pytest.raises(InputError, match="64 channels but 65 electrodes"):
        paired(np.arange(65))
    for rows in (np.arange(64), np.arange(1, 65)):
        with pytest.raises(InputError, match="another order"):
            paired(rows)
