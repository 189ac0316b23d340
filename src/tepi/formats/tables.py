"""Delimited text as people save it: any common separator, title rows, empty rows, decimal commas."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError

SEPARATORS = "\t,;|"
HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def numbers(self, columns: list[int]) -> Array:
        """Rows × columns as floats, with NaN for an empty cell."""
        values = np.empty((len(self.rows), len(columns)))
        for index, (row, line) in enumerate(zip(self.rows, self.line_numbers)):
            for place, column in enumerate(columns):
                try:
                    values[index, place] = parse_number(row[column] or "nan")
                except ValueError:
                    raise InputError(
                        f"{self.path}, line {line}: '{row[column]}' in column '{self.header[column]}' is not a number. "
                        "Correct the cell, or remove the row."
                    ) from None
        return values


def parse_number(text: str) -> float:
    """A lone comma is a decimal mark; a number with both marks is refused rather than guessed at."""
    return float(text.replace(",", ".").replace("−", "-"))


def plain(heading: str) -> str:
    """A heading without the differences of case and spacing that people do not mean."""
    return "_".join(heading.casefold().replace("-", " ").replace("(", " ").replace(")", " ").split())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """The table under the first row whose plain headings satisfy `is_header`."""
    text = read_text(path)
    try:
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for _, cells in zip(range(HEADER_SEARCH_ROWS), reader):
                if is_header([plain(cell) for cell in cells]):
                    body = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
                    return _table(path, separator, [cell.strip() for cell in cells], body)
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error}). Look for an unclosed quotation mark.") from None
    raise InputError(f"{path} has no header row. It needs {expected}, separated by commas, tabs or semicolons.")


def _table(path: Path, separator: str, header: list[str], body: list[tuple[int, list[str]]]) -> Table:
    named = [index for index, heading in enumerate(header) if heading]
    for heading, count in Counter(plain(header[index]) for index in named).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named '{heading}'. Rename or remove all but one.")
    body = [(line, row) for line, row in body if any(row) and row != header and not row[0].startswith("#")]
    if not body:
        raise InputError(f"{path} has a header but no rows. Add the data under it.")
    for line, row in body:
        if any(row[named[-1] + 1 :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header. Quote cells that contain the separator."
            )
        row += [""] * (len(header) - len(row))
    rows = [[row[index] for index in named] for _, row in body]
    return Table(path, separator, [header[index] for index in named], rows, [line for line, _ in body])
