"""The noise of the papers' filters, and its estimate from the recording by expectation-maximisation.

An innovation e has covariance Σ, which is a sum of parts θ C: the process noise as the leads see it, each lead's own
noise, and a noise that near leads share. With w = Σ⁻¹ e, the expected squared size of a part is θ² wᵀ C w plus what
the data leave unknown, and maximisation is at rest when wᵀ C w = tr(Σ⁻¹ C) on average. Plain steps creep towards that
over hundreds of passes, so each pass multiplies θ by the ratio of the two sides.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from tepi.arrays import Array
from tepi.filtering.loop import Track

LARGEST_FACTOR = 30.0
# Below these single precision fails. Above, the filter fits the signals by ruining the wave.
PROCESS_VARIANCES_PER_MS = (1e-8, 3e-3)
LEAST_LEAD_VARIANCE = 1e-4
FIRST_PROCESS_VARIANCE_PER_MS = 1e-6
SMOOTHING_MS = 4.0
OUTLIER = 9.0
MEDIAN_OF_SQUARE = 0.455


@dataclass(frozen=True)
class NoiseLevels:
    """Per step, with each lead in the unit that the filter sees it in."""

    process: Array | float
    own: Array
    shared: float


def lead_correlation(positions_mm: Array, on_heart: Array, length_mm: float) -> Array:
    return np.exp(-cdist(positions_mm, positions_mm) / length_mm) * (on_heart == on_heart[:, None])


def reestimated(levels: NoiseLevels, track: Track, transfer: Array, correlation: Array, step_ms: float) -> NoiseLevels:
    weighted = track.weighted_innovation.astype(float)
    expected = track.expected.astype(float) + 1e-30

    def factor(seen: Array, foreseen: Array | float) -> Array:
        return np.clip(seen / foreseen, 1 / LARGEST_FACTOR, LARGEST_FACTOR)

    def steady_factor(seen: Array, foreseen: Array) -> Array:
        """A passing wave that the model mistimed is not noise, so no sample counts for more than an outlier."""
        usual = factor(np.median(seen / foreseen, axis=0), MEDIAN_OF_SQUARE)
        return factor(np.minimum(seen, OUTLIER * usual * foreseen).sum(axis=0), foreseen.sum(axis=0))

    # The model errs while the wave passes and hardly at all at rest, so the process noise is free to vary in time.
    seen = ndimage.gaussian_filter1d(np.sum((weighted @ transfer) ** 2, axis=1), SMOOTHING_MS / step_ms)
    foreseen = ndimage.gaussian_filter1d(expected[:, 0], SMOOTHING_MS / step_ms)
    lowest, highest = step_ms * np.array(PROCESS_VARIANCES_PER_MS)
    process = np.clip(levels.process * factor(seen, foreseen)[:, None], lowest, highest)
    own = np.maximum(levels.own * steady_factor(weighted**2, expected[:, 2:]), LEAST_LEAD_VARIANCE)
    shared = steady_factor(levels.shared * np.sum(weighted @ correlation * weighted, axis=1), expected[:, 1])
    return NoiseLevels(process, own, float(levels.shared * shared))
