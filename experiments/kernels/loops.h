/* Three ways to write a sum. The including file defines `number`, and KEEP(sum), which follows each addition. */

static inline number sum_plain(const number *values, long n) {
    number sum = 0;
    for (long i = 0; i < n; i++) {
        sum += values[i]; KEEP(sum);
    }
    return sum;
}

static inline number sum_unrolled(const number *values, long n) {
    number sum = 0;
    long i = 0;
    for (; i + 4 <= n; i += 4) {
        sum += values[i]; KEEP(sum);
        sum += values[i + 1]; KEEP(sum);
        sum += values[i + 2]; KEEP(sum);
        sum += values[i + 3]; KEEP(sum);
    }
    for (; i < n; i++) sum += values[i];
    return sum;
}

static inline number sum_accumulators(const number *values, long n) {
    number a = 0, b = 0, c = 0, d = 0;
    long i = 0;
    for (; i + 4 <= n; i += 4) {
        a += values[i]; KEEP(a);
        b += values[i + 1]; KEEP(b);
        c += values[i + 2]; KEEP(c);
        d += values[i + 3]; KEEP(d);
    }
    for (; i < n; i++) a += values[i];
    return (a + b) + (c + d);
}
