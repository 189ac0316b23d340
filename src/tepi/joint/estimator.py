"""The joint method as an estimator. Its numerical code is imported only when it is used."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from tepi.eikonal.estimator import USUAL_GRID_NODES, Ensemble
from tepi.eikonal.settings import EikonalSettings
from tepi.estimators import Cost, Recorded
from tepi.filtering import cost
from tepi.joint.settings import JointSettings

if TYPE_CHECKING:
    from tepi.anatomy.heart import Heart
    from tepi.eikonal.posterior import EikonalPosterior
    from tepi.forward.lead_field import LeadField
    from tepi.joint.fit import JointPosterior
    from tepi.parallel.backend import Backend
    from tepi.posterior import Findings
    from tepi.signals.beat import Beat

BEAT_S = 0.006
VALUES_PER_CENTRE = 1.375
THREADS = 8


class Joint(Ensemble):
    settings_class = JointSettings
    ecg_alone_share = 1.0

    def cost(self, settings: EikonalSettings, ranks: int = 1) -> Cost:
        start, own = super().cost(settings, ranks), cast(JointSettings, settings).joint
        values = VALUES_PER_CENTRE * own.centres
        beats_s = 2 * values * own.iterations * BEAT_S * cost.grid_nodes(settings) / USUAL_GRID_NODES
        memory_mb = start.memory_mb + 300 + 32e-6 * values**2 / ranks
        return replace(start, core_s=start.core_s + beats_s, memory_mb=memory_mb, threads=THREADS)

    def fit_together(
        self, recordings: list[Recorded], settings: EikonalSettings, backend: Backend
    ) -> list[EikonalPosterior]:
        from tepi.joint.fit import estimate_jointly

        return [*estimate_jointly(recordings, cast(JointSettings, settings), backend)]

    def interpret(
        self, heart: Heart, lead_field: LeadField, beat: Beat, posterior: EikonalPosterior, settings: EikonalSettings
    ) -> Findings:
        found = super().interpret(heart, lead_field, beat, posterior, settings)
        return replace(found, more_datasets=found.more_datasets | cast("JointPosterior", posterior).tissue_maps)
