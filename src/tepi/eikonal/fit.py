"""The ensemble estimator: personalise the eikonal model, then filter around its beat."""

import dataclasses

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.deviation import filter_deviation
from tepi.eikonal.discrepancy import activation_discrepancy_ms, slipped
from tepi.eikonal.draws import cell_means, mixed_draws
from tepi.eikonal.explanation import Explanation, explain
from tepi.eikonal.model import EikonalModel, fall, half_repolarised_ms, rise
from tepi.eikonal.posterior import Draws, EikonalPosterior, Personalisation
from tepi.eikonal.prior import Hypothesis
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit
from tepi.eikonal.search import Search
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.verdict import ASSUMED_BODY_DOUBT
from tepi.eikonal.wall_model import SharedModel
from tepi.forward.lead_field import LeadField
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat

DRAWS_FOR_POTENTIAL = 32
FINE_ITERATIONS = 2
QRS_END_SLACK_MS = 20.0
# The smooth error in activation that is left where the fit is good, as a share of the time that activation takes.
DISCREPANCY_SHARE = 0.025
MOST_WIDENING = 6.0
ENOUGH_BODY_LEADS = 40


def personalise(
    heart: Heart, shared: SharedModel, lead_field: LeadField, beat: Beat, settings: EikonalSettings, backend: Backend
) -> EikonalPosterior:
    coarse_heart = heart.coarsened()

    def search_of(timed: Beat) -> Search:
        problem = Problem(coarse_heart, shared.coarse, shared.coarse_leads, lead_field, timed, settings, backend.device)
        return Search(problem, settings.ensemble, backend)

    # Numba's threads lift any limit on OpenMP's as they start, so they are started first.
    numba.get_num_threads()
    # The search magnifies the least change in rounding, such as another number of BLAS threads would make.
    with threadpool_limits(1):
        search = search_of(beat)
        rhythms = search.scar_free()
        if end_ms := _missed_qrs_end_ms(search.problem, rhythms[0].settled, beat):
            beat = dataclasses.replace(beat, timing=dataclasses.replace(beat.timing, qrs_end_ms=end_ms))
            search = search_of(beat)
            rhythms = search.scar_free()
        all_leads = EikonalModel(search.problem.prior, shared.coarse_leads, settings.forward, beat.step_ms)
        explanation = explain(search, rhythms, all_leads, lead_field, beat, settings.ensemble.least_model_error)
        fine = Problem(heart, shared.fine, shared.leads, lead_field, beat, settings, backend.device)
        return posterior_from(explanation, fine, shared, lead_field, beat, settings, backend)


def _missed_qrs_end_ms(problem: Problem, fit: Fit, beat: Beat) -> float | None:
    """Return when a blocked or paced beat's activation ends, if that is well after the QRS seemed to.

    One late wall leaves a faint tail on the body. Taken for the ST segment, it would have to be fitted far too closely,
    and a false scar would help with that.
    """
    if fit.parameters.hypothesis.rhythm == "sinus" or beat.on_heart.all():
        return None
    end_ms = float(np.quantile(problem.model.simulate([fit.parameters])[0].times_ms[0], 0.99))
    return end_ms if end_ms > beat.timing.qrs_end_ms + QRS_END_SLACK_MS else None


def posterior_from(
    explanation: Explanation,
    problem: Problem,
    shared: SharedModel,
    lead_field: LeadField,
    beat: Beat,
    settings: EikonalSettings,
    backend: Backend,
) -> EikonalPosterior:
    """`problem` is on the fine grid."""
    heart = problem.prior.heart
    rng = np.random.default_rng([settings.seed, 1])
    counts = np.diff(np.round(settings.ensemble.draws * np.r_[0, np.cumsum(explanation.weights)])).astype(int)
    starts = [fit.parameters for fit, count in zip(explanation.fits, counts) if count]
    fits = Search(problem, settings.ensemble, backend).refined(starts, FINE_ITERATIONS, "polishing", hold_scars=True)
    counts = counts[counts > 0]
    weights, best = counts / counts.sum(), fits[counts.argmax()]
    draws = mixed_draws(problem, fits, counts, rng)
    if heart.wall_assumed:
        draws = slipped(heart, problem.local, draws, rng)
    span_ms = np.ptp(np.quantile(draws.activation_ms[~draws.scar], [0.01, 0.99]))
    least_sd_ms = DISCREPANCY_SHARE * span_ms * min(explanation.doubt * _scarcity(lead_field, beat), MOST_WIDENING)
    missed_ms = activation_discrepancy_ms(heart, problem.local, draws.electrode_activation_ms, least_sd_ms, rng)
    draws = dataclasses.replace(draws, activation_ms=draws.activation_ms + missed_ms)

    model = EikonalModel(problem.prior, shared.leads, settings.forward, beat.step_ms)
    signals_mv = np.tensordot(
        weights, [model.signals_mv(model.simulate([fit.parameters])[0], problem.samples) for fit in fits], 1
    )
    signals_mv = beat.referenced(signals_mv)
    gain = float(np.exp(best.parameters.values["gain"][0]))
    mean, variance = _potentials(draws, beat.time_ms, best.parameters.values["shape"])
    transfer_mv = gain * beat.referenced(lead_field.transfer_mv.T).T
    used = ~beat.withheld
    missed_mv = beat.used_mv - signals_mv[:, used]
    track, innovations = filter_deviation(
        heart.cloud.points_mm, mean, variance, missed_mv, transfer_mv[used], beat, settings, backend
    )
    deviation = track.mean.astype(np.float32)
    sd = track.sd.astype(np.float32)
    rhythms = [fit.parameters.hypothesis.rhythm for fit in fits]
    generic = problem.prior.typical(Hypothesis("sinus"))
    return EikonalPosterior(
        potential=np.clip(mean + deviation, 0, 1),
        potential_sd=np.sqrt(np.maximum(sd**2, variance)),
        prior_activation_ms=cell_means(heart) @ model.simulate([generic])[0].times_ms[0],
        predicted_mv=signals_mv + deviation @ transfer_mv.T,
        unfiltered_mv=signals_mv,
        gain=gain,
        innovations=innovations,
        personalisation=Personalisation(
            draws=draws,
            evidence=explanation.evidence,
            model_error=best.model_error,
            doubt=explanation.doubt,
            rhythm_probability={name: float(weights @ np.equal(rhythms, name)) for name in problem.prior.rhythms},
        ),
    )


def _scarcity(lead_field: LeadField, beat: Beat) -> float:
    """Few body leads, or an assumed body, leave more peaks that fit than a search can find."""
    few = 1 if beat.on_heart.any() else max(ENOUGH_BODY_LEADS / beat.used_mv.shape[1], 1) ** 0.5
    return few * (ASSUMED_BODY_DOUBT if lead_field.assumed else 1)


def _potentials(draws: Draws, time_ms: Array, shape: Array) -> tuple[Array, Array]:
    """Return the mean and variance of the action potential, as time × points."""
    time_ms = time_ms.astype(np.float32)[:, None]
    to_half_ms = half_repolarised_ms(shape)
    total = np.zeros(1)
    squares = np.zeros(1)
    for draw in range(DRAWS_FOR_POTENTIAL):
        activation_ms = draws.activation_ms[draw].astype(np.float32)
        recovery_ms = (draws.recovery_ms[draw] - to_half_ms).astype(np.float32)
        potential = draws.height[draw] * rise(time_ms - activation_ms, shape) * (1 - fall(time_ms - recovery_ms, shape))
        total = total + potential
        squares = squares + potential**2
    mean = total / DRAWS_FOR_POTENTIAL
    return mean.astype(np.float32), np.maximum(squares / DRAWS_FOR_POTENTIAL - mean**2, 0).astype(np.float32)
