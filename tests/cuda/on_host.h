// Enough of CUDA C++ to compile the project's kernels for the host. The stand-in runs one block at a time, and its
// threads in turn from barrier to barrier, so `static` serves for shared memory and a plain update for an atomic one.
#pragma once

struct Index {
    unsigned x, y, z;
};

// What the stand-in tells a kernel.
struct Place {
    Index thread, block, block_size, grid_size;
    void* dynamic_shared;
    void (*barrier)();
};

struct Entry {
    void (*call)(void** arguments);
    // Of the parameters, up to a zero.
    const unsigned long* sizes;
};

#ifndef STAND_IN
extern "C" {
Place* place;
}

#define threadIdx (place->thread)
#define blockIdx (place->block)
#define blockDim (place->block_size)
#define gridDim (place->grid_size)
#define __global__
#define __device__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

inline void __syncthreads() { place->barrier(); }
inline void __threadfence() {}
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }

inline int min(int a, int b) { return a < b ? a : b; }
inline float __ldg(const float* address) { return *address; }

inline long long clock64() {
    static long long cycles;
    return cycles += 10000;
}

inline unsigned atomicInc(unsigned* address, unsigned limit) {
    const unsigned old = *address;
    *address = old >= limit ? 0 : old + 1;
    return old;
}

template <auto kernel, class... Parameters>
Entry entry_of(void (*)(Parameters...)) {
    static const unsigned long sizes[] = {sizeof(Parameters)..., 0};
    struct Call {
        Call(Parameters... arguments) { kernel(arguments...); }
    };
    // Braces take the arguments in order.
    return {[](void** arguments) { Call{*static_cast<Parameters*>(*arguments++)...}; }, sizes};
}
#endif
