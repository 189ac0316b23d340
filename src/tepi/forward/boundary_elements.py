"""Potentials in a piecewise homogeneous conductor, by linear boundary elements.

A unit current source at x gives, at any point r,

    c(r) φ(r) = 1 / (4π |r − x|) + Σ_k (σ_in − σ_out)_k ∫_k φ dΩ / 4π,

where dΩ is the solid angle that surface k subtends at r, and c(r) is whatever makes a constant φ satisfy the
source-free equation. Collocation at the vertices gives φ on the surfaces; the same equation then gives it at the
electrodes, so these need not be vertices. The system is solved once per electrode, not once per source.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange
from scipy import linalg, sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from tepi.arrays import Array
from tepi.parallel.jit import compiled, threaded
from tepi.surface import Surface

SOURCES_PER_BATCH = 2000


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

    system = _double_layer(vertices_mm, vertices_mm, faces, jumps)
    system[np.diag_indices_from(system)] -= system.sum(axis=1)
    # The potential is fixed only up to a constant; this pins its mean.
    system -= interfaces[0].inside_s_per_m / len(system)
    at_electrodes = _double_layer(electrodes_mm, vertices_mm, faces, jumps)
    weights = -linalg.solve(system.T, at_electrodes.T, overwrite_a=True, check_finite=False)

    # Sources lie closer to the surfaces than a triangle is wide, so their potential is projected onto the elements
    # in the least-squares sense. Sampling it at the vertices would be singular.
    density = splu(_mass_matrix(vertices_mm, faces)).solve(weights)
    potentials = np.empty((len(sources_mm), len(electrodes_mm)))
    for start in range(0, len(sources_mm), SOURCES_PER_BATCH):
        batch_mm = sources_mm[start : start + SOURCES_PER_BATCH]
        direct = 1 / (4 * np.pi * np.hypot(cdist(batch_mm, electrodes_mm), electrode_radius_mm))
        potentials[start : start + len(batch_mm)] = direct + _single_layer(batch_mm, vertices_mm, faces) @ density
    return potentials / at_electrodes.sum(axis=1)


def _mass_matrix(vertices_mm: Array, faces: Array) -> sparse.csc_array:
    areas = Surface(vertices_mm, faces).mesh.area_faces
    entries = areas[:, None, None] * (1 + np.eye(3)) / 12
    return sparse.csc_array((entries.ravel(), (np.repeat(faces, 3, axis=1).ravel(), np.tile(faces, 3).ravel())))


Vector = tuple[float, float, float]


@compiled
def _minus(a: Array, b: Array) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@threaded
def _double_layer(observers: Array, vertices: Array, faces: Array, jumps: Array) -> Array:
    """Solid angles weighted by each vertex's linear shape function, in closed form, times the jump over 4π."""
    result = np.zeros((len(observers), len(vertices)))
    for row in prange(len(observers)):
        here = observers[row]
        for face in range(len(faces)):
            i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
            y = _minus(vertices[i], here), _minus(vertices[j], here), _minus(vertices[k], here)
            # Edge n lies opposite corner n.
            edges = (
                _minus(vertices[k], vertices[j]),
                _minus(vertices[i], vertices[k]),
                _minus(vertices[j], vertices[i]),
            )
            normal = _cross(edges[1], edges[2])
            normal_squared = _dot(normal, normal)
            triple = _dot(y[0], normal)
            if triple * triple <= 1e-14 * normal_squared:
                continue  # Seen edge-on, a triangle subtends nothing.
            r = np.sqrt(_dot(y[0], y[0])), np.sqrt(_dot(y[1], y[1])), np.sqrt(_dot(y[2], y[2]))
            below = r[0] * r[1] * r[2] + r[0] * _dot(y[1], y[2]) + r[1] * _dot(y[0], y[2]) + r[2] * _dot(y[0], y[1])
            solid_angle = 2 * np.arctan2(triple, below)
            gx = gy = gz = 0.0
            for n in range(3):
                length, ends = np.sqrt(_dot(edges[n], edges[n])), r[(n + 1) % 3] + r[(n + 2) % 3]
                along = np.log((ends + length) / max(ends - length, 1e-30)) / length
                gx, gy, gz = gx + along * edges[n][0], gy + along * edges[n][1], gz + along * edges[n][2]
            for n in range(3):
                share = _dot(_cross(y[(n + 1) % 3], y[(n + 2) % 3]), normal) * solid_angle
                share += triple * _dot(edges[n], (gx, gy, gz))
                result[row, faces[face, n]] += jumps[face] * share / (4 * np.pi * normal_squared)
    return result


@threaded
def _single_layer(sources: Array, vertices: Array, faces: Array) -> Array:
    """∫ shape function / (4π distance), by a three-point rule on triangles divided more finely near the source."""
    result = np.zeros((len(sources), len(vertices)))
    areas, sizes = np.empty(len(faces)), np.empty(len(faces))
    for face in range(len(faces)):
        first = _minus(vertices[faces[face, 1]], vertices[faces[face, 0]])
        second = _minus(vertices[faces[face, 2]], vertices[faces[face, 0]])
        areas[face] = np.sqrt(_dot(_cross(first, second), _cross(first, second))) / 2
        sizes[face] = max(_dot(first, first), _dot(second, second))
    for row in prange(len(sources)):
        here = sources[row]
        for face in range(len(faces)):
            i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
            a, b, c = _minus(vertices[i], here), _minus(vertices[j], here), _minus(vertices[k], here)
            parts = 1 if _dot(a, a) > 5 * sizes[face] else 6
            # Softening by a fraction of a part keeps a source that lies on the triangle finite.
            softening = 0.0 if parts == 1 else 0.02 * areas[face] / parts**2
            total = towards_b = towards_c = 0.0
            for p in range(parts):
                for q in range(2 * (parts - p) - 1):
                    flip = q % 2
                    for s, t in ((1 / 6, 1 / 6), (2 / 3, 1 / 6), (1 / 6, 2 / 3)):
                        u = (p + flip + (1 - 2 * flip) * s) / parts
                        v = (q // 2 + flip + (1 - 2 * flip) * t) / parts
                        w = 1 - u - v
                        x = (
                            w * a[0] + u * b[0] + v * c[0],
                            w * a[1] + u * b[1] + v * c[1],
                            w * a[2] + u * b[2] + v * c[2],
                        )
                        kernel = 1 / np.sqrt(_dot(x, x) + softening)
                        total, towards_b, towards_c = total + kernel, towards_b + u * kernel, towards_c + v * kernel
            weight = areas[face] / (12 * np.pi * parts**2)
            result[row, i] += weight * (total - towards_b - towards_c)
            result[row, j] += weight * towards_b
            result[row, k] += weight * towards_c
    return result
