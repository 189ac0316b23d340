"""The Aliev-Panfilov kernel on a GPU."""

import math

from tepi.arrays import Array
from tepi.kalman.kernels import HIGHEST, LOWEST
from tepi.parallel.gpu import THREADS, Gpu, cuda_source

SOURCE = cuda_source("tepi.kalman", {"LOWEST": LOWEST, "HIGHEST": HIGHEST})


def advance_potentials(
    gpu: Gpu,
    members: Array,
    links: tuple[Array, Array, Array],
    coefficients: Array,
    cubic: float,
    substeps: int,
    changes: Array | None,
    gains: tuple[float, float],
) -> None:
    """Do what `kernels.advance_potentials` does, to arrays that are on the GPU."""
    kernel = f"substep_{members.dtype.name}"
    blocks = math.ceil(members.size / THREADS)
    # Zero stands for a null pointer.
    variation = (0 if changes is None else changes, float(gains[0]), float(gains[1]))
    now = members
    later = gpu.xp.empty_like(members)
    for substep in range(substeps):
        clamp = int(substep == 0)
        arguments = (*members.shape, now, later, *links, coefficients, float(cubic), *variation, clamp)
        gpu.launch(SOURCE, kernel, blocks, THREADS, arguments)
        now, later = later, now
    if now is not members:
        members[...] = now
