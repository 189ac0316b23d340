"""`tepi status`, and how a result is put in one line."""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir

from tepi.errors import InputError
from tepi.parallel.slurm_queue import queued_jobs
from tepi.workflow.activity import others_alive
from tepi.workflow.folder import last_config
from tepi.workflow.standings import State, states_of
from tepi.workflow.study import Study


def status(options: argparse.Namespace) -> int:
    """Show where each subject of a results folder stands."""
    config = last_config(options.out)
    if not config:
        raise InputError(f"{options.out} holds no run of this version. Give the folder that 'tepi run' had as --out.")
    study = Study(config, options.out)
    active = {record.label: ("running", f"process {record.pid}") for record in others_alive(study.out)}
    if study.machine.slurm and shutil.which("squeue"):
        active |= queued_jobs(study.out)
    with chdir(study.out):
        states = states_of(study)
    shown = []
    for state in states:
        word, line = state.status, result_line(state)
        at_work = [job for job in state.chain.values() if f"{job.step}/{job.name}" in active]
        if at_work and word != "done":
            job = at_work[0]
            word, where = active[f"{job.step}/{job.name}"]
            line = f"{state.job}: {word} at {job.step}, {where}, log {options.out / job.log}"
        elif active and word == "unfinished":
            word, line = "waiting", f"{state.job}: waiting"
        else:
            line += f", log {options.out / state.held_up_at.log}" if state.held_up_at else ""
            line += f"  {state.reason}" if state.reason else ""
        shown.append(word)
        if not (study.is_sweep and word in ("done", "waiting")):
            print(line)
    print(tally(shown))
    return int(any(word not in ("done", "diverged") for word in shown))


def tally(statuses: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(statuses).items())


def result_line(state: State) -> str:
    if state.status != "done":
        return f"{state.job}: {state.status}" + (f" at {state.held_up_at.step}" if state.held_up_at else "")
    found = state.attributes
    rhythm = f"{found['rhythm']} rhythm, " if "rhythm" in found else ""
    if found["scar_status"] == "found":
        scar = f"scar of {found['scar_volume_ml']:.1f} mL"
        if "scar_volume_low_ml" in found:
            scar += f" ({found['scar_volume_low_ml']:.0f} to {found['scar_volume_high_ml']:.0f})"
        scar += f", {found['scar_share_of_lv']:.0%} of the LV"
    else:
        scar = "no scar" if found["scar_status"] == "none" else f"scar undetermined ({found['scar_reason']})"
    return f"{state.job}: done, {rhythm}{scar}"
