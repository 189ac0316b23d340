"""The tables of a cohort, a sweep and a validation, from results that are made up."""

import csv
import itertools
import tracemalloc

import h5py
import numpy as np
import pytest
from made_results import made_result, made_subject, write_picture
from running import table

from tepi.errors import InputError
from tepi.evaluation.cohort import Recording
from tepi.evaluation.patients import patients_of
from tepi.evaluation.standing import Standing
from tepi.evaluation.sweep import advice, sweep_table
from tepi.evaluation.validation import validate_folder
from tepi.formats.ownership import is_ours
from tepi.report.cohort import write_cohort
from tepi.report.sweep import write_sweep
from tepi.results.files import write_result, write_summary
from tepi.settings import resolve_settings

AXES = {"filter.rank": [8, 16, 32]}
CELLS = {f"rank={rank}": resolve_settings({"filter.rank": rank}) for rank in AXES["filter.rank"]}


def stood(out, name, result, status="done", reason="", **extra):
    write_result(out / name / "posterior.h5", result)
    return Standing(made_subject(name, extra=extra), status, reason, out / name / "posterior.h5")


def rows_in(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_a_cohort_keeps_text_as_text_and_pools_only_what_is_done(tmp_path):
    standings = [
        stood(tmp_path, "007", made_result(infarct_centroid_segment=12), patient="0012", status_="x", note="=1+1"),
        stood(tmp_path, "NA", made_result("undetermined"), patient="", status_="1e5", note='a\t"b"\nc'),
        stood(tmp_path, "old", made_result(), "outdated", "It had other settings.", patient="", status_="", note=""),
    ]
    write_cohort(tmp_path, standings, reports=False)
    first, second, third = rows_in(tmp_path / "cohort.tsv")
    assert [first[name] for name in ("subject", "patient", "note", "infarct_centroid_segment")] == [
        "007",
        "0012",
        "'=1+1",
        "12",
    ]
    assert [second[name] for name in ("subject", "scar_volume_ml", "status_", "note")] == ["NA", "", "1e5", 'a\t"b"\nc']
    assert [third[name] for name in ("status", "reason", "scar_status")] == ["outdated", "It had other settings.", ""]
    segments = rows_in(tmp_path / "segments.tsv")
    assert {(row["subject"], row["patient"]) for row in segments} == {("007", "0012"), ("NA", "NA")}
    assert {row["scar_share"] for row in segments if row["subject"] == "NA"} == {""}
    scar_ml = sum(float(row["volume_ml"]) * float(row["scar_share"] or 0) for row in segments)
    assert scar_ml == pytest.approx(made_result()["scar_volume_ml"], rel=1e-3)
    assert is_ours(tmp_path / "cohort.tsv") and is_ours(tmp_path / "segments.tsv")


def test_a_sheets_column_never_hides_one_of_ours(tmp_path):
    subject = made_subject("A", extra={"status": "alive", "=cmd": "1"})
    write_cohort(tmp_path, [Standing(subject, "failed")], reports=False)
    row = table(tmp_path / "cohort.tsv")["A"]
    assert (row["status"], row["sheet_status"], row["'=cmd"]) == ("failed", "alive", "1")


def test_a_cohorts_page_goes_when_its_tables_are_written_without_one(tmp_path):
    standings = [stood(tmp_path, "A", made_result(reference_scar_volume_ml=9.0))]
    write_cohort(tmp_path, standings, reports=True)
    made = [tmp_path / "report.html", *(tmp_path / "figures").iterdir()]
    assert [is_ours(path) for path in made] == [True] * 3
    write_cohort(tmp_path, standings, reports=False)
    assert not any(path.exists() for path in made)


def test_gathering_reads_no_time_series(tmp_path):
    standing = stood(tmp_path, "A", made_result())
    with h5py.File(standing.result, "r+") as file:
        del file["potential"]
        for name in ("potential", "draws/scar"):
            file.create_dataset(name, (5000, 5000), "f4", chunks=True)
    tracemalloc.start()
    write_cohort(tmp_path, [standing] * 10, reports=False)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 20e6


def test_statistics_count_patients_and_keep_the_undetermined_apart():
    def recording(patient, status, volume_ml):
        return Recording(patient, {"status": "done", "scar_status": status, "scar_volume_ml": volume_ml}, {}, {})

    cases = [("a", "found", 10), ("a", "found", 20), ("a", "undetermined", np.nan), ("b", "found", 9), ("b", "none", 0)]
    a, b = patients_of([recording(*case) for case in cases])
    assert (a.scar_status, a.measures) == ("found", {"scar_volume_ml": 15})
    assert (b.scar_status, b.measures) == ("undetermined", {})


def swept(out, errors):
    """An error of None is a cell that diverged. Each scar's volume in mL is a hundred times the error."""
    standings = []
    for name, own in errors.items():
        for cell, error in zip(CELLS, own):
            path = out / "cells" / cell / name / "summary.h5"
            if error:
                write_summary(path, made_result(withheld_error=error, scar_volume_ml=100 * error))
            standings.append(Standing(made_subject(name), "done" if error else "diverged", "", path, cell))
    return standings


def test_the_cohorts_best_cell_must_have_finished_for_everyone_who_has_a_result(tmp_path):
    standings = swept(tmp_path, {"b": [0.1, 0.3, 0.4], "a": [None, 0.3, 0.25], "c": [None] * 3})
    found = sweep_table(standings, CELLS, AXES, None)
    assert advice(found, AXES) == [
        "Best for b: filter.rank=8; at the grid's edge in filter.rank, so extend it",
        "Best for a: filter.rank=32; at the grid's edge in filter.rank, so extend it",
        "Best for the cohort: filter.rank=16",
    ]
    np.testing.assert_allclose(found["scar_volume_change_ml"][:7], [0, 20, 30, np.nan, 5, 0, np.nan])
    np.testing.assert_allclose(found["scar_volume_range_ml"][::3], [30, 5, np.nan])


def test_a_sweep_removes_only_its_own_stale_heat_maps(tmp_path):
    mine = write_picture(tmp_path / "heat-maps/dice.png")
    write_sweep(tmp_path, swept(tmp_path, {"a": [0.2, 0.1, 0.3]}), CELLS, AXES, None)
    assert all(is_ours(tmp_path / name) for name in ("sweep.tsv", "report.html", "heat-maps/withheld_error.png"))
    assert [row["best_for_cohort"] for row in rows_in(tmp_path / "sweep.tsv")] == ["False", "True", "False"]
    lines = write_sweep(tmp_path, swept(tmp_path, {"a": [None] * 3}), CELLS, AXES, None)
    assert lines == ["No cell has an error on withheld leads, so none is named best."]
    assert list((tmp_path / "heat-maps").iterdir()) == [mine]


def test_a_noise_study_sets_each_cell_against_the_cleanest(tmp_path):
    axes = {"signals.added_noise_share": [0.0, 0.3], "forward.electrode_error_mm": [0.0, 5.0]}
    cells, standings = {}, []
    for noise, error_mm in itertools.product(*axes.values()):
        cells[cell := f"{noise}-{error_mm}"] = resolve_settings(dict(zip(axes, (noise, error_mm))))
        result = made_result("undetermined" if noise else "found", lv_rv_delay_ms=-error_mm, qrs_onset_ms=10 + error_mm)
        write_summary(path := tmp_path / "cells" / cell / "summary.h5", result)
        standings.append(Standing(made_subject("a"), "done", "", path, cell))
    assert write_sweep(tmp_path, standings, cells, axes, None) == [
        "signals.added_noise_share=0.3: 0 of 1 verdicts stay the same, and activation moves by a median of 0.0 ms",
        "forward.electrode_error_mm=5.0: 1 of 1 verdicts stay the same, and activation moves by a median of 5.0 ms",
    ]
    found = [(row["scar_overlap"], row["lv_rv_delay_change_ms"]) for row in rows_in(tmp_path / "sweep.tsv")]
    assert found == [("1", "0"), ("1", "5"), ("0", "0"), ("0", "5")]


def test_segments_count_from_the_qrs_onset_and_name_the_septums_sides(tmp_path):
    write_cohort(
        tmp_path, [stood(tmp_path, name, made_result(qrs_onset_ms=float(name))) for name in ("10", "35")], False
    )
    early, late = ([row for row in rows_in(tmp_path / "segments.tsv") if row["subject"] == own] for own in ("10", "35"))
    assert float(early[0]["activation_ms"]) - float(late[0]["activation_ms"]) == pytest.approx(25, abs=0.02)
    assert [row["layer_name"] for row in early[2:6]] == ["epicardial", "LV side", "mid-septum", "RV side"]


@pytest.fixture
def answers(tmp_path):
    result = made_result()
    np.savez(tmp_path / "truth.npz", points=result["points_mm"], scar=result["scar"])
    (tmp_path / "answers.tsv").write_text(
        "subject\ttruth\n" + "".join(f"{name}\ttruth.npz\n" for name in ("007", "b", "c"))
    )
    return tmp_path / "answers.tsv"


def test_validation_scores_only_what_the_cohort_calls_done(tmp_path, answers):
    other = made_result("none", settings={"seed": 3})
    write_cohort(tmp_path, [stood(tmp_path, "007", other, "outdated"), stood(tmp_path, "b", made_result())], False)
    (group,) = validate_folder(answers, tmp_path)
    assert group == {"group": "all", "subjects": 3, "missing": 2, "called": 1, "undetermined": 0, "dice": 1}
    assert [row["status"] for row in rows_in(tmp_path / "validation.tsv")] == ["outdated", "done", "missing"]
    assert is_ours(tmp_path / "validation.tsv")
    (tmp_path / "validation.tsv").write_text("subject\tgroup\tmy score\n")
    with pytest.raises(InputError, match=r"validation\.tsv would"):
        validate_folder(answers, tmp_path)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"settings": {"points": 900}}, "Unlike 007, c: b had points 900, not 5000"),
        ({"settings": {"estimator": "rrsr"}}, "b had estimator rrsr, not ensemble"),
        ({"settings": {"findings.smallest_scar_share": 0.1}}, "b had findings.smallest_scar_share 0.1"),
        ({"software_version": "0.1.0"}, "b had TEPI's version 0.1.0, not 0.2.0"),
    ],
)
def test_validation_refuses_a_mixture(tmp_path, answers, changes, complaint):
    stood(tmp_path, "007", made_result())
    stood(tmp_path, "c", made_result(settings={"findings.reports": False, "dual.every_ms": 5}))
    assert validate_folder(answers, tmp_path)[0]["missing"] == 1
    stood(tmp_path, "b", made_result(**changes))
    with pytest.raises(InputError, match=complaint):
        validate_folder(answers, tmp_path)
