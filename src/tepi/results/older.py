"""All that is known of how earlier versions' results differ from today's.

TEPI 0.1 stored no axes, notes or cycles. Both 0.1 and 0.2.0 stored the whole of the sheet's row, with absolute paths.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.results.image_grid import ImageGrid, first_image

PATH_COLUMNS = (
    "heart",
    "electrodes",
    "signals",
    "lungs",
    "torso",
    "landmarks",
    "fibres",
    "transfer_matrix",
    "registration",
    "reference_scar",
    "reference_voltage",
    "reference_activation",
)
PASSED_THROUGH = "extra"
IDENTIFYING_COLUMNS = (*PATH_COLUMNS, PASSED_THROUGH)


def without_identifiers(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the paths and passed-through columns from the sheet's row, and the files' names from the notes."""
    row = _row(attributes)
    cleaned = dict(attributes)
    if not set(row) & set(IDENTIFYING_COLUMNS):
        return cleaned
    cleaned["sheet_row"] = json.dumps({name: cell for name, cell in row.items() if name not in IDENTIFYING_COLUMNS})
    if "notes" in attributes:
        paths = _paths(row, PATH_COLUMNS)
        cleaned["notes"] = json.dumps([without_file_names(note, paths) for note in json.loads(attributes["notes"])])
    return cleaned


def for_saving(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the identifiers, and keep the grid of an image that the row named, if that can still be read."""
    cleaned = without_identifiers(attributes)
    image = named_image(attributes)
    if image:
        with suppress(InputError):
            cleaned["image_grid"] = ImageGrid.of(image).to_json()
    return cleaned


def without_file_names(note: str, paths: Iterable[str]) -> str:
    """Reword a note that begins with the name of one of these files."""
    # This class splits at either kind of slash.
    names = [re.escape(PureWindowsPath(path).name) for path in paths]
    return re.sub(rf"^({'|'.join(names)}) (?=has )", "An input file ", note) if names else note


def named_image(attributes: Mapping[str, Any]) -> Path | None:
    """Return the image that an export took its grid from before results held that grid, if it is still there."""
    image = first_image(map(Path, _paths(_row(attributes), ("reference_scar", "heart"))))
    # A result may have come from another machine, or another user.
    return image if image and os.access(image, os.R_OK) else None


def is_filtered_without_cycles(result: Mapping[str, Any]) -> bool:
    """Say whether this is from one of 0.1's filters, which are known only by what they lack."""
    return "heart/axes" not in result and "draws/scar" not in result


def frame_from_surface(result: Mapping[str, Any]) -> tuple[Array, Array]:
    """Find the apex and the axes again."""
    from tepi.anatomy.heart import find_ventricles
    from tepi.surface import Surface

    _, ventricles, _ = find_ventricles(Surface(result["heart/vertices_mm"], result["heart/faces"]), None)
    return ventricles.frame.apex_mm, ventricles.frame.axes


def _row(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(attributes.get("sheet_row", "{}"))


def _paths(row: Mapping[str, Any], columns: Iterable[str]) -> list[str]:
    paths: list[str] = []
    for column in columns:
        cell = row.get(column) or []
        paths += [cell] if isinstance(cell, str) else cell
    return paths
