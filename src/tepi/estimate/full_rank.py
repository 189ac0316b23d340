"""The papers' unscented Kalman filter, with 2n + 1 sigma points.

With c the spread, f₀ the advanced mean and dᵢ the other members' deviations from it, the scaled unscented
transform is

    mean = f₀ + δ,   δ = Σ dᵢ / 2c²,   P = Σ dᵢ dᵢᵀ / 2c² + (β − α²) δ δᵀ + Q.

Written about f₀, it has no large negative weight to cancel in single precision.
"""

import numpy as np

from tepi.arrays import Array
from tepi.compute import cpu
from tepi.estimate.filtering import MEAN_SHIFT_WEIGHT, NEGLIGIBLE, StateSpace, variance_cap


class FullRankFilter:
    def __init__(self, space: StateSpace) -> None:
        self.space = space
        count, real = space.transfer.shape[1], space.transfer.dtype
        self.mean = np.zeros(count, real)
        self.covariance = np.diag(np.full(count, space.initial_variance, real))
        """Only the lower triangle is kept up."""
        self._members = np.empty((count, 2 * count + 1), real)

    @property
    def variance(self) -> Array:
        return self.covariance.diagonal()

    def predict(self, process_variance: Array | float) -> None:
        space, members, negligible = self.space, self._members, NEGLIGIBLE[self.mean.dtype]
        cpu.fill_sigma_points(members, self.mean, cpu.cholesky_lower(self.covariance), space.spread)
        space.dynamics.advance(members)
        centre, total = cpu.subtract_last_member(members, negligible)
        weight = 1 / (2 * space.spread**2)
        self.mean = centre + weight * total
        # The centre's own deviation is zero, so its column carries the shift of the mean.
        members[:, -1] = np.sqrt(MEAN_SHIFT_WEIGHT * weight) * total
        cpu.add_outer_products(self.covariance, members, weight, keep=0)
        self.covariance[np.diag_indices(len(centre))] += process_variance
        cpu.scale_lower(self.covariance, variance_cap(self.variance, space.largest_variance), negligible)

    def update(self, observed: Array, noise_variance: Array) -> None:
        transfer = self.space.transfer
        cross = cpu.symmetric_product(transfer, self.covariance)
        innovation_covariance = cross @ transfer.T
        innovation_covariance[np.diag_indices(len(transfer))] += noise_variance
        root = cpu.cholesky_lower(innovation_covariance)
        # With W = P Hᵀ root⁻ᵀ, the gain is W root⁻¹ and the covariance loses W Wᵀ.
        whitened = np.ascontiguousarray(cpu.solve_lower(root, cross).T)
        innovation = (observed - transfer @ self.mean).astype(transfer.dtype)
        self.mean += whitened @ cpu.solve_lower(root, innovation[:, None])[:, 0]
        cpu.add_outer_products(self.covariance, whitened, -1.0)
