"""Kernels of the eikonal model: shortest paths through the wall, and the signals that follow from them."""

import numpy as np

from tepi.arrays import Array
from tepi.parallel.jit import compiled
from tepi.parallel.simd import WIDTH, load, lowest_bit, mask_below, minimum, prefetch, sqrt, store

Conductor = tuple[Array, ...]
"""Lead fields as nodes × 3 × leads, with leads a multiple of WIDTH; then the gradient's sparse rows and columns."""
LINKS = 32
"""Paths that leave each node. A fixed count lets their times be worked out as one vector."""
ALONG, ACROSS, LENGTH, IN_FAST_LAYER = range(4)
"""Rows of a node's paths: mm along the fibre, mm across it in the wall's plane, mm in all, share in the fast layer."""
START, SLOWNESS, FAST_LAYER_SLOWNESS, TURN_COS, TURN_SIN, SHARE, AMPLITUDE, RECOVERY, NOTCH = range(9)
"""Rows of a beat's fields."""
FIELD_COUNT = 9
PHASES = 3
"""Of the action potential: its rise, its fall, and the notch, which runs on the rise's clock."""
BUCKET_MS = 0.25
BUCKETS = 4096
SHORTEST_PLATEAU_MS = 60.0


def conductor_of(fields: Array, starts: Array, neighbours: Array, integrals: Array) -> Conductor:
    """The gradient's pattern is symmetric and sorted, so its columns need only their values."""
    return fields, starts, neighbours, integrals, integrals[np.argsort(neighbours, kind="stable")]


@compiled
def simulate_beats(
    targets: Array,
    paths: Array,
    weights: Array,
    tensors: Array,
    conductor: Conductor,
    fields: Array,
    scalars: Array,
    bins: Array,
    bin_count: int,
) -> tuple[Array, Array, Array]:
    """Return the times as beats × (activation, recovery) × nodes, each node's incoming path, and the binned sources.

    `scalars` are, per beat, the slowness along and across fibres and the pull of activation on recovery.
    `bins` are the first time and the width, for activation and for recovery.
    """
    beats, _, count = fields.shape
    times = np.empty((beats, 2, count), np.float32)
    via = np.empty((beats, count), np.int32)
    binned = np.zeros((beats, PHASES, bin_count, weights.shape[1]), np.float32)
    for beat in range(beats):
        own = fields[beat]
        activation = times[beat, 0]
        recovery = times[beat, 1]
        _arrive(targets, paths, own, scalars[beat, 0], scalars[beat, 1], activation, via[beat])
        for node in range(count):
            coupled = own[RECOVERY, node] + scalars[beat, 2] * activation[node]
            recovery[node] = max(coupled, activation[node] + SHORTEST_PLATEAU_MS)
        scarred = weights
        if own[SHARE].min() < 1:
            scarred = weights.copy()
            add_weights(scarred, conductor, tensors, own[SHARE] - np.float32(1))
        _bin(times[beat], scarred, own[AMPLITUDE], own[NOTCH], bins, binned[beat])
    return times, via, binned


@compiled
def _arrive(targets: Array, paths: Array, own: Array, along: float, across: float, time: Array, via: Array) -> None:
    """Run Dijkstra's method on a bucket queue.

    A node that improves within its bucket is queued again, so it is exact.
    """
    count = len(time)
    heads = np.full(BUCKETS, -1, np.int32)
    queued = np.empty(8 * count, np.int32)
    following = np.empty(8 * count, np.int32)
    waiting_in = np.full(count, -1, np.int32)
    arrivals = np.empty(LINKS, np.float32)
    time[:] = own[START]
    via[:] = -1
    first = time.min()
    entries = 0
    spare = -1
    for node in range(count):
        if time[node] < np.inf:
            bucket = min(int((time[node] - first) / BUCKET_MS), BUCKETS - 1)
            queued[entries] = node
            following[entries] = heads[bucket]
            heads[bucket] = entries
            waiting_in[node] = bucket
            entries += 1
    across2 = across * across
    extra2 = along * along - across * across
    for bucket in range(BUCKETS):
        while heads[bucket] >= 0:
            entry = heads[bucket]
            node = queued[entry]
            heads[bucket] = following[entry]
            following[entry] = spare
            spare = entry
            if waiting_in[node] != bucket:
                continue
            waiting_in[node] = -1
            if heads[bucket] >= 0:
                for offset in range(0, 4 * LINKS, WIDTH):
                    prefetch(paths, 4 * LINKS * queued[heads[bucket]] + offset)
                for offset in range(0, LINKS, WIDTH):
                    prefetch(targets, LINKS * queued[heads[bucket]] + offset)
            now = time[node]
            slowness = own[SLOWNESS, node]
            fast_layer = own[FAST_LAYER_SLOWNESS, node]
            improved = 0
            for offset in range(0, LINKS, WIDTH):
                at = 4 * LINKS * node + offset
                on_fibre = own[TURN_COS, node] * load(paths, at + ALONG * LINKS)
                on_fibre = on_fibre + own[TURN_SIN, node] * load(paths, at + ACROSS * LINKS)
                length = load(paths, at + LENGTH * LINKS)
                share = load(paths, at + IN_FAST_LAYER * LINKS)
                muscle = slowness * sqrt(across2 * length * length + extra2 * on_fibre * on_fibre)
                arrival = now + muscle + share * (minimum(fast_layer * length, muscle) - muscle)
                store(arrivals, offset, arrival)
                improved |= mask_below(arrival, time, targets, LINKS * node + offset) << offset
            while improved:
                link = lowest_bit(improved)
                improved &= improved - 1
                other = targets[node, link]
                time[other] = arrivals[link]
                via[other] = node * LINKS + link
                later = min(int((arrivals[link] - first) / BUCKET_MS), BUCKETS - 1)
                if waiting_in[other] != later:
                    if spare >= 0:
                        entry = spare
                        spare = following[spare]
                    elif entries < len(queued):
                        entry = entries
                        entries = entries + 1
                    else:
                        raise MemoryError("the queue of the shortest-path search is full")
                    queued[entry] = other
                    following[entry] = heads[later]
                    heads[later] = entry
                    waiting_in[other] = later


@compiled
def bin_of(time_ms: float, bins: Array, clock: int, bin_count: int) -> tuple[int, np.float32]:
    """Return the earlier of the two bins around a time, and the later one's share."""
    place = min(max((time_ms - bins[clock, 0]) / bins[clock, 1], 0), bin_count - 1.001)
    return int(place), np.float32(place - int(place))


@compiled
def _bin(times: Array, weights: Array, amplitude: Array, notch: Array, bins: Array, binned: Array) -> None:
    """Share each node's weights between the two bins around its activation, and around its recovery."""
    _, bin_count, leads = binned.shape
    for node in range(len(amplitude)):
        if amplitude[node] == 0:
            continue
        for phase in range(PHASES):
            clock = phase % 2
            height = amplitude[node] if phase < 2 else notch[node]
            early, late_share = bin_of(times[clock, node], bins, clock, bin_count)
            late_part = height * late_share
            start = (phase * bin_count + early) * leads
            for offset in range(0, leads, WIDTH):
                weight = load(weights, node * leads + offset)
                at = start + offset
                store(binned, at, load(binned, at) + (height - late_part) * weight)
                store(binned, at + leads, load(binned, at + leads) + late_part * weight)


@compiled
def fibre_tensors(fibres: Array, sideways: Array, cos: Array, sin: Array, across: Array, extra: Array) -> Array:
    """Return across + extra · f fᵀ, where f is the fibre turned towards `sideways`."""
    tensors = np.empty((len(fibres), 3, 3), np.float32)
    for node in range(len(fibres)):
        for row in range(3):
            scaled = extra[node] * (cos[node] * fibres[node, row] + sin[node] * sideways[node, row])
            for column in range(3):
                tensors[node, row, column] = scaled * (
                    cos[node] * fibres[node, column] + sin[node] * sideways[node, column]
                )
            tensors[node, row, row] += across[node]
    return tensors


@compiled
def add_weights(weights: Array, conductor: Conductor, tensors: Array, scale: Array) -> None:
    """Add, to nodes × leads, the signal of a unit potential in tissue of intracellular conductivity scale · tensor."""
    fields, starts, neighbours, integrals, _ = conductor
    leads = weights.shape[1]
    for node in range(len(scale)):
        if scale[node] == 0:
            continue
        for offset in range(0, leads, WIDTH):
            at = 3 * node * leads + offset
            x, y, z = load(fields, at), load(fields, at + leads), load(fields, at + 2 * leads)
            x, y, z = scale[node] * x, scale[node] * y, scale[node] * z
            cx = tensors[node, 0, 0] * x + tensors[node, 0, 1] * y + tensors[node, 0, 2] * z
            cy = tensors[node, 1, 0] * x + tensors[node, 1, 1] * y + tensors[node, 1, 2] * z
            cz = tensors[node, 2, 0] * x + tensors[node, 2, 1] * y + tensors[node, 2, 2] * z
            for entry in range(starts[node], starts[node + 1]):
                at = neighbours[entry] * leads + offset
                flux = integrals[entry, 0] * cx + integrals[entry, 1] * cy + integrals[entry, 2] * cz
                store(weights, at, load(weights, at) + flux)
