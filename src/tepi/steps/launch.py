"""Hand a plan to Snakemake."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import psutil
import yaml
from filelock import FileLock, Timeout

import tepi
from tepi.errors import InputError, StoppedError, TepiError
from tepi.estimators import estimator_for
from tepi.steps.activity import active_jobs, local_processes, on_record, slurm_name
from tepi.steps.failures import DISK_FULL
from tepi.steps.folder import last_plan, missing_jobs, pending, prepare, standing
from tepi.steps.gather import gather
from tepi.steps.machine import available_cores
from tepi.steps.plan import PLAN_FILE, WORK, Plan
from tepi.steps.resources import memory_mb, require_memory

SNAKEMAKE_LOG = Path("logs", "snakemake.log")
POLL_S, STOPPING_S = 3.0, 60.0
LEAST_FREE_BYTES = 50_000_000
LOGIN_NODE_CORES = 4


def bundled(name: str) -> Path:
    """A wheel carries the workflow and the profiles inside the package; a checkout has them at its root."""
    package = Path(tepi.__file__).parent
    return (package / "bundled" if (package / "bundled").exists() else package.parents[1]) / name


def find_profile(name: str) -> tuple[str, bool]:
    """What Snakemake is to be told, and whether the profile submits to Slurm."""
    own = {"slurm": "slurm/cpu", "slurm-gpu": "slurm/gpu"}
    folder = bundled(own[name]) if name in own else Path(name)
    if not (folder / "config.yaml").exists():
        return name, False
    return str(folder.resolve()), (yaml.safe_load((folder / "config.yaml").read_bytes()) or {}).get(
        "executor"
    ) == "slurm"


def plan_only(plan: Plan) -> None:
    """Have Snakemake list the jobs."""
    with TemporaryDirectory() as scratch:
        # Snakemake would create a results folder that does not exist yet.
        folder = plan.out if plan.out.exists() else Path(scratch)
        (file := Path(scratch, "plan.json")).write_text(plan.model_copy(update={"out": folder}).model_dump_json())
        command = [*_snakemake(file), "--cores", "1", "--dry-run", "--quiet", "rules", "host", "reason"]
        if subprocess.run(command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": scratch}).returncode:
            raise TepiError("Snakemake could not plan the run; its message is above.")


def launch(plan: Plan, profile: str | None = None) -> None:
    """Run the plan. Targets that fail are recorded in the folder; only a failure of the run itself is raised."""
    _check_machine(plan)
    (plan.out / SNAKEMAKE_LOG).parent.mkdir(parents=True, exist_ok=True)
    (plan.out / WORK).mkdir(exist_ok=True)
    command = [*_snakemake(PLAN_FILE), "--keep-going", "--nolock", *(["--profile", profile] if profile else [])]
    if plan.machine.slurm:
        command += ["--local-cores", str(min(available_cores(), LOGIN_NODE_CORES))]
        command += ["--slurm-jobname-prefix", slurm_name(plan.out)]
    else:
        command += ["--cores", str(plan.machine.cores or available_cores())]
    with _sole_run(plan.out):
        _wait_for_earlier_jobs(plan)
        prepare(plan)
        with (plan.out / SNAKEMAKE_LOG).open("w") as log:
            failed = _supervise(command, plan, log)
        full = failed and shutil.disk_usage(plan.out).free < LEAST_FREE_BYTES
        if failed:
            with suppress(*([OSError] if full else [])):
                gather(plan)
    if full:
        raise TepiError(f"{plan.out} could not be written to. {DISK_FULL}")
    states = (standing(plan, target) for target in plan.targets)
    if failed and not any(row["status"] in ("failed", "diverged") and "step" in row for row in states):
        raise TepiError(f"Snakemake stopped before the end. {plan.out / SNAKEMAKE_LOG} says why.")


def _snakemake(plan_file: Path) -> list[str]:
    # Outputs appear whole and are named by all that decides them, so Snakemake's own records are not needed.
    return [
        *(sys.executable, "-P", "-m", "snakemake", "--snakefile", str(bundled("Snakefile"))),
        *("--config", f"plan={plan_file}", "--forcerun", "gather", "--rerun-triggers", "mtime"),
        *("--ignore-incomplete", "--drop-metadata", "--scheduler", "greedy"),
    ]


def _check_machine(plan: Plan) -> None:
    machine = plan.machine
    if machine.slurm and not re.fullmatch(r"[\w./+@-]+", str(plan.out)):
        raise InputError(
            f"Slurm's executor puts the path {plan.out} in a shell. Choose an --out without odd characters."
        )
    if not machine.slurm and (machine.partition or machine.account):
        raise InputError("--partition and --account are for Slurm. Add --profile slurm.")
    for job in missing_jobs(plan, pending(plan)) if not machine.slurm else ():
        ranks = machine.ranks if job.step == "estimate" else 1
        estimator_for(job.settings).check(job.settings, ranks)
        require_memory(ranks * memory_mb(job, ranks))
    if not machine.slurm and machine.device == "gpu":
        from tepi.parallel.gpu import count_gpus

        count_gpus()


def _supervise(command: list[str], plan: Plan, log: IO[str]) -> int:
    """Jobs report on standard output. Snakemake's own account, on standard error, goes to the log."""
    # An environment that was never activated still has its own mpiexec.
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    if plan.machine.slurm or not os.access(Path.home(), os.W_OK):
        cache = plan.out / WORK / "cache"
        environment |= {"XDG_CACHE_HOME": str(cache), "CUPY_CACHE_DIR": str(cache / "cupy")}
        environment |= {"MPLCONFIGDIR": str(cache / "matplotlib")}
    snakemake = subprocess.Popen(command, stderr=log, cwd=plan.out, env=environment)

    def stop(*_: object) -> None:
        # Slurm's jobs carry on, and the next controller finds them. Local ones save their progress and end.
        snakemake.kill()
        for process in (jobs := list(local_processes(plan.out).values())):
            with suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + STOPPING_S
        while jobs and local_processes(plan.out) and time.monotonic() < deadline:
            time.sleep(0.1)
        raise StoppedError("Stopped. The same command carries on from here.")

    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        with on_record(plan.out, "snakemake", snakemake.pid):
            return snakemake.wait()
    except KeyboardInterrupt:
        snakemake.wait()
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _wait_for_earlier_jobs(plan: Plan) -> None:
    """Jobs outlive a controller that was killed. Their results will do, so none is started twice."""
    on_slurm = plan.machine.slurm
    with suppress(InputError):
        on_slurm |= last_plan(plan.out).machine.slurm and bool(shutil.which("squeue"))
    if jobs := active_jobs(plan.out, on_slurm):
        print(
            f"Waiting for what an earlier run left going: {', '.join(where for _, where in jobs.values())}", flush=True
        )
        pause_s = POLL_S
        while active_jobs(plan.out, on_slurm):
            time.sleep(pause_s := min(1.1 * pause_s, 60))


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
