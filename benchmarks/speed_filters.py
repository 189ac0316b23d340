"""One filter step at the papers' size, against its bare linear algebra and against filterpy."""

import time
from functools import partial

import numpy as np
from filterpy.kalman import MerweScaledSigmaPoints, UnscentedKalmanFilter
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from tepi.anatomy.heart import build_heart
from tepi.filtering.loop import StateSpace, filter_step
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.forward.lead_field import build_lead_field
from tepi.kalman.full_rank import FullRankFilter
from tepi.kalman.settings import KalmanSettings
from tepi.kalman.sinus import sinus_model
from tepi.phantoms import body
from tepi.signals.timing import Timing

POINTS = 2084
LEADS = 120
STEPS = 40
SETTINGS = KalmanSettings()


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bare_algebra_s(precision):
    members = np.asfortranarray(np.random.default_rng(0).normal(size=(POINTS, 2 * POINTS + 1)), precision)
    covariance = np.zeros((POINTS, POINTS), precision, order="F")
    syrk = get_blas_funcs("syrk", (members,))
    potrf = get_lapack_funcs("potrf", (members,))

    def both():
        syrk(1.0, members, 0.0, covariance, overwrite_c=True)
        potrf(covariance, overwrite_a=True, clean=False)

    return np.median([seconds(both) for _ in range(15)])


def main():
    heart = build_heart(body.biventricle(), POINTS, SETTINGS.anatomy)
    torso = body.torso()
    transfer = build_lead_field(heart, torso, [], body.body_electrodes_mm(torso, LEADS), SETTINGS.forward).transfer_mv

    def model():
        return sinus_model(heart, Timing(0, 80, None), 1.0, SETTINGS.model)

    signals = model().run(STEPS) @ transfer.T
    noise = float(np.mean(signals**2) / 100)

    def step_s(make_filter, precision):
        space = StateSpace(model(), np.ascontiguousarray(transfer, precision), 1e-4, 1.0, 0.05, (0, 1), 0.1)
        tracker = make_filter(space)
        given = (np.eye(LEADS, dtype=precision) * noise, np.full(POINTS, 1e-3, precision))
        steps = [partial(filter_step, tracker, n, signals[n].astype(precision), *given) for n in range(STEPS)]
        return np.median([*map(seconds, steps)][3:])

    peer_model = model()

    def advance_one(state, dt):
        member = state[:, None].copy()
        peer_model.advance(member, 1)
        return member[:, 0]

    points = MerweScaledSigmaPoints(POINTS, alpha=POINTS**-0.5, beta=2, kappa=0)
    peer = UnscentedKalmanFilter(POINTS, LEADS, 1.0, lambda state: transfer @ state, advance_one, points)
    peer.P = 1e-4 * peer.P
    peer.Q = 1e-3 * peer.Q
    peer.R = noise * peer.R
    peer_s = min(seconds(lambda: (peer.predict(), peer.update(signals[1]))) for _ in range(2))

    basis = smooth_basis(heart.cloud.points_mm, SETTINGS.filter.rank)
    print(f"{POINTS} points, {LEADS} leads; a filterpy step (float64) takes {peer_s:.2f} s")
    print("precision  bare_ms  ukf_ms  rrsr_ms  ukf/bare  filterpy/ukf  ukf/rrsr")
    for precision in ("float32", "float64"):
        bare = bare_algebra_s(precision)
        full = step_s(FullRankFilter, precision)
        reduced = step_s(lambda space: ReducedRankFilter(space, basis), precision)
        print(
            f"{precision:9} {1e3 * bare:8.1f} {1e3 * full:7.1f} {1e3 * reduced:8.2f} "
            f"{full / bare:9.2f} {peer_s / full:13.1f} {full / reduced:9.1f}"
        )


if __name__ == "__main__":
    main()
