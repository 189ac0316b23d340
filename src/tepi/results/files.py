"""The files that users keep: posterior.h5, the ParaView file and tables."""

import csv
import io
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.atomic import new_hdf5, write_text, written_whole
from tepi.formats.reading import read_as

Stored = dict[str, Any]
"""A result's datasets and attributes, by name."""
FORMAT_VERSION = 1
COMPRESS_FROM_BYTES = 100_000
MAPS = (
    *("volume_ml", "segment", "layer", "region", "depth", "fibres", "visibility", "infarct_metric"),
    *("activation_ms", "activation_sd_ms", "apd_ms", "scar", "scar_probability", "scar_core"),
    *("excitability", "conductivity"),
)


def write_posterior(path: Path, datasets: dict[str, Array], attributes: dict[str, Any]) -> None:
    with new_hdf5(path) as file:
        file.attrs.update(attributes, format_version=FORMAT_VERSION)
        for name, values in datasets.items():
            packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
            file.create_dataset(name, data=values, **(packing if values.nbytes > COMPRESS_FROM_BYTES else {}))


def read_attributes(path: Path) -> dict[str, Any]:
    with h5py.File(path, "r", locking=False) as file:
        return dict(file.attrs)


def read_result(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Every dataset and attribute of a posterior.h5, or of the one in a folder."""
    path, datasets = path / "posterior.h5" if path.is_dir() else path, {}

    def keep(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            datasets[name] = (item.asstr() if item.dtype == object else item)[()]

    with (
        read_as(path, "a TEPI result", "Name a subject's folder.", sys.maxsize),
        h5py.File(path, "r", locking=False) as file,
    ):
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which is newer than this TEPI. Upgrade it.")
        file.visititems(keep)
        return datasets, dict(file.attrs)


def read_maps(path: Path) -> Stored:
    """The attributes, and the datasets that hold one value or position per point."""
    with h5py.File(path, "r", locking=False) as file:
        maps = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        return dict(file.attrs) | {name: item[()] for name, item in maps.items() if not name.startswith("potential")}


def write_point_cloud(path: Path, datasets: dict[str, Array]) -> None:
    """Every map."""
    import meshio

    points_mm = datasets["points_mm"]
    maps = {name: values for name, values in datasets.items() if name in MAPS}
    cells = [("vertex", np.arange(len(points_mm))[:, None])]
    point_data = {name: values.astype(np.uint8) if values.dtype == bool else values for name, values in maps.items()}
    with written_whole(path) as partial:
        meshio.Mesh(points_mm, cells, point_data=point_data).write(partial)


def write_table(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    text = str(value)
    try:
        float(text)
    except ValueError:
        # A spreadsheet would run such a cell as a formula.
        return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
    return text
