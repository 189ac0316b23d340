"""Mesh repair: closed, consistently wound surfaces from triangles as files hold them. `notes` gets each repair."""

import itertools

import igl
import networkx
import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree

from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, unit
from tepi.errors import InputError
from tepi.surface import SMALLEST_HOLLOW_SHARE, Surface, level_surface

DECIMALS = 3
# As shares of the surface's size.
SMALL_HOLE, WIDE_OPENING = 0.12, 0.4
MOST_VERTICES = 30_000
WIDEST_SEAM_MM, SHORTEST_SEAM, MOST_SEAMS = 2.5, 20, 40
CARVING_VOXELS, THINNEST_WALL_MM, MOUTH_EXTENSION_MM = 110, 1.0, 8.0


def closed_surface(vertices_mm: Array, faces: Array, notes: list[str] | None = None, organ: str = "heart") -> Surface:
    """A heart may be a wall, an epicardium with an open base, or an epicardium with endocardia inside it.

    A torso may be open anywhere, and a lung only at small holes.
    """
    notes = [] if notes is None else notes
    whole = _welded(vertices_mm, faces)
    if len(whole.faces) < 4:
        raise InputError("it holds no surface. Export the surface as triangles, or the volume as cells.")
    whole = _stitched(whole, notes, organ)
    size_mm = whole.extents.max()
    labels = trimesh.graph.connected_component_labels(whole.edges, len(whole.vertices))
    piece = labels[whole.faces[:, 0]]
    areas = np.bincount(piece, whole.area_faces)
    kept = [label for label in np.argsort(-areas) if areas[label] > SMALLEST_HOLLOW_SHARE * areas.max()]
    if len(kept) < len(areas):
        notes.append(f"{len(areas) - len(kept)} stray fragments of the {organ} were dropped.")
    if not kept:
        raise InputError("its triangles have no area. Export the surface again.")
    parts = [_filled(_welded(whole.vertices, whole.faces[piece == n]), size_mm, notes, organ) for n in kept]
    outer, inner = parts[0], parts[1:]
    surface, rims = _capped(outer), _rims(outer)
    bowl = len(rims) == 1 and _width(outer, rims[0]) > WIDE_OPENING * size_mm and surface.is_nearly_convex
    if rims and not (organ == "torso" or (organ == "heart" and (bowl or inner))):
        raise InputError(
            f"the surface is open: {sum(map(len, rims))} edges border a hole, one of them at "
            f"{np.round(outer.vertices[rims[0][0, 0]], 1).tolist()}. Close the holes in a mesh editor."
        )
    if rims:
        notes.append(f"The {organ} was open, and was closed at {len(rims)} places.")
    if inner and not all(surface.contains(part.vertices).mean() > 0.5 for part in inner):
        if organ == "heart":
            raise InputError("it holds several surfaces side by side. Give the one wall, or an epicardium too.")
        surface = _together([surface, *map(_capped, inner)])
    elif inner and organ == "heart":
        surface = _hollowed(surface, inner, bool(rims), notes)
    if len(surface.vertices_mm) > 1.3 * MOST_VERTICES:
        notes.append(f"The {organ}'s {len(surface.vertices_mm):,} vertices were reduced to about {MOST_VERTICES:,}.")
        return surface.with_about(MOST_VERTICES)
    return surface


def _welded(vertices_mm: Array, faces: Array) -> trimesh.Trimesh:
    """The order depends on the shape alone, since the search would magnify any difference in rounding."""
    used, faces = np.unique(faces, return_inverse=True)
    vertices_mm, place = np.unique(np.round(vertices_mm[used], DECIMALS) + 0.0, axis=0, return_inverse=True)
    faces = place.ravel()[faces.reshape(-1, 3)]
    faces = np.unique(np.sort(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], axis=1), axis=0)
    mesh = trimesh.Trimesh(vertices_mm, faces, process=False)
    mesh.remove_unreferenced_vertices()
    return mesh


def _edge_uses(mesh: trimesh.Trimesh) -> tuple[Array, Array]:
    """Each edge, and how many triangles have it. Single numbers sort many times faster than pairs."""
    keys, uses = np.unique(mesh.edges_sorted @ [len(mesh.vertices), 1], return_counts=True)
    return np.column_stack(np.divmod(keys, len(mesh.vertices))), uses


def _rims(mesh: trimesh.Trimesh) -> list[Array]:
    """The edges around each hole."""
    edges, uses = _edge_uses(mesh)
    loops = networkx.cycle_basis(networkx.Graph(edges[uses % 2 == 1].tolist()))
    return [np.column_stack([loop, np.roll(loop, 1)]) for loop in loops]


def _width(mesh: trimesh.Trimesh, rim: Array) -> float:
    return float(np.ptp(mesh.vertices[rim.ravel()], axis=0).max())


def _stitched(mesh: trimesh.Trimesh, notes: list[str], organ: str) -> trimesh.Trimesh:
    """Patches that were cut from one surface often lack the row of triangles between them."""
    loops, strips = [rim[:, 0] for rim in _rims(mesh) if len(rim) >= SHORTEST_SEAM], []
    for one, other in itertools.combinations(loops[:MOST_SEAMS], 2):
        ours_mm, theirs_mm = mesh.vertices[one], mesh.vertices[other]
        gaps_mm, nearest = KDTree(theirs_mm).query(ours_mm)
        if max(np.median(gaps_mm), np.median(KDTree(ours_mm).query(theirs_mm)[0])) > WIDEST_SEAM_MM:
            continue
        other = np.roll(other, -nearest[0])
        if np.sum(np.sin(2 * np.pi * np.diff(nearest) / len(other))) < 0:
            other = np.roll(other[::-1], 1)
        ends = [np.r_[one, one[0]], np.r_[other, other[0]]]
        a = b = 0
        while a < len(one) or b < len(other):
            # Each step adds the triangle with the shorter new edge.
            steps = [(i, j) for i, j in ((a + 1, b), (a, b + 1)) if i <= len(one) and j <= len(other)]
            i, j = min(
                steps, key=lambda at: np.linalg.norm(mesh.vertices[ends[0][at[0]]] - mesh.vertices[ends[1][at[1]]])
            )
            strips.append([ends[0][a], ends[1][b], ends[0][i] if i > a else ends[1][j]])
            a, b = i, j
    if not strips:
        return mesh
    notes.append(f"The seams between the {organ}'s patches were stitched.")
    return _welded(mesh.vertices, np.vstack([mesh.faces, strips]))


def _with_fans(mesh: trimesh.Trimesh, rims: list[Array]) -> trimesh.Trimesh:
    centres_mm = [mesh.vertices[np.unique(rim)].mean(axis=0) for rim in rims]
    fans = [np.column_stack([rim, np.full(len(rim), len(mesh.vertices) + n)]) for n, rim in enumerate(rims)]
    return trimesh.Trimesh(np.vstack([mesh.vertices, *centres_mm]), np.vstack([mesh.faces, *fans]), process=False)


def _filled(mesh: trimesh.Trimesh, size_mm: float, notes: list[str], organ: str) -> trimesh.Trimesh:
    for _ in range(3):
        edges, uses = _edge_uses(mesh)
        # Holes that touch at a vertex become one once the triangles around it are gone.
        pinched = np.flatnonzero(np.bincount(edges[uses == 1].ravel()) > 2)
        if not len(pinched):
            break
        mesh = _welded(mesh.vertices, mesh.faces[~np.isin(mesh.faces, pinched).any(axis=1)])
    small = [rim for rim in _rims(mesh) if _width(mesh, rim) < SMALL_HOLE * size_mm]
    if small:
        notes.append(f"{len(small)} small holes in the {organ} were filled.")
    return _with_fans(mesh, small)


def _capped(mesh: trimesh.Trimesh) -> Surface:
    closed = _with_fans(mesh, _rims(mesh))
    closed.faces = igl.bfs_orient(np.asarray(closed.faces, dtype=np.int64))[0]
    if closed.volume < 0:
        closed.invert()
    return Surface.of(closed)


def _together(parts: list[Surface]) -> Surface:
    vertices_mm, faces = trimesh.util.append_faces([part.vertices_mm for part in parts], [part.faces for part in parts])
    return Surface(vertices_mm, faces)


def _hollowed(outer: Surface, inner: list[trimesh.Trimesh], open_base: bool, notes: list[str]) -> Surface:
    if not open_base and not any(_rims(part) for part in inner):
        endocardia_mm = np.vstack([part.vertices for part in inner])
        if outer.contains(endocardia_mm).all() and outer.distance_mm(endocardia_mm).min() > THINNEST_WALL_MM:
            hollows = [Surface(part.vertices_mm, part.faces[:, ::-1]) for part in map(_capped, inner)]
            return _together([outer, *hollows])
    notes.append(f"The wall was built from an epicardium and {len(inner)} endocardia.")
    voxels = Voxels.around(outer.vertices_mm, np.ptp(outer.vertices_mm, axis=0).max() / CARVING_VOXELS)

    def inside_mm(surface: Surface) -> Array:
        inside = voxels.inside(surface)
        near = ndimage.binary_dilation(inside, iterations=2) & ~ndimage.binary_erosion(inside, iterations=2)
        distance_mm = np.full(voxels.shape, 2 * voxels.spacing_mm)
        distance_mm[near] = surface.distance_mm(voxels.centres_mm(near))
        return np.where(inside, distance_mm, -distance_mm)

    outside_cavities_mm = [-inside_mm(_capped(_past_its_rims(part))) for part in inner]
    wall_mm = np.min([inside_mm(outer), *outside_cavities_mm], axis=0)
    # Where two lids coincide, a film would seal the cavity. The threshold takes it away.
    smooth_mm = ndimage.gaussian_filter(wall_mm, 0.6) - 0.1 * voxels.spacing_mm
    return level_surface(smooth_mm, voxels.corner_mm, voxels.spacing_mm).with_about(MOST_VERTICES // 2)


def _past_its_rims(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """An endocardium carried on through its valves, so that it cuts through the epicardium's lid."""
    vertices_mm, faces = [np.asarray(mesh.vertices)], [np.asarray(mesh.faces)]
    for rim in _rims(mesh):
        own, edges = np.unique(rim, return_inverse=True)
        ring_mm, raised = mesh.vertices[own], edges.reshape(rim.shape) + sum(map(len, vertices_mm))
        normal = np.linalg.eigh(np.cov(ring_mm.T))[1][:, 0]
        vertices_mm.append(ring_mm + MOUTH_EXTENSION_MM * unit(normal * (normal @ (ring_mm.mean(0) - mesh.centroid))))
        faces += [np.column_stack([rim, raised[:, 0]]), np.column_stack([raised, rim[:, 1]])]
    return trimesh.Trimesh(np.vstack(vertices_mm), np.vstack(faces), process=False)
