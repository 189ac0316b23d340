"""Fit the prior to healthy beats, by empirical Bayes.

Each beat is fitted under the present constants. They then move towards where those beats would have been most
probable, with every fit taken as linear about its peak.
"""

from dataclasses import dataclass

import numpy as np

from calibration.hearts import coarse_problem
from calibration.starting_prior import NAMED
from tepi.eikonal import proposals
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.problem import LocalTimes
from tepi.eikonal.rhythms import settle
from tepi.eikonal.screening import best_by_qrs
from tepi.forward.shape_functions import moving_least_squares

# The starting prior weighs as much as this many beats that each settle a value.
STARTING_BEATS = 10.0
# The shape of the action potential and of its sources would drift far from any cell's, to mimic the model's error.
FITTED_BLOCKS = "slowness", "fast_layer", "reach", "along", "across", "stimulus", "onset", "recovery", "coupling"
TRUE_TIMES, TRUE_TIME_SD_MS = 1000, 3.0


@dataclass(frozen=True)
class Fitted:
    """What one healthy beat says. Values are standardised, and in the order of the prior's blocks."""

    standardised: np.ndarray
    variance: np.ndarray
    """Both are NaN for a value that the beat lacks."""


def pinned_fit(sample, rhythm):
    recorded = sample.recorded()
    problem, beat = coarse_problem(recorded), recorded.beat
    if sample.truth:
        # With activation pinned to the truth's, the fit cannot bend it to mimic the model's error.
        truth = np.load(sample.truth)
        alive = np.flatnonzero(np.isfinite(truth["activation_ms"]))[:TRUE_TIMES]
        operator = moving_least_squares(problem.model.nodes_mm, truth["points"][alive]).astype(np.float32)
        time_ms = truth["activation_ms"][alive] - beat.window_start_ms
        problem.local = LocalTimes(operator, time_ms, np.full(len(alive), TRUE_TIME_SD_MS))
    return problem, settle(problem, best_by_qrs(problem, proposals.of_rhythm(problem.prior, rhythm), 1)[0]).settled


def fitted(sample):
    (problem, fit), body = pinned_fit(sample, "sinus"), sample.recorded().model.leads.body
    trial, own = problem.attempt(fit.parameters), []
    slices = trial.gaussian.slices | {f"{body}_body": trial.gaussian.slices["geometry"]}
    for name, normal in CONSTANTS.prior.items():
        own += (
            range(slices[name].start, slices[name].start + len(normal.sd)) if name in slices else [-1] * len(normal.sd)
        )
    present = np.where(np.array(own) >= 0, 1, np.nan)
    return Fitted(trial.standardised[own] * present, np.sum(fit.root[own] ** 2, axis=1) * present)


def updated_prior(fits, weights, start):
    """Move each value towards its mean and spread over the beats' posteriors. A smooth field has one spread."""
    names = [(name, index) for name, normal in CONSTANTS.prior.items() for index in range(len(normal.sd))]
    mean, sd = np.hstack([[normal.mean, normal.sd] for normal in CONSTANTS.prior.values()])
    start_mean, start_sd = np.hstack([[start[name]["mean"], start[name]["sd"]] for name in CONSTANTS.prior])
    peaks, variances = (np.array([getattr(fit, part) for fit in fits]) for part in ("standardised", "variance"))
    weights = np.vstack([weights[:, None] * np.isfinite(peaks), np.full(len(mean), STARTING_BEATS)])
    peaks = np.vstack([mean + sd * np.nan_to_num(peaks), start_mean])
    variances = np.vstack([sd**2 * np.nan_to_num(variances), start_sd**2])
    mean = np.average(peaks, 0, weights)
    peaks[-1] = mean
    pools = np.unique([f"{name} {min(index, len(NAMED[name]))}" for name, index in names], return_inverse=True)[1]
    variance = np.bincount(pools, np.average((peaks - mean) ** 2 + variances, 0, weights)) / np.bincount(pools)
    mean = np.where([name in FITTED_BLOCKS or name == "assumed_body" for name, _ in names], mean, start_mean)
    sd = np.where([name in FITTED_BLOCKS for name, _ in names], np.sqrt(variance[pools]), start_sd)
    new = {name: {"mean": [], "sd": []} for name in CONSTANTS.prior}
    for (name, _), own_mean, own_sd in zip(names, mean, sd):
        new[name]["mean"].append(float(f"{own_mean:.4g}"))
        new[name]["sd"].append(float(f"{own_sd:.3g}"))
    return new
