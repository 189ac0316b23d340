"""What a survey of all the scars that a heart might have says of one recording.

A fit climbs to a few peaks, and with an imperfect model it can bend a healthy heart into nearly any recording. A survey
instead weighs thousands of scars, with the rest of the heart averaged out. Each kind of recording has its own.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.wall_model import WallModel

Kind = Literal["known", "electrograms", "body", "paced", "ecg", "fit alone", "few leads"]
"""From the best evidence to none. The last two have no survey."""
SURVEY_DRAWS = 80


@dataclass(frozen=True)
class Survey:
    kind: Kind
    log_odds: float
    """Of a scar, before calibration."""
    infarcts: Infarcts
    """Draws of the scar, given that there is one."""
    specific: bool = True
    """False if another disease would explain the recording as well as a scar does."""


def pooled(surveys: list[Survey]) -> Survey:
    """Beats of one heart share its errors, so their evidence is averaged, and not added up."""
    infarcts = Infarcts(*map(np.concatenate, zip(*(vars(survey.infarcts).values() for survey in surveys))))
    log_odds = float(np.mean([survey.log_odds for survey in surveys]))
    return Survey(surveys[0].kind, log_odds, infarcts, all(survey.specific for survey in surveys))


def resampled(weights: Array, count: int) -> Array:
    """Return indices whose counts follow the weights, with no random numbers."""
    order = np.argsort(-weights, kind="stable")
    return order[np.searchsorted(np.cumsum(weights[order]) / weights.sum(), (np.arange(count) + 0.5) / count)]


def families(infarcts: Infarcts, heart: Heart, wall: WallModel, count: int) -> list[Infarcts]:
    """Sort the scars into at most this many groups that overlap. Each begins with its most typical member."""
    inside = infarcts.inside(heart, wall).astype(np.float32)
    labels = fcluster(linkage(inside, "ward"), count, "maxclust")
    found = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        oddness = np.sum((inside[members] - inside[members].mean(axis=0)) ** 2, axis=1)
        found.append(infarcts.chosen(members[np.argsort(oddness, kind="stable")]))
    return found
