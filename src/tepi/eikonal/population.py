"""The survey for a standard ECG: it is set against real healthy ones, with and without each of the model's scars.

Nine electrodes leave the model free to fit nearly any ECG without a scar, so its own evidence says little. What it
lacks is how alike healthy people are. Here the scar-free beat and its error are replaced by their measured sum, the
mean and covariance of real healthy beats, and the model supplies what each scar would change in them. The mean
error of that change is measured for each artery, on real infarcts.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage
from scipy.special import logsumexp, softmax

from tepi.arrays import Array
from tepi.eikonal import proposals, scar
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts, artery_shares, draw_by_artery
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS, QRS_TIMING, EikonalModel
from tepi.eikonal.prior import Hypothesis, Parameters
from tepi.eikonal.survey import SURVEY_DRAWS, Survey, resampled
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat
from tepi.signals.cables import ELECTRODES
from tepi.signals.standard_leads import lead_key

# The population is of human adults, whose arm electrodes lie farther apart than a child's or a dog's.
NARROWEST_SHOULDERS_MM = 180.0
MOST_LEADS = 12
SMOOTHING_MS, USUAL_CENTRE_MS, QRS_MS = 5.0, 40.0, 100
# Later samples tell more of conduction than of lost muscle.
SAMPLE_MS = np.arange(0, 30, 5)


@dataclass(frozen=True)
class EcgScars:
    infarcts: Infarcts
    artery_shares: Array
    signals_mv: Array
    """Hearts × (no scar, then each scar) × times × electrodes."""

    def changes(self, electrodes: Array) -> Array:
        """Return what each scar changes in each heart's early QRS. `electrodes` are in the order of ELECTRODES."""
        sampled = early_qrs(self.signals_mv[..., electrodes], QRS_TIMING.qrs_onset_ms, QRS_STEP_MS)
        return sampled[:, 1:] - sampled[:, :1]


def standard_columns(beat: Beat, electrodes_mm: Array) -> list[int] | None:
    """Return the columns of RA, LA, LL and V1 to V6, if this is a whole standard ECG of an adult."""
    keys = [lead_key(name) for name in beat.names]
    used = {key for key, withheld in zip(keys, beat.withheld) if not withheld}
    if not set(ELECTRODES) <= used or len(keys) > MOST_LEADS or beat.on_heart.any():
        return None
    columns = [keys.index(key) for key in ELECTRODES]
    right_mm, left_mm = electrodes_mm[beat.leads[columns[:2]]]
    return columns if np.linalg.norm(left_mm - right_mm) >= NARROWEST_SHOULDERS_MM else None


def independent_leads(electrodes_mv: Array) -> Array:
    """Turn … × ELECTRODES into I, II and V1 to V6."""
    against_wilson = electrodes_mv - electrodes_mv[..., :3].mean(axis=-1, keepdims=True)
    return np.concatenate([against_wilson[..., 1:3] - against_wilson[..., :1], against_wilson[..., 3:]], axis=-1)


def qrs_leads_mv(beat: Beat, columns: list[int]) -> Array:
    in_qrs = (beat.time_ms >= beat.timing.qrs_onset_ms) & (beat.time_ms < beat.timing.qrs_end_ms)
    return independent_leads(beat.signals_mv[in_qrs][:, columns])


def qrs_height_mv(beat: Beat, columns: list[int]) -> float:
    return float(np.linalg.norm(qrs_leads_mv(beat, columns), axis=1).max())


def early_qrs(electrodes_mv: Array, onset_ms: float, step_ms: float) -> Array:
    """Sample those leads early in the QRS, as shares of its size. `electrodes_mv` is … × times × ELECTRODES."""
    leads = ndimage.gaussian_filter1d(independent_leads(electrodes_mv), SMOOTHING_MS / step_ms, axis=-2, mode="nearest")

    def at(times_ms: Array) -> Array:
        places = np.clip(times_ms / step_ms, 0, leads.shape[-2] - 1.001)
        places = np.broadcast_to(places, (*leads.shape[:-2], places.shape[-1]))[..., None]
        early, late = (np.take_along_axis(leads, places.astype(int) + side, -2) for side in (0, 1))
        return early + (late - early) * (places % 1)

    # A faint onset is hard to time, so beats are aligned by the centre of their steepness.
    around_ms = onset_ms + np.arange(-10, 130)
    steepness = np.sum(np.diff(at(around_ms), axis=-2) ** 2, axis=-1)
    start_ms = (steepness @ around_ms[:-1] / steepness.sum(axis=-1) - USUAL_CENTRE_MS)[..., None]
    size = np.sqrt(np.sum(at(start_ms + np.arange(QRS_MS)) ** 2, axis=(-2, -1)) / QRS_MS)
    return at(start_ms + SAMPLE_MS).reshape(*size.shape, -1) / size[..., None]


def survey_by_population(scars: EcgScars, beat: Beat, columns: list[int]) -> Survey:
    recorded = early_qrs(beat.signals_mv[:, columns], beat.timing.qrs_onset_ms, beat.step_ms)
    healthy = (np.array(CONSTANTS.healthy_ecg[name]) for name in ("mean", "covariance"))
    changes, errors = scars.changes(beat.leads[columns]), scars.artery_shares @ CONSTANTS.infarct_ecg_errors
    against_healthy, against_other, weights = weigh_changes(recorded, changes, errors, *healthy)
    # Hypertrophy can mimic an infarct's early QRS, but lost muscle makes no QRS taller.
    specific = against_other > 0 and qrs_height_mv(beat, columns) <= CONSTANTS.tallest_healthy_qrs_mv
    return Survey("ecg", against_healthy, scars.infarcts.chosen(resampled(weights, SURVEY_DRAWS)), specific)


def weigh_changes(
    recorded: Array, changes: Array, errors: Array, mean: Array, covariance: Array
) -> tuple[float, float, Array]:
    """Return two log Bayes factors of scar, and the scars' weights. `changes` are hearts × scars × samples.

    The first is over a healthy heart, and the second over one that is as unusual, but in no particular way. The second
    leaves out each scar's mean error, which holds whatever else patients with infarcts have, such as hypertrophy.
    """
    constants = CONSTANTS.population
    diseased = constants.diseased_variance * covariance + constants.scar_error_variance * np.cov(
        np.vstack(list(changes)).T
    )
    departure = (recorded - mean)[None]
    missed = departure - changes.mean(axis=0)
    by_scar, by_model = _log_student(missed - errors, diseased), _log_student(missed, diseased)
    healthy, other = _log_student(departure, covariance)[0], _log_student(departure, diseased)[0]
    scarred, modelled = logsumexp([by_scar, by_model], axis=1, b=1 / len(by_scar))
    return float(scarred - healthy), float(modelled - other), softmax(by_scar)


def _log_student(departures: Array, covariance: Array) -> Array:
    """Give each row's log density, up to a constant, under a Student distribution with this covariance."""
    root = linalg.cholesky(covariance, lower=True)
    squares = np.sum(linalg.solve_triangular(root, departures.T, lower=True) ** 2, axis=0)
    freedom = CONSTANTS.population.freedom
    return -(freedom + len(root)) / 2 * np.log(freedom - 2 + squares) - np.log(np.diag(root)).sum()


def simulate_ecg_scars(model: EikonalModel) -> EcgScars:
    rng, constants = np.random.default_rng(0), CONSTANTS.population
    gaussian = model.prior.of(Hypothesis("sinus"))
    infarcts = draw_by_artery(model.heart, model.wall, constants.scars, rng)
    # A lower plateau would shift the ST segment, which an old infarct does not.
    infarcts.values[:, scar.WEAKNESS] = 0
    # A standard ECG has no leads on the right, and so cannot show a scar's reach into the RV.
    infarcts.values[:, scar.RV_SPARING] = model.heart.frame.length_mm
    responses = model.responses(QRS_SAMPLES)

    def signals_mv(normal: Array) -> list[Array]:
        heart = Parameters(Hypothesis("sinus"), gaussian.values(normal))
        hearts = [heart, *(proposals.with_infarct(heart, infarcts, index) for index in range(len(infarcts)))]
        return [model.signals_mv(wave, responses) for wave in model.simulate(hearts)]

    half = rng.normal(0, constants.heart_spread, (constants.hearts // 2, len(gaussian.sd)))
    with Backend().thread_pool() as pool:
        by_heart_mv = np.array([*pool.map(signals_mv, np.vstack([half, -half]))], np.float32)
    return EcgScars(infarcts, artery_shares(infarcts, model.heart, model.wall), by_heart_mv)
