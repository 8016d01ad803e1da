// Reductions in every class of shape for which an engine has a strategy.
#include "reference/generate.h"
#include "support/harness.h"

typedef struct shape_class {
    extents shape, axes; // no axes for all
} shape_class;

// The first size is scaled.
static const shape_class classes[] = {
    // Rows, from very short to too long to hold on chip
    {{2, {5000, 1}}, {1, {1}}},
    {{2, {20011, 3}}, {1, {1}}},
    {{2, {4001, 17}}, {1, {1}}},
    {{2, {515, 128}}, {1, {1}}},
    {{2, {67, 1000}}, {1, {-1}}},
    {{2, {9, 8192}}, {1, {1}}},
    {{2, {3, 50257}}, {1, {1}}},
    // Columns
    {{2, {3, 20011}}, {1, {0}}},
    {{2, {20011, 3}}, {1, {0}}},
    {{2, {257, 259}}, {1, {0}}},
    {{2, {1024, 64}}, {1, {0}}},
    // Middle axes, outer axes, and all
    {{3, {7, 301, 33}}, {1, {1}}},
    {{3, {500, 5, 4}}, {1, {1}}},
    {{3, {37, 6, 301}}, {2, {0, 2}}},
    {{4, {5, 31, 7, 61}}, {2, {1, 3}}},
    {{1, {100003}}, {0}},
    {{2, {3, 2}}, {0}},
};

static const shape_class *this_class(void) {
    return &classes[(size_t)test_variant() % COUNT_OF(classes)];
}

static extents scaled_shape(void) {
    extents shape = this_class()->shape;
    shape.at[0] = scaled(shape.at[0]);
    return shape;
}

static term *reduced(sn_reduction kind, term *x) {
    extents axes = this_class()->axes;
    axes.at[axes.rank++] = SN_KEEPDIMS;
    return t_reduce(kind, x, ints_of(&axes));
}

static term *float_input(sn_dtype dtype, double low, double high) {
    extents shape = scaled_shape();
    return t_input(random_tensor(dtype, ints_of(&shape), low, high));
}

static void check_twice(void) {
    sn_set_threads((int)random_int(1, 4));
    assert_true(model_check() > 0.95);
    model_check();
}

// One run a kind, as each alone may get a plan of its own.
static void test_each_kind(void) {
    static const sn_reduction kinds[] = {SN_SUM, SN_MAX, SN_VAR, SN_ARGMIN, SN_SOFTMAX};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        model_begin();
        model_result(reduced(kinds[i], float_input(SN_F32, -5, -1)), SN_F32);
        check_twice();
    }
}

static void test_several_kinds_together(void) {
    model_begin();
    term *x = float_input(SN_F32, 0.9999, 1.0001);
    model_result(reduced(SN_PROD, x), SN_F32);
    model_result(reduced(SN_MIN, x), SN_F32);
    model_result(reduced(SN_ARGMAX, x), SN_I64); // with many ties
    model_result(reduced(SN_MEAN, x), SN_F32);
    term *rare = T(gt, x, t_real(1 + 0x1.8p-14));
    model_result(reduced(SN_ANY, rare), SN_BOOL);
    model_result(reduced(SN_ALL, T(bit_not, rare)), SN_BOOL);
    check_twice();
}

static void test_chain_in_place(void) {
    static const sn_dtype dtypes[] = {SN_F32, SN_F64, SN_BF16, SN_F16};
    model_begin();
    term *x = float_input(dtypes[random_int(0, COUNT_OF(dtypes) - 1)], -2, 3);
    term *centred = model_let(T(sub, x, reduced(SN_MEAN, x)));
    term *spread = T(add, reduced(SN_MEAN, T(square, centred)), t_real(1e-5));
    model_assign(x, SN_SET, T(mul, centred, T(rsqrt, spread)));
    model_result(spread, SN_F32);
    check_twice();
}

// Each dtype but f32, summed exactly and searched.
static void test_other_dtypes(void) {
    extents shape = scaled_shape();
    for (sn_dtype dtype = (sn_dtype)(test_variant() % 2); dtype < SN_DTYPE_COUNT; dtype += 2) {
        if (dtype == SN_F32) continue;
        model_begin();
        int64_t limit = dtype == SN_BOOL ? 1 : dtype == SN_I32 ? INT32_MAX : dtype == SN_I64 ? INT64_MAX / 3 : 100;
        term *x = t_input(random_integers(dtype, ints_of(&shape), dtype >= SN_U8 ? 0 : -limit, limit));
        model_result(reduced(SN_SUM, x), is_float(dtype) ? SN_F64 : SN_I64);
        model_result(reduced(one_in(2) ? SN_MAX : SN_MIN, x), dtype);
        check_twice();
    }
}

static void test_nan_and_infinity(void) {
    extents shape = scaled_shape();
    int64_t count = count_of(shape);
    model_begin();
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = one_in(3) ? -INFINITY : (number)random_int(-9, 9);
    values[count - 1] = values[random_int(0, count - 1)] = NAN;
    values[random_int(0, count - 1)] = INFINITY;
    term *x = t_input(tensor_of(SN_F32, ints_of(&shape), values, count));
    model_result(reduced(SN_SUM, x), SN_F32);
    model_result(reduced(SN_MAX, x), SN_F32);
    model_result(reduced(SN_MIN, x), SN_F32);
    model_result(reduced(SN_ARGMAX, x), SN_I32);
    model_check();
}

static void test_rows_of_a_million(void) {
    model_begin();
    term *x = t_input(random_tensor(SN_F32, SHAPE(2, scaled(1000003)), -4, 4));
    model_result(t_reduce(SN_SUM, x, SN_INTS(1)), SN_F32);
    model_assign(x, SN_SET_SUB, t_reduce(SN_MAX, x, SN_INTS(1, SN_KEEPDIMS)));
    check_twice();
}

// Masked logits: a running maximum starts at -inf, and must not turn that into NaN.
static void test_softmax_after_a_long_mask(void) {
    static const int64_t lengths[] = {3, 1000, 50257, 1000003};
    int64_t length = scaled(lengths[test_variant()]) + 2;
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2, length), -INFINITY), total = blank_tensor(SN_F32, SHAPE(2));
    sn_tensor open = sn_slice(x, 1, -2, SN_END, 1), y = blank_tensor(SN_F32, SHAPE(2, length));
    write_tensor(open, (number[]){1000, 1000, -1000, -INFINITY});
    must_run(sn_set(y, sn_softmax(x, 1)));
    expect_values(sn_slice(y, 1, -2, SN_END, 1), VALUES(0.5, 0.5, 1, 0));
    expect_all(sn_slice(y, 1, 0, -2, 1), 0);
    must_run(sn_set(total, sn_logsumexp(x, 1)));
    expect_close(total, VALUES(1000 + M_LN2, -1000), 0, 2e-7);
}

// Equal terms are the worst case for a running sum, whose error here would be percents.
static void test_sums_are_as_accurate_as_pairwise(void) {
    static const int64_t widths[] = {1, 2, 5, 64};
    int64_t width = widths[test_variant()], length = scaled(2000000 / width) + 3;
    sn_tensor x = filled_tensor(SN_F32, SHAPE(length * width), 0.1F), sums = blank_tensor(SN_F32, SHAPE(width));
    number *expected = case_numbers(width);
    for (int64_t i = 0; i < width; i++) expected[i] = (number)0.1F * length;
    for (int threads = 1; threads <= 3; threads += 2) {
        sn_set_threads(threads);
        must_run(sn_set(sums, sn_sum(sn_reshape(x, length, width), 0)));
        expect_close(sums, expected, width, 0, 1e-6);
        must_run(sn_set(sums, sn_sum(sn_reshape(x, width, length), 1)));
        expect_close(sums, expected, width, 0, 1e-6);
    }
}

static int64_t first_extreme(const number *values, int64_t length, int sign) {
    int64_t best = 0;
    for (int64_t i = 1; i < length && !isnan(values[best]); i++)
        if (isnan(values[i]) || sign * values[i] > sign * values[best]) best = i;
    return best;
}

// Lengths around a vector and a group of them, and one that threads share. Ties are common, and so are NaNs.
static void test_positions_are_the_first(void) {
    static const int64_t lengths[] = {7, 15, 16, 17, 63, 64, 65, 200, 1001, 300007};
    int64_t length = lengths[test_variant()], rows = length < 2000 ? 37 : 1;
    sn_set_threads(2);
    for (sn_dtype dtype = SN_F16; dtype <= SN_BOOL; dtype++) {
        describe_case("%s", sn_dtype_name(dtype));
        sn_tensor x = filled_tensor(dtype, SHAPE(rows, length), dtype != SN_BOOL);
        number *values = read_tensor(x);
        const number odd[] = {0, 1, dtype == SN_BOOL ? 1 : 2, is_float(dtype) ? NAN : 0};
        for (int64_t i = 0; i < 6 * rows; i++) values[random_int(0, rows * length - 1)] = odd[random_int(0, 24) / 8];
        write_tensor(x, values);
        sn_tensor top = blank_tensor(SN_I64, SHAPE(rows)), bottom = blank_tensor(SN_I32, SHAPE(rows));
        sn_tensor least = blank_tensor(SN_F32, SHAPE(rows));
        must_run(sn_set(top, sn_argmax(x, 1)));
        must_run(sn_set(least, sn_min(x, 1)), sn_set(bottom, sn_argmin(x, 1)));

        number *expected = case_numbers(3 * rows);
        for (int64_t row = 0; row < rows; row++) {
            const number *line = values + row * length;
            expected[row] = first_extreme(line, length, 1);
            expected[rows + row] = first_extreme(line, length, -1);
            expected[2 * rows + row] = line[(int64_t)expected[rows + row]];
        }
        expect_values(top, expected, rows);
        expect_values(bottom, expected + rows, rows);
        expect_values(least, expected + 2 * rows, rows);
        end_case();
    }
}

// Too long to stay in registers, and not a whole number of blocks. The extremes are tied, or last of all.
static void test_long_lines_are_read_once(void) {
    static const int64_t widths[] = {1, 3, 700};
    int64_t width = widths[test_variant()], length = (test_device() == SN_CPU ? 400000 : 9000000) / width + 1;
    sn_tensor x = random_integers(SN_F32, SHAPE(length, width), 10000, 10009),
              spread = blank_tensor(SN_F32, SHAPE(width));
    sn_tensor top = blank_tensor(SN_I64, SHAPE(width)), bottom = blank_tensor(SN_I64, SHAPE(width));
    number *values = read_tensor(x), *line = case_numbers(length), *expected = case_numbers(3 * width);
    for (int64_t column = 0; column < width; column++) {
        values[(length - 1) * width + column] = 9990;
        for (int tie = 0; tie < 2; tie++) values[random_int(0, length - 2) * width + column] = 10010;
        number mean = 0;
        for (int64_t i = 0; i < length; i++) mean += (line[i] = values[i * width + column]) / length;
        for (int64_t i = 0; i < length; i++) expected[column] += (line[i] - mean) * (line[i] - mean) / length;
        expected[width + column] = first_extreme(line, length, 1);
        expected[2 * width + column] = length - 1;
    }
    write_tensor(x, values);
    must_run(sn_set(spread, sn_var(x, 0)), sn_set(top, sn_argmax(x, 0)), sn_set(bottom, sn_argmin(x, 0)));
    expect_close(spread, expected, width, 0, 1e-5);
    expect_values(top, expected + width, width);
    expect_values(bottom, expected + 2 * width, width);
}

// Bytes are added in 32 bits only while their sum must fit.
static void test_sums_of_bytes_do_not_wrap(void) {
    sn_tensor byte = filled_tensor(SN_U8, SHAPE(1), 255), total = blank_tensor(SN_I64, SCALAR);
    for (int64_t length = INT32_MAX / 255; length <= INT32_MAX / 255 + 1; length++) {
        must_run(sn_set(total, sn_sum(sn_broadcast(byte, length))));
        expect_all(total, 255 * length);
    }
}

static void test_empty_axes(void) {
    model_begin();
    term *x = t_input(blank_tensor(SN_F32, SHAPE(0, 3)));
    static const sn_reduction kinds[] = {SN_SUM, SN_PROD, SN_ANY, SN_ALL, SN_MEAN, SN_VAR};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) model_result(t_reduce(kinds[i], x, SN_INTS(0)), SN_F32);
    model_result(t_reduce(SN_MAX, x, SN_INTS(1)), SN_F32);
    assert_true(model_check() == 1);
}

// Through fusion, the rows of a chain are read from memory once.
static void test_chains_are_one_step(void) {
    sn_tensor x = sn_placeholder(test_device(), SN_F32, 2048, 1000), y = sn_placeholder(test_device(), SN_F32, 2048);
    sn_expr unit = sn_div(sn_sub(x, sn_mean(x, 1, SN_KEEPDIMS)), sn_std(x, 1, SN_KEEPDIMS));
    sn_tensor narrow = sn_placeholder(test_device(), SN_F32, 20000, 3);
    plan_summary plans[] = {summarize(sn_set(narrow, sn_softmax(narrow, 1))),
                            summarize(sn_set(x, sn_log_softmax(unit, 1))), summarize(sn_set(y, sn_argmax(unit, 1))),
                            summarize(sn_set(y, sn_logsumexp(x, 1)), sn_set(x, sn_softmax(x, 1)))};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        assert_string_equal(plans[i].engines, "fused");
        assert_int_equal(plans[i].temp_bytes, 0);
    }
}

// The CPU reduces the parts one by one. They differ in length and dtype, and one has a single element to combine.
static void test_concatenations(void) {
    static const sn_reduction kinds[] = {SN_SUM, SN_MAX, SN_MIN, SN_ANY, SN_VAR, SN_ARGMAX, SN_SOFTMAX, SN_LOGSUMEXP};
    static const sn_dtype dtypes[][2] = {{SN_F32, SN_F32}, {SN_F16, SN_U8}, {SN_U8, SN_I32}, {SN_BOOL, SN_F64}};
    const sn_dtype *pair = dtypes[test_variant() / 2];
    const int axis = test_variant() % 2;
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        model_begin();
        const int64_t lengths[] = {70, 1, 33, 120};
        term *parts[COUNT_OF(lengths)];
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            sn_ints shape = SHAPE(axis ? 40 : lengths[i], axis ? lengths[i] : 40);
            parts[i] = t_input(random_integers(pair[i % 2], shape, 0, pair[i % 2] == SN_BOOL ? 1 : 9));
        }
        term *joined = t_concatenate(axis, parts, COUNT_OF(parts));
        model_result(t_reduce(kinds[k], joined, SN_INTS(axis)), SN_F32);
        model_result(t_reduce(kinds[k], T(mul, joined, t_real(0.5)), SN_INTS(0, 1)), SN_F32);
        assert_true(model_check() > 0.95);
    }
}

#define EACH_CLASS(body) ON_TARGETS_OR_DRY(body, COUNT_OF(classes))
TEST_MAIN(ON_DEVICES_TIMES(test_concatenations, 8), EACH_CLASS(test_each_kind),
          ON_DEVICES_OR_DRY(test_several_kinds_together, COUNT_OF(classes)),
          ON_DEVICES_OR_DRY(test_chain_in_place, COUNT_OF(classes)), EACH_CLASS(test_other_dtypes),
          EACH_CLASS(test_nan_and_infinity), ON_DEVICES_OR_DRY(test_rows_of_a_million, 1),
          ON_TARGETS_OR_DRY(test_softmax_after_a_long_mask, 4),
          ON_TARGETS_OR_DRY(test_sums_are_as_accurate_as_pairwise, 4),
          ON_TARGETS_TIMES(test_positions_are_the_first, 10), ON_DEVICES_TIMES(test_long_lines_are_read_once, 3),
          ON_DEVICES(test_sums_of_bytes_do_not_wrap), ON_DEVICES_OR_DRY(test_empty_axes, 1),
          ON_DEVICES_OR_DRY(test_chains_are_one_step, 1))
