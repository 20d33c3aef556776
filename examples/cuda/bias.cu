// A tile of a matrix product, with a bias that is loaded long before it is needed. -D LATE loads it afterwards.
extern "C" __global__ void __launch_bounds__(128, 1)
    product(const float *a, const float *b, const float *biases, float *out, int depth) {
    float bias[12][12], sums[12][12] = {};
    a += threadIdx.x, b += threadIdx.x, biases += threadIdx.x, out += threadIdx.x;
#ifndef LATE
#pragma unroll
    for (int i = 0; i < 144; i++) bias[i / 12][i % 12] = biases[i * 128];
#endif
#pragma unroll 1
    for (int k = 0; k < depth; k++, a += 12 * 128, b += 12 * 128) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 144; i++) sums[i / 12][i % 12] += a[i / 12 * 128] * b[i % 12 * 128];
    }
#ifdef LATE
#pragma unroll
    for (int i = 0; i < 144; i++) bias[i / 12][i % 12] = biases[i * 128];
#endif
#pragma unroll
    for (int i = 0; i < 144; i++) out[i * 128] = sums[i / 12][i % 12] + bias[i / 12][i % 12];
}
