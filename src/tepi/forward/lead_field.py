"""Lead fields of a geometry, and the transfer matrix that follows from them.

With ψ the lead potential of an electrode, its signal is −∫ ∇ψ · D ∇u dV, where D is the intracellular
conductivity and u the action potential.
"""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.forward.boundary_elements import Interface, lead_potentials
from tepi.forward.shape_functions import gradient_integrals, moving_least_squares
from tepi.settings import ForwardSettings
from tepi.surface import Surface

ACTION_POTENTIAL_MV = 100.0
TORSO_VERTICES = 1400
LUNG_VERTICES = 500
HEART_VERTICES = 3500


@dataclass(frozen=True)
class LeadField:
    electrodes_mm: Array
    """Moved onto the surface that they lie on."""
    on_heart: bool
    potentials: Array
    """Grid nodes × electrodes, unreferenced."""
    transfer_mv: Array
    """Electrodes × cloud points, unreferenced: millivolts per unit of normalised action potential."""


def conductor(heart: Heart, torso: Surface | None, lungs: list[Surface], settings: ForwardSettings) -> list[Interface]:
    """A torso with its blood pools and lungs or, without a torso, the isolated wall."""
    bulk = settings.bulk_s_per_m
    if torso is None:
        return [Interface(heart.surface.with_about(HEART_VERTICES), bulk, 0.0)]
    inside = [Interface(pool, settings.blood_s_per_m, bulk) for pool in heart.blood.pools]
    inside += [Interface(lung.with_about(LUNG_VERTICES), settings.lung_s_per_m, bulk) for lung in lungs]
    outer = Interface(torso.with_about(TORSO_VERTICES), bulk, 0.0)
    return [outer, *(part for part in inside if part.inside_s_per_m != bulk)]


def build_lead_field(
    heart: Heart, torso: Surface | None, lungs: list[Surface], electrodes_mm: Array, settings: ForwardSettings
) -> LeadField:
    interfaces = conductor(heart, torso, lungs, settings)
    electrodes_mm, _ = interfaces[0].surface.closest(electrodes_mm)
    # The grid cannot resolve a point contact, so an electrode is given about half a cell's radius.
    potentials = lead_potentials(interfaces, electrodes_mm, heart.grid.points_mm, 0.4 * heart.grid_spacing_mm)
    potentials -= potentials.mean(axis=0)
    shape_functions = moving_least_squares(heart.cloud.points_mm, heart.grid.points_mm)
    transfer_mv = (shape_functions.T @ grid_transfer_mv(heart, potentials, settings)).T
    return LeadField(electrodes_mm, torso is None, potentials, transfer_mv)


def dipole_lead_fields(heart: Heart, potentials: Array, every: int = 1) -> Array:
    """∇ψ as grid nodes × 3 × electrodes."""
    integrals = gradient_integrals(heart.grid.points_mm, heart.grid_cells)
    volume_mm3 = 1000 * heart.grid.volume_ml[::every, None]
    return np.stack([axis[::every] @ potentials / volume_mm3 for axis in integrals], axis=1)


def grid_transfer_mv(heart: Heart, potentials: Array, settings: ForwardSettings, share: Array | float = 1.0) -> Array:
    """Grid nodes × electrodes: the signal that a unit potential at each node gives.

    `share` scales the intracellular conductivity at each node.
    """
    fields, fibres = dipole_lead_fields(heart, potentials), heart.grid.fibres
    extra = settings.along_fibre_s_per_m - settings.across_fibre_s_per_m
    along = fibres[:, :, None] * np.einsum("na,nae->ne", fibres, fields)[:, None]
    currents = np.reshape(share, (-1, 1, 1)) * (settings.across_fibre_s_per_m * fields + extra * along)
    integrals = gradient_integrals(heart.grid.points_mm, heart.grid_cells)
    return -ACTION_POTENTIAL_MV * np.sum([integrals[axis].T @ currents[:, axis] for axis in range(3)], axis=0)
