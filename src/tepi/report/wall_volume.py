"""A result's wall in the heart's own axes, as a surface and as voxels that each name their nearest point."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.results.result import Result
from tepi.surface import Surface

VOXELS_ACROSS = 90


@dataclass(frozen=True)
class WallVolume:
    """The axes point to the septum, anterior, and from apex to base."""

    surface: Surface
    points: KDTree
    voxels: Voxels
    nearest: Array
    """−1 outside the wall."""


def wall_volume(result: Result) -> WallVolume:
    apex_mm, axes = result.frame

    def local_mm(points_mm: Array) -> Array:
        return (points_mm - apex_mm) @ axes.T

    surface = Surface(local_mm(result["heart/vertices_mm"]), result["heart/faces"])
    points = KDTree(local_mm(result["points_mm"]))
    voxels = Voxels.around(surface.vertices_mm, np.ptp(surface.vertices_mm, axis=0).max() / VOXELS_ACROSS)
    inside, nearest = voxels.inside(surface), np.full(voxels.shape, -1, np.int32)
    nearest[inside] = points.query(voxels.centres_mm(inside))[1]
    return WallVolume(surface, points, voxels, nearest)
