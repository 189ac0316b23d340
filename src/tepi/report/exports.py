"""A result for other programs: a time series for ParaView, and scar probability on an image's grid."""

import json
from contextlib import chdir
from pathlib import Path

import meshio
import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import Delaunay, KDTree

from tepi.errors import InputError
from tepi.formats.geometry_files import is_image
from tepi.formats.images import read_image, write_like
from tepi.results.files import Stored
from tepi.surface import Surface

FRAME_MS, SURFACE_VERTICES = 2.0, 3000


def export_result(folder: Path, result: Stored, like: Path | None) -> list[str]:
    """What was written, or why not, in words."""
    write_time_series(series := folder / "potential.xdmf", result)
    row = json.loads(result["sheet_row"])
    named = [Path(name) for name in (row.get("reference_scar"), *np.ravel(row["heart"])) if name]
    if result["scar_status"] == "undetermined":
        return [f"Wrote {series}", "The scar is undetermined, so no image of it was written."]
    if not (like := like or next(filter(is_image, named), None)):
        return [f"Wrote {series}", "For scar probability as NIfTI, name an image with --like."]
    write_scar_image(image := folder / "scar_probability.nii.gz", result, like)
    return [f"Wrote {series}", f"Wrote {image}"]


def write_time_series(path: Path, result: Stored) -> None:
    """XDMF, with its numbers in an HDF5 file beside it. Tetrahedra fill the wall, so that it can be cut."""
    wall = _wall(result)
    nodes_mm = np.vstack([result["points_mm"], wall.sample(SURFACE_VERTICES)[0]])
    cells, nearest = Delaunay(nodes_mm).simplices, KDTree(result["points_mm"]).query(nodes_mm)[1]
    stride = max(round(FRAME_MS / (result["time_ms"][1] - result["time_ms"][0])), 1)
    # meshio puts the HDF5 file in the working folder.
    with chdir(path.parent), meshio.xdmf.TimeSeriesWriter(path.name) as series:
        series.write_points_cells(nodes_mm, [("tetra", cells[wall.contains(nodes_mm[cells].mean(axis=1))])])
        for step in range(0, len(result["time_ms"]), stride):
            series.write_data(
                result["time_ms"][step], {n: result[n][step, nearest] for n in ("potential", "potential_sd")}
            )


def write_scar_image(path: Path, result: Stored, like: Path) -> None:
    """0 outside the wall."""
    image, wall = read_image(like), _wall(result)
    corners = apply_affine(np.linalg.inv(image.to_mm), wall.vertices_mm)
    low, high = (np.clip(end, 0, image.labels.shape).astype(int) for end in (corners.min(0), corners.max(0) + 2))
    values, points, covered = np.zeros(image.labels.shape, np.float32), KDTree(result["points_mm"]), False
    for level in range(low[2], high[2]):
        index = np.mgrid[low[0] : high[0], low[1] : high[1], level : level + 1].reshape(3, -1).T
        if len(index) and (inside := wall.contains(centres_mm := apply_affine(image.to_mm, index))).any():
            values[tuple(index[inside].T)], covered = (
                result["scar_probability"][points.query(centres_mm[inside])[1]],
                True,
            )
    if not covered:
        raise InputError(f"{like} does not overlap the wall. Name an image in the heart's frame.")
    write_like(path, values, image)


def _wall(result: Stored) -> Surface:
    return Surface(result["heart/vertices_mm"], result["heart/faces"])
