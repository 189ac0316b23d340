"""What limits scar from a body-surface map, even if the model were exact: map_limit.py SHEET SUBJECT.

The survey's network is trained and tried on the model's own beats, on that subject's geometry, with some of the
prior's unknowns taken as known.
"""

import sys
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

import tepi
from tepi import pipeline
from tepi.eikonal import network
from tepi.eikonal.model import generic_model
from tepi.eikonal.prior import Hypothesis
from tepi.eikonal.shared_model import build_shared_model
from tepi.eikonal.training_beats import as_recorded, simulate_training_beats
from tepi.forward.lead_basis import build_lead_basis
from tepi.settings import Settings

TRIED = 1000
ACTIVATION = "slowness", "fast_layer", "reach", "helix", "along", "across", "stimulus"
KNOWN = {"nothing": (), "the conductor": ("geometry",), "the healthy activation": ACTIVATION}


def auc_knowing(model, blocks):
    gaussian = model.prior.of(Hypothesis("sinus"))
    sd = gaussian.sd.copy()
    for name in blocks:
        sd[gaussian.slices[name]] = 0
    healthy, rng = (Hypothesis("sinus"), replace(gaussian, sd=sd)), np.random.default_rng(1)
    trained = network.train_network(model, healthy)
    beats = as_recorded(simulate_training_beats(model, healthy, TRIED, TRIED, rng), model, trained.channels, rng)
    return roc_auc_score(np.arange(2 * TRIED) < TRIED, network._answer(trained.whitening, trained.layers, beats)[0])


def main(sheet, name):
    subject, settings = tepi.load_subject(sheet, name), Settings()
    anatomy = pipeline.anatomy(subject, settings)
    heart, transfer = anatomy.heart, pipeline.transfer(subject, settings, anatomy)
    placed = transfer.placement
    leads = build_lead_basis(heart, transfer.lead_field, placed.torso, placed.lungs, settings.forward)
    shared = build_shared_model(heart, leads)
    model = generic_model(heart.coarsened(), shared.coarse, shared.coarse_leads, settings.forward)
    for known, blocks in KNOWN.items():
        print(f"AUC with {known} known: {auc_knowing(model, blocks):.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
