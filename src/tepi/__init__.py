"""Transmural electrophysiological imaging."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tepi.api import InputError, Result, TepiError, load_subject, open_result, reconstruct

__version__ = "0.3.0"

__all__ = ["InputError", "Result", "TepiError", "load_subject", "open_result", "reconstruct"]


def __getattr__(name: str) -> Any:
    # Every job imports this package, and few need all that the API brings with it.
    if name in __all__:
        return getattr(import_module("tepi.api"), name)
    raise AttributeError(f"module 'tepi' has no attribute '{name}'")
