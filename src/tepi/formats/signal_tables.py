"""Signals as a table: a column of times, and one for each lead. The text is never held whole."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.channels import Channels, Stated, mv_per
from tepi.formats.numbers import SPREADSHEET_ERROR, DecimalMarks, not_a_number, parse_cells
from tepi.formats.tables import Header, Row, open_text, plain, require_distinct, stream_table
from tepi.limits import MOST_CHANNELS, require_at_most

MS_PER_TIME_UNIT = {"ms": 1.0, "msec": 1.0, "s": 1000.0, "sec": 1000.0, "seconds": 1000.0}
TIME_HEADINGS: dict[str, float | None] = {"time": None, "t": None} | {
    f"{word}_{left}{unit}{right}": scale
    for word in ("time", "t")
    for left, right in (("", ""), ("[", "]"))
    for unit, scale in MS_PER_TIME_UNIT.items()
}
UNIT_IN_HEADING = re.compile(r"(.+?)\s*(?:[(\[（]([^()\[\]]+)[)\]）]|[\s_/]([muµμ]v))", re.IGNORECASE)
STANDARD_LEAD = re.compile(r"i{1,3}|av[rlf]|v\d")
# Digits with thousands marks, a unit or an odd sign around them. Dates and clock times do not match.
MEANT_AS_NUMBER = re.compile(
    rf"(?!\d\d?\.\d\d?\.\d+$)\W*\d[\d.,'’\s]*([eEdD][-+]?\d+)?\s*([muµμ]?[vV])?\W*|{SPREADSHEET_ERROR}"
)
BLOCK_CELLS = 200_000


def read_signal_table(path: Path, stated: Stated) -> Channels:
    header, rows = stream_table(
        path,
        lambda headings: sum(map(bool, headings)) > 2 and any(heading in TIME_HEADINGS for heading in headings),
        "a column time_ms or time_s, then a column per electrode name",
    )
    require_distinct(header)
    require_at_most(path, len(header.headings) - 1, MOST_CHANNELS, "channels", "Save fewer.")
    values, lines, headings = _bare_numbers(header) or _typed_numbers(header, rows)
    clock = next(index for index, heading in enumerate(headings) if plain(heading) in TIME_HEADINGS)
    times = values[:, clock]
    step = _even_step(path, times, lines)
    ms_per_unit = TIME_HEADINGS[plain(headings.pop(clock))]
    if ms_per_unit is None:
        if not stated.rate_hz:
            raise InputError(
                f"{path}: the time column has no unit. Name it time_ms or time_s, or give sampling_rate_hz."
            )
        ms_per_unit = 1000 / stated.rate_hz / step
    leads = [_name_and_unit(heading) for heading in headings]
    return Channels(
        values=values[:, 1:] if clock == 0 else np.delete(values, clock, axis=1),
        units=[unit for _, unit in leads],
        rate_hz=1000 / (step * ms_per_unit),
        names=[name for name, _ in leads],
        start_ms=float(times[0]) * ms_per_unit,
    )


def _name_and_unit(heading: str) -> tuple[str, str]:
    found = UNIT_IN_HEADING.fullmatch(heading)
    if found and mv_per(found[2] or found[3]):
        return found[1], found[2] or found[3]
    return heading, ""


def _even_step(path: Path, times: Array, lines: list[int]) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        step = (times[-1] - times[0]) / max(len(times) - 1, 1)
        # Rounded time stamps wobble by less than a step; a lost row does not.
        uneven = ~(np.abs(np.diff(times) - step) < 0.6 * step)
    if uneven.any() or not step > 0:
        line = lines[int(np.argmax(uneven)) + 1 if uneven.any() else 0]
        raise InputError(f"{path}, line {line}: times must rise in even steps. Restore missing rows, or resample.")
    return float(step)


def _bare_numbers(header: Header) -> tuple[Array, list[int], list[str]] | None:
    """Read the usual table, which holds nothing but plain numbers, at NumPy's speed. Return None for any other."""
    # Among semicolons, a point may mark thousands.
    if header.separator in ("", ";") or not all(header.cells):
        return None
    lines: list[int] = []

    def filled(file: Iterator[str]) -> Iterator[str]:
        for number, line in islice(enumerate(file, 1), header.line, None):
            if line.strip():
                lines.append(number)
                yield line
        if not lines:
            raise ValueError("no rows")

    with open_text(header.path) as file:
        try:
            values = np.loadtxt(filled(file), delimiter=header.separator, comments=None, ndmin=2)
        except ValueError:
            return None
    return (values, lines, header.headings) if values.shape[1] == len(header.cells) else None


def _typed_numbers(header: Header, rows: Iterator[Row]) -> tuple[Array, list[int], list[str]]:
    """Return the values, line numbers and headings of all the columns but those of notes."""
    headings = header.headings
    marks = DecimalMarks(header.path, header.separator)
    numeric = {index for index, heading in enumerate(headings) if _must_be_numbers(heading)}
    first_text: dict[int, InputError] = {}
    blocks, lines = [], []
    while block := list(islice(rows, BLOCK_CELLS // len(headings))):
        block_lines = [line for line, _ in block]
        values = np.empty((len(block), len(headings)))
        for index, cells in enumerate(zip(*(cells for _, cells in block))):
            values[:, index], unread = parse_cells(cells)
            if np.isfinite(values[:, index]).any() or any(MEANT_AS_NUMBER.fullmatch(cells[row]) for row in unread):
                numeric.add(index)
            if not unread:
                marks.see(headings[index], cells, block_lines)
            elif index not in first_text:
                first_text[index] = not_a_number(header.path, block_lines[unread[0]], headings[index], cells[unread[0]])
            if index in numeric and index in first_text:
                raise first_text[index]
        blocks.append(values)
        lines += block_lines
    marks.require_clear()
    kept = [index for index in range(len(headings)) if index not in first_text]
    blocks = [blocks.pop(0)[:, kept] for _ in range(len(blocks))]
    return np.vstack(blocks), lines, [headings[index] for index in kept]


def _must_be_numbers(heading: str) -> bool:
    name, unit = _name_and_unit(heading)
    return bool(unit or plain(name) in TIME_HEADINGS or STANDARD_LEAD.fullmatch(plain(name)))
