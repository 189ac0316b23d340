"""`tepi run` and `tepi sweep`, which check what was asked for and hand it to Snakemake."""

import argparse
import re
import shutil
from collections import Counter
from contextlib import chdir
from pathlib import Path
from statistics import mean

import psutil
import yaml

from tepi.cli.options import chosen_changes
from tepi.cli.problems import report_problems
from tepi.cli.status import result_line, tally
from tepi.errors import DISK_FULL, InputError, TepiError
from tepi.parallel.machine import Machine
from tepi.workflow import folder, resources
from tepi.workflow.activity import take_turn
from tepi.workflow.launch import SNAKEMAKE_LOG, bundled, dry_run, launch
from tepi.workflow.standings import State, gather, states_of
from tepi.workflow.study import Study

LEAST_FREE_BYTES, MOST_REASONS = 50_000_000, 20
OWN_PROFILES = {"slurm": "slurm/cpu", "slurm-gpu": "slurm/gpu"}


def run(options: argparse.Namespace) -> int:
    """Take a sheet of subjects to posteriors and scar volumes."""
    study, profile = _checked_study(options)
    if options.dry_run:
        return _show_plan(study)
    states = _carry_out(study, profile)
    for state in states:
        print(result_line(state))
    return _conclude(options, study, states)


def sweep(options: argparse.Namespace) -> int:
    """Run every subject over a grid of settings, and say which settings predict withheld leads best."""
    from tepi.formats.references import read_answer, read_references

    for reference in read_references(options.references) if options.references else ():
        read_answer(reference.path)
    study, profile = _checked_study(options)
    if options.dry_run:
        return _show_plan(study)
    states = _carry_out(study, profile)
    with chdir(study.out):
        print(*gather(study), tally(state.status for state in states), sep="\n")
    return _conclude(options, study, states)


def _checked_study(options: argparse.Namespace) -> tuple[Study, str | None]:
    profile, on_slurm = _find_profile(options.profile) if options.profile else (None, False)
    given = vars(options) | {"slurm": on_slurm}
    if options.profile == "slurm-gpu":
        given["device"] = options.device or "gpu"
    names = ("sheet", "out", "subjects", "grid", "references", "keep_posteriors", *Machine.model_fields)
    changes = chosen_changes(options)
    if misplaced := [name for name in names if name in changes]:
        raise InputError(f"There is no setting '{misplaced[0]}'. Give it as an option of the command.")
    config = {name: given[name] for name in names if given.get(name) is not None}
    study = Study(changes | config, Path.cwd())
    folder.require_own_outputs(study)
    return study, profile


def _find_profile(name: str) -> tuple[str, bool]:
    """Return what Snakemake is to be told, and whether the profile submits to Slurm."""
    place = bundled(OWN_PROFILES[name]) if name in OWN_PROFILES else Path(name)
    if not (place / "config.yaml").exists():
        return name, False
    profile = yaml.safe_load((place / "config.yaml").read_bytes()) or {}
    return str(place.resolve()), profile.get("executor") == "slurm"


def _check_machine(study: Study) -> None:
    machine = study.machine
    if machine.slurm:
        if not re.fullmatch(r"[\w./+@-]+", str(study.out)):
            raise InputError(f"Slurm's executor puts {study.out} in a shell. Choose an --out without odd characters.")
        return
    if machine.partition or machine.cpu_partition or machine.account:
        raise InputError("--partition, --cpu-partition and --account are for Slurm. Add --profile slurm.")
    needed_mb = max(resources.requests(job, machine)["mem_mb"] for job in study.jobs.values())
    total_mb = psutil.virtual_memory().total / 1e6
    if needed_mb > total_mb:
        raise InputError(
            f"A job needs about {needed_mb / 1000:.0f} GB of memory, and this machine has {total_mb / 1000:.0f} GB. "
            "Lower --points, take --estimator rrsr for ukf, or spread it over a cluster's nodes with --ranks."
        )
    if machine.device == "gpu":
        from tepi.parallel.gpu import count_gpus

        count_gpus()


def _carry_out(study: Study, profile: str | None) -> list[State]:
    _check_machine(study)
    earlier = folder.last_config(study.out)
    take_turn(study.out, study.machine.slurm or bool(earlier.get("slurm") and shutil.which("squeue")))
    succeeded = launch(study, profile)
    if not succeeded and shutil.disk_usage(study.out).free < LEAST_FREE_BYTES:
        raise TepiError(f"{study.out} could not be written to. {DISK_FULL}")
    with chdir(study.out):
        states = states_of(study)
    if not succeeded and not any(state.held_up_at and state.status != "unfinished" for state in states):
        raise TepiError(f"Snakemake stopped before the end. {study.out / SNAKEMAKE_LOG} says why.")
    return states


def _conclude(options: argparse.Namespace, study: Study, states: list[State]) -> int:
    tables = [options.out / name for name in reversed(folder.tables_of(study)) if name != "segments.tsv"]
    print("Results:", " and ".join(map(str, tables)), flush=True)
    asked = [state for state in states if state.job.subject.subject in study.chosen]
    return report_problems((repr(state.job), state.reason) for state in asked if state.is_a_problem)


def _show_plan(study: Study) -> int:
    account = dry_run(study)
    reasons = re.findall(r"^ +reason: .*?((?:Updated input files|Params have changed).*)", account, re.MULTILINE)
    counts = Counter({step: int(count) for step, count in re.findall(r"^(\w+) +(\d+) *$", account, re.MULTILINE)})
    for reason in list(dict.fromkeys(reasons))[:MOST_REASONS]:
        print(reason[:400])
    print(*(f"{step:10} {count}" for step, count in counts.items() if step != "all"), sep="\n")
    core_s = disk_mb = memory_mb = 0.0
    for step, count in counts.items():
        jobs = [job for job in study.jobs.values() if job.step == step]
        if jobs:
            costs = [resources.cost(job, study.machine) for job in jobs]
            core_s += count * mean(cost.core_s for cost in costs)
            is_kept = not study.is_sweep or step not in ("estimate", "findings") or len(study.result_files) > 1
            disk_mb += count * (mean(cost.disk_mb for cost in costs) if is_kept else 0.2)
            memory_mb = max(memory_mb, *(resources.BASE_MEMORY_MB + cost.memory_mb for cost in costs))
    disk_gb, memory_gb = disk_mb / 1000, memory_mb / 1000
    print(f"About {core_s / 3600:.2f} core-hours, {disk_gb:.2f} GB of disk, and {memory_gb:.1f} GB of memory a job.")
    chosen = [subject for subject in study.subjects if subject.subject in study.chosen]
    return report_problems((subject.subject, reason) for subject in chosen if (reason := study.unreadable(subject)))
