import re
import shutil
import subprocess
import sys
import zipfile

import h5py
import meshio
import numpy as np
import pytest
from running import BIN, ROOT, steps_run, table, tepi, write_sheet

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


@pytest.fixture
def rerun(first_run, tmp_path):
    folder = shutil.copytree(first_run[0], tmp_path / "copy")

    def run(*arguments):
        return tepi("run", "subjects.tsv", "--out", "out", "--subjects", "007,scarred", *QUICK, *arguments, cwd=folder)

    return folder, run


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


def test_only_what_a_change_reaches_runs_again(rerun):
    folder, run = rerun
    unchanged = run()
    assert (unchanged.returncode, steps_run(unchanged)) == (0, [])
    with (folder / "scarred.csv").open("a") as file:
        file.write("\n")
    assert steps_run(run("findings.smallest_scar_share=0.04")) == ["estimate", "findings", "findings", "signals"]


def test_a_failed_rerun_leaves_no_result_looking_current(rerun):
    folder, run = rerun
    shutil.copy(folder / "flat.csv", folder / "scarred.csv")
    assert run().returncode == 1
    assert sorted(path.name for path in (folder / "out/scarred").iterdir()) == [
        "findings.vtu.outdated",
        "posterior.h5.outdated",
    ]
    assert table(folder / "out/cohort.tsv")["scarred"]["scar_volume_ml"] == ""


def test_plain_snakemake_runs_the_full_rank_filter(phantoms, tmp_path):
    config = (
        f"sheet={phantoms / 'subjects.tsv'}",
        f"out={tmp_path / 'out'}",
        "subjects=paced",
        "estimator=ukf",
        "points=500",
    )
    command = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2", "--config", *config]
    subprocess.run([*command, "anatomy={grid_nodes: 3000}", "findings={reports: false}"], check=True, cwd=tmp_path)
    row = table(tmp_path / "out/cohort.tsv")["paced"]
    assert (row["status"], row["estimator"], row["scar_status"], row["scar_volume_ml"]) == (
        "done",
        "ukf",
        "undetermined",
        "",
    )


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
    carried = "bundled/slurm/gpu/config.yaml", "parallel/kernels.cu", "report/pages/viewer.js", "py.typed"
    assert [name for name in carried if not (site / "tepi" / name).exists()] == []


def test_a_job_starts_without_the_libraries_that_only_some_steps_need():
    script = "import sys, tepi.steps.rules; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"scipy.signal", "scipy.stats", "matplotlib", "plotly", "vtk", "wfdb"} & set(loaded) == set()
