"""The muscle as it really is, on voxels: not quite the segmented wall, and with what a segmentation leaves out."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from tepi.anatomy.fibres import helix_fibres
from tepi.anatomy.ventricles import RV_FREE_WALL, Frame, Ventricles, WallCoordinates
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, reject, unit
from tepi.surface import Surface

WALL_ERROR_MM, WALL_ERROR_LENGTH_MM = 1.0, 14.0
TRABECULAE_MM = 1.3
THINNEST_MM = 1.0
"""Muscle this close to the middle of the wall is never taken away."""
PAPILLARY_RADIUS_MM = 4.5
# Each muscle's angle in degrees, and the heights of its root and its tip.
PAPILLARY_MUSCLES = ((130, 0.33, 0.68), (-110, 0.3, 0.65))


@dataclass(frozen=True)
class Muscle:
    voxels: Voxels
    inside: Array
    points_mm: Array
    wall: WallCoordinates
    frame: Frame
    fibres: Array
    exposed: Array
    """Marks the points on a face of the muscle."""

    def noise(self, length_mm: float, rng: np.random.Generator) -> Array:
        return smooth_noise(self.points_mm, length_mm, rng)

    @property
    def endocardium(self) -> Array:
        return self.exposed & (self.wall.to_endocardium_mm < self.wall.to_epicardium_mm)

    def differences(self) -> list[list[sparse.csr_array]]:
        """Return, for each axis, the slope towards the voxel behind and the one ahead. It is zero at a face."""
        count = len(self.points_mm)
        number = np.full(self.inside.shape, -1)
        number[self.inside] = np.arange(count)
        found: list[list[sparse.csr_array]] = [[], [], []]
        for axis in range(3):
            for side in (-1, 1):
                other = np.roll(number, -side, axis)[self.inside]
                rows = np.flatnonzero(other >= 0)
                ahead = sparse.csr_array((np.ones(len(rows), np.float32), (rows, other[rows])), (count, count))
                slope = (ahead - sparse.diags_array((other >= 0).astype(np.float32))) * (side / self.voxels.spacing_mm)
                found[axis].append(sparse.csr_array(slope))
        return found


def smooth_noise(points_mm: Array, length_mm: float, rng: np.random.Generator, waves: int = 60) -> Array:
    """Draw a random field of unit variance, as a sum of plane waves."""
    phases = points_mm @ rng.normal(0, 1 / length_mm, (3, waves)) + rng.uniform(0, 2 * np.pi, waves)
    return np.cos(phases.astype(np.float32)).sum(axis=1) * np.sqrt(2 / waves)


def true_muscle(stated: Surface, ventricles: Ventricles, spacing_mm: float, rng: np.random.Generator) -> Muscle:
    frame = ventricles.frame
    voxels = Voxels.around(stated.vertices_mm, spacing_mm)
    in_stated = voxels.inside(stated)
    deep, far = ndimage.distance_transform_edt(in_stated), ndimage.distance_transform_edt(~in_stated)
    inside_mm = spacing_mm * np.where(in_stated, deep - 0.5, 0.5 - far)
    middle = in_stated & (deep >= ndimage.maximum_filter(deep, 3) - THINNEST_MM / spacing_mm / 2)
    papillary = _papillary_muscles(voxels, in_stated, ventricles, rng)
    near = (inside_mm > -4) | papillary
    points_mm = voxels.centres_mm(near)
    wall = ventricles.locate(points_mm)
    ridges = smooth_noise(frame.local_mm(points_mm) * [1, 1, 0.3], 2.0, rng)
    on_blood = (wall.to_endocardium_mm < wall.to_epicardium_mm) & (wall.height < 0.75)
    grown_mm = WALL_ERROR_MM * smooth_noise(
        points_mm, WALL_ERROR_LENGTH_MM, rng
    ) + TRABECULAE_MM * on_blood * ridges.clip(0)
    inside = middle | papillary
    inside[near] |= inside_mm[near] + grown_mm > 0
    pieces = ndimage.label(np.pad(inside[1:-1, 1:-1, 1:-1], 1))[0]
    inside = pieces == np.bincount(pieces[pieces > 0]).argmax()
    kept = inside[near]
    wall = WallCoordinates(**{name: values[kept] for name, values in vars(wall).items()})
    points_mm = points_mm[kept]
    fibres = helix_fibres(wall, frame, rng.uniform(45, 80), rng.uniform(-75, -40))
    fibres = np.where(papillary[inside][:, None] & ~in_stated[inside][:, None], frame.axes[2], fibres)
    fibres = unit(fibres + 0.15 * np.column_stack([smooth_noise(points_mm, 10, rng) for _ in range(3)]))
    return Muscle(voxels, inside, points_mm, wall, frame, fibres, ~ndimage.binary_erosion(inside)[inside])


def conductance(muscle: Muscle, along: Array, sheet: Array, through: Array) -> sparse.csr_array:
    """Return K, where uᵀKu is the sum over voxels of ∇u · D ∇u. No current crosses a face, or a voxel with D = 0."""
    normal = unit(reject(muscle.wall.outward, muscle.fibres))
    directions = muscle.fibres, np.cross(normal, muscle.fibres), normal
    tensors = np.einsum("wn,wna,wnb->nab", [along, sheet, through], directions, directions)
    alive = (along > 0).astype(np.float32)
    slopes = [
        [sparse.diags_array(1.0 * (abs(side) @ (1 - alive) == 0)) @ side for side in axis]
        for axis in muscle.differences()
    ]
    central = [(behind + ahead) / 2 for behind, ahead in slopes]
    terms = []
    for row in range(3):
        terms += [side.T @ sparse.diags_array(tensors[:, row, row] / 2) @ side for side in slopes[row]]
        terms += [central[row].T @ sparse.diags_array(tensors[:, row, k]) @ central[k] for k in range(3) if k != row]
    return sparse.csr_array(sum(terms[1:], terms[0]), dtype=np.float32)


def _papillary_muscles(voxels: Voxels, in_wall: Array, ventricles: Ventricles, rng: np.random.Generator) -> Array:
    frame, wall_mm, every_mm = ventricles.frame, voxels.centres_mm(in_wall)[::20], voxels.centres_mm()
    wall = ventricles.locate(wall_mm)
    found = np.zeros(len(every_mm), bool)
    for angle_deg, *heights in PAPILLARY_MUSCLES:
        turn_rad = np.angle(np.exp(1j * (wall.angle_rad - np.radians(angle_deg + rng.normal(0, 12)))))
        off_lv = wall.depth + (wall.region == RV_FREE_WALL)
        root_mm, tip_mm = (wall_mm[np.argmin(np.hypot(0.3 * turn_rad, wall.height - h) + off_lv)] for h in heights)
        tip_mm = tip_mm - 0.4 * reject(tip_mm - frame.apex_mm, frame.axes[2])
        along = np.clip((every_mm - root_mm) @ (tip_mm - root_mm) / np.sum((tip_mm - root_mm) ** 2), 0, 1)
        found |= np.linalg.norm(every_mm - root_mm - np.outer(along, tip_mm - root_mm), axis=1) < PAPILLARY_RADIUS_MM
    return found.reshape(voxels.shape)
