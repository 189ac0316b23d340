"""A CARTO 3 export of one map: its points, each point's signals, and its chamber's mesh. The files are Latin-1."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.carto_files import EXPORT, PointSummary, read_point_lines, read_point_summary, summary_files
from tepi.formats.mesh import Mesh
from tepi.formats.numbers import parse_number
from tepi.formats.reading import read_as

INVALID = -10_000
STEP_MS = 1.0
CHANNEL_HEADING = re.compile(r"\s*(\S[^()]*?)\(\d+\)")
MOST_PREAMBLE_LINES = 8


@dataclass(frozen=True)
class CartoPoints:
    """In the mapping system's frame. What is not valid is NaN."""

    numbers: list[int]
    positions_mm: Array
    unipolar_mv: Array
    bipolar_mv: Array
    activation_ms: Array
    """From the point's reference annotation. A time outside its window of interest is not valid."""

    @property
    def names(self) -> list[str]:
        return [f"P{number}" for number in self.numbers]

    def only(self, rows: Array) -> "CartoPoints":
        return CartoPoints(
            numbers=[self.numbers[row] for row in rows],
            positions_mm=self.positions_mm[rows],
            unipolar_mv=self.unipolar_mv[rows],
            bipolar_mv=self.bipolar_mv[rows],
            activation_ms=self.activation_ms[rows],
        )


@dataclass(frozen=True)
class PointSignals:
    unipolar_mv: Array
    surface_mv: Array
    annotation: int
    """The sample at which the point's own beat was marked."""


def read_carto_points(path: Path) -> CartoPoints:
    with read_as(path, "a CARTO point list", EXPORT):
        rows = np.loadtxt(read_point_lines(path), delimiter="\t", usecols=(2, 4, 5, 6, 10, 11, 12), ndmin=2)
        if not len(rows) or not np.isfinite(rows).all() or len(set(rows[:, 0])) < len(rows):
            raise ValueError("it needs a line for each point, each with its own number")
    numbers = [int(number) for number in rows[:, 0]]
    unipolar_mv, bipolar_mv, activation_ms = np.where(rows[:, 4:] == INVALID, np.nan, rows[:, 4:]).T
    from_ms, to_ms = np.transpose([read_point_summary(file).window_ms for file in summary_files(path, numbers)])
    activation_ms[(activation_ms < from_ms) | (activation_ms > to_ms)] = np.nan
    return CartoPoints(numbers, rows[:, 1:4], unipolar_mv, bipolar_mv, activation_ms)


def read_point_signals(path: Path, number: int, surface_lead: str) -> PointSignals:
    """Read one point of the map whose point list is `path`."""
    return read_map_signals(path, [number], surface_lead)[0]


def read_map_signals(path: Path, numbers: list[int], surface_lead: str) -> list[PointSignals]:
    """Read these points of the map whose point list is `path`. A file that several share is read once."""
    sharing: dict[Path, dict[int, PointSummary]] = {}
    for number, file in zip(numbers, summary_files(path, numbers)):
        summary = read_point_summary(file)
        sharing.setdefault(summary.signals_file, {})[number] = summary
    signals: dict[int, PointSignals] = {}
    for file, summaries in sharing.items():
        with read_as(file, "CARTO signals", EXPORT):
            signals |= _read_signals(file, summaries, surface_lead)
    return [signals[number] for number in numbers]


def _read_signals(path: Path, summaries: dict[int, PointSummary], surface_lead: str) -> dict[int, PointSignals]:
    lines = path.read_text("latin-1").splitlines()
    heading = next((n for n, line in enumerate(lines[:MOST_PREAMBLE_LINES]) if CHANNEL_HEADING.match(line)), 0)
    preamble = "\n".join(lines[:heading])
    gain = re.search(r"\(gain\)\s*=\s*(\S+)", preamble)
    if not gain:
        raise ValueError("it does not start with a gain and the channels' names")
    channels = [name.strip().casefold() for name in CHANNEL_HEADING.findall(lines[heading])]
    if surface_lead.casefold() not in channels:
        raise InputError(f"{path} has no channel {surface_lead}. Export it, or change signals.alignment_lead.")
    in_preamble = re.search(r"Unipolar Mapping Channel=(.*?)\s*(?:Bipolar Mapping|$)", preamble, re.MULTILINE)
    columns = [channels.index(surface_lead.casefold())]
    for number, summary in summaries.items():
        channel = summary.unipolar_channel or (in_preamble[1] if in_preamble else "")
        if not channel:
            raise InputError(f"Neither {path} nor the XML of point {number} names its unipolar channel. {EXPORT}")
        if channel.casefold() not in channels:
            raise InputError(f"{path} has no channel {channel}, on which point {number} was taken. {EXPORT}")
        columns.append(channels.index(channel.casefold()))
    signals_mv = parse_number(gain[1]) * np.loadtxt(lines[heading + 1 :], usecols=columns, ndmin=2)
    if not np.isfinite(signals_mv).all():
        raise ValueError("it holds what is not a number")
    if not all(0 <= summary.annotation < len(signals_mv) for summary in summaries.values()):
        raise ValueError("it ends before the point's annotation")
    return {
        number: PointSignals(signals_mv[:, column], signals_mv[:, 0], summary.annotation)
        for column, (number, summary) in enumerate(summaries.items(), 1)
    }


def read_carto_mesh(path: Path) -> Mesh:
    with read_as(path, "a CARTO mesh", EXPORT):
        text = path.read_text("latin-1")

        def section(name: str) -> Array:
            body = re.split(r"^\[", text.split(f"\n[{name}Section]")[1], maxsplit=1, flags=re.MULTILINE)[0]
            return np.loadtxt(re.findall(r"^\s*\d+ =(.*)$", body, re.MULTILINE), ndmin=2)

        vertices, triangles = section("Vertices"), section("Triangles")
        data = {}
        if "\n[VerticesColorsSection]" in text:
            names = re.findall(r"ColorsNames\s*=(.*)", text)[0].casefold().split()
            colours = section("VerticesColors")
            data = {name: np.where(values == INVALID, np.nan, values) for name, values in zip(names, colours.T)}
        # A negative group marks triangles that were cut away, as at a valve.
        return Mesh(vertices[:, :3], [("triangle", triangles[triangles[:, -1] >= 0, :3].astype(int))], data, "mm")
