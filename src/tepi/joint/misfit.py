"""What one recording says of a wall, under the default estimator's error model.

The heart's other values are not held at their fit. To first order they add J Jᵀ to the error's covariance, where J is
their Jacobian, and the residuals are whitened by that sum.
"""

import numpy as np
from scipy import linalg

from tepi.arrays import Array
from tepi.eikonal.kernels import SHARE
from tepi.eikonal.model import Wave
from tepi.eikonal.prior import Parameters, TissueMap
from tepi.eikonal.problem import Problem
from tepi.eikonal.proposals import with_tissue
from tepi.eikonal.steepness import SteepnessModel
from tepi.eikonal.verdict import assumption_doubt, discount
from tepi.estimators import Recorded
from tepi.signals.local_activation import local_activation


class Misfit:
    def __init__(self, problem: Problem, recorded: Recorded, fitted: Parameters, doubt: float) -> None:
        self._problem, self._fitted = problem, fitted
        trial, assumed, beat = problem.attempt(fitted), recorded.lead_field.assumed, recorded.beat
        self._sources = trial.wave.sources
        self._weights = np.sqrt(trial.precision)
        jacobian = self._weights[:, None] * problem.device.get(problem.jacobian(trial))
        self._at_prior_mean = jacobian @ trial.standardised
        self._patterns, sizes, _ = linalg.svd(jacobian, full_matrices=False)
        self._excused = 1 - (1 + sizes**2) ** -0.5
        self._tempering = discount(doubt, problem, assumed)
        self._assumption_doubt = assumption_doubt(problem, assumed)
        self._steepness = None
        if beat.used_on_heart.any():
            electrodes_mm = recorded.lead_field.electrodes_mm[beat.leads[~beat.withheld & beat.on_heart]]
            self._steepness = SteepnessModel(recorded.heart, electrodes_mm, local_activation(beat)[1])
            self._floor = np.sum(self._by_steepness(self._steepness, trial.wave) ** 2, axis=0).argmin()

    def __call__(self, tissues: list[TissueMap]) -> Array:
        """Run a whole beat in each wall, and return the whitened residuals × walls."""
        problem = self._problem
        beats = [with_tissue(self._fitted, tissue) for tissue in tissues]
        waves = problem.model.simulate(beats, self._sources)
        missed = np.array([problem.missed_by(wave)[1] for wave in waves]) * self._weights + self._at_prior_mean
        missed -= (missed @ self._patterns * self._excused) @ self._patterns.T
        missed /= np.sqrt(self._tempering)
        if self._steepness is None:
            return missed.T
        gentle = np.array([self._by_steepness(self._steepness, wave)[:, self._floor] for wave in waves])
        return np.hstack([missed, gentle / np.sqrt(self._assumption_doubt)]).T

    @staticmethod
    def _by_steepness(model: SteepnessModel, wave: Wave) -> Array:
        nodes = np.flatnonzero(wave.fields[SHARE] < 1)
        return model.residuals(nodes, 1 - wave.fields[SHARE, nodes])
