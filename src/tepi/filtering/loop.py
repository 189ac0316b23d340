"""What the sigma-point filters share: the problem, the interface and the loop.

Symbols, with n points, m leads and rank q:

    mean (n)   covariance P (n × n)   root S (n × q)   transfer H (m × n)   members (n × 2q+1)

A filter's arrays live on its backend's device. Those of a `StateSpace`, of `Noise` and of a `Track` are the host's.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from tepi.arrays import Array
from tepi.errors import EstimationError
from tepi.parallel.backend import Backend
from tepi.posterior import Innovations
from tepi.progress import progress

# Deviations this small are dropped: their products would be subnormal, which slows BLAS many times over.
NEGLIGIBLE = {np.dtype(np.float32): 1e-12, np.dtype(np.float64): 1e-100}
# The weight on the shift of the mean, β − α², for Gaussian errors (β = 2) and the small α of a large state.
MEAN_SHIFT_WEIGHT = 2.0


class Dynamics(Protocol):
    recovery: Array
    """The recovery variable, which `commit` advances and all the sigma points share."""

    def advance(self, members: Array, step: int) -> Array:
        """Move points × members on to this step from the one before, in place."""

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
    backend: Backend = field(default_factory=Backend)
    front_shifts: Array | None = None
    """Points × patterns. Times each point's change in a step, they are a root of more process noise."""


@dataclass(frozen=True)
class Noise:
    """Variances per step, which may vary in time and place."""

    process: Array | float
    measurement: Array | float
    shared: Array | float = 0.0
    """Leads × leads: a covariance that is added to the independent measurement noise."""


@dataclass(frozen=True)
class Track:
    """Each array has a row for each step."""

    mean: Array
    sd: Array
    weighted_innovation: Array
    """Σ⁻¹ (y − H u) before the update, where Σ is that innovation's covariance."""
    likelihood_terms: Array
    """The two terms of the innovation likelihood: (y − H u)ᵀ Σ⁻¹ (y − H u), and log det Σ."""
    expected: Array
    """tr(Σ⁻¹ C) for each part of the noise: C = H Hᵀ, the shared covariance, and then each lead's own."""


class SigmaPointFilter(Protocol):
    space: StateSpace
    state: list[Any]
    """All that a checkpoint needs, on the host."""

    @property
    def mean(self) -> Array: ...

    @property
    def variance(self) -> Array: ...

    def predict(self, step: int, process_variance: Array) -> None: ...

    def update(self, observed: Array, noise: Array) -> tuple[Array, Array]:
        """`noise` is the measurements' covariance. Returns the innovation, and the root of its covariance."""


def run_filter(tracker: SigmaPointFilter, observations: Array, noise: Noise, step_ms: float) -> Track:
    """Filter every sample, starting from the latest checkpoint."""
    space = tracker.space
    backend = tracker.space.backend
    steps, leads = observations.shape
    count = len(tracker.mean)
    device, xp, real = backend.device, backend.device.xp, space.transfer.dtype
    observed = device.put(observations, real)
    measurement = device.put(np.broadcast_to(noise.measurement, (steps, leads)), real)
    shared = device.put(noise.shared, real)
    process = xp.broadcast_to(device.put(noise.process, real), (steps, count))
    series = [xp.zeros((steps, width), real) for width in (count, count, leads, 2, 2 + leads)]
    seen_process = device.put(space.transfer @ space.transfer.T)
    stage = f"{backend.checkpoints.next_stage()}-{device.name}"
    done, saved = backend.checkpoints.latest(stage, backend.communicator)
    if saved:
        tracker.state = saved[0]
        space.dynamics.recovery = device.put(saved[1])
        for whole, part in zip(series, saved[2:]):
            whole[:done] = device.put(part)

    def snapshot() -> list[Any]:
        so_far = [device.get(whole[:done]) for whole in series]
        return [tracker.state, device.get(space.dynamics.recovery), *so_far]

    for step in progress(range(done, steps), "filtering"):
        try:
            with np.errstate(all="ignore"):
                *rows, precision = filter_step(
                    tracker, step, observed[step], xp.diag(measurement[step]) + shared, process[step]
                )
        except (EstimationError, np.linalg.LinAlgError) as error:
            raise EstimationError(
                f"The filter lost its footing at {step * step_ms:g} ms: {error}. "
                "Set precision=float64, or lower filter.snr_db or filter.process_variance_per_ms."
            ) from None
        traces = xp.stack([(precision * seen_process).sum(), (precision * shared).sum()])
        for whole, row in zip(series, [*rows, xp.hstack([traces, precision.diagonal()])]):
            whole[step] = row
        done = step + 1
        backend.checkpoints.reached(stage, backend.communicator, done, snapshot, last=done == steps)
    return Track(*map(device.get, series))


def filter_step(
    tracker: SigmaPointFilter, step: int, observed: Array, noise: Array, process_variance: Array
) -> tuple[Array, ...]:
    """Return this step's mean, standard deviation, weighted innovation and likelihood terms, and Σ⁻¹."""
    space, device, xp = tracker.space, tracker.space.backend.device, tracker.space.backend.device.xp
    if step:
        tracker.predict(step, process_variance)
    predicted = tracker.mean.copy()
    innovation, root = tracker.update(observed, noise)
    variance = tracker.variance
    if not xp.isfinite(tracker.mean.sum() + variance.sum()):
        raise EstimationError("its estimate is no longer finite")
    if space.largest_rise is not None:
        xp.minimum(tracker.mean, predicted + space.largest_rise * abs(predicted), out=tracker.mean)
    xp.clip(tracker.mean, *space.bounds, out=tracker.mean)
    if step:
        space.dynamics.commit(tracker.mean)
    whitener = device.solve_lower(root, xp.eye(len(root), dtype=root.dtype))
    white = whitener @ innovation
    likelihood_terms = xp.stack([white @ white, 2 * xp.log(root.diagonal()).sum()])
    return tracker.mean, xp.sqrt(xp.maximum(variance, 0)), white @ whitener, likelihood_terms, whitener.T @ whitener


def innovations_of(track: Track, unit_mv: Array) -> Innovations:
    """Sum up how well the filter foresaw the samples. `unit_mv` is the unit in which it saw each lead."""
    squared, log_size = track.likelihood_terms.mean(axis=0, dtype=float) / len(unit_mv)
    log_likelihood = -(squared + log_size + np.log(2 * np.pi)) / 2 - np.log(unit_mv).mean()
    return Innovations(float(log_likelihood), float(squared))


def variance_cap(xp: Any, variance: Array, largest: float) -> Array:
    """Return the factor on each point's standard deviation that keeps its variance within the cap."""
    return xp.sqrt(xp.minimum(1, largest / xp.maximum(variance, 1e-30))).astype(variance.dtype)
