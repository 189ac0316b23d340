"""What real ECGs say: how alike healthy people are, and how far a paced beat can outdo a true block."""

import numpy as np

from calibration.hearts import coarse_problem
from tepi.eikonal import population
from tepi.eikonal.rhythms import fit_rhythms
from tepi.eikonal.verdict import Evidence
from tepi.parallel.backend import Backend

FOLDS = 5
# A few hundred beats do not settle a covariance of 48 values, so its diagonal is raised.
RIDGE_SHARE, RIDGE = 0.1, 2e-4
FALSE_SHARE = 0.03
BLOCKS_NAMED_SHARE = 0.9
CREDIT = "Summarised from healthy records of PTB-XL, LUDB and PTB on PhysioNet. docs/validation.md cites them."


def early_qrs_of(sample):
    recorded = sample.recorded()
    beat = recorded.beat
    columns = population.standard_columns(beat, recorded.lead_field.electrodes_mm)
    return population.early_qrs(beat.signals_mv[:, columns], beat.timing.qrs_onset_ms, beat.step_ms)


def scar_changes(sample):
    recorded = sample.recorded(surveyed=True)
    columns = population.standard_columns(recorded.beat, recorded.lead_field.electrodes_mm)
    return recorded.model.ecg_scars.changes(recorded.beat.leads[columns])


def summary(healthy):
    covariance = np.cov(healthy.T)
    return healthy.mean(axis=0), covariance + np.diag(RIDGE_SHARE * np.diag(covariance) + RIDGE)


def stored_summary(healthy):
    mean, covariance = summary(healthy)
    return {"credit": CREDIT, "mean": mean.round(4).tolist(), "covariance": covariance.round(6).tolist()}


def held_out_evidence(sampled, scarred, changes):
    """Judge each record by a population that does not hold it."""
    folds = np.arange(len(sampled)) % FOLDS
    healthy = [summary(sampled[~scarred & (folds != fold)]) for fold in range(FOLDS)]
    factors = [population.weigh_changes(own, changes, *healthy[fold]) for own, fold in zip(sampled, folds)]
    return [Evidence("ecg", over_healthy, specific=over_other > 0) for over_healthy, over_other, _ in factors]


def paced_lead(sample):
    """Return by how much the best paced beat's log evidence exceeds the best conducted one's."""
    costs = {own.rhythm: own.settled.evidence_cost for own in fit_rhythms(coarse_problem(sample.recorded()), Backend())}
    paced = costs.pop("paced", np.inf)
    return max(min(costs.values()) - paced, 0)
