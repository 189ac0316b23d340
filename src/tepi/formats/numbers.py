"""Numbers as people type them, with either decimal mark. Thousands marks are refused, never guessed at."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "null"}
SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])|##+"
NO_THOUSANDS = "Write numbers with no thousands mark, and decimals with a point."
# Each pattern finds whole lines in a column's cells, which are joined so that they are searched at once.
_GROUPED = r"[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
GROUPED = {mark: re.compile("^" + _GROUPED.format(mark=mark), re.MULTILINE) for mark in ".,"}
DECIMAL = {mark: re.compile(rf"^(?!{_GROUPED.format(mark=mark)})[-+−]?\d*[{mark}]", re.MULTILINE) for mark in ".,"}
WHOLE = re.compile(r"^[-+−]?\d+$", re.MULTILINE)


def parse_number(text: str) -> float:
    """Read a lone comma as a decimal mark. A number with both marks raises ValueError."""
    return float(text.replace(",", ".").replace("−", "-"))


def parse_cells(cells: Sequence[str]) -> tuple[Array, list[int]]:
    """Return the cells' values, with NaN where there is none, and the indices of those that hold something else."""
    try:
        return np.array("\0".join(cells).replace(",", ".").split("\0"), float).reshape(len(cells)), []
    except ValueError:
        values, unread = np.full(len(cells), np.nan), []
    for index, cell in enumerate(cells):
        if cell.casefold() not in MISSING:
            try:
                values[index] = parse_number(cell)
            except ValueError:
                unread.append(index)
    return values, unread


def not_a_number(path: Path, line: int, heading: str, cell: str) -> InputError:
    mend = (
        NO_THOUSANDS
        if re.fullmatch(r"[-+−]?\d+([.,'’\s]\d{3})+([.,]\d*)?", cell)
        else "Correct the cell, or remove the row."
    )
    return InputError(f"{path}, line {line}: '{cell}' in column '{heading}' is not a number. {mend}")


class DecimalMarks:
    """What a table's numbers show of its decimal mark. On its own, 1,250 could be 1.25 or 1250."""

    def __init__(self, path: Path, separator: str) -> None:
        self.path = path
        # Spreadsheets separate by semicolons where the comma is the decimal mark.
        self.comma_is_likely = separator == ";"
        self.shown: set[str] = set()
        self.with_whole_numbers: set[str] = set()
        self.doubtful: dict[tuple[str, str], tuple[int, str]] = {}
        """The line and text of the first doubtful cell, by heading and mark."""

    def see(self, heading: str, cells: Sequence[str], lines: Sequence[int]) -> None:
        text = "\n".join(cells)
        if heading not in self.with_whole_numbers and WHOLE.search(text):
            self.with_whole_numbers.add(heading)
        for mark in ".,":
            if mark not in text:
                continue
            if mark not in self.shown and DECIMAL[mark].search(text):
                self.shown.add(mark)
            if (heading, mark) not in self.doubtful and (found := GROUPED[mark].search(text)):
                self.doubtful[heading, mark] = lines[text.count("\n", 0, found.start())], found[0]

    def require_clear(self) -> None:
        for (heading, mark), (line, cell) in self.doubtful.items():
            if not self._is_decimal(mark, heading):
                raise InputError(f"{self.path}, line {line}: in column '{heading}', {two_readings(cell)}")

    def _is_decimal(self, mark: str, heading: str) -> bool:
        if self.shown:
            return "." in self.shown if mark == "." else self.shown == {","}
        if self.comma_is_likely:
            # A column with three fixed decimals would have them in every cell.
            return heading not in self.with_whole_numbers
        return mark == "."


def two_readings(cell: str) -> str:
    return f"'{cell}' could be {parse_number(cell):g} or {re.sub('[.,]', '', cell)}. {NO_THOUSANDS}"
