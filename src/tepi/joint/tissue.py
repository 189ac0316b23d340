"""The joint estimator's prior: two random fields throughout the wall, with no shape of scar.

One is the signed distance to scar, and is centred so that each node starts with the chance of scar that the default
estimator gave it. The other is the log of conduction's slowness.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtri

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.prior import TissueMap

OUTLINE_SD_MM = 5.0
# No place is ruled in or out.
CHANCES = 0.005, 0.98
LOG_SLOWNESS_SD = 0.12
NEAREST_CENTRES = 10


class TissuePrior:
    def __init__(self, heart: Heart, centres: int, scar_chance: Array, known_inside_mm: Array | None) -> None:
        nodes_mm = heart.grid.points_mm
        centres_mm = farthest_points(heart.cloud.points_mm, min(centres, len(heart.cloud.points_mm)))
        fine, middling, broad = (_bumps(nodes_mm, centres_mm[: len(centres_mm) // fewer]) for fewer in (1, 4, 8))
        self._start_mm = OUTLINE_SD_MM * ndtri(np.clip(scar_chance, *CHANCES))
        self._outline = OUTLINE_SD_MM * sparse.hstack([fine, broad], "csr") / np.sqrt(2)
        if known_inside_mm is not None:
            self._start_mm, self._outline = known_inside_mm, self._outline[:, :0]
        self._slowness = LOG_SLOWNESS_SD * middling
        self.size = self._outline.shape[1] + self._slowness.shape[1]

    def tissue(self, values: Array) -> TissueMap:
        """The values are standard normal."""
        of_outline, of_slowness = np.split(values, [self._outline.shape[1]])
        inside_mm = self._start_mm + self._outline @ of_outline
        return TissueMap(inside_mm.astype(np.float32), (self._slowness @ of_slowness).astype(np.float32))


def _bumps(nodes_mm: Array, centres_mm: Array) -> sparse.csr_array:
    """Return nodes × centres, for a smooth field of unit variance."""
    count = min(NEAREST_CENTRES, len(centres_mm))
    distance_mm, nearest = KDTree(centres_mm).query(nodes_mm, count)
    spacing_mm = np.median(KDTree(centres_mm).query(centres_mm, 2)[0][:, 1])
    weights = np.exp(-((distance_mm / spacing_mm) ** 2))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    starts = count * np.arange(len(nodes_mm) + 1)
    return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(nodes_mm), len(centres_mm)))
