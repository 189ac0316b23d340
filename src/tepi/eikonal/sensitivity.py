"""Derivatives of the eikonal model by all of its parameters at once, for about the cost of five beats.

An arrival time is a sum along one path, so its derivatives are sums along the same path.
"""

import math

import numpy as np

from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.action_potential import BIN_COUNT, PHASE_OF_SHAPE, Responses
from tepi.eikonal.kernels import (
    AMPLITUDE,
    FAST_LAYER_SLOWNESS,
    LINKS,
    NOTCH,
    SHARE,
    SHORTEST_PLATEAU_MS,
    SLOWNESS,
    TURN_COS,
    TURN_SIN,
)
from tepi.eikonal.model import BEYOND_REACH_LOG_SLOWING, REACH_EDGE, EikonalModel, Wave
from tepi.parallel.simd import WIDTH

SCAR_STEPS = 0.005 * scar.PRIOR[:, 1]
SCAR_VARIANTS = np.vstack([np.zeros(len(SCAR_STEPS), np.float32), np.diag(SCAR_STEPS)])
STEP = 0.01
NEGLIGIBLE_SHARE_CHANGE = 0.01


class Sensitivity:
    """Whatever has a value for each node is worked on the model's device, and the results stay there."""

    def __init__(self, model: EikonalModel) -> None:
        self.model = model
        wall, put = model.wall, model.device.put
        ones = np.ones((len(wall.targets), 1))
        blocks = [wall.slowness_basis, wall.fast_layer_basis, wall.reach_basis, wall.helix_basis, ones, ones]
        self._basis = put(np.hstack(blocks), np.float32)
        self._group = put(np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]), np.uint8)
        names = "helix", "strength", "notch", "amplitude", "recovery"
        self._bases = {name: put(getattr(wall, f"{name}_basis")) for name in names}

    def __call__(
        self, wave: Wave, slices: dict[str, slice], responses: Responses, mixing: Array
    ) -> tuple[Array, Array]:
        """Return the derivatives of the signals (samples × values × channels) and of activation (nodes × values).

        The columns are those of `slices`, as far as each result depends on them.
        """
        model, bases, values, sources = self.model, self._bases, wave.parameters.values, wave.sources
        xp, put, kernels = model.device.xp, model.device.put, model.kernels
        effects = model.scar_effects(wave.parameters, SCAR_VARIANTS)
        fields, times_ms, bins = put(wave.fields), put(wave.times_ms), put(model.bins)
        arrival = self._arrival(wave, slices, effects)
        on_host = responses(values["shape"])
        response = put(on_host)
        # The response to a delay of the nodes that lie between one bin and the next.
        delay = put(np.diff(on_host, axis=2) / model.bins[[0, 1, 0], 1, None, None])
        between = (response[..., 1:] + response[..., :-1]) / 2
        node_bins = xp.clip((times_ms - bins[:, :1]) / bins[:, 1:], 0, BIN_COUNT - 2).astype(np.int16)
        share = fields[SHARE]
        # There are fewer channels than lead fields, so they are mixed first.
        channels = mixing.shape[1]
        mixing = np.pad(mixing, ((0, 0), (0, -channels % WIDTH)))
        lead_fields, *gradient = model.conductor
        conductor = ((lead_fields.reshape(-1, len(mixing)) @ put(mixing)).reshape(len(share), 3, -1), *gradient)
        unscaled = sources.weights @ put(mixing)
        kernels.add_weights(unscaled, conductor, sources.tensors, share - 1)

        # Deep in a scar, a time may have run past the last bin, or recovery be held at its shortest.
        binned_in_full = node_bins < BIN_COUNT - 2
        free = times_ms[1] - times_ms[0] > SHORTEST_PLATEAU_MS + 0.01

        def delayed(phase: int, right: Array, pull: Array | float, nodes: Array | slice = slice(None)) -> Array:
            height = fields[AMPLITUDE if phase < 2 else NOTCH] * binned_in_full[phase % 2]
            left = unscaled[nodes] * (pull * height).astype(np.float32)[nodes, None]
            return kernels.binned_products(node_bins[phase % 2, nodes], left, right, delay[phase])

        def raised(right: Array, nodes: Array | slice = slice(None)) -> Array:
            rising = kernels.binned_products(node_bins[0, nodes], unscaled[nodes], right, between[0])
            falling = kernels.binned_products(node_bins[1, nodes], unscaled[nodes], right, between[1])
            return rising + falling

        def conducted(tensors: Array, scales: Array) -> Array:
            return kernels.conductivity_changes(conductor, tensors, scales, times_ms, fields, bins, response)

        def tensor_rates(name: str, direction: Array | int) -> Array:
            return (put(model.tensors(values | {name: values[name] + STEP * direction})) - sources.tensors) / STEP

        timed, coupling = slices["scars"].stop, float(values["coupling"][0])
        result = xp.zeros((response.shape[1], slices["gain"].start, unscaled.shape[1]), np.float32)
        by_arrival = delayed(0, arrival, 1) + delayed(1, arrival, xp.where(free, coupling, 1)) + delayed(2, arrival, 1)
        result[:, :timed] = by_arrival[:, :timed]
        result[:, slices["recovery"]] = delayed(1, bases["recovery"], free)
        result[:, slices["coupling"]] = delayed(1, put(model.lateness_ms(wave)[:, None]), free)
        result[:, slices["shape"]] = put(_by_shape(responses, values["shape"], on_host, wave.binned @ mixing))
        # The first two columns of the helix basis sum to one, so this turns every fibre alike.
        turning = tensor_rates("helix", np.arange(len(values["helix"])) < 2)
        result[:, slices["helix"]] += conducted(turning, share[:, None] * bases["helix"])
        result[:, slices["anisotropy"]] = conducted(tensor_rates("anisotropy", 1), share[:, None])
        result[:, slices["strength"]] = conducted(sources.tensors, share[:, None] * bases["strength"])
        # The plateau's departures are small, so their own change with the conductivity is left out.
        plateaus = put(responses.plateaus)[:, :, None, None] * put(sources.plateaus @ mixing)
        result[:, slices["plateau"]] = plateaus.reshape(len(result), -1, result.shape[2])
        result[:, slices["notch"]] = kernels.binned_products(node_bins[0], unscaled, bases["notch"], between[2])
        result[:, slices["amplitude"]] = raised(bases["amplitude"])
        for effect, columns in zip(effects, self._scar_columns(slices)):
            nodes, rates = put(effect.nodes), _rates(effect.share)
            scales = xp.zeros((len(share), len(scar.PRIOR)), np.float32)
            scales[nodes] = put(rates * (np.abs(rates * scar.PRIOR[:, 1]) > NEGLIGIBLE_SHARE_CHANGE))
            result[:, columns] += conducted(sources.tensors, scales) + raised(put(_rates(effect.amplitude)), nodes)
            result[:, columns] += delayed(1, put(_rates(effect.recovery_ms)), free, nodes)
        return result[..., :channels], arrival

    def arrival(self, wave: Wave, slices: dict[str, slice]) -> Array:
        return self._arrival(wave, slices, self.model.scar_effects(wave.parameters, SCAR_VARIANTS))

    def _arrival(self, wave: Wave, slices: dict[str, slice], effects: list[scar.ScarEffect]) -> Array:
        model, xp, put = self.model, self.model.device.xp, self.model.device.put
        parent_on_host = wave.via // LINKS
        parent, link = put(parent_on_host), put(wave.via) % LINKS
        source = put(wave.fields[: TURN_SIN + 1]).take(parent, axis=1)
        along_mm, across_mm, length_mm, share = (model.graph[1][parent, row, link] for row in range(4))
        along, across, _ = model.scalars(wave.parameters.values).tolist()
        on_fibre_mm = source[TURN_COS] * along_mm + source[TURN_SIN] * across_mm
        off_fibre_mm = source[TURN_COS] * across_mm - source[TURN_SIN] * along_mm
        along_ms2 = (along * on_fibre_mm) ** 2
        across_ms2 = across**2 * (length_mm**2 - on_fibre_mm**2)
        muscle_ms = xp.sqrt(xp.maximum(along_ms2 + across_ms2, 1e-12))
        fast_layer_ms = source[FAST_LAYER_SLOWNESS] * length_mm
        slowness = source[SLOWNESS] * (parent >= 0)
        share = share * (fast_layer_ms < slowness * muscle_ms)
        in_fast_layer_ms = share * fast_layer_ms
        per_ms2 = slowness * (1 - share) / muscle_ms
        in_muscle_ms = per_ms2 * muscle_ms**2
        beyond = put(model.beyond_reach(wave.parameters.values))[parent]
        reaching_ms = in_fast_layer_ms * beyond * (beyond - 1) * (BEYOND_REACH_LOG_SLOWING / REACH_EDGE)
        turning_ms = per_ms2 * (along**2 - across**2) * on_fibre_mm * off_fibre_mm
        rates = xp.column_stack(
            [in_muscle_ms, in_fast_layer_ms, reaching_ms, turning_ms, per_ms2 * along_ms2, per_ms2 * across_ms2]
        )

        tangents = xp.zeros((len(parent), WIDTH * math.ceil(slices["scars"].stop / WIDTH)), np.float32)
        nodes, _, slopes = model.starts(wave.parameters)
        fired = parent_on_host[nodes] < 0
        tangents[put(nodes[fired]), slices["onset"]] = 1
        tangents[put(nodes[fired]), slices["stimulus"]] = put(slopes[fired])
        for effect, columns in zip(effects, self._scar_columns(slices)):
            place = np.full(len(parent), -1)
            place[effect.nodes] = np.arange(len(effect.nodes))
            place = place[parent_on_host]
            nodes, place = put(np.flatnonzero(place >= 0)), put(place[place >= 0])
            tangents[nodes, columns] = (
                in_muscle_ms[nodes, None] * put(_rates(effect.log_slowness))[place]
                + in_fast_layer_ms[nodes, None] * put(_rates(effect.log_fast_layer_slowness))[place]
            )
        model.kernels.carry_along_paths(tangents, put(wave.times_ms[0]), parent, rates, self._basis, self._group)
        return tangents

    @staticmethod
    def _scar_columns(slices: dict[str, slice]) -> list[slice]:
        starts = range(slices["scars"].start, slices["scars"].stop, len(scar.PRIOR))
        return [slice(start, start + len(scar.PRIOR)) for start in starts]


def _by_shape(responses: Responses, shape: Array, unchanged: Array, binned: Array) -> Array:
    """Return finite differences as samples × shape values × channels."""
    steps = zip(PHASE_OF_SHAPE, STEP * np.eye(len(shape)))
    changes = [(responses.of_phase(phase, shape + step) - unchanged[phase]) @ binned[phase] for phase, step in steps]
    return np.stack(changes, axis=1) / STEP


def _rates(variants: Array) -> Array:
    """Return finite differences as nodes × scar values, from the unchanged variant and one step in each value."""
    return np.ascontiguousarray((variants[1:] - variants[0]).T) / SCAR_STEPS
