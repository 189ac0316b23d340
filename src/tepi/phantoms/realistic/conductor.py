"""The conductor as it really is: a chest of many tissues, in which nothing is quite where the files say."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tepi.anatomy import standard_adult
from tepi.anatomy.ventricles import Blood
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, unit
from tepi.forward.boundary_elements import Interface, lead_potentials
from tepi.forward.lead_field import filled_heart
from tepi.forward.shape_functions import moving_least_squares
from tepi.phantoms.realistic.muscle import Muscle
from tepi.surface import Surface, level_surface

BULK_S_PER_M, BLOOD_S_PER_M = 0.22, 0.65
SHIFT_MM, TURN_DEG, ELECTRODE_SD_MM = (3, 8), (3, 7), 4.0
CONTACT_SD_MM, CONTACT_RADIUS_MM = 1.5, 1.0
SMOOTH_SAMPLES = 6000


class Chest:
    """The built-in adult's chest around a heart that is given in its frame."""

    def __init__(self, heart: Surface, blood: Blood, rng: np.random.Generator) -> None:
        turn = Rotation.from_rotvec(rng.uniform(*TURN_DEG) * unit(rng.normal(size=3)), degrees=True)
        shift_mm, centre_mm = rng.uniform(*SHIFT_MM) * unit(rng.normal(size=3)), heart.vertices_mm.mean(axis=0)
        self.moved = lambda points_mm: turn.apply(points_mm - centre_mm) + centre_mm + shift_mm
        heart, *pools = (Surface(self.moved(part.vertices_mm), part.faces) for part in (heart, *blood.pools))
        self.skin = standard_adult.chest().with_about(700)
        fat_mm = np.minimum(rng.uniform(5, 14), 0.5 * heart.distance_mm(self.skin.vertices_mm))
        lean = Surface(self.skin.vertices_mm - fat_mm[:, None] * self.skin.mesh.vertex_normals, self.skin.faces)
        fat_s_per_m = rng.uniform(0.04, 0.09)
        organs = [(lung, rng.uniform(0.04, 0.1)) for lung in standard_adult.lungs(heart)]
        organs += [(_liver(heart), 0.12), (_ellipsoid((0, 70, -40), (14, 18, 200)), 0.02)]
        organs += [(pool, BLOOD_S_PER_M) for pool in pools]
        self.interfaces = [Interface(self.skin, fat_s_per_m, 0), Interface(lean, BULK_S_PER_M, fat_s_per_m)]
        self.interfaces += [Interface(organ.with_about(400), inside, BULK_S_PER_M) for organ, inside in organs]

    def on_skin(self, muscle: Muscle, stated_mm: Array, rng: np.random.Generator) -> Array:
        """Return the lead potentials, as voxels × electrodes. They are smooth, so a sample of the voxels gives them."""
        true_mm = self.skin.closest(stated_mm + rng.normal(0, ELECTRODE_SD_MM, stated_mm.shape))[0]
        sample_mm = rng.choice(muscle.points_mm, SMOOTH_SAMPLES, replace=False)
        sampled = lead_potentials(self.interfaces, true_mm, self.moved(sample_mm))
        return (moving_least_squares(sample_mm, muscle.points_mm) @ (sampled - sampled.mean(axis=0))).astype(np.float32)

    def in_blood(self, muscle: Muscle, touching_mm: Array) -> Array:
        nearby = [Interface(self.skin, BULK_S_PER_M, 0), *self.interfaces[-2:]]
        return _centred(
            lead_potentials(nearby, self.moved(touching_mm), self.moved(muscle.points_mm), CONTACT_RADIUS_MM)
        )


def isolated(heart: Surface, blood: Blood, muscle: Muscle, stated_mm: Array, rng: np.random.Generator) -> Array:
    """Return the lead potentials of a sock on a heart that hangs in air, full of blood."""
    outer = filled_heart(heart, blood)
    # The true wall may lie a little beyond the stated one.
    outer = Surface(outer.vertices_mm + 1.5 * outer.mesh.vertex_normals, outer.faces)
    interfaces = [Interface(outer, BULK_S_PER_M, 0), *(Interface(p, BLOOD_S_PER_M, BULK_S_PER_M) for p in blood.pools)]
    true_mm = outer.closest(stated_mm + rng.normal(0, CONTACT_SD_MM, stated_mm.shape))[0]
    return _centred(lead_potentials(interfaces, true_mm, muscle.points_mm, CONTACT_RADIUS_MM))


def _centred(potentials: Array) -> Array:
    return (potentials - potentials.mean(axis=0)).astype(np.float32)


def _ellipsoid(centre_mm: tuple[float, ...], radii_mm: tuple[float, ...]) -> Surface:
    ball = trimesh.creation.icosphere(2)
    return Surface(np.array(ball.vertices * radii_mm + centre_mm), np.array(ball.faces, np.int64))


def _liver(heart: Surface) -> Surface:
    voxels = Voxels.around(np.array([[-130.0, -80, -170], [60, 50, -30]]), 8.0)
    points_mm = voxels.centres_mm()
    hull = Surface.of(heart.mesh.convex_hull)
    clear_mm = np.where(hull.contains(points_mm), -1, 1) * hull.distance_mm(points_mm) - 6
    liver_mm = 50 * (1 - np.linalg.norm((points_mm - [-40, -20, -95]) / [90, 62, 52], axis=1))
    return level_surface(np.minimum(liver_mm, clear_mm).reshape(voxels.shape), voxels.corner_mm, voxels.spacing_mm)
