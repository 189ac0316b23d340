"""The monodomain equation, with the Mitchell-Schaeffer cell as Corrado and Niederer (2016) modified it.

    ∂v/∂t = ∇·D∇v + h v (v − a)(1 − v) / τ_in − (1 − h) v / τ_out − g r s v

The last term is a transient outward current, added here for the notch: r opens and s closes once the cell has fired.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tepi.arrays import Array
from tepi.parallel.jit import compiled

THRESHOLD, TAU_IN_MS, TAU_OUT_MS, TAU_OPEN_MS = 0.08, 0.55, 11.0, 120.0
NOTCH_OPENS_MS, NOTCH_CLOSES_MS = 9.0, 14.0
LEAST_STEPS_PER_MS = 5
STIMULUS_MS, STIMULUS_PER_MS = 4.0, 0.6


@dataclass(frozen=True)
class Cells:
    """One value for each voxel."""

    closing_ms: Array
    """The time constant of h, which sets the action potential's duration."""
    notch_per_ms: Array
    stimulus_ms: Array
    """Infinite where there is none."""


def diffusivity_mm2_per_ms(speed_m_per_s: Array | float) -> Array:
    """Return the D that gives a plane front this speed: Nagumo's c = (1 − 2a) √(D / 2τ)."""
    return 2 * TAU_IN_MS * np.square(speed_m_per_s / (1 - 2 * THRESHOLD))


def closing_ms(duration_ms: Array) -> Array:
    """Return the time constant that lets h fall, in this time, to where the plateau gives way."""
    return duration_ms / np.log(1 + TAU_OUT_MS * (1 - THRESHOLD) ** 2 / (4 * TAU_IN_MS))


def potentials(conductance: sparse.csr_array, cells: Cells, duration_ms: int) -> Array:
    """Return v for each millisecond and voxel."""
    rows = conductance.indptr.astype(np.uint32), conductance.indices.astype(np.uint32), conductance.data
    closing, notch, stimulus_ms = np.array([1 / cells.closing_ms, cells.notch_per_ms, cells.stimulus_ms], np.float32)
    # An explicit step is stable below 2 over the fastest rate, which Gershgorin's circles bound.
    steps = max(int(abs(conductance).sum(axis=1).max() / 2 + 1.5), LEAST_STEPS_PER_MS)
    return _integrate(*rows, closing, notch, stimulus_ms, duration_ms, steps)


def activation_and_duration_ms(potential: Array) -> tuple[Array, Array]:
    """Time the crossings of one half, up and down. Tissue that never fires gets NaN."""
    above, each = potential > 0.5, np.arange(potential.shape[1])
    first, last = above.argmax(axis=0), len(above) - above[::-1].argmax(axis=0)
    after, before = potential[first, each], potential[first - 1, each]
    activation_ms = np.where(above.any(axis=0), first - (after - 0.5) / np.maximum(after - before, 1e-6), np.nan)
    return activation_ms, last - 0.5 - activation_ms


@compiled
def _integrate(
    starts: Array,
    columns: Array,
    entries: Array,
    closing: Array,
    notch: Array,
    stimulus_ms: Array,
    duration_ms: int,
    steps_per_ms: int,
) -> Array:
    count, step = len(closing), np.float32(1 / steps_per_ms)
    stored = np.empty((duration_ms, count), np.float32)
    v, outflow, opened = np.zeros((3, count), np.float32)
    h, available = np.ones((2, count), np.float32)
    one, zero, a = np.float32(1), np.float32(0), np.float32(THRESHOLD)
    for tick in range(duration_ms * steps_per_ms):
        if tick % steps_per_ms == 0:
            stored[tick // steps_per_ms] = v
        for node in range(count):
            total = zero
            for entry in range(starts[node], starts[node + 1]):
                total += entries[entry] * v[columns[entry]]
            outflow[node] = total
        now_ms = np.float32(tick * step)
        for node in range(count):
            u, gate = v[node], h[node]
            fired = one if u > a else zero
            rate = gate * u * (u - a) * (one - u) / np.float32(TAU_IN_MS) - (one - gate) * u / np.float32(TAU_OUT_MS)
            rate -= notch[node] * opened[node] * available[node] * u + outflow[node]
            since_ms = now_ms - stimulus_ms[node]
            rate += np.float32(STIMULUS_PER_MS) * (one - u) if (since_ms >= 0) & (since_ms < STIMULUS_MS) else zero
            # The far edge of a front would otherwise fill with denormal numbers, which are slow.
            v[node] = u + step * rate if abs(u + step * rate) > np.float32(1e-12) else zero
            h[node] += step * ((one - fired) * (one - gate) / np.float32(TAU_OPEN_MS) - fired * gate * closing[node])
            opened[node] += step * fired * (one - opened[node]) / np.float32(NOTCH_OPENS_MS)
            available[node] -= step * fired * available[node] / np.float32(NOTCH_CLOSES_MS)
    return stored
