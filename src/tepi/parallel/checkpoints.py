"""Saved progress of one job.

An estimator goes through the same stages in the same order every time, so a stage's number names it. Each file
has one writer, and begins with a digest of the job's key, its own name and its contents: one that is damaged, or
that belongs to other inputs or settings, is passed over.
"""

import hashlib
import io
import itertools
import logging
import pickle
import time
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from tepi.errors import StoppedError
from tepi.formats.atomic import write_bytes
from tepi.parallel.ranks import Communicator

DIGEST_BYTES = 32
NUMPY_BUILDERS = {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}


class Checkpoints:
    """Without a folder, nothing is saved."""

    def __init__(self, folder: Path | None = None, key: str = "", every_s: float = 0.0) -> None:
        self._folder = folder
        self._key = key
        self._every_s = every_s
        self._stages = itertools.count()
        self._saved_at = time.monotonic()
        self.asked_to_stop = False

    def next_stage(self) -> str:
        return f"stage{next(self._stages)}"

    def save(self, name: str, value: Any) -> None:
        if self._folder:
            content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            write_bytes(self._folder / name, self._digest(name, content), content)

    def load(self, name: str) -> Any:
        if not self._folder or not (self._folder / name).exists():
            return None
        with (self._folder / name).open("rb") as file:
            digest = file.read(DIGEST_BYTES)
            content = file.read()
        if digest != self._digest(name, content):
            logging.getLogger("tepi").info("passing over the checkpoint %s, which is damaged or another job's", name)
            return None
        return _DataOnly(io.BytesIO(content)).load()

    def latest(self, stage: str, communicator: Communicator) -> tuple[int, Any]:
        """Return the most steps that every rank has saved, and this rank's state then. With none saved, it is None."""
        own = {int(path.suffix[1:]) for path in self._own_files(stage, communicator)}
        for steps in sorted(set.intersection(*communicator.allgather(own)), reverse=True):
            state = self.load(_name(stage, communicator, steps))
            if all(communicator.allgather(state is not None)):
                logging.getLogger("tepi").info("resuming %s after %d steps", stage, steps)
                return steps, state
        return 0, None

    def reached(self, stage: str, communicator: Communicator, steps: int, state: Callable[[], Any], last: bool) -> None:
        """Every rank calls this after each step. It saves when that is due, and stops the job if it was asked to."""
        if not self._folder:
            return
        votes = communicator.allgather((self.asked_to_stop, time.monotonic() - self._saved_at > self._every_s))
        if last or any(stop or due for stop, due in votes):
            name = _name(stage, communicator, steps)
            self.save(name, state())
            # The older files must outlast the slowest rank's writing.
            communicator.allgather(None)
            for path in self._own_files(stage, communicator):
                if path.name != name:
                    path.unlink()
            self._saved_at = time.monotonic()
        self.stop_if(any(stop for stop, _ in votes))

    @staticmethod
    def stop_if(asked: bool) -> None:
        if asked:
            raise StoppedError("The job was stopped, and saved its progress. The same command carries on from there.")

    def _own_files(self, stage: str, communicator: Communicator) -> list[Path]:
        return list(self._folder.glob(_name(stage, communicator, "[0-9]*"))) if self._folder else []

    def _digest(self, name: str, content: bytes) -> bytes:
        digest = hashlib.sha256(f"{self._key}/{name}/".encode())
        digest.update(content)
        return digest.digest()


def _name(stage: str, communicator: Communicator, steps: int | str) -> str:
    return f"{stage}-rank{communicator.rank}of{communicator.size}.{steps}"


class _DataOnly(pickle.Unpickler):
    """Results folders are passed around, so a checkpoint may build arrays and our own records, and run nothing."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in NUMPY_BUILDERS:
            return super().find_class(module, name)
        if package == "tepi":
            found = super().find_class(module, name)
            if is_dataclass(found):
                return found
        raise pickle.UnpicklingError(f"a checkpoint may not hold {module}.{name}")
