"""VTK's legacy files of polygons and of unstructured grids, as text or binary, in versions up to 5.1.

meshio does not read the first, and refuses the second for attributes such as colours and text.
"""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from tepi.arrays import Array
from tepi.formats.mesh import Mesh
from tepi.formats.vtk_cells import POLYDATA_TYPES, CellList, vtk_mesh
from tepi.limits import COARSER, MOST_CELLS, MOST_VERTICES, require_at_most

DTYPES = {
    "char": "i1",
    "signed_char": "i1",
    "unsigned_char": "u1",
    "short": "i2",
    "unsigned_short": "u2",
    "int": "i4",
    "unsigned_int": "u4",
    "long": "i8",
    "unsigned_long": "u8",
    "vtkidtype": "i4",
    "float": "f4",
    "double": "f8",
}
LIST_NAMES = {"vertices": "verts", "lines": "lines", "polygons": "polys", "triangle_strips": "strips"}
WIDTHS = {"vectors": 3, "normals": 3, "tensors": 9, "tensors6": 6, "global_ids": 1, "pedigree_ids": 1, "edge_flags": 1}
WORD = re.compile(rb"\S")
TEXT_CHUNK_BYTES = 1 << 22


def read_vtk_legacy(path: Path) -> Mesh:
    file = _File(path)
    points, types = np.empty((0, 3)), np.empty(0)
    lists: dict[str, tuple[Array, Array]] = {}
    data: dict[str, dict[str, Array]] = {"dataset": {}, "point_data": {}, "cell_data": {}}
    section, rows = "dataset", 0
    while words := file.words():
        keyword = words[0].lower()
        if keyword == "points":
            require_at_most(path, int(words[1]), MOST_VERTICES, "vertices", COARSER)
            points = file.values(int(words[1]), words[2], 3).reshape(-1, 3)
        elif keyword == "cells" or keyword in LIST_NAMES:
            require_at_most(path, int(words[1]), MOST_CELLS, "cells", COARSER)
            lists[LIST_NAMES.get(keyword, keyword)] = _cell_list(file, int(words[1]), int(words[2]))
        elif keyword == "cell_types":
            types = file.values(int(words[1]), "int")
        elif keyword in ("point_data", "cell_data"):
            section, rows = keyword, int(words[1])
        elif keyword == "dataset":
            if len(points):
                raise ValueError("it holds several grids, and only one can be used")
        else:
            data[section] |= _attributes(file, words, rows)
    typed: list[CellList] = [(types, *lists["cells"])] if "cells" in lists else []
    for name, cell_type in POLYDATA_TYPES.items():
        if name in lists:
            typed.append((np.full(len(lists[name][0]), cell_type), *lists[name]))
    return vtk_mesh(points, typed, data["point_data"], data["cell_data"])


def _cell_list(file: "_File", count: int, size: int) -> tuple[Array, Array]:
    """Each cell's number of corners, and all the corners in a row."""
    if file.next_is(b"offsets"):
        offsets = file.values(count, file.words()[1])
        return np.diff(offsets), file.values(size, file.words()[1])
    # Before version 5, each cell is its count and then its corners.
    numbers = file.values(size, "int")
    if count and size == count * (numbers[0] + 1) and (numbers[:: numbers[0] + 1] == numbers[0]).all():
        starts = np.arange(count) * (numbers[0] + 1)
    else:
        starts, at = np.empty(count, int), 0
        for index in range(count):
            starts[index] = at
            at += int(numbers[at]) + 1
    return numbers[starts], np.delete(numbers, starts)


def _attributes(file: "_File", words: list[str], rows: int) -> dict[str, Array]:
    """The labels and directions under one keyword. Anything else is stepped over."""
    keyword, colour = words[0].lower(), "unsigned_char" if file.binary else "float"
    if keyword == "field":
        found: dict[str, Array] = {}
        for _ in range(int(words[2])):
            header = file.words()
            if header != ["NULL_ARRAY"]:
                width = int(header[1])
                found |= _usable(header[0], file.values(int(header[2]), header[3], width), width)
        return found
    if keyword == "scalars":
        width = int(words[3]) if len(words) > 3 else 1
        if file.next_is(b"lookup_table"):
            file.words()
        return _usable(words[1], file.values(rows, words[2], width), width)
    if keyword in WIDTHS:
        return _usable(words[1], file.values(rows, words[2], WIDTHS[keyword]), WIDTHS[keyword])
    if keyword == "color_scalars":
        file.values(rows, colour, int(words[2]))
    elif keyword == "lookup_table":
        file.values(int(words[2]), colour, 4)
    elif keyword == "texture_coordinates":
        file.values(rows, words[3], int(words[2]))
    else:
        raise ValueError(f"'{words[0][:30]}' is not one of VTK's keywords")
    return {}


def _usable(name: str, values: Array, width: int) -> dict[str, Array]:
    if width not in (1, 3) or not len(values):
        return {}
    return {unquote(name): values.reshape(-1, 3) if width == 3 else values}


class _File:
    """A place in the file, which moves on as lines and arrays are read."""

    def __init__(self, path: Path) -> None:
        self.content, self.at = path.read_bytes(), 0
        self._line()  # The version.
        self._line()  # The title, which may be empty.
        self.binary = self.words()[0].lower() == "binary"

    def next_is(self, keyword: bytes) -> bool:
        start = WORD.search(self.content, self.at)
        return start is not None and self.content[start.start() : start.start() + len(keyword)].lower() == keyword

    def words(self) -> list[str]:
        """The next line that is not empty, or none at the end of the file."""
        start = WORD.search(self.content, self.at)
        if start is None:
            return []
        self.at = start.start()
        return self._line().decode(errors="replace").split()

    def values(self, rows: int, type_name: str, width: int = 1) -> Array:
        """The next array. One of text or bits is stepped over, and returned empty."""
        type_name, count = type_name.lower(), rows * width
        if not 0 <= count <= 8 * len(self.content):
            raise ValueError("it is cut short")
        values = np.empty(0)
        if type_name in ("string", "utf8_string"):
            for _ in range(count):
                self._skip_string()
        elif type_name == "variant":
            for _ in range(count):
                self.words()
        elif type_name == "bit" and self.binary:
            self.at += (count + 7) // 8
        else:
            dtype = np.dtype("u1" if type_name == "bit" else DTYPES.get(type_name, type_name.removeprefix("vtktype")))
            if self.binary:
                values = np.frombuffer(self.content, dtype.newbyteorder(">"), count, self.at).astype(dtype)
                self.at += values.nbytes
            else:
                values = self._text_numbers(count).astype(dtype)
        if self.next_is(b"metadata"):
            self._skip_metadata(width)
        return values

    def _line(self) -> bytes:
        end = self.content.find(b"\n", self.at) + 1 or len(self.content)
        line, self.at = self.content[self.at : end], end
        return line

    def _skip_metadata(self, width: int) -> None:
        """It ends at an empty line, but a component with no name leaves one too."""
        self.words()
        while line := self._line().strip():
            if line.lower() == b"component_names":
                for _ in range(width):
                    self._line()

    def _skip_string(self) -> None:
        if not self.binary:
            self._line()
            return
        # The top two bits say how many bytes hold the length.
        width = (8, 4, 2, 1)[self.content[self.at] >> 6]
        length = int.from_bytes(self.content[self.at : self.at + width], "big") & ((1 << (8 * width - 2)) - 1)
        self.at += width + length

    def _text_numbers(self, count: int) -> Array:
        parts = [np.empty(0)]
        while count:
            end = self.content.find(b"\n", self.at + min(30 * count, TEXT_CHUNK_BYTES)) + 1 or len(self.content)
            if end <= self.at:
                raise ValueError("it is cut short")
            words = self.content[self.at : end].split(maxsplit=count)
            self.at = end - len(words.pop()) if len(words) > count else end
            parts.append(np.array(words, float))
            count -= len(words)
        return np.concatenate(parts)
