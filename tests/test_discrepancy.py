import numpy as np
from scipy import sparse

from tepi.arrays import reject
from tepi.eikonal.discrepancy import ASSUMED_WALL_SLIP, activation_discrepancy_ms, slipped
from tepi.eikonal.posterior import Draws
from tepi.eikonal.problem import LocalTimes


def electrodes(heart, time_of):
    nodes = np.random.default_rng(1).choice(len(heart.grid.points_mm), 80, replace=False)
    operator = sparse.eye_array(len(heart.grid.points_mm), format="csr")[nodes]
    return LocalTimes(operator, time_of(heart.grid.points_mm[nodes]), np.full(80, 1.0))


def test_a_smooth_error_is_learnt_from_local_times(heart, rng):
    def error_ms(points_mm):
        return 8 * np.sin(points_mm[:, 0] / 30)

    found_ms = activation_discrepancy_ms(heart, electrodes(heart, error_ms), np.zeros((200, 80)), 1.0, rng)
    missed_ms = found_ms.mean(axis=0) - error_ms(heart.cloud.points_mm)
    assert missed_ms.std() < 0.2 * error_ms(heart.cloud.points_mm).std()
    assert np.mean(np.abs(missed_ms) < 2 * found_ms.std(axis=0)) > 0.9


def test_a_slip_spreads_a_plane_wave_by_its_slope_along_the_wall(heart, rng):
    axis, local = heart.frame.axes[2], electrodes(heart, lambda points_mm: points_mm[:, 0])
    time_ms = np.tile(heart.cloud.points_mm @ axis, (300, 1))
    late = time_ms > np.median(time_ms)
    moved = slipped(heart, local, Draws(time_ms, time_ms + 250, time_ms, late, late, np.zeros((300, 80)), None), rng)
    slope = np.linalg.norm(reject(axis, heart.cloud.wall.outward), axis=1)
    expected_ms = ASSUMED_WALL_SLIP * heart.frame.length_mm * slope
    assert 0.85 < np.median(moved.activation_ms.std(axis=0) / expected_ms) < 1.15
    np.testing.assert_array_equal(moved.scar, moved.activation_ms > np.median(time_ms))
