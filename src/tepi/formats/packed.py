"""How large a compressed geometry is once unpacked, found without holding it in memory."""

import gzip
import io
from pathlib import Path

from tepi.errors import InputError
from tepi.formats.geometry_files import head_of
from tepi.formats.reading import require_unpacked
from tepi.limits import MOST_BYTES, require_small_file

CHUNK_BYTES = 1 << 20
GZIP_MAGIC, HDF5_MAGIC = b"\x1f\x8b", b"\x89HDF"


def require_small_unpacked(path: Path) -> None:
    """Refuse a file that is past the limit as it is, or once its gzip stream or HDF5 datasets are unpacked."""
    require_small_file(path)
    head = head_of(path)
    if head.startswith(GZIP_MAGIC):
        with path.open("rb") as file:
            # The trailer gives the size at once, but only of the last member, and modulo 4 GiB.
            file.seek(-4, io.SEEK_END)
            claimed = int.from_bytes(file.read(4), "little")
        # A file that was cut short has no trailer, and deflate packs at most 1,032 bytes into one.
        if path.stat().st_size * 1032 > MOST_BYTES:
            if claimed > MOST_BYTES and claimed <= path.stat().st_size * 1032:
                raise InputError(_too_large(path, MOST_BYTES))
            with gzip.open(path) as stream:
                require_short_stream(path, stream, MOST_BYTES)
    elif head.startswith(HDF5_MAGIC):
        import h5py

        sizes: list[int] = []
        with h5py.File(path, "r", locking=False) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        require_unpacked(path, sum(sizes))


def require_short_stream(path: Path, stream: io.BufferedIOBase, most_bytes: int) -> None:
    size = 0
    while chunk := stream.read(CHUNK_BYTES):
        size += len(chunk)
        if size > most_bytes:
            raise InputError(_too_large(path, most_bytes))


def _too_large(path: Path, most_bytes: int) -> str:
    return f"{path} unpacks past its limit of {most_bytes:,} bytes, or is damaged. Save only what is needed."
