"""The action potential's three phases, and what tissue that starts one in a bin of time adds to each sample."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from tepi.arrays import Array
from tepi.eikonal.prior import PLATEAU_TIMES, to_t_peak_ms
from tepi.parallel.jit import compiled
from tepi.parallel.simd import WIDTH, load, store
from tepi.signals.timing import Timing

BIN_COUNT = 160
BIN_WIDTHS_MS = (2.0, 6.0)
BINS_BEFORE_ONSET_MS = 30.0
# The plateau's departures peak at these values of √(time since the onset / time to the T wave's peak).
PLATEAU_CLOCK, PLATEAU_WIDTH = np.linspace(0.4, 0.9, PLATEAU_TIMES), 0.07
PHASE_OF_SHAPE = 0, 1, 1, 0, 0, 1, 2, 2
"""The one phase that each of the shape's values changes."""
# Smaller tails would lead to subnormal numbers, which slow every product that they enter.
LOG_NEGLIGIBLE = -20
SHIFTS_PER_SAMPLE, LATEST_MS = 8, 5000


def rise(since_ms: Array, shape: Array) -> Array:
    """Return the share of depolarisation: the upstroke, and then a slower dome or, if that is negative, a notch."""
    upstroke = 0.5 + 0.5 * np.tanh(since_ms * np.float32(0.5 * np.exp(-shape[0])))
    dome = 1 - _decay(np.maximum(since_ms, 0) * np.float32(np.exp(-shape[4])))
    return np.float32(1 - shape[3]) * upstroke + np.float32(shape[3]) * dome


def fall(since_ms: Array, shape: Array) -> Array:
    """Return the share of repolarisation: a final fall, after an earlier and slower sag of the plateau."""
    before = since_ms * np.float32(-np.exp(-shape[1]))
    final = 0.5 - 0.5 * np.tanh(0.5 * before)
    # The sag gathers pace until the final fall takes over. This is logaddexp(0, before), which is much slower.
    softened = np.maximum(before, 0) + np.log1p(_decay(np.abs(before)))
    sag = _decay(softened * np.float32(np.exp(shape[1] - shape[5])))
    return np.float32(1 - shape[2]) * final + np.float32(shape[2]) * sag


def notch(since_ms: Array, shape: Array) -> Array:
    """Return the early dip of the plateau, which is 1 at its deepest."""
    clock = np.maximum(since_ms * np.float32(np.exp(-shape[6])), 1e-30)
    return _decay((clock - 1 - np.log(clock)) * np.float32(np.exp(shape[7])))


def _decay(exponent: Array) -> Array:
    return np.exp(np.maximum(-exponent, LOG_NEGLIGIBLE))


def repolarised_ms(shape: Array, share: float) -> float:
    """Return how long after its recovery time a node has repolarised by this share. A sag makes it earlier."""
    since_ms = np.arange(-300.0, 200)
    return float(since_ms[np.argmax(fall(since_ms, shape) >= share)])


def potentials(
    activation_ms: Array, recovery_ms: Array, notch_depth: Array, shape: Array, step_ms: float, samples: int
) -> Array:
    """Return the action potential of unit height, as points × samples. The times are those of half its height."""

    def shifted(curve: Callable[[Array, Array], Array], start_ms: Array) -> Array:
        """The curve is worked out once, and every point takes a shifted copy."""
        shifts = np.round(np.clip(-start_ms, -LATEST_MS, LATEST_MS) * SHIFTS_PER_SAMPLE / step_ms).astype(int)
        whole, part = np.divmod(shifts, SHIFTS_PER_SAMPLE)
        lags = np.arange(whole.min(), whole.max() + samples) + np.arange(SHIFTS_PER_SAMPLE)[:, None] / SHIFTS_PER_SAMPLE
        table = curve((step_ms * lags).astype(np.float32), shape)
        return sliding_window_view(table, samples, 1)[part, whole - whole.min()]

    potential = shifted(rise, activation_ms)
    potential -= notch_depth.astype(np.float32)[:, None] * shifted(notch, activation_ms)
    potential *= 1 - shifted(fall, recovery_ms - repolarised_ms(shape, 0.5))
    return potential


def bins_for(timing: Timing, step_ms: float) -> Array:
    """Return the first time and the width, for activation and for recovery. Bins lie on the samples' lattice."""
    first_ms = timing.qrs_onset_ms - BINS_BEFORE_ONSET_MS
    return np.array([(first_ms, step_ms * np.ceil(width_ms / step_ms)) for width_ms in BIN_WIDTHS_MS], np.float32)


class Responses:
    """The potential that a unit in each bin adds, as the rows of a sampler see it."""

    def __init__(self, sampler: Array, timing: Timing, step_ms: float) -> None:
        """`sampler` is samples × times."""
        self._sampler = sparse.csr_array(sampler.astype(np.float32))
        times = sampler.shape[1]
        self._since_ms, self._offsets = [], []
        for first_ms, width_ms in bins_for(timing, step_ms):
            # Each lag is worked out once, in a table where those from one time to all the bins lie side by side.
            stride = round(width_ms / step_ms)
            last = (times - 1) // stride
            lags = np.arange(stride)[:, None] + stride * (last - np.arange(last + BIN_COUNT))
            self._since_ms.append((step_ms * lags - first_ms).astype(np.float32))
            whole, part = np.divmod(self._sampler.indices, stride)
            self._offsets.append((part * lags.shape[1] + last - whole).astype(np.int64))
        clock = np.sqrt(np.maximum(step_ms * np.arange(times) - timing.qrs_onset_ms, 0) / to_t_peak_ms(timing))
        self.plateaus = (sampler @ _decay(((clock[:, None] - PLATEAU_CLOCK) / PLATEAU_WIDTH) ** 2 / 2)).astype("f4")
        """The time courses, as samples × PLATEAU_TIMES, by which regions' plateaus may differ."""

    def __call__(self, shape: Array) -> Array:
        """Return (rise, fall, notch) × samples × bins."""
        return np.array([self.of_phase(phase, shape) for phase in range(3)])

    def of_phase(self, phase: int, shape: Array) -> Array:
        table = (rise, fall, notch)[phase](self._since_ms[phase % 2], shape)
        return _sampled(self._sampler.indptr, self._sampler.data, self._offsets[phase % 2], -table if phase else table)


@compiled
def _sampled(starts: Array, weights: Array, offsets: Array, table: Array) -> Array:
    sums = np.zeros((len(starts) - 1, BIN_COUNT), np.float32)
    for sample in range(len(sums)):
        for entry in range(starts[sample], starts[sample + 1]):
            for first in range(0, BIN_COUNT, WIDTH):
                at = sample * BIN_COUNT + first
                store(sums, at, load(sums, at) + weights[entry] * load(table, offsets[entry] + first))
    return sums
