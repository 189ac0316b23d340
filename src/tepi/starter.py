"""The commented sheet and settings that `tepi init` writes."""

from pathlib import Path

import yaml
from pydantic import BaseModel

from tepi.errors import InputError
from tepi.formats.atomic import write_text
from tepi.settings import Settings

SHEET = """\
# One row per recording. Cells are separated by tabs, and paths are relative to this file.
# subject: a name of your own. It becomes a folder.
# heart: the wall as a mesh or a NIfTI segmentation, or its epicardium and endocardia separated by |
#   With a standard ECG alone, leave it empty too: an average adult's anatomy is then assumed.
# torso: the body surface. Leave it empty for electrograms or if you have none.
# electrodes: a table with the columns name x y z. Leave it empty for a standard ECG or a CARTO map.
# signals: a table with a column time_ms and one for each electrode; or a MATLAB WFDB EDF DICOM XML NumPy or HDF5 file.
# length_unit: mm cm m or um.  signal_unit: mV uV or V.  bad_leads: names separated by |
# patient: the same for all the recordings of one heart. Other columns pass through to the results.
# docs/inputs.md has more. Take the # off the last line and fill it in. Then run: tepi check subjects.tsv
subject\theart\ttorso\telectrodes\tsignals\tlength_unit\tsignal_unit\tbad_leads\tpatient
#001-sinus\t001/heart.ply\t001/torso.ply\t001/electrodes.csv\t001/sinus.csv\tmm\tmV\t\t001
"""
SETTINGS_HEAD = "# Every setting at its default. Take the # off a line to change it, and give: --config settings.yaml\n"


def write_starters(folder: Path) -> list[Path]:
    texts = {folder / "subjects.tsv": SHEET, folder / "settings.yaml": SETTINGS_HEAD + _commented(Settings())}
    for path in texts:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already, and is left as it is. Name another folder.")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def _commented(group: BaseModel, prefix: str = "") -> str:
    text = ""
    for name, field in type(group).model_fields.items():
        value = getattr(group, name)
        if isinstance(value, BaseModel):
            text += _commented(value, f"{name}.")
        else:
            text += f"\n## {field.description}\n#{yaml.safe_dump({prefix + name: value})}"
    return text
