"""Potentials in a piecewise homogeneous conductor, by linear boundary elements.

A unit current source at x gives, at any point r,

    c(r) φ(r) = 1 / (4π |r − x|) + Σ_k (σ_in − σ_out)_k ∫_k φ dΩ / 4π,

where dΩ is the solid angle that surface k subtends at r, and c(r) is whatever makes a constant φ satisfy the
source-free equation. Collocation at the vertices gives φ on the surfaces; the same equation then gives it at the
electrodes, so these need not be vertices. The system is solved once per electrode, not once per source.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from tepi.arrays import Array
from tepi.forward.layer_potentials import double_layer, single_layer
from tepi.surface import Surface

SOURCES_PER_BATCH = 2048


@dataclass(frozen=True)
class Interface:
    surface: Surface
    inside_s_per_m: float
    outside_s_per_m: float


def lead_potentials(
    interfaces: list[Interface], electrodes_mm: Array, sources_mm: Array, electrode_radius_mm: float = 0.0
) -> Array:
    """Sources × electrodes: volts at each electrode per milliampere at each source.

    Only differences between sources and between electrodes mean anything. The first interface is the insulated
    outer boundary, and the electrodes lie on it or inside it.
    """
    vertices_mm = np.vstack([part.surface.vertices_mm for part in interfaces])
    starts = np.cumsum([0] + [len(part.surface.vertices_mm) for part in interfaces])
    faces = np.vstack([part.surface.faces + start for part, start in zip(interfaces, starts)])
    jumps = np.concatenate([np.full(len(p.surface.faces), p.inside_s_per_m - p.outside_s_per_m) for p in interfaces])

    transposed = double_layer(vertices_mm, vertices_mm, faces, jumps)
    transposed[np.diag_indices_from(transposed)] -= transposed.sum(axis=0, dtype=float)
    # The potential is fixed only up to a constant; this pins its mean.
    transposed -= interfaces[0].inside_s_per_m / len(transposed)
    at_electrodes = double_layer(electrodes_mm, vertices_mm, faces, jumps)
    factors = linalg.lu_factor(transposed.T, overwrite_a=True, check_finite=False)
    weights = -linalg.lu_solve(factors, at_electrodes, trans=1, check_finite=False)

    # Sources lie closer to the surfaces than a triangle is wide, so their potential is projected onto the elements
    # in the least-squares sense. Sampling it at the vertices would be singular.
    density = splu(_mass_matrix(vertices_mm, faces)).solve(weights.astype(float)).astype(np.float32)
    potentials = np.empty((len(sources_mm), len(electrodes_mm)))
    for start in range(0, len(sources_mm), SOURCES_PER_BATCH):
        batch_mm = sources_mm[start : start + SOURCES_PER_BATCH]
        direct = 1 / (4 * np.pi * np.hypot(cdist(batch_mm, electrodes_mm), electrode_radius_mm))
        potentials[start : start + len(batch_mm)] = direct + single_layer(batch_mm, vertices_mm, faces).T @ density
    return potentials / at_electrodes.sum(axis=0, dtype=float)


def _mass_matrix(vertices_mm: Array, faces: Array) -> sparse.csc_array:
    areas = Surface(vertices_mm, faces).mesh.area_faces
    entries = areas[:, None, None] * (1 + np.eye(3)) / 12
    return sparse.csc_array((entries.ravel(), (np.repeat(faces, 3, axis=1).ravel(), np.tile(faces, 3).ravel())))
