"""Each reader, fed its own format cut short or with bytes changed, gives a result or a clear error."""

from contextlib import suppress

import numpy as np
import pytest
from carto_export import write_export
from test_geometry_formats import subject_with, write_volume
from test_hospital_ecgs import write_aecg, write_dicom, write_muse
from test_readers import BALL, HEADER, write_mesh
from test_signal_formats import write_edf, write_signals
from test_wfdb_records import write_record

from tepi.errors import InputError
from tepi.formats.carto import read_carto_points, read_point_signals
from tepi.formats.companions import companion_files
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_points
from tepi.formats.recordings import Stated, read_recording
from tepi.formats.yaml_files import read_settings_file
from tepi.inputs.geometry import read_heart
from tepi.inputs.grid import read_grid
from tepi.inputs.sheet import read_sheet
from tepi.settings import resolve_settings

TEXTS = {
    "sheet.tsv": f"{HEADER}\tpacing_site\tend_ms\treference_segments\na\th.ply\te.csv\ts.csv\t1 2 3\t400\t3 4\n",
    "points.csv": "name,x,y,z,site\nA,1.5,2,3,epi\nB,4,5,6e1,body\n",
    "points.elec": "2\t4\n1\t1.5\t2\t3\n2\t4\t5\t6\n",
    "settings.yaml": "estimator: rrsr\nfilter:\n  rank: 12\n  snr_db: 20.5\n",
    "grid.yaml": "estimator: [rrsr]\nfilter:\n  rank: [12, 24]\n",
    "signals.txt": "time_ms,A,B\n0,1.5,2\n1,3,4\n2,5,6\n",
    "chamber.mesh": "#TriangulatedMeshVersion2.0\n[VerticesSection]\n0 = 0 0 0 0\n1 = 0 1 0 0\n2 = 1 0 0 0\n"
    "[TrianglesSection]\n0 = 0 1 2 0\n",
}


def heart(path):
    return read_heart(subject_with(path))


def wfdb(path):
    return companion_files(path), read_recording(path)


def carto(path):
    companion_files(path)
    return read_carto_points(path), read_point_signals(path, 1, "III")


READERS = {
    "sheet.tsv": read_sheet,
    "points.csv": read_points,
    "points.elec": read_points,
    "settings.yaml": lambda path: resolve_settings(read_settings_file(path)),
    "grid.yaml": lambda path: read_grid(path, {}),
    "signals.txt": read_recording,
    "signals.refECG": lambda path: read_recording(path, Stated(rate_hz=1000)),
    "signals.npz": read_recording,
    "muse.xml": read_recording,
    "aecg.xml": read_recording,
    "signals.dcm": read_recording,
    "signals.bdf": read_recording,
    "signals.hea": wfdb,
    "chamber.mesh": read_mesh,
    "heart.tri": heart,
    "heart.pts": heart,
    "heart.elem": heart,
    "1-Map_car.txt": carto,
}


def write_sample(path):
    if path.name in TEXTS:
        path.write_text(TEXTS[path.name])
    elif path.suffix == ".refECG":
        path.write_bytes(np.int32([2, 5]).tobytes() + np.arange(10, dtype="f4").tobytes())
    elif path.suffix == ".npz":
        write_signals(path)
    elif path.suffix in (".xml", ".dcm"):
        {"muse": write_muse, "aecg": write_aecg, "signals": write_dicom}[path.stem](path, np.ones((4, 8), int))
    elif path.suffix == ".bdf":
        write_edf(path, np.ones((200, 2), int))
    elif path.suffix == ".hea":
        write_record(path, np.ones((9, 2), int))
    elif path.suffix == ".elem":
        cells = np.c_[BALL.faces, np.full(len(BALL.faces), len(BALL.vertices))]
        write_volume(path, np.r_[BALL.vertices, [[0, 0, 0]]], "tetra", cells, np.ones((len(cells), 3)))
        path.with_suffix(".lon").unlink()
    elif path.stem == "heart":
        write_mesh(path)
    else:
        write_export(path.parent, np.eye(3)[:1], np.ones((9, 1)), np.ones((9, 1)), [0], [1], [1])


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_never_gives_a_traceback(tmp_path, name, rng):
    write_sample(path := tmp_path / name)
    READERS[name](path)
    for file, whole in [(file, file.read_bytes()) for file in sorted(tmp_path.iterdir())]:
        for trial in range(120):
            damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 4 == 0 else whole)
            for _ in range(trial % 4):
                at = rng.integers(min(len(whole), 300 if trial % 8 < 4 else len(whole)))
                damaged[at : at + 1] = rng.choice(
                    [b"", b"-", b"\n", b"\t", b"9", b"e99", b"nan", b'"', b"[", rng.bytes(1)]
                )
            file.write_bytes(damaged)
            with suppress(InputError):
                READERS[name](path)
        file.write_bytes(whole)
