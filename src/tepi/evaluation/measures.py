"""The arithmetic of every measure, written once, on plain arrays."""

import numpy as np
from scipy.special import ndtri

from tepi.arrays import Array

NINETY_PERCENT_SDS = ndtri(0.95)


def silent_as_last(activation_ms: Array) -> Array:
    """Give tissue that never activates the latest time of any."""
    return np.nan_to_num(activation_ms, nan=np.nanmax(activation_ms))


def on_same_clock(measured_ms: Array, found_ms: Array) -> Array:
    """Shift measured times by their median offset, since the two clocks have different zeros."""
    return measured_ms + np.median(found_ms - measured_ms)


def overlap(true: Array, found: Array, weights: Array) -> dict[str, float]:
    """Compare two masks over weighted samples of the wall. A measure with nothing to divide by is NaN."""
    both = weights[true & found].sum()
    return {
        "dice": _ratio(2 * both, weights[true].sum() + weights[found].sum()),
        "jaccard": _ratio(both, weights[true | found].sum()),
        "sensitivity": _ratio(both, weights[true].sum()),
        "specificity": _ratio(weights[~true & ~found].sum(), weights[~true].sum()),
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
