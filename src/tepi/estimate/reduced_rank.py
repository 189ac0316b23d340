"""The reduced-rank square-root filter, with P = S Sᵀ + diag(remainder).

The papers keep the leading eigenvectors of P. But the initial and process covariances are multiples of the
identity and have none, so they enter through a smooth basis. The variance that this basis and each truncation
leave out stays on the diagonal, where it still counts in the gain.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.compute import cpu
from tepi.estimate.filtering import MEAN_SHIFT_WEIGHT, NEGLIGIBLE, StateSpace, variance_cap

BASIS_NEIGHBOURS = 10


def smooth_basis(points_mm: Array, rank: int) -> Array:
    """Points × rank: the slowest orthonormal modes of the graph that joins near points."""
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
    def __init__(self, space: StateSpace, basis: Array) -> None:
        self.space, real = space, space.transfer.dtype
        self._basis = np.ascontiguousarray(basis, real)
        self._outside_basis = np.maximum(1 - _row_squares(self._basis), 0)
        self.mean = np.zeros(len(basis), real)
        self.root = self._basis * real.type(np.sqrt(space.initial_variance))
        self.remainder = self._outside_basis * space.initial_variance
        # One more pair of members finds how the remainder grows or fades.
        self._members = np.empty((len(basis), 2 * basis.shape[1] + 3), real)

    @property
    def variance(self) -> Array:
        return _row_squares(self.root) + self.remainder

    def predict(self, process_variance: Array | float) -> None:
        space, members, rank = self.space, self._members, self.root.shape[1]
        process_variance = np.broadcast_to(process_variance, self.mean.shape).astype(self.mean.dtype)
        cpu.fill_sigma_points(members, self.mean, np.column_stack([self.root, np.sqrt(self.remainder)]), space.spread)
        space.dynamics.advance(members)
        centre, total = cpu.subtract_last_member(members, NEGLIGIBLE[self.mean.dtype])
        weight = 1 / (2 * space.spread**2)
        shift = weight * total
        self.mean = centre + shift
        variance = weight * _row_squares(members) + MEAN_SHIFT_WEIGHT * shift**2 + process_variance
        slopes = (members[:, :rank] - members[:, rank + 1 : 2 * rank + 1]) / (2 * space.spread)
        columns = np.hstack(
            [slopes, MEAN_SHIFT_WEIGHT**0.5 * shift[:, None], np.sqrt(process_variance)[:, None] * self._basis]
        )
        cap = variance_cap(variance, space.largest_variance)
        columns *= cap[:, None]
        self.root = columns @ linalg.eigh(columns.T @ columns, driver="evd", check_finite=False)[1][:, -rank:]
        self.remainder = np.maximum(cap**2 * variance - _row_squares(self.root), 0)

    def update(self, observed: Array, noise_variance: Array) -> None:
        transfer, identity = self.space.transfer, np.eye(self.root.shape[1], dtype=self.root.dtype)
        seen_root, seen_remainder = transfer @ self.root, transfer * np.sqrt(self.remainder)
        unexplained = seen_remainder @ seen_remainder.T
        unexplained[np.diag_indices(len(transfer))] += noise_variance
        factor = cpu.cholesky_lower(unexplained + seen_root @ seen_root.T)
        whitener = cpu.solve_lower(factor, np.eye(len(factor), dtype=factor.dtype))
        innovation = whitener @ (observed - transfer @ self.mean).astype(transfer.dtype)
        white_remainder = whitener @ seen_remainder
        self.mean += self.root @ (innovation @ whitener @ seen_root)
        self.mean += np.sqrt(self.remainder) * (innovation @ white_remainder)
        self.remainder = self.remainder * np.maximum(1 - _row_squares(white_remainder.T), 0)
        # The information form cannot lose definiteness, as I − Sᵀ Hᵀ Σ⁻¹ H S could by rounding.
        evidence = cpu.solve_lower(cpu.cholesky_lower(unexplained), seen_root)
        self.root = self.root @ cpu.solve_lower(cpu.cholesky_lower(identity + evidence.T @ evidence), identity).T


def _row_squares(matrix: Array) -> Array:
    return np.einsum("ij,ij->i", matrix, matrix)
