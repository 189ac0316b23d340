"""The ensemble's joint draws turned into answers, each with how sure it is."""

import json
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from tepi.anatomy.heart import Heart
from tepi.arrays import Array, correlation, rounded
from tepi.eikonal.action_potential import repolarised_ms
from tepi.eikonal.constants import CONSTANTS, described
from tepi.eikonal.discrepancy import BASAL_HEIGHTS
from tepi.eikonal.posterior import Draws, EikonalPosterior
from tepi.eikonal.verdict import Evidence
from tepi.posterior import Findings, ScarStatus
from tepi.setting_groups import FindingSettings
from tepi.signals.beat import Beat

SURE = 0.9
ACTIVATION_STEP_MS, DURATION_STEP_MS = 0.5, 1.0
FEW_LEADS = "so few leads are judged only as an adult's whole ECG, in sinus rhythm, with no torso given"


def interpret_draws(
    heart: Heart, beat: Beat, posterior: EikonalPosterior, body_assumed: bool, settings: FindingSettings
) -> Findings:
    fitted = posterior.personalisation
    draws, volume_ml = fitted.draws, heart.cloud.volume_ml
    if beat.known_scar:
        known = beat.known_scar.scar[KDTree(beat.known_scar.points_mm).query(heart.cloud.points_mm)[1]]
        draws = replace(draws, scar=np.tile(known, (len(draws.scar), 1)), dead=draws.dead & known)
    probability = draws.scar.mean(axis=0)
    drawn_ml = draws.scar @ volume_ml
    likeliest = np.argsort(-probability, kind="stable")
    scar = np.zeros(len(volume_ml), bool)
    # Points that are more likely scar than not would add up to too little wherever its place is in doubt.
    scar[likeliest[np.cumsum(volume_ml[likeliest]) <= np.median(drawn_ml) + 1e-9]] = True
    share = volume_ml[scar].sum() / volume_ml.sum()
    status, reason = _verdict(heart, beat, posterior, body_assumed, share >= settings.smallest_scar_share)
    scar &= status == "found"
    core = scar & (draws.dead.mean(axis=0) > 0.5)
    maps = timing_maps(heart, draws, core, fitted.model["model/best/shape"], bool(beat.timing.t_peak_ms))
    origin_mm = _medoid(draws.origin_mm)
    radius_mm = np.quantile(np.linalg.norm(draws.origin_mm - origin_mm, axis=1), 0.9)
    low_ml, high_ml = np.full(2, np.nan) if reason else np.quantile(drawn_ml, [0.05, 0.95])
    rhythms = {beat.rhythm: 1.0} if beat.rhythm else fitted.rhythm_probability
    rhythm = max(rhythms, key=rhythms.__getitem__)
    return Findings(
        activation_ms=maps.pop("activation_ms"),
        activation_sd_ms=maps.pop("activation_sd_ms")
        * CONSTANTS.activation_sd_factors.get(spread_kind(beat, rhythm), 1),
        apd_ms=maps.pop("apd_ms"),
        apd90_ms=maps.pop("apd90_ms"),
        scar=scar,
        scar_probability=probability if status != "undetermined" else np.minimum(probability, 0.49),
        origin_mm=origin_mm,
        scar_status=status,
        scar_reason=reason,
        qrs_end_ms=fitted.qrs_end_ms,
        more_datasets=maps | fitted.model | {"scar_core": core, "scar_border": scar & ~core},
        more_attributes={
            "scar_volume_low_ml": low_ml,
            "scar_volume_high_ml": high_ml,
            "any_scar_probability": expit(fitted.evidence.log_odds),
            "survey_log_odds": np.nan if beat.known_scar else fitted.evidence.survey,
            "scar_evidence": fitted.evidence.gain,
            "evidence_kind": fitted.evidence.kind,
            "rhythm": rhythm,
            "rhythm_probability": max(rhythms.values()),
            "origin_radius_mm": np.hypot(radius_mm, CONSTANTS.spread.least_origin_radius_mm),
            "model_error": fitted.model_error,
            "doubt": fitted.evidence.doubt,
            "heart_shift_mm": fitted.misplacement[0],
            "heart_turn_deg": fitted.misplacement[1],
            "constants": json.dumps(described(CONSTANTS), separators=(",", ":")),
        },
    )


def spread_kind(beat: Beat, rhythm: str) -> str:
    """The draws lack the detail of a real Purkinje network, and overstate the doubt in a wave that uses none."""
    wave = {"lbbb": "block", "rbbb": "block", "ectopic": "paced"}.get(rhythm, rhythm)
    return f"{wave} on the {'heart' if beat.on_heart.all() else 'body'}"


def timing_maps(heart: Heart, draws: Draws, core: Array, shape: Array, has_t_wave: bool) -> dict[str, Array]:
    """Return the draws and their summaries, by their names in a result."""
    drawn_ms = rounded(draws.activation_ms, ACTIVATION_STEP_MS)
    duration_ms = rounded(draws.recovery_ms - drawn_ms, DURATION_STEP_MS) * (1 if has_t_wave else np.nan)
    # Where the tissue may be alive, the time given is the one at which it would activate if so.
    silent = np.where(core & (draws.dead.mean(axis=0) > SURE), np.nan, 1)
    alive = np.select([draws.dead, draws.scar], [1e-3, 0.2], 1)
    activation_ms = np.average(drawn_ms, axis=0, weights=alive)
    variance = np.average((drawn_ms - activation_ms) ** 2, axis=0, weights=alive)
    apd_ms = silent * np.average(duration_ms, axis=0, weights=alive)
    return {
        "activation_ms": silent * activation_ms,
        "activation_sd_ms": silent * np.sqrt(variance + _unresolved_variance(heart, activation_ms)),
        "apd_ms": apd_ms,
        "apd90_ms": apd_ms + repolarised_ms(shape, 0.9) - repolarised_ms(shape, 0.5),
        "draws/activation_ms": np.where(draws.dead, np.nan, drawn_ms),
        "draws/apd_ms": np.where(draws.dead, np.nan, duration_ms),
        "draws/scar": draws.scar,
    }


def _verdict(
    heart: Heart, beat: Beat, posterior: EikonalPosterior, body_assumed: bool, sizeable: bool
) -> tuple[ScarStatus, str]:
    fit = correlation(beat.used_mv, posterior.unfiltered_mv[:, ~beat.withheld])
    fitted = posterior.personalisation
    evidence, rule = fitted.evidence, fitted.evidence.rule
    limits = CONSTANTS.verdicts
    if beat.known_scar:
        return "found" if beat.known_scar.scar.any() else "none", ""
    least_fit = limits.least_electrogram_fit if beat.on_heart.any() else limits.least_body_fit
    # The steepness of electrograms speaks for itself, however the rest of their shape is fitted.
    by_steepness = Evidence(evidence.kind, evidence.survey).log_odds > (rule.found_above or np.inf)
    if evidence.kind == "electrograms" and by_steepness and evidence.log_odds > (rule.found_above or 0) and sizeable:
        return "found", ""
    # An ECG's evidence comes from the population, and not from the fit.
    if not fit >= least_fit or (evidence.doubt > limits.most_doubt and evidence.kind != "ecg"):
        return "undetermined", "the model does not explain the recording"
    if evidence.kind == "few leads":
        return "undetermined", FEW_LEADS
    if evidence.confounded and evidence.gain > 0:
        return "undetermined", "a scar in the septum or the RV cannot be told from the right bundle branch block"
    if rule.found_above is not None and evidence.log_odds > rule.found_above:
        if not evidence.specific:
            return "undetermined", "the QRS is unlike a healthy one, but not in the way that a scar makes it"
        return ("found", "") if sizeable else ("undetermined", "the only sign of scar is too small to trust")
    if evidence.kind == "ecg" and evidence.log_odds < 0:
        return "undetermined", "no scar shows, but an ECG cannot rule one out"
    if rule.none_below is None or evidence.log_odds >= rule.none_below:
        return "undetermined", "both healthy and scarred hearts have given evidence like this"
    if heart.wall_assumed:
        return "undetermined", "no scar shows, but the wall was assumed"
    if body_assumed:
        return "undetermined", "no scar shows, but the torso or the electrodes' places were assumed"
    if beat.used_mv.shape[1] < limits.fewest_leads_to_rule_out:
        return (
            "undetermined",
            f"no scar shows, but ruling it out takes at least {limits.fewest_leads_to_rule_out} leads",
        )
    return "none", ""


def _unresolved_variance(heart: Heart, activation_ms: Array) -> Array:
    """Return what no draw shows: the wave's time across a point's tissue, and detail finer than the model."""
    wall = heart.cloud.wall
    nearest = KDTree(heart.cloud.points_mm).query(heart.cloud.points_mm, 9)[1][:, 1:]
    # Tissue lies about half as far from its point as the neighbours do.
    crossing = np.mean((activation_ms[nearest] - activation_ms[:, None]) ** 2, axis=1) / 4
    basal = np.interp(wall.height, BASAL_HEIGHTS, (0, 1)) ** 2
    constants = CONSTANTS.spread
    deep_mm = np.minimum(wall.to_endocardium_mm, constants.deepest_mm)
    return crossing + constants.variance_ms2_per_mm * deep_mm + constants.basal_variance_ms2 * basal


def _medoid(points_mm: Array) -> Array:
    """Average the half of the points that lie closest together, so that two rival origins give one of them."""
    apart_mm = np.linalg.norm(points_mm[:500, None] - points_mm, axis=2)
    closest_mm = apart_mm[np.median(apart_mm, axis=1).argmin()]
    return points_mm[closest_mm <= np.median(closest_mm)].mean(axis=0)
