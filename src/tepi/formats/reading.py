"""What every reader of a library's format does first, and when the library gives up."""

import hashlib
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from tepi.errors import InputError
from tepi.limits import MOST_BYTES, require_at_most, require_small_file


@contextmanager
def read_as(path: Path, kind: str, mend: str, most_bytes: int = MOST_BYTES) -> Iterator[None]:
    """Turn whatever a library raises at a damaged file into an InputError. meshio prints its complaint, and exits."""
    require_small_file(path, most_bytes)
    try:
        if path.suffix.lower() in (".npz", ".xlsx"):
            with zipfile.ZipFile(path) as archive:
                require_unpacked(path, sum(member.file_size for member in archive.infolist()), most_bytes)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        why = "" if isinstance(error, SystemExit) or not str(error) else f" ({' '.join(str(error).split())[:200]})"
        raise InputError(f"{path} cannot be read as {kind}{why}. {mend}") from None


def require_unpacked(path: Path, size: int, most: int = MOST_BYTES) -> None:
    require_at_most(path, size, most, "bytes once unpacked", "Save only what is needed.")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
