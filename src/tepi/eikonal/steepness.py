"""The survey for electrograms. Each falls steeply only if living muscle lies under it, whatever the rhythm."""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.constants import CONSTANTS, Steepness
from tepi.eikonal.infarcts import Infarcts, draw_infarcts
from tepi.eikonal.survey import SURVEY_DRAWS, Survey, resampled
from tepi.eikonal.wall_model import WallModel

PRIOR_DRAWS, WALKERS, STEPS = 2000, SURVEY_DRAWS // 2, 60
STEP_SD = 0.25
MOST_ELECTROGRAMS = 600
FLOOR_FACTORS = np.array([0.25, 0.5, 1])
"""Far fields fill in more or less of what is lost, with the conductor."""


class SteepnessModel:
    """Log steepness is that of the living share of the tissue nearby, with a level and smooth errors of its own."""

    def __init__(
        self, heart: Heart, electrodes_mm: Array, steepness: Array, shape: Steepness = CONSTANTS.steepness
    ) -> None:
        every = -(-len(steepness) // MOST_ELECTROGRAMS)
        electrodes_mm, steepness = electrodes_mm[::every], steepness[::every]
        self._shape, self._recorded = shape, np.log(np.maximum(steepness, shape.floor / 10))
        # A front's steepest slope fades with about the fifth power of distance.
        near = (cdist(heart.grid.points_mm, electrodes_mm, "sqeuclidean") + shape.reach_mm**2) ** -2.5
        near *= heart.grid.volume_ml[:, None]
        self._near = (near / near.sum(axis=0)).astype(np.float32)
        on_rv = (heart.grid.wall.region == RV_FREE_WALL) @ self._near
        covariance = shape.smooth_sd**2 * np.exp(-cdist(electrodes_mm, electrodes_mm) / shape.smooth_mm)
        covariance += shape.own_sd**2 * np.eye(len(on_rv)) + shape.rv_sd**2 * np.outer(on_rv, on_rv) + 10
        self._whitener = linalg.inv(linalg.cholesky(covariance, lower=True))

    def residuals(self, nodes: Array, lost: Array) -> Array:
        """Give them whitened, as electrograms × floors, if the cells at these nodes are lost in these shares."""
        living = 1 - np.outer(lost @ self._near[nodes], 1 - self._shape.floor * FLOOR_FACTORS)
        return self._whitener @ (self._recorded[:, None] - np.log(living))

    def log_density(self, nodes: Array, lost: Array) -> float:
        size = np.mean(self.residuals(nodes, lost) ** 2, axis=0)
        # The errors may be larger than usual, but a cleaner recording says no more.
        by_floor = -len(self._whitener) / 2 * (np.minimum(size, 1) + np.log(np.maximum(size, 1)))
        return float(np.log(np.diag(self._whitener)).sum() + np.logaddexp.reduce(by_floor))


def survey_by_steepness(heart: Heart, wall: WallModel, electrodes_mm: Array, steepness: Array) -> Survey:
    # The seed is fixed, so that a user's cannot change a verdict.
    rng = np.random.default_rng(0)
    model = SteepnessModel(heart, electrodes_mm, steepness)
    lv_ml = heart.grid.volume_ml * (heart.grid.wall.region != RV_FREE_WALL)
    smallest, largest = np.multiply(CONSTANTS.scars.shares_of_lv, lv_ml.sum())

    def log_density(anchor: scar.Anchor, values: Array) -> float:
        effect = scar.scar_effect(*scar.outline(heart, wall, anchor, values[None]), values[None])
        possible = smallest < lv_ml[effect.nodes] @ (effect.inside_mm[0] > 0) < largest
        return model.log_density(effect.nodes, -effect.share[0]) if possible else -np.inf

    drawn = draw_infarcts(heart, wall, PRIOR_DRAWS, rng)
    by_scar = np.array([log_density(drawn.anchor(index), values) for index, values in enumerate(drawn.values)])
    log_odds = logsumexp(by_scar) - np.log(PRIOR_DRAWS) - model.log_density(np.zeros(0, int), np.zeros(0))
    # Few draws come near a scar that many electrodes see, so the best walk on, by steps that keep to the prior.
    starts = resampled(softmax(by_scar / 2), WALKERS)
    mean, sd = scar.PRIOR.T * np.where(np.arange(len(scar.PRIOR)) < scar.CENTRE.stop, 0.5, 1)
    walked = []
    for start in starts:
        values, density = drawn.values[start], by_scar[start]
        for step in range(1, STEPS + 1):
            tried = mean + np.sqrt(1 - STEP_SD**2) * (values - mean) + STEP_SD * sd * rng.normal(size=len(sd))
            if (tried_density := log_density(drawn.anchor(start), tried)) > density - rng.exponential():
                values, density = tried, tried_density
            if step in (STEPS * 2 // 3, STEPS):
                walked.append(values)
    twice = drawn.chosen(np.repeat(starts, 2))
    return Survey("electrograms", float(log_odds), Infarcts(twice.points_mm, twice.axes, np.array(walked)))
