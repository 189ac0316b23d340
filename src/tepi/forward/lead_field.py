"""Lead fields of a geometry, and the transfer matrix that follows from them.

With ψ the lead potential of an electrode, its signal is −∫ ∇ψ · D ∇u dV, where D is the intracellular
conductivity and u the action potential.
"""

from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import Blood
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.forward.boundary_elements import Interface, lead_potentials
from tepi.forward.shape_functions import gradient_integrals, moving_least_squares
from tepi.setting_groups import ForwardSettings
from tepi.surface import Surface, level_surface

ACTION_POTENTIAL_MV = 100.0
TORSO_VERTICES = 1400
LUNG_VERTICES = 500
HEART_VERTICES = 3500
FILLED_VOXELS_ACROSS, FILLED_VERTICES = 70, 1200
ENDOCARDIAL_SHARE = 0.25
BALL_RADIUS = 2.5
"""Of the tissue around a heart that has no torso, in radii of the heart."""


@dataclass(frozen=True)
class LeadField:
    electrodes_mm: Array
    """Moved onto the surface that they lie on."""
    on_heart: Array
    potentials: Array
    """Grid nodes × electrodes, unreferenced."""
    transfer_mv: Array
    """Electrodes × cloud points, unreferenced: millivolts per unit of normalised action potential."""
    notes: list[str]
    assumed: bool = False
    """Whether the torso's shape or the electrodes' places were."""
    registration_error_mm: float | None = None
    isolated: bool = False
    """Whether the potentials are those of an empty wall that hangs in air."""


def conductor(heart: Heart, torso: Surface | None, lungs: list[Surface], settings: ForwardSettings) -> list[Interface]:
    """The conductor is a torso with its blood pools and lungs or, without a torso, the isolated wall."""
    bulk = settings.bulk_s_per_m
    if torso is None:
        return [Interface(heart.surface.with_about(HEART_VERTICES), bulk, 0.0)]
    inside = [Interface(pool, settings.blood_s_per_m, bulk) for pool in heart.blood.pools]
    inside += [Interface(lung.with_about(LUNG_VERTICES), settings.lung_s_per_m, bulk) for lung in lungs]
    outer = Interface(torso.with_about(TORSO_VERTICES), bulk, 0.0)
    return [outer, *(part for part in inside if part.inside_s_per_m != bulk)]


def build_lead_field(
    heart: Heart,
    torso: Surface | None,
    lungs: list[Surface],
    electrodes_mm: Array,
    settings: ForwardSettings,
    on_heart: Array | None = None,
) -> LeadField:
    """Unless `on_heart` says otherwise, the electrodes are on the torso if there is one."""
    on_heart = np.full(len(electrodes_mm), torso is None) if on_heart is None else on_heart
    in_chest = not on_heart.all() or _is_in_a_chest(heart, electrodes_mm, settings)
    if in_chest:
        torso = torso or _ball_around(heart)
    interfaces = conductor(heart, torso if in_chest else None, lungs, settings)
    wall = heart.surface if in_chest else interfaces[0].surface
    on_wall_mm = wall.closest(electrodes_mm)[0]
    on_skin_mm = interfaces[0].surface.closest(electrodes_mm)[0]
    electrodes_mm = np.where(on_heart[:, None], on_wall_mm, on_skin_mm)
    # An order by place keeps the rounding from depending on the table's.
    order = np.lexsort(electrodes_mm.T)
    potentials = np.empty((len(heart.grid.points_mm), len(electrodes_mm)))
    potentials[:, order] = _on_grid(heart, interfaces, electrodes_mm[order])
    notes = []
    if in_chest and on_heart.any():
        notes.append("The heart was taken to be surrounded by blood and tissue.")
    field = LeadField(electrodes_mm, on_heart, potentials, np.empty(0), notes, isolated=not in_chest)
    return with_potentials(heart, field, potentials, settings)


def with_potentials(heart: Heart, field: LeadField, potentials: Array, settings: ForwardSettings) -> LeadField:
    potentials = potentials - potentials.mean(axis=0)
    shape_functions = moving_least_squares(heart.cloud.points_mm, heart.grid.points_mm)
    transfer_mv = (shape_functions.T @ grid_transfer_mv(heart, potentials, settings)).T
    return replace(field, potentials=potentials, transfer_mv=transfer_mv)


def potentials_if_filled(heart: Heart, electrodes_mm: Array, settings: ForwardSettings) -> Array:
    """Return the lead potentials of an isolated heart that is full of blood."""
    outer, bulk = filled_heart(heart.surface, heart.blood_to_valves), settings.bulk_s_per_m
    pools = [Interface(pool, settings.blood_s_per_m, bulk) for pool in heart.blood_to_valves.pools]
    potentials = _on_grid(heart, [Interface(outer, bulk, 0.0), *pools], outer.closest(electrodes_mm)[0])
    return potentials - potentials.mean(axis=0)


def _on_grid(heart: Heart, interfaces: list[Interface], electrodes_mm: Array) -> Array:
    # The grid cannot resolve a point contact, so an electrode is given about half a cell's radius.
    return lead_potentials(interfaces, electrodes_mm, heart.grid.points_mm, 0.4 * heart.grid_spacing_mm)


def filled_heart(wall: Surface, blood: Blood) -> Surface:
    """Return the outside of a wall and its blood together."""
    voxels = Voxels.around(wall.vertices_mm, np.ptp(wall.vertices_mm, axis=0).max() / FILLED_VOXELS_ACROSS)
    inside = voxels.inside(wall)
    for pool in blood.pools:
        inside |= ndimage.binary_dilation(voxels.inside(pool))
    smooth = ndimage.gaussian_filter(ndimage.binary_fill_holes(inside).astype(np.float32), 0.8)
    outer = level_surface(smooth - 0.35, voxels.corner_mm, voxels.spacing_mm).with_about(FILLED_VERTICES)
    # Reducing a mesh can leave a loose triangle.
    return Surface.of(max(outer.mesh.split(only_watertight=False), key=lambda piece: piece.area))


def _is_in_a_chest(heart: Heart, electrodes_mm: Array, settings: ForwardSettings) -> bool:
    """A catheter inside a ventricle lies in blood."""
    wall, nearest = heart.grid.wall, KDTree(heart.grid.points_mm).query(electrodes_mm)[1]
    inside = np.mean(wall.to_endocardium_mm[nearest] < wall.to_epicardium_mm[nearest]) > ENDOCARDIAL_SHARE
    return settings.surroundings == "chest" or (settings.surroundings == "auto" and bool(inside))


def _ball_around(heart: Heart) -> Surface:
    ball, vertices_mm = trimesh.creation.icosphere(3), heart.surface.vertices_mm
    centre_mm = vertices_mm.mean(axis=0)
    radius_mm = BALL_RADIUS * np.linalg.norm(vertices_mm - centre_mm, axis=1).max()
    return Surface(centre_mm + radius_mm * np.array(ball.vertices), np.array(ball.faces, np.int64))


def dipole_lead_fields(heart: Heart, integrals: list[sparse.csr_array], potentials: Array, every: int = 1) -> Array:
    """Return ∇ψ as grid nodes × 3 × electrodes. `integrals` are the grid's gradient integrals."""
    volume_mm3 = 1000 * heart.grid.volume_ml[::every, None]
    return np.stack([axis[::every] @ potentials / volume_mm3 for axis in integrals], axis=1)


def grid_transfer_mv(heart: Heart, potentials: Array, settings: ForwardSettings, share: Array | float = 1.0) -> Array:
    """Return the signal that a unit potential at each node gives, as grid nodes × electrodes.

    `share` scales the intracellular conductivity at each node.
    """
    integrals = gradient_integrals(heart.grid.points_mm, heart.grid_cells)
    fields, fibres = dipole_lead_fields(heart, integrals, potentials), heart.grid.fibres
    extra = settings.along_fibre_s_per_m - settings.across_fibre_s_per_m
    along = fibres[:, :, None] * np.einsum("na,nae->ne", fibres, fields)[:, None]
    currents = np.reshape(share, (-1, 1, 1)) * (settings.across_fibre_s_per_m * fields + extra * along)
    return -ACTION_POTENTIAL_MV * np.sum([integrals[axis].T @ currents[:, axis] for axis in range(3)], axis=0)
