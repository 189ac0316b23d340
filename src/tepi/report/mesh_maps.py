"""A result's maps on the user's own mesh."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.mesh import MM_PER_UNIT
from tepi.formats.meshes import read_mesh
from tepi.results.files import MAPS, read_summary, result_file, write_mesh
from tepi.results.folder import MESH_MAPS
from tepi.results.result import Result

NEIGHBOURS = 4
FARTHEST_IN_SPACINGS = 2.5
"""Beyond this a vertex is no part of the ventricles, and has no value."""
LEAST_COVERED_SHARE, LEAST_FILLED_SHARE = 0.3, 0.2
OF_SCAR = "scar", "scar_probability", "scar_core"


def interpolated(result: Result, values: Array, places_mm: Array) -> Array:
    """Average by inverse squared distance. A label, or a gap, is that of the nearest point."""
    apart_mm, nearest = KDTree(result["points_mm"]).query(places_mm, NEIGHBOURS)
    return _blended(values, apart_mm, nearest)


def _blended(values: Array, apart_mm: Array, nearest: Array) -> Array:
    if values.dtype.kind != "f" or values.ndim > 1:
        return values[nearest[:, 0]]
    weights = np.isfinite(values[nearest]) / (apart_mm**2 + 0.01)
    mean = np.sum(weights * np.nan_to_num(values[nearest]), axis=1) / (weights.sum(axis=1) + 1e-30)
    return np.where(weights[:, 0] > 0, mean, np.nan)


def export_mesh_maps(path: Path, mesh_file: Path) -> str:
    """The mesh keeps its unit and the order of its vertices. Times count from the QRS onset."""
    source, target = result_file(path), result_file(path).with_name(MESH_MAPS)
    result, mesh = read_summary(source).from_qrs_onset(), read_mesh(mesh_file)
    vertices_mm = MM_PER_UNIT[mesh.unit or result.sheet_row.get("length_unit", "mm")] * mesh.vertices
    points_mm = result["points_mm"]
    reach_mm = FARTHEST_IN_SPACINGS * np.cbrt(1000 * result["volume_ml"].mean())
    apart_mm, nearest = KDTree(points_mm).query(vertices_mm, NEIGHBOURS)
    on_wall = apart_mm[:, 0] < reach_mm
    spread = np.std(vertices_mm[on_wall], axis=0).max() / np.std(points_mm, axis=0).max() if on_wall.any() else 0
    if on_wall.mean() < LEAST_COVERED_SHARE or spread < LEAST_FILLED_SHARE:
        raise InputError(
            f"{mesh_file} does not lie on the wall of {result.subject}. Give it in the heart file's frame and unit."
        )
    names = [name for name in MAPS if name in result and name != "volume_ml"]
    maps = {"on_wall": on_wall}
    for name in names if result.is_decided else [name for name in names if name not in OF_SCAR]:
        values = _blended(result[name], apart_mm, nearest)
        values[~on_wall] = np.nan if values.dtype.kind == "f" else 0
        maps[name] = values
    cells = mesh.cells or [("vertex", np.arange(len(vertices_mm))[:, None])]
    write_mesh(target, mesh.vertices, cells, maps)
    return f"Wrote {target}, with values at {on_wall.sum():,} of {len(on_wall):,} vertices"
