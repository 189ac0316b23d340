"""Which rhythms a wide standard ECG may be of, by its likeness to real ones.

On nine electrodes the model can bend any rhythm into any QRS, so the best fit is often of the wrong one. Real blocks,
though, are much alike.
"""

import numpy as np

from tepi.arrays import Array, unit
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.population import independent_leads
from tepi.signals.beat import Beat

QRS_PARTS = 8


def qrs_shape(beat: Beat, columns: list[int]) -> Array:
    """Return each lead's mean over each part of the QRS, as one unit vector."""
    in_qrs = (beat.time_ms >= beat.timing.qrs_onset_ms) & (beat.time_ms < beat.timing.qrs_end_ms)
    leads_mv = independent_leads(beat.signals_mv[in_qrs][:, columns])
    return unit(np.concatenate([part.mean(axis=0) for part in np.array_split(leads_mv, QRS_PARTS)]))


def rhythms_like(shape: Array) -> list[str]:
    """A paced beat has no usual shape, so it stays possible unless the QRS is that of a typical block."""
    likeness = {rhythm: shape @ usual for rhythm, usual in CONSTANTS.usual_qrs.items()}
    nearest = max(likeness, key=likeness.__getitem__)
    typical_block = nearest != "sinus" and likeness[nearest] >= CONSTANTS.block_likeness
    return [nearest] if typical_block else [nearest, "paced"]
