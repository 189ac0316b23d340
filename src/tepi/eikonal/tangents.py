"""Kernels for the derivatives of the eikonal model."""

import numpy as np
from numba import uint32

from tepi.arrays import Array
from tepi.eikonal.kernels import AMPLITUDE, NOTCH, PHASES, Conductor, bin_of
from tepi.parallel.jit import compiled
from tepi.parallel.simd import WIDTH, load, store


def carry_along_paths(tangents: Array, times: Array, parent: Array, rates: Array, basis: Array, group: Array) -> None:
    """Turn each node's own change into the change of its arrival time, in place, by summing down the path tree.

    In the columns that `basis` has, the last step of a path adds rates[node, group[column]] · basis[parent, column].
    The width of `tangents` is a multiple of WIDTH.
    """
    _carry(tangents, np.argsort(times), parent, rates, basis, group)


@compiled
def _carry(tangents: Array, order: Array, parent: Array, rates: Array, basis: Array, group: Array) -> None:
    width = tangents.shape[1]
    for node in order:
        source = parent[node]
        if source >= 0:
            for column in range(len(group)):
                tangents[node, column] += rates[node, group[column]] * basis[source, column]
            for offset in range(0, width, WIDTH):
                at = node * width + offset
                store(tangents, at, load(tangents, at) + load(tangents, source * width + offset))


def binned_products(node_bins: Array, left: Array, right: Array, kernel: Array) -> Array:
    """Return Σ over nodes of kernel[:, bin] ⊗ right ⊗ left, as samples × right's columns × left's columns."""
    if not len(node_bins):
        return np.zeros((len(kernel), right.shape[1], left.shape[1]), np.float32)
    counts = np.bincount(node_bins)
    used = np.flatnonzero(counts)
    order = np.argsort(node_bins, kind="stable").astype(np.uint32)
    products = _products_by_group(order, np.cumsum(counts)[used], left, np.ascontiguousarray(right, np.float32))
    return (kernel[:, used] @ products.reshape(len(used), -1)).reshape(len(kernel), *products.shape[1:])


@compiled
def _products_by_group(order: Array, ends: Array, left: Array, right: Array) -> Array:
    leads = left.shape[1]
    columns = right.shape[1]
    products = np.empty((len(ends), columns, leads), np.float32)
    start = 0
    for group, end in enumerate(ends):
        for offset in range(0, leads, WIDTH):
            # Four columns at a time keep the sums in registers. The last four may repeat one.
            for first in range(0, columns, 4):
                a = first
                b = min(first + 1, columns - 1)
                c = min(first + 2, columns - 1)
                d = min(first + 3, columns - 1)
                sum_a = sum_b = sum_c = sum_d = 0 * load(left, 0)
                for place in range(uint32(start), uint32(end)):
                    node = order[place]
                    row = load(left, node * leads + offset)
                    sum_a, sum_b = sum_a + right[node, uint32(a)] * row, sum_b + right[node, uint32(b)] * row
                    sum_c, sum_d = sum_c + right[node, uint32(c)] * row, sum_d + right[node, uint32(d)] * row
                for column, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d)):
                    store(products, (group * columns + column) * leads + offset, total)
        start = end
    return products


def conductivity_changes(
    conductor: Conductor, tensors: Array, scales: Array, times: Array, own: Array, bins: Array, responses: Array
) -> Array:
    """Return, as samples × columns × leads, the signals that column · tensor would add, for each column of `scales`."""
    binned = _bin_changes(conductor, tensors, np.ascontiguousarray(scales), times, own, bins, responses.shape[2])
    return np.tensordot(responses, binned, ([0, 2], [0, 1]))


@compiled
def _bin_changes(
    conductor: Conductor, tensors: Array, scales: Array, times: Array, own: Array, bins: Array, bin_count: int
) -> Array:
    """Each node gathers the flux from its neighbours once, and all the columns share it."""
    fields, starts, neighbours, _, by_column = conductor
    count, _, leads = fields.shape
    columns = scales.shape[1]
    changed, currents = np.zeros(count, np.bool_), np.empty_like(fields)
    for node in range(count):
        for column in range(columns):
            changed[node] |= scales[node, column] != 0
        for offset in range(0, leads * changed[node], WIDTH):
            at = 3 * node * leads + offset
            x, y, z = load(fields, at), load(fields, at + leads), load(fields, at + 2 * leads)
            for row in range(3):
                current = tensors[node, row, 0] * x + tensors[node, row, 1] * y + tensors[node, row, 2] * z
                store(currents, at + row * leads, current)
    binned = np.zeros((PHASES, bin_count, columns, leads), np.float32)
    most, width = np.diff(starts).max(), columns * leads
    donors, fluxes = np.empty(most, np.uint32), np.empty((most, leads), np.float32)
    weights = np.empty(width, np.float32)
    for node in range(count):
        found = 0
        for entry in range(starts[node], starts[node + 1]):
            donor = neighbours[entry]
            if changed[donor]:
                for offset in range(0, leads, WIDTH):
                    at = 3 * donor * leads + offset
                    flux = by_column[entry, 0] * load(currents, at) + by_column[entry, 1] * load(currents, at + leads)
                    store(fluxes, found * leads + offset, flux + by_column[entry, 2] * load(currents, at + 2 * leads))
                donors[found] = donor
                found += 1
        if found == 0:
            continue
        for offset in range(0, leads, WIDTH):
            for column in range(np.uint32(columns)):
                total = scales[donors[0], column] * load(fluxes, offset)
                for place in range(uint32(1), uint32(found)):
                    total = total + scales[donors[place], column] * load(fluxes, place * leads + offset)
                store(weights, column * leads + offset, total)
        for phase in range(PHASES):
            height = own[AMPLITUDE if phase < 2 else NOTCH, node]
            early, late_share = bin_of(times[phase % 2, node], bins, phase % 2, bin_count)
            for offset in range(0, width, WIDTH):
                at, weight = (phase * bin_count + early) * width + offset, height * load(weights, offset)
                store(binned, at, load(binned, at) + (1 - late_share) * weight)
                store(binned, at + width, load(binned, at + width) + late_share * weight)
    return binned
