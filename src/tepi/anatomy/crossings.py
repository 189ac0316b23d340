"""Which of very many points lie inside a closed surface, by the faces that rays from them cross.

This is far faster than `Surface.contains`, whose winding numbers also serve a surface with holes. Rays along three
axes vote, so that a flaw in the mesh casts no shadow.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from tepi.arrays import Array
from tepi.parallel.jit import compiled
from tepi.surface import Surface

# With these, no ray meets the very edge of a mesh that was made from a lattice.
OBLIQUE = Rotation.from_rotvec([0.31, 0.47, 0.23]).as_matrix()
NUDGE = 1e-6 * np.sqrt([2, 3, 5])


def enclosed(surface: Surface, points_mm: Array) -> Array:
    corners_mm, points_mm = (surface.vertices_mm @ OBLIQUE)[surface.faces], points_mm @ OBLIQUE
    low_mm, high_mm = corners_mm.min(axis=(0, 1)), corners_mm.max(axis=(0, 1))
    per_mm = 2 * np.sqrt(len(corners_mm)) / (high_mm - low_mm)
    corners, points = (corners_mm - low_mm) * per_mm, (points_mm - low_mm) * per_mm
    votes = np.zeros(len(points), np.int8)
    for axis in range(3):
        ray, height, entry = _crossings(corners, points, axis)
        votes += np.bincount(ray, entry * (height < points[ray, axis]), len(points)) > 0
    return votes >= 2


def enclosed_lattice(corners: Array, shape: tuple[int, ...]) -> Array:
    """One ray serves a whole row. `corners` are faces × 3 × 3, in steps from the lattice's first point."""
    votes = np.zeros(shape, np.int8)
    for axis in range(3):
        rows = np.argwhere(np.ones_like(votes.take([0], axis), bool))
        ray, height, entry = _crossings(corners + NUDGE, rows.astype(float), axis)
        behind = rows[ray]
        behind[:, axis] = np.clip(np.ceil(height), 0, shape[axis])
        within, entries = behind[:, axis] < shape[axis], np.zeros(shape, np.int8)
        np.add.at(entries, tuple(behind[within].T), entry[within])
        votes += entries.cumsum(axis, np.int8) > 0
    return votes >= 2


@compiled
def _crossings(corners: Array, points: Array, axis: int) -> tuple[Array, Array, Array]:
    """List where lines through the points, along this axis, cross faces: 1 going in, and −1 going out.

    The points are sorted into columns of unit width, in the positive quadrant.
    """
    u, v = (axis + 1) % 3, (axis + 2) % 3
    across = max(int(corners.max()), 0) + 1
    first, following = np.full((across, across), -1), np.empty(len(points), np.int64)
    for point in range(len(points)):
        if 0 <= points[point, u] < across and 0 <= points[point, v] < across:
            column = int(points[point, u]), int(points[point, v])
            following[point], first[column] = first[column], point
    rays, heights, entries = [], [], []
    for face in range(len(corners)):
        a, b, c = corners[face, 0], corners[face, 1], corners[face, 2]
        area = (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u])
        for i in range(max(int(min(a[u], b[u], c[u])), 0), int(max(a[u], b[u], c[u])) + 1):
            for j in range(max(int(min(a[v], b[v], c[v])), 0), int(max(a[v], b[v], c[v])) + 1):
                point = first[i, j]
                while point >= 0:
                    x, y = points[point, u] - a[u], points[point, v] - a[v]
                    to_b = (x * (c[v] - a[v]) - y * (c[u] - a[u])) / area
                    to_c = (y * (b[u] - a[u]) - x * (b[v] - a[v])) / area
                    if to_b >= 0 and to_c >= 0 and to_b + to_c <= 1:
                        rays.append(point)
                        heights.append(a[axis] + to_b * (b[axis] - a[axis]) + to_c * (c[axis] - a[axis]))
                        entries.append(np.int8(-1 if area > 0 else 1))
                    point = following[point]
    return np.array(rays), np.array(heights), np.array(entries)
