"""What a result says of its inputs. People share results, so that is no path, file name or column of the user's own."""

import json
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

from tepi.arrays import Array
from tepi.results.image_grid import ImageGrid, first_image, space_that_fits
from tepi.results.older import IDENTIFYING_COLUMNS

if TYPE_CHECKING:
    from tepi.inputs.sheet import Subject

LIBRARIES = "NumPy", "SciPy", "Numba", "scikit-learn", "Snakemake"


def provenance(
    subject: "Subject", checksums: dict[str, str], points_mm: Array | None = None, image_space: str | None = None
) -> dict[str, Any]:
    """Return the attributes that say what a result was made from.

    `checksums` must be labelled by column, as `Subject.checksums` labels them, and not by file name. The wall's
    points, and the frame (RAS or LPS) in which images are known to line up with them, let an export place the scar.
    """
    private = {*IDENTIFYING_COLUMNS, "patient", "fit_group"} | {column for column, cell in subject if _holds_path(cell)}
    attributes = {
        "subject": subject.subject,
        "sheet_row": subject.model_dump_json(exclude=private),
        "input_checksums": json.dumps(checksums),
        "library_versions": json.dumps({"Python": python_version()} | {name: version(name) for name in LIBRARIES}),
    }
    image = first_image([subject.reference_scar, subject.known_scar, *subject.heart])
    if image:
        attributes["image_grid"] = ImageGrid.of(image).to_json()
        if points_mm is not None:
            labels = (
                subject.scar_labels if image in (subject.reference_scar, subject.known_scar) else subject.wall_labels
            )
            image_space = space_that_fits(image, labels, points_mm) or image_space
    if image_space:
        attributes["image_space"] = image_space
    return attributes


def _holds_path(cell: Any) -> bool:
    return any(map(_holds_path, cell)) if isinstance(cell, list | tuple) else isinstance(cell, Path)
