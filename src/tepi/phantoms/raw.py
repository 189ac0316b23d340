"""A clean beat made into a recording as an amplifier would give it."""

import numpy as np

from tepi.arrays import Array
from tepi.signals.preparation import Electrodes

SECONDS, CYCLE_MS, ECTOPIC_EVERY, DEAD_SHARE = 30, 820, 7, 0.1
# Millimetres to the left, back and head, from the middle of the ventricles.
NOMINAL_PLACES_MM = {
    "RA": (-190, 20, 170),
    "LA": (130, 20, 170),
    "LL": (70, 0, -300),
    "V1": (-55, -70, 20),
    "V2": (-5, -70, 20),
    "V3": (25, -70, 0),
    "V4": (60, -60, -20),
    "V5": (105, -25, -20),
    "V6": (130, 30, -20),
}


def nominal_electrodes() -> Electrodes:
    """Return rough places of the standard electrodes, good enough to prepare an ECG that has no anatomy."""
    positions_mm = np.array(list(NOMINAL_PLACES_MM.values()), float)
    return Electrodes(list(NOMINAL_PLACES_MM), positions_mm, np.zeros(len(positions_mm), bool))


def raw_recording(beat_mv: Array, ectopic_mv: Array, mains_hz: float, seed: int = 0) -> tuple[Array, Array]:
    """Add wander, mains interference, noise and early beats. Return samples × leads at 1 kHz, and the dead leads."""
    rng, size_mv, leads = np.random.default_rng(seed), beat_mv.std(), beat_mv.shape[1]
    signals_mv, start, count = np.zeros((1000 * (SECONDS + 2), leads)), 300, 0
    while start < 1000 * SECONDS:
        count += 1
        own_mv, early = (beat_mv, 0) if count % ECTOPIC_EVERY else (ectopic_mv, CYCLE_MS // 4)
        signals_mv[start - early :][: len(own_mv)] += own_mv
        start += CYCLE_MS + int(rng.integers(-40, 41))
    signals_mv, time_s = signals_mv[: 1000 * SECONDS], np.arange(1000 * SECONDS)[:, None] / 1000
    dead = rng.choice(leads, round(DEAD_SHARE * leads), replace=False)
    signals_mv[:, dead] = 0
    for frequency_hz, share in ((0.11, 4), (0.29, 2), (mains_hz + 0.03, 0.5), (3 * (mains_hz + 0.03), 0.1)):
        phase = 2 * np.pi * (frequency_hz * time_s + rng.random(leads))
        signals_mv += share * size_mv * rng.uniform(0.3, 1, leads) * np.sin(phase)
    return signals_mv + rng.normal(0, 0.04 * size_mv, signals_mv.shape), dead
