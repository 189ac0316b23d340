"""The scorer: how well a result agrees with a known answer. docs/validation.md defines each measure.

`tepi validate`, a sweep and a result's own comparisons are all scored here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.evaluation.measures import NINETY_PERCENT_SDS, on_same_clock, overlap, silent_as_last
from tepi.evaluation.physionet import segment_overlap
from tepi.evaluation.regions import infarcted_segments

# These are a table's columns, in order. formats/ownership.py knows the table by the first of them.
MEASURES = [
    "r",
    "r_unfitted",
    "error_ms",
    "covered",
    "sd_rank",
    "apd_error_ms",
    "origin_mm",
    "called",
    "undetermined",
    "dice",
    "volume_error",
    "interval_holds",
    "interval_width",
    "false_scar",
    "segment_overlap",
]


def agreement(answer: Mapping[str, Array], result: Mapping[str, Any]) -> dict[str, float]:
    """Return every measure that the answer allows.

    Each of the answer's points is compared with the nearest of the result's. In the overlap of scars they count
    alike, unless the answer gives each a `sample_weight`.
    """
    measures: dict[str, Any] = {}
    if np.isfinite(answer.get("origin", np.nan)).all():
        measures["origin_mm"] = np.linalg.norm(result["origin_mm"] - answer["origin"])
    if "scar_segments" in answer:
        found = infarcted_segments(result["segment"], result["volume_ml"], result["scar"])
        measures["segment_overlap"] = segment_overlap(found, answer["scar_segments"].tolist())
    if "points" in answer:
        _, nearest = KDTree(result["points_mm"]).query(answer["points"])
        scar = answer["scar"].astype(bool) if "scar" in answer else np.zeros(len(nearest), bool)
        if "activation_ms" in answer:
            timed = ~scar & np.isfinite(answer["activation_ms"])
            measures |= _activation(answer["activation_ms"][timed], result, nearest[timed])
        if "apd_ms" in answer and np.isfinite(result["apd_ms"]).any():
            errors_ms = np.nan_to_num(result["apd_ms"][nearest]) - answer["apd_ms"]
            measures["apd_error_ms"] = np.nanmedian(np.abs(errors_ms[~scar]))
        if "scar" in answer:
            measures |= _verdict(scar, result)
            measures |= _overlap(scar, result["scar"][nearest], answer.get("sample_weight", np.ones(len(scar))))
        if scar.any():
            measures |= _volume(float(answer.get("scar_ml", np.nan)), result)
    return {name: float(value) for name, value in measures.items()}


def activation_errors_ms(true_ms: Array, activation_ms: Array, nearest: Array) -> Array:
    """`nearest` gives the result's point for each true time."""
    found_ms = silent_as_last(activation_ms)[nearest]
    return np.abs(found_ms - on_same_clock(true_ms, found_ms))


def _activation(true_ms: Array, result: Mapping[str, Any], nearest: Array) -> dict[str, Any]:
    found_ms = silent_as_last(result["activation_ms"])[nearest]
    unfitted_ms = silent_as_last(result["prior_activation_ms"])[nearest]
    sd_ms = np.nan_to_num(result["activation_sd_ms"][nearest])
    error_ms = activation_errors_ms(true_ms, result["activation_ms"], nearest)
    return {
        "r": np.corrcoef(true_ms, found_ms)[0, 1],
        "r_unfitted": np.corrcoef(true_ms, unfitted_ms)[0, 1],
        "error_ms": np.median(error_ms),
        "covered": np.mean(error_ms <= NINETY_PERCENT_SDS * sd_ms),
        "sd_rank": scipy.stats.spearmanr(error_ms, sd_ms).statistic,
    }


def _verdict(true: Array, result: Mapping[str, Any]) -> dict[str, Any]:
    status, volume_ml = result["scar_status"], result["volume_ml"]
    measures = {"called": status == ("found" if true.any() else "none"), "undetermined": status == "undetermined"}
    if not true.any():
        measures["false_scar"] = volume_ml[result["scar"]].sum() / volume_ml.sum()
    return measures


def _overlap(true: Array, found: Array, weights: Array) -> dict[str, float]:
    """A heart with no scar has nothing to overlap, and is judged by its specificity."""
    measures = overlap(true, found, weights)
    names = ("dice", "sensitivity", "specificity") if true.any() else ("specificity",)
    return {name: measures[name] for name in names}


def _volume(true_ml: float, result: Mapping[str, Any]) -> dict[str, Any]:
    if not true_ml > 0:
        return {}
    measures = {"volume_error": abs(result["volume_ml"][result["scar"]].sum() - true_ml) / true_ml}
    if "scar_volume_low_ml" in result:
        low_ml, high_ml = result["scar_volume_low_ml"], result["scar_volume_high_ml"]
        measures |= {"interval_holds": low_ml <= true_ml <= high_ml, "interval_width": (high_ml - low_ml) / true_ml}
    return measures
