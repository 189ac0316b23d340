"""The array type, and small helpers for arrays of vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def reject(vectors: Array, direction: Array) -> Array:
    """Return the part of each vector that is perpendicular to a unit direction."""
    return vectors - np.sum(vectors * direction, axis=-1, keepdims=True) * direction


def rms(values: Array, axis: int | None = None) -> Any:
    return np.sqrt(np.mean(np.square(values), axis=axis))


def correlation(recorded_mv: Array, predicted_mv: Array) -> float:
    """Return Pearson's correlation over all leads and samples together."""
    return float(np.corrcoef(recorded_mv.ravel(), predicted_mv.ravel())[0, 1])


def relative_error(recorded_mv: Array, predicted_mv: Array, axis: int | None = None) -> Any:
    """Return the RMS error over the RMS of the recording."""
    return rms(recorded_mv - predicted_mv, axis) / np.maximum(rms(recorded_mv, axis), 1e-12)


def rounded(values: Array, step: float) -> Array:
    """Round to single-precision multiples of a power of two, which compress to a quarter of the size."""
    return np.round(values.astype(np.float32) / step) * step
