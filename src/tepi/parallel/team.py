"""The MPI ranks that share one job."""

import socket
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from tepi.errors import TepiError

T = TypeVar("T")


class Team:
    """Without a communicator it is one rank, and needs no MPI."""

    def __init__(self, communicator: Any = None) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return self.communicator.allgather(value) if self.size > 1 else [value]

    def from_first(self, value: T) -> T:
        return self.communicator.bcast(value) if self.size > 1 else value

    def shares(self, count: int, rounds: int = 1) -> list[slice]:
        """Even runs of items, one for each rank in each round."""
        ends = np.linspace(0, count, rounds * self.size + 1).astype(int).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    def rank_on_node(self) -> int:
        return self.gather(socket.gethostname())[: self.rank].count(socket.gethostname())


ALONE = Team()


def join_team(size: int) -> Team:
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
    return Team(MPI.COMM_WORLD)
