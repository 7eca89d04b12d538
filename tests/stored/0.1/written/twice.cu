// The code of cuda.toml.
template <int THREADS> __global__ void twice(float* x) {
    int at = blockIdx.x * THREADS + threadIdx.x;
    if (at < N) x[at] *= 2;
}

__global__ void twice_plainly(float* x) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < N) x[at] += x[at];
}
