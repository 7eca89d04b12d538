/* A finite impulse response filter: y[i] is the sum of h[k] * x[i + k]. */
#include <stddef.h>

void fir_reference(float *y, const float *x, const float *h, size_t n, size_t taps) {
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t k = 0; k < taps; k++) sum += (double)h[k] * x[i + k];
        y[i] = (float)sum;
    }
}

/* Keeps TILE outputs in registers while it goes through the taps. */
void fir(float *restrict y, const float *restrict x, const float *restrict h, size_t n, size_t taps) {
    size_t i = 0;
    for (; i + TILE <= n; i += TILE) {
        float sums[TILE] = {0};
        for (size_t k = 0; k < taps; k++)
            for (int j = 0; j < TILE; j++) sums[j] += h[k] * x[i + j + k];
        for (int j = 0; j < TILE; j++) y[i + j] = sums[j];
    }
    for (; i < n; i++) {
        y[i] = 0;
        for (size_t k = 0; k < taps; k++) y[i] += h[k] * x[i + k];
    }
}
