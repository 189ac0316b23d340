"""Pacing spikes and mains interference. Both are found in a few trusted leads, and then removed from any lead."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tepi.arrays import Array

SPIKE_MS, SPIKE_TAIL_MS, ANCHOR_MS = 3.0, 2.0, 4.0
# A spike stands out in most leads at once, which no deflection of the heart's does.
SPIKE_SHARE_OF_QRS, SPIKE_OVER_NOISE, SPIKE_OVER_APPROACH = 0.25, 15.0, 2.0
# With longer steps, the tip of an R wave is as brief as a spike, and mains frequencies are aliased.
LONGEST_STEP_MS = 4.1
MAINS_HZ, HARMONICS, OFF_MAINS_HZ = (50, 60), 3, 5.5
MAINS_WINDOW_MS, SHORTEST_QUIET_MS, MAINS_OVER_NEIGHBOURS, LEAST_MAINS_SHARE = 1000.0, 150.0, 12.0, 0.005


def find_spikes(signals_mv: Array, step_ms: float) -> Array:
    """Mark the samples that pacing spikes take. The signals are against their common average."""
    none = np.zeros(len(signals_mv), bool)
    if step_ms > LONGEST_STEP_MS:
        return none
    reach = int(np.ceil(SPIKE_MS / step_ms))
    smooth_mv = np.empty_like(signals_mv)
    for lead in range(signals_mv.shape[1]):
        smooth_mv[:, lead] = ndimage.median_filter(signals_mv[:, lead], 2 * reach + 1, mode="nearest")
    sharp_mv = np.median(np.abs(signals_mv - smooth_mv), axis=1, overwrite_input=True)
    lag = min(round(20 / step_ms), len(smooth_mv) - 1)
    qrs_mv = np.median([np.abs(lead[lag:] - lead[:-lag]).max() for lead in smooth_mv.T])
    at = np.flatnonzero(sharp_mv > max(SPIKE_SHARE_OF_QRS * qrs_mv, SPIKE_OVER_NOISE * np.median(sharp_mv)))
    # A spike rises out of nothing, whereas the tip of a narrow QRS is approached at speed.
    approach_mv = np.median(np.abs(smooth_mv[at] - smooth_mv[np.maximum(at - 2 * reach, 0)]), axis=1)
    spikes = none.copy()
    spikes[at[sharp_mv[at] > SPIKE_OVER_APPROACH * approach_mv]] = True
    spikes = ndimage.binary_dilation(spikes, iterations=int(np.ceil(SPIKE_TAIL_MS / step_ms)))
    return spikes if spikes.mean() <= 0.2 else none


def bridge(lead_mv: Array, gone: Array, step_ms: float) -> None:
    """Replace the marked samples of one lead, in place, by straight lines."""
    if gone.all():
        lead_mv[:] = 0
    elif gone.any():
        # A line between two noisy samples would pass for a slow wave, so each end is a local mean.
        width = 2 * round(ANCHOR_MS / step_ms) + 1
        ends = np.flatnonzero(ndimage.binary_dilation(gone) & ~gone)
        levels_mv = _mean_over(np.where(gone, 0, lead_mv), width)[ends] / _mean_over(1.0 - gone, width)[ends]
        lead_mv[gone] = np.interp(np.flatnonzero(gone), ends, levels_mv)


class _Tone:
    """One frequency, whose slowly changing amplitude and phase are measured between QRS complexes.

    A notch filter would ring after each QRS, in the ST segment.
    """

    def __init__(self, frequency_hz: float, quiet: Array, step_ms: float) -> None:
        turn = 2 * np.pi * frequency_hz * step_ms / 1000
        self.period = 2 * round(500 / frequency_hz / step_ms) + 1
        self.window = MAINS_WINDOW_MS / step_ms
        # Taking off a running mean removes the slow waves, and leaves a known share of the tone.
        share_left = 1 - np.sin(self.period * turn / 2) / (self.period * np.sin(turn / 2))
        phase = turn * np.arange(len(quiet))
        waves = np.array([np.cos(phase), np.sin(phase)])
        self.probes = waves * quiet / share_left
        self.shapes = waves / (self._local(quiet * waves**2) + 1e-9)

    def _local(self, values: Array) -> Array:
        return _mean_over(_mean_over(values, self.window, "constant"), self.window, "constant")

    def in_lead(self, lead_mv: Array) -> Array:
        fast_mv = lead_mv - _mean_over(lead_mv, self.period)
        return np.sum(self.shapes * self._local(fast_mv * self.probes), axis=0)


@dataclass(frozen=True)
class Mains:
    frequency_hz: int
    tones: list[_Tone]

    def remove_from(self, lead_mv: Array) -> None:
        for tone in self.tones:
            lead_mv -= tone.in_lead(lead_mv)


def find_mains(signals_mv: Array, step_ms: float) -> Mains | None:
    """Find mains interference, if there is any. The signals are against their common average."""
    if step_ms > LONGEST_STEP_MS:
        return None
    slope, changes = np.zeros(len(signals_mv)), []
    for lead_mv in signals_mv.T:
        # Means over one period of each mains frequency see no interference.
        calm_mv = _mean_over(_mean_over(lead_mv, 20 / step_ms), 1000 / 60 / step_ms)
        slope += np.gradient(calm_mv) ** 2
        changes.append(np.diff(calm_mv[:: round(20 / step_ms)]))
    slope = np.sqrt(slope)
    quiet = ndimage.maximum_filter1d(slope, round(30 / step_ms)) < 0.25 * np.quantile(slope, 0.99) + np.median(slope)
    if quiet.sum() * step_ms < SHORTEST_QUIET_MS:
        return None

    def power(frequency_hz: float) -> float:
        tone = _Tone(frequency_hz, quiet, step_ms)
        return float(np.mean([np.mean(tone.in_lead(lead_mv) ** 2) for lead_mv in signals_mv.T]))

    powers = {mains_hz: power(mains_hz) for mains_hz in MAINS_HZ}
    mains_hz = max(powers, key=powers.__getitem__)
    beside = (power(mains_hz - OFF_MAINS_HZ) + power(mains_hz + OFF_MAINS_HZ)) / 2
    if powers[mains_hz] < max(MAINS_OVER_NEIGHBOURS * beside, LEAST_MAINS_SHARE**2 * np.var(changes)):
        return None
    harmonics_hz = range(mains_hz, min(HARMONICS * mains_hz + 1, int(450 / step_ms)), mains_hz)
    return Mains(mains_hz, [_Tone(frequency_hz, quiet, step_ms) for frequency_hz in harmonics_hz])


def _mean_over(values: Array, samples: float, mode: str = "nearest") -> Array:
    return ndimage.uniform_filter1d(values, max(round(samples), 1), mode=mode)
