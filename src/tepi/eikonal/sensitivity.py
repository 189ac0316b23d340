"""Derivatives of the eikonal model by all of its parameters at once, for about the cost of five beats.

An arrival time is a sum along one path, so its derivatives are sums along the same path.
"""

import math

import numpy as np

from tepi.arrays import Array
from tepi.eikonal import kernels, scar
from tepi.eikonal.kernels import AMPLITUDE, FAST_LAYER_SLOWNESS, LINKS, SHARE, SLOWNESS, TURN_COS, TURN_SIN
from tepi.eikonal.model import (
    BEYOND_REACH_LOG_SLOWING,
    BIN_COUNT,
    REACH_EDGE,
    EikonalModel,
    Wave,
)
from tepi.eikonal.tangents import binned_products, carry_along_paths
from tepi.parallel.simd import WIDTH

SCAR_STEPS = 0.005 * scar.PRIOR[:, 1]
SCAR_VARIANTS = np.vstack([np.zeros(len(SCAR_STEPS), np.float32), np.diag(SCAR_STEPS)])
STEP = 0.01
NEGLIGIBLE_SHARE_CHANGE = 0.01


class Sensitivity:
    def __init__(self, model: EikonalModel) -> None:
        self.model = model
        wall = model.wall
        ones = np.ones((len(wall.targets), 1))
        blocks = [wall.slowness_basis, wall.fast_layer_basis, wall.reach_basis, wall.helix_basis, ones, ones]
        self._basis = np.hstack(blocks, dtype=np.float32)
        self._group = np.repeat(np.arange(len(blocks), dtype=np.uint8), [block.shape[1] for block in blocks])

    def __call__(self, wave: Wave, slices: dict[str, slice], sampler: Array, mixing: Array) -> tuple[Array, Array]:
        """Return the derivatives of the signals (samples × values × channels) and of activation (nodes × values).

        The columns are those of `slices`, as far as each result depends on them.
        """
        model = self.model
        wall = self.model.wall
        values = wave.parameters.values
        sources = wave.sources
        effects = model.scar_effects(wave.parameters, SCAR_VARIANTS)
        arrival = self._arrival(wave, slices, effects)
        response = sampler @ model.responses(sampler.shape[1], values["shape"])
        # The response to a delay of the nodes that lie between one bin and the next.
        delay = np.diff(response, axis=2) / model.bins[[0, 1, 0], 1, None, None]
        bins = np.clip((wave.times_ms - model.bins[:, :1]) / model.bins[:, 1:], 0, BIN_COUNT - 2).astype(np.intp)
        share = wave.fields[SHARE]
        amplitude = wave.fields[AMPLITUDE]
        # There are fewer channels than lead fields, so they are mixed first.
        channels = mixing.shape[1]
        mixing = np.pad(mixing, ((0, 0), (0, -channels % WIDTH)))
        fields = model.conductor[0]
        conductor = ((fields.reshape(-1, len(mixing)) @ mixing).reshape(len(fields), 3, -1), *model.conductor[1:])
        unscaled = sources.weights @ mixing
        kernels.add_weights(unscaled, conductor, sources.tensors, share - 1)

        # Deep in a scar, a time may have run past the last bin, or recovery be held at its shortest.
        binned_in_full = bins < BIN_COUNT - 2
        free = wave.times_ms[1] - wave.times_ms[0] > kernels.SHORTEST_PLATEAU_MS + 0.01

        def delayed(phase: int, right: Array, pull: Array | float, nodes: Array | slice = slice(None)) -> Array:
            height = amplitude if phase < 2 else wave.fields[kernels.NOTCH]
            left = unscaled[nodes] * (pull * height * binned_in_full[phase % 2]).astype(np.float32)[nodes, None]
            return binned_products(bins[phase % 2, nodes], left, right, delay[phase])

        between = (response[..., 1:] + response[..., :-1]) / 2

        def raised(right: Array, nodes: Array | slice = slice(None)) -> Array:
            rising = binned_products(bins[0, nodes], unscaled[nodes], right, between[0])
            falling = binned_products(bins[1, nodes], unscaled[nodes], right, between[1])
            return rising + falling

        def conducted(tensors: Array, scales: Array) -> Array:
            binned = kernels.bin_conductivity_changes(
                conductor, tensors, np.ascontiguousarray(scales), wave.times_ms, wave.fields, model.bins, BIN_COUNT
            )
            return np.moveaxis(np.sum(response @ binned, axis=1), 0, 1)

        timed = slices["scars"].stop
        result = np.zeros((len(sampler), slices["gain"].start, unscaled.shape[1]), np.float32)
        recovery_pull = np.where(free, values["coupling"], 1)
        by_arrival = delayed(0, arrival, 1) + delayed(1, arrival, recovery_pull) + delayed(2, arrival, 1)
        result[:, :timed] = by_arrival[:, :timed]
        result[:, timed : slices["coupling"].stop] = delayed(1, model.recovery_tangents(wave), free)
        for column, step in enumerate(STEP * np.eye(len(values["shape"])), slices["shape"].start):
            change = sampler @ model.responses(sampler.shape[1], values["shape"] + step) - response
            result[:, column] = np.sum(change @ wave.binned, axis=0) @ mixing / STEP
        # The first two columns of the helix basis sum to one, so this turns every fibre alike.
        turned = model.tensors(values | {"helix": values["helix"] + STEP * (np.arange(len(values["helix"])) < 2)})
        result[:, slices["helix"]] += conducted((turned - sources.tensors) / STEP, share * wall.helix_basis.T)
        stretched = model.tensors(values | {"anisotropy": values["anisotropy"] + STEP})
        result[:, slices["anisotropy"]] = conducted((stretched - sources.tensors) / STEP, share[None])
        result[:, slices["strength"]] = conducted(sources.tensors, share * wall.strength_basis.T)
        # The plateau's departures are small, so their own change with the conductivity is left out.
        patterns = wall.plateau_basis.T @ sources.weights @ mixing
        courses = sampler @ model.plateau_shapes(sampler.shape[1])
        plateaus = np.einsum("st,mc->stmc", courses, patterns)
        result[:, slices["plateau"]] = plateaus.reshape(len(sampler), -1, patterns.shape[1])
        result[:, slices["notch"]] = binned_products(bins[0], unscaled, wall.notch_basis, between[2])
        result[:, slices["amplitude"]] = raised(wall.amplitude_basis)
        for effect, columns in zip(effects, self._scar_columns(slices)):
            nodes = effect.nodes
            rates = _rates(effect.share)
            scales = np.zeros((len(scar.PRIOR), len(share)), np.float32)
            scales[:, nodes] = np.where(np.abs(rates * scar.PRIOR[:, 1]) > NEGLIGIBLE_SHARE_CHANGE, rates, 0).T
            result[:, columns] += conducted(sources.tensors, scales) + delayed(
                1, _rates(effect.recovery_ms), free, nodes
            )
            result[:, columns] += raised(_rates(effect.amplitude), nodes)
        return result[..., :channels], arrival

    def arrival(self, wave: Wave, slices: dict[str, slice]) -> Array:
        return self._arrival(wave, slices, self.model.scar_effects(wave.parameters, SCAR_VARIANTS))

    def _arrival(self, wave: Wave, slices: dict[str, slice], effects: list[scar.ScarEffect]) -> Array:
        parent, link = np.divmod(wave.via, LINKS)
        source = wave.fields[:, parent]
        along_mm, across_mm, length_mm, share = self.model.wall.paths[parent, :, link].T
        along, across, _ = self.model.scalars(wave.parameters.values)
        on_fibre_mm = source[TURN_COS] * along_mm + source[TURN_SIN] * across_mm
        off_fibre_mm = source[TURN_COS] * across_mm - source[TURN_SIN] * along_mm
        along_ms2 = (along * on_fibre_mm) ** 2
        across_ms2 = across**2 * (length_mm**2 - on_fibre_mm**2)
        muscle_ms = np.sqrt(np.maximum(along_ms2 + across_ms2, 1e-12))
        fast_layer_ms = source[FAST_LAYER_SLOWNESS] * length_mm
        slowness = source[SLOWNESS] * (parent >= 0)
        share = share * (fast_layer_ms < slowness * muscle_ms)
        in_fast_layer_ms = share * fast_layer_ms
        per_ms2 = slowness * (1 - share) / muscle_ms
        in_muscle_ms = per_ms2 * muscle_ms**2
        beyond = self.model.beyond_reach(wave.parameters.values)[parent]
        reaching_ms = in_fast_layer_ms * beyond * (beyond - 1) * (BEYOND_REACH_LOG_SLOWING / REACH_EDGE)
        turning_ms = per_ms2 * (along**2 - across**2) * on_fibre_mm * off_fibre_mm
        rates = np.column_stack(
            [in_muscle_ms, in_fast_layer_ms, reaching_ms, turning_ms, per_ms2 * along_ms2, per_ms2 * across_ms2]
        )

        tangents = np.zeros((len(parent), WIDTH * math.ceil(slices["scars"].stop / WIDTH)), np.float32)
        tangents[parent < 0, slices["onset"]] = 1
        nodes, _, slopes = self.model.starts(wave.parameters)
        fired = parent[nodes] < 0
        tangents[nodes[fired], slices["stimulus"]] = slopes[fired]
        for effect, columns in zip(effects, self._scar_columns(slices)):
            place = np.full(len(parent), -1)
            place[effect.nodes] = np.arange(len(effect.nodes))
            nodes = np.flatnonzero(place[parent] >= 0)
            tangents[nodes, columns] = (
                in_muscle_ms[nodes, None] * _rates(effect.log_slowness)[place[parent[nodes]]]
                + in_fast_layer_ms[nodes, None] * _rates(effect.log_fast_layer_slowness)[place[parent[nodes]]]
            )
        carry_along_paths(tangents, np.argsort(wave.times_ms[0]), parent, rates, self._basis, self._group)
        return tangents

    @staticmethod
    def _scar_columns(slices: dict[str, slice]) -> list[slice]:
        starts = range(slices["scars"].start, slices["scars"].stop, len(scar.PRIOR))
        return [slice(start, start + len(scar.PRIOR)) for start in starts]


def _rates(variants: Array) -> Array:
    """Return finite differences as nodes × scar values, from the unchanged variant and one step in each value."""
    return np.ascontiguousarray((variants[1:] - variants[0]).T) / SCAR_STEPS
