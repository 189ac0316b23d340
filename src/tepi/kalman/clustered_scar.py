"""Scar by the 2013 paper's clustering.

Dead tissue carries no source. A filter whose sources are all alive can mimic that only by a potential that follows
its surroundings, and so rises slowly. The feature is therefore the upstroke, and not the paper's times.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Tissue
from tepi.arrays import Array

NEIGHBOURS = 7
CENTRES = 400
THICKEST_MM = 14.0
SMOOTHING_ROOT_MM = 2.2
"""Times the root of the electrodes' spacing."""
LEAST_SEEN_SHARE = 0.1
CUT_FACTORS = 0.75, 1.0, 1.3, 1.6


def blunting(cloud: Tissue, steepness: Array, own_steepness: Array, seen: Array, electrodes_mm: Array) -> Array:
    """Return how far the log steepness of the upstroke has fallen below the unfiltered beat's, through the wall.

    It is averaged along the wall, over what the electrodes see. `seen` is each point's power in the signals.
    """
    lost = np.log(own_steepness / steepness)
    lost -= np.median(lost)
    wall = cloud.wall
    thickness_mm = np.minimum(wall.to_endocardium_mm + wall.to_epicardium_mm, THICKEST_MM)
    mid_wall_mm = cloud.points_mm + ((0.5 - wall.depth) * thickness_mm)[:, None] * wall.outward
    spacing_mm = np.median(KDTree(electrodes_mm).query(electrodes_mm, 2)[0][:, 1])
    width_mm = max(SMOOTHING_ROOT_MM * np.sqrt(spacing_mm), cloud.spacing_mm)
    # Smoothing there and back by way of a few centres needs no matrix of points × points.
    near = np.exp(-cdist(mid_wall_mm, farthest_points(mid_wall_mm, CENTRES), "sqeuclidean") / width_mm**2)
    weight = near @ (seen @ near)
    return near @ (seen * lost @ near) / (weight + LEAST_SEEN_SHARE * weight.mean())


def upper_cluster(values: Array) -> Array:
    """Mark the upper of two means' clusters, which on a line can be found exactly."""
    ordered = np.sort(values)
    count = np.arange(1, len(values))
    below = np.cumsum(ordered - ordered.mean())[:-1]
    return values > ordered[np.argmax(below**2 / (count * (len(values) - count)))]


def outlines(cloud: Tissue, blunted: Array, smallest_share: float) -> list[list[Array]]:
    """Return the upper cluster's patches that are large enough, as indices, for a few cuts near the clusters' own."""
    nearest = KDTree(cloud.points_mm).query(cloud.points_mm, NEIGHBOURS)[1]
    least_ml = smallest_share * cloud.volume_ml.sum()
    cut = blunted[~upper_cluster(np.maximum(blunted, 0))].max()
    by_cut = [patches(blunted > factor * cut, nearest) for factor in CUT_FACTORS]
    return [[patch for patch in found if cloud.volume_ml[patch].sum() >= least_ml] for found in by_cut]


def patches(chosen: Array, nearest: Array) -> list[Array]:
    """Return the connected groups of chosen points, as indices."""
    count, width = nearest.shape
    links = sparse.csr_array((np.ones(nearest.size), nearest.ravel(), np.arange(count + 1) * width), (count, count))
    index = np.flatnonzero(chosen)
    groups, group = connected_components(links[index][:, index], directed=False)
    return [index[group == label] for label in range(groups)]
