// Products that an engine computes itself where BLAS has none or is slow: batches, integers, bf16 and thin shapes.
#include <math.h>
#include <string.h>

#include "reference/generate.h"
#include "support/harness.h"

static term *operand(sn_dtype dtype, int64_t batches, int64_t rows, int64_t columns) {
    const bool by_columns = one_in(3);
    const int64_t lines = by_columns ? columns : rows, length = by_columns ? rows : columns;
    const int64_t step = length + (one_in(3) ? 3 : 0);
    const int64_t strides[] = {lines * step, by_columns ? 1 : step, by_columns ? step : 1};
    const int64_t span = batches * lines * step - (step - length);
    term *memory = t_input(random_integers(dtype, SHAPE(span), dtype >= SN_U8 ? 0 : -4, dtype == SN_BOOL ? 1 : 4));
    return t_strided(memory, 0, SHAPE(batches, rows, columns), strides);
}

// Batches, m, n and k. Between them they take each way of reading b, and each block of rows and vectors.
static const int64_t sizes[][4] = {{70, 3, 3, 3},   {9, 8, 17, 9},   {5, 1, 70, 33}, {1, 2, 130, 131},
                                   {1, 7, 40, 259}, {2, 53, 5, 257}, {3, 13, 67, 20}};

static void test_shapes(void) {
    const sn_dtype dtype = (sn_dtype)test_variant();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (test_device() != SN_CPU && !one_in(3)) continue; // each compiles kernels
        const int64_t batches = sizes[i][0], m = sizes[i][1], n = sizes[i][2], k = sizes[i][3];
        model_begin();
        term *product = t_dot(operand(dtype, batches, m, k), operand(dtype, one_in(2) ? 1 : batches, k, n));
        model_result(product, dtype);
        model_check();
        // One of these lies evenly from batch to batch, and can join the product, and the other does not.
        model_result(T(add, product, operand(SN_F32, 1, 1, n)), SN_F32);
        model_result(T(add, product, operand(SN_F32, 1, m, n)), SN_F32);
        assert_true(model_check() == 1);
    }
}

// These are large enough for the engine to take floats from BLAS.
static void test_thin_shapes(void) {
    static const int64_t thin[][3] = {{3, 700, 500}, {20, 200, 260}, {400, 9, 300}};
    const int64_t *size = thin[test_variant()];
    model_begin();
    const sn_dtype dtype = one_in(2) ? SN_F32 : SN_F64;
    model_result(t_dot(operand(dtype, 1, size[0], size[2]), operand(dtype, 1, size[2], size[1])), dtype);
    assert_true(model_check() == 1);
}

// On the CPU one triangle is computed, in blocks if there are several threads, and mirrored.
static void test_symmetric(void) {
    model_begin();
    const sn_dtype dtype = test_variant() % 2 ? SN_F32 : SN_F64;
    term *x = operand(dtype, 1 + test_variant() / 4, 131, 70),
         *product = t_dot(x, t_view(x, SN_VIEW_SWAPAXES, SN_INTS(1, 2)));
    term *destination = operand(dtype, 1 + test_variant() / 4, 131, 131);
    model_assign(destination, test_variant() == 5 ? SN_SET_ADD : SN_SET, T(mul, product, t_real(0.5)));
    const int threads = sn_threads();
    sn_set_threads(1 + test_variant());
    assert_true(model_check() == 1);
    sn_set_threads(threads);
}

static void test_integers_wrap(void) {
    sn_tensor a = filled_tensor(SN_I32, SHAPE(7, 150), 0x10001), b = filled_tensor(SN_I32, SHAPE(150, 20), 0x30000);
    sn_tensor wide = blank_tensor(SN_I64, SHAPE(7, 20));
    must_run(sn_set(wide, sn_dot(a, b)));
    expect_all(wide, 150 * 0x30000);
    must_run(sn_set(wide, sn_dot(filled_tensor(SN_U8, SHAPE(7, 150), 3), filled_tensor(SN_U8, SHAPE(150, 20), 5))));
    expect_all(wide, 150 * 15 % 256);
}

// The instruction for pairs of bf16 would take these operands, or their products, for 0.
static void test_tiny_bf16(void) {
    static const double pairs[][2] = {{0x1p-130, 0x1p100}, {0x1p100, 0x1p-130}, {0x1p-70, 0x1p-65}};
    const int64_t m = test_variant() ? 100 : 5;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        sn_tensor a = filled_tensor(SN_BF16, SHAPE(m, 33), 0), b = filled_tensor(SN_BF16, SHAPE(33, 40), 0);
        sn_tensor d = blank_tensor(SN_F32, SHAPE(m, 40));
        must_run(sn_set(sn_select(a, 1, 32), pairs[i][0]), sn_set(sn_select(b, 0, 32), pairs[i][1]));
        must_run(sn_set(d, sn_dot(a, b)));
        expect_all(d, pairs[i][0] * pairs[i][1]);
    }
}

// The CPU takes a b whose rows are far apart in several rounds, and may keep the result's short rows end to end.
static void test_infinity_stays_in_its_row(void) {
    for (sn_dtype dtype = SN_F32; dtype <= SN_F64; dtype++) {
        sn_tensor a = filled_tensor(dtype, SHAPE(8, 30), 1), wide = filled_tensor(dtype, SHAPE(30, 1000), 1);
        sn_tensor d = blank_tensor(dtype, SHAPE(8, 3));
        must_run(sn_set(sn_select(sn_select(a, 0, 0), 0, 29), INFINITY));
        must_run(sn_set(d, sn_minimum(sn_dot(a, sn_narrow(wide, 1, 0, 3)), 30)));
        expect_all(d, 30);
    }
}

static void test_a_layer_over_a_batch_is_one_step(void) {
    const sn_device device = test_device();
    sn_tensor x = sn_placeholder(device, SN_F32, 16, 128, 256), w = sn_placeholder(device, SN_F32, 256, 1024);
    sn_tensor c = sn_placeholder(device, SN_F32, 1024), d = sn_placeholder(device, SN_F32, 16, 128, 1024);
    if (device == SN_CPU && strcmp(sn_simd(), "portable") == 0) skip_test();
    assert_int_equal(summarize(sn_set(d, sn_tanh(sn_add(sn_dot(x, w), c)))).steps, 1);
}

TEST_MAIN(ON_TARGETS_OR_DRY(test_shapes, SN_DTYPE_COUNT), ON_TARGETS_OR_DRY(test_thin_shapes, 3),
          ON_DEVICES_OR_DRY(test_symmetric, 6), ON_TARGETS(test_integers_wrap), ON_TARGETS_OR_DRY(test_tiny_bf16, 2),
          ON_TARGETS(test_infinity_stays_in_its_row), ON_DEVICES_OR_DRY(test_a_layer_over_a_batch_is_one_step, 1))
