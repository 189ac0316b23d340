"""A point-by-point map as one recording. Each point has its own beat, so a surface lead brings them into step."""

from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.formats.carto import STEP_MS, PointSignals
from tepi.formats.recordings import Recording
from tepi.signals.averaging import best_shift
from tepi.signals.timing import find_timing

LEAST_CORRELATION = 0.9
# In samples, about each point's annotation.
HALF_QRS, LARGEST_SHIFT, BEFORE, AFTER = 100, 80, 200, 500
TEMPLATE_CANDIDATES, LEAD_IN = 15, 40


@dataclass(frozen=True)
class Aligned:
    recording: Recording
    """Its clock is 0 at the annotation of the most typical beat."""
    shifts_ms: Array
    """How much later than its own annotation each point's beat came."""


def aligned(names: list[str], points: list[PointSignals]) -> Aligned:
    shifts, correlations = _shifts(points)
    kept = correlations >= LEAST_CORRELATION
    signals_mv = np.hstack(
        [_around(point.unipolar_mv, point.annotation + shift, BEFORE, AFTER) for point, shift in zip(points, shifts)]
    )
    near_mv = signals_mv[: 2 * BEFORE, kept if kept.any() else ~kept]
    onset = round(find_timing(near_mv - near_mv.mean(axis=1, keepdims=True), STEP_MS).qrs_onset_ms / STEP_MS)
    flagged = {
        int(row): f"its beat correlates only {correlations[row]:.2f} with the others" for row in np.flatnonzero(~kept)
    }
    start = max(onset - LEAD_IN, 0)
    return Aligned(Recording(signals_mv[start:], STEP_MS, (start - BEFORE) * STEP_MS, names, flagged), shifts * STEP_MS)


def _shifts(points: list[PointSignals]) -> tuple[Array, Array]:
    """Return how many samples late each point's beat is, and its correlation with the commonest beat."""
    reach = HALF_QRS + LARGEST_SHIFT
    stretches = [_around(point.surface_mv, point.annotation, reach, reach) for point in points]

    def fits(template: Array) -> Array:
        return np.array([best_shift(template, stretch) for stretch in stretches])

    candidates = stretches[:: max(len(points) // TEMPLATE_CANDIDATES, 1)]
    tried = [fits(stretch[LARGEST_SHIFT:-LARGEST_SHIFT]) for stretch in candidates]
    best = max(tried, key=lambda found: np.sum(found[:, 1], where=found[:, 1] >= LEAST_CORRELATION))
    # The mean of the beats that matched is a cleaner template than any one of them.
    matched = [
        stretch[int(place) :][: 2 * HALF_QRS]
        for stretch, (place, correlation) in zip(stretches, best)
        if correlation >= LEAST_CORRELATION
    ]
    places, correlations = fits(np.mean(matched or stretches[:1], axis=0)[: 2 * HALF_QRS]).T
    return places.astype(int) - LARGEST_SHIFT, correlations


def _around(values: Array, centre: int, before: int, after: int) -> Array:
    """Return a stretch as a column, repeating the first or last value beyond the ends."""
    return values[np.clip(np.arange(centre - before, centre + after), 0, len(values) - 1), None]
