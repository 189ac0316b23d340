"""Named positions: electrodes and landmarks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.formats.meshes import MM_PER_UNIT, read_number_rows
from tepi.formats.tables import plain, read_table

SITES = ("body", "epi", "endo")


@dataclass(frozen=True)
class NamedPoints:
    names: list[str]
    positions_mm: Array
    sites: list[str]
    """One of SITES, or empty where the file does not say."""


def read_points(path: Path, length_unit: str = "mm") -> NamedPoints:
    """A table of name, x, y, z, or a bare `.pts` list, whose points are named 1, 2, ..."""
    if path.suffix.lower() == ".pts":
        positions = read_number_rows(path) * MM_PER_UNIT[length_unit]
        names, sites = [str(index + 1) for index in range(len(positions))], [""] * len(positions)
    else:
        names, positions, sites = _read_point_table(path, length_unit)
    if unplaced := [name for name, position in zip(names, positions) if not np.isfinite(position).all()]:
        raise InputError(f"{path}: no position for {some(unplaced)}. Fill in x, y and z, or remove the row.")
    if repeated := [name for name, count in Counter(map(plain, names)).items() if count > 1 or not name]:
        raise InputError(f"{path}: names are empty or repeated ({some(map(repr, repeated))}). Give each row its own.")
    if unknown := set(sites) - {*SITES, ""}:
        raise InputError(f"{path}: unknown site {some(sorted(unknown))}. Use {', '.join(SITES)}.")
    return NamedPoints(names, positions, sites)


def _read_point_table(path: Path, length_unit: str) -> tuple[list[str], Array, list[str]]:
    # A unit in the heading, as in "x (cm)", outranks the sheet's.
    suffixes = {"": length_unit} | {f"_{unit}": unit for unit in MM_PER_UNIT}

    def suffix_of(headings: list[str]) -> str | None:
        return next((s for s in suffixes if {"name", f"x{s}", f"y{s}", f"z{s}"} <= set(headings)), None)

    table = read_table(path, lambda headings: suffix_of(headings) is not None, "the columns name, x, y and z")
    headings = [plain(heading) for heading in table.header]
    suffix = suffix_of(headings) or ""
    positions = table.numbers([headings.index(axis + suffix) for axis in "xyz"]) * MM_PER_UNIT[suffixes[suffix]]
    sites = table.column(headings.index("site")) if "site" in headings else [""] * len(positions)
    return table.column(headings.index("name")), positions, [site.casefold() for site in sites]
