"""No command replaces or deletes what TEPI did not write, and a subject's files name no path or patient."""

import shutil

import pytest
from running import tepi, write_sheet

from tepi.cli.main import main

ROW = dict(subject="A", heart="A/heart.ply", electrodes="A/sock.csv", signals="A/beat.csv")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command, theirs",
    [
        ("run", "report.html"),
        ("run", "segments.tsv"),
        ("run", "A/report.html"),
        ("run", "A/posterior.h5"),
        ("run", "A/figures/slices.png"),
        ("run", "figures/scar-frequency.svg"),
        ("run", "logs"),
        ("sweep", "sweep.tsv"),
        ("sweep", "heat-maps/dice.png"),
        ("sweep", "cells/base/A/summary.h5"),
        ("demo", "report.html"),
        ("demo", ".phantoms/heart.vtu"),
    ],
)
def test_a_command_refuses_before_it_touches_anything(tmp_path, monkeypatch, capsys, command, theirs):
    monkeypatch.chdir(tmp_path)
    write_sheet(tmp_path / "subjects.tsv", [ROW])
    (tmp_path / "grid.yaml").write_text("seed: [0, 1]")
    (tmp_path / theirs).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / theirs).write_text("mine")
    before = contents(tmp_path)
    words = {"run": ["subjects.tsv"], "sweep": ["subjects.tsv", "--grid", "grid.yaml"], "demo": []}[command]
    assert main([command, *words, "--out", "."]) == 1
    assert theirs.partition("/")[0] in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_sheet_named_like_the_results_is_kept(tmp_path, capsys):
    sheet = write_sheet(tmp_path / "cohort.tsv", [ROW])
    before = contents(tmp_path)
    assert main(["run", str(sheet), "--out", str(tmp_path)]) == 1
    assert "cohort.tsv" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_the_demo_refuses_another_runs_folder(finished):
    before = contents(finished.out)
    assert "another run" in tepi("demo", "--out", finished.out).stderr
    assert contents(finished.out) == before


def test_a_run_works_beside_a_users_files_and_keeps_identifiers_out_of_a_subjects(finished):
    secret = {"patient": "Quillfeather", "ward": "Zanzibar"}
    write_sheet(finished.sheet, [finished.row | secret])
    for name in ("one/figures/mine.png", "one/notes.outdated/a.txt", "one/posterior.h5.outdated", "logs/snakemake.log"):
        (finished.out / name).parent.mkdir(exist_ok=True)
        (finished.out / name).write_text("mine")
    shutil.copy(finished.folder / "heart.vtu", finished.out / "one")
    theirs = {path: text for path, text in contents(finished.out).items() if text == b"mine" or path.stem == "heart"}
    done = tepi(*finished.words(), "findings.reports=true")
    assert done.returncode == 0, done.stderr
    assert theirs.items() <= contents(finished.out).items()
    assert "Zanzibar" in (finished.out / "cohort.tsv").read_text()
    assert (finished.out / "one/report.html").exists()
    for path, content in contents(finished.out / "one").items():
        for word in (*secret.values(), str(finished.folder), "scarred.csv", "epicardial-electrodes"):
            assert word.encode() not in content, (path, word)
