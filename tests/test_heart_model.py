import numpy as np
import pytest
import trimesh
from scipy.integrate import solve_ivp
from scipy.sparse import csr_array

from tepi.anatomy.cloud import even_cloud
from tepi.kalman.action_potential import find_plateaus
from tepi.kalman.aliev_panfilov import AlievPanfilov
from tepi.kalman.coupling import calibrated_coupling, kinetics_of
from tepi.kalman.settings import ModelSettings
from tepi.kalman.sinus import sinus_model
from tepi.signals.timing import Timing
from tepi.surface import Surface

SETTINGS = ModelSettings()
WALL_ML = 170


@pytest.mark.parametrize("cloud_points", [2000, 5000])
@pytest.mark.slow
def test_waves_cross_a_slab_at_the_speeds_asked_for(cloud_points):
    spacing_mm, slab = (1000 * WALL_ML / cloud_points) ** (1 / 3), Surface.of(trimesh.creation.box([90, 90, 14]))
    points_mm, _ = even_cloud(slab, round(1000 * slab.volume_ml / spacing_mm**3))
    coupling = calibrated_coupling(points_mm, np.broadcast_to([1.0, 0, 0], points_mm.shape), spacing_mm, SETTINGS)
    for axis, wanted in enumerate([SETTINGS.along_fibre_m_per_s, SETTINGS.across_fibre_m_per_s]):
        position_mm = points_mm[:, axis]
        beat = AlievPanfilov(coupling, np.where(position_mm < -36, 0, np.inf), 1.0, kinetics_of(SETTINGS)).run(330)
        middle = np.abs(position_mm) < 28
        slope = np.polyfit(position_mm[middle], find_plateaus(beat, 1.0).activation_ms[middle], 1)[0]
        assert 1 / slope == pytest.approx(wanted, rel=0.15)


def test_one_cell_follows_a_general_ode_solver():
    k, a, e, unit_ms = SETTINGS.k, SETTINGS.a, SETTINGS.e, SETTINGS.time_unit_ms

    def rates(time_ms, state):
        u, v = state
        stimulus = SETTINGS.stimulus_amplitude * (time_ms < SETTINGS.stimulus_ms)
        return (
            np.array([k * u * (u - a) * (1 - u) - u * v + stimulus * (1 - u), -e * (v + k * u * (u - a - 1))]) / unit_ms
        )

    exact = solve_ivp(rates, (0, 600), [0, 0], t_eval=np.arange(600), max_step=0.5).y[:1].T
    ours = AlievPanfilov(csr_array((1, 1)), np.zeros(1), 1.0, kinetics_of(SETTINGS)).run(600)
    assert np.abs(ours - exact).mean() < 0.005
    assert find_plateaus(ours, 1).duration_ms == pytest.approx(find_plateaus(exact, 1).duration_ms, abs=2)


@pytest.mark.slow
def test_the_whole_wall_activates_alike_at_any_time_step(heart):
    def activation_ms(step_ms):
        beat = sinus_model(heart, Timing(10, 100, None), step_ms, SETTINGS).run(round(220 / step_ms))
        return find_plateaus(beat, step_ms).activation_ms

    fine, coarse = activation_ms(0.5), activation_ms(2.0)
    assert np.isfinite(fine).all()
    assert 50 < np.ptp(fine) < 130
    assert np.median(np.abs(fine - coarse)) < 1


def test_plateaus_ignore_spikes_and_mark_silent_tissue():
    time_ms = np.arange(400.0)[:, None]
    potential = ((time_ms >= [50, 80, 500]) & (time_ms < [300, 450, 600])).astype(float)
    potential[20, 0] = potential[100, 2] = 1
    found = find_plateaus(potential, 1.0)
    np.testing.assert_allclose(found.activation_ms, [49.5, 79.5, np.nan])
    np.testing.assert_allclose(found.duration_ms, [250, np.nan, np.nan])
