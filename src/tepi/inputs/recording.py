"""A subject's beat."""

from dataclasses import fields, replace

from tepi.errors import InputError, blaming
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.inputs.catheter_signals import aligned_map
from tepi.inputs.placement import Placement
from tepi.inputs.sheet import Subject
from tepi.settings import Settings
from tepi.signals.beat import Beat
from tepi.signals.joining import joined
from tepi.signals.preparation import Electrodes, Marks, Preparation, prepare


def read_signals(subject: Subject, electrode_count: int | None) -> Recording:
    variables = subject.signal_variable or [""]
    if len(variables) not in (1, len(subject.signals)):
        raise InputError(
            f"The sheet names {len(variables)} variables for {len(subject.signals)} signal files. Give one each."
        )
    recordings = [
        read_recording(path, Stated(subject.signal_unit, subject.sampling_rate_hz, variable, electrode_count))
        for path, variable in zip(subject.signals, variables * len(subject.signals))
    ]
    with blaming(" | ".join(map(str, subject.signals))):
        return joined(recordings, electrode_count or 0)


def read_recording_of(subject: Subject, placement: Placement, settings: Settings) -> Recording:
    if placement.catheter_map:
        return aligned_map(subject, placement.catheter_map, settings.signals).recording
    return read_signals(subject, len(placement.electrodes.names))


def prepare_recording(
    subject: Subject, recording: Recording, electrodes: Electrodes, settings: Settings
) -> Preparation:
    marks = Marks(**{field.name: getattr(subject, field.name) for field in fields(Marks)})
    placed_by = "".join(f" with {path.name}" for path in subject.electrodes if not subject.catheter_map)
    if not (subject.electrodes or subject.catheter_map):
        placed_by = " (taken as a standard ECG, since electrodes is empty)"
    with blaming(" | ".join(map(str, subject.signals)) + placed_by):
        found = prepare(recording, electrodes, settings.signals, settings.seed, marks)
    return replace(found, beat=replace(found.beat, rhythm=subject.rhythm))


def read_beat(subject: Subject, placement: Placement, settings: Settings) -> Beat:
    recording = read_recording_of(subject, placement, settings)
    return prepare_recording(subject, recording, placement.electrodes, settings).beat
