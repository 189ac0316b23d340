"""Mesh, image and point files, each written from its format's description."""

import base64
import gzip
import json
import subprocess
import sys
import zlib
from contextlib import suppress

import h5py
import nibabel
import numpy as np
import pytest

from tepi.errors import InputError
from tepi.formats import packed
from tepi.formats.geometry_files import geometry_companions
from tepi.formats.images import read_image
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_points
from tepi.formats.spaces import stated_space

CUBE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)], float)
SIDES = [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]
MIXED = [*SIDES[:5], (3, 0, 4), (3, 4, 7)]


def area(mesh):
    a, b, c = mesh.vertices[mesh.triangles()].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def lines(rows, form="{}"):
    return "".join(form.format(" ".join(f"{x:g}" for x in row)) + "\n" for row in rows)


def legacy_polydata(binary):
    def block(values, dtype):
        return np.array(values, dtype).tobytes() + b"\n" if binary else lines([values]).encode()

    polygons = [n for face in MIXED for n in (len(face), *face)]
    parts = [
        b"# vtk DataFile Version 3.0\n3D Slicer output. SPACE=RAS\n%s\n" % (b"BINARY" if binary else b"ASCII"),
        b"DATASET POLYDATA\nPOINTS 8 float\n" + block(CUBE.ravel(), ">f4"),
        b"METADATA\nCOMPONENT_NAMES\n\ny\n\n\nLINES 1 3\n" + block([2, 0, 1], ">i4"),
        b"POLYGONS 7 %d\n" % len(polygons) + block(polygons, ">i4"),
        b"CELL_DATA 8\nSCALARS Tag int\nLOOKUP_TABLE default\n" + block([9, 1, 1, 1, 1, 1, 2, 2], ">i4"),
        b"POINT_DATA 8\nCOLOR_SCALARS rgb 3\n" + block([1] * 24, "u1"),
        b"FIELD f 2\nwho 1 8 string\n" + (b"\xc2ab" * 8 + b"\n" if binary else b"ab\n" * 8),
        b"fibres 3 8 double\n" + block([0, 0, 1] * 8, ">f8"),
    ]
    return b"".join(parts)


def vtp(mode):
    """The last array is text, which TEPI has no use for."""
    corners, ends = np.concatenate(MIXED), np.cumsum([len(face) for face in MIXED])
    arrays = [CUBE.astype("<f4"), corners.astype("<i4"), ends.astype("<i4"), np.array([1] * 5 + [2, 2], "<i4")]
    elements, appended = [], b""
    for name, array in zip(("Points", "connectivity", "offsets", "Tag"), arrays):
        start = f'<DataArray Name="{name}" type="{array.dtype.name.title()}" NumberOfComponents="{array[0].size}"'
        data = array.tobytes()
        if mode == "ascii":
            elements.append(f'{start} format="ascii">{lines([array.ravel()])}</DataArray>')
        elif mode == "base64":
            text = base64.b64encode(np.uint32(len(data)).tobytes() + data).decode()
            elements.append(f'{start} format="binary">{text}</DataArray>')
        else:
            elements.append(f'{start} format="appended" offset="{len(appended)}"/>')
            block = zlib.compress(data)
            appended += np.uint32([1, 32768, len(data), len(block)]).tobytes() + block
    compressor = 'compressor="vtkZLibDataCompressor"' if appended else ""
    text = (
        f'<VTKFile type="PolyData" byte_order="LittleEndian" {compressor}><PolyData>'
        f'<Piece NumberOfPoints="8" NumberOfPolys="7"><Points>{elements[0]}</Points>'
        f"<Polys>{elements[1]}{elements[2]}</Polys><CellData>{elements[3]}"
        '<DataArray type="String" Name="who" format="ascii">97 0</DataArray></CellData></Piece></PolyData>'
    )
    return text.encode() + b'<AppendedData encoding="raw">\n_' + appended + b"\n</AppendedData></VTKFile>"


def ply(binary):
    """With texture coordinates on its faces, and an element of edges."""
    header = (
        f"ply\nformat {'binary_little_endian' if binary else 'ascii'} 1.0\nelement vertex 8\nproperty float x\n"
        "property float y\nproperty float z\nelement face 6\nproperty list uchar int vertex_indices\n"
        "property list uchar float texcoord\nproperty short flags\n"
        "element edge 1\nproperty int vertex1\nproperty int vertex2\nend_header\n"
    )
    if not binary:
        return (header + lines(CUBE) + lines(SIDES, "4 {} 8 0 0 1 0 1 1 0 1 3") + "0 1\n").encode()
    faces = [b"\x04" + np.int32(face).tobytes() + b"\x08" + bytes(32) + b"\x03\x00" for face in SIDES]
    return header.encode() + CUBE.astype("<f4").tobytes() + b"".join(faces) + np.int32([0, 1]).tobytes()


def mixed_ply():
    header = ply(True).partition(b"property list uchar float")[0].replace(b"face 6", b"face 7") + b"end_header\n"
    faces = [bytes([len(face)]) + np.int32(face).tobytes() for face in MIXED]
    return header + CUBE.astype("<f4").tobytes() + b"".join(faces)


def obj():
    faces = "".join("f " + " ".join(f"{n - 8}/1/1" for n in face) + "\n" for face in MIXED)
    return ("mtllib gone.mtl\n" + lines(CUBE, "v {} 0.5 0.5 0.5") + "vn 0 0 1\nvt 0 0\ng a\n" + faces).encode()


CUBES = {
    "text.vtk": legacy_polydata(False),
    "binary.VTK": legacy_polydata(True),
    "ascii.vtp": vtp("ascii"),
    "base64.vtp": vtp("base64"),
    "zlib.vtp": vtp("zlib"),
    "text.ply": ply(False),
    "binary.ply": ply(True),
    "mixed.ply": mixed_ply(),
    "cube.obj": obj(),
    "cube.off": ("COFF\n8 7 0\n" + lines(CUBE, "{} 9 9 9 255") + lines([(len(f), *f) for f in MIXED])).encode(),
}


@pytest.mark.parametrize("name", CUBES)
def test_a_cube_is_read_whatever_else_its_file_holds(tmp_path, name):
    (tmp_path / name).write_bytes(CUBES[name])
    mesh = read_mesh(tmp_path / name)
    np.testing.assert_array_equal(mesh.vertices, CUBE)
    assert area(mesh) == pytest.approx(6)
    if ".vt" in name.lower():
        assert area(mesh.only(mesh.data["tag"] == 2)) == pytest.approx(1)


@pytest.mark.parametrize("name", CUBES)
def test_a_damaged_cube_never_gives_a_traceback(tmp_path, name, rng):
    for trial in range(40):
        damaged = bytearray(CUBES[name])
        at = rng.integers(len(damaged))
        damaged[at : at + 1 if trial % 3 else None] = rng.choice([b"", b"-", b"\n", b"9", b"e99", rng.bytes(1)])
        (tmp_path / name).write_bytes(damaged)
        with suppress(InputError):
            read_mesh(tmp_path / name).triangles()


def test_slicers_comment_states_a_models_frame(tmp_path):
    for name in ("text.vtk", "cube.obj"):
        (tmp_path / name).write_bytes(CUBES[name])
    assert (stated_space(tmp_path / "text.vtk"), stated_space(tmp_path / "cube.obj")) == ("RAS", None)


def test_the_pieces_of_a_grid_have_no_face_between_them(tmp_path):
    def array(name, values, width=1):
        kind = "Float32" if width == 3 else "Int32"
        return f'<DataArray Name="{name}" type="{kind}" NumberOfComponents="{width}">{lines([values])}</DataArray>'

    cells = array("connectivity", [0, 1, 3, 2, 4, 5, 7, 6]) + array("offsets", [8]) + array("types", [11])
    pieces = "".join(
        f'<Piece NumberOfPoints="8" NumberOfCells="1"><Points>{array("p", np.add(CUBE, [x, 0, 0]).ravel(), 3)}</Points>'
        f"<Cells>{cells}</Cells></Piece>"
        for x in (0, 1)
    )
    (tmp_path / "a.vtu").write_text(f"<VTKFile><UnstructuredGrid>{pieces}</UnstructuredGrid></VTKFile>")
    assert area(read_mesh(tmp_path / "a.vtu")) == pytest.approx(10)


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ("Hx 4 5 6 7 0 3 2 1 1", 6),
        ("Hx 0 1 2 3 4 5 6 7", 6),
        ("Pr 0 1 3 4 7 5 1", 3 + 2**0.5),
        ("Pr 0 1 3 4 5 7 1", 3 + 2**0.5),
        ("Py 0 1 2 3 4 1", 2 + 2**0.5),
    ],
)
def test_opencarps_elements_are_whole_in_either_order_of_corners(tmp_path, element, expected):
    (tmp_path / "H.PTS").write_text("8\n" + lines(CUBE))
    (tmp_path / "H.ELEM").write_text(f"2\nLn 0 1 5\n{element}\n")
    assert area(read_mesh(tmp_path / "H.PTS")) == pytest.approx(expected)


def xdmf(folder, grids):
    with h5py.File(folder / "numbers.h5", "w") as file:
        file["points"], file["cells"] = CUBE, np.arange(8)[None]
    grid = (
        '<Grid><Time Value="0"/><Topology TopologyType="Hexahedron" NumberOfElements="1">'
        '<DataItem Dimensions="1 8" DataType="Int" Format="HDF">numbers.h5:/cells</DataItem></Topology>'
        '<Geometry GeometryType="XYZ"><DataItem Dimensions="8 3" Format="HDF">\n numbers.h5:/points\n</DataItem>'
        "</Geometry></Grid>"
    )
    (folder / "a.xdmf").write_text(f'<Xdmf Version="3.0"><Domain>{grid * grids}</Domain></Xdmf>')
    return folder / "a.xdmf"


def test_several_grids_are_refused_as_that(tmp_path):
    assert area(read_mesh(xdmf(tmp_path, 1))) == pytest.approx(6)
    with pytest.raises(InputError, match="holds 2 grids"):
        read_mesh(xdmf(tmp_path, 2))
    (tmp_path / "a.vtm").write_text("<VTKFile/>")
    with pytest.raises(InputError, match="several grids"):
        read_mesh(tmp_path / "a.vtm")


def test_every_file_beside_a_geometry_is_an_input(tmp_path):
    texts = {
        "T.NODE": "4 3 0 0\n1 0 0 0\n2 1 0 0\n3 0 1 0\n4 0 0 1 # top\n",
        "T.ELE": "1 4 1\n1 1 2 3 4 7\n",
        "a.inp": "*Include, input=b.inp\n",
        "b.inp": "*INCLUDE, INPUT=c d.inp\n*INCLUDE, INPUT=a.inp\n",
        "a.nhdr": "NRRD0004\ndata file: a.raw.gz\n",
        "H.PTS": "",
        "H.ELEM": "",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    def beside(name):
        return {path.name for path in geometry_companions(tmp_path / name)} - {name, "H.fac"}

    assert read_mesh(tmp_path / "T.ELE").data["tag"].tolist() == [7]
    assert beside("T.ELE") == {"T.NODE"}
    assert beside("a.inp") == {"b.inp", "c d.inp"}
    assert beside("a.nhdr") == {"a.raw.gz"}
    assert beside("H.lon") == {"H.PTS", "H.ELEM"}
    assert beside(xdmf(tmp_path, 1).name) == {"numbers.h5"}


def test_listing_them_imports_nothing_heavy():
    code = "import sys, tepi.formats.geometry_files; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_packed_files_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    claimed = CUBES["zlib.vtp"].replace(np.uint32([1, 32768, 96]).tobytes(), np.uint32([1, 32768, 3e9]).tobytes())
    (tmp_path / "a.vtp").write_bytes(claimed)
    with h5py.File(tmp_path / "a.med", "w") as file:
        file.create_dataset("points", (10**9, 3), "f8", compression="gzip")
    monkeypatch.setattr(packed, "MOST_BYTES", 10**6)
    (tmp_path / "a.vol.gz").write_bytes(gzip.compress(b" " * 2 * 10**6) + gzip.compress(b" "))
    for name in ("a.vtp", "a.med", "a.vol.gz"):
        with pytest.raises(InputError, match="unpack"):
            read_mesh(tmp_path / name)
    with pytest.raises(InputError, match="unpacks past"):
        read_image(nrrd(tmp_path, np.zeros(10**5), "sizes: 2 2 2\nspace directions: (1,0,0) (0,1,0) (0,0,1)"))


def nrrd(folder, values, fields, dimension=3):
    header = f"NRRD0004\ntype: uchar\ndimension: {dimension}\nencoding: gzip\n{fields}\n\n"
    (folder / "a.seg.nrrd").write_bytes(header.encode() + gzip.compress(values.astype("u1").tobytes(order="F")))
    return folder / "a.seg.nrrd"


@pytest.mark.parametrize(
    ("space", "signs"), [("left-posterior-superior", [1, 1, 1]), ("RAS", [-1, -1, 1]), ("LAS", [1, -1, 1])]
)
def test_an_nrrd_image_is_placed_in_lps(tmp_path, space, signs):
    values = np.zeros((2, 3, 4))
    values[1, 2, 3] = 5
    fields = f"space: {space}\nsizes: 2 3 4\nspace directions: (0,2,0) (3,0,0) (0,0,-4)\nspace origin: (10,20,30)"
    image = read_image(nrrd(tmp_path, values, fields))
    assert image.space == "LPS"
    np.testing.assert_allclose(image.centres_mm(image.labels == 5), [np.multiply(signs, [16, 22, 18])])


def test_overlapping_segments_keep_a_label_each(tmp_path):
    layers = np.zeros((2, 3, 1, 1))
    layers[0], layers[1, 1] = 1, 1
    fields = "space: LPS\nsizes: 2 3 1 1\nspace directions: none (1,0,0) (0,1,0) (0,0,1)"
    fields += "".join(f"\nSegment{n}_Layer:={n}\nSegment{n}_LabelValue:=1" for n in (0, 1))
    assert read_image(nrrd(tmp_path, layers, fields, 4)).labels.ravel().tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("sform", "qform", "problem"),
    [(None, None, "no valid"), (0, None, "no valid"), (-2, 2, "opposite"), (0, 2, None), (2, None, None)],
)
def test_a_nifti_image_needs_one_handedness(tmp_path, sform, qform, problem):
    image = nibabel.Nifti1Image(np.ones((2, 2, 2), np.uint8), None)
    if qform is not None:
        image.header.set_qform(np.diag([qform, 2, 2, 1]), 1)
    if sform is not None:
        image.header.set_sform(np.diag([sform, 2, 2, 1]), 1)
    (tmp_path / "a.nii").write_bytes(image.header.binaryblock + bytes(4) + bytes(8))
    if problem:
        with pytest.raises(InputError, match=problem):
            read_image(tmp_path / "a.nii")
    else:
        assert read_image(tmp_path / "a.nii").to_mm[0, 0] == 2


@pytest.mark.parametrize(("stated", "x_mm"), [("LPS", 1.5), ("1", 1.5), ("RAS", -1.5), ("0", -1.5), (None, -1.5)])
def test_fiducials_are_read_in_lps(tmp_path, stated, x_mm):
    header = f"# CoordinateSystem = {stated}\n" if stated else ""
    (tmp_path / "a.fcsv").write_text(f'{header}n1,1.5,0,3,0,0,0,1,1,1,0,"V1, upper",,\n')
    points = read_points(tmp_path / "a.fcsv", "cm")
    assert (points.names, points.positions_mm.tolist()) == (["V1, upper"], [[x_mm, 0, 3]])


def test_markups_state_their_frame_and_unit_and_which_points_were_placed(tmp_path):
    markup = {"coordinateSystem": "RAS", "coordinateUnits": "um", "controlPoints": []}
    markup["controlPoints"].append({"label": "A", "position": [1000, 2000, 3000]})
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}))
    assert read_points(tmp_path / "a.mrk.json").positions_mm.tolist() == [[-1, -2, 3]]
    markup["controlPoints"].append({"label": "B", "position": [0, 0, 0], "positionStatus": "undefined"})
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [markup]}))
    with pytest.raises(InputError, match="no position for B"):
        read_points(tmp_path / "a.mrk.json")


def test_gmshs_partial_physical_groups_are_named_as_the_cause(tmp_path):
    sections = {
        "MeshFormat": "4.1 0 8\n",
        "Entities": "0 0 1 1\n1 0 0 0 1 1 0 0 0\n1 0 0 0 1 1 1 1 7 0\n",
        "Nodes": "1 4 1 4\n3 1 0 4\n1\n2\n3\n4\n" + lines(CUBE[[0, 1, 3, 4]]),
        "Elements": "2 2 1 2\n2 1 2 1\n1 1 2 3\n3 1 4 1\n2 1 2 3 4\n",
    }
    (tmp_path / "a.msh").write_text("".join(f"${name}\n{text}$End{name}\n" for name, text in sections.items()))
    with pytest.raises(InputError, match="SaveAll"):
        read_mesh(tmp_path / "a.msh")
