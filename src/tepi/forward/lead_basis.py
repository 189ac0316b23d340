"""A few lead fields that span the real ones, whatever the errors in the stated geometry.

The true lead fields are written Φ (C₀ + Σ ηₘ Cₘ), with η standard normal. Signals are worked out once, for the
columns of Φ, so that moving the heart or adding lungs afterwards is a small matrix product.
"""

import dataclasses
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import svds
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from tepi.anatomy.heart import Heart
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.forward.boundary_elements import Interface, lead_potentials
from tepi.forward.lead_field import (
    LUNG_VERTICES,
    TORSO_VERTICES,
    LeadField,
    conductor,
    dipole_lead_fields,
    potentials_if_filled,
)
from tepi.forward.shape_functions import gradient_integrals, moving_least_squares
from tepi.progress import progress
from tepi.setting_groups import ForwardSettings
from tepi.surface import Surface

BASIS_SIZE = 48
# Electrograms beside body leads may have a gain of their own. An assumed torso errs more in every way.
RELATIVE_GAIN_SD, ASSUMED_BODY_FACTOR = 0.7, 2.0
SHIFT_SD_MM, TURN_SD_DEG, SIZE_SD = 4.0, 4.0, 0.04
ELECTRODE_SD_MM = 5.0
# Muscle under the skin conducts best along it, which smooths a map as a thicker torso would.
PADDING_SD_MM = 15.0
# Lungs, fat and vessels that the sheet does not give: a smooth relative change of the torso's conductivity.
TISSUE_SD, TISSUE_LENGTH_MM, TISSUE_MODES, TISSUE_SAMPLES = 0.7, 45.0, 24, 350


@dataclass(frozen=True)
class LeadBasis:
    potentials: Array
    """Grid nodes × basis: Φ."""
    mixing: Array
    """(1 + errors) × basis × electrodes: C₀, then each Cₘ.

    On a torso those begin with three shifts, three turns, size, thinner blood, shorter blood and padding.
    """
    body: Literal["given", "assumed"] | None = None
    """Where the torso came from, if any lead is on one."""


def build_lead_basis(
    heart: Heart, lead_field: LeadField, torso: Surface | None, lungs: list[Surface], settings: ForwardSettings
) -> LeadBasis:
    # An order by place keeps the rounding from depending on the table's.
    order = np.lexsort(lead_field.electrodes_mm.T)
    on_body, on_heart = order[~lead_field.on_heart[order]], order[lead_field.on_heart[order]]
    # Each electrogram sees its own patch of wall, so there is nothing to compress.
    own = LeadBasis(lead_field.potentials[:, on_heart], np.eye(len(order))[None, on_heart])
    if lead_field.isolated and not heart.wall_assumed:
        return _empty_or_filled(own, potentials_if_filled(heart, lead_field.electrodes_mm[on_heart], settings))
    if torso is None or not len(on_body):
        return own
    body = _body_basis(heart, lead_field, on_body, torso, lungs, settings)
    size = body.potentials.shape[1]
    mixing = np.zeros((len(body.mixing), size + len(on_heart), len(order)))
    mixing[:, :size, on_body], mixing[0, size:] = body.mixing, own.mixing[0]
    mixing[1:] *= ASSUMED_BODY_FACTOR if lead_field.assumed else 1
    if len(on_heart):
        mixing = np.concatenate([mixing, RELATIVE_GAIN_SD * mixing[:1] * lead_field.on_heart])
    return LeadBasis(np.hstack([body.potentials, own.potentials]), mixing, "assumed" if lead_field.assumed else "given")


def misplacement(leads: LeadBasis, errors: Array) -> tuple[float, float]:
    """Return the heart's shift in mm and its turn in degrees that these values of η stand for."""
    if not leads.body:
        return np.nan, np.nan
    shift, turn = np.linalg.norm(errors[:6].reshape(2, 3), axis=1) * (
        ASSUMED_BODY_FACTOR if leads.body == "assumed" else 1
    )
    return float(SHIFT_SD_MM * shift), float(TURN_SD_DEG * turn)


def _empty_or_filled(empty: LeadBasis, filled: Array) -> LeadBasis:
    """No file says whether an isolated heart holds blood. Each case lies one standard deviation from their mean."""

    def size(potentials: Array) -> float:
        return float(np.linalg.norm(potentials - potentials.mean(axis=1, keepdims=True)))

    potentials = np.hstack([empty.potentials, filled * size(empty.potentials) / size(filled)])
    return LeadBasis(potentials, np.kron(np.array([[0.5, 0.5], [-0.5, 0.5]])[..., None], empty.mixing))


def _body_basis(
    heart: Heart, lead_field: LeadField, own: Array, torso: Surface, lungs: list[Surface], settings: ForwardSettings
) -> LeadBasis:
    stated, electrodes_mm = lead_field.potentials[:, own], lead_field.electrodes_mm[own]
    # The changes are smooth, so the coarse grid and coarse surfaces will do.
    coarse, torso = heart.coarsened(), torso.with_about(TORSO_VERTICES // 2)
    lungs = [lung.with_about(LUNG_VERTICES // 2) for lung in lungs]
    interfaces = conductor(heart, torso, lungs, settings)
    electrodes_mm = interfaces[0].surface.closest(electrodes_mm)[0]
    changes = [
        *_placement_changes(coarse, electrodes_mm, torso, lungs, settings),
        _padding_change(coarse, electrodes_mm, interfaces),
        *_tissue_changes(coarse, electrodes_mm, interfaces),
    ]
    if lead_field.assumed:
        changes += _electrode_changes(coarse, electrodes_mm, interfaces)
    refined = moving_least_squares(coarse.grid.points_mm, heart.grid.points_mm)
    channels = linalg.svd(stated - stated.mean(axis=1, keepdims=True), full_matrices=False)[2][:BASIS_SIZE]
    centred = channels - channels.mean(axis=1, keepdims=True)
    blocks = [stated @ centred.T] + [refined @ (change @ centred.T) for change in changes]
    columns = np.hstack(blocks, dtype=np.float32)
    integrals = [axis.astype(np.float32) for axis in gradient_integrals(heart.grid.points_mm, heart.grid_cells)]
    sampled = dipole_lead_fields(heart, integrals, columns, every=6).reshape(-1, columns.shape[1]).astype(np.float32)
    _, sizes, directions = svds(sampled, BASIS_SIZE, random_state=0)
    mixing = (sizes[:, None] * directions).reshape(BASIS_SIZE, -1, len(channels)).transpose(1, 0, 2) @ centred
    return LeadBasis(columns @ directions.T / sizes, mixing)


def _placement_changes(
    heart: Heart, electrodes_mm: Array, torso: Surface, lungs: list[Surface], settings: ForwardSettings
) -> list[Array]:
    """One standard deviation of each shift and turn of the heart, of its size, and of its blood's two errors."""
    nodes_mm, stated = heart.grid.points_mm, conductor(heart, torso, lungs, settings)
    centre_mm, half = nodes_mm.mean(axis=0), 0.5
    pools = {id(pool) for pool in heart.blood.pools}

    def moved(motion: Array) -> tuple[list[Interface], Array]:
        turn = Rotation.from_rotvec(half * TURN_SD_DEG * motion[3:6] @ heart.frame.axes, degrees=True)

        def move(points_mm: Array) -> Array:
            grown_mm = (points_mm - centre_mm) * (1 + half * SIZE_SD * motion[6])
            return turn.apply(grown_mm) + centre_mm + half * SHIFT_SD_MM * motion[:3] @ heart.frame.axes

        parts = []
        for part in stated:
            if id(part.surface) in pools:
                part = dataclasses.replace(part, surface=Surface(move(part.surface.vertices_mm), part.surface.faces))
            parts.append(part)
        return parts, move(nodes_mm)

    thinner = settings.model_copy(update={"blood_s_per_m": 0.75 * settings.blood_s_per_m})
    shorter = dataclasses.replace(heart, blood=heart.blood_to_valves)
    cases = [(stated, nodes_mm), *map(moved, np.eye(7))]
    cases += [
        (conductor(heart, torso, lungs, thinner), nodes_mm),
        (conductor(shorter, torso, lungs, settings), nodes_mm),
    ]
    solved = [lead_potentials(parts, electrodes_mm, at_mm) for parts, at_mm in progress(cases, "moving the heart")]
    changes = [(potentials - solved[0]) * scale for potentials, scale in zip(solved[1:], [1 / half] * 7 + [1, 1])]
    return [change - change.mean(axis=0) for change in changes]


def _padding_change(heart: Heart, electrodes_mm: Array, interfaces: list[Interface]) -> Array:
    skin, nodes_mm = interfaces[0].surface, heart.grid.points_mm
    padded = Surface(skin.vertices_mm + PADDING_SD_MM * skin.mesh.vertex_normals, skin.faces)
    parts = [dataclasses.replace(interfaces[0], surface=padded), *interfaces[1:]]
    change = lead_potentials(parts, padded.closest(electrodes_mm)[0], nodes_mm)
    change -= lead_potentials(interfaces, electrodes_mm, nodes_mm)
    return change - change.mean(axis=0)


def _electrode_changes(heart: Heart, electrodes_mm: Array, interfaces: list[Interface]) -> list[Array]:
    """Electrodes are placed by counting ribs, so they slip over the skin together, in any direction."""
    skin = interfaces[0].surface
    slipped_mm = [skin.closest(electrodes_mm + ELECTRODE_SD_MM * way)[0] for way in (np.zeros(3), *heart.frame.axes)]
    stated, *slipped = np.hsplit(lead_potentials(interfaces, np.vstack(slipped_mm), heart.grid.points_mm), 4)
    return [(own - stated) - (own - stated).mean(axis=0) for own in slipped]


def _tissue_changes(heart: Heart, electrodes_mm: Array, interfaces: list[Interface]) -> list[Array]:
    """The largest first-order effects of uneven conductivity: δψ(x) = −∫ δσ(r) ∇G(x, r) · ∇ψ(r) dV."""
    torso, nodes_mm = interfaces[0].surface, heart.grid.points_mm
    # Tissue far from the heart matters little, and would use up the samples.
    centre_mm, reach_mm = nodes_mm.mean(axis=0), 1.8 * heart.frame.length_mm
    spacing_mm = (min(1000 * torso.volume_ml, 3 * reach_mm**3) / TISSUE_SAMPLES) ** (1 / 3)
    samples_mm = Voxels.around(centre_mm + np.outer([-1, 1], np.full(3, reach_mm)), spacing_mm).centres_mm()
    samples_mm = samples_mm[torso.contains(samples_mm) & (np.linalg.norm(samples_mm - centre_mm, axis=1) < reach_mm)]
    for surface in (heart.surface, *(part.surface for part in interfaces)):
        samples_mm = samples_mm[surface.distance_mm(samples_mm) > 0.3 * spacing_mm]
    for surface in (heart.surface, *heart.blood.pools):
        samples_mm = samples_mm[~surface.contains(samples_mm)]
    if not len(samples_mm):
        return []
    probes_mm = (samples_mm[:, None] + np.vstack([np.zeros(3), np.eye(3)])).reshape(-1, 3)

    def slopes(potentials: Array) -> Array:
        by_probe = potentials.reshape(len(samples_mm), 4, -1)
        return (by_probe[:, 1:] - by_probe[:, :1]).astype(np.float32)

    lead = slopes(lead_potentials(interfaces, electrodes_mm, probes_mm))
    lead -= lead.mean(axis=2, keepdims=True)
    green = slopes(lead_potentials(interfaces, probes_mm, nodes_mm).T)
    green -= green.mean(axis=2, keepdims=True)
    flat_lead = lead.reshape(3 * len(samples_mm), -1)
    flat_green = green.reshape(3 * len(samples_mm), -1)
    overlap = (flat_lead @ flat_lead.T) * (flat_green @ flat_green.T)
    overlap = overlap.reshape(len(samples_mm), 3, len(samples_mm), 3).sum(axis=(1, 3))
    variances, shapes = linalg.eigh(np.exp(-cdist(samples_mm, samples_mm, "sqeuclidean") / (2 * TISSUE_LENGTH_MM**2)))
    root = shapes * np.sqrt(np.maximum(variances, 0))
    patterns = (root @ linalg.eigh(root.T @ overlap @ root)[1][:, ::-1][:, :TISSUE_MODES]).T
    scale = TISSUE_SD * interfaces[0].inside_s_per_m * spacing_mm**3
    return [flat_green.T @ (np.repeat(scale * p, 3)[:, None] * flat_lead).astype(np.float32) for p in patterns]
