"""The `tepi` command."""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import tepi
from tepi.cli.check import check
from tepi.cli.export import export
from tepi.cli.options import chosen_changes, chosen_settings
from tepi.cli.problems import report_problems
from tepi.errors import InputError, TepiError
from tepi.settings import Settings
from tepi.steps import resources
from tepi.steps.activity import active_jobs
from tepi.steps.failures import explain
from tepi.steps.folder import last_plan, missing_jobs, pending, standing
from tepi.steps.grid import Sweep, read_grid
from tepi.steps.launch import find_profile, launch, plan_only
from tepi.steps.machine import machine_from
from tepi.steps.plan import REPORT, Plan, Target, make_plan


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        return options.command(options)
    except TepiError as error:
        print(f"tepi: {error}", file=sys.stderr)
    except OSError as error:
        print(f"tepi: {explain(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        print("tepi: interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tepi", description=f"{tepi.__doc__} For research; not a medical device.")
    parser.add_argument("--version", action="version", version=tepi.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        added = commands.add_parser(
            function.__name__, help=function.__doc__, description=function.__doc__, parents=parents
        )
        added.set_defaults(command=function)
        return added

    settings = argparse.ArgumentParser(add_help=False)
    settings.add_argument("--estimator", help="ensemble (the default), rrsr, ukf or dual")
    settings.add_argument("--points", type=int, metavar="N", help="size of the meshfree cloud")
    settings.add_argument("--config", type=Path, metavar="FILE", help="settings, as YAML")
    settings.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="single settings")
    sheet = argparse.ArgumentParser(add_help=False)
    sheet.add_argument("sheet", type=Path, help="a TSV or CSV with a row per recording")
    sheet.add_argument("--subjects", type=lambda text: [name.strip() for name in text.split(",")], metavar="A,B")
    machine = argparse.ArgumentParser(add_help=False)
    machine.add_argument("--cores", type=int, metavar="N", help="all of them by default; on Slurm, for each rank")
    machine.add_argument("--ranks", type=int, metavar="N", help="MPI ranks for each estimate")
    machine.add_argument("--device", choices=["cpu", "gpu"])
    machine.add_argument("--profile", metavar="NAME", help="slurm, slurm-gpu, or a Snakemake profile's folder")
    machine.add_argument("--partition", metavar="NAME", help="Slurm's")
    machine.add_argument("--account", metavar="NAME", help="Slurm's")
    machine.add_argument("--launcher", metavar="COMMAND", help="what starts the ranks: mpiexec, or srun --mpi=pmi2")
    machine.add_argument("--checkpoint-s", type=float, metavar="S", help="time between checkpoints: 120")
    machine.add_argument("--dry-run", action="store_true", help="list the jobs, and run none")

    command(run, sheet, settings, machine).add_argument("--out", type=Path, required=True, metavar="DIR")
    command(demo, settings, machine).add_argument("--out", type=Path, default=Path("demo"), metavar="DIR")
    sweeping = command(sweep, sheet, settings, machine)
    sweeping.add_argument("--grid", type=Path, required=True, metavar="FILE", help="lists of values, as YAML")
    sweeping.add_argument("--out", type=Path, required=True, metavar="DIR")
    sweeping.add_argument("--references", type=Path, metavar="FILE", help="known answers, as for validate")
    sweeping.add_argument("--keep-posteriors", action="store_true", help="keep each cell's posterior.h5")
    command(check, sheet, settings).add_argument(
        "--out", type=Path, default=Path("tepi-check"), metavar="DIR", help="where the pictures go: tepi-check"
    )
    command(init).add_argument("folder", type=Path, nargs="?", default=Path())
    exporting = command(export)
    exporting.add_argument("result", type=Path, help="a subject's folder")
    exporting.add_argument(
        "--like", type=Path, metavar="IMAGE", help="a NIfTI grid; by default, one that the sheet named"
    )
    command(gpu)
    command(status).add_argument("out", type=Path, metavar="DIR")
    scoring = command(validate)
    scoring.add_argument("references", type=Path, help="a table of subject, group and truth")
    scoring.add_argument("out", type=Path, metavar="DIR")
    return parser


def run(options: argparse.Namespace) -> int:
    """Take a sheet of subjects to posteriors and scar volumes."""
    plan = _carry_out(options, {"": chosen_settings(options)})
    if options.dry_run:
        return report_problems((name, plan.refused[name]) for name in plan.chosen if name in plan.refused)
    states = {target: standing(plan, target) for target in plan.targets}
    for target, row in states.items():
        print(_line(target, row))
    print(_results(options.out, plan), flush=True)
    return report_problems((str(target), row["reason"]) for target, row in states.items() if row["status"] != "done")


def sweep(options: argparse.Namespace) -> int:
    """Run every subject over a grid of settings, and say which settings predict withheld leads best."""
    from tepi.formats.references import read_answer, read_references
    from tepi.steps.sweep import advice, sweep_rows

    for reference in read_references(options.references) if options.references else ():
        read_answer(reference.path)
    axes, cells = read_grid(options.grid, chosen_changes(options))
    references = options.references and options.references.resolve()
    plan = _carry_out(options, cells, Sweep(axes=axes, keep_posteriors=options.keep_posteriors, references=references))
    if options.dry_run:
        return report_problems((name, plan.refused[name]) for name in plan.chosen if name in plan.refused)
    states = {str(target): standing(plan, target) for target in plan.targets}
    print(*advice(sweep_rows(plan), axes), _tally(states), _results(options.out, plan), sep="\n", flush=True)
    return report_problems((name, r["reason"]) for name, r in states.items() if r["status"] not in ("done", "diverged"))


def _carry_out(options: argparse.Namespace, cells: dict[str, Settings], grid: Sweep | None = None) -> Plan:
    profile, on_slurm = find_profile(options.profile) if options.profile else (None, False)
    device = options.device or ("gpu" if options.profile == "slurm-gpu" else None)
    machine = machine_from(vars(options) | {"slurm": on_slurm, "device": device})
    plan = make_plan(options.sheet, options.out, cells, options.subjects, machine, grid)
    if not options.dry_run:
        launch(plan, profile)
        return plan
    plan_only(plan)
    jobs = missing_jobs(plan, pending(plan))
    hours, disk_mb = sum(map(resources.core_seconds, jobs)) / 3600, sum(resources.disk_mb(job, plan) for job in jobs)
    memory_mb = max(
        (resources.memory_mb(job, machine.ranks if job.step == "estimate" else 1) for job in jobs), default=0
    )
    print(
        f"About {hours:.2f} core-hours, {disk_mb / 1000:.2f} GB of disk, and {memory_mb / 1000:.1f} GB of memory a job."
    )
    return plan


def demo(options: argparse.Namespace) -> int:
    """Simulate phantom subjects, and reconstruct them."""
    from tepi.phantoms.cohort import write_phantoms

    chosen_settings(options)
    options.sheet, options.subjects = options.out / ".phantoms" / "subjects.tsv", None
    if not options.sheet.exists():
        print("Simulating phantoms", flush=True)
        write_phantoms(options.sheet.parent)
    print(f"Sheet: {options.sheet}", flush=True)
    return run(options)


def init(options: argparse.Namespace) -> int:
    """Write a starter sheet and settings, with comments."""
    from tepi.starter import write_starters

    print("Wrote", " and ".join(map(str, write_starters(options.folder))))
    return 0


def status(options: argparse.Namespace) -> int:
    """Show where each subject of a results folder stands."""
    plan = last_plan(options.out)
    active = active_jobs(plan.out, plan.machine.slurm and bool(shutil.which("squeue")))
    states = {target: standing(plan, target, active) for target in plan.targets}
    for target, row in states.items():
        if not (plan.sweep and row["status"] in ("done", "waiting")):
            details = [row.get("job"), f"log {options.out / row['log']}" if "log" in row else None]
            print(", ".join(filter(None, [_line(target, row), *details])), row.get("reason", ""), sep="  ")
    print(_tally(states))
    return int(any(row["status"] not in ("done", "diverged") for row in states.values()))


def gpu(options: argparse.Namespace) -> int:
    """Check this machine's GPU against its CPU, and time it."""
    from tepi.gpu_check import main as check_gpu

    return check_gpu()


def validate(options: argparse.Namespace) -> int:
    """Score a results folder against known answers."""
    from tepi.steps.validation import MEASURES, VALIDATION, validate_folder

    if not options.out.is_dir():
        raise InputError(f"{options.out} is not a folder. Give the one that 'tepi run' had as --out.")
    groups = validate_folder(options.references, options.out)
    width = max(8, *(len(group["group"]) + 2 for group in groups))
    for name in ("group", "subjects", "missing", *MEASURES):
        if any(cells := [f"{g[name]:.2f}" if isinstance(g.get(name), float) else str(g.get(name, "")) for g in groups]):
            print(f"{name:16}" + "".join(cell.rjust(width) for cell in cells))
    print(f"Each subject: {options.out / VALIDATION}")
    return int(any(group["missing"] for group in groups))


def _results(out: Path, plan: Plan) -> str:
    return "Results: " + " and ".join(str(out / name) for name in (REPORT, plan.table) if (out / name).exists())


def _tally(states: dict[Any, dict[str, Any]]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(row["status"] for row in states.values()).items())


def _line(target: Target, row: dict[str, Any]) -> str:
    if row["status"] != "done":
        return f"{target}: {row['status']}" + (f" at {row['step']}" if "step" in row else "")
    rhythm = f"{row['rhythm']} rhythm, " if "rhythm" in row else ""
    interval = " ({scar_volume_low_ml:.0f} to {scar_volume_high_ml:.0f})".format(**row) if rhythm else ""
    scar = {
        "found": f"scar of {row['scar_volume_ml']:.1f} mL{interval}, {row['scar_share_of_lv']:.0%} of the LV",
        "none": "no scar",
        "undetermined": f"scar undetermined ({row['scar_reason']})",
    }
    return f"{target}: done, {rhythm}{scar[row['scar_status']]}"
