"""A beat with known answers, by shortest paths on a fine grid. It shares no kernel with the estimators."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit

from tepi.anatomy.heart import Heart
from tepi.anatomy.onset_sites import DURRER_SITES, site_index
from tepi.anatomy.paths import on_endocardium
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.forward.lead_field import grid_transfer_mv
from tepi.settings import ForwardSettings

ALONG_M_PER_S = 0.6
ACROSS_M_PER_S = 0.3
ENDOCARDIAL_M_PER_S = 1.8
QRS_ONSET_MS = 30.0
DURATION_MS = 480


@dataclass(frozen=True)
class PhantomScar:
    """A patch of the LV wall in which some strands survive: they conduct slowly, and fire weakly and briefly."""

    angle_deg: float = 170.0
    height: float = 0.55
    radius_mm: float = 26.0
    depths: tuple[float, float] = (0.0, 1.0)
    surviving_share: float = 0.3

    def covers(self, heart: Heart) -> Array:
        grid, wall = heart.grid, heart.grid.wall
        centre_mm = grid.points_mm[node_at(heart, self.angle_deg, self.height, 0.5)]
        near = np.linalg.norm(grid.points_mm - centre_mm, axis=1) < self.radius_mm
        return near & (wall.region != RV_FREE_WALL) & (wall.depth >= self.depths[0]) & (wall.depth <= self.depths[1])


@dataclass(frozen=True)
class PhantomBeat:
    activation_ms: Array
    duration_ms: Array
    scar: Array
    amplitude: Array
    conductivity_share: Array


def node_at(heart: Heart, angle_deg: float, height: float, depth: float) -> int:
    """Return the LV node nearest to these coordinates."""
    wall = heart.grid.wall
    turn_rad = np.angle(np.exp(1j * (wall.angle_rad - np.radians(angle_deg))))
    miss = np.hypot(0.4 * turn_rad, wall.height - height) + 0.2 * np.abs(wall.depth - depth)
    return int(np.argmin(miss + (wall.region == RV_FREE_WALL)))


def simulate_beat(
    heart: Heart, paths: Array, scar: PhantomScar | None = None, pacing_node: int | None = None
) -> PhantomBeat:
    grid = heart.grid
    endocardium = on_endocardium(heart)
    scarred = scar.covers(heart) if scar else np.zeros(len(endocardium), bool)
    offsets_mm = np.diff(grid.points_mm[paths], axis=1)[:, 0]
    length_mm2 = np.sum(offsets_mm**2, axis=1)
    along_mm2 = np.mean(np.einsum("pk,pek->pe", offsets_mm, grid.fibres[paths]) ** 2, axis=1)
    crossing_ms = np.sqrt(along_mm2 / ALONG_M_PER_S**2 + (length_mm2 - along_mm2) / ACROSS_M_PER_S**2)
    fast = (endocardium & ~scarred)[paths].all(axis=1)
    crossing_ms = np.where(fast, np.sqrt(length_mm2) / ENDOCARDIAL_M_PER_S, crossing_ms)
    graph = sparse.csr_array((crossing_ms * (1 + 2.5 * scarred[paths].mean(axis=1)), paths.T), (len(endocardium),) * 2)
    if pacing_node is None:
        tip = heart.frame.cavity_tip_mm / heart.frame.length_mm
        in_lv = grid.wall.to_lv_mm < grid.wall.to_rv_mm
        sites = [site_index(grid, endocardium & ~scarred & (in_lv == s.in_lv), s, tip) for s in DURRER_SITES.values()]
        delays_ms = [site.delay_ms + 3 * order for order, site in enumerate(DURRER_SITES.values())]
    else:
        sites = [pacing_node]
        delays_ms = [0]
    activation_ms = QRS_ONSET_MS + np.min(dijkstra(graph, False, sites) + np.c_[delays_ms], axis=0)
    duration_ms = 285 - 35 * grid.wall.depth - 15 * grid.wall.height - 70 * scarred
    conductivity_share = np.where(scarred, scar.surviving_share if scar else 1, 1)
    return PhantomBeat(activation_ms, duration_ms, scarred, np.where(scarred, 0.7, 1), conductivity_share)


def record(heart: Heart, beat: PhantomBeat, lead_potentials: Array, snr_db: float = 25, seed: int = 0) -> Array:
    """Return samples × electrodes in mV at 1,000 Hz, with white noise."""
    transfer_mv = grid_transfer_mv(heart, lead_potentials, ForwardSettings(), beat.conductivity_share)
    since_ms = (np.arange(DURATION_MS)[:, None] - beat.activation_ms).astype(np.float32)
    signals_mv = (beat.amplitude * expit(since_ms) * expit((beat.duration_ms - since_ms) / 12)) @ transfer_mv
    signals_mv -= signals_mv.mean(axis=1, keepdims=True)
    return signals_mv + np.random.default_rng(seed).normal(0, signals_mv.std() / 10 ** (snr_db / 20), signals_mv.shape)
