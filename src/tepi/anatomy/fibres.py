"""Rule-based fibres: a helix whose angle turns evenly with depth."""

import numpy as np

from tepi.anatomy.ventricles import Frame, WallCoordinates
from tepi.arrays import Array, unit


def wall_tangents(wall: WallCoordinates, frame: Frame) -> tuple[Array, Array]:
    """Circumferential and apex-to-base directions in the plane of the wall."""
    # The nudge gives the very apex, where the wall faces along the axis, a direction too.
    around = unit(np.cross(frame.axes[2] + 1e-3 * frame.axes[0], wall.outward))
    return around, np.cross(wall.outward, around)


def helix_fibres(wall: WallCoordinates, frame: Frame, endocardial_deg: float, epicardial_deg: float) -> Array:
    """A positive angle is a right-handed helix."""
    around, upward = wall_tangents(wall, frame)
    angle = np.radians(endocardial_deg + (epicardial_deg - endocardial_deg) * wall.depth)[:, None]
    return np.cos(angle) * around + np.sin(angle) * upward
