"""A subject's files, read and checked against each other."""

import dataclasses
from pathlib import Path

import numpy as np

from tepi.anatomy.assumed_wall import Landmarks
from tepi.arrays import Array
from tepi.errors import InputError, blaming, some
from tepi.formats.meshes import MM_PER_UNIT, read_triangles
from tepi.formats.points import read_points
from tepi.formats.recordings import read_recording
from tepi.formats.tables import plain
from tepi.settings import Settings
from tepi.sheet import Subject
from tepi.signals.beat import Beat, prepare_beat
from tepi.surface import Surface, closed_surface

LANDMARK_NAMES = "apex", "base", "rv"
HEART_SIZE_MM = 30.0, 300.0
FARTHEST_FROM_TORSO_MM, FARTHEST_FROM_HEART_MM = 30.0, 15.0


def read_surface(path: Path, length_unit: str, may_be_bowl: bool = False) -> Surface:
    vertices, faces = read_triangles(path)
    with blaming(path):
        return closed_surface(vertices * MM_PER_UNIT[length_unit], faces, may_be_bowl)


def heart_surface(subject: Subject) -> Surface:
    surface = read_surface(subject.heart, subject.length_unit, may_be_bowl=True)
    size_mm = np.ptp(surface.vertices_mm, axis=0).max()
    if not HEART_SIZE_MM[0] <= size_mm <= HEART_SIZE_MM[1]:
        raise InputError(
            f"{subject.heart}: the heart is {size_mm:.3g} mm across, outside {HEART_SIZE_MM[0]:g} to "
            f"{HEART_SIZE_MM[1]:g} mm. Set the sheet's length_unit to the files' unit: mm, cm or m."
        )
    return surface


def landmarks(subject: Subject) -> Landmarks | None:
    if not subject.landmarks:
        return None
    points = read_points(subject.landmarks, subject.length_unit)
    by_name = {plain(name): position_mm for name, position_mm in zip(points.names, points.positions_mm)}
    if missing := [name for name in LANDMARK_NAMES if name not in by_name]:
        raise InputError(f"{subject.landmarks} has no row named {some(missing)}. It needs {some(LANDMARK_NAMES)}.")
    return Landmarks(*(by_name[name] for name in LANDMARK_NAMES))


def surroundings(subject: Subject, heart: Surface) -> tuple[Surface | None, list[Surface], Array]:
    """The torso if the electrodes lie on it, the lungs, and the electrodes' positions."""
    electrodes = read_points(subject.electrodes, subject.length_unit)
    torso = read_surface(subject.torso, subject.length_unit) if subject.torso else None
    lungs = [read_surface(path, subject.length_unit) for path in subject.lungs]
    for path, organ in zip([subject.heart, *subject.lungs], [heart, *lungs]) if torso else ():
        if torso and not (inside := torso.contains(organ.vertices_mm)).all():
            raise InputError(
                f"{path} lies outside the torso {subject.torso} ({np.mean(~inside):.0%} of its vertices). "
                "Save both in the same frame and unit."
            )
    to_heart_mm = heart.distance_mm(electrodes.positions_mm)
    to_torso_mm = torso.distance_mm(electrodes.positions_mm) if torso else np.full_like(to_heart_mm, np.inf)
    sites = np.array(electrodes.sites)
    on_body = np.where(sites == "", to_torso_mm < to_heart_mm, sites == "body")
    if on_body.any() and not torso:
        raise InputError(f"{subject.electrodes} has body electrodes, but the sheet gives no torso. Name its mesh.")
    on_torso = on_body.mean() > 0.5
    gap_mm, limit_mm = (to_torso_mm, FARTHEST_FROM_TORSO_MM) if on_torso else (to_heart_mm, FARTHEST_FROM_HEART_MM)
    if (far := gap_mm > limit_mm).any():
        raise InputError(
            f"{subject.electrodes}: {some(np.array(electrodes.names)[far])} lie up to {gap_mm.max():.0f} mm from the "
            f"{'torso' if on_torso else 'heart'}. Give them in the meshes' frame and unit. "
            + ("They must all be on the body, or all on the heart." if torso else "Body electrodes need a torso.")
        )
    return (torso, lungs, electrodes.positions_mm) if on_torso else (None, [], electrodes.positions_mm)


def check_pacing_site(subject: Subject, heart: Surface) -> None:
    if subject.pacing_site:
        site_mm = MM_PER_UNIT[subject.length_unit] * np.array([subject.pacing_site])
        if not heart.contains(site_mm)[0] and (gap_mm := heart.distance_mm(site_mm)[0]) > FARTHEST_FROM_HEART_MM:
            raise InputError(
                f"The sheet's pacing_site lies {gap_mm:.0f} mm from the wall of {subject.heart}. "
                "Give it in that file's frame and unit."
            )


def recorded_beat(subject: Subject, settings: Settings) -> Beat:
    names = read_points(subject.electrodes, subject.length_unit).names
    recording = read_recording(subject.signals, subject.signal_unit, subject.sampling_rate_hz)
    with blaming(f"{subject.signals} with {subject.electrodes.name}"):
        beat = prepare_beat(
            recording, names, settings.signals, settings.seed, subject.bad_leads, subject.qrs_onset_ms, subject.end_ms
        )
    site_mm = [MM_PER_UNIT[subject.length_unit] * x for x in subject.pacing_site] if subject.pacing_site else None
    return dataclasses.replace(beat, rhythm=subject.rhythm, pacing_site_mm=site_mm)
