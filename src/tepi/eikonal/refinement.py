"""Descent to a peak of the posterior by damped Gauss-Newton steps, and the Gaussian that fits the peak."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tepi.arrays import Array
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem, Trial

LARGEST_STEP_SD = 1.5
LEAST_DAMPING = 0.7
MOST_DAMPING = 300.0
STEPS_PER_JACOBIAN = 2
TRIES = 3


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    model_error: float
    hessian: Array
    """Of the cost, by the standardised values."""
    evidence_cost: float
    """The negative log of the whole peak's probability, by Laplace's method."""

    @property
    def scar_count(self) -> int:
        return len(self.parameters.hypothesis.scars)


def refine(problem: Problem, parameters: Parameters, iterations: int, hold_scars: bool = False) -> Fit:
    trial = problem.attempt(parameters if hold_scars else problem.prior.reanchored(parameters))
    damping = 10.0
    for _ in range(iterations):
        jacobian = problem.jacobian(trial)
        weighted = jacobian * np.sqrt(trial.precision).astype(np.float32)[:, None]
        hessian = weighted.T @ weighted + np.eye(len(trial.standardised))
        root = linalg.cholesky(hessian, check_finite=False)
        # Stronger sources would let smaller changes explain the recording, but narrow the peak by as much: its log
        # volume falls by the number of well-determined values for each unit of log strength.
        determined = len(hessian) - np.sum(linalg.lapack.dtrtri(root)[0] ** 2)
        pull = -determined * problem.log_scale_slopes(trial)
        for _ in range(STEPS_PER_JACOBIAN):
            moved, damping = _step(problem, trial, jacobian, hessian, pull, damping, hold_scars)
            if moved is None:
                break
            trial = moved
    parameters = trial.wave.parameters
    evidence_cost = trial.cost + np.log(np.diag(root)).sum() - problem.prior.log_share(parameters.hypothesis)
    return Fit(parameters, trial.model_error, hessian, float(evidence_cost))


def _step(
    problem: Problem, trial: Trial, jacobian: Array, hessian: Array, pull: Array, damping: float, hold_scars: bool
) -> tuple[Trial | None, float]:
    downhill = (trial.precision * trial.residual).astype(np.float32) @ jacobian + pull - trial.standardised
    held = np.zeros(len(hessian))
    held[trial.gaussian.slices["scars"]] = 1e12 if hold_scars else 0
    for _ in range(TRIES):
        factor = linalg.cho_factor(hessian + np.diag(damping + held), check_finite=False)
        step = linalg.cho_solve(factor, downhill, check_finite=False)
        step *= min(1, LARGEST_STEP_SD / np.abs(step).max())
        parameters = Parameters(trial.wave.parameters.hypothesis, trial.gaussian.values(trial.standardised + step))
        moved = problem.attempt(problem.prior.reanchored(parameters))
        gain = trial.cost - moved.cost + pull @ step
        if gain > 0:
            return moved, max(damping * (0.4 if gain > 0.25 * step @ downhill else 1), LEAST_DAMPING)
        damping = min(5 * damping, MOST_DAMPING)
    return None, damping
