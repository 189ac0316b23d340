"""What real ECGs say: how alike healthy people are, the error of a modelled infarct, and the look of blocks."""

import numpy as np

from calibration.hearts import coarse_problem
from tepi.anatomy.segments import ARTERIES
from tepi.arrays import unit
from tepi.eikonal import population, wide_qrs
from tepi.eikonal.rhythms import fit_rhythms
from tepi.eikonal.verdict import Evidence
from tepi.parallel.backend import Backend

FOLDS = 5
# A few hundred beats do not settle a covariance of 48 values, so its diagonal is raised.
RIDGE_SHARE, RIDGE = 0.1, 2e-4
FALSE_SHARE = 0.03
BLOCKS_NAMED_SHARE = 0.9
# Many paced beats are as like the mean sinus beat as the less typical real ones are.
SINUS_NAMED_SHARE = 0.5
HEALTHY_HEIGHT_SHARE = 0.99
WALL_ARTERIES = {"anterior": ["LAD"], "inferior": ["RCA", "LCx"]}
ERROR_ROUNDS, ERRORLESS_INFARCTS = 3, 2
# Scar is not all that sets these patients apart. In cross-validation, half of their error placed infarcts best.
ERROR_SHARE = 0.5
CREDIT = "Summarised from records of PTB-XL, LUDB and PTB on PhysioNet. docs/validation.md cites them."


def standard_beat(sample):
    recorded = sample.recorded()
    return recorded.beat, population.standard_columns(recorded.beat, recorded.lead_field.electrodes_mm)


def qrs_of(sample):
    """Return its early samples, its height and its shape."""
    beat, columns = standard_beat(sample)
    early = population.early_qrs(beat.signals_mv[:, columns], beat.timing.qrs_onset_ms, beat.step_ms)
    return early, population.qrs_height_mv(beat, columns), wide_qrs.qrs_shape(beat, columns)


def scar_changes(sample):
    """Return what each of the model's scars changes, and its shares of the arteries."""
    scars, (beat, columns) = sample.recorded(surveyed=True).model.ecg_scars, standard_beat(sample)
    return scars.changes(beat.leads[columns]), scars.artery_shares


def summary(healthy):
    covariance = np.cov(healthy.T)
    return healthy.mean(axis=0), covariance + np.diag(RIDGE_SHARE * np.diag(covariance) + RIDGE)


def stored_summary(healthy):
    mean, covariance = summary(healthy)
    return {"credit": CREDIT, "mean": mean.round(4).tolist(), "covariance": covariance.round(6).tolist()}


def infarct_errors(sampled, scarred, territories, changes, shares):
    """Regress what the model's scars leave of real infarcts on the arteries, by expectation-maximisation."""
    healthy, artery = summary(sampled[~scarred]), np.array(list(ARTERIES))[shares.argmax(axis=1)]
    allowed = [np.isin(artery, WALL_ARTERIES.get(own, list(ARTERIES))) for own in territories[scarred]]
    errors = np.zeros((len(ARTERIES), sampled.shape[1]))
    for _ in range(ERROR_ROUNDS):
        weights = [population.weigh_changes(own, changes, shares @ errors, *healthy)[2] for own in sampled[scarred]]
        weights = np.multiply(weights, allowed)
        weights /= weights.sum(axis=1, keepdims=True)
        supplied, left = weights @ shares, sampled[scarred] - healthy[0] - weights @ changes.mean(axis=0)
        normal = supplied.T @ supplied + ERRORLESS_INFARCTS * np.eye(len(ARTERIES))
        errors = ERROR_SHARE * np.linalg.solve(normal, supplied.T @ left)
    return errors


def held_out_evidence(sampled, scarred, territories, changes, shares):
    """Judge each record by a population, and by errors, that do not hold it."""
    folds, fitted = np.arange(len(sampled)) % FOLDS, []
    for kept in (folds != fold for fold in range(FOLDS)):
        errors = infarct_errors(sampled[kept], scarred[kept], territories[kept], changes, shares)
        fitted.append((shares @ errors, *summary(sampled[kept & ~scarred])))
    factors = [population.weigh_changes(own, changes, *fitted[fold]) for own, fold in zip(sampled, folds)]
    return [Evidence("ecg", over_healthy, specific=over_other > 0) for over_healthy, over_other, _ in factors]


def usual_shapes(shapes, rhythms):
    """Return the constants that name a wide QRS. Each record is set against the mean of the others."""
    sums = {rhythm: shapes[rhythms == rhythm].sum(axis=0) for rhythm in ("sinus", "lbbb", "rbbb")}
    likeness = np.array([own @ unit(sums.get(rhythm, 0) - own) for own, rhythm in zip(shapes, rhythms)])
    of_blocks = round(np.quantile(likeness[np.isin(rhythms, ["lbbb", "rbbb"])], 1 - BLOCKS_NAMED_SHARE), 2)
    of_sinus = round(np.quantile(likeness[rhythms == "sinus"], 1 - SINUS_NAMED_SHARE), 2)
    return {
        "usual_qrs": {rhythm: unit(own).round(4).tolist() for rhythm, own in sums.items()},
        "typical_likeness": {"sinus": of_sinus, "lbbb": of_blocks, "rbbb": of_blocks},
    }


def paced_lead(sample):
    """Return by how much the best paced beat's log evidence exceeds the best conducted one's."""
    problem = coarse_problem(sample.recorded())
    costs = {own.rhythm: own.settled.evidence_cost for own in fit_rhythms(problem, problem.prior.rhythms, Backend())}
    paced = costs.pop("paced", np.inf)
    return max(min(costs.values()) - paced, 0)
