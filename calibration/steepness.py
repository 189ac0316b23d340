"""Fit how an electrogram's steepness follows the living tissue under it, on hearts whose scar is known."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from tepi.eikonal.constants import Steepness
from tepi.eikonal.steepness import SteepnessModel
from tepi.phantoms.realistic.beat import BORDER_CONDUCTIVITY
from tepi.signals.local_activation import local_activation

START = dict(floor=0.2, reach_mm=3, own_sd=0.3, smooth_sd=0.3, smooth_mm=20, rv_sd=0.3)


def fitted_steepness(samples):
    known = []
    for sample in samples:
        recorded, truth = sample.recorded(), np.load(sample.truth)
        heart, beat = recorded.heart.coarsened(), recorded.beat
        lost = truth["scar"] * (1 - BORDER_CONDUCTIVITY * np.isfinite(truth["activation_ms"]))
        lost = lost[KDTree(truth["points"]).query(heart.grid.points_mm, 3)[1]].mean(axis=1)
        known.append(((heart, recorded.lead_field.electrodes_mm[beat.leads], local_activation(beat)[1]), lost))

    def cost(logs):
        shape = Steepness(**dict(zip(START, np.exp(logs))))
        return -np.mean([SteepnessModel(*seen, shape).log_density(np.arange(len(lost)), lost) for seen, lost in known])

    best = minimize(cost, np.log(list(START.values())), method="L-BFGS-B", options={"eps": 0.01, "maxfun": 80}).x
    return dict(zip(START, np.exp(best).round(3).tolist()))
