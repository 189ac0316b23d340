"""A filtered potential turned into activation, duration and scar."""

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array, correlation
from tepi.errors import EstimationError
from tepi.kalman.action_potential import Plateaus, activation_sd_ms, find_plateaus
from tepi.kalman.clustered_scar import find_scar
from tepi.kalman.posterior import KalmanPosterior
from tepi.posterior import Findings
from tepi.setting_groups import FindingSettings
from tepi.signals.beat import Beat

# With fewer electrograms, or from the body surface, a filter around the generic beat misses most scars.
FEWEST_ELECTROGRAMS_TO_JUDGE = 60
LEAST_FIT_TO_JUDGE = 0.7


def _without_lone_gaps(found: Plateaus, points_mm: Array) -> Plateaus:
    """Give a neighbour's times to a silent point among mostly active ones, which is a stalled upstroke."""
    nearest = KDTree(points_mm).query(points_mm, 9)[1]
    active = np.isfinite(found.activation_ms)[nearest]
    source = np.where(active.mean(axis=1) > 0.5, nearest[np.arange(len(nearest)), active.argmax(axis=1)], nearest[:, 0])
    return Plateaus(found.activation_ms[source], found.duration_ms[source], found.excited_ms[source])


def interpret_filtered(heart: Heart, beat: Beat, posterior: KalmanPosterior, settings: FindingSettings) -> Findings:
    filtering = posterior.filtering
    found = _without_lone_gaps(find_plateaus(posterior.potential, beat.step_ms), heart.cloud.points_mm)
    healthy = Plateaus(filtering.prior_activation_ms, filtering.prior_excited_ms, filtering.prior_excited_ms)
    if np.isnan(found.activation_ms).mean() > 0.5:
        raise EstimationError("Most of the wall never activated. Check the QRS onset and the model's settings.")
    scar, score = find_scar(heart.cloud, found, healthy, settings.smallest_scar_share)
    if beat.used_on_heart.sum() < FEWEST_ELECTROGRAMS_TO_JUDGE:
        reason = f"this estimator needs at least {FEWEST_ELECTROGRAMS_TO_JUDGE} electrograms to judge scar"
    elif beat.timing.t_peak_ms is None:
        reason = "this estimator needs the T wave to judge scar"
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
    return Findings(
        activation_ms=found.activation_ms,
        activation_sd_ms=activation_sd_ms(
            posterior.potential, posterior.potential_sd, found.activation_ms, beat.step_ms
        ),
        apd_ms=np.where(beat.timing.t_peak_ms is None, np.nan, found.duration_ms),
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
