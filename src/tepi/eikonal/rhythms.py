"""The search for a beat's rhythm, before any scar is sought.

Each fit starts with the model's error held large, which smooths the cost, and ends with that error found from the fit.
"""

from dataclasses import dataclass

import numpy as np

from tepi.eikonal import proposals
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.prior import Parameters, Prior
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit, refine
from tepi.eikonal.screening import best_by_qrs
from tepi.parallel.backend import Backend


@dataclass(frozen=True)
class RhythmFit:
    rough: Fit
    """From before the fields have bent to mimic any scar."""
    settled: Fit

    @property
    def rhythm(self) -> str:
        return self.settled.parameters.hypothesis.rhythm


def fit_rhythms(problem: Problem, rhythms: list[str], backend: Backend) -> list[RhythmFit]:
    """Return the best fit of each of these rhythms, the most probable first."""
    starts = []
    for rhythm in rhythms:
        starts += best_by_qrs(problem, proposals.of_rhythm(problem.prior, rhythm), CONSTANTS.search.paced_starts)
    fits = backend.run_tasks(
        lambda start, _: settle(problem, start), starts, np.random.default_rng(0), "trying rhythms"
    )
    by_rhythm: dict[str, RhythmFit] = {}
    for found in sorted(fits, key=lambda found: found.settled.evidence_cost):
        by_rhythm.setdefault(found.rhythm, found)
    return list(by_rhythm.values())


def are_paced(fits: list[Fit]) -> tuple[bool, ...]:
    return tuple(fit.parameters.hypothesis.rhythm == "paced" for fit in fits)


def paced_on_the_heart(rivals: list[list[Fit]], priors: list[Prior]) -> tuple[bool, ...]:
    """Decide from electrograms which of a heart's beats are paced. Each rival has a fit for every beat.

    A strained Purkinje network can mimic a paced beat, and a paced beat a scar. Beside the overstated likelihood of
    electrograms such strain would count for nothing, so all but the prior's share of the cost is discounted.
    """

    def tempered_cost(fits: list[Fit]) -> float:
        strain = 0.0
        for parameters, prior in zip((fit.parameters for fit in fits), priors):
            standardised = prior.of(parameters.hypothesis).standardised(parameters.values)
            strain += standardised @ standardised / 2 - prior.log_rhythm_share(parameters.hypothesis)
        return strain + (fits[0].evidence_cost - strain) / CONSTANTS.rhythms.electrogram_tempering

    best_of_each = {are_paced(fits): fits for fits in sorted(rivals, key=lambda fits: -fits[0].evidence_cost)}
    return are_paced(min(best_of_each.values(), key=tempered_cost))


def settle(problem: Problem, start: Parameters) -> RhythmFit:
    rough = refine(problem.with_error(CONSTANTS.search.loose_error), start, 4)
    firmer = refine(problem.with_error(CONSTANTS.search.firmer_error), rough.parameters, 3)
    return RhythmFit(rough, refine(problem, firmer.parameters, 5))
