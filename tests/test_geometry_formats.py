import shutil

import meshio
import nibabel
import numpy as np
import pytest
import trimesh
from running import row_in, surface_in

from tepi import pipeline
from tepi.anatomy.heart import find_ventricles
from tepi.anatomy.repair import closed_surface
from tepi.anatomy.voxels import Voxels
from tepi.errors import InputError
from tepi.formats.meshes import read_mesh
from tepi.inputs.geometry import read_heart
from tepi.inputs.sheet import Subject
from tepi.phantoms import body
from tepi.settings import resolve_settings

SMALL = resolve_settings({"points": 300, "anatomy.grid_nodes": 2500})


def subject_with(*files, **cells):
    return Subject(subject="s", heart=[*files], signals=[files[0]], **cells)


def write_volume(path, points, kind, cells, fibres):
    if path.suffix == ".elem":
        np.savetxt(path.with_suffix(".pts"), 1000 * points, header=str(len(points)), comments="")
        np.savetxt(
            path,
            cells,
            {"tetra": "Tt", "hexahedron": "Hx"}[kind] + " %d" * cells.shape[1] + " 1",
            header=str(len(cells)),
            comments="",
        )
        np.savetxt(path.with_suffix(".lon"), fibres, header="1", comments="")
    else:
        meshio.Mesh(points, [(kind, cells)], cell_data={"Fibers": [fibres]}).write(
            path, {".msh": "gmsh"}.get(path.suffix)
        )


@pytest.mark.parametrize("suffix", [".vtk", ".vtu", ".msh", ".elem"])
def test_tetrahedra_give_their_boundary_and_their_fibres(heart, tmp_path, suffix):
    cells = heart.grid_cells.copy()
    cells[::3] = cells[::3, [1, 0, 2, 3]]
    write_volume(
        path := tmp_path / f"heart{suffix}", heart.grid.points_mm, "tetra", cells, np.tile([0, 0, 2.0], (len(cells), 1))
    )
    given = read_heart(subject_with(path))
    assert given.surface.volume_ml == pytest.approx(heart.grid.volume_ml.sum(), rel=0.03)
    assert given.fibres[1][0].tolist() == [0, 0, 2]


@pytest.mark.slow
def test_hexahedra_give_a_heart_with_the_fibres_that_came_with_them(tmp_path):
    wall = body.biventricle()
    voxels = Voxels.around(wall.vertices_mm, 2.0)
    offsets = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
    cells = np.ravel_multi_index((np.argwhere(voxels.inside(wall))[:, None] + offsets).T, voxels.shape).T
    write_volume(
        path := tmp_path / "heart.vtu",
        voxels.centres_mm() - 1,
        "hexahedron",
        cells,
        np.tile([0, 3.0, 0], (len(cells), 1)),
    )
    heart = pipeline.anatomy(subject_with(path), SMALL).heart
    assert heart.surface.volume_ml == pytest.approx(wall.volume_ml, rel=0.03)
    assert set(range(1, 27)) <= set(heart.grid.segment)
    np.testing.assert_allclose(heart.cloud.fibres[:, 1], 1)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.slow
def test_a_wall_is_built_from_separate_surfaces(tmp_path, closed):
    def bowl(name, centre_x, *radii):
        ball = trimesh.creation.uv_sphere(count=(33, 24))
        points, faces = ball.vertices * radii + [centre_x, 0, 0], ball.faces[ball.triangles_center[:, 2] < 0]
        points[:, 2] = np.minimum(points[:, 2], 0) if closed else points[:, 2]
        meshio.Mesh(points, [("triangle", (ball.faces if closed else faces).astype(np.int32))]).write(tmp_path / name)
        return tmp_path / name, 2 / 3 * np.pi * np.prod(radii) / 1000

    (epi, whole_ml), (lv, lv_ml), (rv, rv_ml) = (
        bowl("e.ply", 0, 58, 42, 85),
        bowl("l.ply", -22, 22, 25, 60),
        bowl("r.ply", 30, 20, 25, 50),
    )
    surface = read_heart(subject_with(rv, epi, lv)).surface
    assert surface.volume_ml == pytest.approx(whole_ml - lv_ml - rv_ml, rel=0.05)
    assert find_ventricles(surface, None)[0].count == 2


@pytest.mark.parametrize("slice_mm", [1.5, 9.0])
@pytest.mark.slow
def test_a_label_volume_gives_its_wall_in_the_images_frame(tmp_path, slice_mm):
    to_mm = np.array([[0, -1.5, 0, 70], [1.5, 0, 0, -60], [0, 0, -slice_mm, -slice_mm / 2], [0, 0, 0, 1]])
    x, y, z = np.tensordot(to_mm[:3, :3], np.indices((80, 80, int(100 / slice_mm))), 1) + to_mm[:3, 3, None, None, None]
    outer, inner = (np.hypot(np.hypot(x - 10, y) / across, z / down) < 1 for across, down in ((35, 85), (24, 72)))
    nibabel.save(
        nibabel.Nifti1Image((outer * (2 - inner + (~inner & (y > 20)))).astype(np.uint8), to_mm), tmp_path / "lv.nii.gz"
    )
    given = read_heart(subject_with(tmp_path / "lv.nii.gz"))
    assert given.surface.volume_ml == pytest.approx(2 / 3 * np.pi * (35**2 * 85 - 24**2 * 72) / 1000, rel=0.06)
    assert "2, 3 were taken as wall" in given.notes[0]
    chambers, ventricles, [note] = find_ventricles(given.surface, None)
    assert (chambers.count, "LV alone" in note) == (1, True)
    np.testing.assert_allclose(ventricles.frame.apex_mm, [10, 0, -85], atol=5)


def test_small_defects_are_repaired_and_recorded(rng):
    ball, notes = trimesh.creation.icosphere(4, radius=40), []
    faces = np.where(rng.random((len(ball.faces), 1)) < 0.3, ball.faces[:, ::-1], ball.faces)
    soup = np.vstack([ball.vertices[np.vstack([faces[3:], faces[9:12]])].reshape(-1, 3), 60 + np.eye(3)])
    repaired = closed_surface(soup, np.arange(len(soup)).reshape(-1, 3), notes)
    assert repaired.mesh.is_volume
    assert repaired.volume_ml == pytest.approx(ball.volume / 1000, rel=1e-4)
    assert [note.split()[1] for note in notes] == ["stray", "small"]


def test_units_winding_order_and_reference_leave_the_estimators_input_exactly_as_it_was(phantoms, tmp_path, rng):
    """The estimators are deterministic, so this is what makes the results the same."""
    folder = shutil.copytree(phantoms, tmp_path / "data")
    for name in ("heart", "torso"):
        mesh = meshio.read(folder / f"{name}.vtu")
        meshio.Mesh(mesh.points / 1000, [("triangle", rng.permutation(mesh.cells[0].data)[:, ::-1])]).write(
            folder / f"{name}-m.vtu"
        )
    rows = rng.permutation(np.loadtxt(folder / "body-electrodes.tsv", str, skiprows=1))
    np.savetxt(
        folder / "e.csv",
        np.c_[rows[:, 0], rows[:, 1:].astype(float) / 10],
        "%s",
        ",",
        header="name,x (cm),y (cm),z (cm)",
        comments="",
    )
    signals_mv, order = np.loadtxt(folder / "paced.csv", delimiter=",", skiprows=1)[:, 1:], rng.permutation(120)
    np.savez(
        folder / "uv.npz",
        ecg=1000 * (signals_mv - signals_mv[:, [7]])[:, order],
        names=[f"e{n + 1}" for n in order],
        fs=1000,
    )
    cells = dict(
        heart="heart-m.vtu",
        torso="torso-m.vtu",
        electrodes="e.csv",
        signals="uv.npz",
        length_unit="m",
        signal_unit="uV",
    )
    found = []
    for subject in (row_in(folder, "paced"), row_in(folder, "paced", **cells)):
        anatomy = pipeline.anatomy(subject, SMALL)
        transfer = pipeline.transfer(subject, SMALL, anatomy)
        beat = pipeline.signals(subject, SMALL, anatomy, transfer)
        transfer_mv = beat.referenced(transfer.lead_field.transfer_mv.T)
        found.append((beat.signals_mv, anatomy.heart.grid.points_mm, transfer_mv))
    for one, other in zip(*found):
        np.testing.assert_array_equal(one, other)


@pytest.mark.slow
def test_the_published_geometries(reference_data):
    folder = reference_data / "data/formats"
    parts = [folder / f"surfaces/heart_{name}.ply" for name in ("epi", "endo_lv", "endo_rv", "base")]
    for files in (parts, [folder / "surfaces/heart.vtp"], [folder / "volumes/crtdemo_mesh_oriented.vtk"]):
        assert find_ventricles(read_heart(subject_with(*files)).surface, None)[0].count == 2
    emidec = read_heart(subject_with(folder / "volumes/emidec_labels.nii.gz"))
    voxel_ml = np.prod(nibabel.load(folder / "volumes/emidec_labels.nii.gz").header.get_zooms()) / 1000
    assert emidec.surface.volume_ml == pytest.approx((4606 + 759 + 29) * voxel_ml, rel=0.08)
    kit = reference_data / "data/kit-paced/geometry"
    assert surface_in(kit / "heart_res1.mat").volume_ml == pytest.approx(
        surface_in(kit / "heart_res1.ply").volume_ml, rel=1e-3
    )
    with pytest.raises(InputError, match="SCIRun"):
        read_mesh(folder / "matlab/scirun_written_daltorsoepi.mat")
