"""Meshfree shape functions on the cloud, and the gradient on the fine grid."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from tepi.arrays import Array

SUPPORT_POINTS = 12
# Where the wall is one point thick, the slope across it is unknown; this pulls that slope to zero.
SLOPE_RIDGE = 0.003


def moving_least_squares(cloud_mm: Array, targets_mm: Array) -> sparse.csr_array:
    """Targets × cloud. Rows sum to one and, wherever the cloud is three-dimensional, reproduce linear fields."""
    distance_mm, nearest = KDTree(cloud_mm).query(targets_mm, SUPPORT_POINTS + 1)
    radius_mm, nearest = distance_mm[:, -1:], nearest[:, :-1]
    weights = (1 - (distance_mm[:, :-1] / radius_mm) ** 2) ** 2 + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    offsets = (cloud_mm[nearest] - targets_mm[:, None]) / radius_mm[..., None]
    basis = np.concatenate([np.ones((*nearest.shape, 1)), offsets], axis=2)
    moments = np.einsum("tk,tki,tkj->tij", weights, basis, basis) + np.diag([0, 1, 1, 1]) * SLOPE_RIDGE
    values = weights * np.einsum("ti,tki->tk", np.linalg.inv(moments)[:, 0], basis)
    starts = np.arange(len(targets_mm) + 1) * SUPPORT_POINTS
    return sparse.csr_array((values.ravel(), nearest.ravel(), starts), shape=(len(targets_mm), len(cloud_mm)))


def face_areas(nodes_mm: Array, cells: Array) -> Array:
    """Cells × corners × 3: twice the area of the face opposite each corner, pointing inward."""
    corners, opposite = nodes_mm[cells], ((1, 3, 2), (0, 2, 3), (0, 3, 1), (0, 1, 2))
    return np.stack([np.cross(corners[:, j] - corners[:, i], corners[:, k] - corners[:, i]) for i, j, k in opposite], 1)


def gradient_integrals(nodes_mm: Array, cells: Array) -> list[sparse.csr_array]:
    """For x, y and z, the matrix of ∫ N_a ∂N_j dV in mm², where N are the grid's linear shape functions.

    Applied to a field, it gives the gradient at node a times the volume that the node stands for. It is built from
    face areas, so a flat cell does no harm. The three matrices share one pattern.
    """
    areas, count = face_areas(nodes_mm, cells), len(nodes_mm)
    pairs, entry = np.unique(count * cells[:, :, None].astype(np.int64) + cells[:, None], return_inverse=True)
    pattern = pairs % count, np.searchsorted(pairs, count * np.arange(count + 1))
    sums = [np.bincount(entry.ravel(), np.tile(areas[..., axis], 4).ravel()) for axis in range(3)]
    return [sparse.csr_array((own / 24, *pattern), (count, count)) for own in sums]
