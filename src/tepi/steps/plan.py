"""Which jobs a sheet needs.

A job is named by a digest of all that decides its output: file contents, settings, upstream jobs and the code.
Recordings and sweep cells therefore share whatever they have in common, and a change reaches only the jobs that
depend on it. Snakemake sees nothing but these digests: users' text travels in the plan's file.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import tepi
from tepi.errors import InputError
from tepi.estimators import estimator_for, estimator_named
from tepi.formats.reading import checksum
from tepi.inputs.sheet import PATH_COLUMNS, Subject, choose, read_sheet
from tepi.settings import Settings, resolve_settings
from tepi.steps.grid import Sweep
from tepi.steps.machine import Machine, machine_from

WORK = Path(".work")
PLAN_FILE = WORK / "plan.json"
POSTERIOR, SUMMARY, PARAVIEW, REPORT = "posterior.h5", "summary.h5", "findings.vtu", "report.html"
COHORT, SEGMENTS, SWEEP = "cohort.tsv", "segments.tsv", "sweep.tsv"


@dataclass(frozen=True)
class Dependence:
    columns: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()


@cache
def dependences(estimator: str) -> dict[str, Dependence]:
    """The steps that an estimator needs, each after those that it reads."""
    shape = ("heart", "landmarks", "length_unit", "fibres", "wall_labels")
    surroundings = (*shape, "torso", "lungs", "electrodes", "registration", "transfer_matrix", "skip_checks")
    references = tuple(name for name in Subject.model_fields if name.startswith("reference_") or name == "scar_labels")
    recording = tuple(name for name in Subject.model_fields if name not in ("subject", "extra", *references))
    # The signals step checks all of a subject's files, so it comes first: its message is the fullest.
    steps = {
        "signals": Dependence(recording, ("signals", "seed")),
        "anatomy": Dependence(shape, ("points", "anatomy")),
        "transfer": Dependence(surroundings, ("forward",), ("anatomy",)),
    }
    problem = tuple(steps)
    if estimator_named(estimator).has_model:
        steps["model"] = Dependence(surroundings, ("forward",), ("anatomy", "transfer"))
    tuning = tuple(name for name in Settings.model_fields if name != "findings")
    steps["estimate"] = Dependence((), tuning, tuple(steps))
    return steps | {
        "findings": Dependence(("subject", *references), tuple(Settings.model_fields), (*problem, "estimate"))
    }


@dataclass(frozen=True)
class Target:
    subject: str
    cell: str = ""
    """Empty outside a sweep."""

    @property
    def folder(self) -> Path:
        return Path("cells", self.cell, self.subject) if self.cell else Path(self.subject)

    @property
    def result(self) -> Path:
        """The file that says whether the target is done."""
        return self.folder / (SUMMARY if self.cell else POSTERIOR)

    def __str__(self) -> str:
        return f"{self.subject} [{self.cell}]" if self.cell else self.subject


@dataclass(frozen=True)
class Job:
    """Paths are relative to the results folder."""

    step: str
    key: str
    target: Target
    """The first of the targets that share the job."""
    subject: Subject
    settings: Settings
    upstream: dict[str, Path]

    @property
    def output(self) -> Path:
        """Findings go to the target's folder, and only a marker goes here."""
        return WORK / self.step / f"{self.key}.{'done' if self.step == 'findings' else 'h5'}"

    @property
    def failure(self) -> Path:
        return WORK / self.step / f"{self.key}.failed"

    @property
    def checkpoints(self) -> Path:
        return WORK / "checkpoints" / self.key

    @property
    def log(self) -> Path:
        return Path("logs", self.step, f"{self.key}.log")


class Plan(BaseModel):
    out: Path
    subjects: list[Subject]
    """Every row of the sheet."""
    chosen: list[str]
    cells: dict[str, Settings]
    """A plain run has one, with no name."""
    sweep: Sweep | None
    machine: Machine
    checksums: dict[str, dict[str, str]]
    """By subject and file."""
    refused: dict[str, str]
    """Why a subject has no jobs."""
    code: str

    @property
    def targets(self) -> list[Target]:
        """Those that were asked for."""
        return [Target(name, cell) for name in self.chosen for cell in self.cells]

    @property
    def table(self) -> str:
        return SWEEP if self.sweep else COHORT

    @property
    def key(self) -> str:
        return _digest(self.model_dump(mode="json", exclude={"machine", "out"}))

    @cached_property
    def jobs(self) -> dict[Target, dict[str, Job]]:
        """By target and step, for every row of the sheet that was not refused."""
        jobs: dict[Target, dict[str, Job]] = {}
        shared: dict[str, Job] = {}
        tunings = {cell: _settings_by_step(settings) for cell, settings in self.cells.items()}
        chosen, keeps = set(self.chosen), self.sweep and self.sweep.keep_posteriors
        for subject in sorted(self.subjects, key=lambda subject: subject.subject not in chosen):
            inputs = cache(lambda columns, subject=subject: self._inputs(subject, columns))
            for cell, settings in self.cells.items() if subject.subject not in self.refused else ():
                own = jobs[target := Target(subject.subject, cell)] = {}
                for step, needs in dependences(settings.estimator).items():
                    earlier = [own[name] for name in needs.steps]
                    where = [cell, keeps] if step == "findings" else []
                    parts = [step, self.code, inputs(needs.columns), tunings[cell][step], *where]
                    if (key := _digest([*parts, *(job.key for job in earlier)])) not in shared:
                        shared[key] = Job(step, key, target, subject, settings, {j.step: j.output for j in earlier})
                    own[step] = shared[key]
        return jobs

    @cached_property
    def by_key(self) -> dict[str, Job]:
        return {job.key: job for own in self.jobs.values() for job in own.values()}

    def _inputs(self, subject: Subject, columns: tuple[str, ...]) -> str:
        checksums, files = self.checksums[subject.subject], subject.files(*set(columns) & set(PATH_COLUMNS))
        contents = {label: (checksums[label], path.suffix.lower()) for label, path in files.items()}
        return _digest([contents, subject.model_dump(include=set(columns) - set(PATH_COLUMNS))])


def _settings_by_step(settings: Settings) -> dict[str, str]:
    read = estimator_for(settings).settings_read(settings)
    return {
        step: _digest({name: value for name, value in read.items() if name.partition(".")[0] in needs.settings})
        for step, needs in dependences(settings.estimator).items()
    } | {"findings": settings.model_dump_json()}


def read_plan(path: Path) -> Plan:
    return Plan.model_validate_json(path.read_bytes())


def plan_from_config(config: dict[str, Any]) -> Plan:
    """Snakemake's config: a `plan` that was made already, or `sheet`, `out`, `subjects`, the machine and settings."""
    if "plan" in config:
        return read_plan(Path(config["plan"]))
    changes = {name: value for name, value in config.items() if name not in Machine.model_fields}
    sheet, out, names = changes.pop("sheet", None), changes.pop("out", "results"), changes.pop("subjects", None)
    if sheet is None:
        raise InputError("Name the sheet: snakemake --cores 2 --config sheet=subjects.tsv out=results")
    if names is not None:
        names = [str(name) for name in (names if isinstance(names, list) else str(names).split(","))]
    return make_plan(Path(sheet), Path(out), {"": resolve_settings(changes)}, names, machine_from(config))


def make_plan(
    sheet: Path,
    out: Path,
    cells: dict[str, Settings],
    names: list[str] | None = None,
    machine: Machine | None = None,
    sweep: Sweep | None = None,
) -> Plan:
    subjects, checksums, refused, once = read_sheet(sheet), {}, {}, cache(checksum)
    for subject in subjects:
        try:
            checksums[subject.subject] = subject.checksums(once)
        except OSError as error:
            reason = f"{error.filename} cannot be read: {error.strerror}. Correct its path in {sheet}."
            refused[subject.subject] = reason
    package = Path(tepi.__file__).parent
    return Plan(
        out=out.resolve(),
        subjects=subjects,
        chosen=[subject.subject for subject in choose(subjects, names, sheet)],
        cells=cells,
        sweep=sweep,
        machine=machine or Machine(),
        checksums=checksums,
        refused=refused,
        code=_digest([checksum(path) for path in sorted([*package.rglob("*.py"), *package.rglob("*.cu")])]),
    )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
