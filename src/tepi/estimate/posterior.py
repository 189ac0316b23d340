"""What every estimator returns."""

from dataclasses import dataclass

from tepi.arrays import Array


@dataclass(frozen=True)
class Posterior:
    potential: Array
    """Time × points."""
    potential_sd: Array
    prior_potential: Array
    """The beat that the filter ran around, with no filtering."""
    predicted_mv: Array
    """Time × good leads, withheld ones included."""
    prior_predicted_mv: Array
    gain: float
    """Recorded over modelled amplitude."""
