"""Closed triangle surfaces and the questions asked of them."""

from dataclasses import dataclass

import fast_simplification
import igl
import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from skimage.measure import marching_cubes

from tepi.arrays import Array

SMALLEST_HOLLOW_SHARE = 0.03


@dataclass(frozen=True)
class Surface:
    """Triangles wound so that their normals point out of the enclosed volume."""

    vertices_mm: Array
    faces: Array

    @classmethod
    def of(cls, mesh: trimesh.Trimesh) -> "Surface":
        return cls(np.array(mesh.vertices, dtype=np.float64), np.array(mesh.faces, dtype=np.int64))

    @property
    def mesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(self.vertices_mm, self.faces, process=False)

    @property
    def volume_ml(self) -> float:
        return float(self.mesh.volume) / 1000

    @property
    def is_nearly_convex(self) -> bool:
        """This is true of an epicardium, and not of a wall with cavities."""
        return self.mesh.volume > 0.75 * ConvexHull(self.vertices_mm).volume

    def contains(self, points_mm: Array) -> Array:
        return igl.fast_winding_number(self.vertices_mm, self.faces, np.ascontiguousarray(points_mm, float)) > 0.5

    def closest(self, points_mm: Array) -> tuple[Array, Array]:
        """The nearest point on the surface to each point, and the face that holds it."""
        _, face, nearest_mm = igl.point_mesh_squared_distance(
            np.ascontiguousarray(points_mm, float), self.vertices_mm, self.faces
        )
        return nearest_mm, face

    def distance_mm(self, points_mm: Array) -> Array:
        return np.linalg.norm(self.closest(points_mm)[0] - points_mm, axis=1)

    def sample(self, count: int) -> tuple[Array, Array]:
        """Points spread over the surface by area, with their outward normals."""
        mesh = self.mesh
        points_mm, face = trimesh.sample.sample_surface(mesh, count, seed=0)[:2]
        return np.asarray(points_mm), np.asarray(mesh.face_normals[face])

    def with_about(self, vertex_count: int) -> "Surface":
        """The same shape, refined or reduced to within a factor of two of this many vertices."""
        mesh = self.mesh
        while len(mesh.vertices) * 3 < vertex_count:
            mesh = mesh.subdivide()
        if len(mesh.vertices) > 1.3 * vertex_count:
            vertices, faces = fast_simplification.simplify(mesh.vertices, mesh.faces, target_count=2 * vertex_count)
            mesh = trimesh.Trimesh(vertices, faces)
            mesh.update_faces(mesh.nondegenerate_faces())
            mesh.remove_unreferenced_vertices()
        return Surface.of(mesh)


def level_surface(inside: Array, corner_mm: Array, spacing_mm: float) -> Surface:
    """The boundary of the largest region where a field on a regular grid is positive, with any hollows in it."""
    vertices, faces, *_ = marching_cubes(np.pad(inside, 1, constant_values=-np.abs(inside).max()), 0.0)
    mesh = trimesh.Trimesh(corner_mm + (vertices - 1) * spacing_mm, faces, process=False)
    body = trimesh.graph.connected_component_labels(mesh.edges, len(mesh.vertices))[mesh.faces[:, 0]]
    volumes = np.bincount(body, np.linalg.det(mesh.triangles))
    outer = np.abs(volumes).argmax()
    shares = volumes / volumes[outer]
    mesh.update_faces((body == outer) | (shares[body] < -SMALLEST_HOLLOW_SHARE))
    mesh.remove_unreferenced_vertices()
    if mesh.volume < 0:
        mesh.invert()
    return Surface.of(mesh)
