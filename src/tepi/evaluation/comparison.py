"""The references that a sheet's row names, handed to the scorer, and broken down by surface as the papers do."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Tissue
from tepi.arrays import Array
from tepi.evaluation import physionet
from tepi.evaluation.agreement import agreement
from tepi.evaluation.measures import on_same_clock, overlap, silent_as_last
from tepi.evaluation.regions import infarct_summary, scar_layout
from tepi.posterior import Findings

SCAR_BELOW_MV = 1.5
# A voltage map says nothing of tissue farther than this from its points.
MAPPED_WITHIN_MM = 10.0
SURFACES = "epi", "lv_endo", "rv_endo"
FEWEST_TIMES = 3
OF_SCAR = "dice", "sensitivity", "specificity", "segment_overlap"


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
    scar_samples: tuple[Array, Array] | None = None
    """The positions in mm and the mask, where the scar was given as bare points through the wall."""


def compare(
    cloud: Tissue, found: Findings, infarct: dict[str, Any], given: References
) -> tuple[dict[str, Array], dict[str, float]]:
    """Return the datasets and the attributes. An undetermined scar is compared with nothing."""
    decided = found.scar_status != "undetermined"
    datasets: dict[str, Array] = {}
    scars = {"tepi": found.scar} if decided else {}
    segments, extent_percent, centroids = _stated_infarct(cloud, given)
    measures = _scored(cloud, found, given, segments)
    if given.scar is not None:
        scars["mri"] = given.scar
        datasets |= {"scar": given.scar} | scar_layout(cloud, given.scar)
        measures["scar_volume_ml"] = cloud.volume_ml[given.scar].sum()
    if given.voltage:
        datasets["voltage_position_mm"], datasets["voltage_mv"] = given.voltage
    measures |= _consistency(cloud, scars, given.voltage)
    if given.activation:
        positions_mm, measured_ms = given.activation
        _, nearest = KDTree(cloud.points_mm).query(positions_mm)
        found_ms = silent_as_last(found.activation_ms)[nearest]
        measured_ms = on_same_clock(measured_ms, found_ms)
        datasets |= {"activation_position_mm": positions_mm, "measured_ms": measured_ms, "found_ms": found_ms}
        measures |= _activation_by_surface(measured_ms, found_ms, _surface_of(cloud, positions_mm))
    if decided and extent_percent is not None:
        measures["extent_discrepancy"] = physionet.extent_discrepancy(infarct["extent_percent"], extent_percent)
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


def _stated_infarct(cloud: Tissue, given: References) -> tuple[list[int], float | None, list[int]]:
    """Return the segments, extent and centroids that the sheet states, or else those of its reference scar."""
    if given.scar is None:
        return given.segments, given.extent_percent, given.centroid_segments
    own = infarct_summary(cloud, given.scar, np.ones(len(given.scar)))
    extent_percent = own["extent_percent"] if given.extent_percent is None else given.extent_percent
    return given.segments or own["segments"], extent_percent, given.centroid_segments or [own["centroid_segment"]]


def _scored(cloud: Tissue, found: Findings, given: References, segments: list[int]) -> dict[str, float]:
    answer: dict[str, Array] = {}
    if given.scar_samples:
        answer["points"], answer["scar"] = given.scar_samples
    elif given.scar is not None:
        # An image or a mesh fills space, so the cloud's points sample it, each for its own volume.
        answer = {"points": cloud.points_mm, "scar": given.scar, "sample_weight": cloud.volume_ml}
    if segments and cloud.segment.any():
        answer["scar_segments"] = np.array(segments)
    if given.pacing_site_mm:
        answer["origin"] = np.array(given.pacing_site_mm)
    maps = {"points_mm": cloud.points_mm, "volume_ml": cloud.volume_ml, "segment": cloud.segment}
    scores = agreement(
        answer, maps | {"scar": found.scar, "scar_status": found.scar_status, "origin_mm": found.origin_mm}
    )
    measures = {}
    if "origin_mm" in scores:
        measures["origin_error_mm"] = scores["origin_mm"]
    if found.scar_status != "undetermined":
        measures |= {name: scores[name] for name in OF_SCAR if name in scores}
    return measures


def _consistency(cloud: Tissue, scars: dict[str, Array], voltage: tuple[Array, Array] | None) -> dict[str, float]:
    """Return the overlap over the union of each pair of scars, on each surface."""
    depths_mm = _depths_mm(cloud)
    measures: dict[str, float] = {}
    for index, surface in enumerate(SURFACES):
        on_it = (depths_mm.argmin(axis=0) == index) & (depths_mm[index] < cloud.spacing_mm)
        maps, extents = dict(scars), dict.fromkeys(scars, on_it)
        if voltage:
            positions_mm, voltage_mv = voltage
            own = _surface_of(cloud, positions_mm) == index
            if own.any():
                gaps_mm, nearest = KDTree(positions_mm[own]).query(cloud.points_mm)
                maps["voltage"] = voltage_mv[own][nearest] < SCAR_BELOW_MV
                extents["voltage"] = on_it & (gaps_mm < MAPPED_WITHIN_MM)
        for one, other in itertools.combinations(maps, 2):
            weights = cloud.volume_ml * (extents[one] & extents[other])
            measures[f"consistency_{one}_{other}_{surface}"] = overlap(maps[one], maps[other], weights)["jaccard"]
    return measures


def _activation_by_surface(measured_ms: Array, found_ms: Array, surface: Array) -> dict[str, float]:
    groups = {"": np.ones(len(surface), bool)} | {f"_{name}": surface == index for index, name in enumerate(SURFACES)}
    measures: dict[str, float] = {}
    for suffix, chosen in groups.items():
        if chosen.sum() >= FEWEST_TIMES:
            errors = activation_errors(measured_ms[chosen], found_ms[chosen])
            measures |= {f"activation_{name}{suffix}": value for name, value in errors.items()}
    return measures


def _depths_mm(cloud: Tissue) -> Array:
    return np.array([cloud.wall.to_epicardium_mm, cloud.wall.to_lv_mm, cloud.wall.to_rv_mm])


def _surface_of(cloud: Tissue, positions_mm: Array) -> Array:
    """Return the index of the surface that is closest to the tissue nearest each position."""
    _, nearest = KDTree(cloud.points_mm).query(positions_mm)
    return _depths_mm(cloud)[:, nearest].argmin(axis=0)
