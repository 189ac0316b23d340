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
from tepi.phantoms.simulate import QRS_ONSET_MS, PhantomScar, node_at, record, simulate_beat
from tepi.settings import resolve_settings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

LEADS, SNR_DB = 64, 25
SETTINGS = resolve_settings({"ensemble": {"searches": 2, "rounds": 1, "draws": 100}})
SCAR = PhantomScar(radius_mm=30, surviving_share=0.1)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def field(heart):
    return build_lead_field(heart, body.torso(), [], body.body_electrodes_mm(body.torso(), LEADS), SETTINGS.forward)


@pytest.fixture(scope="module")
def model(heart, field):
    return estimator_for(SETTINGS).build_model(heart, field, body.torso(), [], SETTINGS)


def mapped(heart, field, scar, pacing_node=None):
    truth = simulate_beat(heart, wall_paths(heart), scar, pacing_node)
    signals_mv = record(heart, truth, field.potentials, SNR_DB)
    signals_mv -= signals_mv.mean(axis=1, keepdims=True)
    none = np.zeros(LEADS, bool)
    noise_mv = np.full(LEADS, signals_mv.std() / 10 ** (SNR_DB / 20))
    timing = Timing(
        QRS_ONSET_MS, truth.activation_ms[~truth.scar].max(), np.median(truth.activation_ms + truth.duration_ms)
    )
    return truth, Beat(signals_mv, np.arange(LEADS), [], none, none, noise_mv, 1.0, 0.0, timing)


@pytest.mark.parametrize("site, kind", [(None, "body"), ((80, 0.7, 1.0), "paced")])
def test_a_transmural_scar_is_found_and_placed(heart, field, model, site, kind):
    (truth, beat), estimator = mapped(heart, field, SCAR, site and node_at(heart, *site)), estimator_for(SETTINGS)
    posterior = estimator.fit(heart, field, beat, model, SETTINGS, Backend())
    found = estimator.interpret(heart, field, beat, posterior, SETTINGS)

    scar = truth.scar[KDTree(heart.grid.points_mm).query(heart.cloud.points_mm)[1]]
    dice = 2 * np.sum(scar & found.scar) / (scar.sum() + found.scar.sum())
    assert (found.scar_status, found.more_attributes["evidence_kind"]) == ("found", kind)
    assert found.more_attributes["survey_log_odds"] > 0
    assert dice > 0.6


def test_the_network_judges_a_recording_that_stops_before_its_t_wave(heart, field, model):
    def log_odds(scar):
        beat = mapped(heart, field, scar)[1]
        cut = replace(beat, signals_mv=beat.signals_mv[:220], timing=replace(beat.timing, t_peak_ms=None))
        return survey_by_network(model.network, cut).log_odds

    assert log_odds(None) < 0 < log_odds(SCAR)
