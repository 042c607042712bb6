// The same product from tiles in shared memory, on another grid.

// ptx-lsp: block=32x32 grid=32x32 n=1024
__global__ void gemm(const float* A, const float* B, float* C, int n) {
    __shared__ float a[32][32], b[32][32];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * 32 + y;
    int column = blockIdx.x * 32 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        a[y][x] = A[row * n + start + x];
        b[y][x] = B[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 32; k++)
            sum += a[y][k] * b[k][x];
        __syncthreads();
    }
    C[row * n + column] = sum;
}
