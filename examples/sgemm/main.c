// Multiplies matrices of the sizes that it is given, each with the build and the blocks that were tuned for that size.
#include <stdio.h>
#include <stdlib.h>

#include "tuned.h"

typedef void kernel(size_t n, const float *a, const float *b, float *c, size_t kc, size_t mc, int pack);

// The Makefile builds sgemm.c once for each configuration, as sgemm_0, sgemm_1 and so on.
#define DECLARE(number) kernel sgemm_##number;
#define NAME(number) sgemm_##number,
SGEMM_EACH(DECLARE)
kernel sgemm_reference;
static kernel *const builds[] = {SGEMM_EACH(NAME)};

static void sgemm(size_t n, const float *a, const float *b, float *c) {
    const struct sgemm_config *config = sgemm_choose(n);
    builds[config - sgemm_configs](n, a, b, c, config->kc, config->mc, config->pack);
}

int main(int count, char **words) {
    for (int word = 1; word < count; word++) {
        size_t n = strtoul(words[word], NULL, 10), wrong = 0;
        float *a = n >= 1 && n <= 16384 ? malloc(4 * n * n * sizeof(float)) : NULL;
        if (!a) return fprintf(stderr, "cannot multiply matrices of size %s\n", words[word]), 2;
        float *b = a + n * n, *c = b + n * n, *expected = c + n * n;
        // Sums of small whole numbers are exact in any order.
        for (size_t at = 0; at < 2 * n * n; at++) a[at] = rand() % 7;
        sgemm(n, a, b, c);
        sgemm_reference(n, a, b, expected, 0, 0, 0);
        for (size_t at = 0; at < n * n; at++) wrong += c[at] != expected[at];
        printf("n=%zu: configuration %td, %zu wrong\n", n, sgemm_choose(n) - sgemm_configs, wrong);
        free(a);
        if (wrong) return 1;
    }
    return 0;
}
