// Kernels that no constant of the time model is chosen on. NAME_0, NAME_1, … are the steps of one
// kernel.
#include "common.cuh"

__global__ void grey_0(unsigned char *grey, const unsigned char *rgb) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

__global__ void threshold_0(unsigned char *out, const unsigned char *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] > 100 ? 255 : 0;
}

__global__ void threshold_1(uint4 *out, const uint4 *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint4 v = in[i];
    for (int k = 0; k < 16; k++) ((unsigned char *)&v)[k] = ((unsigned char *)&v)[k] > 100 ? 255 : 0;
    out[i] = v;
}

__device__ float gelu(float x) { return 0.5f * x * (1 + tanhf(0.79788f * (x + 0.044715f * x * x * x))); }

__global__ void gelu_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    out[i] = 0.5 * x * (1 + tanh(0.79788 * (x + 0.044715 * x * x * x)));
}

__global__ void gelu_1(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = gelu(in[i]);
}

__global__ void gelu_2(float4 *out, const float4 *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 v = in[i];
    out[i] = make_float4(gelu(v.x), gelu(v.y), gelu(v.z), gelu(v.w));
}

__global__ void adam_0(float *weights, float *moments, const float *gradients) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float gradient = gradients[i];
    float first = moments[i] = 0.9f * moments[i] + 0.1f * gradient;
    float second = moments[i + 12000000] = 0.99f * moments[i + 12000000] + 0.01f * gradient * gradient;
    weights[i] -= 0.001f * first / (sqrtf(second) + 1e-8f);
}

__global__ void bias_0(float *out, const float *in, const float *bias) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    out[row * 3072 + col] = in[row * 3072 + col] + bias[col];
}

__global__ void bias_1(float *out, const float *in, const float *bias) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    out[row * 3072 + col] = in[row * 3072 + col] + bias[col];
}

__device__ void pool(float *out, const float *in) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const float *at = in + 2 * y * 6400 + 2 * x;
    out[y * 3200 + x] = fmaxf(fmaxf(at[0], at[1]), fmaxf(at[6400], at[6401]));
}

__global__ void pool_0(float *out, const float *in) { pool(out, in); }
__global__ void pool_1(float *out, const float *in) { pool(out, in); }

template <int WIDTH>
__device__ void to_channels_last(float *out, const float *in) {
    __shared__ float tile[64][WIDTH];
    int t = threadIdx.x;
    for (int k = 0; k < 16; k++) tile[t / 64 + 4 * k][t % 64] = in[(t / 64 + 4 * k) * 307200 + blockIdx.x * 64 + t % 64];
    __syncthreads();
    for (int k = 0; k < 16; k++) out[blockIdx.x * 4096 + k * 256 + t] = tile[t % 64][t / 64 + 4 * k];
}

__global__ void channels_0(float *out, const float *in) { to_channels_last<64>(out, in); }
__global__ void channels_1(float *out, const float *in) { to_channels_last<65>(out, in); }

__global__ void layer_norm_0(float *out, const float *in) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * 384;
    float sum = 0, squares = 0;
    for (int k = 0; k < 384; k++) sum += in[start + k], squares += in[start + k] * in[start + k];
    float mean = sum / 384, scale = rsqrtf(squares / 384 - mean * mean);
    for (int k = 0; k < 384; k++) out[start + k] = (in[start + k] - mean) * scale;
}

__global__ void layer_norm_1(float *out, const float *in) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 384, lane = threadIdx.x % 32;
    float sum = 0, squares = 0;
    for (int k = lane; k < 384; k += 32) sum += in[start + k], squares += in[start + k] * in[start + k];
    float mean = warp_sum(sum) / 384, scale = rsqrtf(warp_sum(squares) / 384 - mean * mean);
    for (int k = lane; k < 384; k += 32) out[start + k] = (in[start + k] - mean) * scale;
}

__global__ void dot_0(float *total, const float *a, const float *b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(total, a[i] * b[i]);
}

__global__ void dot_1(float *total, const float *a, const float *b) {
    __shared__ float parts[16];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    float sum = warp_sum(a[i] * b[i]);
    if (t % 32 == 0) parts[t / 32] = sum;
    __syncthreads();
    if (t < 32) sum = warp_sum(t < 16 ? parts[t] : 0);
    if (t == 0) atomicAdd(total, sum);
}

__global__ void maximum_0(float *out, const float *in) {
    __shared__ float parts[512];
    int t = threadIdx.x;
    parts[t] = in[blockIdx.x * 512 + t];
    __syncthreads();
    for (int distance = blockDim.x / 2; distance > 0; distance /= 2) {
        if (t < distance) parts[t] = fmaxf(parts[t], parts[t + distance]);
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = parts[0];
}

__global__ void maximum_1(float *out, const float *in) {
    __shared__ float parts[16];
    int t = threadIdx.x;
    float most = warp_max(in[blockIdx.x * 512 + t]);
    if (t % 32 == 0) parts[t / 32] = most;
    __syncthreads();
    if (t < 32) most = warp_max(parts[t % 16]);
    if (t == 0) out[blockIdx.x] = most;
}

__global__ void maximum_2(float *out, const float *in) {
    __shared__ float parts[16];
    int t = threadIdx.x;
    float most = -1e30f;
    for (int k = 0; k < 4; k++) most = fmaxf(most, in[(blockIdx.x * 4 + k) * 512 + t]);
    most = warp_max(most);
    if (t % 32 == 0) parts[t / 32] = most;
    __syncthreads();
    if (t < 32) most = warp_max(parts[t % 16]);
    if (t == 0) out[blockIdx.x] = most;
}

// Squared distances between two sets of 3,072 points in 256 dimensions.
__global__ void distances_0(float *out, const float *a, const float *b) {
    int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < 256; k++) {
        float gap = a[row * 256 + k] - b[k * 3072 + col];
        sum += gap * gap;
    }
    out[row * 3072 + col] = sum;
}

template <int SIDE>
__device__ void tiled_distances(float *out, const float *a, const float *b) {
    __shared__ float left[16 * SIDE][16], right[16][16 * SIDE];
    int x = threadIdx.x, y = threadIdx.y;
    int col = blockIdx.x * 16 * SIDE + x, row = blockIdx.y * 16 * SIDE + y;
    float sum[SIDE][SIDE] = {};
    for (int start = 0; start < 256; start += 16) {
        for (int i = 0; i < SIDE; i++) {
            left[y + 16 * i][x] = a[(row + 16 * i) * 256 + start + x];
            right[y][x + 16 * i] = b[(start + y) * 3072 + col + 16 * i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++) {
                    float gap = left[y + 16 * i][k] - right[k][x + 16 * j];
                    sum[i][j] += gap * gap;
                }
        __syncthreads();
    }
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) out[(row + 16 * i) * 3072 + col + 16 * j] = sum[i][j];
}

__global__ void distances_1(float *out, const float *a, const float *b) { tiled_distances<1>(out, a, b); }
__global__ void distances_2(float *out, const float *a, const float *b) { tiled_distances<2>(out, a, b); }
__global__ void distances_3(float *out, const float *a, const float *b) { tiled_distances<4>(out, a, b); }

__global__ void filter_0(float *out, const float *in, const float *taps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 0;
    for (int k = 0; k < 48; k++) out[i] += in[i + k] * taps[k];
}

__global__ void filter_1(float *out, const float *in, const float *taps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 48; k++) sum += in[i + k] * taps[k];
    out[i] = sum;
}

__global__ void prices_0(float *out, const float *spot, const float *strike) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float d = (logf(spot[i] / strike[i]) + 0.065f) / 0.3f;
    out[i] = spot[i] * normcdff(d) - strike[i] * 0.98f * normcdff(d - 0.3f);
}

__global__ void logistic_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i] / 2;
    for (int k = 0; k < 500; k++) x = 3.7f * x * (1 - x);
    out[i] = x;
}

__global__ void hash_0(unsigned *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, x = i;
    for (int k = 0; k < 64; k++) x = (x ^ x >> 15) * 2246822519u + (x << 7 | k);
    out[i] = x;
}

__global__ void rotary_0(float2 *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sine, cosine;
    __sincosf(i / 64 % 2048 * exp2f(i % 64 * -0.2f), &sine, &cosine);
    float2 v = data[i];
    data[i] = make_float2(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
}

__global__ void levels_0(unsigned *counts, const unsigned char *pixels) {
    atomicAdd(&counts[pixels[4 * (blockIdx.x * blockDim.x + threadIdx.x) + 1] / 4], 1);
}

__global__ void levels_1(unsigned *counts, const unsigned char *pixels) {
    __shared__ unsigned own[64];
    int t = threadIdx.x;
    if (t < 64) own[t] = 0;
    __syncthreads();
    atomicAdd(&own[pixels[4 * (blockIdx.x * blockDim.x + t) + 1] / 4], 1);
    __syncthreads();
    if (t < 64) atomicAdd(&counts[t], own[t]);
}

__device__ void scale(float *data) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < 10000000; i += gridDim.x * blockDim.x) data[i] *= 0.5f;
}

__global__ void scale_0(float *data) { scale(data); }
__global__ void scale_1(float *data) { scale(data); }

__global__ void tiny_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] + 1;
}

int main() {
    float *out = floats(), *a = floats(), *b = floats();
    grey_0<<<97200, 256>>>((unsigned char *)out, (unsigned char *)a);
    threshold_0<<<97200, 512>>>((unsigned char *)out, (unsigned char *)a);
    threshold_1<<<6075, 512>>>((uint4 *)out, (uint4 *)a);
    gelu_0<<<196608, 128>>>(out, a);
    gelu_1<<<196608, 128>>>(out, a);
    gelu_2<<<49152, 128>>>((float4 *)out, (float4 *)a);
    adam_0<<<46875, 256>>>(out, a, b);
    bias_0<<<dim3(384, 192), dim3(16, 16)>>>(out, a, b);
    bias_1<<<dim3(192, 384), dim3(16, 16)>>>(out, a, b);
    pool_0<<<dim3(640, 640), dim3(5, 5)>>>(out, a);
    pool_1<<<dim3(100, 400), dim3(32, 8)>>>(out, a);
    channels_0<<<4800, 256>>>(out, a);
    channels_1<<<4800, 256>>>(out, a);
    layer_norm_0<<<256, 256>>>(out, a);
    layer_norm_1<<<8192, 256>>>(out, a);
    dot_0<<<12000, 512>>>(out, a, b);
    dot_1<<<12000, 512>>>(out, a, b);
    maximum_0<<<48000, 512>>>(out, a);
    maximum_1<<<48000, 512>>>(out, a);
    maximum_2<<<12000, 512>>>(out, a);
    distances_0<<<dim3(192, 192), dim3(16, 16)>>>(out, a, b);
    distances_1<<<dim3(192, 192), dim3(16, 16)>>>(out, a, b);
    distances_2<<<dim3(96, 96), dim3(16, 16)>>>(out, a, b);
    distances_3<<<dim3(48, 48), dim3(16, 16)>>>(out, a, b);
    filter_0<<<40000, 256>>>(out, a, b);
    filter_1<<<40000, 256>>>(out, a, b);
    prices_0<<<62500, 256>>>(out, a, b);
    logistic_0<<<16000, 256>>>(out, a);
    hash_0<<<32000, 256>>>((unsigned *)out);
    rotary_0<<<65536, 256>>>((float2 *)out);
    levels_0<<<8100, 1024>>>((unsigned *)out, (unsigned char *)a);
    levels_1<<<8100, 1024>>>((unsigned *)out, (unsigned char *)a);
    scale_0<<<40, 256>>>(out);
    scale_1<<<1056, 256>>>(out);
    tiny_0<<<64, 256>>>(out, a);
    return finish();
}
