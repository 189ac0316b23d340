"""Standard ECGs, built here from a moving dipole, and the faults that real ones have."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tepi.errors import InputError
from tepi.formats.recordings import Recording, read_recording
from tepi.phantoms.raw import nominal_electrodes
from tepi.settings import SignalSettings
from tepi.signals.joining import joined
from tepi.signals.preparation import Electrodes, Marks, prepare, prepare_beat

NAMES = ["I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6"]
ELECTRODES = nominal_electrodes()
FIRST_MS, CYCLE_MS, QRS_MS, QT_MS = 200, 800, 90, 380
# Each wave has its start and length in ms, and its dipole towards the left, back and head.
QRS = [(0, 34, (-0.15, -0.25, 0.0)), (14, 52, (1.2, 0.2, -1.0)), (44, 46, (-0.1, 0.6, 0.2))]
P_WAVE, T_WAVE = (-160, 90, (0.06, -0.02, -0.12)), (170, 210, (0.3, -0.2, -0.2))
SINUS = [P_WAVE, *QRS, T_WAVE]
ECTOPIC = [(0, 110, (-1.0, 0.8, 1.0)), (50, 80, (0.3, 0.5, 0.4)), (170, 210, (0.3, -0.3, -0.3))]


def potentials_mv(waves=SINUS, length_ms=6000, step_ms=2.0, cycle_ms=CYCLE_MS, first_ms=FIRST_MS, seed=0):
    time_ms = np.arange(0, length_ms, step_ms)
    dipole = np.zeros((len(time_ms), 3))
    for onset_ms in np.arange(first_ms, length_ms, cycle_ms):
        for start_ms, wave_ms, direction in waves:
            phase = np.clip((time_ms - onset_ms - start_ms) / wave_ms, 0, 1)
            dipole += np.outer(np.sin(np.pi * phase) ** 1.5, direction)
    places_mm = ELECTRODES.positions_mm
    field = 150 * places_mm / np.linalg.norm(places_mm, axis=1, keepdims=True) ** 2
    return dipole @ field.T + np.random.default_rng(seed).normal(0, 0.005, (len(time_ms), 9))


def as_ecg(potentials, step_ms=2.0):
    right, left, leg = potentials[:, :3].T
    limbs = [left - right, leg - right, leg - left]
    augmented = [right - (left + leg) / 2, left - (right + leg) / 2, leg - (right + left) / 2]
    chest = potentials[:, 3:] - potentials[:, :3].mean(axis=1, keepdims=True)
    return Recording(np.column_stack([*limbs, *augmented, chest]), step_ms, 0.0, NAMES)


def ecg(step_ms=2.0, **options):
    return as_ecg(potentials_mv(step_ms=step_ms, **options), step_ms)


def prepared(recording, **marks):
    return prepare_beat(recording, ELECTRODES, SignalSettings(), marks=Marks(**marks))


def onset_ms(beat):
    return beat.window_start_ms + beat.timing.qrs_onset_ms


def difference_mv(beat, other):
    assert beat.names == other.names
    return np.abs(beat.signals_mv[:400] - other.signals_mv[:400]).max()


@pytest.mark.parametrize("step_ms", [1.0, 2.0, 4.0, 1000 / 128, 10.0])
def test_the_marks_and_the_size_are_right_at_every_rate(step_ms):
    beat, true_mv = prepared(ecg(step_ms)), potentials_mv(step_ms=1.0)
    assert len(beat.leads) == 9
    assert not any("spike" in note or "cable" in note for note in beat.notes)
    assert onset_ms(beat) == pytest.approx(FIRST_MS, abs=max(6, step_ms))
    assert beat.window_start_ms + beat.timing.qrs_end_ms == pytest.approx(FIRST_MS + QRS_MS, abs=10)
    assert beat.window_start_ms + beat.timing.t_end_ms == pytest.approx(FIRST_MS + QT_MS, abs=15)
    true_mv -= true_mv.mean(axis=1, keepdims=True)
    assert np.ptp(beat.signals_mv, axis=0).max() == pytest.approx(np.ptp(true_mv, axis=0).max(), rel=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_a_slow_start_is_not_missed(seed):
    rng = np.random.default_rng(seed)
    slow_ms = rng.uniform(50, 90)
    waves = [(0, 2 * slow_ms, rng.uniform(0.12, 0.25, 3)), (slow_ms, 110, (1.5, -1, 1)), (260, 200, (-0.6, 0.5, -0.5))]
    recording = ecg(1.0, waves=waves, length_ms=600, first_ms=45, seed=seed)
    assert onset_ms(prepared(recording, skip_checks=["cables"])) == pytest.approx(45, abs=10)


def test_a_t_wave_taller_than_the_qrs_is_no_beat():
    beat = prepared(ecg(waves=[*QRS, (200, 160, (2.0, -1.2, -1.2))], cycle_ms=560, length_ms=5700))
    assert "of 10 beats" in beat.notes[0]
    assert beat.timing.t_end_ms - beat.timing.qrs_onset_ms == pytest.approx(360, abs=15)


def test_early_beats_after_every_beat_are_no_t_waves():
    early_mv = potentials_mv(ECTOPIC, cycle_ms=1200, first_ms=FIRST_MS + 410, length_ms=5300)
    normal_mv = potentials_mv([*QRS, (130, 190, T_WAVE[2])], cycle_ms=1200, length_ms=5300)
    beat = prepared(as_ecg(normal_mv + early_mv))
    assert "Beats by shape: 5, 4." in beat.notes[0]
    assert beat.timing.t_end_ms - beat.timing.qrs_onset_ms == pytest.approx(320, abs=15)


@pytest.mark.parametrize("marks", [{}, {"qrs_onset_ms": 30}])
def test_two_beats_in_a_short_record_are_not_one(marks):
    beat = prepared(ecg(waves=[*QRS, (120, 180, T_WAVE[2])], length_ms=860, cycle_ms=430, first_ms=30), **marks)
    assert beat.timing.qrs_end_ms - beat.timing.qrs_onset_ms == pytest.approx(QRS_MS, abs=10)
    assert beat.timing.t_end_ms - beat.timing.qrs_onset_ms == pytest.approx(300, abs=15)
    assert beat.time_ms[-1] < 470


@pytest.mark.parametrize("seed", range(5))
def test_an_artefact_stays_out_of_the_average(seed):
    rng, recording = np.random.default_rng(seed), ecg()
    since_ms = 2.0 * np.arange(len(recording.signals_mv)) - FIRST_MS - 3 * CYCLE_MS - rng.uniform(-50, 380)
    recording.signals_mv[:, rng.integers(6, 12)] += 3 * np.exp(-((since_ms / rng.uniform(10, 60)) ** 2))
    assert difference_mv(prepared(recording), prepared(ecg())) < 0.02


def test_one_flat_peak_a_gap_or_padding_condemns_no_lead():
    signals_mv = ecg().signals_mv
    peak = signals_mv[:, 9].argmax()
    signals_mv[peak - 1 : peak + 2, 9] = signals_mv[peak, 9]
    signals_mv[1000:1040, 7] = np.nan
    for padding_mv in (-8.0, 0.0, np.nan):
        padded_mv = np.vstack([signals_mv, np.full((700, 12), padding_mv)])
        assert difference_mv(prepared(Recording(padded_mv, 2.0, 0.0, NAMES)), prepared(ecg())) < 0.02


def test_a_lead_that_is_clipped_in_every_beat_is_left_out_unless_the_sheet_keeps_it():
    recording = ecg()
    recording.signals_mv[:, 10] = np.minimum(recording.signals_mv[:, 10], 0.7 * recording.signals_mv[:, 10].max())
    assert prepared(recording).left_out == {"V5": "clipped"}
    assert prepared(recording, skip_checks=["leads"]).left_out == {}


@pytest.mark.parametrize(
    "names",
    [
        ["DI", "DII", "DIII", *NAMES[3:]],
        ["D1", "D2", "D3", "AVR", "AVL", "AVF", "C1", "C2", "C3", "C4", "C5", "C6"],
        [f"Lead {name}" for name in NAMES],
        [f"MDC_ECG_LEAD_{name}" for name in NAMES],
        ["I", "II", "III", "-aVR", *NAMES[4:]],
        ["I", "II", "III", "Lead \N{MINUS SIGN}aVR", *NAMES[4:]],
    ],
)
def test_every_spelling_gives_the_same_beat(names):
    recording = ecg(length_ms=700)
    signs = np.where([name.endswith(("-aVR", "\N{MINUS SIGN}aVR")) for name in names], -1, 1)
    spelt = replace(recording, signals_mv=recording.signals_mv * signs, names=names)
    assert difference_mv(prepared(spelt, bad_leads=[names[7]]), prepared(recording, bad_leads=["V2"])) < 1e-3


@pytest.mark.parametrize(
    ("order", "named"),
    [((1, 0), "RA and LA"), ((2, 1, 0), "RA and LL"), ((0, 1, 2, 7, 4, 5, 6, 3), "V1 and V5")],
)
def test_exchanged_cables_are_named(order, named):
    recording = as_ecg(potentials_mv(length_ms=700)[:, [*order, *range(len(order), 9)]])
    with pytest.raises(InputError, match=named):
        prepared(recording)
    assert len(prepared(recording, skip_checks=["cables"]).leads) == 9


def test_an_arm_cable_on_the_right_leg_is_named():
    potentials = potentials_mv(length_ms=700)
    potentials[:, 0] = potentials[:, 2]
    with pytest.raises(InputError, match="RA and RL"):
        prepared(as_ecg(potentials))


@pytest.mark.parametrize("channels", [slice(None), [0, 1, *range(6, 12)]])
def test_leads_scaled_to_their_own_ranges_are_refused(channels):
    signals_mv = ecg().signals_mv[:, channels]
    with pytest.raises(InputError, match="scaled by itself"):
        prepared(Recording(signals_mv / np.ptp(signals_mv, axis=0), 2.0, 0.0, np.array(NAMES)[channels].tolist()))


def test_one_wrong_gain_is_refused_but_an_artefact_in_a_limb_lead_is_not():
    recording = ecg()
    with pytest.raises(InputError, match=r"gains differ by a factor of 1\.25"):
        prepared(replace(recording, signals_mv=recording.signals_mv * [1.25, *[1] * 11]))
    recording.signals_mv[:40, 0] += 8
    assert len(prepared(recording).leads) == 9


def test_bad_leads_apply_to_a_bare_list_of_electrodes():
    bare = replace(ELECTRODES, names=[str(number) for number in range(1, 10)])
    recording = Recording(potentials_mv(length_ms=700), 2.0, 0.0, list("ABCDEFGHJ"))
    for name in ("D", "4"):
        found = prepare(recording, bare, SignalSettings(), marks=Marks([name]))
        assert found.beat.left_out == {"4": "listed in bad_leads"}
    assert [remark[:29] for remark in found.remarks] == [
        "The channels were matched to ",
        "Not checked: whether neighbou",
        "Not checked: exchanged cables",
    ]
    with pytest.raises(InputError, match="bad_leads names K"):
        prepare(recording, bare, SignalSettings(), marks=Marks(["K"]))


@pytest.mark.parametrize(
    ("marks", "beat_number"), [({}, 0), ({}, 3), ({"qrs_onset_ms": FIRST_MS + CYCLE_MS}, 1), ({"end_ms": 700}, 0)]
)
def test_the_sheet_can_state_the_t_waves_end(marks, beat_number):
    beat = prepared(ecg(), t_end_ms=FIRST_MS + beat_number * CYCLE_MS + 420, **marks)
    assert beat.timing.t_end_ms - beat.timing.qrs_onset_ms == pytest.approx(420, abs=5)


@pytest.mark.parametrize(
    ("marks", "complaint"),
    [
        ({"qrs_onset_ms": 200, "beat_at_ms": 1040}, "Empty one"),
        ({"end_ms": 90_000}, "runs from 0 to 6000"),
        ({"beat_at_ms": 1840, "end_ms": 1500}, "after end_ms"),
        ({"beat_at_ms": 650, "end_ms": 700}, "no beat lies near"),
        ({"qrs_onset_ms": 1000, "t_end_ms": 600}, "t_end_ms is 600"),
        ({"t_end_ms": 250}, "t_end_ms is 250"),
    ],
)
def test_marks_that_cannot_apply_are_refused(marks, complaint):
    with pytest.raises(InputError, match=complaint):
        prepared(ecg(), **marks)


def test_a_file_that_gives_no_beat_is_not_dropped_silently():
    assert "of 12 beats" in prepared(joined([ecg(length_ms=4800)] * 2, 9)).notes[0]
    mixed = joined([ecg(length_ms=4800), ecg(waves=ECTOPIC, length_ms=2400)], 9)
    with pytest.raises(InputError, match="signal file 2 gives no whole beat"):
        prepared(mixed)
    assert any("file 1 has no whole beat" in note for note in prepared(mixed, beat_at_ms=5050).notes)


@pytest.mark.slow
def test_a_recording_is_never_copied_whole(rng):
    places_mm = rng.normal(size=(256, 3))
    signals_mv = (potentials_mv()[:, 3:6] @ places_mm.T).astype(np.float32)
    electrodes = Electrodes([f"E{number}" for number in range(256)], 100 * places_mm, np.zeros(256, bool))

    recording = Recording(np.tile(signals_mv[:2400], (8, 1)), 2.0, 0.0, None)
    tracemalloc.start()
    prepare_beat(recording, electrodes, SignalSettings(), marks=Marks(skip_checks=["order"]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < recording.signals_mv.nbytes


def test_the_awkward_ecgs_give_their_right_values(reference_data):
    def beat_of(name):
        return prepared(read_recording(reference_data / "awkward" / name))

    assert np.ptp(beat_of("qrs-blanked-at-100hz/at100.hea").signals_mv, axis=0).max() == pytest.approx(3.5, abs=0.1)
    for name in ("peak.hea", "tail.hea", "padded.edf"):
        assert len(beat_of(f"good-leads-called-clipped/{name}").leads) == 9
    assert difference_mv(beat_of("artefact-in-average/bump.hea"), beat_of("artefact-in-average/clean.hea")) < 0.02
    for name in ("di", "lead-prefix", "cabrera"):
        assert onset_ms(beat_of(f"lead-spellings/{name}.csv")) == pytest.approx(218, abs=6)
    assert not any("cable" in note for note in beat_of("arm-cables-swapped/right.hea").notes)
    with pytest.raises(InputError, match="RA and LA"):
        beat_of("arm-cables-swapped/swapped.hea")


def test_a_dogs_tall_t_wave_is_kept(reference_data):
    beat = prepared(read_recording(reference_data / "data/virginia-dogs/CRT007-bl.csv"))
    assert 280 < beat.timing.t_end_ms - beat.timing.qrs_onset_ms < 330
    assert not any("cable" in note for note in beat.notes)
