// What the programs here share: buffers of made-up data, and a warp's sum.
#pragma once
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int WORDS = 1 << 26;

// WORDS floats from 0.5 to 1.5.
inline float *floats() {
    std::vector<float> host(WORDS);
    unsigned state = 1;
    for (float &value : host) {
        state = state * 1664525u + 1013904223u;
        value = 0.5f + (state >> 8) / 16777216.0f;
    }
    float *device;
    cudaMalloc(&device, sizeof(float) * WORDS);
    cudaMemcpy(device, host.data(), sizeof(float) * WORDS, cudaMemcpyHostToDevice);
    return device;
}

inline int finish() {
    cudaError_t error = cudaDeviceSynchronize();
    if (error == cudaSuccess) error = cudaGetLastError();
    if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}

__device__ inline float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ inline float warp_max(float value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}
