"""How the controller follows its jobs, against a stand-in for squeue."""

import asyncio
import logging
from types import SimpleNamespace

import pytest

from tepi.parallel.machine import Machine
from tepi.parallel.slurm_executor import Executor

FAILS = None


class Watched(Executor):
    def __init__(self):
        self._last_states, self.ends, self.run_uuid, self.logger = {}, [], "run", logging.getLogger()
        self.workflow = SimpleNamespace(executor_settings=SimpleNamespace(init_seconds_before_status_checks=1))
        self.next_seconds_between_status_checks = 1

    def report_job_success(self, job):
        self.ends.append("ended")

    def report_job_error(self, job, **_):
        self.ends.append("failed")


@pytest.mark.parametrize(
    "answers, ends",
    [
        ([FAILS] * 12 + ["7|RUNNING", "7|COMPLETED"], ["ended"]),
        (["7|RUNNING", "7|PREEMPTED", "7|PREEMPTED"], ["failed"]),
        (["7|PREEMPTED", "7|PENDING", "7|RUNNING"], []),
        (["7|RUNNING", "", ""], ["ended"]),
        (["", "7|RUNNING", FAILS, "7|TIMEOUT"], ["failed"]),
    ],
)
def test_a_job_is_followed_until_it_ends_and_no_longer(tmp_path, monkeypatch, answers, ends):
    monkeypatch.setenv("PATH", str(tmp_path))
    executor, jobs = Watched(), [SimpleNamespace(external_jobid="7", aux={"slurm_logfile": "log"})]

    async def still_active():
        return [job async for job in executor.check_active_jobs(jobs)]

    for answer in answers:
        assert jobs
        # Without --all, this job's hidden partition would not be listed.
        script = "exit 1" if answer is FAILS else f'case "$*" in *--all*) echo "{answer}";; esac'
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)
        jobs = asyncio.run(still_active())
    assert (executor.ends, len(jobs)) == (ends, 1 - len(ends))


def test_only_an_estimate_goes_to_the_gpu_partition():
    machine = Machine(slurm=True, device="gpu", partition="cards")
    assert machine.slurm_resources(is_estimate=True) == {"slurm_partition": "cards", "gpu": 1, "tasks_per_gpu": 1}
    assert machine.slurm_resources(is_estimate=False) == {}
    assert Machine(slurm=True, partition="short").slurm_resources(is_estimate=False) == {"slurm_partition": "short"}
