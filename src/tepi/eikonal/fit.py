"""The ensemble estimator: personalise the eikonal model, then filter around its beat."""

import dataclasses
import math
from functools import partial

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.deviation import filter_deviation
from tepi.eikonal.discrepancy import activation_discrepancy_ms, slipped
from tepi.eikonal.draws import cell_means, draws_near
from tepi.eikonal.model import EikonalModel, fall, rise
from tepi.eikonal.posterior import Draws, EikonalPosterior, Personalisation
from tepi.eikonal.prior import Hypothesis, Parameters
from tepi.eikonal.problem import Problem, problems
from tepi.eikonal.refinement import Fit, refine
from tepi.eikonal.search import search
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.verdict import ASSUMED_BODY_TEMPERING, STRAINED, tempering_for, weigh
from tepi.eikonal.wall_model import SharedModel
from tepi.forward.lead_field import LeadField
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat, qrs_of

DRAWS_PER_VISIT = 8
DRAWS_FOR_POTENTIAL = 32
# The smooth error in activation that is left where the fit is good, as a share of the time that activation takes.
DISCREPANCY_SHARE = 0.015
MOST_WIDENING = 8.0
ENOUGH_BODY_LEADS = 40


def personalise(
    heart: Heart, shared: SharedModel, lead_field: LeadField, beat: Beat, settings: EikonalSettings, backend: Backend
) -> EikonalPosterior:
    recording = lead_field, beat, settings, backend.device
    # The search magnifies the least change in rounding, such as another number of BLAS threads would make.
    with threadpool_limits(1):
        known = shared.for_hearts(uneven=False)
        levels = problems(heart, known, *recording)
        rng = np.random.default_rng(settings.seed)
        fits = search(*levels, settings.ensemble, rng, backend)
        if tempering_for(fits[0], levels[-1].prior, settings.ensemble.least_model_error) >= STRAINED:
            # Real repolarisation has more in it than the model, and a false scar would make up the difference.
            known = shared.for_hearts(uneven=True)
            on_qrs = problems(heart, known, lead_field, qrs_of(beat), settings, backend.device)
            fits = search(*on_qrs, settings.ensemble, rng, backend)
            levels = problems(heart, known, *recording)
            if beat.timing.t_peak_ms:
                fits = backend.run_tasks(partial(_with_t_wave, levels[-1]), fits, rng, "fitting the T wave")
        return posterior_from(fits, levels[-1], known, lead_field, beat, settings, backend)


def _with_t_wave(problem: Problem, fit: Fit, rng: np.random.Generator) -> Fit:
    """Refine the fit on the QRS and the T wave together. Its evidence stays that of the QRS."""
    parameters = fit.parameters.changed(recovery=problem.prior.of(fit.parameters.hypothesis).values()["recovery"])
    return dataclasses.replace(refine(problem, parameters, rng, 10, 4), evidence_cost=fit.evidence_cost)


def posterior_from(
    fits: list[Fit],
    problem: Problem,
    shared: SharedModel,
    lead_field: LeadField,
    beat: Beat,
    settings: EikonalSettings,
    backend: Backend,
) -> EikonalPosterior:
    heart = problem.prior.heart
    rng = np.random.default_rng([settings.seed, 1])
    tempering = tempering_for(fits[0], problem.prior, settings.ensemble.least_model_error)
    weights, log_odds = weigh(fits, problem, tempering)
    best = fits[weights.argmax()]
    draws = _mixed_draws(problem, fits, weights, settings.ensemble.draws, rng)
    if heart.wall_assumed:
        draws = slipped(heart, problem.local, draws, rng)
    span_ms = np.ptp(np.quantile(draws.activation_ms[~draws.scar], [0.01, 0.99]))
    least_sd_ms = DISCREPANCY_SHARE * span_ms * min(tempering * _scarcity(lead_field, beat), MOST_WIDENING)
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
    generic = Parameters(Hypothesis("sinus"), problem.prior.of(Hypothesis("sinus")).values())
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
            scar_log_odds=log_odds,
            model_error=best.model_error,
            tempering=tempering,
            uneven=shared.uneven,
            rhythm_probability={name: float(weights @ np.equal(rhythms, name)) for name in problem.prior.rhythms},
        ),
    )


def _scarcity(lead_field: LeadField, beat: Beat) -> float:
    """Few body leads, or an assumed body, leave more peaks that fit than a search can find."""
    few = 1 if beat.on_heart.any() else max(ENOUGH_BODY_LEADS / beat.used_mv.shape[1], 1) ** 0.5
    return few * (ASSUMED_BODY_TEMPERING if lead_field.assumed else 1)


def _mixed_draws(problem: Problem, fits: list[Fit], weights: Array, count: int, rng: np.random.Generator) -> Draws:
    """Make each fit's share of the draws, spread over the parameters that it visited, in random order."""
    counts = np.diff(np.round(count * np.r_[0, np.cumsum(weights)])).astype(int)
    parts = []
    cells = cell_means(problem.prior.heart)
    for fit, own in zip(fits, counts):
        root = linalg.inv(linalg.cholesky(fit.hessian))
        candidates = [fit.parameters, *fit.visited[::-1]]
        groups = min(math.ceil(own / DRAWS_PER_VISIT), len(candidates))
        for place, size in enumerate(np.diff(np.linspace(0, own, groups + 1).astype(int))):
            parts.append(draws_near(problem, candidates[place * len(candidates) // groups], root, cells, size, rng))
    order = rng.permutation(count)
    return Draws(*(np.vstack([getattr(part, f.name) for part in parts])[order] for f in dataclasses.fields(Draws)))


def _potentials(draws: Draws, time_ms: Array, shape: Array) -> tuple[Array, Array]:
    """Return the mean and variance of the action potential, as time × points."""
    time_ms = time_ms.astype(np.float32)[:, None]
    total = np.zeros(1)
    squares = np.zeros(1)
    for draw in range(DRAWS_FOR_POTENTIAL):
        activation_ms = draws.activation_ms[draw].astype(np.float32)
        recovery_ms = draws.recovery_ms[draw].astype(np.float32)
        potential = draws.height[draw] * rise(time_ms - activation_ms, shape) * (1 - fall(time_ms - recovery_ms, shape))
        total = total + potential
        squares = squares + potential**2
    mean = total / DRAWS_FOR_POTENTIAL
    return mean.astype(np.float32), np.maximum(squares / DRAWS_FOR_POTENTIAL - mean**2, 0).astype(np.float32)
