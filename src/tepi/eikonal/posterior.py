"""What the default estimator returns."""

from dataclasses import dataclass

from tepi.arrays import Array
from tepi.posterior import Posterior


@dataclass(frozen=True)
class Draws:
    """Draws × cloud points, except the last two."""

    activation_ms: Array
    """For the living tissue that a point stands for."""
    recovery_ms: Array
    height: Array
    """Of the action potential, 0 in dead tissue."""
    scar: Array
    dead: Array
    electrode_activation_ms: Array
    """Draws × the leads that have a local activation time."""
    origin_mm: Array


@dataclass(frozen=True)
class Personalisation:
    draws: Draws
    scar_log_odds: float
    model_error: float
    tempering: float
    """1 where the model explains the recording as well as it can; more where it has to strain."""
    uneven: bool
    """Whether it took the prior for uneven hearts."""
    rhythm_probability: dict[str, float]


@dataclass(frozen=True)
class EikonalPosterior(Posterior):
    personalisation: Personalisation
