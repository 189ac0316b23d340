"""Files that are read along with the one that a sheet names. Their contents decide a job too.

The workflow asks for these for every row while it plans, so nothing here lists a folder or reads a file's bulk.
"""

import os
from pathlib import Path

from tepi.formats.carto_files import carto_files
from tepi.formats.carto_files import is_carto as is_carto
from tepi.formats.geometry_files import geometry_companions
from tepi.formats.hdf5_files import linked_files
from tepi.formats.wfdb_headers import wfdb_files

HDF5_SUFFIXES = ".h5", ".hdf5"
MATRIX_SUFFIXES = ".mat", ".npy", ".npz", *HDF5_SUFFIXES, ".refecg"


def companion_files(path: Path) -> list[Path]:
    """List those that exist, each once. A damaged file raises nothing here: its reader reports it."""
    suffix = path.suffix.lower()
    if is_carto(path):
        beside = carto_files(path)
    elif suffix in (".hea", ".dat"):
        beside = wfdb_files(path)
    elif suffix in HDF5_SUFFIXES:
        beside = linked_files(path) + geometry_companions(path)
    else:
        beside = geometry_companions(path)
    # Unlike Path.is_file, this does not raise at an impossible name from a damaged header.
    return [other for other in dict.fromkeys(beside) if other != path and os.path.isfile(other)]  # noqa: PTH113
