/* Sums N numbers a BLOCK at a time, and prints the sum and the time that it took: sum N BLOCK */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef _WIN32
#include <windows.h>
#endif

static double sum_block(const double *values, long count) {
    double partial[ACCUMULATORS] = {0}, total = 0;
    long i = 0;
    for (; i + UNROLL <= count; i += UNROLL)
        for (int step = 0; step < UNROLL; step++) partial[step % ACCUMULATORS] += values[i + step];
    for (; i < count; i++) total += values[i];
    for (int each = 0; each < ACCUMULATORS; each++) total += partial[each];
    return total;
}

static double now_ms(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return 1e3 * ticks.QuadPart / per_second.QuadPart;
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
#endif
}

int main(int argc, char **argv) {
    long n = argc == 3 ? atol(argv[1]) : 0, block = argc == 3 ? atol(argv[2]) : 0;
    double *values = n > 0 && block > 0 ? calloc(n, sizeof *values) : NULL;
    if (!values) return fputs("usage: sum N BLOCK, with both above 0 and room for N numbers\n", stderr), 2;
    for (long i = 0; i < n; i++) values[i] = 1.0 / (1 + i % 1000);

    /* Being volatile keeps the work between the two readings of the clock. */
    const double *volatile input = values;
    volatile double total = 0;
    double start = now_ms();
    for (long i = 0; i < n; i += block) total += sum_block(input + i, n - i < block ? n - i : block);
    double ms = now_ms() - start;
    printf("sum=%.17g ms=%.6f\n", total, ms);
    free(values);
    return 0;
}
