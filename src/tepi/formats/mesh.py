"""A mesh as a file holds it, in the file's own unit."""

from dataclasses import dataclass, field, replace

import numpy as np

from tepi.arrays import Array

MM_PER_UNIT = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1000.0}
# Each kind of cell's faces, by meshio's name and corner order. A quadratic cell lists its corners first.
FACES: dict[str, list[tuple[int, ...]]] = {
    "tetra": [(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)],
    "hexahedron": [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
    "wedge": [(0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "pyramid": [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
}


@dataclass(frozen=True)
class Mesh:
    vertices: Array
    cells: list[tuple[str, Array]]
    data: dict[str, Array] = field(default_factory=dict)
    """By name in lower case, with a row for each vertex or for each cell."""
    unit: str | None = None
    """Where the format fixes it."""

    @property
    def is_volume(self) -> bool:
        return any(_kind(name) in FACES for name, _ in self.cells)

    @property
    def cell_count(self) -> int:
        return sum(len(corners) for _, corners in self.cells)

    def centres(self) -> Array:
        return np.vstack([sum(self.vertices[c] for c in corners.T) / corners.shape[1] for _, corners in self.cells])

    def places_of(self, name: str) -> Array:
        """Where the rows of some data lie."""
        return self.vertices if len(self.data[name]) == len(self.vertices) else self.centres()

    def only(self, kept: Array) -> "Mesh":
        """The cells of a mask, with their data. Vertices keep their numbers."""
        ends = np.cumsum([len(corners) for _, corners in self.cells])
        cells = [(name, corners[own]) for (name, corners), own in zip(self.cells, np.split(kept, ends)) if own.any()]
        data = {name: rows if len(rows) == len(self.vertices) else rows[kept] for name, rows in self.data.items()}
        return replace(self, cells=cells, data=data)

    def solid(self) -> "Mesh":
        """The volume cells, without the faces and lines that a mesher lists beside them."""
        kept = np.concatenate([np.full(len(corners), _kind(name) in FACES) for name, corners in self.cells])
        return self if kept.all() else self.only(kept)

    def triangles(self) -> Array:
        """The boundary of the volume cells or, if there are none, the surface cells."""
        if self.is_volume:
            faces = [corners[:, face] for name, corners in self.cells for face in FACES.get(_kind(name), ())]
            polygons = [_unshared([face for face in faces if face.shape[1] == size], size) for size in (3, 4)]
        else:
            sizes = {"triangle": 3, "quad": 4, "polygon": None}
            polygons = [corners[:, : sizes[_kind(name)]] for name, corners in self.cells if _kind(name) in sizes]
        fans = [corners[:, [0, n, n + 1]] for corners in polygons for n in range(1, corners.shape[1] - 1)]
        return np.vstack([np.empty((0, 3), np.int32), *fans])


def joined(pieces: list[Mesh]) -> Mesh:
    """The pieces of one grid. Each repeats the vertices on its borders, so cells are made to share them."""
    if len(pieces) == 1:
        return pieces[0]
    vertices = np.vstack([piece.vertices for piece in pieces])
    _, first, place = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
    shared = np.split(first[place.ravel()], np.cumsum([len(piece.vertices) for piece in pieces]))
    cells = [(name, own[corners]) for piece, own in zip(pieces, shared) for name, corners in piece.cells]
    names = [name for name in pieces[0].data if all(name in piece.data for piece in pieces)]
    return Mesh(vertices, cells, {name: np.concatenate([piece.data[name] for piece in pieces]) for name in names})


def with_matched_ends(vertices: Array, corners: Array) -> Array:
    """Hexahedra or prisms whose second end is listed so that each corner lies across from that of the first end.

    Programs differ on where that end starts and on which way it runs, so the cells' own shapes decide.
    """
    half = corners.shape[1] // 2
    ring = np.arange(half, 2 * half)
    orders = [np.roll(way, turn) for way in (ring, ring[::-1]) for turn in range(half)]
    sample = vertices[corners[:: max(len(corners) // 1000, 1)]]
    best = min(orders, key=lambda order: np.sum((sample[:, order] - sample[:, :half]) ** 2))
    return corners[:, np.r_[:half, best]]


def _kind(name: str) -> str:
    return name.rstrip("0123456789")


def _unshared(blocks: list[Array], size: int) -> Array:
    faces = np.vstack([np.empty((0, size), np.int32), *blocks], dtype=np.int32, casting="unsafe")
    keys = np.sort(faces, axis=1)
    order = np.lexsort(keys.T)
    differs = np.r_[True, np.diff(keys[order], axis=0).any(axis=1), True]
    return faces[order[(differs[:-1] & differs[1:])[: len(faces)]]]
