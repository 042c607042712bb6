// Reductions, scans and histograms. NAME_0, NAME_1, … are the steps of one kernel.
#include "common.cuh"

__global__ void total_0(float *total, const float *in) {
    atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void total_1(float *total, const float *in) {
    __shared__ float parts[256];
    int t = threadIdx.x;
    parts[t] = in[blockIdx.x * 256 + t];
    __syncthreads();
    for (int distance = 128; distance > 0; distance /= 2) {
        if (t < distance) parts[t] += parts[t + distance];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, parts[0]);
}

// Thread 0 gets the sum of a block of 256.
__device__ float block_sum(float value) {
    __shared__ float parts[8];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < 32) value = warp_sum(threadIdx.x < 8 ? parts[threadIdx.x] : 0);
    return value;
}

__global__ void total_2(float *total, const float *in) {
    float sum = block_sum(in[blockIdx.x * 256 + threadIdx.x]);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void total_3(float *total, const float *in) {
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += in[(blockIdx.x * 4 + k) * 256 + threadIdx.x];
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void tree_0(float *out, const float *in) {
    __shared__ float parts[256];
    unsigned t = threadIdx.x;
    parts[t] = in[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        if (t % (2 * step) == 0) parts[t] += parts[t + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = parts[0];
}

__global__ void tree_1(float *out, const float *in) {
    __shared__ float parts[256];
    unsigned t = threadIdx.x;
    parts[t] = in[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
        if (t < step) parts[t] += parts[t + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = parts[0];
}

__global__ void tree_2(float *out, const float *in) {
    float sum = block_sum(in[blockIdx.x * 256 + threadIdx.x]);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void tree_3(float *out, const float *in) {
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += in[(blockIdx.x * 4 + k) * 256 + threadIdx.x];
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void softmax_0(float *out, const float *in) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * 1024;
    float most = -1e30f, sum = 0;
    for (int k = 0; k < 1024; k++) most = fmaxf(most, in[start + k]);
    for (int k = 0; k < 1024; k++) sum += expf(in[start + k] - most);
    for (int k = 0; k < 1024; k++) out[start + k] = expf(in[start + k] - most) / sum;
}

__global__ void softmax_1(float *out, const float *in) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 1024, lane = threadIdx.x % 32;
    float most = -1e30f, sum = 0;
    for (int k = lane; k < 1024; k += 32) most = fmaxf(most, in[start + k]);
    most = warp_max(most);
    for (int k = lane; k < 1024; k += 32) sum += expf(in[start + k] - most);
    sum = warp_sum(sum);
    for (int k = lane; k < 1024; k += 32) out[start + k] = expf(in[start + k] - most) / sum;
}

__global__ void softmax_2(float *out, const float *in) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 1024 + threadIdx.x % 32;
    float most = -1e30f, sum = 0, values[32];
    for (int k = 0; k < 32; k++) most = fmaxf(most, values[k] = in[start + 32 * k]);
    most = warp_max(most);
    for (int k = 0; k < 32; k++) sum += values[k] = expf(values[k] - most);
    float scale = 1 / warp_sum(sum);
    for (int k = 0; k < 32; k++) out[start + 32 * k] = values[k] * scale;
}

__global__ void norm_0(float *out, const float *in, const float *weight) {
    __shared__ float parts[1024];
    int t = threadIdx.x;
    float value = in[blockIdx.x * 1024 + t];
    parts[t] = value * value;
    __syncthreads();
    for (int distance = 512; distance > 0; distance /= 2) {
        if (t < distance) parts[t] += parts[t + distance];
        __syncthreads();
    }
    out[blockIdx.x * 1024 + t] = value * rsqrtf(parts[0] / 1024) * weight[t];
}

__global__ void norm_1(float *out, const float *in, const float *weight) {
    __shared__ float parts[32];
    int t = threadIdx.x;
    float value = in[blockIdx.x * 1024 + t];
    float sum = warp_sum(value * value);
    if (t % 32 == 0) parts[t / 32] = sum;
    __syncthreads();
    sum = warp_sum(parts[t % 32]);
    out[blockIdx.x * 1024 + t] = value * rsqrtf(sum / 1024) * weight[t];
}

__global__ void scan_0(float *out, const float *in) {
    __shared__ float sums[2][512];
    int t = threadIdx.x, side = 0;
    sums[0][t] = in[blockIdx.x * 512 + t];
    __syncthreads();
    for (int distance = 1; distance < 512; distance *= 2, side ^= 1) {
        sums[side ^ 1][t] = sums[side][t] + (t >= distance ? sums[side][t - distance] : 0);
        __syncthreads();
    }
    out[blockIdx.x * 512 + t] = sums[side][t];
}

// The low bytes of the made-up floats are spread evenly.
__global__ void histogram_0(unsigned *bins, const unsigned *in) {
    atomicAdd(&bins[in[blockIdx.x * blockDim.x + threadIdx.x] >> 4 & 255], 1);
}

__global__ void histogram_1(unsigned *bins, const unsigned *in) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) atomicAdd(&own[in[(blockIdx.x * 16 + k) * 256 + threadIdx.x] >> 4 & 255], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void columns_0(float *sums, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&sums[i % 1024], in[i]);
}

__global__ void columns_1(float *sums, const float *in) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += in[(blockIdx.y * 32 + k) * 1024 + column];
    atomicAdd(&sums[column], sum);
}

__global__ void few_blocks_0(float *out, const float *in) {
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < 1 << 24; i += gridDim.x * 256) sum += in[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void few_blocks_1(float *out, const float *in) {
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < 1 << 24; i += gridDim.x * 256) sum += in[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

int main() {
    float *out = floats(), *in = floats(), *weight = floats();
    total_0<<<65536, 256>>>(out, in);
    total_1<<<65536, 256>>>(out, in);
    total_2<<<65536, 256>>>(out, in);
    total_3<<<16384, 256>>>(out, in);
    tree_0<<<131072, 256>>>(out, in);
    tree_1<<<131072, 256>>>(out, in);
    tree_2<<<131072, 256>>>(out, in);
    tree_3<<<32768, 256>>>(out, in);
    softmax_0<<<256, 128>>>(out, in);
    softmax_1<<<4096, 256>>>(out, in);
    softmax_2<<<4096, 256>>>(out, in);
    norm_0<<<32768, 1024>>>(out, in, weight);
    norm_1<<<32768, 1024>>>(out, in, weight);
    scan_0<<<65536, 512>>>(out, in);
    histogram_0<<<65536, 256>>>((unsigned *)out, (unsigned *)in);
    histogram_1<<<4096, 256>>>((unsigned *)out, (unsigned *)in);
    columns_0<<<65536, 256>>>(out, in);
    columns_1<<<dim3(4, 512), 256>>>(out, in);
    few_blocks_0<<<32, 256>>>(out, in);
    few_blocks_1<<<1056, 256>>>(out, in);
    return finish();
}
