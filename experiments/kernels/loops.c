/* The loops as functions that stay what their names say when they are optimised. */
#include <stdint.h>

#if REAL
/* A compiler may not reorder the additions of real numbers. */
typedef float number;
#define KEEP(sum) (void)0
#else
/* Unsigned, so that it wraps. The empty statement stops the compiler from regrouping the additions. */
typedef uint32_t number;
#define KEEP(sum) __asm__("" : "+r"(sum))
#endif
#include "loops.h"

number plain(const number *values, long n) { return sum_plain(values, n); }
number unrolled(const number *values, long n) { return sum_unrolled(values, n); }
number accumulators(const number *values, long n) { return sum_accumulators(values, n); }

#define LANES 8
typedef number vector __attribute__((vector_size(LANES * sizeof(number)), aligned(sizeof(number)), may_alias));

/* The four accumulators again, each a vector. */
number vectorised(const number *values, long n) {
    const vector *vectors = (const vector *)values;
    vector a = {0}, b = {0}, c = {0}, d = {0};
    long i = 0;
    for (; i + 4 <= n / LANES; i += 4) a += vectors[i], b += vectors[i + 1], c += vectors[i + 2], d += vectors[i + 3];
    vector lanes = (a + b) + (c + d);
    number sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += lanes[lane];
    for (i *= LANES; i < n; i++) sum += values[i];
    return sum;
}
