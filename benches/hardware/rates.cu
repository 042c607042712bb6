// Measures the latencies and rates that the time model's table holds, and prints them.
#include <algorithm>

#include "common.cuh"

constexpr int HOPS = 4096;

// One thread follows a chain of pointers. The first `warm` hops fill the caches.
template <bool PAST_L1>
__global__ void chase(void **at, int warm, long long *result) {
    auto next = [](void **at) { return (void **)(PAST_L1 ? __ldcg((size_t *)at) : __ldca((size_t *)at)); };
    for (int k = 0; k < warm; k++) at = next(at);
    long long start = clock64();
#pragma unroll 16
    for (int k = 0; k < HOPS; k++) at = next(at);
    result[1] = (long long)at;
    result[0] = clock64() - start;
}

__global__ void chase_shared(long long *result) {
    __shared__ unsigned chain[32];
    unsigned first = __cvta_generic_to_shared(chain), at = first;
    for (int k = 0; k < 32; k++) chain[k] = first + (k + 1) % 32 * 4;
    long long start = clock64();
#pragma unroll 16
    for (int k = 0; k < HOPS; k++) asm volatile("ld.shared.u32 %0, [%0];" : "+r"(at)::"memory");
    result[1] = at;
    result[0] = clock64() - start;
}

__global__ void link(void **chain, int count, int stride) {
    for (int k = 0; k < count; k++) chain[k * stride] = &chain[(k + 1) % count * stride];
}

__global__ void nothing() {}

// The threads add to `count` places, `stride` words apart. `lanes` neighbours share a place.
template <typename T>
__global__ void add_to(T *places, unsigned count, unsigned stride, unsigned lanes) {
    atomicAdd(&places[(blockIdx.x * blockDim.x + threadIdx.x) / lanes % count * stride], T(1 + threadIdx.x % 3));
}

// Each thread adds to a place that looks random.
__global__ void scatter(unsigned *places, unsigned count) {
    unsigned hash = (blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u;
    atomicAdd(&places[(hash ^ hash >> 15) * 2246822519u / 256 % count], 1);
}

// A warp touches a sector in each of 32 rows that are `stride` words apart.
template <bool WRITES>
__global__ void strided(float *data, unsigned stride, unsigned words, int rounds) {
    unsigned warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    float sum = 0;
    for (int k = 0; k < rounds; k++) {
        unsigned step = (warp * rounds + k) * 8;
        float *at = data + (step / stride * 32 * stride + threadIdx.x % 32 * stride + step % stride) % words;
        if (WRITES) *at = k;
        else sum += __ldcg(at);
    }
    if (sum < 0) *data = sum;
}

// Reads whole lines that stay in L2.
__global__ void stream(float4 *data, unsigned count) {
    float sum = 0;
#pragma unroll 4
    for (int k = 0; k < 16; k++) sum += __ldcg(&data[((blockIdx.x * 16 + k) * 256 + threadIdx.x) & (count - 1)]).x;
    if (sum < 0) data->x = sum;
}

// The least of several runs.
template <typename Launch>
double nanoseconds(Launch launch) {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    float least = 1e30f;
    for (int run = 0; run < 5; run++) {
        float milliseconds;
        cudaEventRecord(start);
        launch();
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&milliseconds, start, end);
        least = std::min(least, milliseconds);
    }
    return least * 1e6;
}

void print_latency(const char *name, const long long *result) {
    long long cycles;
    cudaMemcpy(&cycles, result, sizeof cycles, cudaMemcpyDeviceToHost);
    std::printf("latency of %s: %.0f cycles\n", name, double(cycles) / HOPS);
}

int main() {
    float *data = floats(), *other = floats();
    long long *result;
    cudaMalloc(&result, 16);
    void **chain = (void **)data;
    for (int run = 0; run < 200; run++) stream<<<65536, 256>>>((float4 *)other, 1 << 20);

    chase_shared<<<1, 1>>>(result);
    print_latency("shared memory", result);
    link<<<1, 1>>>(chain, 64, 16);
    chase<false><<<1, 1>>>(chain, 64, result);
    print_latency("L1", result);
    link<<<1, 1>>>(chain, HOPS, 16);
    chase<true><<<1, 1>>>(chain, HOPS, result);
    print_latency("L2", result);
    link<<<1, 1>>>(chain, HOPS, 528);
    cudaMemset(other, 0, sizeof(float) * WORDS);
    chase<true><<<1, 1>>>(chain, 0, result);
    print_latency("DRAM", result);

    constexpr int BLOCKS = 1 << 18;
    for (int threads : {32, 64, 128, 256, 512, 1024})
        std::printf("empty block of %d: %.3f ns\n", threads, nanoseconds([&] { nothing<<<BLOCKS, threads>>>(); }) / BLOCKS);

    constexpr int THREADS = 1 << 22;
    for (unsigned lanes : {1, 32})
        for (unsigned stride : {1, 8, 32, 1056})
            for (unsigned count : {1, 8, 32, 256, 4096}) {
                double of_floats = nanoseconds([&] { add_to<<<THREADS / 256, 256>>>(data, count, stride, lanes); });
                double of_integers = nanoseconds([&] { add_to<<<THREADS / 256, 256>>>((int *)data, count, stride, lanes); });
                std::printf("atomics of a warp on %u places %u apart, %u lanes each: float %.3f ns, int %.3f ns\n", count,
                            stride, lanes, of_floats * 32 / THREADS, of_integers * 32 / THREADS);
            }
    for (unsigned count : {16, 256, 4096, 65536, 1 << 20})
        std::printf("atomics of a warp scattered over %u places: %.3f ns\n", count,
                    nanoseconds([&] { scatter<<<THREADS / 256, 256>>>((unsigned *)data, count); }) * 32 / THREADS);

    for (unsigned words : {1 << 21, WORDS})
        for (unsigned stride : {8, 32, 1024, 1056, 4096}) {
            double read = nanoseconds([&] { strided<false><<<8192, 256>>>(other, stride, words, 4); });
            double written = nanoseconds([&] { strided<true><<<8192, 256>>>(other, stride, words, 4); });
            std::printf("a sector of %u words, rows %u apart: read %.4f ns, written %.4f ns\n", words, stride,
                        read / (1 << 23), written / (1 << 23));
        }
    for (unsigned count : {1 << 18, 1 << 20, 1 << 21, 1 << 22, 1 << 24})
        std::printf("reads of %u MiB: %.0f GB/s\n", count >> 16,
                    16384.0 * 4096 * 16 / nanoseconds([&] { stream<<<16384, 256>>>((float4 *)other, count); }));
    return finish();
}
