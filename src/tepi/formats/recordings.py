"""Which reader a signal file needs."""

from collections.abc import Callable
from pathlib import Path

from tepi.errors import InputError
from tepi.formats.channels import Channels, in_millivolts
from tepi.formats.channels import Recording as Recording
from tepi.formats.channels import Stated as Stated
from tepi.formats.companions import MATRIX_SUFFIXES
from tepi.formats.dicom_ecg import has_dicom_signature, read_dicom_ecg
from tepi.formats.edf import read_edf
from tepi.formats.signal_matrices import read_signal_matrix
from tepi.formats.signal_tables import read_signal_table
from tepi.formats.tables import OTHER_WORKBOOKS
from tepi.formats.wfdb_records import read_wfdb
from tepi.formats.xml_ecg import read_xml_ecg
from tepi.limits import require_small_file

READERS: dict[str, Callable[[Path, Stated], Channels]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".xlsx", *OTHER_WORKBOOKS), read_signal_table),
    **dict.fromkeys(MATRIX_SUFFIXES, read_signal_matrix),
    **dict.fromkeys((".hea", ".dat"), read_wfdb),
    **dict.fromkeys((".edf", ".bdf"), read_edf),
    **dict.fromkeys((".dcm", ".dicom"), read_dicom_ecg),
    ".xml": read_xml_ecg,
}
BIOSIG = "Convert it to EDF, as with BioSig's 'save2gdf -f=EDF', or export it as EDF or CSV."
SIGNALS_THEMSELVES = "Export the signals themselves from the recorder, as XML, DICOM, EDF or CSV."
UNREAD_FORMATS = {
    ".scp": ("an SCP-ECG file", BIOSIG),
    ".mwf": ("an MFER file", BIOSIG),
    ".gdf": ("a GDF file", BIOSIG),
    ".acq": ("a BIOPAC AcqKnowledge file", "Save it from AcqKnowledge as EDF or MATLAB."),
    ".adicht": ("a LabChart file", "Export it from LabChart as EDF."),
    **dict.fromkeys((".vhdr", ".vmrk"), ("a BrainVision file", BIOSIG)),
    **dict.fromkeys((".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff"), ("a picture", SIGNALS_THEMSELVES)),
    **dict.fromkeys((".zip", ".gz", ".7z", ".tar"), ("an archive", "Unpack it, and name the signal file.")),
}


def read_recording(path: Path, stated: Stated | None = None) -> Recording:
    stated = stated or Stated()
    return in_millivolts(path, stated, _reader_for(path)(path, stated))


def _reader_for(path: Path) -> Callable[[Path, Stated], Channels]:
    suffix = path.suffix.lower()
    if suffix in READERS:
        return READERS[suffix]
    require_small_file(path)
    # Archives give DICOM files a number for a name, with no suffix.
    if has_dicom_signature(path):
        return read_dicom_ecg
    if suffix in UNREAD_FORMATS:
        kind, mend = UNREAD_FORMATS[suffix]
        raise InputError(f"{path} is {kind}, which TEPI does not read. {mend}")
    raise InputError(
        f"{path} does not end as a signal file does. TEPI reads tables (.csv, .tsv, .txt, .xlsx), matrices (.mat, "
        ".npy, .npz, .h5), WFDB (.hea), EDF, BDF, DICOM, ECGs in XML, and CARTO's _car.txt. Export it as one of "
        "those, or rename it if it is one."
    )
