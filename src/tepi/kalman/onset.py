"""Where the beat starts and how fast it spreads, chosen from the recording before any filtering.

A filter can hurry or hold a front by a few milliseconds. It cannot start one in resting tissue far away.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import expit

from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import Heart
from tepi.arrays import Array, rms, unit
from tepi.forward.lead_field import LeadField
from tepi.kalman.action_potential import find_plateaus
from tepi.kalman.settings import ModelSettings
from tepi.kalman.sinus import Onset, Stimulus, first_sites, sinus_model, stimulus_start_ms
from tepi.kalman.travel import arrival_ms, near_endocardium, travel_graph
from tepi.signals.beat import Beat
from tepi.signals.local_activation import local_activation
from tepi.signals.timing import Timing

RHYTHMS = "sinus", "lbbb", "rbbb", "paced"
BIN_MS, BINS = 2.0, 200
UPSTROKE_MS = 1.5
AFTER_QRS_MS = 60.0
"""A wave that is too slow shows only after the QRS has ended."""
SLOWNESSES = np.exp(0.07 * np.arange(-8, 9))
REENTRY_M_PER_S = 0.0, 1.1
PACING_PLACES, NEAR_PLACES, PURKINJE_PLACES = 100, 24, 24
MOST_CHANGES = 8
DELAYS_MS = -8.0, 8.0, 20.0
SHIFT_MS = 4.0
LEAST_GAIN = 0.03
"""Of the match, for which a site is moved or added."""
LOCAL_TIME_SD_MS = 8.0
ODD_SPEED_COST, ODD_RHYTHM_COST = 0.4, 0.1
"""Off the match. A very fast wave from one site can mimic sinus rhythm on the heart's surface."""


class _Match:
    """How well a map of activation explains the QRS, once it is stretched in time as suits it best."""

    def __init__(self, heart: Heart, lead_field: LeadField, beat: Beat) -> None:
        timing, used = beat.timing, ~beat.withheld
        since_ms = beat.time_ms - timing.qrs_onset_ms
        qrs = np.flatnonzero((since_ms >= 0) & (beat.time_ms <= timing.qrs_end_ms + AFTER_QRS_MS))
        qrs = qrs[:: max(round(BIN_MS / beat.step_ms), 1)]
        size_mv = rms(beat.used_mv[qrs], 0)
        weights = 1 / np.hypot(size_mv, beat.typical(size_mv, np.median))
        self._recorded = unit((beat.used_mv[qrs] * weights).ravel()).astype(np.float32)
        transfer_mv = beat.referenced(lead_field.transfer_mv.T)[:, used]
        self._transfer = (transfer_mv * weights).astype(np.float32)
        bins_ms = SLOWNESSES[:, None, None] * BIN_MS * np.arange(BINS)
        self._responses = expit((since_ms[qrs, None] - bins_ms) / UPSTROKE_MS).reshape(-1, BINS).astype(np.float32)
        self._under = KDTree(heart.cloud.points_mm).query(lead_field.electrodes_mm[beat.leads[used & beat.on_heart]])[1]
        self._local_ms = local_activation(beat)[0] - timing.qrs_onset_ms

    def __call__(self, onset: Onset, activation_ms: Array) -> tuple[float, Onset]:
        """The match is the signals' correlation, less a measure of how far any electrograms are mistimed."""
        count, activation_ms = len(activation_ms), np.fmin(activation_ms, BIN_MS * (BINS - 1))
        bins = np.round(activation_ms / BIN_MS).astype(int)
        binned = sparse.csc_array((np.ones(count, np.float32), bins, np.arange(count + 1)), (BINS, count))
        signals = (self._responses @ (binned @ self._transfer)).reshape(len(SLOWNESSES), -1)
        late = (self._local_ms - np.outer(SLOWNESSES, activation_ms[self._under])) / LOCAL_TIME_SD_MS
        match = unit(signals) @ self._recorded - np.log1p(late**2).sum(axis=1) / max(2 * len(self._under), 1)
        match -= ODD_SPEED_COST * np.log(SLOWNESSES) ** 2
        return float(match.max()), replace(onset, slowness=float(SLOWNESSES[match.argmax()]))


def choose_onset(heart: Heart, lead_field: LeadField, beat: Beat, settings: ModelSettings) -> Onset:
    """A stated rhythm or pacing site narrows the choice."""
    match, points_mm = _Match(heart, lead_field, beat), heart.cloud.points_mm
    tree = KDTree(points_mm)
    graphs = {speed: travel_graph(heart, settings, speed) for speed in REENTRY_M_PER_S}

    endocardium = near_endocardium(heart, True) | near_endocardium(heart, False)
    places = tree.query(farthest_points(points_mm[endocardium], PURKINJE_PLACES))[1].tolist()

    @cache
    def from_site_ms(point: int, reaches_purkinje: bool, speed: float) -> Array:
        return arrival_ms(graphs[speed], stimulus_start_ms(heart, [Stimulus(point, 0, reaches_purkinje)], settings))

    def matched(sites: list[Stimulus], speed: float) -> tuple[float, Onset]:
        times_ms = [site.delay_ms + from_site_ms(site.point, site.reaches_purkinje, speed) for site in sites]
        return match(Onset(sites, reentry_m_per_s=speed), np.min(times_ms, axis=0))

    def best_of(choices: list[list[Stimulus]]) -> tuple[float, Onset]:
        return max((matched(sites, speed) for sites in choices for speed in graphs), key=lambda found: found[0])

    def paced_among(candidates_mm: Array, count: int) -> tuple[float, Onset]:
        points = tree.query(farthest_points(candidates_mm, count))[1].tolist()
        return best_of([[Stimulus(point, 0.0, reaches_purkinje=False)] for point in points])

    def adjusted(sites: list[Stimulus]) -> tuple[float, Onset]:
        best = best_of([sites])
        for _ in range(MOST_CHANGES):
            changed = best_of(_neighbours(best[1].sites, places))
            if changed[0] < best[0] + LEAST_GAIN:
                break
            best = changed
        return best

    def best_in(rhythm: str) -> tuple[float, Onset]:
        if beat.pacing_site_mm:
            return best_of([first_sites(heart, pacing_site_mm=beat.pacing_site_mm)])
        if rhythm not in ("paced", "ectopic"):
            return adjusted(first_sites(heart, rhythm))
        rough = paced_among(points_mm, PACING_PLACES)
        near = tree.query(points_mm[rough[1].sites[0].point], 3 * len(points_mm) // PACING_PLACES)[1]
        return max(rough, paced_among(points_mm[near], NEAR_PLACES), key=lambda found: found[0])

    found = {rhythm: best_in(rhythm) for rhythm in ([beat.rhythm] if beat.rhythm else RHYTHMS)}
    chosen = max(found, key=lambda rhythm: found[rhythm][0] - ODD_RHYTHM_COST * (rhythm != "sinus"))

    def by_the_wave(onset: Onset) -> tuple[float, Onset]:
        wave = sinus_model(heart, Timing(0, 0, None), BIN_MS, settings, onset).run(BINS)
        return match(onset, find_plateaus(wave, BIN_MS).activation_ms)

    # The wave's own speed differs from that of shortest paths, most of all in a thin wall.
    onsets = [Onset(found[chosen][1].sites, reentry_m_per_s=speed) for speed in REENTRY_M_PER_S]
    return max(map(by_the_wave, onsets), key=lambda own: own[0])[1]


def _neighbours(sites: list[Stimulus], places: list[int]) -> list[list[Stimulus]]:
    """Return the choices that add a site, or shift one or all in time. None fires before the QRS onset."""
    choices = [[*sites, Stimulus(place, min(site.delay_ms for site in sites))] for place in places]
    for index, site in enumerate(sites):
        shifted = [replace(site, delay_ms=site.delay_ms + change_ms) for change_ms in DELAYS_MS]
        choices += [[*sites[:index], own, *sites[index + 1 :]] for own in shifted]
    for change_ms in (-SHIFT_MS, SHIFT_MS):
        choices.append([replace(site, delay_ms=site.delay_ms + change_ms) for site in sites])
    choices = [choice for choice in choices if min(site.delay_ms for site in choice) >= 0]
    return choices
