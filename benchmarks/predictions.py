"""The measures and the predictions against known activation.

    python -m benchmarks.predictions SHEET ANSWERS RESULTS WORK FITTED:PACED ...

The first two are as for `python -m calibration`. Each pair names a sinus and a paced beat of one heart.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import tepi
from calibration.hearts import SETTINGS, read_samples
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import correlation
from tepi.eikonal.explanation import Part
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import Hypothesis, Prior
from tepi.eikonal.refinement import Fit
from tepi.eikonal.search import Peak
from tepi.eikonal.stored_model import model_datasets
from tepi.evaluation.electrophysiology import bounds_of


def measure_errors(result, truth):
    """Give each measure's error, whether its interval holds, and the error of the unfitted beat."""
    nearest = KDTree(result["points_mm"]).query(truth["points"])[1]
    alive, in_rv = np.isfinite(truth["activation_ms"]) & ~truth["scar"], result["region"][nearest] == RV_FREE_WALL
    measures = {
        "lv_rv_delay_ms": lambda times_ms: times_ms[alive & ~in_rv].mean() - times_ms[alive & in_rv].mean(),
        "total_activation_ms": lambda times_ms: np.ptp(times_ms[alive]),
    }
    found = {}
    for name, measure in measures.items():
        true, (low, high) = measure(truth["activation_ms"]), (result[bound] for bound in bounds_of(name))
        unfitted = measure(result["prior_activation_ms"][nearest])
        found[name] = abs(result[name] - true), low <= true <= high, abs(unfitted - true), high - low
    return found


def unfitted(result, sample):
    """Put the prior's typical heart, in the stated torso, in the fitted one's place."""
    recorded = sample.recorded()
    prior = Prior(recorded.heart, recorded.model.fine, recorded.beat, recorded.model.leads)
    typical = prior.typical(Hypothesis("sinus"))
    fit = Fit(typical, 0, np.zeros((len(prior.of(typical.hypothesis).sd), 1)), 0)
    model = EikonalModel(prior, recorded.model.leads, SETTINGS.forward, recorded.beat.step_ms)
    datasets = model_datasets(model, [Part(Peak([fit]), 1)], 0, recorded, np.random.default_rng(0))
    return tepi.Result(result.datasets | datasets, result.attributes)


def prediction_scores(source, recorded, truth):
    """The signals are aligned at their QRS onsets, and not shifted to fit."""
    beat, recorded = source.predict(truth["origin"]).from_qrs_onset(), recorded.from_qrs_onset()
    nearest = KDTree(beat["points_mm"]).query(truth["points"])[1]
    signals_mv = np.array(
        [np.interp(recorded["time_ms"], beat["time_ms"], own) for own in beat["leads/predicted_mv"].T]
    ).T
    qrs, errors_ms = (
        recorded["time_ms"] < recorded["qrs_end_ms"],
        beat["activation_ms"][nearest] - truth["activation_ms"],
    )
    return (
        correlation(beat["activation_ms"][nearest], truth["activation_ms"]),
        correlation(recorded["leads/recorded_mv"], signals_mv),
        correlation(recorded["leads/recorded_mv"][qrs], signals_mv[qrs]),
        np.mean(np.abs(errors_ms - np.median(errors_ms)) < 1.645 * beat["activation_sd_ms"][nearest]),
        np.linalg.norm(source.pace_map(recorded)["sites/position_mm"][0] - truth["origin"]),
    )


def main(sheet, answers, results, work, *pairs):
    samples = {own.subject.subject: own for own in read_samples(Path(sheet), Path(answers), Path(work))}
    errors = []
    for name, sample in samples.items():
        if Path(results, name).exists():
            result = tepi.open_result(Path(results, name))
            if len(result["leads/name"]) > 20 and not result["leads/on_heart"].any():
                errors.append(measure_errors(result, np.load(sample.truth)))
    for name in errors[0]:
        own = np.array([found[name] for found in errors])
        error, _, plain, width = np.median(own, axis=0)
        held = f"{own[:, 1].sum():.0f} of {len(own)} intervals hold, {width:.0f} wide"
        print(f"{name}: median error {error:.1f}, unfitted {plain:.1f}; {held}")
    print("activation r, signals' r, QRS's r, covered, pace map's error in mm")
    for first, second in (pair.split(":") for pair in pairs):
        fitted, paced = (tepi.open_result(Path(results, name)) for name in (first, second))
        for label, source in ((first, fitted), ("unfitted", unfitted(fitted, samples[first]))):
            print(label, np.round(prediction_scores(source, paced, np.load(samples[second].truth)), 2), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
