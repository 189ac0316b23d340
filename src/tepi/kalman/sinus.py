"""The generic healthy beat: where it starts, after Durrer and colleagues (1970), and how it spreads."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.anatomy.onset_sites import DURRER_SITES, site_index
from tepi.arrays import Array
from tepi.kalman.action_potential import SHORTEST_PLATEAU_MS, find_plateaus
from tepi.kalman.aliev_panfilov import AlievPanfilov
from tepi.kalman.coupling import calibrated_coupling, kinetics_of
from tepi.kalman.settings import ModelSettings
from tepi.kalman.travel import REACH_SPACINGS, arrival_ms, near_endocardium, travel_graph
from tepi.parallel.device import CPU, Device
from tepi.signals.timing import Timing

MATCHING_STEP_MS = 2.0


@dataclass(frozen=True)
class Stimulus:
    point: int
    delay_ms: float
    reaches_purkinje: bool = True


@dataclass(frozen=True)
class Onset:
    sites: list[Stimulus]
    slowness: float = 1.0
    """By which all times of the wave's spread are multiplied."""
    reentry_m_per_s: float = 0.0
    """The speed in endocardium that the wave enters from the muscle, if it is fast there."""


def first_sites(heart: Heart, rhythm: str | None = None, pacing_site_mm: list[float] | None = None) -> list[Stimulus]:
    """Return the stated pacing site, or else Durrer's sites less those of a blocked ventricle."""
    if pacing_site_mm:
        return [Stimulus(int(KDTree(heart.cloud.points_mm).query(pacing_site_mm)[1]), 0.0, reaches_purkinje=False)]
    sites = [site for site in DURRER_SITES.values() if near_endocardium(heart, site.in_lv).any()]
    sites = [site for site in sites if rhythm != ("lbbb" if site.in_lv else "rbbb")] or sites
    tip = heart.frame.cavity_tip_mm / heart.frame.length_mm
    first_ms = min(site.delay_ms for site in sites)
    return [
        Stimulus(site_index(heart.cloud, near_endocardium(heart, s.in_lv), s, tip), s.delay_ms - first_ms)
        for s in sites
    ]


def stimulus_start_ms(heart: Heart, sites: list[Stimulus], settings: ModelSettings) -> Array:
    """Return when each cloud point is stimulated, from the QRS onset. For most it is infinite."""
    cloud = heart.cloud
    reach_mm = REACH_SPACINGS * heart.cloud.spacing_mm
    start_ms = np.full(len(cloud.points_mm), np.inf)
    for site in sites:
        endocardium = near_endocardium(heart, cloud.wall.to_lv_mm[site.point] <= cloud.wall.to_rv_mm[site.point])
        # One point alone is drained by its neighbours before it can excite them.
        apart_mm = np.linalg.norm(cloud.points_mm - cloud.points_mm[site.point], axis=1)
        # Its neighbours are helped in their turn, or a correction could put out so small a wave.
        helped_ms = np.maximum(apart_mm - 0.7 * reach_mm, 0) / settings.across_fibre_m_per_s
        reached_ms = np.where(apart_mm < 1.5 * reach_mm, helped_ms, np.inf)
        if settings.purkinje_m_per_s and site.reaches_purkinje and endocardium[site.point]:
            tree = KDTree(cloud.points_mm[endocardium])
            path_mm = dijkstra(
                tree.sparse_distance_matrix(tree, reach_mm).tocsr(), indices=endocardium[: site.point].sum()
            )
            reached_ms = np.full_like(reached_ms, np.inf)
            reached_ms[endocardium] = path_mm / settings.purkinje_m_per_s
        start_ms = np.minimum(start_ms, site.delay_ms + reached_ms)
    return start_ms


def thresholds(heart: Heart, settings: ModelSettings) -> Array:
    """Return the model's `a` at each cloud point. Where it is higher, the action potential is shorter."""
    by_layer = np.array([settings.endocardial_a or settings.a, settings.a, settings.epicardial_a or settings.a])
    return by_layer[heart.cloud.layer]


def sinus_model(
    heart: Heart,
    timing: Timing,
    step_ms: float,
    settings: ModelSettings,
    onset: Onset | None = None,
    device: Device = CPU,
) -> AlievPanfilov:
    coupling = calibrated_coupling(heart.cloud.points_mm, heart.cloud.fibres, heart.cloud.spacing_mm, settings)
    onset = onset or Onset(first_sites(heart))
    start_ms = stimulus_start_ms(heart, onset.sites, settings)
    if onset.reentry_m_per_s:
        endocardium = near_endocardium(heart, True) | near_endocardium(heart, False)
        start_ms[endocardium] = arrival_ms(travel_graph(heart, settings, onset.reentry_m_per_s), start_ms)[endocardium]
    start_ms = timing.qrs_onset_ms + onset.slowness * start_ms
    kinetics = replace(
        kinetics_of(settings),
        a=thresholds(heart, settings),
        e=settings.e * onset.slowness,
        time_unit_ms=settings.time_unit_ms * onset.slowness,
        stimulus_ms=settings.stimulus_ms * onset.slowness,
    )
    if settings.match_t_wave and timing.t_peak_ms is not None:
        steps = round((timing.t_peak_ms + 2 * settings.time_unit_ms / settings.e) / MATCHING_STEP_MS)
        found = find_plateaus(
            AlievPanfilov(coupling, start_ms, MATCHING_STEP_MS, kinetics).run(steps), MATCHING_STEP_MS
        )
        wanted_ms = max(timing.t_peak_ms - np.nanmedian(found.activation_ms), SHORTEST_PLATEAU_MS)
        # The plateau lasts while recovery builds, so its length goes as 1 / e.
        kinetics = replace(kinetics, e=kinetics.e * np.median(found.excited_ms) / wanted_ms)
    return AlievPanfilov(coupling, start_ms, step_ms, kinetics, device)
