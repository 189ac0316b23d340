"""The table of a sweep: a row per subject and cell, and which cells are best."""

from collections import defaultdict
from typing import Any

import numpy as np

from tepi.evaluation.agreement import agreement
from tepi.formats.references import read_answer, read_references
from tepi.report.heat_maps import write_heat_maps
from tepi.report.page import write_page
from tepi.results.files import read_maps, write_table
from tepi.steps.folder import standing
from tepi.steps.plan import SWEEP, Plan
from tepi.steps.validation import MEASURES

CRITERIA = "withheld_error", "withheld_correlation", "innovation_log_likelihood", "normalised_innovation"
SCAR = "scar_status", "scar_volume_ml", "scar_volume_change_ml", "scar_volume_range_ml"
CHOICES = "best_for_subject", "best_for_cohort", "at_edge"
DRAWN_ACCURACY = "r", "error_ms", "dice", "reference_dice", "reference_activation_r"
HEAT_MAPS = "heat-maps"


def sweep_rows(plan: Plan) -> list[dict[str, Any]]:
    assert plan.sweep
    answers = {r.subject: r.path for r in read_references(plan.sweep.references)} if plan.sweep.references else {}
    by_subject = defaultdict(list)
    for target in plan.targets:
        row, settings = standing(plan, target), plan.cells[target.cell]
        if row["status"] == "done" and target.subject in answers:
            row |= agreement(read_answer(answers[target.subject]), read_maps(plan.out / target.result))
        row |= {"subject": target.subject, "cell": target.cell, "at_edge": " ".join(plan.sweep.edges_at(settings))}
        by_subject[target.subject].append(row | plan.sweep.values_in(settings))
    errors = np.array([[row.get("withheld_error", np.nan) for row in rows] for rows in by_subject.values()])
    judged = errors[np.isfinite(errors).any(axis=1)]
    # A cell that fails for any subject is no choice for the cohort.
    for_cohort = _least(judged.mean(axis=0)) if len(judged) else None
    for rows, own_errors in zip(by_subject.values(), errors):
        best, volumes_ml = _least(own_errors), np.array([row.get("scar_volume_ml", np.nan) for row in rows])
        known_ml = volumes_ml[np.isfinite(volumes_ml)]
        for place, row in enumerate(rows):
            row |= {
                "best_for_subject": place == best,
                "best_for_cohort": place == for_cohort,
                "scar_volume_change_ml": np.nan if best is None else volumes_ml[place] - volumes_ml[best],
                "scar_volume_range_ml": np.ptp(known_ml) if len(known_ml) else np.nan,
            }
    return [row for rows in by_subject.values() for row in rows]


def write_sweep(plan: Plan) -> None:
    assert plan.sweep
    rows, axes = sweep_rows(plan), plan.sweep.axes
    accuracy = [name for name in MEASURES if any(name in row for row in rows)]
    accuracy += sorted({name for row in rows for name in row if name.startswith("reference_")})
    columns = ["subject", "cell", *axes, "status", *CRITERIA, *SCAR, *accuracy, *CHOICES, "reason"]
    drawn = [*CRITERIA, "scar_volume_ml", *(name for name in accuracy if name in DRAWN_ACCURACY)]
    heat_maps = write_heat_maps(plan.out / HEAT_MAPS, rows, axes, drawn)
    wide = sum(len(values) > 1 for values in axes.values()) > 2
    shown = [name for name in columns if name != "cell"]
    write_page(
        plan.out, "sweep.html", rows=rows, columns=shown, advice=advice(rows, axes), heat_maps=heat_maps, wide=wide
    )
    write_table(plan.out / SWEEP, columns, rows)


def advice(rows: list[dict[str, Any]], axes: dict[str, list[Any]]) -> list[str]:
    """The best cells, in words."""

    def line(whom: str, row: dict[str, Any]) -> str:
        edge = f"; at the grid's edge in {row['at_edge']}, so extend it" if row["at_edge"] else ""
        return f"Best for {whom}: " + ", ".join(f"{name}={row[name]}" for name in axes) + edge

    lines = [line(row["subject"], row) for row in rows if row["best_for_subject"]]
    lines += [line("the cohort", row) for row in rows if row["best_for_cohort"]][:1]
    return lines or ["No cell has an error on withheld leads, so none is named best."]


def _least(errors: Any) -> int | None:
    return int(np.nanargmin(errors)) if np.isfinite(errors).any() else None
