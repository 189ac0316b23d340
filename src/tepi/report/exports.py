"""A result for other programs: a time series for ParaView, and scar probability on an image's grid."""

import hashlib
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import h5py
import meshio
import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import Delaunay, KDTree

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.atomic import write_together
from tepi.formats.ownership import MARK, image_description, kind_of, require_replaceable
from tepi.results import older
from tepi.results.files import read_result, result_file
from tepi.results.folder import EXPORTS, SCAR_IMAGE, TIME_SERIES, TIME_SERIES_DATA
from tepi.results.image_grid import ImageGrid, compressed_nifti
from tepi.results.result import Result
from tepi.surface import Surface

FRAME_MS, SURFACE_VERTICES = 2.0, 3000
IMAGE_MARK = f"{MARK}: scar probability"


def export_result(path: Path, like: Path | None) -> list[str]:
    """Export the result in this file or folder beside itself, and say what was written, or why not."""
    source = result_file(path)
    folder, result = source.parent, read_result(source)
    if "potential" not in result:
        raise InputError(f"{source} is a sweep's summary, with no time series. Sweep again with --keep-posteriors.")
    like = like or older.named_image(result.attributes)
    with_image = result.is_decided and bool(like or "image_grid" in result)
    written = [TIME_SERIES_DATA, TIME_SERIES, SCAR_IMAGE] if with_image else [TIME_SERIES_DATA, TIME_SERIES]
    image = folder / SCAR_IMAGE
    image_is_stale = kind_of(image) == "scar image" and image_description(image) != _description(result)
    # What is replaced is deleted first, so that a kill cannot leave old and new files that seem to belong together.
    removed = [name for name in EXPORTS if name in written or (name == SCAR_IMAGE and image_is_stale)]
    for name in removed:
        _require_not_a_source(folder / name, [source, like] if like else [source])
        require_replaceable(folder / name, kind=EXPORTS[name])

    contents = {}
    if with_image:
        grid = ImageGrid.of(like) if like else ImageGrid.from_json(result["image_grid"])
        values = _scar_on_grid(result, grid, str(like or "The image that the sheet named"))
        contents[SCAR_IMAGE] = compressed_nifti(values, grid.placement, _description(result))
    contents[TIME_SERIES], contents[TIME_SERIES_DATA] = _time_series(result)
    write_together({folder / name: contents[name] for name in written}, stale=[folder / name for name in removed])

    lines = [f"Wrote {folder / TIME_SERIES}"]
    if with_image:
        lines.append(f"Wrote {image}")
    elif result.is_decided:
        lines.append("For scar probability as NIfTI, name an image with --like.")
    else:
        lines.append("The scar is undetermined, so no image of it was written.")
    if image_is_stale and not with_image:
        lines.append(f"Removed {image}, which was of an earlier result.")
    return lines


def _require_not_a_source(target: Path, sources: list[Path]) -> None:
    for source in sources:
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{source} is read by this export, which would replace it. Give it another name.")


def _description(result: Result) -> str:
    """Mark an image as TEPI's, and as being of this verdict, so that a later export can tell whether it is stale."""
    digest = hashlib.sha256(result.scar_status.encode())
    digest.update(result["points_mm"].tobytes() + result["scar_probability"].tobytes())
    return f"{IMAGE_MARK} {digest.hexdigest()[:12]}"


def _time_series(result: Result) -> tuple[bytes, bytes]:
    """Return the XDMF file, and the HDF5 file with its numbers. Tetrahedra fill the wall, so that it can be cut."""
    wall, time_ms = _wall(result), result["time_ms"]
    nodes_mm = np.vstack([result["points_mm"], wall.sample(SURFACE_VERTICES)[0]])
    cells = Delaunay(nodes_mm).simplices
    cells = cells[wall.contains(nodes_mm[cells].mean(axis=1))]
    _, nearest = KDTree(result["points_mm"]).query(nodes_mm)
    stride = max(round(FRAME_MS / (time_ms[1] - time_ms[0])), 1)
    numbers = BytesIO()
    # Left to itself, meshio opens its HDF5 file on the disk, where HDF5 crashes if the disk fills.
    with h5py.File(numbers, "w") as file:
        file.attrs["creator"] = MARK
        series = meshio.xdmf.TimeSeriesWriter(TIME_SERIES)
        series.h5_file, series.h5_filename = file, TIME_SERIES_DATA
        series.write_points_cells(nodes_mm, [("tetra", cells)])
        for step in range(0, len(time_ms), stride):
            fields = {name: result[name][step, nearest] for name in ("potential", "potential_sd")}
            series.write_data(time_ms[step], fields)
    series.xdmf_file.insert(0, ElementTree.Comment(MARK))
    return ElementTree.tostring(series.xdmf_file), numbers.getvalue()


def _scar_on_grid(result: Result, grid: ImageGrid, image_name: str) -> Array:
    """Sample the scar's probability at each voxel's centre. It is 0 outside the wall."""
    wall, points = _wall(result), KDTree(result["points_mm"])
    to_mm = grid.to_space(result.get("image_space"))
    corners = apply_affine(np.linalg.inv(to_mm), wall.vertices_mm)
    low = np.clip(corners.min(axis=0), 0, grid.shape).astype(int)
    high = np.clip(corners.max(axis=0) + 2, 0, grid.shape).astype(int)
    values, covered = np.zeros(grid.shape, np.float32), False
    for level in range(low[2], high[2]):
        index = np.mgrid[low[0] : high[0], low[1] : high[1], level : level + 1].reshape(3, -1).T
        if not len(index):
            break
        centres_mm = apply_affine(to_mm, index)
        inside = wall.contains(centres_mm)
        if inside.any():
            _, nearest = points.query(centres_mm[inside])
            values[tuple(index[inside].T)] = result["scar_probability"][nearest]
            covered = True
    if not covered:
        raise InputError(f"{image_name} does not overlap the wall. Name an image in the heart's frame.")
    return values


def _wall(result: Result) -> Surface:
    return Surface(result["heart/vertices_mm"], result["heart/faces"])
