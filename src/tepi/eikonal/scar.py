"""An infarct scar: an irregular patch of wall, of any depth, with a dense core and a slow border.

Everything follows from one signed distance, positive inside, so that the scar changes smoothly with its values.
"""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array, reject, unit
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.wall_model import WallModel

CENTRE = slice(0, 3)
LOBES = slice(3, 9)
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
    gap_mm = np.linalg.norm(wall.mid_wall_mm - point_mm, axis=1) + 1e3 * (heart.grid.wall.region == RV_FREE_WALL)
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
    length_mm = heart.frame.length_mm
    variants = variants.astype(np.float32)
    local_mm = anchor.axes.astype(np.float32) @ (wall.mid_wall_mm - anchor.point_mm.astype(np.float32)).T
    steepness = CONSTANTS.scars.through_wall_steepness

    def inside_mm(values: Array, nodes: Array) -> Array:
        column = values.T[:, :, None]
        x, y, z = local_mm[:, None, nodes] - np.float32(length_mm) * column[CENTRE]
        flat_mm2 = x * x + y * y
        turn = (x + 1j * y) / np.sqrt(flat_mm2 + 25)
        log_radius = column[RADIUS]
        power = turn
        for even, odd in column[LOBES].reshape(3, 2, -1, 1):
            power = power * turn
            log_radius = log_radius + even * power.real + odd * power.imag
        depth = heart.grid.wall.depth[nodes].astype(np.float32)
        sideways_mm = np.float32(length_mm) * np.exp(log_radius) - np.sqrt(flat_mm2 + z * z)
        sideways_mm -= column[RV_SPARING] * (heart.grid.wall.region[nodes] == RV_FREE_WALL)
        through_mm = np.minimum(column[OUTER] - depth, depth - column[INNER]) * (steepness * wall.thickness_mm[nodes])
        return (sideways_mm + through_mm - np.sqrt((sideways_mm - through_mm) ** 2 + 2)) / 2

    first = variants[0]
    reach_mm = length_mm * (
        np.exp(first[RADIUS] + np.hypot(*first[LOBES].reshape(3, 2).T).sum()) + np.linalg.norm(first[CENTRE])
    )
    reach_mm -= min(first[RV_SPARING], 0)
    nodes = np.flatnonzero(np.einsum("kn,kn->n", local_mm, local_mm) < (reach_mm - NEGLIGIBLE_MM) ** 2)
    first_mm = inside_mm(variants[:1], nodes)
    touched = first_mm[0] > NEGLIGIBLE_MM
    return nodes[touched], first_mm[:, touched] if len(variants) == 1 else inside_mm(variants, nodes[touched])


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
