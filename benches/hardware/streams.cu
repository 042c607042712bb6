// Kernels that mostly move data. NAME_0, NAME_1, … are the steps of one kernel.
#include "common.cuh"

constexpr int N = 4096;

__global__ void saxpy_0(float *y, const float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += 2 * x[i];
}

__global__ void saxpy_1(float4 *y, const float4 *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 a = x[i], b = y[i];
    y[i] = make_float4(b.x + 2 * a.x, b.y + 2 * a.y, b.z + 2 * a.z, b.w + 2 * a.w);
}

__global__ void relu_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = fmaxf(in[i], 0);
}

__global__ void relu_1(float4 *out, const float4 *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 v = in[i];
    out[i] = make_float4(fmaxf(v.x, 0), fmaxf(v.y, 0), fmaxf(v.z, 0), fmaxf(v.w, 0));
}

__global__ void invert_0(unsigned char *out, const unsigned char *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = ~in[i];
}

__global__ void invert_1(uint4 *out, const uint4 *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint4 v = in[i];
    out[i] = make_uint4(~v.x, ~v.y, ~v.z, ~v.w);
}

__global__ void halves_0(half *out, const half *a, const half *b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = __hadd(a[i], b[i]);
}

__global__ void halves_1(uint4 *out, const uint4 *a, const uint4 *b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint4 x = a[i], y = b[i];
    for (int k = 0; k < 4; k++) ((half2 *)&x)[k] = __hadd2(((half2 *)&x)[k], ((half2 *)&y)[k]);
    out[i] = x;
}

__global__ void transpose_0(float *out, const float *in) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int k = 0; k < 32; k += 8) out[x * N + y + k] = in[(y + k) * N + x];
}

template <int WIDTH>
__device__ void through_tile(float *out, const float *in) {
    __shared__ float tile[32][WIDTH];
    int x = threadIdx.x, y = threadIdx.y;
    for (int k = 0; k < 32; k += 8) tile[y + k][x] = in[(blockIdx.y * 32 + y + k) * N + blockIdx.x * 32 + x];
    __syncthreads();
    for (int k = 0; k < 32; k += 8) out[(blockIdx.x * 32 + y + k) * N + blockIdx.y * 32 + x] = tile[x][y + k];
}

__global__ void transpose_1(float *out, const float *in) { through_tile<32>(out, in); }
__global__ void transpose_2(float *out, const float *in) { through_tile<33>(out, in); }

__global__ void stencil_0(float *out, const float *in) {
    int y = blockIdx.x * blockDim.x + threadIdx.x + 1, x = blockIdx.y * blockDim.y + threadIdx.y + 1;
    const float *at = in + y * (N + 2) + x;
    out[y * (N + 2) + x] = 0.2f * (at[0] + at[-1] + at[1] + at[-N - 2] + at[N + 2]);
}

__global__ void stencil_1(float *out, const float *in) {
    int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    const float *at = in + y * (N + 2) + x;
    out[y * (N + 2) + x] = 0.2f * (at[0] + at[-1] + at[1] + at[-N - 2] + at[N + 2]);
}

__global__ void heat_0(float *out, const float *in) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y, z = blockIdx.z * 2 + threadIdx.z;
    if (x == 0 || y == 0 || z == 0 || x == 255 || y == 255 || z == 255) return;
    int i = (z * 256 + y) * 256 + x;
    out[i] = in[i - 1] + in[i + 1] + in[i - 256] + in[i + 256] + in[i - 65536] + in[i + 65536] - 6 * in[i];
}

__device__ void blur(float *out, const float *in) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= 4000 || y >= 4000) return;
    float sum = 0;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++) sum += in[(y + j) * N + x + i];
    out[y * N + x] = sum * 0.111f;
}

__global__ void blur_0(float *out, const float *in) { blur(out, in); }
__global__ void blur_1(float *out, const float *in) { blur(out, in); }

__global__ void convolve_0(float *out, const float *in, const float *weights) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
    float sum = 0;
    for (int j = 0; j < 9; j++)
        for (int i = 0; i < 9; i++) sum += in[(y + j) * (N + 8) + x + i] * weights[j * 9 + i];
    out[y * N + x] = sum;
}

__global__ void convolve_1(float *out, const float *in, const float *weights) {
    __shared__ float tile[16][40], own[81];
    int t = threadIdx.y * 32 + threadIdx.x;
    for (int k = t; k < 640; k += 256)
        tile[k / 40][k % 40] = in[(blockIdx.y * 8 + k / 40) * (N + 8) + blockIdx.x * 32 + k % 40];
    if (t < 81) own[t] = weights[t];
    __syncthreads();
    float sum = 0;
    for (int j = 0; j < 9; j++)
        for (int i = 0; i < 9; i++) sum += tile[threadIdx.y + j][threadIdx.x + i] * own[j * 9 + i];
    out[(blockIdx.y * 8 + threadIdx.y) * N + blockIdx.x * 32 + threadIdx.x] = sum;
}

struct Particle {
    float x, y, z, vx, vy, vz, mass, charge;
};

__global__ void drift_0(Particle *particles) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    particles[i].x += particles[i].vx * 0.01f;
}

__global__ void drift_1(float *x, const float *vx) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] += vx[i] * 0.01f;
}

__constant__ float constant_gains[256];
__device__ float global_gains[256];

__global__ void gain_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] * constant_gains[threadIdx.x];
}

__global__ void gain_1(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] * global_gains[threadIdx.x];
}

__global__ void wave_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = in[i], sum = 0;
    for (int k = 1; k <= 16; k++) sum += sin(0.1 * k * value);
    out[i] = sum;
}

__global__ void wave_1(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = in[i], sum = 0;
    for (int k = 1; k <= 16; k++) sum += sinf(0.1f * k * value);
    out[i] = sum;
}

__global__ void wave_2(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = in[i], sum = 0;
    for (int k = 1; k <= 16; k++) sum += __sinf(0.1f * k * value);
    out[i] = sum;
}

__device__ void crop(float *out, const float *in, int width, int height, int channels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int x = i % width, y = i / width % height, channel = i / width / height % channels;
    out[i] = in[(channel * 256 + y) * 256 + x];
}

__global__ void crop_0(float *out, const float *in, int width, int height, int channels) {
    crop(out, in, width, height, channels);
}

__global__ void crop_1(float *out, const float *in) { crop(out, in, 224, 224, 512); }

__global__ void window_0(float *out, const float *in) {
    __shared__ float window[40 * 256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    window[t] = in[i];
    __syncthreads();
    out[i] = window[t] + window[(t + 1) % 256];
}

__global__ void window_1(float *out, const float *in) {
    __shared__ float window[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    window[t] = in[i];
    __syncthreads();
    out[i] = window[t] + window[(t + 1) % 256];
}

__global__ void stack_0(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float values[32];
#pragma unroll 1
    for (int k = 0; k < 32; k++) values[k] = in[k * (1 << 20) + i];
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < 32; k++) sum += values[k] * values[31 - k];
    out[i] = sum;
}

__global__ void stack_1(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float values[32];
    for (int k = 0; k < 32; k++) values[k] = in[k * (1 << 20) + i];
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += values[k] * values[31 - k];
    out[i] = sum;
}

int main() {
    float *out = floats(), *in = floats(), *other = floats();
    saxpy_0<<<131072, 256>>>(out, in);
    saxpy_1<<<32768, 256>>>((float4 *)out, (float4 *)in);
    relu_0<<<131072, 256>>>(out, in);
    relu_1<<<32768, 256>>>((float4 *)out, (float4 *)in);
    invert_0<<<262144, 256>>>((unsigned char *)out, (unsigned char *)in);
    invert_1<<<16384, 256>>>((uint4 *)out, (uint4 *)in);
    halves_0<<<131072, 256>>>((half *)out, (half *)in, (half *)other);
    halves_1<<<16384, 256>>>((uint4 *)out, (uint4 *)in, (uint4 *)other);
    transpose_0<<<dim3(N / 32, N / 32), dim3(32, 8)>>>(out, in);
    transpose_1<<<dim3(N / 32, N / 32), dim3(32, 8)>>>(out, in);
    transpose_2<<<dim3(N / 32, N / 32), dim3(32, 8)>>>(out, in);
    stencil_0<<<dim3(N / 32, N / 8), dim3(32, 8)>>>(out, in);
    stencil_1<<<dim3(N / 32, N / 8), dim3(32, 8)>>>(out, in);
    heat_0<<<dim3(8, 64, 128), dim3(32, 4, 2)>>>(out, in);
    blur_0<<<dim3(1000, 1000), dim3(4, 4)>>>(out, in);
    blur_1<<<dim3(125, 500), dim3(32, 8)>>>(out, in);
    convolve_0<<<dim3(N / 32, N / 8), dim3(32, 8)>>>(out, in, other);
    convolve_1<<<dim3(N / 32, N / 8), dim3(32, 8)>>>(out, in, other);
    drift_0<<<32768, 256>>>((Particle *)out);
    drift_1<<<32768, 256>>>(out, in);
    gain_0<<<65536, 256>>>(out, in);
    gain_1<<<65536, 256>>>(out, in);
    wave_0<<<32768, 256>>>(out, in);
    wave_1<<<32768, 256>>>(out, in);
    wave_2<<<32768, 256>>>(out, in);
    crop_0<<<100352, 256>>>(out, in, 224, 224, 512);
    crop_1<<<100352, 256>>>(out, in);
    window_0<<<131072, 256>>>(out, in);
    window_1<<<131072, 256>>>(out, in);
    stack_0<<<4096, 256>>>(out, in);
    stack_1<<<4096, 256>>>(out, in);
    return finish();
}
