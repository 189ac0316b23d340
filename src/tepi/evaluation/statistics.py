"""Summaries of a cohort's measures by any column, and paired differences. Each patient counts once in a group."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tepi.errors import InputError
from tepi.evaluation.patients import LABELS

COLUMNS = ["measure", "by", "group", "comparison", "patients", "mean", "mean_low", "mean_high"]
COLUMNS += ["sd", "median", "lower_quartile", "upper_quartile"]
MOST_GROUPS, MOST_NUMERIC_GROUPS = 20, 5
EVERYONE, EMPTY = "all", "(empty)"


def groups_of(cells: pd.Series) -> pd.Series:
    """Group cells that differ only in case or spacing, in the order of the sheet. Many numbers are cut into thirds."""
    cells = cells.str.strip()
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if (numbers.notna() == (cells != "")).all() and numbers.nunique() > MOST_NUMERIC_GROUPS:
        thirds = numbers.groupby(pd.qcut(numbers, 3, duplicates="drop"), observed=True)
        cells = thirds.transform(lambda own: f"{own.min():g} to {own.max():g}").fillna("")
        order = cells[numbers.sort_values().index]
    else:
        order = cells = cells.groupby(cells.str.casefold()).transform("first")
    names = order.replace("", EMPTY).unique()
    if len(names) > MOST_GROUPS:
        raise InputError(f"The column {cells.name} has {len(names)} values. Choose one with at most {MOST_GROUPS}.")
    return cells.replace("", EMPTY).astype(pd.CategoricalDtype(names, ordered=True))


def by_patient(recordings: pd.DataFrame, patients: pd.Series, groups: pd.Series) -> dict[str, pd.DataFrame]:
    """Return each measure as patients × groups: the median of a patient's recordings in that group."""
    tables = {}
    for measure in (name for name in LABELS if name in recordings):
        values = pd.to_numeric(recordings[measure], errors="coerce")
        if values.notna().any():
            tables[measure] = values.groupby([patients, groups], observed=False).median().unstack()
    return tables


def statistics_rows(tables: dict[str, pd.DataFrame], by: str) -> list[dict[str, Any]]:
    rows = []
    for measure, table in tables.items():
        samples = [(group, "within group", table[group]) for group in table]
        for first, second in itertools.combinations(table, 2):
            if (differences := table[second] - table[first]).notna().any():
                samples.append((f"{second} minus {first}", "paired", differences))
        for group, comparison, values in samples:
            rows.append({"measure": measure, "by": by, "group": group, "comparison": comparison} | summary(values))
    return rows


def summary(values: pd.Series) -> dict[str, Any]:
    """The mean's interval is Student's, at 95%."""
    known = values.dropna()
    reach = stdtrit(len(known) - 1, 0.975) * known.sem() if len(known) > 1 else np.nan
    numbers = known.mean(), known.mean() - reach, known.mean() + reach, known.std(), *known.quantile([0.5, 0.25, 0.75])
    return {"patients": len(known)} | dict(zip(COLUMNS[COLUMNS.index("mean") :], map(float, numbers)))
