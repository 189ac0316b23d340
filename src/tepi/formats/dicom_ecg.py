"""DICOM waveforms. Only the signals are taken: nothing about the patient leaves this module."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tepi.errors import InputError
from tepi.formats.channels import Channels, Stated, empty_signals
from tepi.formats.reading import read_as

PREAMBLE_BYTES = 128
# The SCP-ECG and MDC coding schemes number the leads alike, after these prefixes.
LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)(\d+)")
LEADS_BY_CODE = {1: "I", 2: "II", 61: "III", 62: "aVR", 63: "aVL", 64: "aVF", 65: "-aVR"} | {
    2 + number: f"V{number}" for number in range(1, 7)
}
LEAD_IN_WORDS = re.compile(r"(?:Lead )?(I{1,3}|aV[RLF]|V\dR?)(?:$|,| \()", re.IGNORECASE)
COMPANDED = "MB", "AB"


def has_dicom_signature(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(PREAMBLE_BYTES + 4)[PREAMBLE_BYTES:] == b"DICM"
    return False


def read_dicom_ecg(path: Path, stated: Stated) -> Channels:
    import pydicom
    from pydicom.waveforms import multiplex_array

    with read_as(path, "a DICOM waveform", "Export the ECG again as a DICOM waveform, XML or EDF."):
        dataset = pydicom.dcmread(path, specific_tags=["WaveformSequence"])
        groups = list(dataset.get("WaveformSequence") or [])
        if not groups:
            raise InputError(
                f"{path} is a DICOM file with no waveform, such as an image or a PDF report. "
                "Export the ECG as a DICOM waveform, XML or EDF."
            )
        index = _chosen_group(path, groups)
        group = groups[index]
        # The library would read either as plain little-endian counts.
        if group.WaveformSampleInterpretation in COMPANDED or not dataset.original_encoding[1]:
            raise ValueError("its samples are companded or big-endian")
        channels, rate_hz = list(group.ChannelDefinitionSequence), float(group.SamplingFrequency)
        values = empty_signals(path, stated, group.NumberOfWaveformSamples, len(channels), rate_hz)
        counts = multiplex_array(dataset, index, as_raw=True)
        for column, (channel, own) in enumerate(zip(channels, counts.T, strict=True)):
            scale = float(channel.get("ChannelSensitivity") or 1)
            scale *= float(channel.get("ChannelSensitivityCorrectionFactor") or 1)
            values[:, column] = scale * own + float(channel.get("ChannelBaseline") or 0)
        if padding := group.get("WaveformPaddingValue"):
            absent = counts == np.frombuffer(padding, counts.dtype, 1)
            values[absent] = np.nan
            values = values[: np.flatnonzero(~absent.all(axis=1))[-1] + 1]
        return Channels(values, [_unit(channel) for channel in channels], rate_hz, _names(group))


def _chosen_group(path: Path, groups: list[Any]) -> int:
    """Choose the recording with the most leads, and not the median beat that the recorder derived from it."""
    original = [index for index, group in enumerate(groups) if group.get("WaveformOriginality") != "DERIVED"]
    candidates = original or list(range(len(groups)))
    chosen = max(candidates, key=lambda n: (groups[n].NumberOfWaveformChannels, groups[n].NumberOfWaveformSamples))
    elsewhere = {name for index in candidates for name in _names(groups[index])} - set(_names(groups[chosen]))
    if elsewhere & set(LEADS_BY_CODE.values()):
        raise InputError(f"{path} holds its leads in separate groups. Export them all over the same time.")
    return chosen


def _names(group: Any) -> list[str]:
    return [_name(channel) or str(number) for number, channel in enumerate(group.ChannelDefinitionSequence, 1)]


def _name(channel: Any) -> str:
    sources = channel.get("ChannelSourceSequence") or [{}]
    meaning = str(sources[0].get("CodeMeaning") or "")
    if lead := LEAD_IN_WORDS.match(meaning):
        return lead[1]
    code = LEAD_CODE.fullmatch(str(sources[0].get("CodeValue") or ""))
    if code and int(code[1]) in LEADS_BY_CODE:
        return LEADS_BY_CODE[int(code[1])]
    return str(channel.get("ChannelLabel") or meaning)


def _unit(channel: Any) -> str:
    units = channel.get("ChannelSensitivityUnitsSequence")
    return str(units[0].CodeValue) if units and channel.get("ChannelSensitivity") else "counts"
