"""The function behind each rule, with all that decides its output.

Snakemake imports this to plan, so the numerical code is loaded only when a step runs.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tepi.formats.spaces import stated_space
from tepi.inputs.sheet import BODY_COLUMNS, HEART_COLUMNS, Subject
from tepi.results.folder import POINT_CLOUD, POSTERIOR, SUMMARY

if TYPE_CHECKING:
    from tepi.workflow.job import Task

REFERENCES = ("scar_labels", *(name for name in Subject.model_fields if name.startswith("reference_")))
ELSEWHERE = ("subject", "extra", "fit_group", *HEART_COLUMNS, *BODY_COLUMNS, *REFERENCES)
RECORDING = tuple(name for name in Subject.model_fields if name not in ELSEWHERE)


@dataclass(frozen=True)
class Step:
    function: Callable[["Task"], None]
    after: tuple[str, ...] = ()
    """The steps whose outputs it reads."""
    columns: tuple[str, ...] | Callable[[Subject], tuple[str, ...]] = ()
    """The sheet's columns that it reads, for every row or for a given one."""
    settings: tuple[str, ...] | None = ()
    """The settings or groups of them that it reads. None stands for all that the estimator reads."""
    code: tuple[str, ...] = ()
    """The modules or packages that do its work. `{estimator}` stands for the estimator's package."""
    named_after: str | None = None
    """The column whose file names a job that rows may share. Without one, each result has a job of its own."""


STEPS: dict[str, Step] = {}


def step(**declared: Any) -> Callable[[Callable[["Task"], None]], Step]:
    return lambda function: STEPS.setdefault(function.__name__, Step(function, **declared))


def _pipeline() -> Any:
    return import_module("tepi.pipeline")


def _heart_columns(subject: Subject) -> tuple[str, ...]:
    """A heart is brought into its torso's frame, where either file states one."""
    states_frame = subject.torso and any(map(stated_space, (*subject.heart, subject.torso)))
    return (*HEART_COLUMNS, "torso") if states_frame else HEART_COLUMNS


@step(columns=_heart_columns, settings=("points", "anatomy"), code=("inputs.geometry", "anatomy"), named_after="heart")
def anatomy(task: "Task") -> None:
    task.save(_pipeline().anatomy(task.job.subject, task.job.settings))


@step(
    after=("anatomy",),
    columns=BODY_COLUMNS,
    settings=("forward",),
    code=("inputs.placement", "inputs.geometry_checks", "inputs.transfer_matrix", "forward"),
    named_after="electrodes",
)
def transfer(task: "Task") -> None:
    task.save(_pipeline().transfer(task.job.subject, task.job.settings, **task.upstream()))


@step(after=("anatomy", "transfer"), settings=("estimator",), code=("{estimator}",), named_after="electrodes")
def model(task: "Task") -> None:
    task.save(_pipeline().model(task.job.settings, **task.upstream()))


@step(
    after=("anatomy", "transfer"),
    columns=lambda subject: (*RECORDING, "scar_labels") if subject.known_scar else RECORDING,
    settings=("signals", "seed"),
    code=("inputs.recording", "inputs.references", "signals"),
    named_after="signals",
)
def signals(task: "Task") -> None:
    task.save(_pipeline().signals(task.job.subject, task.job.settings, **task.upstream()))


@step(
    after=("anatomy", "transfer", "model", "signals"),
    settings=None,
    code=("{estimator}", "parallel.backend", "parallel.gpu"),
    named_after="signals",
)
def estimate(task: "Task") -> None:
    """One job serves a whole fit_group, and saves a posterior for each of its beats."""
    beats: dict[str, dict[str, Any]] = {}
    for label, output in task.upstream().items():
        name, _, number = label.partition("_")
        beats.setdefault(number, {})[name] = output
    task.save(_pipeline().estimate_together(task.job.settings, list(beats.values()), task.backend()))


@step(
    after=("anatomy", "transfer", "signals", "estimate"),
    columns=("subject", "fit_group", *REFERENCES),
    settings=("findings",),
    code=("inputs.references", "results.provenance", "assembly", "results.files"),
)
def findings(task: "Task") -> None:
    from tepi.results import files

    job = task.job
    upstream = task.upstream()
    beats = [own for own in job.upstream["estimate"].upstream.values() if own.step == "signals"]
    upstream["estimate"] = upstream["estimate"][beats.index(job.upstream["signals"])]
    result = _pipeline().findings(job.subject, job.settings, **upstream, checksums=task.checksums)
    result.attributes["job_key"] = job.key(task.checksums)
    task.require_unchanged_files()
    writers = {POSTERIOR: files.write_result, POINT_CLOUD: files.write_point_cloud, SUMMARY: files.write_summary}
    for path in task.outputs:
        writers[path.name](path, result)
    # They were kept until now for an estimate that ends after its controller has died, and so is run once more.
    shutil.rmtree(job.upstream["estimate"].checkpoints, ignore_errors=True)


@step(after=("findings",), code=("report.subject_page", "report.pages"))
def report(task: "Task") -> None:
    from tepi.report.subject_page import write_subject_page
    from tepi.results.files import read_result

    write_subject_page(task.job.folder, read_result(task.job.folder / POSTERIOR))
