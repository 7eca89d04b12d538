// The separable filter in two launches or in one. The volume crosses the memory bus once for each.
//
// - `along_z`: a thread makes PLANES neighbouring outputs, so it loads each input once for all of them.
// - `within_planes`: a block filters y in the same way, into a tile in shared memory, and x from the tile.
// - `fused` does the work of both. A block slides along z, and filters that in registers for its tile and the halo.
//
// The shape, the weights and the parameters are macros (see engine.rs). A fully unrolled loop over taps therefore has
// its offsets and weights as immediates, and any other loop reads its weights from constant memory. Taps are always
// added in order, so no parameter changes a bit of the result.

__constant__ const float z_weights[] = {Z_WEIGHTS};
__constant__ const float y_weights[] = {Y_WEIGHTS};
__constant__ const float x_weights[] = {X_WEIGHTS};

constexpr int unrolled_taps = UNROLL;

// The value at `at` of an extended axis whose inputs lie STRIDE apart.
template <Mode MODE, int LENGTH, long long STRIDE, int LANES>
__device__ __forceinline__ Pack<LANES> extended(const Pack<LANES>* __restrict__ column, int at, float cval) {
    Pack<LANES> value = column[fold<MODE, LENGTH>(at) * STRIDE];
    if (is_padding<MODE, LENGTH>(at)) {
        for (int l = 0; l < LANES; l++) value.lane[l] = cval;
    }
    return value;
}

// Adds COUNT taps from `first` on. With a count that is known only at run time, the window would spill.
template <int COUNT, int ITEMS, int LANES, int TAPS, class Load>
__device__ __forceinline__ void add_taps(Pack<LANES> (&sums)[ITEMS], Pack<LANES> (&window)[ITEMS],
                                         const float (&weights)[TAPS], int first, Load load) {
    Pack<LANES> parts[ITEMS] = {};
#pragma unroll unrolled_taps
    for (int tap = 0; tap < COUNT; tap++) {
        const int k = first + tap;
        window[ITEMS - 1] = load(k + ITEMS - 1);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
#pragma unroll
            for (int l = 0; l < LANES; l++) parts[i].lane[l] = fmaf(weights[k], window[i].lane[l], parts[i].lane[l]);
            if (i + 1 < ITEMS) window[i] = window[i + 1];
        }
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
#pragma unroll
        for (int l = 0; l < LANES; l++)
            sums[i].lane[l] = first == 0 ? parts[i].lane[l] : sums[i].lane[l] + parts[i].lane[l];
    }
}

// sums[i] = the sum over k of weights[k] * load(i + k), through a window of registers that slides along the inputs.
template <int ITEMS, int LANES, int TAPS, class Load>
__device__ __forceinline__ void convolve(Pack<LANES> (&sums)[ITEMS], const float (&weights)[TAPS], Load load) {
    // A long filter is summed in groups, which keeps its rounding errors small.
    constexpr int group = TAPS <= 65 ? TAPS : 32, rest = TAPS % group;
    Pack<LANES> window[ITEMS];
#pragma unroll
    for (int i = 0; i + 1 < ITEMS; i++) window[i] = load(i);
#pragma unroll 1
    for (int first = 0; first < TAPS - rest; first += group) add_taps<group>(sums, window, weights, first, load);
    if constexpr (rest > 0) add_taps<rest>(sums, window, weights, TAPS - rest, load);
}

// Computes the outputs from `first` on, along an axis whose inputs lie STRIDE apart. Only chunks at an edge fold.
template <Mode MODE, int LENGTH, long long STRIDE, int ITEMS, int LANES, int TAPS>
__device__ __forceinline__ void down_column(Pack<LANES> (&sums)[ITEMS], const float (&weights)[TAPS],
                                            const Pack<LANES>* __restrict__ column, int first, float cval) {
    const int start = first - TAPS / 2;
    if (start >= 0 && start + ITEMS + TAPS - 1 <= LENGTH) {
        const Pack<LANES>* from = column + start * STRIDE;
        convolve(sums, weights, [=](int offset) { return from[offset * STRIDE]; });
        return;
    }
    convolve(sums, weights, [=](int offset) { return extended<MODE, LENGTH, STRIDE>(column, start + offset, cval); });
}

// Repairs the ITEMS outputs of `down_column`, or those within the axis, which were stored APART from each other.
template <Mode MODE, int LENGTH, long long STRIDE, int ITEMS, long long APART, int LANES, int TAPS>
__device__ __forceinline__ void repair_column(Pack<LANES>* stored, const float (&weights)[TAPS],
                                              const Pack<LANES>* column, int first, float cval) {
#pragma unroll 1
    for (int i = 0; i < ITEMS && first + i < LENGTH; i++) {
#pragma unroll
        for (int l = 0; l < LANES; l++) {
            repair(stored[i * APART].lane[l], weights, [=](int k) {
                return extended<MODE, LENGTH, STRIDE>(column, first + i - TAPS / 2 + k, cval).lane[l];
            });
        }
    }
}

#if LAUNCHES == 2
extern "C" __global__ void __launch_bounds__(Z_BLOCK)
    along_z(const Pack<VECTOR>* __restrict__ input, Pack<VECTOR>* __restrict__ output, float cval) {
    constexpr long long columns = 1LL * HEIGHT * WIDTH / VECTOR;
    constexpr unsigned chunks = (DEPTH + PLANES - 1) / PLANES;
    // Neighbouring blocks take neighbouring chunks of the same columns, so the planes that they share are in L2.
    const int first = blockIdx.x % chunks * PLANES;
    const long long column = 1LL * (blockIdx.x / chunks) * Z_BLOCK + threadIdx.x;
    if (column >= columns) return;
    Pack<VECTOR> sums[PLANES];
    down_column<Z_MODE, DEPTH, columns>(sums, z_weights, input + column, first, cval);
    Pack<VECTOR>* to = output + first * columns + column;
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        if (first + i < DEPTH) to[i * columns] = sums[i];
    }
    if (!are_finite(sums)) repair_column<Z_MODE, DEPTH, columns, PLANES, columns>(to, z_weights, input + column, first, cval);
}
#endif

constexpr int z_radius = sizeof(z_weights) / sizeof(float) / 2, y_radius = sizeof(y_weights) / sizeof(float) / 2;
constexpr int x_radius = sizeof(x_weights) / sizeof(float) / 2, threads = BLOCK_X * BLOCK_Y;
constexpr int tile_height = ROWS * BLOCK_Y, wide = TILE_WIDTH + 2 * x_radius;
constexpr unsigned across = (WIDTH + TILE_WIDTH - 1) / TILE_WIDTH, down = (HEIGHT + tile_height - 1) / tile_height;

// Fills the tile, whose first output is in column `left`. `filter(sums, column, row)` filters y for ROWS rows of one
// column, and `mend(stored, column, row)` repairs them.
template <class Filter, class Mend>
__device__ __forceinline__ void along_y(Pack<4>* tile, int left, float cval, Filter filter, Mend mend) {
    const int row = BLOCK_Y == 1 ? 0 : threadIdx.y * ROWS;
    // The trip count is a constant, so the usual single turn compiles to no loop, and no row offsets are hoisted.
#pragma unroll 1
    for (int turn = 0; turn < (wide + BLOCK_X - 1) / BLOCK_X; turn++) {
        const int column = turn * BLOCK_X + threadIdx.x;
        if (column >= wide) break;
        Pack<1> sums[ROWS];
        filter(sums, column, row);
        // As in SciPy, each pass is padded with the constant itself, not with what the earlier ones would make of it.
        const bool is_constant = is_padding<X_MODE, WIDTH>(left - x_radius + column);
        Pack<1>* to = reinterpret_cast<Pack<1>*>(tile) + row * PITCH + column;
#pragma unroll
        for (int i = 0; i < ROWS; i++) to[i * PITCH].lane[0] = is_constant ? cval : sums[i].lane[0];
        if (!is_constant && !are_finite(sums)) mend(to, column, row);
    }
}

// Filters the rows of the tile into one `plane` of the output.
__device__ __forceinline__ void along_x(const Pack<4>* tile, float* plane, int left, int top) {
    constexpr unsigned runs = TILE_WIDTH / X_ITEMS;
#pragma unroll 1
    for (unsigned run = threadIdx.y * BLOCK_X + threadIdx.x; run < runs * tile_height; run += threads) {
        const int row = run / runs, column = run % runs * X_ITEMS, x = left + column;
        if (top + row >= HEIGHT) break;
        const Pack<4>* from = tile + row * (PITCH / 4) + column / 4;
        Pack<1> sums[X_ITEMS];
        // Read whole packs, because single values this far apart would cause bank conflicts in shared memory.
        convolve(sums, x_weights, [=](int offset) {
            const Pack<4> pack = from[offset / 4];
            const int l = offset % 4;
            return Pack<1>{{l == 0 ? pack.lane[0] : l == 1 ? pack.lane[1] : l == 2 ? pack.lane[2] : pack.lane[3]}};
        });
        float* to = plane + 1LL * (top + row) * WIDTH + x;
        store(to, x, sums);
        if (are_finite(sums)) continue;
#pragma unroll 1
        for (int i = 0; i < X_ITEMS && x + i < WIDTH; i++)
            repair(to[i], x_weights, [=](int k) { return reinterpret_cast<const float*>(from)[i + k]; });
    }
}

#if LAUNCHES == 2
extern "C" __global__ void __launch_bounds__(threads)
    within_planes(const Pack<1>* __restrict__ input, float* __restrict__ output, float cval) {
    extern __shared__ Pack<4> tile[];
    const int left = blockIdx.x % across * TILE_WIDTH, top = blockIdx.x / across % down * tile_height;
    const long long plane = 1LL * (blockIdx.x / across / down) * HEIGHT * WIDTH;
    const auto from = [=](int column) { return input + plane + fold<X_MODE, WIDTH>(left - x_radius + column); };
    along_y(
        tile, left, cval,
        [=](Pack<1>(&sums)[ROWS], int column, int row) {
            down_column<Y_MODE, HEIGHT, WIDTH>(sums, y_weights, from(column), top + row, cval);
        },
        [=](Pack<1>* stored, int column, int row) {
            repair_column<Y_MODE, HEIGHT, WIDTH, ROWS, PITCH>(stored, y_weights, from(column), top + row, cval);
        });
    __syncthreads();
    along_x(tile, output + plane, left, top);
}
#else
extern "C" __global__ void __launch_bounds__(threads)
    fused(const Pack<1>* __restrict__ input, float* __restrict__ output, float cval) {
    // A cell is a column along z, in the tile or in its halo. The threads take the cells in turn.
    constexpr int cells = wide * (tile_height + 2 * y_radius), turns = (cells + threads - 1) / threads;
    constexpr long long stride = 1LL * HEIGHT * WIDTH;
    extern __shared__ Pack<4> tile[];
    Pack<1>* const along_z = reinterpret_cast<Pack<1>*>(tile) + tile_height * PITCH;
    const int left = blockIdx.x % across * TILE_WIDTH, top = blockIdx.x / across % down * tile_height;
    const int front = blockIdx.x / across / down * PLANES, back = front + PLANES < DEPTH ? front + PLANES : DEPTH;
    const int thread = threadIdx.y * BLOCK_X + threadIdx.x;

    int offsets[turns];
    Pack<1> next[turns];
    // open[turn][k] is the output k + 1 planes on, with the taps that lie on the planes so far.
    float open[turns][2 * z_radius + 1] = {};
    const auto load = [&](int turn, int z) { return extended<Z_MODE, DEPTH, stride>(input + offsets[turn], z, cval); };
#pragma unroll
    for (int turn = 0; turn < turns; turn++) {
        const int cell = turn * threads + thread, y = top - y_radius + cell / wide, x = left - x_radius + cell % wide;
        offsets[turn] = fold<Y_MODE, HEIGHT>(y) * WIDTH + fold<X_MODE, WIDTH>(x);
        next[turn] = load(turn, front - z_radius);
    }
#pragma unroll 1
    for (int z = front - 2 * z_radius; z < back; z++) {
        Pack<1> sums[turns];
#pragma unroll
        for (int turn = 0; turn < turns; turn++) {
            const float value = next[turn].lane[0];
            // The next plane is on its way while this one is filtered.
            next[turn] = load(turn, z + z_radius + 1);
            sums[turn].lane[0] = fmaf(z_weights[2 * z_radius], value, open[turn][0]);
#pragma unroll
            for (int k = 0; k < 2 * z_radius; k++)
                open[turn][k] = fmaf(z_weights[2 * z_radius - 1 - k], value, open[turn][k + 1]);
        }
        if (z < front) continue;
#pragma unroll
        for (int turn = 0; turn < turns; turn++) {
            const int cell = turn * threads + thread;
            const bool is_constant = is_padding<Y_MODE, HEIGHT>(top - y_radius + cell / wide);
            if (cell < cells) along_z[cell].lane[0] = is_constant ? cval : sums[turn].lane[0];
        }
        if (!are_finite(sums)) {
#pragma unroll 1
            for (int cell = thread; cell < cells; cell += threads) {
                const int y = top - y_radius + cell / wide, x = left - x_radius + cell % wide;
                const Pack<1>* column = input + fold<Y_MODE, HEIGHT>(y) * WIDTH + fold<X_MODE, WIDTH>(x);
                if (!is_padding<Y_MODE, HEIGHT>(y)) repair_column<Z_MODE, DEPTH, stride, 1, 0>(along_z + cell, z_weights, column, z, cval);
            }
        }
        __syncthreads();
        along_y(
            tile, left, cval,
            [=](Pack<1>(&sums)[ROWS], int column, int row) {
                convolve(sums, y_weights, [=](int offset) { return along_z[(row + offset) * wide + column]; });
            },
            [=](Pack<1>* stored, int column, int row) {
#pragma unroll 1
                for (int i = 0; i < ROWS; i++)
                    repair(stored[i * PITCH].lane[0], y_weights, [=](int k) { return along_z[(row + i + k) * wide + column].lane[0]; });
            });
        __syncthreads();
        along_x(tile, output + z * stride, left, top);
    }
}
#endif
