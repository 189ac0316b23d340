"""The Cholesky factor of a matrix whose rows are split over the ranks.

Panels of columns are dealt out in turn, which evens the work, and leaves each rank with the columns of the factor from
which it makes its sigma points.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs

from tepi.arrays import Array
from tepi.parallel.device import CPU
from tepi.parallel.ranks import Communicator

PANEL_COLUMNS = 192


def cholesky_panels(communicator: Communicator, own_rows: Array, dtype: Any) -> list[tuple[slice, Array]]:
    """Return this rank's panels of the lower factor, each with the columns that it stands for."""
    count, size = own_rows.shape[1], communicator.size
    parts = communicator.shares(count, math.ceil(count / (PANEL_COLUMNS * size)))
    panels = []
    for first in range(0, len(parts), size):
        pieces = communicator.mpi.alltoall([own_rows[:, part].astype(dtype) for part in parts[first : first + size]])
        panels.append((parts[first + communicator.rank], np.ascontiguousarray(np.vstack(pieces))))
    gemm = get_blas_funcs("gemm", dtype=dtype)
    for index, part in enumerate(parts):
        width = part.stop - part.start
        if index % size == communicator.rank:
            panel = panels[index // size][1]
            panel[: part.start] = 0
            lower = panel[part.start :]
        else:
            lower = np.empty((count - part.start, width), dtype)
        # Every rank finishes the panel. They would only wait otherwise, and this way all learn of a failure.
        communicator.mpi.Bcast(lower, index % size)
        lower[:width] = CPU.cholesky_lower(lower[:width])
        lower[width:] = CPU.solve_lower(lower[:width], lower[width:].T).T
        for later, panel in panels:
            if later.start > part.start:
                below = lower[later.start - part.start :]
                beside = below[: later.stop - later.start]
                gemm(-1.0, beside.T, below.T, 1.0, panel[later.start :].T, trans_a=True, overwrite_c=True)
    return panels
