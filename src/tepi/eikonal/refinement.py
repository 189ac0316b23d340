"""Descent to a peak of the posterior by damped Gauss-Newton steps, and the Gaussian that fits the peak."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tepi.arrays import Array
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem, Trial

LARGEST_STEP_SD = 1.5
LEAST_DAMPING = 2.0
MOST_DAMPING = 300.0
STEPS_PER_JACOBIAN = 2
TRIES = 3
# In randomised-prior iterations, the prior's mean has this correlation with the last, and a step may raise the cost
# by this much.
PRIOR_MEAN_CORRELATION = 0.8
RANDOMISED_SLACK = 12.0


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    cost: float
    model_error: float
    hessian: Array
    """Of the cost, by the standardised values."""
    evidence_cost: float
    """The negative log of the whole peak's probability, by Laplace's method."""
    visited: list[Parameters]
    """Other parameters of this peak that fit the recording."""

    @property
    def scar_count(self) -> int:
        return len(self.parameters.hypothesis.scars)


def refine(
    problem: Problem, parameters: Parameters, rng: np.random.Generator, randomised: int = 0, settling: int = 4
) -> Fit:
    """Descend by `randomised` iterations with a randomised prior, and then by `settling` ones with the true prior.

    Shortest paths make the cost rough, and plain descent stops in its first dimple. A prior mean that follows a random
    walk carries the parameters along whatever the recording leaves undecided.
    """
    prior = problem.prior
    visited = []
    trial = problem.attempt(prior.reanchored(parameters))
    damping = 10.0
    pull = rng.normal(size=len(trial.standardised))
    for iteration in range(randomised + settling):
        randomising = iteration < randomised
        noise = rng.normal(size=len(pull))
        if randomising:
            pull = PRIOR_MEAN_CORRELATION * pull + np.sqrt(1 - PRIOR_MEAN_CORRELATION**2) * noise
            slack = RANDOMISED_SLACK
        else:
            pull = np.zeros_like(pull)
            slack = 0.0
        jacobian = problem.jacobian(trial)
        weighted = jacobian * np.sqrt(trial.precision).astype(np.float32)[:, None]
        hessian = (weighted.T @ weighted) + np.diag(trial.gaussian.cost(trial.standardised)[1])
        for _ in range(STEPS_PER_JACOBIAN):
            moved, damping = _step(problem, trial, jacobian, hessian, pull, damping, slack)
            if moved is None:
                break
            trial = moved
        if randomising and 4 * iteration >= randomised:
            visited.append(trial.wave.parameters)
    parameters = trial.wave.parameters
    evidence_cost = trial.cost + np.linalg.slogdet(hessian)[1] / 2 - prior.log_share(parameters.hypothesis)
    return Fit(parameters, trial.cost, trial.model_error, hessian, evidence_cost, visited)


def _step(
    problem: Problem, trial: Trial, jacobian: Array, hessian: Array, pull: Array, damping: float, slack: float
) -> tuple[Trial | None, float]:
    downhill = (trial.precision * trial.residual).astype(np.float32) @ jacobian
    downhill = downhill + pull - trial.gaussian.cost(trial.standardised)[1] * trial.standardised
    for _ in range(TRIES):
        factor = linalg.cho_factor(hessian + damping * np.eye(len(hessian)), check_finite=False)
        step = linalg.cho_solve(factor, downhill, check_finite=False)
        step *= min(1, LARGEST_STEP_SD / np.abs(step).max())
        parameters = Parameters(trial.wave.parameters.hypothesis, trial.gaussian.values(trial.standardised + step))
        moved = problem.attempt(problem.prior.reanchored(parameters))
        gain = trial.cost - moved.cost + pull @ step
        if gain > -slack:
            return moved, max(damping * (0.4 if gain > 0.25 * step @ downhill else 1), LEAST_DAMPING)
        damping = min(5 * damping, MOST_DAMPING)
    return None, damping
