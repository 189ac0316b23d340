"""What each job costs, and so what it asks of the machine. docs/cluster.md says what this rests on."""

from typing import Any

import psutil

from tepi.errors import InputError
from tepi.estimators import estimator_for
from tepi.steps.machine import Machine
from tepi.steps.plan import Job, Plan

BASE_MEMORY_MB, BASE_RUNTIME_MIN = 1200, 10
REPORT_MB = 11
USUAL_BEAT_MS, USUAL_GRID_NODES = 450, 12_000
GEOMETRY_CORE_S = {"anatomy": 15, "transfer": 9, "model": 40}
# Room for a slower core, a longer beat, and a second search on an uneven heart.
RUNTIME_MARGIN = 5
THREADED = "transfer", "model", "estimate"
MB_PER_GRID_NODE = {"anatomy": 0.012, "transfer": 0.012, "model": 0.02, "estimate": 0.006}


def core_seconds(job: Job) -> float:
    settings, fineness = job.settings, _grid_nodes(job) / USUAL_GRID_NODES
    if job.step != "estimate":
        return (
            3 + 5 * (job.step == "findings" and settings.findings.reports) + GEOMETRY_CORE_S.get(job.step, 0) * fineness
        )
    return estimator_for(settings).cost(settings).core_s


def memory_mb(job: Job, ranks: int = 1) -> int:
    """For each rank."""
    if job.step in ("estimate", "findings"):
        own_mb = estimator_for(job.settings).cost(job.settings, ranks).memory_mb
    else:
        own_mb = MB_PER_GRID_NODE.get(job.step, 0) * _grid_nodes(job) * 4
    return round(BASE_MEMORY_MB + own_mb)


def require_memory(needed_mb: float) -> None:
    if needed_mb > (total_mb := psutil.virtual_memory().total / 1e6):
        raise InputError(
            f"A job needs about {needed_mb / 1000:.0f} GB of memory, and this machine has {total_mb / 1000:.0f} GB. "
            "Lower --points, take --estimator rrsr for ukf, or spread it over a cluster's nodes with --ranks."
        )


def disk_mb(job: Job, plan: Plan) -> float:
    """What stays on disk."""
    settings = job.settings
    potential_mb = 8e-6 * settings.points * USUAL_BEAT_MS / settings.signals.step_ms
    draws_mb = (estimator_for(settings).cost(settings).disk_mb - potential_mb) / 3
    if job.step == "findings":
        whole_mb = 0.75 * (potential_mb + draws_mb) + REPORT_MB * settings.findings.reports
        return 1.5e-4 * settings.points + whole_mb * (not plan.sweep or plan.sweep.keep_posteriors)
    if job.step == "estimate":
        return 0 if plan.sweep else potential_mb + 3 * draws_mb
    return {"anatomy": 6, "transfer": 18, "model": 25}.get(job.step, 0.5) * _grid_nodes(job) / USUAL_GRID_NODES


def threads(job: Job, machine: Machine, cores: int, rivals: int) -> int:
    """`rivals` are the jobs of the same step. Jobs side by side use cores better than threads do."""
    if job.step not in THREADED:
        return 1
    if machine.slurm:
        usual = estimator_for(job.settings).cost(job.settings).threads
        return (machine.cores or usual) if job.step == "estimate" else 1
    return max(cores // max(rivals, 1), machine.ranks if job.step == "estimate" else 1)


def requests(step: str, plan: Plan) -> dict[str, Any]:
    """A rule's resources for Snakemake. Memory and time double at each new attempt."""
    machine = plan.machine
    ranks, on_gpu = (machine.ranks, machine.device == "gpu") if step == "estimate" else (1, False)

    def memory(wildcards: Any, attempt: int) -> int:
        return memory_mb(plan.by_key[wildcards.key], ranks) * 2 ** (attempt - 1)

    def runtime(wildcards: Any, attempt: int) -> int:
        job = plan.by_key[wildcards.key]
        # Doubling the cores is taken to gain 1.4 times.
        minutes = core_seconds(job) / 60 / (ranks * threads(job, machine, 1, 1)) ** 0.5
        return round(BASE_RUNTIME_MIN + RUNTIME_MARGIN * minutes) * 2 ** (attempt - 1)

    def memory_per_cpu(wildcards: Any, attempt: int) -> int:
        return -(-memory(wildcards, attempt) // threads(plan.by_key[wildcards.key], machine, 1, 1))

    asked: dict[str, Any] = {
        "runtime": runtime,
        "mem_mb": lambda wildcards, attempt: ranks * memory(wildcards, attempt),
    }
    if machine.slurm:
        # The warning before the time limit lets a job save its progress.
        asked |= {"slurm_extra": "--signal=TERM@60", "slurm_partition": machine.partition}
        asked |= {"slurm_account": machine.account}
        asked |= {"mpi": "launcher", "tasks": ranks, "mem_mb_per_cpu": memory_per_cpu} if ranks > 1 else {}
        asked |= {"gpu": ranks, "tasks_per_gpu": 1} if on_gpu else {}
    return {name: value for name, value in asked.items() if value is not None}


def _grid_nodes(job: Job) -> int:
    return max(job.settings.anatomy.grid_nodes, 2 * job.settings.points)
