// An f32 matrix product, staged through shared memory, with a register tile in each thread.

#include <cuda_pipeline_primitives.h>

// Threads along a row of the block's tile, and rows of them in a warp.
constexpr unsigned THREADS_ACROSS = BLOCK_N / COLUMNS, LANES_DOWN = 32 / THREADS_ACROSS;
// A thread's columns come in groups of four, which lie this far apart.
constexpr unsigned GROUP_PITCH = 4 * THREADS_ACROSS;
// In a deep stage, the rows of `a` that a warp loads at once lie in the same banks, unless they are swizzled.
constexpr unsigned SWIZZLED_ROWS = !ROLLED ? 1 : LANES_DOWN < BLOCK_K / 4 ? LANES_DOWN : BLOCK_K / 4;

__device__ __forceinline__ void load4(float *to, const float *from) {
    const auto [p, q, r, s] = *reinterpret_cast<const float4 *>(from);
    to[0] = p, to[1] = q, to[2] = r, to[3] = s;
}

// A thread's columns of `b`, at four depths.
using Quad = float[4][COLUMNS];

__device__ __forceinline__ void load_quad(Quad &b_values, const float *b_tile, unsigned quad) {
#pragma unroll
    for (unsigned depth = 0; depth < 4; ++depth) {
        const float *row = b_tile + (4 * quad + depth) * BLOCK_N;
#pragma unroll
        for (unsigned group = 0; group < COLUMNS / 4; ++group) {
            load4(b_values[depth] + 4 * group, row + group * GROUP_PITCH);
        }
    }
}

// Adds the products of up to two rows, along the first and back along the second, on the Rust twin's path.
__device__ __forceinline__ void multiply_pair(float (*pair)[COLUMNS], unsigned rows, const float (&a_values)[2][4],
                                              const Quad &b_values) {
#pragma unroll
    for (unsigned depth = 0; depth < 4; ++depth) {
#pragma unroll
        for (unsigned i = 0; i < rows; ++i) {
#pragma unroll
            for (unsigned along = 0; along < COLUMNS; ++along) {
                const unsigned place = i == 0 ? along : COLUMNS - 1 - along;
                const bool is_swapped = (place >= COLUMNS - 2) != (depth % 2 == 1);
                const unsigned j = place ^ is_swapped;
                pair[i][j] = fmaf(a_values[i][depth], b_values[depth][j], pair[i][j]);
            }
        }
    }
}

// The block's threads start copying `rows` by `columns` floats whose rows are `pitch` apart.
// Among so many `swizzled_rows`, each puts its vectors in another order.
template <unsigned rows, unsigned columns, unsigned swizzled_rows>
__device__ __forceinline__ void copy_tile(float *to, const float *from, unsigned pitch) {
    constexpr unsigned per_row = columns / 4;
    constexpr unsigned rows_per_pass = THREADS / per_row;
    const unsigned row = threadIdx.x / per_row, column = 4 * (threadIdx.x % per_row);
    from += row * pitch + column;
#pragma unroll
    for (unsigned skipped = 0; skipped < rows; skipped += rows_per_pass) {
        if (skipped + rows_per_pass <= rows || skipped + row < rows) {
            const unsigned place = threadIdx.x ^ (row % swizzled_rows);
            __pipeline_memcpy_async(to + 4 * place + skipped * columns, from + skipped * pitch, 16);
        }
    }
}

// `c = alpha * a * b` for row-major `a` (m by k) and `b` (k by n). A thread owns ROWS by COLUMNS elements.
// STAGED is the floats of two stages: `2 * BLOCK_K * (BLOCK_M + BLOCK_N)`. If ROLLED is 1, the work on a
// stage stays a loop.
extern "C" __global__ void tile(const float *a, const float *b, float *c, unsigned n, unsigned k, float alpha) {
    __shared__ __align__(16) float staged[STAGED];
    constexpr unsigned threads_down = THREADS / THREADS_ACROSS;
    const unsigned first_row = blockIdx.y * BLOCK_M, first_column = blockIdx.x * BLOCK_N;
    // Neighbouring lanes share their columns, which halves the cost of a 16-byte shared load.
    const unsigned down = threadIdx.x / 32 * LANES_DOWN + threadIdx.x % LANES_DOWN;
    const unsigned across = threadIdx.x % 32 / LANES_DOWN;
    constexpr unsigned stage_floats = STAGED / 2;

    const auto fetch = [&](float *stage, unsigned step) {
        copy_tile<BLOCK_M, BLOCK_K, SWIZZLED_ROWS>(stage, a + (first_row * k + step), k);
        copy_tile<BLOCK_K, BLOCK_N, 1>(stage + BLOCK_M * BLOCK_K, b + (step * n + first_column), n);
        __pipeline_commit();
    };

    float acc[ROWS][COLUMNS] = {};
    fetch(staged, 0);
    unsigned step = 0, current = 0;
#pragma unroll 1
    while (step < k) {
        __pipeline_wait_prior(0);
        __syncthreads();
        step += BLOCK_K;
        if (step < k) fetch(staged + (stage_floats - current), step);
        const float *a_tile = staged + (current + down * BLOCK_K);
        const float *b_tile = staged + (current + BLOCK_M * BLOCK_K + 4 * across);
        // Four steps of k at a time, so that a row of `a` is one 16-byte load with no transpose.
#if ROLLED
#pragma unroll 1
        for (unsigned quad = 0; quad < BLOCK_K / 4; ++quad) {
            Quad b_values;
            load_quad(b_values, b_tile, quad);
            const float *a_quad = a_tile + 4 * (quad ^ (down % SWIZZLED_ROWS));
#pragma unroll
            for (unsigned first = 0; first < ROWS; first += 2) {
                const unsigned rows = first + 1 < ROWS ? 2 : 1;
                float a_values[2][4];
#pragma unroll
                for (unsigned i = 0; i < rows; ++i) load4(a_values[i], a_quad + (first + i) * threads_down * BLOCK_K);
                multiply_pair(acc + first, rows, a_values, b_values);
            }
        }
#else
#pragma unroll
        for (unsigned quad = 0; quad < BLOCK_K / 4; ++quad) {
            Quad b_values;
            load_quad(b_values, b_tile, quad);
#pragma unroll
            for (unsigned i = 0; i < ROWS; ++i) {
                float a_values[4];
                load4(a_values, a_tile + i * threads_down * BLOCK_K + 4 * quad);
#pragma unroll
                for (unsigned depth = 0; depth < 4; ++depth) {
#pragma unroll
                    for (unsigned j = 0; j < COLUMNS; ++j) {
                        acc[i][j] = fmaf(a_values[depth], b_values[depth][j], acc[i][j]);
                    }
                }
            }
        }
#endif
        current = stage_floats - current;
    }

    // Scaling also frees the accumulators from the register order that a 16-byte store demands,
    // so ptxas can place them clear of bank conflicts.
#pragma unroll
    for (unsigned i = 0; i < ROWS; ++i) {
        const unsigned row = first_row + down + i * threads_down;
        float *left = c + (row * n + first_column + 4 * across);
#pragma unroll
        for (unsigned group = 0; group < COLUMNS / 4; ++group) {
            const float *four = acc[i] + 4 * group;
            const float4 scaled = {four[0] * alpha, four[1] * alpha, four[2] * alpha, four[3] * alpha};
            *reinterpret_cast<float4 *>(left + group * GROUP_PITCH) = scaled;
        }
    }
}
