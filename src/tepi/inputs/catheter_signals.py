"""The signals of a CARTO map's points."""

from dataclasses import replace

import numpy as np

from tepi.formats.carto import read_map_signals
from tepi.inputs.catheter_map import OUT_OF_CONTACT_MM, RegisteredMap
from tepi.inputs.sheet import Subject
from tepi.setting_groups import SignalSettings
from tepi.signals.catheter import Aligned, aligned


def aligned_map(subject: Subject, found: RegisteredMap, settings: SignalSettings) -> Aligned:
    """Read the signals of a registered map's points, and bring them into step."""
    signals = read_map_signals(subject.signals[0], found.points.numbers, settings.alignment_lead)
    result = aligned(found.points.names, signals)
    adrift = np.flatnonzero(found.gaps_mm > OUT_OF_CONTACT_MM)
    flagged = {int(row): f"{found.gaps_mm[row]:.0f} mm off the wall" for row in adrift} | result.recording.flagged
    return replace(result, recording=replace(result.recording, flagged=flagged, notes=found.notes))
