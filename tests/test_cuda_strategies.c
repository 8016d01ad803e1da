// Each way in which the CUDA engine deals out a kernel, at a shape that calls for it, against the reference.
#include "support/hopper.h"

#include "reference/model.h"

typedef enum formula {
    BIAS,
    TRANSPOSE,
    WINDOWS,
    SUM,
    SOFTMAX,
    CENTER,
    VARIANCE,
    LOOKUP,
    CROSSED_SUM,
    CROSSED_TOTAL,
    CROSSED_SOFTMAX,
    TURNED_SOFTMAX
} formula;

// The phrase must appear where `explain` has an H100, or no GPU, to plan for.
static const struct {
    formula formula;
    int axis;
    sn_dtype dtype;
    int64_t rows, columns;
    const char *phrase;
} cases[] = {
    {BIAS, 0, SN_F32, 70, 64, "x 4 elements"},
    {BIAS, 0, SN_BF16, 333, 37, "x 8 elements"},
    {BIAS, 0, SN_U8, 1001, 3, "x 16 elements"},
    {TRANSPOSE, 0, SN_F32, 132, 200, "tiles: through shared memory"},
    {TRANSPOSE, 0, SN_F16, 67, 131, "tiles: through shared memory"},
    {TRANSPOSE, 0, SN_F64, 3, 1500, "tiles: through shared memory"},
    {TRANSPOSE, 0, SN_BF16, 301, 67, "256 threads, each thread 6 x 1 elements"},
    {TRANSPOSE, 0, SN_U8, 301, 29, "256 threads, each thread 4 x 1 elements"},
    {TRANSPOSE, 0, SN_F32, 131, 259, "1024 threads"},
    {TRANSPOSE, 0, SN_F32, 67, 200, "each thread 2 x 4 elements"},
    {WINDOWS, 0, SN_F32, 11, 1022, "tiles: "},
    {WINDOWS, 0, SN_BF16, 7, 601, "tiles: "},
    {LOOKUP, 0, SN_F32, 50, 64, "x 4 elements"},
    {SOFTMAX, 1, SN_F32, 1500, 3, "held in registers, through shared memory"},
    {SOFTMAX, 1, SN_BF16, 700, 17, "held in registers, through shared memory"},
    {SOFTMAX, 1, SN_F64, 200, 63, "held in registers, through shared memory"},
    {SOFTMAX, 1, SN_F32, 9, 1000, "held in registers"},
    {SOFTMAX, 1, SN_F16, 9, 1001, "x 8 elements"},
    {SOFTMAX, 1, SN_F32, 5, 50257, "(a cluster)"},
    {CENTER, 1, SN_F32, 3, 300001, "(resident together)"},
    {CENTER, 0, SN_F32, 1000, 72, "(a cluster)"},
    {CENTER, 0, SN_F64, 20000, 18, "(resident together)"},
    {CENTER, 0, SN_F32, 2100, 67, "2 sweeps each reading memory"},
    {VARIANCE, 1, SN_F64, 3, 5001, "512 threads to a row, 2 sweeps held"},
    {VARIANCE, 1, SN_F64, 3, 7001, "2 sweeps each reading memory"},
    {SUM, 1, SN_F32, 3, 300001, "(the last adds up)"},
    {SUM, 0, SN_F32, 20000, 40, "(the last adds up)"},
    {SUM, 0, SN_BF16, 3, 4000, "1 thread to a column"},
    {SUM, 0, SN_F16, 3001, 17, "16 x 1 elements"},
    {SUM, 0, SN_U8, 3001, 202, "16 x 2 elements"},
    {SUM, 0, SN_I32, 5000, 3, "to a column"},
    {CROSSED_SUM, 1, SN_F32, 72, 5000, "(the last adds up), through shared memory"},
    {CROSSED_SUM, 0, SN_F16, 301, 131, "through shared memory"},
    {CROSSED_SUM, 1, SN_U8, 48, 400, "through shared memory"},
    {CROSSED_TOTAL, 0, SN_F32, 100, 1000, "through shared memory"},
    {CROSSED_TOTAL, 0, SN_F64, 7, 33, "through shared memory"},
    {CROSSED_SOFTMAX, 1, SN_F32, 40, 100, "held in registers, through shared memory"},
    {CROSSED_SOFTMAX, 1, SN_BF16, 21, 3001, "(a cluster), 3 sweeps held in registers, through shared memory"},
    {TURNED_SOFTMAX, 0, SN_F32, 132, 200, "held in registers, through shared memory"},
    {TURNED_SOFTMAX, 0, SN_F16, 64, 17000, "(resident together), 3 sweeps each reading memory, through shared memory"},
    {TURNED_SOFTMAX, 0, SN_F64, 3, 40001, "(resident together), 3 sweeps each reading memory, through shared memory"},
};

static term *input(sn_dtype dtype, sn_ints shape) {
    return t_input(dtype <= SN_F64 ? random_tensor(dtype, shape, -2, 2) : random_integers(dtype, shape, 0, 100));
}

static term *sum_of_windows(const term *padded, int64_t rows, int64_t columns) {
    const int64_t strides[] = {columns + 2, 1};
    term *sum = t_strided(padded, 0, SHAPE(rows, columns), strides);
    for (int64_t i = 1; i <= 2; i++)
        sum = T(add, sum, t_strided(padded, i * (columns + 3), SHAPE(rows, columns), strides));
    return sum;
}

static term *transposed_input(sn_dtype dtype, int64_t rows, int64_t columns) {
    return t_strided(input(dtype, SHAPE(columns, rows)), 0, SHAPE(rows, columns), (int64_t[]){1, rows});
}

static term *build_case(int n) {
    sn_dtype dtype = cases[n].dtype;
    int64_t rows = cases[n].rows, columns = cases[n].columns, axis = cases[n].axis;
    term *x = input(dtype, SHAPE(rows, columns));
    switch (cases[n].formula) {
    case BIAS: return T(add, x, input(dtype, SHAPE(columns)));
    case TRANSPOSE: return T(add, x, transposed_input(dtype, rows, columns));
    case CROSSED_SUM: return t_reduce(SN_SUM, T(mul, x, transposed_input(dtype, rows, columns)), SN_INTS(axis));
    case CROSSED_TOTAL: return t_reduce(SN_SUM, T(mul, x, transposed_input(dtype, rows, columns)), SN_INTS(0, 1));
    case CROSSED_SOFTMAX: return t_reduce(SN_SOFTMAX, T(add, x, transposed_input(dtype, rows, columns)), SN_INTS(axis));
    case TURNED_SOFTMAX: return t_reduce(SN_SOFTMAX, transposed_input(dtype, columns, rows), SN_INTS(axis));
    case WINDOWS: return sum_of_windows(input(dtype, SHAPE(rows + 2, columns + 2)), rows, columns);
    case SUM: return t_reduce(SN_SUM, x, SN_INTS(axis));
    case VARIANCE: return t_reduce(SN_VAR, x, SN_INTS(axis));
    case SOFTMAX: return t_reduce(SN_SOFTMAX, x, SN_INTS(axis));
    case CENTER: return T(sub, x, t_reduce(SN_MEAN, x, SN_INTS(axis, SN_KEEPDIMS)));
    default: return t_gather(x, 0, (term *[]){t_input(random_integers(SN_I32, SHAPE(90), -rows, rows - 1))}, 1);
    }
}

static void test_strategy(void) {
    if (test_device() == SN_CPU) skip_test();
    int n = test_variant();
    model_begin();
    model_result(build_case(n), cases[n].dtype);
    size_t count;
    const sn_stmt *statements = model_statements(&count);
    sn_plan *plan;
    expect_ok(sn_prepare_array(&plan, statements, count));
    const char *text = explanation(plan, 0);
    int steps = summarize_plan(plan).steps;
    sn_plan_free(plan);
    assert_int_equal(steps, 1);
    if (plans_for_hopper()) expect_phrases(text, cases[n].phrase);
    model_check();
    model_check();
}

// More rows than fit the GPU at once, and a row that cannot stay on it. Sums of small integers are exact.
static void test_rows_past_the_chip(void) {
    if (test_device() == SN_CPU) skip_test();
    const int64_t shapes[][2] = {{scaled(40), 400003}, {2, scaled(9000001)}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        int64_t rows = shapes[i][0], length = shapes[i][1];
        sn_tensor x = blank_tensor(SN_I32, SHAPE(rows, length)), wrong = blank_tensor(SN_I64, SHAPE(rows));
        sn_expr row = sn_index(x, 0), column = sn_index(x, 1);
        must_run(sn_set(x, sn_add(row, column)));
        must_run(sn_set_sub(x, sn_add(sn_max(x, 1, SN_KEEPDIMS), sn_min(x, 1, SN_KEEPDIMS))));
        must_run(sn_set(wrong, sn_sum(sn_ne(x, sn_sub(sn_sub(column, row), length - 1)), 1)));
        expect_all(wrong, 0);
        end_case();
    }
}

// A map, tiles and column sums over more than 2^31 elements. The tensors have no guards, which would cross the bus.
static void test_wide_indices(void) {
    if (test_device() == SN_CPU || test_is_dry()) skip_test();
    int64_t rows = scaled(46350), columns = 46351;
    sn_tensor x = sn_empty(SN_CUDA, SN_U8, rows, columns), turned = sn_empty(SN_CUDA, SN_U8, columns, rows);
    sn_tensor wrong = blank_tensor(SN_I64, SHAPE(rows));
    bool fits = sn_check(x) == SN_OK && sn_check(turned) == SN_OK;
    if (fits) {
        must_run(sn_set(x, sn_mod(sn_add(sn_index(x, 0), sn_mul(sn_index(x, 1), 3)), 251)));
        must_run(sn_set(turned, sn_transpose(x)));
        sn_expr expected = sn_mod(sn_add(sn_index(turned, 1), sn_mul(sn_index(turned, 0), 3)), 251);
        must_run(sn_set(wrong, sn_sum(sn_ne(turned, expected), 0)));
    }
    sn_free(&x);
    sn_free(&turned);
    if (!fits) skip_test();
    expect_all(wrong, 0);
}

// A list that is taken in two parts. Its length is a multiple of 7.
static void test_scatter_in_parts(void) {
    if (test_device() == SN_CPU || test_is_dry() || scaled(100) < 100) skip_test();
    const int64_t count = (INT64_C(1) << 26) + 3, each = count / 7;
    sn_tensor counts = filled_tensor(SN_F64, SHAPE(7), 0), lasts = blank_tensor(SN_I64, SHAPE(7));
    must_run(sn_set_add(sn_gather(counts, sn_mod(sn_arange(0, count, 1), 7)), 1));
    must_run(sn_set(sn_gather(lasts, sn_mod(sn_arange(0, count, 1), 7)), sn_arange(-count, 0, 1)));
    expect_all(counts, (number)each);
    expect_values(lasts, VALUES(-7, -6, -5, -4, -3, -2, -1));
}

// A symmetric packed matrix is read in square tiles, by a map and by a reduction.
static void test_square_tiles(void) {
    if (test_device() == SN_CPU) skip_test();
    const int64_t n = 523;
    sn_tensor lower = blank_tensor(SN_F32, SHAPE(n, n)), whole = blank_tensor(SN_F32, SHAPE(n, n));
    sn_tensor wrong = blank_tensor(SN_I64, SHAPE(n));
    sn_expr row = sn_index(lower, 0), column = sn_index(lower, 1);
    must_run(sn_set(lower, sn_add(sn_mul(row, n), column)));
    sn_tensor packed = case_tensor(sn_to_packed(lower, SN_PACKED));
    must_run(sn_set(whole, packed));
    sn_expr expected = sn_add(sn_mul(sn_maximum(sn_index(lower, 0), sn_index(lower, 1)), n),
                              sn_minimum(sn_index(lower, 0), sn_index(lower, 1)));
    must_run(sn_set(wrong, sn_sum(sn_add(sn_astype(sn_ne(whole, expected), SN_I32), sn_ne(packed, whole)), 1)));
    expect_all(wrong, 0);
}

// The first block to finish must not change a row's value before the others have read it.
static void test_row_value_in_place(void) {
    if (test_device() == SN_CPU) skip_test();
    int64_t length = test_variant() ? 300001 : 50257;
    sn_tensor x = filled_tensor(SN_I32, SHAPE(8, length), 1), step = filled_tensor(SN_I32, SHAPE(8, 1), 10);
    sn_expr most = sn_temp();
    must_run(sn_let(most, sn_max(x, 1, SN_KEEPDIMS)), sn_set_add(x, sn_add(step, most)), sn_set_add(step, most));
    expect_all(x, 12);
    expect_all(step, 11);
}

static void test_windows_stay_in_one_piece(void) {
    if (test_device() == SN_CPU) skip_test();
    sn_tensor x = sn_placeholder(test_device(), SN_F32, 200, 16, 120, 120), y = sn_placeholder_like(x, x.device);
    expect_choice(sn_set(y, sn_pool_channels(SN_SUM, x, 5)), "fused: 200x16x14400");
}

static void test_work_that_is_faster_apart(void) {
    if (test_device() == SN_CPU) skip_test();
    const int64_t rows = 4099, columns = 2049;
    sn_tensor x = blank_tensor(SN_I32, SHAPE(rows, columns)), expected = blank_tensor(SN_I32, SHAPE(rows, columns));
    must_run(sn_set(x, sn_index(x)), sn_set(expected, sn_mul(sn_index(x, 0), columns)));
    assert_int_equal(summarize(sn_set_sub(x, sn_min(x, 0))).steps, 2);
    must_run(sn_set_sub(x, sn_min(x, 0)));
    expect_same_on_device(x, expected);
    sn_tensor real = sn_placeholder(test_device(), SN_F32, rows, columns);
    assert_int_equal(summarize(sn_set(real, sn_softmax(real, 0))).steps, 1);

    sn_tensor image = blank_tensor(SN_F32, SHAPE(2900, 2900)), gradient = blank_tensor(SN_F32, SHAPE(1450, 1450));
    sn_stmt unpooling = sn_set(image, sn_unpool(SN_MEAN, image, gradient, gradient, 2, 2, 2));
    expect_choice(unpooling, "1. fused: 1450x1450,");
    must_run(sn_set(gradient, 12), sn_set(image, sn_unpool(SN_MEAN, image, gradient, gradient, 2, 2, 2)));
    expect_all(image, 3);
}

TEST_MAIN(ON_DEVICES_OR_DRY(test_windows_stay_in_one_piece, 1), ON_DEVICES_OR_DRY(test_work_that_is_faster_apart, 1),
          ON_DEVICES(test_scatter_in_parts), ON_DEVICES(test_square_tiles), ON_DEVICES(test_wide_indices),
          ON_DEVICES_OR_DRY(test_row_value_in_place, 2), ON_DEVICES_OR_DRY(test_strategy, COUNT_OF(cases)),
          ON_DEVICES_OR_DRY(test_rows_past_the_chip, 1))
