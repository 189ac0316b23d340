"""How kernels are compiled for the CPU."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import IndexDataCacheFile

F = TypeVar("F", bound=Callable[..., Any])

# All of fast-math except the promise of finite values: a NaN has to reach the check that reports it.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


class _SharedCacheFile(IndexDataCacheFile):
    """Numba numbers a function's variants as they come, so jobs that compile at once can file one as another.

    Here a variant's file is named by what it holds. The worst that a race can do is have it compiled again.
    """

    def save(self, key: Any, data: Any) -> None:
        number = int(hashlib.sha256(repr((key, self._source_stamp)).encode()).hexdigest()[:12], 16)
        self._save_data(name := self._data_name(number), data)
        self._save_index(self._load_index() | {key: name})


def compiled(function: F, parallel: bool = False) -> F:
    dispatcher: Any = numba.njit(parallel=parallel, **_OPTIONS)(function)
    dispatcher._cache._cache_file.__class__ = _SharedCacheFile
    return cast(F, dispatcher)


def threaded(function: F) -> F:
    return compiled(function, parallel=True)
