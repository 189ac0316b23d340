"""How well a result agrees with a reference. docs/validation.md defines each measure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.evaluation.physionet import segment_overlap
from tepi.evaluation.regions import infarcted_segments

NINETY_PERCENT_SDS = scipy.special.ndtri(0.95)


def agreement(reference: Mapping[str, Array], result: Mapping[str, Any]) -> dict[str, float]:
    """Every measure that the reference has the answer to."""
    measures: dict[str, Any] = {}
    if np.isfinite(reference.get("origin", np.nan)).all():
        measures["origin_mm"] = np.linalg.norm(result["origin_mm"] - reference["origin"])
    if "scar_segments" in reference:
        found = infarcted_segments(result["segment"], result["volume_ml"], result["scar"])
        measures["segment_overlap"] = segment_overlap(found, reference["scar_segments"].tolist())
    if "points" in reference:
        nearest = KDTree(result["points_mm"]).query(reference["points"])[1]
        healthy = ~reference["scar"].astype(bool) if "scar" in reference else np.ones(len(nearest), bool)
        if "activation_ms" in reference:
            timed = healthy & np.isfinite(reference["activation_ms"])
            measures |= _activation(reference["activation_ms"][timed], result, nearest[timed])
        if "apd_ms" in reference and np.isfinite(result["apd_ms"]).any():
            errors_ms = np.nan_to_num(result["apd_ms"][nearest]) - reference["apd_ms"]
            measures["apd_error_ms"] = np.nanmedian(np.abs(errors_ms[healthy]))
        if "scar" in reference:
            measures |= _scar(~healthy, float(reference.get("scar_ml", np.nan)), result, nearest)
    return {name: float(value) for name, value in measures.items()}


def _activation(true_ms: Array, result: Mapping[str, Any], nearest: Array) -> dict[str, Any]:
    def at_reference(name: str) -> Array:
        return np.nan_to_num(result[name][nearest], nan=np.nanmax(result[name]))

    late_ms, sd_ms = at_reference("activation_ms") - true_ms, np.nan_to_num(result["activation_sd_ms"][nearest])
    error_ms = np.abs(late_ms - np.median(late_ms))
    return {
        "r": np.corrcoef(true_ms, at_reference("activation_ms"))[0, 1],
        "r_unfitted": np.corrcoef(true_ms, at_reference("prior_activation_ms"))[0, 1],
        "error_ms": np.median(error_ms),
        "covered": np.mean(error_ms <= NINETY_PERCENT_SDS * sd_ms),
        "sd_rank": scipy.stats.spearmanr(error_ms, sd_ms).statistic,
    }


def _scar(true: Array, true_ml: float, result: Mapping[str, Any], nearest: Array) -> dict[str, Any]:
    found, volume_ml, status = result["scar"], result["volume_ml"], result["scar_status"]
    verdict = {"called": status == ("found" if true.any() else "none"), "undetermined": status == "undetermined"}
    if not true.any():
        return verdict | {"false_scar": volume_ml[found].sum() / volume_ml.sum()}
    measures = verdict | {
        "dice": 2 * np.sum(true & found[nearest]) / (true.sum() + found[nearest].sum()),
        "volume_error": abs(volume_ml[found].sum() - true_ml) / true_ml,
    }
    if "scar_volume_low_ml" in result and np.isfinite(true_ml):
        low_ml, high_ml = result["scar_volume_low_ml"], result["scar_volume_high_ml"]
        measures |= {"interval_holds": low_ml <= true_ml <= high_ml, "interval_width": (high_ml - low_ml) / true_ml}
    return measures
