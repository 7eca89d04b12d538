// The direct method in one launch. A block owns a tile of columns, and slides along z.
//
// It copies each input plane, with the tile's halo, to shared memory. That plane adds to Z_TAPS planes of the output, so
// a thread keeps that many unfinished sums for each of its X_ITEMS columns, and uses every value that it loads for all
// of them. Weights are always added in order, so no parameter changes a bit of the result.

__constant__ const float weights[] = {WEIGHTS};

constexpr int unrolled_rows = UNROLL, tile_width = BLOCK_X * X_ITEMS, threads = BLOCK_X * BLOCK_Y;
constexpr int wide = tile_width + X_TAPS - 1, cells = wide * (BLOCK_Y + Y_TAPS - 1);

// Like `fold`, for any position. Weights may be longer than the axis.
template <Mode MODE, int LENGTH, int TAPS>
__device__ __forceinline__ int fold_far(int at) {
    constexpr int period = MODE == WRAP ? LENGTH : MODE == MIRROR && LENGTH > 1 ? 2 * LENGTH - 2 : 2 * LENGTH;
    if (TAPS >= LENGTH && MODE != NEAREST && MODE != CONSTANT) at = (at % period + period) % period;
    return fold<MODE, LENGTH>(at);
}

__device__ __forceinline__ float extended(const float* __restrict__ input, int z, int y, int x, float cval) {
    if (is_padding<Z_MODE, DEPTH>(z) || is_padding<Y_MODE, HEIGHT>(y) || is_padding<X_MODE, WIDTH>(x)) return cval;
    const float* plane = input + 1LL * fold_far<Z_MODE, DEPTH, Z_TAPS>(z) * HEIGHT * WIDTH;
    return plane[1LL * fold_far<Y_MODE, HEIGHT, Y_TAPS>(y) * WIDTH + fold_far<X_MODE, WIDTH, X_TAPS>(x)];
}

// Adds one row of the plane, which the weights' row `y` lies on, to every unfinished sum.
__device__ __forceinline__ void add_row(Pack<1> (&sums)[Z_TAPS][X_ITEMS], const Pack<4>* row, int y) {
    // Many weights are summed a row at a time, which keeps the rounding errors small.
    constexpr bool in_rows = Z_TAPS * Y_TAPS * X_TAPS > 512;
    Pack<4> window[(X_ITEMS + X_TAPS + 2) / 4];
#pragma unroll
    for (int i = 0; i < (X_ITEMS + X_TAPS + 2) / 4; i++) window[i] = row[i];
#pragma unroll
    for (int z = 0; z < Z_TAPS; z++) {
#pragma unroll
        for (int i = 0; i < X_ITEMS; i++) {
            float sum = in_rows ? 0 : sums[z][i].lane[0];
#pragma unroll
            for (int x = 0; x < X_TAPS; x++) {
                // As in SciPy, a weight of zero keeps a NaN out.
                const float weight = weights[(z * Y_TAPS + y) * X_TAPS + x];
                if (!HAS_ZEROS || weight != 0) sum = fmaf(weight, window[(i + x) / 4].lane[(i + x) % 4], sum);
            }
            sums[z][i].lane[0] = in_rows ? sums[z][i].lane[0] + sum : sum;
        }
    }
}

extern "C" __global__ void __launch_bounds__(threads)
    convolve(const float* __restrict__ input, float* __restrict__ output, float cval) {
    constexpr unsigned across = (WIDTH + tile_width - 1) / tile_width, down = (HEIGHT + BLOCK_Y - 1) / BLOCK_Y;
    extern __shared__ Pack<4> tile[];
    const int left = blockIdx.x % across * tile_width, top = blockIdx.x / across % down * BLOCK_Y;
    const int front = blockIdx.x / across / down * PLANES, back = front + PLANES < DEPTH ? front + PLANES : DEPTH;
    const int x = left + threadIdx.x * X_ITEMS, y = top + threadIdx.y;

    // sums[k] belongs to the output whose weights' plane k lies on the present plane, so the last of them is finished.
    Pack<1> sums[Z_TAPS][X_ITEMS] = {};
#pragma unroll 1
    for (int z = front - (Z_TAPS - 1); z < back; z++) {
        __syncthreads();
#pragma unroll 4
        for (int cell = threadIdx.y * BLOCK_X + threadIdx.x; cell < cells; cell += threads) {
            const int row = cell / wide, column = cell % wide;
            reinterpret_cast<float*>(tile)[row * PITCH + column] =
                extended(input, z + Z_TAPS - 1 - Z_BEFORE, top + row - Y_BEFORE, left + column - X_BEFORE, cval);
        }
        __syncthreads();
#pragma unroll unrolled_rows
        for (int row = 0; row < Y_TAPS; row++)
            add_row(sums, tile + (threadIdx.y + row) * (PITCH / 4) + threadIdx.x * (X_ITEMS / 4), row);

        if (z >= front && y < HEIGHT) {
            float* to = output + (1LL * z * HEIGHT + y) * WIDTH + x;
            store(to, x, sums[Z_TAPS - 1]);
            if (!are_finite(sums[Z_TAPS - 1])) {
#pragma unroll 1
                for (int i = 0; i < X_ITEMS && x + i < WIDTH; i++) {
                    repair(to[i], weights, [=](int k) {
                        const int plane = z + k / (Y_TAPS * X_TAPS) - Z_BEFORE, row = y + k / X_TAPS % Y_TAPS - Y_BEFORE;
                        return weights[k] == 0 ? 0 : extended(input, plane, row, x + i + k % X_TAPS - X_BEFORE, cval);
                    });
                }
            }
        }
#pragma unroll
        for (int k = Z_TAPS - 1; k >= 0; k--) {
#pragma unroll
            for (int i = 0; i < X_ITEMS; i++) sums[k][i] = k > 0 ? sums[k > 0 ? k - 1 : 0][i] : Pack<1>{};
        }
    }
}
