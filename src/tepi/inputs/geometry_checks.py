"""The checks that need the ventricles' frame: the heart's shape, its handedness and its place in the chest."""

from typing import Any

import numpy as np

from tepi.anatomy.body import CLEAR_COMPONENT, BodyAxes, body_axes, place_in_chest
from tepi.anatomy.heart import find_ventricles
from tepi.anatomy.shape import has_atria
from tepi.anatomy.ventricles import Frame
from tepi.errors import InputError, blaming
from tepi.formats.spaces import LPS, in_space, stated_space
from tepi.formats.tables import plain
from tepi.inputs.geometry import GivenHeart, row_space
from tepi.inputs.placement import Placement, refuse_mirrored
from tepi.inputs.sheet import Subject
from tepi.signals.leads import Electrodes
from tepi.surface import Surface

# In nine chests the wall lay 24 to 52 mm under the front of the chest, and at least 20 mm farther from the back.
DEEPEST_MM, NEARER_THE_BACK_MM, FARTHEST_RIGHT_MM = 85.0, 15.0, 15.0
APICAL_LEADS = "v3", "v4", "v5"
SAME_FRAME = (
    "Save all the files in one frame: LPS and RAS differ by half a turn. If the anatomy is really so, put 'position' "
    "in the sheet's skip_checks."
)


def check_geometry(
    subject: Subject, heart: GivenHeart, placement: Placement | None, cache: dict[Any, Any] | None = None
) -> list[str]:
    """Make every check, and return each assumption, and each check that could not be made, as a sentence.

    `cache` keeps what rows with the same heart share.
    """
    cache = {} if cache is None else cache
    # The torso decides whether the heart was turned from one patient's frame to the other.
    files = tuple(subject.heart), subject.landmarks, row_space(subject), heart.image_space
    key = ("ventricles", files, subject.length_unit, tuple(subject.wall_labels))
    if key not in cache:
        with blaming(subject.heart_name):
            chambers, ventricles, notes = find_ventricles(heart.surface, heart.landmarks)
        cache[key] = ventricles.frame, chambers.count, notes
    frame, cavities, assumed = cache[key]
    notes = list(assumed)
    if cavities < 2 and not heart.landmarks:
        notes.append("Nothing says where the RV lies, so the segments are unknown. The sheet's landmarks can say.")
    if subject.landmarks and not assumed and not subject.registration:
        notes.append("The wall has two cavities, so the landmarks were not needed.")
    if not heart.fibres:
        notes.append("No fibres were given, so they follow a rule.")
    if placement is None:
        notes += _check_shape(subject, heart.surface, frame)
        return [*notes, "The heart's place in the body could not be checked until the other files are read."]
    return notes + check_position(subject, heart.surface, placement.torso, frame, placement.electrodes)


def check_position(
    subject: Subject, heart: Surface, torso: Surface | None, frame: Frame, electrodes: Electrodes | None = None
) -> list[str]:
    """Refuse a heart that is not ventricles, or does not sit in its chest as hearts do.

    Returns each check that was not made, as a sentence. A torso that TEPI fitted is not used.
    """
    if not subject.heart:
        return []
    notes = _check_shape(subject, heart, frame)
    checks_position = "position" not in subject.skip_checks
    if checks_position:
        _check_stated_frames(subject, frame)
    if checks_position and electrodes and subject.electrodes:
        _check_chest_leads(subject, heart, frame, electrodes)
    if not (subject.torso and torso):
        return [*notes, "With no torso given, the heart's handedness and its place in the chest were not checked."]
    body = body_axes(torso, heart, frame)
    refuse_mirrored(subject, body)
    if "mirror" in subject.skip_checks:
        notes.append("The check of handedness was skipped, as the sheet asks.")
    elif not body.clear:
        notes.append("The torso and the heart do not show left and right clearly, so handedness was not checked.")
    if not checks_position:
        return [*notes, "The check of the heart's position was skipped, as the sheet asks."]
    return notes + _check_place_in_chest(subject, heart, torso, frame, body)


def _check_shape(subject: Subject, heart: Surface, frame: Frame) -> list[str]:
    if "shape" in subject.skip_checks:
        return ["The check of the heart's shape was skipped, as the sheet asks."]
    if heart.is_nearly_convex:
        return ["The heart's shape could not be checked for atria, since that takes the wall's thickness."]
    if has_atria(heart, frame):
        raise InputError(
            f"{subject.heart_name} is {frame.length_mm:.0f} mm long, and its top is unlike a ventricle's wall, so it "
            "seems to hold atria or great vessels. Cut them off at the valves, or list only the ventricles in the "
            "sheet's wall_labels. If it is ventricles alone, put 'shape' in the sheet's skip_checks."
        )
    return []


def _check_stated_frames(subject: Subject, frame: Frame) -> None:
    """A file was turned on the word of its header. An apex that points right and back shows that one is untrue."""
    space = row_space(subject)
    files = [*subject.heart, *subject.electrodes, subject.torso]
    turned = [path for path in files if path and stated_space(path) not in (None, space)]
    to_left, to_back, _ = in_space(-frame.axes[2], space, LPS)
    if turned and to_left < 0 and to_back > CLEAR_COMPONENT:
        raise InputError(
            f"{turned[0]} says that it is in {stated_space(turned[0])}, and the other files were taken to be in "
            f"{space}, but the apex then points to the right and back. {SAME_FRAME}"
        )


def _check_chest_leads(subject: Subject, heart: Surface, frame: Frame, electrodes: Electrodes) -> None:
    apical = np.isin([plain(name) for name in electrodes.names], APICAL_LEADS) & ~electrodes.on_heart
    if apical.sum() < len(APICAL_LEADS):
        return
    if (electrodes.positions_mm[apical].mean(axis=0) - heart.mesh.centroid) @ frame.axes[2] > 0:
        raise InputError(f"The apex of {subject.heart_name} points away from V3, V4 and V5. {SAME_FRAME}")


def _check_place_in_chest(subject: Subject, heart: Surface, torso: Surface, frame: Frame, body: BodyAxes) -> list[str]:
    """Front and left are the ways that the apex points, so a heart that is turned seems to lie back or right."""
    along_left, along_back, _ = np.abs(body.axes @ frame.axes[2])
    if not body.flattened or along_back < CLEAR_COMPONENT:
        return ["The front of the torso could not be told, so the heart's place in the chest was not checked."]
    place = place_in_chest(torso, heart, body)
    where = f"In {subject.torso}, taking the apex to point forward and left, {subject.heart_name} lies"
    if place.from_front_mm > min(DEEPEST_MM, place.from_back_mm + NEARER_THE_BACK_MM):
        raise InputError(
            f"{where} {place.from_front_mm:.0f} mm behind the front of the chest and {place.from_back_mm:.0f} mm "
            f"from the back. {SAME_FRAME}"
        )
    if along_left > CLEAR_COMPONENT and place.to_left_mm < -FARTHEST_RIGHT_MM:
        raise InputError(f"{where} {-place.to_left_mm:.0f} mm to the right of the midline. {SAME_FRAME}")
    return []
