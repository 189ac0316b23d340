"""VTK's lists of cells, which its legacy and XML files share, as blocks of one kind each."""

import numpy as np

from tepi.arrays import Array
from tepi.formats.mesh import Mesh

POLYGON, STRIP, UNUSED = 7, 6, 0
POLYDATA_TYPES = {"verts": UNUSED, "lines": UNUSED, "polys": POLYGON, "strips": STRIP}
"""The lists of a polygonal data set, in the order of its cell data."""
POINTS_AND_LINES = 0, 1, 2, 3, 4, 21, 35, 68, 75
# Each kind's VTK types and its corners in meshio's order. A cell of higher order lists its corners first.
KINDS = [
    ("triangle", (5, 22, 34, 69, 76), [0, 1, 2]),
    ("quad", (9, 23, 28, 70, 77), [0, 1, 2, 3]),
    ("quad", (8,), [0, 1, 3, 2]),
    ("tetra", (10, 24, 71, 78), [0, 1, 2, 3]),
    ("hexahedron", (12, 25, 29, 33, 72, 79), [0, 1, 2, 3, 4, 5, 6, 7]),
    ("hexahedron", (11,), [0, 1, 3, 2, 4, 5, 7, 6]),
    ("wedge", (13, 26, 31, 32, 73, 80), [0, 1, 2, 3, 4, 5]),
    ("pyramid", (14, 27), [0, 1, 2, 3, 4]),
]

CellList = tuple[Array, Array, Array]
"""Each cell's type, each cell's number of corners, and all the corners in a row."""


def vtk_mesh(points: Array, lists: list[CellList], point_data: dict[str, Array], cell_data: dict[str, Array]) -> Mesh:
    """Polygons and strips become triangles. Arrays of the wrong length are passed over."""
    if not lists:
        return Mesh(points, [])
    types, counts, corners = (np.concatenate(parts).astype(np.int64) for parts in zip(*lists))
    if len(types) != len(counts) or (counts < 0).any() or counts.sum() != len(corners):
        raise ValueError("its list of cells is incomplete")
    known = [POLYGON, STRIP, *POINTS_AND_LINES, *(number for _, numbers, _ in KINDS for number in numbers)]
    unknown = np.setdiff1d(types, known).tolist()
    if unknown:
        raise ValueError(f"it has cells of VTK's type {unknown[0]}, which must first be cut into tetrahedra")
    starts = np.cumsum(counts) - counts
    blocks, sources = [], [np.empty(0, int)]
    for kind, numbers, order in KINDS:
        own = np.flatnonzero(np.isin(types, numbers))
        if (counts[own] < len(order)).any():
            raise ValueError(f"a {kind} has too few corners")
        if len(own):
            blocks.append((kind, corners[starts[own, None] + order]))
            sources.append(own)
    for number in (POLYGON, STRIP):
        own = np.flatnonzero((types == number) & (counts >= 3))
        if len(own):
            pieces = counts[own] - 2
            source = np.repeat(own, pieces)
            at = starts[source] + np.arange(len(source)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
            first = at if number == STRIP else starts[source]
            blocks.append(("triangle", corners[np.column_stack([first, at + 1, at + 2])]))
            sources.append(source)
    source = np.concatenate(sources)
    data = {name.casefold(): values[source] for name, values in cell_data.items() if len(values) == len(types)}
    data |= {name.casefold(): values for name, values in point_data.items() if len(values) == len(points)}
    return Mesh(points, blocks, data)
