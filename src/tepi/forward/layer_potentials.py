"""Integrals of each vertex's linear shape function over a triangle mesh, as seen from many points.

Nearly every triangle is far from nearly every point. There a three-point rule serves, on a block of points at once.
"""

import numpy as np
from numba import prange

from tepi.arrays import Array
from tepi.parallel.jit import compiled, threaded

BLOCK = 256
NEAR_IN_EDGES = {"single": 2.0, "double": 3.0}
PARTS = 6
"""Into which each edge of a near triangle is divided, for the single layer."""
Vector = tuple[float, float, float]


def single_layer(points_mm: Array, vertices_mm: Array, faces: Array) -> Array:
    """Return ∫ shape function / (4π distance), as vertices × points."""
    return _layer("single", points_mm, vertices_mm, faces, np.ones(len(faces)))


def double_layer(points_mm: Array, vertices_mm: Array, faces: Array, jumps: Array) -> Array:
    """Return ∫ shape function dΩ / 4π, times each face's jump, as vertices × points."""
    return _layer("double", points_mm, vertices_mm, faces, jumps)


def _layer(kind: str, points_mm: Array, vertices_mm: Array, faces: Array, factors: Array) -> Array:
    centre_mm = vertices_mm.mean(axis=0)
    corners_mm = (vertices_mm - centre_mm)[faces]
    edges_mm = corners_mm - np.roll(corners_mm, 1, axis=1)
    near_mm2 = NEAR_IN_EDGES[kind] ** 2 * np.sum(edges_mm**2, axis=2).max(axis=1)
    mesh = faces, corners_mm, np.cross(edges_mm[:, 1], edges_mm[:, 2]) / 2, near_mm2, factors / (4 * np.pi)
    result = np.zeros((len(vertices_mm), len(points_mm)), np.float32)
    nodes_mm = (_rule(1).T @ corners_mm).astype(np.float32)
    _integrate(result, np.ascontiguousarray(points_mm - centre_mm), mesh, nodes_mm, _rule(PARTS), kind == "double")
    return result


def _rule(parts: int) -> Array:
    """Return the three-point rule on each of parts² equal triangles, as barycentric coordinates × nodes."""
    nodes = [
        ((p + flip + (1 - 2 * flip) * s) / parts, (q + flip + (1 - 2 * flip) * t) / parts)
        for flip in (0, 1)
        for p in range(parts)
        for q in range(parts - p - flip)
        for s, t in ((1 / 6, 1 / 6), (2 / 3, 1 / 6), (1 / 6, 2 / 3))
    ]
    return np.vstack([1 - np.sum(nodes, axis=1), *np.transpose(nodes)]).astype(np.float32)


@threaded
def _integrate(
    result: Array, points: Array, mesh: tuple[Array, ...], nodes: Array, fine_rule: Array, double: bool
) -> None:
    for block in prange(-(-len(points) // BLOCK)):
        _integrate_block(result, block * BLOCK, points, mesh, nodes, fine_rule, double)


@compiled
def _integrate_block(
    result: Array, start: int, points: Array, mesh: tuple[Array, ...], nodes: Array, fine_rule: Array, double: bool
) -> None:
    faces, corners, areas, near2, factors = mesh
    count = min(BLOCK, len(points) - start)
    x, y, z = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for point in range(count):
        x[point], y[point], z[point] = points[start + point, 0], points[start + point, 1], points[start + point, 2]
    kernel, apart2 = np.empty((3, count), np.float32), np.empty((3, count), np.float32)
    for face in range(len(faces)):
        nx, ny, nz = np.float32(areas[face, 0]), np.float32(areas[face, 1]), np.float32(areas[face, 2])
        area = np.sqrt(nx * nx + ny * ny + nz * nz)
        for node in range(3):
            at_x, at_y, at_z = nodes[face, node, 0], nodes[face, node, 1], nodes[face, node, 2]
            for point in range(count):
                dx, dy, dz = at_x - x[point], at_y - y[point], at_z - z[point]
                apart2[node, point] = squared = dx * dx + dy * dy + dz * dz
                inverse = np.float32(1) / np.sqrt(squared)
                kernel[node, point] = inverse * ((dx * nx + dy * ny + dz * nz) * inverse * inverse if double else area)
        # A corner's shape function is 2/3 at its own node, and 1/6 at the two others.
        for point in range(count):
            shared = (kernel[0, point] + kernel[1, point] + kernel[2, point]) * np.float32(1 / 18)
            for corner in range(3):
                kernel[corner, point] = shared + kernel[corner, point] * np.float32(1 / 6)
        limit = np.float32(near2[face])
        for point in range(count):
            if apart2[0, point] < limit:
                here = points[start + point, 0], points[start + point, 1], points[start + point, 2]
                seen = _from(here, corners, face, 0), _from(here, corners, face, 1), _from(here, corners, face, 2)
                near = _solid_angles(seen) if double else _subdivided(seen, area, fine_rule)
                kernel[0, point], kernel[1, point], kernel[2, point] = near
        factor = np.float32(factors[face])
        for corner in range(3):
            row = result[faces[face, corner], start : start + count]
            for point in range(count):
                row[point] += factor * kernel[corner, point]


@compiled
def _from(here: Vector, corners: Array, face: int, corner: int) -> Vector:
    return _minus((corners[face, corner, 0], corners[face, corner, 1], corners[face, corner, 2]), here)


@compiled
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _solid_angles(y: tuple[Vector, Vector, Vector]) -> Vector:
    """Return a triangle's solid angle, weighted by each corner's shape function, in closed form."""
    # Edge n lies opposite corner n.
    edges = _minus(y[2], y[1]), _minus(y[0], y[2]), _minus(y[1], y[0])
    normal = _cross(edges[1], edges[2])
    normal_squared = _dot(normal, normal)
    triple = _dot(y[0], normal)
    if triple * triple <= 1e-14 * normal_squared:
        return 0.0, 0.0, 0.0  # Seen edge-on, a triangle subtends nothing.
    r = np.sqrt(_dot(y[0], y[0])), np.sqrt(_dot(y[1], y[1])), np.sqrt(_dot(y[2], y[2]))
    below = r[0] * r[1] * r[2] + r[0] * _dot(y[1], y[2]) + r[1] * _dot(y[0], y[2]) + r[2] * _dot(y[0], y[1])
    solid_angle = 2 * np.arctan2(triple, below)
    gx = gy = gz = 0.0
    for n in range(3):
        length, ends = np.sqrt(_dot(edges[n], edges[n])), r[(n + 1) % 3] + r[(n + 2) % 3]
        along = np.log((ends + length) / max(ends - length, 1e-30)) / length
        gx, gy, gz = gx + along * edges[n][0], gy + along * edges[n][1], gz + along * edges[n][2]
    first = (_dot(_cross(y[1], y[2]), normal) * solid_angle + triple * _dot(edges[0], (gx, gy, gz))) / normal_squared
    second = (_dot(_cross(y[2], y[0]), normal) * solid_angle + triple * _dot(edges[1], (gx, gy, gz))) / normal_squared
    return first, second, solid_angle - first - second


@compiled
def _subdivided(y: tuple[Vector, Vector, Vector], area: float, rule: Array) -> Vector:
    """Return ∫ shape function / distance for each corner."""
    ax, ay, az = np.float32(y[0][0]), np.float32(y[0][1]), np.float32(y[0][2])
    bx, by, bz = np.float32(y[1][0]), np.float32(y[1][1]), np.float32(y[1][2])
    cx, cy, cz = np.float32(y[2][0]), np.float32(y[2][1]), np.float32(y[2][2])
    # Softening by a fraction of a part keeps a point that lies on the triangle finite.
    softening = np.float32(0.02 * area / PARTS**2 + 1e-12)
    to_a = to_b = to_c = np.float32(0)
    for node in range(rule.shape[1]):
        u, v, w = rule[0, node], rule[1, node], rule[2, node]
        dx, dy, dz = u * ax + v * bx + w * cx, u * ay + v * by + w * cy, u * az + v * bz + w * cz
        inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + softening)
        to_a, to_b, to_c = to_a + u * inverse, to_b + v * inverse, to_c + w * inverse
    weight = area / rule.shape[1]
    return weight * to_a, weight * to_b, weight * to_c
