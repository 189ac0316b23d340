"""The 17 AHA segments of the LV, 9 of the RV free wall, and three layers."""

import numpy as np

from tepi.anatomy.ventricles import RV_FREE_WALL, Frame, WallCoordinates
from tepi.arrays import Array

# In order of rising angle from mid-septum towards anterior.
BASAL_RING = np.array([2, 1, 6, 5, 4, 3])
APICAL_RING = np.array([14, 13, 16, 15])
FIRST_RV_SEGMENT = 18
SEPTAL_SEGMENTS = 2, 3, 8, 9, 14
ARTERIES = {"LAD": (1, 2, 7, 8, 13, 14, 17), "RCA": (3, 4, 9, 10, 15), "LCx": (5, 6, 11, 12, 16)}
"""The segments that each usually supplies, by the AHA's convention."""
_WALLS = "anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral"
SEGMENT_NAMES = [
    "unknown segment",
    *(f"{level} {wall}" for level in ("basal", "mid") for wall in _WALLS),
    *(f"apical {wall}" for wall in ("anterior", "septal", "inferior", "lateral")),
    "apex",
    *(f"RV {level} {wall}" for level in ("basal", "mid", "apical") for wall in ("anterior", "lateral", "inferior")),
]
BULLS_EYE = {
    **{int(n + 6 * ring): (3 - ring, 30 + 60 * place, 60) for ring in (0, 1) for place, n in enumerate(BASAL_RING)},
    **{int(n): (1, 90 * place, 90) for place, n in enumerate(APICAL_RING)},
    17: (0, 0, 360),
}
"""Each LV segment's ring from the apex, and the middle and width of its angle in degrees."""


def segments(wall: WallCoordinates, frame: Frame) -> Array:
    """RV segments run anterior, lateral, inferior within each of the basal, middle and apical thirds."""
    # The apex is the muscle beyond the end of the cavity.
    cap = np.clip(frame.cavity_tip_mm / frame.length_mm, 0.08, 0.3)
    third = np.floor(3 * (wall.height - cap) / (1 - cap))
    turn = wall.angle_rad / (2 * np.pi)
    basal = BASAL_RING[np.floor(6 * turn).astype(int) % 6]
    apical = APICAL_RING[np.floor(4 * turn + 0.5).astype(int) % 4]
    segment = np.select([third >= 2, third == 1, third == 0], [basal, basal + 6, apical], 17)
    rv = wall.region == RV_FREE_WALL
    if rv.any():
        segment[rv] = FIRST_RV_SEGMENT + 3 * _third(-wall.height[rv]) + _third(-wall.angle_rad[rv])
    return segment.astype(np.int8)


def layers(wall: WallCoordinates) -> Array:
    return np.clip(3 * wall.depth, 0, 2).astype(np.int8)


def layer_name(layer: int, in_septum: bool) -> str:
    """The septum has no epicardium, so its layers are named for their ventricle."""
    return (("LV side", "mid-septum", "RV side") if in_septum else ("endocardial", "mid-wall", "epicardial"))[layer]


def _third(values: Array) -> Array:
    return np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
