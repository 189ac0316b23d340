"""Sigma points, on the CPU and on a GPU.

An ensemble is one C-ordered array, points × members, so that kernels vectorise across members.
"""

import numpy as np
from numba import prange

from tepi.arrays import Array
from tepi.parallel.device import Device
from tepi.parallel.gpu import Gpu
from tepi.parallel.jit import threaded


def fill_sigma_points(device: Device, members: Array, mean: Array, root: Array, spread: float) -> None:
    """Fill the columns with the mean plus each spread column of the root, the mean minus each, and last the mean."""
    if not isinstance(device, Gpu):
        _fill_on_cpu(members, mean, root, spread)
        return
    rank = root.shape[1]
    members[:, :rank] = spread * root
    members[:, rank:-1] = -spread * root
    members[:, -1] = 0
    members += mean[:, None]


def subtract_last_member(device: Device, members: Array, negligible: float) -> tuple[Array, Array]:
    """Turn members into deviations from the last one. Return that member and the sum of the deviations."""
    if not isinstance(device, Gpu):
        return _subtract_on_cpu(members, negligible)
    centre = members[:, -1].copy()
    members -= centre[:, None]
    return centre, members.sum(axis=1)


@threaded
def _fill_on_cpu(members: Array, mean: Array, root: Array, spread: float) -> None:
    rank = root.shape[1]
    for point in prange(len(mean)):
        plus = members[point, :rank]
        minus = members[point, rank:]
        offsets = root[point]
        centre = mean[point]
        scale = members.dtype.type(spread)
        for column in range(rank):
            plus[column] = centre + scale * offsets[column]
        for column in range(rank):
            minus[column] = centre - scale * offsets[column]
        members[point, -1] = centre


@threaded
def _subtract_on_cpu(members: Array, negligible: float) -> tuple[Array, Array]:
    centre = members[:, -1].copy()
    total = np.empty(len(members), members.dtype)
    for point in prange(len(members)):
        row = members[point]
        middle = centre[point]
        running = members.dtype.type(0)
        zero = members.dtype.type(0)
        limit = members.dtype.type(negligible)
        for member in range(len(row)):
            deviation = row[member] - middle
            row[member] = zero if abs(deviation) < limit else deviation
            running += row[member]
        total[point] = running
    return centre, total
