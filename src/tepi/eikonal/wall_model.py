"""What the eikonal model knows of a geometry. Every recording on that geometry shares it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tepi.anatomy.heart import Heart
from tepi.anatomy.paths import on_endocardium
from tepi.anatomy.ventricles import RV_FREE_WALL, SEPTUM
from tepi.arrays import Array
from tepi.eikonal.fields import RV_HALF_ANGLE_RAD, centres, field_basis, standard_places
from tepi.eikonal.purkinje import purkinje_basis
from tepi.eikonal.wall_graph import wall_graph
from tepi.forward.lead_field import ACTION_POTENTIAL_MV, dipole_lead_fields
from tepi.forward.shape_functions import gradient_integrals

FINE_SPACING, BROAD_SPACING = 0.28, 0.45
"""Between the centres of the smooth fields, as shares of the heart's length."""
ELECTROTONIC_MM = 1.2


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
    purkinje_basis: Array
    """For those nodes alone."""
    mid_wall_mm: Array
    """For each node, the point of the mid-wall surface that it lies over."""
    thickness_mm: Array
    slowness_basis: Array
    fast_layer_basis: Array
    reach_basis: Array
    helix_basis: Array
    strength_basis: Array
    amplitude_basis: Array
    notch_basis: Array
    plateau_basis: Array
    recovery_basis: Array
    """Nodes × modes. The prior says what each column means."""

    def dipole_lead_fields(self, heart: Heart, potentials: Array) -> Array:
        pattern = self.gradient_neighbours, self.gradient_starts
        integrals = [sparse.csr_array((axis / -ACTION_POTENTIAL_MV, *pattern)) for axis in self.gradient_integrals.T]
        return dipole_lead_fields(heart, integrals, potentials - potentials.mean(axis=0)).astype(np.float32)


def build_wall_model(heart: Heart) -> WallModel:
    grid, wall = heart.grid, heart.grid.wall
    integrals = gradient_integrals(grid.points_mm, heart.grid_cells)
    endocardium = on_endocardium(heart)
    by_rv = wall.to_rv_mm < wall.to_lv_mm
    rv = wall.region == RV_FREE_WALL
    septum = wall.region == SEPTUM
    depth = wall.depth
    ones = np.ones(len(by_rv))
    thickness_mm = np.where(rv, wall.to_rv_mm, wall.to_lv_mm) + np.where(septum, wall.to_rv_mm, wall.to_epicardium_mm)
    places = standard_places(wall.height, wall.angle_rad, rv)
    fine, broad = _smooth_field(places, FINE_SPACING), _smooth_field(places, BROAD_SPACING)
    lv_nodes, rv_nodes = np.flatnonzero(endocardium & ~by_rv), np.flatnonzero(endocardium & by_rv)
    across = heart.frame.local_mm(grid.points_mm)[:, :2] / heart.frame.length_mm
    # In the septum this falls again towards the RV, where `depth` goes on rising.
    from_blood = wall.to_endocardium_mm / np.maximum(wall.to_endocardium_mm + wall.to_epicardium_mm, 1e-6)

    # Neighbouring cells share their charge, which evens out their differences across a thin wall.
    lengths = np.maximum(thickness_mm, 1) / (2 * ELECTROTONIC_MM)
    transmural = (depth - 0.5) * (1 - np.tanh(lengths) / lengths)

    def basis(*columns: Array) -> Array:
        return np.column_stack(columns).astype(np.float32)

    return WallModel(
        *wall_graph(heart),
        gradient_starts=integrals[0].indptr.astype(np.uint32),
        gradient_neighbours=integrals[0].indices.astype(np.uint32),
        gradient_integrals=basis(*(-ACTION_POTENTIAL_MV * axis.data for axis in integrals)),
        lv_endocardium=lv_nodes,
        rv_endocardium=rv_nodes,
        purkinje_basis=purkinje_basis(heart, lv_nodes, rv_nodes),
        mid_wall_mm=(grid.points_mm + ((0.5 - depth) * thickness_mm)[:, None] * wall.outward).astype(np.float32),
        thickness_mm=thickness_mm.astype(np.float32),
        slowness_basis=basis(ones, rv, endocardium, septum, fine),
        fast_layer_basis=basis(ones, by_rv, broad),
        reach_basis=basis(ones, by_rv, across),
        helix_basis=basis(1 - depth, depth, septum * depth, rv * (1 - 2 * depth)),
        strength_basis=basis(
            wall.to_epicardium_mm < 0.45 * heart.grid_spacing_mm, endocardium & ~by_rv, endocardium & by_rv, rv, broad
        ),
        amplitude_basis=basis(broad),
        notch_basis=basis(
            ones, ~septum * transmural, septum * transmural, rv * transmural, septum, transmural[:, None] * broad
        ),
        plateau_basis=basis(*(part * (depth - 0.5) for part in (~rv & ~septum, septum, rv)), wall.height - 0.6, rv),
        recovery_basis=basis(
            ones,
            np.where(septum, depth, from_blood) - 0.5,
            septum * (from_blood - depth),
            wall.height - 0.6,
            rv,
            4 * depth * (1 - depth),
            (2 * depth - 1)[:, None] * broad,
            fine,
        ),
    )


def _smooth_field(places: Array, spacing: float) -> Array:
    # The RV's first centre would lie on the LV's.
    both = np.vstack([centres(spacing), centres(spacing, 0.8 * RV_HALF_ANGLE_RAD, True)[1:]])
    return field_basis(places, both, 1.2 * spacing)
