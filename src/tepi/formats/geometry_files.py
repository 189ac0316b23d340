"""Which files hold a geometry. The workflow asks this of every row while it plans, so nothing heavy is imported."""

import glob
import html
import mmap
import re
from pathlib import Path

HEAD_BYTES = 20_000
NIFTI_ENDINGS = ".nii", ".nii.gz"
NRRD_ENDINGS = ".nrrd", ".nhdr"
XDMF_SUFFIXES = ".xdmf", ".xmf"
CARP_SUFFIXES = ".pts", ".elem", ".lon"
TETGEN_SUFFIXES = ".node", ".ele"

XDMF_DATA_FILE = rb"<DataItem[^>]*Format\s*=\s*[\"'](?:HDF|Binary)[\"'][^>]*>\s*([^<:]*[^<:\s])"
ABAQUS_INCLUDE = rb"(?i)\*INCLUDE[^\n=]*=[ \t]*([^\r\n]*\S)"
NRRD_DATA_FILE = rb"(?m)^data ?file:[ \t]*([^\r\n]*\S)"


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_ENDINGS + NRRD_ENDINGS)


def beside(path: Path, suffix: str) -> Path:
    """The file of the same name with another suffix, in either letter case."""
    if path.suffix.lower() == suffix:
        return path
    spellings = [path.with_suffix(suffix), path.with_suffix(suffix.upper()), path.with_suffix(suffix.title())]
    return next((other for other in spellings if other.is_file()), spellings[0])


def head_of(path: Path) -> bytes:
    """The start of a file. One that cannot be opened has none, and its reader will say why."""
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""


def geometry_companions(path: Path) -> list[Path]:
    """The files that a reader of this mesh or image may open beside it. Some may not exist."""
    suffix = path.suffix.lower()
    if suffix in CARP_SUFFIXES:
        return [beside(path, other) for other in (".fac", *CARP_SUFFIXES)]
    if suffix in TETGEN_SUFFIXES:
        return [beside(path, other) for other in TETGEN_SUFFIXES]
    if suffix in XDMF_SUFFIXES:
        return _named_in(path, XDMF_DATA_FILE)
    if suffix in NRRD_ENDINGS:
        return _named_in(path, NRRD_DATA_FILE, before=rb"\n\r?\n")
    if suffix == ".inp":
        return _abaqus_includes(path)
    if suffix == ".xml" and b"<dolfin" in head_of(path):
        return sorted(path.parent.glob(f"{glob.escape(path.stem)}_*.xml"))
    return []


def _named_in(path: Path, pattern: bytes, before: bytes | None = None) -> list[Path]:
    """The files whose names the pattern captures, up to the first match of `before`."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            stop = re.search(before, content) if before else None
            names = re.compile(pattern).findall(content, 0, stop.start() if stop else len(content))
    except (OSError, ValueError):
        return []
    return [path.parent / html.unescape(name.decode(errors="replace")) for name in dict.fromkeys(names)]


def _abaqus_includes(path: Path) -> list[Path]:
    files = [path.resolve()]
    for file in files:
        named = {other.resolve() for other in _named_in(file, ABAQUS_INCLUDE)}
        files.extend(sorted(named - set(files)))
    return files[1:]
