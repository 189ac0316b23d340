"""Signals as a matrix in a file of named arrays, with their rate, unit and names beside it."""

from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.channels import Channels, Stated
from tepi.formats.numbers import parse_number
from tepi.formats.reading import read_as
from tepi.formats.variables import beside, choose_matrix, read_variables

RATE_FIELDS = "samplefrequency", "sampling_rate_hz", "sampling_rate", "sample_rate", "fs"
NAME_FIELDS = "names", "channel_names", "channels", "labels"


def read_signal_matrix(path: Path, stated: Stated) -> Channels:
    variables = read_variables(path)
    name = choose_matrix(path, variables, stated.variable, "potvals", "Name one in the sheet's signal_variable.")

    def words(*fields: str) -> list[str]:
        found = beside(variables, name, *fields)
        if found is None:
            return []
        return [(word.decode() if isinstance(word, bytes) else str(word)).strip() for word in np.ravel(found)]

    with read_as(path, "signals", f"Check the fields beside {name}: the rate, unit, names and bad leads."):
        names = words(*NAME_FIELDS)
        expected = len(names) if len(names) in variables[name].shape else stated.channels
        values = _samples_by_channels(path, name, variables[name], expected)
        count = values.shape[1]
        units = words("unit", "units") or [""]
        if len(units) != count:
            if len(set(units)) > 1:
                raise ValueError(f"it has {len(units)} units for {count} channels")
            units = units[:1] * count
        rate_hz = None
        if not stated.rate_hz and (rates := words(*RATE_FIELDS)):
            rate_hz = parse_number(rates[0].casefold().removesuffix("hz"))
        # Bad leads count from 1. In `leadinfo`, the lowest bit marks one.
        bad = [int(float(word)) - 1 for word in words("badleads")]
        bad += [index for index, word in enumerate(words("leadinfo")) if int(float(word)) % 2]
    flagged = {index: "marked bad in the file" for index in bad if 0 <= index < count}
    return Channels(values, units, rate_hz, names if len(names) == count else None, flagged=flagged)


def _samples_by_channels(path: Path, name: str, matrix: Array, channels: int | None) -> Array:
    rows, columns = matrix.shape
    if name.endswith("potvals"):
        return matrix.T
    if channels not in matrix.shape:
        return matrix.T if rows < columns else matrix
    if rows == columns:
        raise InputError(f"{path}: {name} is square, so its channels cannot be told from its samples. Drop a sample.")
    return matrix.T if rows == channels else matrix
