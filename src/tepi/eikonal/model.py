"""The eikonal model: from a set of parameters, an anisotropic wave and an action-potential shape behind it.

Node j holds  u(t) = amplitude · (rise(t − activation) − fall(t − recovery)) − depth · notch(t − activation),
and a lead records Σ weight_j u_j(t). Summing the weights into time bins first makes a beat cost one pass over the
nodes, whatever its length.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tepi.anatomy.heart import Heart
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array, unit
from tepi.eikonal import kernels, scar
from tepi.eikonal.action_potential import BIN_COUNT, Responses, bins_for
from tepi.eikonal.devices import kernels_on
from tepi.eikonal.kernels import AMPLITUDE, FAST_LAYER_SLOWNESS, RECOVERY, SHARE, SLOWNESS, START, TURN_COS, TURN_SIN
from tepi.eikonal.prior import PLATEAU_TIMES, Parameters, Prior, Values
from tepi.eikonal.wall_model import WallModel
from tepi.forward.lead_basis import LeadBasis
from tepi.parallel.device import CPU, Device
from tepi.parallel.simd import WIDTH
from tepi.setting_groups import ForwardSettings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing

# A pacing site fires as a paraboloid, t = d² / 2c, which hands over to the wave smoothly. This is c, in mm² per ms.
PACING_CURVATURE = 2.0
LONGEST_START_MS = 14.0
TYPICAL_ACTIVATION_MS = 50.0
BEYOND_REACH_LOG_SLOWING = 2.5
REACH_EDGE = 0.025
QRS_STEP_MS, QRS_SAMPLES, QRS_TIMING = 2.0, 80, Timing(30.0, 120.0, None)
"""The clock of a QRS that is simulated before there is any recording."""


@dataclass(frozen=True)
class Sources:
    """Healthy tissue's lead weights, for one choice of fibres and anisotropy."""

    weights: Array
    tensors: Array
    """Nodes × 3 × 3: the intracellular conductivity. These two are on the device."""
    plateaus: Array
    """The weights of the regions whose plateaus may differ."""


@dataclass(frozen=True)
class Wave:
    parameters: Parameters
    sources: Sources
    fields: Array
    times_ms: Array
    """(Activation, recovery) × nodes."""
    via: Array
    binned: Array


class EikonalModel:
    def __init__(
        self, prior: Prior, leads: LeadBasis, forward: ForwardSettings, step_ms: float, device: Device = CPU
    ) -> None:
        """`leads` are given on the prior's grid."""
        self.prior = prior
        self.forward = forward
        self.heart = prior.heart
        self.wall = prior.wall
        # The kernels take whole vectors of leads, and do not check their indices.
        spare = -leads.potentials.shape[1] % WIDTH
        self.lead_mixing = np.pad(leads.mixing, ((0, 0), (0, spare), (0, 0))).astype(np.float32)
        self.device, self.kernels, wall = device, kernels_on(device), prior.wall
        self.lead_potentials = np.pad(leads.potentials, ((0, 0), (0, spare)))
        fields = wall.dipole_lead_fields(self.heart, self.lead_potentials)
        conductor = kernels.conductor_of(
            fields, wall.gradient_starts, wall.gradient_neighbours, wall.gradient_integrals
        )
        self.conductor = tuple(map(device.put, conductor))
        self.graph = device.put(wall.targets), device.put(wall.paths)
        self._plateau_basis = device.put(wall.plateau_basis.T)
        grid = self.heart.grid
        self.nodes_mm = grid.points_mm.astype(np.float32)
        self._fibres = grid.fibres.astype(np.float32)
        self._sideways = unit(np.cross(grid.wall.outward, grid.fibres)).astype(np.float32)
        self._height = grid.wall.height.astype(np.float32)
        self._lv_ml = grid.volume_ml * (grid.wall.region != RV_FREE_WALL)
        self.step_ms = step_ms
        self.bins = bins_for(prior.timing, step_ms)
        self._endocardium = np.r_[self.wall.lv_endocardium, self.wall.rv_endocardium]
        in_lv = len(self.wall.lv_endocardium)
        # A block silences its own ventricle's network.
        self._conducted = {"sinus": slice(None), "rbbb": slice(in_lv), "lbbb": slice(in_lv, None)}

    def tensors(self, values: Values) -> Array:
        """Return the intracellular conductivity at each node."""
        turn = self.wall.helix_basis @ values["helix"].astype(np.float32)
        across = self.forward.across_fibre_s_per_m
        extra = self.forward.along_fibre_s_per_m * float(np.exp(values["anisotropy"][0])) - across
        scale = np.exp(self.wall.strength_basis @ values["strength"].astype(np.float32))
        return kernels.fibre_tensors(
            self._fibres, self._sideways, np.cos(turn), np.sin(turn), across * scale, extra * scale
        )

    def sources(self, values: Values) -> Sources:
        device, tensors = self.device, self.device.put(self.tensors(values))
        weights = device.xp.zeros(self.conductor[0].shape[::2], np.float32)
        self.kernels.add_weights(weights, self.conductor, tensors, device.xp.ones(len(weights), np.float32))
        return Sources(weights, tensors, device.get(self._plateau_basis @ weights))

    def simulate(self, candidates: list[Parameters], sources: Sources | None = None) -> list[Wave]:
        """Simulate one beat for each set of parameters. They share `sources`, which are the first one's by default."""
        sources = sources or self.sources(candidates[0].values)
        fields = np.stack([self.fields(parameters) for parameters in candidates])
        scalars = np.array([self.scalars(parameters.values) for parameters in candidates])
        tissue, put = (*self.graph, sources.weights, sources.tensors, self.conductor), self.device.put
        found = self.kernels.simulate_beats(*tissue, put(fields), put(scalars), put(self.bins), BIN_COUNT)
        return [Wave(own, sources, *parts) for own, *parts in zip(candidates, fields, *map(self.device.get, found))]

    @staticmethod
    def scalars(values: Values) -> Array:
        return np.array([np.exp(values["along"][0]), np.exp(values["across"][0]), values["coupling"][0]], np.float32)

    def fields(self, parameters: Parameters) -> Array:
        wall = self.wall
        values = {name: block.astype(np.float32) for name, block in parameters.values.items()}
        fields = np.ones((kernels.FIELD_COUNT, len(self.nodes_mm)), np.float32)
        fields[START] = np.inf
        nodes, start_ms, _ = self.starts(parameters)
        fields[START, nodes] = start_ms
        log_slowness = wall.slowness_basis @ values["slowness"]
        log_fast_layer = wall.fast_layer_basis @ values["fast_layer"]
        if tissue := parameters.hypothesis.tissue:
            log_slowness += tissue.log_slowness
            log_fast_layer += tissue.log_slowness
        log_fast_layer += BEYOND_REACH_LOG_SLOWING * self.beyond_reach(values)
        turn = wall.helix_basis @ values["helix"]
        onset_ms = self.prior.timing.qrs_onset_ms
        fields[TURN_COS] = np.cos(turn)
        fields[TURN_SIN] = np.sin(turn)
        fields[RECOVERY] = wall.recovery_basis @ values["recovery"]
        fields[RECOVERY] += onset_ms - values["coupling"] * (onset_ms + TYPICAL_ACTIVATION_MS)
        fields[AMPLITUDE] += wall.amplitude_basis @ values["amplitude"]
        fields[kernels.NOTCH] = wall.notch_basis @ values["notch"]
        for effect in self.scar_effects(parameters):
            log_slowness[effect.nodes] += effect.log_slowness[0]
            log_fast_layer[effect.nodes] += effect.log_fast_layer_slowness[0]
            fields[SHARE, effect.nodes] *= 1 + effect.share[0]
            fields[AMPLITUDE, effect.nodes] += effect.amplitude[0]
            fields[RECOVERY, effect.nodes] += effect.recovery_ms[0]
        fields[SLOWNESS] = np.exp(log_slowness)
        fields[FAST_LAYER_SLOWNESS] = np.exp(log_fast_layer)
        return fields

    def activation_end_ms(self, parameters: Parameters) -> np.floating:
        """Return when all but the last hundredth of the nodes have activated."""
        return np.quantile(self.simulate([parameters])[0].times_ms[0], 0.99)

    def lateness_ms(self, wave: Wave) -> Array:
        """Return the derivative of each node's recovery time by the coupling."""
        return wave.times_ms[0] - np.float32(self.prior.timing.qrs_onset_ms + TYPICAL_ACTIVATION_MS)

    def beyond_reach(self, values: Values) -> Array:
        """Return 0 where the fast layer runs, rising to 1 at the base, which has no Purkinje fibres."""
        return expit((self._height - self.wall.reach_basis @ values["reach"].astype(np.float32)) / REACH_EDGE)

    def scar_effects(self, parameters: Parameters, steps: Array | float = 0.0) -> list[scar.ScarEffect]:
        effects, known_mm = [], self.prior.given_inside_mm(parameters.hypothesis)
        for anchor, row in zip(parameters.hypothesis.scars, parameters.values["scars"].reshape(-1, 1, len(scar.PRIOR))):
            variants = row + steps
            if known_mm is None:
                nodes, inside_mm = scar.outline(self.heart, self.wall, anchor, variants)
            else:
                nodes = np.flatnonzero(known_mm > scar.NEGLIGIBLE_MM)
                inside_mm = np.tile(known_mm[nodes], (len(variants), 1))
            effects.append(scar.scar_effect(nodes, inside_mm, variants))
        return effects

    def scar_share_of_lv(self, parameters: Parameters, steps: Array | float = 0.0) -> Array:
        """Return the scars' size for each variant of their values. Edges are soft, so that it has a slope."""
        scar_ml = np.full(1, 1e-3)
        for effect in self.scar_effects(parameters, steps):
            scar_ml = scar_ml + expit(effect.inside_mm.astype(float)) @ self._lv_ml[effect.nodes]
        return scar_ml / self._lv_ml.sum()

    def starts(self, parameters: Parameters) -> tuple[Array, Array, Array]:
        """Return the nodes that are stimulated, when, and the derivative of that time by the stimulus's values."""
        stimulus, onset_ms = parameters.values["stimulus"].astype(np.float32), parameters.values["onset"][0]
        if parameters.hypothesis.rhythm != "paced":
            own = self._conducted[parameters.hypothesis.rhythm]
            slopes = self.wall.purkinje_basis[own]
            return self._endocardium[own], onset_ms + slopes @ stimulus, slopes
        offsets_mm = stimulus - self.nodes_mm
        lag_ms = np.einsum("nk,nk->n", offsets_mm, offsets_mm) / (2 * PACING_CURVATURE)
        near = np.flatnonzero(lag_ms < lag_ms.min() + LONGEST_START_MS)
        return near, onset_ms + lag_ms[near], offsets_mm[near] / PACING_CURVATURE

    def responses(self, samples: int) -> Responses:
        """Return those of so many plain samples."""
        return Responses(np.eye(samples, dtype=np.float32), self.prior.timing, self.step_ms)

    def mixing(self, values: Values) -> Array:
        """Return the matrix, basis × electrodes, for this gain and these errors of geometry."""
        weights = np.exp(values["gain"][0]) * np.append(1, values["geometry"])
        return np.tensordot(weights.astype(np.float32), self.lead_mixing, 1)

    @staticmethod
    def basis_signals(wave: Wave, responses: Responses) -> Array:
        """Return the signals as samples × lead basis."""
        values = wave.parameters.values
        heights = values["plateau"].reshape(PLATEAU_TIMES, -1).astype(np.float32)
        # A notch and dome at the epicardium make a J wave and an ST segment, which one shape for all cannot.
        plateau = responses.plateaus @ (heights @ wave.sources.plateaus)
        return np.sum(responses(values["shape"]) @ wave.binned, axis=0) + plateau

    def signals_mv(self, wave: Wave, responses: Responses) -> Array:
        """Return the unreferenced signals, as samples × electrodes."""
        return self.basis_signals(wave, responses) @ self.mixing(wave.parameters.values)


def blank_prior(heart: Heart, wall: WallModel, leads: LeadBasis, timing: Timing) -> Prior:
    """Return the prior of a beat with these marks, of which nothing was recorded."""
    electrodes = np.arange(leads.mixing.shape[2])
    none = electrodes < 0
    return Prior(heart, wall, Beat(np.zeros((0, len(none))), electrodes, [], none, none, none, 1, 0, timing), leads)


def generic_model(heart: Heart, wall: WallModel, leads: LeadBasis, forward: ForwardSettings) -> EikonalModel:
    """Return the model of a usual QRS on all the electrodes."""
    return EikonalModel(blank_prior(heart, wall, leads, QRS_TIMING), leads, forward, QRS_STEP_MS)
