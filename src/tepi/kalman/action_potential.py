"""Activation time and duration, read from action potentials that may be noisy."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tepi.arrays import Array

EXCITED_LEVEL = 0.5
SHORTEST_PLATEAU_MS = 10.0
UPSTROKE_SMOOTHING_MS = 1.2
LEAST_STEEPNESS_PER_MS = 0.01


@dataclass(frozen=True)
class Plateaus:
    activation_ms: Array
    """NaN where the tissue never activates."""
    duration_ms: Array
    """NaN there too, and where the plateau outlasts the recording."""
    excited_ms: Array
    """The plateau's length within the recording."""


def find_plateaus(potential: Array, step_ms: float) -> Plateaus:
    """Find, in time × points, the span over which each potential most exceeds half height.

    For a clean action potential it runs from the upstroke to half repolarisation. Unlike the steepest slope, it
    ignores the brief spikes and dips that a filter's corrections leave.
    """
    excess = np.cumsum(np.vstack([np.zeros(potential.shape[1]), potential - EXCITED_LEVEL]), axis=0)
    end = np.argmax(excess - np.minimum.accumulate(excess), axis=0)
    start = np.argmin(np.where(np.arange(len(excess))[:, None] <= end, excess, np.inf), axis=0)
    start_ms = step_ms * _crossing(potential, start)
    end_ms = step_ms * _crossing(potential, end)
    unfinished = end == len(potential)
    active = (end > start) & (unfinished | (end_ms - start_ms >= SHORTEST_PLATEAU_MS))
    return Plateaus(
        activation_ms=np.where(active, start_ms, np.nan),
        duration_ms=np.where(active & ~unfinished, end_ms - start_ms, np.nan),
        excited_ms=np.where(active, end_ms - start_ms, 0),
    )


def duration_to_90_ms(potential: Array, found: Plateaus, step_ms: float) -> Array:
    """Return the time from the upstroke until the potential first falls to a tenth, after its plateau."""
    time_ms = step_ms * np.arange(len(potential))[:, None]
    rested = (potential <= 0.1) & (time_ms >= found.activation_ms + found.duration_ms)
    return np.where(rested.any(axis=0), step_ms * rested.argmax(axis=0) - found.activation_ms, np.nan)


def upstroke_steepness(potential: Array, step_ms: float) -> Array:
    """Return each point's steepest rise per ms. It is never 0, so that it has a logarithm."""
    slope = ndimage.gaussian_filter1d(potential, UPSTROKE_SMOOTHING_MS / step_ms, axis=0, order=1, mode="nearest")
    return np.maximum(slope.max(axis=0), 0) / step_ms + LEAST_STEEPNESS_PER_MS


def activation_sd_ms(potential: Array, potential_sd: Array, activation_ms: Array, step_ms: float) -> Array:
    """Return the potential's standard deviation at the upstroke, over the upstroke's mean slope."""
    each = np.arange(potential.shape[1])
    reach = max(round(3 / step_ms), 1)
    at = np.nan_to_num(activation_ms / step_ms).round().astype(int)
    before, at, after = np.clip([at - reach, at, at + reach], 0, len(potential) - 1)
    slope_per_ms = np.maximum((potential[after, each] - potential[before, each]) / (2 * reach * step_ms), 0.005)
    return np.where(np.isnan(activation_ms), np.nan, potential_sd[at, each] / slope_per_ms)


def _crossing(potential: Array, after: Array) -> Array:
    """Return the fractional sample at which half height is crossed, just before sample `after`."""
    each = np.arange(potential.shape[1])
    early = np.maximum(after - 1, 0)
    late = np.minimum(after, len(potential) - 1)
    rise = potential[late, each] - potential[early, each]
    return early + np.clip((EXCITED_LEVEL - potential[early, each]) / np.where(rise == 0, np.inf, rise), 0, 1)
