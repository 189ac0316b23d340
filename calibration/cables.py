"""Fit the model that tells exchanged ECG cables, and write it to src/tepi/signals/cables.json.

    TEPI_REFERENCE_DATA=FOLDER python calibration/cables.py

It uses the records of ecg/more alone, and takes them all to be rightly connected. Those of ecg/ are kept for testing.
"""

import json
import os
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from tepi.formats.recordings import read_recording
from tepi.phantoms.raw import nominal_electrodes
from tepi.settings import SignalSettings
from tepi.signals import cables
from tepi.signals.preparation import Marks, prepare_beat

FOLDS, RIDGE = 5, 1.0
FALSE_WARNING_SHARE = 0.005
# A refusal takes this many times the odds of a warning, and of any record that was held out.
REFUSAL_ODDS = 20
# It also takes as much evidence as a true exchange gives, save this weakest share. A heart unlike any that was
# fitted falls between the two populations, and gets only a warning.
WEAKEST_SHARE = 0.1


def fitted_weights(features):
    """Maximise the chance of picking each record as it is from among its exchanges."""

    def cost(weights):
        log_chances = log_softmax(features @ weights, axis=1)
        gradient = np.einsum("rx,rxf->f", np.exp(log_chances), features) - features[:, 0].sum(axis=0)
        return RIDGE * weights @ weights / 2 - log_chances[:, 0].sum(), gradient + RIDGE * weights

    return minimize(cost, np.zeros(features.shape[2]), jac=True, method="L-BFGS-B").x


def main():
    records = sorted(Path(os.environ["TEPI_REFERENCE_DATA"], "ecg/more/records").glob("*.hea"))
    marks = Marks(skip_checks=["cables"])
    beats = [prepare_beat(read_recording(path), nominal_electrodes(), SignalSettings(), 0, marks) for path in records]
    complexes_mv = [qrs_mv for qrs_mv in map(cables.standard_qrs_mv, beats) if qrs_mv is not None]
    features = np.array([cables.features(qrs_mv) for qrs_mv in complexes_mv])

    # The thresholds come from records that the weights have not seen.
    scores = np.zeros(features.shape[:2])
    for fold in range(FOLDS):
        held_out = np.arange(len(features)) % FOLDS == fold
        scores[held_out] = features[held_out] @ fitted_weights(features[~held_out])
    evidence = scores[:, 1:] - scores[:, :1]
    warning = np.quantile(evidence.max(axis=1), 1 - FALSE_WARNING_SHARE)
    beyond_all = np.maximum(evidence.max(axis=0), warning) + np.log(REFUSAL_ODDS)
    refusal = np.maximum(beyond_all, np.quantile(-evidence, WEAKEST_SHARE, axis=0))
    model = cables.CableModel(
        weights=fitted_weights(features).round(4).tolist(),
        warning_evidence=round(float(warning), 2),
        refusal_evidence=refusal.round(2).tolist(),
        flat_share=round(float(min(cables.limb_shares(qrs_mv).min() for qrs_mv in complexes_mv)) / 2, 3),
    )
    Path(cables.__file__).with_suffix(".json").write_text(json.dumps(asdict(model)) + "\n", encoding="utf-8")
    print(f"{len(features)} records. The share in which each exchange would be caught, when held out:")
    for finding, own in zip(cables.EXCHANGES, evidence.T):
        print(f"{np.mean(-own > warning):6.1%}  {finding}")


if __name__ == "__main__":
    main()
