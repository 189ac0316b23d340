"""Finding and sharing a machine's GPUs, with a stand-in for CuPy."""

import os
import subprocess
import sys

import pytest
from running import BIN

from tepi.errors import TepiError
from tepi.parallel.gpu import count_gpus

CUPY = """
import os
from pathlib import Path
from types import SimpleNamespace

Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser().mkdir(parents=True, exist_ok=True)
visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")


def count():
    if visible == [""]:
        raise RuntimeError("cudaErrorNoDevice")
    return len(visible)


def card(index):
    return SimpleNamespace(pci_bus_id=f"0000:0{visible[index]}:00.0", use=lambda: print(visible[index], flush=True))


cuda = SimpleNamespace(Device=card, runtime=SimpleNamespace(getDeviceCount=count))
"""


@pytest.fixture(autouse=True)
def two_cards(tmp_path, monkeypatch):
    (tmp_path / "cupyx/scipy").mkdir(parents=True)
    (tmp_path / "cupy.py").write_text(CUPY)
    (tmp_path / "cupyx/__init__.py").write_text("errstate = None")
    (tmp_path / "cupyx/scipy/linalg.py").write_text("solve_triangular = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CUPY_CACHE_DIR", raising=False)


@pytest.fixture
def start_job():
    """Start a job that holds its card until the test ends, and return the card's number."""
    jobs = []

    def start():
        script = "from tepi.parallel.gpu import open_gpu; open_gpu(); input()"
        jobs.append(subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return int(jobs[-1].stdout.readline())

    start.jobs = jobs
    yield start
    for job in jobs:
        job.kill()
        job.wait()


def test_gpus_are_counted_without_cuda_in_this_process():
    assert count_gpus() == 2
    assert "cupy" not in sys.modules


def test_a_machine_without_a_gpu_or_without_cupy_is_told_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(TepiError, match=r"found no GPU \(cudaErrorNoDevice\)"):
        count_gpus()
    (tmp_path / "cupy.py").write_text("raise ImportError('libcuda is\\nmissing')")
    with pytest.raises(TepiError, match=r"needs CuPy \(libcuda is missing\)"):
        count_gpus()


def test_a_home_that_cannot_be_written_is_no_obstacle(tmp_path, monkeypatch, start_job):
    monkeypatch.setenv("HOME", str(tmp_path / "cupy.py" / "no-folder"))
    assert start_job() == 0


@pytest.mark.slow
def test_jobs_spread_over_the_cards_and_a_killed_one_frees_its_own(start_job, monkeypatch):
    assert [start_job() for _ in range(3)] == [0, 1, 0]
    start_job.jobs[0].kill()
    start_job.jobs[0].wait()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    assert start_job() == 0


@pytest.mark.slow
def test_the_ranks_of_a_job_take_different_cards_though_one_is_busier(start_job, monkeypatch):
    pytest.importorskip("mpi4py")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert [start_job(), start_job()] == [0, 0]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    script = "from tepi.parallel import gpu, ranks; gpu.open_gpu(ranks.join_ranks(2))"
    said = subprocess.check_output([BIN / "mpiexec", "-n", "2", sys.executable, "-c", script], text=True)
    assert sorted("".join(said.split())) == ["0", "1"]
