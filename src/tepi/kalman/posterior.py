"""What the papers' estimators return."""

from dataclasses import dataclass

from tepi.arrays import Array
from tepi.posterior import Posterior


@dataclass(frozen=True)
class Filtering:
    prior_activation_ms: Array
    prior_steepness: Array
    """These two are of the unfiltered beat from the last cycle's sites."""
    sites_mm: Array
    cycle_activation_ms: Array
    """Cycles × points."""
    process_variance_per_ms: float
    noise_mv: Array
    """For each lead in use."""
    correlated_share: float
    tissue_name: str | None = None
    tissue: Array | None = None
    tissue_sd: Array | None = None


@dataclass(frozen=True)
class KalmanPosterior(Posterior):
    filtering: Filtering
