"""The sigma-point filter around a personalised beat. Its state is the potential's deviation from that beat."""

import numpy as np

from tepi.arrays import Array, rms
from tepi.eikonal.relaxation import Relaxation
from tepi.eikonal.settings import EikonalSettings
from tepi.filtering.loop import Noise, StateSpace, innovations_of, run_filter
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.parallel.backend import Backend
from tepi.posterior import Innovations
from tepi.signals.beat import Beat

RELAXATION_MS = 15.0
# What the eikonal model may get wrong in tissue that its draws all agree on.
LEAST_DEVIATION = 0.02
UNEXPLAINABLE_SHARE = 0.5
# The deviation is slow, so the filter takes means over blocks of this length, in the QRS and outside it.
QRS_BLOCK_MS, OTHER_BLOCK_MS = 2.0, 8.0


def filter_deviation(
    cloud_mm: Array,
    mean: Array,
    variance: Array,
    missed_mv: Array,
    transfer_mv: Array,
    beat: Beat,
    settings: EikonalSettings,
    backend: Backend,
) -> tuple[Array, Array, Innovations]:
    """Return the deviation and its standard deviation, as time × points, from what the beat misses in the leads."""
    starts = _block_starts(beat)
    counts = np.diff(starts, append=len(mean))[:, None]
    centres_ms, lengths_ms = beat.time_ms[starts] + beat.step_ms * (counts[:, 0] - 1) / 2, beat.step_ms * counts
    mean, variance, missed_mv = (np.add.reduceat(own, starts) / counts for own in (mean, variance, missed_mv))
    keep = np.exp(-np.diff(centres_ms, prepend=0) / RELAXATION_MS)
    process = (1 - keep[:, None] ** 2) * (variance + LEAST_DEVIATION**2)
    scale_mv = np.maximum(beat.noise_mv[~beat.withheld], 0.01 * np.sqrt(beat.typical(rms(beat.used_mv, 0) ** 2)))
    # Misplaced electrodes cause some of the misfit, which no change of the potential should answer.
    own_power = (missed_mv**2 + beat.typical(missed_mv**2)) / 2
    noise_variance = (1 + UNEXPLAINABLE_SHARE**2 * own_power * RELAXATION_MS / scale_mv**2) / lengths_ms
    space = StateSpace(
        dynamics=Relaxation(mean.astype(np.float32), keep, backend.device),
        transfer=np.ascontiguousarray(transfer_mv / scale_mv[:, None], settings.precision),
        initial_variance=settings.filter.initial_variance,
        spread=settings.filter.spread,
        # It takes a second, so neither ranks nor checkpoints would pay.
        backend=Backend(backend.device),
    )
    tracker = ReducedRankFilter(space, smooth_basis(cloud_mm, settings.filter.rank))
    track = run_filter(tracker, missed_mv / scale_mv, Noise(process, noise_variance), float(lengths_ms.mean()))
    spread = np.array([np.interp(beat.time_ms, centres_ms, own) for own in np.eye(len(starts))], np.float32).T
    return spread @ track.mean.astype("f4"), spread @ track.sd.astype("f4"), innovations_of(track, scale_mv)


def _block_starts(beat: Beat) -> Array:
    timing = beat.timing
    in_qrs = (beat.time_ms > timing.qrs_onset_ms - OTHER_BLOCK_MS) & (beat.time_ms < timing.qrs_end_ms + RELAXATION_MS)
    blocks = np.cumsum(beat.step_ms / np.where(in_qrs, QRS_BLOCK_MS, OTHER_BLOCK_MS))
    return np.unique(blocks.astype(int), return_index=True)[1]
