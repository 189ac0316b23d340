"""Where a run's jobs go, and how their ranks are started. None of this makes a job run again."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tepi.errors import InputError, StoppedError, TepiError

STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
PARTITION = r"^\w[\w.,+-]*$"


class Machine(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    cores: int | None = Field(None, ge=1)
    ranks: int = Field(1, ge=1)
    device: Literal["cpu", "gpu"] = "cpu"
    slurm: bool = False
    launcher: str | None = None
    partition: str | None = Field(None, pattern=PARTITION)
    cpu_partition: str | None = Field(None, pattern=PARTITION)
    account: str | None = Field(None, pattern=r"^\w[\w.@+-]*$")
    checkpoint_s: float = Field(120.0, ge=0)

    def ranks_for(self, step: str) -> int:
        return self.ranks if step == "estimate" else 1

    def launch_words(self, threads: int) -> list[str]:
        """Return what goes before a command to start it on every rank."""
        try:
            words = shlex.split(self.launcher or ("srun --mpi=pmi2" if self.slurm else "mpiexec"))
        except ValueError as error:
            raise InputError(f"--launcher cannot be read: {error}. Balance its quotes.") from None
        if words[:1] == ["srun"]:
            # It takes no threads from the job's allocation, and would leave a dead rank's fellows waiting for it.
            words += [f"--cpus-per-task={threads}", "--kill-on-bad-exit"]
        return [*words, "-n", str(self.ranks)]

    def slurm_resources(self, is_estimate: bool) -> dict[str, Any]:
        """Return where a job goes, as Snakemake's Slurm executor takes it. Only an estimate has ranks and GPUs."""
        on_gpus = self.device == "gpu"
        partition = self.partition if is_estimate else self.cpu_partition or (None if on_gpus else self.partition)
        asked: dict[str, Any] = {"slurm_partition": partition, "slurm_account": self.account}
        if is_estimate and self.ranks > 1:
            asked |= {"mpi": "launcher", "tasks": self.ranks}
        if is_estimate and on_gpus:
            asked |= {"gpu": self.ranks, "tasks_per_gpu": 1}
        return {name: value for name, value in asked.items() if self.slurm and value is not None}


def machine_from(options: dict[str, Any]) -> Machine:
    try:
        return Machine(**{name: options[name] for name in Machine.model_fields if options.get(name) is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} is {problem['input']}: {problem['msg']}.") from None


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(count: int) -> None:
    """The numerical libraries may be loaded already, and so would not read a limit from the environment."""
    import numba
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    # Numba's threads lift any limit on OpenMP's as they start, so they are started first.
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    threadpool_limits(count)


def run_on_ranks(machine: Machine, threads: int, arguments: list[str], log: Path) -> None:
    """Run Python with these arguments on every rank. What the launcher complains of is added to the log."""
    # An environment that was never activated still has its own mpiexec.
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    environment |= dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    if machine.ranks > available_cores() and not machine.slurm:
        # MPICH's ranks spin while they wait, which starves the others when they share cores.
        environment.setdefault("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1")
    words = machine.launch_words(threads)
    with log.open("a") as complaints:
        try:
            # -P keeps a subject's folder from shadowing a module of the same name.
            command = [*words, sys.executable, "-P", *arguments]
            launcher = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=complaints, env=environment)
        except OSError as error:
            problem = f"The MPI launcher '{words[0]}' cannot be run: {error.strerror}. Correct --launcher."
            raise TepiError(problem) from None
    stopped: list[int] = []

    def stop(number: int, _: object) -> None:
        stopped.append(number)
        # Slurm signals the ranks itself, and srun would answer this by killing them.
        if not machine.slurm:
            launcher.terminate()

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    status = launcher.wait()
    if stopped:
        raise StoppedError("The ranks were stopped.")
    if status:
        raise ChildProcessError(f"{words[0]} ended with status {status}")
