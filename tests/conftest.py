import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from emulated_gpu import emulated_gpu
from filelock import FileLock
from running import BIN, ROOT, table, tepi, write_sheet

from tepi.anatomy.heart import build_heart
from tepi.formats import store
from tepi.forward.lead_field import build_lead_field
from tepi.phantoms import body
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import AnatomySettings, ForwardSettings

# Tests run side by side, and threads that spin while they wait would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TEPI_SKIPS_FAIL"):
        report.outcome, report.longrepr = "failed", f"This may not be skipped here. {report.longrepr[-1]}"
    return report


def pytest_collection_modifyitems(items):
    """A test that needs simulated phantoms is slow, whatever it then does."""
    for item in items:
        if "phantoms" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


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


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is needed to run the GPU's kernels on the host")
    return emulated_gpu(tmp_path_factory.mktemp("kernels"))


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
    """A study of one small subject whose geometry is built already, for tests of how jobs are run."""

    settings = "points=500", "anatomy.grid_nodes=2500", "signals.withheld_share=0.2", "findings.reports=false"

    def __init__(self, folder, built=None):
        self.folder, self.sheet, self.out, self.built = folder, folder / "one.tsv", folder / "out", built

    @property
    def row(self):
        return table(self.sheet)["one"]

    def words(self, *more, command="run", estimator="rrsr"):
        return command, self.sheet, "--out", self.out, "--estimator", estimator, *more, "--set", *self.settings

    def run(self, *more, **choices):
        return tepi(*self.words(*more, **choices))

    def snakemake_words(self, *more, snakefile=ROOT / "Snakefile"):
        config = "sheet=one.tsv", "out=out", "estimator=rrsr", "points=500", "anatomy={grid_nodes: 2500}"
        config += "signals={withheld_share: 0.2}", "findings={reports: false}"
        return [BIN / "snakemake", "--snakefile", snakefile, *more, "--cores", "1", "--config", *config]

    def snakemake(self, *more, **choices):
        """Plain Snakemake, from the study's folder, with the same settings."""
        command = self.snakemake_words(*more, **choices)
        return subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def forget_estimates(self):
        for folder in (".work/estimate", "one", "logs/estimate"):
            shutil.rmtree(self.out / folder, ignore_errors=True)

    def log(self):
        return "".join(path.read_text() for path in self.out.glob("logs/estimate/*.log"))


@pytest.fixture(scope="session")
def small_study(phantoms, tmp_path_factory):
    def run(folder):
        folder.mkdir()
        row = table(phantoms / "subjects.tsv")["scarred"]
        for column in ("heart", "electrodes", "signals"):
            shutil.copy(phantoms / row[column], folder)
        row |= {"subject": "one", "end_ms": 150, "bad_leads": "|".join(f"E{n}" for n in range(41, 171))}
        write_sheet(folder / "one.tsv", [row])
        done = SmallRun(folder).run("--cores", 1)
        assert done.returncode == 0, done.stderr

    return made_once(tmp_path_factory, "small", run)


@pytest.fixture
def finished(small_study, tmp_path):
    """A copy of the small study, with its result."""
    return SmallRun(shutil.copytree(small_study, tmp_path / "study"), small_study / "out")


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """While this file exists, a step of `ukf` on ranks takes a second, so that no test loses a race to it."""
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(
        "import os, time\nif 'PMI_RANK' in os.environ:\n"
        "    from tepi.kalman.full_rank import FullRankFilter as F\n"
        f"    F.predict = lambda *own, real=F.predict: (time.sleep(os.path.exists('{hooks}/hold')), real(*own))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(hooks), prepend=os.pathsep)
    (hooks / "hold").touch()
    return hooks / "hold"


@pytest.fixture
def small(finished):
    """The same without its estimate."""
    finished.forget_estimates()
    return finished
