"""The search for the peaks of the posterior, with scar and without, for one beat or several of one heart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tepi.eikonal import proposals
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.prior import Parameters
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit, refine_together
from tepi.eikonal.rhythms import RhythmFit
from tepi.eikonal.screening import best_jumps
from tepi.eikonal.settings import EnsembleSettings
from tepi.parallel.backend import Backend

Start = list[Parameters]
"""One set for each beat."""


@dataclass(frozen=True)
class Peak:
    fits: list[Fit]
    """One for each beat."""

    @property
    def start(self) -> Start:
        return [fit.parameters for fit in self.fits]

    @property
    def cost(self) -> float:
        return self.fits[0].evidence_cost

    @property
    def scar_count(self) -> int:
        return self.fits[0].scar_count


class Search:
    def __init__(self, problems: list[Problem], settings: EnsembleSettings, backend: Backend) -> None:
        self.problems, self._settings, self._backend = problems, settings, backend

    def refined(
        self, starts: Sequence[Start], iterations: int, doing: str, hold_scars: bool = False, error: float | None = None
    ) -> list[Peak]:
        """With an `error`, α is held at that."""
        problems = [own.with_error(error) if error else own for own in self.problems]
        return self._backend.run_tasks(
            lambda start, _: Peak(refine_together(problems, start, iterations, hold_scars)),
            starts,
            np.random.default_rng(0),
            doing,
        )

    def joined(self, rhythms: list[RhythmFit]) -> Peak:
        """Give the beats, each in its rhythm, one heart."""
        alone = Peak([found.settled for found in rhythms])
        return alone if len(rhythms) == 1 else self.refined([alone.start], 6, "joining the beats")[0]

    def settled(self, peak: Peak) -> Peak:
        """Descend until the fit stops gaining, also shaking it loose, as a comparison with a scar would have."""
        for _ in range(2 * self._settings.rounds):
            [shaken] = self.refined([peak.start], 4, "settling", error=CONSTANTS.search.firmer_error)
            before, peak = peak, ranked([peak, *self.refined([peak.start, shaken.start], 8, "settling")])[0]
            if peak.cost > before.cost - CONSTANTS.search.settled_gain:
                break
        return peak

    def with_and_without_scar(self, rhythms: list[list[RhythmFit]], hints: list[Infarcts]) -> list[Peak]:
        """Return peaks, the most probable first. `rhythms` are each beat's, and the first of each hint is tried."""
        likeliest = [own[0] for own in rhythms]
        choices = [likeliest]
        # A scar can make sinus rhythm look like another.
        for beat, own in enumerate(rhythms):
            hopeless = own[0].settled.evidence_cost + CONSTANTS.search.hopeless
            sinus = [found for found in own[1:] if found.rhythm == "sinus" and found.settled.evidence_cost < hopeless]
            choices += [[*likeliest[:beat], found, *likeliest[beat + 1 :]] for found in sinus]
        peaks = [Peak([found.settled]) for found in rhythms[0] if len(rhythms) == 1 and found is not likeliest[0]]
        for choice in choices:
            scar_free = self.joined(choice)
            peaks += [scar_free, *self._scarred([found.rough.parameters for found in choice], scar_free.start, hints)]
        peaks = self._compared(peaks)
        best = ranked(peaks, 1)[0]
        if best.cost < ranked(peaks, 0)[0].cost - CONSTANTS.search.clear_gain:
            peaks += self.refined(self._jumps(best.start, 12, 1), 8, "trying two scars")
        return ranked(peaks)

    def _compared(self, peaks: list[Peak]) -> list[Peak]:
        """Neither side may win for having had more iterations, so each starts again from the other's best.

        A scar-free fit that stopped early would pass for a scar. So while a scar leads, this goes on until that fit
        stops gaining, and it is also shaken loose under a larger error.
        """
        search = CONSTANTS.search
        for turn in range(2 * self._settings.rounds):
            clear, scarred = ranked(peaks, 0)[0], ranked(peaks, 1)[0]
            bared = [proposals.without_scar(own) for own in scarred.start]
            starts = [clear.start, bared, scarred.start, _with_scars(clear.start, scarred.start[0])]
            if turn and scarred.cost < clear.cost:
                starts += [peak.start for peak in self.refined(starts[:2], 4, "comparing", error=search.shaking_error)]
            peaks = peaks + self.refined(starts, 6, "comparing")
            cost = ranked(peaks, 0)[0].cost
            if cost < ranked(peaks, 1)[0].cost or (turn and cost > clear.cost - search.settled_gain):
                break
        return peaks

    def _scarred(self, rough: Start, settled: Start, hints: list[Infarcts]) -> list[Peak]:
        """Race the hints and large scars from all over the LV, and then those that look best from the settled fit."""
        prior, searches = self.problems[0].prior, self._settings.searches
        donors = [proposals.with_infarct(rough[0], hint, 0) for hint in hints]
        places_mm = proposals.scar_places_mm(prior, max(3 * searches - len(hints), searches))
        donors += [proposals.with_scar_at(prior, rough[0], place_mm) for place_mm in places_mm]
        starts = [_with_scars(rough, donor) for donor in donors]
        peaks = self.refined(starts, 4, "placing scars", error=CONSTANTS.search.firmer_error)
        starts = [peak.start for peak in ranked(peaks)[: searches + 1]] + self._jumps(settled, 24, (searches + 1) // 2)
        peaks = ranked(self.refined(starts, 5, "refining scars"))
        leaders = max(searches - 1, 1)
        more = self.refined([peak.start for peak in peaks[:leaders]], 2 * self._settings.rounds, "refining scars")
        return more + peaks[leaders:]

    def _jumps(self, parent: Start, places: int, count: int) -> list[Start]:
        """Add a scar where the first beat would gain most by one."""
        problem = self.problems[0]
        jumps = best_jumps(problem, parent[0], proposals.with_added_scars(problem.prior, parent[0], places), count)
        return [[jump, *_with_scars(parent[1:], jump)] for jump in jumps]


def ranked(peaks: list[Peak], scar_count: int | None = None) -> list[Peak]:
    return sorted((peak for peak in peaks if scar_count in (None, peak.scar_count)), key=lambda peak: peak.cost)


def _with_scars(start: Start, donor: Parameters) -> Start:
    return [proposals.with_scars_of(own, donor) for own in start]
