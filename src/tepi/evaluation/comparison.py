"""A result beside the references that its sheet row names, by the measures of both papers."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Tissue
from tepi.arrays import Array
from tepi.evaluation import physionet
from tepi.evaluation.regions import infarct_summary, scar_layout
from tepi.posterior import Findings

SCAR_BELOW_MV = 1.5
# A voltage map says nothing of tissue farther than this from its points.
MAPPED_WITHIN_MM = 10.0
SURFACES = "epi", "lv_endo", "rv_endo"
FEWEST_TIMES = 3


@dataclass(frozen=True)
class References:
    scar: Array | None
    """At the cloud's points."""
    voltage: tuple[Array, Array] | None
    activation: tuple[Array, Array] | None
    """Each of these two is positions in mm, and values."""
    pacing_site_mm: list[float] | None
    segments: list[int]
    extent_percent: float | None
    centroid_segments: list[int]


def compare(
    cloud: Tissue, found: Findings, infarct: dict[str, Any], given: References
) -> tuple[dict[str, Array], dict[str, float]]:
    """Datasets and attributes. An undetermined scar is compared with nothing."""
    datasets: dict[str, Array] = {}
    measures: dict[str, Any] = {}
    scars = {"tepi": found.scar} if (decided := found.scar_status != "undetermined") else {}
    depths_mm = np.array([cloud.wall.to_epicardium_mm, cloud.wall.to_lv_mm, cloud.wall.to_rv_mm])
    segments, extent_percent, centroids = given.segments, given.extent_percent, given.centroid_segments
    if (true := given.scar) is not None:
        scars["mri"], own = true, infarct_summary(cloud, true, np.ones(len(true)))
        datasets |= {"scar": true} | scar_layout(cloud, true)
        measures["scar_volume_ml"] = cloud.volume_ml[true].sum()
        segments, centroids = segments or own["segments"], centroids or [own["centroid_segment"]]
        extent_percent = own["extent_percent"] if extent_percent is None else extent_percent
        if decided:
            both_ml, neither_ml = cloud.volume_ml @ (true & found.scar), cloud.volume_ml @ (~true & ~found.scar)
            measures["sensitivity"] = _ratio(both_ml, measures["scar_volume_ml"])
            measures["specificity"] = _ratio(neither_ml, cloud.volume_ml[~true].sum())
            measures["dice"] = _ratio(2 * both_ml, measures["scar_volume_ml"] + cloud.volume_ml[found.scar].sum())
    if given.voltage:
        datasets |= {"voltage_position_mm": given.voltage[0], "voltage_mv": given.voltage[1]}
    for index, surface in enumerate(SURFACES):
        on_it = (depths_mm.argmin(axis=0) == index) & (depths_mm[index] < cloud.spacing_mm)
        maps, extents = dict(scars), dict.fromkeys(scars, on_it)
        if given.voltage and (own_points := _surface_of(cloud, depths_mm, given.voltage[0]) == index).any():
            gaps_mm, nearest = KDTree(given.voltage[0][own_points]).query(cloud.points_mm)
            maps["voltage"] = given.voltage[1][own_points][nearest] < SCAR_BELOW_MV
            extents["voltage"] = on_it & (gaps_mm < MAPPED_WITHIN_MM)
        for one, other in itertools.combinations(maps, 2):
            weights = cloud.volume_ml * (extents[one] & extents[other])
            shared = _ratio(weights @ (maps[one] & maps[other]), weights @ (maps[one] | maps[other]))
            measures[f"consistency_{one}_{other}_{surface}"] = shared
    if given.activation:
        positions_mm, measured_ms = given.activation
        nearest, face = KDTree(cloud.points_mm).query(positions_mm)[1], _surface_of(cloud, depths_mm, positions_mm)
        found_ms = np.nan_to_num(found.activation_ms, nan=np.nanmax(found.activation_ms))[nearest]
        # The two clocks have different zeros.
        measured_ms = measured_ms + np.median(found_ms - measured_ms)
        datasets |= {"activation_position_mm": positions_mm, "measured_ms": measured_ms, "found_ms": found_ms}
        for suffix, chosen in (("", face >= 0), *((f"_{name}", face == n) for n, name in enumerate(SURFACES))):
            if chosen.sum() >= FEWEST_TIMES:
                errors = activation_errors(measured_ms[chosen], found_ms[chosen])
                measures |= {f"activation_{name}{suffix}": value for name, value in errors.items()}
    if given.pacing_site_mm:
        measures["origin_error_mm"] = np.linalg.norm(found.origin_mm - given.pacing_site_mm)
    if decided and extent_percent is not None:
        measures["extent_discrepancy"] = physionet.extent_discrepancy(infarct["extent_percent"], extent_percent)
    if decided and segments and cloud.segment.any():
        measures["segment_overlap"] = physionet.segment_overlap(infarct["segments"], segments)
    if decided and any(centroids) and infarct["centroid_segment"]:
        measures["centroid_distance"] = physionet.centroid_distance(infarct["centroid_segment"], centroids)
    return (
        {f"reference/{name}": values for name, values in datasets.items()},
        {f"reference_{name}": float(value) for name, value in measures.items() if np.isfinite(value)},
    )


def activation_errors(measured_ms: Array, found_ms: Array) -> dict[str, float]:
    """An outlier's absolute error is over 1.5 interquartile ranges above the upper quartile, as in the 2013 paper."""
    error_ms = np.abs(found_ms - measured_ms)
    lower_ms, median_ms, upper_ms = np.quantile(error_ms, [0.25, 0.5, 0.75])
    kept = error_ms <= upper_ms + 1.5 * (upper_ms - lower_ms)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "error_ms": median_ms,
            "error_sd_ms": error_ms.std(),
            "r": np.corrcoef(measured_ms, found_ms)[0, 1],
            "r_without_outliers": np.corrcoef(measured_ms[kept], found_ms[kept])[0, 1],
            "outliers": float(np.sum(~kept)),
        }


def _surface_of(cloud: Tissue, depths_mm: Array, positions_mm: Array) -> Array:
    """The face that the tissue nearest to each position lies nearest to."""
    return depths_mm[:, KDTree(cloud.points_mm).query(positions_mm)[1]].argmin(axis=0)


def _ratio(part: Any, whole: Any) -> float:
    return part / whole if whole else np.nan
