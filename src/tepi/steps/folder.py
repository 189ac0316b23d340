"""The state of a results folder: readying it for a run, and reading off where each subject stands."""

from pathlib import Path
from typing import Any

from tepi.errors import InputError
from tepi.formats.atomic import write_text
from tepi.formats.results import read_attributes, write_table
from tepi.steps.plan import COHORT, PARAVIEW, POSTERIOR, WORK, Plan

PLAN_FILE = WORK / "plan.json"
OUTDATED = ".outdated"
COHORT_COLUMNS = [
    *("subject", "status", "scar_status", "scar_volume_ml", "scar_volume_low_ml", "scar_volume_high_ml"),
    *("scar_share_of_lv", "rhythm", "fit_correlation", "wall_volume_ml", "wall_assumed", "estimator"),
    *("scar_reason", "reason"),
]


def prepare(plan: Plan) -> None:
    """Write the job files, and set aside results that this run is about to replace."""
    write_text(plan.out / PLAN_FILE, plan.model_dump_json())
    for job in {job.key: job for name in plan.runnable for job in plan.jobs[name].values()}.values():
        write_text(plan.out / job.file, job.model_dump_json())
        (plan.out / job.failure).unlink(missing_ok=True)
    for name in plan.chosen:
        if _current_attributes(plan, name) is None:
            for path in (plan.out / name / POSTERIOR, plan.out / name / PARAVIEW):
                if path.exists():
                    path.replace(path.with_name(path.name + OUTDATED))


def last_plan(out: Path) -> Plan:
    try:
        return Plan.model_validate_json((out / PLAN_FILE).read_bytes()).model_copy(update={"out": out.resolve()})
    except (OSError, ValueError):
        raise InputError(f"{out} holds no run of this version. Give the folder that 'tepi run' had as --out.") from None


def standing(plan: Plan, name: str) -> dict[str, Any]:
    """`status`, then the result's attributes, or the `step`, `log` and `reason` of what holds it up."""
    if name in plan.refused:
        return {"status": "failed", "reason": plan.refused[name]}
    if attributes := _current_attributes(plan, name):
        return attributes | {"status": "done"}
    waiting = [
        job for job in plan.jobs[name].values() if job.step == "findings" or not (plan.out / job.output).exists()
    ]
    for job in waiting:
        if (plan.out / job.failure).exists():
            reason = (plan.out / job.failure).read_text(encoding="utf-8")
            return {"status": "failed", "step": job.step, "log": job.log, "reason": reason}
    job = waiting[0]
    reason = f"The {job.step} step has not ended. If no run is under way it was stopped, perhaps for want of memory."
    return {"status": "unfinished", "step": job.step, "log": job.log, "reason": reason}


def cohort_rows(plan: Plan) -> list[dict[str, Any]]:
    """The chosen subjects, and any others of the sheet whose results are current."""
    rows = []
    for subject in plan.subjects:
        row = standing(plan, subject.subject)
        if subject.subject in plan.chosen or row["status"] == "done":
            rows.append(
                row | {"subject": subject.subject} | {_passed(key): cell for key, cell in subject.extra.items()}
            )
    return rows


def write_cohort(plan: Plan) -> None:
    write_table(plan.out / COHORT, [*COHORT_COLUMNS, *map(_passed, plan.subjects[0].extra)], cohort_rows(plan))


def _passed(heading: str) -> str:
    return f"sheet_{heading}" if heading in (*COHORT_COLUMNS, "step", "log") else heading


def _current_attributes(plan: Plan, name: str) -> dict[str, Any] | None:
    try:
        attributes = read_attributes(plan.out / name / POSTERIOR)
    except OSError:
        return None
    return attributes if name in plan.jobs and attributes.get("job_key") == plan.jobs[name]["findings"].key else None
