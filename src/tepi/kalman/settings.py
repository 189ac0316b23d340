"""The settings of the papers' estimators."""

from typing import Literal

from pydantic import Field

from tepi.filtering.settings import FilterSettings
from tepi.setting_groups import CommonSettings, Group


class ModelSettings(Group):
    k: float = Field(8.0, gt=0, le=50)
    """Aliev-Panfilov excitation rate."""
    a: float = Field(0.15, gt=0, lt=0.5)
    """Aliev-Panfilov threshold, in mid-wall."""
    endocardial_a: float | None = Field(None, gt=0, lt=0.5)
    """The threshold in the inner third of the wall, if it differs. A higher one shortens the action potential."""
    epicardial_a: float | None = Field(None, gt=0, lt=0.5)
    """The threshold in the outer third, if it differs."""
    e: float = Field(0.01, gt=0, le=1)
    """Aliev-Panfilov recovery rate."""
    time_unit_ms: float = Field(3.0, ge=1, le=20)
    """Length of one model time unit."""
    along_fibre_m_per_s: float = Field(0.65, ge=0.2, le=2)
    """Conduction speed along fibres."""
    across_fibre_m_per_s: float = Field(0.35, ge=0.1, le=2)
    """Conduction speed across fibres."""
    purkinje_m_per_s: float = Field(1.6, ge=0, le=10)
    """Speed at which the stimulus spreads over the endocardium from the onset sites. 0 keeps it at the sites."""
    stimulus_amplitude: float = Field(1.0, gt=0, le=5)
    """Strength of the stimulus, per model time unit."""
    stimulus_ms: float = Field(5.0, gt=0, le=50)
    """Duration of the stimulus."""
    match_qrs: bool = True
    """Choose the onset sites, and a factor on all speeds, by the recording's QRS. The papers have false."""
    match_t_wave: bool = True
    """Scale `e` so that the model repolarises when the recording's T wave peaks."""


class DualSettings(Group):
    parameter: Literal["excitability", "conductivity"] = "excitability"
    """What the second filter images: `excitability` or `conductivity`."""
    full_rank: bool = False
    """Run both filters at full rank."""
    every_ms: float = Field(10.0, gt=0)
    """Time between the second filter's updates."""
    misfit_threshold: float | None = Field(None, gt=0)
    """Relative error of a predicted sample above which it updates at once."""
    prior_width: float = Field(1.0, gt=0, le=10)
    """Factor on the prior's standard deviation: 0.04 for excitability, and 25% for conductivity."""
    drift_per_ms: float = Field(1e-3, ge=0, le=1)
    """Variance of the random walk in a millisecond, as a share of the prior's."""


class KalmanSettings(CommonSettings):
    model: ModelSettings = ModelSettings()
    filter: FilterSettings = FilterSettings()
    dual: DualSettings = DualSettings()
