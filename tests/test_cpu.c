// The CPU engine's own cases: sizes and layouts that reach each kind of tile, block and sharing among threads.
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

// The bytes of a tensor, from a seed, with no period that could hide a misplaced element.
static sn_tensor numbered_bytes(sn_dtype dtype, int64_t count, uint32_t seed) {
    sn_tensor x = blank_tensor(dtype, SHAPE(count));
    for (size_t i = 0; i < count * sn_dtype_size(dtype); i++) {
        seed = seed * 1664525 + 1013904223;
        ((uint8_t *)x.data)[i] = seed >> 26;
    }
    return x;
}

typedef struct copy_case {
    int64_t shape[3], to_strides[3], from_strides[3];
} copy_case;

// Views the fewest elements that a layout spans, so that an access beyond them meets a closed page.
static sn_tensor laid_out(sn_dtype dtype, const int64_t *shape, const int64_t *strides, uint32_t seed, sn_tensor *all) {
    int64_t first = 0, count = 1;
    for (int d = 0; d < 3; d++) {
        count += (shape[d] - 1) * llabs(strides[d]);
        if (strides[d] < 0) first -= (shape[d] - 1) * strides[d];
    }
    *all = numbered_bytes(dtype, count, seed);
    void *origin = (char *)all->data + first * (int64_t)sn_dtype_size(dtype);
    return sn_wrap_strided(origin, SN_CPU, dtype, 3, shape, strides);
}

static void check_copy(const copy_case *c, sn_dtype dtype) {
    const int64_t size = (int64_t)sn_dtype_size(dtype);
    sn_tensor source, got, wanted;
    const sn_tensor from = laid_out(dtype, c->shape, c->from_strides, 1, &source);
    const sn_tensor to = laid_out(dtype, c->shape, c->to_strides, 2, &got);
    const sn_tensor by_hand = laid_out(dtype, c->shape, c->to_strides, 2, &wanted);
    for (int64_t point = 0; point < c->shape[0] * c->shape[1] * c->shape[2]; point++) {
        int64_t to_offset = 0, from_offset = 0;
        for (int64_t d = 2, rest = point; d >= 0; rest /= c->shape[d--]) {
            to_offset += rest % c->shape[d] * c->to_strides[d];
            from_offset += rest % c->shape[d] * c->from_strides[d];
        }
        memcpy((char *)by_hand.data + to_offset * size, (char *)from.data + from_offset * size, size);
    }
    must_run(sn_set(to, from));
    assert_memory_equal(got.data, wanted.data, wanted.shape[0] * size);
}

// Each way of copying, in each element size. The gaps in a destination keep their bytes.
static void test_copies_between_layouts(void) {
    static const copy_case cases[] = {
        {{1, 1, 1003}, {0, 0, 1}, {0, 0, -1}},    {{1, 7, 301}, {0, 301, 1}, {0, 910, 3}},
        {{1, 5, 777}, {0, 1600, 2}, {0, 777, 1}}, {{1, 3, 2001}, {0, 2001, 1}, {0, 1, 3}},
        {{1, 2001, 3}, {0, 3, 1}, {0, 1, 2001}},  {{1, 1111, 3}, {0, 3, 1}, {0, 4, 1}},
        {{1, 1111, 3}, {0, 4, 1}, {0, 3, -1}},    {{1, 999, 5}, {0, 5, 1}, {0, 1, 0}},
        {{1, 70, 131}, {0, 131, 1}, {0, 1, 70}},  {{1, 19, 9}, {0, 9, 1}, {0, 1, 19}},
        {{1, 33, 99}, {0, 101, 1}, {0, 107, 1}},  {{1, 21, 70}, {0, 70, 1}, {0, 1, 0}},
        {{203, 5, 5}, {25, 5, 1}, {25, 1, 5}},    {{37, 13, 13}, {169, 13, 1}, {729, 54, 2}},
        {{35, 9, 11}, {99, 11, 1}, {1, 35, 315}}, {{3, 2, 2}, {4, 2, 1}, {1, -6, 3}},
        {{1, 1001, 2}, {0, 2, 1}, {0, 1, 0}},     {{1, 1001, 4}, {0, 4, 1}, {0, 1, 0}},
        {{1, 2001, 2}, {0, 2, 1}, {0, 1, 2003}},  {{1, 2, 2001}, {0, 2001, 1}, {0, 1, 2}},
    };
    static const sn_dtype sizes[] = {SN_U8, SN_F16, SN_I32, SN_F64};
    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(sizes); i++)
        check_copy(&cases[i / COUNT_OF(sizes)], sizes[i % COUNT_OF(sizes)]);
}

// A chain loads these itself, in blocks of every kind. Each row ends with its last element, and memory with the last
// row.
static void test_stepped_operands(void) {
    static const sn_dtype types[] = {SN_U8, SN_I32, SN_F64};
    static const int64_t lengths[] = {33, 130, 192, 513, 577, 1100};
    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(types) * 3; i++) {
        const int64_t n = lengths[i / 9], stride = 2 + (int64_t)i % 3, pitch = (n - 1) * stride + 1;
        const sn_dtype dtype = types[i / 3 % 3];
        model_begin();
        term *all = t_input(random_integers(dtype, SHAPE(3 * pitch), 0, 100));
        term *x = t_strided(all, 0, SHAPE(3, n), (int64_t[]){pitch, stride});
        model_result(T(sub, x, t_strided(all, 0, SHAPE(3, n), (int64_t[]){1, 2})), dtype);
        model_result(t_reduce(SN_MAX, x, SN_INTS((int64_t)i / 9 % 2)), dtype);
        assert_true(model_check() > 0.9);
    }
}

// Whole and partial batches, with ties and NaNs, in every layout. The extreme itself is sometimes wanted too.
static void test_searches_side_by_side(void) {
    static const int64_t sizes[][3] = {{1, 2077, 3}, {1, 9, 2},     {1, 333, 20}, {3, 70, 40},
                                       {1, 3, 2100}, {2, 19, 1031}, {1, 41, 8}};
    static const sn_dtype types[] = {SN_F32, SN_F64, SN_F16, SN_I32, SN_I64, SN_U8};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(types); i++) {
        const int64_t *size = sizes[i % COUNT_OF(sizes)], axis = size[1] < size[2] ? 1 : 2;
        const sn_dtype dtype = types[i % COUNT_OF(types)];
        const int64_t step = i % 5 == 0 ? 2 : 1, count = size[0] * size[1] * size[2] * step;
        model_begin();
        sn_tensor all = random_integers(dtype, SHAPE(count), 0, 9);
        for (int64_t at = 0; dtype == SN_F32 && at < count; at += 1 + at % 23) ((float *)all.data)[at] = NAN;
        term *x = t_strided(t_input(all), 0, SHAPE(size[0], size[1], size[2]),
                            (int64_t[]){size[1] * size[2] * step, size[2] * step, step});
        model_result(t_reduce(i % 4 < 2 ? SN_ARGMAX : SN_ARGMIN, x, SN_INTS(axis)), SN_I64);
        if (i % 4 == 0) model_result(t_reduce(SN_MAX, x, SN_INTS(axis)), dtype);
        assert_true(model_check() > 0.5);
    }
}

// A long row's extreme is found among its bits, whatever the signs, and a NaN of either sign wins.
static void test_extremes_of_halves(void) {
    static const double ranges[][2] = {{-3, 3}, {1, 9}, {-9, -1}};
    for (size_t i = 0; i < 4 * COUNT_OF(ranges); i++) {
        const sn_dtype dtype = i % 2 ? SN_F16 : SN_BF16;
        enum { ROWS = 9, COLUMNS = 301 };
        model_begin();
        sn_tensor x = random_tensor(dtype, SHAPE(ROWS, COLUMNS), ranges[i / 4][0], ranges[i / 4][1]);
        ((uint16_t *)x.data)[COLUMNS - 1] = 0x7fff;
        ((uint16_t *)x.data)[COLUMNS + 17 * i] = 0xffff;
        model_result(t_reduce(i / 2 % 2 ? SN_MAX : SN_MIN, t_input(x), SN_INTS(1)), dtype);
        assert_true(model_check() > 0.7);
    }
}

// Elements that folds widen as they load them, or keep as bytes.
static void test_narrow_reductions(void) {
    static const sn_dtype narrow[] = {SN_U8, SN_BOOL, SN_F16};
    static const sn_reduction kinds[] = {SN_MAX, SN_MIN, SN_SUM};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const sn_dtype dtype = narrow[i % COUNT_OF(narrow)];
        const sn_ints shape = SHAPE(shapes[i][0], shapes[i][1], shapes[i][2]);
        model_begin();
        term *x = t_input(dtype == SN_F16 ? random_tensor(dtype, shape, -2, 2)
                                          : random_integers(dtype, shape, 0, dtype == SN_BOOL ? 1 : UINT8_MAX));
        for (int axis = 1; axis < 3; axis++) {
            const sn_reduction kind = kinds[(i / COUNT_OF(narrow) + axis) % COUNT_OF(kinds)];
            model_result(t_reduce(kind, x, SN_INTS(axis)), kind == SN_SUM ? SN_F64 : dtype);
        }
        assert_true(model_check() > 0.9);
    }
}

// `any` and `all` stop at the tile that settles them, wherever that is. A true bool may be any byte.
static void test_questions_are_settled_anywhere(void) {
    enum { COUNT = 400003, NOWHERE = -1 };
    static const int64_t positions[] = {0, 70001, COUNT / 2, COUNT - 1, NOWHERE};
    sn_tensor x = blank_tensor(SN_BOOL, SHAPE(COUNT)), answer = blank_tensor(SN_BOOL, SHAPE(1));
    for (size_t i = 0; i < 2 * COUNT_OF(positions); i++) {
        const int64_t odd_one = positions[i / 2];
        sn_set_threads(i % 2 ? 3 : 1);
        memset(x.data, 0, COUNT);
        if (odd_one != NOWHERE) ((uint8_t *)x.data)[odd_one] = 0x80;
        must_run(sn_set(answer, sn_any(x)));
        assert_int_equal(*(uint8_t *)answer.data, odd_one != NOWHERE);
        memset(x.data, 2, COUNT);
        if (odd_one != NOWHERE) ((uint8_t *)x.data)[odd_one] = 0;
        must_run(sn_set(answer, sn_all(x)));
        assert_int_equal(*(uint8_t *)answer.data, odd_one == NOWHERE);
    }
    sn_set_threads(0);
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

// Lengths around a vector, a block and the first halving, with rows enough for every thread.
static void test_inner_products_of_bf16(void) {
    static const int64_t sizes[][2] = {{300, 64}, {270, 95}, {3, 129}, {131, 1000}, {2, 2049}, {3, 9001}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const int64_t shape[] = {1, sizes[i][0], sizes[i][1]};
        sn_set_threads(shape[1] > 128 ? 2 : 1);
        model_begin();
        term *x = operand(SN_BF16, shape, PADDED), *y = operand(SN_BF16, shape, CONTIGUOUS);
        term *column = t_input(random_tensor(SN_BF16, SHAPE(shape[2]), -2, 2));
        model_result(t_dot(t_view(x, SN_VIEW_SELECT, SN_INTS(0, 0)), column), SN_F32);
        model_result(t_reduce(SN_SUM, T(mul, x, y), SN_INTS(2)), SN_F32);
        assert_true(model_check() > 0.9);
    }
    sn_set_threads(0);
}

// The kept axis lies between the reduced ones, and a tile takes its rows along it. The last size is prefetched.
static void test_reductions_around_an_axis(void) {
    static const int64_t sizes[][3] = {{19, 67, 33},   {5, 9, 301}, {3, 1100, 40}, {7, 3, 4999},
                                       {9, 1200, 100}, {40, 23, 9}, {900, 2, 3}};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        const sn_dtype dtype = dtypes[i % COUNT_OF(dtypes)];
        sn_set_threads(i % 2 ? 3 : 1);
        model_begin();
        term *x = operand(dtype, sizes[i / 2], CONTIGUOUS);
        term *weights = t_input(random_tensor(dtype, SHAPE(sizes[i / 2][1], 1), -1, 1));
        model_result(t_reduce(SN_MAX, x, SN_INTS(0, 2)), dtype);
        model_result(t_reduce(SN_SUM, T(mul, x, weights), SN_INTS(0, 2)), SN_F64);
        assert_true(model_check() > 0.9);
    }
    sn_set_threads(0);
}

static void test_sums_keep_a_negative_zero(void) {
    static const int64_t lengths[] = {3, 9, 40, 300};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        const sn_dtype dtype = i % 2 ? SN_F64 : SN_F32;
        const int64_t n = lengths[i / 2];
        sn_tensor x = filled_tensor(dtype, SHAPE(n, n), -0.0), at = filled_tensor(SN_I32, SHAPE(n, n), 1);
        sn_tensor bags = blank_tensor(dtype, SHAPE(n, n)), sums = blank_tensor(dtype, SHAPE(n));
        expect_ok(sn_formula("bags = 1 / sum(x[at], axis=1)", bags, x, at));
        expect_all(bags, -INFINITY);
        expect_ok(sn_formula("sums = 1 / sum(x, axis=0) + 1 / sum(x, axis=1)", sums, x));
        expect_all(sums, -INFINITY);
    }
}

static void weighted_sums(sn_dtype dtype, const int64_t *shape, layout kind) {
    term *x = operand(dtype, shape, kind), *weights = t_input(random_tensor(dtype, SHAPE(shape[1], 1), -1, 1));
    model_result(t_reduce(SN_SUM, T(mul, x, weights), SN_INTS(1)), SN_F64);
    model_result(t_reduce(SN_MEAN, T(mul, T(exp, weights), operand(dtype, shape, kind)), SN_INTS(0, 1)), SN_F64);
}

static void test_weighted_sums(void) {
    for_each_case(weighted_sums);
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
          ON_TARGETS(test_index_maps), ON_TARGETS(test_copies_between_layouts), ON_TARGETS(test_narrow_reductions),
          ON_TARGETS(test_extremes_of_halves), ON_TARGETS(test_weighted_sums), ON_TARGETS(test_searches_side_by_side),
          ON_TARGETS(test_stepped_operands), ON_TARGETS(test_questions_are_settled_anywhere),
          ON_TARGETS(test_inner_products_of_bf16), ON_TARGETS(test_reductions_around_an_axis),
          ON_TARGETS(test_sums_keep_a_negative_zero))
