"""From a recording as it was saved to one clean beat."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from tepi.arrays import Array, rms
from tepi.errors import InputError
from tepi.formats.recordings import Recording
from tepi.setting_groups import SignalSettings
from tepi.signals import quality
from tepi.signals.beat import Beat, against_average
from tepi.signals.cables import check_cables, standard_qrs_mv
from tepi.signals.channels import match_channels
from tepi.signals.extraction import AFTER_T_WAVE_MS, Extraction, extract_beat
from tepi.signals.leads import FEWEST_LEADS, Electrodes, Leads
from tepi.signals.marks import SHORTEST_MS, Marks
from tepi.signals.resampling import resampled
from tepi.signals.timing import Timing, find_onset, find_timing, noise_mv, resting_level_mv

__all__ = ["FEWEST_LEADS", "Electrodes", "Marks", "Preparation", "prepare", "prepare_beat"]

SHORTEST_BASELINE_MS, FAR_FIELD_MS = 10.0, 10.0
# The range of the median lead, on the body and on the heart. A wrong unit is out by a thousand.
PLAUSIBLE_MV = {False: (0.01, 40.0), True: (0.08, 300.0)}
MOST_DISORDER = {False: 0.4, True: 0.75}
SIGNAL_CHECKS = "leads", "order", "voltage", "cables"
KIND = {False: "body lead", True: "electrogram"}
# The search magnifies any difference in rounding, so signals are rounded to this many bits below their size.
BITS = 11


@dataclass(frozen=True)
class Preparation:
    beat: Beat
    extraction: Extraction
    remarks: list[str]
    """These tell what was assumed, and which checks were not made."""


def prepare_beat(
    recording: Recording, electrodes: Electrodes, settings: SignalSettings, seed: int = 0, marks: Marks | None = None
) -> Beat:
    return prepare(recording, electrodes, settings, seed, marks).beat


def prepare(
    recording: Recording, electrodes: Electrodes, settings: SignalSettings, seed: int = 0, marks: Marks | None = None
) -> Preparation:
    """Make the beat, and keep what `tepi check` shows of how it was made."""
    marks = marks or Marks()
    skipped = marks.skip_checks
    matching = match_channels(recording, electrodes.names, marks.bad_leads, "voltage" not in skipped)
    length_ms = len(recording.signals_mv) * recording.step_ms
    if length_ms < SHORTEST_MS:
        raise InputError(f"the recording lasts only {length_ms:g} ms. Check the sampling rate, and the matrix's axes.")
    marks.require_possible(recording.start_ms, recording.start_ms + length_ms)
    remarks = [f"The check '{name}' was skipped, as the sheet asks." for name in SIGNAL_CHECKS if name in skipped]
    if matching.by_order:
        remarks.append("The channels were matched to the electrodes by their order, as they share no names.")

    leads = Leads(matching, electrodes, settings.withheld_share, seed)
    extraction = extract_beat(recording, leads, marks)
    step_ms = settings.step_ms
    leads.beat_mv = resampled(leads.beat_mv, extraction.step_ms, step_ms)
    for on_heart in np.unique(leads.on_heart).tolist():
        _drop_bad_leads(leads, on_heart, step_ms, skipped)
        if "order" not in skipped and "leads" not in skipped:
            remarks += _check_order(leads, on_heart, step_ms)

    _degrade(leads, settings, seed)

    signals_mv = against_average(leads.beat_mv, leads.on_heart, ~leads.withheld)
    for on_heart in np.unique(leads.on_heart).tolist():
        own = leads.on_heart == on_heart
        size_mv = _checked_size_mv(signals_mv[:, leads.trusted(on_heart)], on_heart, skipped)
        quantum_mv = 2 ** (np.floor(np.log2(size_mv)) - BITS)
        signals_mv[:, own] = np.round(signals_mv[:, own] / quantum_mv) * quantum_mv
    timing = _timing(signals_mv[:, leads.sensing], step_ms, extraction, marks)
    if timing.t_end_ms and np.isfinite(extraction.cycle_ms):
        signals_mv = signals_mv[: round((timing.t_end_ms + AFTER_T_WAVE_MS) / step_ms)]
    if timing.qrs_onset_ms >= SHORTEST_BASELINE_MS:
        # Whatever a lead shows while the ventricles are at rest is its amplifier's offset.
        signals_mv -= resting_level_mv(signals_mv, round(timing.qrs_onset_ms / step_ms), step_ms)

    beat = Beat(
        signals_mv=signals_mv,
        leads=leads.rows,
        names=leads.names,
        on_heart=leads.on_heart,
        withheld=leads.withheld,
        noise_mv=noise_mv(signals_mv),
        step_ms=step_ms,
        window_start_ms=extraction.start_ms,
        timing=timing,
        left_out=leads.left_out,
        notes=recording.notes + extraction.notes,
    )
    if "cables" not in skipped:
        qrs_mv = standard_qrs_mv(beat)
        if qrs_mv is not None:
            beat = replace(beat, notes=beat.notes + check_cables(qrs_mv))
        elif 0 < leads.trusted(False).sum() < quality.FEWEST_TO_COMPARE[False]:
            remarks.append("Not checked: exchanged cables, which takes a QRS at all of RA, LA, LL and V1 to V6.")
    return Preparation(beat, extraction, remarks)


def _degrade(leads: Leads, settings: SignalSettings, seed: int) -> None:
    """Spoil the beat for a noise study. A higher level has the same noise as a lower one, and drops the same leads."""
    rng = np.random.default_rng([seed, 5])
    if settings.added_noise_share:
        signals_mv = against_average(leads.beat_mv - leads.beat_mv[0], leads.on_heart, ~leads.withheld)
        sizes_mv = [rms(signals_mv[:, leads.trusted(on_heart)]) for on_heart in leads.on_heart]
        noise = rng.spawn(1)[0].normal(size=leads.beat_mv.shape)
        leads.beat_mv = leads.beat_mv + settings.added_noise_share * np.array(sizes_mv) * noise
    count = len(leads.rows)
    leads.drop(rng.permutation(count) < round(settings.dropped_share * count), "dropped for a noise study")


def _timing(sensed_mv: Array, step_ms: float, extraction: Extraction, marks: Marks) -> Timing:
    if extraction.qrs_onset_ms is None:
        onset_ms = step_ms * find_onset(sensed_mv, step_ms)
    else:
        onset_ms = extraction.qrs_onset_ms - extraction.start_ms
    if extraction.t_end_ms is None:
        return find_timing(sensed_mv, step_ms, onset_ms, cycle_ms=extraction.cycle_ms)
    t_end_ms = extraction.t_end_ms - extraction.start_ms
    marks.require_possible_qt(t_end_ms - onset_ms)
    if t_end_ms > (len(sensed_mv) + 1) * step_ms:
        raise InputError(f"t_end_ms is {marks.t_end_ms:g}, by when the next beat has usually begun. Correct it.")
    timing = find_timing(sensed_mv, step_ms, onset_ms, t_end_ms)
    if timing.t_peak_ms is None:
        raise InputError(
            f"t_end_ms is {marks.t_end_ms:g}, which leaves no room for a T wave after the QRS. Correct it."
        )
    return timing


def _drop_bad_leads(leads: Leads, on_heart: bool, step_ms: float, skipped: list[str]) -> None:
    trusted = leads.trusted(on_heart)
    if trusted.sum() < 3:
        leads.drop(leads.on_heart == on_heart, "too few leads of its kind")
        return
    if np.ptp(against_average(leads.beat_mv, leads.on_heart, ~leads.withheld)[:, trusted], axis=0).max() < 1e-9:
        raise InputError("the leads are flat or all alike. Check that the file holds the recording.")
    if "leads" in skipped:
        return
    own = leads.on_heart == on_heart
    flat = own & quality.flat(leads.beat_mv, leads.positions_mm, trusted, step_ms)
    zero = own & (np.ptp(leads.beat_mv, axis=0) < 1e-9)
    if zero.sum() == 1 and quality.is_reference(leads.beat_mv, trusted & ~flat):
        flat &= ~zero
    leads.drop(flat, "flat")
    leads.drop((leads.on_heart == on_heart) & quality.noisy(leads.beat_mv, leads.trusted(on_heart)), "noisy")


def _check_order(leads: Leads, on_heart: bool, step_ms: float) -> list[str]:
    """Refuse a shuffled map, and drop single leads that do not fit in. Return a remark if neither can be told."""
    trusted, fewest = leads.trusted(on_heart), quality.FEWEST_TO_COMPARE[on_heart]
    if trusted.sum() < fewest:
        return [f"Not checked: whether neighbouring {KIND[on_heart]}s look alike, which takes {fewest} of them."]
    beat_mv, positions_mm = leads.beat_mv[:, trusted], leads.positions_mm[trusted]
    # Neighbouring electrograms may truly differ, as at a scar's edge.
    unlike = np.zeros(len(positions_mm), bool) if on_heart else quality.inconsistent(beat_mv, positions_mm)
    # The sharp fall of an electrogram is its own, whereas the slow waves are shared with its neighbours.
    smooth_mv = ndimage.gaussian_filter1d(beat_mv, FAR_FIELD_MS / step_ms, axis=0) if on_heart else beat_mv
    if unlike is None or quality.disorder(smooth_mv, positions_mm) > MOST_DISORDER[on_heart]:
        raise InputError(
            "neighbouring electrodes do not look alike, so the signals seem to be in another order than the "
            "electrodes. List the electrodes in the channels' order, or give both the same names. "
            "If they are right, put 'order' in the sheet's skip_checks."
        )
    leads.drop(np.isin(leads.rows, leads.rows[trusted][unlike]), "unlike its neighbours")
    return []


def _checked_size_mv(signals_mv: Array, on_heart: bool, skipped: list[str]) -> float:
    size_mv = float(np.median(np.ptp(signals_mv, axis=0)))
    least_mv, most_mv = PLAUSIBLE_MV[on_heart]
    if not least_mv <= size_mv <= most_mv and "voltage" not in skipped:
        raise InputError(
            f"the typical {KIND[on_heart]} spans {size_mv:.3g} mV, outside {least_mv:g} to {most_mv:g} mV. "
            "Set the sheet's signal_unit to V, mV or uV. Or put 'voltage' in skip_checks."
        )
    return max(size_mv, 1e-30)
