"""The directed paths between grid nodes that the eikonal model's wave can take."""

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.anatomy.paths import stays_in_wall
from tepi.arrays import Array, unit
from tepi.eikonal.kernels import LINKS
from tepi.parallel.jit import compiled

CANDIDATES = 64
REACH_IN_SPACINGS = 2.7
SMALLEST_ANGLE_DEG = 21.0
FAST_LAYER_MM = 1.8
USUAL_SPEED_RATIO = 1.5
"""Of conduction along fibres to that across them."""
DETOUR = 1.04
"""A chain of links is this much longer than the straight way, whatever its direction and the grid's spacing."""


def wall_graph(heart: Heart) -> tuple[Array, Array]:
    """Return where each path ends (nodes × links), and its geometry in the kernel's order (nodes × 4 × links)."""
    grid = heart.grid
    each = np.arange(len(heart.grid.points_mm))[:, None]
    distance_mm, nearest = KDTree(grid.points_mm).query(grid.points_mm, CANDIDATES + 1)
    distance_mm, nearest = distance_mm[:, 1:], nearest[:, 1:]
    allowed = distance_mm < REACH_IN_SPACINGS * heart.grid_spacing_mm
    allowed[allowed] = stays_in_wall(heart, np.column_stack([np.nonzero(allowed)[0], nearest[allowed]]))
    # A node at a thin edge must not be cut off.
    allowed[:, :4] |= allowed.sum(axis=1, keepdims=True) < 4
    # Directions are spread evenly in travel time. Spread evenly in space, they would leave wide gaps beside the fibre.
    ways = grid.points_mm[nearest] - grid.points_mm[:, None]
    ways -= (1 - 1 / USUAL_SPEED_RATIO) * (ways @ grid.fibres[:, :, None]) * grid.fibres[:, None]
    targets = _distinct_directions(nearest, unit(ways), allowed, np.cos(np.radians(SMALLEST_ANGLE_DEG)))
    for node in np.setdiff1d(each, targets[targets != each]):
        targets[nearest[node, 0], -1] = node
    offsets_mm = (grid.points_mm[targets] - grid.points_mm[:, None]) / DETOUR
    same_way = np.sign(np.einsum("nk,nlk->nl", grid.fibres, grid.fibres[targets]))[..., None]
    fibres = unit(grid.fibres[:, None] + same_way * grid.fibres[targets])
    sideways = unit(np.cross(grid.wall.outward[:, None], fibres))
    depth_mm = grid.wall.to_endocardium_mm
    shallow_mm = np.minimum(depth_mm[each], depth_mm[targets])
    deep_mm = np.maximum(depth_mm[each], depth_mm[targets])
    paths = [
        np.sum(offsets_mm * fibres, axis=2),
        np.sum(offsets_mm * sideways, axis=2),
        np.linalg.norm(offsets_mm, axis=2),
        np.clip((FAST_LAYER_MM - shallow_mm) / (deep_mm - shallow_mm + 1e-6), 0, 1),
    ]
    return targets, np.stack(paths, axis=1).astype(np.float32)


@compiled
def _distinct_directions(nearest: Array, directions: Array, allowed: Array, largest_cosine: float) -> Array:
    """Choose the shortest links, skipping those that repeat a direction. Unused links lead back to the node."""
    targets = np.empty((len(nearest), LINKS), np.uint32)
    taken = np.empty((LINKS, 3))
    for node in range(len(nearest)):
        targets[node] = node
        count = 0
        for candidate in range(nearest.shape[1]):
            x, y, z = directions[node, candidate]
            distinct = allowed[node, candidate] and count < LINKS
            for earlier in range(count):
                distinct &= x * taken[earlier, 0] + y * taken[earlier, 1] + z * taken[earlier, 2] < largest_cosine
            if distinct:
                targets[node, count] = nearest[node, candidate]
                taken[count] = directions[node, candidate]
                count += 1
    return targets
