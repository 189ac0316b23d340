"""The eikonal kernels, which state their own SIMD vectors, against the same loops in plain Numba.

Times are the process's CPU time, at the default size: 12,000 nodes and 48 leads.
"""

import time

import numba
import numpy as np

from tepi.eikonal import kernels, tangents
from tepi.eikonal.kernels import ACROSS, ALONG, BUCKET_MS, BUCKETS, IN_FAST_LAYER, LENGTH, LINKS
from tepi.gpu_check import block_beats

NODES, BIN_COUNT, COLUMNS, REPEATS = 12_000, 160, 112, 25
plain = numba.njit(error_model="numpy", fastmath={"nsz", "arcp", "contract", "afn", "reassoc"})


@plain
def arrive(targets, paths, own, along, across, time, via):
    count = len(time)
    heads = np.full(BUCKETS, -1, np.int32)
    queued, following = np.empty(8 * count, np.int32), np.empty(8 * count, np.int32)
    waiting_in, arrivals = np.full(count, -1, np.int32), np.empty(LINKS, np.float32)
    time[:], via[:] = own[kernels.START], -1
    first, entries, spare = time.min(), 0, -1
    for node in range(count):
        if time[node] < np.inf:
            bucket = min(int((time[node] - first) / BUCKET_MS), BUCKETS - 1)
            queued[entries], following[entries] = node, heads[bucket]
            heads[bucket], waiting_in[node] = entries, bucket
            entries += 1
    across2, extra2 = across * across, along * along - across * across
    for bucket in range(BUCKETS):
        while heads[bucket] >= 0:
            entry = heads[bucket]
            node, heads[bucket] = numba.uint32(queued[entry]), following[entry]
            following[entry], spare = spare, entry
            if waiting_in[node] != bucket:
                continue
            waiting_in[node] = -1
            now, slowness, fast = time[node], own[kernels.SLOWNESS, node], own[kernels.FAST_LAYER_SLOWNESS, node]
            cos, sin = own[kernels.TURN_COS, node], own[kernels.TURN_SIN, node]
            for link in range(LINKS):
                on_fibre = cos * paths[node, ALONG, link] + sin * paths[node, ACROSS, link]
                length, share = paths[node, LENGTH, link], paths[node, IN_FAST_LAYER, link]
                muscle = slowness * np.sqrt(across2 * length * length + extra2 * on_fibre * on_fibre)
                arrivals[link] = now + muscle + share * (min(fast * length, muscle) - muscle)
            for link in range(LINKS):
                other = targets[node, link]
                if arrivals[link] < time[other]:
                    time[other], via[other] = arrivals[link], node * LINKS + link
                    later = min(int((arrivals[link] - first) / BUCKET_MS), BUCKETS - 1)
                    if waiting_in[other] != later:
                        if spare >= 0:
                            entry, spare = spare, following[spare]
                        else:
                            entry, entries = entries, entries + 1
                        queued[entry], following[entry] = other, heads[later]
                        heads[later], waiting_in[other] = entry, later


@plain
def bin_sources(times, weights, amplitude, notch, bins, binned):
    _, bin_count, leads = binned.shape
    for node in range(len(amplitude)):
        for phase in range(kernels.PHASES):
            clock, height = phase % 2, amplitude[node] if phase < 2 else notch[node]
            place = min(max((times[clock, node] - bins[clock, 0]) / bins[clock, 1], 0), bin_count - 1.001)
            early = numba.uint32(place)
            late_part = np.float32(height * (place - early))
            early_part = height - late_part
            for lead in range(leads):
                binned[phase, early, lead] += early_part * weights[node, lead]
            for lead in range(leads):
                binned[phase, early + 1, lead] += late_part * weights[node, lead]


@plain
def add_weights(weights, conductor, tensors, scale):
    fields, starts, neighbours, integrals, _ = conductor
    leads = weights.shape[1]
    current = np.empty((3, leads), np.float32)
    for node in range(len(scale)):
        for row in range(3):
            x = scale[node] * tensors[node, row, 0]
            y = scale[node] * tensors[node, row, 1]
            z = scale[node] * tensors[node, row, 2]
            for lead in range(leads):
                current[row, lead] = x * fields[node, 0, lead] + y * fields[node, 1, lead] + z * fields[node, 2, lead]
        for entry in range(starts[node], starts[node + 1]):
            other, x, y, z = neighbours[entry], integrals[entry, 0], integrals[entry, 1], integrals[entry, 2]
            for lead in range(leads):
                weights[other, lead] += x * current[0, lead] + y * current[1, lead] + z * current[2, lead]


@plain
def products_by_group(order, ends, left, right):
    """Give each group to BLAS, which is faster here than any plain loop."""
    products = np.empty((len(ends), right.shape[1], left.shape[1]), np.float32)
    start = 0
    for group, end in enumerate(ends):
        products[group] = right[order[start:end]].T @ left[order[start:end]]
        start = end
    return products


def main():
    targets, paths, weights, tensors, conductor, fields, scalars, bins, _ = block_beats(NODES, 1)
    own, rng = fields[0], np.random.default_rng(0)
    times = kernels.simulate_beats(targets, paths, weights, tensors, conductor, fields, scalars, bins, BIN_COUNT)[0][0]
    order = np.argsort(times[0]).astype(np.uint32)
    ends = np.linspace(0, NODES, 61).astype(int)[1:]
    right = rng.normal(size=(NODES, COLUMNS)).astype(np.float32)

    def shortest_paths(kernel):
        time_ms = np.empty(NODES, np.float32)
        kernel(targets, paths, own, scalars[0, 0], scalars[0, 1], time_ms, np.empty(NODES, np.int32))
        return time_ms

    def binning(kernel):
        binned = np.zeros((kernels.PHASES, BIN_COUNT, weights.shape[1]), np.float32)
        kernel(times, weights, own[kernels.AMPLITUDE], own[kernels.NOTCH], bins, binned)
        return binned

    def lead_weights(kernel):
        total = np.zeros_like(weights)
        kernel(total, conductor, tensors, own[kernels.SHARE])
        return total

    def derivatives(kernel):
        return kernel(order, ends, weights, right)

    print("kernel          simd_ms  plain_ms  plain/simd")
    for run, pair in (
        (shortest_paths, (kernels._arrive, arrive)),
        (binning, (kernels._bin, bin_sources)),
        (lead_weights, (kernels.add_weights, add_weights)),
        (derivatives, (tangents._products_by_group, products_by_group)),
    ):
        np.testing.assert_allclose(run(pair[0]), run(pair[1]), rtol=1e-3, atol=1e-2)
        taken_s = np.zeros((5, 2))
        for turn, which in np.ndindex(taken_s.shape):
            started = time.process_time()
            for _ in range(REPEATS):
                run(pair[which])
            taken_s[turn, which] = time.process_time() - started
        simd_ms, plain_ms = 1000 * taken_s.min(axis=0) / REPEATS
        print(f"{run.__name__:15} {simd_ms:7.2f} {plain_ms:9.2f} {plain_ms / simd_ms:11.1f}")


if __name__ == "__main__":
    main()
