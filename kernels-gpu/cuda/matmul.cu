// An fp16 matrix product on the tensor cores, with f32 accumulators in each warp's registers.
//
// The matrices move in vectors of eight halves, so rows and columns are counted in those.

#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

// The depth of one stage in shared memory. A step of the main loop takes two.
constexpr unsigned DEPTH = 32;
// A warp's tile is this many of the instruction's 16 rows tall.
constexpr unsigned ROWS = 4;
// A stage keeps `b` in panels whose rows have this many vectors, and so span all the banks once.
constexpr unsigned PANEL = 8;

// A lane's share of a 16 by 16 matrix of halves, two in each word.
using Fragment = uint4;

// What a warp takes from a stage for a depth of 16. Each fragment of `b` serves two columns.
struct Operands {
    Fragment a[ROWS], b[PAIRS];
};

__device__ __forceinline__ Fragment load_fragment(const uint4 *row) {
    Fragment to;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                 : "r"(unsigned(__cvta_generic_to_shared(row))));
    return to;
}

__device__ __forceinline__ Fragment load_transposed(const uint4 *row) {
    Fragment to;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                 : "r"(unsigned(__cvta_generic_to_shared(row))));
    return to;
}

__device__ __forceinline__ void multiply(float (&acc)[ROWS][COLUMNS][4], const Operands &values) {
#pragma unroll
    for (unsigned i = 0; i < ROWS; ++i) {
#pragma unroll
        for (unsigned j = 0; j < COLUMNS; ++j) {
            const Fragment a = values.a[i], pair = values.b[j / 2];
            float *sums = acc[i][j];
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                         " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                         : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(j % 2 ? pair.z : pair.x),
                           "r"(j % 2 ? pair.w : pair.y));
        }
    }
}

// Waits until the oldest stage that is on its way has arrived, and all warps have loaded the one before.
__device__ __forceinline__ void await_stage() {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
}

// Where a vector is stored, so that a matrix's eight rows lie in different banks.
__device__ __forceinline__ unsigned swizzle(unsigned vector) { return vector ^ (vector / 8 % 8); }

// The block's threads start copying `rows` rows that are `pitch` apart. Each becomes `width` vectors long,
// of which at most `filled` are copied.
template <unsigned rows, unsigned width>
__device__ __forceinline__ void copy_tile(uint4 *to, const uint4 *from, unsigned filled, unsigned pitch) {
    const unsigned row = threadIdx.x / width, vector = threadIdx.x % width;
    to += swizzle(threadIdx.x);
    from += row * pitch + vector;
#pragma unroll
    for (unsigned pass = 0; pass < rows * width / THREADS; ++pass) {
        if (filled >= width || vector < filled) {
            __pipeline_memcpy_async(to + pass * THREADS, from + pass * (THREADS / width) * pitch, 16);
        }
    }
}

// `c = alpha * a * b` for row-major `a` (m by k) and `b` (k by n). A warp's tile is COLUMNS of the
// instruction's 8 columns wide, and PAIRS is half of that, rounded up.
extern "C" __global__ void matmul(const uint4 *a, const uint4 *b, half *c, unsigned n, unsigned k, float alpha) {
    extern __shared__ __align__(128) uint4 staged[];
    const unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    constexpr unsigned warps_down = BLOCK_M / 64;
    const unsigned first_row = blockIdx.y * BLOCK_M, first_vector = blockIdx.x * (BLOCK_N / 8);
    const unsigned warp_row = warp % warps_down * 64, warp_vector = warp / warps_down * COLUMNS;
    // A stage holds the panels of `b`, and then `a`.
    constexpr unsigned panels = (BLOCK_N / 8 + PANEL - 1) / PANEL;
    constexpr unsigned a_in_stage = panels * DEPTH * PANEL;
    constexpr unsigned stage_vectors = a_in_stage + BLOCK_M * (DEPTH / 8);

    // Past the end of `k`, it fetches the last stage again, which spares the loop a branch.
    const auto fetch = [&](unsigned stage, unsigned depth) {
        depth = min(depth, k - DEPTH);
        const uint4 *a_tile = a + (first_row * (k / 8) + depth / 8);
        copy_tile<BLOCK_M, DEPTH / 8>(staged + stage + a_in_stage, a_tile, DEPTH / 8, k / 8);
        const uint4 *b_tile = b + (depth * (n / 8) + first_vector);
#pragma unroll
        for (unsigned panel = 0; panel < panels; ++panel) {
            uint4 *to = staged + stage + panel * DEPTH * PANEL;
            copy_tile<DEPTH, PANEL>(to, b_tile + panel * PANEL, BLOCK_N / 8 - panel * PANEL, n / 8);
        }
        __pipeline_commit();
    };
    // Each lane names one row of the four 8 by 8 matrices that make a fragment.
    const auto load = [&](unsigned stage, unsigned half) {
        const unsigned row = lane % 16, side = lane / 16;
        Operands values;
        const uint4 *a_tile = staged + stage + swizzle((warp_row + row) * (DEPTH / 8) + 2 * half + side);
#pragma unroll
        for (unsigned i = 0; i < ROWS; ++i) {
            values.a[i] = load_fragment(a_tile + a_in_stage + 16 * i * (DEPTH / 8));
        }
#pragma unroll
        for (unsigned pair = 0; pair < PAIRS; ++pair) {
            const unsigned vector = warp_vector + 2 * pair + side;
            const uint4 *b_tile = staged + stage + swizzle((vector / PANEL * DEPTH + row) * PANEL + vector % PANEL);
            values.b[pair] = load_transposed(b_tile + 16 * half * PANEL);
        }
        return values;
    };

    float acc[ROWS][COLUMNS][4] = {};
#pragma unroll
    for (unsigned ahead = 0; ahead < STAGES - 1; ++ahead) fetch(ahead * stage_vectors, ahead * DEPTH);
    constexpr unsigned last_stage = (STAGES - 1) * stage_vectors;
    unsigned depth = 0, current = 0, free = last_stage;
    await_stage();
    // Operands are loaded one product ahead, also across the barrier, so the tensor cores never wait for them.
    Operands first_half = load(current, 0);
#pragma unroll 1
    while (depth < k) {
#pragma unroll
        for (unsigned stage = 0; stage < 2; ++stage) {
            const Operands second_half = load(current, 1);
            fetch(free, depth + (STAGES - 1) * DEPTH);
            multiply(acc, first_half);
            await_stage();
            free = current;
            current = current == last_stage ? 0 : current + stage_vectors;
            first_half = load(current, 0);
            multiply(acc, second_half);
            depth += DEPTH;
        }
    }
    __pipeline_wait_prior(0);

    // A lane holds two neighbours in each of two rows that are 8 apart.
    const unsigned top = first_row + warp_row + lane / 4, left = 8 * (first_vector + warp_vector) + 2 * (lane % 4);
#pragma unroll
    for (unsigned i = 0; i < ROWS; ++i) {
#pragma unroll
        for (unsigned half = 0; half < 2; ++half) {
            half2 *row = reinterpret_cast<half2 *>(c + ((top + 16 * i + 8 * half) * n + left));
#pragma unroll
            for (unsigned j = 0; j < COLUMNS; ++j) {
                const float *sums = acc[i][j] + 2 * half;
                row[4 * j] = __floats2half2_rn(sums[0] * alpha, sums[1] * alpha);
            }
        }
    }
}
