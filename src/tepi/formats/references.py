"""Known answers to compare results with: a table that names one NumPy archive per subject."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.formats.reading import read_as
from tepi.formats.tables import plain, read_table

PER_POINT = "activation_ms", "apd_ms", "scar"


@dataclass(frozen=True)
class Reference:
    subject: str
    group: str
    path: Path


def read_references(path: Path) -> list[Reference]:
    table = read_table(path, lambda headings: {"subject", "truth"} <= set(headings), "the columns subject and truth")
    rows = [dict(zip(map(plain, table.header), row)) for row in table.rows]
    for line, row in zip(table.line_numbers, rows):
        if not (row["subject"] and row["truth"]):
            raise InputError(f"{path}, line {line}: subject or truth is empty. Fill it in, or remove the row.")
    if len({row["subject"] for row in rows}) < len(rows):
        raise InputError(f"{path} names a subject twice. Keep one row for each.")
    return [
        Reference(row["subject"], row.get("group") or "all", path.parent / row["truth"].replace("\\", "/"))
        for row in rows
    ]


def read_answer(path: Path) -> dict[str, Array]:
    with read_as(path, "a NumPy archive of numbers", "Save it with numpy.savez."), np.load(path) as archive:
        answer = dict(archive)
    count = len(answer["points"]) if answer.get("points", np.empty(0)).shape[1:] == (3,) else None
    unplaced = [name for name in (*PER_POINT, "points") if name in answer and answer[name].shape[:1] != (count,)]
    if unplaced:
        raise InputError(f"{path}: {some(unplaced)} must have one value for each row of 'points', which is n × 3.")
    return answer
