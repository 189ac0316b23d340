"""The MPI ranks that share one job."""

from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from tepi.errors import TepiError

T = TypeVar("T")


class Communicator:
    """An MPI communicator. Without `mpi` it is a single rank, and needs no MPI library."""

    def __init__(self, mpi: Any = None) -> None:
        self.mpi = mpi
        self.rank: int = mpi.rank if mpi else 0
        self.size: int = mpi.size if mpi else 1

    def allgather(self, value: T) -> list[T]:
        """Return every rank's value, on every rank."""
        return self.mpi.allgather(value) if self.size > 1 else [value]

    def broadcast(self, value: T) -> T:
        return self.mpi.bcast(value) if self.size > 1 else value

    def shares(self, count: int, rounds: int = 1) -> list[slice]:
        """Split items into even runs, one for each rank in each round."""
        ends = np.linspace(0, count, rounds * self.size + 1).astype(int).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]


ALONE = Communicator()


def join_ranks(size: int) -> Communicator:
    if size == 1:
        return ALONE
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise TepiError(f"--ranks needs mpi4py and an MPI library ({error}). Install envs/cpu.yaml.") from None
    if MPI.COMM_WORLD.size != size:
        raise TepiError(
            f"The launcher was to start {size} ranks that work together, but this one is among {MPI.COMM_WORLD.size}. "
            "Give --launcher the one that belongs to mpi4py's MPI library, such as 'mpiexec' or 'srun --mpi=pmi2'."
        )
    return Communicator(MPI.COMM_WORLD)
