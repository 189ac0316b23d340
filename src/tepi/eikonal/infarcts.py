"""Where infarcts lie and how large they are, before any recording is seen."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from tepi.anatomy.heart import Heart
from tepi.anatomy.segments import ARTERIES
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.fields import standard_places
from tepi.eikonal.wall_model import WallModel

DEPTH_SD = 0.2
SPARE_DRAWS = 3


@dataclass(frozen=True)
class Infarcts:
    """Scars of the model, as arrays whose first axis runs over them."""

    points_mm: Array
    axes: Array
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def anchor(self, index: int) -> scar.Anchor:
        return scar.Anchor(self.points_mm[index], self.axes[index])

    def chosen(self, indices: Array) -> "Infarcts":
        return Infarcts(self.points_mm[indices], self.axes[indices], self.values[indices])

    def inside(self, heart: Heart, wall: WallModel) -> Array:
        """Mark the nodes that lie in each scar."""
        inside = np.zeros((len(self), len(heart.grid.points_mm)), bool)
        for index, values in enumerate(self.values):
            nodes, inside_mm = scar.outline(heart, wall, self.anchor(index), values[None])
            inside[index, nodes] = inside_mm[0] > 0
        return inside


def territory_weights(heart: Heart) -> Array:
    """Return how often a scar is centred over each node, against an even spread over the LV."""
    wall, constants = heart.grid.wall, CONSTANTS.scars
    in_lv = wall.region != RV_FREE_WALL
    # A lone LV has no septum to count angles from.
    if in_lv.all():
        return np.ones(len(in_lv))
    shares, angles_deg, heights = np.array(list(constants.territories.values())).T
    middles = standard_places(heights, np.radians(angles_deg), False)
    apart = cdist(standard_places(wall.height, wall.angle_rad, False), middles) / constants.territory_radius
    near = np.exp(-(apart**2) / 2)
    in_territories = near / np.average(near, axis=0, weights=in_lv * heart.grid.volume_ml) @ shares
    return 1 + constants.share_in_territories * (in_territories - 1)


def draw_infarcts(heart: Heart, wall: WallModel, count: int, rng: np.random.Generator) -> Infarcts:
    lv_ml = heart.grid.volume_ml * (heart.grid.wall.region != RV_FREE_WALL)
    often = territory_weights(heart) * lv_ml / np.maximum(wall.thickness_mm, 3) * (heart.grid.wall.height < 0.9)
    places = rng.choice(len(often), max(count // 10, 1), p=often / often.sum())
    anchors = [scar.anchor_near(heart, wall, wall.mid_wall_mm[place]) for place in places]
    layers = np.array(list(CONSTANTS.scars.layers.values()))
    smallest, largest = np.multiply(CONSTANTS.scars.shares_of_lv, lv_ml.sum())
    found: list[tuple[Array, Array, Array]] = []
    while len(found) < count:
        anchor, values = anchors[rng.integers(len(anchors))], np.array(rng.normal(*scar.PRIOR.T))
        values[scar.CENTRE] *= 0.2
        values[[scar.INNER, scar.OUTER]] = rng.normal(rng.choice(layers, p=layers[:, 0])[1:], DEPTH_SD)
        nodes, inside_mm = scar.outline(heart, wall, anchor, values[None])
        if smallest < lv_ml[nodes] @ (inside_mm[0] > 0) < largest:
            found.append((anchor.point_mm, anchor.axes, values))
    return Infarcts(*(np.array(part, np.float32) for part in zip(*found)))


def artery_shares(infarcts: Infarcts, heart: Heart, wall: WallModel) -> Array:
    """Return how each scar's part in the LV divides among the arteries."""
    supplied_ml = np.array([heart.grid.volume_ml * np.isin(heart.grid.segment, own) for own in ARTERIES.values()])
    scar_ml = infarcts.inside(heart, wall) @ supplied_ml.T
    return scar_ml / scar_ml.sum(axis=1, keepdims=True)


def draw_by_artery(heart: Heart, wall: WallModel, count: int, rng: np.random.Generator) -> Infarcts:
    """Draw scars in each artery's own share. Left to chance, large ones mostly spill into the LAD's segments."""
    drawn = draw_infarcts(heart, wall, SPARE_DRAWS * count, rng)
    artery = artery_shares(drawn, heart, wall).argmax(axis=1)
    quotas = [round(count * CONSTANTS.scars.territories[name][0]) for name in ARTERIES]
    return drawn.chosen(np.concatenate([np.flatnonzero(artery == own)[:quota] for own, quota in enumerate(quotas)]))
