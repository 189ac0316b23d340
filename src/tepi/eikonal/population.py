"""A standard ECG set against real healthy ones, with and without each scar that the heart model can make.

Nine electrodes leave the model free to fit nearly any ECG without a scar, so its own evidence says little. What it
lacks is how alike healthy people are. Here the scar-free beat and its error are replaced by their measured sum, the
mean and covariance of real healthy beats, and the model supplies what each scar would change in them.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import linalg, ndimage
from scipy.special import logsumexp, softmax

from tepi.arrays import Array
from tepi.eikonal import proposals, scar
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import Hypothesis, Parameters
from tepi.signals.beat import Beat
from tepi.signals.cables import ELECTRODES
from tepi.signals.standard_leads import lead_key

HEALTHY_FILE = Path(__file__).with_name("healthy_ecg.json")
# The population is of human adults, whose arm electrodes lie farther apart than a child's or a dog's.
NARROWEST_SHOULDERS_MM = 180.0
MOST_LEADS = 12
SMOOTHING_MS, USUAL_CENTRE_MS, QRS_MS = 3.0, 40.0, 100
# Later samples tell more of conduction than of lost muscle.
SAMPLE_MS = np.arange(0, 45, 5)
PLACES, HEARTS = 30, 8
SCAR_KINDS = ((0.24, proposals.TRANSMURAL), (0.36, proposals.TRANSMURAL), (0.36, proposals.SUBENDOCARDIAL))
HEART_SPREAD = 0.5
"""Of the hearts in which scars are tried, in standard deviations of the prior."""
# A diseased heart varies more than a healthy one, and a modelled scar is only roughly like a real one.
DISEASED_VARIANCE, SCAR_ERROR_VARIANCE = 2.5, 0.3
FREEDOM = 10.0


@dataclass(frozen=True)
class PopulationEvidence:
    against_healthy: float
    """The log Bayes factor of a heart with a scar over a healthy one."""
    against_other_disease: float
    """The same over a heart that is as unusual, but in no particular way."""
    scars: list[Parameters]
    weights: Array
    """The posterior of each scar, given that there is one."""


def standard_columns(beat: Beat, electrodes_mm: Array) -> list[int] | None:
    """Return the columns of RA, LA, LL and V1 to V6, if this is a whole standard ECG of an adult."""
    keys = [lead_key(name) for name in beat.names]
    used = {key for key, withheld in zip(keys, beat.withheld) if not withheld}
    if not set(ELECTRODES) <= used or len(keys) > MOST_LEADS or beat.on_heart.any():
        return None
    columns = [keys.index(key) for key in ELECTRODES]
    right_mm, left_mm = electrodes_mm[beat.leads[columns[:2]]]
    return columns if np.linalg.norm(left_mm - right_mm) >= NARROWEST_SHOULDERS_MM else None


def early_qrs(electrodes_mv: Array, onset_ms: float, step_ms: float) -> Array:
    """Sample I, II and V1 to V6 early in the QRS, as shares of its size. `electrodes_mv` is times × ELECTRODES."""
    against_wilson = electrodes_mv - electrodes_mv[:, :3].mean(axis=1, keepdims=True)
    leads = np.column_stack([against_wilson[:, 1:3] - against_wilson[:, :1], against_wilson[:, 3:]])
    leads = ndimage.gaussian_filter1d(leads, SMOOTHING_MS / step_ms, axis=0, mode="nearest")
    time_ms = step_ms * np.arange(len(leads))

    def at(times_ms: Array) -> Array:
        return np.column_stack([np.interp(times_ms, time_ms, lead) for lead in leads.T])

    # A faint onset is hard to time, so beats are aligned by the centre of their steepness.
    around_ms = onset_ms + np.arange(-10, 130)
    steepness = np.sum(np.diff(at(around_ms), axis=0) ** 2, axis=1)
    start_ms = around_ms[:-1] @ steepness / steepness.sum() - USUAL_CENTRE_MS
    size = np.sqrt(np.mean(np.sum(at(start_ms + np.arange(QRS_MS)) ** 2, axis=1)))
    return at(start_ms + SAMPLE_MS).ravel() / size


def population_evidence(model: EikonalModel, beat: Beat, columns: list[int]) -> PopulationEvidence:
    """`model` gives the signals of all the electrodes."""
    scars, changes = scar_changes(model, beat, columns)
    recorded = early_qrs(beat.signals_mv[:, columns], beat.timing.qrs_onset_ms, beat.step_ms)
    against_healthy, against_other, weights = weigh_changes(recorded, changes, *healthy_population())
    return PopulationEvidence(against_healthy, against_other, scars, weights)


def weigh_changes(recorded: Array, changes: Array, mean: Array, covariance: Array) -> tuple[float, float, Array]:
    """Return the two log Bayes factors and the scars' weights. `changes` are hearts × scars × samples."""
    diseased = DISEASED_VARIANCE * covariance + SCAR_ERROR_VARIANCE * np.cov(np.vstack(list(changes)).T)
    departure = (recorded - mean)[None]
    by_scar = _log_student(departure - changes.mean(axis=0), diseased)
    scarred = logsumexp(by_scar) - np.log(len(by_scar))
    healthy, other = _log_student(departure, covariance)[0], _log_student(departure, diseased)[0]
    return float(scarred - healthy), float(scarred - other), softmax(by_scar)


@cache
def healthy_population() -> tuple[Array, Array]:
    stored = json.loads(HEALTHY_FILE.read_bytes())
    return np.array(stored["mean"]), np.array(stored["covariance"])


def _log_student(departures: Array, covariance: Array) -> Array:
    """Give each row's log density, up to a constant, under a Student distribution with this covariance."""
    root = linalg.cholesky(covariance, lower=True)
    squares = np.sum(linalg.solve_triangular(root, departures.T, lower=True) ** 2, axis=0)
    return -(FREEDOM + len(root)) / 2 * np.log(FREEDOM - 2 + squares) - np.log(np.diag(root)).sum()


def scar_changes(model: EikonalModel, beat: Beat, columns: list[int]) -> tuple[list[Parameters], Array]:
    """Return the scars in the typical heart, and what each changes in each of several hearts."""
    prior, rng = model.prior, np.random.default_rng(0)
    typical, gaussian = prior.typical(Hypothesis("sinus")), prior.of(Hypothesis("sinus"))
    scars = []
    for place_mm in proposals.scar_places_mm(prior, PLACES, (0.0, 0.85)):
        for radius, depths in SCAR_KINDS:
            scars.append(proposals.with_scar_at(prior, typical, place_mm, depths, radius))
            scars[-1].values["scars"][scar.WEAKNESS] = 0
    samples = round((beat.timing.qrs_onset_ms + 150) / beat.step_ms)
    changes = []
    for normal in rng.normal(0, HEART_SPREAD, (HEARTS // 2, len(gaussian.sd))):
        for sign in (-1, 1):
            heart = Parameters(typical.hypothesis, gaussian.values(sign * normal))
            waves = model.simulate([heart, *(proposals.with_scars_of(heart, donor) for donor in scars)])
            signals_mv = [model.signals_mv(wave, samples)[:, beat.leads[columns]] for wave in waves]
            sampled = np.array([early_qrs(own, beat.timing.qrs_onset_ms, beat.step_ms) for own in signals_mv])
            changes.append(sampled[1:] - sampled[0])
    return scars, np.array(changes)
