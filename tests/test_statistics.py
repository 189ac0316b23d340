import csv

import numpy as np
import pytest
from made_results import contents_of, made_result, made_subject
from scipy import stats

from tepi.cli.main import main
from tepi.evaluation.standing import Standing
from tepi.report.cohort import write_cohort
from tepi.results.files import write_result

BEFORE, AFTER = np.array([0.0, 3, -2, 5, 1, 4, 2]), np.array([38.0, 30, 41, 29, 35, 44])


@pytest.fixture
def out(tmp_path):
    """The last patient has no second recording, and the first has its first twice."""
    cases = [(n, "before", value) for n, value in [*enumerate(BEFORE), (0, BEFORE[0])]]
    cases += [(n, "=After" if n else " =after", value) for n, value in enumerate(AFTER)]
    standings = []
    for row, (patient, state, delay_ms) in enumerate(cases):
        result = made_result(settings={"ensemble.searches": 8}, lv_rv_delay_ms=delay_ms)
        write_result(path := tmp_path / f"{row:03}" / "posterior.h5", result)
        extra = {"Patient": f"0{patient}", "state": state.strip(), "age": f"{40 + patient},5"}
        standings.append(Standing(made_subject(f"{row:03}", extra=extra), "done", "", path))
    write_cohort(tmp_path, [*standings, Standing(made_subject("lost", extra=extra), "failed")], reports=False)
    return tmp_path


def delays(out, *words):
    assert main(["summarise", str(out), *words]) == 0
    rows = csv.DictReader((out / "statistics/statistics.tsv").read_text().splitlines(), delimiter="\t")
    return [row for row in rows if row["measure"] == "lv_rv_delay_ms"]


def test_means_and_paired_differences_equal_scipys(out):
    before, after, paired = delays(out, "--by", "STATE")
    assert [row["patients"] for row in (before, after, paired)] == ["7", "6", "6"]
    assert (paired["group"], paired["comparison"]) == ("'=after minus before", "paired")
    for row, test in ((before, stats.ttest_1samp(BEFORE, 0)), (paired, stats.ttest_rel(AFTER, BEFORE[:6]))):
        assert (float(row["mean_low"]), float(row["mean_high"])) == pytest.approx(test.confidence_interval(), rel=1e-3)
    methods = (out / "statistics/methods.md").read_text()
    assert "14 recordings of 7 patients" in methods
    assert "except ensemble.searches = 8." in methods


def test_a_number_is_cut_into_thirds_and_no_column_pools_everyone(out):
    assert [row["group"] for row in delays(out, "--by", "age")] == ["40.5 to 41.5", "42.5 to 43.5", "44.5 to 46.5"]
    assert [(row["group"], row["patients"]) for row in delays(out)] == [("all", "7")]


def test_a_wrong_column_or_a_users_file_changes_nothing(out, capsys):
    (out / "statistics").mkdir()
    (out / "statistics/methods.md").write_text("My own words")
    before = contents_of(out)
    assert main(["summarise", str(out)]) == 1
    assert main(["summarise", str(out), "--by", "stat", "--out", str(out / "other")]) == 1
    said = capsys.readouterr().err
    assert "methods.md would have to be replaced" in said
    assert "Did you mean 'state'" in said
    assert contents_of(out) == before
