"""Thousands of beats from the prior, with and without scar, as imperfect leads would record them."""

from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.eikonal import proposals
from tepi.eikonal.action_potential import Responses
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts, draw_infarcts
from tepi.eikonal.map_samples import late_sampler, map_samples
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS, EikonalModel
from tepi.eikonal.multipoles import multipole_signals
from tepi.eikonal.prior import Gaussian, Hypothesis, Parameters, to_t_peak_ms
from tepi.parallel.backend import Backend
from tepi.progress import progress

BATCH = 12
"""Beats that share their fibres, which saves most of their cost."""


@dataclass(frozen=True)
class TrainingBeats:
    signals: Array
    """Beats × (the QRS's times, then the late samples) × lead basis. The scarred beats come first."""
    infarcts: Infarcts
    geometry: tuple[Array, Array]
    """The mean and standard deviation of each of its errors."""


def simulate_training_beats(
    model: EikonalModel, healthy: tuple[Hypothesis, Gaussian], scarred: int, scar_free: int, rng: np.random.Generator
) -> TrainingBeats:
    (hypothesis, gaussian), count = healthy, scarred + scar_free
    infarcts = draw_infarcts(model.heart, model.wall, scarred, rng)
    timing = model.prior.timing
    to_peak_ms = to_t_peak_ms(timing)
    time_ms = model.step_ms * np.arange(max((timing.qrs_onset_ms + 1.2 * to_peak_ms) // model.step_ms, QRS_SAMPLES))
    sampler = np.vstack([np.eye(QRS_SAMPLES, len(time_ms)), late_sampler(time_ms - timing.qrs_onset_ms, to_peak_ms)])
    responses = Responses(sampler, timing, model.step_ms)
    signals = np.empty((count, len(sampler), model.lead_mixing.shape[1]), np.float32)
    batches = np.array_split(rng.permutation(count), count // BATCH)
    normals = rng.normal(size=(count, len(gaussian.sd)))[np.argsort(np.concatenate(batches))]

    def simulate(batch: Array) -> None:
        hearts = [Parameters(hypothesis, gaussian.values(normal)) for normal in normals[batch]]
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
    qrs, late = np.hsplit(beats.signals @ np.tensordot(geometry, mixing, 1), [QRS_SAMPLES])
    later_ms, slower = training.jitter_ms * normal(), np.exp(training.log_stretch * normal(1))
    seen = multipole_signals(model.heart, model.lead_potentials @ mixing[0])
    in_time, in_space, usual = (
        np.asarray(own, np.float32)
        for own in (error.root_in_time, np.transpose(error.root_in_space) @ seen, error.mean @ seen)
    )
    missed = usual + in_time @ normal(len(in_time), len(in_space)) @ in_space
    sizes = np.exp(error.log_size + error.log_size_sd * normal(1, 1))
    return map_samples(qrs, late, QRS_STEP_MS, later_ms, slower) + sizes * missed
