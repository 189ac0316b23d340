"""Eikonal beats by the compiled kernel, against SciPy's Dijkstra and a NumPy projection on the same grid and core."""

import time

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from threadpoolctl import threadpool_limits

from tepi.anatomy.heart import build_heart
from tepi.eikonal import kernels as kernel
from tepi.eikonal.action_potential import fall, notch, rise
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import Hypothesis, Prior
from tepi.eikonal.wall_model import build_wall_model
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import build_lead_field
from tepi.phantoms import body
from tepi.settings import Settings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

BEATS = 32
SAMPLES = 450
LEADS = 48
SETTINGS = Settings()


def plain_beat(model, parameters, weights):
    """Simulate a beat with the same graph, fields and action potential, by SciPy and NumPy."""
    fields = model.fields(parameters)
    along, across, coupling = model.scalars(parameters.values)
    wall = model.wall
    row = fields[:, :, None]
    count = len(weights)
    on_fibre = row[kernel.TURN_COS] * wall.paths[:, kernel.ALONG] + row[kernel.TURN_SIN] * wall.paths[:, kernel.ACROSS]
    length = wall.paths[:, kernel.LENGTH]
    share = wall.paths[:, kernel.IN_FAST_LAYER]
    muscle = row[kernel.SLOWNESS] * np.sqrt((across * length) ** 2 + (along**2 - across**2) * on_fibre**2)
    crossing = muscle + share * (np.minimum(row[kernel.FAST_LAYER_SLOWNESS] * length, muscle) - muscle)
    sites = np.flatnonzero(np.isfinite(fields[kernel.START]))
    # One more node leads to every site, so that a single search serves them all.
    starts = np.r_[kernel.LINKS * np.arange(count + 1), crossing.size + len(sites)]
    links = np.r_[crossing.ravel(), fields[kernel.START, sites] + 100], np.r_[wall.targets.ravel(), sites], starts
    activation = (dijkstra(sparse.csr_array(links, (count + 1,) * 2), indices=count)[:count] - 100).astype(np.float32)
    time_ms = np.arange(SAMPLES, dtype=np.float32)[:, None]
    shape = parameters.values["shape"]
    potential = rise(time_ms - activation, shape) - fall(
        time_ms - fields[kernel.RECOVERY] - coupling * activation, shape
    )
    potential -= fields[kernel.NOTCH] * notch(time_ms - activation, shape)
    return potential @ weights @ model.mixing(parameters.values)


def timed(action):
    action()
    started = time.perf_counter()
    return action(), (time.perf_counter() - started) / BEATS


def main():
    heart = build_heart(body.biventricle(), 200, SETTINGS.anatomy)
    torso = body.torso()
    field = build_lead_field(heart, torso, [], body.body_electrodes_mm(torso, LEADS), SETTINGS.forward)
    none = np.zeros(LEADS, bool)
    beat = Beat(np.zeros((SAMPLES, LEADS)), np.arange(LEADS), [], none, none, none, 1, 0, Timing(30, 120, 330))
    leads = LeadBasis(field.potentials, np.eye(LEADS)[None])
    prior = Prior(heart, build_wall_model(heart), beat, leads)
    rng = np.random.default_rng(0)
    model = EikonalModel(prior, leads, SETTINGS.forward, 1)
    typical = prior.typical(Hypothesis("sinus"))
    sequence = typical.values["stimulus"]
    candidates = [typical.changed(stimulus=sequence * rng.lognormal(0, 0.2, len(sequence))) for _ in range(BEATS)]
    sources, responses = model.sources(candidates[0].values), model.responses(SAMPLES)
    with threadpool_limits(1):
        fast, fast_s = timed(
            lambda: np.array([model.signals_mv(w, responses) for w in model.simulate(candidates, sources)])
        )
        plain, plain_s = timed(
            lambda: np.array([plain_beat(model, parameters, sources.weights) for parameters in candidates])
        )
    print(f"{len(heart.grid.points_mm)} nodes, {LEADS} leads, {SAMPLES} samples, one core")
    print(f"kernel {1e3 * fast_s:.1f} ms a beat, SciPy and NumPy {1e3 * plain_s:.1f} ms: {plain_s / fast_s:.1f} times")
    print(f"their signals differ by {np.linalg.norm(fast - plain) / np.linalg.norm(plain):.2%}")


if __name__ == "__main__":
    main()
