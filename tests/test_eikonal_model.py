import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from tepi.anatomy.cloud import farthest_points
from tepi.eikonal import kernels as kernel
from tepi.eikonal import proposals, scar
from tepi.eikonal.action_potential import fall, notch, potentials, repolarised_ms, rise
from tepi.eikonal.infarcts import draw_infarcts
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import Hypothesis, Parameters, inside_mm
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import TISSUE, refine_together
from tepi.eikonal.steepness import survey_by_steepness
from tepi.eikonal.tangents import binned_products
from tepi.eikonal.wall_model import build_wall_model
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import grid_transfer_mv
from tepi.parallel.device import CPU
from tepi.settings import Settings
from tepi.signals.beat import Beat, KnownScar
from tepi.signals.timing import Timing

SAMPLES = 450


@pytest.fixture(scope="module")
def leads(body_field):
    count = body_field.potentials.shape[1]
    return LeadBasis(body_field.potentials, np.eye(count) + np.r_[0, 0.05][:, None, None] * np.eye(count)[::-1])


@pytest.fixture(scope="module")
def problem(problem_on):
    return problem_on(CPU)


@pytest.fixture(scope="module")
def problem_on(heart, body_field, leads):
    count = body_field.potentials.shape[1]
    signals_mv = np.random.default_rng(0).normal(0, 0.2, (SAMPLES, count))
    none = np.zeros(count, bool)
    beat = Beat(signals_mv, np.arange(count), [], none, none, np.full(count, 0.2), 1, 0, Timing(30, 120, 330))
    wall = build_wall_model(heart)
    return lambda device: Problem(heart, wall, leads, body_field, beat, Settings(), device).with_error(0.1)


def drawn(prior, rhythm, rng):
    hypothesis = Hypothesis(rhythm, rng.choice(prior.heart.grid.points_mm) if rhythm == "paced" else None)
    gaussian = prior.of(hypothesis)
    values = gaussian.values(rng.normal(0, 0.5, len(gaussian.sd)))
    return Parameters(hypothesis, values | {"gain": np.zeros(1)})


def scarred(problem, rhythm, seed):
    rng = np.random.default_rng(seed)
    place_mm = rng.choice(proposals.scar_places_mm(problem.prior, 12))
    return proposals.with_scar_at(problem.prior, drawn(problem.prior, rhythm, rng), place_mm)


@pytest.mark.parametrize("seed, rhythm", [(0, "sinus"), (1, "lbbb"), (2, "rbbb"), (3, "paced")])
def test_arrival_times_equal_scipys_shortest_paths(problem, rhythm, seed):
    wave, wall = problem.model.simulate([scarred(problem, rhythm, seed)])[0], problem.model.wall
    fields, (along, across, _) = wave.fields[:, :, None].astype(float), problem.model.scalars(wave.parameters.values)
    on_fibre, aside, length, share = wall.paths.transpose(1, 0, 2)
    on_fibre = fields[kernel.TURN_COS] * on_fibre + fields[kernel.TURN_SIN] * aside
    muscle = fields[kernel.SLOWNESS] * np.sqrt((along * on_fibre) ** 2 + across**2 * (length**2 - on_fibre**2))
    crossing = (1 - share) * muscle + share * np.minimum(fields[kernel.FAST_LAYER_SLOWNESS] * length, muscle)
    graph = sparse.csr_array((crossing.ravel(), wall.targets.ravel(), kernel.LINKS * np.arange(len(crossing) + 1)))
    sites = np.flatnonzero(np.isfinite(wave.fields[kernel.START]))
    expected = np.min(dijkstra(graph, indices=sites) + fields[kernel.START, sites], axis=0)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(wave.times_ms[0], expected, rtol=1e-4)


def test_signals_equal_the_transfer_matrix_applied_to_every_action_potential(problem, heart, body_field, leads):
    settings, parameters = Settings().forward, scarred(problem, "sinus", 1)
    plain = "helix", "anisotropy", "strength", "plateau", "geometry"
    parameters = parameters.changed(**{name: 0 * parameters.values[name] for name in plain})
    model = EikonalModel(problem.prior, leads, settings, 1.0)
    wave, time_ms, shape = model.simulate([parameters])[0], np.arange(SAMPLES)[:, None], parameters.values["shape"]
    potential = rise(time_ms - wave.times_ms[0], shape) - fall(time_ms - wave.times_ms[1], shape)
    transfer_mv = grid_transfer_mv(heart, body_field.potentials, settings, wave.fields[kernel.SHARE])
    dip = wave.fields[kernel.NOTCH] * notch(time_ms - wave.times_ms[0], shape)
    expected = (wave.fields[kernel.AMPLITUDE] * potential - dip) @ transfer_mv
    assert wave.fields[kernel.SHARE].min() < 0.2
    found_mv = model.signals_mv(wave, model.responses(SAMPLES))
    assert np.linalg.norm(found_mv - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("rhythm", ["sinus", "paced"])
def test_derivatives_match_finite_differences(problem, rhythm, rng):
    parameters = scarred(problem, rhythm, 2)
    # The derivatives are exact only to first order in the plateau's departures.
    trial = problem.attempt(parameters.changed(plateau=0 * parameters.values["plateau"]))
    jacobian, gaussian = problem.jacobian(trial), trial.gaussian

    def residual(step):
        return problem.attempt(
            Parameters(trial.wave.parameters.hypothesis, gaussian.values(trial.standardised + step))
        ).residual

    for name, place in gaussian.slices.items():
        step = np.zeros(len(gaussian.mean))
        step[place] = 0.005 * rng.normal(size=place.stop - place.start)
        expected = (residual(-step) - residual(step)) / 2
        # Paths switch within any finite step, most of all at the edge of a scar or an onset site.
        limit = 0.25 if name in ("scars", "stimulus", "reach") else 0.08
        assert np.linalg.norm(jacobian @ step - expected) < limit * np.linalg.norm(expected), name


@pytest.mark.parametrize("rhythm", ["sinus", "paced"])
def test_a_gpu_gives_the_same_derivatives_and_the_same_step(problem, problem_on, gpu, rhythm):
    parameters, on_gpu = scarred(problem, rhythm, 2), problem_on(gpu)
    here, there = problem.jacobian(problem.attempt(parameters)), gpu.get(on_gpu.jacobian(on_gpu.attempt(parameters)))
    assert np.all(np.linalg.norm(there - here, axis=0) <= 0.01 * np.linalg.norm(here, axis=0) + 1e-4)
    one, other = (refine_together([own, own], [parameters] * 2, 1)[1] for own in (problem, on_gpu))
    assert other.evidence_cost == pytest.approx(one.evidence_cost, rel=1e-3)
    np.testing.assert_allclose(other.root, one.root, atol=0.01)


@pytest.mark.parametrize("step_ms", [0.5, 2])
def test_tabulated_potentials_equal_their_formula(problem, rng, step_ms):
    shape = problem.prior.typical(Hypothesis("sinus")).values["shape"]
    activation_ms, recovery_ms, depth = rng.uniform([-5, 200, 0], [150, 900, 0.3], (50, 3)).T
    since_ms = step_ms * np.arange(400)[:, None] - activation_ms
    to_fall_ms = recovery_ms - repolarised_ms(shape, 0.5) - activation_ms
    expected = (rise(since_ms, shape) - depth * notch(since_ms, shape)) * (1 - fall(since_ms - to_fall_ms, shape))
    found = potentials(activation_ms, recovery_ms, depth, shape, step_ms, 400)
    np.testing.assert_allclose(found.T, expected, atol=0.02 * step_ms)


def test_a_bundle_branch_block_delays_its_own_ventricle(problem, heart, rng):
    in_rv = heart.grid.segment > 17

    def rv_lag_ms(rhythm):
        waves = problem.model.simulate([drawn(problem.prior, rhythm, rng) for _ in range(10)])
        return np.mean([wave.times_ms[0, in_rv].mean() - wave.times_ms[0, ~in_rv].mean() for wave in waves])

    assert rv_lag_ms("lbbb") < -10
    assert rv_lag_ms("rbbb") > 10


def test_a_scar_keeps_to_the_depths_that_it_is_given(problem, heart):
    anchor = scar.anchor_near(heart, problem.model.wall, heart.grid.points_mm[heart.grid.segment == 11].mean(axis=0))
    values = scar.PRIOR[:, 0].copy()
    values[[scar.INNER, scar.OUTER]] = 0.25, 0.75
    nodes, within_mm = scar.outline(heart, problem.model.wall, anchor, values[None])
    depth = heart.grid.wall.depth[nodes[within_mm[0] > 0]]
    assert len(depth) > 50
    assert 0.25 < depth.min() < depth.max() < 0.75


def test_the_prior_draws_scars_of_every_size_mostly_in_the_arteries_territories(problem, heart, rng):
    inside = draw_infarcts(heart, problem.model.wall, 600, rng).inside(heart, problem.model.wall)
    in_lv, segment = heart.grid.segment <= 17, heart.grid.segment
    shares = inside @ (in_lv * heart.grid.volume_ml) / heart.grid.volume_ml[in_lv].sum()
    assert 0.03 <= shares.min() < 0.05
    assert 0.35 < shares.max() <= 0.4
    assert inside[:, segment == 13].mean() > 1.5 * inside[:, segment == 1].mean()
    assert 0.01 < inside[:, ~in_lv].mean() < inside[:, in_lv].mean()


def test_two_beats_fitted_together_have_the_posterior_of_their_stacked_linear_problem(problem):
    first = scarred(problem, "sinus", 3)
    second = proposals.with_scars_of(drawn(problem.prior, "paced", np.random.default_rng(4)), first)
    second = second.changed(**{name: first.values[name] for name in (*TISSUE, "geometry")})
    trials = [problem.attempt(own) for own in (first, second)]
    names = [
        [
            (name, index, 0 if name in (*TISSUE, "geometry") else beat)
            for name, own in trial.gaussian.slices.items()
            for index in range(own.stop - own.start)
        ]
        for beat, trial in enumerate(trials)
    ]
    columns = {name: column for column, name in enumerate(dict.fromkeys(names[0] + names[1]))}
    choices = [np.eye(len(columns))[[columns[name] for name in own]] for own in names]
    stacked = np.vstack([np.sqrt(t.precision)[:, None] * problem.jacobian(t) @ c for t, c in zip(trials, choices)])
    covariance = np.linalg.inv(stacked.T @ stacked + np.eye(len(columns)))
    fits = refine_together([problem, problem], [first, second], 1, hold_scars=True)
    for fit, choice in zip(fits, choices):
        np.testing.assert_allclose(fit.root @ fit.root.T, choice @ covariance @ choice.T, atol=0.02)
    for name in TISSUE:
        np.testing.assert_allclose(fits[0].parameters.values[name], fits[1].parameters.values[name])


def test_the_distance_inside_a_known_scar_is_that_of_a_ball(rng):
    points_mm, probes_mm = rng.uniform(-20, 20, (30_000, 3)), rng.uniform(-11, 11, (200, 3))
    found_mm = inside_mm(KnownScar(points_mm, np.linalg.norm(points_mm, axis=1) < 12), probes_mm)
    assert np.abs(found_mm - (12 - np.linalg.norm(probes_mm, axis=1))).mean() < 0.5


def test_electrograms_that_are_gentle_over_one_patch_put_the_scar_there(problem, heart, rng):
    grid = heart.grid
    electrodes_mm = farthest_points(grid.points_mm[grid.wall.to_epicardium_mm < 1], 80)
    centre_mm = grid.points_mm[grid.segment == 11].mean(axis=0)
    usual = rng.lognormal(0, 0.25, 80)
    gentle = usual * np.where(np.linalg.norm(electrodes_mm - centre_mm, axis=1) < 27, 0.2, 1)
    healthy, found = (survey_by_steepness(heart, problem.model.wall, electrodes_mm, own) for own in (usual, gentle))
    assert healthy.log_odds < 0 < found.log_odds - 3
    chance = found.infarcts.inside(heart, problem.model.wall).mean(axis=0)
    assert np.linalg.norm(np.average(grid.points_mm, axis=0, weights=chance) - centre_mm) < 10


@pytest.mark.parametrize("columns", [1, 4, 7])
def test_binned_products_equal_their_definition(rng, columns):
    bin_of, kernel_ = rng.integers(2, 9, 300), rng.normal(size=(5, 12))
    left, right = (rng.normal(size=(300, width)).astype(np.float32) for width in (32, columns))
    expected = np.einsum("tn,np,nl->tpl", kernel_[:, bin_of], right, left)
    np.testing.assert_allclose(binned_products(bin_of, left, right, kernel_), expected, atol=1e-3)
