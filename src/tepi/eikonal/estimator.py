"""The default method as an estimator. Its numerical code is imported only when it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tepi.eikonal.settings import EikonalSettings
from tepi.estimators import Cost, Estimator, Recorded
from tepi.filtering import cost

if TYPE_CHECKING:
    from tepi.anatomy.heart import Heart
    from tepi.eikonal.posterior import EikonalPosterior
    from tepi.eikonal.shared_model import SharedModel
    from tepi.forward.lead_field import LeadField
    from tepi.parallel.backend import Backend
    from tepi.posterior import Findings
    from tepi.signals.beat import Beat
    from tepi.surface import Surface

CLOSING_FILTER_SETTINGS = "filter.initial_variance", "filter.rank", "filter.spread"
USUAL_GRID_NODES = 12_000
CLOSING_S = 1
# A search has four or five tasks at a time.
SEARCH_THREADS = 4


class Ensemble(Estimator[EikonalSettings, "EikonalPosterior"]):
    settings_class = EikonalSettings
    has_model = True
    uses_what_is_known = True
    ecg_alone_share = 0.4

    def reads(self, name: str, settings: EikonalSettings) -> bool:
        return name in CLOSING_FILTER_SETTINGS or not name.startswith("filter.")

    def cost(self, settings: EikonalSettings, ranks: int = 1) -> Cost:
        search = settings.ensemble
        search_s = cost.grid_nodes(settings) / USUAL_GRID_NODES * (4 + search.rounds + 2 * search.searches)
        draws_mb = 24e-6 * settings.points * search.draws
        return Cost(
            core_s=search_s + CLOSING_S * settings.points / cost.USUAL_POINTS,
            memory_mb=cost.working_memory_mb(settings, settings.filter.rank),
            disk_mb=cost.potential_disk_mb(settings) + draws_mb,
            threads=SEARCH_THREADS,
        )

    def build_model(
        self,
        heart: Heart,
        lead_field: LeadField,
        torso: Surface | None,
        lungs: list[Surface],
        settings: EikonalSettings,
    ) -> SharedModel:
        from tepi.eikonal.shared_model import build_shared_model, with_surveys
        from tepi.forward.lead_basis import build_lead_basis

        shared = build_shared_model(heart, build_lead_basis(heart, lead_field, torso, lungs, settings.forward))
        return with_surveys(shared, heart, lead_field, settings.forward)

    def fit(
        self,
        heart: Heart,
        lead_field: LeadField,
        beat: Beat,
        model: SharedModel,
        settings: EikonalSettings,
        backend: Backend,
    ) -> EikonalPosterior:
        return self.fit_together([Recorded(heart, lead_field, beat, model)], settings, backend)[0]

    def fit_together(
        self, recordings: list[Recorded], settings: EikonalSettings, backend: Backend
    ) -> list[EikonalPosterior]:
        from tepi.eikonal.fit import personalise

        return personalise(recordings, settings, backend)

    def interpret(
        self, heart: Heart, lead_field: LeadField, beat: Beat, posterior: EikonalPosterior, settings: EikonalSettings
    ) -> Findings:
        from tepi.eikonal.interpretation import interpret_draws

        return interpret_draws(heart, beat, posterior, lead_field.assumed, settings.findings)
