"""Snakemake's jobs as forks of one process that has loaded the libraries, which take longer than most jobs do."""

import multiprocessing
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from multiprocessing import forkserver
from pathlib import Path
from typing import Any
from unittest.mock import patch

from snakemake.benchmark import benchmarked, write_benchmark_records

from tepi.estimators import estimator_for
from tepi.workflow.study import Job

LOADED_ON_USE = {
    "model": ["{estimator}.shared_model"],
    "signals": ["scipy.signal", "wfdb"],
    "estimate": ["{estimator}.fit"],
    "findings": ["{estimator}.interpretation", "meshio", "scipy.signal"],
    "report": ["tepi.report.subject_page", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"],
}
_STARTING = threading.Lock()


def preload_for(jobs: list[Job]) -> None:
    """Name what more than one of these jobs would load. It is loaded when the first starts."""
    modules = ["tepi.workflow.warm"] if jobs else []
    kinds = Counter((job.step, estimator_for(job.settings).package) for job in jobs)
    for step, package in (kind for kind, count in kinds.items() if count > 1):
        modules += [name.format(estimator=package) for name in LOADED_ON_USE.get(step, [])]
    # Every fork imports the script that started Snakemake, if one did.
    if sys.modules["__main__"].__spec__ is None:
        modules.append("snakemake.cli")
    multiprocessing.set_forkserver_preload(modules)


def run_forked(work: Callable[..., None], arguments: tuple[Any, ...], log: Path) -> None:
    """Its time and memory are written beside its log. A rule's own benchmark would count every job that is running."""
    # Results folders are passed around, so nothing in this one may be imported.
    with _STARTING, patch.dict(os.environ, PYTHONSAFEPATH="1"):
        forkserver.ensure_running()
    process = multiprocessing.get_context("forkserver").Process(target=work, args=arguments)
    process.start()
    with benchmarked(process.pid) as record:
        process.join()
    if process.exitcode:
        raise ChildProcessError(f"The job ended with status {process.exitcode}. See {log}.")
    write_benchmark_records([record], str(log.with_suffix(".tsv")), False)
