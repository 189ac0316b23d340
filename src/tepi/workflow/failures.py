"""Why a job failed, kept in a file beside its log."""

import logging
from typing import Literal

from pydantic import BaseModel

from tepi.errors import EstimationError, TepiError, explain
from tepi.formats.atomic import write_text
from tepi.workflow.study import Job


class Failure(BaseModel):
    reason: str
    kind: Literal["diverged", "refused", "crashed"] = "crashed"
    """Only a crash may go better on a second try."""
    key: str


def read_failure(job: Job, checksums: dict[str, str]) -> Failure | None:
    """Return the job's failure, if it failed with these very inputs, settings and code."""
    try:
        failure = Failure.model_validate_json(job.log.with_suffix(".failed").read_bytes())
    except (OSError, ValueError):
        return None
    return failure if failure.key == job.key(checksums) else None


def record_failure(job: Job, checksums: dict[str, str], error: Exception) -> None:
    """The first stands: later ones, as from other ranks, are its consequences."""
    failure = Failure(reason=" ".join(str(error).split()), key=job.key(checksums))
    if isinstance(error, TepiError):
        failure.kind = "diverged" if isinstance(error, EstimationError) else "refused"
    elif isinstance(error, OSError) and error.errno:
        failure.reason = explain(error)
    else:
        failure.reason = f"The {job.step} step failed ({type(error).__name__}: {failure.reason}). See {job.log}."
    logging.getLogger("tepi").error(failure.reason, exc_info=failure.kind == "crashed")
    try:
        if not read_failure(job, checksums):
            write_text(job.log.with_suffix(".failed"), failure.model_dump_json())
    except OSError:
        print(f"{job}, {job.step}: {failure.reason}", flush=True)
