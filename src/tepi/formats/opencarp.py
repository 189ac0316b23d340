"""openCARP's text files: points in micrometres, elements that count from 0, and a fibre for each element."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tepi.errors import InputError
from tepi.formats.geometry_files import beside
from tepi.formats.mesh import Mesh, with_matched_ends
from tepi.formats.number_rows import read_number_rows
from tepi.formats.tables import read_text

ELEMENTS = {
    "Tt": ("tetra", 4),
    "Hx": ("hexahedron", 8),
    "Pr": ("wedge", 6),
    "Py": ("pyramid", 5),
    "Tr": ("triangle", 3),
    "Qd": ("quad", 4),
    "Ln": ("line", 2),
}


def read_opencarp(path: Path) -> Mesh:
    """`path` is any one of the .pts, .elem and .lon files."""
    elements, fibre_file = beside(path, ".elem"), beside(path, ".lon")
    vertices = read_number_rows(beside(path, ".pts"))
    count, *lines = (line for line in read_text(elements).splitlines() if line.strip())
    rows = defaultdict(list)
    for index, line in enumerate(lines):
        rows[line.split(None, 1)[0]].append(index)
    if int(count) != len(lines) or set(rows) - set(ELEMENTS):
        raise InputError(f"{elements} needs a count, then that many lines of the elements {', '.join(ELEMENTS)}.")
    cells, tags = [], []
    for code, own in rows.items():
        kind, size = ELEMENTS[code]
        # The tag after the corners is optional, and 0 where it is left out.
        numbers = np.loadtxt([f"{lines[n]} 0" for n in own], int, usecols=range(1, size + 2), ndmin=2)
        corners = numbers[:, :size]
        cells.append((kind, with_matched_ends(vertices, corners) if code in ("Hx", "Pr") else corners))
        tags.append(numbers[:, size])
    data = {"tag": np.concatenate(tags)}
    if fibre_file.exists():
        fibres = read_number_rows(fibre_file)
        if len(fibres) != len(lines):
            raise InputError(f"{fibre_file} has {len(fibres)} fibres for {len(lines)} elements. Export them together.")
        data["fibres"] = fibres[np.concatenate(list(rows.values()))]
    return Mesh(vertices, cells, data, "um")
