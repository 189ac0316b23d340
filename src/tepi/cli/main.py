"""The `tepi` command."""

import argparse
import sys
from pathlib import Path
from typing import Any

import tepi
from tepi.cli.check import check
from tepi.cli.deidentify import deidentify
from tepi.cli.demo import demo
from tepi.cli.export import export
from tepi.cli.predict import pacemap, predict, resynchronise
from tepi.cli.run import run, sweep
from tepi.cli.status import status
from tepi.cli.summarise import summarise
from tepi.errors import InputError, TepiError, explain
from tepi.estimators import ESTIMATORS
from tepi.workflow.launch import bundled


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
    settings.add_argument("--estimator", help=f"one of {', '.join(ESTIMATORS)}; the first by default")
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
    machine.add_argument("--cpu-partition", metavar="NAME", help="for the jobs that need no GPU")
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
    exporting.add_argument("--mesh", type=Path, metavar="FILE", help="a mesh of the heart, to put the maps on")
    exporting.add_argument(
        "--opencarp", type=Path, metavar="FOLDER", help="a new folder, for a set of openCARP's files"
    )
    exporting.add_argument("--edge-mm", type=float, default=1.0, metavar="MM", help="of openCARP's mesh: 1")
    pacing = argparse.ArgumentParser(add_help=False)
    pacing.add_argument("result", type=Path, help="a subject's folder")
    pacing.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    site: dict[str, Any] = {"type": float, "nargs": "+", "action": "append", "metavar": "X Y Z [DELAY]"}
    command(predict, pacing).add_argument("--pace", required=True, help="in mm and ms; once for each site", **site)
    command(resynchronise, pacing).add_argument("--pace", help="paced with each LV site: the RV's apex", **site)
    command(pacemap, pacing).add_argument("--beat", type=Path, required=True, help="the ectopic beat's result folder")
    summing = command(summarise)
    summing.add_argument("results", type=Path, metavar="DIR", help="the folder of a run")
    summing.add_argument("--by", metavar="COLUMN", help="any column of cohort.tsv, your own included")
    summing.add_argument("--out", type=Path, metavar="FOLDER", help="DIR/statistics by default")
    command(deidentify).add_argument("folder", type=Path, metavar="DIR")
    command(gpu)
    command(snakefile)
    command(status).add_argument("out", type=Path, metavar="DIR")
    scoring = command(validate)
    scoring.add_argument("references", type=Path, help="a table of subject, group and truth")
    scoring.add_argument("out", type=Path, metavar="DIR")
    return parser


def init(options: argparse.Namespace) -> int:
    """Write a starter sheet and settings, with comments."""
    from tepi.starter import write_starters

    print("Wrote", " and ".join(map(str, write_starters(options.folder))))
    return 0


def snakefile(options: argparse.Namespace) -> int:
    """Print the path of the workflow's Snakefile, for Snakemake's --snakefile or a module."""
    print(bundled("Snakefile"))
    return 0


def gpu(options: argparse.Namespace) -> int:
    """Check this machine's GPU against its CPU, and time it."""
    from tepi.gpu_check import main as check_gpu

    return check_gpu()


def validate(options: argparse.Namespace) -> int:
    """Score a results folder against known answers."""
    from tepi.evaluation.validation import MEASURES, VALIDATION, validate_folder

    if not options.out.is_dir():
        raise InputError(f"{options.out} is not a folder. Give the one that 'tepi run' had as --out.")
    groups = validate_folder(options.references, options.out)
    width = max(8, *(len(group["group"]) + 2 for group in groups))
    for name in ("group", "subjects", "missing", *MEASURES):
        if any(cells := [f"{g[name]:.2f}" if isinstance(g.get(name), float) else str(g.get(name, "")) for g in groups]):
            print(f"{name:16}" + "".join(cell.rjust(width) for cell in cells))
    print(f"Each subject: {options.out / VALIDATION}")
    return int(any(group["missing"] for group in groups))
