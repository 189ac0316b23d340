"""An old infarct: a wedge of one artery's territory, with a dense core and a patchy border."""

import numpy as np

from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.phantoms.realistic.muscle import Muscle

# Each territory's middle in degrees from the septum, and the heights between which it lies.
TERRITORIES = {"LAD": (45, -0.3, 0.8), "RCA": (-80, 0.2, 1.05), "LCx": (175, 0.25, 1.0)}
# The depths between which the scar lies.
LAYERS = {"transmural": (-1, 1.4), "inner": (-1, 0.55), "outer": (0.45, 2)}
WALL_MM = 10.0


def infarct(
    muscle: Muscle, territory: str, layer: str, share_of_lv: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Mark the scar, and the dead tissue in it. `share_of_lv` is what it would take if it were transmural."""
    wall = muscle.wall
    angle_deg, low, high = TERRITORIES[territory]
    turn_rad = np.angle(np.exp(1j * (wall.angle_rad - np.radians(angle_deg + rng.normal(0, 20)))))
    up = (wall.height - rng.normal((low + high) / 2, 0.07)) / (high - low)
    # All the way round is near at the apex.
    around = turn_rad * np.clip(wall.height / 0.35, 0, 1) * rng.uniform(0.3, 0.5)
    far_mm = 70 * np.hypot(up, around) + 2.5 * muscle.noise(12, rng)
    in_lv = wall.region != RV_FREE_WALL
    along_mm = np.quantile(far_mm[in_lv], share_of_lv) - far_mm
    # Only the right coronary artery feeds the RV's free wall.
    along_mm -= ~in_lv * (wall.to_lv_mm * 0.3 if territory == "RCA" else 50)
    inner, outer = LAYERS[layer]
    depth = wall.depth + 0.12 * muscle.noise(12, rng)
    inside_mm = np.minimum(along_mm, WALL_MM * np.minimum(depth - inner, outer - depth))
    dead = inside_mm + 1.5 * muscle.noise(1.5, rng) > rng.uniform(1, 3.8)
    return inside_mm > 0, dead & (inside_mm > 0)
