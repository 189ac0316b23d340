"""The fused Aliev-Panfilov kernel."""

import numpy as np
from numba import prange, uint32

from tepi.arrays import Array
from tepi.parallel.jit import threaded

# Two blocks of this many members stay in a core's cache through all the substeps.
BLOCK = 64
# Sigma points may stray outside [0, 1], where the cubic would overflow an explicit step.
LOWEST = -0.3
HIGHEST = 1.3


@threaded
def advance_potentials(
    members: Array,
    links: tuple[Array, Array, Array],
    coefficients: Array,
    cubic: float,
    substeps: int,
    changes: Array | None,
    gains: tuple[float, float],
) -> None:
    """Apply u ← c₀ + c₁u + c₂u² + cubic·u³ + Σ coupling·u[neighbour], `substeps` times, to points × members.

    That is one explicit Euler step, with everything that the members share folded into the coefficients.
    Where members differ in a parameter, each adds  change · (gains₀ (u² − u) + gains₁ Σ coupling·(u[neighbour] − u)).
    """
    count, width = members.shape
    starts, neighbours, coupling = links
    real = members.dtype.type
    c3 = real(cubic)
    lowest = real(LOWEST)
    highest = real(HIGHEST)
    for block in prange((width + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        used = uint32(min(BLOCK, width - first))
        now = np.empty((count, BLOCK), members.dtype)
        later = np.empty((count, BLOCK), members.dtype)
        for point in range(count):
            given = members[point, first:]
            for m in range(used):
                now[point, m] = min(max(given[m], lowest), highest)
        for _ in range(substeps):
            for point in range(count):
                own = now[point]
                new = later[point]
                c0, c1, c2 = coefficients[point, 0], coefficients[point, 1], coefficients[point, 2]
                for m in range(used):
                    new[m] = c0 + own[m] * (c1 + own[m] * (c2 + own[m] * c3))
                # Rows are padded to a multiple of four neighbours.
                for link in range(starts[point], starts[point + 1], 4):
                    u0, u1 = now[neighbours[link]], now[neighbours[link + 1]]
                    u2, u3 = now[neighbours[link + 2]], now[neighbours[link + 3]]
                    w0, w1, w2, w3 = coupling[link], coupling[link + 1], coupling[link + 2], coupling[link + 3]
                    for m in range(used):
                        new[m] += w0 * u0[m] + w1 * u1[m] + w2 * u2[m] + w3 * u3[m]
                if changes is not None:
                    change = changes[point, first:]
                    outflow = coupling[starts[point] : starts[point + 1]].sum()
                    for m in range(used):
                        flow = new[m] - (c0 + own[m] * (c1 + outflow + own[m] * (c2 + own[m] * c3)))
                        new[m] += change[m] * (real(gains[0]) * (own[m] * own[m] - own[m]) + real(gains[1]) * flow)
            now, later = later, now
        for point in range(count):
            given = members[point, first:]
            for m in range(used):
                given[m] = now[point, m]
