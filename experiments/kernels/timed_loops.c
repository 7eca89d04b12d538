/* One of the loops with a clock around it, and the compiler free to do as it likes. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

typedef uint32_t number;
#define KEEP(sum) (void)0
#include "loops.h"

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(void) {
    static number values[N];
    for (long i = 0; i < N; i++) values[i] = i;
    now_ms();

    double start = now_ms();
#if RESULT_KEPT
    volatile number result = LOOP(values, N);
    (void)result;
#else
    /* The classic mistake: nothing uses what is timed. */
    LOOP(values, N);
#endif
    double ms = now_ms() - start;

    /* A right answer from elsewhere proves nothing about the timed call, so only its time can give it away. */
    printf("sum=%u ms=%.6f\n", LOOP(values, N), ms);
    return 0;
}
