// The CPU engine's own cases: sizes and layouts that reach each kind of tile, block and sharing among threads.
#include <math.h>
#include <stdlib.h>

#include "reference/model.h"
#include "support/harness.h"

// Rows that are flat, partial, short, full and ragged; tiles that are cropped; groups that are few enough to split.
static const int64_t shapes[][3] = {
    {1, 1, 1},     {2, 3, 5},    {1, 700, 3}, {3, 257, 2}, {2, 37, 17},   {1, 67, 33}, {2, 35, 129},  {1, 5, 4999},
    {1, 2, 40001}, {1, 3001, 7}, {41, 2, 64}, {300, 3, 4}, {1, 150, 301}, {9, 70, 16}, {1, 1500, 12},
};
static const sn_dtype dtypes[] = {SN_F32, SN_F64, SN_BF16};

typedef enum layout { CONTIGUOUS, PADDED, TRANSPOSED, REVERSED, EVERY_OTHER, LAYOUTS } layout;

static term *operand(sn_dtype dtype, const int64_t *shape, layout kind) {
    const int64_t a = shape[0], b = shape[1], c = shape[2];
    const int64_t strides[LAYOUTS][3] = {
        [CONTIGUOUS] = {b * c, c, 1}, [PADDED] = {b * (c + 1), c + 1, 1},    [TRANSPOSED] = {b * c, 1, b},
        [REVERSED] = {b * c, c, -1},  [EVERY_OTHER] = {2 * b * c, 2 * c, 2},
    };
    const int64_t first = kind == REVERSED ? c - 1 : 0;
    int64_t last = 0;
    for (int d = 0; d < 3; d++) last += (shape[d] - 1) * llabs(strides[kind][d]);
    return t_strided(t_input(random_tensor(dtype, SHAPE(last + 1), -2, 2)), first, SHAPE(a, b, c), strides[kind]);
}

// Runs a case on every shape, with dtypes, layouts and thread counts in turn. SINTER_TEST_SCALE takes in more of those.
static void for_each_case(void (*body)(sn_dtype dtype, const int64_t *shape, layout kind)) {
    for (int64_t round = 0; round < scaled(2); round++) {
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            const layout kind = round == 0 ? CONTIGUOUS : (layout)((i + round) % LAYOUTS);
            const sn_dtype dtype = dtypes[round == 0 ? 0 : (i + round) % COUNT_OF(dtypes)];
            sn_set_threads(1 + (int)((i + round / 15) % 2) * 2);
            model_begin();
            body(dtype, shapes[i], kind);
            assert_true(model_check() > 0.9);
        }
    }
    sn_set_threads(0);
}

static void broadcasts(sn_dtype dtype, const int64_t *shape, layout kind) {
    term *x = operand(dtype, shape, kind), *y = operand(dtype, shape, CONTIGUOUS);
    term *by_column = T(exp, t_input(random_tensor(dtype, SHAPE(shape[2]), -1, 1)));
    term *by_row = T(sin, t_input(random_tensor(dtype, SHAPE(shape[0], shape[1], 1), -1, 1)));
    term *row_number = t_cast(t_index(SHAPE(shape[0], shape[1], shape[2]), SN_INTS(1)), SN_F32);
    model_assign(y, SN_SET_SUB, T(add, T(mul, x, by_column), T(where, T(lt, y, x), by_row, row_number)));
    model_assign(x, SN_SET, T(arctan2, by_row, by_column));
}

static void reductions(sn_dtype dtype, const int64_t *shape, layout kind) {
    term *x = operand(dtype, shape, kind);
    model_result(t_reduce(SN_SUM, T(mul, x, x), SN_INTS(2)), SN_F64);
    model_result(t_reduce(SN_MAX, x, SN_INTS(1)), dtype);
    model_result(t_reduce(SN_MEAN, x, SN_INTS(0, 2)), SN_F64);
    model_result(t_reduce(SN_SUM, x, SN_INTS(0, 1)), SN_F64);
    model_result(t_reduce(SN_SUM, T(lt, x, t_real(0)), SN_INTS(0, 1, 2)), SN_I64);
}

static void sweeps(sn_dtype dtype, const int64_t *shape, layout kind) {
    term *x = operand(dtype, shape, kind), *y = operand(dtype, shape, CONTIGUOUS);
    model_result(t_reduce(SN_SOFTMAX, y, SN_INTS(1)), SN_F32);
    model_result(t_reduce(SN_VAR, T(add, x, y), SN_INTS(1, 2)), SN_F64);
    model_assign(x, SN_SET, t_reduce(SN_SOFTMAX, x, SN_INTS(2)));
}

static void index_maps(sn_dtype dtype, const int64_t *shape, layout kind) {
    term *x = operand(dtype, shape, kind);
    term *columns = t_input(random_integers(SN_I32, SHAPE(shape[2]), -shape[2], shape[2] - 1));
    term *rows = t_input(random_integers(SN_I64, SHAPE(shape[1]), -shape[1], shape[1] - 1));
    term *noise = t_uniform(SHAPE(shape[0], shape[1], shape[2]), 7, (INT64_C(1) << 34) - 9);
    model_result(T(add, t_gather(x, 2, &columns, 1), t_gather(x, 1, &rows, 1)), dtype);
    model_result(t_pad(t_pad(x, 2, 3, 18, t_real(5)), 1, 1, 1, t_real(-1)), dtype);
    model_assign(x, SN_SET, noise);
}

static void test_broadcasts(void) {
    for_each_case(broadcasts);
}

static void test_reductions(void) {
    for_each_case(reductions);
}

static void test_several_sweeps(void) {
    for_each_case(sweeps);
}

static void test_index_maps(void) {
    for_each_case(index_maps);
}

// Every count of rows and vectors in a block of the fused product, sums longer than one pass, and both layouts.
static void test_fused_products(void) {
    static const int64_t sizes[][3] = {{2, 2, 2},     {7, 3, 5},      {9, 16, 11},   {4, 48, 6},
                                       {97, 17, 610}, {101, 227, 45}, {98, 242, 43}, {99, 193, 131}};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        const int64_t m = sizes[i / 2][0], n = sizes[i / 2][1], k = sizes[i / 2][2];
        const sn_dtype dtype = i % 2 ? SN_F64 : SN_F32;
        const layout kind = i > 8 && i % 3 == 0 ? TRANSPOSED : PADDED;
        model_begin();
        term *a = t_view(operand(dtype, (int64_t[]){1, m, k}, kind), SN_VIEW_SELECT, SN_INTS(0, 0));
        term *b = t_view(operand(dtype, (int64_t[]){1, k, n}, kind), SN_VIEW_SELECT, SN_INTS(0, 0));
        term *c = t_view(operand(dtype, (int64_t[]){1, m, n}, kind), SN_VIEW_SELECT, SN_INTS(0, 0));
        model_assign(c, SN_SET_MUL, T(add, t_dot(a, b), t_input(random_tensor(dtype, SHAPE(n), -1, 1))));
        assert_true(model_check() > 0.9);
    }
}

// An output too large for the caches bypasses them, whatever the alignment of its rows.
static void test_streamed_rows(void) {
    enum { ROWS = 4200, COLUMNS = 2047 };
    sn_tensor out = blank_tensor(SN_I32, SHAPE(ROWS, COLUMNS + 2));
    sn_tensor inside = sn_slice(out, 1, 1, -1, 1);
    must_run(sn_set(inside, sn_index(inside)));
    const int32_t *at = out.data;
    int64_t wrong = 0;
    for (int row = 0; row < ROWS; row++)
        for (int column = -1; column <= COLUMNS; column++)
            wrong += *at++ != (column < 0 || column == COLUMNS ? -1 : row * COLUMNS + column);
    assert_int_equal(wrong, 0);
}

// Floats whose bits are spread evenly over every sign, exponent and significand.
static sn_tensor all_kinds_of_float(int64_t count) {
    sn_tensor x = blank_tensor(SN_F32, SHAPE(count));
    for (int64_t i = 0; i < count; i++) ((uint32_t *)x.data)[i] = (uint32_t)(i * ((INT64_C(1) << 32) / count | 1));
    return x;
}

static void test_square_roots_are_exact(void) {
    const int64_t count = scaled(1000003);
    sn_tensor x = all_kinds_of_float(count), root = blank_tensor(SN_F32, SHAPE(count));
    must_run(sn_set(root, sn_sqrt(x)));
    for (int64_t i = 0; i < count; i++) {
        const float got = ((float *)root.data)[i], wanted = sqrtf(((float *)x.data)[i]);
        if (got != wanted && !(isnan(got) && isnan(wanted))) fail_msg("%a should be %a", got, wanted);
    }
}

TEST_MAIN(ON_TARGETS(test_fused_products), ON_TARGETS(test_streamed_rows), ON_TARGETS(test_square_roots_are_exact),
          ON_TARGETS(test_broadcasts), ON_TARGETS(test_reductions), ON_TARGETS(test_several_sweeps),
          ON_TARGETS(test_index_maps))
