"""The papers' unscented Kalman filter, with 2n + 1 sigma points.

With c the spread, f₀ the advanced mean and dᵢ the other members' deviations from it, the scaled unscented
transform is

    mean = f₀ + δ,   δ = Σ dᵢ / 2c²,   P = Σ dᵢ dᵢᵀ / 2c² + (β − α²) δ δᵀ + Q.

Written about f₀, it has no large negative weight to cancel in single precision.
"""

from collections.abc import Callable
from typing import Any

from tepi.arrays import Array
from tepi.filtering.loop import MEAN_SHIFT_WEIGHT, NEGLIGIBLE, StateSpace, variance_cap
from tepi.filtering.sigma_points import fill_sigma_points, subtract_last_member
from tepi.filtering.unscented import unscented_update


class FullRankFilter:
    def __init__(self, space: StateSpace) -> None:
        self.space = space
        self._device = space.backend.device
        count = space.transfer.shape[1]
        real = space.transfer.dtype
        self._transfer = self._device.put(space.transfer)
        self._front_shifts = None if space.front_shifts is None else self._device.put(space.front_shifts, real)
        self.mean = self._device.xp.zeros(count, real)
        self.covariance = space.backend.covariance(count, space.initial_variance, real)
        self._members = self._device.xp.empty(0, real)

    @property
    def variance(self) -> Array:
        return self.covariance.diagonal()

    @property
    def state(self) -> list[Any]:
        return [self._device.get(self.mean), self.covariance.held]

    @state.setter
    def state(self, saved: list[Any]) -> None:
        self.mean = self._device.put(saved[0])
        self.covariance.held = saved[1]

    def predict(self, step: int, process_variance: Array) -> None:
        space = self.space
        negligible = NEGLIGIBLE[self.mean.dtype]
        weight = 1 / (2 * self.space.spread**2)
        centre = self.mean
        total = self._device.xp.zeros_like(self.mean)

        def deviations_of(root: Array) -> Array:
            nonlocal centre, total
            members = space.dynamics.advance(self._sigma_points(root), step)
            centre, part = subtract_last_member(self._device, members, negligible)
            total += part
            return members

        self.covariance.rebuild(deviations_of, weight)
        shift = weight * space.backend.summed(total)
        more = [MEAN_SHIFT_WEIGHT**0.5 * shift[:, None]]
        if self._front_shifts is not None:
            more.append((centre - self.mean)[:, None] * self._front_shifts)
        self.mean = centre + shift
        self.covariance.add_outer_products(self._device.xp.hstack(more), 1.0)
        self.covariance.add_diagonal(process_variance)
        self.covariance.scale(variance_cap(self._device.xp, self.variance, space.largest_variance), negligible)

    def update(self, observed: Array, noise: Array) -> tuple[Array, Array]:
        cross = self.covariance.times(self._transfer)
        innovation = observed - self._transfer @ self.mean
        root = self._device.cholesky_lower(cross @ self._transfer.T + noise)
        self.mean += self.covariance.condition(cross, root, innovation)
        return innovation, root

    def predict_random_walk(self, process_variance: Array) -> None:
        """Predict a random walk."""
        self.covariance.add_diagonal(process_variance)

    def update_through(self, signals_of: Callable[[Array], Array], observed: Array, noise: Array) -> None:
        space = self.space
        self.mean += unscented_update(
            space.backend, self.mean, self.covariance, signals_of, observed, noise, space.spread
        )

    def _sigma_points(self, root: Array) -> Array:
        # Fresh memory at every step would cost a tenth of the step in page faults.
        shape = len(root), 2 * root.shape[1] + 1
        if self._members.shape != shape:
            self._members = self._device.xp.empty(shape, root.dtype)
        fill_sigma_points(self._device, self._members, self.mean, root, self.space.spread)
        return self._members
