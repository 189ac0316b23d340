"""The version of a step's code, so that an upgrade reruns only the steps that it can have changed."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
DATA = "[!.]*.json", "[!.]*.cu"
IMPORT = re.compile(r"^\s*from tepi\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def source_files(modules: tuple[str, ...]) -> set[Path]:
    """List the files of these modules or packages of TEPI, and of all that they import, with their data."""
    found: set[Path] = set()
    waiting = [path for name in modules for path in _files_of(name, whole_package=True)]
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += [beside for pattern in DATA for beside in path.parent.glob(pattern)]
            for module, names in IMPORT.findall(path.read_text(encoding="utf-8")) if path.suffix == ".py" else []:
                for name in (module, *(f"{module}.{word}" for word in re.findall(r"\w+", names))):
                    waiting += _files_of(name, whole_package=False)
    return found


@cache
def code_version(modules: tuple[str, ...]) -> str:
    """Digest their source. The pipeline and the store, through which every step works, count without their imports."""
    paths = source_files(modules) | {PACKAGE / "pipeline.py", PACKAGE / "formats" / "store.py"}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:12]


def _files_of(module: str, whole_package: bool) -> list[Path]:
    place = PACKAGE.joinpath(*module.split("."))
    candidates = place.iterdir() if whole_package and place.is_dir() else [place.with_suffix(".py")]
    return [path for path in candidates if path.is_file() and not path.name.startswith(".")]
