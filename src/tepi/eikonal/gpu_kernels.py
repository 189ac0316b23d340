"""The eikonal model's kernels on a GPU. kernels.py and tangents.py say what each does.

What the CPU sums by bins is here one dense product, which a GPU does faster, and always in the same order.
"""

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


class GpuKernels:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._xp = gpu, gpu.xp

    def simulate_beats(
        self,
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
        gpu, xp = self._gpu, self._xp
        beats, _, count = fields.shape
        leads = weights.shape[1]
        times = xp.empty((beats, 2, count), np.float32)
        via = xp.empty((beats, count), np.int32)
        best = xp.empty((beats, count), np.uint64)
        waiting = xp.empty((beats, count), np.int32)
        searching = (beats, count, targets, paths, fields, scalars, best, waiting, times, via)
        gpu.launch(SOURCE, "arrive", beats, THREADS_PER_BEAT, searching)

        scale = FIXED_POINT_STEPS / float(gpu.get(xp.abs(weights).max()))
        binned = xp.zeros((beats, kernels.PHASES, bin_count, leads), np.int64)
        binning = (beats, count, leads, bin_count, weights, tensors, *conductor[:4], fields, times, bins, scale, binned)
        gpu.launch(SOURCE, "bin_sources", math.ceil(beats * count * leads / THREADS), THREADS, binning)
        return times, via, (binned / scale).astype(np.float32)

    def add_weights(self, weights: Array, conductor: kernels.Conductor, tensors: Array, scale: Array) -> None:
        weights += self._weights(conductor, tensors, scale[:, None])[:, 0]

    def carry_along_paths(
        self, tangents: Array, times: Array, parent: Array, rates: Array, basis: Array, group: Array
    ) -> None:
        """Every round doubles the length of path that each node has summed."""
        xp = self._xp
        tangents[:, : len(group)] += rates[:, group] * basis[parent] * (parent >= 0)[:, None]
        while parent.max() >= 0:
            tangents += tangents[parent] * (parent >= 0)[:, None]
            parent = xp.where(parent >= 0, parent[parent], parent)

    def binned_products(self, node_bins: Array, left: Array, right: Array, kernel: Array) -> Array:
        return ((kernel[:, node_bins][:, None] * left.T) @ right).transpose(0, 2, 1)

    def conductivity_changes(
        self,
        conductor: kernels.Conductor,
        tensors: Array,
        scales: Array,
        times: Array,
        own: Array,
        bins: Array,
        responses: Array,
    ) -> Array:
        xp = self._xp
        places = xp.clip((times - bins[:, :1]) / bins[:, 1:], 0, responses.shape[2] - 1.001)
        early, late_share = places.astype(np.int32), places - xp.floor(places)
        potential = xp.zeros((responses.shape[1], len(scales)), np.float32)
        for phase, height in enumerate((kernels.AMPLITUDE, kernels.AMPLITUDE, kernels.NOTCH)):
            before, after = (responses[phase][:, early[phase % 2] + side] for side in (0, 1))
            potential += own[height] * (before + late_share[phase % 2] * (after - before))
        return xp.tensordot(potential, self._weights(conductor, tensors, scales), 1)

    def _weights(self, conductor: kernels.Conductor, tensors: Array, scales: Array) -> Array:
        """Return nodes × columns of `scales` × leads."""
        fields, starts, neighbours, _, by_column = conductor
        weights = self._xp.empty((*scales.shape, fields.shape[2]), np.float32)
        currents, scales = map(self._xp.ascontiguousarray, (tensors @ fields, scales))
        arguments = (*weights.shape, currents, starts, neighbours, by_column, scales, weights)
        self._gpu.launch(SOURCE, "gather_weights", math.ceil(weights.size / THREADS), THREADS, arguments)
        return weights
