import numpy as np
import pytest
from filterpy.kalman import KalmanFilter, MerweScaledSigmaPoints, UnscentedKalmanFilter

from tepi.errors import EstimationError
from tepi.filtering.loop import Noise, StateSpace, innovations_of, run_filter
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.kalman.full_rank import FullRankFilter

POINTS, LEADS, STEPS = 24, 7, 30
INITIAL, PROCESS, NOISE = 0.02, 1e-3, 0.01


class Map:
    def __init__(self, function):
        self.function = function

    def advance(self, members, step):
        members[:] = self.function(members)
        return members

    def commit(self, potential):
        pass


@pytest.fixture
def system(rng):
    points_mm = np.column_stack([np.sort(rng.uniform(0, 10, POINTS)), rng.uniform(0, 1, (POINTS, 2))])
    mixing = np.exp(-(np.subtract.outer(points_mm[:, 0], points_mm[:, 0]) ** 2))
    transfer = np.exp(-(np.subtract.outer(np.linspace(0, 10, LEADS), points_mm[:, 0]) ** 2) / 2)
    return points_mm, 0.95 * mixing / mixing.sum(axis=1, keepdims=True), transfer, rng.normal(0.5, 0.3, (STEPS, LEADS))


def track(tracker, observations):
    found = run_filter(tracker, observations, Noise(PROCESS, NOISE), 1.0)
    return found.mean, found.sd


def track_peer(peer, observations):
    peer.P, peer.Q, peer.R = INITIAL * np.eye(POINTS), PROCESS * np.eye(POINTS), NOISE * np.eye(LEADS)
    means, sds = [], []
    for step, observed in enumerate(observations):
        if step:
            peer.predict()
        if hasattr(peer, "points_fn"):
            # filterpy would otherwise reuse points drawn before the process noise was added.
            peer.sigmas_f = peer.points_fn.sigma_points(peer.x, peer.P)
        peer.update(observed)
        means.append(peer.x.ravel().copy())
        sds.append(np.sqrt(peer.P.diagonal()))
    return np.array(means), np.array(sds)


def bent(matrix):
    return lambda state: matrix @ (state + 0.4 * state * (state - 0.15) * (1 - state))


@pytest.mark.parametrize("reduced", [False, True])
def test_a_linear_system_gives_the_kalman_filter(system, reduced):
    points_mm, matrix, transfer, observations = system
    space = StateSpace(Map(lambda members: matrix @ members), transfer, INITIAL, spread=1.0)
    tracker = ReducedRankFilter(space, smooth_basis(points_mm, POINTS)) if reduced else FullRankFilter(space)
    peer = KalmanFilter(POINTS, LEADS)
    peer.F, peer.H = matrix, transfer
    np.testing.assert_allclose(track(tracker, observations), track_peer(peer, observations), rtol=0, atol=1e-8)


def test_the_innovation_likelihood_is_the_kalman_filters(system):
    _, matrix, transfer, observations = system
    tracker = FullRankFilter(StateSpace(Map(lambda members: matrix @ members), transfer, INITIAL, spread=1.0))
    found = innovations_of(run_filter(tracker, observations, Noise(PROCESS, NOISE), 1.0), np.ones(LEADS))
    peer, total = KalmanFilter(POINTS, LEADS), []
    peer.F, peer.H, update = matrix, transfer, peer.update
    peer.update = lambda observed: (update(observed), total.append(peer.log_likelihood))
    track_peer(peer, observations)
    assert found.log_likelihood == pytest.approx(np.mean(total) / LEADS)


def test_the_full_filter_agrees_with_filterpy_on_a_nonlinear_system(system):
    _, matrix, transfer, observations = system
    points = MerweScaledSigmaPoints(POINTS, alpha=POINTS**-0.5, beta=2 + 1 / POINTS, kappa=0)
    peer = UnscentedKalmanFilter(POINTS, LEADS, 1, lambda x: transfer @ x, lambda x, dt: bent(matrix)(x), points)
    ours = track(FullRankFilter(StateSpace(Map(bent(matrix)), transfer, INITIAL, spread=1.0)), observations)
    np.testing.assert_allclose(ours, track_peer(peer, observations), rtol=0, atol=1e-8)


def test_the_reduced_filter_nears_the_full_one_as_rank_grows_in_any_order_of_points(system, rng):
    points_mm, matrix, transfer, observations = system
    full = track(FullRankFilter(StateSpace(Map(bent(matrix)), transfer, INITIAL, 1.0)), observations)[0]

    def reduced(rank, order):
        space = StateSpace(Map(bent(matrix[order][:, order])), np.ascontiguousarray(transfer[:, order]), INITIAL, 1.0)
        return track(ReducedRankFilter(space, smooth_basis(points_mm[order], rank)), observations)[0][
            :, order.argsort()
        ]

    errors = [np.abs(reduced(rank, np.arange(POINTS)) - full).mean() for rank in (6, 12, 18, POINTS)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.005 * np.abs(full).mean()
    np.testing.assert_allclose(reduced(6, rng.permutation(POINTS)), reduced(6, np.arange(POINTS)), atol=1e-6)


@pytest.mark.parametrize("reduced", [False, True])
def test_a_filter_that_overflows_stops_with_a_reason(system, reduced):
    points_mm, _, transfer, observations = system
    space = StateSpace(Map(lambda members: 1e30 * members**3), transfer.astype(np.float32), INITIAL, 1.0)
    tracker = ReducedRankFilter(space, smooth_basis(points_mm, 8)) if reduced else FullRankFilter(space)
    with pytest.raises(EstimationError, match=r"lost its footing at \d+ ms"):
        track(tracker, observations)
