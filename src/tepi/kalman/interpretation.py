"""A filtered potential turned into activation, duration and scar."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from tepi.anatomy.heart import Heart
from tepi.arrays import Array, correlation
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.steepness import SteepnessModel
from tepi.errors import EstimationError
from tepi.forward.lead_field import LeadField
from tepi.kalman.action_potential import (
    Plateaus,
    activation_sd_ms,
    duration_to_90_ms,
    find_plateaus,
    upstroke_steepness,
)
from tepi.kalman.clustered_scar import blunting, outlines
from tepi.kalman.posterior import KalmanPosterior
from tepi.posterior import Findings
from tepi.setting_groups import FindingSettings
from tepi.signals.beat import Beat
from tepi.signals.local_activation import local_activation

# From the body surface, an upstroke says nothing of scar. From the endocardium, it gave healthy hearts one.
FEWEST_ELECTROGRAMS_TO_JUDGE = 12
LOST_SHARE = 0.9
MISTIMED_SHARE = 0.7
LEAST_FIT_TO_JUDGE = 0.7


def _without_lone_gaps(found: Plateaus, points_mm: Array) -> Plateaus:
    """Give a neighbour's times to a silent point among mostly active ones, which is a stalled upstroke."""
    nearest = KDTree(points_mm).query(points_mm, 9)[1]
    active = np.isfinite(found.activation_ms)[nearest]
    source = np.where(active.mean(axis=1) > 0.5, nearest[np.arange(len(nearest)), active.argmax(axis=1)], nearest[:, 0])
    return Plateaus(found.activation_ms[source], found.duration_ms[source], found.excited_ms[source])


def weighed_patches(
    heart: Heart, lead_field: LeadField, beat: Beat, posterior: KalmanPosterior, smallest_share: float
) -> list[tuple[Array, float]]:
    """Return the patches where the filter's upstroke is blunt, each with the log Bayes factor of its being dead.

    Clustering always finds some, and a mistimed wave is blunted too. So the electrograms' own steepness is the judge.
    """
    leads = ~beat.withheld & beat.on_heart
    electrodes_mm = lead_field.electrodes_mm[beat.leads[leads]]
    seen = np.sum(beat.referenced(lead_field.transfer_mv.T)[:, leads] ** 2, axis=1)
    steepness = upstroke_steepness(posterior.potential, beat.step_ms), posterior.filtering.prior_steepness
    blunted = blunting(heart.cloud, *steepness, seen, electrodes_mm)
    coarse = heart.coarsened()
    judge = SteepnessModel(coarse, electrodes_mm, local_activation(beat)[1])
    owners = KDTree(heart.cloud.points_mm).query(coarse.grid.points_mm)[1]

    def log_density(patch: Array) -> float:
        nodes = np.flatnonzero(np.isin(owners, patch))
        return judge.log_density(nodes, np.full(len(nodes), LOST_SHARE))

    alive = log_density(np.zeros(0))
    choices = outlines(heart.cloud, blunted, smallest_share)
    weighed = [[(patch, log_density(patch) - alive) for patch in patches] for patches in choices]
    return max(weighed, key=lambda own: max((evidence for _, evidence in own), default=-np.inf))


def is_epicardial(heart: Heart, lead_field: LeadField, beat: Beat) -> bool:
    """Say whether the recording has enough electrograms to judge scar, and most of them lie on the outside."""
    electrodes_mm = lead_field.electrodes_mm[beat.leads[~beat.withheld & beat.on_heart]]
    if len(electrodes_mm) < FEWEST_ELECTROGRAMS_TO_JUDGE:
        return False
    wall, under = heart.grid.wall, KDTree(heart.grid.points_mm).query(electrodes_mm)[1]
    return bool(np.mean(wall.to_epicardium_mm[under] <= wall.to_endocardium_mm[under]) > 0.5)


def _mistiming_sd_ms(beat: Beat, posterior: KalmanPosterior, activation_ms: Array) -> float:
    """A filter forgets its doubt about a time once the tissue is excited. What its beat missed of the QRS shows it."""
    qrs = beat.time_ms <= max(beat.timing.qrs_end_ms, beat.timing.qrs_onset_ms + 40)
    fit = correlation(beat.used_mv[qrs], posterior.unfiltered_mv[qrs][:, ~beat.withheld])
    return float(MISTIMED_SHARE * np.nanstd(activation_ms) * np.sqrt(1 - max(fit, 0) ** 2))


def interpret_filtered(
    heart: Heart, lead_field: LeadField, beat: Beat, posterior: KalmanPosterior, settings: FindingSettings
) -> Findings:
    filtering = posterior.filtering
    found = _without_lone_gaps(find_plateaus(posterior.potential, beat.step_ms), heart.cloud.points_mm)
    if np.isnan(found.activation_ms).mean() > 0.5:
        raise EstimationError("Most of the wall never activated. Check the QRS onset and the model's settings.")
    enough = is_epicardial(heart, lead_field, beat)
    score = np.zeros(len(found.activation_ms))
    weighed = weighed_patches(heart, lead_field, beat, posterior, settings.smallest_scar_share) if enough else []
    for patch, evidence in weighed:
        score[patch] = expit(evidence - CONSTANTS.filter_evidence)
    scar = score > 0.5
    local_sd_ms = activation_sd_ms(posterior.potential, posterior.potential_sd, found.activation_ms, beat.step_ms)
    if not enough:
        reason = f"this estimator needs at least {FEWEST_ELECTROGRAMS_TO_JUDGE} epicardial electrograms to judge scar"
    elif heart.wall_assumed:
        reason = "this estimator needs a given wall to judge scar"
    elif correlation(beat.used_mv, posterior.predicted_mv[:, ~beat.withheld]) < LEAST_FIT_TO_JUDGE:
        reason = "the model does not explain the recording"
    elif not scar.any():
        reason = "no scar shows, but this estimator misses too many to rule it out"
    else:
        reason = ""
    datasets = {"onset_sites_mm": filtering.sites_mm, "cycle_activation_ms": filtering.cycle_activation_ms}
    if filtering.tissue is not None and filtering.tissue_sd is not None:
        datasets |= {f"{filtering.tissue_name}": filtering.tissue, f"{filtering.tissue_name}_sd": filtering.tissue_sd}
    noise_mv = np.full_like(beat.noise_mv, np.nan)
    noise_mv[~beat.withheld] = filtering.noise_mv
    known = np.nan if beat.timing.t_peak_ms is None else 1
    return Findings(
        activation_ms=found.activation_ms,
        activation_sd_ms=np.hypot(local_sd_ms, _mistiming_sd_ms(beat, posterior, found.activation_ms)),
        apd_ms=known * found.duration_ms,
        apd90_ms=known * duration_to_90_ms(posterior.potential, found, beat.step_ms),
        scar=np.zeros_like(scar) if reason else scar,
        scar_probability=np.minimum(score, 0.49) if reason else score,
        origin_mm=heart.cloud.points_mm[np.nanargmin(found.activation_ms)],
        scar_status="undetermined" if reason else "found",
        scar_reason=reason,
        more_datasets=datasets,
        more_by_lead={"filter_noise_mv": noise_mv},
        more_attributes={
            "process_variance_per_ms": filtering.process_variance_per_ms,
            "correlated_noise_share": filtering.correlated_share,
        },
    )
