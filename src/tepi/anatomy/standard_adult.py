"""The heart and chest of an average adult, for recordings that come with no anatomy.

The axes are x to the body's left, y to its back and z to its head, in mm. docs/geometry.md gives the sources.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import trimesh

from tepi.anatomy.ventricles import Frame
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, reject, unit
from tepi.errors import InputError
from tepi.surface import Surface, level_surface

# The LV's long axis, from base to apex, lies this far below the left in the frontal plane, and this far in front of it.
FRONTAL_DEG, TRANSVERSE_DEG = 38.0, 46.0
CENTRE_MM = np.array([32.0, -36.0, 0.0])
"""Of the ventricles' muscle."""
CHEST_RADII_MM = np.array([168.0, 110.0, 290.0])
CHEST_CENTRE_MM = np.array([0.0, 0.0, -55.0])
RV_OFFSET_MM = np.array([20.0, 0.0, 6.0])
BASE_MM = 22.0
"""How far the base lies above the LV's widest level."""
LUNG_CLEARANCE_MM = 5.0
LEAST_COVER_MM = 10.0
CHEST_SCALES = 1.0, 1.1, 1.2, 1.3, 1.45
"""A large heart gets the first chest that covers it."""
# How far each electrode lies left of the sternum, and above the ventricles' centre. V6 is in the mid-axillary line.
ELECTRODES_MM = {
    "RA": (-150, 175),
    "LA": (150, 175),
    "LL": (90, -280),
    "V1": (-22, 18),
    "V2": (22, 18),
    "V3": (56, 0),
    "V4": (92, -18),
    "V5": (142, -18),
    "V6": (168, -18),
}


@dataclass(frozen=True)
class Dimensions:
    lv_cavity_radii_mm: tuple[float, float, float] = (26.0, 26.0, 62.0)
    rv_cavity_radii_mm: tuple[float, float, float] = (47.0, 39.0, 58.0)
    lv_wall_mm: float = 8.5
    apex_wall_mm: float = 6.5
    rv_wall_mm: float = 4.0


AVERAGE = Dimensions()


def heart_axes() -> Array:
    """Return the rows of the heart's frame: towards the septum, anterior, and from apex to base."""
    to_base = unit(np.array([-1.0, np.tan(np.radians(TRANSVERSE_DEG)), np.tan(np.radians(FRONTAL_DEG))]))
    to_septum = unit(reject(np.array([-1.0, -1.0, 0.0]), to_base))
    return np.array([to_septum, np.cross(to_base, to_septum), to_base])


@cache
def ventricles(size: Dimensions = AVERAGE) -> Surface:
    spacing_mm = 1.5
    lv_radii_mm, rv_radii_mm = np.array(size.lv_cavity_radii_mm), np.array(size.rv_cavity_radii_mm)
    voxels = Voxels.around(np.array([[-52.0, -54, -90], [82, 54, BASE_MM + 4]]), spacing_mm)
    points_mm = voxels.centres_mm()
    lv_cavity = _inside_mm(points_mm, lv_radii_mm)
    lv = _inside_mm(points_mm, lv_radii_mm + np.array([size.lv_wall_mm, size.lv_wall_mm, size.apex_wall_mm]))
    rv_cavity = _inside_mm(points_mm - RV_OFFSET_MM, rv_radii_mm)
    rv = _inside_mm(points_mm - RV_OFFSET_MM, rv_radii_mm + size.rv_wall_mm)
    wall = np.minimum(np.maximum(lv, np.minimum(rv, -rv_cavity)), -lv_cavity)
    wall = np.minimum(wall, BASE_MM - points_mm[:, 2])
    upright = level_surface(wall.reshape(voxels.shape), voxels.corner_mm, spacing_mm)
    return Surface((upright.vertices_mm - upright.mesh.center_mass) @ heart_axes() + CENTRE_MM, upright.faces)


@cache
def chest() -> Surface:
    ball = trimesh.creation.icosphere(4)
    x, y, z = np.abs(ball.vertices.T)
    # A chest is squarer than an ellipse, and ends bluntly.
    barrel = ball.vertices / ((x**2.6 + y**2.6) ** (6 / 2.6) + z**6)[:, None] ** (1 / 6)
    return Surface(np.array(barrel * CHEST_RADII_MM + CHEST_CENTRE_MM), np.array(ball.faces, np.int64))


def lungs(heart: Surface) -> list[Surface]:
    """Return the right and the left lung, which leave room for this heart, its atria and the mediastinum."""
    spacing_mm = 8.0
    voxels = Voxels.around(np.array([[-160.0, -100, -80], [160, 100, 190]]), spacing_mm)
    points_mm = voxels.centres_mm()
    to_atria_mm = 45 * heart_axes()[2]
    hull = Surface.of(trimesh.convex.convex_hull(np.vstack([heart.vertices_mm, heart.vertices_mm + to_atria_mm])))
    clear_mm = np.where(hull.contains(points_mm), -1, 1) * hull.distance_mm(points_mm) - LUNG_CLEARANCE_MM
    above_diaphragm_mm = points_mm[:, 2] + 25 + 0.3 * points_mm[:, 1]
    found = []
    for side in (-1, 1):
        lung = _inside_mm(points_mm - [80 * side, 5, 20], np.array([62.0, 80.0, 155.0]))
        lung = np.minimum.reduce([lung, clear_mm, above_diaphragm_mm])
        found.append(level_surface(lung.reshape(voxels.shape), voxels.corner_mm, spacing_mm))
    return found


def electrodes_mm() -> Array:
    """Return the places of ELECTRODES_MM, on the front of the chest."""
    left_mm, up_mm = np.array(list(ELECTRODES_MM.values()), float).T
    depth = (1 - np.abs(left_mm / CHEST_RADII_MM[0]) ** 2.6) ** (1 / 2.6)
    return chest().closest(np.column_stack([left_mm, -CHEST_RADII_MM[1] * depth, up_mm]))[0]


def body_around(heart: Surface, frame: Frame) -> tuple[Surface, list[Surface], Array]:
    """Return the chest, the lungs and the electrodes' places, in the heart's own coordinates."""
    turn, centre_mm = frame.axes.T @ heart_axes(), heart.mesh.center_mass
    for scale in CHEST_SCALES:
        placed = Surface((heart.vertices_mm - centre_mm) @ turn / scale + CENTRE_MM, heart.faces)
        wall_mm = placed.sample(2000)[0]
        if chest().contains(wall_mm).all() and chest().distance_mm(wall_mm).min() > LEAST_COVER_MM:
            break
    else:
        raise InputError("the heart does not fit in an adult's chest. Give the torso, or the electrodes' places.")

    def around(points_mm: Array) -> Array:
        return (points_mm - CENTRE_MM) * scale @ turn.T + centre_mm

    torso, *organs = (Surface(around(part.vertices_mm), part.faces) for part in (chest(), *lungs(placed)))
    return torso, organs, around(electrodes_mm())


def _inside_mm(points_mm: Array, radii_mm: Array) -> Array:
    """Give roughly how deep each point lies in an ellipsoid."""
    return radii_mm.min() * (1 - np.linalg.norm(points_mm / radii_mm, axis=1))
