"""What the sigma-point filters share: the problem, the interface and the loop.

Symbols, with n points, m leads and rank q:

    mean (n)   covariance P (n × n)   root S (n × q)   transfer H (m × n)   members (n × 2q+1)
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tepi.arrays import Array
from tepi.errors import EstimationError
from tepi.progress import progress

# Deviations this small are dropped: their products would be subnormal, which slows BLAS many times over.
NEGLIGIBLE = {np.dtype(np.float32): 1e-12, np.dtype(np.float64): 1e-100}
# The weight on the shift of the mean, β − α², for Gaussian errors (β = 2) and the small α of a large state.
MEAN_SHIFT_WEIGHT = 2.0


class Dynamics(Protocol):
    def advance(self, members: Array) -> None:
        """Move points × members on by one step, in place."""

    def commit(self, potential: Array) -> None:
        """End the step with this estimate."""


@dataclass(frozen=True)
class StateSpace:
    """u′ = f(u) + ω and y = H u + ν. The type of `transfer` sets the precision."""

    dynamics: Dynamics
    transfer: Array
    initial_variance: float
    spread: float
    largest_variance: float = np.inf
    bounds: tuple[float, float] = (-np.inf, np.inf)
    largest_rise: float | None = None
    """Most that one correction may raise a point, as a share of its predicted value."""


class SigmaPointFilter(Protocol):
    space: StateSpace
    mean: Array

    @property
    def variance(self) -> Array: ...

    def predict(self, process_variance: Array | float) -> None: ...

    def update(self, observed: Array, noise_variance: Array) -> None: ...


def run_filter(
    tracker: SigmaPointFilter,
    observations: Array,
    noise_variance: Array | float,
    process_variance: Array | float,
    step_ms: float,
) -> Iterator[tuple[Array, Array]]:
    """The mean and standard deviation at each sample. Variances are per step, and may vary in time and place."""
    space, noise = tracker.space, np.broadcast_to(noise_variance, observations.shape)
    process = np.broadcast_to(process_variance, (len(observations), len(tracker.mean)))
    for step, observed in enumerate(progress(observations, "filtering")):
        try:
            with np.errstate(all="ignore"):
                if step:
                    tracker.predict(process[step])
                predicted = tracker.mean.copy()
                tracker.update(observed, noise[step])
            if not (np.isfinite(tracker.mean).all() and np.isfinite(tracker.variance).all()):
                raise EstimationError("its estimate is no longer finite")
        except (EstimationError, np.linalg.LinAlgError) as error:
            raise EstimationError(
                f"The filter lost its footing at {step * step_ms:g} ms: {error}. "
                "Set precision=float64, or lower filter.snr_db or filter.process_variance_per_ms."
            ) from None
        if space.largest_rise is not None:
            np.minimum(tracker.mean, predicted + space.largest_rise * np.abs(predicted), out=tracker.mean)
        np.clip(tracker.mean, *space.bounds, out=tracker.mean)
        if step:
            space.dynamics.commit(tracker.mean)
        yield tracker.mean.copy(), np.sqrt(np.maximum(tracker.variance, 0))


def variance_cap(variance: Array, largest: float) -> Array:
    """Per point, the factor on its standard deviation that keeps its variance within the cap."""
    return np.sqrt(np.minimum(1, largest / np.maximum(variance, 1e-30))).astype(variance.dtype)
