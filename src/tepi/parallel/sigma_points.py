"""CPU kernels for sigma points and covariances.

An ensemble is one C-ordered array, points × members, so that kernels vectorise across members.
"""

import numpy as np
from numba import prange

from tepi.arrays import Array
from tepi.parallel.jit import threaded


@threaded
def fill_sigma_points(members: Array, mean: Array, root: Array, spread: float) -> None:
    """Columns: the mean plus each spread column of the root, the mean minus each, and last the mean."""
    rank = root.shape[1]
    for point in prange(len(mean)):
        plus, minus, offsets = members[point, :rank], members[point, rank:], root[point]
        centre, scale = mean[point], members.dtype.type(spread)
        for column in range(rank):
            plus[column] = centre + scale * offsets[column]
        for column in range(rank):
            minus[column] = centre - scale * offsets[column]
        members[point, -1] = centre


@threaded
def subtract_last_member(members: Array, negligible: float) -> tuple[Array, Array]:
    """Turn members into deviations from the last one. Returns that member and the sum of the deviations."""
    centre, total = members[:, -1].copy(), np.empty(len(members), members.dtype)
    for point in prange(len(members)):
        row, middle, running = members[point], centre[point], members.dtype.type(0)
        zero, limit = members.dtype.type(0), members.dtype.type(negligible)
        for member in range(len(row)):
            deviation = row[member] - middle
            row[member] = zero if abs(deviation) < limit else deviation
            running += row[member]
        total[point] = running
    return centre, total


@threaded
def scale_lower(symmetric: Array, scale: Array, floor: float) -> None:
    """symmetric ← diag(scale) · symmetric · diag(scale) + floor, in the lower triangle."""
    for turn in prange(len(scale)):
        # Long and short rows alternate, so that every thread has the same work.
        point = turn // 2 if turn % 2 == 0 else len(scale) - 1 - turn // 2
        row, own, least = symmetric[point], scale[point], symmetric.dtype.type(floor)
        for other in range(point + 1):
            row[other] = row[other] * own * scale[other] + least
