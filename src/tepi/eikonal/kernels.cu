// The eikonal model on a GPU. kernels.py says what it computes, and gpu_kernels.py supplies the constants.

typedef unsigned long long Packed;

// A time and the path that gave it, as one integer that sorts like the time, so that one atomic updates both.
__device__ inline Packed packed(float time, int via) {
    const unsigned bits = __float_as_uint(time);
    return (Packed)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | (unsigned)via;
}

__device__ inline float time_of(Packed arrival) {
    const unsigned key = (unsigned)(arrival >> 32);
    return __uint_as_float(key >> 31 ? key & 0x7fffffffu : ~key);
}

// Shortest paths, one beat a block. Nodes that improved relax their paths, until none improves.
extern "C" __global__ void arrive(Index beats, Index count, const unsigned* targets, const float* paths,
                                  const float* fields, const float* scalars, Packed* all_best, int* all_waiting,
                                  float* times, int* via) {
    __shared__ int again;
    for (Index beat = blockIdx.x; beat < beats; beat += gridDim.x) {
        const float* own = fields + beat * FIELD_COUNT * count;
        Packed* best = all_best + beat * count;
        int* waiting = all_waiting + beat * count;
        const float along = scalars[3 * beat], across = scalars[3 * beat + 1], pull = scalars[3 * beat + 2];
        const float across2 = across * across, extra2 = along * along - across2;
        for (Index node = threadIdx.x; node < count; node += blockDim.x) {
            best[node] = packed(own[START * count + node], -1);
            waiting[node] = own[START * count + node] < 1e30f;
        }
        do {
            __syncthreads();
            if (threadIdx.x == 0) again = 0;
            __syncthreads();
            for (Index node = threadIdx.x; node < count; node += blockDim.x) {
                if (!((volatile int*)waiting)[node]) continue;
                atomicExch(waiting + node, 0);
                __threadfence_block();
                const float now = time_of(((volatile Packed*)best)[node]);
                const float slowness = own[SLOWNESS * count + node], fast_layer = own[FAST_LAYER_SLOWNESS * count + node];
                const float turn_cos = own[TURN_COS * count + node], turn_sin = own[TURN_SIN * count + node];
                for (int link = 0; link < LINKS; ++link) {
                    const float* path = paths + 4 * LINKS * node + link;
                    const float on_fibre = turn_cos * path[ALONG * LINKS] + turn_sin * path[ACROSS * LINKS];
                    const float length = path[LENGTH * LINKS];
                    const float muscle = slowness * sqrtf(across2 * length * length + extra2 * on_fibre * on_fibre);
                    const float time = now + muscle + path[IN_FAST_LAYER * LINKS] * (fminf(fast_layer * length, muscle) - muscle);
                    const Index other = targets[LINKS * node + link];
                    const Packed arrival = packed(time, (int)(LINKS * node + link));
                    if (other == node || arrival >= ((volatile Packed*)best)[other]) continue;
                    atomicMin(best + other, arrival);
                    __threadfence_block();
                    atomicExch(waiting + other, 1);
                    again = 1;
                }
            }
            __syncthreads();
        } while (again);
        for (Index node = threadIdx.x; node < count; node += blockDim.x) {
            const float time = time_of(best[node]), coupled = own[RECOVERY * count + node] + pull * time;
            times[2 * beat * count + node] = time;
            times[(2 * beat + 1) * count + node] = fmaxf(coupled, time + (float)SHORTEST_PLATEAU_MS);
            via[beat * count + node] = (int)(unsigned)best[node];
        }
    }
}

// Sums are kept in fixed point. Floating-point atomics would round differently from run to run.
extern "C" __global__ void bin_sources(Index beats, Index count, Index leads, Index bin_count, const float* weights,
                                       const float* tensors, const float* lead_fields, const unsigned* starts,
                                       const unsigned* neighbours, const float* integrals, const float* fields,
                                       const float* times, const float* bins, double scale, Packed* binned) {
    FOR_EACH(item, beats * count * leads) {
        const Index lead = item % leads, node = item / leads % count, beat = item / leads / count;
        const float* own = fields + beat * FIELD_COUNT * count;
        auto deposit = [&](Index at, float weight) {
            for (int phase = 0; phase < PHASES; ++phase) {
                const int clock = phase % 2;
                const double whole = scale * weight * own[(phase < 2 ? AMPLITUDE : NOTCH) * count + at];
                const float since = times[(2 * beat + clock) * count + at] - bins[2 * clock];
                const float place = fminf(fmaxf(since / bins[2 * clock + 1], 0.0f), bin_count - 1.001f);
                const Index early = (Index)place;
                Packed* sum = binned + ((PHASES * beat + phase) * bin_count + early) * leads + lead;
                atomicAdd(sum, (Packed)(Index)(whole * (1 - (place - early))));
                atomicAdd(sum + leads, (Packed)(Index)(whole * (place - early)));
            }
        };
        deposit(node, weights[node * leads + lead]);
        const float change = own[SHARE * count + node] - 1;
        if (change == 0) continue;
        float current[3] = {0, 0, 0};
        for (int row = 0; row < 3; ++row)
            for (int column = 0; column < 3; ++column)
                current[row] += change * tensors[9 * node + 3 * row + column] * lead_fields[(3 * node + column) * leads + lead];
        for (Index entry = starts[node]; entry < starts[node + 1]; ++entry) {
            const float* integral = integrals + 3 * entry;
            deposit(neighbours[entry], integral[0] * current[0] + integral[1] * current[1] + integral[2] * current[2]);
        }
    }
}

extern "C" __global__ void gather_weights(Index count, Index columns, Index leads, const float* currents,
                                          const unsigned* starts, const unsigned* neighbours, const float* by_column,
                                          const float* scales, float* weights) {
    FOR_EACH(item, count * columns * leads) {
        const Index lead = item % leads, column = item / leads % columns, node = item / leads / columns;
        float total = 0;
        for (Index entry = starts[node]; entry < starts[node + 1]; ++entry) {
            const Index donor = neighbours[entry];
            const float *integral = by_column + 3 * entry, *current = currents + 3 * donor * leads + lead;
            const float flux = integral[0] * current[0] + integral[1] * current[leads] + integral[2] * current[2 * leads];
            total += scales[donor * columns + column] * flux;
        }
        weights[item] = total;
    }
}
