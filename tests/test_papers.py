"""The papers' further methods, on phantoms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.anatomy.paths import wall_paths
from tepi.estimators import estimator_for
from tepi.evaluation import physionet, regions
from tepi.evaluation.comparison import activation_errors
from tepi.formats.recordings import Recording
from tepi.forward.lead_field import build_lead_field, grid_transfer_mv
from tepi.forward.observability import observability
from tepi.kalman.action_potential import find_plateaus
from tepi.kalman.noise import lead_correlation
from tepi.kalman.settings import ModelSettings
from tepi.kalman.sinus import sinus_model
from tepi.kalman.travel import arrival_ms, travel_graph
from tepi.parallel.backend import Backend
from tepi.phantoms import body
from tepi.phantoms.simulate import PhantomScar, node_at, record, simulate_beat
from tepi.settings import ForwardSettings, SignalSettings, resolve_settings
from tepi.signals.preparation import Electrodes, Marks, prepare_beat
from tepi.signals.timing import Timing


@pytest.fixture(scope="module")
def sock(heart):
    return build_lead_field(heart, None, [], body.epicardial_electrodes_mm(heart, 100), ForwardSettings())


@pytest.fixture(scope="module")
def paths(heart):
    return wall_paths(heart)


def filtered(heart, field, signals_mv, end_ms=None, without=(), **changes):
    names = [f"E{n}" for n in range(signals_mv.shape[1])]
    electrodes, marks = (
        Electrodes(names, field.electrodes_mm, field.on_heart),
        Marks([names[n] for n in without], 30, end_ms),
    )
    beat = prepare_beat(Recording(signals_mv, 1.0, 0.0, names), electrodes, SignalSettings(), marks=marks)
    settings = resolve_settings({"estimator": "rrsr"} | changes)
    return beat, estimator_for(settings).fit(heart, field, beat, None, settings, Backend())


def on_cloud(heart, values):
    return values[KDTree(heart.grid.points_mm).query(heart.cloud.points_mm)[1]]


def correlation(heart, truth, activation_ms):
    return np.corrcoef(
        on_cloud(heart, truth.activation_ms), np.nan_to_num(activation_ms, nan=np.nanmax(activation_ms))
    )[0, 1]


def area_under_roc(values, inside):
    return stats.mannwhitneyu(values[inside], values[~inside]).statistic / inside.sum() / (~inside).sum()


@pytest.mark.slow
def test_the_dual_filter_puts_lowered_excitability_in_the_scar(heart, sock, paths):
    truth = simulate_beat(heart, paths, PhantomScar(angle_deg=130))
    found = filtered(heart, sock, record(heart, truth, sock.potentials), estimator="dual")[1]
    assert area_under_roc(found.filtering.tissue, on_cloud(heart, truth.scar)) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize(("parameter", "usual", "changed"), [("conductivity", 1, 0.4), ("excitability", 0.15, 0.3)])
def test_the_dual_filter_images_a_change_of_its_own_model(heart, sock, rng, parameter, usual, changed):
    patch, model = (
        on_cloud(heart, PhantomScar().covers(heart)),
        sinus_model(heart, Timing(30, 120, None), 1.0, ModelSettings()),
    )
    model.set_tissue(parameter, np.where(patch, changed, usual))
    signals_mv = model.run(160) @ sock.transfer_mv.T
    signals_mv += rng.normal(0, 0.05 * signals_mv.std(), signals_mv.shape)
    dual = {"parameter": parameter, "misfit_threshold": 0.3}
    found = filtered(heart, sock, signals_mv, estimator="dual", dual=dual)[1]
    assert area_under_roc(np.sign(changed - usual) * found.filtering.tissue, patch) >= 0.85


@pytest.mark.slow
def test_a_second_cycle_or_noise_at_the_front_mends_a_wrong_starting_guess(heart, sock, paths):
    truth = simulate_beat(heart, paths, pacing_node=node_at(heart, 180, 0.6, 0.0))
    signals_mv = record(heart, truth, sock.potentials)
    blind = dict(end_ms=220, model={"match_qrs": False})
    plain = dict(process_variance_per_ms=1e-3, front_variance_ms=0, largest_rise_per_ms=0.1, largest_variance=0.05)
    found = filtered(heart, sock, signals_mv, filter=plain | {"cycles": 2}, **blind)[1]
    first, second = (correlation(heart, truth, cycle) for cycle in found.filtering.cycle_activation_ms)
    shaped = filtered(heart, sock, signals_mv, **blind)[1].filtering.cycle_activation_ms[0]
    assert correlation(heart, truth, shaped) > first + 0.1
    assert second > first + 0.1


@pytest.mark.slow
def test_a_paced_beat_starts_where_the_recording_says(heart, body_field, paths):
    node = node_at(heart, 180, 0.6, 1.0)
    truth = simulate_beat(heart, paths, pacing_node=node)
    found = filtered(heart, body_field, record(heart, truth, body_field.potentials), end_ms=240)[1]
    [site_mm] = found.filtering.sites_mm
    assert np.linalg.norm(site_mm - heart.grid.points_mm[node]) < 15
    assert correlation(heart, truth, found.filtering.cycle_activation_ms[0]) > 0.7
    assert correlation(heart, truth, found.prior_activation_ms) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("scar", [None, PhantomScar(angle_deg=130)])
def test_the_filter_outlines_a_scar_under_a_sock_and_none_in_a_healthy_heart(heart, sock, paths, scar):
    truth, settings = simulate_beat(heart, paths, scar), resolve_settings({"estimator": "rrsr"})
    beat, posterior = filtered(heart, sock, record(heart, truth, sock.potentials), end_ms=200)
    found, true = estimator_for(settings).interpret(heart, sock, beat, posterior, settings), on_cloud(heart, truth.scar)
    assert found.scar_status == ("found" if scar else "undetermined")
    assert 2 * np.sum(found.scar & true) >= 0.5 * (found.scar.sum() + true.sum())


def test_travel_times_follow_the_fibres_and_the_earliest_start(heart):
    straight = replace(heart, cloud=replace(heart.cloud, fibres=np.tile([1.0, 0, 0], (len(heart.cloud.fibres), 1))))
    settings, points_mm = ModelSettings(), heart.cloud.points_mm
    start_ms = np.full(len(points_mm), np.inf)
    start_ms[[0, -1]] = 0, 20
    found_ms = arrival_ms(travel_graph(straight, settings), start_ms)
    speeds = [settings.along_fibre_m_per_s, *[settings.across_fibre_m_per_s] * 2]
    direct_ms = np.min([start_ms[s] + np.linalg.norm((points_mm - points_mm[s]) / speeds, axis=1) for s in (0, -1)], 0)
    assert np.all(found_ms >= direct_ms - 1e-9)
    assert np.median((found_ms / (direct_ms + 1e-9))[direct_ms < 50]) < 1.15


@pytest.mark.slow
def test_each_leads_noise_is_recovered_within_a_factor_of_two(heart, sock, paths, rng):
    clean_mv = record(heart, simulate_beat(heart, paths), sock.potentials, snr_db=200)[:220]
    own_mv = 0.06 * clean_mv.std() * rng.uniform(0.6, 1.6, clean_mv.shape[1])
    beat, found = filtered(heart, sock, clean_mv + rng.normal(0, own_mv, clean_mv.shape), filter={"noise_passes": 5})
    assert np.quantile(np.abs(np.log2(found.filtering.noise_mv**2 / own_mv[beat.leads] ** 2)), 0.9) < 1


@pytest.mark.slow
def test_correlated_noise_is_told_from_independent_noise(heart, sock, paths, rng):
    clean_mv = record(heart, simulate_beat(heart, paths), sock.potentials, snr_db=200)[:160]
    own_mv = 0.15 * clean_mv.std() * rng.normal(size=clean_mv.shape)
    root = np.linalg.cholesky(lead_correlation(sock.electrodes_mm, sock.on_heart, 40))
    shared_mv = 0.45 * clean_mv.std() * rng.normal(size=clean_mv.shape) @ root.T
    alike, apart = (
        filtered(heart, sock, clean_mv + own_mv + shared_mv, filter={"noise_passes": 5, "correlated_share": share})[1]
        for share in (0.3, 0)
    )
    assert alike.filtering.correlated_share == pytest.approx(0.9, abs=0.07)
    assert alike.innovations.log_likelihood > apart.innovations.log_likelihood + 0.2


@pytest.mark.slow
def test_a_chest_without_blood_is_an_unbounded_conductor_and_drains_electrograms(heart, sock, paths):
    in_chest = build_lead_field(
        heart, None, [], sock.electrodes_mm, ForwardSettings(surroundings="chest", blood_s_per_m=0.2)
    )
    apart_mm = np.hypot(cdist(heart.grid.points_mm, sock.electrodes_mm), 0.4 * heart.grid_spacing_mm)
    fields = sock.potentials, in_chest.potentials, 1 / (4 * np.pi * 0.2 * apart_mm)
    isolated, loaded, unbounded = (record(heart, simulate_beat(heart, paths), field, snr_db=80) for field in fields)
    assert np.linalg.norm(loaded - unbounded) < 0.05 * np.linalg.norm(unbounded)
    assert loaded.std() < 0.6 * isolated.std()


def test_an_isolated_isotropic_wall_records_its_own_potential(heart, sock):
    isotropic = ForwardSettings(along_fibre_s_per_m=0.05, across_fibre_s_per_m=0.05)
    found = grid_transfer_mv(heart, sock.potentials, isotropic).T @ heart.grid.points_mm
    expected = -100 * 0.05 / 0.2 * (sock.electrodes_mm - sock.electrodes_mm.mean(axis=0))
    assert np.linalg.norm(found - found.mean(axis=0) - expected) < 0.06 * np.linalg.norm(expected)
    # With fibres, no potential between rest and peak may record much more than that.
    assert record(heart, simulate_beat(heart, wall_paths(heart)), sock.potentials).max() < 100 * 0.1 / 0.2


def test_layers_can_differ_in_duration(heart):
    def by_layer(settings):
        beat = sinus_model(heart, Timing(5, 90, None), 1.0, settings).run(600)
        duration_ms = find_plateaus(beat, 1.0).duration_ms
        return np.array([np.nanmedian(duration_ms[heart.cloud.layer == layer]) for layer in range(3)])

    inner, middle, outer = by_layer(ModelSettings(a=0.14, endocardial_a=0.15, epicardial_a=0.17)) - by_layer(
        ModelSettings()
    )
    assert outer < inner - 5
    assert outer < middle - 5


def test_physionet_scores_reproduce_dawouds_third_case():
    assert physionet.segment_overlap([3, 4, 5, 10, 11], [3, 4, 5, 9, 10, 11, 12, 15, 16]) == pytest.approx(
        0.556, abs=5e-4
    )
    assert physionet.extent_discrepancy(35, 52) == 17
    assert [physionet.centroid_distance(found, [10, 11]) for found in (10, 12, 4, 17, 2)] == [0, 1, 1, 2, 3]


def test_regions_fall_into_three_classes_only_if_they_differ(rng):
    change_ms = rng.normal(3, 1, (26, 3))
    assert not regions.activation_classes(change_ms).any()
    change_ms[0] -= 20
    change_ms[4:6] += 30
    change_ms[25] = np.nan
    assert regions.activation_classes(change_ms)[:, 1].tolist() == [-1, 0, 0, 0, 1, 1] + [0] * 20


def test_an_infarct_is_summed_up_by_segment_and_layer(heart):
    cloud = heart.cloud
    scar = (cloud.segment == 11) | ((cloud.segment == 5) & (cloud.layer == 0))
    metric = regions.infarct_metric(np.where(scar, 90.0, 30), np.full(len(scar), 30.0), np.where(scar, 200.0, 300))
    np.testing.assert_array_equal(metric, scar)
    summary, layout = regions.infarct_summary(cloud, scar, metric), regions.scar_layout(cloud, scar)
    assert (summary["centroid_segment"], summary["segments"]) == (11, [5, 11])
    assert layout["scar_share"][4].tolist() == layout["transmurality"][4].tolist() == [1, 0, 0]
    assert layout["relative_size"][[4, 10]].sum() == pytest.approx(1)


def test_outliers_are_dropped_from_only_one_correlation(rng):
    measured_ms = rng.uniform(0, 80, 50)
    errors = activation_errors(measured_ms, measured_ms + np.r_[200, rng.uniform(-1, 1, 49)])
    assert errors["outliers"] == 1
    assert errors["r"] < 0.8 < 0.99 < errors["r_without_outliers"]


def test_a_sock_sees_the_epicardium_and_is_better_conditioned_than_a_vest(heart, sock, body_field):
    few = replace(sock, transfer_mv=sock.transfer_mv[:32])
    (_, near, visibility), (_, far, _) = (
        observability(f.transfer_mv, heart.cloud.volume_ml) for f in (few, body_field)
    )
    assert near < far / 5
    assert visibility[heart.cloud.layer == 2].mean() > visibility[heart.cloud.wall.region == 1].mean()
