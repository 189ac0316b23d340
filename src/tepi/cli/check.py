"""`tepi check`."""

import argparse
from typing import Any

from tepi.cli.options import chosen_settings
from tepi.cli.problems import report_problems
from tepi.inputs.sheet import choose, read_sheet


def check(options: argparse.Namespace) -> int:
    """Read and check every input, draw each subject's geometry, and compute nothing heavy."""
    from tepi.inputs.checks import inspect_fully
    from tepi.report.inspection import draw_inspection

    settings, problems = chosen_settings(options), []
    frames: dict[Any, Any] = {}
    for subject in choose(read_sheet(options.sheet), options.subjects, options.sheet):
        found = inspect_fully(subject, settings, frames)
        problems += [(subject.subject, problem) for problem in found.problems]
        if found.heart:
            draw_inspection(options.out / f"{subject.subject}.png", subject, found)
        if found.heart and found.placement and (beat := found.beat):
            onset_ms, t_wave = beat.window_start_ms + beat.timing.qrs_onset_ms, "a" if beat.timing.t_peak_ms else "no"
            print(f"{subject.subject}: {len(beat.leads)} leads, QRS onset at {onset_ms:g} ms, {t_wave} T wave")
            left_out = [f"{name} is left out: {why}." for name, why in beat.left_out.items()]
            for note in (*found.heart.notes, *found.placement.notes, *beat.notes, *left_out):
                print(f"  {note}")
    if frames:
        print(f"Pictures: {options.out}", flush=True)
    return report_problems(problems)
