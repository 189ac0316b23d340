"""The sheet of subjects: one row per recording."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from tepi.errors import InputError, did_you_mean, some
from tepi.formats.companions import MATRIX_SUFFIXES, companion_files, is_carto
from tepi.formats.geometry_files import is_image
from tepi.formats.numbers import GROUPED, parse_cells, parse_number, two_readings
from tepi.formats.reading import checksum
from tepi.formats.tables import Table, read_table
from tepi.inputs.headings import column_meant, column_named

REQUIRED = ("subject", "signals")
# These are in the frame of the heart's file, or say how to read it.
NEED_A_HEART = (
    *("torso", "electrodes", "lungs", "landmarks", "fibres", "transfer_matrix", "registration", "wall_labels"),
    "known_scar",
    *("pacing_site", "reference_pacing_site", "reference_scar", "reference_voltage", "reference_activation"),
)
SEVERAL_FILES = ("heart", "electrodes", "signals", "lungs")
REFERENCE_FILES = ("reference_scar", "reference_voltage", "reference_activation")
ONE_FILE = ("torso", "landmarks", "fibres", "transfer_matrix", "registration", "known_scar", *REFERENCE_FILES)
PATH_COLUMNS = (*SEVERAL_FILES, *ONE_FILE)
FITTED_FILES = tuple(column for column in PATH_COLUMNS if column not in REFERENCE_FILES)
HEART_COLUMNS = ("heart", "landmarks", "length_unit", "fibres", "wall_labels")
BODY_COLUMNS = ("torso", "lungs", "electrodes", "registration", "transfer_matrix", "skip_checks")
LARGEST_FIT_GROUP = 12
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
CARTO_UNIT, CARTO_RATE_HZ = "mv", 1000


def _number(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    if info.field_name == "reference_extent_percent":
        value = value.removesuffix("%").strip()
    # Spreadsheets separate by semicolons where a point marks thousands.
    among_semicolons = info.context and info.context["separator"] == ";"
    if GROUPED[","].match(value) or (among_semicolons and GROUPED["."].match(value)):
        raise ValueError(two_readings(value).removesuffix("."))
    return _bare_number(value)


def _bare_number(text: str) -> float:
    try:
        return parse_number(text)
    except ValueError:
        raise ValueError("Write bare numbers, with no unit or thousands mark, or leave it empty") from None


def _position(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    words = re.split(r",?[|;\s]+", value.strip("()[] "))
    if len(words) != 3:
        words = [word.strip() for word in value.strip("()[] ").split(",")]
    if len(words) != 3:
        raise ValueError("Write three numbers, as in '12.5 -40 7'")
    # Only a position in micrometres has thousands.
    return [_number(word, info) if info.data.get("length_unit") == "um" else _bare_number(word) for word in words]


def _words(value: Any) -> Any:
    return [word.strip() for word in re.split(r"[|,;]", value) if word.strip()] if isinstance(value, str) else value


def _integers(value: Any) -> Any:
    return re.findall(r"[^\s|,;]+", value) if isinstance(value, str) else value


Number = Annotated[float, BeforeValidator(_number)]
Folded = BeforeValidator(lambda text: text.casefold().replace("μ", "u"))
Words, Position, Integers = BeforeValidator(_words), BeforeValidator(_position), BeforeValidator(_integers)
Check = Literal["leads", "order", "voltage", "mirror", "position", "shape", "cables"]
Segment = Annotated[int, Field(ge=1, le=17)]


class Subject(BaseModel):
    """A row of the sheet, with absolute paths."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    subject: str
    signals: list[Path]
    heart: list[Path] = []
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
    known_scar: Path | None = None
    known_scar_free: bool = False
    """Whether the column known_scar says `none`."""
    fit_group: list["Subject"] = []
    """All the rows that are fitted together, this one among them. Theirs are empty, and so is a lone row's."""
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

    @property
    def heart_name(self) -> str:
        """What a message calls the heart."""
        return str(self.heart[0]) if self.heart else "the built-in heart"

    def checksums(self, of: Callable[[Path], str] = checksum) -> dict[str, str]:
        return {label: of(path) for label, path in self.all_files().items()}

    def all_files(self) -> dict[str, Path]:
        return self.files(*PATH_COLUMNS, "fit_group")

    def files(self, *columns: str) -> dict[str, Path]:
        """Return the files behind these columns, by a label that does not depend on their names."""
        found: dict[str, Path] = {}
        # A catheter map is both the signals and the electrodes, and has thousands of companions.
        companions = cache(companion_files)
        for number, row in enumerate(self.fit_group if "fit_group" in columns else [], 1):
            found |= {f"fit_group.{number}.{label}": path for label, path in row.files(*FITTED_FILES).items()}
        for column in (column for column in columns if column != "fit_group"):
            value = getattr(self, column) or []
            named = value if isinstance(value, list) else [value]
            files = [file for path in named for file in (path, *companions(path))]
            found |= {f"{column}.{index + 1}" if index else column: path for index, path in enumerate(files)}
        return found


COLUMNS = [name for name in Subject.model_fields if name not in ("extra", "known_scar_free")]


def read_sheet(path: Path) -> list[Subject]:
    """Return every row, or raise one error that lists all the problems."""
    subjects, problems = read_rows(path)
    if problems:
        raise InputError("\n".join(problems))
    return subjects


def read_rows(path: Path) -> tuple[list[Subject], list[str]]:
    """Return the good rows, and a message for each problem of each bad one. A file that is no sheet raises."""
    table = read_table(path, _is_header, f"the columns {', '.join(REQUIRED)}")
    columns = _columns(table)
    subjects, problems = [], []
    first_lines: dict[str, int] = {}
    groups: dict[str, list[str]] = {}
    for line, cells in zip(table.line_numbers, table.rows):
        typed = {column: cell for column, cell in zip(columns, cells) if column and not _is_empty(column, cell)}
        extra = {heading: cell for heading, column, cell in zip(table.header, columns, cells) if not column}
        if "subject" in typed:
            # macOS writes an accent as a mark of its own.
            typed["subject"] = unicodedata.normalize("NFC", typed["subject"])
        if "fit_group" in typed:
            groups.setdefault(typed.pop("fit_group").casefold(), []).append(typed.get("subject", ""))
        subject, own_problems = _subject(typed, extra, table)
        # Names become folders, and some file systems ignore case.
        if "subject" in typed and first_lines.setdefault(typed["subject"].casefold(), line) != line:
            own_problems.append(f"the subject '{typed['subject']}' appears twice. Give each row its own name.")
        problems += [f"{path}, line {line}: {problem}" for problem in own_problems]
        if subject and not own_problems:
            subjects.append(subject)
    by_name = {subject.subject: subject for subject in subjects}
    for label, names in groups.items():
        rows = [by_name[name] for name in names if name in by_name]
        problems += [f"{path}: the fit_group '{label}' {problem}" for problem in _unlike(rows)]
        by_name |= {row.subject: row.model_copy(update={"fit_group": rows}) for row in rows if len(rows) > 1}
    return list(by_name.values()), problems


def _unlike(rows: list[Subject]) -> list[str]:
    """Find why these rows cannot be beats of one heart."""
    if len(rows) > LARGEST_FIT_GROUP:
        return [f"has {len(rows)} rows, and at most {LARGEST_FIT_GROUP} can be fitted together. Split it."]
    shared = [*HEART_COLUMNS, "known_scar", "known_scar_free"] + ["scar_labels"] * any(row.known_scar for row in rows)
    differing = {
        name.removesuffix("_free") for name in shared for row in rows if getattr(row, name) != getattr(rows[0], name)
    }
    return [
        f"has rows that differ in {name}. Make them agree, or give each heart its own group."
        for name in sorted(differing)
    ]


def _is_header(headings: list[str]) -> bool:
    return len({*REQUIRED, "heart"} & set(headings)) > 1


def _is_empty(column: str, cell: str) -> bool:
    """R writes an empty cell as NA, which can also be a subject's initials."""
    return not cell or (column != "subject" and cell.casefold() in ("na", "n/a"))


def _columns(table: Table) -> list[str | None]:
    """Return the column that each heading names, or None for one that passes through."""
    columns = [column_named(heading, COLUMNS) for heading in table.header]
    unused = [column for column in COLUMNS if column not in columns]
    problems = []
    for index, (heading, column) in enumerate(zip(table.header, columns)):
        if column and column in columns[:index]:
            problems.append(f"has two columns for {column}. Remove one.")
        if not column and (meant := column_meant(heading, table.column(index), unused)):
            problems.append(f"has a column '{heading}'. Did you mean '{meant}'? If not, give it a less similar name.")
    if missing := [column for column in REQUIRED if column in unused]:
        problems.append(f"has no column {some(missing)}. Add it to the header.")
    if problems:
        raise InputError("\n".join(f"{table.path} {problem}" for problem in problems))
    return columns


def _subject(typed: dict[str, str], extra: dict[str, str], table: Table) -> tuple[Subject | None, list[str]]:
    """Return a row's subject, if its cells can be read, and all its problems."""
    problems = [f"{column} is empty. Fill it in, or remove the row." for column in REQUIRED if column not in typed]
    name = typed.get("subject")
    if name and (not re.fullmatch(NAME_PATTERN, name) or name.casefold() in RESERVED_NAMES):
        problems.append(
            f"'{name}' cannot name a subject's folder. Start with a letter or digit, go on with at most 99 "
            f"letters, digits, spaces or . _ + -, and avoid {', '.join(RESERVED_NAMES)}."
        )
    paths: dict[str, list[Path]] = {}
    values: dict[str, Any] = {column: cell for column, cell in typed.items() if column not in PATH_COLUMNS}
    if typed.get("known_scar", "").casefold() == "none":
        values["known_scar_free"] = True
        typed = {column: cell for column, cell in typed.items() if column != "known_scar"}
    for column in PATH_COLUMNS:
        if column in typed:
            try:
                paths[column] = _paths(column, typed[column], table.path.parent)
                values[column] = paths[column] if column in SEVERAL_FILES else paths[column][0]
            except InputError as error:
                problems.append(str(error))
    if any(map(is_carto, paths.get("signals", []))):
        values["electrodes"] = paths["signals"]
    subject = None
    try:
        subject = Subject.model_validate(values | {"extra": extra}, context={"separator": table.separator})
    except ValidationError as error:
        mends = {
            str(problem["loc"][0]): problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
            if problem["type"] != "missing"
        }
        problems += [f"{column} is '{typed[column]}'. {mend}." for column, mend in mends.items()]
    return subject, problems + _misplaced(typed, paths)


def _paths(column: str, cell: str, folder: Path) -> list[Path]:
    parts = [part.strip().replace("\\", "/") for part in cell.split("|") if part.strip()]
    if not parts or "\0" in cell:
        raise InputError(f"{column} is not a path. Type it again.")
    if len(parts) > 1 and column not in SEVERAL_FILES:
        raise InputError(f"{column} names several files. Name one.")
    paths = [(folder / part).resolve() for part in parts]
    if len(set(paths)) < len(paths) and column != "signals":
        raise InputError(f"{column} names a file twice. Name each once.")
    return paths


def _misplaced(typed: dict[str, str], paths: dict[str, list[Path]]) -> list[str]:
    """Find the cells that a row of this kind lacks, or would ignore. What only the files can tell is checked later."""
    problems = []
    signals = paths.get("signals", [])
    if any(map(is_carto, signals)):
        problems += _misplaced_in_a_map(typed, paths)
    elif signals and "registration" in typed:
        problems.append("registration applies only to a CARTO map. Empty it, and give all files in one frame.")
    if "heart" not in typed and (any(map(is_carto, signals)) or any(column in typed for column in NEED_A_HEART)):
        given = ", ".join(column for column in NEED_A_HEART if column in typed) or "a CARTO map"
        problems.append(f"heart is empty, but the row has {given}. Name the heart. Only an ECG alone can do without.")
    if signals and "signal_variable" in typed and not any(path.suffix.lower() in MATRIX_SUFFIXES for path in signals):
        problems.append("signal_variable applies only to MATLAB, NumPy and HDF5 files. Empty it.")
    if len(paths.get("heart", [])) > 1 and any(map(is_image, paths["heart"])):
        problems.append("heart joins a segmentation to other files. Name one segmentation, or only surfaces.")
    if "scar_labels" in typed and "reference_scar" not in typed and "known_scar" not in typed:
        problems.append("scar_labels applies only to a reference_scar or a known_scar. Give one, or empty scar_labels.")
    if "pacing_site" in typed and typed.get("rhythm", "").casefold() in ("sinus", "lbbb", "rbbb"):
        problems.append(f"a pacing_site contradicts the rhythm '{typed['rhythm']}'. Empty one of them.")
    return problems


def _misplaced_in_a_map(typed: dict[str, str], paths: dict[str, list[Path]]) -> list[str]:
    problems = []
    if len(paths["signals"]) > 1:
        problems.append("a CARTO map cannot be joined to other files. Give each its own row.")
    if paths.get("electrodes", paths["signals"]) != paths["signals"]:
        problems.append("electrodes does not apply to a CARTO map, which places its own points. Empty it.")
    # A value that a whole cohort shares is harmless where it is true.
    if typed.get("signal_unit", CARTO_UNIT).casefold() != CARTO_UNIT:
        problems.append("signal_unit does not apply to a CARTO map, which is calibrated in mV. Empty it.")
    rates_hz, _ = parse_cells([typed.get("sampling_rate_hz", "")])
    if "sampling_rate_hz" in typed and rates_hz[0] != CARTO_RATE_HZ:
        problems.append(f"sampling_rate_hz does not apply to a CARTO map, which has {CARTO_RATE_HZ} Hz. Empty it.")
    return problems


def choose(subjects: list[Subject], names: list[str] | None, sheet: Path) -> list[Subject]:
    if names is None:
        return subjects
    known = [subject.subject for subject in subjects]
    for name in names:
        if name not in known:
            raise InputError(f"{sheet} has no subject '{name}'.{did_you_mean(name, known)}")
    return [subject for subject in subjects if subject.subject in names]
