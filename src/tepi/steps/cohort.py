"""A plan's standings, handed to the cohort's tables."""

from tepi.evaluation.standing import Standing
from tepi.report import cohort
from tepi.steps.folder import standing
from tepi.steps.plan import Plan, Target


def standings_of(plan: Plan, targets: list[Target]) -> list[Standing]:
    subjects = {subject.subject: subject for subject in plan.subjects}
    rows = {target: standing(plan, target) for target in targets}
    return [
        Standing(subjects[target.subject], row["status"], row.get("reason", ""), plan.out / target.result, target.cell)
        for target, row in rows.items()
    ]


def write_cohort(plan: Plan) -> None:
    found = standings_of(plan, [Target(subject.subject) for subject in plan.subjects])
    listed = [own for own in found if own.status == "done" or own.subject.subject in plan.chosen]
    cohort.write_cohort(plan.out, listed, plan.cells[""].findings.reports)
