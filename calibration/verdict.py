"""Derive what the default estimator's verdict rests on, and write it to src/tepi/eikonal/.

    python calibration/verdict.py ecg SHEET ANSWERS          the healthy population, and the rule for a standard ECG
    python calibration/verdict.py maps ANSWERS RESULTS ...   the rules for body-surface maps and for electrograms

ANSWERS has the column `subject`, and either `scar` (yes or no) or `truth`, as `tepi validate` reads it. For `maps`,
each RESULTS folder comes from a run at the default settings. Subjects that have no result in it are left out.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from tepi import pipeline
from tepi.eikonal import population
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import Prior
from tepi.eikonal.verdict import RULES_FILE, Rule, squashed
from tepi.formats.tables import read_table
from tepi.inputs.sheet import read_sheet
from tepi.settings import Settings

FOLDS = 5
# A few hundred beats do not settle a covariance of 72 values, so its diagonal is raised.
RIDGE_SHARE, RIDGE = 0.1, 2e-4
ECG_FALSE_SHARE = 0.03
# Few maps are known, and the next may lie beyond any of them.
SAFETY_FACTOR, SAFETY_MARGIN = 2.0, 2.0
CREDIT = "Summarised from healthy records of PTB-XL, LUDB and PTB on PhysioNet. docs/validation.md cites them."


def logistic(evidence, scarred):
    """Fit log odds to the evidence, with the two classes weighing the same."""
    signs = np.where(scarred, 1, -1)
    weights = np.where(scarred, 1 / scarred.mean(), 1 / (1 - scarred.mean()))

    def cost(line):
        return -weights @ log_expit(signs * (line[0] + line[1] * squashed(evidence))) + line[1] ** 2

    return np.round(minimize(cost, [0, 0.1]).x, 3).tolist()


def store_rule(kind, evidence, scarred, found_above, none_below):
    rule = Rule(*logistic(evidence, scarred), round(float(found_above), 1), none_below and round(float(none_below), 1))
    counts = {}
    for name, own in (("scarred", evidence[scarred]), ("scar_free", evidence[~scarred])):
        none = 0 if rule.none_below is None else np.sum(own < rule.none_below)
        counts[name] = {"all": len(own), "found": int(np.sum(own > rule.found_above)), "none": int(none)}
    stored = json.loads(RULES_FILE.read_bytes()) | {kind: {"rule": asdict(rule), "set_on": counts}}
    RULES_FILE.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
    print(kind, rule, counts)


def store_map_rule(kind, evidence, scarred):
    none_below = min(evidence[scarred].min(), 0) - SAFETY_MARGIN
    store_rule(kind, evidence, scarred, SAFETY_FACTOR * evidence[~scarred].max(), none_below)


def summary(samples):
    covariance = np.cov(samples.T)
    return samples.mean(axis=0), covariance + np.diag(RIDGE_SHARE * np.diag(covariance) + RIDGE)


def answers_in(path):
    """Return whether each subject has a scar, its rhythm if that is stated, and the scar's volume if that is."""
    table = read_table(path, lambda headings: "subject" in headings, "the column subject")
    found = {}
    for row in (dict(zip(table.header, cells)) for cells in table.rows):
        truth = np.load(path.parent / row["truth"]) if row.get("truth") else {}
        scarred = truth["scar"].any() if "scar" in truth else {"yes": True, "no": False}.get(row.get("scar"))
        if scarred is not None:
            found[row["subject"]] = bool(scarred), row.get("rhythm", ""), float(truth.get("scar_ml", 0))
    return found


def ecg(sheet, answers_path):
    settings, answers = Settings(), answers_in(answers_path)
    subjects = [row for row in read_sheet(sheet) if answers.get(row.subject, (0, "unknown"))[1] in ("", "sinus")]
    anatomy = pipeline.anatomy(subjects[0], settings)
    transfer = pipeline.transfer(subjects[0], settings, anatomy)
    samples = []
    for subject in subjects:
        beat = pipeline.signals(subject, settings, anatomy, transfer)
        columns = population.standard_columns(beat, transfer.lead_field.electrodes_mm)
        samples.append(population.early_qrs(beat.signals_mv[:, columns], beat.timing.qrs_onset_ms, beat.step_ms))
    shared = pipeline.model(settings, anatomy, transfer)
    prior = Prior(anatomy.heart.coarsened(), shared.coarse, beat, len(shared.leads.mixing) - 1)
    model = EikonalModel(prior, shared.coarse_leads, settings.forward, beat.step_ms)
    changes = population.scar_changes(model, beat, columns)[1]
    samples, scarred = np.array(samples), np.array([answers[subject.subject][0] for subject in subjects])

    # Each record is judged by a population that does not hold it.
    evidence, folds = np.zeros(len(samples)), np.arange(len(samples)) % FOLDS
    for fold in range(FOLDS):
        healthy = summary(samples[~scarred & (folds != fold)])
        evidence[folds == fold] = [
            population.weigh_changes(own, changes, *healthy)[0] for own in samples[folds == fold]
        ]
    print(f"AUC {np.mean(np.subtract.outer(evidence[scarred], evidence[~scarred]) > 0):.3f}")
    # These infarcts were labelled from their ECGs, so they cannot say how many an ECG misses.
    store_rule("ecg", evidence, scarred, np.quantile(evidence[~scarred], 1 - ECG_FALSE_SHARE), None)
    mean, covariance = summary(samples[~scarred])
    stored = {"credit": CREDIT, "mean": mean.round(5).tolist(), "covariance": covariance.round(7).tolist()}
    population.HEALTHY_FILE.write_text(json.dumps(stored, separators=(",", ":")) + "\n")


def maps(*paths):
    by_kind, log_volume_errors = {"body": [], "electrograms": []}, []
    for answers_path, results in zip(paths[::2], paths[1::2]):
        for subject, (scarred, _, true_ml) in answers_in(answers_path).items():
            if (path := results / subject / "posterior.h5").exists():
                with h5py.File(path) as file:
                    by_kind.get(file.attrs["evidence_kind"], []).append((file.attrs["scar_evidence"], scarred))
                    if true_ml and file.attrs["scar_status"] == "found":
                        log_volume_errors.append(np.log(true_ml / file.attrs["scar_volume_ml"]))
    print(f"Add {np.mean(log_volume_errors):.2f} to LOG_VOLUME_ERROR. The spread is {np.std(log_volume_errors):.2f}.")
    for kind, pairs in by_kind.items():
        store_map_rule(kind, *map(np.array, zip(*pairs)))


if __name__ == "__main__":
    {"ecg": ecg, "maps": maps}[sys.argv[1]](*map(Path, sys.argv[2:]))
