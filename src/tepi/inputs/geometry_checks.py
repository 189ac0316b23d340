"""The checks that need the ventricles' frame: the heart's shape, its handedness and its place in the chest."""

from typing import Any

from tepi.anatomy.heart import find_ventricles
from tepi.anatomy.ventricles import Frame
from tepi.errors import blaming
from tepi.inputs.geometry import GivenHeart, read_landmarks
from tepi.inputs.placement import Placement, check_handedness
from tepi.inputs.sheet import Subject
from tepi.surface import Surface


def check_geometry(
    subject: Subject, heart: GivenHeart, placement: Placement | None, cache: dict[Any, Any] | None = None
) -> list[str]:
    """Make every check, and return each assumption, and each check that could not be made, as a sentence.

    `cache` keeps what rows with the same heart share.
    """
    cache = {} if cache is None else cache
    key = ("ventricles", tuple(subject.heart), subject.landmarks, subject.length_unit, tuple(subject.wall_labels))
    if key not in cache:
        landmarks = read_landmarks(subject)
        with blaming(subject.heart[0]):
            _, ventricles, notes = find_ventricles(heart.surface, landmarks)
        cache[key] = ventricles.frame, notes
    frame, notes = cache[key]
    return notes + check_position(subject, heart.surface, placement.torso if placement else None, frame)


def check_position(subject: Subject, heart: Surface, torso: Surface | None, frame: Frame) -> list[str]:
    """Refuse a heart that does not sit in its chest as hearts do, and return the checks that could not be made."""
    check_handedness(subject, heart, torso, frame)
    return []
