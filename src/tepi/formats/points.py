"""Values at positions: electrodes, landmarks, fibres and measured maps."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.formats import variables as named
from tepi.formats.markups import read_markups
from tepi.formats.mesh import MM_PER_UNIT
from tepi.formats.number_rows import read_number_rows
from tepi.formats.spaces import MARKUPS_SUFFIXES
from tepi.formats.tables import Table, plain, read_table
from tepi.limits import MOST_CHANNELS, require_at_most

SITES = ("body", "epi", "endo")


@dataclass(frozen=True)
class NamedPoints:
    names: list[str]
    positions_mm: Array
    sites: list[str]
    """One of SITES, or empty where the file does not say."""


def read_points(path: Path, length_unit: str = "mm") -> NamedPoints:
    """Read a table of name, x, y and z, 3D Slicer's markups, or a bare list of points, which are named 1, 2, ..."""
    suffix = path.suffix.lower()
    if suffix in MARKUPS_SUFFIXES:
        names, positions = read_markups(path)
        sites = [""] * len(names)
    elif suffix in (".pts", ".elec", *named.SUFFIXES):
        rows = (
            _read_matrix(path) if suffix in named.SUFFIXES else read_number_rows(path, skipped=int(suffix == ".elec"))
        )
        positions = MM_PER_UNIT[length_unit] * rows
        names, sites = [str(index + 1) for index in range(len(positions))], [""] * len(positions)
    else:
        table, positions = _read_placed_table(path, length_unit, ["name"])
        headings = [plain(heading) for heading in table.header]
        names = table.column(headings.index("name"))
        sites = [site.casefold() for site in table.column(headings.index("site"))] if "site" in headings else []
        sites = sites or [""] * len(names)
    require_at_most(path, len(names), MOST_CHANNELS, "points", "List only the electrodes that were recorded.")
    unplaced = [name for name, position in zip(names, positions) if not np.all(np.abs(position) < 1e9)]
    if unplaced:
        raise InputError(f"{path}: no position for {some(unplaced)}. Fill in x, y and z, or remove the row.")
    repeated = [name for name, count in Counter(map(plain, names)).items() if count > 1 or not name]
    if repeated:
        raise InputError(f"{path}: names are empty or repeated ({some(map(repr, repeated))}). Give each row its own.")
    unknown = set(sites) - {*SITES, ""}
    if unknown:
        raise InputError(f"{path}: unknown site {some(sorted(unknown))}. Use {', '.join(SITES)}.")
    if not names:
        raise InputError(f"{path} holds no points. Add a line for each.")
    return NamedPoints(names, positions, sites)


def read_placed_values(path: Path, length_unit: str, columns: list[str]) -> tuple[Array, Array]:
    """Return positions in mm, and values as rows × columns. Rows with an empty cell are passed over."""
    table, positions_mm = _read_placed_table(path, length_unit, columns)
    values = table.numbers([[plain(heading) for heading in table.header].index(column) for column in columns])
    whole = np.isfinite(np.hstack([positions_mm, values])).all(axis=1)
    if not whole.any():
        raise InputError(f"{path} has no row with all of x, y, z and {', '.join(columns)}. Fill them in.")
    return positions_mm[whole], values[whole]


def _read_matrix(path: Path) -> Array:
    variables = named.read_variables(path)
    variables = {
        name: value for name, value in variables.items() if not name.endswith(("fac", "face", "faces", "cells"))
    }
    rows = variables[named.choose_matrix(path, variables, None, "pts", "Save the positions by themselves.")]
    if 3 not in rows.shape:
        raise InputError(f"{path} holds a {len(rows)} × {rows.shape[1]} matrix. Positions need three coordinates each.")
    return np.array(rows if rows.shape[1] == 3 else rows.T, float)


def _read_placed_table(path: Path, length_unit: str, columns: list[str]) -> tuple[Table, Array]:
    # A unit in the heading, as in "x (cm)", outranks the sheet's.
    suffixes = {"": length_unit} | {form.format(unit): unit for unit in MM_PER_UNIT for form in ("_{}", "_[{}]")}

    def suffix_of(headings: list[str]) -> str | None:
        return next((s for s in suffixes if {*columns, f"x{s}", f"y{s}", f"z{s}"} <= set(headings)), None)

    expected = f"the columns {', '.join(columns)}, x, y and z"
    table = read_table(path, lambda headings: suffix_of(headings) is not None, expected)
    headings = [plain(heading) for heading in table.header]
    suffix = suffix_of(headings) or ""
    return table, table.numbers([headings.index(axis + suffix) for axis in "xyz"]) * MM_PER_UNIT[suffixes[suffix]]
