"""The Aliev-Panfilov model on a cloud, in model time units:

du/dt = C u + k u (u − a)(1 − u) − u v + s (1 − u)
dv/dt = −e (v + k u (u − a − 1))
"""

import numpy as np
from scipy import sparse

from tepi.arrays import Array
from tepi.compute.reaction_diffusion import HIGHEST, advance_potentials
from tepi.settings import ModelSettings

LONGEST_SUBSTEP_MS = 0.25
HIGHEST_RECOVERY = 3.0


class AlievPanfilov:
    """One beat. The members of an ensemble share the recovery variable v, which follows the estimate."""

    def __init__(
        self, coupling: sparse.csr_array, stimulus_start_ms: Array, step_ms: float, settings: ModelSettings
    ) -> None:
        self.settings, self.step_ms, self.stimulus_start_ms = settings, step_ms, stimulus_start_ms
        self.recovery, self.time_ms = np.zeros(coupling.shape[0]), 0.0
        self._outflow = coupling.sum(axis=1)
        k, a = settings.k, settings.a
        stiffness = 2 * self._outflow.max() + k * (3 * HIGHEST**2 - 2 * (1 + a) * HIGHEST + a)
        stiffness += HIGHEST_RECOVERY + settings.stimulus_amplitude
        self._substeps = int(np.ceil(step_ms / min(LONGEST_SUBSTEP_MS, 2 * settings.time_unit_ms / stiffness)))
        self._substep = step_ms / settings.time_unit_ms / self._substeps
        counts = np.diff(coupling.indptr)
        self._starts = np.concatenate([[0], np.cumsum(-(-counts // 4) * 4)])
        slots = np.arange(coupling.nnz) + np.repeat(self._starts[:-1] - coupling.indptr[:-1], counts)
        self._neighbours, self._coupling = np.zeros(self._starts[-1], np.uint32), np.zeros(self._starts[-1])
        self._neighbours[slots], self._coupling[slots] = coupling.indices, self._substep * coupling.data

    def advance(self, members: Array) -> None:
        """Move points × members on by one step, in place."""
        k, a, dt = self.settings.k, self.settings.a, self._substep
        since_ms = self.time_ms - self.stimulus_start_ms
        on_ms = np.diff(np.clip([since_ms, since_ms + self.step_ms], 0, self.settings.stimulus_ms), axis=0)[0]
        stimulus = self.settings.stimulus_amplitude * on_ms / self.step_ms
        coefficients = np.empty((len(members), 3), members.dtype)
        coefficients[:, 0] = dt * stimulus
        coefficients[:, 1] = 1 - dt * (self._outflow + k * a + self.recovery + stimulus)
        coefficients[:, 2] = dt * k * (1 + a)
        coupling = self._coupling.astype(members.dtype)
        advance_potentials(members, self._starts, self._neighbours, coupling, coefficients, -dt * k, self._substeps)

    def commit(self, potential: Array) -> None:
        """End the step with this estimate of the potential."""
        target = -self.settings.k * potential * (potential - self.settings.a - 1)
        self.recovery += (target - self.recovery) * -np.expm1(-self.settings.e * self._substep * self._substeps)
        self.time_ms += self.step_ms

    def run(self, steps: int) -> Array:
        """The beat with no data, as time × points, starting from rest."""
        potentials = np.zeros((steps, len(self.recovery)), np.float32)
        state = potentials[:1].T.copy()
        for step in range(1, steps):
            self.advance(state)
            self.commit(state[:, 0])
            potentials[step] = state[:, 0]
        return potentials
