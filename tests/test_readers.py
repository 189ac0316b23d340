import meshio
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from tepi.errors import InputError
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_points
from tepi.formats.recordings import read_recording
from tepi.inputs.sheet import read_sheet
from tepi.results.files import write_table

BALL = trimesh.creation.icosphere(1, radius=40)
HEADER = "subject\theart\telectrodes\tsignals"


def write_mesh(path):
    vertices, faces = np.array(BALL.vertices), np.array(BALL.faces)
    if path.suffix == ".tri":
        blocks = [
            f"{len(rows)}\n" + "".join(f"{n} {a} {b} {c}\n" for n, (a, b, c) in enumerate(rows, 1))
            for rows in (vertices, faces + 1)
        ]
        path.write_text("".join(blocks))
    elif path.suffix == ".pts":
        np.savetxt(path, vertices)
        np.savetxt(path.with_suffix(".fac"), faces + 1, "%d")
    elif path.suffix == ".mat":
        savemat(path, {"heart": {"node": vertices.T, "face": faces.T + 1}})
    else:
        meshio.Mesh(vertices, [("triangle", faces.astype(np.int32))]).write(path)


@pytest.mark.parametrize("suffix", [".tri", ".pts", ".mat", ".ply", ".vtu"])
def test_every_mesh_format_gives_the_same_triangles(tmp_path, suffix):
    write_mesh(path := tmp_path / f"heart{suffix}")
    mesh = read_mesh(path)
    np.testing.assert_allclose(mesh.vertices[mesh.triangles()], BALL.triangles)


@pytest.mark.parametrize("suffix", [".tri", ".mat", ".ply", ".vtu"])
def test_a_mesh_cut_short_is_refused_by_name(tmp_path, suffix):
    write_mesh(path := tmp_path / f"heart{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        read_mesh(path)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    start=st.sampled_from(["", "\ufeff", "Electrodes of patient 3\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    order=st.permutations(range(4)),
    positions=st.lists(st.tuples(*[st.floats(-500, 500)] * 3), min_size=1, max_size=5),
)
def test_an_electrode_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, ending, start, case, order, positions
):
    mark = "," if separator == ";" else "."
    rows = [[f"00{n}", *(repr(x).replace(".", mark) for x in at)] for n, at in enumerate(positions)]
    lines = [separator.join(row[column] for column in order) for row in [[*map(case, ("name", "x", "y", "z"))], *rows]]
    path = tmp_path_factory.mktemp("table") / "electrodes.csv"
    path.write_bytes((start + ending.join([*lines, "", 3 * separator])).encode())
    points = read_points(path)
    assert points.names == [row[0] for row in rows]
    np.testing.assert_array_equal(points.positions_mm, positions)


def test_a_table_and_a_ts_struct_give_the_same_recording(tmp_path, rng):
    signals_mv = rng.normal(size=(50, 3))
    np.savetxt(
        tmp_path / "a.csv", np.c_[np.arange(50) / 500, signals_mv], delimiter=",", header="Time (s),A,B,C", comments=""
    )
    savemat(tmp_path / "a.mat", {"ts": {"potvals": 1000 * signals_mv.T, "unit": "uV", "samplefrequency": "500 Hz"}})
    for recording in map(read_recording, (tmp_path / "a.csv", tmp_path / "a.mat")):
        assert recording.step_ms == pytest.approx(2)
        np.testing.assert_allclose(recording.signals_mv, signals_mv)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("time_ms,A,B\n0,1,2\n1,1,2\n2,1,2\n3,1,2\n7,1,2\n8,1,2", "line 6: times must rise in even steps"),
        ("time,A,B\n0,1,2\n1,1,2", "time column has no unit"),
        ("time_ms,A,B\n0,1,2\n1,x,2", "line 3: 'x' in column 'A' is not a number"),
        ("time_ms,A,a\n0,1,2\n1,1,2", "2 columns named 'a'"),
    ],
)
def test_a_doubtful_signal_table_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "signals.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_recording(path)


def test_a_sheet_keeps_names_as_text_and_passes_other_columns_through(tmp_path):
    (path := tmp_path / "s.tsv").write_text(f"{HEADER}\tAge\tRhythm\n007\th.ply\te.csv\tbeats\\1.csv\t061\tLBBB\n")
    [subject] = read_sheet(path)
    assert (subject.subject, subject.extra, subject.rhythm) == ("007", {"Age": "061"}, "lbbb")
    assert subject.signals == [tmp_path.resolve() / "beats/1.csv"]


@pytest.mark.parametrize(
    "text, complaint",
    [
        (f"{HEADER}\n../up\th\te\ts", "cannot name a subject's folder"),
        (f"{HEADER}\n$(rm x)\th\te\ts", "cannot name a subject's folder"),
        (f"{HEADER}\na\th\te\ts\nA\th\te\ts", "appears twice"),
        (f"{HEADER}\tbad_lead\na\th\te\ts\t3", "Did you mean 'bad_leads'"),
        (f"{HEADER}\trhythm\tpacing_site\na\th\te\ts\tsinus\t1 2 3", "contradicts"),
        (f"{HEADER}\na\t\te\ts", "line 2: heart is empty"),
    ],
)
def test_a_doubtful_sheet_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "s.tsv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_sheet(path)


def test_a_formula_stays_text_and_an_unknown_stays_empty_in_a_table(tmp_path):
    write_table(path := tmp_path / "t.tsv", ["a", "b", "c"], [{"a": "=1+1", "b": "-3", "c": np.nan}])
    assert path.read_text() == "a\tb\tc\n'=1+1\t-3\t\n"
