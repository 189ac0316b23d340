"""Resting ECGs in XML: GE MUSE, HL7 aECG and Philips. Only the signals are taken, and nothing about the patient."""

import base64
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.channels import Channels, Stated, mv_per
from tepi.formats.numbers import parse_number
from tepi.formats.reading import read_as
from tepi.limits import MOST_XML_BYTES

EXPORT = "Export it again as HL7 aECG, GE MUSE XML, a DICOM waveform or EDF."
OTHER_ROOTS = {
    "CardiologyXML": "a GE CardioSoft export",
    "sapphire": "a GE Sapphire export",
    "ECG": "an export in its maker's own XML, such as Mortara's",
}
SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
AECG_LEAD = "MDC_ECG_LEAD_"
AECG_NAMES = {"AVR": "aVR", "AVL": "aVL", "AVF": "aVF", "AVRNEG": "-aVR"}
# A Philips recorder may follow the ten seconds of ECG with one of padding or calibration.
PHILIPS_STORED_MS, PHILIPS_ECG_S = 11_000, 10


def read_xml_ecg(path: Path, stated: Stated) -> Channels:
    with read_as(path, "XML", EXPORT, MOST_XML_BYTES):
        root = ElementTree.parse(path).getroot()
    kind = root.tag.rpartition("}")[2]
    if kind == "RestingECG":
        with read_as(path, "a GE MUSE ECG", "Export it again, with its waveforms."):
            return _read_muse(root)
    if kind == "AnnotatedECG":
        with read_as(path, "an HL7 aECG", "Export it again, with all its leads over the same time."):
            return _read_aecg(root)
    if kind == "restingecgdata":
        with read_as(path, "a Philips ECG", EXPORT):
            return _read_philips(path, root)
    if kind in ("Study", "Points", "Point"):
        raise InputError(f"{path} seems to be part of a CARTO export. Name the map's _car.txt in its place.")
    known_as = OTHER_ROOTS.get(kind, f"XML that starts with <{kind}>")
    raise InputError(f"{path} is {known_as}, which TEPI does not read. {EXPORT}")


def _child(parent: Element, *tags: str) -> Element:
    found = parent.find("/".join(f"{{*}}{tag}" for tag in tags))
    if found is None:
        raise ValueError(f"it has no <{tags[-1]}>")
    return found


def _text(parent: Element, tag: str, default: str | None = None) -> str:
    text = (parent.findtext(f"{{*}}{tag}") or "").strip() or default
    if text is None:
        raise ValueError(f"it has no <{tag}>")
    return text


def _side_by_side(leads: list[Array]) -> Array:
    if len({len(lead) for lead in leads}) != 1:
        raise ValueError("its leads differ in length" if leads else "it has no leads")
    return np.column_stack(leads)


def _read_muse(root: Element) -> Channels:
    waveforms = {_text(own, "WaveformType", "").casefold(): own for own in root.iterfind("{*}Waveform")}
    waveform = waveforms["rhythm"] if "rhythm" in waveforms else _child(root, "Waveform")
    leads = waveform.findall("{*}LeadData")
    if len({_text(lead, "LeadTimeOffset", "0") for lead in leads}) > 1:
        raise ValueError("its leads were not recorded at the same time")
    values = []
    for lead in leads:
        counts = np.frombuffer(base64.b64decode(_text(lead, "WaveFormData")), f"<i{_text(lead, 'LeadSampleSize', '2')}")
        if len(counts) != int(_text(lead, "LeadSampleCountTotal", str(len(counts)))):
            raise ValueError("a lead has not as many samples as it says")
        values.append(counts * parse_number(_text(lead, "LeadAmplitudeUnitsPerBit")))
    is_off = [_text(lead, "LeadOff", "").casefold() == "true" for lead in leads]
    return Channels(
        values=_side_by_side(values),
        units=[_text(lead, "LeadAmplitudeUnits", "MICROVOLTS") for lead in leads],
        rate_hz=parse_number(_text(waveform, "SampleBase")) * 10.0 ** int(_text(waveform, "SampleExponent", "0")),
        names=[_text(lead, "LeadID") for lead in leads],
        flagged={index: "marked as off in the file" for index, off in enumerate(is_off) if off},
        notes=[] if "rhythm" in waveforms else ["The file has no rhythm strip, so its median beat was read."],
    )


def _read_aecg(root: Element) -> Channels:
    # Beats that the recorder derived lie deeper, within the series that they came from.
    all_series = root.findall("{*}component/{*}series") or [_child(root, "component", "series")]
    rhythms = [series for series in all_series if series.find("{*}code[@code='RHYTHM']") is not None] or all_series
    by_clock: dict[tuple[str, float], dict[str, Element]] = {}
    for sequence_set in rhythms[0].iterfind("{*}component/{*}sequenceSet"):
        sequences = {
            _child(sequence, "code").get("code", "").upper(): _child(sequence, "value")
            for sequence in sequence_set.iterfind("{*}component/{*}sequence")
        }
        own_leads = {code.removeprefix(AECG_LEAD): own for code, own in sequences.items() if code.startswith(AECG_LEAD)}
        by_clock.setdefault(_aecg_clock(sequences), {}).update(own_leads)
    if not by_clock:
        raise ValueError("it has no <sequenceSet>")
    (_, step_s), leads = max(by_clock.items(), key=lambda item: len(item[1]))
    if any(name not in leads for others in by_clock.values() for name in others):
        raise ValueError("its leads were not recorded at the same time")
    return Channels(
        values=_side_by_side([_aecg_values(lead) for lead in leads.values()]),
        units=[_child(lead, "scale").get("unit", "") for lead in leads.values()],
        rate_hz=1 / step_s,
        names=[AECG_NAMES.get(name, name) for name in leads],
        notes=[f"The file holds {len(rhythms)} recordings, and the first was read."] if len(rhythms) > 1 else [],
    )


def _aecg_clock(sequences: dict[str, Element]) -> tuple[str, float]:
    """Return when a set of sequences starts, and its step in seconds."""
    time = sequences.get("TIME_ABSOLUTE", sequences.get("TIME_RELATIVE"))
    if time is None:
        raise ValueError("it has no sequence of times")
    increment = _child(time, "increment")
    if increment.get("unit") not in SECONDS_PER_UNIT:
        raise ValueError("its time step is not in s, ms or us")
    step_s = parse_number(increment.get("value", "")) * SECONDS_PER_UNIT[increment.attrib["unit"]]
    head = time.find("{*}head")
    return "" if head is None else head.get("value", ""), step_s


def _aecg_values(lead: Element) -> Array:
    """Return a lead in the unit of its scale."""
    scale, origin = _child(lead, "scale"), _child(lead, "origin")
    offset = parse_number(origin.get("value", "0"))
    origin_mv, scale_mv = mv_per(origin.get("unit", "")), mv_per(scale.get("unit", ""))
    if origin_mv and scale_mv:
        offset *= origin_mv / scale_mv
    return offset + parse_number(scale.get("value", "")) * np.array(_text(lead, "digits").split(), float)


def _read_philips(path: Path, root: Element) -> Channels:
    import sierraecg

    leads = sierraecg.read_file(str(path)).leads
    # The library returns counts. Their size in microvolts has moved between versions of the format.
    resolution_uv = (
        _child(root, "waveforms", "parsedwaveforms").get("resolution")
        or root.findtext(".//{*}signalcharacteristics/{*}resolution")
        or _text(_child(root, "dataacquisition", "signalcharacteristics"), "signalresolution")
    )
    values = parse_number(resolution_uv) * _side_by_side([lead.samples for lead in leads])
    rate_hz = leads[0].sampling_freq
    if leads[0].duration == PHILIPS_STORED_MS:
        values = values[: PHILIPS_ECG_S * rate_hz]
    return Channels(values, ["uV"] * len(leads), rate_hz, [lead.label for lead in leads])
