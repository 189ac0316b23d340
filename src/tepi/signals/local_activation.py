"""When the wave passes under each electrode on the heart: the electrogram's steepest fall."""

import numpy as np
from scipy import ndimage

from tepi.arrays import Array
from tepi.signals.beat import Beat

SMOOTHING_MS = 1.2
AFTER_QRS_MS = 40.0


def local_activation(beat: Beat) -> tuple[Array, Array]:
    """Return, for each electrogram in use, the time in ms and how steep the fall is against the typical lead's."""
    if not beat.used_on_heart.any():
        return np.zeros(0), np.zeros(0)
    slope = -ndimage.gaussian_filter1d(
        beat.used_mv[:, beat.used_on_heart], SMOOTHING_MS / beat.step_ms, axis=0, order=1, mode="nearest"
    )
    in_qrs = (beat.time_ms >= beat.timing.qrs_onset_ms - 5) & (beat.time_ms <= beat.timing.qrs_end_ms + AFTER_QRS_MS)
    slope = np.pad(slope * in_qrs[:, None], ((1, 1), (0, 0)))
    at, each = slope[1:-1].argmax(axis=0) + 1, np.arange(slope.shape[1])
    before, peak, after = slope[at - 1, each], slope[at, each], slope[at + 1, each]
    between = 0.5 * (before - after) / np.minimum(before - 2 * peak + after, -1e-12)
    return (at - 1 + between) * beat.step_ms, peak / max(np.median(peak), 1e-12)
