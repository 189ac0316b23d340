"""The interface behind which every method stands."""

import json
import subprocess
import sys

import pytest

from tepi.estimators import ESTIMATORS, estimator_for
from tepi.formats import store
from tepi.settings import resolve_settings

TOY = """
import numpy as np
from pydantic import Field

from tepi.estimators import Cost, Estimator
from tepi.posterior import Findings, Innovations, Posterior
from tepi.setting_groups import CommonSettings, Group


class WaveSettings(Group):
    m_per_s: float = Field(1.0, gt=0)
    "Speed of the wave."


class ToySettings(CommonSettings):
    wave: WaveSettings = WaveSettings()


class Toy(Estimator):
    settings_class = ToySettings
    default_points = 300

    def cost(self, settings, ranks=1):
        return Cost(core_s=1, memory_mb=1, disk_mb=1, threads=1)

    def fit(self, heart, lead_field, beat, model, settings, backend):
        time_ms = np.linalg.norm(heart.cloud.points_mm - heart.frame.apex_mm, axis=1) / settings.wave.m_per_s
        potential = 1.0 * (beat.time_ms[:, None] > time_ms)
        signals_mv = beat.referenced(potential @ lead_field.transfer_mv.T)
        return Posterior(potential, 0 * potential, time_ms, signals_mv, signals_mv, 1.0, Innovations(0.0, 1.0))

    def interpret(self, heart, lead_field, beat, posterior, settings):
        time_ms = posterior.prior_activation_ms
        none = np.zeros(len(time_ms))
        return Findings(time_ms, none, none + 250, none > 0, none, heart.frame.apex_mm, "undetermined", "it is a toy")
"""
USING_THE_TOY = """
from tepi.estimators import ESTIMATORS, estimator_for

ESTIMATORS["toy"] = "toy.estimator:Toy"  # This is the one line.

from pathlib import Path
import numpy as np
from tepi.formats import store
from tepi.parallel.backend import Backend
from tepi.settings import resolve_settings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

settings = resolve_settings({"estimator": "Toy", "wave.m_per_s": 2})
toy = estimator_for(settings)
assert (toy.name, toy.package, toy.has_model, settings.points) == ("toy", "toy", False, 300)
assert toy.settings_read(settings)["wave.m_per_s"] == 2 and "filter.rank" not in toy.settings_read(settings)
default = resolve_settings({})
assert "wave.m_per_s" not in estimator_for(default).settings_read(default)

heart, field = store.load(Path("geometry.h5"))
none = np.zeros(len(field.on_heart), bool)
beat = Beat(np.ones((50, len(none))), np.arange(len(none)), [], none, none, 1.0 * ~none, 1.0, 0.0, Timing(0, 40, None))
store.save(Path("posterior.h5"), toy.fit(heart, field, beat, None, settings, Backend()))
found = toy.interpret(heart, field, beat, store.load(Path("posterior.h5")), settings)
np.testing.assert_allclose(2 * found.activation_ms, np.linalg.norm(heart.cloud.points_mm - found.origin_mm, axis=1))
"""


@pytest.mark.slow
def test_an_estimator_takes_its_own_package_and_one_line(heart, body_field, tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/estimator.py").write_text(TOY)
    store.save(tmp_path / "geometry.h5", (heart, body_field))
    subprocess.run([sys.executable, "-c", USING_THE_TOY], cwd=tmp_path, check=True)


def test_planning_imports_no_numerical_library():
    script = """
import sys
from tepi.estimators import ESTIMATORS, estimator_for
from tepi.settings import resolve_settings
for name in ESTIMATORS:
    settings = resolve_settings({"estimator": name})
    estimator = estimator_for(settings)
    estimator.cost(settings, 2), estimator.settings_read(settings)
print({"numpy", "scipy", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_settings_survive_being_written_down(name):
    settings = resolve_settings({"estimator": name, "filter.largest_rise_per_ms": None, "precision": " Float64"})
    assert resolve_settings(json.loads(json.dumps(settings.model_dump(mode="json")))) == settings


@pytest.mark.parametrize(
    "changes, read, ignored",
    [
        ({}, "ensemble.draws filter.rank forward.bulk_s_per_m seed", "filter.snr_db model.a dual.every_ms"),
        ({"estimator": "ukf"}, "filter.snr_db model.a", "filter.rank filter.correlation_mm dual.every_ms"),
        ({"estimator": "rrsr", "filter.correlated_share": 0.1}, "filter.rank filter.correlation_mm", "ensemble.draws"),
        ({"estimator": "dual"}, "filter.rank dual.every_ms", "ensemble.draws findings.reports"),
        ({"estimator": "dual", "dual.full_rank": True}, "dual.full_rank", "filter.rank"),
    ],
)
def test_an_estimator_names_the_settings_that_it_reads(changes, read, ignored):
    settings = resolve_settings(changes)
    found = set(estimator_for(settings).settings_read(settings))
    assert found >= set(read.split())
    assert found.isdisjoint(ignored.split())


def test_a_full_covariance_costs_the_cube_and_is_shared_by_ranks():
    def cost(points, ranks):
        settings = resolve_settings({"estimator": "ukf", "points": points})
        return estimator_for(settings).cost(settings, ranks)

    assert cost(40_000, 1).core_s / cost(20_000, 1).core_s == pytest.approx(8, rel=0.05)
    assert cost(20_000, 1).memory_mb > 4e-6 * 20_000**2
    assert cost(20_000, 8).memory_mb < 0.5 * cost(20_000, 2).memory_mb
