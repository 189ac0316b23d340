"""What each job costs, and so what it asks of the machine. docs/cluster.md says what this rests on."""

from typing import Any

from tepi.estimators import Cost, estimator_for
from tepi.parallel.machine import Machine
from tepi.workflow.study import Job

BASE_MEMORY_MB, BASE_RUNTIME_MIN = 350, 10
# Room for a large mesh or a long recording, whose size is not known until it is read.
SPARE_MEMORY_MB = 1200
# Room for a slower core, a longer beat and a second search.
RUNTIME_MARGIN = 5
USUAL_GRID_NODES = 12_000
GEOMETRY_COSTS = {"anatomy": Cost(8, 150, 8, 1), "transfer": Cost(2, 100, 6, 1), "model": Cost(22, 350, 35, 1)}
MB_PER_MB_OF_SIGNALS = 8


def cost(job: Job, machine: Machine) -> Cost:
    if job.step in GEOMETRY_COSTS:
        usual = GEOMETRY_COSTS[job.step]
        fineness = max(job.settings.anatomy.grid_nodes, 2 * job.settings.points) / USUAL_GRID_NODES
        return Cost(fineness * usual.core_s, fineness * usual.memory_mb, fineness * usual.disk_mb, 1)
    if job.step == "signals":
        size_mb = sum(path.stat().st_size for path in job.subject.files("signals").values() if path.exists()) / 1e6
        return Cost(0.3 + size_mb / 10, MB_PER_MB_OF_SIGNALS * size_mb, 0.5, 1)
    estimator = estimator_for(job.settings)
    fit = estimator.cost(job.settings, machine.ranks)
    if job.step == "estimate":
        beats = sum(own.step == "signals" for own in job.upstream.values())
        share = 1 if job.subject.electrodes or job.subject.heart else estimator.ecg_alone_share
        return Cost(share * beats * fit.core_s, beats * fit.memory_mb, beats * fit.disk_mb, fit.threads)
    return Cost(3 if job.step == "report" else 1, 3 * fit.disk_mb, 6, 1)


def threads(job: Job, machine: Machine, cores: int, rivals: int) -> int:
    """`rivals` counts the jobs of the same step, since jobs side by side use cores better than threads do."""
    if machine.slurm:
        return (machine.cores or cost(job, machine).threads) if job.step == "estimate" else 1
    return max(cores // max(rivals, 1), machine.ranks_for(job.step))


def requests(job: Job, machine: Machine, attempt: int = 1) -> dict[str, Any]:
    """Give the job's resources. Memory and time double at each new attempt."""
    own, growth = cost(job, machine), 2 ** (attempt - 1)
    ranks = machine.ranks_for(job.step)
    cpus, rank_mb = threads(job, machine, 1, 1), round(BASE_MEMORY_MB + SPARE_MEMORY_MB + own.memory_mb) * growth
    # Doubling the cores is taken to gain 1.4 times.
    minutes = round(BASE_RUNTIME_MIN + RUNTIME_MARGIN * own.core_s / 60 / (ranks * cpus) ** 0.5) * growth
    return {"runtime": minutes, "mem_mb": ranks * rank_mb, "mem_mb_per_cpu": -(-rank_mb // cpus), "attempt": attempt}
