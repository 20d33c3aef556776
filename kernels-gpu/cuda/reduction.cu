// Layer norm: a block holds one row in its registers, so the row is read once.

constexpr float EPSILON = 1e-5f;
// The most warps that a block can have, and so the most partial sums.
constexpr int MAX_WARPS = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

// The sum of `values` over all threads of the block.
__device__ __forceinline__ float block_sum(float4 values, float *partials) {
    float sum = (values.x + values.y) + (values.z + values.w);
#pragma unroll
    for (int mask = 1; mask < 32; mask *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, mask);
    // Every lane now holds its warp's sum, so all may store it, and no branch is needed.
    partials[threadIdx.x / 32] = sum;
    __syncthreads();
    constexpr int warps = THREADS / 32;
    sum = partials[threadIdx.x % warps];
#pragma unroll
    for (int mask = 1; mask < warps; mask *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, mask);
    return sum;
}

// `y = (x - mean) / sqrt(variance + EPSILON)` over a row of `4 * VECTORS * THREADS` elements.
extern "C" __global__ void reduction(const float4 *x, float4 *y) {
    __shared__ float partials[2 * MAX_WARPS];
    constexpr size_t stride = THREADS;
    const size_t first = blockIdx.x * (VECTORS * stride) + threadIdx.x;
    constexpr float per_element = 1.0f / (4 * VECTORS * stride);

    float4 row[VECTORS];
    float4 sums = {};
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        row[v] = x[first + v * stride];
        const auto [p, q, r, s] = row[v];
        sums = {sums.x + p, sums.y + q, sums.z + r, sums.w + s};
    }
    const float mean = block_sum(sums, partials) * per_element;

    float4 squares = {};
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        row[v] = {row[v].x - mean, row[v].y - mean, row[v].z - mean, row[v].w - mean};
        const auto [p, q, r, s] = row[v];
        squares = {fmaf(p, p, squares.x), fmaf(q, q, squares.y), fmaf(r, r, squares.z), fmaf(s, s, squares.w)};
    }
    const float variance = block_sum(squares, partials + MAX_WARPS) * per_element;
    const float scale = 1.0f / sqrtf(variance + EPSILON);

#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const auto [p, q, r, s] = row[v];
        y[first + v * stride] = {p * scale, q * scale, r * scale, s * scale};
    }
}
