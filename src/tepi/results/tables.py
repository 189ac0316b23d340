"""Tab-separated tables that are safe to open in a spreadsheet."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tepi.formats.atomic import write_text

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def table_of(columns: list[str], rows: Iterable[dict[str, Any]]) -> "pd.DataFrame":
    """Make a table whose cells keep their types, so that a gap turns no whole number or flag into a float."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns, dtype=object)


def as_text(table: "pd.DataFrame") -> str:
    """Write numbers to four figures, what is unknown as an empty cell, and text as it is."""
    headings = [_cell(heading) for heading in table.columns]
    return table.astype(object).map(_cell).to_csv(sep="\t", index=False, header=headings, lineterminator="\n")


def write_table(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    """Write any table. The caller answers for what it replaces, since most tables bear no mark of their maker."""
    write_text(path, as_text(table_of(columns, rows)))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    text = str(value)
    try:
        float(text)
    except ValueError:
        # A spreadsheet would run such a cell as a formula.
        return f"'{text}" if text.startswith(FORMULA_STARTS) else text
    return text
