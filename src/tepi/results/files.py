"""A result's files: posterior.h5, a sweep's summary.h5, and the point cloud for ParaView."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.atomic import new_hdf5, written_whole
from tepi.formats.ownership import XML_MARK, require_replaceable
from tepi.formats.reading import read_as
from tepi.results import older
from tepi.results.folder import POSTERIOR
from tepi.results.result import Result
from tepi.results.tables import write_table

__all__ = [
    "read_attributes",
    "read_result",
    "read_summary",
    "write_mesh",
    "write_point_cloud",
    "write_result",
    "write_summary",
    "write_table",
]

FORMAT_VERSION = 1
COMPRESS_FROM_BYTES = 10_000
# Datasets whose names begin so are time series, draws or surfaces.
BULKY = "potential", "draws/", "heart/", "torso/", "leads/recorded", "leads/predicted", "model/"
MAPS = (
    "volume_ml",
    "segment",
    "layer",
    "region",
    "depth",
    "fibres",
    "visibility",
    "infarct_metric",
    "activation_ms",
    "activation_sd_ms",
    "apd_ms",
    "apd90_ms",
    "repolarisation_ms",
    "conduction_speed_m_per_s",
    "repolarisation_gradient_ms_per_mm",
    "resynchronised_activation_ms",
    "pace_map_r",
    "scar",
    "scar_probability",
    "scar_core",
    "excitability",
    "conductivity",
    "viability",
)


def write_result(path: Path, result: Result) -> None:
    """Write everything but the identifiers that a result of an earlier version holds."""
    require_replaceable(path)
    with new_hdf5(path) as file:
        file.attrs.update(older.for_saving(result.attributes), format_version=FORMAT_VERSION)
        for name, values in result.datasets.items():
            if values.nbytes > COMPRESS_FROM_BYTES:
                file.create_dataset(name, data=values, compression="gzip", compression_opts=4, shuffle=True)
            else:
                file.create_dataset(name, data=values)


def write_summary(path: Path, result: Result) -> None:
    """Write the result without its time series, draws and surfaces."""
    light = {name: values for name, values in result.datasets.items() if not name.startswith(BULKY)}
    write_result(path, Result(light, result.attributes))


def write_point_cloud(path: Path, result: Mapping[str, Any]) -> None:
    """Write every map as a VTU file."""
    points_mm, maps = result["points_mm"], {name: result[name] for name in MAPS if name in result}
    write_mesh(path, points_mm, [("vertex", np.arange(len(points_mm))[:, None])], maps)


def write_mesh(path: Path, points: Array, cells: list[tuple[str, Array]], maps: dict[str, Array]) -> None:
    import meshio

    require_replaceable(path)
    point_data = {name: values.astype(np.uint8) if values.dtype == bool else values for name, values in maps.items()}
    mesh = meshio.Mesh(points, list(cells), point_data)
    with written_whole(path) as partial:
        mesh.write(partial, "vtu")
        partial.write_bytes(partial.read_bytes().replace(b"<UnstructuredGrid", XML_MARK + b"\n<UnstructuredGrid", 1))


def result_file(path: Path) -> Path:
    """Return the file itself, or the posterior.h5 in a folder."""
    return path / POSTERIOR if path.is_dir() else path


def read_result(path: Path) -> Result:
    """Read every dataset and attribute of a result's file, or of the posterior.h5 in a folder."""
    return _read(path, skipped=())


def read_summary(path: Path) -> Result:
    """Read a result without its time series, draws and surfaces, which are nearly all of its size."""
    return _read(path, skipped=BULKY)


def read_attributes(path: Path) -> dict[str, Any]:
    """Read only the single values. A missing or damaged file raises OSError."""
    with h5py.File(result_file(path), "r", locking=False) as file:
        return dict(file.attrs)


def _read(path: Path, skipped: tuple[str, ...]) -> Result:
    datasets = {}

    def keep(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not name.startswith(skipped):
            datasets[name] = item.asstr()[()] if item.dtype == object else item[()]

    with _opened(result_file(path)) as file:
        file.visititems(keep)
        return Result(datasets, dict(file.attrs))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    with (
        read_as(path, "a TEPI result", "Name a subject's folder.", sys.maxsize),
        h5py.File(path, "r", locking=False) as file,
    ):
        version = file.attrs["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which is newer than this TEPI. Upgrade it.")
        yield file
