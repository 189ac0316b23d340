"""Smooth random fields on the wall, in coordinates that mean the same in every heart.

A point is carried by its height and angle onto a standard shape of unit length. A field is Σ zᵢ φᵢ with z standard
normal, where φ = k(·, c) K^(−1/2) for fixed centres c. So a mean of z that was fitted on one heart holds for another.
"""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from tepi.arrays import Array

LV_RADIUS, RV_BULGE, WIDEST_HEIGHT = 0.3, 0.3, 0.7
RV_HALF_ANGLE_RAD = np.radians(80)


def standard_places(height: Array, angle_rad: Array, on_rv_free_wall: Array | bool) -> Array:
    height = np.clip(height, 0, 1.1)
    girth = np.sqrt(1 - (1 - np.minimum(height / WIDEST_HEIGHT, 1)) ** 2)
    bulge = np.cos(np.clip(angle_rad / RV_HALF_ANGLE_RAD, -1, 1) * np.pi / 2)
    radius = girth * (LV_RADIUS + RV_BULGE * bulge * on_rv_free_wall)
    return np.column_stack([radius * np.cos(angle_rad), radius * np.sin(angle_rad), height])


def centres(spacing: float, half_angle_rad: float = np.pi, on_rv_free_wall: bool = False) -> Array:
    """Return rings of points, about `spacing` apart, on the standard LV or RV."""
    found = []
    for ring, height in enumerate(np.linspace(0.08, 0.92, round(0.95 / spacing) + 1)):
        arc = standard_places(np.full(50, height), np.linspace(-1, 1, 50) * half_angle_rad, on_rv_free_wall)
        count = max(round(np.linalg.norm(np.diff(arc, axis=0), axis=1).sum() / spacing), 1)
        turns = (np.arange(count) + 0.5 + 0.5 * (ring % 2) * (half_angle_rad == np.pi)) / count
        found.append(standard_places(np.full(count, height), (2 * turns - 1) * half_angle_rad, on_rv_free_wall))
    return np.vstack(found)


def field_basis(places: Array, at: Array, length: float) -> Array:
    """Return φ as places × centres, for a Matérn field of unit variance."""

    def kernel(points: Array) -> Array:
        apart = np.sqrt(5) * cdist(points, at) / length
        return (1 + apart + apart**2 / 3) * np.exp(-apart)

    variances, shapes = linalg.eigh(kernel(at))
    return kernel(places) @ (shapes / np.sqrt(variances)) @ shapes.T
