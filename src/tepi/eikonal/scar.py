"""An infarct scar: an irregular patch of the LV wall, of any depth, with a dense core and a slow border.

Everything follows from one signed distance, positive inside, so that the scar changes smoothly with its values.
"""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array, reject, unit
from tepi.eikonal.wall_model import WallModel

CENTRE = slice(0, 3)
LOBES = slice(3, 9)
RADIUS, OUTER, INNER, DENSITY, SLOWING, BORDER_LOSS, EARLY, WEAKNESS = range(9, 17)
# Mean and standard deviation of each value.
PRIOR = np.array(
    [
        *[(0, 0.2), (0, 0.2), (0, 0.04)],  # Centre, from the anchor along its axes, in heart lengths.
        *[(0, 0.14), (0, 0.14), (0, 0.09), (0, 0.09), (0, 0.06), (0, 0.06)],  # Log radius by angle: 2, 3, 4 lobes.
        (np.log(0.34), 0.22),  # Log radius, in heart lengths.
        (1.15, 0.55),  # Outer face, as a depth. The core reaches the epicardium from about 1.3.
        (-0.8, 0.5),  # Inner face.
        (3.5, 1.0),  # Logit of the share of the core's cells that are lost.
        (0.7, 0.35),  # Log of the slowing in the border.
        (-1.0, 0.9),  # Logit of the share of the border's cells that are lost.
        (5, 30),  # How much earlier surviving cells recover, in ms.
        (0.15, 0.15),  # Share of the action potential's height that they lose.
    ],
    np.float32,
)
EDGE_MM = 1.0
BORDER_MM = 4.5
# A border is thinner through the wall than along it.
THROUGH_WALL_STEEPNESS = 1.7
CORE_LOG_SLOWING = 1.8
FAST_LAYER_LOG_SLOWING = 1.0
NEGLIGIBLE_MM = -4.0


@dataclass(frozen=True)
class Anchor:
    """A place on the mid-wall surface, from which a scar's centre is measured."""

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


def scar_effect(heart: Heart, wall: WallModel, anchor: Anchor, variants: Array) -> ScarEffect:
    """`variants` are rows of nearby values. The first decides which nodes are touched."""
    length_mm = heart.frame.length_mm
    variants = variants.astype(np.float32)
    local_mm = ((wall.mid_wall_mm - anchor.point_mm.astype(np.float32)) @ anchor.axes.T.astype(np.float32)).T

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
        thickness_mm = wall.thickness_mm[nodes]
        sideways_mm = np.float32(length_mm) * np.exp(log_radius) - np.sqrt(flat_mm2 + z * z)
        through_mm = np.minimum(column[OUTER] - depth, depth - column[INNER]) * (THROUGH_WALL_STEEPNESS * thickness_mm)
        return (sideways_mm + through_mm - np.sqrt((sideways_mm - through_mm) ** 2 + 2)) / 2

    first = variants[0]
    reach_mm = length_mm * (
        np.exp(first[RADIUS] + np.hypot(*first[LOBES].reshape(3, 2).T).sum()) + np.linalg.norm(first[CENTRE])
    )
    near = np.einsum("kn,kn->n", local_mm, local_mm) < (reach_mm - NEGLIGIBLE_MM) ** 2
    nodes = np.flatnonzero(near & (heart.grid.wall.region != RV_FREE_WALL))
    nodes = nodes[inside_mm(variants[:1], nodes)[0] > NEGLIGIBLE_MM]
    distance_mm = inside_mm(variants, nodes)
    column = variants.T[:, :, None]
    border = np.maximum(_logistic(distance_mm / EDGE_MM) - _logistic(np.float32(NEGLIGIBLE_MM / EDGE_MM)), 0)
    border /= 1 - _logistic(np.float32(NEGLIGIBLE_MM / EDGE_MM))
    lost = _logistic((distance_mm - BORDER_MM) / EDGE_MM) * _logistic(column[DENSITY])
    log_slowness = border * column[SLOWING] + lost * lost * CORE_LOG_SLOWING
    return ScarEffect(
        nodes=nodes,
        inside_mm=distance_mm,
        log_slowness=log_slowness,
        log_fast_layer_slowness=log_slowness + border * FAST_LAYER_LOG_SLOWING,
        share=(1 - border * _logistic(column[BORDER_LOSS])) * (1 - lost) - 1,
        amplitude=-border * column[WEAKNESS],
        recovery_ms=-border * column[EARLY],
    )


def _logistic(values: Array | np.float32) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)
