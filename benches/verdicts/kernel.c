/* Sums a small array PASSES times. It is bound by throughput, and so feels whatever shares the core. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

unsigned work(long passes) {
    static volatile unsigned values[1024] = {1};
    unsigned sum = 0;
    for (long pass = 0; pass < passes; pass++) {
        sum = 0;
        for (int i = 0; i < 1024; i++) sum += values[i];
    }
    return sum;
}

int main(int argc, char **argv) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    unsigned sum = work(argc > 1 ? atol(argv[1]) : 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("sum=%u ms=%f\n", sum, (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6);
    return 0;
}
