"""How far the fits with scar outweigh those without, allowing for all that the model gets wrong.

With an imperfect model a scar always buys some fit, and buys more the worse the model is. So the Bayes factor is
discounted by a penalty, and both it and the differences between peaks are tempered.
"""

import numpy as np
from scipy.special import softmax

from tepi.arrays import Array
from tepi.eikonal.prior import Prior
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit

# In log probability: what a needless scar may gain. A small one can mimic local errors of the model, and gains more.
SCAR_SHARES = (0.06, 0.1)
SCAR_PENALTIES = (24.0, 7.0)
PENALTY_PER_LOG_TEMPERING = 6.0
# A wider QRS holds more of the model's error for a scar to take up.
USUAL_QRS_MS = 110.0
ODDS_TEMPERATURE = 2.0
PEAK_TEMPERATURE = 15.0
# A small scar that gains this much proves nothing, but may be part of a larger one that the search missed.
HINT_SHARE = 0.03
HINT_GAIN = 14.0
HINT_LOG_ODDS = -1.5
# Neighbouring electrograms share their errors, which the likelihood takes as independent.
INDEPENDENT_ELECTROGRAMS = 32
# Geometry that was assumed, or a heart that needs the loose prior, holds errors that the misfit no longer shows.
ASSUMED_WALL_TEMPERING = 3.0
ASSUMED_BODY_TEMPERING = 2.0
UNEVEN_TEMPERING = 2.0
STRAINED = 1.25
"""The tempering from which an even heart no longer explains the recording."""


def tempering_for(fit: Fit, prior: Prior, least_error: float) -> float:
    """Measure how much more error there is than expected.

    It is the error left in the signals, times that which was taken up by moving the geometry.
    """
    gaussian = prior.of(fit.parameters.hypothesis)
    strain = gaussian.standardised(fit.parameters.values)[gaussian.slices["geometry"]]
    return float((fit.model_error / least_error) ** 2 * max(strain @ strain / max(len(strain), 1), 1))


def weigh(fits: list[Fit], problem: Problem, tempering: float) -> tuple[Array, float]:
    """Return each fit's share of the posterior, and the log odds that there is any scar."""
    model, electrograms = problem.model, problem.electrograms
    strain = PENALTY_PER_LOG_TEMPERING * np.log(tempering)
    tempering *= (1 + electrograms / INDEPENDENT_ELECTROGRAMS) * (
        ASSUMED_WALL_TEMPERING if model.heart.wall_assumed else 1
    )
    tempering *= (UNEVEN_TEMPERING if problem.prior.uneven else 1) * (
        ASSUMED_BODY_TEMPERING if problem.body_assumed else 1
    )
    counts = np.array([fit.scar_count for fit in fits])
    costs = np.array([fit.evidence_cost for fit in fits]) / tempering
    shares = [
        np.mean([model.scar_shares(parameters) for parameters in (fit.parameters, *fit.visited)], axis=0)
        for fit in fits
    ]
    width = max((problem.prior.timing.qrs_end_ms - problem.prior.timing.qrs_onset_ms) / USUAL_QRS_MS, 1)
    penalised = costs + [
        width * np.interp(own, SCAR_SHARES, SCAR_PENALTIES).sum() + strain * len(own) for own in shares
    ]
    log_odds = float(penalised[counts == 0].min() - penalised[counts > 0].min()) / ODDS_TEMPERATURE
    gains = costs[counts == 0].min() - costs
    if any(gain > width * HINT_GAIN and own.sum() > HINT_SHARE for gain, own in zip(gains, shares)):
        log_odds = max(log_odds, HINT_LOG_ODDS)
    likeliest_count = counts[counts > 0][penalised[counts > 0].argmin()]
    weights = np.zeros(len(fits))
    for count, share in zip((0, likeliest_count), softmax([0, log_odds])):
        weights[counts == count] = share * softmax(-costs[counts == count] / PEAK_TEMPERATURE)
    return weights, log_odds
