"""Derive every fitted constant of the default estimator, and write them to src/tepi/eikonal/constants.json.

It simulates its own reaction-diffusion hearts. A sheet comes with its answers, which have the column `subject`, perhaps
`rhythm` and `territory` (anterior or inferior), and `scar` (yes or no) or `truth`, as `tepi validate` reads it.
Rows with no answer are left out.
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from calibration import (
    body_errors,
    filters,
    hearts,
    map_error,
    pacing,
    prior,
    real_ecgs,
    rules,
    spread,
    starting_prior,
    steepness,
)
from tepi.eikonal.constants import FITTED_FILE

PARTS = "model", "error", "pacing", "ecg", "rules", "spread", "filters"
PRIOR_ROUNDS = 2
REAL_WEIGHT = 0.05
"""Real ECGs all lie on the one built-in anatomy, whose own errors the prior must not learn."""
ELECTROGRAM_WEIGHT = 0.5
REAL_EVERY = 8
"""So few real ECGs are enough for the seven values of the error's shape."""


def each(work, *arguments):
    """Run in new processes, which read the constants as they now stand."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(work, *arguments))


def store(**changes):
    FITTED_FILE.write_text(json.dumps(json.loads(FITTED_FILE.read_bytes()) | changes, separators=(",", ":")) + "\n")
    print("Derived:", ", ".join(changes), flush=True)


def store_rules(changed):
    store(rules=json.loads(FITTED_FILE.read_bytes())["rules"] | changed)


def one_of_each_geometry(samples):
    return list({str(sample.geometry): sample for sample in samples}.values())


def derive_model(simulated, ecgs):
    healthy = [sample for sample in simulated if not sample.scarred and sample.rhythm == "sinus"]
    maps, electrograms = ([own for own in healthy if bool(own.subject.torso) == on_body] for on_body in (True, False))
    real = [sample for sample in ecgs if sample.scarred is False]
    weights = np.repeat([1, ELECTROGRAM_WEIGHT, REAL_WEIGHT], [len(maps), len(electrograms), len(real)])
    start = starting_prior.starting_prior(maps[0].recorded().model.coarse)
    store(prior=start, body_errors=body_errors.START)
    for _ in range(PRIOR_ROUNDS):
        fits = each(prior.fitted, maps + electrograms + real)
        store(prior=each(prior.updated_prior, [fits], [weights], [start])[0])
    store(steepness=steepness.fitted_steepness([sample for sample in simulated if not sample.subject.torso]))


def derive_errors(samples, ecgs):
    maps = [own for own in samples if not own.scarred and own.rhythm == "sinus" and own.truth and own.is_whole_map()]
    store(body_errors=body_errors.START)
    store(map_error=map_error.summary(each(map_error.error_of, maps)))
    real = [sample for sample in ecgs if sample.scarred is False][::REAL_EVERY]
    weights = np.repeat([1, REAL_WEIGHT * REAL_EVERY], [len(maps), len(real)])
    store(body_errors=body_errors.fitted_shape(each(body_errors.residuals_of, maps + real), weights))


def derive_ecg_rule(ecgs):
    sampled, heights_mv, shapes = map(np.array, zip(*each(real_ecgs.qrs_of, ecgs)))
    labelled = np.array([own.scarred is not None for own in ecgs])
    scarred, territories = (
        np.array([getattr(own, name) for own in ecgs])[labelled] for name in ("scarred", "territory")
    )
    sampled, scarred = sampled[labelled], scarred.astype(bool)
    known = sampled, scarred, territories, *each(real_ecgs.scar_changes, ecgs[:1])[0]
    evidence, errors = real_ecgs.held_out_evidence(*known), real_ecgs.infarct_errors(*known)
    store(healthy_ecg=real_ecgs.stored_summary(sampled[~scarred]), infarct_ecg_errors=errors.round(4).tolist())
    store(tallest_healthy_qrs_mv=round(np.quantile(heights_mv[labelled][~scarred], real_ecgs.HEALTHY_HEIGHT_SHARE), 2))
    store(**real_ecgs.usual_shapes(shapes, np.array([own.rhythm for own in ecgs])), paced_penalty=0)
    leads = each(real_ecgs.paced_lead, [sample for sample in ecgs if sample.rhythm in ("lbbb", "rbbb")])
    store(paced_penalty=round(np.quantile(leads, real_ecgs.BLOCKS_NAMED_SHARE), 1))
    # These infarcts were labelled from their ECGs, so they cannot say how many an ECG misses.
    return {"ecg": rules.fitted_rule(evidence, scarred, real_ecgs.FALSE_SHARE, rules_out=False)}


def derive_map_rules(samples, work):
    each(partial(hearts.Sample.prepare, surveyed=True), one_of_each_geometry(samples))
    # With no rule, the fit alone rules nothing out, and every paced map is surveyed.
    store_rules({"fit alone": {}})
    judged = list(zip(each(rules.evidence_of, samples), samples))
    listed = [{"subject": own.subject.subject, "scarred": own.scarred} | vars(evidence) for evidence, own in judged]
    (work / "evidence.json").write_text(json.dumps(listed))

    def of_kinds(*kinds):
        return zip(*((evidence, own.scarred) for evidence, own in judged if evidence.kind in kinds))

    fitted, scarred = of_kinds("fit alone", "paced")
    return {kind: rules.fitted_rule(*of_kinds(kind)) for kind in ("body", "electrograms")} | {
        "fit alone": rules.fitted_rule([replace(own, survey=0) for own in fitted], scarred),
        "paced": rules.fitted_rule(*of_kinds("paced"), rules_out=False),
    }


def derive_filter_evidence(samples):
    on_heart = [sample for sample in samples if sample.scarred is False and sample.subject.electrodes]
    on_heart = [sample for sample in on_heart if sample.recorded().beat.on_heart.any()]
    found = sorted(round(own, 1) for own in each(filters.most_evidence, on_heart) if own is not None)
    print("The filter's most evidence in each scar-free heart:", *found)
    store(filter_evidence=round(filters.FACTOR * found[-1], 1))


def derive_pacing(samples):
    paced = [own for own in samples if not own.scarred and own.rhythm == "paced" and own.subject.torso]
    store(paced_beat=pacing.summary(each(pacing.paced_values, paced)))


def main():
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for simulations and geometries, which a later run reuses")
    pair = {"type": Path, "nargs": 2, "metavar": ("SHEET", "ANSWERS")}
    parser.add_argument("--ecgs", **pair, required=True, help="real standard ECGs: healthy, with infarcts, with blocks")
    parser.add_argument(
        "--maps", **pair, action="append", default=[], help="more maps or electrograms, with their truth"
    )
    parser.add_argument("--only", choices=PARTS, help="do one part")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    work = options.work.resolve()
    work.mkdir(exist_ok=True)
    simulated = [own for some in each(partial(hearts.simulated_samples, work=work), hearts.ANATOMIES) for own in some]
    ecgs = hearts.read_samples(*options.ecgs, work)
    others = [sample for paths in options.maps for sample in hearts.read_samples(*paths, work)]
    each(hearts.Sample.prepare, one_of_each_geometry(simulated + ecgs + others))
    if options.only in (None, "model"):
        derive_model(simulated, ecgs)
    if options.only in (None, "error"):
        derive_errors(simulated + others, ecgs)
    if options.only in (None, "pacing"):
        derive_pacing(simulated + others)
    if options.only in (None, "ecg"):
        store_rules(derive_ecg_rule(ecgs))
    if options.only in (None, "rules"):
        store_rules(derive_map_rules(simulated + hearts.phantom_samples(work) + others, work))
    if options.only in (None, "spread") and others:
        # The prior was fitted to the simulated hearts, so their errors would be too small.
        store(activation_sd_factors=spread.summary(each(spread.wanted_factor, [own for own in others if own.truth])))
    if options.only in (None, "filters"):
        derive_filter_evidence(simulated + others)


if __name__ == "__main__":
    main()
