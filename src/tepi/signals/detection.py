"""The beats of a recording: where they are, and which have the same shape."""

import numpy as np
import scipy
from scipy import ndimage

from tepi.arrays import Array
from tepi.signals.averaging import best_shift
from tepi.signals.timing import find_onset, find_timing

REFRACTORY_MS, T_WAVE_WITHIN_MS, T_WAVE_SHARE, AFTER_T_PEAK_MS = 220.0, 450.0, 0.6, 120.0
LEAST_STEEPNESS, LEAST_SHARPNESS = 0.3, 0.15
HALF_QRS_MS, LARGEST_SHIFT_MS = 90.0, 70.0
SAME_SHAPE, SHAPE_PATTERNS, MOST_GROUPS = 0.9, 8, 40


def find_beats(signals_mv: Array, step_ms: float) -> Array:
    """Return a sample within each QRS. The signals are against their common average.

    A tall T wave can be as steep as a QRS, but it is never as sharp: its second derivative is far smaller.
    """
    steepness = _envelope(signals_mv, step_ms, order=1)
    sharpness = _envelope(signals_mv, step_ms, order=2)
    candidates = scipy.signal.find_peaks(
        np.pad(sharpness, 1), _threshold(sharpness, LEAST_SHARPNESS, step_ms), distance=REFRACTORY_MS / step_ms
    )[0]
    steepness = ndimage.maximum_filter1d(steepness, round(40 / step_ms))
    least_steepness = _threshold(steepness, LEAST_STEEPNESS, step_ms)
    peaks: list[int] = []
    for peak in candidates - 1:
        if steepness[peak] < least_steepness:
            continue
        soon_after = bool(peaks) and (peak - peaks[-1]) * step_ms < T_WAVE_WITHIN_MS
        blunt = soon_after and sharpness[peak] < T_WAVE_SHARE * sharpness[peaks[-1]]
        # An early ectopic beat is blunt too.
        if not blunt or _t_wave_within(signals_mv, np.array(peaks[-1:]), peak - peaks[-1], step_ms):
            peaks.append(peak)
    return np.array(peaks, int)


def _t_wave_within(signals_mv: Array, peaks: Array, gap: float, step_ms: float) -> bool:
    """Tell whether these beats' own T wave has peaked well before a deflection that comes `gap` samples later."""
    before = round(150 / step_ms)
    beat_mv = _median_around(signals_mv, peaks, before, round(gap - 50 / step_ms))
    t_peak_ms = find_timing(beat_mv, step_ms).t_peak_ms
    return t_peak_ms is not None and (before + gap) * step_ms - t_peak_ms > AFTER_T_PEAK_MS


def _envelope(signals_mv: Array, step_ms: float, order: int) -> Array:
    derivative = ndimage.gaussian_filter1d(signals_mv, 3 * order / step_ms, axis=0, mode="nearest")
    for _ in range(order):
        derivative = np.gradient(derivative, axis=0)
    # The median over leads is deaf to a few that are noisy.
    power = np.median(np.square(derivative, out=derivative), axis=1, overwrite_input=True)
    return np.sqrt(ndimage.gaussian_filter1d(power, 10 / step_ms))


def _threshold(envelope: Array, share: float, step_ms: float) -> float:
    """Return the level at this share of the way from the background to the usual QRS."""
    parts = np.array_split(envelope, max(int(len(envelope) * step_ms / 1500), 1))
    usual, background = np.median([part.max() for part in parts]), np.quantile(envelope, 0.2)
    return float(background + share * (usual - background))


def group_beats(signals_mv: Array, peaks: Array, step_ms: float) -> list[Array]:
    """Return each shape's beats, as samples that match. The largest group comes first."""
    half, reach = round(HALF_QRS_MS / step_ms), round(LARGEST_SHIFT_MS / step_ms)
    fast_mv = ndimage.gaussian_filter1d(signals_mv, 2 / step_ms, axis=0)
    fast_mv -= ndimage.uniform_filter1d(fast_mv, round(250 / step_ms), axis=0)
    # No lead may outweigh the usual one, since it may be mostly noise.
    sizes_mv = fast_mv.std(axis=0)
    fast_mv /= np.maximum(sizes_mv, np.median(sizes_mv) + 1e-12)
    shapes = fast_mv @ np.linalg.eigh(fast_mv.T @ fast_mv)[1][:, -SHAPE_PATTERNS:]
    shapes = np.pad(shapes, [(half + reach, half + reach), (0, 0)], "edge")
    templates: list[Array] = []
    groups: list[list[int]] = []
    for peak in peaks:
        stretch = shapes[peak : peak + 2 * (half + reach)]
        # The last choice stands for a new group.
        fits = [best_shift(template, stretch) for template in templates] + [(reach, SAME_SHAPE)]
        group = int(np.argmax([alike for _, alike in fits]))
        if group == MOST_GROUPS:
            continue
        if group == len(groups):
            templates.append(np.zeros_like(stretch[: 2 * half]))
            groups.append([])
        shift = fits[group][0]
        templates[group] += stretch[shift : shift + 2 * half]
        groups[group].append(peak + shift - reach)
    return sorted(map(np.array, groups), key=len, reverse=True)


def onsets_of(signals_mv: Array, group: Array, cycle: float, step_ms: float) -> Array:
    """Return the QRS onset of each beat of one shape, found on their median. `cycle` is in samples."""
    before, after = int(min(220 / step_ms, 0.5 * cycle)), int(min(130 / step_ms, 0.45 * cycle))
    return group - before + find_onset(_median_around(signals_mv, group, before, after), step_ms)


def t_waves_among(signals_mv: Array, peaks: Array, groups: list[Array], step_ms: float) -> list[bool]:
    """Tell which groups are T waves as sharp as a QRS.

    They follow soon after a beat of another shape, as early beats do, but with no other T wave in between.
    """
    found = []
    for group in groups:
        earlier = np.searchsorted(peaks, group - REFRACTORY_MS / 2 / step_ms) - 1
        leading = peaks[np.maximum(earlier, 0)]
        own_kind = np.abs(group[np.maximum(np.arange(len(group)) - 1, 0)] - leading) * step_ms < REFRACTORY_MS / 2
        following = (earlier >= 0) & ~own_kind & ((group - leading) * step_ms < T_WAVE_WITHIN_MS)
        if following.mean() < 0.7:
            found.append(False)
            continue
        gap = np.median((group - leading)[following])
        found.append(not _t_wave_within(signals_mv, leading[following], gap, step_ms))
    return found


def _median_around(signals_mv: Array, centres: Array, before: int, after: int) -> Array:
    beats_mv = signals_mv[np.clip(centres[:, None] + np.arange(-before, after), 0, len(signals_mv) - 1)]
    return np.median(beats_mv - beats_mv.mean(axis=1, keepdims=True), axis=0).astype(float)
