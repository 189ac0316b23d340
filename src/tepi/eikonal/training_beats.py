"""Thousands of sinus QRS complexes from the prior, with and without scar, as imperfect leads would record them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tepi.arrays import Array
from tepi.eikonal import proposals
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts, draw_infarcts
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS, EikonalModel
from tepi.eikonal.multipoles import multipole_signals
from tepi.eikonal.prior import Hypothesis, Parameters
from tepi.parallel.backend import Backend
from tepi.progress import progress
from tepi.signals.beat import Beat

SAMPLE_MS = np.arange(-8.0, 96, 4)
FOOT_SHARE = 0.12
"""Those times count from when the QRS first reaches this share of its height."""
BEFORE_ONSET_MS = 20.0
BATCH = 12
"""Beats that share their fibres, which saves most of their cost."""


@dataclass(frozen=True)
class TrainingBeats:
    signals: Array
    """Beats × samples × lead basis. The scarred beats come first."""
    infarcts: Infarcts
    geometry: tuple[Array, Array]
    """The mean and standard deviation of each of its errors."""


def simulate_training_beats(
    model: EikonalModel, scarred: int, scar_free: int, rng: np.random.Generator
) -> TrainingBeats:
    sinus, count = Hypothesis("sinus"), scarred + scar_free
    gaussian = model.prior.of(sinus)
    infarcts = draw_infarcts(model.heart, model.wall, scarred, rng)
    signals = np.empty((count, QRS_SAMPLES, model.lead_mixing.shape[1]), np.float32)
    responses = model.responses(QRS_SAMPLES)
    batches = np.array_split(rng.permutation(count), count // BATCH)
    normals = rng.normal(size=(count, len(gaussian.sd)))[np.argsort(np.concatenate(batches))]

    def simulate(batch: Array) -> None:
        hearts = [Parameters(sinus, gaussian.values(normal)) for normal in normals[batch]]
        hearts = [proposals.with_infarct(own, infarcts, i) if i < scarred else own for own, i in zip(hearts, batch)]
        signals[batch] = [model.basis_signals(wave, responses) for wave in model.simulate(hearts)]

    with Backend().thread_pool() as pool:
        for future in progress([pool.submit(simulate, batch) for batch in batches], "simulating hearts"):
            future.result()
    errors = gaussian.slices["geometry"]
    return TrainingBeats(signals, infarcts, (gaussian.mean[errors], gaussian.sd[errors]))


def as_recorded(beats: TrainingBeats, model: EikonalModel, channels: Array, rng: np.random.Generator) -> Array:
    """Give each beat a new body and a new error of the model. `channels` is electrodes × channels."""
    count, training, error = len(beats.signals), CONSTANTS.training, CONSTANTS.map_error

    def normal(*shape: int) -> Array:
        return rng.standard_normal((count, *shape), np.float32)

    mean, sd = beats.geometry
    geometry = np.column_stack([np.ones(count), mean + sd * normal(len(sd))]).astype(np.float32)
    mixing = (model.lead_mixing @ channels).astype(np.float32)
    signals = beats.signals @ np.tensordot(geometry, mixing, 1)
    later_ms, slower = training.jitter_ms * normal(), np.exp(training.log_stretch * normal(1))
    seen = multipole_signals(model.heart, model.lead_potentials @ mixing[0])
    in_time, in_space, usual = (
        np.asarray(own, np.float32)
        for own in (error.root_in_time, np.transpose(error.root_in_space) @ seen, error.mean @ seen)
    )
    missed = usual + in_time @ normal(len(in_time), len(in_space)) @ in_space
    sizes = np.exp(error.log_size + error.log_size_sd * normal(1, 1))
    return sampled_qrs(signals, QRS_STEP_MS, later_ms, slower) + sizes * missed


def qrs_window(beat: Beat, signals: Array) -> Array:
    """Cut this beat's times × channels to the span of a simulated QRS, with rest before it."""
    since_ms = beat.time_ms - beat.timing.qrs_onset_ms + BEFORE_ONSET_MS
    qrs = signals[(since_ms >= 0) & (since_ms < QRS_SAMPLES * QRS_STEP_MS)]
    return np.pad(qrs, ((round(BEFORE_ONSET_MS / beat.step_ms), 0), (0, 0)))


def sampled_qrs(signals: Array, step_ms: float, later_ms: Array | float = 0.0, slower: Array | float = 1.0) -> Array:
    """Align and scale beats × times × channels, so that neither a faint onset nor the gain matters."""
    times = signals.shape[1]
    signals = ndimage.gaussian_filter1d(np.eye(times, dtype=np.float32), 2 / step_ms, axis=0, mode="nearest") @ signals
    size = np.linalg.norm(signals, axis=2)
    above = size / size.max(axis=1, keepdims=True) - FOOT_SHARE
    each, foot = np.arange(len(size)), np.maximum((above > 0).argmax(axis=1), 1)
    foot = foot - np.clip(above[each, foot] / (above[each, foot] - above[each, foot - 1] + 1e-9), 0, 1)
    places = np.clip((foot + later_ms / step_ms)[:, None] + slower * SAMPLE_MS / step_ms, 0, times - 1.001)
    early, late_share = places.astype(int), (places % 1).astype(np.float32)[..., None]
    sampled = signals[each[:, None], early] * (1 - late_share) + signals[each[:, None], early + 1] * late_share
    return sampled / np.sqrt(np.mean(sampled**2, axis=(1, 2), keepdims=True))
