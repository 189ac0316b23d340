"""The device interface on an NVIDIA GPU: CuPy's cuBLAS and cuSOLVER, and a way to launch a method's own kernels."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.errors import EstimationError, TepiError
from tepi.parallel.cards import claim_card
from tepi.parallel.device import Device
from tepi.parallel.ranks import ALONE, Communicator

THREADS = 256
MOST_BLOCKS = 1 << 20
NVRTC_OPTIONS = ("--std=c++17",)
# Every loop strides over its items, so any number of blocks and threads gives the same result.
CUDA_PRELUDE = """
typedef long long Index;
#define FOR_EACH(item, count) \\
    for (Index item = (Index)blockIdx.x * blockDim.x + threadIdx.x; item < (count); \\
         item += (Index)gridDim.x * blockDim.x)
"""


def cuda_source(package: str, constants: dict[str, float]) -> str:
    """Return a package's kernels.cu, with its CPU kernels' constants so that the two cannot drift apart."""
    defined = "".join(f"#define {name} ({value})\n" for name, value in constants.items())
    return CUDA_PRELUDE + defined + files(package).joinpath("kernels.cu").read_text(encoding="utf-8")


def count_gpus() -> int:
    """Count the visible GPUs, or raise a TepiError if there is none.

    Another process does the asking, so that a controller which only starts jobs holds nothing on any card.
    """
    asked = subprocess.run([sys.executable, "-P", "-m", __name__], capture_output=True, text=True)
    answer = asked.stdout.strip().rpartition("\n")[2]
    if asked.returncode == 0:
        return int(answer)
    raise TepiError(answer or _no_gpu(f"asking CUDA ended with status {asked.returncode}"))


def open_gpu(communicator: Communicator = ALONE) -> "Gpu":
    """Take the visible GPU that the fewest jobs are using. All the ranks of a job call this together."""
    cupy = _import_cupy()
    import cupyx
    from cupyx.scipy.linalg import solve_triangular

    cards = [cupy.cuda.Device(index) for index in range(_visible_count(cupy))]
    # Jobs may see different cards under one number, but a card's address is the same for all.
    card = cards[claim_card([card.pci_bus_id for card in cards], communicator)]
    card.use()

    def compile_kernels(source: str) -> Callable:
        return cupy.RawModule(code=source, options=NVRTC_OPTIONS).get_function

    def enter_thread() -> None:
        card.use()
        # With a stream for each thread, the tasks of a search run on the card together.
        cupy.cuda.Stream.ptds.use()

    return Gpu(cupy, solve_triangular, cupyx.errstate, compile_kernels, enter_thread)


def _import_cupy() -> Any:
    if "CUPY_CACHE_DIR" not in os.environ and not _can_write_cupys_cache():
        # Compute nodes and containers often have a home that is missing or read-only.
        os.environ["CUPY_CACHE_DIR"] = tempfile.mkdtemp(prefix="tepi-cupy-")
        atexit.register(shutil.rmtree, os.environ["CUPY_CACHE_DIR"], ignore_errors=True)
    try:
        import cupy
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise TepiError(f"--device gpu needs CuPy ({reason}). Install envs/gpu.yaml, or use --device cpu.") from None
    return cupy


def _can_write_cupys_cache() -> bool:
    try:
        folder = Path.home() / ".cupy" / "kernel_cache"
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return False
    return os.access(folder, os.W_OK)


def _visible_count(cupy: Any) -> int:
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise TepiError(_no_gpu(" ".join(str(error).split()))) from None
    if count == 0:
        raise TepiError(_no_gpu("CUDA lists none"))
    return count


def _no_gpu(reason: str) -> str:
    return f"--device gpu found no GPU ({reason}). Run where there is one, or use --device cpu."


class Gpu(Device):
    name = "gpu"

    def __init__(
        self,
        xp: Any,
        solve_triangular: Callable,
        errstate: Callable,
        compile_kernels: Callable[[str], Callable],
        enter_thread: Callable[[], None],
    ) -> None:
        """`compile_kernels` turns CUDA source into a function that finds a kernel by its name."""
        self.xp = xp
        self._enter_thread = enter_thread
        self._solve_triangular = solve_triangular
        self._errstate = errstate
        self._kernels_of = cache(compile_kernels)

    def put(self, values: Any, dtype: Any = None) -> Array:
        return self.xp.asarray(np.ascontiguousarray(values, dtype))

    def get(self, values: Array) -> Array:
        return self.xp.asnumpy(values)

    def enter_thread(self) -> None:
        self._enter_thread()

    def cholesky_lower(self, symmetric: Array) -> Array:
        try:
            # Unless it is asked to raise, CuPy returns a half-made factor, which may well be finite.
            with self._errstate(linalg="raise"):
                return self.xp.linalg.cholesky(symmetric)
        except np.linalg.LinAlgError:
            raise EstimationError("a covariance is no longer positive definite") from None

    def add_outer_products(self, target: Array, columns: Array, weight: float, keep: float = 1.0) -> None:
        target[...] = keep * target + weight * (columns @ columns.T)

    def symmetric_product(self, rows: Array, symmetric: Array) -> Array:
        return rows @ symmetric

    def solve_lower(self, factor: Array, right: Array) -> Array:
        return self._solve_triangular(factor, right, lower=True, check_finite=False)

    def invert_lower(self, factor: Array) -> Array:
        return self.solve_lower(factor, self.xp.eye(len(factor), dtype=factor.dtype))

    def solve_factored(self, factor: Array, right: Array) -> Array:
        return self._solve_triangular(factor, self.solve_lower(factor, right), trans=1, lower=True, check_finite=False)

    def eigenvectors(self, symmetric: Array) -> Array:
        return self.xp.linalg.eigh(symmetric)[1]

    def scale_lower(self, symmetric: Array, scale: Array, floor: float) -> None:
        # Subnormal numbers cost a GPU nothing, so it needs no floor.
        symmetric *= scale[:, None] * scale

    def launch(self, source: str, kernel: str, blocks: int, threads: int, arguments: tuple[Any, ...]) -> None:
        """Run one kernel of the source. Python's integers and floats reach it as 64 bits."""
        self._kernels_of(source)(kernel)((min(blocks, MOST_BLOCKS),), (threads,), arguments)


if __name__ == "__main__":
    # This is the process that `count_gpus` starts.
    try:
        print(_visible_count(_import_cupy()))
    except TepiError as problem:
        print(problem)
        sys.exit(1)
