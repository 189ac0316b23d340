"""The few mixtures of the leads that the eikonal search fits."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from tepi.anatomy.cloud import farthest_points
from tepi.arrays import Array
from tepi.signals.beat import Beat

BODY_CHANNELS, ELECTROGRAM_CHANNELS = 16, 48


@dataclass(frozen=True)
class Channels:
    """Of one kind of lead."""

    weights: Array
    """Leads in use × channels."""
    reach: Array | None
    """On the body, each channel's share of the heart's field."""


def channels_for(beat: Beat, electrodes_mm: Array, stated: Array) -> list[Channels]:
    """Choose the channels of each kind of lead.

    The arguments are for the leads in use, and `stated` is basis × leads.
    """
    found = []
    for on_heart in np.unique(beat.used_on_heart).tolist():
        own = beat.used_on_heart == on_heart
        reach = None
        if on_heart:
            weights = _electrogram_channels(electrodes_mm[own], ELECTROGRAM_CHANNELS)
        else:
            weights, reach = body_channels(stated[:, own], BODY_CHANNELS)
        found.append(Channels(np.eye(len(own))[:, own] @ weights, reach))
    # Where plain sizes are compared, neither kind may drown the other.
    sizes = [np.linalg.norm(beat.used_mv @ kind.weights) for kind in found]
    return [replace(kind, weights=kind.weights * (sizes[0] / size)) for kind, size in zip(found, sizes)]


def body_channels(stated: Array, count: int) -> tuple[Array, Array]:
    """Return the patterns on the body that the heart drives most strongly, and each one's share of its power."""
    strength = np.linalg.norm(stated - stated.mean(axis=1, keepdims=True), axis=0)
    # Electrodes close to the heart suffer most from being misplaced.
    weights = np.diag((1 + (strength / np.median(strength)) ** 2) ** -0.5)
    weights -= weights**2 @ np.ones_like(weights) @ weights / np.sum(weights**2)
    _, sizes, patterns = linalg.svd(stated @ weights, full_matrices=False)
    count = min(count, len(strength) - 1)
    return weights @ patterns[:count].T, sizes[:count] ** 2 / np.sum(sizes**2)


def _electrogram_channels(electrodes_mm: Array, count: int) -> Array:
    """Return an even spread of the leads, against the average of them all."""
    chosen = KDTree(electrodes_mm).query(farthest_points(electrodes_mm, min(count, len(electrodes_mm))))[1]
    return np.eye(len(electrodes_mm))[:, chosen] - 1 / len(electrodes_mm)
