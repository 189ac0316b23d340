"""Lead potentials that give the signals of a transfer matrix from elsewhere.

A matrix says what a unit action potential at each vertex records: w = −K ψ, with K the stiffness matrix of the
intracellular conductivity. Solving that for ψ gives all that the models need, such as what a scar takes away.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tepi.anatomy.grid import cell_volumes_mm3
from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.errors import InputError
from tepi.forward.lead_field import ACTION_POTENTIAL_MV, LeadField, with_potentials
from tepi.forward.shape_functions import face_areas, moving_least_squares
from tepi.setting_groups import ForwardSettings

# A sliver of a cell would otherwise be infinitely stiff.
LEAST_CELL_SHARE = 0.05
LEAST_LIKENESS = 0.3


def with_given_transfer(
    heart: Heart, field: LeadField, vertices_mm: Array, transfer: Array, is_volume: bool, settings: ForwardSettings
) -> LeadField:
    """Replace the geometry's own lead fields with those of the matrix, unless the two are unlike."""
    potentials = potentials_for(heart, vertices_mm, transfer, is_volume, settings)
    ours = field.potentials - field.potentials.mean(axis=1, keepdims=True)
    theirs = potentials - potentials.mean(axis=1, keepdims=True)
    likeness = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
    if not abs(likeness) > LEAST_LIKENESS:
        raise InputError(
            f"the matrix is unlike what the geometry gives (r = {likeness:.2f}). Put its rows in the electrodes' "
            "order and its columns in the vertices'. It must act on the transmembrane potential."
        )
    # Its unit and sign convention are unknown, and the gain is fitted anyway.
    scale = np.sign(likeness) * ours.std() / theirs.std()
    note = f"The transfer matrix was given. It correlates {abs(likeness):.2f} with TEPI's."
    field = replace(field, notes=[*field.notes, note], assumed=False)
    return with_potentials(heart, replace(field, isolated=False), scale * potentials, settings)


def potentials_for(
    heart: Heart, vertices_mm: Array, transfer: Array, is_volume: bool, settings: ForwardSettings
) -> Array:
    """Return grid nodes × electrodes. A matrix on a surface is taken to assume isotropic tissue, as most do."""
    nodes_mm, cells, fibres = heart.grid.points_mm, heart.grid_cells, heart.grid.fibres[heart.grid_cells]
    along, across = settings.along_fibre_s_per_m, settings.across_fibre_s_per_m
    tensors = across * np.eye(3) + (along - across) * np.einsum("cni,cnj->cij", fibres, fibres) / 4
    tensors = tensors if is_volume else np.broadcast_to((along + 2 * across) / 3 * np.eye(3), tensors.shape)
    areas, volumes_mm3 = face_areas(nodes_mm, cells), cell_volumes_mm3(nodes_mm, cells)
    volumes_mm3 = np.maximum(volumes_mm3, LEAST_CELL_SHARE * np.median(volumes_mm3))
    entries = areas @ tensors @ areas.transpose(0, 2, 1) / (36 * volumes_mm3[:, None, None])
    stiffness = sparse.csc_array((entries.ravel(), (np.repeat(cells, 4, axis=1).ravel(), np.tile(cells, 4).ravel())))
    # The potential at a vertex of the file is what the grid holds around it.
    weights = moving_least_squares(nodes_mm, vertices_mm).T @ transfer.T
    # A constant potential records nothing.
    weights -= np.outer(heart.grid.volume_ml / heart.grid.volume_ml.sum(), weights.sum(axis=0))
    pinned = stiffness + 1e-9 * stiffness.diagonal().mean() * sparse.eye_array(len(nodes_mm))
    potentials = splu(sparse.csc_array(pinned)).solve(-weights / ACTION_POTENTIAL_MV)
    return potentials - potentials.mean(axis=0)
