"""Joint draws of activation, recovery and scar on the cloud, from the peaks that the search found."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal import proposals, scar
from tepi.eikonal.action_potential import potentials, repolarised_ms
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.kernels import AMPLITUDE, RECOVERY, SHARE, SHORTEST_PLATEAU_MS
from tepi.eikonal.model import EikonalModel, Wave
from tepi.eikonal.posterior import Draws
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit

DEAD_BELOW_SHARE, LIVING_SHARE = 0.2, 0.6
DRAWS_FOR_POTENTIAL = 32


def mixed_draws(
    problem: Problem,
    fits: list[Fit],
    families: list[Infarcts | None],
    counts: Array,
    cells: sparse.csr_array,
    seed: int,
) -> Draws:
    """Make this many draws near each fit, and return them in random order. `cells` are the cell means.

    Beats that were fitted together get the same scars, draw for draw.
    """
    rng = np.random.default_rng([seed, 1])
    parts = [draws_near(problem, *own, cells, rng) for own in zip(fits, families, counts)]
    return Draws.joined(parts, rng.permutation(counts.sum()))


def family_member(family: Infarcts, draw: int, count: int) -> int:
    """Spread so many draws evenly over a family."""
    return (2 * draw + 1) * len(family) // (2 * count)


def draws_near(
    problem: Problem, fit: Fit, family: Infarcts | None, count: int, cells: sparse.csr_array, rng: np.random.Generator
) -> Draws:
    """The scars are the family's, if the fit stands for one.

    Times are linear in the values: far from the peak, the full model would no longer fit the recording.
    """
    parameters, root, constants = fit.parameters, fit.root, CONSTANTS.spread
    model = problem.model
    trial = problem.attempt(parameters)
    wave, gaussian, slices = trial.wave, trial.gaussian, trial.gaussian.slices
    normal = root @ rng.normal(size=(root.shape[1], count))
    # Widening is for what the recording decides, and must not carry a value beyond its prior.
    spread = np.linalg.norm(root, axis=1, keepdims=True)

    def changes(widening: float) -> Array:
        return (normal * np.clip(1 / spread, 1, widening) * gaussian.sd[:, None]).astype(np.float32)

    steps = changes(constants.widening)
    timed = slices["scars"].stop
    delay_ms = problem.arrival_tangents(trial)[:, :timed] @ steps[:timed]
    later_ms = model.wall.recovery_basis @ steps[slices["recovery"]]
    later_ms += model.lateness_ms(wave)[:, None] * steps[slices["coupling"]]
    living, time_ms, recovery_ms = _living_times(wave, cells)
    delay_ms *= (time_ms == wave.times_ms[0])[:, None]
    later_ms += parameters.values["coupling"] * delay_ms
    inside_mm = np.full((count, len(time_ms)), scar.NEGLIGIBLE_MM, np.float32)
    share = np.ones_like(inside_mm)
    scar_steps = changes(constants.scar_widening)[slices["scars"]]
    scar_steps[scar.RADIUS :: len(scar.PRIOR)] += (
        rng.normal(constants.log_volume_error, constants.log_volume_sd, count) / 2
    )
    for draw, step in enumerate(scar_steps.T):
        drawn = parameters.changed(scars=parameters.values["scars"] + step)
        if family:
            drawn = proposals.with_infarct(parameters, family, family_member(family, draw, count))
        if tissue := parameters.hypothesis.tissue:
            # A free outline shares the error of a scar's size.
            radius_mm = proposals.USUAL_RADIUS * model.heart.frame.length_mm
            grown_mm = radius_mm * rng.normal(0, constants.log_volume_sd) / 2
            drawn = proposals.with_tissue(drawn, replace(tissue, inside_mm=tissue.inside_mm + grown_mm))
        for effect in model.scar_effects(drawn):
            inside_mm[draw, effect.nodes] = np.maximum(inside_mm[draw, effect.nodes], effect.inside_mm[0])
            share[draw, effect.nodes] *= 1 + effect.share[0]
    dead = share @ cells.T < DEAD_BELOW_SHARE
    if parameters.hypothesis.rhythm == "paced":
        origin_mm = model.nodes_mm[wave.times_ms[0].argmin()] + steps[slices["stimulus"]].T
    else:
        origin_mm = model.nodes_mm[(time_ms[:, None] + delay_ms).argmin(axis=0)]
    return Draws(
        activation_ms=living @ time_ms + (living @ delay_ms).T,
        recovery_ms=(living @ (recovery_ms[:, None] + later_ms)).T,
        height=~dead * np.minimum(living @ wave.fields[AMPLITUDE], 1),
        scar=(np.clip(inside_mm, -2, 2) @ cells.T > 0) | dead,
        dead=dead,
        electrode_activation_ms=(problem.local.operator @ (wave.times_ms[0][:, None] + delay_ms)).T,
        origin_mm=origin_mm,
    )


def beat_on_cloud(model: EikonalModel, wave: Wave, cells: sparse.csr_array) -> Draws:
    """Return one simulated beat as a single draw. Its scar is given node by node."""
    living, time_ms, recovery_ms = _living_times(wave, cells)
    dead = cells @ wave.fields[SHARE] < DEAD_BELOW_SHARE
    inside_mm = cast(Array, model.prior.given_inside_mm(wave.parameters.hypothesis))
    return Draws(
        activation_ms=living @ time_ms,
        recovery_ms=living @ recovery_ms,
        height=~dead * np.minimum(living @ wave.fields[AMPLITUDE], 1),
        scar=(cells @ np.clip(inside_mm, -2, 2) > 0) | dead,
        dead=dead,
        electrode_activation_ms=np.zeros(0),
        origin_mm=model.nodes_mm[time_ms.argmin()],
    )


def _living_times(wave: Wave, cells: sparse.csr_array) -> tuple[sparse.csr_array, Array, Array]:
    """Return the cell means over living tissue, and the nodes' times of activation and of half repolarisation."""
    values, living = wave.parameters.values, cells * (wave.fields[SHARE] + 1e-3) ** 2
    # What creeps into a dense scar long after the rest of the wall has activated is no part of the beat.
    time_ms = np.minimum(wave.times_ms[0], wave.times_ms[0, wave.fields[SHARE] > LIVING_SHARE].max()).astype(float)
    recovery_ms = np.maximum(wave.fields[RECOVERY] + values["coupling"] * time_ms, time_ms + SHORTEST_PLATEAU_MS)
    return living / living.sum(axis=1)[:, None], time_ms, recovery_ms + repolarised_ms(values["shape"], 0.5)


def mean_potential(draws: Draws, step_ms: float, samples: int, shape: Array, notch_depth: Array) -> tuple[Array, Array]:
    """Return the mean and variance of the action potential, as time × points."""
    total, squares = np.zeros((2, len(notch_depth), samples), np.float32)
    for draw in range(DRAWS_FOR_POTENTIAL):
        potential = potentials(draws.activation_ms[draw], draws.recovery_ms[draw], notch_depth, shape, step_ms, samples)
        potential *= draws.height[draw, :, None].astype(np.float32)
        total += potential
        squares += np.square(potential, out=potential)
    mean = np.ascontiguousarray(total.T) / DRAWS_FOR_POTENTIAL
    return mean, np.maximum(np.ascontiguousarray(squares.T) / DRAWS_FOR_POTENTIAL - mean**2, 0)


def cell_means(heart: Heart) -> sparse.csr_array:
    """Return the matrix, cloud × nodes, that averages over the nodes nearest to each point and its own nearest node."""
    cloud_mm, nodes_mm, volume_ml = heart.cloud.points_mm, heart.grid.points_mm, heart.grid.volume_ml
    owner = KDTree(cloud_mm).query(nodes_mm)[1]
    own = KDTree(nodes_mm).query(cloud_mm)[1]
    rows = np.r_[owner, np.arange(len(own))]
    columns = np.r_[np.arange(len(owner)), own]
    cells = sparse.csr_array((np.r_[volume_ml, 0.1 * volume_ml[own]] + 1e-9, (rows, columns)))
    return sparse.csr_array(cells / cells.sum(axis=1)[:, None])
