"""How kernels are compiled for the CPU.

Numba numbers a function's cached variants as they come, so jobs that compile at once can file one as another, and
later load the wrong machine code. Jobs therefore take turns: whenever Numba announces that it is taking its compiler's
lock, a file in the cache is locked too. Where the cache cannot be written or locked, nothing is cached.
"""

import fcntl
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# All of fast-math except the promise of finite values: a NaN has to reach the check that reports it.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def compiled(function: F, parallel: bool = False) -> F:
    """Compile a kernel on its first call, and keep the machine code for later jobs."""
    return cast(F, numba.njit(cache=_cache_is_guarded(), parallel=parallel, **_OPTIONS)(function))


def threaded(function: F) -> F:
    """Compile a kernel whose `prange` loops run on several threads."""
    return compiled(function, parallel=True)


class _CompilerTurns(event.Listener):
    """Holds a file's lock for as long as any thread of this process holds or awaits Numba's."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._guard = threading.Lock()
        self._holders = 0
        self._descriptor = -1

    def open_file(self) -> int:
        # The cache may have been cleared since the last turn.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)

    def on_start(self, _: event.Event) -> None:
        with self._guard:
            if self._holders == 0:
                self._descriptor = self.open_file()
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._holders += 1

    def on_end(self, _: event.Event) -> None:
        with self._guard:
            # Another thread may have begun to compile before this listener was there.
            if self._holders == 0:
                return
            self._holders -= 1
            if self._holders == 0:
                os.close(self._descriptor)


@cache
def _cache_is_guarded() -> bool:
    """Make jobs take turns at compiling, and say whether that was possible."""
    try:
        # Numba chooses the folder, and raises a RuntimeError if it can write to none.
        folder = numba.njit(cache=True)(lambda: None).stats.cache_path
        turns = _CompilerTurns(Path(str(folder)) / "compiling.lock")
        with os.fdopen(turns.open_file()) as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (RuntimeError, OSError):
        return False
    event.register("numba:compiler_lock", turns)
    return True
