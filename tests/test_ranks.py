import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import BIN, share_within_1_ms, stored, table, tepi

SHORT_SEARCH = "--set", "ensemble.searches=2", "ensemble.rounds=1", "ensemble.draws=100", "joint.centres=64"


@pytest.fixture(autouse=True)
def petsc():
    pytest.importorskip("petsc4py")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3])
def test_twenty_steps_agree_to_1e_8(ranks, monkeypatch):
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MPIR_CVAR_CH4_PROGRESS_THROTTLE"):
        monkeypatch.setenv(name, "1")
    script = Path(__file__).with_name("on_ranks.py")
    subprocess.run([BIN / "mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", script], check=True)


@pytest.mark.parametrize("estimator", ["rrsr", "ukf", "dual", "ensemble", "joint"])
def test_a_beat_is_the_same_on_any_number_of_ranks(small, estimator):
    def activation_ms(ranks):
        small.forget_estimates()
        done = small.run("--ranks", ranks, "--cores", 1, *SHORT_SEARCH, estimator=estimator)
        assert done.returncode == 0, done.stderr
        return stored(small.out / "one")

    alone, *shared = map(activation_ms, (1, 2, 3))
    assert np.isfinite(alone).mean() > 0.9
    assert min(share_within_1_ms(alone, other) for other in shared) >= 0.99


def test_a_launcher_that_starts_lone_ranks_is_caught(small):
    done = small.run("--ranks", 2, "--launcher", """sh -c 'shift; "$@" & "$@"; wait'""")
    assert "was to start 2 ranks" in done.stderr


def test_an_error_on_one_rank_ends_all_with_one_message(small, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nif os.environ.get('PMI_RANK') == '1':\n"
        "    from tepi.filtering.reduced_rank import ReducedRankFilter\n"
        "    ReducedRankFilter.predict = lambda *_: 1 / 0\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    done = tepi(*small.words("--ranks", 2))
    [line] = done.stderr.splitlines()
    assert "ZeroDivisionError" in line
    assert table(small.out / "cohort.tsv")["one"]["status"] == "failed"
