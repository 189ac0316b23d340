"""The generic healthy beat: where it starts, after Durrer and colleagues (1970), and how it spreads."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.anatomy.onset_sites import DURRER_SITES, site_index
from tepi.arrays import Array
from tepi.kalman.aliev_panfilov import AlievPanfilov
from tepi.kalman.coupling import calibrated_coupling, kinetics_of
from tepi.kalman.settings import ModelSettings
from tepi.parallel.device import CPU, Device
from tepi.signals.timing import Timing


@dataclass(frozen=True)
class Stimulus:
    point: int
    delay_ms: float
    reaches_purkinje: bool = True


def near_endocardium(heart: Heart, of_lv: bool) -> Array:
    cloud = heart.cloud
    return (cloud.wall.to_lv_mm if of_lv else cloud.wall.to_rv_mm) < 0.75 * cloud.spacing_mm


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
    reach_mm = 1.8 * heart.cloud.spacing_mm
    start_ms = np.full(len(cloud.points_mm), np.inf)
    for site in sites:
        endocardium = near_endocardium(heart, cloud.wall.to_lv_mm[site.point] <= cloud.wall.to_rv_mm[site.point])
        # One point alone is drained by its neighbours before it can excite them.
        near = np.linalg.norm(cloud.points_mm - cloud.points_mm[site.point], axis=1) < 0.7 * reach_mm
        arrival_ms = np.where(near, 0, np.inf)
        if settings.purkinje_m_per_s and site.reaches_purkinje and endocardium[site.point]:
            tree = KDTree(cloud.points_mm[endocardium])
            path_mm = dijkstra(
                tree.sparse_distance_matrix(tree, reach_mm).tocsr(), indices=endocardium[: site.point].sum()
            )
            arrival_ms = np.full_like(arrival_ms, np.inf)
            arrival_ms[endocardium] = path_mm / settings.purkinje_m_per_s
        start_ms = np.minimum(start_ms, site.delay_ms + arrival_ms)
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
    sites: list[Stimulus] | None = None,
    device: Device = CPU,
) -> AlievPanfilov:
    coupling = calibrated_coupling(heart.cloud.points_mm, heart.cloud.fibres, heart.cloud.spacing_mm, settings)
    rate = settings.e
    if settings.match_t_wave and timing.t_peak_ms is not None:
        wanted_ms = timing.t_peak_ms - (timing.qrs_onset_ms + timing.qrs_end_ms) / 2
        # The plateau lasts while recovery builds, so its length goes as 1 / e.
        rate *= _cell_duration_ms(settings) / wanted_ms
    start_ms = timing.qrs_onset_ms + stimulus_start_ms(heart, sites or first_sites(heart), settings)
    kinetics = replace(kinetics_of(settings), a=thresholds(heart, settings), e=rate)
    return AlievPanfilov(coupling, start_ms, step_ms, kinetics, device)


def _cell_duration_ms(settings: ModelSettings) -> float:
    cell = AlievPanfilov(sparse.csr_array((1, 1)), np.zeros(1), 1.0, kinetics_of(settings))
    return float(np.sum(cell.run(round(2 * settings.time_unit_ms / settings.e)) > 0.5))
