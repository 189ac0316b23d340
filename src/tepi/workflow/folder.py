"""Care of the results folder before and after a run. It must be the working folder."""

import json
import re
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tepi.errors import InputError
from tepi.formats.atomic import PARTIAL, write_text
from tepi.formats.ownership import is_ours, require_replaceable
from tepi.results import folder as names
from tepi.workflow.activity import STATE
from tepi.workflow.study import LOGS, WORK, Job, Study

CONFIG = STATE / "config.json"
RECORDS_BEGIN = STATE / "records-begin"
"""An input of the first rule. Snakemake cannot see a change in a result that is older than its records."""
GATHERED = WORK / "gathered"
"""It is missing while the tables tell of a failure, so that Snakemake makes them again."""
OUTDATED = ".outdated"
RETIRED = (names.POSTERIOR, names.SUMMARY, names.POINT_CLOUD, names.REPORT)
INTERMEDIATE = re.compile(r"(\w*-[0-9a-f]{10}|[0-9a-f]{16})(\.h5|\.done|\.failed)?")


def tables_of(study: Study) -> list[str]:
    if study.is_sweep:
        return [names.SWEEP, names.REPORT]
    return [names.COHORT, names.SEGMENTS, *([names.REPORT] if study.cells[""].findings.reports else [])]


def require_own_outputs(study: Study) -> None:
    """Snakemake deletes a job's outputs before it starts, so none of them may be somebody else's file."""
    other_kind, command = (names.COHORT, "run") if study.is_sweep else (names.SWEEP, "sweep")
    if is_ours(study.out / other_kind):
        raise InputError(f"{study.out} holds the results of a 'tepi {command}'. Choose another --out.")
    outputs = [*map(Path, tables_of(study)), WORK / "any" / "file", LOGS / "any" / "file"]
    if names.REPORT in tables_of(study):
        outputs += map(Path, (names.HEAT_MAPS if study.is_sweep else names.COHORT_FIGURES).values())
    for chain in study.chains:
        if chain["findings"].subject.subject in study.chosen:
            own = study.result_files + ([names.REPORT, *names.SUBJECT_FIGURES.values()] if "report" in chain else [])
            outputs += [chain["findings"].folder / name for name in own]
    require_replaceable(*(study.out / path for path in outputs))
    if study.paths["sheet"] in {study.out / name for name in tables_of(study)}:
        raise InputError(f"{study.paths['sheet']} would be replaced by the results. Choose another --out.")


def last_config(out: Path) -> dict[str, Any]:
    """Return what the last run in this folder was asked for, or nothing."""
    return json.loads((out / CONFIG).read_bytes()) if (out / CONFIG).exists() else {}


def begin_records() -> None:
    if not RECORDS_BEGIN.exists():
        write_text(RECORDS_BEGIN, uuid.uuid4().hex)


def prepare(study: Study, jobs: Iterable[Job], gathers: bool) -> None:
    """Clear up after killed jobs, and set aside each result that these jobs will replace, lest they fail first."""
    write_text(CONFIG, json.dumps(study.config))
    scratch = list(WORK.rglob(f"{PARTIAL}*"))
    scratch += names.own_figures(Path()) if gathers else []
    for job in jobs:
        job.log.with_suffix(".failed").unlink(missing_ok=True)
        if not job.output.is_relative_to(WORK):
            scratch += [*names.own_figures(job.folder), *job.folder.glob(f"{PARTIAL}{'[0-9a-f]' * 8}-*")]
        if job.step == "findings":
            names.remove_exports(job.folder)
            for path in filter(is_ours, (job.folder / name for name in RETIRED)):
                aside = path.with_name(path.name + OUTDATED)
                if is_ours(aside) or not (aside.exists() or aside.is_symlink()):
                    path.replace(aside)
    for path in scratch:
        path.unlink(missing_ok=True)


def tidy(study: Study, done: Iterable[Job], whole_sheet: bool) -> None:
    """Remove what has been replaced and, after a run of the whole sheet, the intermediates that it does not need."""
    for job in done:
        for path in filter(is_ours, (job.folder / (name + OUTDATED) for name in RETIRED)):
            path.unlink()
    needed = {name for _, name in study.jobs}
    for path in WORK.glob("*/*") if whole_sheet else []:
        if INTERMEDIATE.fullmatch(path.name) and path.stem not in needed:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
