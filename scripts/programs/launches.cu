// Launches a kernel that spills, to show what `tilespill run` adds to a launch.
//
//     launches 4 100       tune this: the kernel makes four rounds, so a variant wins
//     launches 0 200000    time this: the kernel ends at once, so only the launches count
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

constexpr int BLOCKS = 64, THREADS = 256, LIVE = 64;

// Eight blocks of 256 leave a thread 32 registers.
extern "C" __global__ void __launch_bounds__(THREADS, 8) stir(uint32_t* words, int rounds) {
    if (rounds == 0) return;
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
}

int main(int count, char** arguments) {
    if (count != 3) return 2;
    int rounds = atoi(arguments[1]), launches = atoi(arguments[2]);
    uint32_t *words, last;
    cudaMalloc(&words, BLOCKS * THREADS * sizeof last);
    cudaMemset(words, 1, BLOCKS * THREADS * sizeof last);
    // The first launch loads the module.
    stir<<<BLOCKS, THREADS>>>(words, rounds);
    cudaDeviceSynchronize();

    auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++) stir<<<BLOCKS, THREADS>>>(words, rounds);
    cudaMemcpy(&last, words + BLOCKS * THREADS - 1, sizeof last, cudaMemcpyDeviceToHost);
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - began;

    printf("checksum %x\nmilliseconds %f\n", last, taken.count());
    return cudaGetLastError();
}
