"""A subject's heart, torso and lungs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.assumed_wall import Landmarks
from tepi.anatomy.from_labels import wall_from_labels
from tepi.anatomy.mending import closed_surface
from tepi.arrays import Array
from tepi.errors import InputError, blaming, some
from tepi.formats.geometry_files import is_image
from tepi.formats.images import read_image
from tepi.formats.mesh import MM_PER_UNIT, Mesh
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_placed_values, read_points
from tepi.formats.tables import plain
from tepi.inputs.sheet import Subject
from tepi.surface import Surface

LANDMARK_NAMES = "apex", "base", "rv"
SIZES_MM = {"heart": (30.0, 300.0), "torso": (100.0, 2500.0), "lung": (30.0, 600.0)}
FIBRE_NAMES = "fibres", "fibers", "fibre", "fiber", "f0", "lon", "fiber_direction", "fibre_direction"
FARTHEST_FIBRE_MM, DEEPEST_CROSSING_MM = 10.0, 8.0
TABLES = ".csv", ".tsv", ".txt", ".xlsx"


@dataclass(frozen=True)
class GivenHeart:
    surface: Surface
    vertices_mm: Array
    """In the file's order, for a transfer matrix."""
    is_volume: bool
    fibres: tuple[Array, Array] | None
    """Positions in mm, and directions."""
    notes: list[str]


def mm_per_unit(mesh: Mesh, subject: Subject) -> float:
    return MM_PER_UNIT[mesh.unit or subject.length_unit]


def read_heart(subject: Subject) -> GivenHeart:
    notes: list[str] = []
    named = " | ".join(map(str, subject.heart))
    if is_image(subject.heart[0]):
        image, meshes = read_image(subject.heart[0]), []
        notes += image.notes
        with blaming(named):
            wall = wall_from_labels(image.labels, image.to_mm, subject.wall_labels, notes)
        vertices_mm, faces = wall.vertices_mm, wall.faces
    else:
        meshes = [read_mesh(path) for path in subject.heart]
        vertices_mm = np.vstack([mesh.vertices * mm_per_unit(mesh, subject) for mesh in meshes])
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        faces = np.vstack([mesh.triangles() + start for mesh, start in zip(meshes, starts)])
    with blaming(named):
        surface = _sized_surface(vertices_mm, faces, notes, "heart")
    fibres = _stated_fibres(subject) or next(filter(None, (_fibres_in(mesh, subject) for mesh in meshes)), None)
    if fibres and np.median(KDTree(fibres[0]).query(surface.sample(200)[0])[0]) > FARTHEST_FIBRE_MM:
        raise InputError(
            f"{subject.fibres or named}: the fibres do not cover the wall. Give them in its frame and unit."
        )
    notes += ["The fibres were given."] * bool(fibres)
    return GivenHeart(surface, vertices_mm, any(mesh.is_volume for mesh in meshes), fibres, notes)


def read_organ(path: Path, subject: Subject, organ: str, notes: list[str]) -> Surface:
    mesh = read_mesh(path)
    with blaming(path):
        return _sized_surface(mesh.vertices * mm_per_unit(mesh, subject), mesh.triangles(), notes, organ)


def read_body(subject: Subject, heart: Surface, notes: list[str]) -> tuple[Surface | None, list[Surface]]:
    """The torso and the lungs."""
    torso = read_organ(subject.torso, subject, "torso", notes) if subject.torso else None
    lungs = [read_organ(path, subject, "lung", notes) for path in subject.lungs]
    for path, organ in zip([subject.heart[0], *subject.lungs], [heart, *lungs]):
        if torso and not (inside := torso.contains(organ.vertices_mm)).all():
            raise InputError(
                f"{path} lies outside the torso {subject.torso} ({np.mean(~inside):.0%} of its vertices). "
                "Save both in the same frame and unit."
            )
    for path, lung in zip(subject.lungs, lungs):
        depth_mm = (lung.contains(heart.vertices_mm) * lung.distance_mm(heart.vertices_mm)).max()
        if depth_mm > DEEPEST_CROSSING_MM:
            raise InputError(f"{path} crosses the heart, by {depth_mm:.0f} mm. Correct it, or leave the lungs out.")
    return torso, lungs


def read_landmarks(subject: Subject) -> Landmarks | None:
    if not subject.landmarks:
        return None
    points = read_points(subject.landmarks, subject.length_unit)
    by_name = {plain(name): position_mm for name, position_mm in zip(points.names, points.positions_mm)}
    if not (missing := [name for name in LANDMARK_NAMES if name not in by_name]):
        return Landmarks(*(by_name[name] for name in LANDMARK_NAMES))
    if subject.registration:
        return None
    raise InputError(f"{subject.landmarks} has no row named {some(missing)}. It needs {some(LANDMARK_NAMES)}.")


def _sized_surface(vertices_mm: Array, faces: Array, notes: list[str], organ: str) -> Surface:
    size_mm, (least_mm, most_mm) = (
        np.ptp(vertices_mm[faces.ravel()], axis=0).max() if faces.size else 0,
        SIZES_MM[organ],
    )
    if faces.size and not least_mm <= size_mm <= most_mm:
        likely = [unit for unit, scale in MM_PER_UNIT.items() if least_mm <= size_mm * scale <= most_mm]
        raise InputError(
            f"the {organ} is {size_mm:.3g} mm across, outside {least_mm:g} to {most_mm:g} mm. Set the sheet's "
            f"length_unit to the unit of all its files: {' or '.join(likely) or 'um, mm, cm or m'}."
        )
    return closed_surface(vertices_mm, faces, notes, organ)


def _stated_fibres(subject: Subject) -> tuple[Array, Array] | None:
    if not subject.fibres:
        return None
    if subject.fibres.suffix.lower() in TABLES:
        found = _directed(*read_placed_values(subject.fibres, subject.length_unit, ["fx", "fy", "fz"]))
    else:
        path = subject.fibres.with_suffix(".elem") if subject.fibres.suffix.lower() == ".lon" else subject.fibres
        found = _fibres_in(read_mesh(path), subject)
    if found is None:
        raise InputError(f"{subject.fibres} holds no directions. Name their array '{FIBRE_NAMES[0]}'.")
    return found


def _fibres_in(mesh: Mesh, subject: Subject) -> tuple[Array, Array] | None:
    name = next((name for name in FIBRE_NAMES if name in mesh.data and mesh.data[name].shape[1:] == (3,)), None)
    return None if name is None else _directed(mesh.places_of(name) * mm_per_unit(mesh, subject), mesh.data[name])


def _directed(positions_mm: Array, directions: Array) -> tuple[Array, Array] | None:
    """Blood and bath are given a zero vector."""
    known = np.linalg.norm(directions, axis=1) > 1e-6
    return (positions_mm[known], directions[known].astype(float)) if known.any() else None
