"""An even meshfree cloud: the centroids of a Voronoi tessellation of the wall."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.parallel.jit import compiled
from tepi.surface import Surface

SAMPLES_PER_POINT = 40
LLOYD_ITERATIONS = 25
NEIGHBOURS = 32


def even_cloud(wall: Surface, count: int) -> tuple[Array, Array]:
    """Points, and the volume in mL that each stands for."""
    spacing_mm = (1000 * wall.volume_ml / (count * SAMPLES_PER_POINT)) ** (1 / 3)
    voxels = Voxels.around(wall.vertices_mm, spacing_mm)
    samples_mm = voxels.centres_mm(voxels.inside(wall))
    # Leaves of a k-d tree hold equal volumes, so starting from them leaves only local disorder to relax.
    order = KDTree(samples_mm, leafsize=4).indices
    points_mm = samples_mm[order[np.linspace(0, len(order) - 1, count).astype(int)]]
    points_mm = points_mm + np.random.default_rng(0).uniform(-0.4, 0.4, points_mm.shape) * spacing_mm
    owner = KDTree(points_mm).query(samples_mm)[1]
    for _ in range(LLOYD_ITERATIONS):
        _hand_over(owner, samples_mm, points_mm, KDTree(points_mm).query(points_mm, min(NEIGHBOURS, count))[1])
        owned = np.bincount(owner, minlength=count)
        sums_mm = np.column_stack([np.bincount(owner, axis, count) for axis in samples_mm.T])
        points_mm[owned > 0] = sums_mm[owned > 0] / owned[owned > 0, None]
    return points_mm, wall.volume_ml * owned / owned.sum()


@compiled
def _hand_over(owner: Array, samples_mm: Array, points_mm: Array, neighbours: Array) -> None:
    """Give each sample to the nearest of its owner's neighbours. Points move little, so no other can be nearer."""
    for sample in range(len(owner)):
        least_mm2, last = np.inf, owner[sample]
        for rank in range(neighbours.shape[1]):
            point, apart_mm2 = neighbours[last, rank], 0.0
            for axis in range(3):
                apart_mm2 += (points_mm[point, axis] - samples_mm[sample, axis]) ** 2
            if apart_mm2 < least_mm2:
                least_mm2, owner[sample] = apart_mm2, point


def farthest_points(candidates_mm: Array, count: int) -> Array:
    """An even spread: each point is the candidate farthest from those before it."""
    chosen_mm, gap_mm = np.empty((count, 3)), np.full(len(candidates_mm), np.inf)
    for index in range(count):
        chosen_mm[index] = candidates_mm[gap_mm.argmax()]
        gap_mm = np.minimum(gap_mm, cdist(chosen_mm[index, None], candidates_mm)[0])
    return chosen_mm
