"""ECGs as hospital systems export them, built from each format's description. A count is 5 µV throughout."""

import base64
import struct
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset

from tepi.errors import InputError
from tepi.formats.recordings import read_recording

LEADS = ["I", "II", "V1", "V2", "V3", "V4", "V5", "V6"]
COUNTS = np.random.default_rng(0).integers(-300, 300, (50, 8))
PATIENT = "Zoë Roe"


def write_muse(path, counts=COUNTS):
    def waveform(kind, own_counts):
        leads = "".join(
            f"<LeadData><LeadSampleCountTotal>{len(lead)}</LeadSampleCountTotal><LeadID>{name}</LeadID>"
            "<LeadAmplitudeUnitsPerBit>5,00</LeadAmplitudeUnitsPerBit>"
            f"<LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits><LeadOff>{str(name == 'V3').upper()}</LeadOff>"
            f"<WaveFormData>\n{base64.encodebytes(lead.astype('<i2').tobytes()).decode()}</WaveFormData></LeadData>"
            for name, lead in zip(LEADS, own_counts.T)
        )
        rate = "<SampleBase>50</SampleBase><SampleExponent>1</SampleExponent>"
        return f"<Waveform><WaveformType>{kind}</WaveformType>{rate}{leads}</Waveform>"

    path.write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE RestingECG SYSTEM "restecg.dtd"><RestingECG>'
        f"<PatientLastName>{PATIENT}</PatientLastName>"
        f"{waveform('Median', counts[:2])}{waveform('Rhythm', counts)}</RestingECG>",
        "latin-1",
    )
    return path


def write_aecg(path, counts=COUNTS, second_start_s=0):
    def sequence(code, value):
        return f'<component><sequence><code code="{code}"/><value>{value}</value></sequence></component>'

    def sequence_set(start_s, names, own_counts):
        text = sequence("TIME_RELATIVE", f'<head value="{start_s}" unit="s"/><increment value="2" unit="ms"/>')
        for name, lead in zip(names, own_counts.T):
            digits = " ".join(map(str, lead - 20))
            value = f'<origin value="0.1" unit="mV"/><scale value="5" unit="uV"/><digits>{digits}</digits>'
            text += sequence(f"MDC_ECG_LEAD_{name}", value)
        return f"<component><sequenceSet>{text}</sequenceSet></component>"

    path.write_text(
        f'<AnnotatedECG xmlns="urn:hl7-org:v3"><name>{PATIENT}</name><component><series><code code="RHYTHM"/>'
        f"<derivation><derivedSeries>{sequence_set(0, LEADS, counts[:2])}</derivedSeries></derivation>"
        f"{sequence_set(0, LEADS[:2], counts)}{sequence_set(second_start_s, LEADS[2:], counts[:, 2:])}"
        "</series></component></AnnotatedECG>",
        "utf-8",
    )
    return path


def dataset(**elements):
    made = Dataset()
    made.update(elements)
    return made


def write_dicom(path, counts=COUNTS, originalities=("DERIVED", "ORIGINAL")):
    def group(originality):
        own_counts = counts[:2] if originality == "DERIVED" else counts
        channels = [
            dataset(
                ChannelSourceSequence=[dataset(CodeValue=f"2:{code}", CodeMeaning=f"Ableitung {name}")],
                ChannelSensitivity=2.5,
                ChannelSensitivityCorrectionFactor=2,
                ChannelSensitivityUnitsSequence=[dataset(CodeValue="uV")],
                ChannelBaseline=100,
            )
            for code, name in enumerate(LEADS, 1)
        ]
        return dataset(
            WaveformOriginality=originality,
            NumberOfWaveformChannels=len(LEADS),
            NumberOfWaveformSamples=len(own_counts),
            SamplingFrequency=500,
            ChannelDefinitionSequence=channels,
            WaveformBitsAllocated=16,
            WaveformSampleInterpretation="SS",
            WaveformData=(own_counts - 20).astype("<i2").tobytes(),
        )

    ecg = dataset(PatientName=PATIENT, SOPClassUID=pydicom.uid.TwelveLeadECGWaveformStorage, SOPInstanceUID="1.2.3")
    ecg.WaveformSequence = [group(originality) for originality in originalities]
    ecg.file_meta = FileMetaDataset(dataset(TransferSyntaxUID=pydicom.uid.ExplicitVRLittleEndian))
    ecg.save_as(path, enforce_file_format=True)
    return path


def xli_chunk(lead):
    """Pack second differences, high bytes before low, as 10-bit LZW codes that are all literals."""
    residuals = 2 * lead[1:-1] - lead[:-2] - lead[2:]
    words = np.r_[lead[:2], residuals[1:] + 64, 0].astype(">i2")
    codes = [*words.view("u1").reshape(-1, 2).T.ravel(), 1023]
    packed = np.packbits([int(bit) for code in codes for bit in f"{code:010b}"]).tobytes()
    return struct.pack("<ihh", len(packed), 1, residuals[0]) + packed


@pytest.mark.parametrize(
    "write, name", [(write_muse, "a.xml"), (write_aecg, "a.XML"), (write_dicom, "a.dcm"), (write_dicom, "1.2.840.7")]
)
def test_an_export_gives_its_rhythm_strip_and_nothing_of_the_patient(tmp_path, write, name):
    recording = read_recording(write(tmp_path / name))
    assert (recording.names, recording.step_ms, recording.notes) == (LEADS, 2, [])
    assert list(recording.flagged) == ([4] if write is write_muse else [])
    np.testing.assert_allclose(recording.signals_mv, 0.005 * COUNTS, atol=1e-12)
    assert "Roe" not in repr(recording)


def test_a_philips_export_is_unpacked_and_scaled(tmp_path):
    # The leads that follow from I and II are stored as what is left over, which here is nothing.
    stored = np.c_[COUNTS[:, :2], np.zeros((50, 4), int), COUNTS[:, 2:]]
    data = base64.b64encode(b"".join(map(xli_chunk, stored.T))).decode()
    (path := tmp_path / "a.xml").write_text(
        '<restingecgdata xmlns="http://www3.medical.philips.com"><documentinfo><documenttype>SierraECG</documenttype>'
        "<documentversion>1.03</documentversion></documentinfo><dataacquisition><signalcharacteristics>"
        "<samplingrate>500</samplingrate><signalresolution>5</signalresolution><acquisitiontype>STD-12</acquisitiontype>"
        "<numberchannelsallocated>12</numberchannelsallocated></signalcharacteristics></dataacquisition><waveforms>"
        f'<parsedwaveforms dataencoding="Base64" compressmethod="XLI" durationperchannel="100">{data}'
        "</parsedwaveforms></waveforms></restingecgdata>",
        "utf-16",
    )
    recording = read_recording(path)
    leads_mv = dict(zip(recording.names, recording.signals_mv.T))
    np.testing.assert_allclose([leads_mv[name] for name in LEADS], 0.005 * COUNTS.T)
    np.testing.assert_allclose(leads_mv["III"], leads_mv["II"] - leads_mv["I"], atol=1e-12)


def test_a_real_recorders_dicom_file_obeys_einthovens_law():
    recording = read_recording(Path(pydicom.__file__).parent / "data/test_files/waveform_ecg.dcm")
    assert (recording.names[:6], recording.signals_mv.shape) == (["I", "II", "III", "aVR", "aVL", "aVF"], (10_000, 12))
    first, second, third = recording.signals_mv.T[:3]
    np.testing.assert_allclose(first + third, second, atol=0.005)
    assert 0.5 < np.ptp(second) < 3


def test_exports_that_hold_no_simultaneous_leads_are_refused(tmp_path):
    with pytest.raises(InputError, match="not recorded at the same time"):
        read_recording(write_aecg(tmp_path / "a.xml", second_start_s=2.5))
    with pytest.raises(InputError, match="DICOM file with no waveform"):
        read_recording(write_dicom(tmp_path / "a.dcm", originalities=()))


@pytest.mark.parametrize(
    "name, text, complaint",
    [
        ("a.scp", "", "SCP-ECG.*Convert it to EDF"),
        ("a.xml", "<CardiologyXML/>", "CardioSoft.*Export it again"),
        ("a.xls", "", r"Save it as \.xlsx"),
        ("a.ecg", "time_ms,A,B\n0,1,2\n1,1,2", "does not end as a signal file does"),
        ("a.dat", "time_ms,A,B\n0,1,2\n1,1,2", "no WFDB header"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_a_way_out(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_recording(tmp_path / name)


@pytest.mark.parametrize("name", ["muse.xml", "aecg.xml", "amplifier.bdf"])
def test_the_awkward_exports_hold_the_same_ecg_as_the_wfdb_record(reference_data, name):
    export = read_recording(reference_data / "awkward/hospital-ecg-exports" / name)
    record = read_recording(reference_data / "awkward/wfdb-header-variants/year.hea")
    columns = [record.names.index(lead) for lead in export.names]
    np.testing.assert_allclose(export.signals_mv, record.signals_mv[:, columns], atol=0.003)
