// C = A * B for square, row-major matrices of floats. It needs gcc or clang, for their vector types.
//
// A tile of C, of MR rows and NV vectors, stays in registers while up to `kc` products are added to it. Its size is fixed
// when this file is compiled. The blocks for the caches, `kc` and `mc`, are arguments.
#include <stddef.h>
#include <string.h>

#ifndef SGEMM
#define SGEMM sgemm
#endif

#define EACH(index, count) _Pragma("GCC unroll 8") for (int index = 0; index < (count); index++)

enum { LANES = 8, NR = NV * LANES, MAX_KC = 512 };
typedef float vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

// One strip of C: `width` columns of some rows, and the `depth` products to add to each element.
struct strip {
    size_t n, width, depth, b_stride;
    const float *a, *b;
    float *c;
    int is_first;
};

static size_t min(size_t a, size_t b) { return a < b ? a : b; }

// Adds the last vector of each row to C, where only some of its lanes are in the strip.
static __attribute__((noinline)) void add_edge(const struct strip *s, float *c, const vector *edge, int rows) {
    for (size_t lane = 0; lane < s->width % LANES; lane++)
        for (int i = 0; i < rows; i++) c[i * s->n + lane] = edge[i][lane] + (s->is_first ? 0 : c[i * s->n + lane]);
}

// It is inlined, so that `rows` and `vectors` are constants and the sums fit in registers.
static inline __attribute__((always_inline)) void tile(const struct strip *s, size_t top, int rows, int vectors) {
    const size_t n = s->n, has_edge = s->width % LANES != 0;
    const float *a = s->a + top * n, *b = s->b;
    float *c = s->c + top * n;
    vector sums[MR][NV], edge[MR];
    EACH(i, rows) EACH(j, vectors) sums[i][j] = (vector){0};
    for (size_t k = 0; k < s->depth; k++, b += s->b_stride)
        EACH(i, rows) EACH(j, vectors) sums[i][j] += a[i * n + k] * ((const vector *)b)[j];
    if (!s->is_first) {
        EACH(i, rows) EACH(j, vectors - 1) sums[i][j] += ((vector *)(c + i * n))[j];
        if (!has_edge) EACH(i, rows) sums[i][vectors - 1] += ((vector *)(c + i * n))[vectors - 1];
    }
    EACH(i, rows) EACH(j, vectors - 1) ((vector *)(c + i * n))[j] = sums[i][j];
    if (has_edge) {
        EACH(i, rows) edge[i] = sums[i][vectors - 1];
        add_edge(s, c + (vectors - 1) * LANES, edge, rows);
    } else {
        EACH(i, rows) ((vector *)(c + i * n))[vectors - 1] = sums[i][vectors - 1];
    }
}

// Covers the rows from `top` to `end` with whole tiles, and the rest with lower ones.
static inline __attribute__((always_inline)) void tiles(const struct strip *s, size_t top, size_t end, int vectors) {
    for (; top + MR <= end; top += MR) tile(s, top, MR, vectors);
    if (MR > 4 && top + 4 <= end) tile(s, top, 4, vectors), top += 4;
    if (MR > 2 && top + 2 <= end) tile(s, top, 2, vectors), top += 2;
    if (top < end) tile(s, top, 1, vectors);
}

// With `pack`, each strip of B is first copied, so that its rows lie together.
void SGEMM(size_t n, const float *a, const float *b, float *c, size_t kc, size_t mc, int pack) {
    _Alignas(64) float packed[MAX_KC * NR];
    kc = min(kc, MAX_KC);
    for (size_t k = 0; k < n; k += kc)
        for (size_t top = 0; top < n; top += mc)
            for (size_t left = 0; left < n; left += NR) {
                struct strip s = {n, min(NR, n - left), min(kc, n - k), n, a + k, b + k * n + left, c + left, k == 0};
                size_t vectors = (s.width + LANES - 1) / LANES, end = min(top + mc, n);
                // A vector that is only partly in the strip must not be read from beyond the end of B.
                int is_at_the_end = s.width % LANES != 0 && k + s.depth == n;
                if (pack || is_at_the_end) {
                    for (size_t row = 0; row < s.depth; row++) {
                        float *to = packed + row * NR;
                        if ((k + row) * n + left + NR <= n * n) {
                            memcpy(to, s.b + row * n, NR * sizeof(float));
                        } else {
                            memset(to, 0, NR * sizeof(float));
                            memcpy(to, s.b + row * n, s.width * sizeof(float));
                        }
                    }
                    s.b = packed, s.b_stride = NR;
                }
                if (vectors == NV) tiles(&s, top, end, NV);
                else if (NV > 3 && vectors == 3) tiles(&s, top, end, 3);
                else if (NV > 2 && vectors == 2) tiles(&s, top, end, 2);
                else tiles(&s, top, end, 1);
            }
}
