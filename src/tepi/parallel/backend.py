"""Where an estimator runs: on which device, among which ranks, and with what checkpoints."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from tepi.arrays import Array
from tepi.errors import TepiError
from tepi.parallel.checkpoints import Checkpoints
from tepi.parallel.covariance import Covariance, LocalCovariance
from tepi.parallel.device import CPU, Device
from tepi.parallel.ranks import ALONE, Communicator
from tepi.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")
STOP_POLL_S = 0.2


@contextmanager
def repeatable_rounding() -> Iterator[None]:
    """Searches and training magnify the least change in rounding, such as another number of BLAS threads would make."""
    # Numba's threads lift any limit on OpenMP's as they start, so they are started first.
    numba.get_num_threads()
    with threadpool_limits(1):
        yield


@dataclass(frozen=True)
class Backend:
    device: Device = CPU
    communicator: Communicator = ALONE
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def covariance(self, count: int, variance: float, dtype: Any) -> Covariance:
        """Make the covariance variance · I, split over the ranks if there are several."""
        if self.communicator.size == 1:
            return LocalCovariance(self.device, count, variance, dtype)
        try:
            from tepi.parallel.distributed import DistributedCovariance
        except ImportError as error:
            raise TepiError(f"A full covariance on ranks needs petsc4py ({error}). Install envs/cpu.yaml.") from None
        return DistributedCovariance(self.device, self.communicator, count, variance, dtype)

    def summed(self, values: Array) -> Array:
        """Sum an array over the ranks."""
        if self.communicator.size == 1:
            return values
        own = np.ascontiguousarray(self.device.get(values))
        total = np.empty_like(own)
        self.communicator.mpi.Allreduce(own, total)
        return self.device.put(total)

    def map_members(self, work: Callable[[Array], Array], members: Array) -> Array:
        """Each rank works on its share of the columns, and all get the whole result."""
        if self.communicator.size == 1:
            return work(members)
        # Ranks may round differently, so all take the first one's members.
        own = self.communicator.broadcast(self.device.get(members))[
            :, self.communicator.shares(members.shape[1])[self.communicator.rank]
        ]
        return self.device.put(np.hstack(self.communicator.allgather(self.device.get(work(self.device.put(own))))))

    def thread_pool(self) -> ThreadPoolExecutor:
        def enter() -> None:
            # An OpenMP BLAS keeps its limit for each thread apart, so every worker sets its own.
            threadpool_limits(1)
            self.device.enter_thread()

        return ThreadPoolExecutor(numba.get_num_threads(), initializer=enter)

    def run_tasks(
        self,
        work: Callable[[Task, np.random.Generator], Result],
        tasks: Sequence[Task],
        rng: np.random.Generator,
        doing: str,
    ) -> list[Result]:
        """Run independent tasks over ranks and threads. Each is saved as it ends.

        Random draws belong to the task, so results do not depend on who runs it, or on where a run was cut off.
        """
        checkpoints = self.checkpoints
        stage = self.checkpoints.next_stage()
        rngs = rng.spawn(len(tasks))

        def finish(index: int) -> Result:
            name = f"{stage}-task{index}"
            result = checkpoints.load(name)
            if result is None:
                result = work(tasks[index], rngs[index])
                checkpoints.save(name, result)
            else:
                logging.getLogger("tepi").info("resuming with %s already done", name)
            return result

        pool = self.thread_pool()
        try:
            with threadpool_limits(1):
                own = {
                    index: pool.submit(finish, index)
                    for index in range(self.communicator.rank, len(tasks), self.communicator.size)
                }
                for future in progress(own.values(), doing):
                    while wait([future], STOP_POLL_S).not_done:
                        checkpoints.stop_if(checkpoints.asked_to_stop)
                    future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        shares = self.communicator.allgather({index: future.result() for index, future in own.items()})
        return [shares[index % self.communicator.size][index] for index in range(len(tasks))]
