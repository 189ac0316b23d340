"""Check a GPU against the CPU, and time it: `tepi gpu`, or `python -m tepi.gpu_check`.

The problems are blocks of tissue, so that this needs only NumPy, SciPy, Numba, h5py and CuPy.
"""

import sys
import time
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.arrays import Array
from tepi.errors import TepiError
from tepi.estimate.dual import DualFilter, Schedule
from tepi.estimate.filtering import Noise, SigmaPointFilter, StateSpace, Track, run_filter
from tepi.estimate.full_rank import FullRankFilter
from tepi.estimate.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.models.aliev_panfilov import AlievPanfilov, Kinetics
from tepi.parallel import whole_beat as kernel
from tepi.parallel.backend import Backend
from tepi.parallel.device import CPU, Device
from tepi.parallel.gpu import open_gpu

PAPERS_POINTS, LEADS, BEAT_STEPS = 2084, 120, 450
BLOCK_MM = np.array([130.0, 100, 14])
KINETICS = Kinetics(k=8, a=0.15, e=0.01, time_unit_ms=3, stimulus_amplitude=1, stimulus_ms=5)
LIMITS = {
    "ukf float64": 1e-8,
    "rrsr float64": 1e-6,
    "dual float64": 1e-8,
    "ukf float32": 1e-2,
    "beat times": 1e-2,
    "beat sources": 1e-3,
}


def block_points_mm(count: int) -> Array:
    return np.random.default_rng(0).uniform(size=(count, 3)) * BLOCK_MM * (count / PAPERS_POINTS) ** (1 / 3)


def filter_block(backend: Backend, estimator: str, precision: str, count: int, steps: int) -> Track:
    """Track a wave that starts a little later than the filter's model says."""
    points_mm, rng = block_points_mm(count), np.random.default_rng(1)
    nearest = KDTree(points_mm).query(points_mm, 12)[1][:, 1:]
    links = sparse.csr_array((np.full(nearest.size, 0.06), nearest.ravel(), 11 * np.arange(count + 1)), (count, count))
    coupling, start_ms = sparse.csr_array(links + links.T), np.where(points_mm[:, 0] < 12, 0, np.inf)
    electrodes_mm = rng.uniform(size=(LEADS, 3)) * points_mm.max(axis=0) + [0, 0, 30]
    transfer = 300 / (cdist(electrodes_mm, points_mm, "sqeuclidean") + 100)
    transfer -= transfer.mean(axis=1, keepdims=True)
    signals = AlievPanfilov(coupling, start_ms + 2, 1.0, KINETICS).run(steps) @ transfer.T
    model = AlievPanfilov(coupling, start_ms, 1.0, KINETICS, backend.device)
    space = StateSpace(model, transfer.astype(precision), 1e-4, 1.0, 0.05, (0, 1), 0.1, backend)
    tracker: SigmaPointFilter
    tracker = ReducedRankFilter(space, smooth_basis(points_mm, 48)) if estimator == "rrsr" else FullRankFilter(space)
    if estimator == "dual":
        tracker = DualFilter(tracker, "excitability", np.full(count, KINETICS.a), 0.04, None, Schedule(5, 0.5, 1e-6))
    return run_filter(tracker, signals, Noise(1e-3, 1.0), 1.0)


def block_beats(count: int, members: int, leads: int = 48) -> tuple[Any, ...]:
    """Arguments for `simulate_beats`, with uneven speeds and a scar."""
    points_mm, rng = block_points_mm(count), np.random.default_rng(2)
    targets = KDTree(points_mm).query(points_mm, kernel.LINKS + 1)[1][:, 1:].astype(np.uint32)
    offsets_mm, in_lining = points_mm[targets] - points_mm[:, None], points_mm[targets, 2] < 3
    paths = np.stack([offsets_mm[..., 0], offsets_mm[..., 1], np.linalg.norm(offsets_mm, axis=2), in_lining], 1)
    fields = rng.uniform(0.6, 1, (members, kernel.FIELD_COUNT, count))
    fields[:, kernel.START] = np.where(rng.random((members, count)) < 5 / count, rng.normal(0, 3, count), np.inf)
    fields[:, kernel.START, 0], fields[:, kernel.RECOVERY] = -2, rng.uniform(200, 300, (members, count))
    fields[:, kernel.TURN_SIN] = np.sqrt(1 - fields[:, kernel.TURN_COS] ** 2)
    fields[:, kernel.SHARE, points_mm[:, 1] > points_mm[:, 1].mean() / 2] = 1

    def noise(*shape: int) -> Array:
        return rng.normal(size=shape).astype(np.float32)

    starts = (4 * np.arange(count + 1)).astype(np.uint32)
    conductor = noise(count, 3, leads), starts, targets[:, :4].ravel(), noise(4 * count, 3)
    scalars, bins = (
        np.tile(np.array([1.5, 2.7, 0.4], np.float32), (members, 1)),
        np.array([[-30, 2], [-30, 6]], np.float32),
    )
    tissue = targets, paths.astype(np.float32), noise(count, leads), noise(count, 3, 3), conductor
    return *tissue, fields.astype(np.float32), scalars, bins, 160


def differences(device: Device, count: int, nodes: int) -> dict[str, float]:
    """The largest difference from the CPU, for each of LIMITS."""
    found = {}
    for name in (name for name in LIMITS if "float" in name):
        estimator, precision = name.split()
        here, there = (filter_block(Backend(own), estimator, precision, count, 20) for own in (CPU, device))
        found[name] = float(max(np.abs(here.mean - there.mean).max(), np.abs(here.sd - there.sd).max()))
    (times, _, binned), (other_times, _, other) = (own.simulate_beats(*block_beats(nodes, 3)) for own in (CPU, device))
    found["beat times"] = float(np.abs(times - other_times).max())
    return found | {"beat sources": float(np.abs(binned - other).max() / np.abs(binned).max())}


def main() -> int:
    found = differences(gpu := open_gpu(), 600, 12_000)
    for name, difference in found.items():
        print(f"{name:13} differs from the CPU by {difference:.1e}; the limit is {LIMITS[name]:.0e}")
    beats = block_beats(12_000, 128)
    for device, steps in ((CPU, 20), (gpu, BEAT_STEPS)):
        filter_block(Backend(device), "ukf", "float32", PAPERS_POINTS, 2)
        started = time.perf_counter()
        filter_block(Backend(device), "ukf", "float32", PAPERS_POINTS, steps)
        filtered = time.perf_counter()
        device.simulate_beats(*beats)
        beat_s, whole_ms = (filtered - started) * BEAT_STEPS / steps, 1000 * (time.perf_counter() - filtered) / 128
        timed = f"from {steps} steps" if steps < BEAT_STEPS else f"all {steps} steps"
        print(f"{device.name}: ukf at {PAPERS_POINTS} points {beat_s:.1f} s ({timed}); a whole beat {whole_ms:.2f} ms")
    agreed = all(difference <= LIMITS[name] for name, difference in found.items())
    print("The GPU agrees with the CPU." if agreed else "The GPU does NOT agree with the CPU. Do not use --device gpu.")
    return int(not agreed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TepiError as error:
        sys.exit(str(error))
