"""Kernels for the derivatives of the eikonal model."""

import numpy as np
from numba import uint32

from tepi.arrays import Array
from tepi.parallel.jit import compiled
from tepi.parallel.simd import WIDTH, load, store


@compiled
def carry_along_paths(tangents: Array, order: Array, parent: Array, rates: Array, basis: Array, group: Array) -> None:
    """Turn each node's own change into the change of its arrival time, in place, by summing down the path tree.

    In the columns that `basis` has, the last step of a path adds rates[node, group[column]] · basis[parent, column].
    The width of `tangents` is a multiple of WIDTH.
    """
    width = tangents.shape[1]
    for node in order:
        source = parent[node]
        if source >= 0:
            for column in range(len(group)):
                tangents[node, column] += rates[node, group[column]] * basis[source, column]
            for offset in range(0, width, WIDTH):
                at = node * width + offset
                store(tangents, at, load(tangents, at) + load(tangents, source * width + offset))


def binned_products(bin_of: Array, left: Array, right: Array, kernel: Array) -> Array:
    """Return Σ over nodes of kernel[:, bin] ⊗ right ⊗ left, as samples × right's columns × left's columns."""
    counts = np.bincount(bin_of)
    used = np.flatnonzero(counts)
    order = np.argsort(bin_of.astype(np.int16), kind="stable").astype(np.uint32)
    products = _products_by_group(order, np.cumsum(counts)[used], left, np.ascontiguousarray(right, np.float32))
    return np.tensordot(kernel[:, used], products, 1)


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
