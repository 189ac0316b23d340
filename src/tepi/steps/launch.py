"""Hand a sheet to Snakemake."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

import tepi
from tepi.errors import TepiError
from tepi.steps.folder import cohort_rows, prepare, write_cohort
from tepi.steps.plan import WORK, Plan

SNAKEMAKE_LOG = Path("logs", "snakemake.log")


def snakefile() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it at its root."""
    package = Path(tepi.__file__).parent
    return next(path for path in (package / "bundled/Snakefile", package.parents[1] / "Snakefile") if path.exists())


def launch(plan: Plan, sheet: Path, cores: int, profile: str | None = None, dry_run: bool = False) -> None:
    """Run the plan. Subjects that fail are recorded in the folder; only a failure of the run itself is raised."""
    config = plan.settings.model_dump() | {"sheet": str(sheet.resolve()), "out": str(plan.out), "subjects": plan.chosen}
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(snakefile()), "--cores", str(cores)]
    command += ["--keep-going", "--rerun-incomplete", "--nolock", "--scheduler", "greedy"]
    command += ["--profile", str(Path(profile).resolve()) if Path(profile).is_dir() else profile] if profile else []
    if dry_run:
        with TemporaryDirectory() as scratch:
            config_file = Path(scratch, "config.json")
            # Snakemake would create a results folder that does not exist yet.
            config_file.write_text(json.dumps(config if plan.out.exists() else config | {"out": scratch}))
            command += ["--configfile", str(config_file), "--dry-run", "--quiet", "rules", "host"]
            if subprocess.run(command, cwd=scratch).returncode:
                raise TepiError("Snakemake could not plan the run; its message is above.")
        return
    (plan.out / SNAKEMAKE_LOG).parent.mkdir(parents=True, exist_ok=True)
    (plan.out / WORK).mkdir(exist_ok=True)
    with _sole_run(plan.out), (plan.out / SNAKEMAKE_LOG).open("w") as log:
        prepare(plan)
        config_file = plan.out / WORK / "config.json"
        config_file.write_text(json.dumps(config))
        # Jobs report on standard output. Snakemake's own account, on standard error, goes to the log.
        failed = subprocess.run([*command, "--configfile", config_file], stderr=log, cwd=plan.out).returncode
        if failed or plan.refused:
            write_cohort(plan)
    if failed and not any(row["status"] == "failed" and "step" in row for row in cohort_rows(plan)):
        raise TepiError(f"Snakemake stopped before the end. {plan.out / SNAKEMAKE_LOG} says why.")


@contextmanager
def _sole_run(out: Path) -> Iterator[None]:
    """Unlike Snakemake's own lock, this one goes when its process dies."""
    lock = FileLock(out / WORK / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TepiError(f"Another run is working in {out}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()
