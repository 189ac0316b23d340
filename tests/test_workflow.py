import re
import shutil
import subprocess
import sys
import zipfile

import h5py
import meshio
import numpy as np
import pytest
from running import ROOT, steps_run, table, tepi, write_sheet

QUICK = "--estimator", "rrsr", "--set", "anatomy.grid_nodes=6000", "findings.reports=false"


@pytest.fixture(scope="module")
def first_run(phantoms, tmp_path_factory):
    folder = shutil.copytree(phantoms, tmp_path_factory.mktemp("run") / "it's $HOME; ok")
    rows = table(folder / "subjects.tsv")
    (folder / "flat.csv").write_text("time_ms,E1,E2\n0,0,0\n1,0,0\n")
    broken = rows["healthy"] | {"subject": "broken", "signals": "flat.csv"}
    write_sheet(
        folder / "subjects.tsv", [broken, rows["healthy"] | {"subject": "007", "note": "=1+1"}, rows["scarred"]]
    )
    return folder, tepi("run", "subjects.tsv", "--out", "out", *QUICK, cwd=folder)


def test_one_failure_does_not_stop_the_others_and_geometry_is_shared(first_run):
    folder, done = first_run
    cohort = table(folder / "out/cohort.tsv")
    assert done.returncode == 1
    assert {name: row["status"] for name, row in cohort.items()} == {
        "broken": "failed",
        "007": "done",
        "scarred": "done",
    }
    assert "flat.csv" in cohort["broken"]["reason"]
    assert cohort["007"]["note"] == "'=1+1"
    assert steps_run(done).count("anatomy") == steps_run(done).count("transfer") == 1
    assert "broken: failed at signals" in tepi("status", folder / "out").stdout


def test_the_papers_filter_finds_the_scar_and_leaves_the_healthy_heart_clear(first_run):
    folder, _ = first_run
    tepi("validate", folder / "answers.tsv", folder / "out")
    assert float(table(folder / "out/validation.tsv")["scarred"]["dice"]) >= 0.5
    with h5py.File(folder / "out/007/posterior.h5") as file:
        assert not file["scar"][()].any()
        assert np.isfinite(file["activation_ms"]).all()
        assert np.isfinite(file["potential_sd"]).all()
        assert file["potential"].shape == (len(file["time_ms"]), 2000)
        np.testing.assert_array_equal(
            meshio.read(folder / "out/007/findings.vtu").point_data["segment"], file["segment"]
        )


def test_snakemake_makes_one_file_and_agrees_with_tepi_run_on_what_is_done(small):
    write_sheet(small.sheet, [small.row, small.row | {"subject": "two", "end_ms": 160}])
    done = small.snakemake("out/one/posterior.h5")
    assert done.returncode == 0, done.stdout
    assert steps_run(done) == ["estimate", "findings"]
    assert not (small.out / "two").exists()
    assert "Nothing to be done" in small.snakemake("one/posterior.h5").stdout
    assert steps_run(small.run("--subjects", "one")) == []


def test_snakemake_lints_draws_forces_and_reports(finished):
    linted = finished.snakemake("--lint")
    assert linted.returncode == 0, linted.stdout
    assert re.search(r'label = "anatomy\\nheart: heart-', finished.snakemake("--dag").stdout)
    forced = finished.snakemake("--forceall", "--dry-run").stdout
    assert {"anatomy", "transfer", "signals", "estimate", "findings"} < set(re.findall(r"rule (\w+):", forced))
    reported = finished.snakemake("--report", finished.folder / "provenance.html")
    assert "cohort.tsv" in (finished.folder / "provenance.html").read_text(), reported.stdout


def test_the_manuals_module_adds_a_rule_after_ours(small):
    [example] = re.findall(r"```snakemake\n(.*?)```", (ROOT / "docs/workflow.md").read_text(), re.DOTALL)
    (small.folder / "Snakefile").write_text(example)
    done = small.snakemake(snakefile="Snakefile")
    assert done.returncode == 0, done.stdout
    assert 5 < float((small.out / "one/spread_ms.txt").read_text()) < 60
    assert table(small.out / "cohort.tsv")["one"]["status"] == "done"


def test_the_wheel_plans_a_run_with_no_checkout(phantoms, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], check=True, cwd=ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    script = "import sys, tepi.cli.main as c; print(c.__file__, flush=True); sys.exit(c.main())"
    command = [sys.executable, "-c", script, "run", phantoms / "subjects.tsv", "--out", "out", "--dry-run"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env={"PYTHONPATH": site, "HOME": tmp_path}
    )
    assert done.returncode == 0
    assert done.stdout.startswith(str(site))
    assert re.search(r"estimate +3", done.stdout + done.stderr)
    assert not (tmp_path / "out").exists()
    carried = ["bundled/slurm/gpu/config.yaml", "bundled/profiles/default/config.yaml", "bundled/envs/cpu.yaml"]
    carried += [
        "eikonal/kernels.cu",
        "signals/cables.json",
        "eikonal/constants.json",
        "report/pages/viewer.js",
        "py.typed",
    ]
    assert [name for name in carried if not (site / "tepi" / name).exists()] == []


def test_a_job_starts_without_the_libraries_that_only_some_steps_need():
    script = "import sys, tepi.workflow.job, tepi.pipeline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"scipy.signal", "scipy.stats", "matplotlib", "plotly", "pandas", "wfdb"} & set(loaded) == set()
