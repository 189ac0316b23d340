"""Run one job in a results folder: python -m tepi.steps KEY THREADS [rank]."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tepi.errors import InputError, StoppedError, TepiError
from tepi.formats.reading import checksum
from tepi.inputs.sheet import PATH_COLUMNS
from tepi.steps.activity import on_record
from tepi.steps.failures import failure_from, read_failure, record_failure
from tepi.steps.machine import available_cores
from tepi.steps.plan import PLAN_FILE, Job, Plan, dependences, read_plan

if TYPE_CHECKING:
    from tepi.parallel.ranks import Communicator

STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
log = logging.getLogger("tepi")


def main(key: str, threads: str, role: str = "job") -> int:
    plan, started = read_plan(PLAN_FILE), time.monotonic()
    job, ranks = plan.by_key[key], plan.machine.ranks
    if role == "rank":
        return _guarded(plan, job, int(threads), ranks)
    if (failure := read_failure(job.failure)) and failure.kind != "crashed":
        return 1
    job.failure.unlink(missing_ok=True)
    with on_record(Path(), key):
        if job.step == "estimate" and ranks > 1:
            # Slurm counts a job's threads for each rank, and Snakemake for all of them together.
            status = _on_ranks(plan, job, int(threads) if plan.machine.slurm else max(int(threads) // ranks, 1))
        else:
            status = _guarded(plan, job, int(threads), 1)
    if status == 0:
        _report_to(job)
        log.info("done in %.0f s", time.monotonic() - started)
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    return status


def _guarded(plan: Plan, job: Job, threads: int, ranks: int) -> int:
    # These are read when the numerical libraries load.
    os.environ.update(dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)))
    from tepi.parallel.ranks import ALONE, join_ranks

    communicator = ALONE
    try:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        _report_to(job)
        if (communicator := join_ranks(ranks)).rank:
            log.setLevel(logging.ERROR)
        _work(plan, job, communicator)
        return 0
    except StoppedError as error:
        log.info("%s", error)
    except Exception as error:
        failure = failure_from(error, job.step, job.log)
        log.error(failure.reason, exc_info=failure.kind == "crashed")
        try:
            record_failure(job.failure, failure)
        except OSError:
            print(f"{job.target}, {job.step}: {failure.reason}", flush=True)
    return _end_all(communicator)


def _work(plan: Plan, job: Job, communicator: "Communicator") -> None:
    from tepi.parallel.backend import Backend
    from tepi.parallel.checkpoints import Checkpoints
    from tepi.parallel.gpu import open_gpu
    from tepi.steps import rules

    columns = set(dependences(job.settings.estimator)[job.step].columns) & set(PATH_COLUMNS)
    for label, path in job.subject.files(*columns).items():
        if checksum(path) != plan.checksums[job.subject.subject].get(label):
            raise InputError(f"{path} changed while the run was under way. Give the same command again.")
    if job.step != "estimate":
        return getattr(rules, job.step)(job, plan)
    checkpoints = Checkpoints(job.checkpoints, job.key, plan.machine.checkpoint_s)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: setattr(checkpoints, "asked_to_stop", True))
    if plan.machine.device == "gpu":
        return rules.estimate(job, Backend(open_gpu(communicator), communicator, checkpoints))
    return rules.estimate(job, Backend(communicator=communicator, checkpoints=checkpoints))


def _end_all(communicator: "Communicator") -> NoReturn:
    """Other ranks may be waiting for this one, and threads may be deep in a task."""
    with suppress(OSError):
        sys.stdout.flush()
    if communicator.size > 1:
        communicator.mpi.Abort(1)
    os._exit(1)


def _on_ranks(plan: Plan, job: Job, threads: int) -> int:
    words = plan.machine.launch_words(threads)
    command = [*words, sys.executable, "-P", "-m", "tepi.steps", job.key, str(threads), "rank"]
    if plan.machine.ranks > available_cores() and not plan.machine.slurm:
        # MPICH's ranks spin while they wait, which starves the others when they share cores.
        os.environ.setdefault("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1")
    stopped: list[int] = []
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with job.log.open("a") as complaints:
        try:
            launcher = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=complaints)
        except OSError as error:
            problem: Exception = TepiError(
                f"The MPI launcher '{words[0]}' cannot be run: {error.strerror}. Correct --launcher."
            )
        else:

            def stop(number: int, _: object) -> None:
                stopped.append(number)
                # Slurm signals the ranks itself, and srun would answer this by killing them.
                if not plan.machine.slurm:
                    launcher.terminate()

            for number in STOP_SIGNALS:
                signal.signal(number, stop)
            if launcher.wait() == 0 and job.output.exists():
                return 0
            problem = ChildProcessError(f"{words[0]} ended with status {launcher.returncode}")
    if not stopped:
        record_failure(job.failure, failure_from(problem, job.step, job.log))
    return 1


def _report_to(job: Job) -> None:
    if log.handlers:
        return
    log.setLevel(logging.DEBUG)
    logging.raiseExceptions = False
    log.addHandler(to_terminal := logging.StreamHandler(sys.stdout))
    label = {"label": f"{job.target}, {job.step}"}
    to_terminal.setFormatter(logging.Formatter("%(label)s: %(message)s", defaults=label))
    # Failures go to the log only: the run reports each once, at its end.
    to_terminal.addFilter(lambda record: record.levelno == logging.INFO)
    log.addHandler(to_file := logging.FileHandler(job.log, encoding="utf-8"))
    to_file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
