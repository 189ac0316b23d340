"""What a second run does, and what it leaves alone."""

import os
import shutil
import signal

import pytest
from running import started, steps_run, table, tepi, until, write_sheet

from tepi.results.files import read_attributes
from tepi.workflow import versions
from tepi.workflow.steps import STEPS
from tepi.workflow.study import Study

FROM_SIGNALS = ["estimate", "findings", "signals"]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def append_line(path):
    with path.open("a") as file:
        file.write("\n")


def test_only_what_a_change_reaches_runs_again_and_a_dry_run_names_it(finished):
    (signals := finished.folder / "scarred.csv").touch()
    unchanged = finished.run()
    assert (unchanged.returncode, steps_run(unchanged)) == (0, [])
    append_line(signals)
    assert "Updated input files: ../scarred.csv" in finished.run("--dry-run").stdout
    # A file that is swapped for an older one has changed all the same.
    os.utime(signals, (0, 0))
    assert steps_run(finished.run()) == FROM_SIGNALS
    assert steps_run(finished.run("--set", "findings.smallest_scar_share=0.04")) == ["findings"]


def test_a_failed_rerun_leaves_no_result_looking_current(finished):
    (finished.folder / "scarred.csv").write_text("time_ms,E1,E2\n0,0,0\n1,0,0\n")
    assert finished.run().returncode == 1
    assert names_in(finished.out / "one") == ["findings.vtu.outdated", "posterior.h5.outdated"]
    assert table(finished.out / "cohort.tsv")["one"]["scar_volume_ml"] == ""


def test_an_input_that_is_missing_for_a_moment_retires_nothing(finished):
    away = (finished.folder / "scarred.csv").rename(finished.folder / "away")
    done = finished.run()
    assert done.returncode == 1
    assert "scarred.csv cannot be read" in done.stderr
    assert (finished.out / "one/posterior.h5").read_bytes() == (finished.built / "one/posterior.h5").read_bytes()
    away.rename(finished.folder / "scarred.csv")
    back = finished.run()
    assert (back.returncode, steps_run(back)) == (0, [])
    assert table(finished.out / "cohort.tsv")["one"]["reason"] == ""


def test_a_subset_run_with_other_settings_lists_the_rest_as_outdated(finished, phantoms):
    write_sheet(finished.sheet, [finished.row, finished.row | {"subject": "two"}])
    done = finished.run("--subjects", "two", "--set", "filter.rank=8")
    assert done.returncode == 0, done.stderr
    assert "one: outdated" in done.stdout
    assert {name: row["status"] for name, row in table(finished.out / "cohort.tsv").items()} == {
        "one": "outdated",
        "two": "done",
    }
    answers = [{"subject": name, "truth": phantoms / "scarred.npz"} for name in ("one", "two")]
    assert tepi("validate", write_sheet(finished.folder / "answers.tsv", answers), finished.out).returncode == 1
    assert len(names_in(finished.out / ".work/estimate")) == 2
    assert steps_run(finished.run("--set", "filter.rank=8")) == ["findings"]
    assert len(names_in(finished.out / ".work/estimate")) == 1


def test_a_file_edited_during_a_run_is_not_named_as_the_source(small):
    run = started(*small.words())
    until(small.out.joinpath("logs/estimate").exists)
    os.killpg(run.pid, signal.SIGSTOP)
    append_line(small.folder / "scarred.csv")
    os.killpg(run.pid, signal.SIGCONT)
    run.wait()
    assert checksums_in(small.out) == checksums_in(small.built)
    assert "one: outdated" in tepi("status", small.out).stdout
    assert steps_run(small.run()) == FROM_SIGNALS


def checksums_in(out):
    return read_attributes(out / "one")["input_checksums"]


def test_the_intermediates_may_be_deleted_and_results_without_records_are_made_again(finished):
    shutil.rmtree(finished.out / ".work")
    status = tepi("status", finished.out)
    assert (status.returncode, status.stdout.splitlines()[-1]) == (0, "1 done")
    assert steps_run(finished.run()) == []
    shutil.rmtree(finished.out / ".snakemake")
    assert "estimate   1" in finished.run("--dry-run").stdout


@pytest.mark.parametrize(
    "changed, first_steps",
    [
        ("report/style.py", {"report"}),
        ("report/pages/style.css", {"report"}),
        ("kalman/dual.py", set()),
        ("eikonal/prior.py", {"model", "estimate"}),
        ("signals/averaging.py", {"signals"}),
        ("anatomy/fibres.py", {"anatomy"}),
    ],
)
def test_a_change_of_code_reruns_its_step_and_what_follows(tmp_path, monkeypatch, changed, first_steps):
    sheet = write_sheet(tmp_path / "s.tsv", [dict(subject="s", heart="h.ply", electrodes="e.csv", signals="s.csv")])

    def keys():
        versions.code_version.cache_clear()
        return {step: job.key({}) for step, job in Study({"sheet": sheet}, tmp_path).chains[0].items()}

    package = shutil.copytree(versions.PACKAGE, tmp_path / "tepi", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(versions, "PACKAGE", package)
    before = keys()
    append_line(package / changed)
    rerun = {step for step, key in keys().items() if key != before[step]}
    versions.code_version.cache_clear()
    following = set(first_steps)
    for step, declared in STEPS.items():
        following |= {step} if following & set(declared.after) else set()
    assert rerun == following


def test_every_module_that_the_pipeline_uses_counts_towards_some_step():
    declared = tuple(name.format(estimator="eikonal") for step in STEPS.values() for name in step.code)
    assert versions.source_files(("pipeline",)) - versions.source_files(declared) == {versions.PACKAGE / "pipeline.py"}
