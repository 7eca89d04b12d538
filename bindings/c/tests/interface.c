// Every function of the header, with good and bad arguments: interface EXPORT.json
// The cache's folders are empty, and the export has the entries that the examples name.
#include <autotune.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// A new field takes the place of reserved ones, so these never change.
typedef char sizes_are_fixed[sizeof(void *) != 8 || (sizeof(autotune_gauss3d_problem) == 184 &&
                                                     sizeof(autotune_conv3d_problem) == 176 &&
                                                     sizeof(autotune_options) == 88 && sizeof(autotune_origin) == 96 &&
                                                     sizeof(autotune_scalar) == 16 && sizeof(autotune_status) == 4)
                                 ? 1
                                 : -1];

static int failures;

static void expect(int holds, int line) {
    if (!holds) failures++, fprintf(stderr, "line %d fails; the last error was: %s\n", line, autotune_last_error());
}

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == AUTOTUNE_OK)
#define REFUSED(call, words) EXPECT((call) == AUTOTUNE_BAD_INPUT && strstr(autotune_last_error(), words))

static const autotune_gauss3d_problem SMALL = {.ndim = 3, .shape = {1, 2, 3}, .sigma = {2, 2, 2}};

static void filter_once(autotune_gauss3d_problem problem, void *volume) {
    autotune_gauss3d *plan;
    OK(autotune_gauss3d_create(&problem, NULL, &plan));
    OK(autotune_gauss3d_run_in_place(plan, volume, 6));
    autotune_gauss3d_destroy(plan);
}

static void filters_match_scipy(void) {
    const double first[] = {
        [AUTOTUNE_MODE_REFLECT] = 2.377637, [AUTOTUNE_MODE_MIRROR] = 2.492785,   [AUTOTUNE_MODE_NEAREST] = 1.825278,
        [AUTOTUNE_MODE_WRAP] = 2.499838,    [AUTOTUNE_MODE_CONSTANT] = 0.083614,
    };
    autotune_gauss3d_problem problem = SMALL;
    problem.dtype = AUTOTUNE_DTYPE_F64;
    for (autotune_mode mode = 0; mode < 5; mode++) {
        double volume[] = {0, 1, 2, 3, 4, 5};
        problem.mode[0] = problem.mode[1] = problem.mode[2] = mode;
        filter_once(problem, volume);
        EXPECT(fabs(volume[0] - first[mode]) < 1e-6);
    }
    double sevens[] = {7, 7, 7, 7, 7, 7};
    problem.cval = 7;
    filter_once(problem, sevens);
    EXPECT(fabs(sevens[0] - 7) < 1e-12);
    problem.order[2] = 1;
    filter_once(problem, sevens);
    EXPECT(fabs(sevens[0]) < 1e-12);

    uint8_t bytes[] = {0, 10, 20, 30, 40, 50};
    int16_t shorts[] = {0, -100, -200, -300, -400, -500};
    problem = SMALL, problem.dtype = AUTOTUNE_DTYPE_U8, filter_once(problem, bytes);
    problem.dtype = AUTOTUNE_DTYPE_I16, filter_once(problem, shorts);
    EXPECT(bytes[0] == 24 && shorts[0] == -238);

    float tiny[] = {1e-37f, 1e-37f, 1e-37f, 1e-37f, 1e-37f, 1e-37f}, huge[] = {2e38f, 2e38f, 2e38f, 2e38f, 2e38f, 2e38f};
    filter_once(SMALL, tiny), filter_once(SMALL, huge);
    EXPECT(fabs(tiny[0] / 1e-37 - 1) < 2e-6 && fabs(huge[0] / 2e38 - 1) < 2e-6);

    float uncut[] = {0, 1, 2, 3, 4, 5};
    const size_t none[] = {0, 0, 0};
    problem = SMALL, problem.radius = none, filter_once(problem, uncut);
    problem = SMALL, problem.truncate = 0.1, filter_once(problem, uncut);
    EXPECT(uncut[0] == 0 && uncut[5] == 5);
}

static void filters_take_more_axes_and_strides(void) {
    // Rows of 0, 1, 2 and of 3, 4, 5, each stored backwards and followed by a gap.
    float stored[] = {2, 1, 0, -1, 5, 4, 3, -1}, smoothed[6];
    autotune_gauss3d_axis axes[] = {
        {.len = 1}, {.len = 2, .sigma = 2, .input_stride = 4}, {.len = 1}, {.len = 3, .sigma = 2, .input_stride = -1}};
    autotune_gauss3d_problem problem = {.ndim = 4, .axes = axes};
    autotune_gauss3d *plan;
    OK(autotune_gauss3d_create(&problem, NULL, &plan));
    OK(autotune_gauss3d_run(plan, stored + 2, smoothed, 6));
    EXPECT(fabs(smoothed[0] - 2.377637) < 2e-6 && fabs(smoothed[5] - 2.622363) < 2e-6);
    REFUSED(autotune_gauss3d_run_in_place(plan, stored + 2, 6), "the same strides");
    autotune_gauss3d_destroy(plan);

    axes[1].output_stride = 4, axes[3].output_stride = -1;
    filter_once(problem, stored + 2);
    EXPECT(stored[2] == smoothed[0] && stored[4] == smoothed[5] && stored[3] == -1);
    axes[1].output_stride = 1;
    REFUSED(autotune_gauss3d_create(&problem, NULL, &plan), "overlap");
    axes[1].input_stride = 0;
    REFUSED(autotune_gauss3d_create(&problem, NULL, &plan), "axis 1 has no `input_stride`");
    problem.sigma[0] = 2;
    REFUSED(autotune_gauss3d_create(&problem, NULL, &plan), "must be zero");
    problem.sigma[0] = 0, problem.ndim = 65;
    REFUSED(autotune_gauss3d_create(&problem, NULL, &plan), "the limit is 64");
}

static void filters_refuse_bad_arguments(void) {
    autotune_gauss3d_problem bad;
    autotune_gauss3d *plan = (autotune_gauss3d *)&bad;
    REFUSED(autotune_gauss3d_create(NULL, NULL, &plan), "`problem` is NULL");
    EXPECT(plan == NULL);
    REFUSED(autotune_gauss3d_create(&SMALL, NULL, NULL), "`plan` is NULL");
#define WITH(field, value) (bad = SMALL, bad.field = value, autotune_gauss3d_create(&bad, NULL, &plan))
    REFUSED(WITH(ndim, 0), "`ndim` is 0");
    REFUSED(WITH(ndim, 4), "`ndim` is 4");
    REFUSED(WITH(shape[1], SIZE_MAX), "more voxels than");
    REFUSED(WITH(sigma[1], NAN), "sigma must be");
    REFUSED(WITH(truncate, -1), "truncate must be");
    REFUSED(WITH(mode[2], 9), "no `mode` 9");
    REFUSED(WITH(dtype, 99), "not 99");
    bad = SMALL, bad.dtype = AUTOTUNE_DTYPE_U16, bad.order[2] = 1;
    REFUSED(autotune_gauss3d_create(&bad, NULL, &plan), "negative values");
    REFUSED(WITH(reserved[6], 1), "`problem` did not start from all zeros");
    REFUSED(autotune_gauss3d_create(&SMALL, &(autotune_options){.reserved = {1}}, &plan), "`options` did not");
    REFUSED(autotune_gauss3d_create(&SMALL, &(autotune_options){.config = "unrol=2"}, &plan), "did you mean `unroll`");
    REFUSED(autotune_gauss3d_create(&SMALL, &(autotune_options){.cache = "\xff"}, &plan), "not UTF-8");
    OK(WITH(shape[0], 0));
    OK(autotune_gauss3d_run(plan, NULL, NULL, 0));
    autotune_gauss3d_destroy(plan);

    float values[13] = {0, 1, 2, 3, 4, 5};
    autotune_origin origin;
    OK(autotune_gauss3d_create(&SMALL, &(autotune_options){.config = "threads=9", .max_threads = 3}, &plan));
    OK(autotune_gauss3d_origin(plan, &origin));
    EXPECT(origin.source == AUTOTUNE_SOURCE_GIVEN && strstr(origin.config, "threads=3"));
    REFUSED(autotune_gauss3d_origin(plan, NULL), "`origin` is NULL");
    REFUSED(autotune_gauss3d_origin(NULL, &origin), "`plan` is NULL");
    REFUSED(autotune_gauss3d_run(NULL, values, values + 6, 6), "`plan` is NULL");
    REFUSED(autotune_gauss3d_run(plan, NULL, values, 6), "`input` is NULL");
    REFUSED(autotune_gauss3d_run(plan, values, NULL, 6), "`output` is NULL");
    REFUSED(autotune_gauss3d_run(plan, values, values + 6, 5), "`len` is 5");
    REFUSED(autotune_gauss3d_run(plan, values, values + 6, 24), "`len` is 24");
    REFUSED(autotune_gauss3d_run(plan, values, values + 6, SIZE_MAX), "has 6 values");
    REFUSED(autotune_gauss3d_run(plan, values, (char *)(values + 6) + 1, 6), "not aligned to 4");
    REFUSED(autotune_gauss3d_run(plan, values, values, 6), "overlap");
    REFUSED(autotune_gauss3d_run(plan, values, values + 5, 6), "overlap");
    REFUSED(autotune_gauss3d_run(plan, values + 5, values, 6), "overlap");
    REFUSED(autotune_gauss3d_run_in_place(plan, NULL, 6), "`volume` is NULL");
    REFUSED(autotune_gauss3d_run_in_place(plan, values, 7), "`len` is 7");
    EXPECT(values[0] == 0 && values[6] == 0);
    OK(autotune_gauss3d_run(plan, values, values + 6, 6));
    EXPECT(fabs(values[6] - 2.377637) < 1e-5 && values[12] == 0);
    autotune_gauss3d_destroy(plan);
    autotune_gauss3d_destroy(NULL);
}

static autotune_scalar reduced(autotune_op op, autotune_dtype dtype, const void *values) {
    autotune_reduction *plan;
    autotune_scalar result = {-1, -1};
    OK(autotune_reduction_create(op, dtype, 3, NULL, &plan));
    OK(autotune_reduction_run(plan, values, op == AUTOTUNE_OP_DOT ? values : NULL, 3, &result));
    autotune_reduction_destroy(plan);
    return result;
}

static void reductions_keep_their_types_and_refuse_bad_arguments(void) {
    const float floats[] = {1, -2, 3.5};
    const double doubles[] = {1, -2, 3.5};
    const int32_t ints[] = {INT32_MAX, 1, 0};
    const int64_t longs[] = {INT64_MAX - 1, 5, -7};
    const double expected[] = {[AUTOTUNE_OP_SUM] = 2.5, [AUTOTUNE_OP_DOT] = 17.25, [AUTOTUNE_OP_MIN] = -2, [AUTOTUNE_OP_MAX] = 3.5};
    for (autotune_op op = 0; op < 4; op++) {
        EXPECT(reduced(op, AUTOTUNE_DTYPE_F32, floats).real == expected[op]);
        EXPECT(reduced(op, AUTOTUNE_DTYPE_F64, doubles).real == expected[op]);
    }
    EXPECT(reduced(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_I32, ints).integer == INT32_MAX + 1LL);
    EXPECT(reduced(AUTOTUNE_OP_WRAPPING_SUM, AUTOTUNE_DTYPE_I32, ints).integer == INT32_MIN);
    EXPECT(reduced(AUTOTUNE_OP_MAX, AUTOTUNE_DTYPE_I64, longs).integer == INT64_MAX - 1);
    EXPECT(reduced(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_U8, (uint8_t[]){200, 100, 7}).integer == 307);
    EXPECT((uint64_t)reduced(AUTOTUNE_OP_MAX, AUTOTUNE_DTYPE_U64, (uint64_t[]){1, UINT64_MAX, 7}).integer == UINT64_MAX);
    EXPECT(reduced(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_F16, (uint16_t[]){0x3c00, 0x4100, 0}).real == 3.5);

    autotune_reduction *dot, *min;
    autotune_scalar result = {9, 9};
    REFUSED(autotune_reduction_create(7, AUTOTUNE_DTYPE_F32, 1, NULL, &dot), "no `op` 7");
    REFUSED(autotune_reduction_create(AUTOTUNE_OP_SUM, 99, 1, NULL, &dot), "no `dtype` 99");
    REFUSED(autotune_reduction_create(AUTOTUNE_OP_WRAPPING_SUM, AUTOTUNE_DTYPE_F32, 1, NULL, &dot), "wrapping sum");
    REFUSED(autotune_reduction_create(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_F32, SIZE_MAX, NULL, &dot), "more than memory");
    OK(autotune_reduction_create(AUTOTUNE_OP_DOT, AUTOTUNE_DTYPE_F64, 3, NULL, &dot));
    OK(autotune_reduction_create(AUTOTUNE_OP_MIN, AUTOTUNE_DTYPE_F64, 3, NULL, &min));
    REFUSED(autotune_reduction_run(NULL, doubles, doubles, 3, &result), "`plan` is NULL");
    REFUSED(autotune_reduction_run(dot, doubles, NULL, 3, &result), "`b` is NULL");
    REFUSED(autotune_reduction_run(dot, doubles, doubles, 3, NULL), "`result` is NULL");
    REFUSED(autotune_reduction_run(min, doubles, doubles, 3, &result), "must otherwise be NULL");
    REFUSED(autotune_reduction_run(min, (const char *)doubles + 4, NULL, 2, &result), "not aligned to 8");
    REFUSED(autotune_reduction_run(min, doubles, NULL, SIZE_MAX, &result), "more than memory");
    EXPECT(autotune_reduction_run(min, NULL, NULL, 0, &result) == AUTOTUNE_NO_VALUE && result.real == 9);
    EXPECT(autotune_reduction_run(dot, NULL, NULL, 0, &result) == AUTOTUNE_OK && result.real == 0);
    const size_t two = 2;
    OK(autotune_reduction_run_strided(min, doubles + 2, NULL, 1, &two, (ptrdiff_t[]){-2}, &result));
    EXPECT(result.real == 1);
    OK(autotune_reduction_run_strided(dot, doubles, doubles, 1, &two, (ptrdiff_t[]){2}, &result));
    EXPECT(result.real == 13.25);
    REFUSED(autotune_reduction_run_strided(min, doubles, NULL, 1, &two, NULL, &result), "`strides` is NULL");
    REFUSED(autotune_reduction_run_strided(min, doubles, NULL, 1, &two, (ptrdiff_t[]){PTRDIFF_MIN}, &result), "memory");
    autotune_reduction_destroy(dot);
    autotune_reduction_destroy(min);
}

static autotune_source source_of(const char *problem, const char *revision) {
    autotune_config *config;
    autotune_origin origin = {.source = AUTOTUNE_SOURCE_GIVEN};
    OK(autotune_lookup("my-sum", problem, revision, NULL, &config));
    OK(autotune_config_origin(config, &origin));
    autotune_config_destroy(config);
    return origin.source;
}

static void an_embedded_cache_serves_look_ups(const char *exported) {
    size_t entries = 0;
    EXPECT(source_of("n=1000000", NULL) == AUTOTUNE_SOURCE_DEFAULT);
    REFUSED(autotune_embed(NULL, NULL), "`exported` is NULL");
    REFUSED(autotune_embed("{}", &entries), "`format`");
    EXPECT(autotune_embed(exported, &entries) == AUTOTUNE_OK && entries == 4);
    EXPECT(source_of("n=1000000", NULL) == AUTOTUNE_SOURCE_TUNED);
    EXPECT(source_of("{\"n\": 1000000}", "") == AUTOTUNE_SOURCE_TUNED);
    EXPECT(source_of("n=1000000", "2") == AUTOTUNE_SOURCE_DEFAULT);

    autotune_config *config;
    int64_t integer = -1;
    double real = -1;
    const char *text = "";
    REFUSED(autotune_lookup(NULL, "", NULL, NULL, &config), "`kernel` is NULL");
    REFUSED(autotune_lookup("my-sum", NULL, NULL, NULL, &config), "`problem` is NULL");
    REFUSED(autotune_lookup("my-sum", "", NULL, &(autotune_options){.max_threads = 1}, &config), "only `cache`");
    REFUSED(autotune_lookup("my-sum", "n", NULL, NULL, &config), "name=value");
    OK(autotune_lookup("my-sum", "n=1000000", NULL, NULL, &config));
    EXPECT(autotune_config_integer(config, "absent", &integer) == AUTOTUNE_NO_VALUE && integer == -1);
    REFUSED(autotune_config_integer(config, "opt", &integer), "not a whole number");
    REFUSED(autotune_config_integer(config, "absent", NULL), "`value` is NULL");
    REFUSED(autotune_config_real(config, NULL, &real), "`name` is NULL");
    REFUSED(autotune_config_text(NULL, "opt", &text), "`config` is NULL");
    OK(autotune_config_integer(config, "block", &integer));
    OK(autotune_config_real(config, "block", &real));
    OK(autotune_config_text(config, "opt", &text));
    EXPECT(integer >= 64 && real == integer && strncmp(text, "-O", 2) == 0);
    autotune_config_destroy(config);
}

#define MEMBER(n, tile)                                                                                                \
    "{\"kernel\": \"tiled\", \"revision\": \"\", \"cpus\": 1, \"evidence\": {}, \"constraints\": [\"n % tile == 0\"]," \
    " \"problem\": {\"m\": 7, \"n\": " #n ", \"dtype\": \"f32\"}, \"config\": {\"tile\": " #tile "},"                  \
    " \"range\": [{\"name\": \"n\", \"low\": 16, \"high\": 1024}]},"

// Embeds the export again with a table in front of its entries, so that the table is for this machine.
static void embed_a_table(const char *exported) {
    static char text[1 << 17];
    const char *entries = strchr(strstr(exported, "\"entries\""), '[') + 1;
    snprintf(text, sizeof text, "%.*s%s%s", (int)(entries - exported), exported,
             MEMBER(16, 4) MEMBER(64, 4) MEMBER(1024, 32), entries);
    OK(autotune_embed(text, NULL));
}

static int64_t tile_of(autotune_config *config) {
    int64_t tile = 1;
    autotune_config_integer(config, "tile", &tile);
    autotune_config_destroy(config);
    return tile;
}

static void a_table_chooses_what_a_look_up_finds(void) {
    autotune_table *table;
    autotune_config *config;
    size_t count = 0;
    int64_t tiles[2];
    OK(autotune_table_create("tiled", "dtype=f32", "n, m", NULL, NULL, &table));
    EXPECT(autotune_table_count(table, &count) == AUTOTUNE_OK && count == 2);
    for (size_t index = 0; index < 2; index++) {
        OK(autotune_table_config(table, index, &config));
        tiles[index] = tile_of(config);
    }
    // Each case is n, m and the tile, which is 1 after a miss.
    const size_t cases[][3] = {{16, 7, 4}, {128, 7, 4},  {512, 7, 32}, {516, 7, 4},     {511, 7, 1},
                               {0, 7, 1},  {2048, 7, 1}, {512, 8, 1},  {SIZE_MAX, 7, 1}};
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        ptrdiff_t index = autotune_table_choose(table, cases[at], 2);
        EXPECT((index == AUTOTUNE_MISS ? 1 : tiles[index]) == (int64_t)cases[at][2]);
        OK(autotune_table_lookup(table, cases[at], 2, &config));
        EXPECT(tile_of(config) == (int64_t)cases[at][2]);
    }
    autotune_origin origin;
    OK(autotune_table_lookup(table, (size_t[]){511, 7}, 2, &config));
    autotune_table_destroy(table);
    OK(autotune_config_origin(config, &origin));
    EXPECT(origin.source == AUTOTUNE_SOURCE_DEFAULT && strstr(origin.reason, "breaks a constraint"));
    autotune_config_destroy(config);

    OK(autotune_table_create("tiled", "dtype=f32", "n,m", "2", NULL, &table));
    EXPECT(autotune_table_count(table, &count) == AUTOTUNE_OK && count == 0);
    EXPECT(autotune_table_choose(table, cases[0], 2) == AUTOTUNE_MISS);
    autotune_table_destroy(table);
}

static void tables_refuse_bad_arguments(void) {
    autotune_table *table;
    autotune_config *config;
    autotune_origin origin;
    const size_t sizes[] = {64, 64};
    REFUSED(autotune_table_create("tiled", "", NULL, NULL, NULL, &table), "`names` is NULL");
    REFUSED(autotune_table_create("tiled", "", "", NULL, NULL, &table), "distinct names");
    REFUSED(autotune_table_create("tiled", "", "n,n", NULL, NULL, &table), "distinct names");
    REFUSED(autotune_table_create("tiled", "n", "m=7", NULL, NULL, &table), "distinct names");
    OK(autotune_table_create("tiled", "dtype=f32,m=7", "n", NULL, NULL, &table));
    EXPECT(autotune_table_choose(table, sizes, 1) != AUTOTUNE_MISS);
    EXPECT(autotune_table_choose(table, sizes, 2) == AUTOTUNE_MISS);
    EXPECT(autotune_table_choose(table, sizes, SIZE_MAX) == AUTOTUNE_MISS);
    EXPECT(autotune_table_choose(table, NULL, 1) == AUTOTUNE_MISS);
    EXPECT(autotune_table_choose(NULL, sizes, 1) == AUTOTUNE_MISS);
    REFUSED(autotune_table_lookup(table, sizes, 2, &config), "`len` is 2");
    REFUSED(autotune_table_lookup(table, NULL, 1, &config), "`sizes` is NULL");
    REFUSED(autotune_table_count(table, NULL), "`count` is NULL");
    REFUSED(autotune_table_config(table, 2, &config), "`index` is 2");
    REFUSED(autotune_table_config(table, (size_t)AUTOTUNE_MISS, &config), "count is 2");
    OK(autotune_table_config(table, 0, &config));
    EXPECT(autotune_config_origin(config, &origin) == AUTOTUNE_NO_VALUE);
    autotune_config_destroy(config);
    autotune_table_destroy(table);
    autotune_table_destroy(NULL);
}

static autotune_status convolve_once(autotune_conv3d_problem problem, const void *input, void *output) {
    autotune_conv3d *plan;
    autotune_status status = autotune_conv3d_create(&problem, NULL, &plan);
    if (!status) status = autotune_conv3d_run(plan, input, output, 4);
    autotune_conv3d_destroy(plan);
    return status;
}

static void convolutions_match_scipy_and_refuse_bad_arguments(void) {
    const double weights[] = {-1, 2};
    const autotune_conv3d_problem steps = {.ndim = 1, .shape = {4}, .taps = {2}, .weights = weights};
    autotune_conv3d_problem problem = steps;
    float input[] = {1, 2, 4, 8}, output[4];
    for (problem.method = 0; problem.method <= AUTOTUNE_METHOD_FFT; problem.method++) {
        OK(convolve_once(problem, input, output));
        EXPECT(fabs(output[2]) < 1e-5 && fabs(output[3] - 8) < 1e-5);
    }
    REFUSED(convolve_once(problem, input, output), "no `method` 4");
    problem = steps, problem.correlate = 1, problem.origin[0] = -1;
    problem.mode[0] = AUTOTUNE_MODE_CONSTANT, problem.cval = 5, problem.dtype = AUTOTUNE_DTYPE_I16;
    int16_t shorts[] = {1, 2, 4, 8}, sums[4];
    OK(convolve_once(problem, shorts, sums));
    EXPECT(sums[0] == 3 && sums[3] == 2);

    problem.dtype = AUTOTUNE_DTYPE_U16;
    REFUSED(convolve_once(problem, shorts, sums), "unsigned");
    REFUSED(convolve_once(steps, input, input + 1), "overlap");
    problem = steps, problem.weights = NULL;
    REFUSED(convolve_once(problem, input, output), "`weights` is NULL");
    problem = steps, problem.taps[0] = 0;
    REFUSED(convolve_once(problem, input, output), "empty");
    problem.taps[0] = (size_t)-1;
    REFUSED(convolve_once(problem, input, output), "above the limit");
    problem = steps, problem.origin[0] = 1;
    REFUSED(convolve_once(problem, input, output), "from -1 to 0");
    problem = steps, problem.shape[0] = 5;
    REFUSED(convolve_once(problem, input, output), "`len` is 4");
}

int main(int count, char **arguments) {
    static char exported[1 << 16];
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (!file || !fread(exported, 1, sizeof exported - 1, file))
        return fputs("usage: interface EXPORT.json\n", stderr), 2;
    fclose(file);
    EXPECT(!*autotune_last_error());
    filters_match_scipy();
    filters_take_more_axes_and_strides();
    filters_refuse_bad_arguments();
    convolutions_match_scipy_and_refuse_bad_arguments();
    reductions_keep_their_types_and_refuse_bad_arguments();
    an_embedded_cache_serves_look_ups(exported);
    embed_a_table(exported);
    a_table_chooses_what_a_look_up_finds();
    tables_refuse_bad_arguments();
    puts(autotune_version());
    return failures > 0;
}
