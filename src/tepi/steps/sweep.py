"""A plan's standings, handed to the sweep's table."""

from typing import Any

from tepi.evaluation.sweep import advice, sweep_table
from tepi.report import sweep
from tepi.steps.cohort import standings_of
from tepi.steps.plan import Plan

__all__ = ["advice", "sweep_rows", "write_sweep"]


def sweep_rows(plan: Plan) -> Any:
    assert plan.sweep
    return sweep_table(standings_of(plan, plan.targets), plan.cells, plan.sweep.axes, plan.sweep.references)


def write_sweep(plan: Plan) -> None:
    assert plan.sweep
    sweep.write_sweep(plan.out, standings_of(plan, plan.targets), plan.cells, plan.sweep.axes, plan.sweep.references)
