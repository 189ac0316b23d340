import json
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from running import BIN, started, steps_run, stored, tepi, until

from tepi.errors import StoppedError
from tepi.formats.atomic import write_text
from tepi.gpu_check import filter_block
from tepi.parallel.backend import Backend
from tepi.parallel.checkpoints import Checkpoints
from tepi.workflow import activity

OFTEN = "--checkpoint-s", 0, "--cores", 1
SHORT_SEARCH = "--set", "ensemble.searches=2", "ensemble.rounds=1", "ensemble.draws=100"


def saved(small):
    return {path.name for path in small.out.glob(".work/checkpoints/*/stage*")}


@pytest.mark.parametrize("estimator, kills", [("ukf", 6), ("ensemble", 4)])
def test_a_run_killed_at_random_resumes_to_the_unbroken_result(small, rng, estimator, kills):
    words = small.words(*OFTEN, *SHORT_SEARCH, estimator=estimator)
    assert tepi(*words).returncode == 0
    unbroken = stored(small.out / "one", "potential")
    small.forget_estimates()
    for kill in range(kills):
        before, run = saved(small), started(*words)
        if kill:
            until(lambda before=before: saved(small) - before)
        time.sleep(rng.uniform(0, 0.2 if kill else 3))
        os.killpg(run.pid, signal.SIGKILL)
        assert run.wait() == -signal.SIGKILL
    assert tepi(*words).returncode == 0
    assert "resuming" in small.log()
    np.testing.assert_array_equal(stored(small.out / "one", "potential"), unbroken)
    assert not saved(small)
    assert not list(small.out.rglob(".partial-*"))


def test_sigterm_saves_the_progress_of_every_rank(small, hold):
    pytest.importorskip("petsc4py")
    words = small.words("--ranks", 2, estimator="ukf")
    run = started(*words)
    until(lambda: "filtering" in small.log())
    run.terminate()
    assert "same command carries on" in run.communicate()[0]
    assert len(saved(small)) == 2
    hold.unlink()
    assert tepi(*words).returncode == 0
    assert "resuming stage0-cpu after" in small.log()


def test_jobs_that_outlive_their_controller_are_not_started_twice(small):
    run = started(*small.words())
    until(small.out.joinpath("logs/estimate").exists)
    run.kill()
    run.wait()
    again = tepi(*small.words())
    assert again.returncode == 0, again.stderr
    assert "Waiting for what an earlier run left going" in again.stdout
    assert steps_run(again) == []


def test_nothing_else_may_start_beside_a_live_run(small):
    run = started(*small.words())
    until(small.out.joinpath("logs/estimate").exists)
    os.killpg(run.pid, signal.SIGSTOP)
    try:
        plain, second, status = small.snakemake(), small.run(), tepi("status", small.out)
    finally:
        os.killpg(run.pid, signal.SIGCONT)
    assert (plain.returncode, second.returncode) == (1, 1)
    assert "cannot be locked" in plain.stdout
    assert "Another run is working" in second.stderr
    assert re.search("one: (running at estimate|waiting)", status.stdout)
    assert run.wait() == 0


@pytest.mark.parametrize("silent_s, released", [(0, False), (600, True)])
def test_the_lock_of_a_controller_on_another_machine_lasts_while_it_shows_life(tmp_path, silent_s, released):
    (locks := tmp_path / ".snakemake/locks").mkdir(parents=True)
    write_text(record := tmp_path / activity.STATE / "alive/elsewhere-7", json.dumps(["run", "elsewhere", 7, 0]))
    os.utime(record, (time.time() - silent_s,) * 2)
    activity.release_stale_lock(tmp_path)
    assert locks.exists() != released


def test_a_damaged_checkpoint_or_another_jobs_is_passed_over(tmp_path):
    def filtered(key, stop=False):
        checkpoints = Checkpoints(tmp_path, key, 1e9)
        checkpoints.asked_to_stop = stop
        return filter_block(Backend(checkpoints=checkpoints), "rrsr", "float64", 200, 5).mean

    expected = filter_block(Backend(), "rrsr", "float64", 200, 5).mean
    with pytest.raises(StoppedError):
        filtered("own", stop=True)
    [path] = tmp_path.iterdir()
    state, whole = Checkpoints(tmp_path, "own").load(path.name), path.read_bytes()
    state[0][0] += 0.5
    Checkpoints(tmp_path, "other").save(path.name, state)
    for content in (path.read_bytes(), whole[:-9], whole[:900] + bytes([whole[900] ^ 64]) + whole[901:], b""):
        for old in tmp_path.iterdir():
            old.unlink()
        path.write_bytes(content)
        assert Checkpoints(tmp_path, "own").load(path.name) is None
        np.testing.assert_array_equal(filtered("own"), expected)


def test_a_checkpoint_cannot_run_code(tmp_path):
    Checkpoints(tmp_path, "key").save("stage0", os.system)
    with pytest.raises(Exception, match="may not hold"):
        Checkpoints(tmp_path, "key").load("stage0")


def test_a_full_disk_is_named_and_spoils_nothing(small, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("mounting a small disk needs root")
    shutil.rmtree(small.out)
    small.out.mkdir()
    kilobytes = sum(path.stat().st_size + 4096 for path in small.built.rglob("*")) // 1024 + 100
    script = (
        'mount -t tmpfs -o size=$1k none "$2"; cp -a "$3/." "$2"; out=$2; kept=$4; shift 4; "$@"; cp -a "$out" "$kept"'
    )
    arguments = (
        kilobytes,
        small.out,
        small.built,
        tmp_path / "kept",
        BIN / "tepi",
        *small.words("--set", "filter.rank=8"),
    )
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *map(str, arguments)], capture_output=True)
    assert b"The disk is full" in done.stderr
    assert b"Traceback" not in done.stderr
    assert (tmp_path / "kept/one/posterior.h5.outdated").read_bytes() == (small.built / "one/posterior.h5").read_bytes()
    assert not (tmp_path / "kept/one/posterior.h5").exists()
