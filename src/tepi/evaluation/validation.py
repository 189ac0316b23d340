"""A results folder scored against known answers."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from tepi.errors import InputError, some
from tepi.estimators import estimator_for
from tepi.evaluation.agreement import MEASURES, agreement
from tepi.formats.atomic import write_text
from tepi.formats.ownership import kind_of, require_replaceable
from tepi.formats.references import read_answer, read_references
from tepi.results.files import read_summary
from tepi.results.folder import COHORT, POSTERIOR, VALIDATION
from tepi.results.result import Result
from tepi.results.tables import as_text, table_of
from tepi.settings import Settings, flattened

# Any other measure is summed up by its median.
SUMMARIES = {"called": "mean", "undetermined": "mean", "interval_holds": "mean", "false_scar": "max"}
CHANGE_NO_RESULT = {"findings.reports"}


def validate_folder(references: Path, out: Path) -> list[dict[str, Any]]:
    """Write a row for each subject to validation.tsv, and return a row for each group.

    A subject counts as missing if it has no result, or if the folder's cohort.tsv does not call it done.
    """
    require_replaceable(out / VALIDATION)
    listed = _statuses(out / COHORT)
    rows, recipes = [], {}
    for reference in read_references(references):
        path, status = out / reference.subject / POSTERIOR, listed.get(reference.subject, "done")
        if status == "done" and not path.exists():
            status = "missing"
        row: dict[str, Any] = {"subject": reference.subject, "group": reference.group, "status": status}
        if status == "done":
            result = read_summary(path)
            recipes[reference.subject] = _recipe(result)
            row |= agreement(read_answer(reference.path), result)
        rows.append(row)
    _require_alike(out, recipes)
    table = table_of(["subject", "group", "status", *MEASURES], rows)
    write_text(out / VALIDATION, as_text(table))
    return [_summary(group, own) for group, own in table.groupby("group", sort=False)]


def _statuses(cohort: Path) -> dict[str, str]:
    if kind_of(cohort) != "table":
        return {}
    table = pd.read_csv(cohort, sep="\t", usecols=["subject", "status"], dtype=str, keep_default_na=False)
    return dict(zip(table["subject"], table["status"]))


def _recipe(result: Result) -> dict[str, Any]:
    """Return the version, and the settings that can have changed this result."""
    stored = flattened(result.settings)
    try:
        settings = Settings.model_validate(result.settings)
        relevant = set(estimator_for(settings).settings_read(settings))
        relevant |= {name for name in stored if name.startswith("findings.")}
    except ValidationError:
        # Another version's settings cannot be told apart, so all of them count.
        relevant = set(stored)
    recipe = {name: value for name, value in stored.items() if name in relevant - CHANGE_NO_RESULT}
    return {"TEPI's version": result["software_version"]} | recipe


def _require_alike(out: Path, recipes: Mapping[str, dict[str, Any]]) -> None:
    alike = defaultdict(list)
    for subject, recipe in recipes.items():
        alike[repr(sorted(recipe.items()))].append(subject)
    if len(alike) < 2:
        return
    most, *others = sorted(alike.values(), key=len, reverse=True)
    usual, clauses = recipes[most[0]], []
    for subjects in others:
        own = recipes[subjects[0]]
        # A setting that only one of the two reads follows from a difference in another.
        differing = [name for name in own if name in usual and own[name] != usual[name]]
        differing = differing or sorted(set(own) ^ set(usual))
        how = some(f"{name} {own.get(name)}, not {usual.get(name)}" for name in differing)
        clauses.append(f"{some(subjects)} had {how}")
    raise InputError(
        f"{out} mixes results that cannot be pooled. Unlike {some(most)}: {'; '.join(clauses)}. "
        "Run them all again with the same settings, or score each set with a table of its own."
    )


def _summary(group: str, rows: pd.DataFrame) -> dict[str, Any]:
    measures = rows[MEASURES].astype(float).dropna(axis="columns", how="all")
    summary = {"group": group, "subjects": len(rows), "missing": int((rows["status"] != "done").sum())}
    return summary | {name: float(values.agg(SUMMARIES.get(name, "median"))) for name, values in measures.items()}
