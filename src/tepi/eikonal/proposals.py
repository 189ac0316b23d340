"""Parameters to try: draws from the prior, and jumps from a fit towards other peaks."""

import dataclasses

import numpy as np

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.prior import Hypothesis, Parameters, Prior

SCAR_PLACES = 36
NUDGE_MM = 8.0
# A face that lies beyond the wall has no slope to lead it back, so each depth is tried.
TRANSMURAL = {scar.OUTER: 1.4}
SUBENDOCARDIAL = {scar.OUTER: 0.55}
MID_WALL = {scar.INNER: 0.2, scar.OUTER: 0.8}
MID_WALL_SHARE = 0.25


def drawn(prior: Prior, rhythm: str, rng: np.random.Generator) -> Parameters:
    """Draw a scar-free beat whose conduction comes from the prior, and whose other values are typical."""
    anchor_mm = None
    if rhythm == "paced":
        anchor_mm = rng.choice(prior.heart.grid.points_mm) if prior.stated_site_mm is None else prior.stated_site_mm
    hypothesis = Hypothesis(rhythm, anchor_mm)
    gaussian = prior.of(hypothesis)
    random = gaussian.values(0.8 * rng.normal(size=len(gaussian.mean)))
    names = ("slowness", "fast_layer") if rhythm == "paced" else ("slowness", "fast_layer", "sites")
    return Parameters(hypothesis, gaussian.values() | {name: random[name] for name in names})


def with_moved_sites(prior: Prior, parameters: Parameters, rng: np.random.Generator) -> Parameters:
    sites = parameters.values["sites"].reshape(-1, 4).copy()
    gaussian = prior.of(parameters.hypothesis)
    fresh = gaussian.values(rng.normal(size=len(gaussian.mean)))["sites"].reshape(-1, 4)
    chosen = rng.choice(len(sites), min(int(rng.integers(1, 3)), len(sites)), replace=False)
    sites[chosen] = fresh[chosen]
    return parameters.changed(sites=sites.ravel())


def with_added_scars(prior: Prior, parameters: Parameters, rng: np.random.Generator) -> list[Parameters]:
    """Propose one more scar, of each kind in turn, at places spread evenly over the LV."""
    in_lv_mm = rng.choice(prior.wall.mid_wall_mm[prior.heart.grid.wall.region != RV_FREE_WALL], 150)
    return [
        _with_scar_at(prior, parameters, point_mm, scar.PRIOR[:, 0].astype(float), kind, rng)
        for point_mm in farthest_points(in_lv_mm, SCAR_PLACES)
        for kind in (TRANSMURAL, _partial(rng))
    ]


def with_nudged_scar(prior: Prior, parameters: Parameters, rng: np.random.Generator) -> Parameters:
    """Move the one scar a little, make it round again, and give it another size and depth."""
    point_mm = scar.centre_mm(prior.heart, parameters.hypothesis.scars[0], parameters.values["scars"])
    values = (parameters.values["scars"] + scar.PRIOR[:, 0]) / 2
    values[scar.CENTRE] = 0
    values[scar.LOBES] = 0
    kind = TRANSMURAL if rng.random() < 0.5 else _partial(rng)
    return _with_scar_at(prior, without_scar(parameters), point_mm + rng.normal(0, NUDGE_MM, 3), values, kind, rng)


def with_scars_of(parameters: Parameters, donor: Parameters) -> Parameters:
    return _with_scars(parameters, donor.hypothesis.scars, donor.values["scars"])


def with_only_scar(parameters: Parameters, index: int) -> Parameters:
    values = parameters.values["scars"].reshape(-1, len(scar.PRIOR))[index]
    return _with_scars(parameters, (parameters.hypothesis.scars[index],), values)


def without_scar(parameters: Parameters) -> Parameters:
    return _with_scars(parameters, (), np.zeros(0))


def _partial(rng: np.random.Generator) -> dict[int, float]:
    return MID_WALL if rng.random() < MID_WALL_SHARE else SUBENDOCARDIAL


def _with_scar_at(
    prior: Prior,
    parameters: Parameters,
    point_mm: Array,
    values: Array,
    kind: dict[int, float],
    rng: np.random.Generator,
) -> Parameters:
    values[scar.RADIUS] += rng.normal(0, 0.15)
    values[list(kind)] = list(kind.values())
    anchors = (*parameters.hypothesis.scars, scar.anchor_near(prior.heart, prior.wall, point_mm))
    return _with_scars(parameters, anchors, np.r_[parameters.values["scars"], values])


def _with_scars(parameters: Parameters, anchors: tuple[scar.Anchor, ...], values: Array) -> Parameters:
    return Parameters(dataclasses.replace(parameters.hypothesis, scars=anchors), parameters.values | {"scars": values})
