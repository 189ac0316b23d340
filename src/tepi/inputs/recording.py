"""A subject's beat."""

from dataclasses import fields, replace

from tepi.errors import InputError, blaming
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.inputs.catheter_map import aligned_map
from tepi.inputs.sheet import Subject
from tepi.settings import Settings
from tepi.signals.beat import Beat
from tepi.signals.joining import joined
from tepi.signals.preparation import Electrodes, Marks, Preparation, prepare
from tepi.surface import Surface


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


def read_recording_of(subject: Subject, heart: Surface, electrodes: Electrodes, settings: Settings) -> Recording:
    if subject.catheter_map:
        return aligned_map(subject, heart, settings.signals).recording
    return read_signals(subject, len(electrodes.names))


def prepare_recording(
    subject: Subject, recording: Recording, electrodes: Electrodes, settings: Settings
) -> Preparation:
    marks = Marks(**{field.name: getattr(subject, field.name) for field in fields(Marks)})
    placed_by = "".join(f" with {path.name}" for path in subject.electrodes if not subject.catheter_map)
    with blaming(" | ".join(map(str, subject.signals)) + placed_by):
        found = prepare(recording, electrodes, settings.signals, settings.seed, marks)
    return replace(found, beat=replace(found.beat, rhythm=subject.rhythm))


def read_beat(subject: Subject, heart: Surface, electrodes: Electrodes, settings: Settings) -> Beat:
    recording = read_recording_of(subject, heart, electrodes, settings)
    return prepare_recording(subject, recording, electrodes, settings).beat
