"""The papers' estimators: sigma-point filters around a generic beat."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array, rms, unit
from tepi.filtering.loop import Noise, SigmaPointFilter, StateSpace, Track, innovations_of, run_filter
from tepi.filtering.reduced_rank import ReducedRankFilter, smooth_basis
from tepi.forward.lead_field import LeadField
from tepi.kalman.action_potential import find_plateaus, upstroke_steepness
from tepi.kalman.cycles import have_settled, moved_sites
from tepi.kalman.dual import DualFilter, Schedule
from tepi.kalman.full_rank import FullRankFilter
from tepi.kalman.noise import (
    FIRST_PROCESS_VARIANCE_PER_MS,
    LEAST_LEAD_VARIANCE,
    NoiseLevels,
    lead_correlation,
    reestimated,
)
from tepi.kalman.onset import choose_onset
from tepi.kalman.posterior import Filtering, KalmanPosterior
from tepi.kalman.settings import KalmanSettings
from tepi.kalman.sinus import Onset, first_sites, sinus_model, thresholds
from tepi.parallel.backend import Backend
from tepi.signals.beat import Beat, against_average

# A lead that happens to sit near the reference would otherwise be trusted without limit.
LEAST_SHARE_OF_TYPICAL_POWER = 0.1
# The prior's standard deviation of each property, and its change where a first pass finds activation late.
TISSUE_SDS = {"excitability": 0.04, "conductivity": 0.25}
LATE_CHANGES = {"excitability": 0.04, "conductivity": -0.3}
LATE_MS = (3.0, 15.0)
LATE_NEIGHBOURS = 12
FRONT_PATTERNS = 48
BODY_PATTERNS = 4


class _Passes:
    """One recording, to be filtered as often as the settings ask."""

    def __init__(
        self,
        heart: Heart,
        lead_field: LeadField,
        beat: Beat,
        settings: KalmanSettings,
        backend: Backend,
        full_rank: bool,
    ) -> None:
        self.heart = heart
        self.beat = beat
        self.settings = settings
        self.backend = backend
        timing = beat.timing
        tuning = settings.filter
        used = ~beat.withheld
        self.transfer_mv = beat.referenced(lead_field.transfer_mv.T).T
        self.onset = Onset(first_sites(heart, beat.rhythm, beat.pacing_site_mm))
        self.generic = self.first_guess = self.unfiltered()
        if settings.model.match_qrs:
            # The ranks must not differ in this.
            self.onset = backend.communicator.broadcast(choose_onset(heart, lead_field, beat, settings.model))
            self.first_guess = self.unfiltered()
        qrs = (beat.time_ms >= timing.qrs_onset_ms) & (beat.time_ms <= max(timing.qrs_end_ms, timing.qrs_onset_ms + 40))
        recorded_mv = rms(beat.used_mv[qrs], 0)
        modelled_mv = rms(self.first_guess[qrs] @ self.transfer_mv[used].T, 0)
        gains = beat.typical(recorded_mv, np.median) / beat.typical(modelled_mv, np.median)
        self.gain = float(gains[beat.used_on_heart.argmin()])
        self.transfer_mv *= np.where(beat.on_heart, gains[beat.used_on_heart.argmax()], self.gain)[:, None]
        power = np.mean(beat.used_mv**2, axis=0)
        power = np.maximum(power, LEAST_SHARE_OF_TYPICAL_POWER * beat.typical(power, np.median))
        # Each lead is in units of its noise, which keeps single precision in range whatever the signals' size.
        self.unit_mv = np.sqrt(power / 10 ** (tuning.snr_db / 10) / beat.step_ms)
        self.transfer = np.ascontiguousarray(self.transfer_mv[used] / self.unit_mv[:, None], settings.precision)
        instant_power = (beat.used_mv**2 + beat.typical(beat.used_mv**2)) / 2
        self._forward_variance = tuning.forward_error**2 * instant_power / beat.step_ms / self.unit_mv**2
        # More leads on the body repeat the same few patterns of error, which the filter takes as independent.
        self._forward_variance *= np.where(beat.used_on_heart, 1, max(np.sum(~beat.used_on_heart) / BODY_PATTERNS, 1))
        positions_mm = lead_field.electrodes_mm[beat.leads[used]]
        # Shared noise is the same in mV for every lead of a kind, and goes through the reference as the signals do.
        mixing = against_average(np.eye(len(power)), beat.used_on_heart, np.ones(len(power), bool))
        mixing *= beat.typical(self.unit_mv, np.median) / self.unit_mv
        self.correlation = mixing.T @ lead_correlation(positions_mm, beat.used_on_heart, tuning.correlation_mm) @ mixing
        own = np.full(len(power), 1 - tuning.correlated_share)
        self.levels = NoiseLevels(tuning.process_variance_per_ms * beat.step_ms, own, tuning.correlated_share)
        if tuning.noise_passes:
            # At rest the two noises look alike. From a low start, process noise grows only where it is needed.
            # The leads' noise starts from their own baseline's, which saves passes.
            measured = np.maximum((beat.noise_mv[used] / self.unit_mv) ** 2, LEAST_LEAD_VARIANCE)
            shared = tuning.correlated_share * float(np.median(measured))
            self.levels = NoiseLevels(FIRST_PROCESS_VARIANCE_PER_MS * beat.step_ms, own * measured, shared)
        self.front_shifts = None
        if tuning.front_variance_ms:
            patterns = unit(smooth_basis(heart.cloud.points_mm, FRONT_PATTERNS))
            self.front_shifts = np.sqrt(tuning.front_variance_ms / beat.step_ms) * patterns
        self.basis = None if full_rank else smooth_basis(heart.cloud.points_mm, tuning.rank)

    def unfiltered(self) -> Array:
        beat = self.beat
        model = sinus_model(self.heart, beat.timing, beat.step_ms, self.settings.model, self.onset)
        return model.run(len(beat.time_ms))

    def tracker(self) -> SigmaPointFilter:
        beat, tuning, device = self.beat, self.settings.filter, self.backend.device
        space = StateSpace(
            dynamics=sinus_model(self.heart, beat.timing, beat.step_ms, self.settings.model, self.onset, device),
            transfer=self.transfer,
            initial_variance=tuning.initial_variance,
            spread=tuning.spread,
            largest_variance=tuning.largest_variance,
            bounds=(0, 1),
            largest_rise=None if tuning.largest_rise_per_ms is None else tuning.largest_rise_per_ms * beat.step_ms,
            backend=self.backend,
            front_shifts=self.front_shifts,
        )
        return FullRankFilter(space) if self.basis is None else ReducedRankFilter(space, self.basis)

    def run(self, tracker: SigmaPointFilter | None = None) -> Track:
        levels, beat = self.levels, self.beat
        noise = Noise(levels.process, levels.own + self._forward_variance, levels.shared * self.correlation)
        track = run_filter(tracker or self.tracker(), beat.used_mv / self.unit_mv, noise, beat.step_ms)
        # What follows takes decisions, in which the ranks must not differ.
        return self.backend.communicator.broadcast(track)

    def activation_ms(self, potential: Array) -> Array:
        return find_plateaus(potential, self.beat.step_ms).activation_ms


def filter_generic_beat(
    heart: Heart,
    lead_field: LeadField,
    beat: Beat,
    settings: KalmanSettings,
    backend: Backend,
    *,
    full_rank: bool = False,
    images_tissue: bool = False,
) -> KalmanPosterior:
    """Filter the beat as often as the settings ask. `images_tissue` adds a last pass by the dual filter."""
    passes = _Passes(heart, lead_field, beat, settings, backend, full_rank)
    track, prior = passes.run(), passes.first_guess
    for _ in range(settings.filter.noise_passes):
        passes.levels = reestimated(passes.levels, track, passes.transfer, passes.correlation, beat.step_ms)
        track = passes.run()
    cycles = [passes.activation_ms(track.mean)]
    while len(cycles) < settings.filter.cycles:
        sites = moved_sites(heart, passes.onset.sites, cycles[-1], passes.activation_ms(prior))
        if have_settled(heart, passes.onset.sites, sites):
            break
        before = passes.onset
        passes.onset = replace(before, sites=sites)
        again = passes.run()
        # New sites that foretell the recording less well are no better a guess.
        if again.likelihood_terms.sum(dtype=float) >= track.likelihood_terms.sum(dtype=float):
            passes.onset = before
            break
        track = again
        prior = passes.unfiltered()
        cycles.append(passes.activation_ms(track.mean))
    levels = passes.levels
    shared_mv2 = levels.shared * beat.typical(passes.unit_mv, np.median) ** 2
    own = find_plateaus(prior, beat.step_ms)
    filtering = Filtering(
        prior_activation_ms=own.activation_ms,
        prior_steepness=upstroke_steepness(prior, beat.step_ms),
        sites_mm=heart.cloud.points_mm[[site.point for site in passes.onset.sites]],
        cycle_activation_ms=np.array(cycles),
        process_variance_per_ms=float(np.mean(levels.process)) / beat.step_ms,
        noise_mv=passes.unit_mv * np.sqrt(levels.own + levels.shared * passes.correlation.diagonal()),
        correlated_share=float(shared_mv2.sum() / (shared_mv2 + levels.own * passes.unit_mv**2).sum()),
    )
    if images_tissue:
        dual = _dual_filter(passes, cycles[-1] - own.activation_ms)
        track = passes.run(dual)
        get = backend.device.get
        tissue = get(dual.tissue.mean)
        sd = np.sqrt(np.maximum(get(dual.tissue.variance), 0))
        filtering = replace(filtering, tissue_name=settings.dual.parameter, tissue=tissue, tissue_sd=sd)
    potential = track.mean.astype(np.float32)
    return KalmanPosterior(
        potential=potential,
        potential_sd=track.sd.astype(np.float32),
        prior_activation_ms=passes.activation_ms(passes.generic),
        predicted_mv=potential @ passes.transfer_mv.T,
        unfiltered_mv=prior @ passes.transfer_mv.T,
        gain=passes.gain,
        innovations=innovations_of(track, passes.unit_mv),
        filtering=filtering,
    )


def _dual_filter(passes: _Passes, late_ms: Array) -> DualFilter:
    tuning, points_mm, step_ms = passes.settings.dual, passes.heart.cloud.points_mm, passes.beat.step_ms
    late_ms = np.nan_to_num(late_ms - np.nanmedian(late_ms), nan=LATE_MS[1])
    lateness = np.interp(late_ms[KDTree(points_mm).query(points_mm, LATE_NEIGHBOURS)[1]].mean(axis=1), LATE_MS, (0, 1))
    name = tuning.parameter
    sd = tuning.prior_width * TISSUE_SDS[tuning.parameter]
    healthy = thresholds(passes.heart, passes.settings.model) if name == "excitability" else 1.0
    schedule = Schedule(
        max(round(tuning.every_ms / step_ms), 1), tuning.misfit_threshold, tuning.drift_per_ms * step_ms * sd**2
    )
    return DualFilter(passes.tracker(), name, healthy + LATE_CHANGES[name] * lateness, sd, passes.basis, schedule)
