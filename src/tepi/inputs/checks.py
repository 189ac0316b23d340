"""Every check of a subject's files. One problem hides only those that cannot be looked for without its mend."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.inputs.geometry import GivenHeart, read_heart, read_landmarks, read_organ
from tepi.inputs.placement import Placement, check_handedness, frame_of, read_placement, stated_site_mm
from tepi.inputs.recording import read_beat, read_signals
from tepi.inputs.sheet import Subject
from tepi.inputs.transfer_matrix import read_transfer
from tepi.settings import Settings
from tepi.signals.beat import Beat

T = TypeVar("T")


@dataclass
class Inspection:
    heart: GivenHeart | None = None
    placement: Placement | None = None
    beat: Beat | None = None
    problems: list[str] = field(default_factory=list)

    def attempt(self, action: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return action(*arguments)
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))
            return None


def inspect(subject: Subject, settings: Settings) -> Inspection:
    """All that it takes to make the beat, which needs no anatomy."""
    found = Inspection()
    found.heart = heart = found.attempt(read_heart, subject)
    found.attempt(read_landmarks, subject)
    found.placement = placement = found.attempt(read_placement, subject, heart.surface) if heart else None
    if heart and placement:
        found.attempt(read_transfer, subject, len(placement.electrodes.names), len(heart.vertices_mm))
        beat = found.attempt(read_beat, subject, heart.surface, placement.electrodes, settings)
        site_mm = found.attempt(stated_site_mm, subject, heart.surface, "pacing_site")
        found.beat = beat and replace(beat, pacing_site_mm=site_mm)
        return found
    if subject.torso:
        found.attempt(read_organ, subject.torso, subject, "torso", [])
    if not subject.catheter_map:
        for path in subject.electrodes:
            found.attempt(read_points, path, subject.length_unit)
        found.attempt(read_signals, subject, None)
    return found


def inspect_fully(subject: Subject, settings: Settings, frames: dict[Any, Any]) -> Inspection:
    """With the checks that later steps would make. `frames` keeps what subjects with the same heart share."""
    from tepi.inputs.references import read_subject_references

    found = inspect(subject, settings)
    if heart := found.heart:
        key = *subject.heart, subject.landmarks, subject.length_unit, *subject.wall_labels
        frames[key] = frames.get(key) or found.attempt(frame_of, subject, heart.surface)
        if found.placement and frames[key]:
            found.attempt(check_handedness, subject, heart.surface, found.placement.torso, frames[key])
        found.attempt(read_subject_references, subject, heart.surface, heart.surface.sample(5000)[0], settings)
    return found
