"""Where each result of a study stands, read from the results folder, which must be the working folder."""

import json
from dataclasses import dataclass, field
from typing import Any

from tepi.formats.ownership import kind_of
from tepi.results.files import read_attributes
from tepi.workflow.failures import read_failure
from tepi.workflow.study import Job, Study

UNFINISHED = "It has not ended. If no run is under way it was stopped, perhaps for want of memory or time."
OUTDATED = "Its result was made with other files, settings or code. Run it again."


@dataclass(frozen=True)
class State:
    chain: dict[str, Job]
    status: str
    reason: str = ""
    held_up_at: Job | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    lacks_input: bool = False
    """Such a result is left as it is, since the file may be back in a moment."""

    @property
    def job(self) -> Job:
        return self.chain["findings"]

    @property
    def is_a_problem(self) -> bool:
        return self.lacks_input or self.status not in ("done", "diverged")


def states_of(study: Study) -> list[State]:
    """Give one for each result that was asked for, and for any other of the sheet that the folder holds."""
    inputs = {subject.subject: (study.checksums(subject), study.unreadable(subject)) for subject in study.subjects}
    states = [_state(study, chain, *inputs[chain["findings"].subject.subject]) for chain in study.chains]
    return [state for state in states if state.attributes or state.job.subject.subject in study.chosen]


def _state(study: Study, chain: dict[str, Job], checksums: dict[str, str], unreadable: str) -> State:
    job = chain["findings"]
    attributes = read_attributes(job.output) if kind_of(job.output) == "result" else {}
    earlier = json.loads(attributes.get("input_checksums", "{}"))
    if unreadable:
        status = "done" if attributes.get("job_key") == job.key(earlier | checksums) else "failed"
        return State(chain, status, unreadable, None, attributes, lacks_input=True)
    if set(checksums.values()) < set(earlier.values()) and attributes.get("job_key") == job.key(earlier):
        reason = f"A file that lay beside one in the sheet is gone. Put it back, or delete {job.output} to do without."
        return State(chain, "done", reason, None, attributes, lacks_input=True)
    is_current = attributes.get("job_key") == job.key(checksums)
    waiting = [own for own in chain.values() if not is_current or (own.step == "report" and not own.output.exists())]
    for own in waiting:
        if failure := read_failure(own, study.checksums(own.subject) if job.subject.fit_group else checksums):
            status = "diverged" if study.is_sweep and failure.kind == "diverged" else "failed"
            return State(chain, status, failure.reason, own, attributes)
    if is_current:
        return State(chain, "done", attributes=attributes)
    if attributes:
        return State(chain, "outdated", OUTDATED, attributes=attributes)
    return State(chain, "unfinished", UNFINISHED, next((own for own in waiting if not own.output.exists()), job))


def gather(study: Study) -> list[str]:
    """Write the tables and the page of the whole run. For a sweep, return which cells are best."""
    from tepi.evaluation.standing import Standing
    from tepi.report.cohort import write_cohort
    from tepi.report.sweep import write_sweep

    standings = []
    for state in states_of(study):
        result = state.job.output if state.status in ("done", "outdated") else None
        standings.append(Standing(state.job.subject, state.status, state.reason, result, state.job.cell))
    if study.is_sweep:
        return write_sweep(study.out, standings, study.cells, study.axes, study.paths.get("references"))
    write_cohort(study.out, standings, study.cells[""].findings.reports)
    return []
