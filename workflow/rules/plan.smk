import sys

from snakemake.exceptions import WorkflowError

from tepi.errors import TepiError
from tepi.steps import folder, resources as needs
from tepi.steps.plan import plan_from_config

try:
    PLAN = plan_from_config(config)
except TepiError as error:
    raise WorkflowError(str(error)) from None

JOBS = {job.key: job for jobs in PLAN.jobs.values() for job in jobs.values()}
PYTHON = sys.executable
# Only digests reach the shell. -P keeps a subject's folder from shadowing a module of the same name.
RUN_STEP = "{PYTHON:q} -P -m tepi.steps {rule} {wildcards.key} {threads}"


def upstream(wildcards):
    job = JOBS[wildcards.key] if "key" in wildcards.keys() else PLAN.jobs[wildcards.subject]["findings"]
    return [str(path) for path in job.upstream.values()]


def threads_for(step):
    keys = {job.key for name in PLAN.runnable for job in PLAN.jobs[name].values() if job.step == step}
    return needs.threads(step, workflow.cores, len(keys))


workdir: PLAN.out


wildcard_constraints:
    key="[0-9a-f]{16}",
    subject="[^/]+",


onstart:
    folder.prepare(PLAN)


onerror:
    folder.write_cohort(PLAN)
