"""Which cavity is which, the heart's own axes, and where in the wall a point lies."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tepi.anatomy.cavities import find_cavities
from tepi.anatomy.voxels import Voxels, dilated
from tepi.arrays import Array, reject, unit
from tepi.surface import Surface, level_surface

OUTSIDE, LV, RV = 0, 1, 2
LV_FREE_WALL, SEPTUM, RV_FREE_WALL = 0, 1, 2
VOXELS_ACROSS = 96
SURFACE_SAMPLES = 80_000
BLOOD_POOL_VERTICES = 500
MOUTH_DEPTH = 0.1
"""As a share of the heart's size."""


@dataclass(frozen=True)
class Frame:
    apex_mm: Array
    """On the epicardium."""
    axes: Array
    """Rows: towards the septum, anterior, and from apex to base."""
    length_mm: float
    cavity_tip_mm: float
    """How far above the apex the LV cavity begins."""

    def local_mm(self, points_mm: Array) -> Array:
        return (points_mm - self.apex_mm) @ self.axes.T


@dataclass(frozen=True)
class WallCoordinates:
    region: Array
    """LV_FREE_WALL, SEPTUM or RV_FREE_WALL."""
    depth: Array
    """0 at the endocardium and 1 at the epicardium. The septum runs from its LV face to its RV face."""
    outward: Array
    """The unit direction in which depth grows."""
    height: Array
    """0 at the apex and 1 at the base."""
    angle_rad: Array
    """Around the long axis: 0 at mid-septum, π/2 anterior."""
    to_lv_mm: Array
    to_rv_mm: Array
    to_epicardium_mm: Array

    @property
    def to_endocardium_mm(self) -> Array:
        return np.minimum(self.to_lv_mm, self.to_rv_mm)


@dataclass(frozen=True)
class Blood:
    lv: Surface
    rv: Surface | None

    @property
    def pools(self) -> list[Surface]:
        return [pool for pool in (self.lv, self.rv) if pool]


class Chambers:
    """A wall's surface, sorted by what lies beyond it: the LV, the RV or the outside."""

    def __init__(self, wall: Surface) -> None:
        self.wall = wall
        self.voxels = Voxels.around(wall.vertices_mm, np.ptp(wall.vertices_mm, axis=0).max() / VOXELS_ACROSS)
        self.in_wall = self.voxels.inside(wall)
        self.cavities = find_cavities(self.in_wall)
        self.samples_mm, self.normals = wall.sample(SURFACE_SAMPLES)
        nearest_empty = ndimage.distance_transform_edt(self.in_wall, return_distances=False, return_indices=True)
        probes_mm = self.samples_mm + self.voxels.spacing_mm * self.normals
        self._voxels_beyond = tuple(self.voxels.look_up(index, probes_mm) for index in nearest_empty)
        if self.count == 2 and self._free_wall_mm(RV) > self._free_wall_mm(LV):
            self.cavities = np.array([OUTSIDE, RV, LV], np.int8)[self.cavities]

    @property
    def count(self) -> int:
        return int(self.cavities.max())

    def beyond_samples(self) -> Array:
        return self.cavities[self._voxels_beyond]

    def _free_wall_mm(self, cavity: int) -> float:
        """Typical thickness between a cavity and the outside, which tells the LV from the RV."""
        beyond = self.beyond_samples()
        endocardium_mm = self.samples_mm[beyond == cavity][::10]
        to_outside_mm, _ = _tree(self.samples_mm[beyond == OUTSIDE]).query(endocardium_mm)
        to_other_mm, _ = _tree(self.samples_mm[beyond == LV + RV - cavity]).query(endocardium_mm)
        return float(np.median(to_outside_mm[to_outside_mm <= to_other_mm]))

    def blood(self, past_valves_mm: float) -> Blood:
        """The pools, carried on past the mouths of the cavities towards the atria and arteries."""
        steps = round(past_valves_mm / self.voxels.spacing_mm)
        labels, empty = np.pad(self.cavities, steps), np.pad(~self.in_wall, steps, constant_values=True)
        # Growth keeps clear of the wall, so that it cannot creep through a pinhole or around the rim.
        empty = ~dilated(~empty, corners=False)
        for step in range(steps):
            for cavity in (LV, RV):
                other = dilated(dilated(labels == LV + RV - cavity, corners=True), corners=True)
                # Faces only, then corners too, in turn: the growth is then about the same in every direction.
                labels[dilated(labels == cavity, corners=step % 3 == 2) & empty & ~other] = cavity

        def pool(cavity: int) -> Surface:
            smooth = ndimage.gaussian_filter((labels == cavity).astype(np.float32), 1.0)
            corner_mm = self.voxels.corner_mm - steps * self.voxels.spacing_mm
            return level_surface(smooth - 0.5, corner_mm, self.voxels.spacing_mm).with_about(BLOOD_POOL_VERTICES)

        return Blood(pool(LV), pool(RV) if self.count == 2 else None)


class Ventricles:
    """Anatomical coordinates for a wall with one cavity or two."""

    def __init__(self, chambers: Chambers, rv_mm: Array | None = None) -> None:
        """A point on the RV tells where a lone LV's septum is."""
        beyond, samples_mm = _with_mouths(chambers), chambers.samples_mm
        self._endocardia = [_tree(samples_mm[beyond == cavity]) for cavity in (LV, RV)[: chambers.count]]
        self._epicardium = _tree(samples_mm[beyond == OUTSIDE])
        self.frame = self._find_frame(chambers, rv_mm)
        # The rim faces the valves. Counting it as epicardium would make all of the base shallow.
        basal = self.frame.local_mm(samples_mm)[:, 2] > 0.6 * self.frame.length_mm
        rim = basal & (chambers.normals @ self.frame.axes[2] > 0.7)
        self._epicardium = _tree(samples_mm[(beyond == OUTSIDE) & ~rim])

    def _distances_mm(self, points_mm: Array) -> tuple[Array, Array]:
        """Return the distances to the LV's endocardium, the RV's and the epicardium, and each one's nearest point."""
        distances_mm, nearest_mm = np.full((3, len(points_mm)), 1e3), np.zeros((3, len(points_mm), 3))
        for row, tree in (*enumerate(self._endocardia), (2, self._epicardium)):
            distances_mm[row], index = tree.query(points_mm)
            nearest_mm[row] = tree.data[index]
        return distances_mm, nearest_mm

    def _find_frame(self, chambers: Chambers, rv_mm: Array | None) -> Frame:
        voxels, lv = chambers.voxels, chambers.cavities == LV
        blood_mm, wall_mm = voxels.centres_mm(lv), voxels.centres_mm(chambers.in_wall)[::5]
        region = _region(wall_mm, *self._distances_mm(wall_mm))
        lv_wall_mm, centre_mm = wall_mm[region != RV_FREE_WALL], blood_mm.mean(axis=0)
        mouth = lv & ndimage.binary_dilation(~chambers.in_wall & (chambers.cavities == OUTSIDE))
        if mouth.sum() > 20:
            base_mm = voxels.centres_mm(mouth).mean(axis=0)
        else:  # A sealed cavity: its blunter end is the base.
            axis = np.linalg.eigh(np.cov(blood_mm.T))[1][:, -1]
            along_mm = (blood_mm - centre_mm) @ axis
            base_mm = centre_mm + axis * (along_mm.max() if np.mean(along_mm**3) < 0 else along_mm.min())
        reach_mm = np.linalg.norm(lv_wall_mm - base_mm, axis=1)
        tip_mm = lv_wall_mm[reach_mm >= np.quantile(reach_mm, 0.97)].mean(axis=0)
        long_axis = unit(base_mm - tip_mm)
        along_mm = (lv_wall_mm - tip_mm) @ long_axis
        apex_mm = tip_mm + along_mm.min() * long_axis
        length_mm = float(np.quantile(along_mm, 0.995) - along_mm.min())
        height = (wall_mm - apex_mm) @ long_axis / length_mm
        septum_mm = wall_mm[(region == SEPTUM) & (height > 0.35) & (height < 0.85)]
        # A single wall has no septum. Without a landmark, any direction across the axis will do.
        towards_mm = septum_mm if len(septum_mm) else wall_mm[:1] if rv_mm is None else rv_mm[None]
        septal = unit(unit(reject(towards_mm - apex_mm, long_axis)).mean(axis=0))
        axes = np.array([septal, np.cross(long_axis, septal), long_axis])
        return Frame(apex_mm, axes, length_mm, float(((blood_mm - apex_mm) @ long_axis).min()))

    def locate(self, points_mm: Array) -> WallCoordinates:
        distances_mm, nearest_mm = self._distances_mm(points_mm)
        region, each = _region(points_mm, distances_mm, nearest_mm), np.arange(len(points_mm))
        inner = np.where(region == RV_FREE_WALL, 1, 0)
        outer = np.where(region == SEPTUM, 1, 2)
        inner_mm, outer_mm = distances_mm[inner, each], distances_mm[outer, each]
        local_mm = self.frame.local_mm(points_mm)
        return WallCoordinates(
            region=region,
            depth=inner_mm / np.maximum(inner_mm + outer_mm, 1e-9),
            outward=unit(nearest_mm[outer, each] - nearest_mm[inner, each]),
            height=local_mm[:, 2] / self.frame.length_mm,
            angle_rad=np.arctan2(local_mm[:, 1], local_mm[:, 0]),
            to_lv_mm=distances_mm[0],
            to_rv_mm=distances_mm[1],
            to_epicardium_mm=distances_mm[2],
        )


def _tree(samples_mm: Array) -> KDTree:
    """For points that lie well off the samples' surface, this kind is much the fastest."""
    return KDTree(samples_mm, leafsize=32, compact_nodes=False, balanced_tree=False)


def _with_mouths(chambers: Chambers) -> Array:
    """Return what lies beyond each sample. A cavity ends a little below its rim, but its endocardium reaches it."""
    beyond, samples_mm, normals = chambers.beyond_samples(), chambers.samples_mm, chambers.normals
    endocardium, outside = np.flatnonzero(beyond != OUTSIDE), np.flatnonzero(beyond == OUTSIDE)
    deepest_mm = MOUTH_DEPTH * VOXELS_ACROSS * chambers.voxels.spacing_mm
    gap_mm, nearest = _tree(samples_mm[endocardium]).query(samples_mm[outside], distance_upper_bound=deepest_mm)
    outside, nearest = outside[gap_mm < deepest_mm], nearest[gap_mm < deepest_mm]
    carried = np.sum(normals[outside] * normals[endocardium[nearest]], axis=1) > 0.8
    beyond[outside[carried]] = beyond[endocardium[nearest[carried]]]
    return beyond


def _region(points_mm: Array, distances_mm: Array, nearest_mm: Array) -> Array:
    """A point lies between its two nearest surfaces, so the farthest one names its wall."""
    region = np.array([RV_FREE_WALL, LV_FREE_WALL, SEPTUM], np.int8)[distances_mm.argmax(axis=0)]
    # The septum's edges are near the outside too, but still have the LV behind them and the RV before them.
    to_lv, to_rv = nearest_mm[0] - points_mm, nearest_mm[1] - points_mm
    between = np.linalg.norm(to_lv - to_rv, axis=1) > 0.85 * (distances_mm[0] + distances_mm[1])
    thickness_mm = distances_mm[0] + distances_mm[1]
    septum = region == SEPTUM
    if septum.any():
        region[between & (thickness_mm < 1.4 * np.median(thickness_mm[septum])) & (region == RV_FREE_WALL)] = SEPTUM
    return region
