"""One recording set against the eikonal model, on one grid."""

import copy
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal.action_potential import Responses
from tepi.eikonal.channels import channels_for
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.likelihood import Likelihood
from tepi.eikonal.model import EikonalModel, Wave
from tepi.eikonal.prior import FEWEST_BODY_LEADS, Gaussian, Parameters, Prior
from tepi.eikonal.sensitivity import SCAR_STEPS, SCAR_VARIANTS, Sensitivity
from tepi.eikonal.settings import EikonalSettings
from tepi.eikonal.wall_model import WallModel
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import LeadField
from tepi.parallel.device import CPU, Device
from tepi.signals.beat import Beat
from tepi.signals.local_activation import local_activation

# The likelihood forgives errors shaped like the recording, and a model with no signal at all would have just those.
POWER_SD = 0.02
ALONG_FIBRE_SHARE = 1 / 6
"""The mean squared cosine between a fibre and the normal of a front that mostly crosses the wall."""
NODES_UNDER = 3
SHORTFALL_SD = 0.1
"""How far a scar's log size may fall short of the smallest."""


@dataclass(frozen=True)
class Trial:
    """The beat of one set of parameters, and how well it explains the recording."""

    wave: Wave
    gaussian: Gaussian
    standardised: Array
    sampled: Array
    """Samples × basis."""
    residual: Array
    """Signals, then any local activation times, the signals' overall size, and last the scars'."""
    precision: Array
    cost: float
    """Negative log of prior times likelihood."""
    model_error: float


@dataclass(frozen=True)
class LocalTimes:
    operator: sparse.csr_array
    """Leads × grid nodes, with as many entries in every row."""
    time_ms: Array
    sd_ms: Array

    @classmethod
    def none(cls, nodes: int) -> "LocalTimes":
        return cls(sparse.csr_array((0, nodes)), np.zeros(0), np.zeros(0))


def local_times(nodes_mm: Array, lead_field: LeadField, beat: Beat) -> LocalTimes:
    time_ms, steepness = local_activation(beat)
    count = beat.used_on_heart.sum()
    distance_mm, nearest = KDTree(nodes_mm).query(
        lead_field.electrodes_mm[beat.leads[~beat.withheld & beat.on_heart]], NODES_UNDER
    )
    weights = (distance_mm + 0.5) ** -2.0
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    operator = sparse.csr_array(
        (weights.ravel(), nearest.ravel(), NODES_UNDER * np.arange(count + 1)), (count, len(nodes_mm))
    )
    # A gentle fall may be the far field of other tissue.
    gentleness = np.clip(CONSTANTS.errors.clear_steepness / (steepness + 1e-6), 1, 10)
    return LocalTimes(operator, time_ms, CONSTANTS.errors.local_time_sd_ms * gentleness**2)


class Problem:
    def __init__(
        self,
        heart: Heart,
        wall: WallModel,
        leads: LeadBasis,
        lead_field: LeadField,
        beat: Beat,
        settings: EikonalSettings,
        device: Device = CPU,
    ) -> None:
        """`leads` are given on the heart's grid. Only the part of them that the channels need is kept."""
        self.device = device
        self.conductor_key = leads.mixing.tobytes()
        """Beats for which this is equal share their errors of geometry."""
        used = beat.leads[~beat.withheld]
        self.channels = channels = channels_for(beat, lead_field.electrodes_mm[used], leads.mixing[0][:, used])
        mixing = np.concatenate([leads.mixing[:, :, used] @ kind.weights for kind in channels], axis=2)
        kept = linalg.orth(np.hstack(list(mixing)), rcond=1e-9)
        self.prior = Prior(heart, wall, beat, leads)
        self.samples = len(beat.time_ms)
        narrowed = LeadBasis(leads.potentials @ kept, kept.T @ mixing)
        self.model = EikonalModel(self.prior, narrowed, settings.forward, beat.step_ms, device)
        errors = CONSTANTS.body_errors
        if np.sum(~beat.used_on_heart) < FEWEST_BODY_LEADS:
            errors = errors.model_copy(update={"leak": CONSTANTS.errors.few_leads_leak})
        self.likelihood = Likelihood(beat, channels, settings.ensemble.least_model_error, errors)
        self._responses = Responses(self.likelihood.sampler, beat.timing, beat.step_ms)
        self._rotation = device.put(self.likelihood.rotation)
        self._error: float | None = None
        self.electrograms = sum(kind.weights.shape[1] for kind in channels if kind.reach is None)
        self.local = local_times(heart.grid.points_mm, lead_field, beat)
        self._sensitivity = Sensitivity(self.model)

    def with_error(self, error: float) -> "Problem":
        """Return the same problem with the model's error held at this α."""
        held = copy.copy(self)
        held._error = error
        return held

    def attempt(self, parameters: Parameters) -> Trial:
        return self.judge(self.model.simulate([parameters])[0])

    def judge(self, wave: Wave) -> Trial:
        gaussian = self.prior.of(wave.parameters.hypothesis)
        sampled, residual = self.missed_by(wave)
        cost, precision, model_error = self.misfit(residual)
        standardised = gaussian.standardised(wave.parameters.values)
        cost += standardised @ standardised / 2
        return Trial(wave, gaussian, standardised, sampled, residual, precision, cost, model_error)

    def missed_by(self, wave: Wave) -> tuple[Array, Array]:
        """Return what a trial holds as `sampled` and `residual`."""
        parameters = wave.parameters
        sampled = self.model.basis_signals(wave, self._responses)
        modelled = sampled @ self.model.mixing(parameters.values)
        too_weak = np.log(np.linalg.norm(self.likelihood.recorded) / np.linalg.norm(modelled)) / POWER_SD
        late = (self.local.time_ms - self.local.operator @ wave.times_ms[0]) / self.local.sd_ms
        too_small = 0.0
        if parameters.hypothesis.scars and self.prior.given_inside_mm(parameters.hypothesis) is None:
            shortfall = np.log(CONSTANTS.scars.shares_of_lv[0] / self.model.scar_share_of_lv(parameters)[0])
            too_small = max(shortfall, 0) / SHORTFALL_SD
        return sampled, np.concatenate(
            [self.likelihood.residual(modelled).ravel(), late, [too_weak, too_small]], dtype="f4"
        )

    def misfit(self, residual: Array) -> tuple[float, Array, float]:
        """Return the negative log-likelihood, each residual's precision, and the size of the model's error."""
        signals, late, sizes = np.split(residual, [self.likelihood.recorded.size, -2])
        by_channel = signals.reshape(len(self.likelihood.rotation), -1)
        cost, precision, model_error = self.likelihood.judge(by_channel, self._error)
        freedom = CONSTANTS.errors.local_time_freedom
        cost += float((freedom + 1) * np.log1p(late**2 / freedom).sum() + sizes @ sizes) / 2
        of_times = (freedom + 1) / (freedom + late**2)
        return cost, np.concatenate([precision.ravel(), of_times, [1, 1]]), model_error

    def log_scale_slopes(self, trial: Trial) -> Array:
        """Return how each standardised value changes the log of the signal that a piece of the front gives."""
        values, slices, model = trial.wave.parameters.values, trial.gaussian.slices, self.model
        slopes = np.zeros(len(trial.standardised))
        slopes[slices["gain"]] = 1
        power = np.exp(2 * model.wall.strength_basis @ values["strength"]) * model.heart.grid.volume_ml
        slopes[slices["strength"]] = power @ model.wall.strength_basis / power.sum()
        along = ALONG_FIBRE_SHARE * model.forward.along_fibre_s_per_m * np.exp(values["anisotropy"][0])
        slopes[slices["anisotropy"]] = along / (along + (1 - ALONG_FIBRE_SHARE) * model.forward.across_fibre_s_per_m)
        mixing = np.tensordot(np.r_[1, values["geometry"]], model.lead_mixing, 1)
        slopes[slices["geometry"]] = np.tensordot(model.lead_mixing[1:], mixing, 2) / np.sum(mixing**2)
        return slopes * trial.gaussian.sd

    def arrival_tangents(self, trial: Trial) -> Array:
        """Return the derivatives of activation time, as nodes × values."""
        return self.device.get(self._sensitivity.arrival(trial.wave, trial.gaussian.slices))

    def jacobian(self, trial: Trial) -> Array:
        """Return, on the device, how much of each residual a step in each standardised value explains."""
        values, slices, xp, put = trial.wave.parameters.values, trial.gaussian.slices, self.device.xp, self.device.put
        mixed = self.model.mixing(values)
        modelled = (trial.sampled @ mixed).T
        by_heart, arrival = self._sensitivity(trial.wave, slices, self._responses, mixed)
        signals = xp.empty((*modelled.shape, len(trial.standardised)), np.float32)
        signals[..., : by_heart.shape[1]] = by_heart.transpose(2, 0, 1)
        signals[..., slices["gain"].start] = put(modelled)
        by_geometry = trial.sampled @ self.model.lead_mixing[1:]
        signals[..., slices["geometry"]] = float(np.exp(values["gain"][0])) * put(by_geometry.T)
        result = xp.zeros((len(trial.residual), signals.shape[2]), np.float32)
        result[: modelled.size] = (self._rotation @ signals).reshape(modelled.size, -1)
        timed, operator = slices["scars"].stop, self.local.operator
        rows = operator.shape[0], operator.nnz // max(operator.shape[0], 1)
        under = put(operator.data.reshape(*rows, 1)) * arrival[put(operator.indices.reshape(rows))]
        result[modelled.size : -2, :timed] = under.sum(axis=1)[:, :timed] / put(self.local.sd_ms[:, None])
        result[-2] = xp.tensordot(put(modelled / np.sum(modelled**2) / POWER_SD), signals, 2)
        if trial.residual[-1] > 0 and len(trial.wave.parameters.hypothesis.scars) == 1:
            log_shares = np.log(self.model.scar_share_of_lv(trial.wave.parameters, SCAR_VARIANTS))
            result[-1, slices["scars"]] = put((log_shares[1:] - log_shares[0]) / SCAR_STEPS / SHORTFALL_SD)
        result *= put(trial.gaussian.sd, np.float32)
        return result
