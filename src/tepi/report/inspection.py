"""The pictures of `tepi check`. They show all that could be read, which helps most when the parts do not fit."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording
from tepi.inputs.checks import Inspection
from tepi.inputs.geometry import read_organ
from tepi.inputs.sheet import Subject
from tepi.report.geometry import three_views
from tepi.report.style import ACCENT, INK, NO_VALUE, literal, new_figure, saved
from tepi.signals.beat import Beat
from tepi.signals.extraction import Extraction

MOST_CHANNELS, MOST_BEAT_LEADS, MOST_POINTS = 12, 60, 6000
TAKEN = "#cfe3f3"


def draw_geometry(path: Path, subject: Subject, found: Inspection) -> None:
    assert found.heart
    torso, positions_mm = None, np.empty((0, 3))
    names: list[str] = []
    if found.placement:
        torso = found.placement.torso
        names, positions_mm = found.placement.electrodes.names, found.placement.electrodes.positions_mm
    else:
        with suppress(InputError):
            torso = read_organ(subject.torso, subject, "torso", []) if subject.torso else None
        with suppress(InputError, IndexError):
            points = read_points(subject.electrodes[0], subject.length_unit)
            names, positions_mm = points.names, points.positions_mm
    left_out = found.beat.left_out if found.beat else {}
    used = np.array([name not in left_out for name in names], bool)
    figure = three_views(found.heart.surface, torso, positions_mm, names, used)
    figure.suptitle(subject.subject)
    saved(figure, path)


def draw_signals(path: Path, name: str, found: Inspection) -> None:
    """Draw the recording with its beats marked, and the prepared beat with its onset, QRS end and T end."""
    assert found.recording
    figure = new_figure(12, 9 if found.beat else 5)
    axes = figure.subplots(2 if found.beat else 1, squeeze=False)[:, 0]
    _draw_recording(axes[0], found.recording)
    if found.beat and found.extraction:
        _mark_beats(axes[0], found.extraction, len(found.beat.signals_mv) * found.beat.step_ms)
        _draw_beat(axes[1], found.beat, len(found.extraction.taken_ms))
    figure.suptitle(name)
    saved(figure, path)


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _draw_recording(axes: Axes, recording: Recording) -> None:
    samples, count = recording.signals_mv.shape
    channels, width = _spread(count, MOST_CHANNELS), max(samples // MOST_POINTS, 1)
    starts = np.arange(0, samples, width)
    traces_mv = []
    for channel in channels:
        lead_mv = recording.signals_mv[:, channel]
        lead_mv = np.where(np.abs(lead_mv) < 1e12, lead_mv, np.nan)
        # Both extremes of each stretch are drawn, so that no peak is lost.
        trace_mv = np.column_stack([np.fmin.reduceat(lead_mv, starts), np.fmax.reduceat(lead_mv, starts)]).ravel()
        traces_mv.append(np.ma.masked_invalid(trace_mv))
    # The scale is that of a usual second, so that an artefact does not flatten the beats.
    seconds = int(np.clip(samples * recording.step_ms / 1000, 1, 100))
    parts_mv = [part for trace_mv in traces_mv for part in np.array_split(trace_mv, seconds) if part.count()]
    gap_mv = 1.3 * float(np.quantile([part.max() - part.min() for part in parts_mv] or [0], 0.7)) or 1.0
    time_ms = recording.start_ms + recording.step_ms * np.repeat(starts, 2)
    for row, trace_mv in enumerate(traces_mv):
        axes.plot(time_ms, (trace_mv - np.ma.median(trace_mv)) / gap_mv - row, color=INK, linewidth=0.5)
    names = [literal(recording.names[channel]) if recording.names else str(channel + 1) for channel in channels]
    axes.set_yticks(-np.arange(len(channels)), names)
    axes.set(ylim=(-len(channels) - 0.2, 1.5), xlabel="Time on the recording's clock (ms)")
    axes.margins(x=0)
    axes.set_title(f"As recorded: {len(channels)} of {count} channels, {gap_mv:.2g} mV apart", loc="left")


def _mark_beats(axes: Axes, extraction: Extraction, length_ms: float) -> None:
    low, high = axes.get_ylim()
    stretches = [(start_ms, length_ms) for start_ms in extraction.taken_ms]
    axes.broken_barh(stretches, (low, high - low), color=TAKEN, linewidth=0, label="Taken")
    axes.plot(extraction.beats_ms, np.full(len(extraction.beats_ms), high - 0.3), "v", color=ACCENT, label="QRS found")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _draw_beat(axes: Axes, beat: Beat, beats: int) -> None:
    leads = _spread(len(beat.names), MOST_BEAT_LEADS)
    time_ms = beat.window_start_ms + beat.time_ms
    axes.axhline(0, color=NO_VALUE, linewidth=0.8)
    if len(leads) <= 10:
        for lead in sorted(leads, key=beat.names.__getitem__):
            axes.plot(time_ms, beat.signals_mv[:, lead], linewidth=1, label=literal(beat.names[lead]))
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=10, frameon=False, columnspacing=1, handlelength=1)
    else:
        axes.plot(time_ms, beat.signals_mv[:, leads], color=INK, linewidth=0.4)
    marks = {"Onset": beat.timing.qrs_onset_ms, "QRS end": beat.timing.qrs_end_ms, "T end": beat.timing.t_end_ms}
    for label, mark_ms in marks.items():
        if mark_ms is not None:
            at_ms = beat.window_start_ms + mark_ms
            axes.axvline(at_ms, color=ACCENT, linestyle="--", linewidth=1)
            axes.text(
                at_ms,
                0.98,
                f"{label}, {at_ms:.0f} ms ",
                transform=axes.get_xaxis_transform(),
                color=ACCENT,
                rotation=90,
                ha="right",
                va="top",
            )
    axes.set(xlabel="Time on the recording's clock (ms)", ylabel="Against the common average (mV)")
    axes.set_title(f"The average of {beats} beats" if beats > 1 else "The beat", loc="left")
