// Independent FMA chains, all live across one loop.
//
// In these kernels the constants are macros. The host adds the launch bounds, as it does for Rust.

// Chain `c` of element `i` starts at `x[i + c * CHAIN_STRIDE]`.
constexpr size_t CHAIN_STRIDE = 1024;

// Runs `v = v * a + b` for `trips` steps on each of CHAINS values, and stores their sum. The loop
// takes STEPS of them at a time.
extern "C" __global__ void unroll(const float *x, float *y, float a, float b, unsigned trips) {
    const size_t element = blockIdx.x * THREADS + threadIdx.x;
    float chains[CHAINS];
#pragma unroll
    for (int c = 0; c < CHAINS; ++c) chains[c] = x[element + c * CHAIN_STRIDE];

    // Unrolling this loop would change the pressure under study.
#pragma unroll 1
    for (unsigned trip = 0; trip < trips; trip += STEPS) {
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
#pragma unroll
            for (int c = 0; c < CHAINS; ++c) chains[c] = fmaf(chains[c], a, b);
        }
    }

    float total = 0;
#pragma unroll
    for (int c = 0; c < CHAINS; ++c) total += chains[c];
    y[element] = total;
}
