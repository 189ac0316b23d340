"""Scar by the 2013 paper's feature and clustering, behind a test of whether there is any."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tepi.anatomy.heart import Tissue
from tepi.arrays import Array
from tepi.kalman.action_potential import Plateaus

SMOOTHING_NEIGHBOURS = 7
# Above this a point moves no cluster centre further, so that a few dead points cannot take a cluster for themselves.
LARGEST_CHANGE_MS = 60.0
# In healthy hearts, the upper cluster changes by under 10 ms.
SCAR_CHANGE_MS = 20.0
# Late activation alone, as in a bundle branch block, leaves the end of the plateau where it was or later.
SCAR_EARLY_RECOVERY_MS = 10.0


def change_ms(found: Plateaus, healthy: Plateaus) -> tuple[Array, Array]:
    """Return, for each point, the mean size of the changes in activation and duration, and how early recovery is."""
    delay_ms = found.activation_ms - healthy.activation_ms
    longer_ms = found.excited_ms - healthy.excited_ms
    delay_ms = delay_ms - np.nanmedian(delay_ms)
    longer_ms = longer_ms - np.median(longer_ms)
    size_ms = (np.abs(delay_ms) + np.abs(longer_ms)) / 2
    early_ms = -(delay_ms + longer_ms)
    size_ms = np.fmin(size_ms, LARGEST_CHANGE_MS)
    early_ms = np.fmin(early_ms, LARGEST_CHANGE_MS)
    # Tissue that even the healthy model misses says nothing about this heart.
    reached = np.isfinite(healthy.activation_ms)
    return size_ms * reached, early_ms * reached


def upper_cluster(values: Array) -> Array:
    """Mark the upper of two means' clusters, which on a line can be found exactly."""
    ordered = np.sort(values)
    count = np.arange(1, len(values))
    below = np.cumsum(ordered - ordered.mean())[:-1]
    return values > ordered[np.argmax(below**2 / (count * (len(values) - count)))]


def find_scar(cloud: Tissue, found: Plateaus, healthy: Plateaus, smallest_share: float) -> tuple[Array, Array]:
    """Return the scar, and a score from 0 to 1 per point."""
    nearest = KDTree(cloud.points_mm).query(cloud.points_mm, SMOOTHING_NEIGHBOURS)[1]
    size_ms, early_ms = change_ms(found, healthy)
    size_ms = size_ms[nearest].mean(axis=1)
    early_ms = early_ms[nearest].mean(axis=1)
    share = cloud.volume_ml / cloud.volume_ml.sum()
    scar = np.zeros(len(share), bool)
    for patch in patches(upper_cluster(size_ms), nearest):
        if (
            share[patch].sum() >= smallest_share
            and size_ms[patch].mean() >= SCAR_CHANGE_MS
            and early_ms[patch].mean() >= SCAR_EARLY_RECOVERY_MS
        ):
            scar[patch] = True
    score = np.where(scar, 0.5, 0) + size_ms / (2 * LARGEST_CHANGE_MS) * np.where(scar, 1, 0.99)
    return scar, score


def patches(chosen: Array, nearest: Array) -> list[Array]:
    """Return the connected groups of chosen points, as indices."""
    count, width = nearest.shape
    links = sparse.csr_array((np.ones(nearest.size), nearest.ravel(), np.arange(count + 1) * width), (count, count))
    index = np.flatnonzero(chosen)
    groups, group = connected_components(links[index][:, index], directed=False)
    return [index[group == label] for label in range(groups)]
