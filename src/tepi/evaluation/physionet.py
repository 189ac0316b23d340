"""The scores of the PhysioNet/Computers in Cardiology Challenge 2007."""

from collections.abc import Collection

import numpy as np
from scipy.sparse.csgraph import shortest_path

from tepi.anatomy.segments import BULLS_EYE


def extent_discrepancy(found_percent: float, true_percent: float) -> float:
    return abs(found_percent - true_percent)


def segment_overlap(found: Collection[int], true: Collection[int]) -> float:
    """Return the number of segments in both, over the number in either."""
    return len(set(found) & set(true)) / len(set(found) | set(true)) if found or true else 1.0


def centroid_distance(found: int, accepted: Collection[int]) -> int:
    """Count the fewest borders to cross on the bull's eye, to reach any of the accepted segments."""
    ring, middle_deg, width_deg = np.array([BULLS_EYE[number] for number in sorted(BULLS_EYE)]).T
    gap_deg = np.abs((middle_deg - middle_deg[:, None] + 180) % 360 - 180) - (width_deg + width_deg[:, None]) / 2
    rings_apart = np.abs(ring - ring[:, None])
    steps = shortest_path(((rings_apart == 0) & (gap_deg == 0)) | ((rings_apart == 1) & (gap_deg < 0)), unweighted=True)
    return int(min(steps[found - 1, number - 1] for number in accepted))
