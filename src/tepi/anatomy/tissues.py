"""Which labels of a segmentation, or regions of a mesh, are the ventricles' wall. What encloses what decides.

The LV's blood is a compact body that other labels cover. Its wall is what covers it, with whatever lies within that
cover's thickness, such as scar. The RV's blood lies against that wall, and has a wall of its own only if it is
covered too. Atria, vessels and a bath are none of these.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tepi.arrays import Array
from tepi.errors import InputError, some

FINEST_MM, SMALLEST_PIECE, MOST_PIECES = 1.5, 0.1, 8
# Shares of a region's surface. A pool is open at its valves, and each face of a sheet is nearly half of it.
ENCLOSED, ONE_FACE, AGAINST = 0.65, 0.25, 0.15
# The radius of the widest ball within a region, over the cube root of its volume: 0.62 for a ball, about 0.45 for
# the LV's blood, and under 0.25 for a wall.
COMPACT = 0.32
# In thicknesses of the LV's free wall. Scar ends at the epicardium, and the RV's blood only begins there.
WITHIN_WALL = 1.4
WIDEST_BALL_IN_SCAR_MM, WIDEST_BALL_IN_WALL_MM = 7.0, 12.0
NEARLY_ALL, SMALLEST_HEART_ML = 0.9, 40.0
SMALLEST_POOL = 0.04
"""As a share of all that is labelled."""


@dataclass(frozen=True)
class Tissues:
    wall: list[int]
    rv_blood: Array | None = None
    """The voxel indices of its centre, if it is labelled."""


class _Regions:
    """The connected pieces of each label, numbered from 1, and the areas over which they touch."""

    def __init__(self, labels: Array, sizes_mm: Array) -> None:
        self.sizes_mm, self.label_of = sizes_mm, [0]
        self.map = np.zeros(labels.shape, np.int32)
        for label in np.unique(labels[labels != 0]):
            pieces, _ = ndimage.label(labels == label, np.ones((3, 3, 3)))
            counts = np.bincount(pieces.ravel())[1:]
            largest = np.argsort(-counts)[:MOST_PIECES]
            for piece in largest[counts[largest] >= SMALLEST_PIECE * counts.max()]:
                self.map[pieces == piece + 1] = len(self.label_of)
                self.label_of.append(int(label))
        count = len(self.label_of)
        self.numbers = list(range(1, count))
        self.volume_mm3 = np.bincount(self.map.ravel(), minlength=count) * sizes_mm.prod()
        self.contact_mm2 = np.zeros((count, count))
        for axis in range(3):
            along = np.moveaxis(self.map, axis, 0)
            pairs = np.bincount((along[:-1] * count + along[1:]).ravel(), minlength=count**2).reshape(count, count)
            self.contact_mm2 += (pairs + pairs.T) * sizes_mm.prod() / sizes_mm[axis]
        np.fill_diagonal(self.contact_mm2, 0)
        self.radius_mm = np.zeros(count)
        for number, box in enumerate(ndimage.find_objects(self.map), 1):
            depth_mm = ndimage.distance_transform_edt(np.pad(self.map[box] == number, 1), sizes_mm)
            self.radius_mm[number] = depth_mm.max()

    def share(self, region: int, touching: list[int]) -> float:
        """How much of a region's surface touches these others."""
        return float(self.contact_mm2[region, touching].sum() / max(self.contact_mm2[region].sum(), 1e-9))

    def is_enclosed(self, region: int) -> bool:
        return self.share(region, self.numbers) >= ENCLOSED

    def is_compact(self, region: int) -> bool:
        return bool(self.radius_mm[region] > COMPACT * np.cbrt(self.volume_mm3[region]))

    def cover_mm(self, region: int) -> float:
        """The usual distance from a region's surface to the outside."""
        own = self.map == region
        face = own & ~ndimage.binary_erosion(own, border_value=True)
        return float(np.median(ndimage.distance_transform_edt(self.map != 0, self.sizes_mm)[face]))


def sort_tissues(labels: Array, sizes_mm: Array) -> Tissues:
    """`labels` is 0 outside. A region that reaches the array's edge is taken to go on past it."""
    strides = np.maximum(np.floor(FINEST_MM / sizes_mm), 1).astype(int)
    coarse = labels[:: strides[0], :: strides[1], :: strides[2]]
    regions = _Regions(coarse, sizes_mm * strides)
    if len(set(regions.label_of[1:])) < 2:
        return Tissues(np.unique(labels[labels != 0]).astype(int).tolist())
    pools = [n for n in regions.numbers if regions.is_enclosed(n) and regions.is_compact(n)]
    bath = _bath(regions, pools)
    if bath is not None:
        return sort_tissues(np.where(labels == regions.label_of[bath], 0, labels), sizes_mm)
    # A core of scar is compact and enclosed too, but far smaller than the wall around it.
    pools = [n for n in pools if regions.volume_mm3[n] > SMALLEST_POOL * regions.volume_mm3[1:].sum()]
    if not pools:
        return _without_blood(regions)
    covers_mm = {n: regions.cover_mm(n) for n in pools}
    lv = max(pools, key=lambda n: regions.volume_mm3[n] * covers_mm[n] ** 2)
    wall = _lv_wall(regions, lv, covers_mm[lv])
    rest = [n for n in regions.numbers if n != lv and n not in wall]
    # The left atrium and the aorta rest on the wall too, but they open into the LV.
    beside = [n for n in rest if regions.share(n, wall) >= max(AGAINST, 3 * regions.share(n, [lv]))]
    rv = max(beside, key=lambda n: regions.radius_mm[n], default=None)
    if rv is not None and regions.is_enclosed(rv):
        thinner = [n for n in rest if regions.radius_mm[n] < regions.radius_mm[rv]]
        wall += [n for n in thinner if regions.share(n, [rv]) >= ONE_FACE]
    in_wall = np.isin(np.arange(len(regions.label_of)), wall)
    votes = np.where(in_wall, regions.volume_mm3, -regions.volume_mm3)
    label_of = np.array(regions.label_of)
    wall_labels = [int(label) for label in np.unique(label_of[1:]) if votes[label_of == label].sum() > 0]
    return Tissues(wall_labels, None if rv is None else np.argwhere(regions.map == rv).mean(axis=0) * strides)


def patches_among(labels: Array, sizes_mm: Array, inert: list[int]) -> list[int]:
    """Those of the labels with no fibres that are thin patches of the wall, as scar is, and not blood or bath."""
    regions = _Regions(labels, sizes_mm)
    live = [n for n in regions.numbers if regions.label_of[n] not in inert]
    live_mm2 = regions.contact_mm2[live].sum() - regions.contact_mm2[np.ix_(live, live)].sum()
    patches = []
    for label in inert:
        own = [n for n in regions.numbers if regions.label_of[n] == label]
        shore_mm2 = regions.contact_mm2[np.ix_(own, live)].sum()
        if 0 < shore_mm2 < ONE_FACE * live_mm2 and regions.radius_mm[own].max() < WIDEST_BALL_IN_SCAR_MM:
            patches.append(label)
    return patches


def _bath(regions: _Regions, pools: list[int]) -> int | None:
    """A region around a whole heart. A wall holds nearly all of the outer surface too, but has blood behind it."""
    outer_mm2 = regions.contact_mm2[0]
    region = int(outer_mm2.argmax())
    if outer_mm2[region] < NEARLY_ALL * outer_mm2.sum():
        return None
    within = [n for n in regions.numbers if n != region]
    if regions.volume_mm3[within].sum() < 1000 * SMALLEST_HEART_ML:
        return None
    return None if any(regions.share(pool, [region]) > 0.5 for pool in pools) else region


def _lv_wall(regions: _Regions, lv: int, cover_mm: float) -> list[int]:
    from_blood_mm = ndimage.distance_transform_edt(regions.map != lv, regions.sizes_mm)
    wall = []
    for region in regions.numbers:
        if region == lv:
            continue
        reach_mm = np.quantile(from_blood_mm[regions.map == region], 0.9)
        if regions.share(lv, [region]) >= ONE_FACE or reach_mm <= WITHIN_WALL * cover_mm:
            wall.append(region)
    return wall


def _without_blood(regions: _Regions) -> Tissues:
    """With no blood inside them, all the regions are parts of the wall, unless one is too bulky for that."""
    present = sorted(set(regions.label_of[1:]))
    bulky = sorted({regions.label_of[n] for n in regions.numbers if regions.radius_mm[n] > WIDEST_BALL_IN_WALL_MM})
    if bulky:
        raise InputError(
            f"of its labels {some(present, 32)}, none is enclosed as the LV's blood is, but {some(bulky)} is too thick "
            "for a wall. List the wall's labels in the sheet's wall_labels."
        )
    return Tissues(present)
