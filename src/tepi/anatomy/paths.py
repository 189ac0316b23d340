"""Straight paths between nearby grid nodes, along which a wave can travel."""

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.crossings import enclosed
from tepi.anatomy.heart import Heart
from tepi.arrays import Array

# A longer reach gives more directions, and so shortest paths that are closer to straight.
REACH_IN_SPACINGS = 2.1


def wall_paths(heart: Heart) -> Array:
    """Pairs of nodes, each pair once, whose joining line stays in the wall."""
    pairs = KDTree(heart.grid.points_mm).query_pairs(REACH_IN_SPACINGS * heart.grid_spacing_mm, output_type="ndarray")
    # The cells' own edges make sure that every node can be reached.
    cell_edges = np.sort(heart.grid_cells[:, [0, 1, 0, 2, 0, 3]].reshape(-1, 2), axis=1)
    return np.unique(np.vstack([pairs[stays_in_wall(heart, pairs)], cell_edges]), axis=0)


def stays_in_wall(heart: Heart, pairs: Array) -> Array:
    nodes_mm = heart.grid.points_mm
    # Most pairs come once in each direction.
    distinct, back = np.unique(np.sort(pairs, axis=1) @ [len(nodes_mm), 1], return_inverse=True)
    middles_mm = (nodes_mm[distinct // len(nodes_mm)] + nodes_mm[distinct % len(nodes_mm)]) / 2
    kept = enclosed(heart.surface, middles_mm)
    # A chord between two nodes of a hollow face passes just outside it.
    kept[~kept] = heart.surface.distance_mm(middles_mm[~kept]) < 0.15 * heart.grid_spacing_mm
    return kept[back]


def on_endocardium(heart: Heart) -> Array:
    return heart.grid.wall.to_endocardium_mm < 0.45 * heart.grid_spacing_mm
