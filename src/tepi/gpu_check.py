"""Check a GPU against the CPU, and time it: `tepi gpu`, or `python -m tepi.gpu_check`.

The problems are blocks of tissue, so that this needs only NumPy, SciPy, Numba, h5py and CuPy.
"""

import itertools
import sys
import time
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.arrays import Array
from tepi.eikonal import kernels as kernel
from tepi.eikonal.devices import kernels_on
from tepi.eikonal.relaxation import Relaxation
from tepi.errors import TepiError
from tepi.filtering.loop import Noise, SigmaPointFilter, StateSpace, Track, run_filter
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.kalman.aliev_panfilov import AlievPanfilov, Kinetics
from tepi.kalman.dual import DualFilter, Schedule
from tepi.kalman.full_rank import FullRankFilter
from tepi.parallel.backend import Backend
from tepi.parallel.device import CPU, Device
from tepi.parallel.gpu import Gpu, open_gpu

PAPERS_POINTS = 2084
LEADS = 120
BEAT_STEPS = 450
TIMED_BEATS = 128
BLOCK_MM = np.array([130.0, 100, 14])
KINETICS = Kinetics(k=8, a=0.15, e=0.01, time_unit_ms=3, stimulus_amplitude=1, stimulus_ms=5)
LIMITS = {
    "ukf float64": 1e-8,
    "rrsr float64": 1e-6,
    "dual float64": 1e-8,
    "ukf float32": 1e-2,
    "rrsr float32": 1e-2,
    "ensemble float32": 1e-2,
    "beat times": 1e-2,
    "beat sources": 1e-3,
    "lead weights": 1e-4,
    "path derivatives": 1e-4,
    "binned products": 1e-4,
    "conductivity derivatives": 1e-3,
}


def block_points_mm(count: int) -> Array:
    return np.random.default_rng(0).uniform(size=(count, 3)) * BLOCK_MM * (count / PAPERS_POINTS) ** (1 / 3)


def block_problem(count: int, steps: int, device: Device) -> tuple[AlievPanfilov, Array, Array]:
    """Return a model of a wave, a transfer matrix, and the signals of a wave that starts a little later."""
    points_mm = block_points_mm(count)
    rng = np.random.default_rng(1)
    nearest = KDTree(points_mm).query(points_mm, 12)[1][:, 1:]
    links = sparse.csr_array((np.full(nearest.size, 0.06), nearest.ravel(), 11 * np.arange(count + 1)), (count, count))
    coupling = sparse.csr_array(links + links.T)
    start_ms = np.where(points_mm[:, 0] < 12, 0, np.inf)
    electrodes_mm = rng.uniform(size=(LEADS, 3)) * points_mm.max(axis=0) + [0, 0, 30]
    transfer = 300 / (cdist(electrodes_mm, points_mm, "sqeuclidean") + 100)
    transfer -= transfer.mean(axis=1, keepdims=True)
    signals = AlievPanfilov(coupling, start_ms + 2, 1.0, KINETICS).run(steps) @ transfer.T
    return AlievPanfilov(coupling, start_ms, 1.0, KINETICS, device), transfer, signals


def _full_rank(space: StateSpace) -> SigmaPointFilter:
    return FullRankFilter(space)


def _reduced_rank(space: StateSpace) -> SigmaPointFilter:
    return ReducedRankFilter(space, smooth_basis(block_points_mm(space.transfer.shape[1]), 48))


def _dual(space: StateSpace) -> SigmaPointFilter:
    thresholds = np.full(space.transfer.shape[1], KINETICS.a)
    return DualFilter(FullRankFilter(space), "excitability", thresholds, 0.04, None, Schedule(5, 0.5, 1e-6))


FILTERS = {"ukf": _full_rank, "rrsr": _reduced_rank, "dual": _dual}


def filter_block(backend: Backend, kind: str, precision: str, count: int, steps: int) -> Track:
    """Track the block's wave with one of FILTERS."""
    model, transfer, signals = block_problem(count, steps, backend.device)
    space = StateSpace(model, transfer.astype(precision), 1e-4, 1.0, 0.05, (0, 1), 0.1, backend)
    return run_filter(FILTERS[kind](space), signals, Noise(1e-3, 1.0), 1.0)


def deviation_block(backend: Backend, count: int, steps: int) -> Track:
    """Track what the model's wave misses, in single precision, as the default estimator's closing filter does."""
    model, transfer, signals = block_problem(count, steps, CPU)
    beat = model.run(steps)
    dynamics = Relaxation(beat, np.full(steps, 0.9), backend.device)
    space = StateSpace(dynamics, transfer.astype(np.float32), 1e-4, 1.0, backend=backend)
    return run_filter(_reduced_rank(space), signals - beat @ transfer.T, Noise(1e-3, 1.0), 1.0)


def block_beats(count: int, beats: int, leads: int = 48) -> tuple[Any, ...]:
    """Return arguments for `simulate_beats`, with uneven speeds and a scar."""
    points_mm = block_points_mm(count)
    rng = np.random.default_rng(2)
    targets = KDTree(points_mm).query(points_mm, kernel.LINKS + 1)[1][:, 1:].astype(np.uint32)
    offsets_mm = points_mm[targets] - points_mm[:, None]
    in_fast_layer = points_mm[targets, 2] < 3
    paths = np.stack([offsets_mm[..., 0], offsets_mm[..., 1], np.linalg.norm(offsets_mm, axis=2), in_fast_layer], 1)
    fields = rng.uniform(0.6, 1, (beats, kernel.FIELD_COUNT, count))
    fields[:, kernel.START] = np.where(rng.random((beats, count)) < 5 / count, rng.normal(0, 3, count), np.inf)
    fields[:, kernel.START, 0] = -2
    fields[:, kernel.RECOVERY] = rng.uniform(200, 300, (beats, count))
    fields[:, kernel.TURN_SIN] = np.sqrt(1 - fields[:, kernel.TURN_COS] ** 2)
    fields[:, kernel.SHARE, points_mm[:, 1] > points_mm[:, 1].mean() / 2] = 1

    def noise(*shape: int) -> Array:
        return rng.normal(size=shape).astype(np.float32)

    starts = (4 * np.arange(count + 1)).astype(np.uint32)
    ring = np.sort((np.arange(count)[:, None] + [-7, -1, 1, 7]) % count).astype(np.uint32)
    conductor = kernel.conductor_of(noise(count, 3, leads), starts, ring.ravel(), noise(4 * count, 3))
    scalars = np.tile(np.array([1.5, 2.7, 0.4], np.float32), (beats, 1))
    bins = np.array([[-30, 2], [-30, 6]], np.float32)
    tissue = targets, paths.astype(np.float32), noise(count, leads), noise(count, 3, 3), conductor
    return *tissue, fields.astype(np.float32), scalars, bins, 160


def on(device: Device, value: Any) -> Any:
    """Put an array, or each one in a nest of tuples, on the device."""
    if isinstance(value, tuple):
        return tuple(on(device, part) for part in value)
    return device.put(value) if isinstance(value, np.ndarray) else value


def block_derivatives(device: Device, beats: tuple[Any, ...]) -> dict[str, Array]:
    """Run each kernel of the derivatives, about the first of these beats as the CPU simulates it."""
    _, _, weights, tensors, conductor, (own, *_), _, bins, bin_count = beats
    times, via, _ = (part[0] for part in kernel.simulate_beats(*beats))
    rng, kernels = np.random.default_rng(3), kernels_on(device)
    columns, basis, responses = (
        rng.standard_normal(shape, np.float32) for shape in ((len(via), 16), (len(via), 5), (3, 20, bin_count))
    )
    added, carried = device.put(weights.copy()), device.put(columns.copy())
    kernels.add_weights(added, *on(device, (conductor, tensors, own[kernel.SHARE] - 1)))
    groups = np.array([0, 0, 1, 2, 2], np.uint8)
    kernels.carry_along_paths(carried, *on(device, (times[0], via // kernel.LINKS, columns, basis, groups)))
    node_bins = rng.integers(bin_count, size=len(via), dtype=np.int16)
    found = {
        "lead weights": added,
        "path derivatives": carried,
        "binned products": kernels.binned_products(*on(device, (node_bins, weights, basis, responses[0]))),
        "conductivity derivatives": kernels.conductivity_changes(
            *on(device, (conductor, tensors, basis, times, own, bins, responses))
        ),
    }
    return {name: device.get(values) for name, values in found.items()}


def differences(gpu: Gpu, count: int, nodes: int) -> dict[str, float]:
    """Return the largest difference from the CPU, for each of LIMITS."""

    def between(here: Track, there: Track) -> float:
        return float(np.abs([here.mean - there.mean, here.sd - there.sd]).max())

    found = {}
    for kind, precision in itertools.product(FILTERS, ("float64", "float32")):
        name = f"{kind} {precision}"
        if name in LIMITS:
            found[name] = between(
                filter_block(Backend(CPU), kind, precision, count, 20),
                filter_block(Backend(gpu), kind, precision, count, 20),
            )
    found["ensemble float32"] = between(
        deviation_block(Backend(CPU), count, 20), deviation_block(Backend(gpu), count, 20)
    )
    beats = block_beats(nodes, 3)
    cpu_times, _, cpu_sources = kernel.simulate_beats(*beats)
    gpu_times, _, gpu_sources = map(gpu.get, kernels_on(gpu).simulate_beats(*on(gpu, beats)))
    found["beat times"] = float(np.abs(cpu_times - gpu_times).max())
    here = block_derivatives(CPU, beats) | {"beat sources": cpu_sources}
    for name, there in (block_derivatives(gpu, beats) | {"beat sources": gpu_sources}).items():
        found[name] = float(np.abs(there - here[name]).max() / np.abs(here[name]).max())
    return found


def _print_times(device: Device, steps: int) -> None:
    beats = on(device, block_beats(12_000, TIMED_BEATS))
    # The first steps pay for compilation.
    filter_block(Backend(device), "ukf", "float32", PAPERS_POINTS, 2)
    started = time.perf_counter()
    filter_block(Backend(device), "ukf", "float32", PAPERS_POINTS, steps)
    filter_s = (time.perf_counter() - started) * BEAT_STEPS / steps
    started = time.perf_counter()
    device.get(kernels_on(device).simulate_beats(*beats)[2])
    beat_ms = 1000 * (time.perf_counter() - started) / TIMED_BEATS
    timed = f"from {steps} steps" if steps < BEAT_STEPS else f"all {steps} steps"
    print(f"{device.name}: ukf at {PAPERS_POINTS} points {filter_s:.1f} s ({timed}); an eikonal beat {beat_ms:.2f} ms")


def main() -> int:
    gpu = open_gpu()
    found = differences(gpu, 600, 12_000)
    for name, difference in found.items():
        print(f"{name:24} differs from the CPU by {difference:.1e}; the limit is {LIMITS[name]:.0e}")
    _print_times(CPU, 20)
    _print_times(gpu, BEAT_STEPS)
    agreed = all(difference <= LIMITS[name] for name, difference in found.items())
    print("The GPU agrees with the CPU." if agreed else "The GPU does NOT agree with the CPU. Do not use --device gpu.")
    return int(not agreed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TepiError as error:
        sys.exit(str(error))
