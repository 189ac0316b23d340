"""A plausible wall inside a heart that is given by its epicardium alone."""

from dataclasses import dataclass

import igl
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, reject, unit
from tepi.errors import InputError
from tepi.surface import Surface, level_surface

# As shares of the cube root of the enclosed volume: 10 mm and 4.5 mm in a heart of 400 mL.
LV_WALL, RV_WALL = 0.14, 0.062
# The LV's share of the heart's width, from the apex up. The RV does not reach the apex.
HEIGHTS, LV_SHARES = (0.1, 0.45), (1.0, 0.68)
SEPTAL_BULGE = 0.45
VOXELS_ACROSS, WALL_VERTICES = 80, 8000


@dataclass(frozen=True)
class Landmarks:
    apex_mm: Array
    base_mm: Array
    rv_mm: Array
    """Any point on the RV free wall. For an LV alone, only this is used, and it may lie in the RV's blood."""


def assumed_wall(epicardium: Surface, landmarks: Landmarks | None) -> Surface:
    """Build two ventricles if there are landmarks, and otherwise one. Both are open at the base."""
    voxels = Voxels.around(epicardium.vertices_mm, np.ptp(epicardium.vertices_mm, axis=0).max() / VOXELS_ACROSS)
    points_mm, inside = voxels.centres_mm(), voxels.inside(epicardium).ravel()
    size_mm = (1000 * epicardium.volume_ml) ** (1 / 3)
    if landmarks:
        _check(landmarks, epicardium, size_mm)
    axis = unit(landmarks.base_mm - landmarks.apex_mm) if landmarks else _lid_direction(epicardium)
    low_mm, high_mm = np.quantile(epicardium.vertices_mm @ axis, [0, 1])
    samples_mm, normals = epicardium.sample(20_000)
    # A lid on a ragged rim is pleated, so its triangles face its way only on average.
    normals = unit(normals[KDTree(samples_mm).query(samples_mm, 100)[1]].mean(axis=1))
    lid = (normals @ axis > 0.55) & (samples_mm @ axis > (low_mm + high_mm) / 2)
    depth_mm = np.zeros(len(points_mm))
    signed_mm = np.where(inside, 1, -1) * epicardium.distance_mm(points_mm)
    near = signed_mm > -2 * voxels.spacing_mm
    depth_mm[near] = KDTree(samples_mm[~lid]).query(points_mm[near], distance_upper_bound=2 * LV_WALL * size_mm)[0]
    depth_mm = np.minimum(depth_mm, 2 * LV_WALL * size_mm)
    cavity_mm = depth_mm - LV_WALL * size_mm
    if landmarks:
        height = (points_mm @ axis - low_mm) / (high_mm - low_mm)
        past_mm = _past_septum_mm(
            points_mm, inside, height, axis, unit(reject(landmarks.rv_mm - landmarks.base_mm, axis))
        )
        lv_mm = np.minimum(cavity_mm, -past_mm - LV_WALL * size_mm)
        rv_mm = np.minimum(depth_mm - RV_WALL * size_mm, past_mm)
        cavity_mm = np.maximum(lv_mm, rv_mm)
    wall_mm = ndimage.gaussian_filter(np.minimum(signed_mm, -cavity_mm).reshape(voxels.shape), 0.5)
    return level_surface(wall_mm, voxels.corner_mm, voxels.spacing_mm).with_about(WALL_VERTICES)


def _check(landmarks: Landmarks, epicardium: Surface, size_mm: float) -> None:
    points_mm = np.array([landmarks.apex_mm, landmarks.base_mm, landmarks.rv_mm])
    if (~epicardium.contains(points_mm) * epicardium.distance_mm(points_mm)).max() > 0.3 * size_mm:
        raise InputError("a landmark lies far outside the heart. Give the landmarks in the heart's frame and unit.")
    along_mm = landmarks.base_mm - landmarks.apex_mm
    aside_mm = reject(landmarks.rv_mm - landmarks.base_mm, unit(along_mm))
    if np.linalg.norm(along_mm) < 0.5 * size_mm or np.linalg.norm(aside_mm) < 0.2 * size_mm:
        raise InputError("the landmarks lie too close together. Put apex and base at its ends, and rv on its side.")


def _lid_direction(epicardium: Surface) -> Array:
    """The way that the base faces. It is flatter than the apex, and often closed by a few long triangles."""
    mesh, directions = epicardium.mesh, unit(igl.super_fibonacci(500)[:, :3])
    longest_mm = np.linalg.norm(mesh.triangles - np.roll(mesh.triangles, 1, axis=1), axis=2).max(axis=1)
    weights = mesh.area_faces * np.maximum(longest_mm / np.median(longest_mm) - 1, 1)

    def facing(direction: Array) -> Array:
        return weights * (mesh.face_normals @ direction > 0.8)

    best = max(directions, key=lambda direction: facing(direction).sum() - facing(-direction).sum())
    return unit(facing(best) @ mesh.face_normals)


def _past_septum_mm(points_mm: Array, inside: Array, height: Array, axis: Array, towards_rv: Array) -> Array:
    """How far each point lies on the RV's side of the septum's right face."""
    across_mm, aside_mm = points_mm @ towards_rv, points_mm @ np.cross(axis, towards_rv)
    levels = np.linspace(0.05, 0.75, 8)
    slabs = [inside & (np.abs(height - level) < 0.05) for level in levels]

    def edge_mm(values: Array, share: float) -> Array:
        return np.interp(height, levels, [np.quantile(values[slab], share) for slab in slabs])

    left_mm, right_mm = edge_mm(across_mm, 0), edge_mm(across_mm, 1)
    back_mm, front_mm = edge_mm(aside_mm, 0), edge_mm(aside_mm, 1)
    bulge_mm = SEPTAL_BULGE * (aside_mm - (back_mm + front_mm) / 2) ** 2 / ((front_mm - back_mm) / 2)
    return across_mm + bulge_mm - left_mm - np.interp(height, HEIGHTS, LV_SHARES) * (right_mm - left_mm)
