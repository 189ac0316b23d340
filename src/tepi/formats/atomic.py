"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import h5py

PARTIAL = ".partial-"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds."""
    with _scratch_beside(path) as partial, _naming(path):
        yield partial
        _flush(partial)
        partial.replace(path)


def write_bytes(path: Path, *pieces: bytes | memoryview) -> None:
    with written_whole(path) as partial, partial.open("wb") as file:
        file.writelines(pieces)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_together(contents: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """Write files that belong together. Nothing changes until all are safely on the disk.

    Then the `stale` files are deleted and the new ones are moved into place, each in the order given.
    """
    with ExitStack() as stack:
        partials = {path: stack.enter_context(_scratch_beside(path)) for path in contents}
        for path, partial in partials.items():
            with _naming(path):
                partial.write_bytes(contents[path])
                _flush(partial)
        for path in stale:
            path.unlink(missing_ok=True)
        for path, partial in partials.items():
            with _naming(path):
                partial.replace(path)


@contextmanager
def new_hdf5(path: Path) -> Iterator["h5py.File"]:
    """Build an HDF5 file in memory, where it takes no lock and never meets a full disk, after which it may crash."""
    import h5py

    image = BytesIO()
    with h5py.File(image, "w") as file:
        yield file
    write_bytes(path, image.getbuffer())


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an error name the file that the user knows, and not its scratch copy."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
