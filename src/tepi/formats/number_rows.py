"""Text files of numbers in columns, with no headings."""

from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.tables import read_text


def read_number_rows(path: Path, width: int = 3, skipped: int = 0) -> Array:
    """The numbers after `skipped` columns. A first line with fewer numbers is a header, such as a count."""
    rows = [line.split()[skipped:] for line in read_text(path).splitlines() if line.strip()]
    rows = rows[1:] if rows and len(rows[0]) < width else rows
    try:
        return np.array([row[:width] for row in rows], dtype=float).reshape(len(rows), width)
    except ValueError:
        raise InputError(f"{path}: every line needs {skipped + width} numbers, separated by spaces.") from None
