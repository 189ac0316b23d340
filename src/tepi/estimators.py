"""What an estimator is, and which ones there are.

The workflow imports this in every job, so neither it nor an estimator's own `estimator` and `settings` modules may
import NumPy, SciPy or Numba until a method needs them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from tepi.setting_groups import CommonSettings, flattened

if TYPE_CHECKING:
    from tepi.anatomy.heart import Heart
    from tepi.forward.lead_field import LeadField
    from tepi.inputs.sheet import Subject
    from tepi.parallel.backend import Backend
    from tepi.posterior import Findings, Posterior
    from tepi.signals.beat import Beat
    from tepi.surface import Surface

# A new estimator needs one line here: the name that users give, and its class.
ESTIMATORS = {
    "ensemble": "tepi.eikonal.estimator:Ensemble",
    "ukf": "tepi.kalman.estimator:FullRank",
    "rrsr": "tepi.kalman.estimator:ReducedRank",
    "dual": "tepi.kalman.estimator:Dual",
    "joint": "tepi.joint.estimator:Joint",
}

OwnSettings = TypeVar("OwnSettings", bound=CommonSettings)
OwnPosterior = TypeVar("OwnPosterior", bound="Posterior")


@dataclass(frozen=True)
class Cost:
    """What the fit of one recording asks of a machine."""

    core_s: float
    """The time that it would take on one core."""
    memory_mb: float
    """For each rank, beyond what the interpreter and its libraries take."""
    disk_mb: float
    """The size of the stored posterior."""
    threads: int
    """The most threads that a rank can use well."""


@dataclass(frozen=True)
class Recorded:
    """One recording, with all that a fit needs of its geometry."""

    heart: Heart
    lead_field: LeadField
    beat: Beat
    model: Any


class Estimator(ABC, Generic[OwnSettings, OwnPosterior]):
    """A method that goes from one beat to a posterior, and from that posterior to findings."""

    settings_class: ClassVar[type[CommonSettings]] = CommonSettings
    """The common settings, extended with the estimator's own groups."""
    default_points: ClassVar[int] = CommonSettings().points
    has_model: ClassVar[bool] = False
    """Whether `build_model` has work to do. Recordings on one geometry share its result."""
    uses_what_is_known: ClassVar[bool] = False
    """Whether it heeds a beat's `known_scar`, and can fit several beats together."""
    ecg_alone_share: ClassVar[float] = 1.0
    """Of its usual time, that an ECG with no anatomy takes."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def package(self) -> str:
        """The package that holds the estimator's code, such as "tepi.eikonal"."""
        return type(self).__module__.rpartition(".")[0]

    def settings_read(self, settings: OwnSettings) -> dict[str, Any]:
        """Return the settings that can change the estimate, by their dotted names.

        The `findings` group is not among them, because it acts on a finished posterior.
        """
        own = flattened(settings.model_dump(include=set(self.settings_class.model_fields) - {"findings"}))
        return {name: value for name, value in own.items() if self.reads(name, settings)}

    def reads(self, name: str, settings: OwnSettings) -> bool:
        """Say whether a setting of `settings_class` has any effect, given the others."""
        return True

    @abstractmethod
    def cost(self, settings: OwnSettings, ranks: int = 1) -> Cost:
        """Foresee what `fit` takes for a beat of the usual length."""

    def build_model(
        self, heart: Heart, lead_field: LeadField, torso: Surface | None, lungs: list[Surface], settings: OwnSettings
    ) -> Any:
        """Return a frozen dataclass that depends on the geometry and on `settings.forward` alone."""
        return None

    @abstractmethod
    def fit(
        self, heart: Heart, lead_field: LeadField, beat: Beat, model: Any, settings: OwnSettings, backend: Backend
    ) -> OwnPosterior:
        """Estimate the beat. `model` is what `build_model` returned. Every rank calls this, and gets the result."""

    def fit_together(self, recordings: list[Recorded], settings: OwnSettings, backend: Backend) -> list[OwnPosterior]:
        """Estimate several beats of one heart. By default each is fitted alone."""
        return [self.fit(own.heart, own.lead_field, own.beat, own.model, settings, backend) for own in recordings]

    @abstractmethod
    def interpret(
        self, heart: Heart, lead_field: LeadField, beat: Beat, posterior: OwnPosterior, settings: OwnSettings
    ) -> Findings:
        """Read activation, duration and scar from what `fit` returned."""


def estimator_named(name: str) -> Estimator[Any, Any]:
    return resolve_name(ESTIMATORS[name])(name)


def estimator_for(settings: CommonSettings) -> Estimator[Any, Any]:
    """Return the estimator that these settings choose."""
    return estimator_named(settings.estimator)


def fitted_with(subject: Subject, settings: CommonSettings) -> list[Subject]:
    """Return the rows that are fitted together with this one, itself included. There are none if it is fitted alone."""
    return subject.fit_group if estimator_for(settings).uses_what_is_known else []
