"""A CARTO map, brought into the heart's frame and into step."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tepi.anatomy.registration import fitted_to, motion_between, moved
from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.carto import CartoPoints, read_carto_mesh, read_carto_points
from tepi.formats.carto_files import carto_mesh_file
from tepi.formats.numbers import parse_number
from tepi.formats.points import read_points
from tepi.formats.tables import plain, read_text
from tepi.inputs.geometry import read_row_points
from tepi.inputs.sheet import Subject
from tepi.limits import MOST_CHANNELS
from tepi.signals.leads import FEWEST_LEADS
from tepi.surface import Surface

MESH_SAMPLES, WORST_MEAN_MM, OUT_OF_CONTACT_MM = 400, 6.0, 10.0
FARTHEST_TRAVEL_MM, LEAST_LANDMARK_SPREAD_MM = 15.0, 5.0
NAMED_POINT_SUFFIXES = ".xlsx", ".fcsv", ".json"


@dataclass(frozen=True)
class RegisteredMap:
    points: CartoPoints
    positions_mm: Array
    """Projected onto the wall."""
    gaps_mm: Array
    """How far that moved each."""
    notes: list[str] = field(default_factory=list)

    @property
    def error_mm(self) -> float:
        return float(self.gaps_mm.mean())


def registered_map(subject: Subject, heart: Surface) -> RegisteredMap:
    path = subject.signals[0]
    points = read_carto_points(path)
    if len(points.numbers) < FEWEST_LEADS:
        raise InputError(f"{path} has too few points: {len(points.numbers)}. Export a map of at least {FEWEST_LEADS}.")
    start = _first_motion(subject)
    positions_mm = moved(fitted_to(heart, _chamber_mm(path, points), start), points.positions_mm)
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
    return _thinned(found, subject.bad_leads) if len(points.numbers) > MOST_CHANNELS else found


def _chamber_mm(path: Path, points: CartoPoints) -> Array:
    """Return a sample of the map's points and of any mesh, by which the chamber is fitted to the wall."""
    sample_mm = points.positions_mm[:: -(-len(points.numbers) // MOST_CHANNELS)]
    if not carto_mesh_file(path).exists():
        return sample_mm
    mesh = read_carto_mesh(carto_mesh_file(path))
    used = np.intersect1d(mesh.cells[0][1], np.arange(len(mesh.vertices)))
    return np.vstack([sample_mm, mesh.vertices[used[:: max(len(used) // MESH_SAMPLES, 1)]]])


def _thinned(found: RegisteredMap, bad_leads: list[str]) -> RegisteredMap:
    """Keep an even spread of the usable points. Those in `bad_leads` stay too, to be left out by name later."""
    listed = np.isin([plain(name) for name in found.points.names], [plain(name) for name in bad_leads])
    usable = np.flatnonzero(~listed & (found.gaps_mm <= OUT_OF_CONTACT_MM))
    spread = usable[evenly_spread(found.positions_mm[usable], MOST_CHANNELS - int(listed.sum()))]
    kept = np.union1d(spread, np.flatnonzero(listed))
    note = f"The map's {len(listed):,} points were thinned to {len(kept):,}, spread evenly over the wall."
    return RegisteredMap(found.points.only(kept), found.positions_mm[kept], found.gaps_mm[kept], [note])


def evenly_spread(positions_mm: Array, count: int) -> Array:
    """Return the rows of up to `count` distinct positions, each the farthest from those before it."""
    coordinates_mm = np.ascontiguousarray(positions_mm.T)
    squared_gaps = np.full(len(positions_mm), np.inf)
    rows: list[int] = []
    while len(rows) < count and squared_gaps.any():
        rows.append(int(np.argmax(squared_gaps)))
        offsets_mm = coordinates_mm - coordinates_mm[:, rows[-1], None]
        np.minimum(squared_gaps, np.einsum("ij,ij->j", offsets_mm, offsets_mm), out=squared_gaps)
    return np.array(rows, int)


def _first_motion(subject: Subject) -> Array:
    path = subject.registration
    if not path:
        return np.eye(4)
    if path.suffix.lower() in NAMED_POINT_SUFFIXES or "name" in read_text(path).casefold():
        return _motion_by_landmarks(path, subject)
    motion = _rigid_motion(read_text(path))
    if motion is None:
        raise InputError(f"{path} is no rigid motion. Give a 4 × 4 matrix with the shift, in mm, in its last column.")
    return motion


def _rigid_motion(text: str) -> Array | None:
    """Read a 4 × 4 matrix, whose last row may be left out. Return None if it is not a rotation and a shift."""
    commas_separate = "." in text or not any(mark in text.replace(", ", "") for mark in "; \t")
    words = text.replace(";", " ").replace(",", " " if commas_separate else ",").split()
    try:
        numbers = np.array([parse_number(word) for word in words])
    except ValueError:
        return None
    if len(numbers) not in (12, 16) or not np.isfinite(numbers).all() or numbers[12:15].any():
        return None
    motion = np.vstack([numbers[:12].reshape(3, 4), [0, 0, 0, 1]])
    rotation = motion[:3, :3]
    return motion if np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) and np.linalg.det(rotation) > 0 else None


def _motion_by_landmarks(path: Path, subject: Subject) -> Array:
    in_map = read_points(path)
    targets_mm = {}
    if subject.landmarks:
        in_heart = read_row_points(subject.landmarks, subject)
        targets_mm = dict(zip(map(plain, in_heart.names), in_heart.positions_mm))
    shared = [row for row, name in enumerate(in_map.names) if plain(name) in targets_mm]
    from_mm = in_map.positions_mm[shared]
    if len(shared) < 3 or np.linalg.svd(from_mm - from_mm.mean(axis=0))[1][1] < LEAST_LANDMARK_SPREAD_MM:
        raise InputError(f"{path} needs three points, not in a line, with the same names as in the sheet's landmarks.")
    return motion_between(from_mm, np.array([targets_mm[plain(in_map.names[row])] for row in shared]))
