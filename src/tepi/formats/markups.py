"""3D Slicer's lists of points, .fcsv and .mrk.json. Positions are returned in LPS and in mm."""

import csv
import json
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.mesh import MM_PER_UNIT
from tepi.formats.reading import read_as
from tepi.formats.spaces import LPS, RAS, in_space
from tepi.formats.tables import read_text
from tepi.limits import MOST_TABLE_BYTES

# Older versions of Slicer number the frames, and the oldest, which state none, use RAS.
SPACES = {"LPS": LPS, "RAS": RAS, "1": LPS, "0": RAS}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"
# Since version 4.11 two more cells follow the 14 that are named. The first says whether the point was placed.
FCSV_STATUS_COLUMN, FCSV_PLACED = 14, "2"
NOWHERE = [np.nan] * 3


def read_markups(path: Path) -> tuple[list[str], Array]:
    """Names and positions. A point that was never placed has no finite position."""
    with read_as(path, "3D Slicer's markups", "Save the point list again from Slicer.", MOST_TABLE_BYTES):
        read = _read_fcsv if path.suffix.lower() == ".fcsv" else _read_json
        return read(path, read_text(path))


def _read_fcsv(path: Path, text: str) -> tuple[list[str], Array]:
    lines = [line for line in text.splitlines() if line.strip(" \t,")]
    header = {}
    for line in lines:
        if line.startswith(("#", '"#')):
            key, _, value = line.lstrip('"#').partition("=")
            header[key.strip().casefold()] = value.strip(' ,"')
    columns = [name.strip() for name in header.get("columns", FCSV_COLUMNS).casefold().split(",")]
    names, positions_mm = [], []
    for row in csv.reader(lines):
        if row[0].startswith("#"):
            continue
        names.append(row[columns.index("label")].strip())
        placed = len(row) <= FCSV_STATUS_COLUMN or row[FCSV_STATUS_COLUMN].strip() in (FCSV_PLACED, "")
        positions_mm.append([float(row[columns.index(axis)]) for axis in "xyz"] if placed else NOWHERE)
    return names, _in_lps(path, positions_mm, header.get("coordinatesystem", RAS))


def _read_json(path: Path, text: str) -> tuple[list[str], Array]:
    names, blocks_mm = [], [np.empty((0, 3))]
    for markup in json.loads(text)["markups"]:
        points = markup.get("controlPoints", [])
        names += [str(point.get("label", "")).strip() for point in points]
        positions = [
            point.get("position", NOWHERE) if point.get("positionStatus", "defined") == "defined" else NOWHERE
            for point in points
        ]
        # The unit is a word, or a code with its scheme and meaning.
        unit = markup.get("coordinateUnits", "mm")
        scale = MM_PER_UNIT[unit if isinstance(unit, str) else unit[0]]
        blocks_mm.append(scale * _in_lps(path, positions, markup.get("coordinateSystem", LPS)))
    return names, np.vstack(blocks_mm)


def _in_lps(path: Path, positions: list[list[float]], stated: str) -> Array:
    if stated.upper() not in SPACES:
        raise InputError(f"{path} is in the coordinate system '{stated}'. Save it in LPS or RAS.")
    return in_space(np.array(positions, float).reshape(len(positions), 3), SPACES[stated.upper()], LPS)
