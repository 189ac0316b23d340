"""The sigma-point filter around a personalised beat. Its state is the potential's deviation from that beat."""

import numpy as np

from tepi.arrays import Array, rms
from tepi.eikonal.relaxation import Relaxation
from tepi.eikonal.settings import EikonalSettings
from tepi.filtering.loop import Noise, StateSpace, Track, innovations_of, run_filter
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.parallel.backend import Backend
from tepi.posterior import Innovations
from tepi.signals.beat import Beat

RELAXATION_MS = 15.0
# What the eikonal model may get wrong in tissue that its draws all agree on.
LEAST_DEVIATION = 0.02
UNEXPLAINABLE_SHARE = 0.5


def filter_deviation(
    cloud_mm: Array,
    mean: Array,
    variance: Array,
    missed_mv: Array,
    transfer_mv: Array,
    beat: Beat,
    settings: EikonalSettings,
    backend: Backend,
) -> tuple[Track, Innovations]:
    """Return the deviation, from what the beat misses in the leads in use."""
    keep = float(np.exp(-beat.step_ms / RELAXATION_MS))
    variance = variance + LEAST_DEVIATION**2
    scale_mv = np.maximum(
        beat.noise_mv[~beat.withheld], 0.01 * np.sqrt(beat.typical(rms(beat.used_mv, 0) ** 2))
    ) / np.sqrt(beat.step_ms)
    # Misplaced electrodes cause some of the misfit, which no change of the potential should answer.
    own_power = (missed_mv**2 + beat.typical(missed_mv**2)) / 2
    noise_variance = 1 + UNEXPLAINABLE_SHARE**2 * own_power * RELAXATION_MS / beat.step_ms / scale_mv**2
    space = StateSpace(
        dynamics=Relaxation(mean, keep, backend.device),
        transfer=np.ascontiguousarray(transfer_mv / scale_mv[:, None], settings.precision),
        initial_variance=settings.filter.initial_variance,
        spread=settings.filter.spread,
        backend=backend,
    )
    tracker = ReducedRankFilter(space, smooth_basis(cloud_mm, settings.filter.rank))
    track = run_filter(tracker, missed_mv / scale_mv, Noise((1 - keep**2) * variance, noise_variance), beat.step_ms)
    return track, innovations_of(track, scale_mv)
