"""The patient's frame that a file states: LPS, as in DICOM and 3D Slicer, or RAS, as in NIfTI.

The two differ by half a turn about the axis from foot to head.
"""

import re
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.formats.geometry_files import NIFTI_ENDINGS, NRRD_ENDINGS, head_of

LPS, RAS = "LPS", "RAS"
HALF_TURN = np.array([-1.0, -1.0, 1.0])
MARKUPS_SUFFIXES = ".fcsv", ".json"


def stated_space(path: Path) -> str | None:
    """The frame of the coordinates that this file's reader returns, if the file states one."""
    name = path.name.lower()
    if name.endswith(NIFTI_ENDINGS):
        return RAS
    if name.endswith(MARKUPS_SUFFIXES):
        return LPS
    head = head_of(path)
    if name.endswith(NRRD_ENDINGS):
        return LPS if re.search(rb"(?im)^space: *(left|right|lps|ras|las)", head) else None
    if name.endswith((".vtp", ".vtu")):
        from tepi.formats.vtk_xml import field_text

        head = b"SPACE=" + field_text(path, "SPACE") if b'Name="SPACE"' in head else b""
    # 3D Slicer writes this in the comment of an STL, PLY, OBJ or legacy VTK file.
    stated = re.search(rb"SPACE=(LPS|RAS)", head)
    return stated[1].decode() if stated else None


def in_space(coordinates: Array, given: str | None, wanted: str | None) -> Array:
    """Points or directions in the wanted frame. They are left as they are if either frame is unknown."""
    return coordinates * HALF_TURN if given and wanted and given != wanted else coordinates
