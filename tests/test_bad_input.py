import shutil
from types import SimpleNamespace

import meshio
import numpy as np
import pytest
from running import table, tepi, write_sheet
from scipy.io import savemat

from tepi.cli.main import main
from tepi.inputs.geometry import read_heart


@pytest.fixture
def folder(phantoms, tmp_path):
    return shutil.copytree(phantoms, tmp_path / "data")


def missing_file(folder):
    (folder / "paced.csv").unlink()
    return "paced.csv cannot be read"


def open_surface(folder):
    mesh = meshio.read(folder / "heart.vtu")
    meshio.Mesh(mesh.points, [("triangle", (faces := mesh.cells[0].data)[mesh.points[faces[:, 0], 0] < 70])]).write(
        folder / "heart.vtu"
    )
    return "heart.vtu: the surface is open"


def heart_outside_torso(folder):
    mesh = meshio.read(folder / "heart.vtu")
    meshio.Mesh(mesh.points + 120, mesh.cells).write(folder / "heart.vtu")
    return "heart.vtu lies outside the torso"


def unmatched_signals(folder):
    (folder / "paced.csv").write_text((folder / "paced.csv").read_text().replace(",E7,", ",V7,", 1))
    return "No signal for E7. No position for V7"


def resaved(folder, name, change):
    mesh = meshio.read(folder / name)
    meshio.Mesh(change(mesh.points), mesh.cells).write(folder / name)


def moved_electrodes(folder, change):
    rows = np.loadtxt(folder / "body-electrodes.tsv", str, skiprows=1)
    rows = np.c_[rows[:, 0], change(rows[:, 1:].astype(float))]
    np.savetxt(folder / "body-electrodes.tsv", rows, "%s", "\t", header="name\tx\ty\tz", comments="")


def changed_row(folder, **cells):
    write_sheet(folder / "subjects.tsv", [table(folder / "subjects.tsv")["paced"] | cells])


def heart_in_metres(folder):
    resaved(folder, "heart.vtu", lambda points: points / 1000)
    return "length_unit to the unit of all its files: m."


def microvolts_taken_for_volts(folder):
    changed_row(folder, signal_unit="V")
    return "Set the sheet's signal_unit"


def mirrored(folder):
    for name in ("heart.vtu", "torso.vtu"):
        resaved(folder, name, lambda points: points * [1, -1, 1])
    moved_electrodes(folder, lambda points: points * [1, -1, 1])
    return "seems mirrored"


def doubled_electrode(folder):
    moved_electrodes(folder, lambda points: points[[1, *range(1, len(points))]])
    return "E1 and E2 are at the same place"


def electrodes_off_the_body(folder):
    moved_electrodes(folder, lambda points: 1.5 * points)
    return "mm from the torso"


def electrodes_in_another_order(folder):
    moved_electrodes(folder, np.random.default_rng(0).permutation)
    return "another order than the electrodes"


def transposed(folder):
    savemat(folder / "ts.mat", {"ts": {"potvals": np.loadtxt(folder / "paced.csv", delimiter=",", skiprows=1)[:, 1:]}})
    changed_row(folder, signals="ts.mat", sampling_rate_hz=1000)
    return "Transpose the matrix"


def sock_in_another_frame(folder):
    resaved(folder, "heart.vtu", lambda points: points + 90)
    changed_row(folder, torso="", electrodes="epicardial-electrodes.tsv", signals="healthy.csv")
    return "neither on it nor around it"


def lung_through_the_heart(folder):
    shutil.copy(folder / "torso.vtu", folder / "lung.vtu")
    resaved(folder, "lung.vtu", lambda points: 0.3 * points)
    changed_row(folder, lungs="lung.vtu")
    return "lung.vtu crosses the heart"


def stray_pacing_site(folder):
    write_sheet(folder / "subjects.tsv", [table(folder / "subjects.tsv")["paced"] | {"pacing_site": "0 0 400"}])
    return "pacing_site lies"


@pytest.mark.parametrize(
    "spoil",
    [
        missing_file,
        open_surface,
        heart_outside_torso,
        unmatched_signals,
        stray_pacing_site,
        heart_in_metres,
        microvolts_taken_for_volts,
        mirrored,
        doubled_electrode,
        electrodes_off_the_body,
        transposed,
        electrodes_in_another_order,
        sock_in_another_frame,
        lung_through_the_heart,
    ],
)
def test_a_bad_file_gets_one_message(folder, spoil, capsys, monkeypatch):
    complaint = spoil(folder)
    if spoil is not mirrored:
        # Finding the heart's axes takes seconds, and only that check needs them.
        monkeypatch.setattr("tepi.inputs.checks.check_geometry", lambda *_: [])
    assert main(["check", str(folder / "subjects.tsv"), "--subjects", "paced", "--out", str(folder / "pictures")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line


def test_check_lists_every_problem_of_every_subject_and_draws_what_it_can(folder):
    rows = table(folder / "subjects.tsv")
    (folder / "empty.csv").touch()
    broken = [rows["healthy"] | {"heart": "empty.csv", "signals": "empty.csv"}, rows["paced"] | {"signal_unit": "V"}]
    done = tepi("check", write_sheet(folder / "all.tsv", [*broken, rows["scarred"]]), cwd=folder)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == ["healthy", "healthy", "paced"]
    assert "scarred: 170 leads" in done.stdout
    assert sorted(path.name for path in (folder / "tepi-check").iterdir()) == [
        "paced-signals.png",
        "paced.png",
        "scarred-signals.png",
        "scarred.png",
    ]


def test_check_goes_on_past_bad_rows_and_reads_a_shared_heart_once(folder, capsys, monkeypatch):
    row, hearts = table(folder / "subjects.tsv")["paced"], []
    monkeypatch.setattr("tepi.inputs.checks.check_geometry", lambda *_: ["A remark on the geometry."])
    monkeypatch.setattr("tepi.inputs.checks.read_heart", lambda subject: hearts.append(subject) or read_heart(subject))
    changes = [
        {"subject": "a", "end_ms": "soon"},
        {"subject": "b"},
        {"subject": "c", "rhythm": "polka"},
        {"subject": "B-signals", "signals": "gone.csv"},
    ]
    sheet = write_sheet(folder / "all.tsv", [row | change for change in changes])
    assert main(["check", str(sheet), "--out", str(folder / "pictures")]) == 1
    said = capsys.readouterr()
    for line, complaint in zip(said.err.splitlines(), ["line 2: end_ms", "line 4: rhythm", "gone.csv"], strict=True):
        assert complaint in line
    assert said.out.count("A remark on the geometry.") == 2
    assert len(hearts) == 1
    assert {path.name for path in (folder / "pictures").iterdir()} == {"b.png", "b~signals.png", "B-signals.png"}


def test_check_replaces_no_picture_of_the_users(folder, capsys):
    (folder / "paced-signals.png").write_bytes(b"mine")
    assert main(["check", str(folder / "subjects.tsv"), "--out", str(folder)]) == 1
    assert "paced-signals.png would have to be replaced" in capsys.readouterr().err
    assert [path.read_bytes() for path in folder.glob("*.png")] == [b"mine"]


def test_a_job_too_large_for_the_machine_is_refused_at_once(folder, capsys, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9))
    words = "run", folder / "subjects.tsv", "--out", folder / "out", "--estimator", "ukf", "--points", 40_000
    assert main([*map(str, words)]) == 1
    assert "GB of memory" in capsys.readouterr().err
    assert not (folder / "out").exists()


def test_a_run_gives_the_same_message_and_records_it(folder):
    complaint, row = open_surface(folder), table(folder / "subjects.tsv")["paced"]
    sheet = write_sheet(folder / "two.tsv", [row, row | {"subject": "again"}])
    done = tepi("run", sheet, "--out", folder / "out")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert complaint in line
    assert all(complaint in row["reason"] for row in table(folder / "out/cohort.tsv").values())


def test_a_misspelt_setting_stops_the_run_before_it_starts(folder):
    done = tepi("run", folder / "subjects.tsv", "--out", folder / "out", "--set", "precison=float64")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "Did you mean 'precision'?" in line
    assert not (folder / "out").exists()
