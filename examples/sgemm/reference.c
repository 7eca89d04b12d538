#include <stddef.h>

#pragma GCC optimize("O3")

// The plain product. It takes the same arguments as the kernel, so that the tuner can call either.
void sgemm_reference(size_t n, const float *a, const float *b, float *restrict c, size_t kc, size_t mc, int pack) {
    (void)kc, (void)mc, (void)pack;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) c[i * n + j] = 0;
        for (size_t k = 0; k < n; k++)
            for (size_t j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}
