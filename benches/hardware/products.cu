// Matrix products, from naive to tuned. NAME_0, NAME_1, … are the steps of one kernel.
#include <mma.h>

#include "common.cuh"

constexpr int N = 4096;
constexpr int K = 1024;

__global__ void gemm_0(float *c, const float *a, const float *b) {
    int row = blockIdx.x * 32 + threadIdx.x;
    int col = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < K; k++) sum += a[row * K + k] * b[k * N + col];
    c[row * N + col] = sum;
}

__global__ void gemm_1(float *c, const float *a, const float *b) {
    int col = blockIdx.x * 32 + threadIdx.x;
    int row = blockIdx.y * 32 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < K; k++) sum += a[row * K + k] * b[k * N + col];
    c[row * N + col] = sum;
}

__global__ void gemm_2(float *c, const float *a, const float *b) {
    __shared__ float left[32][32], right[32][32];
    int x = threadIdx.x, y = threadIdx.y;
    int col = blockIdx.x * 32 + x, row = blockIdx.y * 32 + y;
    float sum = 0;
    for (int start = 0; start < K; start += 32) {
        left[y][x] = a[row * K + start + x];
        right[y][x] = b[(start + y) * N + col];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * N + col] = sum;
}

// A block of 16 by 16 threads, each with SIDE by SIDE results that lie 16 apart.
template <int SIDE>
__device__ void squares(float *c, const float *a, const float *b) {
    constexpr int TILE = 16 * SIDE;
    __shared__ float left[TILE][16], right[16][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int col = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum[SIDE][SIDE] = {};
    for (int start = 0; start < K; start += 16) {
        for (int i = 0; i < SIDE; i++) {
            left[y + 16 * i][x] = a[(row + 16 * i) * K + start + x];
            right[y][x + 16 * i] = b[(start + y) * N + col + 16 * i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++) sum[i][j] += left[y + 16 * i][k] * right[k][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) c[(row + 16 * i) * N + col + 16 * j] = sum[i][j];
}

__global__ void gemm_3(float *c, const float *a, const float *b) { squares<2>(c, a, b); }
__global__ void gemm_4(float *c, const float *a, const float *b) { squares<4>(c, a, b); }
__global__ void gemm_5(float *c, const float *a, const float *b) { squares<8>(c, a, b); }

// The same product in tf32. Each of 8 warps has 32 by 64 results.
__global__ void gemm_6(float *c, const float *a, const float *b) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) float left[128][36], right[32][136];
    int t = threadIdx.x, top = t / 64 * 32, side = t / 32 % 2 * 64;
    a += blockIdx.y * 128 * K;
    b += blockIdx.x * 128;
    fragment<accumulator, 16, 16, 8, float> sum[2][4];
    for (auto &row : sum)
        for (auto &part : row) fill_fragment(part, 0.0f);
    for (int start = 0; start < K; start += 32) {
        for (int i = 0; i < 4; i++) {
            *(float4 *)&left[t / 8 + 32 * i][t % 8 * 4] = *(const float4 *)&a[(t / 8 + 32 * i) * K + start + t % 8 * 4];
            *(float4 *)&right[t / 32 + 8 * i][t % 32 * 4] = *(const float4 *)&b[(start + t / 32 + 8 * i) * N + t % 32 * 4];
        }
        __syncthreads();
        for (int k = 0; k < 32; k += 8) {
            fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> of_a[2];
            fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> of_b[4];
            for (int i = 0; i < 2; i++) load_matrix_sync(of_a[i], &left[top + 16 * i][k], 36);
            for (int j = 0; j < 4; j++) load_matrix_sync(of_b[j], &right[k][side + 16 * j], 136);
            for (int i = 0; i < 2; i++)
                for (int j = 0; j < 4; j++) mma_sync(sum[i][j], of_a[i], of_b[j], sum[i][j]);
        }
        __syncthreads();
    }
    c += (blockIdx.y * 128 + top) * N + blockIdx.x * 128 + side;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++) store_matrix_sync(c + 16 * i * N + 16 * j, sum[i][j], N, mem_row_major);
}

__global__ void half_gemm_0(float *c, const half *a, const half *b) {
    using namespace nvcuda::wmma;
    int row = (blockIdx.y * 4 + threadIdx.y) * 16, col = (blockIdx.x * 4 + threadIdx.x / 32) * 16;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.0f);
    for (int k = 0; k < K; k += 16) {
        fragment<matrix_a, 16, 16, 16, half, row_major> of_a;
        fragment<matrix_b, 16, 16, 16, half, row_major> of_b;
        load_matrix_sync(of_a, a + row * K + k, K);
        load_matrix_sync(of_b, b + k * N + col, N);
        mma_sync(sum, of_a, of_b, sum);
    }
    store_matrix_sync(c + row * N + col, sum, N, mem_row_major);
}

__global__ void double_gemm_0(double *c, const double *a, const double *b) {
    int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    double sum = 0;
    for (int k = 0; k < 1024; k++) sum += a[row * 1024 + k] * b[k * 1024 + col];
    c[row * 1024 + col] = sum;
}

__global__ void double_gemm_1(double *c, const double *a, const double *b) {
    __shared__ double left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y;
    int col = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
    double sum = 0;
    for (int start = 0; start < 1024; start += 16) {
        left[y][x] = a[row * 1024 + start + x];
        right[y][x] = b[(start + y) * 1024 + col];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * 1024 + col] = sum;
}

__global__ void gemv_0(float *y, const float *a, const float *x) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 2048; k++) sum += a[row * 2048 + k] * x[k];
    y[row] = sum;
}

__global__ void gemv_1(float *y, const float *a, const float *x) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int k = lane; k < 2048; k += 32) sum += a[row * 2048 + k] * x[k];
    sum = warp_sum(sum);
    if (lane == 0) y[row] = sum;
}

__global__ void accumulate_0(float *c, const float *a, const float *b) {
    int col = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    for (int k = 0; k < 256; k++) c[row * 2048 + col] += a[row * 256 + k] * b[k * 2048 + col];
}

__global__ void accumulate_1(float *c, const float *a, const float *b) {
    int col = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    float sum = c[row * 2048 + col];
    for (int k = 0; k < 256; k++) sum += a[row * 256 + k] * b[k * 2048 + col];
    c[row * 2048 + col] = sum;
}

__global__ void bodies_0(float *force, const float4 *bodies) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[i];
    float sum = 0;
    for (int j = 0; j < 2048; j++) {
        float4 other = bodies[j];
        float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
        float square = x * x + y * y + z * z + 0.01f;
        sum += x * other.w / (square * sqrtf(square));
    }
    force[i] = sum;
}

__global__ void bodies_1(float *force, const float4 *bodies) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[i];
    float sum = 0;
    for (int j = 0; j < 2048; j++) {
        float4 other = bodies[j];
        float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
        float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
        sum += x * other.w * inverse * inverse * inverse;
    }
    force[i] = sum;
}

int main() {
    float *c = floats(), *a = floats(), *b = floats();
    gemm_0<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(c, a, b);
    gemm_1<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(c, a, b);
    gemm_2<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(c, a, b);
    gemm_3<<<dim3(N / 32, N / 32), dim3(16, 16)>>>(c, a, b);
    gemm_4<<<dim3(N / 64, N / 64), dim3(16, 16)>>>(c, a, b);
    gemm_5<<<dim3(N / 128, N / 128), dim3(16, 16)>>>(c, a, b);
    gemm_6<<<dim3(N / 128, N / 128), 256>>>(c, a, b);
    half_gemm_0<<<dim3(N / 64, N / 64), dim3(128, 4)>>>(c, (half *)a, (half *)b);
    double_gemm_0<<<dim3(64, 64), dim3(16, 16)>>>((double *)c, (double *)a, (double *)b);
    double_gemm_1<<<dim3(64, 64), dim3(16, 16)>>>((double *)c, (double *)a, (double *)b);
    gemv_0<<<256, 128>>>(c, a, b);
    gemv_1<<<4096, 256>>>(c, a, b);
    accumulate_0<<<dim3(64, 256), dim3(32, 8)>>>(c, a, b);
    accumulate_1<<<dim3(64, 256), dim3(32, 8)>>>(c, a, b);
    bodies_0<<<1024, 256>>>(c, (float4 *)a);
    bodies_1<<<1024, 256>>>(c, (float4 *)a);
    return finish();
}
