"""A CARTO map, brought into the heart's frame and into step."""

from dataclasses import dataclass, replace

import numpy as np

from tepi.anatomy.registration import fitted_to, motion_between, moved
from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.carto import CartoPoints, carto_mesh_file, read_carto_mesh, read_carto_points, read_point_signals
from tepi.formats.points import read_points
from tepi.formats.tables import parse_number, plain, read_text
from tepi.inputs.sheet import Subject
from tepi.settings import SignalSettings
from tepi.signals.catheter import Aligned, aligned
from tepi.signals.preparation import FEWEST_LEADS
from tepi.surface import Surface

MESH_SAMPLES, WORST_MEAN_MM, OUT_OF_CONTACT_MM = 400, 6.0, 10.0
FARTHEST_TRAVEL_MM = 15.0


@dataclass(frozen=True)
class RegisteredMap:
    points: CartoPoints
    positions_mm: Array
    """Projected onto the wall."""
    gaps_mm: Array
    """How far that moved each."""

    @property
    def error_mm(self) -> float:
        return float(self.gaps_mm.mean())


def registered_map(subject: Subject, heart: Surface) -> RegisteredMap:
    points = read_carto_points(path := subject.signals[0])
    if len(points.numbers) < FEWEST_LEADS:
        raise InputError(f"{path} has too few points: {len(points.numbers)}. Export a map of at least {FEWEST_LEADS}.")
    shape_mm = points.positions_mm
    if (mesh_file := carto_mesh_file(path)).exists():
        mesh = read_carto_mesh(mesh_file)
        used = np.intersect1d(mesh.cells[0][1], np.arange(len(mesh.vertices)))
        shape_mm = np.vstack([shape_mm, mesh.vertices[used[:: max(len(used) // MESH_SAMPLES, 1)]]])
    positions_mm = moved(fitted_to(heart, shape_mm, start := _first_motion(subject)), points.positions_mm)
    # From far off, closest points will lay a map on the wall any way round.
    travel_mm = np.linalg.norm(positions_mm - moved(start, points.positions_mm), axis=1).mean()
    projected_mm = heart.closest(positions_mm)[0]
    found = RegisteredMap(points, projected_mm, np.linalg.norm(projected_mm - positions_mm, axis=1))
    if not (found.error_mm <= WORST_MEAN_MM and travel_mm <= FARTHEST_TRAVEL_MM):
        raise InputError(
            f"The points of {path} do not fit the wall. "
            f"Moved by {travel_mm:.0f} mm, they lie {found.error_mm:.0f} mm from it. "
            "Give the sheet's registration a matrix or landmarks that bring them close."
        )
    return found


def aligned_map(subject: Subject, heart: Surface, settings: SignalSettings) -> Aligned:
    found, path = registered_map(subject, heart), subject.signals[0]
    points = [read_point_signals(path, number, settings.alignment_lead) for number in found.points.numbers]
    result = aligned(found.points.names, points)
    adrift = {
        int(n): f"{found.gaps_mm[n]:.0f} mm off the wall" for n in np.flatnonzero(found.gaps_mm > OUT_OF_CONTACT_MM)
    }
    return replace(result, recording=replace(result.recording, flagged=adrift | result.recording.flagged))


def _first_motion(subject: Subject) -> Array:
    if not (path := subject.registration):
        return np.eye(4)
    if path.suffix.lower() != ".xlsx" and "name" not in (text := read_text(path)).casefold():
        try:
            commas_separate = "." in text or not any(mark in text.replace(", ", "") for mark in "; \t")
            words = text.replace(";", " ").replace(",", " " if commas_separate else ",").split()
            motion = np.vstack([np.reshape([*map(parse_number, words)], (-1, 4))[:3], [0, 0, 0, 1]])
            rigid = len(words) in (12, 16) and np.allclose(motion[:3, :3] @ motion[:3, :3].T, np.eye(3), atol=0.02)
            if (
                rigid
                and np.isfinite(motion).all()
                and np.linalg.det(motion) > 0
                and not any(map(parse_number, words[12:15]))
            ):
                return motion
        except ValueError:
            pass
        raise InputError(f"{path} is no rigid motion. Give a 4 × 4 matrix with the shift, in mm, in its last column.")
    in_map, in_heart = read_points(path), subject.landmarks and read_points(subject.landmarks, subject.length_unit)
    targets = dict(zip(map(plain, in_heart.names), in_heart.positions_mm)) if in_heart else {}
    pairs = np.array(
        [(at, targets[plain(n)]) for n, at in zip(in_map.names, in_map.positions_mm) if plain(n) in targets]
    )
    if len(pairs) < 3 or np.linalg.svd(pairs[:, 0] - pairs[:, 0].mean(axis=0))[1][1] < 5:
        raise InputError(f"{path} needs three points, not in a line, with the same names as in the sheet's landmarks.")
    return motion_between(pairs[:, 0], pairs[:, 1])
