// The GPU's kernels. reaction_diffusion.py and whole_beat.py say what they compute, and gpu.py supplies the constants.
// Every loop strides over its items, so any number of blocks and threads gives the same result.

typedef long long Index;
typedef unsigned long long Packed;

#define FOR_EACH(item, count) \
    for (Index item = (Index)blockIdx.x * blockDim.x + threadIdx.x; item < (count); item += (Index)gridDim.x * blockDim.x)

// One explicit step of reaction and diffusion. Neighbouring threads take neighbouring members, so reads coalesce.
template <typename Real>
__device__ void substep(Index count, Index width, const Real* now, Real* later, const Index* starts,
                        const unsigned* neighbours, const Real* coupling, const Real* coefficients, double cubic,
                        const Real* changes, double reaction_gain, double flow_gain, Index clamp) {
    FOR_EACH(item, count * width) {
        const Index point = item / width, member = item % width;
        auto potential = [&](Index at) {
            const Real u = now[at * width + member];
            return !clamp ? u : u < Real(LOWEST) ? Real(LOWEST) : u > Real(HIGHEST) ? Real(HIGHEST) : u;
        };
        const Real u = potential(point), *c = coefficients + 3 * point;
        Real inflow = 0, outflow = 0;
        for (Index link = starts[point]; link < starts[point + 1]; ++link) {
            inflow += coupling[link] * potential(neighbours[link]);
            outflow += coupling[link];
        }
        Real next = c[0] + u * (c[1] + u * (c[2] + u * Real(cubic))) + inflow;
        if (changes) next += changes[item] * (Real(reaction_gain) * (u * u - u) + Real(flow_gain) * (inflow - outflow * u));
        later[item] = next;
    }
}

#define SUBSTEP(name, Real)                                                                                         \
    extern "C" __global__ void name(Index count, Index width, const Real* now, Real* later, const Index* starts,    \
                                    const unsigned* neighbours, const Real* coupling, const Real* coefficients,     \
                                    double cubic, const Real* changes, double reaction_gain, double flow_gain,      \
                                    Index clamp) {                                                                  \
        substep(count, width, now, later, starts, neighbours, coupling, coefficients, cubic, changes, reaction_gain, \
                flow_gain, clamp);                                                                                  \
    }
SUBSTEP(substep_float32, float)
SUBSTEP(substep_float64, double)

// A time and the path that gave it, as one integer that sorts like the time, so that one atomic updates both.
__device__ inline Packed packed(float time, int via) {
    const unsigned bits = __float_as_uint(time);
    return (Packed)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | (unsigned)via;
}

__device__ inline float time_of(Packed arrival) {
    const unsigned key = (unsigned)(arrival >> 32);
    return __uint_as_float(key >> 31 ? key & 0x7fffffffu : ~key);
}

// Shortest paths, one member a block. Nodes that improved relax their paths, until none improves.
extern "C" __global__ void arrive(Index members, Index count, const unsigned* targets, const float* paths,
                                  const float* fields, const float* scalars, Packed* all_best, int* all_waiting,
                                  float* times, int* via) {
    __shared__ int again;
    for (Index member = blockIdx.x; member < members; member += gridDim.x) {
        const float* own = fields + member * FIELD_COUNT * count;
        Packed* best = all_best + member * count;
        int* waiting = all_waiting + member * count;
        const float along = scalars[3 * member], across = scalars[3 * member + 1], pull = scalars[3 * member + 2];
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
                const float slowness = own[SLOWNESS * count + node], lining = own[LINING_SLOWNESS * count + node];
                const float turn_cos = own[TURN_COS * count + node], turn_sin = own[TURN_SIN * count + node];
                for (int link = 0; link < LINKS; ++link) {
                    const float* path = paths + 4 * LINKS * node + link;
                    const float on_fibre = turn_cos * path[ALONG * LINKS] + turn_sin * path[ACROSS * LINKS];
                    const float length = path[LENGTH * LINKS];
                    const float muscle = slowness * sqrtf(across2 * length * length + extra2 * on_fibre * on_fibre);
                    const float time = now + muscle + path[LINING * LINKS] * (fminf(lining * length, muscle) - muscle);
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
            times[2 * member * count + node] = time;
            times[(2 * member + 1) * count + node] = fmaxf(coupled, time + (float)SHORTEST_PLATEAU_MS);
            via[member * count + node] = (int)(unsigned)best[node];
        }
    }
}

// Sums are kept in fixed point. Floating-point atomics would round differently from run to run.
extern "C" __global__ void bin_sources(Index members, Index count, Index leads, Index bin_count, const float* weights,
                                       const float* tensors, const float* lead_fields, const unsigned* starts,
                                       const unsigned* neighbours, const float* integrals, const float* fields,
                                       const float* times, const float* bins, double scale, Packed* binned) {
    FOR_EACH(item, members * count * leads) {
        const Index lead = item % leads, node = item / leads % count, member = item / leads / count;
        const float* own = fields + member * FIELD_COUNT * count;
        auto deposit = [&](Index at, float weight) {
            const double whole = scale * weight * own[AMPLITUDE * count + at];
            for (int phase = 0; phase < 2; ++phase) {
                const float since = times[(2 * member + phase) * count + at] - bins[2 * phase];
                const float place = fminf(fmaxf(since / bins[2 * phase + 1], 0.0f), bin_count - 1.001f);
                const Index early = (Index)place;
                Packed* sum = binned + ((2 * member + phase) * bin_count + early) * leads + lead;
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
