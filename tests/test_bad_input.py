import shutil

import meshio
import pytest
from running import table, tepi, write_sheet


@pytest.fixture
def folder(phantoms, tmp_path):
    return shutil.copytree(phantoms, tmp_path / "data")


def missing_file(folder):
    (folder / "paced.csv").unlink()
    return "paced.csv cannot be read"


def open_surface(folder):
    mesh = meshio.read(folder / "heart.vtu")
    meshio.Mesh(mesh.points, [("triangle", mesh.cells[0].data[5:])]).write(folder / "heart.vtu")
    return "heart.vtu: the surface is open"


def heart_outside_torso(folder):
    mesh = meshio.read(folder / "heart.vtu")
    meshio.Mesh(mesh.points + 120, mesh.cells).write(folder / "heart.vtu")
    return "heart.vtu lies outside the torso"


def unmatched_signals(folder):
    (folder / "paced.csv").write_text((folder / "paced.csv").read_text().replace(",E7,", ",V7,", 1))
    return "No signal for E7. No position for V7"


def stray_pacing_site(folder):
    write_sheet(folder / "subjects.tsv", [table(folder / "subjects.tsv")["paced"] | {"pacing_site": "0 0 400"}])
    return "pacing_site lies"


@pytest.mark.parametrize(
    "spoil", [missing_file, open_surface, heart_outside_torso, unmatched_signals, stray_pacing_site]
)
def test_a_bad_file_gets_one_message(folder, spoil):
    complaint = spoil(folder)
    done = tepi("check", folder / "subjects.tsv", "--subjects", "paced")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert complaint in line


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
