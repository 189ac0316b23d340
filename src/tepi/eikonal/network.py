"""The survey for a body-surface map: a small neural network, trained on this very geometry.

It learns from the heart model's beats whether there is a scar, and where. The scar's draws are those of the training
beats on which its answer is most like its answer on the recording.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.spatial import KDTree
from scipy.special import expit

from tepi.anatomy.cloud import farthest_points
from tepi.arrays import Array
from tepi.eikonal.channels import BODY_CHANNELS, body_channels
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.map_samples import LATE_SHARES, samples_of_recording
from tepi.eikonal.model import QRS_SAMPLES, QRS_STEP_MS, EikonalModel
from tepi.eikonal.prior import Gaussian, Hypothesis
from tepi.eikonal.survey import SURVEY_DRAWS, Survey
from tepi.eikonal.training_beats import as_recorded, simulate_training_beats
from tepi.progress import progress
from tepi.signals.beat import Beat

PLACES = 256
VERDICT_OUTPUTS = 16
"""The network says this many times whether there is any scar, so that its places do not drown that question."""
LEAD_NOISE_VARIANCE = 1e-3

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class ScarNetwork:
    channels: Array
    """Electrodes × channels."""
    lead_covariance: Array
    """By which missing leads are filled in."""
    whitening: tuple[Array, Array]
    layers: Layers
    """Weights and offsets."""
    infarcts: Infarcts
    answers: Array
    """For each of those, as `_answer` gives them."""
    stretch: float
    """How much slower its clock runs than that of a sinus beat."""


def train_network(model: EikonalModel, healthy: tuple[Hypothesis, Gaussian], share: float = 1.0) -> ScarNetwork:
    """`healthy` is the prior of the beat without its scar, and `share` is of the usual number of training beats."""
    # The seed is fixed, so that a user's cannot change a verdict.
    rng, training = np.random.default_rng(0), CONSTANTS.training
    scarred, scar_free = round(share * training.scarred_beats), round(share * training.scar_free_beats)
    beats = simulate_training_beats(model, healthy, scarred, scar_free, rng)
    channels = body_channels(model.lead_mixing[0], BODY_CHANNELS)[0]
    nodes_mm = model.heart.grid.points_mm
    places = KDTree(nodes_mm).query(farthest_points(nodes_mm, PLACES))[1]
    labels = np.zeros((scarred + scar_free, VERDICT_OUTPUTS + PLACES), bool)
    labels[:scarred, :VERDICT_OUTPUTS] = True
    labels[:scarred, VERDICT_OUTPUTS:] = beats.infarcts.inside(model.heart, model.wall)[:, places]

    unseen = as_recorded(beats, model, channels, rng)
    whitening, inputs = _whitening(unseen), []
    for _ in range(training.bodies):
        sampled = as_recorded(beats, model, channels, rng)
        sampled[rng.random(len(sampled)) < training.share_without_t_wave, -len(LATE_SHARES) :] = np.nan
        inputs.append(_inputs(whitening, sampled))
    layers = _trained(inputs, labels, share)
    basis = beats.signals[::20, :QRS_SAMPLES].reshape(-1, beats.signals.shape[2])
    covariance = np.sum(model.lead_mixing.transpose(0, 2, 1) @ (basis.T @ basis) @ model.lead_mixing, axis=0)
    answers = _answer(whitening, layers, unseen[:scarred])[1].astype(np.float16)
    covariance /= np.diag(covariance).mean()
    return ScarNetwork(channels, covariance, whitening, layers, beats.infarcts, answers, model.step_ms / QRS_STEP_MS)


def survey_by_network(network: ScarNetwork, beat: Beat) -> Survey:
    used = beat.leads[~beat.withheld]
    # A large variance that all leads share stands for the unknown reference.
    covariance = network.lead_covariance.astype(float) + 100
    filling = linalg.solve(covariance[np.ix_(used, used)] + LEAD_NOISE_VARIANCE * np.eye(len(used)), covariance[used])
    filling[:, used] = np.eye(len(used))
    sampled = samples_of_recording(beat, beat.used_mv @ filling @ network.channels, network.stretch)
    log_odds, answer = _answer(network.whitening, network.layers, sampled[None])
    nearest = np.argsort(np.sum((network.answers - answer) ** 2, axis=1), kind="stable")[:SURVEY_DRAWS]
    in_training = np.log(CONSTANTS.training.scarred_beats / CONSTANTS.training.scar_free_beats)
    return Survey("body", float(log_odds[0] - in_training), network.infarcts.chosen(nearest))


def _inputs(whitening: tuple[Array, Array], sampled: Array) -> Array:
    """The last input says whether the T wave is missing, so that the network does not take it for a usual one."""
    (mean, projection), flat = whitening, sampled.reshape(len(sampled), -1)
    missing = np.isnan(flat)
    return np.column_stack([np.where(missing, 0, flat - mean) @ projection, missing[:, -1]])


def _answer(whitening: tuple[Array, Array], layers: Layers, sampled: Array) -> tuple[Array, Array]:
    """Return each beat's log odds of any scar, and the root of each place's chance of lying in it."""
    values = _inputs(whitening, sampled)
    for weights, offsets in layers[:-1]:
        values = np.maximum(values @ weights + offsets, 0)
    values = values @ layers[-1][0] + layers[-1][1]
    log_odds = values[:, :VERDICT_OUTPUTS].mean(axis=1)
    return log_odds, np.sqrt(np.minimum(expit(values[:, VERDICT_OUTPUTS:]) / (expit(log_odds)[:, None] + 1e-12), 1))


def _whitening(sampled: Array) -> tuple[Array, Array]:
    """Return the mean, and a projection on the main components that turns the weak ones partly up."""
    scale = np.tile(np.mean(sampled**2, axis=(0, 1)) ** -0.25, sampled.shape[1])
    flat = sampled.reshape(len(sampled), -1)
    variances, shapes = (part[..., -CONSTANTS.training.components :] for part in linalg.eigh(np.cov((flat * scale).T)))
    gains = variances ** (-CONSTANTS.training.whitening / 2)
    return flat.mean(axis=0), (scale[:, None] * shapes * gains / np.sqrt(np.mean(variances * gains**2))).astype(
        np.float32
    )


def _trained(inputs: list[Array], labels: Array, share: float) -> Layers:
    """Return the weights' mean over the last third of the training, which is steadier than where it ends."""
    from sklearn.neural_network import MLPClassifier

    training = CONSTANTS.training
    network = MLPClassifier(
        training.layers,
        alpha=share * training.weight_decay,
        batch_size=round(share * training.batch),
        learning_rate_init=training.learning_rate,
        random_state=0,
    )
    # Dense labels would be sorted at every epoch, to find what kind they are.
    history, targets = [], sparse.csr_array(labels)
    for epoch in progress(range(training.epochs), "learning what scars do"):
        network.partial_fit(inputs[epoch % len(inputs)], targets, classes=np.arange(labels.shape[1]))
        history.append([part.copy() for part in (*network.coefs_, *network.intercepts_)])
    means = [np.mean(parts, axis=0) for parts in zip(*history[-training.epochs // 3 :])]
    return list(zip(means, means[len(network.coefs_) :]))
