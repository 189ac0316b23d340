"""How well a linear classifier tells the prior's healthy ECGs from real ones: python -m benchmarks.prior_realism
SHEET ANSWERS WORK. The arguments are as for `python -m calibration`. An AUC of 0.5 would be the best."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from calibration.hearts import SETTINGS, read_samples
from tepi.eikonal.map_samples import QRS_SAMPLE_MS, map_samples
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS, generic_model
from tepi.eikonal.population import standard_columns
from tepi.eikonal.prior import Hypothesis, Parameters

DRAWS = 600


def qrs(signals_mv, step_ms):
    referenced = (signals_mv - signals_mv.mean(axis=1, keepdims=True))[None]
    return map_samples(referenced, referenced[:, -1:], step_ms)[0, : len(QRS_SAMPLE_MS)].ravel()


def main(sheet, answers, work):
    real = []
    for sample in (own for own in read_samples(sheet, answers, work) if own.scarred is False):
        recorded = sample.recorded()
        beat, columns = recorded.beat, standard_columns(recorded.beat, recorded.lead_field.electrodes_mm)
        since_ms = beat.time_ms - beat.timing.qrs_onset_ms
        real.append(qrs(beat.signals_mv[(since_ms > -20) & (since_ms < 130)][:, columns], beat.step_ms))
    shared, rng = recorded.model, np.random.default_rng(0)
    model = generic_model(recorded.heart.coarsened(), shared.coarse, shared.coarse_leads, SETTINGS.forward)
    gaussian, drawn = model.prior.of(Hypothesis("sinus")), []
    responses = model.responses(QRS_SAMPLES)
    for normal in rng.normal(size=(DRAWS, len(gaussian.sd))):
        wave = model.simulate([Parameters(Hypothesis("sinus"), gaussian.values(normal) | {"gain": np.zeros(1)})])[0]
        drawn.append(qrs(model.signals_mv(wave, responses)[:, beat.leads[columns]], QRS_STEP_MS))
    is_real = np.arange(len(real) + DRAWS) < len(real)
    scores = cross_val_score(LogisticRegression(max_iter=2000), np.array(real + drawn), is_real, scoring="roc_auc")
    print(f"AUC {scores.mean():.3f}, for the QRS of {len(real)} real beats and {DRAWS} draws")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
