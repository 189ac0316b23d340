"""Maps on the user's mesh, and the set for openCARP, which TorchCor's reader of that format must accept."""

import importlib.util
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

import meshio
import numpy as np
import pytest
import trimesh
from made_results import contents_of, made_result

from tepi.errors import InputError
from tepi.report.mesh_maps import export_mesh_maps
from tepi.report.opencarp_set import BORDER, CORE, export_opencarp
from tepi.results.files import write_result


@pytest.fixture
def folder(tmp_path):
    result = made_result()
    result.datasets["scar_core"] = result["points_mm"][:, 0] > 20
    write_result(tmp_path / "posterior.h5", result)
    return tmp_path


@pytest.fixture
def their_reader(monkeypatch):
    source = Path(sys.prefix, "peers/torchcor/core/mesh.py")
    if not source.exists():
        pytest.skip("`make test` installs TorchCor")
    monkeypatch.setitem(sys.modules, "torch", MagicMock())
    spec = importlib.util.spec_from_file_location("their_mesh", source)
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module.MeshReader


def test_another_programs_reader_finds_the_ball_with_its_scar_fibres_and_onset(folder, their_reader):
    export_opencarp(folder, carp := folder / "carp", 2.0)
    nodes_mm, elements, tags, fibres = their_reader(carp).read()
    corners_mm, ball = nodes_mm[elements.Tt.data], trimesh.creation.icosphere(2, radius=30)
    volumes_mm3, centres_mm = np.linalg.det(corners_mm[:, 1:] - corners_mm[:, :1]) / 6, corners_mm.mean(axis=1)
    np.testing.assert_allclose(volumes_mm3, 8 / 6, rtol=1e-3)
    assert volumes_mm3.sum() == pytest.approx(ball.volume, rel=0.02)
    assert set(np.unique(elements.Tt.data)) == set(range(len(nodes_mm)))
    # In a conforming mesh, only the faces on the outside belong to one element.
    faces = np.sort(elements.Tt.data[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3))
    faces, counts = np.unique(faces, axis=0, return_counts=True)
    assert counts.max() == 2
    assert np.linalg.norm(nodes_mm[faces[counts == 1]], axis=2).min() > 26
    assert [centres_mm[tags == tag, 0].mean() for tag in (BORDER, CORE)] == pytest.approx([15, 23], abs=2)
    assert np.median(np.abs(np.sum(fibres * centres_mm, axis=1)) / np.linalg.norm(centres_mm, axis=1)) > 0.98

    assert (carp / "heart.lon").read_text().startswith("1\n")
    settings = dict(re.findall(r"^([\w.\[\]]+) = (.*)$", (carp / "heart.par").read_text(), re.MULTILINE))
    assert {int(settings[f"gregion[{n}].ID[0]"]) for n in range(int(settings["num_gregions"]))} == set(tags)
    assert len(list(carp.glob("*.vtx"))) == int(settings["num_stim"])
    count, domain, *first = (carp / settings["stim[0].elec.vtx_file"].strip('"')).read_text().split()
    assert (int(count), domain) == (len(first), "intra")
    assert nodes_mm[list(map(int, first)), 2].max() < -22
    assert np.median(np.abs(np.loadtxt(carp / "activation.dat") - (30 + nodes_mm[:, 2]))) < 2


@pytest.mark.parametrize("name, edge_mm, complaint", [(".", 2, "exists already"), ("new", 0.01, "give from 0.2")])
def test_a_folder_in_use_or_a_mesh_too_fine_is_refused(folder, name, edge_mm, complaint):
    before = contents_of(folder)
    with pytest.raises(InputError, match=complaint):
        export_opencarp(folder, folder / name, edge_mm)
    assert contents_of(folder) == before


def test_maps_keep_the_meshs_own_vertices_and_leave_out_what_is_off_the_wall(folder):
    ball = trimesh.creation.icosphere(3, radius=22)
    vertices = np.vstack([ball.vertices, [0, 0, 90]])
    meshio.Mesh(vertices, [("triangle", ball.faces)]).write(folder / "mine.vtu")
    export_mesh_maps(folder, folder / "mine.vtu")
    maps = meshio.read(folder / "maps.vtu")
    np.testing.assert_array_equal(maps.points, vertices)
    np.testing.assert_array_equal(maps.cells_dict["triangle"], ball.faces)
    *times_ms, outside_ms = maps.point_data["activation_ms"]
    assert np.median(np.abs(times_ms - (30 + ball.vertices[:, 2]))) < 1.5
    assert np.isnan(outside_ms)
    for wrong in (vertices + 200, vertices / 1000):
        meshio.Mesh(wrong, [("triangle", ball.faces)]).write(folder / "wrong.vtu")
        with pytest.raises(InputError, match=r"wrong\.vtu does not lie on the wall"):
            export_mesh_maps(folder, folder / "wrong.vtu")
