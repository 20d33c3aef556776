// An f32 matrix product, staged through shared memory, with a register tile in each thread.

#include <cuda_pipeline_primitives.h>

// Columns of a thread's tile: two groups of four, half a block apart.
constexpr unsigned COLUMNS = 8;
// Threads along a row of the block's tile.
constexpr unsigned THREADS_ACROSS = 16;
static_assert(BLOCK_N == THREADS_ACROSS * COLUMNS);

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
        load4(b_values[depth], row);
        load4(b_values[depth] + 4, row + BLOCK_N / 2);
    }
}

// Adds the products of up to two rows, along the first and back along the second, on the Rust twin's path.
__device__ __forceinline__ void multiply_pair(float (*pair)[COLUMNS], unsigned rows, const float (&a_values)[2][4],
                                              const Quad &b_values) {
    constexpr unsigned PATH[COLUMNS] = {0, 1, 2, 3, 4, 5, 7, 6};
#pragma unroll
    for (unsigned depth = 0; depth < 4; ++depth) {
#pragma unroll
        for (unsigned i = 0; i < rows; ++i) {
#pragma unroll
            for (unsigned along = 0; along < COLUMNS; ++along) {
                const unsigned j = PATH[i == 0 ? along : COLUMNS - 1 - along] ^ (depth % 2);
                pair[i][j] = fmaf(a_values[i][depth], b_values[depth][j], pair[i][j]);
            }
        }
    }
}

// The block's threads start copying `rows` by `columns` floats whose rows are `pitch` apart.
//
// In a deep stage, the two rows of `a` that a warp loads at once lie in the same banks. So if `is_swizzled`,
// odd rows swap each two neighbouring vectors.
template <unsigned rows, unsigned columns, bool is_swizzled>
__device__ __forceinline__ void copy_tile(float *to, const float *from, unsigned pitch) {
    constexpr unsigned per_row = columns / 4;
    constexpr unsigned rows_per_pass = THREADS / per_row;
    const unsigned row = threadIdx.x / per_row, column = 4 * (threadIdx.x % per_row);
    from += row * pitch + column;
#pragma unroll
    for (unsigned skipped = 0; skipped < rows; skipped += rows_per_pass) {
        if (skipped + rows_per_pass <= rows || skipped + row < rows) {
            const unsigned place = is_swizzled ? threadIdx.x ^ (row % 2) : threadIdx.x;
            __pipeline_memcpy_async(to + 4 * place + skipped * columns, from + skipped * pitch, 16);
        }
    }
}

// `c = alpha * a * b` for row-major `a` (m by k) and `b` (k by n). A thread owns ROWS by 8 elements.
// STAGED is the floats of two stages: `2 * BLOCK_K * (BLOCK_M + BLOCK_N)`. If ROLLED is 1, the work on a
// stage stays a loop.
extern "C" __global__ void tile(const float *a, const float *b, float *c, unsigned n, unsigned k, float alpha) {
    __shared__ __align__(16) float staged[STAGED];
    constexpr unsigned threads_down = THREADS / THREADS_ACROSS;
    const unsigned first_row = blockIdx.y * BLOCK_M, first_column = blockIdx.x * BLOCK_N;
    // Neighbouring lanes share their columns, which halves the cost of a 16-byte shared load.
    const unsigned down = threadIdx.x / 32 * 2 + threadIdx.x % 2, across = threadIdx.x % 32 / 2;
    constexpr unsigned stage_floats = STAGED / 2;

    const auto fetch = [&](float *stage, unsigned step) {
        copy_tile<BLOCK_M, BLOCK_K, ROLLED>(stage, a + (first_row * k + step), k);
        copy_tile<BLOCK_K, BLOCK_N, false>(stage + BLOCK_M * BLOCK_K, b + (step * n + first_column), n);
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
            const float *a_quad = a_tile + 4 * (quad ^ (down % 2));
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
        const auto [p, q, r, s, t, u, v, w] = acc[i];
        const unsigned row = first_row + down + i * threads_down;
        float4 *left = reinterpret_cast<float4 *>(c + (row * n + first_column + 4 * across));
        left[0] = {p * alpha, q * alpha, r * alpha, s * alpha};
        left[BLOCK_N / 8] = {t * alpha, u * alpha, v * alpha, w * alpha};
    }
}
