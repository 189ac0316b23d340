"""How kernels are compiled for the CPU."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# All of fast-math except the promise of finite values: a NaN has to reach the check that reports it.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def compiled(function: F) -> F:
    return cast(F, numba.njit(**_OPTIONS)(function))


def threaded(function: F) -> F:
    return cast(F, numba.njit(parallel=True, **_OPTIONS)(function))
