"""The user's own transfer matrix."""

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats import variables as named
from tepi.formats.reading import read_as
from tepi.formats.tables import read_text
from tepi.inputs.sheet import Subject


def read_transfer(subject: Subject, electrodes: int, vertices: int) -> Array | None:
    """Return the matrix as electrodes × the heart file's vertices."""
    path = subject.transfer_matrix
    if not path:
        return None
    if path.suffix.lower() in named.SUFFIXES:
        variables = named.read_variables(path)
        matrix = variables[named.choose_matrix(path, variables, None, "transfer", "Name the one you mean 'transfer'.")]
    else:
        with read_as(path, "a matrix", "Save it as numbers alone, separated by commas or spaces."):
            text = read_text(path)
            matrix = np.loadtxt(text.splitlines(), delimiter="," if "," in text else None, ndmin=2)
    if sorted(matrix.shape) != sorted((electrodes, vertices)) or not np.isfinite(matrix).all() or not np.ptp(matrix):
        raise InputError(
            f"{path} is {len(matrix)} × {matrix.shape[1]}. It needs finite numbers, with a row for each of the "
            f"{electrodes} electrodes and a column for each of the {vertices} vertices of {subject.heart[0].name}."
        )
    return np.array(matrix if len(matrix) == electrodes else matrix.T, float)
