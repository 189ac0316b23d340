"""Where a subject's electrodes lie, and in what conductor."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy import standard_adult
from tepi.anatomy.body import STANDARD_ELECTRODES, BodyAxes, body_axes, fitted_torso, standard_electrodes_mm
from tepi.anatomy.heart import find_ventricles
from tepi.anatomy.repair import DECIMALS
from tepi.anatomy.ventricles import Frame
from tepi.arrays import Array
from tepi.errors import InputError, blaming, some
from tepi.formats.mesh import MM_PER_UNIT
from tepi.formats.tables import plain
from tepi.inputs.catheter_map import RegisteredMap, registered_map
from tepi.inputs.geometry import read_body, read_landmarks, read_row_points
from tepi.inputs.sheet import Subject
from tepi.signals.leads import Electrodes
from tepi.surface import Surface

FARTHEST_FROM_TORSO_MM, FARTHEST_FROM_HEART_MM, CLOSEST_PAIR_MM = 30.0, 15.0, 0.05
FARTHEST_ON_A_BODY_MM, NEAREST_ON_A_BODY_MM, NEAREST_OF_A_SET_MM = 900.0, 5.0, 120.0


@dataclass(frozen=True)
class Placement:
    electrodes: Electrodes
    torso: Surface | None
    lungs: list[Surface]
    assumed: bool
    """Whether the torso's shape or the electrodes' places were."""
    notes: list[str]
    catheter_map: RegisteredMap | None = None

    @property
    def registration_error_mm(self) -> float | None:
        return self.catheter_map.error_mm if self.catheter_map else None


def read_placement(subject: Subject, heart: Surface, frame: Frame | None = None) -> Placement:
    """`frame` is the heart's, if that is known already."""
    notes: list[str] = []
    torso, lungs = read_body(subject, heart, notes)
    if lungs and torso is None:
        notes.append("The lungs were left out, since they can be used only within a given torso.")
        lungs = []
    if subject.catheter_map:
        found = registered_map(subject, heart)
        notes.append(f"The map's points lay a mean of {found.error_mm:.1f} mm from the wall once registered.")
        electrodes = Electrodes(found.points.names, found.positions_mm, np.ones(len(found.positions_mm), bool))
        return Placement(electrodes, torso, lungs, False, notes, found)
    if not subject.electrodes:
        frame = frame or frame_of(subject, heart)
        if torso:
            positions_mm = standard_electrodes_mm(torso, heart, body_axes(torso, heart, frame))
        else:
            with blaming(subject.heart_name):
                torso, lungs, positions_mm = standard_adult.body_around(heart, frame)
            notes.append("No torso was given, so the heart was placed in an average adult's chest, with its lungs.")
        notes.append("The electrodes were assumed to be at the standard ECG's places.")
        electrodes = Electrodes(list(STANDARD_ELECTRODES), positions_mm, np.zeros(len(positions_mm), bool))
        return Placement(electrodes, torso, lungs, True, notes)
    with blaming(_electrode_files(subject), unless_named=True):
        electrodes = _read_electrodes(subject, heart, torso)
    assumed = torso is None and not electrodes.on_heart.all()
    if assumed:
        torso = fitted_torso(electrodes.positions_mm[~electrodes.on_heart], heart)
        notes.append("No torso was given, so one was assumed that passes through the electrodes.")
    return Placement(electrodes, torso, lungs, assumed, notes)


def check_electrodes(subject: Subject, heart: Surface, placement: Placement) -> None:
    """Check each electrode that is not among the sheet's bad_leads. No file is opened."""
    if subject.catheter_map or not subject.electrodes:
        return
    electrodes, files = placement.electrodes, _electrode_files(subject)
    listed = ~np.isin([plain(name) for name in electrodes.names], [plain(name) for name in subject.bad_leads])
    names, positions_mm = np.array(electrodes.names)[listed], electrodes.positions_mm[listed]
    on_heart = electrodes.on_heart[listed]
    for first, second in sorted(KDTree(positions_mm).query_pairs(CLOSEST_PAIR_MM)):
        raise InputError(
            f"{files}: {names[first]} and {names[second]} are at the same place. "
            "Correct their positions, or list one in bad_leads."
        )
    surfaces = [("heart", heart, on_heart, FARTHEST_FROM_HEART_MM)]
    if subject.torso and placement.torso:
        surfaces.append(("torso", placement.torso, ~on_heart, FARTHEST_FROM_TORSO_MM))
    for place, surface, own, limit_mm in surfaces:
        if not own.any():
            continue
        gaps_mm = surface.distance_mm(positions_mm[own])
        if gaps_mm.max() > limit_mm:
            raise InputError(
                f"{files}: {some(names[own][gaps_mm > limit_mm])} lie up to {gaps_mm.max():.0f} mm from the {place}. "
                "Give them in the meshes' frame and unit. A column 'site' can say which are on the body."
            )


def _electrode_files(subject: Subject) -> str:
    return " | ".join(map(str, subject.electrodes))


def frame_of(subject: Subject, heart: Surface) -> Frame:
    landmarks = read_landmarks(subject)
    with blaming(subject.heart_name):
        _, ventricles, _ = find_ventricles(heart, landmarks)
    return ventricles.frame


def refuse_mirrored(subject: Subject, body: BodyAxes) -> None:
    if body.mirrored and "mirror" not in subject.skip_checks:
        raise InputError(
            f"{subject.heart_name} points to the right in {subject.torso}, so the anatomy seems mirrored. That "
            "would swap anterior and inferior. Negate one axis in every file. For dextrocardia, put 'mirror' in the "
            "sheet's skip_checks."
        )


def stated_site_mm(subject: Subject, heart: Surface, column: str) -> list[float] | None:
    site = getattr(subject, column)
    if site is None:
        return None
    site_mm = np.round(MM_PER_UNIT[subject.length_unit] * np.array([site]), DECIMALS)
    gap_mm = heart.distance_mm(site_mm)[0]
    if not heart.contains(site_mm)[0] and gap_mm > FARTHEST_FROM_HEART_MM:
        raise InputError(
            f"The sheet's {column} lies {gap_mm:.0f} mm from the wall of {subject.heart_name}. "
            "Give it in that file's frame and unit."
        )
    return site_mm[0].tolist()


def _read_electrodes(subject: Subject, heart: Surface, torso: Surface | None) -> Electrodes:
    files = [read_row_points(path, subject) for path in subject.electrodes]
    names = np.array([name for file in files for name in file.names])
    sites = np.array([site for file in files for site in file.sites])
    positions_mm = np.round(np.vstack([file.positions_mm for file in files]), DECIMALS) + 0.0
    if len({plain(name) for name in names}) < len(names):
        raise InputError("the files use the same names. Give each electrode its own.")
    to_heart_mm = heart.distance_mm(positions_mm)
    if torso:
        to_torso_mm = torso.distance_mm(positions_mm)
        on_heart = np.where(sites == "", to_heart_mm <= to_torso_mm, sites != "body")
    else:
        unsaid = sites == ""
        near = not unsaid.any() or np.median(to_heart_mm[unsaid]) < FARTHEST_FROM_HEART_MM
        on_heart = np.where(
            unsaid, to_heart_mm < (FARTHEST_FROM_HEART_MM if near else NEAREST_ON_A_BODY_MM), sites != "body"
        )
        if not on_heart.all() and not _could_be_on_a_body(positions_mm[~on_heart], to_heart_mm[~on_heart], heart):
            raise InputError(
                f"the electrodes lie up to {to_heart_mm.max():.0f} mm from the heart, but neither on it nor around it "
                "as on a chest. Give them in the heart's frame and unit."
            )
    return Electrodes(names.tolist(), positions_mm, on_heart)


def _could_be_on_a_body(positions_mm: Array, to_heart_mm: Array, heart: Surface) -> bool:
    """A sock in another frame is far from the heart too, but is no larger than it."""
    spread_mm = np.linalg.norm(np.std(positions_mm, axis=0))
    heart_mm = np.linalg.norm(np.std(heart.vertices_mm, axis=0))
    clear = NEAREST_ON_A_BODY_MM < to_heart_mm.min() < NEAREST_OF_A_SET_MM and not heart.contains(positions_mm).any()
    return bool(clear and to_heart_mm.max() < FARTHEST_ON_A_BODY_MM and spread_mm > 1.6 * heart_mm)
