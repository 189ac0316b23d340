"""The search for the peaks of the posterior.

Independent searches on the coarse grid start from fresh prior draws, so that one early mistake cannot lead them
all. Their best fits then compete on the fine grid. Beats with and without scar go through every stage, since the
verdict on scar compares the two. Those with scar have more peaks, so they get one more place in each.
"""

from collections.abc import Callable
from functools import partial

from numpy.random import Generator

from tepi.eikonal import proposals
from tepi.eikonal.prior import Parameters, Prior
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit, refine
from tepi.eikonal.screening import best_by_qrs, best_jumps
from tepi.eikonal.settings import EnsembleSettings
from tepi.eikonal.verdict import SCAR_PENALTIES, SCAR_SHARES
from tepi.parallel.backend import Backend

# Prior draws, and how many of them are refined.
FIRST_DRAWS = {"sinus": (160, 4), "lbbb": (40, 2), "rbbb": (40, 2), "paced": (300, 4)}
JUMPS = 32
# A rhythm this much less probable than the best, in log, is dropped. A scar can hide more than a hundred.
HOPELESS = 150.0


def search(
    coarse: Problem, fine: Problem, full: Problem, settings: EnsembleSettings, rng: Generator, backend: Backend
) -> list[Fit]:
    """Fits on the fine grid, the most probable first."""
    run_tasks = backend.run_tasks
    firsts = run_tasks(partial(_first_fit, coarse), coarse.prior.rhythms, rng, "trying rhythms")
    starts = _starts(_ranked(firsts), settings.searches)
    leaders = run_tasks(partial(_search_coarsely, coarse, max(settings.rounds - 1, 1)), starts, rng, "searching")
    candidates = [fine.prior.adopted(fit.parameters) for fits in leaders for fit in fits]
    fits = run_tasks(lambda parameters, rng: refine(fine, parameters, rng, 3, 3), candidates, rng, "refining")
    for _ in range(settings.rounds - 1):
        parents = [fit.parameters for fit in [*_ranked(fits, 0)[:1], *_best_scarred(fine, fits, 2)]]
        fits += [fit for found in run_tasks(partial(_jump, fine), parents, rng, "refining") for fit in found]
    finalists = [fit.parameters for fit in [*_ranked(fits, 0)[:2], *_best_scarred(fine, fits, 3)]]
    best = _ranked(fits, 1)[0]
    if best.evidence_cost < _ranked(fits, 0)[0].evidence_cost - SCAR_PENALTIES[0]:
        [double] = run_tasks(partial(_with_second_scar, fine), [best.parameters], rng, "trying two scars")
        if double.evidence_cost < best.evidence_cost:
            # The second scar may have made the first needless.
            finalists += [double.parameters, proposals.with_only_scar(double.parameters, 1)]

    def explored(candidates: list[Parameters]) -> list[Fit]:
        return run_tasks(
            lambda parameters, rng: refine(full, parameters, rng, 5 * settings.rounds, 4), candidates, rng, "exploring"
        )

    fits = _ranked(explored(finalists))
    if fits[0].scar_count and full.prior.uneven:
        # The cheaper problems mislead where the model strains, so the scar's lead may be no more than luck.
        fits += explored([proposals.without_scar(fits[0].parameters), _ranked(fits, 0)[0].parameters])
    return _ranked(fits)


def _starts(firsts: list[Fit], count: int) -> list[Fit | str]:
    """Return a fit of each rhythm that has hope, then fresh starts for those rhythms in turn."""
    hopeful = [fit for fit in firsts if fit.evidence_cost < firsts[0].evidence_cost + HOPELESS][: max(count // 2, 1)]
    rhythms = [fit.parameters.hypothesis.rhythm for fit in hopeful]
    # The likeliest rhythm has the first two turns.
    fresh = [rhythms[turn % len(rhythms)] if turn > 1 else rhythms[0] for turn in range(count - len(hopeful))]
    return [*hopeful, *fresh]


def _first_fit(problem: Problem, rhythm: str, rng: Generator) -> Fit:
    draws, kept = FIRST_DRAWS[rhythm]
    candidates = best_by_qrs(problem, [proposals.drawn(problem.prior, rhythm, rng) for _ in range(draws)], kept)
    return _winner(problem, candidates, rng)


def _search_coarsely(problem: Problem, rounds: int, start: Fit | str, rng: Generator) -> list[Fit]:
    """Return the best fit without scar, and the best two with one."""
    fits = [_first_fit(problem, start, rng) if isinstance(start, str) else start]
    for _ in range(rounds):
        for scars in (0, 1):
            fits += _jump(problem, _ranked(fits, scars)[0].parameters, rng)
    return [*_ranked(fits, 0)[:1], *_best_scarred(problem, fits, 2)]


def _jump(problem: Problem, parent: Parameters, rng: Generator) -> list[Fit]:
    """Return the best jump that keeps the number of scars, and the best that changes it."""
    prior = problem.prior
    moved = _tried(problem, parent, proposals.with_moved_sites, rng, 2)
    if not parent.hypothesis.scars:
        scarred = _with_one_more_scar(problem, parent, rng, 4)
        return [_winner(problem, moved, rng), _winner(problem, scarred, rng)]
    fresh = [
        proposals.with_scars_of(proposals.drawn(prior, parent.hypothesis.rhythm, rng), parent) for _ in range(JUMPS)
    ]
    moved += [*best_by_qrs(problem, fresh, 1), *_tried(problem, parent, proposals.with_nudged_scar, rng, 1)]
    return [_winner(problem, moved, rng), refine(problem, proposals.without_scar(parent), rng, 2, 3)]


def _tried(
    problem: Problem,
    parent: Parameters,
    jump: Callable[[Prior, Parameters, Generator], Parameters],
    rng: Generator,
    count: int,
) -> list[Parameters]:
    return best_jumps(problem, parent, [jump(problem.prior, parent, rng) for _ in range(JUMPS // 2 * count)], count)


def _with_one_more_scar(problem: Problem, parent: Parameters, rng: Generator, count: int) -> list[Parameters]:
    return best_jumps(problem, parent, proposals.with_added_scars(problem.prior, parent, rng), count)


def _with_second_scar(problem: Problem, parent: Parameters, rng: Generator) -> Fit:
    return _winner(problem, _with_one_more_scar(problem, parent, rng, 2), rng)


def _winner(problem: Problem, candidates: list[Parameters], rng: Generator) -> Fit:
    fits = sorted((refine(problem, parameters, rng, 0, 3) for parameters in candidates), key=lambda fit: fit.cost)
    return _ranked([refine(problem, fit.parameters, rng, 3, 3) for fit in fits[: max(len(fits) // 2, 1)]])[0]


def _best_scarred(problem: Problem, fits: list[Fit], count: int) -> list[Fit]:
    """Return the best fits with one scar.

    The last place is kept for a sizeable scar: small ones settle sooner, and would crowd it out half refined.
    """
    ranked = _ranked(fits, 1)
    sizeable = (n for n, fit in enumerate(ranked) if problem.model.scar_shares(fit.parameters).sum() >= SCAR_SHARES[0])
    last = max(next(sizeable, 0), count - 1)
    return ranked[: count - 1] + ranked[last : last + 1]


def _ranked(fits: list[Fit], scar_count: int | None = None) -> list[Fit]:
    return sorted((fit for fit in fits if scar_count in (None, fit.scar_count)), key=lambda fit: fit.evidence_cost)
