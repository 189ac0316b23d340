"""Shortest travel times over the cloud: a cheap stand-in for the Aliev-Panfilov wave."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.kalman.settings import ModelSettings

REACH_SPACINGS = 1.8


def near_endocardium(heart: Heart, of_lv: bool) -> Array:
    cloud = heart.cloud
    return (cloud.wall.to_lv_mm if of_lv else cloud.wall.to_rv_mm) < 0.75 * cloud.spacing_mm


def travel_graph(heart: Heart, settings: ModelSettings, endocardial_m_per_s: float = 0.0) -> sparse.csr_array:
    """Return the ms between near points. Each ventricle's endocardium conducts at least as fast as is given."""
    cloud = heart.cloud
    one, other = KDTree(cloud.points_mm).query_pairs(REACH_SPACINGS * cloud.spacing_mm, output_type="ndarray").T
    apart_mm = cloud.points_mm[one] - cloud.points_mm[other]
    length_mm = np.linalg.norm(apart_mm, axis=1)
    along_mm2 = np.mean([np.sum(apart_mm * cloud.fibres[end], axis=1) ** 2 for end in (one, other)], axis=0)
    across_mm2 = np.maximum(length_mm**2 - along_mm2, 0)
    time_ms = np.sqrt(along_mm2 / settings.along_fibre_m_per_s**2 + across_mm2 / settings.across_fibre_m_per_s**2)
    for of_lv in (True, False) if endocardial_m_per_s else ():
        fast = near_endocardium(heart, of_lv)[one] & near_endocardium(heart, of_lv)[other]
        time_ms[fast] = np.minimum(time_ms, length_mm / endocardial_m_per_s)[fast]
    links = sparse.csr_array((time_ms, (one, other)), (len(cloud.points_mm),) * 2)
    return sparse.csr_array(links + links.T)


def arrival_ms(graph: sparse.csr_array, start_ms: Array) -> Array:
    """Return when a wave reaches each point, if each starts one at its own time, which may be infinite."""
    count, starts = len(start_ms), np.flatnonzero(np.isfinite(start_ms))
    # One more node leads to all the starts. A link of no length would be no link.
    first_ms = start_ms.min() - 1
    links = np.r_[graph.data, start_ms[starts] - first_ms], np.r_[graph.indices, starts]
    joined = sparse.csr_array((*links, np.r_[graph.indptr, graph.nnz + len(starts)]), (count + 1, count + 1))
    return first_ms + dijkstra(joined, indices=count)[:count]
