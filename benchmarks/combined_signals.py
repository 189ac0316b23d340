"""Body leads and a few electrograms, together and each alone, on one scarred phantom in a closed chest."""

import sys
from pathlib import Path

import numpy as np

from tepi import load_subject
from tepi import pipeline as stages
from tepi.evaluation.agreement import agreement
from tepi.parallel.backend import Backend
from tepi.phantoms.cohort import ELECTRODE_COUNTS, Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import resolve_settings

SEEDS = 3
folder = Path(sys.argv[1])
on_body, on_heart = ELECTRODE_COUNTS["mixed"]
phantom = Phantom("both", on_body=True, on_heart_too=True, scar=PhantomScar(surviving_share=0.1))
subject = load_subject(write_phantoms(folder, (phantom,), grid_nodes=18_000), "both")
settings = resolve_settings({"ensemble.searches": 2, "ensemble.rounds": 2})
heart = stages.anatomy(subject, settings)
field = stages.transfer(subject, settings, heart)
shared = stages.model(settings, heart, field)
for name, without in (("together", ()), ("heart", range(on_body)), ("body", range(on_body, on_body + on_heart))):
    beat = stages.signals(
        subject.model_copy(update={"bad_leads": [f"E{n + 1}" for n in without]}), settings, heart, field
    )
    scores = []
    for seed in range(SEEDS):
        seeded = settings.model_copy(update={"seed": seed})
        posterior = stages.estimate(seeded, heart, field, beat, Backend(), shared)
        result = stages.findings(subject, seeded, heart, field, beat, posterior, {})
        scores.append(agreement(np.load(folder / "both.npz"), result))
    by_seed = {measure: np.round([own[measure] for own in scores], 3) for measure in ("r", "error_ms", "dice")}
    print(f"{name:9}", *(f"{measure} {own.mean():.3f} {own}" for measure, own in by_seed.items()), flush=True)
