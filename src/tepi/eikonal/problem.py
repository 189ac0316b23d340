"""One recording set against the eikonal model, at a chosen number of channels."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.channels import channels_for
from tepi.eikonal.likelihood import Likelihood
from tepi.eikonal.model import EikonalModel, Wave
from tepi.eikonal.prior import Gaussian, Parameters, Prior
from tepi.eikonal.sensitivity import Sensitivity
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.wall_model import SharedModel, WallModel
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import LeadField
from tepi.forward.shape_functions import moving_least_squares
from tepi.parallel.device import CPU, Device
from tepi.signals.beat import Beat
from tepi.signals.local_activation import local_activation

LOCAL_TIME_SD_MS = 3.5
LOCAL_TIME_FREEDOM = 3.0
CLEAR_STEEPNESS = 0.45
# The likelihood forgives errors shaped like the recording, and a model with no signal at all would have just those.
POWER_SD = 0.02
COARSE_ERROR_FACTOR = 1.75


@dataclass(frozen=True)
class Trial:
    """The beat of one set of parameters, and how well it explains the recording."""

    wave: Wave
    gaussian: Gaussian
    standardised: Array
    sampled: Array
    """Samples × basis."""
    residual: Array
    """Signals, then any local activation times, and last the signals' overall size."""
    precision: Array
    cost: float
    """Negative log of prior times likelihood."""
    model_error: float


@dataclass(frozen=True)
class LocalTimes:
    operator: sparse.csr_array
    """Leads × grid nodes."""
    time_ms: Array
    sd_ms: Array


def local_times(nodes_mm: Array, lead_field: LeadField, beat: Beat) -> LocalTimes:
    time_ms, steepness = local_activation(beat)
    count = beat.used_on_heart.sum()
    distance_mm, nearest = KDTree(nodes_mm).query(
        lead_field.electrodes_mm[beat.leads[~beat.withheld & beat.on_heart]], 3
    )
    weights = (distance_mm + 0.5) ** -2.0
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    operator = sparse.csr_array((weights.ravel(), nearest.ravel(), 3 * np.arange(count + 1)), (count, len(nodes_mm)))
    # A gentle fall may be the far field of other tissue.
    return LocalTimes(operator, time_ms, LOCAL_TIME_SD_MS * np.clip(CLEAR_STEEPNESS / (steepness + 1e-6), 1, 10) ** 2)


class Problem:
    def __init__(
        self,
        heart: Heart,
        wall: WallModel,
        leads: LeadBasis,
        lead_field: LeadField,
        beat: Beat,
        settings: EikonalSettings,
        level: int,
        least_error: float,
        uneven: bool = False,
        device: Device = CPU,
    ) -> None:
        """`leads` are given on the heart's grid. Only the part of them that the channels need is kept."""
        self.device = device
        used = beat.leads[~beat.withheld]
        channels = channels_for(beat, lead_field.electrodes_mm[used], leads.mixing[0][:, used], level)
        by_kind = [leads.mixing[:, :, used] @ kind.weights for kind in channels]
        mixing = np.concatenate(by_kind, axis=2)
        kept = np.hstack([_needed_basis(own, kind.basis_size) for own, kind in zip(by_kind, channels)])
        self.prior = Prior(heart, wall, beat, len(mixing) - 1, uneven)
        self.samples = len(beat.time_ms)
        narrowed = LeadBasis(leads.potentials @ kept, kept.T @ mixing)
        self.model = EikonalModel(self.prior, narrowed, settings.forward, beat.step_ms)
        self.likelihood = Likelihood(beat, channels, least_error)
        self.electrograms = sum(kind.weights.shape[1] for kind in channels if kind.reach is None)
        self.body_assumed = lead_field.assumed
        self.local = local_times(heart.grid.points_mm, lead_field, beat)
        self._sensitivity = Sensitivity(self.model)

    def attempt(self, parameters: Parameters) -> Trial:
        return self.judge(self.model.simulate([parameters])[0])

    def judge(self, wave: Wave) -> Trial:
        values = wave.parameters.values
        gaussian = self.prior.of(wave.parameters.hypothesis)
        sampled = np.sum(
            self.likelihood.sampler @ (self.model.responses(self.samples, values["shape"]) @ wave.binned), 0
        )
        modelled = sampled @ self.model.mixing(values)
        too_weak = np.log(np.linalg.norm(self.likelihood.recorded) / np.linalg.norm(modelled)) / POWER_SD
        late = (self.local.time_ms - self.local.operator @ wave.times_ms[0]) / self.local.sd_ms
        residual = np.r_[self.likelihood.residual(modelled).ravel(), late, too_weak].astype(np.float32)
        cost, precision, model_error = self.misfit(residual)
        standardised = gaussian.standardised(values)
        cost += gaussian.cost(standardised)[0]
        return Trial(wave, gaussian, standardised, sampled, residual, precision, cost, model_error)

    def misfit(self, residual: Array) -> tuple[float, Array, float]:
        """Return the negative log-likelihood, each residual's precision, and the size of the model's error."""
        signals, late, too_weak = np.split(residual, [self.likelihood.recorded.size, -1])
        cost, precision, model_error = self.likelihood.judge(signals.reshape(len(self.likelihood.rotation), -1))
        cost += float((LOCAL_TIME_FREEDOM + 1) * np.log1p(late**2 / LOCAL_TIME_FREEDOM).sum() + too_weak[0] ** 2) / 2
        return cost, np.r_[precision.ravel(), (LOCAL_TIME_FREEDOM + 1) / (LOCAL_TIME_FREEDOM + late**2), 1], model_error

    def arrival_tangents(self, trial: Trial) -> Array:
        """Return the derivatives of activation time, as nodes × values."""
        return self._sensitivity.arrival(trial.wave, trial.gaussian.slices)

    def jacobian(self, trial: Trial) -> Array:
        """Return how much of each residual a step in each value explains, as residuals × standardised values."""
        values, slices, mixing = trial.wave.parameters.values, trial.gaussian.slices, self.model.lead_mixing
        by_basis, arrival = self._sensitivity(trial.wave, slices, self.likelihood.sampler)
        mixed = self.model.mixing(values).astype(np.float32)
        signals = np.empty((mixed.shape[1], len(by_basis), len(trial.standardised)), np.float32)
        signals[..., : by_basis.shape[1]] = np.tensordot(mixed, by_basis, (0, 2))
        signals[..., slices["gain"].start] = (trial.sampled @ mixed).T
        signals[..., slices["geometry"]] = np.exp(values["gain"][0]) * (trial.sampled @ mixing[1:]).T
        result = np.zeros((len(trial.residual), signals.shape[2]), np.float32)
        local = signals.shape[0] * signals.shape[1]
        np.matmul(self.likelihood.rotation, signals, out=result[:local].reshape(signals.shape))
        timed = slices["scars"].stop
        result[local:-1, :timed] = (self.local.operator @ arrival)[:, :timed] / self.local.sd_ms[:, None]
        modelled = (trial.sampled @ mixed).T
        result[-1] = np.tensordot(modelled, signals, 2) / np.sum(modelled**2) / POWER_SD
        result *= trial.gaussian.sd.astype(np.float32)
        return result


def _needed_basis(mixing: Array, size: int) -> Array:
    directions, sizes, _ = linalg.svd(np.hstack([10 * mixing[0], *mixing[1:]]), full_matrices=False)
    return directions[:, sizes > 1e-9 * sizes[0]][:, :size]


def problems(
    heart: Heart, shared: SharedModel, lead_field: LeadField, beat: Beat, settings: EikonalSettings, device: Device
) -> tuple[Problem, Problem, Problem]:
    """Pose the recording three times: cheaply for searching, finely for refining, and in full for the last word."""
    coarse = heart.coarsened()
    error = settings.ensemble.least_model_error
    thinned = moving_least_squares(heart.grid.points_mm, coarse.grid.points_mm) @ shared.leads.potentials
    on_coarse = (coarse, shared.coarse, LeadBasis(thinned, shared.leads.mixing))
    on_fine = (heart, shared.fine, shared.leads)
    return (
        Problem(*on_coarse, lead_field, beat, settings, 0, COARSE_ERROR_FACTOR * error, shared.uneven, device),
        Problem(*on_fine, lead_field, beat, settings, 1, error, shared.uneven, device),
        Problem(*on_fine, lead_field, beat, settings, 2, error, shared.uneven, device),
    )
