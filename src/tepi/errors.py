"""Failures that are reported to the user as one message, without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

DISK_FULL = "The disk is full, or its quota is used up. Free some space, and the same command carries on."


class TepiError(Exception):
    """A failure whose message says all that the user needs."""


class InputError(TepiError):
    """A file, sheet cell or setting that cannot be used. The message says how to mend it."""


class EstimationError(TepiError):
    """An estimator that lost its footing."""


class StoppedError(TepiError):
    """A job that was asked to stop, and has saved its progress."""


@contextmanager
def blaming(source: object, unless_named: bool = False) -> Iterator[None]:
    """Put a file's name in front of input errors raised by code that sees only arrays."""
    try:
        yield
    except InputError as error:
        if unless_named and any(name in str(error) for name in str(source).split(" | ")):
            raise
        raise InputError(f"{source}: {error}") from error


def explain(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{error.filename or 'A file'} could not be written. {DISK_FULL}"
    return f"{error.filename or 'A file'} cannot be used: {error.strerror}."


def did_you_mean(word: str, choices: Iterable[str], closeness: float = 0.6) -> str:
    close = get_close_matches(word, list(choices), n=1, cutoff=closeness)
    return f" Did you mean '{close[0]}'?" if close else ""


def some(names: Iterable[object], most: int = 5) -> str:
    """Join the first few items of a list that may be long."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
