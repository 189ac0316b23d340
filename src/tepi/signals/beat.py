"""One beat on the analysis clock: matched to its electrodes, resampled and referenced."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tepi.arrays import Array
from tepi.signals.timing import Timing


@dataclass(frozen=True)
class KnownScar:
    """What the user knows of the scar, at points throughout the wall. None is marked if there is known to be none."""

    points_mm: Array
    scar: Array


@dataclass(frozen=True)
class Beat:
    signals_mv: Array
    """This is samples × good leads, each against the average of the leads of its kind that are in use."""
    leads: Array
    """This gives each column's row in the electrode table."""
    names: list[str]
    on_heart: Array
    """This marks the columns that are electrograms."""
    withheld: Array
    """This marks the columns that the estimator may not see."""
    noise_mv: Array
    step_ms: float
    window_start_ms: float
    timing: Timing
    rhythm: str | None = None
    pacing_site_mm: list[float] | None = None
    known_scar: KnownScar | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    """This tells why, by the electrode's name."""
    notes: list[str] = field(default_factory=list)

    @property
    def time_ms(self) -> Array:
        return self.step_ms * np.arange(len(self.signals_mv))

    @property
    def used_mv(self) -> Array:
        return self.signals_mv[:, ~self.withheld]

    @property
    def used_on_heart(self) -> Array:
        return self.on_heart[~self.withheld]

    def referenced(self, by_electrode: Array) -> Array:
        """Cut an array whose last axis runs over all the electrodes to the good leads, and reference it like them."""
        return against_average(by_electrode[..., self.leads], self.on_heart, ~self.withheld)

    def typical(self, by_used_lead: Array, summary: Callable[..., Array] = np.mean) -> Array:
        """Give each lead in use a summary over those of its kind. Electrograms are many times larger."""
        return _over_kind(by_used_lead, self.used_on_heart, np.ones(by_used_lead.shape[-1], bool), summary)


def against_average(values: Array, on_heart: Array, used: Array) -> Array:
    """Body and heart leads often have amplifiers of their own, so each kind has its own reference."""
    return values - _over_kind(values, on_heart, used, np.mean)


def _over_kind(values: Array, on_heart: Array, used: Array, summary: Callable[..., Array]) -> Array:
    result = np.zeros_like(values)
    for kind in np.unique(on_heart[used]):
        result[..., on_heart == kind] = summary(values[..., used & (on_heart == kind)], axis=-1, keepdims=True)
    return result
