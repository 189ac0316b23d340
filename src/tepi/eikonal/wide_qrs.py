"""Which rhythms a wide standard ECG may be of, by its likeness to real ones.

On nine electrodes the model can bend any rhythm into any QRS, so the best fit is often of the wrong one. Real blocks,
though, are much alike.
"""

import numpy as np

from tepi.arrays import Array, unit
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.population import qrs_leads_mv
from tepi.signals.beat import Beat

QRS_PARTS = 8


def qrs_shape(beat: Beat, columns: list[int]) -> Array:
    """Return each lead's mean over each part of the QRS, as one unit vector."""
    parts_mv = np.array_split(qrs_leads_mv(beat, columns), QRS_PARTS)
    return unit(np.concatenate([part.mean(axis=0) for part in parts_mv]))


def rhythms_like(shape: Array) -> list[str]:
    """A paced beat has no usual shape, so it stays possible unless the QRS is typical of another rhythm."""
    likeness = {rhythm: shape @ usual for rhythm, usual in CONSTANTS.usual_qrs.items()}
    nearest = max(likeness, key=likeness.__getitem__)
    return [nearest] if likeness[nearest] >= CONSTANTS.typical_likeness[nearest] else [nearest, "paced"]
