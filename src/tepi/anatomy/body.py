"""The body around a heart: its axes, a torso where none is given, and the standard ECG's electrodes."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.anatomy.ventricles import Frame
from tepi.arrays import Array, unit
from tepi.surface import Surface

CLEAR_COMPONENT, CLEAR_OFFSET_MM = 0.2, 5.0
MIRROR_SAMPLES, MIRROR_STEP_DEG = 300, 6
# One mirror plane is the midline's if it fits twice as well as the plane across it, and by more than this.
CLEAR_ASYMMETRY_MM = 3.0
USUAL_RADIUS_MM, LEAST_COVER_MM, SMOOTH_CHORD = 170.0, 8.0, 0.9
# Degrees around the chest from the sternum towards the left, and mm above the heart's centre.
STANDARD_ELECTRODES = {
    "RA": (-70, 150),
    "LA": (70, 150),
    "LL": (45, -220),
    "V1": (-12, 10),
    "V2": (12, 10),
    "V3": (25, -5),
    "V4": (40, -20),
    "V5": (62, -20),
    "V6": (90, -20),
}


@dataclass(frozen=True)
class BodyAxes:
    axes: Array
    """Rows: left, back and head."""
    clear: bool
    """Whether every sign agrees with a second cue."""
    flattened: bool
    """Whether the torso is flatter from front to back than it is any other way, as a person's is."""

    @property
    def mirrored(self) -> bool:
        return self.clear and bool(np.linalg.det(self.axes) < 0)


@dataclass(frozen=True)
class PlaceInChest:
    from_front_mm: float
    from_back_mm: float
    to_left_mm: float


def body_axes(torso: Surface, heart: Surface, frame: Frame) -> BodyAxes:
    """Most of a torso's skin faces front or back, and its sides mirror each other.

    The signs come from the apex, which points left, forward and down.
    """
    mesh = torso.mesh
    facing, directions = np.linalg.eigh((mesh.face_normals.T * mesh.area_faces) @ mesh.face_normals)
    flattened = bool(facing[2] > 1.15 * facing[1])
    guesses = [_signed(axes, frame) for axes in _mirror_axes(torso, directions.T)]
    # Where the top mirrors the bottom too, as in a barrel, less of the skin faces along the body than across it.
    across, _, along = (mesh.area_faces @ (mesh.face_normals @ guesses[0].T) ** 2).tolist()
    distinct = len(guesses) == 1 or max(across, along) > 1.1 * min(across, along)
    if along > across:
        guesses.reverse()
    # The heart lies left of the middle and towards the front, and its RV lies to the right and in front.
    offset_mm, septal = guesses[0] @ (heart.mesh.centroid - mesh.center_mass), guesses[0] @ frame.axes[0]
    agreed = min(offset_mm[0], -offset_mm[1]) > CLEAR_OFFSET_MM and septal[:2].max() < 0 and septal[2] < 0.4
    if agreed and flattened and distinct and np.abs(guesses[0] @ frame.axes[2]).min() > CLEAR_COMPONENT:
        return BodyAxes(guesses[0], True, flattened)
    # In doubt the body is taken to be unmirrored, if need be by changing the sign that the apex shows least.
    axes = guesses[0] if distinct else max(guesses, key=np.linalg.det)
    if np.linalg.det(axes) < 0:
        axes[np.abs(axes @ frame.axes[2]).argmin()] *= -1
    return BodyAxes(axes, False, flattened)


def _mirror_axes(torso: Surface, directions: Array) -> list[Array]:
    """Unsigned rows for left, back and head. There are two sets if the torso is as symmetric one way as the other.

    `directions` are those that least, more and most of the skin faces. In a torso as wide as it is tall, the first
    two may lie anywhere in the frontal plane.
    """
    middle_mm = torso.mesh.center_mass
    skin_mm = torso.sample(MIRROR_SAMPLES)[0] - middle_mm

    def normal(angle_deg: float, tilt_deg: float = 0) -> Array:
        angle, tilt = np.radians([angle_deg, tilt_deg])
        return unit(np.array([np.sin(angle), np.cos(angle), np.tan(tilt)]) @ directions)

    def misfit_mm(left: Array) -> float:
        return float(torso.distance_mm(middle_mm + skin_mm - 2 * np.outer(skin_mm @ left, left)).mean())

    start_deg = min(range(0, 180, MIRROR_STEP_DEG), key=lambda angle_deg: misfit_mm(normal(angle_deg)))
    simplex = np.array([start_deg, 0]) + MIRROR_STEP_DEG / 2 * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": 0.2, "fatol": 0.02, "maxfev": 40}
    best = minimize(lambda angles: misfit_mm(normal(*angles)), simplex[0], method="Nelder-Mead", options=options)
    left = normal(*best.x)
    head = unit(np.cross(left, directions[2]))
    axes = np.array([left, np.cross(head, left), head])
    return [axes] if misfit_mm(head) > max(2 * best.fun, best.fun + CLEAR_ASYMMETRY_MM) else [axes, axes[::-1]]


def _signed(axes: Array, frame: Frame) -> Array:
    return axes * (np.where(axes @ frame.axes[2] < 0, -1, 1) * [-1, 1, 1])[:, None]


def place_in_chest(torso: Surface, heart: Surface, body: BodyAxes) -> PlaceInChest:
    """How near the heart comes to the skin that faces forward and backward, and where its centre lies."""
    skin_mm, normals = torso.sample(20_000)
    facing_back, wall_mm = normals @ body.axes[1], heart.sample(500)[0]
    from_front_mm = KDTree(skin_mm[facing_back < -0.5]).query(wall_mm)[0].min()
    from_back_mm = KDTree(skin_mm[facing_back > 0.5]).query(wall_mm)[0].min()
    to_left_mm = body.axes[0] @ (heart.mesh.centroid - torso.mesh.center_mass)
    return PlaceInChest(float(from_front_mm), float(from_back_mm), float(to_left_mm))


def standard_electrodes_mm(torso: Surface, heart: Surface, body: BodyAxes) -> Array:
    """Places on the skin, in the order of STANDARD_ELECTRODES."""
    skin_mm, middle_mm = torso.sample(40_000)[0], torso.mesh.center_mass
    left, back, head = body.axes @ (skin_mm - middle_mm).T
    head -= body.axes[2] @ (heart.mesh.centroid - middle_mm)
    angles_deg, (low_mm, high_mm) = np.degrees(np.arctan2(left, -back)), np.quantile(head, [0.12, 0.88])
    misses = [
        np.hypot(2.5 * (angles_deg - a), head - np.clip(h, low_mm, high_mm)) for a, h in STANDARD_ELECTRODES.values()
    ]
    return skin_mm[np.argmin(misses, axis=1)]


def fitted_torso(electrodes_mm: Array, heart: Surface) -> Surface:
    """A smooth surface through the electrodes, of the usual size where there are none."""
    centre_mm, ball = heart.mesh.centroid, trimesh.creation.icosphere(4)
    directions, seen = np.array(ball.vertices), unit(electrodes_mm - centre_mm)

    def alike(these: Array) -> Array:
        apart = np.sqrt(3) * cdist(these, seen) / SMOOTH_CHORD
        return (1 + apart) * np.exp(-apart)

    log_radii = np.log(np.linalg.norm(electrodes_mm - centre_mm, axis=1) / USUAL_RADIUS_MM)
    weights = np.linalg.solve(alike(seen) + 1e-3 * np.eye(len(seen)), log_radii)
    offsets_mm = heart.sample(4000)[0] - centre_mm
    heart_mm = np.max(np.linalg.norm(offsets_mm, axis=1) * (directions @ unit(offsets_mm).T > 0.985), axis=1)
    radii_mm = np.maximum(USUAL_RADIUS_MM * np.exp(alike(directions) @ weights), heart_mm + LEAST_COVER_MM)
    return Surface(centre_mm + radii_mm[:, None] * directions, np.array(ball.faces, np.int64))
