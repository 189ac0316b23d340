"""The report on one recording."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from tepi.anatomy.segments import SEGMENT_NAMES
from tepi.arrays import Array
from tepi.evaluation.electrophysiology import MEASURES, bounds_of
from tepi.evaluation.regions import infarcted_segments
from tepi.report.agreement import against_references, has_references
from tepi.report.bulls_eye import subject_bulls_eyes
from tepi.report.geometry import result_geometry
from tepi.report.page import packed, write_page
from tepi.report.sites import place_of, ranked_sites
from tepi.report.slices import short_axis_slices
from tepi.report.style import Map, maps_in, scale_for
from tepi.report.traces import action_potentials, recorded_and_predicted
from tepi.report.twelve_leads import is_standard_ecg, standard_ecg
from tepi.report.wall_volume import WallVolume, wall_volume
from tepi.results.folder import SUBJECT_FIGURES
from tepi.results.result import Result
from tepi.settings import flattened

POTENTIAL = Map("Action potential (0 rest, 1 peak)", "inferno", (0, 1))
SHOWN_VERTICES, MOST_FRAME_BYTES = 9000, 1_000_000
# Values travel as bytes. The last level means that there is no value.
LEVELS = 254
LISTED_SITES, POINTS_PER_VERTEX = 10, 4


def figures_for(result: Result, wall: Callable[[], WallVolume] | None = None) -> dict[str, Callable[[], Figure]]:
    """Return a function that draws each figure which this result can have."""
    wall, result = wall or partial(wall_volume, result), result.from_qrs_onset()
    figures = {
        "bulls-eye": partial(subject_bulls_eyes, result) if result.has_segments else None,
        "slices": lambda: short_axis_slices(result, wall()),
        "signals": partial(standard_ecg if is_standard_ecg(result) else recorded_and_predicted, result),
        "action-potentials": partial(action_potentials, result),
        "geometry": partial(result_geometry, result),
        "references": partial(against_references, result) if has_references(result) else None,
    }
    return {name: draw for name, draw in figures.items() if draw}


def write_subject_page(folder: Path, result: Result) -> Path:
    """Write report.html and its figures, and return the page's path."""
    wall = cache(partial(wall_volume, result))
    figures = {name: (SUBJECT_FIGURES[name], draw) for name, draw in figures_for(result, wall).items()}
    segments = infarcted_segments(result["segment"], result["volume_ml"], result["scar"])
    values = {
        "r": result,
        "segments": [f"{number} {SEGMENT_NAMES[number]}" for number in segments],
        "origin": place_of(result, int(np.linalg.norm(result["points_mm"] - result["origin_mm"], axis=1).argmin())),
        "measures": measures_in_words(result),
        "sites": ranked_sites(result)[:LISTED_SITES],
        "standard_ecg": is_standard_ecg(result),
        "notes": result.notes,
        "left_out": result.left_out_leads,
        "compared": {_in_words(name): result[name] for name in result.attributes if name.startswith("reference_")},
        "settings": flattened(result.settings),
        "row": {name: cell for name, cell in result.sheet_row.items() if cell not in (None, []) and cell is not False},
        "heart": _heart_for_viewer(result.from_qrs_onset(), wall()),
    }
    return write_page(folder, "subject.html", figures, values)


def measures_in_words(result: Result) -> dict[str, str]:
    found = {}
    for name, label in MEASURES.items():
        if np.isfinite(result.get(name, np.nan)):
            low, high = (result[bound] for bound in bounds_of(name))
            found[label] = f"{round(result[name])} ms" + (f" ({round(low)} to {round(high)})" if low < high else "")
    if np.isfinite(result.get("latest_segment", np.nan)):
        segment, chance = result["latest_segment"], result["latest_segment_probability"]
        found["Latest segment"] = f"{segment} {SEGMENT_NAMES[segment]}" + (f" ({chance:.0%})" if chance >= 0 else "")
    return found


def _in_words(name: str) -> str:
    if name == "reference_scar_volume_ml":
        return "The reference's scar volume (mL)"
    words = {"tepi": "TEPI", "mri": "MRI", "lv": "LV", "rv": "RV", "sd": "SD", "ms": "(ms)", "mm": "(mm)"}
    text = " ".join(words.get(word, word) for word in name.split("_")[1:])
    return text[0].upper() + text[1:]


def _heart_for_viewer(result: Result, wall: WallVolume) -> dict[str, Any]:
    surface = wall.surface.with_about(SHOWN_VERTICES)
    stride = int(np.ceil(result["potential"].size / MOST_FRAME_BYTES))
    maps = {name: _coded(own, result[name].astype(float)) for name, own in maps_in(result).items()}
    apex_mm, axes = result.frame
    first = ["resynchronised_activation_ms", "pace_map_r"]
    first += ["scar_probability"] if result.scar_status == "found" and "predicted" not in result else []
    return {
        "vertices": _packed(surface.vertices_mm, "<f4"),
        "faces": _packed(surface.faces, "<u2"),
        "vertexPoints": _packed(wall.points.query(surface.vertices_mm, POINTS_PER_VERTEX)[1], "<u2"),
        "pointsPerVertex": POINTS_PER_VERTEX,
        "voxelPoints": _packed(wall.nearest + 1, "<u2"),
        "corner": wall.voxels.corner_mm.tolist(),
        "spacing": wall.voxels.spacing_mm,
        "shape": [int(size) for size in wall.voxels.shape],
        "oriented": result.has_segments,
        "points": len(result["points_mm"]),
        "times": result["time_ms"][::stride].tolist(),
        "maps": maps | {"potential": _coded(POTENTIAL, result["potential"][::stride])},
        "order": [*maps, "potential"],
        "first": next(name for name in (*first, "activation_ms") if name in maps),
        "sites": ((result.get("pacing_sites_mm", np.zeros((0, 3))) - apex_mm) @ axes.T).tolist(),
    }


def _coded(own: Map, values: Array) -> dict[str, Any]:
    norm: Any = scale_for(own, values).norm
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    levels = np.nan_to_num(np.round(LEVELS * np.clip((values - least) / (most - least or 1), 0, 1)), nan=LEVELS + 1)
    colours = [to_hex(colour) for colour in colormaps[own.colours](np.linspace(0, 1, 17))]
    return {
        "label": own.label,
        "least": least,
        "most": most,
        "low": float(norm.vmin),
        "high": float(norm.vmax),
        "colours": colours,
        "levels": _packed(levels, "u1"),
    }


def _packed(values: Array, kind: str) -> str:
    return packed(values.astype(kind).tobytes())
