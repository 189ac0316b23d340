"""Set the factors that make activation's stated deviations cover nine errors in ten."""

import numpy as np
from scipy.spatial import KDTree

from calibration.hearts import SETTINGS
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.interpretation import spread_kind
from tepi.estimators import estimator_for
from tepi.evaluation.agreement import activation_errors_ms
from tepi.evaluation.measures import NINETY_PERCENT_SDS
from tepi.parallel.backend import Backend

FEWEST_BEATS = 4


def wanted_factor(sample):
    """Return the beat's kind, and the factor with which its own errors would have been covered."""
    recorded, estimator, truth = sample.recorded(True), estimator_for(SETTINGS), np.load(sample.truth)
    [posterior] = estimator.fit_together([recorded], SETTINGS, Backend())
    found = estimator.interpret(recorded.heart, recorded.lead_field, recorded.beat, posterior, SETTINGS)
    kind = spread_kind(recorded.beat, found.more_attributes["rhythm"])
    timed = ~truth["scar"].astype(bool) & np.isfinite(truth["activation_ms"])
    nearest = KDTree(recorded.heart.cloud.points_mm).query(truth["points"][timed])[1]
    errors_ms = activation_errors_ms(truth["activation_ms"][timed], found.activation_ms, nearest)
    standardised = errors_ms / found.activation_sd_ms[nearest]
    stated = CONSTANTS.activation_sd_factors.get(kind, 1)
    return kind, stated * np.nanquantile(standardised, 0.9) / NINETY_PERCENT_SDS


def summary(wanted):
    kinds, factors = map(np.array, zip(*wanted))
    known = [kind for kind in np.unique(kinds).tolist() if np.sum(kinds == kind) >= FEWEST_BEATS]
    return {kind: round(float(np.exp(np.log(factors[kinds == kind]).mean())), 2) for kind in known}
