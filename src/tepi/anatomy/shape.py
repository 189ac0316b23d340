"""Whether a wall has the shape of ventricles alone."""

import numpy as np

from tepi.anatomy.ventricles import Frame
from tepi.surface import Surface

SAMPLES = 30_000
# As shares of the length from the apex. Atria make up a third or more of a whole heart's.
MIDDLE, TOP = (0.35, 0.6), (0.78, 0.95)
# The wall at the top, over that in the middle. Ventricles give 0.7 to 1.2, atrial walls less, and solid atria more.
THIN, THIN_UNDER_A_ROOF, SOLID = 0.55, 0.75, 2.5


def has_atria(wall: Surface, frame: Frame) -> bool:
    """The LV's wall keeps its thickness up to the valves, whereas atria and great vessels are thin, and roofed."""
    local_mm = frame.local_mm(wall.vertices_mm)
    samples_mm = np.random.default_rng(0).uniform(local_mm.min(axis=0), local_mm.max(axis=0), (SAMPLES, 3))
    heights, points_mm = samples_mm[:, 2] / frame.length_mm, frame.apex_mm + samples_mm @ frame.axes
    inside = wall.contains(points_mm)
    depths_mm = []
    for low, high in (MIDDLE, TOP):
        own = inside & (low < heights) & (heights < high)
        if not own.any():
            return False
        depths_mm.append(np.quantile(wall.distance_mm(points_mm[own]), 0.9))
    axis_mm = frame.apex_mm + np.outer(np.linspace(TOP[0], 1.2, 200) * frame.length_mm, frame.axes[2])
    least = THIN_UNDER_A_ROOF if wall.contains(axis_mm).any() else THIN
    return not least < depths_mm[1] / depths_mm[0] < SOLID
