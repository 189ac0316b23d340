"""Which files make up a CARTO 3 map, and what each point's XML says. The files are Latin-1."""

import re
from contextlib import suppress
from dataclasses import dataclass
from html import unescape
from pathlib import Path, PureWindowsPath

from tepi.errors import InputError
from tepi.formats.reading import read_as
from tepi.limits import MOST_MAPPED_POINTS, MOST_TABLE_BYTES, require_at_most

CARTO_ENDING = "_car.txt"
EXPORT = "Export the map again from CARTO 3, with its ECG data."


@dataclass(frozen=True)
class PointSummary:
    signals_file: Path
    """Points that a multi-electrode catheter took in one beat share one."""
    unipolar_channel: str | None
    """Older exports name it in the signals' file instead."""
    annotation: int
    """The sample at which the point's own beat was marked."""
    window_ms: tuple[float, float]
    """The window of interest, from the annotation."""


def is_carto(path: Path) -> bool:
    return path.name.lower().endswith(CARTO_ENDING)


def carto_mesh_file(path: Path) -> Path:
    return _beside(path, ".mesh")


def read_point_lines(path: Path) -> list[str]:
    with read_as(path, "a CARTO point list", EXPORT, MOST_TABLE_BYTES):
        lines = [line for line in path.read_text("latin-1").splitlines() if line.startswith("P\t")]
    require_at_most(path, len(lines), MOST_MAPPED_POINTS, "points", "Export a thinner map.")
    return lines


def summary_files(path: Path, numbers: list[int]) -> list[Path]:
    """Return each point's XML file, as the map's index names it, or by its usual name."""
    listed = {}
    index = _beside(path, "_Points_Export.xml")
    if index.is_file():
        with read_as(index, "a CARTO map's index", EXPORT):
            points = _elements(index.read_text("latin-1"), "Point")
            listed = {int(point["ID"]): _named(path, point["File_Name"]) for point in points if "File_Name" in point}
    return [listed.get(number) or _beside(path, f"_P{number}_Point_Export.xml") for number in numbers]


def read_point_summary(path: Path) -> PointSummary:
    with read_as(path, "a CARTO point", EXPORT):
        text = path.read_text("latin-1")
        annotations, signals, window = ((_elements(text, tag) or [{}])[0] for tag in ("Annotations", "ECG", "WOI"))
        if "Reference_Annotation" not in annotations or "</Point>" not in text:
            raise ValueError("it has no reference annotation, or is cut short")
        usual_name = path.name.replace("Point_Export.xml", "ECG_Export.txt")
        return PointSummary(
            signals_file=_named(path, signals.get("FileName") or usual_name),
            unipolar_channel=signals.get("UnipolarMappingChannel") or None,
            annotation=int(annotations["Reference_Annotation"]),
            window_ms=(float(window.get("From", "-inf")), float(window.get("To", "inf"))),
        )


def carto_files(path: Path) -> list[Path]:
    """List the files that the map names, without listing its folder, which holds all of a study's maps."""
    files = [carto_mesh_file(path), _beside(path, "_Points_Export.xml")]
    # The reader reports a damaged file, for this row alone.
    with suppress(InputError, ValueError, IndexError, OverflowError):
        numbers = [int(float(line.split("\t")[2])) for line in read_point_lines(path)]
        for file in summary_files(path, numbers):
            files.append(file)
            files.append(read_point_summary(file).signals_file)
    return files


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name[: -len(CARTO_ENDING)] + ending)


def _named(path: Path, name: str) -> Path:
    """An export is one folder, wherever the mapping system had it."""
    return path.with_name(PureWindowsPath(name).name)


def _elements(text: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes of each such element. Parsing whole files, nearly all impedances, would slow planning."""
    return [
        {name: unescape(value) for name, _, value in re.findall(r"""(\w+)\s*=\s*(["'])(.*?)\2""", attributes)}
        for attributes in re.findall(rf"<{tag}\s([^<>]*)>", text)
    ]
