"""Scar from the body surface alone, by the default estimator with its shortest search."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from tepi.anatomy.paths import wall_paths
from tepi.eikonal.network import survey_by_network
from tepi.estimators import estimator_for
from tepi.forward.lead_field import build_lead_field
from tepi.parallel.backend import Backend
from tepi.phantoms import body
from tepi.phantoms.simulate import QRS_ONSET_MS, PhantomScar, record, simulate_beat
from tepi.settings import resolve_settings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

LEADS, SNR_DB = 64, 25


@pytest.mark.slow
def test_a_transmural_scar_is_found_and_placed(heart):
    settings = resolve_settings({"ensemble": {"searches": 2, "rounds": 1, "draws": 100}})
    torso = body.torso()
    field = build_lead_field(heart, torso, [], body.body_electrodes_mm(torso, LEADS), settings.forward)
    truth = simulate_beat(heart, wall_paths(heart), PhantomScar(radius_mm=30, surviving_share=0.1))
    signals_mv = record(heart, truth, field.potentials, SNR_DB)
    signals_mv -= signals_mv.mean(axis=1, keepdims=True)
    none = np.zeros(LEADS, bool)
    noise_mv = np.full(LEADS, signals_mv.std() / 10 ** (SNR_DB / 20))
    timing = Timing(
        QRS_ONSET_MS, truth.activation_ms[~truth.scar].max(), np.median(truth.activation_ms + truth.duration_ms)
    )
    beat = Beat(signals_mv, np.arange(LEADS), [], none, none, noise_mv, 1.0, 0.0, timing)

    estimator = estimator_for(settings)
    model = estimator.build_model(heart, field, torso, [], settings)
    posterior = estimator.fit(heart, field, beat, model, settings, Backend())
    found = estimator.interpret(heart, field, beat, posterior, settings)

    scar = truth.scar[KDTree(heart.grid.points_mm).query(heart.cloud.points_mm)[1]]
    dice = 2 * np.sum(scar & found.scar) / (scar.sum() + found.scar.sum())
    assert found.scar_status == "found"
    assert dice > 0.6

    healthy_mv = record(heart, simulate_beat(heart, wall_paths(heart), None), field.potentials, SNR_DB)
    qrs_alone = replace(beat, timing=replace(timing, t_peak_ms=None))
    with_scar, without = (
        survey_by_network(model.network, replace(qrs_alone, signals_mv=own_mv[:220])).log_odds
        for own_mv in (signals_mv, healthy_mv)
    )
    assert without < 0 < with_scar
