"""Everything that is stored of a subject, under the names that docs/outputs.md gives."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array, correlation, relative_error, rounded
from tepi.evaluation import regions
from tepi.evaluation.comparison import References, compare
from tepi.evaluation.electrophysiology import derived_maps, measures_of
from tepi.forward.lead_field import LeadField
from tepi.forward.observability import observability
from tepi.posterior import Findings, Posterior
from tepi.signals.beat import Beat
from tepi.signals.timing import resampled_timings

POTENTIAL_STEP = 2.0**-8
"""About 0.4 mV."""
SIGNAL_STEP_MV, VERTEX_STEP_MM = 2.0**-13, 2.0**-10


def assemble(
    heart: Heart, lead_field: LeadField, beat: Beat, posterior: Posterior, found: Findings, given: References
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the datasets and the attributes."""
    cloud = heart.cloud
    known = np.nan if found.scar_status == "undetermined" else 1.0
    metric = regions.infarct_metric(found.activation_ms, posterior.prior_activation_ms, found.apd_ms)
    change_ms = regions.activation_change_ms(cloud, found.activation_ms, posterior.prior_activation_ms)
    infarct = regions.infarct_summary(cloud, found.scar, metric)
    compared, measures = compare(cloud, found, infarct, given)
    sizes, condition, visibility = observability(
        beat.referenced(lead_field.transfer_mv.T).T[~beat.withheld], cloud.volume_ml
    )
    datasets = _maps(heart, beat, posterior, found) | _leads(lead_field, beat, posterior, found) | compared
    datasets |= {"infarct_metric": metric, "visibility": visibility, "singular_values": sizes}
    datasets |= {f"regions/{name}": known * values for name, values in regions.scar_layout(cloud, found.scar).items()}
    datasets |= {
        "regions/activation_change_ms": change_ms,
        "regions/activation_class": regions.activation_classes(change_ms),
    }
    datasets |= derived_maps(datasets)
    beat = replace(beat, timing=replace(beat.timing, qrs_end_ms=found.qrs_end_ms or beat.timing.qrs_end_ms))
    attributes = _attributes(heart, beat, posterior, found) | measures
    attributes |= measures_of(datasets, beat.timing, resampled_timings(beat.used_mv, beat.step_ms))
    attributes |= {
        "infarct_extent_percent": known * infarct["extent_percent"],
        "infarct_centroid_segment": infarct["centroid_segment"] or np.nan,
        "infarcted_segments": " ".join(map(str, infarct["segments"])),
        "condition_number": condition,
        "body_assumed": lead_field.assumed,
        "registration_error_mm": np.nan
        if lead_field.registration_error_mm is None
        else lead_field.registration_error_mm,
        "notes": json.dumps([*heart.notes, *lead_field.notes, *beat.notes]),
        "left_out_leads": json.dumps(beat.left_out),
    }
    return datasets, attributes


def _leads(lead_field: LeadField, beat: Beat, posterior: Posterior, found: Findings) -> dict[str, Array]:
    """Return the datasets of the leads, in the order of the electrode table."""
    by_lead = {
        "name": np.array(beat.names, dtype=object),
        "on_heart": beat.on_heart,
        "withheld": beat.withheld,
        "noise_mv": beat.noise_mv,
        "recorded_mv": beat.signals_mv.astype(np.float32),
        "predicted_mv": rounded(posterior.shown_mv, SIGNAL_STEP_MV),
        "misfit": relative_error(beat.signals_mv, posterior.shown_mv, axis=0),
    }
    by_lead |= found.more_by_lead
    ordered = {f"leads/{name}": values[..., np.argsort(beat.leads)] for name, values in by_lead.items()}
    return ordered | {"leads/position_mm": lead_field.electrodes_mm[np.sort(beat.leads)]}


def _maps(heart: Heart, beat: Beat, posterior: Posterior, found: Findings) -> dict[str, Array]:
    cloud = heart.cloud
    return {
        "points_mm": cloud.points_mm,
        "volume_ml": cloud.volume_ml,
        "segment": cloud.segment,
        "layer": cloud.layer,
        "region": cloud.wall.region,
        "depth": cloud.wall.depth,
        "fibres": cloud.fibres.astype(np.float32),
        "time_ms": beat.time_ms,
        "potential": rounded(posterior.potential, POTENTIAL_STEP),
        "potential_sd": rounded(posterior.potential_sd, POTENTIAL_STEP),
        "activation_ms": found.activation_ms,
        "activation_sd_ms": found.activation_sd_ms,
        "prior_activation_ms": posterior.prior_activation_ms,
        "apd_ms": found.apd_ms,
        "apd90_ms": np.full(len(found.apd_ms), np.nan) if found.apd90_ms is None else found.apd90_ms,
        "scar": found.scar,
        "scar_probability": found.scar_probability,
        "origin_mm": found.origin_mm,
        "heart/vertices_mm": rounded(heart.surface.vertices_mm, VERTEX_STEP_MM).astype(float),
        "heart/faces": heart.surface.faces,
        "heart/apex_mm": heart.frame.apex_mm,
        "heart/axes": heart.frame.axes,
    } | found.more_datasets


def _attributes(heart: Heart, beat: Beat, posterior: Posterior, found: Findings) -> dict[str, Any]:
    volume_ml = heart.cloud.volume_ml
    in_lv = heart.cloud.wall.region != RV_FREE_WALL
    known = np.nan if found.scar_status == "undetermined" else 1.0
    values = {
        "scar_status": found.scar_status,
        "scar_reason": found.scar_reason,
        "scar_volume_ml": known * volume_ml[found.scar].sum(),
        "scar_share_of_lv": known * volume_ml[found.scar & in_lv].sum() / volume_ml[in_lv].sum(),
        "wall_volume_ml": volume_ml.sum(),
        "wall_assumed": heart.wall_assumed,
        "window_start_ms": beat.window_start_ms,
        "qrs_onset_ms": beat.timing.qrs_onset_ms,
        "qrs_end_ms": beat.timing.qrs_end_ms,
        "t_end_ms": beat.timing.t_end_ms or np.nan,
        "gain": posterior.gain,
        "innovation_log_likelihood": posterior.innovations.log_likelihood,
        "normalised_innovation": posterior.innovations.normalised,
        "fit_correlation": correlation(beat.used_mv, posterior.shown_mv[:, ~beat.withheld]),
    }
    if beat.withheld.any():
        recorded_mv = beat.signals_mv[:, beat.withheld]
        values |= {
            "withheld_correlation": correlation(recorded_mv, posterior.predicted_mv[:, beat.withheld]),
            "withheld_error": relative_error(recorded_mv, posterior.predicted_mv[:, beat.withheld]),
            "withheld_error_unfiltered": relative_error(recorded_mv, posterior.unfiltered_mv[:, beat.withheld]),
        }
    return values | found.more_attributes
