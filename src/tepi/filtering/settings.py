"""The settings of the sigma-point filters."""

from pydantic import Field

from tepi.setting_groups import Group


class FilterSettings(Group):
    initial_variance: float = Field(1e-4, gt=0)
    """Variance of the resting potential at the start."""
    process_variance_per_ms: float = Field(1e-6, gt=0)
    """Variance that the model's error adds to each point in a millisecond. The papers have 0.001."""
    front_variance_ms: float = Field(0.25, ge=0, le=100)
    """Variance, in ms², that each millisecond adds to the timing of a front. The papers have 0."""
    snr_db: float = Field(20.0, ge=-20, le=80)
    """Signal-to-noise ratio assumed of each lead, at one sample a millisecond."""
    rank: int = Field(48, ge=1)
    """Covariance directions that the reduced-rank filter follows."""
    spread: float = Field(1.0, gt=0)
    """Distance of the sigma points from the mean, in standard deviations."""
    largest_variance: float = Field(0.025, gt=0)
    """Cap on the variance of any point."""
    forward_error: float = Field(0.25, ge=0)
    """Error of the transfer matrix, as a share of the signal at each instant. The papers have 0."""
    largest_rise_per_ms: float | None = Field(0.5, gt=0)
    """Most that corrections may raise a point, as a share of its predicted potential. The papers have null."""
    correlated_share: float = Field(0.0, ge=0, lt=1)
    """Share of the measurement noise's variance that near leads have in common."""
    correlation_mm: float = Field(40.0, gt=0)
    """Distance over which that correlation falls to 1/e."""
    noise_passes: int = Field(0, ge=0, le=50)
    """Further passes that estimate the process, lead and correlated noise by expectation-maximisation."""
    cycles: int = Field(1, ge=1, le=20)
    """Most cycles, each starting where the last found early activation. They stop once the sites settle."""
