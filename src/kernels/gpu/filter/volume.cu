// What the filters share. The shape is in the macros DEPTH, HEIGHT and WIDTH.

enum Mode { REFLECT, MIRROR, NEAREST, WRAP, CONSTANT };

template <int LANES>
struct alignas(4 * LANES) Pack {
    float lane[LANES];
};

// Maps position `at` of the extended axis to an index of the input. One fold is enough for every tap. Positions further
// out feed only outputs that are never stored.
template <Mode MODE, int LENGTH>
__device__ __forceinline__ int fold(int at) {
    if (MODE == REFLECT) at = at < 0 ? -1 - at : at >= LENGTH ? 2 * LENGTH - 1 - at : at;
    if (MODE == MIRROR) at = at < 0 ? -at : at >= LENGTH ? 2 * LENGTH - 2 - at : at;
    if (MODE == WRAP) at = at < 0 ? at + LENGTH : at >= LENGTH ? at - LENGTH : at;
    return at < 0 ? 0 : at >= LENGTH ? LENGTH - 1 : at;
}

template <Mode MODE, int LENGTH>
__device__ __forceinline__ bool is_padding(int at) {
    return MODE == CONSTANT && (at < 0 || at >= LENGTH);
}

// Zero times a finite number is zero, and zero times an infinity or a NaN is NaN.
template <int ITEMS, int LANES>
__device__ __forceinline__ bool are_finite(const Pack<LANES> (&sums)[ITEMS]) {
    float zero = 0;
#pragma unroll
    for (int i = 0; i < ITEMS * LANES; i++) zero = fmaf(0, sums[i / LANES].lane[i % LANES], zero);
    return zero == 0;
}

// Recomputes a stored `result` in double if it is not finite, because only a partial sum may have overflowed. This runs
// after the store, so that the rare case needs no registers while the sums occupy them.
template <int TAPS, class Load>
__device__ __forceinline__ void repair(float& result, const float (&weights)[TAPS], Load load) {
    constexpr double largest = 3.4028234663852886e38;
    if (result * 0 == 0) return;
    double sum = 0;
#pragma unroll 1
    for (int k = 0; k < TAPS && sum == sum; k++) sum += double(weights[k]) * load(k);
    // The weights are rounded, which can take a mean of the largest numbers just past them.
    const double size = sum < 0 ? -sum : sum;
    result = size > largest && size <= largest * (1 + 2e-6) ? (sum < 0 ? -largest : largest) : sum;
}

// Stores those of `sums` that lie within the row. They start at column `x`, which is a multiple of 4.
template <int ITEMS>
__device__ __forceinline__ void store(float* to, int x, const Pack<1> (&sums)[ITEMS]) {
    constexpr int stored = WIDTH % 4 == 0 ? 4 : 1;
#pragma unroll
    for (int i = 0; i < ITEMS; i += stored) {
        Pack<stored> pack;
#pragma unroll
        for (int l = 0; l < stored; l++) pack.lane[l] = sums[i + l].lane[0];
        if (x + i < WIDTH) *reinterpret_cast<Pack<stored>*>(to + i) = pack;
    }
}
