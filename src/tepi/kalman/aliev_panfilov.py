"""The Aliev-Panfilov model on a cloud, in model time units:

du/dt = C u + k u (u − a)(1 − u) − u v + s (1 − u)
dv/dt = −e (v + k u (u − a − 1))
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tepi.arrays import Array
from tepi.kalman import gpu_kernels, kernels
from tepi.kalman.kernels import HIGHEST
from tepi.parallel.device import CPU, Device
from tepi.parallel.gpu import Gpu

LONGEST_SUBSTEP_MS = 0.25
HIGHEST_RECOVERY = 3.0


@dataclass(frozen=True)
class Kinetics:
    """The settings of the same names. `a` and `e` may differ from point to point."""

    k: float
    a: Array | float
    e: Array | float
    time_unit_ms: float
    stimulus_amplitude: float
    stimulus_ms: float


class AlievPanfilov:
    """One beat. The members of an ensemble share the recovery variable v, which follows the estimate."""

    def __init__(
        self,
        coupling: sparse.csr_array,
        stimulus_start_ms: Array,
        step_ms: float,
        kinetics: Kinetics,
        device: Device = CPU,
    ) -> None:
        self.kinetics = kinetics
        self.step_ms = step_ms
        self._device = device
        k = kinetics.k
        a = np.min(kinetics.a)
        outflow = coupling.sum(axis=1)
        counts = np.diff(coupling.indptr)
        stiffness = 2 * outflow.max() + k * (3 * HIGHEST**2 - 2 * (1 + a) * HIGHEST + a)
        stiffness += HIGHEST_RECOVERY + kinetics.stimulus_amplitude
        self._substeps = int(np.ceil(step_ms / min(LONGEST_SUBSTEP_MS, 2 * kinetics.time_unit_ms / stiffness)))
        self._substep = step_ms / kinetics.time_unit_ms / self._substeps
        # The kernel takes a point's neighbours four at a time.
        starts = np.concatenate([[0], np.cumsum((counts + 3) // 4 * 4)])
        slots = np.arange(coupling.nnz) + np.repeat(starts[:-1] - coupling.indptr[:-1], counts)
        neighbours = np.zeros(starts[-1], np.uint32)
        strengths = np.zeros(starts[-1])
        neighbours[slots] = coupling.indices
        strengths[slots] = self._substep * coupling.data
        self._links = device.put(starts, np.int64), device.put(neighbours), device.put(strengths)
        self._outflow = device.put(outflow)
        self._stimulus_start_ms = device.put(stimulus_start_ms)
        self._catching_up = device.put(-np.expm1(-np.asarray(kinetics.e) * step_ms / kinetics.time_unit_ms))
        self._owners = device.put(np.repeat(np.arange(len(outflow)), np.diff(starts)))
        self._threshold = device.put(kinetics.a, float)
        self._conductivity = device.xp.ones(len(outflow))
        self.recovery = device.xp.zeros(len(outflow))
        """The recovery variable v."""

    def set_tissue(self, name: str, values: Array) -> None:
        """`excitability` is the threshold a, and `conductivity` a factor on each point's coupling."""
        if name == "excitability":
            self._threshold = values.astype(float)
        else:
            self._conductivity = values.astype(float)

    def advance(self, members: Array, step: int, varied: tuple[str, Array] | None = None) -> Array:
        """Move points × members on to this step from the one before, in place.

        `varied` names a property of the tissue, and gives each member's difference in it at each point.
        """
        xp = self._device.xp
        kinetics = self.kinetics
        dt = self._substep
        a = self._threshold
        since_ms = step * self.step_ms - self._stimulus_start_ms
        on_ms = since_ms.clip(0, kinetics.stimulus_ms) - (since_ms - self.step_ms).clip(0, kinetics.stimulus_ms)
        stimulus = kinetics.stimulus_amplitude * on_ms / self.step_ms
        coefficients = xp.empty((len(members), 3), members.dtype)
        coefficients[:, 0] = dt * stimulus
        coefficients[:, 1] = 1 - dt * (self._conductivity * self._outflow + kinetics.k * a + self.recovery + stimulus)
        coefficients[:, 2] = dt * kinetics.k * (1 + a)
        links = *self._links[:2], (self._links[2] * self._conductivity[self._owners]).astype(members.dtype)
        changes = varied[1] if varied else None
        gains = (dt * kinetics.k, 0.0)
        if varied and varied[0] == "conductivity":
            changes = (varied[1] / self._conductivity[:, None]).astype(members.dtype)
            gains = (0.0, 1.0)
        arguments = members, links, coefficients, -dt * kinetics.k, self._substeps, changes, gains
        if isinstance(self._device, Gpu):
            gpu_kernels.advance_potentials(self._device, *arguments)
        else:
            kernels.advance_potentials(*arguments)
        return members

    def commit(self, potential: Array) -> None:
        """End the step with this estimate of the potential."""
        target = -self.kinetics.k * potential * (potential - self._threshold - 1)
        self.recovery += (target - self.recovery) * self._catching_up

    def run(self, steps: int) -> Array:
        """Return the beat with no data, as time × points on the host, starting from rest."""
        potentials = self._device.xp.zeros((steps, len(self.recovery)), np.float32)
        state = potentials[:1].T.copy()
        for step in range(1, steps):
            self.commit(self.advance(state, step)[:, 0])
            potentials[step] = state[:, 0]
        return self._device.get(potentials)
