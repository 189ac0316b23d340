"""One beat from many of the same shape, lead by lead."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from tepi.arrays import Array, unit

REST_FROM_MS, REST_UNTIL_MS = 20.0, 4.0
"""The ventricles are at rest for this stretch before the QRS onset."""
ARTEFACT_SMOOTHING_MS, ARTEFACT_MARGIN_MS, ARTEFACT_OVER_USUAL = 8.0, 30.0, 2.5


@dataclass(frozen=True)
class Windows:
    """These are the stretches of a recording that are averaged. All are in samples."""

    starts: Array
    length: int
    onsets: Array
    """The baseline is measured before each of these. Some belong to beats that are not averaged."""
    step_ms: float

    def cut(self, values: Array) -> Array:
        """Return beats × samples."""
        return values[self.starts[:, None] + np.arange(self.length)]

    def levelled(self, lead_mv: Array) -> Array:
        """Return one lead's beats, less a spline through the level before each QRS.

        Unlike a high-pass filter, the spline leaves the ST segment alone.
        """
        early = round(REST_FROM_MS / self.step_ms)
        width = early - round(REST_UNTIL_MS / self.step_ms) + 1
        rests = np.unique(np.clip(self.onsets - early, 0, len(lead_mv) - width))
        levels_mv = lead_mv[rests[:, None] + np.arange(width)].mean(axis=1)
        # Beyond the last beat nothing is known, and a cubic would run away.
        knots = np.r_[rests + (width - 1) / 2, rests[-1] + 3000 / self.step_ms]
        wander_mv = scipy.interpolate.CubicSpline(knots, np.r_[levels_mv, levels_mv[-1]], bc_type="natural")
        times = self.starts[:, None] + np.arange(self.length)
        return lead_mv[times] - wander_mv(np.clip(times, knots[0], knots[-1]))


def best_shift(template: Array, stretch: Array) -> tuple[int, float]:
    """Return where in a longer stretch a template fits best, and their correlation. Both are samples × leads."""
    windows = sliding_window_view(stretch, len(template), axis=0)
    windows = unit((windows - windows.mean(axis=2, keepdims=True)).reshape(len(windows), -1))
    alike = windows @ unit((template - template.mean(axis=0)).T.ravel())
    return int(alike.argmax()), float(alike.max())


def clean_mean(beats_mv: Array, common_mv: Array, usable: Array, step_ms: float) -> tuple[Array, int]:
    """Average one lead's beats, leaving out their artefacts, and return how many beats had one.

    `common_mv` is what most leads share in each beat. Judged against it, the reference electrode does not matter.
    """
    own_mv = (beats_mv - common_mv)[usable]
    spoilt = np.zeros(own_mv.shape, bool)
    if len(own_mv) >= 3:
        stray_mv = own_mv - np.median(own_mv, axis=0)
        stray_mv = np.abs(ndimage.gaussian_filter1d(stray_mv, ARTEFACT_SMOOTHING_MS / step_ms))
        usual_mv = np.median(stray_mv.max(axis=1))
        # A difference of a hundredth of the beat is no artefact, however alike the other beats are.
        spoilt = stray_mv > max(ARTEFACT_OVER_USUAL * usual_mv, 0.01 * np.ptp(own_mv[0]))
        # An artefact reaches as far as its beat strays more than usual.
        along_time = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]])
        spoilt = ndimage.binary_propagation(spoilt, along_time, mask=stray_mv > usual_mv)
    # The weights taper, so that the average has no steps.
    margin = round(ARTEFACT_MARGIN_MS / step_ms)
    widened = ndimage.maximum_filter1d(spoilt.astype(float), 2 * margin + 1)
    weights = 1 - ndimage.uniform_filter1d(widened, margin)
    mean_mv = np.average(own_mv, axis=0, weights=weights) + common_mv.mean(axis=0)
    return mean_mv, int(spoilt.any(axis=1).sum())
