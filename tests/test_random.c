// Random numbers. Every target is held to one reference stream, and so to each other.
#include "reference/model.h"
#include "support/harness.h"

// The known answers that Philox's authors publish with Random123.
static void test_reference_philox(void) {
    uint32_t zeros[4] = {0}, ones[4] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    uint32_t pi[4] = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
    philox_block(zeros, 0, 0);
    philox_block(ones, UINT32_MAX, UINT32_MAX);
    philox_block(pi, 0xa4093822, 0x299f31d0);
    assert_memory_equal(zeros, ((uint32_t[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}), sizeof zeros);
    assert_memory_equal(ones, ((uint32_t[]){0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}), sizeof ones);
    assert_memory_equal(pi, ((uint32_t[]){0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}), sizeof pi);
}

static void test_uniform_stream(void) {
    static const int64_t offsets[] = {0, 1, 6, (INT64_C(1) << 32) - 9, (INT64_C(1) << 34) - 13, INT64_MAX - 1000};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        model_begin();
        model_result(t_uniform(SHAPE(7, 37), (int64_t)random_bits(), offsets[i]), SN_F32);
        assert_true(model_check() == 1);
    }
}

static void test_stream_ignores_threads_and_layout(void) {
    int64_t rows = scaled(301);
    model_begin();
    term *stream = t_uniform(SHAPE(rows, 404), 42, 3), *by_columns = t_input(blank_tensor(SN_F32, SHAPE(404, rows)));
    model_result(stream, SN_F32);
    model_assign(t_view(by_columns, SN_VIEW_TRANSPOSE, SN_INTS(1, 0)), SN_SET, stream);
    model_result(t_view(stream, SN_VIEW_SLICE, SN_INTS(1, -2, SN_END, -3)), SN_F32);
    model_result(t_reduce(SN_MAX, stream, SN_INTS(0)), SN_F32);
    for (int threads = 1; threads <= 4; threads++) {
        sn_set_threads(threads);
        model_check();
    }
}

static number fraction_at(sn_dtype dtype, uint64_t seed, uint64_t at) {
    const number high = (philox_word(seed, 2, at) & 0xffffff) * 0x1p-24L;
    return dtype == SN_F32 ? high : high + (philox_word(seed, 3, at) & 0x1fffffff) * 0x1p-53L;
}

static number normal_at(sn_dtype dtype, uint64_t seed, uint64_t at) {
    const number radius = sqrtl(-2 * logl(1 - fraction_at(dtype, seed, at & ~UINT64_C(1))));
    const number angle = 2 * M_PIl * fraction_at(dtype, seed, at | 1);
    return radius * (at % 2 ? sinl(angle) : cosl(angle));
}

// A transposed stream is drawn an element at a time, and must have the bits of one that is drawn in runs.
static void test_normal_stream(void) {
    enum { ROWS = 7, COLUMNS = 91 };
    static const int64_t offsets[] = {0, 1, 6, (INT64_C(1) << 34) - 13, -100};
    const sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    const number tolerance = 6 * (dtype == SN_F64 ? 0x1p-52 : 0x1p-23);
    sn_tensor x = blank_tensor(dtype, SHAPE(ROWS, COLUMNS)), turned = blank_tensor(dtype, SHAPE(COLUMNS, ROWS));
    for (size_t o = 0; o < COUNT_OF(offsets); o++) {
        const int64_t seed = (int64_t)random_bits();
        expect_ok(sn_assign(x, sn_normal(x, seed, offsets[o])));
        expect_ok(sn_assign(turned, sn_transpose(sn_normal(x, seed, offsets[o]))));
        expect_equal_tensors(x, sn_transpose(turned));
        const number *values = read_tensor(x);
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            const number expected = normal_at(dtype, (uint64_t)seed, (uint64_t)(offsets[o] + i));
            if (!(fabsl(values[i] - expected) <= tolerance * fabsl(expected) + 0x1p-58))
                fail_at(SN_HERE, "element %d is %.17Lg, not %.17Lg", i, values[i], expected);
        }
    }
}

// The mean of x^power, or with a lag of x[i] * x[i + lag].
static double moment(const number *x, int64_t count, int power, int lag) {
    double total = 0;
    for (int64_t i = 0; i + lag < count; i++) total += lag ? (double)(x[i] * x[i + lag]) : pow((double)x[i], power);
    return total / (double)(count - lag);
}

// Within five standard errors. The stream's seed is fixed, so this cannot fail by chance from run to run.
static void expect_moment(double seen, double mean, double deviation, int64_t count) {
    if (!(fabs(seen - mean) < 5 * deviation / sqrt((double)count)))
        fail_at(SN_HERE, "a moment is %g, not %g", seen, mean);
}

static void test_moments(void) {
    enum { COUNT = 200000 };
    sn_tensor x = blank_tensor(test_variant() ? SN_F64 : SN_F32, SHAPE(COUNT));
    expect_ok(sn_assign(x, sn_uniform(x, 7, 0)));
    const number *values = read_tensor(x);
    int finer_than_f32 = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(values[i] >= 0 && values[i] < 1);
        finer_than_f32 += values[i] != (float)values[i];
    }
    assert_true(x.dtype == SN_F32 || finer_than_f32 > COUNT * 0.99);
    expect_moment(moment(values, COUNT, 1, 0), 1 / 2.0, 0.29, COUNT);
    expect_moment(moment(values, COUNT, 2, 0), 1 / 3.0, 0.30, COUNT);
    expect_moment(moment(values, COUNT, 0, 1), 1 / 4.0, 0.30, COUNT);

    expect_ok(sn_assign(x, sn_normal(x, 7, 0)));
    values = read_tensor(x);
    static const double means[] = {0, 1, 0, 3}, deviations[] = {1, 1.42, 3.88, 9.8};
    for (int i = 0; i < 4; i++) {
        expect_moment(moment(values, COUNT, i + 1, 0), means[i], deviations[i], COUNT);
        expect_moment(moment(values, COUNT, 0, i + 1), 0, 1, COUNT);
    }
}

static void test_offset_continues_the_stream(void) {
    sn_tensor whole = blank_tensor(test_variant() ? SN_F64 : SN_F32, SHAPE(100));
    sn_tensor rest = blank_tensor(whole.dtype, SHAPE(67));
    must_run(sn_set(whole, sn_normal(whole, 5, 10)), sn_set(rest, sn_normal(rest, 5, 43)));
    expect_equal_tensors(rest, sn_slice(whole, 0, 33, SN_END, 1));
    must_run(sn_set(whole, sn_uniform(whole, 5, 10)), sn_set(rest, sn_uniform(rest, 5, 43)));
    expect_equal_tensors(rest, sn_slice(whole, 0, 33, SN_END, 1));
}

static void test_dropout_is_one_step(void) {
    model_begin();
    term *x = t_input(random_tensor(SN_F32, SHAPE(64, 100), -1, 1));
    term *kept = T(ge, t_uniform(SHAPE(64, 100), 9, 0), t_real(0.25));
    model_assign(x, SN_SET, T(div, T(mul, x, kept), t_real(0.75)));
    model_result(kept, SN_BOOL);
    assert_true(model_check() == 1);

    sn_tensor y = x->tensor;
    plan_summary plan = summarize(sn_set_mul(y, sn_div(sn_ge(sn_uniform(y, 9, 0), 0.1), 0.9)));
    assert_string_equal(plan.engines, "fused");
    assert_int_equal(plan.temp_bytes, 0);
}

TEST_MAIN(ON_HOST(test_reference_philox), ON_TARGETS_OR_DRY(test_uniform_stream, 1),
          ON_TARGETS_OR_DRY(test_stream_ignores_threads_and_layout, 1), ON_TARGETS_TIMES(test_moments, 2),
          ON_TARGETS_TIMES(test_normal_stream, 2), ON_TARGETS_OR_DRY(test_offset_continues_the_stream, 2),
          ON_TARGETS_OR_DRY(test_dropout_is_one_step, 1))
