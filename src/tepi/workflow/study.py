"""A sheet with its settings, as the wildcards, inputs and params of Snakemake's jobs.

A job that rows or sweep cells can share is named by its main file, with a short digest of the paths, cells and
settings that it reads. Contents and code are not in the name: they are params, and Snakemake reruns what they reach.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tepi.errors import InputError, some
from tepi.estimators import estimator_for, fitted_with
from tepi.formats.reading import checksum
from tepi.inputs.grid import read_grid
from tepi.inputs.sheet import PATH_COLUMNS, Subject, choose, read_sheet
from tepi.parallel.machine import Machine, machine_from
from tepi.results.folder import POINT_CLOUD, POSTERIOR, REPORT, SUMMARY
from tepi.settings import Settings, flattened, resolve_settings
from tepi.workflow.steps import STEPS
from tepi.workflow.versions import code_version

WORK, LOGS = Path(".work"), Path("logs")
PATH_KEYS = ("sheet", "grid", "references")


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """One run of a step. Its paths are relative to the results folder."""

    step: str
    name: str
    subject: Subject
    cell: str
    settings: Settings
    """These three are of the first result that needs the job."""
    upstream: dict[str, "Job"]
    columns: frozenset[str]
    """The columns of files that it reads, or that a job before it reads."""
    recipe: dict[str, Any]
    """All that decides its output, except for the contents of files."""

    def __repr__(self) -> str:
        return f"{self.subject.subject} [{self.cell}]" if self.cell else self.subject.subject

    @property
    def folder(self) -> Path:
        return Path("cells", self.cell, self.subject.subject) if self.cell else Path(self.subject.subject)

    @property
    def output(self) -> Path:
        own = {"findings": SUMMARY if self.cell else POSTERIOR, "report": REPORT}
        return self.folder / own[self.step] if self.step in own else WORK / self.step / f"{self.name}.h5"

    @property
    def log(self) -> Path:
        return LOGS / self.step / f"{self.name}.tepi.log"

    @property
    def checkpoints(self) -> Path:
        return WORK / "checkpoints" / self.name

    def files(self) -> dict[str, Path]:
        """List the user's files that the job itself opens, by their labels."""
        return self.subject.files(*(column for column in self.recipe["row"] if column in PATH_COLUMNS))

    def key(self, checksums: dict[str, str]) -> str:
        """Identify the job's output, given the checksums of a subject's files."""
        read = {label: value for label, value in checksums.items() if label.partition(".")[0] in self.columns}
        return digest([self.recipe, read], 16)


class Study:
    """What Snakemake's config asks for. Paths in the config count from `base`."""

    def __init__(self, config: dict[str, Any], base: Path) -> None:
        if "sheet" not in config:
            raise InputError("Name the sheet: snakemake --cores 2 --config sheet=subjects.tsv out=results")
        self.out = (base / str(config.get("out", "results"))).resolve()
        self.paths = {key: (base / str(config[key])).resolve() for key in PATH_KEYS if config.get(key)}
        # This form holds from within the results folder, even after the study has been moved.
        self.config = config | {key: os.path.relpath(path, self.out) for key, path in self.paths.items()} | {"out": "."}
        self.machine = machine_from(config)
        reserved = (*PATH_KEYS, "out", "subjects", "keep_posteriors", *Machine.model_fields)
        changes = flattened({name: value for name, value in config.items() if name not in reserved})
        self.is_sweep = "grid" in self.paths
        self.axes, self.cells = (
            read_grid(self.paths["grid"], changes) if self.is_sweep else ({}, {"": resolve_settings(changes)})
        )
        whole = not self.is_sweep or config.get("keep_posteriors")
        self.result_files = [name for name in (POSTERIOR, POINT_CLOUD) if whole] + ([SUMMARY] if self.is_sweep else [])
        self.subjects = read_sheet(self.paths["sheet"])
        self._by_name = {subject.subject: subject for subject in self.subjects}
        names = config.get("subjects")
        if names is not None:
            names = [str(name) for name in (names if isinstance(names, list) else str(names).split(","))]
        self.chosen = {subject.subject for subject in choose(self.subjects, names, self.paths["sheet"])}
        self.checksum = cache(checksum)
        self.jobs: dict[tuple[str, str], Job] = {}
        """By step and name."""
        self.chains = self._chains()
        """The jobs behind each result of the sheet, by step."""

    def checksums(self, subject: Subject) -> dict[str, str]:
        """Digest those of a subject's files that can be read, as they were when the run was planned."""
        found = {}
        for label, path in subject.all_files().items():
            with suppress(OSError):
                found[label] = self.checksum(path)
        return found

    def unreadable(self, subject: Subject) -> str:
        """Say which of a subject's files cannot be read, if any."""
        known = self.checksums(subject)
        lost = [path for label, path in subject.all_files().items() if label not in known]
        return (
            f"{some(lost)} cannot be read. Put it back, or correct its path in {self.paths['sheet']}." if lost else ""
        )

    def _chains(self) -> list[dict[str, Job]]:
        tunings = {cell: _tunings(settings, POSTERIOR in self.result_files) for cell, settings in self.cells.items()}
        rows = {subject.subject: self._rows_by_step(subject) for subject in self.subjects}
        return [
            self._chain(subject, rows, cell, by_step) for subject in self.subjects for cell, by_step in tunings.items()
        ]

    def _rows_by_step(self, subject: Subject) -> dict[str, dict[str, Any]]:
        row = subject.model_dump(exclude_defaults=True, exclude={"fit_group"})
        for column in set(PATH_COLUMNS) & set(row):
            paths = row[column] if isinstance(row[column], list) else [row[column]]
            row[column] = [os.path.relpath(path, self.paths["sheet"].parent) for path in paths]
        if subject.fit_group:
            row["fit_group"] = len(subject.fit_group)
        rows = {}
        for step, declared in STEPS.items():
            read = declared.columns(subject) if callable(declared.columns) else declared.columns
            rows[step] = {column: row[column] for column in read if column in row}
        return rows

    def _chain(self, subject: Subject, rows: dict[str, Any], cell: str, tunings: dict[str, Any]) -> dict[str, Job]:
        """The jobs behind the other beats of a fit_group stand in it too, as `signals_2` and the like."""
        together = fitted_with(subject, self.cells[cell])
        beats = [self._by_name[row.subject] for row in together] or [subject]
        suffixes = [f"_{number}" for number in range(1, len(together) + 1)] or [""]
        chain: dict[str, Job] = {}
        before: dict[str, Job] = {}
        for step, tuning in tunings.items():
            if step in STEPS["estimate"].after:
                for suffix, beat in zip(suffixes, beats):
                    upstream = {name: before[name + suffix] for name in STEPS[step].after}
                    before[step + suffix] = self._job(step, beat, rows[beat.subject][step], cell, tuning, upstream)
                chain |= before | {step: before[step + suffixes[beats.index(subject)]]}
            elif step == "estimate":
                chain[step] = self._job(step, beats[0], {}, cell, tuning, before)
            else:
                upstream = {name: chain[name] for name in STEPS[step].after}
                chain[step] = self._job(step, subject, rows[subject.subject][step], cell, tuning, upstream)
        return chain

    def _job(
        self,
        step: str,
        subject: Subject,
        row: dict[str, Any],
        cell: str,
        tuning: dict[str, Any],
        upstream: dict[str, Job],
    ) -> Job:
        declared = STEPS[step]
        if declared.named_after:
            paths = getattr(subject, declared.named_after)
            stem = paths[0].name.partition(".")[0] if paths else "standard"
            identity = digest([row, tuning["settings"], [job.name for job in upstream.values()]], 10)
            # A cluster's executor puts wildcards in a shell.
            name = f"{re.sub(r'[^A-Za-z0-9]+', '_', stem)[:40]}-{identity}"
        else:
            name = f"{cell}/{subject.subject}" if cell else subject.subject
        if (step, name) not in self.jobs:
            recipe = tuning | {"row": row, "upstream": digest([job.recipe for job in upstream.values()], 12)}
            columns = frozenset(PATH_COLUMNS).intersection(row).union(*(job.columns for job in upstream.values()))
            if "signals_2" in upstream:
                columns |= {"fit_group"}
            self.jobs[step, name] = Job(step, name, subject, cell, self.cells[cell], upstream, columns, recipe)
        return self.jobs[step, name]


def _tunings(settings: Settings, keeps_posteriors: bool) -> dict[str, dict[str, Any]]:
    """Give the settings and code of each step that these settings need."""
    estimator = estimator_for(settings)
    needed = {"model": estimator.has_model, "report": keeps_posteriors and settings.findings.reports}
    flat, tunings = flattened(settings.model_dump()), {}
    for step, declared in STEPS.items():
        if declared.settings is None:
            read = estimator.settings_read(settings)
        else:
            read = {name: flat[name] for name in flat if {name, name.partition(".")[0]} & set(declared.settings)}
        modules = tuple(name.format(estimator=estimator.package.removeprefix("tepi.")) for name in declared.code)
        if needed.get(step, True):
            tunings[step] = {"settings": read, "code": code_version(modules)}
    return tunings


def digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]
