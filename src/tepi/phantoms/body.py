"""A biventricle made of ellipsoids, a torso around it, and electrodes on either."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Heart
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.surface import Surface, level_surface

# The body's axes are x to its left, y to its back and z to its head. The apex points left, forward and down.
HEART_POSE = Rotation.from_euler("zyz", [-150, -55, -40], degrees=True)
HEART_BASE_MM = np.array([15.0, -5.0, 45.0])


def biventricle(scale: float = 1.0) -> Surface:
    voxels = Voxels.around(np.array([[-42.0, -42, -90], [68, 42, 5]]), 1.5)
    points_mm = voxels.centres_mm()

    def inside_mm(centre_x: float, *radii_mm: float) -> Array:
        return min(radii_mm) * (1 - np.linalg.norm((points_mm - [centre_x, 0, 0]) / radii_mm, axis=1))

    lv_outer = inside_mm(0, 35, 35, 84)
    lv_inner = inside_mm(0, 24, 24, 75)
    rv_outer = inside_mm(18, 45, 37, 72)
    rv_inner = inside_mm(18, 40, 32, 66)
    wall = np.maximum(
        np.minimum(lv_outer, -lv_inner), np.minimum.reduce([rv_outer, -rv_inner, -lv_inner, 4 - lv_outer])
    )
    upright = level_surface(np.minimum(wall, -points_mm[:, 2]).reshape(voxels.shape), voxels.corner_mm, 1.5)
    return Surface(HEART_POSE.apply(scale * upright.vertices_mm) + HEART_BASE_MM, upright.faces)


def torso() -> Surface:
    ball = trimesh.creation.icosphere(3)
    x, y, z = ball.vertices.T
    barrel = ball.vertices / ((x**2 + y**2) ** 2 + z**4)[:, None] ** 0.25
    return Surface(np.array(barrel * [170, 115, 230]), np.array(ball.faces, np.int64))


def lungs() -> list[Surface]:
    ball = trimesh.creation.icosphere(2)
    shapes = ([-100, 15, 50], [45, 65, 110]), ([105, 45, 60], [35, 35, 95])
    return [
        Surface(np.array(ball.vertices * radii + centre), np.array(ball.faces, np.int64)) for centre, radii in shapes
    ]


def body_electrodes_mm(body: Surface, count: int) -> Array:
    points_mm, _ = body.sample(20 * count)
    return farthest_points(points_mm[np.abs(points_mm[:, 2] - 20) < 150], count)


def epicardial_electrodes_mm(heart: Heart, count: int) -> Array:
    wall = heart.grid.wall
    return farthest_points(heart.grid.points_mm[(wall.to_epicardium_mm < 0.7) & (wall.height < 0.95)], count)
