"""The eikonal model's kernels on a GPU."""

import math

import numpy as np

from tepi.arrays import Array
from tepi.eikonal import kernels
from tepi.parallel.gpu import THREADS, Gpu, cuda_source

SOURCE = cuda_source(
    "tepi.eikonal", {name: value for name, value in vars(kernels).items() if isinstance(value, int | float)}
)
THREADS_PER_BEAT = 512
# Fixed-point steps in the largest weight. The sum of a million such weights still fits in 63 bits.
FIXED_POINT_STEPS = 2.0**40


def simulate_beats(
    gpu: Gpu,
    targets: Array,
    paths: Array,
    weights: Array,
    tensors: Array,
    conductor: kernels.Conductor,
    fields: Array,
    scalars: Array,
    bins: Array,
    bin_count: int,
) -> tuple[Array, Array, Array]:
    """Do what `kernels.simulate_beats` does. The arguments and the results are the host's arrays."""
    gpu.enter_thread()
    xp = gpu.xp
    beats, _, count = fields.shape
    leads = weights.shape[1]
    fields = gpu.put(fields)

    times = xp.empty((beats, 2, count), np.float32)
    via = xp.empty((beats, count), np.int32)
    best = xp.empty((beats, count), np.uint64)
    waiting = xp.empty((beats, count), np.int32)
    graph = gpu.resident(targets), gpu.resident(paths)
    searching = (beats, count, *graph, fields, gpu.put(scalars), best, waiting, times, via)
    gpu.launch(SOURCE, "arrive", beats, THREADS_PER_BEAT, searching)

    scale = float(FIXED_POINT_STEPS / np.abs(weights).max())
    binned = xp.zeros((beats, kernels.PHASES, bin_count, leads), np.int64)
    tissue = (gpu.put(weights), gpu.put(tensors), *map(gpu.resident, conductor))
    binning = (beats, count, leads, bin_count, *tissue, fields, times, gpu.put(bins), scale, binned)
    gpu.launch(SOURCE, "bin_sources", math.ceil(beats * count * leads / THREADS), THREADS, binning)
    return gpu.get(times), gpu.get(via), (gpu.get(binned) / scale).astype(np.float32)
