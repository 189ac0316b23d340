"""The ensemble estimator: personalise the eikonal model, then filter around its beat."""

import dataclasses

import numpy as np

from tepi.eikonal.case import prepare_case
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.deviation import filter_deviation
from tepi.eikonal.discrepancy import activation_discrepancy_ms, slipped
from tepi.eikonal.draws import cell_means, mean_potential, mixed_draws
from tepi.eikonal.explanation import Explanation, explain
from tepi.eikonal.kernels import NOTCH
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.posterior import EikonalPosterior, Personalisation
from tepi.eikonal.prior import Hypothesis
from tepi.eikonal.problem import Problem
from tepi.eikonal.search import Peak, Search
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.stored_model import model_datasets
from tepi.estimators import Recorded
from tepi.forward.lead_basis import misplacement
from tepi.forward.lead_field import LeadField
from tepi.parallel.backend import Backend, repeatable_rounding
from tepi.signals.beat import Beat

FINE_ITERATIONS = 2


def personalise(recordings: list[Recorded], settings: EikonalSettings, backend: Backend) -> list[EikonalPosterior]:
    """Fit one heart to all of its recordings, and return the posterior of each."""
    with repeatable_rounding():
        return posteriors_from(*explained(recordings, settings, backend), settings, backend)


def explained(
    recordings: list[Recorded], settings: EikonalSettings, backend: Backend
) -> tuple[Explanation, list[Recorded]]:
    """Search on the coarse grid. The recordings come back as the search timed them."""
    cases = [prepare_case(recorded, settings, backend) for recorded in recordings]
    search = Search([case.problem for case in cases], settings.ensemble, backend)
    return explain(search, cases), [case.recorded for case in cases]


def fine_search(recordings: list[Recorded], settings: EikonalSettings, backend: Backend) -> Search:
    problems = [
        Problem(own.heart, own.model.fine, own.model.leads, own.lead_field, own.beat, settings, backend.device)
        for own in recordings
    ]
    return Search(problems, settings.ensemble, backend)


def posteriors_from(
    explanation: Explanation, recordings: list[Recorded], settings: EikonalSettings, backend: Backend
) -> list[EikonalPosterior]:
    """Polish on the fine grid the peaks that get any draws."""
    total = settings.ensemble.draws
    counts = np.diff(np.round(total * np.cumsum([0, *(part.weight for part in explanation.parts)])))
    parts = [dataclasses.replace(part, weight=count / total) for part, count in zip(explanation.parts, counts) if count]
    explanation = dataclasses.replace(explanation, parts=parts)
    search = fine_search(recordings, settings, backend)
    peaks = search.refined([part.peak.start for part in parts], FINE_ITERATIONS, "polishing", hold_scars=True)
    return [
        _posterior(explanation, peaks, beat, problem, recorded, settings, backend)
        for beat, (problem, recorded) in enumerate(zip(search.problems, recordings))
    ]


def _posterior(
    explanation: Explanation,
    polished: list[Peak],
    beat_index: int,
    problem: Problem,
    recorded: Recorded,
    settings: EikonalSettings,
    backend: Backend,
) -> EikonalPosterior:
    heart, lead_field, beat, shared = recorded.heart, recorded.lead_field, recorded.beat, recorded.model
    rng, cells, constants = np.random.default_rng([settings.seed, 2]), cell_means(heart), CONSTANTS.spread
    fits = [peak.fits[beat_index] for peak in polished]
    weights = np.array([part.weight for part in explanation.parts])
    counts, best = np.round(settings.ensemble.draws * weights).astype(int), fits[weights.argmax()]
    draws = mixed_draws(problem, fits, [part.family for part in explanation.parts], counts, cells, settings.seed)
    if heart.wall_assumed:
        draws = slipped(heart, problem.local, draws, rng)
    span_ms = np.ptp(np.quantile(draws.activation_ms[~draws.scar], [0.01, 0.99]))
    least_sd_ms = constants.discrepancy_share * span_ms
    least_sd_ms *= min(explanation.evidence.doubt * _scarcity(lead_field, beat), constants.most_widening)
    missed_ms = activation_discrepancy_ms(heart, problem.local, draws.electrode_activation_ms, least_sd_ms, rng)
    draws = dataclasses.replace(draws, activation_ms=draws.activation_ms + missed_ms)

    model = EikonalModel(problem.prior, shared.leads, settings.forward, beat.step_ms, backend.device)
    responses = model.responses(problem.samples)
    by_fit_mv = [model.signals_mv(model.simulate([fit.parameters])[0], responses) for fit in fits]
    signals_mv = beat.referenced(np.tensordot(weights, by_fit_mv, 1))
    gain = float(np.exp(best.parameters.values["gain"][0]))
    notch_depth = cells @ model.fields(best.parameters)[NOTCH]
    mean, variance = mean_potential(draws, beat.step_ms, problem.samples, best.parameters.values["shape"], notch_depth)
    # A fitted dome may overshoot, and the filter would answer that with a deviation that no signal asked for.
    mean = np.clip(mean, 0, 1)
    transfer_mv = gain * beat.referenced(lead_field.transfer_mv.T).T
    used = ~beat.withheld
    missed_mv = beat.used_mv - signals_mv[:, used]
    deviation, sd, innovations = filter_deviation(
        heart.cloud.points_mm, mean, variance, missed_mv, transfer_mv[used], beat, settings, backend
    )
    rhythms = [fit.parameters.hypothesis.rhythm for fit in fits]
    generic = problem.prior.typical(Hypothesis("sinus"))
    stored = model_datasets(model, explanation.parts, beat_index, recorded, np.random.default_rng([settings.seed, 4]))
    return EikonalPosterior(
        potential=np.clip(mean + deviation, 0, 1),
        potential_sd=np.sqrt(np.maximum(sd**2, variance)),
        prior_activation_ms=cells @ model.simulate([generic])[0].times_ms[0],
        predicted_mv=signals_mv + deviation @ transfer_mv.T,
        unfiltered_mv=signals_mv,
        gain=gain,
        innovations=innovations,
        personalisation=Personalisation(
            draws=draws,
            evidence=explanation.evidence,
            model_error=best.model_error,
            misplacement=misplacement(shared.leads, weights @ [fit.parameters.values["geometry"] for fit in fits]),
            rhythm_probability={name: float(weights @ np.equal(rhythms, name)) for name in problem.prior.rhythms},
            qrs_end_ms=beat.timing.qrs_end_ms,
            model=stored | {"model/notch_depth": notch_depth.astype(np.float16)},
        ),
    )


def _scarcity(lead_field: LeadField, beat: Beat) -> float:
    """Few body leads, or an assumed body, leave more peaks that fit than a search can find."""
    few = 1 if beat.on_heart.any() else max(CONSTANTS.spread.enough_body_leads / beat.used_mv.shape[1], 1) ** 0.5
    return few * (CONSTANTS.verdicts.assumed_body_doubt if lead_field.assumed else 1)
