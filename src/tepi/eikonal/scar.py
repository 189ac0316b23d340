"""An infarct scar: an irregular patch of wall, of any depth, with a dense core and a slow border.

Everything follows from one signed distance, positive inside, so that the scar changes smoothly with its values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array, reject, unit
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.wall_model import WallModel
from tepi.parallel.jit import compiled

CENTRE = slice(0, 3)
FIRST_LOBE = 3
"""Three pairs of values make the outline uneven, with two, three and four lobes."""
RADIUS, OUTER, INNER, DENSITY, SLOWING, BORDER_LOSS, EARLY, WEAKNESS, BORDER, RV_SPARING = range(9, 19)
PRIOR = np.array(list(CONSTANTS.scars.values.values()), np.float32)
EDGE_MM = 1.0
NEGLIGIBLE_MM = -4.0


@dataclass(frozen=True)
class Anchor:
    """A place on the LV's mid-wall surface, from which a scar's centre is measured."""

    point_mm: Array
    axes: Array
    """Rows: two directions in the wall, and outward."""


@dataclass(frozen=True)
class ScarEffect:
    """Variants × nodes, except `nodes`. Each is a change from healthy tissue."""

    nodes: Array
    inside_mm: Array
    log_slowness: Array
    log_fast_layer_slowness: Array
    share: Array
    amplitude: Array
    recovery_ms: Array


def anchor_near(heart: Heart, wall: WallModel, point_mm: Array, first_axis: Array | None = None) -> Anchor:
    gap_mm = cdist(point_mm[None], wall.mid_wall_mm)[0] + 1e3 * (heart.grid.wall.region == RV_FREE_WALL)
    near = np.argpartition(gap_mm, 60)[:60]
    outward = unit(heart.grid.wall.outward[near].mean(axis=0))
    first = unit(reject(heart.frame.axes[0] + 0.3 * heart.frame.axes[2] if first_axis is None else first_axis, outward))
    centre_mm = wall.mid_wall_mm[near[np.argsort(gap_mm[near])[:12]]].mean(axis=0)
    # The point stays where it is along the wall, unless it has left the wall's edge.
    sideways_mm = reject(point_mm - centre_mm, outward)
    centre_mm = centre_mm + sideways_mm * min(1, 2 * heart.grid_spacing_mm / (np.linalg.norm(sideways_mm) + 1e-9))
    return Anchor(centre_mm, np.array([first, np.cross(outward, first), outward]))


def centre_mm(heart: Heart, anchor: Anchor, values: Array) -> Array:
    return anchor.point_mm + heart.frame.length_mm * values[CENTRE] @ anchor.axes


def outline(heart: Heart, wall: WallModel, anchor: Anchor, variants: Array) -> tuple[Array, Array]:
    """Return the nodes that the scar touches, and how far inside each variant they lie.

    `variants` are rows of nearby values. The first decides which nodes are touched.
    """
    places = wall.mid_wall_mm, heart.grid.wall.depth, wall.thickness_mm, heart.grid.wall.region
    frame = anchor.point_mm.astype(np.float32), np.ascontiguousarray(anchor.axes, np.float32), heart.frame.length_mm
    return _outline(*places, *frame, np.ascontiguousarray(variants, np.float32), CONSTANTS.scars.through_wall_steepness)


@compiled
def _outline(
    mid_wall_mm: Array,
    depth: Array,
    thickness_mm: Array,
    region: Array,
    point_mm: Array,
    axes: Array,
    length_mm: float,
    variants: Array,
    steepness: float,
) -> tuple[Array, Array]:
    nodes, inside_mm = np.empty(len(depth), np.int64), np.empty((len(variants), len(depth)), np.float32)
    widest = variants[0, RADIUS]
    for lobe in range(FIRST_LOBE, RADIUS, 2):
        widest += np.hypot(variants[0, lobe], variants[0, lobe + 1])
    reach_mm = length_mm * np.exp(widest) - min(variants[0, RV_SPARING], 0) - NEGLIGIBLE_MM
    count = 0
    for node in range(len(depth)):
        a, b = mid_wall_mm[node, 0] - point_mm[0], mid_wall_mm[node, 1] - point_mm[1]
        c = mid_wall_mm[node, 2] - point_mm[2]
        for row in range(len(variants)):
            x = axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c - length_mm * variants[row, 0]
            y = axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c - length_mm * variants[row, 1]
            z = axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c - length_mm * variants[row, 2]
            if row == 0 and x * x + y * y + z * z > reach_mm**2:
                break
            power = turn = complex(x, y) * (1 / np.sqrt(x * x + y * y + 25))
            log_radius = variants[row, RADIUS]
            for lobe in range(FIRST_LOBE, RADIUS, 2):
                power *= turn
                log_radius += variants[row, lobe] * power.real + variants[row, lobe + 1] * power.imag
            sideways_mm = length_mm * np.exp(log_radius) - np.sqrt(x * x + y * y + z * z)
            sideways_mm -= variants[row, RV_SPARING] * (region[node] == RV_FREE_WALL)
            through = min(variants[row, OUTER] - depth[node], depth[node] - variants[row, INNER])
            through_mm = through * steepness * thickness_mm[node]
            inside_mm[row, count] = (sideways_mm + through_mm - np.sqrt((sideways_mm - through_mm) ** 2 + 2)) / 2
            if row == 0 and not inside_mm[0, count] > NEGLIGIBLE_MM:
                break
        else:
            nodes[count] = node
            count += 1
    return nodes[:count], inside_mm[:, :count].copy()


def scar_effect(nodes: Array, inside_mm: Array, variants: Array) -> ScarEffect:
    """Fill an outline with the tissue that each row of values describes."""
    column = variants.astype(np.float32).T[:, :, None]
    least = _logistic(np.float32(NEGLIGIBLE_MM / EDGE_MM))
    border = np.maximum(_logistic(inside_mm / EDGE_MM) - least, 0) / (1 - least)
    lost = _logistic((inside_mm - np.exp(column[BORDER])) / EDGE_MM) * _logistic(column[DENSITY])
    log_slowness = border * column[SLOWING] + lost * lost * CONSTANTS.scars.core_log_slowing
    return ScarEffect(
        nodes=nodes,
        inside_mm=inside_mm,
        log_slowness=log_slowness,
        log_fast_layer_slowness=log_slowness + border * CONSTANTS.scars.fast_layer_log_slowing,
        share=(1 - border * _logistic(column[BORDER_LOSS])) * (1 - lost) - 1,
        amplitude=-border * column[WEAKNESS],
        recovery_ms=-border * column[EARLY],
    )


def _logistic(values: Array | np.float32) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)
