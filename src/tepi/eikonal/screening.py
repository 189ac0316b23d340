"""Cheap ways to tell which of many candidates deserve refinement. Each costs one beat."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from tepi.arrays import Array, unit
from tepi.eikonal.action_potential import BIN_COUNT, rise
from tepi.eikonal.model import Sources, Wave
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem, Trial
from tepi.eikonal.refinement import LARGEST_STEP_SD

BATCH = 16
STRENGTHS = 0.05, 1.5
LOG_STRETCHES = 0.1 * np.arange(-3, 4)


def best_by_qrs(problem: Problem, candidates: list[Parameters], count: int) -> list[Parameters]:
    """Return the candidates whose QRS best matches the recording, each with the speed and gain that suit it."""
    model, likelihood, onset_ms = problem.model, problem.likelihood, problem.prior.timing.qrs_onset_ms
    in_qrs = likelihood.centres_ms < problem.prior.timing.qrs_end_ms + 20
    stretches = np.exp(LOG_STRETCHES)
    # Weak channels tell beats apart best, so they are turned up.
    emphasis = (np.linalg.norm(likelihood.recorded[in_qrs], axis=0) + 1e-12) ** -0.4
    recorded = (likelihood.recorded[in_qrs] * emphasis).ravel()
    bins_ms = model.bins[0, 0] + model.bins[0, 1] * np.arange(BIN_COUNT) - onset_ms
    since_ms = model.step_ms * np.arange(problem.samples)[:, None] - onset_ms - stretches[:, None, None] * bins_ms
    responses = (likelihood.sampler[in_qrs] @ rise(since_ms, candidates[0].values["shape"])).astype(np.float32)
    mixing = (model.lead_mixing[0] * emphasis).astype(np.float32)

    def costed(wave: Wave) -> tuple[float, Parameters]:
        modelled = (responses @ (wave.binned[0] @ mixing)).reshape(len(stretches), -1)
        passing_ms = onset_ms + np.outer(stretches, problem.local.operator @ wave.times_ms[0] - onset_ms)
        mistimed = np.log1p(((problem.local.time_ms - passing_ms) / (4 * problem.local.sd_ms)) ** 2)
        match = unit(modelled) @ unit(recorded) - mistimed.sum(axis=1) / max(mistimed.shape[1], 1)
        best = match.argmax()
        values = {name: wave.parameters.values[name].copy() for name in ("slowness", "fast_layer")}
        for block in values.values():
            block[0] += LOG_STRETCHES[best]
        if wave.parameters.hypothesis.rhythm != "paced":
            values["stimulus"] = stretches[best] * wave.parameters.values["stimulus"]
        gain = np.log([np.linalg.norm(recorded) / np.linalg.norm(modelled[best])])
        return -match[best], wave.parameters.changed(gain=gain, **values)

    return _best(problem, candidates, model.sources(candidates[0].values), costed, count)


def best_jumps(problem: Problem, parent: Parameters, jumps: list[Parameters], count: int) -> list[Parameters]:
    """Return the jumps that would fit best once all values but the scars' had adjusted, linearly about the parent."""
    base = problem.attempt(parent)
    jacobian = problem.device.get(problem.jacobian(base))[:, _not_scars(base)]
    precision = base.precision.astype(np.float32)
    factor = linalg.cho_factor(jacobian.T @ (precision[:, None] * jacobian) + np.eye(len(jacobian.T)))

    def adjustment(residual: Array, standardised: Array | float) -> Array:
        return linalg.cho_solve(factor, (precision * residual) @ jacobian - standardised, check_finite=False).astype(
            np.float32
        )

    def costed(wave: Wave) -> tuple[float, Parameters]:
        trial = problem.judge(wave)
        step = np.zeros(len(trial.standardised))
        free = _not_scars(trial)
        residual = trial.residual
        if len(trial.wave.parameters.hypothesis.scars) > len(parent.hypothesis.scars):
            # A new scar is judged at the strength that suits it. At full strength, one that did nothing would win.
            effect = base.residual - residual
            unmimicked = precision * (effect - jacobian @ adjustment(effect, 0))
            wanted = (precision * effect) @ (
                base.residual - jacobian @ adjustment(base.residual, trial.standardised[free])
            )
            residual = base.residual - np.clip(wanted / (unmimicked @ effect + 1e-9), *STRENGTHS) * effect
        step[free] = change = adjustment(residual, trial.standardised[free])
        # Judged afresh: the parent discounts just the leads that it cannot explain, and a good jump can.
        cost = problem.misfit(residual - jacobian @ change)[0]
        cost += np.sum((trial.standardised + step) ** 2) / 2
        # The parent may have bent its fields far to mimic what the jump now supplies. Those can unbend at once.
        conduction = step[: trial.gaussian.slices["scars"].start]
        conduction *= min(1, LARGEST_STEP_SD / np.abs(conduction).max())
        return cost, Parameters(trial.wave.parameters.hypothesis, trial.gaussian.values(trial.standardised + step))

    return _best(problem, jumps, base.wave.sources, costed, count)


def _not_scars(trial: Trial) -> Array:
    return np.delete(np.arange(len(trial.standardised)), trial.gaussian.slices["scars"])


def _best(
    problem: Problem,
    candidates: list[Parameters],
    sources: Sources,
    costed: Callable[[Wave], tuple[float, Parameters]],
    count: int,
) -> list[Parameters]:
    batches = (candidates[start : start + BATCH] for start in range(0, len(candidates), BATCH))
    found = [costed(wave) for batch in batches for wave in problem.model.simulate(batch, sources)]
    return [parameters for _, parameters in sorted(found, key=lambda pair: pair[0])[:count]]
