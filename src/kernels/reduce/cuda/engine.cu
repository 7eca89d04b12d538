// A reduction in one launch. Each block strides over tiles of the input and leaves one partial result; the block that
// finishes last combines those in order, so a second run gives the same bits.
//
// A thread sums its few values of a tile as PART, and the tiles as WIDE, so the error of an f32 sum does not grow with
// the length. Integers are summed as unsigned, which wraps. The types and parameters are macros (see engine.rs).

enum Op { SUM, DOT, MIN, MAX };

constexpr int unrolled_tiles = UNROLL;
typedef long long Long;
typedef unsigned long long Count;
constexpr unsigned alignment = VECTOR * sizeof(VALUE) < 16 ? VECTOR * sizeof(VALUE) : 16;

struct alignas(alignment) Pack {
    VALUE lane[VECTOR];
};

template <class T>
__device__ __forceinline__ bool is_negative(T value) { return value < 0; }
__device__ __forceinline__ bool is_negative(float value) { return __float_as_int(value) < 0; }
__device__ __forceinline__ bool is_negative(double value) { return __double_as_longlong(value) < 0; }

// For min and max, a NaN wins, and -0 is less than +0. Using | and & instead of || and && avoids branches.
template <class T>
__device__ __forceinline__ T combine(T a, T b) {
    if (OP == MIN) return ((a < b) | (a != a) | ((a == b) & is_negative(a))) ? a : b;
    if (OP == MAX) return ((a > b) | (a != a) | ((a == b) & is_negative(b))) ? a : b;
    return a + b;
}

template <class T>
__device__ __forceinline__ T term(VALUE a, VALUE b) { return OP == DOT ? T(a) * T(b) : T(a); }

// Every thread of the block gets the result.
__device__ __forceinline__ WIDE combine_in_block(WIDE own) {
    __shared__ WIDE totals[BLOCK];
    totals[threadIdx.x] = own;
    __syncthreads();
#pragma unroll
    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) totals[threadIdx.x] = combine(totals[threadIdx.x], totals[threadIdx.x + half]);
        __syncthreads();
    }
    return totals[0];
}

// There is at least one value. `finished` is 0 before the launch, and again after it. The result goes to `narrow` if
// there is one, and otherwise to `result`.
extern "C" __global__ void __launch_bounds__(BLOCK)
    reduce(const VALUE* __restrict__ a, const VALUE* __restrict__ b, Count length, volatile WIDE* partials,
           unsigned* finished, WIDE* result, NARROW* narrow) {
    const PART neutral = OP == MIN || OP == MAX ? PART(a[0]) : PART(0);
    WIDE total = neutral;

    // Tiles start at the first aligned value. If the two inputs are misaligned differently, there are no tiles.
    constexpr Count tile_values = BLOCK * ITEMS * VECTOR;
    const Count unaligned = (0 - Count(a)) % alignment / sizeof(VALUE), head = unaligned < length ? unaligned : length;
    const Count tiles = OP == DOT && (Count(a) - Count(b)) % alignment != 0 ? 0 : (length - head) / tile_values;
    const Pack* a_packs = reinterpret_cast<const Pack*>(a + head) + threadIdx.x;
    const Pack* b_packs = reinterpret_cast<const Pack*>(b + head) + threadIdx.x;
#pragma unroll unrolled_tiles
    for (Count tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        // All the loads come first, so that they are in flight together.
        Pack from_a[ITEMS], from_b[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            from_a[i] = a_packs[tile * (BLOCK * ITEMS) + i * BLOCK];
            from_b[i] = OP == DOT ? b_packs[tile * (BLOCK * ITEMS) + i * BLOCK] : from_a[i];
        }
        constexpr int chains = ACCUMULATORS < ITEMS * VECTOR ? ACCUMULATORS : ITEMS * VECTOR;
        PART parts[chains];
#pragma unroll
        for (int i = 0; i < ITEMS * VECTOR; i++) {
            const PART next = term<PART>(from_a[i / VECTOR].lane[i % VECTOR], from_b[i / VECTOR].lane[i % VECTOR]);
            parts[i % chains] = i < chains ? next : combine(parts[i % chains], next);
        }
#pragma unroll
        for (int i = 1; i < chains; i++) parts[0] = combine(parts[0], parts[i]);
        total = combine(total, WIDE(parts[0]));
    }
    const Count tiled = tiles * tile_values;
    for (Count rest = Count(blockIdx.x) * BLOCK + threadIdx.x; rest < length - tiled; rest += Count(gridDim.x) * BLOCK) {
        const Count at = rest < head ? rest : rest + tiled;
        total = combine(total, term<WIDE>(a[at], OP == DOT ? b[at] : a[at]));
    }

    total = combine_in_block(total);
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = total;
        // The fence makes the partial result visible to any block that sees the new count.
        __threadfence();
        is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    total = neutral;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK) total = combine(total, WIDE(partials[block]));
    total = combine_in_block(total);
    if (threadIdx.x > 0) return;
    if (narrow) *narrow = total;
    else *result = total;
}
