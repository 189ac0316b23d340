"""The papers' summaries by segment and layer: activation change, the infarct metric, and where the scar lies."""

import itertools
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Tissue
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.evaluation.measures import silent_as_last

SEGMENTS, LV_SEGMENTS, LAYERS = 26, 17, 3
PREMATURE, NORMAL, DELAYED = -1, 0, 1
# Clustering always finds three groups. One that lies closer than this to the middle one is normal too.
LEAST_CHANGE_MS = 5.0
INFARCTED_SHARE = 0.1
# A delay or a shortening of this much counts in full.
FULL_DELAY_MS, FULL_SHORTENING_MS = 60.0, 100.0


def region_sums(segment: Array, layer: Array, values: Array) -> Array:
    """Return the sums as segments × layers. Points of unknown segment are in none."""
    return np.bincount(segment.astype(int) * LAYERS + layer, values, (SEGMENTS + 1) * LAYERS).reshape(-1, LAYERS)[1:]


def region_means(segment: Array, layer: Array, volume_ml: Array, values: Array) -> Array:
    """Average the known values by volume. A region with none gets NaN."""
    known = np.isfinite(values)
    totals = region_sums(segment, layer, volume_ml * np.where(known, values, 0))
    return _over(totals, region_sums(segment, layer, volume_ml * known))


def activation_change_ms(cloud: Tissue, activation_ms: Array, prior_ms: Array) -> Array:
    """Return each region's delay behind the generic beat. Tissue that never activates counts as last."""
    late_ms = silent_as_last(activation_ms) - prior_ms
    return region_means(cloud.segment, cloud.layer, cloud.volume_ml, late_ms)


def activation_classes(change_ms: Array) -> Array:
    """Class the regions by three-means clustering, which on a line can be solved exactly."""
    ordered = np.sort(change_ms[np.isfinite(change_ms)])
    classes = np.full(change_ms.shape, NORMAL, np.int8)
    if len(ordered) >= 3:
        splits = (np.split(ordered, cuts) for cuts in itertools.combinations(range(1, len(ordered)), 2))
        early, middle, late = max(splits, key=lambda groups: sum(group.sum() ** 2 / len(group) for group in groups))
        classes[(change_ms <= early[-1]) & (middle.mean() - early.mean() > LEAST_CHANGE_MS)] = PREMATURE
        classes[(change_ms >= late[0]) & (late.mean() - middle.mean() > LEAST_CHANGE_MS)] = DELAYED
    return classes


def infarct_metric(activation_ms: Array, prior_ms: Array, apd_ms: Array) -> Array:
    """Average how late a point activates and how short its action potential is, from 0 to 1. With none it is 1."""
    late_ms = activation_ms - prior_ms
    parts = [(late_ms - np.nanmedian(late_ms)) / FULL_DELAY_MS]
    if np.isfinite(apd_ms).any():
        parts.append(np.nan_to_num(np.nanmedian(apd_ms) - apd_ms) / FULL_SHORTENING_MS)
    return np.where(np.isnan(activation_ms), 1, np.nan_to_num(np.clip(parts, 0, 1)).mean(axis=0))


def scar_layout(cloud: Tissue, scar: Array) -> dict[str, Array]:
    """Return the scar's share of each region, each segment's share of the scar, and each layer's share of that."""
    scar_ml = region_sums(cloud.segment, cloud.layer, cloud.volume_ml * scar)
    return {
        "scar_share": _over(scar_ml, region_sums(cloud.segment, cloud.layer, cloud.volume_ml)),
        "relative_size": _over(scar_ml.sum(axis=1), scar_ml.sum()),
        "transmurality": _over(scar_ml, scar_ml.sum(axis=1, keepdims=True)),
    }


def infarcted_segments(segment: Array, volume_ml: Array, scar: Array) -> list[int]:
    total_ml = np.bincount(segment, volume_ml, SEGMENTS + 1)
    scar_ml = np.bincount(segment, volume_ml * scar, SEGMENTS + 1)
    return [number for number in range(1, LV_SEGMENTS + 1) if scar_ml[number] > INFARCTED_SHARE * total_ml[number]]


def infarct_summary(cloud: Tissue, scar: Array, metric: Array) -> dict[str, Any]:
    """Return the extent as a percentage of the LV, the centroid's segment (0 if none), and the infarcted segments."""
    in_lv = cloud.wall.region != RV_FREE_WALL
    weights = scar * cloud.volume_ml * (metric + 1e-6)
    centroid = 0
    if (scar & in_lv).any():
        centre_mm = np.average(cloud.points_mm, axis=0, weights=weights)
        # The centre of a curved patch lies in the cavity, so the nearest of its own points stands for it.
        centroid = int(cloud.segment[scar & in_lv][KDTree(cloud.points_mm[scar & in_lv]).query(centre_mm)[1]])
    return {
        "extent_percent": 100 * cloud.volume_ml[scar & in_lv].sum() / cloud.volume_ml[in_lv].sum(),
        "centroid_segment": centroid,
        "segments": infarcted_segments(cloud.segment, cloud.volume_ml, scar),
    }


def _over(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
