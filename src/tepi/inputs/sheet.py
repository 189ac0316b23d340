"""The sheet of subjects: one row per recording."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tepi.errors import InputError, did_you_mean, some
from tepi.formats.companions import companion_files, is_carto
from tepi.formats.reading import checksum
from tepi.formats.tables import parse_number, plain, read_table

REQUIRED = ("subject", "heart", "signals")
SEVERAL_FILES = ("heart", "electrodes", "signals", "lungs")
REFERENCE_FILES = ("reference_scar", "reference_voltage", "reference_activation")
PATH_COLUMNS = (*SEVERAL_FILES, "torso", "landmarks", "fibres", "transfer_matrix", "registration", *REFERENCE_FILES)
NAME_PATTERN = r"\w[\w .+-]{0,99}"
RESERVED_NAMES = (
    "cohort.tsv",
    "cells",
    "logs",
    "report.html",
    "heat-maps",
    "figures",
    "segments.tsv",
    "sweep.tsv",
    "validation.tsv",
)


def _words(text: str) -> list[str]:
    return [word.strip() for word in re.split(r"[|,;]", text) if word.strip()]


def _position(text: str) -> list[float]:
    text = text.strip("()[] ")
    words = re.split(r"[|;\s]+", text) if text.count(",") != 2 else text.split(",")
    return [parse_number(word) for word in words]


Number = Annotated[
    float, BeforeValidator(lambda value: parse_number(value.removesuffix("%")) if isinstance(value, str) else value)
]
Folded = BeforeValidator(lambda text: text.casefold().replace("μ", "u"))
Words = BeforeValidator(lambda value: _words(value) if isinstance(value, str) else value)
Position = BeforeValidator(lambda value: _position(value) if isinstance(value, str) else value)
Integers = BeforeValidator(lambda value: re.findall(r"[^\s|,;]+", value) if isinstance(value, str) else value)
Check = Literal["leads", "order", "voltage", "mirror", "position", "shape", "cables"]
Segment = Annotated[int, Field(ge=1, le=17)]


class Subject(BaseModel):
    """A row of the sheet, with absolute paths."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    subject: str
    heart: list[Path]
    signals: list[Path]
    electrodes: list[Path] = []
    torso: Path | None = None
    landmarks: Path | None = None
    lungs: list[Path] = []
    fibres: Path | None = None
    transfer_matrix: Path | None = None
    registration: Path | None = None
    wall_labels: Annotated[list[int], Integers] = []
    signal_variable: Annotated[list[str], Words] = []
    signal_unit: Annotated[Literal["v", "mv", "uv"], Folded] | None = None
    length_unit: Annotated[Literal["um", "mm", "cm", "m"], Folded] = "mm"
    sampling_rate_hz: Number | None = Field(None, ge=50, le=100_000)
    bad_leads: Annotated[list[str], Words] = []
    qrs_onset_ms: Number | None = None
    t_end_ms: Number | None = None
    end_ms: Number | None = None
    beat_at_ms: Number | None = None
    rhythm: Annotated[Literal["sinus", "lbbb", "rbbb", "paced", "ectopic"], Folded] | None = None
    pacing_site: Annotated[tuple[float, float, float], Position] | None = None
    skip_checks: Annotated[list[Annotated[Check, Folded]], Words] = []
    reference_scar: Path | None = None
    scar_labels: Annotated[list[int], Integers] = []
    reference_voltage: Path | None = None
    reference_activation: Path | None = None
    reference_pacing_site: Annotated[tuple[float, float, float], Position] | None = None
    reference_segments: Annotated[list[Segment], Integers] = []
    reference_extent_percent: Number | None = Field(None, ge=0, le=100)
    reference_centroid: Annotated[list[Segment], Integers] = []
    extra: dict[str, str] = {}
    """Columns that pass through to the cohort table."""

    @property
    def catheter_map(self) -> bool:
        return is_carto(self.signals[0])

    def checksums(self, of: Callable[[Path], str] = checksum) -> dict[str, str]:
        return {label: of(path) for label, path in self.files(*PATH_COLUMNS).items()}

    def files(self, *columns: str) -> dict[str, Path]:
        """The files behind these columns, by a label that does not depend on their names."""
        found: dict[str, Path] = {}
        for column in columns:
            value = getattr(self, column)
            named = value if isinstance(value, list) else [value] if value else []
            named = [file for path in named for file in (path, *companion_files(path))]
            found |= {f"{column}.{index + 1}" if index else column: path for index, path in enumerate(named)}
        return found


def read_sheet(path: Path) -> list[Subject]:
    """Return every row, or raise one error that lists all the problems."""
    subjects, problems = read_rows(path)
    if problems:
        raise InputError("\n".join(problems))
    return subjects


def read_rows(path: Path) -> tuple[list[Subject], list[str]]:
    """Return the good rows, and a message for each problem of each bad one. A file that is no sheet raises."""
    table = read_table(path, lambda row: len(set(REQUIRED) & set(row)) > 1, f"the columns {', '.join(REQUIRED)}")
    columns = [plain(heading) for heading in table.header]
    known = [name for name in Subject.model_fields if name != "extra"]
    for column, heading in zip(columns, table.header):
        unused = [name for name in known if name not in columns]
        # Passed through as a note, "bad_lead" would silently leave the bad leads in.
        if column not in known and (hint := did_you_mean(column, unused, closeness=0.88)):
            raise InputError(f"{path} has a column '{heading}'.{hint} If not, give it a less similar name.")
    if missing := [name for name in REQUIRED if name not in columns]:
        raise InputError(f"{path} has no column {some(missing)}. Add it to the header.")
    subjects: dict[str, Subject] = {}
    problems = []
    for line, cells in zip(table.line_numbers, table.rows):
        where = f"{path}, line {line}"
        values: dict[str, Any] = {column: cell for column, cell in zip(columns, cells) if cell and column in known}
        values["extra"] = {
            head: cell for head, column, cell in zip(table.header, columns, cells) if column not in known
        }
        try:
            subject = _subject(values, path.parent, where)
        except InputError as error:
            problems.append(str(error))
            continue
        # Names become folders, and some file systems ignore case.
        if subjects.setdefault(subject.subject.casefold(), subject) is not subject:
            problems.append(f"{where}: the subject '{subject.subject}' appears twice. Give each row its own name.")
    return list(subjects.values()), problems


def _subject(values: dict[str, Any], folder: Path, where: str) -> Subject:
    if empty := [column for column in REQUIRED if column not in values]:
        raise InputError(f"{where}: {some(empty)} is empty. Fill it in, or remove the row.")
    # macOS writes an accent as a mark of its own.
    name = values["subject"] = unicodedata.normalize("NFC", values["subject"])
    if not re.fullmatch(NAME_PATTERN, name) or name.casefold() in RESERVED_NAMES:
        raise InputError(
            f"{where}: '{name}' cannot name a subject's folder. Start with a letter or digit, go on with at most 99 "
            f"letters, digits, spaces or . _ + -, and avoid {', '.join(RESERVED_NAMES)}."
        )
    for column in set(PATH_COLUMNS) & set(values):
        if "\0" in values[column]:
            raise InputError(f"{where}: {column} is not a path. Type it again.")
        paths = [(folder / part.strip().replace("\\", "/")).resolve() for part in values[column].split("|")]
        if len(paths) > 1 and column not in SEVERAL_FILES:
            raise InputError(f"{where}: {column} names several files. Name one.")
        values[column] = paths if column in SEVERAL_FILES else paths[0]
    if any(map(is_carto, values["signals"])):
        if len(values["signals"]) > 1:
            raise InputError(f"{where}: a CARTO map cannot be joined to other files. Give each its own row.")
        values["electrodes"] = values["signals"]
    if "electrodes" not in values and "torso" not in values:
        raise InputError(f"{where}: electrodes is empty. Only a standard ECG on a given torso can do without.")
    try:
        subject = Subject.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        column = str(problem["loc"][0])
        mend = "Write bare numbers, or leave it empty" if problem["type"] == "value_error" else problem["msg"]
        raise InputError(f"{where}: {column} is '{values[column]}'. {mend}.") from None
    if subject.pacing_site and subject.rhythm not in (None, "paced", "ectopic"):
        raise InputError(f"{where}: a pacing_site contradicts the rhythm '{subject.rhythm}'. Empty one of them.")
    return subject


def choose(subjects: list[Subject], names: list[str] | None, sheet: Path) -> list[Subject]:
    if names is None:
        return subjects
    known = [subject.subject for subject in subjects]
    for name in names:
        if name not in known:
            raise InputError(f"{sheet} has no subject '{name}'.{did_you_mean(name, known)}")
    return [subject for subject in subjects if subject.subject in names]
