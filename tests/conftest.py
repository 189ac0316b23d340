import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from running import BIN, table, tepi, write_sheet

from tepi.anatomy.heart import build_heart
from tepi.formats import store
from tepi.forward.lead_field import build_lead_field
from tepi.kalman.action_potential import find_plateaus
from tepi.phantoms import body
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import AnatomySettings, ForwardSettings, resolve_settings
from tepi.steps.failures import read_failure
from tepi.steps.folder import missing_jobs, prepare
from tepi.steps.machine import Machine
from tepi.steps.plan import make_plan

# Tests run side by side, and threads that spin while they wait would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TEPI_SKIPS_FAIL"):
        report.outcome, report.longrepr = "failed", f"This may not be skipped here. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def reference_data():
    if "TEPI_REFERENCE_DATA" not in os.environ:
        pytest.skip("TEPI_REFERENCE_DATA does not name the folder of reference data")
    return Path(os.environ["TEPI_REFERENCE_DATA"])


@pytest.fixture(scope="session")
def heart(tmp_path_factory):
    def build(folder):
        store.save(folder / "heart.h5", build_heart(body.biventricle(), 800, AnatomySettings(grid_nodes=5000)))

    return store.load(made_once(tmp_path_factory, "heart", build) / "heart.h5")


@pytest.fixture(scope="session")
def body_field(heart):
    torso = body.torso()
    return build_lead_field(heart, torso, [], body.body_electrodes_mm(torso, 32), ForwardSettings())


def made_once(tmp_path_factory, name, make):
    """A folder that the test processes share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".made").exists():
            make(folder)
            folder.with_suffix(".made").touch()
    return folder


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """A folder with subjects.tsv, answers.tsv and all that they name."""
    cohort = (
        Phantom("healthy", on_body=False),
        Phantom("scarred", on_body=False, scar=PhantomScar()),
        Phantom("paced", on_body=True, pacing=(150, 0.6, 1.0)),
    )
    return made_once(tmp_path_factory, "phantoms", lambda folder: write_phantoms(folder, cohort, grid_nodes=18_000))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class SmallRun:
    """One small subject whose geometry is built already, for tests of how jobs are run."""

    settings = "points=500", "anatomy.grid_nodes=2500", "signals.withheld_share=0.2", "findings.reports=false"

    def __init__(self, sheet, built, out):
        self.sheet, self.built, self.out = sheet, built, shutil.copytree(built, out, dirs_exist_ok=True)

    def words(self, *more, command="run", estimator="rrsr", sheet=None):
        chosen = "--out", self.out, "--estimator", estimator
        return command, sheet or self.sheet, *chosen, *more, "--set", *self.settings

    def estimated(self, estimator, ranks=1, launcher=None, **changes):
        """Run the estimate's job by itself, as Snakemake would. Returns its activation times, or its failure."""
        settings = dict(word.split("=") for word in self.settings) | {"estimator": estimator} | changes
        machine = Machine(ranks=ranks, launcher=launcher or str(BIN / "mpiexec"))
        self.forget_estimates()
        prepare(plan := make_plan(self.sheet, self.out, {"": resolve_settings(settings)}, machine=machine))
        for job in missing_jobs(plan, plan.targets)[:-1]:
            if subprocess.run([sys.executable, "-m", "tepi.steps", job.key, "1"], cwd=self.out).returncode:
                return read_failure(self.out / job.failure)
        return find_plateaus(store.load(self.out / job.output).potential, 1.0).activation_ms

    def forget_estimates(self):
        for folder in (".work/estimate", "one", "logs/estimate"):
            shutil.rmtree(self.out / folder, ignore_errors=True)

    def log(self):
        return "".join(path.read_text() for path in self.out.glob("logs/estimate/*.log"))


@pytest.fixture(scope="session")
def small_geometry(phantoms, tmp_path_factory):
    row = table(phantoms / "subjects.tsv")["scarred"] | {
        "subject": "one",
        "end_ms": 150,
        "bad_leads": "|".join(f"E{n}" for n in range(41, 171)),
    }
    sheet = phantoms / "one.tsv"

    def run(out):
        words = "--out", out, "--estimator", "rrsr", "--cores", 1, "--set", *SmallRun.settings
        done = tepi("run", write_sheet(sheet, [row]), *words)
        assert done.returncode == 0, done.stderr

    return sheet, made_once(tmp_path_factory, "small", run)


@pytest.fixture
def small(small_geometry, tmp_path):
    run = SmallRun(*small_geometry, tmp_path / "out")
    run.forget_estimates()
    return run
