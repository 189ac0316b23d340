"""Delimited text and workbooks as people save them: any common separator, title rows, empty rows, comments."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.numbers import SPREADSHEET_ERROR, DecimalMarks, not_a_number, parse_cells
from tepi.formats.numbers import parse_number as parse_number
from tepi.formats.reading import read_as
from tepi.limits import MOST_BYTES, MOST_TABLE_BYTES, require_small_file

SEPARATORS = "\t,;|"
HEADER_SEARCH_ROWS = 50
OTHER_WORKBOOKS = ".xls", ".xlsb", ".xlsm", ".ods", ".numbers"
DITTO_MARKS = frozenset(['"', "''", "“", "”", "„", "〃", "″"])
Row = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass(frozen=True)
class Header:
    path: Path
    cells: list[str]
    line: int
    """The last line that it takes."""
    separator: str
    """Empty in a workbook."""

    @property
    def headings(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    separator: str = ""

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def numbers(self, columns: list[int]) -> Array:
        """Return rows × columns as floats, with NaN for an empty cell."""
        values = np.empty((len(self.rows), len(columns)))
        marks = DecimalMarks(self.path, self.separator)
        for place, column in enumerate(columns):
            cells = self.column(column)
            values[:, place], unread = parse_cells(cells)
            if unread:
                raise not_a_number(self.path, self.line_numbers[unread[0]], self.header[column], cells[unread[0]])
            marks.see(self.header[column], cells, self.line_numbers)
        marks.require_clear()
        return values


def plain(heading: str) -> str:
    """Remove the differences of case and spacing that people do not mean."""
    return "_".join(heading.casefold().replace("-", " ").replace("(", " ").replace(")", " ").split())


@contextmanager
def open_text(path: Path, most_bytes: int = MOST_BYTES) -> Iterator[TextIO]:
    require_small_file(path, most_bytes)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    with open_text(path, most_bytes) as file:
        return file.read()


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """Return the table under the first row whose plain headings satisfy `is_header`."""
    header, body = stream_table(path, is_header, expected)
    rows = list(body)
    return Table(path, header.headings, [cells for _, cells in rows], [line for line, _ in rows], header.separator)


def stream_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> tuple[Header, Iterator[Row]]:
    """Return the header, and the rows of data one at a time, with a cell for each heading."""
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise InputError(f"{path} is a kind of workbook that TEPI does not read. Save it as .xlsx or 'CSV UTF-8'.")
    if path.suffix.lower() == ".xlsx":
        for rows in _worksheets(path):
            if found := _find_header(rows, is_header):
                header = Header(path, found[1], found[0], "")
                return header, _data_rows(header, rows)
    else:
        for separator in SEPARATORS:
            if found := _find_header(_leading_rows(path, separator), is_header):
                header = Header(path, found[1], found[0], separator)
                return header, _data_rows(header, _rows_under(header))
    raise InputError(f"{path} has no header row. It needs {expected}, separated by commas, tabs or semicolons.")


def _find_header(rows: Iterator[Row], is_header: Callable[[list[str]], bool]) -> Row | None:
    for line, cells in islice(rows, HEADER_SEARCH_ROWS):
        if is_header([plain(cell) for cell in cells]):
            return line, cells
    return None


def _leading_rows(path: Path, separator: str) -> Iterator[Row]:
    with open_text(path, MOST_TABLE_BYTES) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except csv.Error:
            # The wrong separator can make a cell longer than the parser allows.
            return


def _rows_under(header: Header) -> Iterator[Row]:
    """Yield the rows of a text file, refusing a quotation mark that swallows the rows after it."""
    separator, first_line = header.separator, header.line + 1
    taken: list[str] = []

    def stray_quote() -> InputError:
        return InputError(
            f"{header.path}, line {first_line}: a quotation mark opens a cell and is not closed in its row. "
            "Close or remove it. If it is a ditto mark, write the value out."
        )

    def lines(file: TextIO) -> Iterator[str]:
        for line in islice(file, header.line, None):
            taken.append(line)
            yield line
        if taken:
            raise stray_quote()

    with open_text(header.path, MOST_TABLE_BYTES) as file:
        try:
            for cells in csv.reader(lines(file), delimiter=separator, skipinitialspace=True):
                if len(taken) > 1 and _joins_rows(header, taken, cells):
                    raise stray_quote()
                yield first_line, [cell.strip() for cell in cells]
                first_line += len(taken)
                taken.clear()
        except csv.Error:
            raise stray_quote() from None


def _joins_rows(header: Header, lines: list[str], cells: list[str]) -> bool:
    """Tell rows that were run together from a note with line breaks, which leaves one row's cells over its lines."""
    separator = header.separator
    if not any("\n" in cell and separator in cell for cell in cells):
        return False
    row_like = [line for line in lines if 2 * line.count(separator) >= len(header.cells)]
    return separator == "\t" or len(row_like) > 1 or any(cell.startswith(("\n", separator)) for cell in cells)


def _worksheets(path: Path) -> list[Iterator[Row]]:
    import openpyxl

    with read_as(path, "an Excel workbook", "Save it again as .xlsx or 'CSV UTF-8'.", MOST_TABLE_BYTES):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in book.worksheets:
            # A sheet may claim a million empty rows.
            sheet.reset_dimensions()
        return [enumerate([[_shown(cell) for cell in row] for row in sheet.rows], 1) for sheet in book.worksheets]


def _shown(cell: Any) -> str:
    """Return what was typed. Excel keeps 007 as 7 and 25% as 0.25, each with a format."""
    if type(cell.value) in (int, float):
        # Quoted or escaped text in a format is only displayed.
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
            return f"{100 * cell.value:.12g}%"
        if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
            return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value).strip()


def require_distinct(header: Header) -> None:
    for heading, count in Counter(map(plain, header.headings)).items():
        if count > 1:
            raise InputError(f"{header.path} has {count} columns named '{heading}'. Rename or remove all but one.")


def _data_rows(header: Header, rows: Iterator[Row]) -> Iterator[Row]:
    require_distinct(header)
    named = [index for index, heading in enumerate(header.cells) if heading]
    # Columns before the first heading hold row numbers, as R and pandas write them.
    unnamed = [index for index in range(named[0], named[-1]) if not header.cells[index]]
    empty = True
    for line, cells in rows:
        where = f"{header.path}, line {line}"
        if not any(cells) or cells == header.cells or _is_comment(header, cells, where):
            continue
        if any(cells[named[-1] + 1 :]):
            raise InputError(f"{where} has more cells than the header. Quote cells that contain the separator.")
        if not DITTO_MARKS.isdisjoint(cells):
            raise InputError(f"{where} has a ditto mark. Write the value out.")
        cells += [""] * (len(header.cells) - len(cells))
        for index in unnamed:
            if cells[index]:
                raise InputError(f"{where} has '{cells[index]}' in column {index + 1}, which has no heading. Name it.")
        empty = False
        yield line, cells if len(cells) == len(named) else [cells[index] for index in named]
    if empty:
        raise InputError(f"{header.path} has a header but no rows. Add the data under it, with no # in front.")


def _is_comment(header: Header, cells: list[str], where: str) -> bool:
    """A # makes a comment, but it also starts "#2" for "number 2", and a spreadsheet's errors."""
    if not cells[0].startswith("#"):
        return False
    # No subject's name holds a #, so there "#007" and "#1-sinus" can only be rows that were switched off.
    numbered = r"#[1-9]\d*" if plain(header.cells[0]) == "subject" else r"#\d.*"
    if any(cells[1:]) and cells[0].strip("#") and re.fullmatch(f"{numbered}|{SPREADSHEET_ERROR}", cells[0]):
        raise InputError(
            f"{where} starts with '{cells[0]}', which could be a value or a comment. "
            "Remove the # to keep the row, or put a space after the # to leave it out."
        )
    return True
