"""Rigid registration of mapped points to the wall. A motion is a 4 × 4 matrix."""

import numpy as np
from scipy.spatial.transform import Rotation

from tepi.arrays import Array, unit
from tepi.surface import Surface

ITERATIONS, SETTLED_MM = 60, 0.005
# Points much farther from the wall than this had lost contact with it, and count for little.
CONTACT_MM = 3.0
# Keeps a few points on a smooth wall from sliding along it, far from where the landmarks put them.
START_TRUSTED_MM = 15.0


def moved(motion: Array, points_mm: Array) -> Array:
    return points_mm @ motion[:3, :3].T + motion[:3, 3]


def motion_between(from_mm: Array, to_mm: Array) -> Array:
    """The least-squares motion between matching points."""
    turn = Rotation.align_vectors(to_mm - to_mm.mean(axis=0), from_mm - from_mm.mean(axis=0))[0]
    return _motion(turn, from_mm.mean(axis=0), to_mm.mean(axis=0))


def fitted_to(wall: Surface, points_mm: Array, start: Array) -> Array:
    """Iterated closest points, each pulled towards its nearest face's plane."""
    points_mm, normals = moved(start, points_mm), np.asarray(wall.mesh.face_normals)
    centre_mm, change = points_mm.mean(axis=0), np.zeros(6)
    radius_mm = np.linalg.norm(points_mm - centre_mm, axis=1).mean() + 1

    def motion() -> Array:
        return _motion(Rotation.from_rotvec(change[:3] / radius_mm), centre_mm, centre_mm + change[3:])

    for _ in range(ITERATIONS):
        now_mm = moved(motion(), points_mm)
        nearest_mm, faces = wall.closest(now_mm)
        gaps_mm = np.linalg.norm(nearest_mm - now_mm, axis=1)
        towards = np.where(gaps_mm[:, None] > 1e-6, unit(nearest_mm - now_mm), normals[faces])
        slopes = np.hstack([np.cross(now_mm - centre_mm - change[3:], towards) / radius_mm, towards])
        weighted = slopes.T / (CONTACT_MM**2 + gaps_mm**2)
        step = np.linalg.solve(
            weighted @ slopes + np.eye(6) / START_TRUSTED_MM**2, weighted @ gaps_mm - change / START_TRUSTED_MM**2
        )
        change += step
        if np.abs(step).max() < SETTLED_MM:
            break
    return motion() @ start


def _motion(turn: Rotation, from_mm: Array, to_mm: Array) -> Array:
    return np.vstack([np.column_stack([turn.as_matrix(), to_mm - turn.apply(from_mm)]), [0, 0, 0, 1]])
