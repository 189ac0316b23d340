"""Which beats of a recording are taken."""

from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.signals.averaging import Windows
from tepi.signals.detection import REFRACTORY_MS, find_beats, group_beats, onsets_of, t_waves_among

LEAD_IN_MS, LONGEST_BEAT_MS, SHORTEST_BEAT_MS = 40.0, 700.0, 100.0
CLEAR_OF_NEXT_MS, LEAST_SHARE_OF_USUAL = 10.0, 0.9


@dataclass(frozen=True)
class Beats:
    """These are all the beats of a recording, in samples."""

    peaks: Array
    groups: list[Array]
    """Each holds the beats of one shape, and the largest comes first."""

    @property
    def cycle(self) -> float:
        return float(np.median(np.diff(self.peaks))) if len(self.peaks) > 1 else np.inf


def beats_in(sensed_mv: Array, step_ms: float) -> Beats:
    peaks = find_beats(sensed_mv, step_ms)
    if len(peaks) < 2:
        return Beats(peaks, [peaks])
    groups = group_beats(sensed_mv, peaks, step_ms)
    t_waves = t_waves_among(sensed_mv, peaks, groups, step_ms)
    if all(t_waves):
        return Beats(peaks, groups)
    for group, t_wave in zip(groups, t_waves):
        if t_wave:
            peaks = peaks[np.abs(peaks[:, None] - group).min(axis=1) * step_ms > REFRACTORY_MS / 2]
    return Beats(peaks, [group for group, t_wave in zip(groups, t_waves) if not t_wave])


def group_to_take(beats: Beats, wanted: int | None, samples: int, step_ms: float) -> Array:
    """Choose the commonest shape, or that of the beat at the sample `wanted`."""
    if wanted is None:
        if len(beats.peaks) > 4 and len(beats.groups[0]) < 0.25 * len(beats.peaks):
            raise InputError(
                f"no shape is common to its {len(beats.peaks)} beats. Name one with the sheet's beat_at_ms."
            )
        # A beat that the recording's start or end cuts through has a shape of its own, and loses a tie.
        margin = REFRACTORY_MS / step_ms
        return max(
            beats.groups, key=lambda group: (len(group), np.sum((group > margin / 4) & (group < samples - margin)))
        )
    distances = [np.abs(group - wanted).min(initial=samples + REFRACTORY_MS / step_ms) for group in beats.groups]
    if min(distances) * step_ms > REFRACTORY_MS:
        raise InputError("no beat lies near beat_at_ms. Give a time within a QRS complex, on the recording's clock.")
    return beats.groups[int(np.argmin(distances))]


def windows_of(
    sensed_mv: Array, beats: Beats, group: Array, step_ms: float, longest_ms: float = LONGEST_BEAT_MS
) -> tuple[Windows, int]:
    """Return the stretches that hold one group's whole beats, and the sample of the QRS onset within each."""
    onsets = onsets_of(sensed_mv, group, beats.cycle, step_ms)
    commonest = beats.groups[0]
    knots = onsets if len(group) == len(commonest) else onsets_of(sensed_mv, commonest, beats.cycle, step_ms)
    lead_in = round(LEAD_IN_MS / step_ms)
    if not np.any((onsets >= lead_in) & (onsets < len(sensed_mv) - REFRACTORY_MS / step_ms)):
        lead_in = int(np.clip(onsets[0], 0, lead_in))

    following = np.r_[beats.peaks, np.inf][np.searchsorted(beats.peaks, group + REFRACTORY_MS / 2 / step_ms)]
    own = beats.peaks[np.abs(beats.peaks - group[:, None]).argmin(axis=1)]
    room = np.minimum(following - own - CLEAR_OF_NEXT_MS / step_ms, len(sensed_mv) - onsets)
    room[onsets < lead_in] = 0
    if room.max() * step_ms < SHORTEST_BEAT_MS:
        raise InputError("the beat to take is cut off by the recording's start or end. Name another with beat_at_ms.")
    # A beat that an early one cuts short is left out, so that it does not shorten all the others.
    usual = min(longest_ms / step_ms, np.quantile(room[room > 0], 0.5, method="higher"))
    length = int(min(usual, room[room >= LEAST_SHARE_OF_USUAL * usual].min()))
    # A beat whose onset was not recorded shows no baseline.
    knots = knots[knots >= min(lead_in / 2, knots.max())]
    return Windows(onsets[room >= length] - lead_in, lead_in + length, knots, step_ms), lead_in
