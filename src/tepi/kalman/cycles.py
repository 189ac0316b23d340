"""The 2013 paper's repeated cycles: where the next one's beat starts."""

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.kalman.sinus import Stimulus
from tepi.kalman.travel import near_endocardium

NEIGHBOURS = 12
MOST_NEW_SITES = 2
NEW_SITES_APART_MM = 30.0
# Against the typical change, over a patch of the wall.
PREMATURE_MS = 5.0
SUPPRESSED_MS = 5.0
SETTLED_MM = 5.0


def moved_sites(heart: Heart, sites: list[Stimulus], activation_ms: Array, prior_ms: Array) -> list[Stimulus]:
    """Drop the sites that the filter held back, and add the most premature patches of endocardium."""
    points_mm = heart.cloud.points_mm
    last_ms = np.nanmax([activation_ms, prior_ms])
    change_ms = np.nan_to_num(activation_ms, nan=last_ms) - np.nan_to_num(prior_ms, nan=last_ms)
    change_ms = change_ms[KDTree(points_mm).query(points_mm, NEIGHBOURS)[1]].mean(axis=1)
    change_ms -= np.median(change_ms)
    kept = [site for site in sites if change_ms[site.point] < SUPPRESSED_MS]
    candidates = np.where(near_endocardium(heart, True) | near_endocardium(heart, False), change_ms, 0)
    threshold_ms = min(-PREMATURE_MS, 0.6 * candidates.min())
    added: list[Stimulus] = []
    while candidates.min() < threshold_ms and len(added) < MOST_NEW_SITES:
        point = int(candidates.argmin())
        added.append(Stimulus(point, 0.0))
        candidates[np.linalg.norm(points_mm - points_mm[point], axis=1) < NEW_SITES_APART_MM] = 0
    return [*kept, *added] or sites


def have_settled(heart: Heart, before: list[Stimulus], after: list[Stimulus]) -> bool:
    one = heart.cloud.points_mm[[site.point for site in before]]
    other = heart.cloud.points_mm[[site.point for site in after]]
    return bool(max(KDTree(one).query(other)[0].max(), KDTree(other).query(one)[0].max()) < SETTLED_MM)
