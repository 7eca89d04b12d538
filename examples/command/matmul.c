/* Multiplies two N by N matrices a tile at a time, and prints a checksum and the time that it took: matmul N */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static long tile_end(long start, long n) { return start + TILE < n ? start + TILE : n; }

static void multiply(double *restrict c, const double *restrict a, const double *restrict b, long n) {
#pragma omp parallel for collapse(2) schedule(runtime)
    for (long top = 0; top < n; top += TILE)
        for (long left = 0; left < n; left += TILE)
            for (long depth = 0; depth < n; depth += TILE)
                for (long i = top; i < tile_end(top, n); i++)
                    for (long k = depth; k < tile_end(depth, n); k++)
                        for (long j = left; j < tile_end(left, n); j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    long n = argc == 2 ? atol(argv[1]) : 0;
    double *a = n > 0 && n <= 100000 ? calloc(3 * n * n, sizeof *a) : NULL;
    if (!a) return fputs("usage: matmul N, with room for three N by N matrices\n", stderr), 2;
    double *b = a + n * n, *c = b + n * n, checksum = 0;
    /* In parallel, so that the threads exist before the clock starts. */
#pragma omp parallel for
    for (long i = 0; i < n * n; i++) a[i] = i % 7 / 7.0, b[i] = i % 11 / 11.0, c[i] = 0;

    double start = omp_get_wtime();
    multiply(c, a, b, n);
    double ms = (omp_get_wtime() - start) * 1e3;

    for (long i = 0; i < n * n; i++) checksum += c[i] * (1 + i % 13);
    printf("checksum=%.17g ms=%.6f\n", checksum, ms);
    free(a);
    return 0;
}
