"""What the eikonal model knows of a geometry. Every recording on that geometry shares it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Heart
from tepi.anatomy.paths import on_endocardium
from tepi.anatomy.ventricles import RV_FREE_WALL, SEPTUM
from tepi.arrays import Array
from tepi.eikonal.wall_graph import wall_graph
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import ACTION_POTENTIAL_MV
from tepi.forward.shape_functions import gradient_integrals

SMOOTH_LENGTH = 0.25
"""Correlation length of the smooth fields, as a share of the heart's length."""
COARSE_SHARE_OF_MODES = 0.3
NAMED_SLOWNESSES = 4
SMOOTH_STRENGTHS = 10


@dataclass(frozen=True)
class WallModel:
    targets: Array
    paths: Array
    gradient_starts: Array
    gradient_neighbours: Array
    gradient_integrals: Array
    """Scaled so that their product with D ∇ψ is in millivolts."""
    lv_endocardium: Array
    rv_endocardium: Array
    """Node numbers."""
    mid_wall_mm: Array
    """For each node, the point of the mid-wall surface that it lies over."""
    thickness_mm: Array
    slowness_basis: Array
    fast_layer_basis: Array
    reach_basis: Array
    helix_basis: Array
    strength_basis: Array
    amplitude_basis: Array
    recovery_basis: Array
    """Nodes × modes. The prior says what each column means."""


@dataclass(frozen=True)
class SharedModel:
    fine: WallModel
    coarse: WallModel
    """On the coarse grid, with the leading few of the same smooth modes."""
    leads: LeadBasis
    uneven: bool = False

    def for_hearts(self, uneven: bool) -> "SharedModel":
        """Only an uneven heart has a smooth field of source strength, and a torso that may be padded."""
        if not uneven:
            return replace(
                self, leads=replace(self.leads, mixing=self.leads.mixing[: max(len(self.leads.mixing) - 1, 1)])
            )

        def with_strengths(wall: WallModel) -> WallModel:
            smooth = wall.slowness_basis[:, NAMED_SLOWNESSES:][:, :SMOOTH_STRENGTHS]
            return replace(wall, strength_basis=np.hstack([wall.strength_basis, smooth]))

        return SharedModel(with_strengths(self.fine), with_strengths(self.coarse), self.leads, uneven=True)


def build_shared_model(heart: Heart, leads: LeadBasis) -> SharedModel:
    return SharedModel(build_wall_model(heart, 1.0), build_wall_model(heart.coarsened(), COARSE_SHARE_OF_MODES), leads)


def build_wall_model(heart: Heart, share_of_modes: float) -> WallModel:
    grid, wall = heart.grid, heart.grid.wall
    integrals = gradient_integrals(grid.points_mm, heart.grid_cells)
    endocardium = on_endocardium(heart)
    by_rv = wall.to_rv_mm < wall.to_lv_mm
    rv = wall.region == RV_FREE_WALL
    septum = wall.region == SEPTUM
    depth = wall.depth
    ones = np.ones(len(by_rv))
    thickness_mm = np.where(rv, wall.to_rv_mm, wall.to_lv_mm) + np.where(septum, wall.to_rv_mm, wall.to_epicardium_mm)
    cloud = heart.cloud
    length_mm = SMOOTH_LENGTH * heart.frame.length_mm
    smooth = _smooth_modes(grid.points_mm, cloud.points_mm, length_mm, 32)
    endocardial_modes = [
        side[:, None] * _smooth_modes(grid.points_mm, cloud.points_mm[to_mm < cloud.spacing_mm], length_mm, 12)
        for side, to_mm in ((~by_rv, cloud.wall.to_lv_mm), (by_rv, cloud.wall.to_rv_mm))
    ]
    across = heart.frame.local_mm(grid.points_mm)[:, :2] / heart.frame.length_mm
    # In the septum this falls again towards the RV, where `depth` goes on rising.
    from_blood = wall.to_endocardium_mm / np.maximum(wall.to_endocardium_mm + wall.to_epicardium_mm, 1e-6)

    def leading(modes: Array) -> Array:
        return modes[:, : round(share_of_modes * modes.shape[1])]

    def basis(*columns: Array) -> Array:
        return np.column_stack(columns).astype(np.float32)

    return WallModel(
        *wall_graph(heart),
        gradient_starts=integrals[0].indptr.astype(np.uint32),
        gradient_neighbours=integrals[0].indices.astype(np.uint32),
        gradient_integrals=basis(*(-ACTION_POTENTIAL_MV * axis.data for axis in integrals)),
        lv_endocardium=np.flatnonzero(endocardium & ~by_rv),
        rv_endocardium=np.flatnonzero(endocardium & by_rv),
        mid_wall_mm=(grid.points_mm + ((0.5 - depth) * thickness_mm)[:, None] * wall.outward).astype(np.float32),
        thickness_mm=thickness_mm.astype(np.float32),
        slowness_basis=basis(ones, rv, endocardium, septum, leading(smooth)),
        fast_layer_basis=basis(ones, by_rv, leading(np.stack(endocardial_modes, axis=2).reshape(len(ones), -1))),
        reach_basis=basis(ones, by_rv, across),
        helix_basis=basis(1 - depth, depth, septum * depth, rv * (1 - 2 * depth)),
        strength_basis=basis(
            wall.to_epicardium_mm < 0.45 * heart.grid_spacing_mm, endocardium & ~by_rv, endocardium & by_rv, rv
        ),
        amplitude_basis=basis(depth - 0.5, leading(smooth[:, :24])),
        recovery_basis=basis(
            ones,
            np.where(septum, depth, from_blood) - 0.5,
            septum * (from_blood - depth),
            wall.height - 0.6,
            rv,
            4 * depth * (1 - depth),
            (2 * depth - 1)[:, None] * smooth[:, :4],
            leading(smooth[:, :24]),
        ),
    )


def _smooth_modes(points_mm: Array, support_mm: Array, length_mm: float, count: int) -> Array:
    """Evaluate, at the points, the leading modes of a Gaussian random field of unit variance on the support."""
    if len(support_mm) < count:
        return np.zeros((len(points_mm), count))
    centres_mm = farthest_points(support_mm, min(200, len(support_mm)))

    def kernel(at_mm: Array) -> Array:
        return np.exp(-cdist(at_mm, centres_mm, "sqeuclidean") / (2 * length_mm**2))

    variances, shapes = linalg.eigh(kernel(centres_mm))
    variances = variances[::-1][:count]
    shapes = shapes[:, ::-1][:, :count]
    return kernel(points_mm) @ (shapes / np.sqrt(variances))
