"""Which jobs a sheet needs.

A job is named by a digest of all that decides its output: file contents, settings, upstream jobs and the code.
Recordings therefore share whatever they have in common, and a change reaches only the jobs that depend on it.
Users' text travels in job files, never in a command line.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import tepi
from tepi.errors import InputError
from tepi.settings import Settings, resolve_settings
from tepi.sheet import PATH_COLUMNS, Subject, choose, read_sheet

WORK = Path(".work")
POSTERIOR, PARAVIEW, COHORT = "posterior.h5", "findings.vtu", "cohort.tsv"


@dataclass(frozen=True)
class Dependence:
    columns: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()


def dependences(settings: Settings) -> dict[str, Dependence]:
    """The steps that these settings need, each after those that it reads."""
    surroundings, problem = ("torso", "lungs", "electrodes"), ("anatomy", "transfer", "signals")
    recording = ("signals", "electrodes", "signal_unit", "length_unit", "sampling_rate_hz", "bad_leads")
    steps = {
        "anatomy": Dependence(("heart", "landmarks", "length_unit"), ("points", "anatomy")),
        "transfer": Dependence(surroundings, ("forward",), ("anatomy",)),
        "signals": Dependence((*recording, "qrs_onset_ms", "end_ms", "rhythm", "pacing_site"), ("signals", "seed")),
    }
    if settings.estimator == "ensemble":
        steps["model"] = Dependence(surroundings, ("forward",), ("anatomy", "transfer"))
        steps["estimate"] = Dependence((), ("precision", "ensemble", "filter"), (*problem, "model"))
    else:
        steps["estimate"] = Dependence((), ("estimator", "precision", "model", "filter"), problem)
    return steps | {"findings": Dependence(("subject",), tuple(Settings.model_fields), (*problem, "estimate"))}


class Job(BaseModel):
    """Paths are relative to the results folder."""

    step: str
    key: str
    subject: Subject
    """The first of the subjects that share the job."""
    settings: Settings
    upstream: dict[str, Path]
    checksums: dict[str, str]

    @property
    def file(self) -> Path:
        return WORK / self.step / f"{self.key}.json"

    @property
    def failure(self) -> Path:
        return WORK / self.step / f"{self.key}.failed"

    @property
    def output(self) -> Path:
        return Path(self.subject.subject, POSTERIOR) if self.step == "findings" else WORK / self.step / f"{self.key}.h5"

    @property
    def log(self) -> Path:
        return Path("logs", self.step, f"{self.subject.subject if self.step == 'findings' else self.key}.log")


class Plan(BaseModel):
    out: Path
    settings: Settings
    subjects: list[Subject]
    """Every row of the sheet."""
    chosen: list[str]
    jobs: dict[str, dict[str, Job]]
    """By subject and step."""
    refused: dict[str, str]
    """Why a subject has no jobs."""

    @property
    def runnable(self) -> list[str]:
        return [name for name in self.chosen if name in self.jobs]

    @property
    def key(self) -> str:
        return _digest([self.chosen, self.refused, [(s.subject, s.extra) for s in self.subjects]])


def plan_from_config(config: dict[str, Any]) -> Plan:
    """Snakemake's config: `sheet`, `out`, optionally `subjects`, and any settings."""
    changes = dict(config)
    sheet, out, names = changes.pop("sheet", None), changes.pop("out", "results"), changes.pop("subjects", None)
    if sheet is None:
        raise InputError("Name the sheet: snakemake --cores 2 --config sheet=subjects.tsv out=results")
    if names is not None and not isinstance(names, list):
        names = str(names).split(",")
    return make_plan(Path(sheet), Path(out), resolve_settings(changes), names and [str(name) for name in names])


def make_plan(sheet: Path, out: Path, settings: Settings, names: list[str] | None = None) -> Plan:
    subjects = read_sheet(sheet)
    chosen = [subject.subject for subject in choose(subjects, names, sheet)]
    jobs: dict[str, dict[str, Job]] = {}
    shared: dict[str, Job] = {}
    refused, checksum = {}, cache(_checksum)
    for subject in sorted(subjects, key=lambda subject: subject.subject not in chosen):
        try:
            checksums = {label: checksum(path) for label, path in subject.files(*PATH_COLUMNS).items()}
        except OSError as error:
            refused[subject.subject] = (
                f"{error.filename} cannot be read: {error.strerror}. Correct its path in {sheet}."
            )
            continue
        own = jobs[subject.subject] = {}
        for step, needs in dependences(settings).items():
            files = subject.files(*(column for column in needs.columns if column in PATH_COLUMNS))
            key = _digest(
                [
                    step,
                    _code_digest(),
                    {label: (checksums[label], path.suffix.lower()) for label, path in files.items()},
                    subject.model_dump(include=set(needs.columns) - set(PATH_COLUMNS)),
                    settings.model_dump(include=set(needs.settings)),
                    [own[earlier].key for earlier in needs.steps],
                ]
            )
            upstream = {earlier: own[earlier].output for earlier in needs.steps}
            job = Job(step=step, key=key, subject=subject, settings=settings, upstream=upstream, checksums=checksums)
            own[step] = shared.setdefault(key, job)
    return Plan(out=out.resolve(), settings=settings, subjects=subjects, chosen=chosen, jobs=jobs, refused=refused)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code_digest() -> str:
    return _digest([_checksum(path) for path in sorted(Path(tepi.__file__).parent.rglob("*.py"))])
