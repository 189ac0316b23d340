"""What the default estimator returns."""

from dataclasses import dataclass, fields

import numpy as np

from tepi.arrays import Array
from tepi.eikonal.verdict import Evidence
from tepi.posterior import Posterior


@dataclass(frozen=True)
class Draws:
    """Draws × cloud points, except the last two."""

    activation_ms: Array
    """For the living tissue that a point stands for."""
    recovery_ms: Array
    """When it is half repolarised."""
    height: Array
    """Of the action potential, 0 in dead tissue."""
    scar: Array
    dead: Array
    electrode_activation_ms: Array
    """Draws × the leads that have a local activation time."""
    origin_mm: Array

    @classmethod
    def joined(cls, parts: list["Draws"], order: Array | slice = slice(None)) -> "Draws":
        return cls(*(np.vstack([getattr(part, field.name) for part in parts])[order] for field in fields(cls)))


@dataclass(frozen=True)
class Personalisation:
    draws: Draws
    evidence: Evidence
    model_error: float
    misplacement: tuple[float, float]
    """How far the fit moved the heart in its torso, in mm, and turned it, in degrees."""
    rhythm_probability: dict[str, float]
    qrs_end_ms: float
    model: dict[str, Array]
    """The fitted heart, by its names in a result."""


@dataclass(frozen=True)
class EikonalPosterior(Posterior):
    personalisation: Personalisation

    @property
    def shown_mv(self) -> Array:
        """The closing filter has seen the recording, and would follow it however wrong the heart was."""
        return self.unfiltered_mv
