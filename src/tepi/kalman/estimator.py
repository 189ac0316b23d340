"""The papers' filters as estimators. Their numerical code is imported only when it is used."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from tepi.estimators import Cost, Estimator
from tepi.filtering import cost
from tepi.kalman.settings import KalmanSettings

if TYPE_CHECKING:
    from tepi.anatomy.heart import Heart
    from tepi.forward.lead_field import LeadField
    from tepi.kalman.posterior import KalmanPosterior
    from tepi.parallel.backend import Backend
    from tepi.posterior import Findings
    from tepi.signals.beat import Beat

# A reduced-rank step is too short to share among threads.
FULL_RANK_THREADS = 8


class _Filter(Estimator[KalmanSettings, "KalmanPosterior"]):
    settings_class = KalmanSettings
    # The cost at full rank grows with the cube of the cloud's size.
    default_points = 2000
    images_tissue = False
    """Whether a second filter follows a property of the tissue."""

    @abstractmethod
    def is_full_rank(self, settings: KalmanSettings) -> bool: ...

    def reads(self, name: str, settings: KalmanSettings) -> bool:
        if name.startswith("dual."):
            return self.images_tissue
        if name == "filter.rank":
            return not self.is_full_rank(settings)
        if name == "filter.correlation_mm":
            return settings.filter.correlated_share > 0
        return True

    def cost(self, settings: KalmanSettings, ranks: int = 1) -> Cost:
        passes: float = settings.filter.noise_passes + settings.filter.cycles
        if self.images_tissue:
            # The second filter's sigma points run through every step once more.
            passes += 1.5
        memory_mb = cost.working_memory_mb(settings, settings.filter.rank)
        disk_mb = cost.potential_disk_mb(settings)
        if not self.is_full_rank(settings):
            return Cost(cost.reduced_rank_core_s(settings, settings.filter.rank, passes), memory_mb, disk_mb, threads=1)
        # One rank has the covariance, twice as many sigma points and a checkpoint. PETSc has it thrice, in float64.
        memory_mb += settings.points**2 * (5 * cost.number_mb(settings) if ranks == 1 else 32e-6 / ranks)
        if self.images_tissue:
            memory_mb *= 3
        return Cost(cost.full_rank_core_s(settings, passes), memory_mb, disk_mb, FULL_RANK_THREADS)

    def fit(
        self, heart: Heart, lead_field: LeadField, beat: Beat, model: None, settings: KalmanSettings, backend: Backend
    ) -> KalmanPosterior:
        from tepi.kalman.fit import filter_generic_beat

        return filter_generic_beat(
            heart,
            lead_field,
            beat,
            settings,
            backend,
            full_rank=self.is_full_rank(settings),
            images_tissue=self.images_tissue,
        )

    def interpret(
        self, heart: Heart, lead_field: LeadField, beat: Beat, posterior: KalmanPosterior, settings: KalmanSettings
    ) -> Findings:
        from tepi.kalman.interpretation import interpret_filtered

        return interpret_filtered(heart, lead_field, beat, posterior, settings.findings)


class FullRank(_Filter):
    """The unscented Kalman filter."""

    def is_full_rank(self, settings: KalmanSettings) -> bool:
        return True


class ReducedRank(_Filter):
    """The reduced-rank square-root filter."""

    def is_full_rank(self, settings: KalmanSettings) -> bool:
        return False


class Dual(_Filter):
    """Either of those, with a second filter for excitability or conductivity."""

    images_tissue = True

    def is_full_rank(self, settings: KalmanSettings) -> bool:
        return settings.dual.full_rank
