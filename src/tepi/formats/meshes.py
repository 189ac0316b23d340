"""Triangle meshes and point lists."""

import contextlib
import io
from pathlib import Path

import meshio
import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.matlab import read_struct
from tepi.formats.tables import read_text

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}


def companion_files(path: Path) -> list[Path]:
    """Files that are read along with a mesh file."""
    return [path.with_suffix(".fac")] if path.suffix.lower() == ".pts" else []


def read_triangles(path: Path) -> tuple[Array, Array]:
    """Vertices in the file's own unit, and zero-based triangles."""
    reader = {".tri": _read_ecgsim, ".pts": _read_pts_fac, ".mat": _read_matlab}.get(path.suffix.lower(), _read_meshio)
    vertices, faces = reader(path)
    if vertices.ndim != 2 or vertices.shape[1] != 3 or not np.isfinite(vertices).all():
        raise InputError(f"{path}: every vertex needs three finite coordinates. Export the mesh again.")
    if faces.ndim != 2 or faces.shape[1] != 3 or len(faces) < 4:
        raise InputError(f"{path} holds no triangle surface. Export the surface as triangles.")
    if not np.all((faces >= 0) & (faces < len(vertices)) & (faces == np.round(faces))):
        raise InputError(f"{path}: a triangle names a vertex that the file does not have. Export the mesh again.")
    return vertices.astype(np.float64), faces.astype(np.int64)


def read_number_rows(path: Path) -> Array:
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    try:
        return np.array([row[:3] for row in rows], dtype=float).reshape(len(rows), 3)
    except ValueError:
        raise InputError(f"{path}: every line needs three numbers, separated by spaces.") from None


def _read_ecgsim(path: Path) -> tuple[Array, Array]:
    try:
        numbers = np.array(read_text(path).split(), dtype=float)
        end = 1 + 4 * int(numbers[0])
        vertices = numbers[1:end].reshape(int(numbers[0]), 4)
        faces = numbers[end + 1 :].reshape(int(numbers[end]), 4)
    except (ValueError, IndexError, OverflowError):
        raise InputError(
            f"{path} is not an ECGSIM surface. It needs a count, that many numbered vertices, "
            "a count, and that many numbered triangles."
        ) from None
    return vertices[:, 1:], faces[:, 1:] - 1


def _read_pts_fac(path: Path) -> tuple[Array, Array]:
    return read_number_rows(path), _zero_based(read_number_rows(companion_files(path)[0]))


def _read_matlab(path: Path) -> tuple[Array, Array]:
    spellings = ("pts", "fac"), ("node", "face")
    struct = read_struct(path, *spellings)
    names = next(names for names in spellings if set(names) <= set(struct))
    try:
        vertices, faces = (np.atleast_2d(np.asarray(struct[name], dtype=float)) for name in names)
    except (TypeError, ValueError):
        raise InputError(f"{path}: {' and '.join(names)} must be numeric matrices.") from None
    vertices, faces = (rows.T if len(rows) == 3 else rows for rows in (vertices, faces))
    return vertices, _zero_based(faces)


def _zero_based(faces: Array) -> Array:
    return faces if (faces == 0).any() else faces - 1


def _read_meshio(path: Path) -> tuple[Array, Array]:
    # meshio prints its complaints and exits on a file that no reader takes.
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            mesh = meshio.read(path)
    except (Exception, SystemExit):
        raise InputError(f"{path} cannot be read as a mesh. Export it as PLY, STL, OBJ, VTK or VTU.") from None
    quads = mesh.get_cells_type("quad")
    return mesh.points, np.vstack([mesh.get_cells_type("triangle"), quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
