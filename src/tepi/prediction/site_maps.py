"""Two questions that pacing many sites in turn can answer: where to resynchronise, and where a beat came from."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.paths import on_endocardium
from tepi.anatomy.ventricles import LV_FREE_WALL
from tepi.arrays import Array, unit
from tepi.eikonal.draws import LIVING_SHARE
from tepi.eikonal.kernels import SHARE
from tepi.eikonal.model import Wave
from tepi.eikonal.prior import Parameters
from tepi.errors import InputError, some
from tepi.parallel.backend import Backend
from tepi.prediction.beat import predicted_beat
from tepi.prediction.paced_heart import PacedHeart
from tepi.results.result import Result

DRAWS = 8
EPICARDIAL_SITES, ENDOCARDIAL_SITES = 120, 60
SPREAD_SITES, CLOSE_SITES, CLOSE_NODES = 240, 60, 150
STEP_MS = 2.0
# A recorded onset may be mistimed, and the wave faster or slower than the fitted heart's.
SHIFTS_MS, STRETCHES = np.arange(-20, 21, 4), np.exp(0.05 * np.arange(-5, 6))
FEWEST_LEADS, SAME_PLACE_MM = 4, 10.0


def resynchronisation_map(heart: PacedHeart, other_sites: list[list[float]] | None) -> Result:
    """Rank sites on the LV's free wall by total activation time, each paced together with the other sites."""
    grid, wall = heart.heart.grid, heart.heart.grid.wall
    if not heart.result.has_segments or not len(heart.wall.rv_endocardium):
        raise InputError(f"The heart of {heart.result.subject} has no RV, so there is nothing to resynchronise.")
    rv_apex = heart.wall.rv_endocardium[wall.height[heart.wall.rv_endocardium].argmin()]
    others = heart.checked_sites(other_sites or [grid.points_mm[rv_apex].tolist()])
    free, epicardium = wall.region == LV_FREE_WALL, wall.to_epicardium_mm < 0.45 * heart.heart.grid_spacing_mm
    outside_mm = farthest_points(grid.points_mm[free & epicardium], EPICARDIAL_SITES)
    inside_mm = farthest_points(grid.points_mm[free & on_endocardium(heart.heart)], ENDOCARDIAL_SITES)
    sites_mm = np.vstack([outside_mm, inside_mm])
    choices = [np.vstack([[*site_mm, 0], others]) for site_mm in sites_mm]
    times_ms = _by_draw(heart, choices, lambda wave: np.ptp(wave.times_ms[0, wave.fields[SHARE] > LIVING_SHARE]))
    order = np.argsort(times_ms.mean(axis=0))
    shown = heart.result["region"] == LV_FREE_WALL
    return _ranked(heart, [choices[i] for i in order], times_ms[:, order], "resynchronised_activation_ms", shown)


def pace_map(heart: PacedHeart, ectopic: Result) -> Result:
    """Rank sites throughout the wall by the correlation of their QRS with that of a recorded beat."""
    names = list(heart.result["leads/name"])
    places_mm = dict(zip(names, heart.result["leads/position_mm"]))
    shared = [
        name
        for name, place_mm in zip(ectopic["leads/name"], ectopic["leads/position_mm"])
        if np.linalg.norm(places_mm.get(name, np.inf) - place_mm) < SAME_PLACE_MM
    ]
    if "leads/recorded_mv" not in ectopic or len(shared) < max(FEWEST_LEADS, len(ectopic["leads/name"]) / 2):
        raise InputError(
            f"The result of {ectopic.subject} must be of a beat recorded on the leads of {heart.result.subject}, "
            f"which are {some(names)}, at the same places."
        )
    own, theirs = ([list(result["leads/name"]).index(name) for name in shared] for result in (heart.result, ectopic))
    since_ms = np.arange(0, ectopic["qrs_end_ms"] - ectopic["qrs_onset_ms"], STEP_MS)
    onset_ms, on_heart = heart.prior.timing.qrs_onset_ms, heart.result["leads/on_heart"][own]

    def patterns(signals_mv: Array, step_ms: float, at_ms: Array) -> Array:
        """Sample times × leads, and give each kind of lead its own reference and an equal weight."""
        sampled_mv = signals_mv[np.clip(np.round(at_ms / step_ms).astype(int), 0, len(signals_mv) - 1)]
        kinds = [sampled_mv[..., on_heart == kind] for kind in np.unique(on_heart)]
        flat = [(kind - kind.mean(axis=-1, keepdims=True)).reshape(*at_ms.shape[:-1], -1) for kind in kinds]
        return unit(np.concatenate([unit(kind) for kind in flat], axis=-1))

    at_ms = ectopic["qrs_onset_ms"] + SHIFTS_MS[:, None, None] + STRETCHES[:, None] * since_ms
    recorded = patterns(ectopic["leads/recorded_mv"][:, theirs], ectopic.step_ms, at_ms.reshape(-1, len(since_ms)))
    responses = heart.responses(round((onset_ms + since_ms[-1]) / heart.step_ms) + 1)

    def matches(sites_mm: Array) -> Array:
        def qrs(wave: Wave) -> Array:
            return patterns(heart.signals_mv(wave, responses)[:, own], heart.step_ms, onset_ms + since_ms)

        return _by_draw(heart, _alone(sites_mm), qrs, lambda paced: (paced @ recorded.T).max(axis=1))

    nodes_mm = heart.heart.grid.points_mm
    spread_mm = farthest_points(nodes_mm, SPREAD_SITES)
    rough = matches(spread_mm)
    near = KDTree(nodes_mm).query(spread_mm[rough.mean(axis=0).argmax()], CLOSE_NODES)[1]
    close_mm = farthest_points(nodes_mm[near], CLOSE_SITES + 1)[1:]
    sites_mm, match = np.vstack([spread_mm, close_mm]), np.hstack([rough, matches(close_mm)])
    order = np.argsort(-match.mean(axis=0))
    everywhere = np.ones(len(heart.result["points_mm"]), bool)
    return _ranked(heart, _alone(sites_mm[order]), match[:, order], "pace_map_r", everywhere)


def _alone(sites_mm: Array) -> list[Array]:
    return [np.array([[*site_mm, 0]]) for site_mm in sites_mm]


def _by_draw(
    heart: PacedHeart,
    choices: list[Array],
    of_wave: Callable[[Wave], Array],
    of_all: Callable[[Array], Array] = np.asarray,
) -> Array:
    """Return draws × choices."""

    def of_draw(draw: Parameters) -> Array:
        return of_all(np.array([*map(of_wave, heart.paced(draw, choices))]))

    with Backend().thread_pool() as pool:
        return np.array([*pool.map(of_draw, heart.draws[:DRAWS])])


def _ranked(heart: PacedHeart, choices: list[Array], values: Array, name: str, shown: Array) -> Result:
    """Return the beat of the first choice, with the values of them all as a list and as a map."""
    best, points_mm = predicted_beat(heart, choices[0]), heart.result["points_mm"]
    sites_mm, means = np.array([sites[0, :3] for sites in choices]), values.mean(axis=0)
    apart_mm, nearest = KDTree(sites_mm).query(points_mm, 3)
    mapped = np.average(means[nearest], axis=1, weights=(apart_mm + 1) ** -2.0)
    ranking = {
        name: np.where(shown, mapped, np.nan).astype(np.float32),
        "sites/position_mm": sites_mm,
        f"sites/{name}": means,
        "sites/sd": values.std(axis=0),
    }
    return Result(best.datasets | ranking, best.attributes)
