"""A subject's heart, torso and lungs."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy import standard_adult
from tepi.anatomy.assumed_wall import Landmarks
from tepi.anatomy.from_labels import wall_from_labels
from tepi.anatomy.repair import closed_surface
from tepi.arrays import Array
from tepi.errors import InputError, blaming, some
from tepi.formats.geometry_files import is_image
from tepi.formats.images import read_image
from tepi.formats.mesh import MM_PER_UNIT, Mesh
from tepi.formats.meshes import read_mesh
from tepi.formats.points import NamedPoints, read_placed_values, read_points
from tepi.formats.spaces import HALF_TURN, LPS, in_space, stated_space
from tepi.formats.tables import plain
from tepi.inputs.mesh_regions import FIBRE_NAMES, SHORTEST_FIBRE, fibre_array, wall_cells
from tepi.inputs.sheet import Subject
from tepi.surface import Surface

LANDMARK_NAMES = "apex", "base", "rv"
SIZES_MM = {"heart": (30.0, 300.0), "torso": (100.0, 2500.0), "lung": (30.0, 600.0)}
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
    landmarks: Landmarks | None = None
    """From the sheet's file or, for an LV alone, from the RV's label."""
    image_space: str | None = None
    """The frame, LPS or RAS, in which another image's coordinates line up with this heart, if that is known."""


@dataclass(frozen=True)
class _HeartFile:
    """The wall in one of the heart's files, in mm."""

    vertices_mm: Array
    faces: Array
    is_volume: bool
    fibres: tuple[Array, Array] | None
    rv_mm: Array | None

    def turned(self) -> "_HeartFile":
        return replace(
            self,
            vertices_mm=self.vertices_mm * HALF_TURN,
            fibres=_turned(self.fibres),
            rv_mm=None if self.rv_mm is None else self.rv_mm * HALF_TURN,
        )


def mm_per_unit(mesh: Mesh, subject: Subject) -> float:
    return MM_PER_UNIT[mesh.unit or subject.length_unit]


def row_space(subject: Subject) -> str:
    """The frame that a row's files are brought into: the torso's, or else the heart's.

    Meshes that state none are taken to be in LPS, as 3D Slicer takes them.
    """
    stated = [stated_space(path) for path in (subject.torso, *subject.heart) if path]
    return next(filter(None, stated), LPS)


def read_row_points(path: Path, subject: Subject) -> NamedPoints:
    """Points in the row's unit and frame."""
    points = read_points(path, subject.length_unit)
    return replace(points, positions_mm=in_space(points.positions_mm, stated_space(path), row_space(subject)))


def read_heart(subject: Subject) -> GivenHeart:
    if not subject.heart:
        built_in = standard_adult.ventricles()
        note = "No heart was given, so that of an average adult was assumed. Sizes and places are that heart's."
        return GivenHeart(built_in, built_in.vertices_mm, False, None, [note])
    notes: list[str] = []
    named = " | ".join(map(str, subject.heart))
    if len(subject.heart) > 1 and any(map(is_image, subject.heart)):
        raise InputError(f"{named}: an image cannot be joined to other files. Put all the labels in one image.")
    files = [_read_heart_file(path, subject, notes) for path in subject.heart]
    files, image_space = _in_row_space(files, subject, notes)
    vertices_mm = np.vstack([file.vertices_mm for file in files])
    starts = np.cumsum([0] + [len(file.vertices_mm) for file in files])
    faces = np.vstack([file.faces + start for file, start in zip(files, starts)])
    with blaming(named):
        surface = _sized_surface(vertices_mm, faces, notes, "heart")
    fibres = _stated_fibres(subject) or next((file.fibres for file in files if file.fibres), None)
    if fibres:
        if np.median(KDTree(fibres[0]).query(surface.sample(200)[0])[0]) > FARTHEST_FIBRE_MM:
            raise InputError(
                f"{subject.fibres or named}: the fibres do not cover the wall. Give them in its frame and unit."
            )
        notes.append("The fibres were given.")
    landmarks, rv_mm = read_landmarks(subject), files[0].rv_mm
    if landmarks is None and rv_mm is not None:
        # A wall with blood in it has an apex and a base of its own, and these two go unused.
        landmarks = Landmarks(apex_mm=rv_mm, base_mm=rv_mm, rv_mm=rv_mm)
    is_volume = any(file.is_volume for file in files)
    return GivenHeart(surface, vertices_mm, is_volume, fibres, list(dict.fromkeys(notes)), landmarks, image_space)


def _read_heart_file(path: Path, subject: Subject, notes: list[str]) -> _HeartFile:
    if is_image(path):
        image = read_image(path)
        notes.extend(image.notes)
        _note_own_unit("mm", subject, "heart", notes)
        with blaming(path):
            wall, rv_mm = wall_from_labels(image.labels, image.to_mm, subject.wall_labels, notes)
        return _HeartFile(wall.vertices_mm, wall.faces, False, None, rv_mm)
    mesh = read_mesh(path)
    scale = mm_per_unit(mesh, subject)
    _note_own_unit(mesh.unit, subject, "heart", notes)
    with blaming(path):
        mesh, rv_mm = wall_cells(mesh, scale, subject.wall_labels, notes)
    return _HeartFile(mesh.vertices * scale, mesh.triangles(), mesh.is_volume, _fibres_in(mesh, subject), rv_mm)


def _note_own_unit(unit: str | None, subject: Subject, organ: str, notes: list[str]) -> None:
    if unit and subject.length_unit not in (unit, "mm"):
        notes.append(f"The {organ}'s format has a unit of its own, so the sheet's length_unit does not apply to it.")


def _in_row_space(files: list[_HeartFile], subject: Subject, notes: list[str]) -> tuple[list[_HeartFile], str | None]:
    """The heart's files in the row's frame, and the frame in which other images line up with them."""
    space, stated = row_space(subject), [stated_space(path) for path in subject.heart]
    differs = [own not in (None, space) for own in stated]
    if not any(differs):
        known = any(stated) or (subject.torso and stated_space(subject.torso))
        return files, space if known else None
    other = stated[differs.index(True)]
    # Scripts often write LPS coordinates into a NIfTI header, which can only say RAS.
    if subject.torso and all(differs):
        torso = read_organ(subject.torso, subject, "torso", [])
        centre_mm = np.vstack([file.vertices_mm[file.faces.ravel()] for file in files]).mean(axis=0)
        places_mm = np.array([centre_mm, centre_mm * HALF_TURN])
        in_front = in_space(places_mm - torso.mesh.center_mass, space, LPS)[:, 1] < 0
        fits_as_it_is, fits_turned = in_front & torso.contains(places_mm)
        if fits_as_it_is and not fits_turned:
            notes.append(
                f"The heart's file says {other} and the torso's {space}, but the heart lies in the front of the chest "
                "only as it is, so it was not turned."
            )
            return files, other
    notes.append(f"The heart was turned from {other} to {space}. Results, tables and sites are in {space}.")
    return [file.turned() if own else file for file, own in zip(files, differs)], space


def read_organ(path: Path, subject: Subject, organ: str, notes: list[str]) -> Surface:
    if is_image(path):
        raise InputError(f"{path} is an image, which only a heart or a scar may be. Export the {organ}'s surface.")
    mesh = read_mesh(path)
    _note_own_unit(mesh.unit, subject, organ, notes)
    vertices_mm = in_space(mesh.vertices * mm_per_unit(mesh, subject), stated_space(path), row_space(subject))
    with blaming(path):
        return _sized_surface(vertices_mm, mesh.triangles(), notes, organ)


def read_body(subject: Subject, heart: Surface, notes: list[str]) -> tuple[Surface | None, list[Surface]]:
    """Read the torso and the lungs, and check that the heart lies within the one and clear of the others."""
    torso = read_organ(subject.torso, subject, "torso", notes) if subject.torso else None
    lungs = [read_organ(path, subject, "lung", notes) for path in subject.lungs]
    if torso:
        for path, organ in zip([subject.heart_name, *subject.lungs], [heart, *lungs]):
            inside = torso.contains(organ.vertices_mm)
            if inside.all():
                continue
            fits_turned = torso.contains(organ.vertices_mm * HALF_TURN).all()
            hint = " It fits once turned, so one may be in LPS and the other in RAS." if fits_turned else ""
            raise InputError(
                f"{path} lies outside the torso {subject.torso} ({np.mean(~inside):.0%} of its vertices). "
                f"Save both in the same frame and unit.{hint}"
            )
    for path, lung in zip(subject.lungs, lungs):
        depth_mm = (lung.contains(heart.vertices_mm) * lung.distance_mm(heart.vertices_mm)).max()
        if depth_mm > DEEPEST_CROSSING_MM:
            raise InputError(f"{path} crosses the heart, by {depth_mm:.0f} mm. Correct it, or leave the lungs out.")
    return torso, lungs


def read_landmarks(subject: Subject) -> Landmarks | None:
    if not subject.landmarks:
        return None
    points = read_row_points(subject.landmarks, subject)
    by_name = {plain(name): position_mm for name, position_mm in zip(points.names, points.positions_mm)}
    missing = [name for name in LANDMARK_NAMES if name not in by_name]
    if not missing:
        return Landmarks(*(by_name[name] for name in LANDMARK_NAMES))
    if subject.registration:
        return None
    raise InputError(f"{subject.landmarks} has no row named {some(missing)}. It needs {some(LANDMARK_NAMES)}.")


def _sized_surface(vertices_mm: Array, faces: Array, notes: list[str], organ: str) -> Surface:
    size_mm = np.ptp(vertices_mm[faces.ravel()], axis=0).max() if faces.size else 0
    least_mm, most_mm = SIZES_MM[organ]
    if faces.size and not least_mm <= size_mm <= most_mm:
        likely = [unit for unit, scale in MM_PER_UNIT.items() if least_mm <= size_mm * scale <= most_mm]
        hint = " If it holds other organs too, list its own tags in wall_labels." if organ == "heart" else ""
        raise InputError(
            f"the {organ} is {size_mm:.3g} mm across, outside {least_mm:g} to {most_mm:g} mm. Set the sheet's "
            f"length_unit to the unit of all its files: {' or '.join(likely) or 'um, mm, cm or m'}."
            + (hint if size_mm > most_mm else "")
        )
    return closed_surface(vertices_mm, faces, notes, organ)


def _stated_fibres(subject: Subject) -> tuple[Array, Array] | None:
    if not subject.fibres:
        return None
    if subject.fibres.suffix.lower() in TABLES:
        found = _directed(*read_placed_values(subject.fibres, subject.length_unit, ["fx", "fy", "fz"]))
    else:
        found = _fibres_in(read_mesh(subject.fibres), subject)
        if stated_space(subject.fibres) not in (None, row_space(subject)):
            found = _turned(found)
    if found is None:
        raise InputError(f"{subject.fibres} holds no directions. Name their array '{FIBRE_NAMES[0]}'.")
    return found


def _fibres_in(mesh: Mesh, subject: Subject) -> tuple[Array, Array] | None:
    name = fibre_array(mesh)
    return None if name is None else _directed(mesh.places_of(name) * mm_per_unit(mesh, subject), mesh.data[name])


def _turned(fibres: tuple[Array, Array] | None) -> tuple[Array, Array] | None:
    return None if fibres is None else (fibres[0] * HALF_TURN, fibres[1] * HALF_TURN)


def _directed(positions_mm: Array, directions: Array) -> tuple[Array, Array] | None:
    """Blood and bath are given a zero vector."""
    known = np.linalg.norm(directions, axis=1) > SHORTEST_FIBRE
    return (positions_mm[known], directions[known].astype(float)) if known.any() else None
