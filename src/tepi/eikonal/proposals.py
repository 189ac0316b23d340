"""Parameters to try. None is random, so the seed cannot change what the search finds."""

import dataclasses

import numpy as np

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.prior import Hypothesis, Parameters, Prior, TissueMap

PACING_SITES = 200
# A face that lies beyond the wall has no slope to lead it back, so each depth is tried.
TRANSMURAL, SUBENDOCARDIAL, SUBEPICARDIAL = (layer[1:] for layer in CONSTANTS.scars.layers.values())
USUAL_RADIUS = float(np.exp(scar.PRIOR[scar.RADIUS, 0]))


def of_rhythm(prior: Prior, rhythm: str) -> list[Parameters]:
    """Return the typical beat of this rhythm or, if it is paced, one from each of many sites. A known scar is in it."""
    hypotheses = [Hypothesis(rhythm)]
    if rhythm == "paced":
        stated_mm = prior.stated_site_mm
        sites_mm = farthest_points(prior.heart.grid.points_mm, PACING_SITES) if stated_mm is None else stated_mm[None]
        hypotheses = [Hypothesis(rhythm, site_mm) for site_mm in sites_mm]
    beats = [prior.typical(hypothesis) for hypothesis in hypotheses]
    if prior.known_inside_mm is None or prior.known_inside_mm.max() <= scar.NEGLIGIBLE_MM:
        return beats
    known = with_scar_at(prior, beats[0], prior.wall.mid_wall_mm[prior.known_inside_mm.argmax()])
    return [with_scars_of(beat, known) for beat in beats]


def scar_places_mm(prior: Prior, count: int, heights: tuple[float, float] = (0.1, 0.72)) -> Array:
    """Spread places evenly over the LV's mid-wall, between these shares of its length."""
    wall = prior.heart.grid.wall
    allowed = (wall.region != RV_FREE_WALL) & (wall.height > heights[0]) & (wall.height < heights[1])
    return farthest_points(prior.wall.mid_wall_mm[allowed], count)


def with_scar_at(
    prior: Prior,
    parameters: Parameters,
    place_mm: Array,
    depths: tuple[float, float] = TRANSMURAL,
    radius: float = USUAL_RADIUS,
) -> Parameters:
    """Add a round scar, whose radius is a share of the heart's length."""
    values = scar.PRIOR[:, 0].astype(float)
    values[[scar.INNER, scar.OUTER, scar.RADIUS]] = *depths, np.log(radius)
    anchors = (*parameters.hypothesis.scars, scar.anchor_near(prior.heart, prior.wall, place_mm))
    return _with_scars(parameters, anchors, np.r_[parameters.values["scars"], values])


def with_added_scars(prior: Prior, parameters: Parameters, count: int = 24) -> list[Parameters]:
    """Propose one more scar, of each depth in turn, at this many places."""
    return [
        with_scar_at(prior, parameters, place_mm, depths)
        for place_mm in scar_places_mm(prior, count, (0.05, 0.85))
        for depths in (TRANSMURAL, SUBENDOCARDIAL, SUBEPICARDIAL)
    ]


def with_scars_of(parameters: Parameters, donor: Parameters) -> Parameters:
    return _with_scars(parameters, donor.hypothesis.scars, donor.values["scars"])


def with_infarct(parameters: Parameters, infarcts: Infarcts, index: int) -> Parameters:
    return _with_scars(parameters, (infarcts.anchor(index),), infarcts.values[index].astype(float))


def with_tissue(parameters: Parameters, tissue: TissueMap | None) -> Parameters:
    return Parameters(dataclasses.replace(parameters.hypothesis, tissue=tissue), parameters.values)


def without_scar(parameters: Parameters) -> Parameters:
    return _with_scars(parameters, (), np.zeros(0))


def _with_scars(parameters: Parameters, anchors: tuple[scar.Anchor, ...], values: Array) -> Parameters:
    return Parameters(dataclasses.replace(parameters.hypothesis, scars=anchors), parameters.values | {"scars": values})
