"""Stated frames, the heart's shape, and its place in the chest."""

from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tepi.anatomy.body import body_axes, standard_electrodes_mm
from tepi.anatomy.ventricles import Frame
from tepi.anatomy.voxels import Voxels
from tepi.errors import InputError
from tepi.inputs.geometry import read_heart, read_row_points
from tepi.inputs.geometry_checks import check_geometry, check_position
from tepi.inputs.placement import read_placement
from tepi.inputs.references import scar_at
from tepi.inputs.sheet import Subject, read_sheet
from tepi.phantoms import body
from tepi.signals.preparation import Electrodes
from tepi.surface import Surface, level_surface

HALF_TURN = np.array([-1.0, -1, 1])
# The phantom's own axes are those of the ventricles' frame, with the base at the origin.
FRAME = Frame(body.HEART_POSE.apply([0, 0, -84]) + body.HEART_BASE_MM, body.HEART_POSE.as_matrix().T, 84, 9)


def row(heart=Path("heart.ply"), **cells):
    return Subject(subject="s", heart=[heart], signals=[heart], **({"torso": Path("torso.ply")} | cells))


@pytest.fixture(scope="module")
def wall():
    return body.biventricle().with_about(3000)


def moved(wall, turn, shift_mm):
    """The wall and its frame, turned about the wall's centre."""
    offset_mm = wall.mesh.centroid + shift_mm - turn.apply(wall.mesh.centroid)
    frame = replace(FRAME, apex_mm=turn.apply(FRAME.apex_mm) + offset_mm, axes=turn.apply(FRAME.axes))
    return Surface(turn.apply(wall.vertices_mm) + offset_mm, wall.faces), frame


def test_a_slightly_misplaced_heart_passes(wall, rng):
    for _ in range(3):
        heart, frame = moved(wall, Rotation.from_rotvec(rng.normal(0, 0.08, 3)), rng.uniform(-8, 8, 3))
        assert not any("place" in note for note in check_position(row(), heart, body.torso(), frame))


@pytest.mark.parametrize(
    ("axis", "degrees", "shift_mm", "problem"),
    [
        ("z", 0, [0, 60, 0], "behind the front"),
        ("z", 180, [0, 0, 0], "behind the front"),
        ("x", 180, [0, 0, 0], "behind the front"),
        ("y", 180, [0, 0, 0], "right of the midline"),
    ],
)
def test_a_heart_that_is_deep_or_turned_is_refused_unless_the_sheet_says(wall, axis, degrees, shift_mm, problem):
    heart, frame = moved(wall, Rotation.from_euler(axis, degrees, degrees=True), shift_mm)
    with pytest.raises(InputError, match=f"{problem}.*LPS and RAS"):
        check_position(row(), heart, body.torso(), frame)
    assert "skipped" in check_position(row(skip_checks=["position"]), heart, body.torso(), frame)[-1]


def test_chest_leads_show_a_turned_heart_with_no_torso(wall):
    subject = row(torso=None, electrodes=[Path("e.csv")])
    places_mm = np.array([[50, -110, 0], [85, -100, -10], [125, -80, -10.0]])
    leads = Electrodes(["V3", "V4", "V5"], places_mm, np.zeros(3, bool))
    assert "not checked" in check_position(subject, wall, None, FRAME, leads)[0]
    with pytest.raises(InputError, match="away from V3"):
        check_position(subject, wall, None, FRAME, replace(leads, positions_mm=places_mm * HALF_TURN))


@pytest.mark.parametrize("height", [0.75, 0.85, 0.95])
def test_the_arms_electrodes_are_level_on_a_torso_as_wide_as_it_is_tall(wall, height, rng):
    barrel, turn = body.torso(), Rotation.random(rng=rng)
    x, y, z = barrel.vertices_mm.T
    shouldered_mm = np.column_stack([x * (1.1 + z / 900), y, height * z + 0.1 * x * (z > 0) * (x > 0)])
    torso, heart = Surface(turn.apply(shouldered_mm), barrel.faces), Surface(turn.apply(wall.vertices_mm), wall.faces)
    axes = body_axes(torso, heart, replace(FRAME, axes=turn.apply(FRAME.axes)))
    right, left, leg = turn.inv().apply(standard_electrodes_mm(torso, heart, axes))[:3]
    assert right[0] < -100 < 100 < left[0]
    assert abs(right[2] - left[2]) < 25
    assert leg[2] < -100


@pytest.mark.parametrize("atrial_wall_mm", [2.5, 5, 30])
def test_atria_are_refused_unless_the_sheet_says(atrial_wall_mm):
    voxels = Voxels.around(np.array([[-40.0, -40, -88], [40, 40, 52]]), 2)
    points_mm = voxels.centres_mm()
    outer, inner = (r * (1 - np.linalg.norm(points_mm / [r, r, 50 + r], axis=1)) for r in (35, 24))
    ventricle = np.minimum.reduce([outer, -inner, -points_mm[:, 2]])
    atrium = 30 - np.linalg.norm(points_mm - [0, 0, 16], axis=1)
    atrium = np.minimum.reduce([atrium, atrial_wall_mm - atrium, points_mm[:, 2] + 2])
    heart = level_surface(np.maximum(ventricle, atrium).reshape(voxels.shape), voxels.corner_mm, 2)
    frame = Frame(np.array([0, 0, -85.0]), np.eye(3), 131, 10)
    with pytest.raises(InputError, match="Cut them off"):
        check_position(row(torso=None), heart, None, frame)
    assert "skipped" in check_position(row(torso=None, skip_checks=["shape"]), heart, None, frame)[0]


def write_model(path, surface, space):
    vertices_mm = surface.vertices_mm * (HALF_TURN if space == "RAS" else 1)
    stl = trimesh.Trimesh(vertices_mm, surface.faces).export(file_type="stl")
    path.write_bytes((f"3D Slicer output. SPACE={space}" if space else "").encode().ljust(80) + stl[80:])
    return path


def write_mask(path, voxels, mask, signs):
    to_mm = np.diag([*signs * voxels.spacing_mm, 1])
    to_mm[:3, 3] = signs * voxels.corner_mm
    nibabel.Nifti1Image(mask.astype(np.uint8), to_mm).to_filename(path)
    return path


@pytest.mark.parametrize("signs", [HALF_TURN, np.ones(3)], ids=["in RAS", "in LPS, as scripts write it"])
def test_images_are_brought_into_the_torsos_frame(wall, tmp_path, signs):
    voxels = Voxels.around(wall.vertices_mm, 2.5)
    inside = voxels.inside(wall)
    points_mm = voxels.centres_mm(inside)
    scar = inside & (np.linalg.norm(voxels.centres_mm() - FRAME.apex_mm, axis=1) < 35).reshape(inside.shape)
    torso = write_model(tmp_path / "torso.stl", body.torso(), "LPS")
    subject = row(write_mask(tmp_path / "wall.nii", voxels, inside, signs), torso=torso)
    heart = read_heart(subject).surface
    np.testing.assert_allclose(heart.mesh.bounds, wall.mesh.bounds, atol=4)
    mask = write_mask(tmp_path / "scar.nii", voxels, scar, signs)
    np.testing.assert_array_equal(scar_at(subject, mask, heart, points_mm, []), scar[inside])
    with pytest.raises(InputError, match="only the label 1"):
        scar_at(subject.model_copy(update={"scar_labels": [3]}), mask, heart, points_mm, [])
    with pytest.raises(InputError, match="does not overlap"):
        scar_at(subject, write_mask(mask, voxels, scar, signs * [1, 1, -2]), heart, points_mm, [])


def test_markups_follow_the_models_and_an_untrue_header_is_caught(wall, tmp_path):
    (tmp_path / "e.fcsv").write_text("# CoordinateSystem = LPS\n1,10,20,30,0,0,0,1,1,1,0,E1,,\n")
    subject = row(write_model(tmp_path / "heart.stl", wall, "RAS"), torso=None, electrodes=[tmp_path / "e.fcsv"])
    assert read_row_points(tmp_path / "e.fcsv", subject).positions_mm.tolist() == [[-10, -20, 30]]
    with pytest.raises(InputError, match=r"LPS.*RAS.*right and back"):
        check_position(subject, wall, None, FRAME)


def test_lungs_with_no_torso_are_said_to_be_left_out(wall, tmp_path):
    rows = np.c_[np.arange(30), body.body_electrodes_mm(body.torso(), 30)]
    np.savetxt(tmp_path / "e.csv", rows, delimiter=",", header="name,x,y,z", comments="")
    lung = write_model(tmp_path / "lung.stl", body.lungs()[0], None)
    placement = read_placement(row(torso=None, electrodes=[tmp_path / "e.csv"], lungs=[lung]), wall)
    assert "lungs were left out" in placement.notes[0]


def test_kits_torso_gets_its_arm_electrodes_level(reference_data):
    subject = read_sheet(reference_data / "recorded/subjects.tsv")[1].model_copy(update={"electrodes": []})
    frame = Frame(np.zeros(3), np.array([[-0.7, -0.6, 0.2], [0, 0, 0], [-0.45, 0.7, 0.55]]), 115, 5)
    right, left = read_placement(subject, read_heart(subject).surface, frame).electrodes.positions_mm[:2]
    assert abs(right[2] - left[2]) < 15


@pytest.mark.slow
def test_an_lv_alone_is_said_to_be_so_and_has_its_septum_from_the_rvs_label(reference_data):
    subject = read_sheet(reference_data / "awkward/rv-blood-as-wall/subjects.tsv")[0]
    heart, cache = read_heart(subject), {}
    notes = " ".join(check_geometry(subject, heart, None, cache))
    [(frame, _, _)] = cache.values()
    assert "LV alone" in notes
    assert "follow a rule" in notes
    assert "segments are unknown" not in notes
    assert frame.axes[0] @ [-0.75, -0.65, -0.15] > 0.98
