// The `unroll` motif in CUDA C++. It has the motif's signature, so TileSpill checks and times it.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
unroll(const float *x, float *y, float a, float b, unsigned trips) {
    const size_t element = blockIdx.x * THREADS + threadIdx.x;
    float chains[CHAINS];
#pragma unroll
    for (int c = 0; c < CHAINS; ++c) chains[c] = x[element + c * 1024];
#pragma unroll 1
    for (unsigned trip = 0; trip < trips; ++trip) {
#pragma unroll
        for (int c = 0; c < CHAINS; ++c) chains[c] = fmaf(chains[c], a, b);
    }
    float total = 0;
#pragma unroll
    for (int c = 0; c < CHAINS; ++c) total += chains[c];
    y[element] = total;
}
