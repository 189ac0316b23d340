"""The state of a results folder: readying it for a run, and reading off where each target stands."""

import shutil
from pathlib import Path
from typing import Any

from tepi.errors import InputError
from tepi.formats.atomic import PARTIAL, write_text
from tepi.results.files import read_attributes
from tepi.steps.failures import read_failure
from tepi.steps.plan import PARAVIEW, PLAN_FILE, POSTERIOR, REPORT, SUMMARY, WORK, Job, Plan, Target, read_plan

OUTDATED = ".outdated"
UNFINISHED = "It has not ended. If no run is under way it was stopped, perhaps for want of memory or time."


def pending(plan: Plan) -> list[Target]:
    """The targets that a run has to make. A sweep does not try again what diverged."""
    settled = ("done", "diverged") if plan.sweep else ("done",)
    return [
        target for target in plan.targets if target in plan.jobs and standing(plan, target)["status"] not in settled
    ]


def missing_jobs(plan: Plan, targets: list[Target]) -> list[Job]:
    jobs = {job.key: job for target in targets for job in plan.jobs[target].values()}
    return [job for job in jobs.values() if job.step == "findings" or not (plan.out / job.output).exists()]


def wanted_markers(plan: Plan) -> list[str]:
    """What to ask Snakemake for. A marker whose result has gone is removed, so that the result is made again."""
    markers = [plan.jobs[target]["findings"].output for target in pending(plan)]
    for marker in markers:
        (plan.out / marker).unlink(missing_ok=True)
    return [str(marker) for marker in markers]


def prepare(plan: Plan) -> None:
    """Write the plan, clear up after killed jobs, and set aside results that this run is about to replace."""
    for folder in (plan.out / WORK, *(plan.out / target.folder for target in plan.targets)):
        for path in folder.rglob(f"{PARTIAL}*"):
            path.unlink(missing_ok=True)
    for folder in (plan.out / WORK / "checkpoints").glob("*"):
        if folder.name in plan.by_key and (plan.out / plan.by_key[folder.name].output).exists():
            shutil.rmtree(folder)
    write_text(plan.out / PLAN_FILE, plan.model_dump_json())
    (plan.out / REPORT).unlink(missing_ok=True)
    for job in missing_jobs(plan, pending(plan)):
        (plan.out / job.failure).unlink(missing_ok=True)
    for target in plan.targets:
        if _current_attributes(plan, target) is None:
            for path in (plan.out / target.folder / name for name in (POSTERIOR, SUMMARY, PARAVIEW, REPORT, "figures")):
                if path.exists():
                    shutil.rmtree(path.with_name(path.name + OUTDATED), ignore_errors=True)
                    path.replace(path.with_name(path.name + OUTDATED))


def last_plan(out: Path) -> Plan:
    try:
        return read_plan(out / PLAN_FILE).model_copy(update={"out": out.resolve()})
    except (OSError, ValueError):
        raise InputError(f"{out} holds no run of this version. Give the folder that 'tepi run' had as --out.") from None


def standing(plan: Plan, target: Target, active: dict[str, tuple[str, str]] | None = None) -> dict[str, Any]:
    """`status`, then the result's attributes, or the `step`, `log` and `reason` or `job` of what holds it up."""
    if target.subject in plan.refused:
        return {"status": "failed", "reason": plan.refused[target.subject]}
    if attributes := _current_attributes(plan, target):
        return attributes | {"status": "done"}
    waiting = missing_jobs(plan, [target])
    for job in waiting:
        if failure := read_failure(plan.out / job.failure):
            status = "diverged" if plan.sweep and failure.kind == "diverged" else "failed"
            return {"status": status, "step": job.step, "log": job.log, "reason": failure.reason}
    for job in waiting:
        if active and job.key in active:
            return {"status": active[job.key][0], "step": job.step, "log": job.log, "job": active[job.key][1]}
    if active:
        return {"status": "waiting", "step": waiting[0].step}
    return {"status": "unfinished", "step": waiting[0].step, "log": waiting[0].log, "reason": UNFINISHED}


def _current_attributes(plan: Plan, target: Target) -> dict[str, Any] | None:
    try:
        attributes = read_attributes(plan.out / target.result)
    except OSError:
        return None
    return (
        attributes if target in plan.jobs and attributes.get("job_key") == plan.jobs[target]["findings"].key else None
    )
