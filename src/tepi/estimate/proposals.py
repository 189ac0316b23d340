"""Members to try: draws from the prior, and jumps from a fitted member towards other peaks."""

import dataclasses

import numpy as np

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.models import scar
from tepi.models.prior import Hypothesis, Member, Prior

SCAR_PLACES, NUDGE_MM = 36, 8.0
# A face that lies beyond the wall has no slope to lead it back, so each depth is tried.
TRANSMURAL, SUBENDOCARDIAL, MID_WALL = {scar.OUTER: 1.4}, {scar.OUTER: 0.55}, {scar.INNER: 0.2, scar.OUTER: 0.8}
MID_WALL_SHARE = 0.25


def drawn(prior: Prior, rhythm: str, rng: np.random.Generator) -> Member:
    """A scar-free beat whose conduction is drawn from the prior, and whose other values are typical."""
    anchor_mm = None
    if rhythm == "paced":
        anchor_mm = rng.choice(prior.heart.grid.points_mm) if prior.stated_site_mm is None else prior.stated_site_mm
    gaussian = prior.of(hypothesis := Hypothesis(rhythm, anchor_mm))
    random = gaussian.values(0.8 * rng.normal(size=len(gaussian.mean)))
    names = ("slowness", "lining") if rhythm == "paced" else ("slowness", "lining", "sites")
    return Member(hypothesis, gaussian.values() | {name: random[name] for name in names})


def with_moved_sites(prior: Prior, member: Member, rng: np.random.Generator) -> Member:
    sites, gaussian = member.values["sites"].reshape(-1, 4).copy(), prior.of(member.hypothesis)
    fresh = gaussian.values(rng.normal(size=len(gaussian.mean)))["sites"].reshape(-1, 4)
    chosen = rng.choice(len(sites), min(int(rng.integers(1, 3)), len(sites)), replace=False)
    sites[chosen] = fresh[chosen]
    return member.changed(sites=sites.ravel())


def with_added_scars(prior: Prior, member: Member, rng: np.random.Generator) -> list[Member]:
    """One more scar, of each kind in turn, at places spread evenly over the LV."""
    in_lv_mm = rng.choice(prior.wall.mid_wall_mm[prior.heart.grid.wall.region != RV_FREE_WALL], 150)
    return [
        _with_scar_at(prior, member, point_mm, scar.PRIOR[:, 0].astype(float), kind, rng)
        for point_mm in farthest_points(in_lv_mm, SCAR_PLACES)
        for kind in (TRANSMURAL, _partial(rng))
    ]


def with_nudged_scar(prior: Prior, member: Member, rng: np.random.Generator) -> Member:
    """The one scar, moved a little, made round again, and given another size and depth."""
    point_mm = scar.centre_mm(prior.heart, member.hypothesis.scars[0], member.values["scars"])
    values = (member.values["scars"] + scar.PRIOR[:, 0]) / 2
    values[scar.CENTRE], values[scar.LOBES] = 0, 0
    kind = TRANSMURAL if rng.random() < 0.5 else _partial(rng)
    return _with_scar_at(prior, without_scar(member), point_mm + rng.normal(0, NUDGE_MM, 3), values, kind, rng)


def with_scars_of(member: Member, donor: Member) -> Member:
    return _with_scars(member, donor.hypothesis.scars, donor.values["scars"])


def with_only_scar(member: Member, index: int) -> Member:
    values = member.values["scars"].reshape(-1, len(scar.PRIOR))[index]
    return _with_scars(member, (member.hypothesis.scars[index],), values)


def without_scar(member: Member) -> Member:
    return _with_scars(member, (), np.zeros(0))


def _partial(rng: np.random.Generator) -> dict[int, float]:
    return MID_WALL if rng.random() < MID_WALL_SHARE else SUBENDOCARDIAL


def _with_scar_at(
    prior: Prior, member: Member, point_mm: Array, values: Array, kind: dict[int, float], rng: np.random.Generator
) -> Member:
    values[scar.RADIUS] += rng.normal(0, 0.15)
    values[list(kind)] = list(kind.values())
    anchors = (*member.hypothesis.scars, scar.anchor_near(prior.heart, prior.wall, point_mm))
    return _with_scars(member, anchors, np.r_[member.values["scars"], values])


def _with_scars(member: Member, anchors: tuple[scar.Anchor, ...], values: Array) -> Member:
    return Member(dataclasses.replace(member.hypothesis, scars=anchors), member.values | {"scars": values})
