import os
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from snakemake.exceptions import WorkflowError

from tepi.errors import TepiError
from tepi.parallel import slurm_executor
from tepi.workflow import activity, folder, forks
from tepi.workflow import resources as needs
from tepi.workflow.job import run_gather, run_job, task_for
from tepi.workflow.standings import gather, states_of
from tepi.workflow.study import Study, digest
from tepi.workflow.versions import code_version

START = Path(workflow.workdir_init)
try:
    STUDY = Study(dict(config), START)
    if workflow.is_main_process:
        folder.require_own_outputs(STUDY)
except TepiError as error:
    raise WorkflowError(str(error)) from None


# Snakemake's records and its lock then lie with the results, wherever it is started.
workdir: STUDY.out


# The directive gives way to --directory.
os.chdir(STUDY.out)
if workflow.is_main_process:
    activity.release_stale_lock(STUDY.out)
    folder.begin_records()
    slurm_executor.register()
forks.preload_for([])

RESULT = "{cell}/{subject}" if STUDY.is_sweep else "{subject}"
RESULT_FOLDER = f"cells/{RESULT}" if STUDY.is_sweep else RESULT


wildcard_constraints:
    subject=r"\w[\w .+-]*",
    cell=r"[^/]+",


def job_for(step, wildcards):
    name = "/".join(wildcards[key] for key in sorted(wildcards.keys()))
    if (step, name) not in STUDY.jobs:
        raise WorkflowError(f"The sheet and settings have no {step} job for '{name}'.")
    return STUDY.jobs[step, name]


@cache
def checksums_for(subject_name):
    return STUDY.checksums(next(subject for subject in STUDY.subjects if subject.subject == subject_name))


def user_files(step):
    """A path with braces would be taken for a pattern, so there its checksum stands in."""
    return lambda wildcards: [
        os.path.relpath(path) for path in job_for(step, wildcards).files().values() if "{" not in os.path.relpath(path)
    ]


def upstream(step):
    return lambda wildcards: {name: str(job.output) for name, job in job_for(step, wildcards).upstream.items()}


def params_of(step):
    """All but `order` are rerun triggers. Checksums catch a file that was edited during a run, or swapped for an older."""

    def checksums(wildcards):
        job = job_for(step, wildcards)
        known = checksums_for(job.subject.subject)
        files = job.subject.files(*sorted(job.columns))
        return {f"{label}: {path.name}": known.get(label, "")[:12] for label, path in files.items()}

    def order(wildcards, output):
        job = job_for(step, wildcards)
        return job, STUDY.machine, checksums_for(job.subject.subject)

    params = {"checksums": checksums, "order": order}
    for part in ("row", "settings", "code", "upstream"):
        params[part] = lambda wildcards, part=part: job_for(step, wildcards).recipe[part]
    return params


def resources_of(step):
    names = ["runtime", "mem_mb", "attempt"]
    placed = STUDY.machine.slurm_resources(step == "estimate")
    if "mpi" in placed:
        names.append("mem_mb_per_cpu")

    def request(name):
        return lambda wildcards, attempt: needs.requests(job_for(step, wildcards), STUDY.machine, attempt)[name]

    return placed | {name: request(name) for name in names}


def threads_of(step):
    if STUDY.machine.slurm:
        return lambda wildcards: needs.threads(job_for(step, wildcards), STUDY.machine, 1, 1)
    return lambda wildcards: needs.threads(job_for(step, wildcards), STUDY.machine, workflow.cores, jobs_to_come()[step])


def run_step(params, output, threads, resources):
    task = task_for(*params.order, output, threads, resources.runtime)
    forks.run_forked(run_job, (task, resources.attempt), task.job.log)


@cache
def states():
    return states_of(STUDY)


def wanted():
    """The results that were asked for, except those with an input missing and a sweep's cells that diverged."""
    asked = [state for state in states() if state.job.subject.subject in STUDY.chosen]
    return [state for state in asked if not state.lacks_input and state.status != "diverged"]


@cache
def jobs_to_come():
    jobs = {job for state in wanted() if state.status != "done" for job in state.chain.values()}
    return Counter(job.step for job in jobs)


def result_files(wildcards):
    files = [state.job.folder / name for state in wanted() for name in STUDY.result_files]
    return files + [state.chain["report"].output for state in wanted() if "report" in state.chain]


def table_contents(wildcards):
    """What the tables hold besides the wanted results."""
    left_out = set(map(id, states())) - set(map(id, wanted()))
    others = [(repr(state.job), state.status, state.reason) for state in states() if id(state) in left_out]
    references = [STUDY.checksum(path) for key, path in STUDY.paths.items() if key == "references"]
    code = code_version(("report", "report.pages", "evaluation"))
    return digest([[subject.model_dump(include={"subject", "extra"}) for subject in STUDY.subjects], others, STUDY.axes, references, code], 12)


def targets_from_outside():
    """Snakemake reads a target from within the results folder. These were typed as paths from where it was started."""
    places = {word: (START / word).resolve() for word in sys.argv[1:] if os.sep in word and not word.startswith("-")}
    inside = {word: path.relative_to(STUDY.out) for word, path in places.items() if path.is_relative_to(STUDY.out)}
    return {word: path for word, path in inside.items() if str(path) != word and path.suffix}


def finish(failed):
    if failed:
        folder.GATHERED.unlink(missing_ok=True)
        gather(STUDY)
    now = states_of(STUDY)
    whole_sheet = len(STUDY.chosen) == len(STUDY.subjects) and all(s.status != "outdated" for s in now)
    folder.tidy(STUDY, [state.job for state in now if state.status == "done"], whole_sheet)


onstart:
    if not any(record.pid == os.getppid() for record in activity.others_alive(STUDY.out)):
        activity.take_turn(STUDY.out, STUDY.machine.slurm)
    coming = list(workflow.dag.needrun_jobs())
    steps = [job.params.order[0] for job in coming if "order" in job.params.keys()]
    forks.preload_for(steps)
    folder.prepare(STUDY, steps, gathers=any(str(folder.GATHERED) in job.output for job in coming))


onsuccess:
    finish(failed=False)


onerror:
    finish(failed=True)
