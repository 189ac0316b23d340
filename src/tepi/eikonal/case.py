"""One recording made ready for the search for scar: its likeliest rhythms, and its survey."""

from dataclasses import dataclass, replace

from tepi.eikonal import population
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.network import survey_by_network
from tepi.eikonal.prior import FEWEST_BODY_LEADS
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit
from tepi.eikonal.rhythms import RhythmFit, are_paced, fit_rhythms, paced_on_the_heart
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.steepness import survey_by_steepness
from tepi.eikonal.survey import Kind, Survey
from tepi.eikonal.wide_qrs import qrs_shape, rhythms_like
from tepi.estimators import Recorded
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat
from tepi.signals.local_activation import local_activation

LEAST_SHARE_OF_LEADS = 0.6
"""From which the network's missing leads are filled in."""


@dataclass(frozen=True)
class Case:
    recorded: Recorded
    """Its beat's QRS may have been given a later end."""
    problem: Problem
    """On the coarse grid."""
    rhythms: list[RhythmFit]
    survey: Survey | None

    def kind(self, rhythm: str) -> Kind:
        """Say what evidence the recording gives, if it is of this rhythm."""
        if self.recorded.beat.known_scar:
            return "known"
        if self.survey and (rhythm == "sinus" or self.survey.kind == "electrograms"):
            return self.survey.kind
        return "fit alone" if self.recorded.beat.used_mv.shape[1] >= FEWEST_BODY_LEADS else "few leads"


def prepare_case(recorded: Recorded, settings: EikonalSettings, backend: Backend) -> Case:
    heart, shared, beat = recorded.heart.coarsened(), recorded.model, recorded.beat

    def problem_of(timed: Beat) -> Problem:
        return Problem(heart, shared.coarse, shared.coarse_leads, recorded.lead_field, timed, settings, backend.device)

    problem = problem_of(beat)
    possible = problem.prior.rhythms
    if {"lbbb", "rbbb"} <= set(possible) and (
        columns := population.standard_columns(beat, recorded.lead_field.electrodes_mm)
    ):
        possible = rhythms_like(qrs_shape(beat, columns))
    rhythms = fit_rhythms(problem, possible, backend)
    if end_ms := _missed_qrs_end_ms(problem, rhythms[0].settled, beat):
        recorded = replace(recorded, beat=replace(beat, timing=replace(beat.timing, qrs_end_ms=end_ms)))
        problem = problem_of(recorded.beat)
        rhythms = fit_rhythms(problem, possible, backend)
    if beat.on_heart.all():
        paced = paced_on_the_heart([[found.settled] for found in rhythms], [problem.prior])
        rhythms.sort(key=lambda found: are_paced([found.settled]) != paced)
    return Case(recorded, problem, rhythms, None if beat.known_scar else _survey(recorded))


def _survey(recorded: Recorded) -> Survey | None:
    beat, shared, electrodes_mm = recorded.beat, recorded.model, recorded.lead_field.electrodes_mm
    used = beat.leads[~beat.withheld]
    if beat.used_on_heart.any():
        on_heart_mm, steepness = electrodes_mm[used[beat.used_on_heart]], local_activation(beat)[1]
        return survey_by_steepness(recorded.heart.coarsened(), shared.coarse, on_heart_mm, steepness)
    if shared.network and len(used) >= max(FEWEST_BODY_LEADS, LEAST_SHARE_OF_LEADS * len(electrodes_mm)):
        return survey_by_network(shared.network, beat)
    if shared.ecg_scars and (columns := population.standard_columns(beat, electrodes_mm)):
        return population.survey_by_population(shared.ecg_scars, beat, columns)
    return None


def _missed_qrs_end_ms(problem: Problem, fit: Fit, beat: Beat) -> float | None:
    """Return when a blocked or paced beat's activation ends, if that is well after the QRS seemed to.

    One late wall leaves a faint tail on the body. Taken for the ST segment, it would have to be fitted far too closely,
    and a false scar would help with that.
    """
    if fit.parameters.hypothesis.rhythm == "sinus" or beat.on_heart.all():
        return None
    end_ms = float(problem.model.activation_end_ms(fit.parameters))
    return end_ms if end_ms > beat.timing.qrs_end_ms + CONSTANTS.rhythms.qrs_end_slack_ms else None
