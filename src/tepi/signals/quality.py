"""Leads that cannot be trusted. Each test takes samples × leads of one kind, and is set by the `trusted` ones."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tepi.arrays import Array, rms
from tepi.signals.timing import noise_mv

CLIPPED_MS, CLIPPED_EDGE_STEPS, CLIPPED_SHARE = 4.0, 4.0, 0.02
FLAT_SHARE, NOISY_FACTOR, NOISY_SHARE = 0.02, 5.0, 0.1
# With fewer, even true neighbours differ too much to judge each other.
FEWEST_TO_COMPARE = {False: 24, True: 60}
"""The key tells whether the leads are on the heart."""
NEIGHBOURS, UNLIKE, MOST_UNLIKE_SHARE = 5, 1.0, 0.2


def clipped(lead_mv: Array, step_ms: float) -> Array:
    """Mark the samples at which one lead is held at its highest or lowest value, with its peak cut off."""
    found = np.zeros(len(lead_mv), bool)
    low_mv, high_mv = np.fmin.reduce(lead_mv), np.fmax.reduce(lead_mv)
    shortest = max(round(CLIPPED_MS / step_ms), 3)
    for rail_mv in (low_mv, high_mv):
        held = lead_mv == rail_mv
        if not shortest <= held.sum() <= len(held) / 2:
            continue
        if abs(rail_mv - np.nanmedian(lead_mv)) < 0.1 * (high_mv - low_mv):
            # This is a resting line.
            continue
        jumps_mv = np.abs(np.diff(lead_mv))
        quantum_mv = jumps_mv[jumps_mv > 0].min(initial=np.inf)
        starts, stops = np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2).T
        for start, stop in zip(starts, stops):
            if stop - start < shortest or start == 0 or stop == len(held):
                continue
            # A coarse converter also gives a flat top, but comes to it by single steps.
            edge_mv = (jumps_mv[start - 1] + jumps_mv[stop - 1]) / 2
            # A parabola that entered and left at this slope would rise so far beyond the rail.
            lost_mv = edge_mv * (stop - start - 1) / 4
            if edge_mv > CLIPPED_EDGE_STEPS * quantum_mv and lost_mv > CLIPPED_SHARE * (high_mv - low_mv):
                found[start:stop] = True
    return found


def flat(beat_mv: Array, positions_mm: Array, trusted: Array, step_ms: float) -> Array:
    """Find the leads that hold no beat, as recorded: nothing, or only noise."""
    width = max(round(8 / step_ms), 2)
    smooth_mv = ndimage.uniform_filter1d(beat_mv, width, axis=0)
    size_mv, own_noise_mv = (smooth_mv[width:] - smooth_mv[:-width]).std(axis=0), noise_mv(beat_mv)
    usual_mv = np.quantile(size_mv[trusted], 0.6)
    only_noise = size_mv < 1.35 * own_noise_mv * np.sqrt(2 / width)
    # Around the reference electrode, all the leads are small.
    nearest = KDTree(positions_mm[trusted]).query(positions_mm, min(NEIGHBOURS + 1, trusted.sum()))[1]
    alone = size_mv <= 0.25 * np.quantile(size_mv[trusted][nearest], 0.7, axis=1) + 1e-12
    return alone & ((size_mv <= FLAT_SHARE * usual_mv) | (only_noise & (size_mv < 0.15 * usual_mv)))


def is_reference(beat_mv: Array, trusted: Array) -> bool:
    """Tell whether a channel of zeros is the others' reference, whose noise they would then all share."""
    common_mv = beat_mv[:, trusted].mean(axis=1, keepdims=True)
    return bool(noise_mv(common_mv)[0] > 0.7 * np.median(noise_mv(beat_mv[:, trusted] - common_mv)))


def noisy(beat_mv: Array, trusted: Array) -> Array:
    beat_mv = beat_mv - np.median(beat_mv[:, trusted], axis=1, keepdims=True)
    own_mv, size_mv = noise_mv(beat_mv), beat_mv.std(axis=0)
    usual_mv = np.maximum(np.median(size_mv[trusted]), size_mv)
    return (own_mv > NOISY_FACTOR * np.median(own_mv[trusted])) & (own_mv > NOISY_SHARE * usual_mv)


def unlikeness(beat_mv: Array, positions_mm: Array) -> Array:
    """Measure how badly each lead is foretold by the others, against the size of the signals around it."""
    beat_mv = ndimage.gaussian_filter1d(beat_mv, 2, axis=0)
    beat_mv = beat_mv - beat_mv.mean(axis=0)
    beat_mv -= beat_mv.mean(axis=1, keepdims=True)
    gaps_mm, nearest = KDTree(positions_mm).query(positions_mm, NEIGHBOURS + 1)
    apart = cdist(positions_mm, positions_mm) / (3 * np.median(gaps_mm[:, 1:]))
    # Leaving one out of a Gaussian process has a closed form. The constant makes it blind to the reference.
    precision = np.linalg.inv((1 + apart) * np.exp(-apart) + 10 + 2e-3 * np.eye(len(apart)))
    missed_mv, size_mv = rms(beat_mv @ precision, 0) / precision.diagonal(), rms(beat_mv, 0)
    # An electrode far from all others is expected to differ.
    lonely = np.maximum(np.median(precision.diagonal()) / precision.diagonal(), 1) ** 0.5
    return missed_mv / lonely / np.hypot(np.median(size_mv[nearest[:, 1:]], axis=1), 0.5 * np.median(size_mv) + 1e-12)


def inconsistent(beat_mv: Array, positions_mm: Array) -> Array | None:
    """Find the body leads that are unlike their neighbours. Return None if they are too many to be bad contacts."""
    kept = np.ones(len(positions_mm), bool)
    # A bad lead makes its neighbours look bad too, so they go one at a time.
    while (own := unlikeness(beat_mv[:, kept], positions_mm[kept])).max() > UNLIKE:
        kept[np.flatnonzero(kept)[own.argmax()]] = False
        if np.mean(~kept) > MOST_UNLIKE_SHARE:
            return None
    return ~kept


def disorder(beat_mv: Array, positions_mm: Array) -> float:
    """Measure how much neighbours differ, against any two leads: near 0 for a smooth map, and 1 if shuffled."""
    leads_mv = (beat_mv - beat_mv.mean(axis=0)).T
    apart = cdist(leads_mv, leads_mv, "sqeuclidean")
    nearest = KDTree(positions_mm).query(positions_mm, 4)[1][:, 1:]
    return float(np.mean(np.take_along_axis(apart, nearest, 1).mean(axis=1) / (apart.mean(axis=1) + 1e-24)))
