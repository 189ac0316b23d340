"""Run one job: in a fork of its own, or as `python -m tepi.workflow.job TASK` on a rank."""

import logging
import os
import pickle
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tepi.errors import InputError, StoppedError
from tepi.formats.reading import checksum
from tepi.parallel.machine import STOP_SIGNALS, Machine, limit_threads, run_on_ranks
from tepi.workflow.activity import go_on_record
from tepi.workflow.failures import read_failure, record_failure
from tepi.workflow.standings import gather
from tepi.workflow.steps import STEPS
from tepi.workflow.study import WORK, Job, Study, digest

WARNING_S = 90
log = logging.getLogger("tepi")


@dataclass
class Task:
    """What a step's function is given."""

    job: Job
    outputs: list[Path]
    checksums: dict[str, str]
    machine: Machine
    threads: int
    deadline: float | None
    """When to save and stop, before Slurm ends the job. Not every MPI launcher would pass on a warning signal."""
    communicator: Any = None

    def upstream(self) -> dict[str, Any]:
        from tepi.formats import store

        load = cache(store.load)
        return {label: load(job.output) for label, job in self.job.upstream.items()}

    def save(self, value: Any) -> None:
        from tepi.formats import store

        self.require_unchanged_files()
        if self.communicator is None or self.communicator.rank == 0:
            store.save(self.outputs[0], value)

    def require_unchanged_files(self) -> None:
        """A result names its sources by the checksums that were taken when the run was planned."""
        for label, path in self.job.files().items():
            if checksum(path) != self.checksums.get(label):
                raise InputError(f"{path} changed while the run was under way. Give the same command again.")

    def backend(self) -> Any:
        from tepi.parallel.backend import Backend
        from tepi.parallel.checkpoints import Checkpoints
        from tepi.parallel.device import CPU
        from tepi.parallel.gpu import open_gpu

        key = digest([self.job.recipe, [checksum(job.output) for job in self.job.upstream.values()]], 16)
        checkpoints = Checkpoints(self.job.checkpoints, key, self.machine.checkpoint_s)
        for number in (*STOP_SIGNALS, signal.SIGALRM):
            signal.signal(number, lambda *_: setattr(checkpoints, "asked_to_stop", True))
        if self.deadline:
            signal.alarm(max(round(self.deadline - time.time()), 1))
        device = open_gpu(self.communicator) if self.machine.device == "gpu" else CPU
        return Backend(device, self.communicator, checkpoints)


def task_for(
    job: Job, machine: Machine, checksums: dict[str, str], outputs: list[str], threads: int, runtime_min: int
) -> Task:
    # Slurm counts a job's threads for each rank, and Snakemake for all of them together.
    threads = threads if machine.slurm else max(threads // machine.ranks_for(job.step), 1)
    limit_s = 60 * runtime_min
    deadline = time.time() + max(limit_s - WARNING_S, limit_s / 2) if machine.slurm else None
    return Task(job, [Path(path) for path in outputs], checksums, machine, threads, deadline)


def run_gather(config: dict[str, Any], log_path: Path) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stderr = log_path.open("w")
    gather(Study(config, Path()))


def run_job(task: Task, attempt: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    job, machine, checksums, started = task.job, task.machine, task.checksums, time.time()
    _open_log(job)
    failure = read_failure(job, checksums)
    if failure and failure.kind != "crashed" and attempt > 1:
        log.error(failure.reason)
        sys.exit(1)
    is_local = not machine.slurm or job.step not in ("model", "estimate")
    record = go_on_record(Path(), f"{job.step}/{job.name}") if is_local else None
    _guarded(task, _share_out if machine.ranks_for(job.step) > 1 else _work)
    log.info("done in %.0f s", time.time() - started)
    if record:
        record.unlink(missing_ok=True)


def _share_out(task: Task) -> None:
    with tempfile.NamedTemporaryFile(dir=WORK, prefix=".partial-") as file:
        file.write(pickle.dumps(task))
        file.flush()
        run_on_ranks(task.machine, task.threads, ["-m", __name__, file.name], task.job.log)


def _work(task: Task) -> None:
    limit_threads(task.threads)
    if task.job.step == "estimate":
        from tepi.parallel.ranks import join_ranks

        task.communicator = join_ranks(task.machine.ranks)
        if task.communicator.rank:
            log.setLevel(logging.ERROR)
    task.require_unchanged_files()
    STEPS[task.job.step].function(task)


def _guarded(task: Task, action: Any) -> None:
    try:
        return action(task)
    except StoppedError as error:
        log.info("%s", error)
    except Exception as error:
        record_failure(task.job, task.checksums, error)
    # Other ranks may be waiting for this one, and threads may be deep in a task.
    if task.communicator and task.communicator.size > 1:
        task.communicator.mpi.Abort(1)
    os._exit(1)


def _open_log(job: Job) -> None:
    log.setLevel(logging.DEBUG)
    log.propagate = logging.raiseExceptions = False
    to_terminal = logging.StreamHandler(sys.stdout)
    to_terminal.setFormatter(
        logging.Formatter("%(job)r, %(job_step)s: %(message)s", defaults={"job": job, "job_step": job.step})
    )
    # Failures go to the log only: the run reports each once, at its end.
    to_terminal.addFilter(lambda record: record.levelno == logging.INFO)
    to_file = logging.FileHandler(job.log, encoding="utf-8")
    to_file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.handlers = [to_terminal, to_file]


if __name__ == "__main__":
    own_task = pickle.loads(Path(sys.argv[1]).read_bytes())
    _open_log(own_task.job)
    _guarded(own_task, _work)
