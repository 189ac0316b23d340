"""The covariance as a dense PETSc matrix whose rows are split over the ranks. No rank ever holds all of it.

PETSc works in double precision, stores by columns, and frees a matrix only when told to. The factor and the sum of
outer products take nearly all the time, so they are worked out beside it, in the caller's precision.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import petsc4py
from scipy.linalg import get_blas_funcs

from tepi.arrays import Array
from tepi.parallel.cholesky import cholesky_panels
from tepi.parallel.device import CPU, Device
from tepi.parallel.ranks import Communicator

# PETSc would answer SIGTERM by aborting, before the job had saved its progress.
petsc4py.init(["tepi", "-no_signal_handler"])
from petsc4py import PETSc  # noqa: E402

UPDATE_COLUMNS = 400
"""Columns that are updated at a time. All at once would take a second matrix."""


class DistributedCovariance:
    def __init__(self, device: Device, communicator: Communicator, count: int, variance: float, dtype: Any) -> None:
        self._device = device
        self._communicator = communicator
        self._count = count
        self._dtype = dtype
        self._rows = communicator.shares(count)
        self._own = self._rows[communicator.rank]
        self._matrix = self._dense((_length(self._own), count))
        self.add_diagonal(variance)

    @property
    def held(self) -> Array:
        return self._matrix.getDenseArray()

    @held.setter
    def held(self, values: Array) -> None:
        self.held[:] = values

    def diagonal(self) -> Array:
        return self._whole(self.held[:, self._own].diagonal().copy())

    def add_diagonal(self, values: Array | float) -> None:
        with _freed(self._vector(values if isinstance(values, float) else self._device.get(values))) as vector:
            self._matrix.setDiagonal(vector, PETSc.InsertMode.ADD_VALUES)

    def add_outer_products(self, columns: Array, weight: float) -> None:
        self._add_outer_products(self._device.get(columns)[self._own], weight)

    def condition(self, cross: Array, root: Array, innovation: Array) -> Array:
        """Each rank makes its own rows of the gain."""
        device = self._device
        whitened = device.solve_lower(root, cross[:, self._own]).T
        self._add_outer_products(device.get(whitened), -1.0)
        return self._whole(device.get(whitened @ device.solve_lower(root, innovation[:, None])[:, 0]))

    def _add_outer_products(self, own_rows: Array, weight: float) -> None:
        with _freed(self._tall(own_rows)) as tall:
            for start in range(0, self._count, UPDATE_COLUMNS):
                block = slice(start, min(start + UPDATE_COLUMNS, self._count))
                with _freed(self._tall(own_rows, block)) as short, _freed(tall.matTransposeMult(short)) as product:
                    target = self._matrix.getDenseSubMatrix(cbegin=block.start, cend=block.stop)
                    target.axpy(weight, product)
                    self._matrix.restoreDenseSubMatrix(target)

    def scale(self, factors: Array, floor: float) -> None:
        with _freed(self._vector(self._device.get(factors))) as vector:
            self._matrix.diagonalScale(vector, vector)
        self.held[:] += floor

    def times(self, rows: Array) -> Array:
        own_rows = self._device.get(rows).T[self._own]
        with _freed(self._tall(own_rows)) as tall, _freed(self._matrix.matMult(tall)) as product:
            return self._whole(product.getDenseArray().copy()).T

    def root_columns(self) -> Iterator[tuple[slice, Array]]:
        for part, panel in cholesky_panels(self._communicator, self.held, self._dtype):
            yield part, self._device.put(panel)

    def rebuild(self, deviations_of: Callable[[Array], Array], weight: float) -> None:
        """PETSc has no symmetric product, so each pair of ranks shares out the block that is theirs, and swaps."""
        communicator, own = self._communicator, self._own
        parts = {
            other: self._part(communicator.rank, other)
            for other in range(communicator.size)
            if other != communicator.rank
        }
        sums = {other: np.zeros(tuple(map(_length, part)), self._dtype, "F") for other, part in parts.items()}
        square = np.zeros((_length(own),) * 2, self._dtype)
        gemm = get_blas_funcs("gemm", dtype=self._dtype)
        for _, panel in self.root_columns():
            mine = self._device.get(deviations_of(panel))
            for rank, shape in enumerate(communicator.allgather(mine.shape)):
                given = mine if rank == communicator.rank else np.empty(shape, self._dtype)
                communicator.mpi.Bcast(given, rank)
                CPU.add_outer_products(square, given[own], weight)
                for other, (rows, columns) in parts.items():
                    gemm(weight, given[rows].T, given[columns].T, 1.0, sums[other], trans_a=True, overwrite_c=True)
        held = self.held
        np.add(square.T, square, out=held[:, own])
        np.fill_diagonal(held[:, own], square.diagonal())
        for turn in range(1, communicator.size):
            to = (communicator.rank + turn) % communicator.size
            source = (communicator.rank - turn) % communicator.size
            held[_within(parts[to][0], own), parts[to][1]] = sums[to]
            columns, rows = self._part(source, communicator.rank)
            received = np.empty((_length(rows), _length(columns)), self._dtype)
            communicator.mpi.Sendrecv(sums.pop(to).T, to, recvbuf=received, source=source)
            held[_within(rows, own), columns] = received
        self._matrix.assemble()

    def _part(self, rank: int, other: int) -> tuple[slice, slice]:
        """Return the rows and columns that a rank works out of the block that it shares with another."""
        later = self._rows[max(rank, other)]
        middle = (later.start + later.stop) // 2
        if rank < other:
            return self._rows[rank], slice(later.start, middle)
        return slice(middle, later.stop), self._rows[other]

    def _dense(self, rows: tuple[int, int], columns: tuple[int, int] | None = None) -> Any:
        """Make a matrix. Sizes are this rank's and the whole's, and without `columns` it is square."""
        matrix = PETSc.Mat().createDense((rows, columns or rows), comm=self._communicator.mpi)
        matrix.assemble()
        return matrix

    def _tall(self, own_rows: Array, block: slice | None = None) -> Any:
        """Make a matrix of each rank's rows, or of those that lie in a block."""
        block = block or slice(0, self._count)
        own = own_rows[max(block.start - self._own.start, 0) : max(block.stop - self._own.start, 0)]
        matrix = self._dense((len(own), _length(block)), (PETSc.DECIDE, own_rows.shape[1]))
        matrix.getDenseArray()[:] = own
        return matrix

    def _vector(self, values: Array | float) -> Any:
        own: Any = np.broadcast_to(values, self._count)[self._own].astype(float)
        return PETSc.Vec().createWithArray(own, (len(own), self._count), comm=self._communicator.mpi)

    def _whole(self, own_rows: Array) -> Array:
        return self._device.put(np.concatenate(self._communicator.allgather(own_rows)), self._dtype)


@contextmanager
def _freed(item: Any) -> Iterator[Any]:
    yield item
    # Freeing is collective, so it is not done after an error that may be this rank's alone.
    item.destroy()


def _length(part: slice) -> int:
    return part.stop - part.start


def _within(part: slice, whole: slice) -> slice:
    return slice(part.start - whole.start, part.stop - whole.start)
