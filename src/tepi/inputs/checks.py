"""Every check of a subject's files. One problem hides only those that cannot be looked for without its mend."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording
from tepi.inputs.geometry import GivenHeart, read_heart, read_landmarks, read_organ
from tepi.inputs.geometry_checks import check_geometry
from tepi.inputs.placement import Placement, check_electrodes, read_placement, stated_site_mm
from tepi.inputs.recording import prepare_recording, read_recording_of, read_signals
from tepi.inputs.sheet import Subject
from tepi.inputs.transfer_matrix import read_transfer
from tepi.settings import Settings
from tepi.signals.beat import Beat
from tepi.signals.extraction import Extraction
from tepi.surface import Surface

T = TypeVar("T")
# Rows that differ only in these columns have the same geometry.
BEAT_COLUMNS = {
    "subject",
    "signals",
    "signal_variable",
    "signal_unit",
    "sampling_rate_hz",
    "qrs_onset_ms",
    "t_end_ms",
    "end_ms",
    "beat_at_ms",
    "rhythm",
    "pacing_site",
    "transfer_matrix",
    "scar_labels",
    "known_scar",
    "known_scar_free",
    "fit_group",
    "extra",
} | {column for column in Subject.model_fields if column.startswith("reference_")}
PLACEMENT_COLUMNS = {"electrodes", "bad_leads"}


@dataclass
class Inspection:
    heart: GivenHeart | None = None
    placement: Placement | None = None
    recording: Recording | None = None
    beat: Beat | None = None
    extraction: Extraction | None = None
    remarks: list[str] = field(default_factory=list)
    """These tell what was assumed or found, and which checks were not made."""
    problems: list[str] = field(default_factory=list)

    def attempt(self, action: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return action(*arguments)
        except InputError as error:
            self._add([str(error)])
            return None

    def attempt_once(self, cache: dict[Any, Any], key: str, action: Callable[..., T], *arguments: Any) -> T | None:
        """Attempt what several rows share. Its problems count for each of them."""
        if (action, key) not in cache:
            alone = Inspection()
            cache[action, key] = alone.attempt(action, *arguments), alone.problems
        value, problems = cache[action, key]
        self._add(problems)
        return value

    def _add(self, problems: list[str]) -> None:
        self.problems += [problem for problem in problems if problem not in self.problems]


def heart_key(subject: Subject) -> str:
    """Return a text that is the same for rows whose hearts are read alike."""
    return subject.model_dump_json(exclude=BEAT_COLUMNS | PLACEMENT_COLUMNS)


def _geometry_key(subject: Subject) -> str:
    return subject.model_dump_json(exclude=BEAT_COLUMNS)


def inspect(subject: Subject, settings: Settings, cache: dict[Any, Any] | None = None) -> Inspection:
    """Read all that it takes to make the beat, which needs no anatomy. `cache` keeps what rows share."""
    cache = {} if cache is None else cache
    found = Inspection()
    heart = found.heart = found.attempt_once(cache, heart_key(subject), read_heart, subject)
    found.attempt(read_landmarks, subject)
    site_mm = None
    if heart:
        found.remarks += heart.notes
        found.placement = found.attempt_once(cache, _geometry_key(subject), _checked_placement, subject, heart.surface)
        site_mm = found.attempt(stated_site_mm, subject, heart.surface, "pacing_site")
    if not heart or not found.placement:
        _inspect_apart(subject, found)
        return found

    electrodes = found.placement.electrodes
    found.remarks += found.placement.notes
    found.attempt(read_transfer, subject, len(electrodes.names), len(heart.vertices_mm))
    found.recording = found.attempt(read_recording_of, subject, found.placement, settings)
    if found.recording is None:
        return found
    prepared = found.attempt(prepare_recording, subject, found.recording, electrodes, settings)
    if prepared is None:
        found.remarks += found.recording.notes
        return found
    found.beat, found.extraction = replace(prepared.beat, pacing_site_mm=site_mm), prepared.extraction
    found.remarks += found.beat.notes
    found.remarks += [f"{name} is left out: {why}." for name, why in found.beat.left_out.items()]
    found.remarks += prepared.remarks
    return found


def _checked_placement(subject: Subject, heart: Surface) -> Placement:
    placement = read_placement(subject, heart)
    check_electrodes(subject, heart, placement)
    return placement


def _inspect_apart(subject: Subject, found: Inspection) -> None:
    """Read each file by itself, since they cannot be put together."""
    for path in subject.lungs:
        found.attempt(read_organ, path, subject, "lung", [])
    if subject.torso:
        found.attempt(read_organ, subject.torso, subject, "torso", [])
    if not subject.catheter_map:
        for path in subject.electrodes:
            found.attempt(read_points, path, subject.length_unit)
        found.recording = found.attempt(read_signals, subject, None)
    found.remarks.append("Not checked: the leads and the beat, which take the electrodes' places.")


def inspect_fully(subject: Subject, settings: Settings, cache: dict[Any, Any]) -> Inspection:
    """Add the checks that later steps would make."""
    from tepi.inputs.references import read_known_scar, read_subject_references

    found = inspect(subject, settings, cache)
    heart = found.heart
    if heart is None:
        found.remarks.append("Not checked: the heart's shape and place, and the references, which take the heart.")
        return found
    remarks = found.attempt_once(cache, _geometry_key(subject), check_geometry, subject, heart, found.placement, cache)
    found.remarks += remarks or []
    catheter_map = found.placement.catheter_map if found.placement else None
    points_mm = heart.surface.sample(5000)[0]
    found.attempt(read_subject_references, subject, heart.surface, points_mm, settings, catheter_map, found.remarks)
    found.attempt(read_known_scar, subject, heart.surface, points_mm, found.remarks)
    return found
