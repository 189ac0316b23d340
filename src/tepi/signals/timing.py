"""Where the QRS complex and the T wave lie in one beat.

The leads are treated as one moving vector, so no mark depends on a single lead, or on the reference.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import ndimage

from tepi.arrays import Array

PATTERNS = 6
RESAMPLINGS = 30
SLOPE_SMOOTHING_MS, T_SMOOTHING_MS = 3.0, 10.0
# Shares of the QRS's greatest speed: surely within the QRS, at rest before it, and in the ST segment.
MOVING_SHARE, RESTING_SHARE, ST_SHARE = 0.3, 0.015, 0.07
REST_MS, LONGEST_SLOW_START_MS = 12.0, 100.0
# Shares of the QRS's height: still near the baseline, the top of its foot, and the least that counts as a departure.
NEAR_SHARE, FOOT_SHARE, DEPARTURE_SHARE = 0.15, 0.05, 0.004
MAIN_DEFLECTION_MS, LONGEST_QRS_MS, LULL_MS, DIED_AWAY_SHARE = 130.0, 320.0, 20.0, 0.35
ST_SEGMENT_MS, SHORTEST_T_DELAY_MS, LONGEST_T_FALL_MS = 80.0, 60.0, 180.0
LATEST_T_PEAK_MS, LATEST_T_SHARE_OF_CYCLE = 560.0, 0.7


@dataclass(frozen=True)
class Timing:
    qrs_onset_ms: float
    qrs_end_ms: float
    t_peak_ms: float | None
    """This is None when the recording stops before the T wave has peaked."""
    t_end_ms: float | None = None
    """This is None when the recording stops before the T wave has ended."""


def noise_mv(signals_mv: Array) -> Array:
    """Estimate each lead's white noise from second differences, whose median the waves hardly move."""
    return 1.4826 * np.median(np.abs(np.diff(signals_mv, 2, axis=0)), axis=0) / np.sqrt(6)


def resting_level_mv(signals_mv: Array, onset: int, step_ms: float) -> Array:
    """Return each lead's level just before the QRS, while the ventricles are at rest."""
    first = max(onset - round(20 / step_ms), 0)
    last = max(onset - round(4 / step_ms), first + 1)
    return signals_mv[first:last].mean(axis=0)


def find_timing(
    signals_mv: Array,
    step_ms: float,
    qrs_onset_ms: float | None = None,
    t_end_ms: float | None = None,
    cycle_ms: float = np.inf,
) -> Timing:
    """Mark one beat, given as samples × leads against their common average. Stated marks are kept."""
    if qrs_onset_ms is None:
        qrs_onset_ms = step_ms * find_onset(signals_mv, step_ms)
    onset = round(qrs_onset_ms / step_ms)
    last = len(signals_mv) if t_end_ms is None else round(t_end_ms / step_ms)
    beat_mv = _main_patterns(signals_mv[onset:last] - resting_level_mv(signals_mv, onset, step_ms))
    end = _qrs_end(beat_mv, step_ms)
    qrs_end_ms = float((onset + end) * step_ms)

    size_mv = np.linalg.norm(_smoothed(beat_mv, T_SMOOTHING_MS / step_ms), axis=1)
    earliest = end + round(SHORTEST_T_DELAY_MS / step_ms)
    # Later than this, a peak is a U wave, or the next beat's P wave.
    latest = min(LATEST_T_PEAK_MS, LATEST_T_SHARE_OF_CYCLE * cycle_ms) / step_ms
    t_peak = _t_peak(size_mv, end, earliest, latest)
    if t_peak is None and t_end_ms is not None and earliest < len(size_mv):
        t_peak = earliest + int(size_mv[earliest:].argmax())
    if t_peak is None:
        return Timing(float(qrs_onset_ms), qrs_end_ms, None, t_end_ms)
    if t_end_ms is None:
        fall_ms = _t_fall_ms(beat_mv, t_peak, step_ms)
        t_end_ms = None if fall_ms is None else float((onset + t_peak) * step_ms + fall_ms)
    return Timing(float(qrs_onset_ms), qrs_end_ms, float((onset + t_peak) * step_ms), t_end_ms)


def resampled_timings(signals_mv: Array, step_ms: float) -> list[Timing]:
    """Mark the beat again from leads that are drawn with replacement, to see how much the marks depend on them."""
    count = signals_mv.shape[1]
    # The marks depend only on the main patterns, and on the lengths and angles among them.
    patterns, sizes, leads = np.linalg.svd(signals_mv, full_matrices=False)
    choices = np.random.default_rng(0).integers(count, size=(RESAMPLINGS, count))
    kept = 2 * PATTERNS
    roots = [np.linalg.qr((sizes[:kept, None] * leads[:kept, own]).T, "r") for own in choices]
    return [find_timing(patterns[:, :kept] @ root.T, step_ms) for root in roots]


def find_onset(signals_mv: Array, step_ms: float) -> int:
    """Return the sample at which the first QRS leaves the baseline.

    A threshold on size is late by as long as the wave takes to reach it, which for a paced beat is tens of
    milliseconds. So this goes back to the last rest, and fits the corner between that and the foot of the QRS.
    """
    speed = _speed(_main_patterns(signals_mv - signals_mv.mean(axis=0)), step_ms)
    moving = int(np.argmax(speed > MOVING_SHARE * speed.max()))
    # A paced wave may have crept far from the baseline before it first moves fast.
    away_mv = np.linalg.norm(signals_mv - signals_mv[0], axis=1)
    near = np.flatnonzero(away_mv[: moving + 1] <= NEAR_SHARE * away_mv[: moving + round(40 / step_ms)].max())
    left = max(int(near[-1]), moving - round(LONGEST_SLOW_START_MS / step_ms))
    first = max(left - round(LONGEST_SLOW_START_MS / step_ms), 0)
    early_mv = signals_mv[first : moving + round(8 / step_ms) + 1]
    early_mv = _main_patterns(early_mv - early_mv.mean(axis=0))
    moving -= first

    width = max(round(REST_MS / step_ms), 2)
    if moving < width:
        rest_start, rest_end = 0, 1
    else:
        # Net movement over a stretch is much less noisy than the speed at one instant.
        smooth_mv = _smoothed(early_mv, SLOPE_SMOOTHING_MS / step_ms)[: moving + 1]
        drift = np.linalg.norm(smooth_mv[width:] - smooth_mv[:-width], axis=1) / (width * step_ms)
        resting = drift <= max(RESTING_SHARE * speed.max(), 2 * drift.min())
        rest_start = int(np.flatnonzero(resting)[-1])
        rest_end = rest_start + width

    level_mv = early_mv[rest_start:rest_end].mean(axis=0)
    size_mv = np.linalg.norm(early_mv - level_mv, axis=1)
    qrs_mv = signals_mv[first + rest_start : first + moving + round(MAIN_DEFLECTION_MS / step_ms)]
    height_mv = np.linalg.norm(qrs_mv - qrs_mv[0], axis=1).max()
    risen = size_mv[rest_end:] > max(FOOT_SHARE * height_mv, 4 * np.linalg.norm(noise_mv(early_mv)))
    foot_end = rest_end + int(risen.argmax()) if risen.any() else len(size_mv)
    start = max(rest_start - width, 0)
    return first + start + _corner(early_mv[start : foot_end + 2], DEPARTURE_SHARE * height_mv)


def _corner(foot_mv: Array, least_mv: float) -> int:
    """Fit a level line and then a parabola, and return the last sample at which the fit is still level."""
    time = np.arange(len(foot_mv), dtype=float)
    fits_mv = []
    for corner in range(max(len(foot_mv) - 3, 1)):
        since = np.maximum(time - corner, 0)
        design = np.column_stack([np.ones_like(time), since, since**2])
        fits_mv.append(design @ np.linalg.lstsq(design, foot_mv, rcond=None)[0])
    best_mv = min(fits_mv, key=lambda fit_mv: np.sum((foot_mv - fit_mv) ** 2))
    departed = np.linalg.norm(best_mv - best_mv[0], axis=1) > least_mv
    return max(int(departed.argmax()) - 1, 0)


def _qrs_end(beat_mv: Array, step_ms: float) -> int:
    """Return the first lull after the main deflection. The beat starts at its onset, from zero."""
    speed = _speed(beat_mv, step_ms)
    size_mv = np.linalg.norm(beat_mv, axis=1)
    main = round(MAIN_DEFLECTION_MS / step_ms)
    fastest = speed[:main].max()
    start = max(
        int(np.flatnonzero(speed[:main] >= MOVING_SHARE * fastest)[-1]),
        int(np.argmax(size_mv >= 0.5 * size_mv[:main].max())),
    )
    lull = max(round(LULL_MS / step_ms), 1)
    last = min(round(LONGEST_QRS_MS / step_ms), len(speed) - lull)
    if last <= start:
        return len(speed) - 1
    ahead = np.lib.stride_tricks.sliding_window_view(speed, lull).max(axis=1)[start:last]
    # A wide QRS can stand nearly still at its peak, which is no end. An ST shift keeps the leads far from zero.
    left = (size_mv / (np.maximum.accumulate(size_mv) + 1e-30))[start:last]
    if left.min() > DIED_AWAY_SHARE and last == len(speed) - lull:
        return len(speed) - 1
    died_away = left <= max(DIED_AWAY_SHARE, 1.25 * left[:main].min())
    # The ST segment has a speed of its own, and so has noise.
    soon = slice(int(died_away.argmax()), int(died_away.argmax()) + round(ST_SEGMENT_MS / step_ms))
    floor = ahead[soon][died_away[soon]].min()
    quiet = died_away & (ahead <= np.hypot(ST_SHARE * fastest, 1.3 * floor))
    return start + int(quiet.argmax())


def _t_peak(size_mv: Array, qrs_end: int, earliest: int, latest: float) -> int | None:
    prominence_mv = 0.15 * size_mv[earliest:].max(initial=0)
    peaks = qrs_end + scipy.signal.find_peaks(size_mv[qrs_end:], prominence=prominence_mv)[0]
    peaks = peaks[(peaks > earliest) & (peaks < latest) & (size_mv[peaks] > 0.03 * size_mv.max())]
    return int(peaks[size_mv[peaks].argmax()]) if len(peaks) else None


def _t_fall_ms(beat_mv: Array, t_peak: int, step_ms: float) -> float | None:
    """Return how long after the T peak the tangent to the steepest fall meets the level that the wave falls to."""
    smooth_mv = _smoothed(beat_mv, T_SMOOTHING_MS / step_ms)
    tail_mv = np.linalg.norm(smooth_mv[t_peak : t_peak + round(LONGEST_T_FALL_MS / step_ms)], axis=1)
    lowest = int(tail_mv.argmin())
    cut_short = t_peak + lowest >= len(beat_mv) - 1
    if tail_mv[lowest] > (0.3 if cut_short else 0.7) * tail_mv[0]:
        return None
    falls_mv = -np.diff(tail_mv[: lowest + 1])
    # A T wave may fall in two stages, and the later one ends it.
    tangents = np.arange(lowest) + (tail_mv[:lowest] - tail_mv[lowest]) / np.maximum(falls_mv, 1e-30)
    return float(tangents[falls_mv >= 0.5 * falls_mv.max()][-1] * step_ms)


def _main_patterns(signals_mv: Array) -> Array:
    """Keep the strongest spatial patterns, which hold the beat and little of the noise."""
    if signals_mv.shape[1] <= PATTERNS:
        return signals_mv
    return signals_mv @ np.linalg.svd(signals_mv, full_matrices=False)[2][:PATTERNS].T


def _smoothed(signals_mv: Array, samples: float) -> Array:
    return ndimage.gaussian_filter1d(signals_mv, samples, axis=0, mode="nearest")


def _speed(signals_mv: Array, step_ms: float) -> Array:
    """Return how fast the vector of leads moves, in mV/ms."""
    return np.linalg.norm(np.gradient(_smoothed(signals_mv, SLOPE_SMOOTHING_MS / step_ms), step_ms, axis=0), axis=1)
