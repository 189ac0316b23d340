"""Measures and maps, on waves whose answers are known."""

import numpy as np
import pytest

from tepi.evaluation.electrophysiology import derived_maps, measures_of
from tepi.report.twelve_leads import NAMES, twelve_leads_mv
from tepi.signals.timing import Timing, find_timing, resampled_timings

TIMING = Timing(40, 130, 330, 420)


@pytest.fixture
def slab():
    """A plane wave at 0.5 m/s. The RV is the first quarter, and action potentials shorten along the way."""
    points_mm = np.indices((21, 8, 4)).reshape(3, -1).T * 2.0
    x_mm = points_mm[:, 0]
    return {
        "points_mm": points_mm,
        "volume_ml": np.ones(len(x_mm)),
        "region": np.where(x_mm < 10, 2, 0),
        "segment": 1 + (x_mm // 14).astype(int),
        "activation_ms": 40 + 2 * x_mm,
        "apd_ms": 250 - 0.5 * x_mm,
        "apd90_ms": 280 - 0.5 * x_mm,
        "scar": np.zeros(len(x_mm), bool),
    }


def test_a_plane_wave_has_its_own_speed_and_gradient_up_to_the_edge_of_dead_tissue(slab):
    slab["activation_ms"][dead := slab["points_mm"][:, 0] > 30] = np.nan
    maps = derived_maps(slab)
    np.testing.assert_allclose(maps["conduction_speed_m_per_s"], np.where(dead, np.nan, 0.5), rtol=1e-5)
    np.testing.assert_allclose(maps["repolarisation_gradient_ms_per_mm"][~dead], 1.5, rtol=1e-5)


def test_the_measures_leave_out_scar_and_have_no_interval_without_draws(slab):
    slab["scar"] = slab["points_mm"][:, 0] > 30
    found = measures_of(slab, TIMING, [])
    expected = {"qrs_duration_ms": 90, "qt_ms": 380, "total_activation_ms": 60, "repolarisation_dispersion_ms": 45}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (found["lv_rv_delay_ms"], found["latest_segment"]) == (2 * (20 - 4), 3)
    assert np.isnan([found["lv_rv_delay_low_ms"], found["latest_segment_probability"]]).all()


def test_an_interval_is_the_middle_nine_tenths_of_the_draws(slab):
    slowness = np.linspace(1, 3, 201)[:, None]
    slab["draws/activation_ms"] = 40 + slowness * slab["points_mm"][:, 0]
    slab |= {"draws/apd_ms": np.tile(slab["apd_ms"], (201, 1)), "draws/scar": np.tile(slab["scar"], (201, 1))}
    found = measures_of(slab, Timing(40, 130, None), [TIMING])
    assert (found["total_activation_low_ms"], found["total_activation_high_ms"]) == pytest.approx((44, 116))
    assert found["latest_segment_probability"] == 1
    assert np.isnan([found["qt_ms"], found["qt_high_ms"]]).all()


def test_marks_vary_with_the_leads_only_where_the_leads_disagree(rng):
    def beat_mv(ends_ms):
        time_ms = np.arange(500.0)[:, None]
        qrs = np.sin(np.pi * np.clip((time_ms - 60) / (ends_ms - 60), 0, 1)) ** 2
        return rng.normal(1, 0.1, len(ends_ms)) * (qrs + 0.3 * np.exp(-(((time_ms - 340) / 40) ** 2)))

    alike, unlike = beat_mv(np.full(9, 150.0)), beat_mv(np.r_[np.full(8, 130.0), 190])
    assert {own.qrs_end_ms for own in resampled_timings(alike, 1.0)} == {find_timing(alike, 1.0).qrs_end_ms}
    assert np.ptp([own.qrs_end_ms for own in resampled_timings(unlike, 1.0)]) > 20


def test_the_twelve_leads_follow_einthoven_goldberger_and_wilson(rng):
    names = ["V6", "V5", "V4", "V3", "V2", "V1", "LL", "RA", "LA"]
    at = dict(zip(names, signals_mv := rng.normal(size=(9, 5))))
    leads = dict(zip(NAMES, twelve_leads_mv(names, signals_mv.T + 3).T))
    np.testing.assert_allclose(leads["II"], at["LL"] - at["RA"])
    np.testing.assert_allclose(leads["aVL"], at["LA"] - (at["RA"] + at["LL"]) / 2)
    np.testing.assert_allclose(leads["V2"], at["V2"] - (at["RA"] + at["LA"] + at["LL"]) / 3)
