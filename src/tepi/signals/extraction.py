"""One beat out of a recording.

A few leads decide where the spikes and beats are. Then each lead is cleaned and averaged by itself, so the recording
is never copied whole.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.recordings import Recording
from tepi.signals import quality
from tepi.signals.averaging import Windows, clean_mean
from tepi.signals.detection import REFRACTORY_MS, onsets_of
from tepi.signals.interference import Mains, bridge, find_mains, find_spikes
from tepi.signals.joining import Sequence
from tepi.signals.leads import Leads
from tepi.signals.marks import LONGEST_MS, LONGEST_QT_MS, SHORTEST_MS, Marks
from tepi.signals.resampling import resampled
from tepi.signals.selection import CLEAR_OF_NEXT_MS, LONGEST_BEAT_MS, beats_in, group_to_take, windows_of

SOUNDED_LEADS = 24
# Beats are aligned to a sample, so a coarse recording is first interpolated to this step or less.
COARSEST_STEP_MS = 2.0
MOST_LEAD_IN_MS, PADDING_MS, AFTER_T_WAVE_MS = 100.0, 200.0, 60.0
LARGEST_MV = 1e12
EMPTY, CLIPPED = "it has empty samples", "clipped"


@dataclass(frozen=True)
class Extraction:
    """This tells where the beat came from. Times are on the recording's clock."""

    step_ms: float
    start_ms: float
    beats_ms: Array
    """There is a time within every QRS that was found."""
    taken_ms: Array
    """These are the starts of the stretches that were averaged."""
    qrs_onset_ms: float | None
    t_end_ms: float | None
    cycle_ms: float
    """This is infinite unless the recording has several beats."""
    notes: list[str]


class _Stretch:
    """The part of a recording that is used, read one lead at a time."""

    def __init__(self, recording: Recording, leads: Leads, marks: Marks) -> None:
        self.leads, self.recorded_step_ms = leads, recording.step_ms
        self.first, stop = _span(recording, leads, marks)
        self.signals_mv = recording.signals_mv[self.first : stop]
        self.start_ms = recording.start_ms + self.first * recording.step_ms
        self.factor = int(np.ceil(recording.step_ms / COARSEST_STEP_MS - 1e-6))
        self.step_ms = recording.step_ms / self.factor
        self.spikes = np.zeros(len(self.signals_mv), bool)
        self.mains: Mains | None = None

    def empty(self, row: int) -> Array:
        channels_mv = self.signals_mv[:, self.leads.sources[row].channels]
        return ~(np.abs(channels_mv) < LARGEST_MV).all(axis=1)

    def clipped(self, row: int) -> Array:
        channels_mv = self.signals_mv[:, self.leads.sources[row].channels]
        return np.any([quality.clipped(lead_mv, self.recorded_step_ms) for lead_mv in channels_mv.T], axis=0)

    def cleaned(self, row: int) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            lead_mv = self.leads.sources[row].read(self.signals_mv)
        bridge(lead_mv, self.spikes | ~(np.abs(lead_mv) < LARGEST_MV), self.recorded_step_ms)
        if self.mains:
            self.mains.remove_from(lead_mv)
        return lead_mv

    def refined(self, row: int) -> Array:
        return resampled(self.cleaned(row), self.recorded_step_ms, self.step_ms)

    def sounded_rows(self) -> Array:
        return _some_of(self.leads.rows[self.leads.sensing])

    def sounded(self, refined: bool = False) -> Array:
        """Read those leads against their own mean, so that the reference does not matter."""
        rows = self.sounded_rows()
        samples = len(self.signals_mv) * (self.factor if refined else 1)
        sounded_mv = np.empty((samples, len(rows)), np.float32, order="F")
        for column, row in enumerate(rows):
            lead_mv = self.refined(row) if refined else self.cleaned(row)
            sounded_mv[:, column] = lead_mv - lead_mv.mean()
        sounded_mv -= sounded_mv.mean(axis=1, keepdims=True)
        return sounded_mv

    def sample_at(self, time_ms: float) -> int:
        return round((time_ms - self.start_ms) / self.step_ms)

    def time_ms(self, samples: Array) -> Array:
        return self.start_ms + samples * self.step_ms


def extract_beat(recording: Recording, leads: Leads, marks: Marks) -> Extraction:
    """Put one beat into `leads`, and drop those that are empty or clipped in it."""
    stretch = _Stretch(recording, leads, marks)
    leads.drop(np.array([stretch.empty(row).mean() > 0.5 for row in leads.rows], bool), EMPTY)
    notes = _find_interference(stretch)
    sensed_mv = stretch.sounded(refined=True)
    step_ms = stretch.step_ms
    beats = beats_in(sensed_mv, step_ms)
    wanted = None if marks.beat_at_ms is None else stretch.sample_at(marks.beat_at_ms)
    onset_ms, t_end_ms = marks.qrs_onset_ms, marks.t_end_ms

    if onset_ms is not None or len(beats.peaks) < 2:
        if wanted is not None:
            group_to_take(beats, wanted, len(sensed_mv), step_ms)
        length = len(sensed_mv)
        if onset_ms is not None:
            stated_end_ms = max(onset_ms + REFRACTORY_MS, t_end_ms or -np.inf)
            later = beats.peaks[1:][stretch.time_ms(beats.peaks[1:]) > stated_end_ms]
            if len(later):
                length = int(onsets_of(sensed_mv, later[:1], beats.cycle, step_ms)[0] - CLEAR_OF_NEXT_MS / step_ms)
        if not SHORTEST_MS <= length * step_ms <= LONGEST_MS:
            raise InputError(
                f"the beat lasts {length * step_ms:g} ms, but {SHORTEST_MS:g} to {LONGEST_MS:g} ms is needed. "
                "Check the sampling rate, or mark one beat with both qrs_onset_ms and end_ms in the sheet."
            )
        windows = Windows(np.zeros(1, int), length, np.zeros(0, int), step_ms)
        _drop_damaged_leads(stretch, windows, marks)
        leads.beat_mv = np.column_stack([stretch.refined(row)[:length] for row in leads.rows])
    else:
        group = group_to_take(beats, wanted, len(sensed_mv), step_ms)
        longest_ms = LONGEST_BEAT_MS if t_end_ms is None else LONGEST_QT_MS + AFTER_T_WAVE_MS
        windows, lead_in = windows_of(sensed_mv, beats, group, step_ms, longest_ms)
        del sensed_mv
        onsets_ms = stretch.time_ms(windows.starts + lead_in)
        onset_ms = float(onsets_ms[0])
        if t_end_ms is not None:
            # The mark may be on any beat of this shape, and is carried to the first that is averaged.
            all_onsets_ms = stretch.time_ms(group - np.abs(group - windows.starts[0] - lead_in).min())
            qt_ms = t_end_ms - all_onsets_ms[all_onsets_ms < t_end_ms].max(initial=-np.inf)
            marks.require_possible_qt(qt_ms)
            t_end_ms = onset_ms + qt_ms
        shapes = ", ".join(str(len(own)) for own in beats.groups)
        notes.append(f"{len(windows.starts)} of {len(beats.peaks)} beats were averaged. Beats by shape: {shapes}.")
        notes += _unused_files(recording, stretch, windows.starts + lead_in, marks)
        usable = _drop_damaged_leads(stretch, windows, marks)
        notes += _average(stretch, windows, usable)
    taken_ms = stretch.time_ms(windows.starts)
    return Extraction(
        step_ms=step_ms,
        start_ms=float(taken_ms[0]),
        beats_ms=stretch.time_ms(beats.peaks),
        taken_ms=taken_ms,
        qrs_onset_ms=onset_ms,
        t_end_ms=t_end_ms,
        cycle_ms=beats.cycle * step_ms,
        notes=notes,
    )


def _some_of(rows: Array) -> Array:
    """Choose enough of the leads to tell by, spread evenly."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), SOUNDED_LEADS)).round().astype(int)]


def _span(recording: Recording, leads: Leads, marks: Marks) -> tuple[int, int]:
    """Return the first sample to use, and the one after the last. The sheet's marks apply before any check."""
    step_ms, first, stop = recording.step_ms, 0, len(recording.signals_mv)
    if marks.end_ms is not None:
        stop = min(round((marks.end_ms - recording.start_ms) / step_ms) + 1, stop)
    if marks.qrs_onset_ms is not None:
        first = max(int((marks.qrs_onset_ms - MOST_LEAD_IN_MS - recording.start_ms) / step_ms), 0)
        if marks.end_ms is None:
            stop = min(first + int(LONGEST_MS / step_ms), stop)
        return first, stop
    # Exporters fill up a last block, or a fixed length, with a constant or with nothing.
    changing = np.zeros(stop - 1, bool)
    for row in _some_of(leads.rows[~leads.withheld]):
        with np.errstate(invalid="ignore", over="ignore"):
            changing |= np.abs(np.diff(leads.sources[row].read(recording.signals_mv[:stop]))) > 0
    live = np.flatnonzero(changing)
    if len(live) * step_ms > LONGEST_QT_MS:
        # The step onto the padding is the outermost change.
        first = live[0] + 1 if live[0] * step_ms > PADDING_MS else first
        stop = live[-1] + 1 if live[-1] < stop - 3 else stop
    return int(first), int(stop)


def _find_interference(stretch: _Stretch) -> list[str]:
    notes = []
    sounded_mv = stretch.sounded()
    stretch.spikes = find_spikes(sounded_mv, stretch.recorded_step_ms)
    if stretch.spikes.any():
        notes.append(f"{ndimage.label(stretch.spikes)[1]} pacing spikes were blanked.")
        for lead_mv in sounded_mv.T:
            bridge(lead_mv, stretch.spikes, stretch.recorded_step_ms)
    stretch.mains = find_mains(sounded_mv, stretch.recorded_step_ms)
    if stretch.mains:
        notes.append(f"{stretch.mains.frequency_hz} Hz mains interference was removed.")
    return notes


def _drop_damaged_leads(stretch: _Stretch, windows: Windows, marks: Marks) -> dict[int, Array]:
    """Drop the leads that are empty or clipped in most beats, and return the whole beats of each of the rest."""
    leads = stretch.leads
    usable = {row: np.ones(len(windows.starts), bool) for row in leads.rows}
    tests = {EMPTY: stretch.empty}
    if "leads" not in marks.skip_checks:
        # A pacing spike may well reach the rail, and is blanked anyway.
        tests[CLIPPED] = lambda row: stretch.clipped(row) & ~stretch.spikes
    for why, damaged in tests.items():
        for row in leads.rows:
            usable[row] &= ~windows.cut(np.repeat(damaged(row), stretch.factor)).any(axis=1)
        leads.drop(np.array([usable[row].mean() < 0.5 for row in leads.rows], bool), why)
    return usable


def _average(stretch: _Stretch, windows: Windows, usable: dict[int, Array]) -> list[str]:
    leads = stretch.leads
    sounded_mv = np.empty((len(stretch.sounded_rows()), len(windows.starts), windows.length), np.float32)
    for index, row in enumerate(stretch.sounded_rows()):
        sounded_mv[index] = windows.levelled(stretch.refined(row))
    common_mv = np.median(sounded_mv, axis=0, overwrite_input=True)
    del sounded_mv
    leads.beat_mv = np.zeros((windows.length, len(leads.rows)))
    spoilt = 0
    for column, row in enumerate(leads.rows):
        beats_mv = windows.levelled(stretch.refined(row))
        # A channel of zeros stays exactly so, since it may be the others' reference.
        if np.ptp(beats_mv) > 1e-9:
            leads.beat_mv[:, column], artefacts = clean_mean(beats_mv, common_mv, usable[row], windows.step_ms)
            spoilt = max(spoilt, artefacts + int(np.sum(~usable[row])))
    return [f"Artefacts were left out of the average, in up to {spoilt} of a lead's beats."] if spoilt else []


def _unused_files(recording: Recording, stretch: _Stretch, onsets: Array, marks: Marks) -> list[str]:
    """Refuse a file that gives no beat, unless the sheet has chosen a shape."""
    if not isinstance(recording, Sequence):
        return []
    used = np.searchsorted(recording.file_starts, stretch.first + onsets / stretch.factor, side="right")
    unused = ", ".join(str(number) for number in range(1, len(recording.file_starts) + 1) if number not in used)
    if not unused:
        return []
    if marks.beat_at_ms is None:
        raise InputError(
            f"signal file {unused} gives no whole beat of the commonest shape, so it would not be used. Give each "
            "rhythm its own row, or choose a shape with beat_at_ms."
        )
    return [f"Signal file {unused} has no whole beat of the chosen shape, and was not used."]
