"""The GPU's code, without a GPU. `tepi gpu` makes the same comparison on a real one."""

import subprocess
import sys

import numpy as np
import pytest
from emulated_gpu import kernels_in
from running import tepi

from tepi import gpu_check
from tepi.eikonal import gpu_kernels as eikonal_on_gpu
from tepi.eikonal.kernels import simulate_beats
from tepi.errors import EstimationError
from tepi.kalman import gpu_kernels as kalman_on_gpu
from tepi.parallel.gpu import NVRTC_OPTIONS


@pytest.mark.parametrize("architecture", ["sm_70", "sm_90"])
@pytest.mark.parametrize("method, count", [(eikonal_on_gpu, 3), (kalman_on_gpu, 2)])
def test_nvrtc_compiles_every_kernel(method, count, architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    _, program = nvrtc.nvrtcCreateProgram(method.SOURCE.encode(), b"kernels.cu", 0, [], [])
    options = [option.encode() for option in (*NVRTC_OPTIONS, f"--gpu-architecture={architecture}")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcGetProgramLog(program, log := b" " * nvrtc.nvrtcGetProgramLogSize(program)[1])
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    nvrtc.nvrtcGetCUBIN(program, binary := b" " * nvrtc.nvrtcGetCUBINSize(program)[1])
    assert [f".text.{name}".encode() in binary for name in kernels_in(method.SOURCE)] == [True] * count


@pytest.mark.slow
def test_filters_and_eikonal_beats_agree_with_the_cpu(gpu):
    found = gpu_check.differences(gpu, 200, 2000)
    assert set(found) == set(gpu_check.LIMITS)
    assert {name: value for name, value in found.items() if not value <= gpu_check.LIMITS[name]} == {}


def test_eikonal_beats_are_the_same_every_time_and_follow_the_cpus_paths(gpu):
    beats = gpu_check.block_beats(1500, 3)
    kernels = eikonal_on_gpu.GpuKernels(gpu)
    first, second = ([*map(gpu.get, kernels.simulate_beats(*gpu_check.on(gpu, beats)))] for _ in range(2))
    for one, other in zip(first, second):
        np.testing.assert_array_equal(one, other)
    assert np.mean(first[1] == simulate_beats(*beats)[1]) > 0.999


def test_a_failed_factorisation_is_an_error(gpu):
    with pytest.raises(EstimationError, match="no longer positive definite"):
        gpu.cholesky_lower(gpu.put([[1.0, 2.0], [2.0, 1.0]]))


def test_the_check_needs_neither_petsc_nor_snakemake():
    script = "import sys, tepi.gpu_check; print({'petsc4py', 'snakemake', 'pydantic', 'trimesh'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_asking_for_a_missing_gpu_is_an_error(phantoms, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = tepi("run", phantoms / "subjects.tsv", "--out", tmp_path / "out", "--device", "gpu")
    assert done.returncode == 1
    assert "--device gpu" in done.stderr
    assert not (tmp_path / "out").exists()
