"""Files of named arrays: MATLAB, NumPy, HDF5 and ECGSIM's matrices. Nested names are joined by dots."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, did_you_mean, some
from tepi.formats.companions import HDF5_SUFFIXES, MATRIX_SUFFIXES
from tepi.formats.hdf5_files import LinkedFiles, read_hdf5
from tepi.formats.reading import read_as, require_unpacked

SUFFIXES = MATRIX_SUFFIXES
MATLAB_HEADER_BYTES, MATLAB_COMPRESSED = 128, 15
SCIRUN = (
    "SCIRun and map3d write such files, whose field names are stored in a way that only MATLAB and Octave accept. "
    "Load it in either, and save it again with -v7."
)


def read_variables(path: Path) -> dict[str, Any]:
    """Return the variables by name in lower case. A file that is one bare matrix calls it `matrix`."""
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        with read_as(path, "a NumPy file of numbers", "Save it with numpy.save or numpy.savez."):
            content = np.load(path)
            if isinstance(content, np.ndarray):
                return {"matrix": content}
            with content:
                return _flattened(dict(content))
    if suffix in HDF5_SUFFIXES:
        with read_as(path, "an HDF5 file", "Save it again."):
            return _flattened(read_hdf5(path))
    with read_as(path, "a MATLAB file or an ECGSIM matrix", "Save it again from MATLAB with -v7."):
        matrix = _ecgsim_matrix(path)
        return _flattened(_read_matlab(path)) if matrix is None else {"matrix": matrix}


def is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and min(value.shape) > 1 and value.dtype.kind in "fiu"


def choose_matrix(path: Path, variables: dict[str, Any], wanted: str | None, usual: str, mend: str) -> str:
    """Choose the matrix that was named, or the only one with the usual name, or the only one."""
    matrices = [name for name, value in variables.items() if is_matrix(value)]
    sought = (wanted or usual).casefold().strip("/").replace("/", ".")
    found = [name for name in matrices if f".{name}".endswith(f".{sought}") or name == f"{sought}.{usual}"]
    if wanted and not found:
        hint = did_you_mean(sought, matrices) or f" It has {some(matrices) or 'none'}."
        raise InputError(f"{path} has no numeric matrix named '{wanted}'.{hint}")
    found = found or matrices
    if len(found) != 1:
        problem = f"several matrices ({some(found)}). {mend}" if found else "no numeric matrix. Save the data as one."
        raise InputError(f"{path} holds {problem}")
    return found[0]


def beside(variables: dict[str, Any], name: str, *fields: str) -> Any:
    """Return the first of these fields that is filled in: on the variable, beside it, or at the top of the file."""
    for place in (f"{name}.", name[: name.rfind(".") + 1], ""):
        for field in fields:
            value = variables.get(place + field)
            if value is not None and (len(value) if isinstance(value, list | str) else np.size(value)):
                return value
    return None


def _flattened(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key.casefold()}.")
        # MATLAB's objects, among them its double-quoted strings, are in no published format.
        elif not key.startswith("__") and type(value).__name__ != "MatlabOpaque":
            flat[prefix + key.casefold()] = value
    return flat


def _ecgsim_matrix(path: Path) -> Array | None:
    """Read two counts, then float32 by rows. The format has no signature but the file's length."""
    counts = np.fromfile(path, "<i4", 2).tolist()
    if len(counts) < 2 or min(counts) < 1 or path.stat().st_size != 8 + 4 * counts[0] * counts[1]:
        return None
    return np.fromfile(path, "<f4", offset=8).reshape(counts)


def _read_matlab(path: Path) -> dict[str, Any]:
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):
        return _read_matlab_hdf5(path)
    _require_small_matlab(path)
    try:
        # pymatreader would copy each matrix twice.
        return loadmat(path, appendmat=False, simplify_cells=True)
    except TypeError as error:
        if "miINT8" in str(error):
            raise InputError(f"{path} is not a standard MATLAB file. {SCIRUN}") from None
        raise


def _read_matlab_hdf5(path: Path) -> dict[str, Any]:
    # The library's public reader opens the file itself, with a lock.
    from pymatreader.utils import _hdf5todict

    with LinkedFiles(path) as files:
        require_unpacked(path, sum(getattr(item, "nbytes", 0) for _, item in files.items()))
        if len(files.opened) > 1:
            raise ValueError("it links to other files, which MATLAB's own do not")
        return _hdf5todict(files.opened[path], ignore_fields=["#refs#"])


def _require_small_matlab(path: Path) -> None:
    with path.open("rb") as stream:
        order = "<II" if stream.read(MATLAB_HEADER_BYTES)[-2:] == b"IM" else ">II"
        total = 0
        while len(tag := stream.read(8)) == 8:
            kind, size = struct.unpack(order, tag)
            start = stream.tell()
            if kind == MATLAB_COMPRESSED:
                # Each packed variable begins with its own length.
                total += struct.unpack(order, zlib.decompressobj().decompress(stream.read(1024), 8))[1]
            stream.seek(start + size)
    require_unpacked(path, total)
