"""The search for the peaks of the posterior: first for the rhythm, and then for scar.

Each fit starts with the model's error held large, which smooths the cost, and ends with that error found from the fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tepi.eikonal import proposals
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit, refine
from tepi.eikonal.screening import best_by_qrs, best_jumps
from tepi.eikonal.settings import EnsembleSettings
from tepi.parallel.backend import Backend

T = TypeVar("T")
LOOSE_ERROR, FIRMER_ERROR = 0.5, 0.25
PACED_STARTS = 3
# A scar can make sinus rhythm look like another, so sinus is searched too unless it is this much less probable, in log.
HOPELESS = 60.0
# A second scar is tried only after the first has gained this much.
CLEAR_GAIN = 40.0


@dataclass(frozen=True)
class ScarFree:
    rough: Fit
    """From before the fields have bent to mimic any scar."""
    settled: Fit


class Search:
    def __init__(self, problem: Problem, settings: EnsembleSettings, backend: Backend) -> None:
        self.problem, self._settings, self._backend = problem, settings, backend
        self._loose, self._firmer = problem.with_error(LOOSE_ERROR), problem.with_error(FIRMER_ERROR)

    def scar_free(self) -> list[ScarFree]:
        """Return the best fit of each rhythm, the most probable first."""
        problem = self.problem
        starts = []
        for rhythm in problem.prior.rhythms:
            starts += best_by_qrs(problem, proposals.scar_free(problem.prior, rhythm), PACED_STARTS)
        by_rhythm: dict[str, ScarFree] = {}
        for found in sorted(self._each(self._settle, starts, "trying rhythms"), key=lambda f: f.settled.evidence_cost):
            by_rhythm.setdefault(found.settled.parameters.hypothesis.rhythm, found)
        return list(by_rhythm.values())

    def with_and_without_scar(self, rhythms: list[ScarFree]) -> list[Fit]:
        """Return fits with scar and without, the most probable first."""
        best_cost = rhythms[0].settled.evidence_cost
        fits = [found.settled for found in rhythms]
        for found in rhythms:
            is_sinus = found.settled.parameters.hypothesis.rhythm == "sinus"
            if found is rhythms[0] or (is_sinus and found.settled.evidence_cost < best_cost + HOPELESS):
                fits += self._scarred(found)
        # Neither side may win for having had more iterations, so each starts again from the other's best.
        for _ in range(max(self._settings.rounds - 1, 1)):
            clear, scarred = ranked(fits, 0)[0].parameters, ranked(fits, 1)[0].parameters
            starts = [clear, scarred, proposals.without_scar(scarred), proposals.with_scars_of(clear, scarred)]
            fits += self.refined(starts, 5, "comparing")
        scarred_fit = ranked(fits, 1)[0]
        if scarred_fit.evidence_cost < ranked(fits, 0)[0].evidence_cost - CLEAR_GAIN:
            parent = scarred_fit.parameters
            doubled = best_jumps(self.problem, parent, proposals.with_added_scars(self.problem.prior, parent, 12), 1)
            fits += self.refined(doubled, 8, "trying two scars")
        return ranked(fits)

    def refined(self, starts: list[Parameters], iterations: int, doing: str, hold_scars: bool = False) -> list[Fit]:
        return self._each(lambda start: refine(self.problem, start, iterations, hold_scars), starts, doing)

    def _settle(self, start: Parameters) -> ScarFree:
        rough = refine(self._loose, start, 4)
        return ScarFree(rough, refine(self.problem, refine(self._firmer, rough.parameters, 3).parameters, 5))

    def _scarred(self, found: ScarFree) -> list[Fit]:
        """Race large scars from all over the LV, and then those that look best from the settled fit."""
        problem, searches = self.problem, self._settings.searches
        places_mm = proposals.scar_places_mm(problem.prior, 3 * searches)
        starts = [proposals.with_scar_at(problem.prior, found.rough.parameters, place_mm) for place_mm in places_mm]
        fits = self._each(lambda start: refine(self._firmer, start, 4), starts, "placing scars")
        starts = [fit.parameters for fit in ranked(fits)[: searches + 1]]
        parent = found.settled.parameters
        starts += best_jumps(problem, parent, proposals.with_added_scars(problem.prior, parent), (searches + 1) // 2)
        fits = ranked(self.refined(starts, 5, "refining scars"))
        leaders = max(searches - 1, 1)
        more = self.refined([fit.parameters for fit in fits[:leaders]], 2 * self._settings.rounds, "refining scars")
        return more + fits[leaders:]

    def _each(self, work: Callable[[Parameters], T], starts: Sequence[Parameters], doing: str) -> list[T]:
        return self._backend.run_tasks(lambda start, _: work(start), starts, np.random.default_rng(0), doing)


def ranked(fits: list[Fit], scar_count: int | None = None) -> list[Fit]:
    return sorted((fit for fit in fits if scar_count in (None, fit.scar_count)), key=lambda fit: fit.evidence_cost)
