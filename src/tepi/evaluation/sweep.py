"""The table of a sweep: a row for each subject and cell, and which cells are best."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tepi.evaluation.agreement import MEASURES, agreement
from tepi.evaluation.cohort import is_comparison
from tepi.evaluation.electrophysiology import MEASURES as TIMES
from tepi.evaluation.measures import overlap
from tepi.evaluation.standing import Standing
from tepi.formats.references import read_answer, read_references
from tepi.results.result import Result
from tepi.results.tables import table_of
from tepi.settings import Settings, flattened

Axes = dict[str, list[Any]]
"""Each setting's values. Numbers are in rising order."""
CRITERIA = "withheld_error", "withheld_correlation", "innovation_log_likelihood", "normalised_innovation"
SCAR = "scar_status", "scar_volume_ml", "scar_volume_change_ml", "scar_volume_range_ml"
DEGRADATIONS = "signals.added_noise_share", "signals.dropped_share", "forward.electrode_error_mm"
MOVES = "same_verdict", "activation_change_ms", "scar_overlap", "lv_rv_delay_change_ms"
CHOICES = "best_for_subject", "best_for_cohort", "at_edge"


def values_in(settings: Settings, axes: Axes) -> dict[str, Any]:
    """Return a cell's value on each axis."""
    flat = flattened(settings.model_dump())
    return {name: flat[name] for name in axes}


def edges_at(settings: Settings, axes: Axes) -> list[str]:
    """List the settings that could be better beyond the grid's end."""
    return [
        name
        for name, value in values_in(settings, axes).items()
        if not name.endswith("seed")
        and name not in DEGRADATIONS
        and is_scale(axes[name])
        and value in (axes[name][0], axes[name][-1])
    ]


def is_scale(values: list[Any]) -> bool:
    """Say whether an axis is a range of numbers, and not a set of choices."""
    return len(values) > 1 and all(type(value) in (int, float) for value in values)


def is_noise_study(axes: Axes) -> bool:
    return any(len(axes.get(name, ())) > 1 for name in DEGRADATIONS)


def sweep_table(
    standings: list[Standing], cells: dict[str, Settings], axes: Axes, references: Path | None
) -> pd.DataFrame:
    """Give each standing a row, with a subject's rows together."""
    rows = _rows(standings, cells, axes, references)
    held = {name for row in rows for name in row}
    accuracy = [name for name in MEASURES if name in held] + sorted(filter(is_comparison, held))
    moved = MOVES if is_noise_study(axes) else ()
    table = table_of(
        ["subject", "cell", *axes, "status", *CRITERIA, *SCAR, *moved, *TIMES, *accuracy, *CHOICES, "reason"], rows
    )

    errors, volumes_ml = table["withheld_error"].astype(float), table["scar_volume_ml"].astype(float)
    subject = table["subject"]
    best = table.index.isin(errors.dropna().groupby(subject).idxmin())
    by_subject_ml = volumes_ml.groupby(subject)
    return table.assign(
        best_for_subject=best,
        best_for_cohort=(table["cell"] == _best_cell(table.assign(error=errors))) & (not moved),
        scar_volume_change_ml=volumes_ml - volumes_ml.where(best).groupby(subject).transform("max"),
        scar_volume_range_ml=by_subject_ml.transform("max") - by_subject_ml.transform("min"),
    )


def advice(table: pd.DataFrame, axes: Axes) -> list[str]:
    """Name the best cells in words or, for a noise study, say how far the answers move."""
    if is_noise_study(axes):
        return _moves_in_words(table, axes)

    def line(whom: str, row: dict[str, Any]) -> str:
        edge = f"; at the grid's edge in {row['at_edge']}, so extend it" if row["at_edge"] else ""
        return f"Best for {whom}: " + ", ".join(f"{name}={row[name]}" for name in axes) + edge

    lines = [line(row["subject"], row) for row in table[table["best_for_subject"]].to_dict("records")]
    lines += [line("the cohort", row) for row in table[table["best_for_cohort"]].head(1).to_dict("records")]
    return lines or ["No cell has an error on withheld leads, so none is named best."]


def _rows(
    standings: list[Standing], cells: dict[str, Settings], axes: Axes, references: Path | None
) -> list[dict[str, Any]]:
    answers = {reference.subject: reference.path for reference in read_references(references)} if references else {}
    answer_in = lru_cache(maxsize=1)(read_answer)
    of_cell = {cell: values_in(own, axes) | {"at_edge": " ".join(edges_at(own, axes))} for cell, own in cells.items()}
    by_subject: dict[str, list[Standing]] = {}
    for standing in standings:
        by_subject.setdefault(standing.subject.subject, []).append(standing)
    rows, cleanest_of = [], _cleanest_cells(cells, axes)
    for subject, own in by_subject.items():
        by_cell = {standing.cell: standing for standing in own}
        for standing in own:
            result = standing.summary()
            attributes = result.attributes if result else {}
            row = {
                name: value
                for name, value in attributes.items()
                if name in (*CRITERIA, *SCAR, *TIMES) or is_comparison(name)
            }
            if result and subject in answers:
                row |= agreement(answer_in(answers[subject]), result)
            if result and is_noise_study(axes) and (cleanest := by_cell.get(cleanest_of[standing.cell])):
                row |= _moves(cleanest.summary(), result)
            row |= {"subject": subject, "cell": standing.cell, "status": standing.status, "reason": standing.reason}
            rows.append(row | of_cell[standing.cell])
    return rows


def _cleanest_cells(cells: dict[str, Settings], axes: Axes) -> dict[str, str]:
    """Name, for each cell, the one with the least of every degradation and otherwise the same settings."""
    least = {name: axes[name][0] for name in DEGRADATIONS if name in axes}
    by_values = {tuple(values_in(own, axes).values()): cell for cell, own in cells.items()}
    return {cell: by_values[tuple((values_in(own, axes) | least).values())] for cell, own in cells.items()}


def _moves(cleanest: Result | None, result: Result) -> dict[str, float]:
    if cleanest is None:
        return {}
    before, after = cleanest.from_qrs_onset(), result.from_qrs_onset()
    return {
        "same_verdict": int(before.scar_status == after.scar_status),
        "activation_change_ms": float(np.nanmedian(np.abs(after["activation_ms"] - before["activation_ms"]))),
        "scar_overlap": overlap(before["scar"], after["scar"], after["volume_ml"])["dice"],
        "lv_rv_delay_change_ms": abs(after["lv_rv_delay_ms"] - before["lv_rv_delay_ms"]),
    }


def _moves_in_words(table: pd.DataFrame, axes: Axes) -> list[str]:
    """Give a line to each level of each degradation, with the others at their least."""
    varied, lines = [name for name in DEGRADATIONS if len(axes.get(name, ())) > 1], []
    for name in varied:
        alone = table[(table[varied] == [axes[other][0] for other in varied]).drop(columns=name).all(axis=1)]
        for level in axes[name][1:]:
            own = alone.loc[alone[name] == level, list(MOVES)].astype(float).dropna(subset="same_verdict")
            if len(own):
                lines.append(
                    f"{name}={level}: {own['same_verdict'].sum():.0f} of {len(own)} verdicts stay the same, and "
                    f"activation moves by a median of {own['activation_change_ms'].median():.1f} ms"
                )
    return lines


def _best_cell(table: pd.DataFrame) -> str | None:
    """Return the cell of least mean error. One that failed for any subject who has an error elsewhere is no choice."""
    errors = table.pivot(index="subject", columns="cell", values="error")[table["cell"].unique()]
    means = errors.dropna(how="all").mean(skipna=False).dropna()
    return means.idxmin() if len(means) else None
