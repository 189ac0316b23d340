"""What the eikonal model gets wrong about activation: a smooth random field, tied to any local activation times."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Heart
from tepi.arrays import Array, reject
from tepi.eikonal.posterior import Draws
from tepi.eikonal.problem import LocalTimes

CENTRES, LENGTH = 300, 0.3
"""The length is a share of the heart's."""
# The base is last to activate, and its fibres and its share of the fast layer are the least known.
BASAL_HEIGHTS = (0.7, 1.0)
BASAL_FACTOR = 2.0
PICKING_SHARE = 0.4
"""How much of a local time's error in the likelihood is error of the time itself, and not of the model."""
ASSUMED_WALL_SLIP = 0.07
"""As a share of the heart's length."""


def slipped(heart: Heart, local: LocalTimes, draws: Draws, rng: np.random.Generator) -> Draws:
    """Slide each draw along the wall. Where the wall was assumed, so was the place of the detail that it shapes."""
    points_mm = heart.cloud.points_mm
    tree = KDTree(heart.cloud.points_mm)
    slips_mm = rng.normal(0, ASSUMED_WALL_SLIP * heart.frame.length_mm, (len(draws.scar), 3))
    source = np.array([tree.query(points_mm + reject(slip_mm, heart.cloud.wall.outward))[1] for slip_mm in slips_mm])
    maps = "activation_ms", "recovery_ms", "height", "scar", "dead"
    moved = {name: np.take_along_axis(getattr(draws, name), source, 1) for name in maps}
    change_ms = (moved["activation_ms"] - draws.activation_ms)[:, tree.query(local.operator @ heart.grid.points_mm)[1]]
    return replace(draws, electrode_activation_ms=draws.electrode_activation_ms + change_ms, **moved)


def activation_discrepancy_ms(
    heart: Heart, local: LocalTimes, modelled_ms: Array, least_sd_ms: float, rng: np.random.Generator
) -> Array:
    """Draw the error field, as draws × cloud points. `modelled_ms` are each draw's times at the electrodes."""
    centres_mm = farthest_points(heart.cloud.points_mm, min(CENTRES, len(heart.cloud.points_mm)))

    def matern(points_mm: Array) -> Array:
        apart = np.sqrt(3) * cdist(centres_mm, points_mm) / (LENGTH * heart.frame.length_mm)
        return (1 + apart) * np.exp(-apart)

    def worse_at(points_mm: Array) -> Array:
        height = heart.frame.local_mm(points_mm)[:, 2] / heart.frame.length_mm
        return np.interp(height, BASAL_HEIGHTS, (1, BASAL_FACTOR))

    root = linalg.cholesky(matern(centres_mm) + 1e-6 * np.eye(len(centres_mm)), lower=True)

    def modes_at(points_mm: Array) -> Array:
        return linalg.solve_triangular(root, matern(points_mm), lower=True) * worse_at(points_mm)

    on_cloud = modes_at(heart.cloud.points_mm)
    seen = modes_at(local.operator @ heart.grid.points_mm)
    weights = rng.normal(size=(len(modelled_ms), len(centres_mm)))
    if not len(local.time_ms):
        return least_sd_ms * weights @ on_cloud
    missed_ms = local.time_ms - modelled_ms
    alike = seen.T @ seen
    typical_ms = missed_ms.mean(axis=0)
    # A time that the model misses by far more than it does the others was picked from the wrong deflection.
    stray_ms = np.maximum(np.abs(typical_ms) - 6 * np.median(np.abs(typical_ms)), 0)

    def covariance(sizes: tuple[float, float]) -> Array:
        return sizes[0] ** 2 * alike + np.diag((sizes[1] * local.sd_ms) ** 2 + stray_ms**2)

    def negative_log_likelihood(sizes: tuple[float, float]) -> float:
        return typical_ms @ np.linalg.solve(covariance(sizes), typical_ms) + np.linalg.slogdet(covariance(sizes))[1]

    field_sds_ms = [least_sd_ms * 1.4**power for power in range(7)]
    picking_shares = [PICKING_SHARE * 1.4**power for power in range(-2, 4)]
    sizes = min(itertools.product(field_sds_ms, picking_shares), key=negative_log_likelihood)
    noise_ms = np.sqrt(np.diag(covariance((0, sizes[1])))) * rng.normal(size=missed_ms.shape)
    pull = np.linalg.solve(covariance(sizes), (missed_ms - sizes[0] * weights @ seen - noise_ms).T).T
    return sizes[0] * (weights + sizes[0] * pull @ seen.T) @ on_cloud
