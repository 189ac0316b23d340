"""The fine grid: nodes on the wall's faces and a lattice between them, joined by tetrahedra.

Signals come from the potential's difference between endocardium and epicardium, so the grid has nodes on both.
The tetrahedra serve only as cells to integrate over.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from tepi.anatomy.crossings import enclosed
from tepi.anatomy.ventricles import Frame
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.surface import Surface

# Random sequential packing at 0.8 spacings apart leaves about one node per square spacing.
PACKING_DISTANCE = 0.8
LATTICE_CLEARANCE, LONGEST_EDGE = 0.55, 2.6


def spacing_for(wall: Surface, node_count: int) -> float:
    """The spacing in mm that gives about this many nodes."""
    spacings_mm = np.geomspace(0.1, 20, 1000)
    counts = 1000 * wall.volume_ml / spacings_mm**3 + (1 - LATTICE_CLEARANCE) * wall.mesh.area / spacings_mm**2
    return float(spacings_mm[np.argmin(np.abs(counts - node_count))])


def fill_wall(wall: Surface, frame: Frame, spacing_mm: float) -> tuple[Array, Array]:
    """Nodes and positively oriented tetrahedra, in one connected piece."""
    lattice_mm = Voxels.around(frame.local_mm(wall.vertices_mm), spacing_mm).centres_mm() @ frame.axes + frame.apex_mm
    # A perfect lattice has no unique Delaunay tessellation.
    lattice_mm += np.random.default_rng(0).uniform(-0.05, 0.05, lattice_mm.shape) * spacing_mm
    lattice_mm = lattice_mm[enclosed(wall, lattice_mm)]
    lattice_mm = lattice_mm[wall.distance_mm(lattice_mm) > LATTICE_CLEARANCE * spacing_mm]
    nodes_mm = np.vstack([_face_nodes(wall, spacing_mm), lattice_mm])
    cells = Delaunay(nodes_mm).simplices
    cells = cells[enclosed(wall, nodes_mm[cells].mean(axis=1))]
    # Slivers along a flat rim can span a cavity's mouth, and would short-circuit it.
    edges_mm = nodes_mm[cells[:, [0, 0, 0, 1, 1, 2]]] - nodes_mm[cells[:, [1, 2, 3, 2, 3, 3]]]
    cells = cells[np.linalg.norm(edges_mm, axis=2).max(axis=1) < LONGEST_EDGE * spacing_mm]
    inverted = cell_volumes_mm3(nodes_mm, cells) < 0
    cells[inverted] = cells[inverted][:, [1, 0, 2, 3]]
    links = sparse.coo_array(
        (np.ones(3 * len(cells)), (np.repeat(cells[:, 0], 3), cells[:, 1:].ravel())), shape=(len(nodes_mm),) * 2
    )
    piece = connected_components(links, directed=False)[1]
    kept = np.flatnonzero(piece == np.bincount(piece).argmax())
    # Neighbours in space become neighbours in memory.
    kept = kept[KDTree(nodes_mm[kept], leafsize=4).indices]
    renumbered = np.full(len(nodes_mm), -1)
    renumbered[kept] = np.arange(len(kept))
    cells = renumbered[cells]
    return nodes_mm[kept], cells[cells[:, 0] >= 0].astype(np.int32)


def cell_volumes_mm3(nodes_mm: Array, cells: Array) -> Array:
    return np.linalg.det(nodes_mm[cells[:, 1:]] - nodes_mm[cells[:, :1]]) / 6


def node_volumes_mm3(nodes_mm: Array, cells: Array) -> Array:
    return np.bincount(cells.ravel(), np.repeat(cell_volumes_mm3(nodes_mm, cells) / 4, 4), len(nodes_mm))


def _face_nodes(wall: Surface, spacing_mm: float) -> Array:
    candidates_mm, normals = wall.sample(int(20 * wall.mesh.area / spacing_mm**2))
    # With its normal appended, a node does not crowd out those on the other face of a thin wall.
    tree = KDTree(np.hstack([candidates_mm, 0.4 * spacing_mm * normals]))
    free, chosen = np.ones(len(candidates_mm), bool), []
    for index in range(len(free)):
        if free[index]:
            chosen.append(index)
            free[tree.query_ball_point(tree.data[index], PACKING_DISTANCE * spacing_mm)] = False
    return candidates_mm[chosen]
