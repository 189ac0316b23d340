"""Fit the shape of the likelihood's error on the body, to the residuals of healthy beats."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from calibration.hearts import coarse_problem, modelled_mv
from tepi.eikonal.channels import Channels
from tepi.eikonal.constants import BodyErrors
from tepi.eikonal.likelihood import Likelihood
from tepi.eikonal.rhythms import fit_rhythms
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat

POWERS = {"in_qrs": 0.05, "throughout_qrs": 0.025, "after_qrs": 0.025, "floor": 2.5e-4, "leak": 0.05}
START = POWERS | {"flatter": 0.5, "even": 0.05}
# Of the way from the start, on a log scale. At the whole way, 11 of 87 sinus maps were misnamed, against 4.
SHARE = 0.5
DRAWS, LEAST_ERROR = 3, 0.01


@dataclass(frozen=True)
class Residuals:
    beat: Beat
    """With the model's signals. An error that was shaped by the recording's own would fit its residual for nothing."""
    channels: list[Channels]
    draws: np.ndarray
    """Channels × samples × draws from the posterior. The peak's residual alone would be too small."""

    def judged(self, shape):
        """Return the mean negative log-likelihood, and log α."""
        likelihood = Likelihood(self.beat, self.channels, LEAST_ERROR, BodyErrors(**shape))
        found = [likelihood.judge(own) for own in np.moveaxis(likelihood.rotation @ self.draws, 2, 0)]
        return np.mean([(cost, np.log(error)) for cost, _, error in found], axis=0)


def residuals_of(sample):
    recorded = sample.recorded()
    problem, rng = coarse_problem(recorded), np.random.default_rng(0)
    fit, likelihood = fit_rhythms(problem, ["sinus"], Backend())[0].settled, problem.likelihood
    trial = problem.attempt(fit.parameters)
    rotated = trial.residual[:, None] + problem.jacobian(trial) @ fit.root @ rng.normal(size=(len(fit.root), DRAWS))
    by_channel = rotated[: likelihood.recorded.size].reshape(len(likelihood.rotation), -1, DRAWS)
    beat = replace(recorded.beat, signals_mv=modelled_mv(recorded, problem, fit.parameters))
    return Residuals(beat, problem.channels, np.linalg.solve(likelihood.rotation, by_channel).astype(np.float32))


def fitted_shape(residuals, weights):
    """Only α² times the shape is determined, so the shape is scaled to leave α as it was."""

    def shape_at(changes):
        return {name: value * np.exp(change) for (name, value), change in zip(START.items(), [0, *changes])}

    def judged(shape):
        return np.average([own.judged(shape) for own in residuals], 0, weights)

    options = {"eps": 0.03, "maxiter": 12}
    best = minimize(lambda own: judged(shape_at(own))[0], np.zeros(len(START) - 1), method="L-BFGS-B", options=options)
    shape = shape_at(SHARE * best.x)
    scale = np.exp(2 * (judged(shape)[1] - judged(START)[1]))
    return {name: float(f"{value * (scale if name in POWERS else 1):.2g}") for name, value in shape.items()}
