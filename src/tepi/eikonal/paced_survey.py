"""The survey for a paced body-surface map: a network that is trained for this one recording, around its site."""

from dataclasses import replace

from tepi.eikonal.case import Case
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.model import QRS_STEP_MS, QRS_TIMING, EikonalModel, blank_prior
from tepi.eikonal.network import survey_by_network, train_network
from tepi.eikonal.prior import Hypothesis
from tepi.eikonal.survey import Survey
from tepi.signals.timing import Timing

SINUS_ACTIVATION_MS = 100.0
"""The network's clock is slowed by as much as the paced beat takes longer than this."""


def survey_paced_beat(case: Case) -> Survey:
    # The settled fit would have bent further to mimic any scar.
    [fitted] = (found.rough.parameters for found in case.rhythms if found.rhythm == "paced")
    own, beat, constants = case.problem.model, case.recorded.beat, CONSTANTS.paced_survey
    lasts_ms = own.activation_end_ms(fitted) - beat.timing.qrs_onset_ms
    stretch = max(float(lasts_ms) / SINUS_ACTIVATION_MS, 1)
    onset_ms, t_peak_ms = stretch * QRS_TIMING.qrs_onset_ms, beat.timing.t_peak_ms
    timing = Timing(onset_ms, onset_ms + lasts_ms, t_peak_ms and t_peak_ms - beat.timing.qrs_onset_ms + onset_ms)
    leads = case.recorded.model.coarse_leads
    model = EikonalModel(blank_prior(own.heart, own.wall, leads, timing), leads, own.forward, stretch * QRS_STEP_MS)

    paced = Hypothesis("paced", fitted.values["stimulus"])
    gaussian = model.prior.of(paced)
    mean, sd = gaussian.mean.copy(), gaussian.sd.copy()
    sd[gaussian.slices["stimulus"]] = constants.site_sd_mm
    for name, own_sd in constants.sds.items():
        overall = gaussian.slices[name].start
        mean[overall], sd[overall] = fitted.values[name][0], own_sd
    network = train_network(model, (paced, replace(gaussian, mean=mean, sd=sd)), constants.share_of_training)
    return replace(survey_by_network(network, beat), kind="paced")
