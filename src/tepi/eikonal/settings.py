"""The settings of the default estimator."""

from pydantic import Field

from tepi.filtering.settings import FilterSettings
from tepi.setting_groups import CommonSettings, Group


class EnsembleSettings(Group):
    searches: int = Field(4, ge=1, le=256)
    """Scars are started at three times this many places. More find the best explanation more surely."""
    rounds: int = Field(3, ge=1, le=50)
    """How long the best fits with and without scar are refined against each other."""
    draws: int = Field(200, ge=100, le=5000)
    """Joint posterior draws that are stored."""
    least_model_error: float = Field(0.04, gt=0, le=1)
    """Smallest error of the eikonal model that the likelihood may assume: α in docs/method.md."""


class EikonalSettings(CommonSettings):
    filter: FilterSettings = FilterSettings()
    ensemble: EnsembleSettings = EnsembleSettings()
