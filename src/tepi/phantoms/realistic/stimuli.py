"""When and where a beat is started: by a Purkinje network with hundreds of junctions, or by an electrode."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.phantoms.realistic.muscle import Muscle

ONSET_MS = 35.0
STIMULUS_RADIUS_MM, ELECTRODE_RADIUS_MM = 2.6, 4.5
BRANCH_POINTS, BRANCHES = 700, 9
# Where each fascicle meets the network: in the LV or not, on the RV's free wall or not, degrees, height, and ms.
FASCICLES = (
    (True, False, 0, 0.55, 0),
    (True, False, 100, 0.58, 8),
    (True, False, -95, 0.42, 6),
    (False, True, 15, 0.42, 8),
    (False, False, 10, 0.3, 8),
)


def conducted_ms(muscle: Muscle, rhythm: str, rng: np.random.Generator) -> Array:
    """Return each voxel's time of stimulus. A block leaves its own ventricle without any."""
    wall = muscle.wall
    in_lv, on_rv_wall = wall.to_lv_mm < wall.to_rv_mm, wall.region == RV_FREE_WALL
    times_ms = np.full(len(in_lv), np.inf)
    speed_m_per_s, density = rng.uniform(2.4, 4), rng.uniform(0.15, 0.45)
    tree = KDTree(muscle.points_mm)
    for side in {"sinus": (True, False), "lbbb": (False,), "rbbb": (True,)}[rhythm]:
        reached = muscle.endocardium & (in_lv == side) & (wall.height < rng.uniform(0.72, 0.95))
        nodes = rng.choice(np.flatnonzero(reached), BRANCH_POINTS)
        gaps_mm, others = KDTree(muscle.points_mm[nodes]).query(muscle.points_mm[nodes], BRANCHES)
        crossing_ms = gaps_mm * rng.uniform(1, 1.4, gaps_mm.shape) / speed_m_per_s + 1e-3
        graph = sparse.csr_array((crossing_ms.ravel(), others.ravel(), BRANCHES * np.arange(len(nodes) + 1)))
        arrivals_ms = []
        for _, free_wall, angle_deg, height, delay_ms in (own for own in FASCICLES if own[0] == side):
            turn_rad = np.angle(np.exp(1j * (wall.angle_rad[nodes] - np.radians(angle_deg + rng.normal(0, 18)))))
            miss = np.hypot(0.3 * turn_rad, wall.height[nodes] - rng.normal(height, 0.08))
            root = np.argmin(miss + (on_rv_wall[nodes] != free_wall))
            arrivals_ms.append(delay_ms * rng.uniform(0, 2) + dijkstra(graph, directed=False, indices=root))
        junctions = rng.random(len(nodes)) < density
        for node, arrival_ms in zip(nodes[junctions], np.min(arrivals_ms, axis=0)[junctions]):
            near = tree.query_ball_point(muscle.points_mm[node], STIMULUS_RADIUS_MM)
            times_ms[near] = np.minimum(times_ms[near], arrival_ms + rng.uniform(0, 4))
    return ONSET_MS + times_ms - times_ms.min()


def paced_ms(muscle: Muscle, site_mm: Array) -> Array:
    return np.where(np.linalg.norm(muscle.points_mm - site_mm, axis=1) < ELECTRODE_RADIUS_MM, ONSET_MS, np.inf)
