"""`tepi check`."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tepi.cli.options import chosen_settings
from tepi.cli.problems import report_problems
from tepi.errors import InputError
from tepi.formats.ownership import remove_if_ours, require_replaceable
from tepi.inputs.sheet import Subject, choose, read_rows

if TYPE_CHECKING:
    from tepi.inputs.checks import Inspection


def check(options: argparse.Namespace) -> int:
    """Read and check every input, draw each subject's geometry and signals, and compute nothing heavy."""
    from tepi.inputs.checks import heart_key, inspect_fully
    from tepi.report.inspection import draw_geometry, draw_signals

    settings = chosen_settings(options)
    rows, bad_rows = read_rows(options.sheet)
    for problem in bad_rows:
        print(f"tepi: {problem}", file=sys.stderr)
    try:
        subjects = choose(rows, options.subjects, options.sheet)
    except InputError:
        # The subject that was asked for may be in one of the bad rows.
        if bad_rows:
            return 1
        raise
    pictures = picture_paths([row.subject for row in rows], options.out)
    require_replaceable(*(path for subject in subjects for path in pictures[subject.subject]), kind="figure")

    # Rows of one heart are checked together, so that only one geometry is held at a time.
    by_heart: dict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        by_heart[heart_key(subject)].append(subject)
    problems, drawn = [], False
    for group in by_heart.values():
        cache: dict[Any, Any] = {}
        for subject in group:
            found = inspect_fully(subject, settings, cache)
            problems += [(subject.subject, problem) for problem in found.problems]
            _print_findings(subject.subject, found)
            geometry_path, signals_path = pictures[subject.subject]
            # A picture from an earlier check would pass for one of these files.
            remove_if_ours(geometry_path, "figure")
            remove_if_ours(signals_path, "figure")
            if found.heart:
                draw_geometry(geometry_path, subject, found)
            if found.recording:
                draw_signals(signals_path, subject.subject, found)
            drawn = drawn or bool(found.heart or found.recording)
            # The next recording must not be read while this one is still held.
            del found
    if drawn:
        print(f"Pictures: {options.out}", flush=True)
    return max(report_problems(problems), int(bool(bad_rows)))


def picture_paths(names: list[str], folder: Path) -> dict[str, tuple[Path, Path]]:
    """Name each subject's picture of its geometry, and that of its signals."""
    taken = {name.casefold() for name in names}
    paths = {}
    for name in names:
        # No subject's name holds a tilde.
        joint = "~" if f"{name}-signals".casefold() in taken else "-"
        paths[name] = folder / f"{name}.png", folder / f"{name}{joint}signals.png"
    return paths


def _print_findings(name: str, found: "Inspection") -> None:
    beat = found.beat
    if beat is None:
        print(f"{name}: no beat")
    else:
        timing, start_ms = beat.timing, beat.window_start_ms
        if timing.t_end_ms is not None:
            t_wave = f"a T wave that ends at {start_ms + timing.t_end_ms:.0f} ms"
        else:
            t_wave = "no T wave" if timing.t_peak_ms is None else "a T wave whose end is not seen"
        print(
            f"{name}: {len(beat.leads)} leads, QRS onset at {start_ms + timing.qrs_onset_ms:g} ms, "
            f"QRS end at {start_ms + timing.qrs_end_ms:g} ms, {t_wave}"
        )
    for remark in dict.fromkeys(found.remarks):
        print(f"  {remark}")
