"""The `tepi` command."""

import argparse
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

import tepi
from tepi.errors import InputError, TepiError, some
from tepi.settings import Settings, read_settings_file, resolve_settings
from tepi.steps.folder import cohort_rows, last_plan
from tepi.steps.launch import launch
from tepi.steps.plan import COHORT, make_plan

# The phantoms are easy, so a shorter search will do.
DEMO_SETTINGS = {"ensemble.searches": 2, "ensemble.rounds": 1}


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        return options.command(options)
    except TepiError as error:
        print(f"tepi: {error}", file=sys.stderr)
    except OSError as error:
        print(f"tepi: {error.filename or 'a file'} cannot be used: {error.strerror}.", file=sys.stderr)
    except KeyboardInterrupt:
        print("tepi: interrupted. The same command carries on from the last finished step.", file=sys.stderr)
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
    settings.set_defaults(defaults={})
    settings.add_argument("--estimator", help="ensemble (the default), rrsr or ukf")
    settings.add_argument("--points", type=int, metavar="N", help="size of the meshfree cloud")
    settings.add_argument("--config", type=Path, metavar="FILE", help="settings, as YAML")
    settings.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="single settings")
    sheet = argparse.ArgumentParser(add_help=False)
    sheet.add_argument("sheet", type=Path, help="a TSV or CSV with a row per recording")
    sheet.add_argument("--subjects", type=lambda text: [name.strip() for name in text.split(",")], metavar="A,B")
    machine = argparse.ArgumentParser(add_help=False)
    machine.add_argument("--cores", type=int, metavar="N", help="all of them by default")
    machine.add_argument("--ranks", type=int, default=1, choices=[1], help="MPI ranks per job")
    machine.add_argument("--device", default="cpu", choices=["cpu"])
    machine.add_argument("--profile", metavar="NAME", help="a Snakemake profile")
    machine.add_argument("--dry-run", action="store_true", help="list the jobs, and run none")

    command(run, sheet, settings, machine).add_argument("--out", type=Path, required=True, metavar="DIR")
    command(demo, settings, machine).add_argument("--out", type=Path, default=Path("demo"), metavar="DIR")
    command(check, sheet, settings)
    command(status).add_argument("out", type=Path, metavar="DIR")
    scoring = command(validate)
    scoring.add_argument("references", type=Path, help="a table of subject, group and truth")
    scoring.add_argument("out", type=Path, metavar="DIR")
    return parser


def run(options: argparse.Namespace) -> int:
    """Take a sheet of subjects to posteriors and scar volumes."""
    plan = make_plan(options.sheet, options.out, _settings(options), options.subjects)
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if options.cores is not None and options.cores < 1:
        raise InputError("--cores must be at least 1.")
    launch(plan, options.sheet, options.cores or available, options.profile, options.dry_run)
    if options.dry_run:
        return _report_problems({name: plan.refused[name] for name in plan.chosen if name in plan.refused})
    rows = [row for row in cohort_rows(plan) if row["subject"] in plan.chosen]
    for row in rows:
        print(_line(row))
    print(f"Results: {options.out / COHORT}", flush=True)
    return _report_problems({row["subject"]: row["reason"] for row in rows if row["status"] != "done"})


def demo(options: argparse.Namespace) -> int:
    """Simulate phantom subjects, and reconstruct them."""
    from tepi.phantoms.cohort import write_phantoms

    options.defaults = DEMO_SETTINGS
    _settings(options)
    options.sheet, options.subjects = options.out / ".phantoms" / "subjects.tsv", None
    if not options.sheet.exists():
        print("Simulating phantoms", flush=True)
        write_phantoms(options.sheet.parent)
    print(f"Sheet: {options.sheet}", flush=True)
    return run(options)


def check(options: argparse.Namespace) -> int:
    """Read and check every input, and compute nothing heavy."""
    from tepi import inputs

    plan = make_plan(options.sheet, Path(), _settings(options), options.subjects)
    problems = {name: plan.refused[name] for name in plan.chosen if name in plan.refused}
    for subject in (subject for subject in plan.subjects if subject.subject in plan.runnable):
        try:
            inputs.landmarks(subject)
            inputs.surroundings(subject, heart := inputs.heart_surface(subject))
            inputs.check_pacing_site(subject, heart)
            beat = inputs.recorded_beat(subject, plan.settings)
        except InputError as error:
            problems[subject.subject] = str(error)
        else:
            onset_ms, t_wave = beat.window_start_ms + beat.timing.qrs_onset_ms, "a" if beat.timing.t_peak_ms else "no"
            print(f"{subject.subject}: {len(beat.leads)} leads, QRS onset at {onset_ms:g} ms, {t_wave} T wave")
    return _report_problems(problems)


def status(options: argparse.Namespace) -> int:
    """Show where each subject of a results folder stands."""
    rows = cohort_rows(last_plan(options.out))
    for row in rows:
        print(
            _line(row) + (f", log {options.out / row['log']}" if "log" in row else ""), row.get("reason", ""), sep="  "
        )
    return int(any(row["status"] != "done" for row in rows))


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


def _settings(options: argparse.Namespace) -> Settings:
    changes = options.defaults | (read_settings_file(options.config) if options.config else {})
    for assignment in options.set:
        name, equals, text = assignment.partition("=")
        try:
            changes[name.strip().casefold()] = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals or not text:
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
    changes |= {name: value for name in ("estimator", "points") if (value := getattr(options, name)) is not None}
    return resolve_settings(changes)


def _line(row: dict[str, Any]) -> str:
    if row["status"] != "done":
        return f"{row['subject']}: {row['status']}" + (f" at {row['step']}" if "step" in row else "")
    rhythm = f"{row['rhythm']} rhythm, " if "rhythm" in row else ""
    interval = " ({scar_volume_low_ml:.0f} to {scar_volume_high_ml:.0f})".format(**row) if rhythm else ""
    scar = {
        "found": f"scar of {row['scar_volume_ml']:.1f} mL{interval}, {row['scar_share_of_lv']:.0%} of the LV",
        "none": "no scar",
        "undetermined": f"scar undetermined ({row['scar_reason']})",
    }
    return f"{row['subject']}: done, {rhythm}{scar[row['scar_status']]}"


def _report_problems(by_subject: dict[str, str]) -> int:
    """Each problem once, however many subjects share it. Returns the exit status."""
    sharing = defaultdict(list)
    for name, problem in by_subject.items():
        sharing[problem].append(name)
    for problem, names in sharing.items():
        print(f"tepi: {some(names)}: {problem}", file=sys.stderr)
    return int(bool(sharing))
