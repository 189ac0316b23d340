"""The device interface on an NVIDIA GPU: CuPy's cuBLAS and cuSOLVER, and the kernels of kernels.cu."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.errors import TepiError
from tepi.parallel import reaction_diffusion, whole_beat
from tepi.parallel.device import Device

THREADS, THREADS_PER_BEAT, MOST_BLOCKS = 256, 512, 1 << 20
NVRTC_OPTIONS = ("--std=c++17",)
# Fixed-point steps in the largest weight. The sum of a million such weights still fits in 63 bits.
FIXED_POINT_STEPS = 2.0**40


def kernel_source() -> str:
    """With the CPU kernels' constants, so that the two cannot drift apart."""
    constants = {name: value for name, value in vars(whole_beat).items() if isinstance(value, int | float)}
    constants |= {"LOWEST": reaction_diffusion.LOWEST, "HIGHEST": reaction_diffusion.HIGHEST}
    defined = "".join(f"#define {name} ({value})\n" for name, value in constants.items())
    return defined + files(__package__).joinpath("kernels.cu").read_text(encoding="utf-8")


def open_gpu(rank_on_node: int = 0) -> "Gpu":
    """The ranks of a node take its visible GPUs in turn."""
    try:
        import cupy
        from cupyx.scipy.linalg import solve_triangular
    except ImportError as error:
        raise TepiError(f"--device gpu needs CuPy ({error}). Install envs/gpu.yaml, or use --device cpu.") from None
    try:
        card = cupy.cuda.Device(rank_on_node % cupy.cuda.runtime.getDeviceCount())
    except (RuntimeError, ZeroDivisionError) as error:
        raise TepiError(f"--device gpu found no GPU ({error}). Run where there is one, or use --device cpu.") from None
    card.use()
    module = cupy.RawModule(code=kernel_source(), options=NVRTC_OPTIONS)
    return Gpu(cupy, solve_triangular, module.get_function, card.use)


class Gpu(Device):
    name = "gpu"

    def __init__(
        self, xp: Any, solve_triangular: Callable, kernel_named: Callable, enter_thread: Callable[[], None]
    ) -> None:
        self.xp, self._solve_triangular, self._kernel_named = xp, solve_triangular, kernel_named
        self._enter_thread = enter_thread
        self._geometries: dict[int, tuple[Array, list[Array]]] = {}

    def put(self, values: Any, dtype: Any = None) -> Array:
        return self.xp.asarray(np.ascontiguousarray(values, dtype))

    def get(self, values: Array) -> Array:
        return self.xp.asnumpy(values)

    def cholesky_lower(self, symmetric: Array) -> Array:
        # A failure leaves NaN, which the filter's loop reports.
        return self.xp.linalg.cholesky(symmetric)

    def add_outer_products(self, target: Array, columns: Array, weight: float, keep: float = 1.0) -> None:
        target[...] = keep * target + weight * (columns @ columns.T)

    def symmetric_product(self, rows: Array, symmetric: Array) -> Array:
        return rows @ symmetric

    def solve_lower(self, factor: Array, right: Array) -> Array:
        return self._solve_triangular(factor, right, lower=True, check_finite=False)

    def eigenvectors(self, symmetric: Array) -> Array:
        return self.xp.linalg.eigh(symmetric)[1]

    def scale_lower(self, symmetric: Array, scale: Array, floor: float) -> None:
        # Subnormal numbers cost a GPU nothing, so it needs no floor.
        symmetric *= scale[:, None] * scale

    def fill_sigma_points(self, members: Array, mean: Array, root: Array, spread: float) -> None:
        rank = root.shape[1]
        members[:, :rank], members[:, rank:-1], members[:, -1] = spread * root, -spread * root, 0
        members += mean[:, None]

    def subtract_last_member(self, members: Array, negligible: float) -> tuple[Array, Array]:
        centre = members[:, -1].copy()
        members -= centre[:, None]
        return centre, members.sum(axis=1)

    def advance_potentials(
        self,
        members: Array,
        links: tuple[Array, Array, Array],
        coefficients: Array,
        cubic: float,
        substeps: int,
        changes: Array | None,
        gains: tuple[float, float],
    ) -> None:
        now, later = members, self.xp.empty_like(members)
        for substep in range(substeps):
            # Zero stands for a null pointer.
            own = (0 if changes is None else changes, float(gains[0]), float(gains[1]), int(substep == 0))
            arguments = (*members.shape, now, later, *links, coefficients, float(cubic), *own)
            self._launch(f"substep_{members.dtype.name}", -(-members.size // THREADS), THREADS, *arguments)
            now, later = later, now
        if now is not members:
            members[...] = now

    def simulate_beats(
        self,
        targets: Array,
        paths: Array,
        weights: Array,
        tensors: Array,
        conductor: whole_beat.Conductor,
        fields: Array,
        scalars: Array,
        bins: Array,
        bin_count: int,
    ) -> tuple[Array, Array, Array]:
        """Takes and returns the host's arrays. Each geometry is sent to the GPU once."""
        self._enter_thread()
        if id(conductor[0]) not in self._geometries:
            # Holding the array keeps its id from being reused.
            self._geometries[id(conductor[0])] = conductor[0], [self.put(part) for part in (targets, paths, *conductor)]
        graph, xp = self._geometries[id(conductor[0])][1], self.xp
        (members, _, count), leads, scale = fields.shape, weights.shape[1], FIXED_POINT_STEPS / np.abs(weights).max()
        fields, times = self.put(fields), xp.empty((members, 2, count), np.float32)
        best, waiting, via = (xp.empty((members, count), kind) for kind in (np.uint64, np.int32, np.int32))
        searched = (*graph[:2], fields, self.put(scalars), best, waiting, times, via)
        self._launch("arrive", members, THREADS_PER_BEAT, members, count, *searched)
        binned = xp.zeros((members, 2, bin_count, leads), np.int64)
        sources = (self.put(weights), self.put(tensors), *graph[2:], fields, times, self.put(bins), float(scale))
        sizes = members, count, leads, bin_count
        self._launch("bin_sources", -(-members * count * leads // THREADS), THREADS, *sizes, *sources, binned)
        return self.get(times), self.get(via), (self.get(binned) / float(scale)).astype(np.float32)

    def _launch(self, name: str, blocks: int, threads: int, *arguments: Any) -> None:
        """Python's integers and floats reach a kernel as 64 bits."""
        self._kernel_named(name)((min(blocks, MOST_BLOCKS),), (threads,), arguments)
