// The Aliev-Panfilov model on a GPU. kernels.py says what it computes, and gpu_kernels.py supplies the constants.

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
