"""The reduced-rank square-root filter, with P = S Sᵀ + diag(remainder).

The papers keep the leading eigenvectors of P. But the initial and process covariances are multiples of the
identity and have none, so they enter through a smooth basis. The variance that this basis and each truncation
leave out stays on the diagonal, where it still counts in the gain.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.filtering.loop import MEAN_SHIFT_WEIGHT, NEGLIGIBLE, StateSpace, variance_cap
from tepi.filtering.sigma_points import fill_sigma_points, subtract_last_member

BASIS_NEIGHBOURS = 10


def smooth_basis(points_mm: Array, rank: int) -> Array:
    """Return the slowest orthonormal modes of the graph that joins near points, as points × rank."""
    count = len(points_mm)
    distance_mm, nearest = KDTree(points_mm).query(points_mm, min(BASIS_NEIGHBOURS + 1, count))
    weights = np.exp(-((distance_mm / np.median(distance_mm)) ** 2))
    links = sparse.csr_array(
        (weights.ravel(), nearest.ravel(), np.arange(count + 1) * nearest.shape[1]), (count, count)
    )
    laplacian = sparse.csgraph.laplacian(links + links.T)
    if 4 * rank > count:
        return linalg.eigh(laplacian.toarray())[1][:, :rank]
    return eigsh(laplacian.tocsc(), rank, sigma=-1e-3, v0=np.random.default_rng(0).normal(size=count))[1]


class ReducedRankFilter:
    def __init__(self, space: StateSpace, basis: Array, within_basis: bool = False) -> None:
        """A state that is `within_basis` starts with no remainder."""
        self.space = space
        self._device = space.backend.device
        real = space.transfer.dtype
        self._xp = xp = self._device.xp
        self._transfer = self._device.put(space.transfer)
        self._basis = self._device.put(basis, real)
        self._front_shifts = None if space.front_shifts is None else self._device.put(space.front_shifts, real)
        self.mean = xp.zeros(len(basis), real)
        self.root = self._basis * space.initial_variance**0.5
        self.remainder = xp.maximum(1 - self._row_squares(self._basis), 0) * space.initial_variance
        if within_basis:
            self.remainder[:] = 0
        # One more pair of members finds how the remainder grows or fades.
        self._members = xp.empty((len(basis), 2 * basis.shape[1] + 3), real)

    @property
    def variance(self) -> Array:
        return self._row_squares(self.root) + self.remainder

    @property
    def state(self) -> list[Any]:
        return [self._device.get(part) for part in (self.mean, self.root, self.remainder)]

    @state.setter
    def state(self, saved: list[Any]) -> None:
        self.mean, self.root, self.remainder = map(self._device.put, saved)

    def predict(self, step: int, process_variance: Array) -> None:
        space = self.space
        weight = 1 / (2 * self.space.spread**2)
        members = space.backend.map_members(lambda own: space.dynamics.advance(own, step), self._sigma_points())
        centre, total = subtract_last_member(self._device, members, NEGLIGIBLE[self.mean.dtype])
        shift = weight * total
        more = [MEAN_SHIFT_WEIGHT**0.5 * shift[:, None]]
        if self._front_shifts is not None:
            more.append((centre - self.mean)[:, None] * self._front_shifts)
        self.mean = centre + shift
        variance = weight * self._row_squares(members) + sum(map(self._row_squares, more)) + process_variance
        self._truncate([self._slopes(members), *more], process_variance, variance)

    def update(self, observed: Array, noise: Array) -> tuple[Array, Array]:
        xp, device, transfer = self._xp, self._device, self._transfer
        seen_root = transfer @ self.root
        seen_remainder = transfer * xp.sqrt(self.remainder)
        unexplained = seen_remainder @ seen_remainder.T + noise
        innovation = observed - transfer @ self.mean
        factor = device.cholesky_lower(unexplained + seen_root @ seen_root.T)
        whitener = device.solve_lower(factor, xp.eye(len(factor), dtype=factor.dtype))
        white = whitener @ innovation
        white_remainder = whitener @ seen_remainder
        self.mean += self.root @ (white @ whitener @ seen_root) + xp.sqrt(self.remainder) * (white @ white_remainder)
        self.remainder = self.remainder * xp.maximum(1 - self._row_squares(white_remainder.T), 0)
        self._narrow(seen_root, unexplained)
        return innovation, factor

    def predict_random_walk(self, process_variance: Array) -> None:
        """Predict a random walk within the basis."""
        self._truncate([self.root], process_variance, self.variance + process_variance * self._row_squares(self._basis))

    def update_through(self, signals_of: Callable[[Array], Array], observed: Array, noise: Array) -> None:
        """Update from signals that are not linear in the state, by their slopes along the root's columns."""
        device = self._device
        signals = self.space.backend.map_members(signals_of, self._sigma_points())
        slopes = self._slopes(signals)
        factor = device.cholesky_lower(noise + slopes @ slopes.T)
        white = device.solve_lower(factor, self._xp.hstack([slopes, (observed - signals[:, -1])[:, None]]))
        self.mean += self.root @ (white[:, -1] @ white[:, :-1])
        self._narrow(slopes, noise.copy())

    def _sigma_points(self) -> Array:
        columns = self._xp.hstack([self.root, self._xp.sqrt(self.remainder)[:, None]])
        fill_sigma_points(self._device, self._members, self.mean, columns, self.space.spread)
        return self._members

    def _slopes(self, members: Array) -> Array:
        rank = self.root.shape[1]
        return (members[:, :rank] - members[:, rank + 1 : 2 * rank + 1]) / (2 * self.space.spread)

    def _truncate(self, columns: list[Array], process_variance: Array, variance: Array) -> None:
        """Keep the leading directions of these columns and the process noise, and the rest of the variance apart."""
        xp = self._xp
        cap = variance_cap(self._xp, variance, self.space.largest_variance)
        joined = xp.hstack([*columns, xp.sqrt(process_variance)[:, None] * self._basis])
        joined *= cap[:, None]
        self.root = joined @ self._device.eigenvectors(joined.T @ joined)[:, -self.root.shape[1] :]
        self.remainder = xp.maximum(cap**2 * variance - self._row_squares(self.root), 0)

    def _narrow(self, seen_root: Array, unexplained: Array) -> None:
        """The information form cannot lose definiteness, as I − Sᵀ Hᵀ Σ⁻¹ H S could by rounding."""
        device = self._device
        identity = self._xp.eye(self.root.shape[1], dtype=self.root.dtype)
        evidence = device.solve_lower(device.cholesky_lower(unexplained), seen_root)
        self.root = self.root @ device.solve_lower(device.cholesky_lower(identity + evidence.T @ evidence), identity).T

    def _row_squares(self, matrix: Array) -> Array:
        return self._xp.einsum("ij,ij->i", matrix, matrix)
