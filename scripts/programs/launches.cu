// Launches a kernel that spills 10,000 times, to show what `tilespill run` itself costs.
//
//     launches 0     tune this: the kernel ends when its work does, so a variant wins
//     launches 50    time this: every launch lasts 50 µs, whichever build it is
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

constexpr int LAUNCHES = 10000, BLOCKS = 64, THREADS = 256, LIVE = 64, ROUNDS = 4;

__device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Eight blocks of 256 leave a thread 32 registers.
extern "C" __global__ void __launch_bounds__(THREADS, 8) stir(uint32_t* words, int rounds, uint64_t least_ns) {
    uint64_t began = nanoseconds();
    uint32_t* word = words + blockIdx.x * THREADS + threadIdx.x;
    uint32_t values[LIVE];
    for (int i = 0; i < LIVE; i++) values[i] = *word + threadIdx.x * i;
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LIVE; i++) values[i] = values[i] * values[(i + 7) % LIVE] + 1;
    }
    uint32_t folded = 0;
    for (int i = 0; i < LIVE; i++) folded = folded * 31 + values[i];
    *word += folded;
    while (nanoseconds() - began < least_ns) {}
}

int main(int count, char** arguments) {
    uint64_t least_ns = count > 1 ? 1000 * atoi(arguments[1]) : 0;
    uint32_t *words, last;
    cudaMalloc(&words, BLOCKS * THREADS * sizeof last);
    cudaMemset(words, 1, BLOCKS * THREADS * sizeof last);

    auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < LAUNCHES; i++) stir<<<BLOCKS, THREADS>>>(words, ROUNDS, least_ns);
    cudaMemcpy(&last, words + BLOCKS * THREADS - 1, sizeof last, cudaMemcpyDeviceToHost);
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - began;

    printf("checksum %x\nmilliseconds %f\n", last, taken.count());
    return cudaGetLastError();
}
