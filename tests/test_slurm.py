"""A real Slurm, with two virtual nodes on this machine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from running import BIN, share_within_1_ms, started, stored, table, until, write_sheet


class Cluster:
    def __init__(self, pid, folder):
        self.enter = "nsenter", "--target", pid, "--net", "--mount", "env", f"SLURM_CONF={folder}/slurm.conf"

    def run(self, *command):
        return subprocess.run([*self.enter, *map(str, command)], capture_output=True, text=True)

    def jobs(self, out):
        """Every job that worked in this folder, as Slurm describes it."""
        return [
            job
            for job in self.run("scontrol", "--oneliner", "show", "job").stdout.splitlines()
            if f"WorkDir={out} " in job
        ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("slurmd") or os.geteuid():
        pytest.skip("starting a cluster needs root, and Debian's slurm-wlm and munge")
    folder = tmp_path_factory.mktemp("slurm")
    daemons = subprocess.Popen([Path(__file__).parents[1] / ".ci/slurm", folder])
    try:
        yield Cluster(until(lambda: (folder / "pid").exists() and (folder / "pid").read_text().strip(), 60), folder)
    finally:
        daemons.terminate()
        daemons.wait()


def test_a_submitted_controller_runs_a_cohort_with_no_home_and_its_own_configuration(cluster, small, tmp_path):
    write_sheet(small.sheet, [small.row, small.row | {"subject": "two words", "end_ms": 160}])
    words = small.words("--profile", "slurm", "--partition", "other")
    submitted = cluster.run("env", "--chdir", tmp_path, "HOME=/proc/none", BIN / "tepi-submit", *words)
    assert submitted.returncode == 0, submitted.stderr
    until(lambda: not cluster.run("squeue", "--all", "--noheader").stdout)
    assert "Results:" in (log := next(tmp_path.glob("tepi-*.log")).read_text()), log
    assert [row["status"] for row in table(small.out / "cohort.tsv").values()] == ["done"] * 2
    assert [re.search(r"Partition=(\w+)", job)[1] for job in cluster.jobs(small.out)] == ["other"] * 2
    assert [re.search(r"Partition=(\w+)", job)[1] for job in cluster.jobs(tmp_path)] == ["main"]
    assert share_within_1_ms(stored(small.out / "one"), stored(small.built / "one")) >= 0.99


def test_a_petsc_job_survives_being_cancelled_and_losing_its_controller(cluster, small, hold):
    pytest.importorskip("petsc4py")
    words = small.words("--profile", "slurm", "--ranks", 2, "--cores", 1, "--checkpoint-s", 0, estimator="ukf")
    controller = started(*words, before=cluster.enter)
    until(lambda: len(list(small.out.glob(".work/checkpoints/*/stage*rank1*"))) and "filtering" in small.log())
    before = cluster.jobs(small.out)
    assert cluster.run("scancel", re.search(r"JobId=(\d+)", before[-1])[1]).returncode == 0
    until(lambda: len(cluster.jobs(small.out)) > len(before))
    os.killpg(controller.pid, 9)
    controller.wait()
    assert re.search(
        r"one: (running|queued) at estimate, Slurm job \d+", cluster.run(BIN / "tepi", "status", small.out).stdout
    )
    again = started(*words, before=cluster.enter)
    assert "Waiting for what an earlier run left going" in again.stdout.readline()
    hold.unlink()
    said = again.communicate()[0]
    assert again.returncode == 0, said
    assert "resuming stage0-cpu after" in small.log()
    first, second = cluster.jobs(small.out)[len(before) - 1 :][:2]
    assert "JobState=CANCELLED" in first
    assert "NumTasks=2" in second
    assert int(re.search(r"MinMemoryCPU=(\d+)M", second)[1]) == 2 * int(re.search(r"MinMemoryCPU=(\d+)M", first)[1])


def test_mpiexec_starts_its_ranks_on_every_node_of_the_job(cluster, small, tmp_path):
    spy = tmp_path / "spy"
    spy.write_text(f'#!/bin/sh\necho "$SLURMD_NODENAME" >> {tmp_path}/nodes\nexec "$@"\n')
    launcher = tmp_path / "launch"
    launcher.write_text(f'#!/bin/sh\nranks=$2; shift 2\nexec {BIN}/mpiexec -n $ranks sh {spy} "$@"\n')
    # Each virtual node has three CPUs, so it holds only one rank of two.
    words = small.words("--profile", "slurm", "--ranks", 2, "--cores", 2, "--launcher", f"sh {launcher}")
    done = cluster.run(BIN / "tepi", *words)
    assert done.returncode == 0, done.stderr
    assert set((tmp_path / "nodes").read_text().split()) == {"node1", "node2"}


def test_a_gpu_job_gets_the_resource_and_does_not_fall_back_to_the_cpu(cluster, small):
    controller = started(
        *small.words("--profile", "slurm-gpu"), before=("env", "CUDA_VISIBLE_DEVICES=", *cluster.enter)
    )
    failure = until(lambda: list(small.out.glob("logs/estimate/*.failed")))
    controller.terminate()
    controller.wait()
    assert "--device gpu" in failure[0].read_text()
    assert re.search(r"NodeList=node2 .*TresPerJob=gres:gpu:1", cluster.jobs(small.out)[0])
