"""What every estimator returns: a posterior, and the findings that it reads from it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tepi.arrays import Array

ScarStatus = Literal["found", "none", "undetermined"]


@dataclass(frozen=True)
class Innovations:
    """How well a filter foresaw each sample, per lead and sample."""

    log_likelihood: float
    """Of signals in millivolts."""
    normalised: float
    """The squared error over its stated variance. It is 1 if the filter is rightly sure of itself."""


@dataclass(frozen=True)
class Posterior:
    """An estimator extends this with whatever its own interpretation needs."""

    potential: Array
    """Time × points."""
    potential_sd: Array
    prior_activation_ms: Array
    """Of the generic healthy beat, fitted to nothing but the QRS onset."""
    predicted_mv: Array
    """Time × good leads, withheld ones included."""
    unfiltered_mv: Array
    """The same for the beat that the filter ran around."""
    gain: float
    """Recorded over modelled amplitude."""
    innovations: Innovations

    @property
    def shown_mv(self) -> Array:
        """The signals by which a reader should judge the fit."""
        return self.predicted_mv


@dataclass(frozen=True)
class Findings:
    """The answers that a user reads. docs/outputs.md describes each."""

    activation_ms: Array
    activation_sd_ms: Array
    apd_ms: Array
    scar: Array
    scar_probability: Array
    origin_mm: Array
    scar_status: ScarStatus
    scar_reason: str
    """Why the scar is undetermined; otherwise empty."""
    apd90_ms: Array | None = None
    qrs_end_ms: float | None = None
    """If the fit has shown that the QRS lasts longer than it seemed to."""
    more_datasets: dict[str, Array] = field(default_factory=dict)
    more_attributes: dict[str, Any] = field(default_factory=dict)
    more_by_lead: dict[str, Array] = field(default_factory=dict)
    """Values for each of the beat's leads, in the beat's order. They are stored under `leads/`."""
