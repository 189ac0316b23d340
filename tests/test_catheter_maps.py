import json
import shutil

import meshio
import numpy as np
import pytest
import trimesh
from carto_export import write_export
from running import row_in, surface_in, write_sheet
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import tepi
from tepi.errors import InputError
from tepi.formats import store
from tepi.formats.carto import read_carto_mesh, read_carto_points, read_point_signals
from tepi.formats.companions import companion_files
from tepi.formats.points import read_points
from tepi.inputs import catheter_map
from tepi.inputs.catheter_map import registered_map
from tepi.inputs.catheter_signals import aligned_map
from tepi.inputs.sheet import Subject
from tepi.settings import SignalSettings
from tepi.surface import Surface

ECTOPIC = [3, 40, 41, 99, 150]
TURN, SHIFT_MM = Rotation.from_euler("xyz", [40, -70, 110], degrees=True), np.array([30, -80, 55])


@pytest.fixture(scope="module")
def mapped(phantoms, tmp_path_factory):
    folder, rng = shutil.copytree(phantoms, tmp_path_factory.mktemp("carto") / "data"), np.random.default_rng(0)
    true_mm, truth = read_points(folder / "epicardial-electrodes.tsv").positions_mm, np.load(folder / "scarred.npz")
    electrograms_mv, paced_mv = (
        np.loadtxt(folder / f"{n}.csv", delimiter=",", skiprows=1)[:, 1:] for n in ("scarred", "paced")
    )
    leads_mv = np.tile(0.2 * electrograms_mv[:, true_mm[:, 2] < 0].mean(axis=1, keepdims=True), len(true_mm))
    leads_mv[:, ECTOPIC], electrograms_mv[:, ECTOPIC] = paced_mv[:, [60]], 10 * paced_mv[:, :5]
    nearest, shifts_ms = KDTree(truth["points"]).query(true_mm)[1], rng.integers(-25, 26, len(true_mm))
    in_map_mm = TURN.apply(true_mm + rng.normal(0, 0.7, true_mm.shape)) + SHIFT_MM
    measured = np.where(truth["scar"][nearest], 0.4, 4), truth["activation_ms"][nearest]
    write_export(folder, in_map_mm, electrograms_mv, leads_mv, shifts_ms, *measured)
    marks_mm = true_mm[:4]
    for name, at_mm in (("marks", marks_mm), ("map-marks", TURN.apply(marks_mm + rng.normal(0, 3, (4, 3))) + SHIFT_MM)):
        write_sheet(folder / f"{name}.tsv", [dict(name=f"m{n}", x=x, y=y, z=z) for n, (x, y, z) in enumerate(at_mm)])
    off = Rotation.from_euler("z", 5, degrees=True).as_matrix() @ TURN.inv().as_matrix()
    np.savetxt(folder / "matrix.txt", np.r_[np.c_[off, 3 - off @ SHIFT_MM], [[0, 0, 0, 1]]])
    meshio.Mesh(truth["points"], [("vertex", np.c_[:6000])], {"scar": truth["scar"].astype(int)}).write(
        folder / "mri.vtu"
    )
    return folder, true_mm, shifts_ms


def subject_in(folder, registration, **cells):
    return row_in(folder, "scarred", signals="1-Map_car.txt", electrodes="", registration=registration, **cells)


@pytest.mark.parametrize(
    "cells", [{"registration": "matrix.txt"}, {"registration": "map-marks.tsv", "landmarks": "marks.tsv"}]
)
def test_a_turned_map_is_registered_to_2_mm(mapped, cells):
    folder, true_mm, _ = mapped
    found = registered_map(subject_in(folder, **cells), surface_in(folder / "heart.vtu"))
    assert np.linalg.norm(found.positions_mm - true_mm, axis=1).mean() < 2
    assert found.error_mm < 1


def test_a_map_far_from_the_heart_is_refused(mapped):
    with pytest.raises(InputError, match="do not fit the wall"):
        registered_map(subject_in(mapped[0], ""), surface_in(mapped[0] / "heart.vtu"))


def test_beats_are_aligned_to_1_ms_and_exactly_the_ectopic_ones_are_lost(mapped):
    folder, _, shifts_ms = mapped
    subject = subject_in(folder, "matrix.txt")
    store.save(folder / "map.h5", registered_map(subject, surface_in(folder / "heart.vtu")))
    found = aligned_map(subject, store.load(folder / "map.h5"), SignalSettings())
    assert sorted(found.recording.flagged) == ECTOPIC
    assert np.ptp(np.delete(found.shifts_ms - shifts_ms, ECTOPIC)) <= 1


def test_a_map_runs_to_a_result_that_is_compared_with_its_references(mapped):
    subject = subject_in(mapped[0], "matrix.txt", reference_scar="mri.vtu", reference_segments="5 6 11 12 16")
    result = tepi.reconstruct(subject, {"estimator": "rrsr", "points": 1200, "anatomy.grid_nodes": 4000})
    assert sorted(json.loads(result["left_out_leads"])) == sorted(f"P{n + 1}" for n in ECTOPIC)
    assert result["reference_activation_r_without_outliers_epi"] > max(0.7, result["reference_activation_r_epi"])
    assert min(result["reference_sensitivity"], result["reference_specificity"], result["reference_dice"]) > 0.6
    assert result["reference_consistency_mri_voltage_epi"] > 0.6
    assert result["reference_consistency_tepi_mri_epi"] > 0.4
    assert result["reference_centroid_distance"] <= 1


def test_the_real_export_is_read_and_refused_for_its_two_points(reference_data, phantoms):
    path = reference_data / "data/formats/carto/2-Map_car.txt"
    points, signals = read_carto_points(path), read_point_signals(path, 1, "III")
    assert (points.names, points.bipolar_mv.tolist(), points.positions_mm[0, 2]) == (
        ["P1", "P2"],
        [0.024, 0.03],
        12.563,
    )
    assert np.isnan(points.activation_ms).all()
    assert (signals.annotation, len(signals.unipolar_mv)) == (2000, 2500)
    np.testing.assert_allclose([signals.unipolar_mv[1], signals.surface_mv[1]], [-130 * 0.003, -85 * 0.003])
    mesh = read_carto_mesh(path.with_name("2-Map.mesh"))
    assert (len(mesh.vertices), mesh.data["bipolar"][0]) == (2916, 0.027)
    with pytest.raises(InputError, match="too few points: 2"):
        registered_map(row_in(phantoms, "scarred", signals=path, electrodes=""), surface_in(phantoms / "heart.vtu"))


def write_points(folder, positions_mm, times_ms, attributes=lambda number: ""):
    lines = ["VERSION_6_0 2-LV"]
    for number, (position, time_ms) in enumerate(zip(positions_mm, times_ms), 1):
        lines.append("\t".join(map(str, ["P", 0, number, 0, *position, 0, 0, 0, 5, 2, time_ms, 100])))
        (folder / f"2-LV_P{number}_Point_Export.xml").write_text(
            f'<Point ID="{number}">\n<Annotations StartTime="7" Reference_Annotation="1" />\n'
            f'<WOI From="-50" To="120" />\n<ECG {attributes(number)} />\n</Point>'
        )
    (folder / "2-LV_car.txt").write_text("\n".join(lines))
    return folder / "2-LV_car.txt"


SIGNALS = "ECG_Export_4.1\nRaw ECG to MV (gain) = 0.5\nM1(1)  20A_1(31)  CS 1(32)  III(112)\n1 2 4 6\n1 20 40 60\n"


def test_points_that_share_a_file_are_each_read_on_their_own_channel(tmp_path):
    channels = {1: "20A_1", 2: "CS 1"}
    path = write_points(
        tmp_path, np.eye(3)[:2], [0, 0], lambda n: f'FileName="2-LV_ECG_77.txt" UnipolarMappingChannel="{channels[n]}"'
    )
    (tmp_path / "2-LV_ECG_77.txt").write_text(SIGNALS)
    (tmp_path / "2-LV_Paced_P1_Point_Export.xml").write_text("Another map's")
    (tmp_path / "2-LV_P2_Point_Export.xml").rename(tmp_path / "second.xml")
    (tmp_path / "2-LV_Points_Export.xml").write_text('<Points><Point ID="2" File_Name="second.xml" /></Points>')
    assert [read_point_signals(path, n, "III").unipolar_mv.tolist() for n in channels] == [[1, 10], [2, 20]]
    assert {file.name for file in companion_files(path)} == {
        "2-LV_Points_Export.xml",
        "2-LV_P1_Point_Export.xml",
        "second.xml",
        "2-LV_ECG_77.txt",
    }


def test_a_point_whose_channel_is_not_named_is_refused(tmp_path):
    path = write_points(tmp_path, np.eye(3)[:1], [0])
    (tmp_path / "2-LV_P1_ECG_Export.txt").write_text(SIGNALS)
    with pytest.raises(InputError, match="names its unipolar channel"):
        read_point_signals(path, 1, "III")


def test_times_outside_the_window_of_interest_are_not_valid(tmp_path):
    points = read_carto_points(write_points(tmp_path, np.ones((5, 3)), [-51, -50, 30, 120, 400]))
    np.testing.assert_array_equal(points.activation_ms, [np.nan, -50, 30, 120, np.nan])


def test_a_dense_map_is_thinned_evenly_in_space(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(catheter_map, "MOST_CHANNELS", 100)
    ball = trimesh.creation.icosphere(3, radius=30)
    directions = np.r_[rng.normal([0, 0, 8], 1, (600, 3)), rng.normal(size=(300, 3))]
    positions_mm = 30 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    positions_mm[-1] *= 0.3
    path = write_points(tmp_path, positions_mm, np.arange(900) / 10)
    subject = Subject(subject="s", heart=[path], signals=[path], bad_leads=["p7"])
    found = registered_map(subject, Surface(np.array(ball.vertices), np.array(ball.faces)))
    assert len(found.points.numbers) == 100
    assert 7 in found.points.numbers
    assert 900 not in found.points.numbers
    assert 40 < np.sum(found.positions_mm[:, 2] > 0) < 60
    np.testing.assert_allclose(found.points.activation_ms, (np.array(found.points.numbers) - 1) / 10)
    assert "900 points were thinned to 100" in found.notes[0]


@pytest.mark.parametrize("version", ["v40", "v41", "stamped"])
def test_each_version_of_the_export_gives_the_same_point(reference_data, version):
    signals = read_point_signals(reference_data / "awkward/carto-4.1-channel" / version / "1-LV_car.txt", 2, "III")
    assert np.ptp(signals.unipolar_mv) == pytest.approx(15.1, abs=0.05)
