"""A body-surface map cut down to what the network reads: its QRS, then its ST segment and T wave, each scaled."""

import numpy as np
from scipy import ndimage

from tepi.arrays import Array
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS
from tepi.signals.beat import Beat

QRS_SAMPLE_MS = np.arange(-8.0, 96, 4)
FOOT_SHARE = 0.12
"""Those times count from when the QRS first reaches this share of its height."""
BEFORE_ONSET_MS = 20.0
LATE_SHARES = np.array([0.42, 0.5, 0.58, 0.66, 0.74, 0.82, 0.9, 0.96, 1.02, 1.08])
"""Of the time from the QRS onset to the T wave's peak."""
LATE_SMOOTHING_MS = 8.0
USUAL_QRS_MS = 80.0
FLAT_SHARE = 0.1
"""Of the QRS's size. A flatter T wave is mostly noise, and is not scaled up in full."""
LATE_SIZE = 0.5


def late_sampler(since_onset_ms: Array, to_peak_ms: float) -> Array:
    """Return local means over the ST segment and T wave, as samples × times."""
    distance = (since_onset_ms - to_peak_ms * LATE_SHARES[:, None]) / LATE_SMOOTHING_MS
    weights = np.exp(-(distance**2) / 2) * (distance**2 < np.min(distance**2, axis=1, keepdims=True) + 9)
    return weights / weights.sum(axis=1, keepdims=True)


def samples_of_recording(beat: Beat, signals: Array, stretch: float = 1.0) -> Array:
    """Return samples × channels, from times × channels on this beat's clock. Without a T wave, the late ones are NaN.

    The QRS's samples lie `stretch` times as far apart as in sinus rhythm.
    """
    timing, since_ms = beat.timing, beat.time_ms - beat.timing.qrs_onset_ms
    window_ms, step_ms = since_ms / stretch + BEFORE_ONSET_MS, beat.step_ms / stretch
    qrs = signals[(window_ms >= 0) & (window_ms < QRS_SAMPLES * QRS_STEP_MS)]
    qrs = np.pad(qrs, ((round(BEFORE_ONSET_MS / step_ms), 0), (0, 0)))
    late = np.full((len(LATE_SHARES), signals.shape[1]), np.nan)
    if timing.t_peak_ms:
        late = late_sampler(since_ms, timing.t_peak_ms - timing.qrs_onset_ms) @ signals
    return map_samples(qrs[None], late[None], step_ms)[0]


def map_samples(
    qrs: Array, late: Array, step_ms: float, later_ms: Array | float = 0.0, slower: Array | float = 1.0
) -> Array:
    """Align and scale beats × times × channels, so that neither a faint onset nor the gain matters."""
    times = qrs.shape[1]
    flat_power = FLAT_SHARE**2 * _power(qrs) * (times * step_ms / USUAL_QRS_MS)
    qrs = ndimage.gaussian_filter1d(np.eye(times, dtype=np.float32), 2 / step_ms, axis=0, mode="nearest") @ qrs
    size = np.linalg.norm(qrs, axis=2)
    above = size / size.max(axis=1, keepdims=True) - FOOT_SHARE
    each, foot = np.arange(len(size)), np.maximum((above > 0).argmax(axis=1), 1)
    foot = foot - np.clip(above[each, foot] / (above[each, foot] - above[each, foot - 1] + 1e-9), 0, 1)
    places = np.clip((foot + later_ms / step_ms)[:, None] + slower * QRS_SAMPLE_MS / step_ms, 0, times - 1.001)
    early, late_share = places.astype(int), (places % 1).astype(np.float32)[..., None]
    sampled = qrs[each[:, None], early] * (1 - late_share) + qrs[each[:, None], early + 1] * late_share
    return np.hstack([sampled / np.sqrt(_power(sampled)), LATE_SIZE * late / np.sqrt(_power(late) + flat_power)])


def _power(signals: Array) -> Array:
    return np.mean(signals**2, axis=(1, 2), keepdims=True)
