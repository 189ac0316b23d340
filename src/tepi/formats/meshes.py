"""Readers of surface and volume meshes."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.carto import read_carto_mesh
from tepi.formats.geometry_files import beside, geometry_companions, head_of
from tepi.formats.mesh import Mesh, with_matched_ends
from tepi.formats.number_rows import read_number_rows
from tepi.formats.opencarp import read_opencarp
from tepi.formats.packed import require_small_unpacked
from tepi.formats.reading import read_as
from tepi.formats.tables import read_text
from tepi.formats.variables import read_variables
from tepi.formats.vtk_legacy import read_vtk_legacy
from tepi.formats.vtk_xml import read_vtk_xml
from tepi.limits import COARSER, MOST_CELLS, MOST_VERTICES, require_at_most

STRUCT_FIELDS = ("pts", "fac"), ("node", "face"), ("vertices", "faces"), ("points", "cells"), ("node", "cell")
STRUCT_CELLS = {3: "triangle", 4: "tetra", 8: "hexahedron"}
COLLECTIONS = ".vtm", ".vtmb", ".vtpc", ".vtpd", ".pvd", ".pvtu", ".pvtp"
EXPORT = "Export it as PLY, STL, OBJ, VTK, VTU, VTP or Gmsh."
SAVE_ONE = "Save the one that you mean by itself."


def read_mesh(path: Path) -> Mesh:
    with read_as(path, "a mesh", EXPORT):
        for file in (path, *filter(Path.is_file, geometry_companions(path))):
            require_small_unpacked(file)
        mesh = _reader_of(path)(path)
    vertices = mesh.vertices
    if vertices.ndim != 2 or vertices.shape[1] != 3 or not np.all(np.abs(vertices) < 1e12):
        raise InputError(f"{path}: every vertex needs three finite coordinates. Export the mesh again.")
    require_at_most(path, len(vertices), MOST_VERTICES, "vertices", COARSER)
    require_at_most(path, mesh.cell_count, MOST_CELLS, "cells", COARSER)
    for _, corners in mesh.cells:
        if not np.all((corners >= 0) & (corners < len(vertices)) & (corners == np.round(corners))):
            raise InputError(f"{path}: a cell names a vertex that the file does not have. Export the mesh again.")
    cells = [(name, corners.astype(np.int64)) for name, corners in mesh.cells if len(corners)]
    data = {
        name: values
        for name, values in mesh.data.items()
        if values.dtype.kind in "biuf" and values.ndim and len(values) in (len(vertices), mesh.cell_count)
    }
    return Mesh(vertices.astype(np.float64), cells, data, mesh.unit)


def _reader_of(path: Path) -> Callable[[Path], Mesh]:
    suffix, head = path.suffix.lower(), head_of(path)
    if suffix in COLLECTIONS:
        raise InputError(f"{path} lists several grids. Name the file of one, or merge them and save them as VTU.")
    if suffix in (".belem", ".bpts"):
        raise InputError(f"{path} is in openCARP's binary format. Convert it to carp_txt with meshtool.")
    if head.startswith(b"#TriangulatedMesh"):
        return read_carto_mesh
    if suffix == ".vtk" and (b"POLYDATA" in head.upper() or b"UNSTRUCTURED_GRID" in head.upper()):
        return read_vtk_legacy
    readers = {
        ".tri": _read_ecgsim,
        ".pts": _read_pts,
        ".elem": read_opencarp,
        ".lon": read_opencarp,
        ".mat": _read_struct,
        ".vtp": read_vtk_xml,
        ".vtu": read_vtk_xml,
        ".ply": _read_ply,
        ".obj": _read_obj,
        ".off": _read_off,
        ".node": _read_tetgen,
        ".ele": _read_tetgen,
        ".xdmf": _read_xdmf,
        ".xmf": _read_xdmf,
    }
    return readers.get(suffix, _read_with_meshio)


def _read_ecgsim(path: Path) -> Mesh:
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
    return Mesh(vertices[:, 1:], [("triangle", faces[:, 1:] - 1)])


def _read_pts(path: Path) -> Mesh:
    faces = beside(path, ".fac")
    if beside(path, ".elem").exists() and not faces.exists():
        return read_opencarp(path)
    return Mesh(read_number_rows(path), [("triangle", _zero_based(read_number_rows(faces)))])


def _read_struct(path: Path) -> Mesh:
    variables = read_variables(path)
    found: dict[str, tuple[str, str]] = {}
    for place in {name[: name.rfind(".") + 1] for name in variables}:
        for points, cells in STRUCT_FIELDS:
            if place + points in variables and place + cells in variables:
                found.setdefault(place, (place + points, place + cells))
    if not found:
        raise InputError(
            f"{path} holds no struct with the fields pts/fac or node/face. Save the mesh in such a struct."
        )
    if len(found) > 1:
        raise InputError(f"{path} holds several meshes ({' '.join(sorted(found))}). {SAVE_ONE}")
    [(points, cells)] = found.values()
    vertices, corners = _upright(variables[points]), _zero_based(_upright(variables[cells]))
    if corners.shape[1] == 8:
        corners = with_matched_ends(vertices, corners.astype(np.int64))
    return Mesh(vertices, [(STRUCT_CELLS[corners.shape[1]], corners)])


def _upright(matrix: Array) -> Array:
    rows = np.atleast_2d(np.asarray(matrix, dtype=float))
    return rows.T if len(rows) < rows.shape[1] else rows


def _zero_based(faces: Array) -> Array:
    return faces if (faces == 0).any() else faces - 1


def _read_tetgen(path: Path) -> Mesh:
    """meshio never returns from an empty file, and knows the suffixes only in lower case."""
    tables = []
    for suffix in (".node", ".ele"):
        lines = [line.partition("#")[0] for line in read_text(beside(path, suffix)).splitlines()]
        header, *rows = (line for line in lines if line.strip())
        if len(rows) != int(header.split()[0]):
            raise ValueError(f"its {suffix} file is cut short")
        tables.append(np.loadtxt(rows, ndmin=2))
    nodes, elements = tables
    corner_count = int(header.split()[1])
    data = {"tag": elements[:, -1]} if elements.shape[1] > 1 + corner_count else {}
    return Mesh(nodes[:, 1:4], [("tetra", elements[:, 1:5] - nodes[0, 0])], data)


def _read_obj(path: Path) -> Mesh:
    """Libraries refuse the file, or split and renumber its vertices, for the sake of normals and textures."""
    vertices, polygons = [], defaultdict(list)
    for line in path.read_bytes().splitlines():
        keyword, *words = line.partition(b"#")[0].split() or [b""]
        if keyword == b"v":
            vertices.append([float(word) for word in words[:3]])
        elif keyword == b"f":
            numbers = [int(word.partition(b"/")[0]) for word in words]
            polygons[len(numbers)].append([n - 1 if n >= 0 else len(vertices) + n for n in numbers])
    return Mesh(np.array(vertices), [("polygon", np.array(corners)) for corners in polygons.values()])


def _read_off(path: Path) -> Mesh:
    """meshio refuses colours and quadrilaterals."""
    from trimesh.exchange.off import load_off

    with path.open("rb") as file:
        loaded = load_off(file)
    return Mesh(loaded["vertices"], [("triangle", np.asarray(loaded["faces"]))])


def _read_ply(path: Path) -> Mesh:
    """trimesh reads any property, and meshio reads a binary file whose faces differ in their number of corners."""
    from trimesh.exchange.ply import load_ply

    if b"end_header" not in head_of(path):
        raise ValueError("its header has no end")
    try:
        with path.open("rb") as file:
            elements = load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"]
    except ValueError:
        return _read_with_meshio(path)
    columns = {}
    for element in ("face", "vertex"):
        rows = elements[element]["data"]
        for name in elements[element]["properties"]:
            # A list in a binary file comes as its count and its items.
            values = rows[name]["f1"] if rows[name].dtype.names else rows[name]
            if len(values) != elements[element]["length"]:
                raise ValueError("it is cut short")
            columns[name.casefold()] = np.array(values)
    vertices = np.column_stack([columns.pop(axis) for axis in "xyz"])
    faces = columns.pop("vertex_indices" if "vertex_indices" in columns else "vertex_index")
    data = {name: values.ravel() for name, values in columns.items() if values.size == len(values)}
    if faces.dtype != object:
        return Mesh(vertices, [("polygon", faces)], data)
    sizes = np.array([len(face) for face in faces])
    order = np.argsort(sizes, kind="stable")
    data = {name: values if len(values) == len(vertices) else values[order] for name, values in data.items()}
    return Mesh(vertices, [("polygon", np.stack(list(faces[sizes == size]))) for size in np.unique(sizes)], data)


def _read_xdmf(path: Path) -> Mesh:
    from meshio.xdmf.main import XdmfReader

    root = ElementTree.parse(path).getroot()
    grids = [grid for grid in root.iter("Grid") if grid.get("GridType", "Uniform") == "Uniform"]
    grids = [grid for grid in grids if grid.find("Topology") is not None]
    if len(grids) != 1:
        raise InputError(f"{path} holds {len(grids)} grids. {SAVE_ONE}")
    # meshio refuses whatever else a grid may hold, such as a time or sets.
    grid = ElementTree.Element("Grid")
    for part in grids[0]:
        is_array = part.tag == "Attribute" and part.get("Center") in ("Node", "Cell") and len(part) == 1
        if is_array or part.tag in ("Topology", "Geometry"):
            grid.append(part)
    bare = ElementTree.Element("Xdmf")
    ElementTree.SubElement(bare, "Domain").append(grid)
    reader = XdmfReader(path.resolve())
    # It looks for binary data in the working folder.
    with chdir(path.parent):
        read = reader.read_xdmf2 if root.get("Version", "3").startswith("2") else reader.read_xdmf3
        return _from_meshio(read(bare))


def _read_with_meshio(path: Path) -> Mesh:
    """meshio.read would print its reason for refusing a file, and exit."""
    import meshio
    from meshio._helpers import reader_map

    name = path.name.lower()
    formats = [
        kind for ending, kinds in meshio.extension_to_filetypes.items() if name.endswith(ending) for kind in kinds
    ]
    if name.endswith(".msh"):
        formats = ["gmsh" if head_of(path).lstrip().startswith(b"$") else "ansys"]
    if not formats or formats[0] not in reader_map:
        raise ValueError("its suffix is not that of a known format")
    try:
        return _from_meshio(reader_map[formats[0]](str(path)))
    except ValueError as error:
        if "gmsh:physical" not in str(error):
            raise
        raise InputError(
            f"{path} has physical groups for only some of its elements. Turn off Gmsh's Mesh.SaveAll, or save it in "
            "version 2.2 of the format."
        ) from None


def _from_meshio(mesh: Any) -> Mesh:
    data = {
        name: np.concatenate(blocks)
        for name, blocks in mesh.cell_data.items()
        if len({block.shape[1:] for block in blocks}) == 1
    }
    data |= mesh.point_data
    cells = [(block.type, np.asarray(block.data)) for block in mesh.cells]
    return Mesh(mesh.points, cells, {name.casefold(): values for name, values in data.items()})
