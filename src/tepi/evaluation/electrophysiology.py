"""The measures that electrophysiologists report, each with a 90% interval, and the maps that follow from the times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.signals.timing import Timing

MEASURES = {
    "qrs_duration_ms": "QRS duration",
    "qt_ms": "QT interval",
    "total_activation_ms": "Total activation time",
    "lv_rv_delay_ms": "LV behind RV",
    "repolarisation_dispersion_ms": "Dispersion of repolarisation",
}
NINETY_PERCENT = 0.05, 0.95
NEIGHBOURS = 12
FASTEST_M_PER_S = 4.0
"""Where fronts start or meet, the gradient of time vanishes and says nothing of speed."""


def bounds_of(measure: str) -> tuple[str, str]:
    return measure.replace("_ms", "_low_ms"), measure.replace("_ms", "_high_ms")


COLUMNS = [name for measure in MEASURES for name in (measure, *bounds_of(measure))]
COLUMNS += ["latest_segment", "latest_segment_probability"]


def derived_maps(maps: Mapping[str, Array]) -> dict[str, Array]:
    repolarisation_ms = maps["activation_ms"] + maps["apd90_ms"]
    slowness = gradient_size(maps["points_mm"], maps["activation_ms"])
    found = {
        "repolarisation_ms": repolarisation_ms,
        "conduction_speed_m_per_s": 1 / np.maximum(slowness, 1 / FASTEST_M_PER_S),
        "repolarisation_gradient_ms_per_mm": gradient_size(maps["points_mm"], repolarisation_ms),
    }
    return {name: values.astype(np.float32) for name, values in found.items()}


def gradient_size(points_mm: Array, values: Array) -> Array:
    """Fit a plane through each point's known neighbours. Across a wall that is one point thick, it is level."""
    nearest = KDTree(points_mm).query(points_mm, NEIGHBOURS + 1)[1][:, 1:]
    changes = values[nearest] - values[:, None]
    offsets_mm = (points_mm[nearest] - points_mm[:, None]) * np.isfinite(changes)[..., None]
    slopes = np.linalg.pinv(offsets_mm, rcond=0.15) @ np.nan_to_num(changes)[..., None]
    return np.where(np.isfinite(changes).sum(axis=1) >= 3, np.linalg.norm(slopes, axis=(1, 2)), np.nan)


def measures_of(maps: Mapping[str, Array], timing: Timing, other_timings: list[Timing]) -> dict[str, Any]:
    """`other_timings` show how far the signals' marks may vary. Without draws, the wall's measures get no interval."""
    found: dict[str, Any] = {}
    for name, mark in (("qrs_duration_ms", "qrs_end_ms"), ("qt_ms", "t_end_ms")):
        value, *others = [(getattr(own, mark) or np.nan) - own.qrs_onset_ms for own in (timing, *other_timings)]
        found |= _with_interval(name, value, np.array(others))
    activation_ms, duration_ms, scar = (maps[name][None] for name in ("activation_ms", "apd90_ms", "scar"))
    if "draws/scar" in maps:
        activation_ms = np.vstack([activation_ms, maps["draws/activation_ms"]])
        duration_ms = np.vstack([duration_ms, maps["draws/apd_ms"] + maps["apd90_ms"] - maps["apd_ms"]])
        scar = np.vstack([scar, maps["draws/scar"]])
    activation_ms, in_rv = np.where(scar, np.nan, activation_ms), maps["region"] == RV_FREE_WALL
    lv_ms, rv_ms = _means(activation_ms, np.column_stack([~in_rv, in_rv]) * maps["volume_ml"][:, None]).T
    by_draw = {
        "total_activation_ms": _range(activation_ms),
        "lv_rv_delay_ms": lv_ms - rv_ms,
        "repolarisation_dispersion_ms": _range(activation_ms + duration_ms),
    }
    for name, values in by_draw.items():
        found |= _with_interval(name, values[0], values[1:])
    segments = np.unique(maps["segment"])
    by_segment_ms = _means(activation_ms, (maps["segment"][:, None] == segments) * maps["volume_ml"][:, None])
    latest, *drawn = segments[np.nan_to_num(by_segment_ms, nan=-np.inf).argmax(axis=1)]
    chance = float(np.mean(np.equal(drawn, latest))) if drawn and latest else np.nan
    return found | {"latest_segment": int(latest) or np.nan, "latest_segment_probability": chance}


def _with_interval(name: str, value: float, draws: Array) -> dict[str, float]:
    """The interval is stretched to hold the value, which is of the mean map and so has less range than a draw."""
    known = draws[np.isfinite(draws)]
    low, high = np.quantile(known, NINETY_PERCENT) if len(known) else (np.nan, np.nan)
    return dict(zip((name, *bounds_of(name)), map(float, (value, np.minimum(low, value), np.maximum(high, value)))))


def _range(times_ms: Array) -> Array:
    return np.fmax.reduce(times_ms, axis=1) - np.fmin.reduce(times_ms, axis=1)


def _means(times_ms: Array, weights: Array) -> Array:
    """Return draws × regions, for weights that are points × regions."""
    known = np.isfinite(times_ms) @ weights
    return np.nan_to_num(times_ms) @ weights / np.where(known > 0, known, np.nan)
