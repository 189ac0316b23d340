"""The 2009 paper's dual estimator: a second sigma-point filter, for a property of the tissue at every point.

The property follows a random walk. Its sigma points are judged by the signals that they would give, running on from
the potential filter's estimate. One millisecond shows too little of a property, so they run over all the steps
since its last update.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.filtering.loop import SigmaPointFilter
from tepi.filtering.reduced_rank import ReducedRankFilter
from tepi.kalman.aliev_panfilov import AlievPanfilov
from tepi.kalman.full_rank import FullRankFilter

LONGEST_RUN_MS = 20.0
# The potentials between which tissue is rising or falling, and the share of the wall from which that matters.
CHANGING = (0.1, 0.85)
CHANGING_SHARE = 0.05
MISTIMING = 10.0
# Beyond these the model no longer conducts, or its explicit step is unstable.
BOUNDS = {"excitability": (0.05, 0.4), "conductivity": (0.1, 1.25)}


@dataclass(frozen=True)
class Schedule:
    every_steps: int
    misfit_threshold: float | None
    """Of one sample's relative error, above which the property is updated at once."""
    variance_per_step: float


class DualFilter:
    """To the filter loop, this is the potential filter."""

    def __init__(
        self, potential: SigmaPointFilter, name: str, start: Array, sd: float, basis: Array | None, schedule: Schedule
    ) -> None:
        """`basis` is for a reduced rank."""
        assert isinstance(potential.space.dynamics, AlievPanfilov)
        self.space = potential.space
        self._potential = potential
        self._model = potential.space.dynamics
        self._name = name
        self._schedule = schedule
        self._device = potential.space.backend.device
        # A smooth basis keeps only its share of a variance that is the same in every direction.
        self._gain = 1.0 if basis is None else len(basis) / basis.shape[1]
        space = replace(self.space, initial_variance=self._gain * sd**2, largest_variance=np.inf)
        self.tissue = FullRankFilter(space) if basis is None else ReducedRankFilter(space, basis, within_basis=True)
        self.tissue.mean = self._device.put(start, space.transfer.dtype)
        self._transfer = self._device.put(space.transfer)
        self._step = self._updated = self._anchored = 0
        self._anchor = [self.mean.copy(), self._model.recovery.copy()]
        self._model.set_tissue(name, self.tissue.mean)

    @property
    def mean(self) -> Array:
        return self._potential.mean

    @property
    def variance(self) -> Array:
        return self._potential.variance

    @property
    def state(self) -> list[Any]:
        anchor = [self._device.get(part) for part in self._anchor]
        return [self._potential.state, self.tissue.state, anchor, self._updated, self._anchored]

    @state.setter
    def state(self, saved: list[Any]) -> None:
        self._potential.state, self.tissue.state, anchor, self._updated, self._anchored = saved
        self._anchor = [self._device.put(part) for part in anchor]
        self._model.set_tissue(self._name, self.tissue.mean)

    def predict(self, step: int, process_variance: Array) -> None:
        if self._updated == step - 1 or (step - self._anchored) * self._model.step_ms > LONGEST_RUN_MS:
            self._anchor = [self.mean.copy(), self._model.recovery.copy()]
            self._anchored = step - 1
        self._step = step
        self._potential.predict(step, process_variance)

    def update(self, observed: Array, noise: Array) -> tuple[Array, Array]:
        innovation, root = self._potential.update(observed, noise)
        steps = self._step - self._updated
        schedule = self._schedule
        xp = self._device.xp
        due = steps >= schedule.every_steps
        if steps and not due and schedule.misfit_threshold is not None:
            # The noise is counted in, or every sample at rest would be a misfit.
            expected = schedule.misfit_threshold**2 * (observed @ observed) + noise.diagonal().sum()
            due = self.space.backend.communicator.broadcast(bool(innovation @ innovation > expected))
        if due:
            self.tissue.predict_random_walk(
                xp.full(len(self.mean), steps * self._gain * schedule.variance_per_step, observed.dtype)
            )
            self.tissue.update_through(self._signals_of, observed, self._noise_of_run(root))
            xp.clip(self.tissue.mean, *BOUNDS[self._name], out=self.tissue.mean)
            self._model.set_tissue(self._name, self.tissue.mean)
            self._updated = self._step
        return innovation, root

    def _noise_of_run(self, root: Array) -> Array:
        """Return what the potential filter cannot foresee, and the error of a generic beat's timing.

        Excitability shows on the plateau. Read from tissue that is rising or falling, it would follow every error
        of timing instead. Conductivity shows only while the wave spreads.
        """
        xp = self._device.xp
        before = self._anchor[0]
        if self._name == "excitability":
            shares = [((u > CHANGING[0]) & (u < CHANGING[1])).mean() for u in (before, self.mean)]
            unfit = xp.maximum(*shares) / CHANGING_SHARE
        else:
            unfit = CHANGING_SHARE / xp.maximum((self.mean - before).mean(), 0.05 * CHANGING_SHARE)
        mistimed = (MISTIMING * self._transfer @ (self.mean - before)) ** 2
        return ((1 + unfit**4) * (root @ root.T) + xp.diag(mistimed + mistimed.mean())).astype(root.dtype)

    def _signals_of(self, values: Array) -> Array:
        """Turn points × members of the property into their signals, as leads × members."""
        xp, model, recovery = self._device.xp, self._model, self._model.recovery
        # One more member, with the property as it stands, leads the recovery variable that they all share.
        changes = xp.zeros((len(values), values.shape[1] + 1), values.dtype)
        changes[:, :-1] = xp.clip(values, *BOUNDS[self._name]) - self.tissue.mean[:, None]
        members = xp.zeros_like(changes) + self._anchor[0][:, None]
        model.recovery = self._anchor[1].copy()
        for step in range(self._anchored + 1, self._step + 1):
            model.commit(model.advance(members, step, (self._name, changes))[:, -1])
        model.recovery = recovery
        return self._transfer @ members[:, :-1]
