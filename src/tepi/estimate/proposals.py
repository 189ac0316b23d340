"""Members to try: draws from the prior, and jumps from a fitted member towards other peaks."""

import dataclasses

import numpy as np

from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.models import scar
from tepi.models.prior import Hypothesis, Member, Prior

OUTER_DEPTHS = 0.45, 0.7, 1.3, 1.5
MID_WALL_SHARE, MID_WALL_DEPTHS = 0.1, (0.2, 0.8)
NUDGE_MM = 8.0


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


def with_added_scar(prior: Prior, member: Member, rng: np.random.Generator) -> Member:
    point_mm = rng.choice(prior.wall.mid_wall_mm[prior.heart.grid.wall.region != RV_FREE_WALL])
    return _with_scar_at(prior, member, point_mm, scar.PRIOR[:, 0].astype(float), rng)


def with_nudged_scar(prior: Prior, member: Member, rng: np.random.Generator) -> Member:
    """The one scar, moved a little, made round again, and given another size and depth."""
    point_mm = scar.centre_mm(prior.heart, member.hypothesis.scars[0], member.values["scars"])
    values = (member.values["scars"] + scar.PRIOR[:, 0]) / 2
    values[scar.CENTRE], values[scar.LOBES] = 0, 0
    return _with_scar_at(prior, without_scar(member), point_mm + rng.normal(0, NUDGE_MM, 3), values, rng)


def with_scars_of(member: Member, donor: Member) -> Member:
    return _with_scars(member, donor.hypothesis.scars, donor.values["scars"])


def without_scar(member: Member) -> Member:
    return _with_scars(member, (), np.zeros(0))


def _with_scar_at(prior: Prior, member: Member, point_mm: Array, values: Array, rng: np.random.Generator) -> Member:
    values[scar.RADIUS] += rng.normal(0, 0.2)
    values[scar.OUTER] = rng.choice(OUTER_DEPTHS)
    if rng.random() < MID_WALL_SHARE:
        values[[scar.INNER, scar.OUTER]] = MID_WALL_DEPTHS
    anchors = (*member.hypothesis.scars, scar.anchor_near(prior.heart, prior.wall, point_mm))
    return _with_scars(member, anchors, np.r_[member.values["scars"], values])


def _with_scars(member: Member, anchors: tuple[scar.Anchor, ...], values: Array) -> Member:
    return Member(dataclasses.replace(member.hypothesis, scars=anchors), member.values | {"scars": values})
