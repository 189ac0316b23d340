"""A paced beat, in the layout of any result."""

import json
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

import tepi
from tepi.arrays import Array, rounded
from tepi.assembly import POTENTIAL_STEP
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.discrepancy import activation_discrepancy_ms
from tepi.eikonal.draws import beat_on_cloud, cell_means, mean_potential
from tepi.eikonal.interpretation import timing_maps
from tepi.eikonal.kernels import NOTCH
from tepi.eikonal.posterior import Draws
from tepi.eikonal.problem import LocalTimes
from tepi.evaluation.electrophysiology import derived_maps, measures_of
from tepi.prediction.paced_heart import PacedHeart
from tepi.results.result import Result
from tepi.signals.timing import find_timing

# What a prediction shares with its source: the anatomy, the leads, and what was found of scar.
KEPT_DATASETS = (
    *("points_mm", "volume_ml", "segment", "layer", "region", "depth", "fibres", "scar", "heart/", "torso/"),
    *("leads/name", "leads/position_mm", "leads/on_heart", "reference/scar", "regions/scar_share"),
    *("model/best/shape", "model/notch_depth"),
)
KEPT_ATTRIBUTES = (
    *("subject", "estimator", "settings", "sheet_row", "input_checksums", "left_out_leads", "image_", "wall_"),
    *("scar_", "infarct", "any_scar_probability", "evidence_kind", "body_assumed", "qrs_onset_ms"),
)
AFTER_REPOLARISATION_MS = 80.0
NOT_CLINICAL = "This beat is a prediction, and was never recorded. It is not for clinical use."


def predicted_beat(heart: PacedHeart, sites: Array) -> Result:
    source, timing, cells = heart.result, heart.prior.timing, cell_means(heart.heart)
    waves = [heart.paced(draw, [sites])[0] for draw in heart.draws]
    draws = Draws.joined([beat_on_cloud(heart, wave, cells) for wave in waves])
    least_sd_ms = CONSTANTS.spread.discrepancy_share * np.ptp(
        np.quantile(draws.activation_ms[~draws.scar], [0.01, 0.99])
    )
    no_times, rng = LocalTimes.none(len(heart.nodes_mm)), np.random.default_rng(0)
    missed_ms = activation_discrepancy_ms(heart.heart, no_times, draws.electrode_activation_ms, least_sd_ms, rng)
    draws = replace(draws, activation_ms=draws.activation_ms + missed_ms - missed_ms.mean(axis=0))

    samples = len(source["time_ms"])
    if timing.t_peak_ms:
        last_ms = np.quantile(draws.recovery_ms, 0.99) + AFTER_REPOLARISATION_MS
        samples = max(samples, round(last_ms / heart.step_ms))
    responses, shape = heart.responses(samples), source["model/best/shape"]
    signals_mv = np.array([heart.signals_mv(wave, responses) for wave in waves])
    notch_depth = cells @ np.mean([wave.fields[NOTCH] for wave in waves], axis=0)
    mean, variance = mean_potential(draws, heart.step_ms, samples, shape, notch_depth)
    datasets = {name: values for name, values in source.datasets.items() if name.startswith(KEPT_DATASETS)}
    datasets |= timing_maps(heart.heart, draws, source["scar_core"], shape, timing.t_peak_ms is not None)
    datasets |= {
        "time_ms": heart.step_ms * np.arange(samples),
        "potential": rounded(np.clip(mean, 0, 1), POTENTIAL_STEP),
        "potential_sd": rounded(np.sqrt(variance), POTENTIAL_STEP),
        "origin_mm": sites[sites[:, 3].argmin(), :3],
        "pacing_sites_mm": sites[:, :3],
        "pacing_delays_ms": sites[:, 3] - sites[:, 3].min(),
        "leads/predicted_mv": signals_mv.mean(axis=0),
        "leads/predicted_sd_mv": signals_mv.std(axis=0),
    }
    datasets |= derived_maps(datasets)

    marks, *others = [find_timing(own, heart.step_ms, timing.qrs_onset_ms) for own in (signals_mv.mean(0), *signals_mv)]
    if not timing.t_peak_ms:
        marks = replace(marks, t_end_ms=None)
    attributes = {name: value for name, value in source.attributes.items() if name.startswith(KEPT_ATTRIBUTES)}
    attributes |= measures_of(datasets, marks, others)
    in_scar = source["scar"][KDTree(source["points_mm"]).query(sites[:, :3])[1]]
    notes = [NOT_CLINICAL, *(["A site lies in the scar, and may not capture."] if in_scar.any() else []), *source.notes]
    attributes |= {
        "predicted": True,
        "rhythm": "paced",
        "qrs_end_ms": marks.qrs_end_ms,
        "t_end_ms": marks.t_end_ms or np.nan,
        "notes": json.dumps(notes),
        "software_version": tepi.__version__,
    }
    return Result(datasets, attributes)
