"""Descent to a peak of the posterior by damped Gauss-Newton steps, and the Gaussian that fits the peak.

Beats of one heart descend together. The values of its tissue and scar then stand once in a joint vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem, Trial

LARGEST_STEP_SD = 1.5
LEAST_DAMPING, FIRST_DAMPING, MOST_DAMPING = 0.7, 10.0, 300.0
# Of log posterior. After a small gain, a second step on the same Jacobian gains next to nothing.
SMALL_GAIN, SETTLED_GAIN = 5.0, 1.0
STEPS_PER_JACOBIAN = 2
TRIES = 3
TISSUE = "slowness", "reach", "helix", "along", "across", "scars", "notch", "amplitude", "anisotropy", "strength"


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    model_error: float
    root: Array
    """Of the standardised values' covariance, which is this times its transpose."""
    evidence_cost: float
    """The negative log of the whole peak's probability, by Laplace's method. It is of all the beats fitted together."""

    @property
    def scar_count(self) -> int:
        return len(self.parameters.hypothesis.scars)


class Joint:
    """Where each beat's values stand in the joint vector. The first beat's stand first, in their own order."""

    def __init__(self, problems: Sequence[Problem], starts: Sequence[Parameters]) -> None:
        self.problems, self.device = problems, problems[0].device
        self.places: list[Array] = []
        self.size = 0
        owners: dict[tuple[str, object], Array] = {}
        for beat, (problem, start) in enumerate(zip(problems, starts)):
            blocks = []
            for name, own in problem.prior.of(start.hypothesis).slices.items():
                owner = None if name in TISSUE else problem.conductor_key if name == "geometry" else beat
                if (name, owner) not in owners:
                    owners[name, owner] = self.size + np.arange(own.stop - own.start)
                    self.size += own.stop - own.start
                blocks.append(owners[name, owner])
            self.places.append(np.concatenate(blocks))
        self._users = np.bincount(np.concatenate(self.places))

    def summed(self, vectors: Sequence[Array]) -> Array:
        return np.bincount(np.concatenate(self.places), np.concatenate(vectors))

    def mean(self, vectors: Sequence[Array]) -> Array:
        return self.summed(vectors) / self._users

    def standardised(self, trials: Sequence[Trial]) -> Array:
        return self.mean([trial.standardised for trial in trials])

    def cost(self, trials: Sequence[Trial]) -> float:
        """Each trial counts the prior of the shared values, which must count once."""
        return sum(trial.cost for trial in trials) - (self._users - 1) @ self.standardised(trials) ** 2 / 2

    def attempt(self, starts: Sequence[Parameters], standardised: Array, reanchor: bool = True) -> list[Trial]:
        trials = []
        for problem, start, place in zip(self.problems, starts, self.places):
            moved = Parameters(start.hypothesis, problem.prior.of(start.hypothesis).values(standardised[place]))
            trials.append(problem.attempt(problem.prior.reanchored(moved) if reanchor else moved))
        return trials

    def hessian(self, trials: Sequence[Trial], jacobians: Sequence[Array]) -> Array:
        """The Jacobians and the result are on the device."""
        put, hessian = self.device.put, self.device.xp.eye(self.size)
        for beat, (trial, jacobian, place) in enumerate(zip(trials, jacobians, self.places)):
            # Far from a peak, single precision can lose the prior's share, and the sum is then not positive.
            weighted = jacobian * put(np.sqrt(trial.precision, dtype=float)[:, None])
            block = (put(place[:, None]), put(place)) if beat else np.s_[: len(place), : len(place)]
            hessian[block] += weighted.T @ weighted
        return hessian

    def damped_factor(self, hessian: Array, damping: Array) -> Array:
        damped = hessian.copy()
        damped.reshape(-1)[:: self.size + 1] += self.device.put(damping)
        return self.device.cholesky_lower(damped)


def refine(problem: Problem, start: Parameters, iterations: int, hold_scars: bool = False) -> Fit:
    return refine_together([problem], [start], iterations, hold_scars)[0]


def refine_together(
    problems: Sequence[Problem], starts: Sequence[Parameters], iterations: int, hold_scars: bool = False
) -> list[Fit]:
    """The starts must have the same scars. Their other shared values start from their mean."""
    joint = Joint(problems, starts)
    own = [problem.prior.of(start.hypothesis).standardised(start.values) for problem, start in zip(problems, starts)]
    trials = joint.attempt(starts, joint.mean(own), reanchor=not hold_scars)
    held = np.zeros(joint.size)
    held[trials[0].gaussian.slices["scars"]] = 1e12 if hold_scars else 0
    damping, device = FIRST_DAMPING, joint.device
    for _ in range(iterations):
        jacobians = [problem.jacobian(trial) for problem, trial in zip(problems, trials)]
        hessian = joint.hessian(trials, jacobians)
        root = device.invert_lower(device.cholesky_lower(hessian.copy())).T
        # Stronger sources would let smaller changes explain the recording, but narrow the peak by as much: its log
        # volume falls by the number of well-determined values for each unit of log strength.
        determined = (joint.size - float(device.get((root * root).sum()))) / len(trials)
        pull = -determined * joint.summed([problem.log_scale_slopes(trial) for problem, trial in zip(problems, trials)])
        gain = 0.0
        for _ in range(STEPS_PER_JACOBIAN):
            moved, damping = _step(joint, trials, jacobians, hessian, held, pull, damping)
            if moved is None:
                break
            gain += _gain(joint, trials, moved, pull)
            trials = moved
            if gain < SMALL_GAIN:
                break
        # Under heavy damping, a small gain does not show that the peak is near.
        if gain < SETTLED_GAIN and damping < FIRST_DAMPING:
            break
    root = device.get(root)
    hypotheses = [trial.wave.parameters.hypothesis for trial in trials]
    log_share = sum(problem.prior.log_rhythm_share(own) for problem, own in zip(problems, hypotheses))
    log_share += problems[0].prior.log_scar_share(hypotheses[0])
    evidence_cost = float(joint.cost(trials) - np.log(np.diag(root)).sum() - log_share)
    return [
        Fit(trial.wave.parameters, trial.model_error, root[place].astype(np.float32), evidence_cost)
        for trial, place in zip(trials, joint.places)
    ]


def _step(
    joint: Joint, trials: list[Trial], jacobians: list[Array], hessian: Array, held: Array, pull: Array, damping: float
) -> tuple[list[Trial] | None, float]:
    standardised, device = joint.standardised(trials), joint.device
    pulls = [device.put(trial.precision * trial.residual, np.float32) for trial in trials]
    by_beat = [device.get(own @ jacobian) for own, jacobian in zip(pulls, jacobians)]
    downhill = joint.summed(by_beat) + pull - standardised
    for _ in range(TRIES):
        step = device.get(device.solve_factored(joint.damped_factor(hessian, held + damping), device.put(downhill)))
        step *= min(1, LARGEST_STEP_SD / np.abs(step).max())
        moved = joint.attempt([trial.wave.parameters for trial in trials], standardised + step)
        gain = _gain(joint, trials, moved, pull)
        if gain > 0:
            return moved, max(damping * (0.4 if gain > 0.25 * step @ downhill else 1), LEAST_DAMPING)
        damping = min(5 * damping, MOST_DAMPING)
    return None, damping


def _gain(joint: Joint, before: list[Trial], after: list[Trial], pull: Array) -> float:
    return joint.cost(before) - joint.cost(after) + pull @ (joint.standardised(after) - joint.standardised(before))
