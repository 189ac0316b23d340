"""Signals on another clock."""

from fractions import Fraction

import scipy

from tepi.arrays import Array


def resampled(signals_mv: Array, step_ms: float, new_step_ms: float) -> Array:
    """Resample along the first axis. Signals that already have the new step are not copied."""
    ratio = Fraction(step_ms / new_step_ms).limit_denominator(1000)
    if ratio == 1:
        return signals_mv
    # The filter's ripple would turn an offset into a tone, so the mean is taken off meanwhile.
    mean_mv = signals_mv.mean(axis=0)
    return mean_mv + scipy.signal.resample_poly(
        signals_mv - mean_mv, ratio.numerator, ratio.denominator, axis=0, padtype="edge"
    )
