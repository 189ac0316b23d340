"""Several files as one recording."""

from dataclasses import dataclass, fields, replace

import numpy as np

from tepi.errors import InputError
from tepi.formats.recordings import Recording
from tepi.signals.resampling import resampled
from tepi.signals.standard_leads import lead_key


@dataclass(frozen=True)
class Sequence(Recording):
    """Files of the same channels that follow each other in time."""

    file_starts: tuple[int, ...] = (0,)
    """These are the samples at which the files begin."""


def joined(recordings: list[Recording], electrode_count: int) -> Recording:
    """Join files of the same channels in time, and lay files of different channels side by side."""
    if len(recordings) == 1:
        return recordings[0]
    if len({recording.names is None for recording in recordings}) > 1:
        raise InputError("some files name their channels and others do not. Save them all alike.")
    step_ms = min(recording.step_ms for recording in recordings)
    notes = list(dict.fromkeys(note for recording in recordings for note in recording.notes))
    recordings = [
        replace(recording, signals_mv=resampled(recording.signals_mv, recording.step_ms, step_ms), step_ms=step_ms)
        for recording in recordings
    ]
    keys = [_keys(recording) for recording in recordings]
    same_channels = all(sorted(own) == sorted(keys[0]) for own in keys)
    if same_channels and (recordings[0].names or len(keys[0]) == electrode_count):
        return replace(_in_sequence(recordings), notes=notes)
    return replace(_side_by_side(recordings), notes=notes)


def _keys(recording: Recording) -> list[str]:
    return [lead_key(name) for name in recording.names or map(str, range(recording.signals_mv.shape[1]))]


def _in_sequence(recordings: list[Recording]) -> Sequence:
    first, keys = recordings[0], _keys(recordings[0])
    starts = np.cumsum([0] + [len(recording.signals_mv) for recording in recordings]).tolist()
    signals_mv = np.empty((starts[-1], len(keys)), first.signals_mv.dtype)
    flagged = {}
    for recording, start, stop in zip(recordings, starts, starts[1:]):
        for own, key in enumerate(_keys(recording)):
            channel, lead_mv = keys.index(key), recording.signals_mv[:, own]
            # A step where two files meet would look like a beat.
            offset_mv = np.nan_to_num(signals_mv[start - 1, channel] - lead_mv[0]) if start else 0
            signals_mv[start:stop, channel] = lead_mv + offset_mv
            if own in recording.flagged:
                flagged[channel] = recording.flagged[own]
    whole = replace(first, signals_mv=signals_mv, flagged=flagged)
    return Sequence(
        **{field.name: getattr(whole, field.name) for field in fields(Recording)}, file_starts=tuple(starts[:-1])
    )


def _side_by_side(recordings: list[Recording]) -> Recording:
    start_ms = max(recording.start_ms for recording in recordings)
    flagged: dict[int, str] = {}
    parts, channels = [], 0
    for recording in recordings:
        parts.append(recording.signals_mv[round((start_ms - recording.start_ms) / recording.step_ms) :])
        flagged |= {channels + own: why for own, why in recording.flagged.items()}
        channels += recording.signals_mv.shape[1]
    samples = min(map(len, parts))
    if not samples:
        raise InputError("the files hold different channels, but their times do not overlap. Put them on one clock.")
    names = [name for recording in recordings for name in recording.names or []] or None
    signals_mv = np.hstack([part[:samples] for part in parts])
    return replace(recordings[0], signals_mv=signals_mv, start_ms=start_ms, names=names, flagged=flagged)
