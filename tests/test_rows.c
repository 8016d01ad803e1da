// Operations on vectors and rows against plain loops, and their gradients against finite differences.
#include "support/harness.h"

enum { ROWS = 5, LENGTH = 19, PAIRS = 7, SIZE = ROWS * LENGTH };

static sn_tensor random_rows(void) {
    return random_tensor(SN_F64, SHAPE(ROWS, LENGTH), -1, 1);
}

// Checks e's shape, and its values alone and under further ops.
static void expect_result(sn_expr e, sn_ints shape, const number *expected, int64_t count) {
    sn_tensor like, out = blank_tensor(SN_F64, shape);
    expect_ok(sn_infer(&like, e, NULL, 0));
    assert_true(sn_same_shape(like, out));
    must_run(sn_set(out, e));
    expect_close(out, expected, count, 1e-13, 1e-13);
    must_run(sn_set(out, sn_sub(sn_mul(sn_add(e, 1), 2), sn_add(e, 2))));
    expect_close(out, expected, count, 1e-13, 1e-13);
}

static number inner(const number *a, const number *b) {
    number sum = 0;
    for (int k = 0; k < LENGTH; k++) sum += a[k] * b[k];
    return sum;
}

static number cosine(const number *q, const number *d, double eps) {
    return inner(q, d) / (sqrtl(inner(q, q)) * sqrtl(inner(d, d)) + eps);
}

static void test_broadcasts(void) {
    sn_tensor v = tensor_of(SN_F64, SHAPE(2), VALUES(3, 4));
    expect_result(sn_broadcast_axis(sn_neg(v), 1, 2, 2, 2), SHAPE(2, 2, 2), VALUES(-3, -3, -4, -4, -3, -3, -4, -4));
    expect_result(sn_broadcast_axis(v, -2, 2, 3), SHAPE(2, 3), VALUES(3, 3, 3, 4, 4, 4));
    expect_result(sn_repmat(sn_add(v, 1), 3), SHAPE(3, 2), VALUES(4, 5, 4, 5, 4, 5));
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        sn_tensor like;
        expect_ok(sn_infer(&like, sn_repmat(blank_tensor(dtype, SHAPE(2)), 3), NULL, 0));
        assert_int_equal(like.dtype, dtype);
    }
}

static void test_sums_over_all_other_axes(void) {
    const int64_t shape[] = {3, 4, 5, 6};
    sn_tensor x = random_tensor(SN_F64, (sn_ints){shape, 4}, -1, 1);
    number *values = read_tensor(x);
    int64_t stride = element_count(x);
    for (int axis = 0; axis < 4; axis++) {
        stride /= shape[axis];
        number *sums = case_numbers(shape[axis]);
        for (int64_t i = 0; i < element_count(x); i++) sums[i / stride % shape[axis]] += 0.5 * values[i];
        expect_result(sn_mul(0.5, sn_sum_except(x, axis)), SHAPE(shape[axis]), sums, shape[axis]);
        expect_result(sn_sum_except(sn_mul(x, 0.5), axis - 4), SHAPE(shape[axis]), sums, shape[axis]);
    }
    expect_result(sn_sum_rows(tensor_of(SN_U8, SHAPE(2, 2), VALUES(200, 2, 100, 4))), SHAPE(2), VALUES(300, 6));
    expect_result(sn_sum_rows(tensor_of(SN_U8, SHAPE(2), VALUES(200, 2))), SHAPE(2), VALUES(200, 2));
    expect_result(sn_sum_rows(blank_tensor(SN_F64, SHAPE(0, 2))), SHAPE(2), VALUES(0, 0));
}

static void test_inner_products_and_cosines(void) {
    sn_tensor q = random_rows(), d = random_rows();
    sn_tensor i = random_integers(SN_I32, SHAPE(PAIRS), 0, ROWS - 1), j = random_integers(SN_I64, SHAPE(PAIRS), 0, 2);
    number *qs = read_tensor(q), *ds = read_tensor(d), *is = read_tensor(i), *js = read_tensor(j);
    number dots[PAIRS], cosines[PAIRS];
    for (int64_t k = 0; k < ROWS; k++) {
        dots[k] = inner(qs + k * LENGTH, ds + k * LENGTH);
        cosines[k] = -cosine(qs + k * LENGTH, ds + k * LENGTH, 0.25);
    }
    expect_result(sn_row_dot(sn_neg(q), sn_neg(d)), SHAPE(ROWS), dots, ROWS);
    expect_result(sn_cosine(sn_neg(q), d, 0.25), SHAPE(ROWS), cosines, ROWS);

    for (int k = 0; k < PAIRS; k++) {
        dots[k] = inner(qs + (int64_t)is[k] * LENGTH, ds + (int64_t)js[k] * LENGTH);
        cosines[k] = -cosine(qs + (int64_t)is[k] * LENGTH, ds + (int64_t)js[k] * LENGTH, 0.25);
    }
    expect_result(sn_row_dot_at(sn_neg(q), i, sn_neg(d), j), SHAPE(PAIRS), dots, PAIRS);
    expect_result(sn_cosine_at(sn_neg(q), i, d, j, 0.25), SHAPE(PAIRS), cosines, PAIRS);
}

static void test_zero_rows_and_bytes(void) {
    sn_tensor zero = filled_tensor(SN_F64, SHAPE(2), 0), d = tensor_of(SN_U8, SHAPE(2), VALUES(120, 160));
    expect_result(sn_cosine(zero, d, 1e-8), SCALAR, VALUES(0));
    expect_result(sn_cosine(zero, d, 0), SCALAR, VALUES(NAN));
    expect_result(sn_row_dot(d, d), SCALAR, VALUES(40000));
    expect_result(sn_cosine(d, sn_flip(d), 0), SCALAR, VALUES(0.96L));
    expect_result(sn_cosine_grad(zero, d, 1, 8), SHAPE(2), VALUES(15, 20));
}

// Checks `gradient` against central differences of sum(output * weights), where `output` reads x.
static void expect_gradient(sn_tensor gradient, sn_tensor x, sn_expr output, sn_tensor weights) {
    const number step = 0x1p-17;
    number *values = read_tensor(x), *slopes = case_numbers(SIZE);
    for (int i = 0; i < SIZE; i++) {
        number original = values[i];
        for (int sign = -1; sign <= 1; sign += 2) {
            double loss = 0;
            values[i] = original + sign * step;
            write_tensor(x, values);
            expect_ok(sn_item(sn_sum(sn_mul(output, weights)), &loss));
            slopes[i] += sign * loss / (2 * step);
        }
        values[i] = original;
    }
    write_tensor(x, values);
    expect_close(gradient, slopes, SIZE, 1e-8, 1e-7);
}

static void test_cosine_gradients(void) {
    sn_tensor q = random_rows(), d = random_rows(), dq = random_rows(), dd = random_rows();
    sn_tensor g = random_tensor(SN_F64, SHAPE(ROWS), -1, 1), pair_g = random_tensor(SN_F64, SHAPE(PAIRS), -1, 1);
    // Rows repeat, and one of each matrix is in no pair.
    sn_tensor i = tensor_of(SN_I32, SHAPE(PAIRS), VALUES(0, 0, 0, 1, 3, 4, 3));
    sn_tensor j = tensor_of(SN_I32, SHAPE(PAIRS), VALUES(1, 2, 1, 1, 0, 3, 2));
    for (int halves = 0; halves < 2; halves++) {
        double eps = 0.5 * halves;
        must_run(sn_set(dq, sn_cosine_grad(q, d, g, eps)));
        expect_gradient(dq, q, sn_cosine(q, d, eps), g);

        must_run(sn_set(dq, 0), sn_set_add_cosine_grad(dq, q, i, d, j, pair_g, eps), sn_set(dd, 0),
                 sn_set_add_cosine_grad(dd, d, j, q, i, pair_g, eps));
        expect_gradient(dq, q, sn_cosine_at(q, i, d, j, eps), pair_g);
        expect_gradient(dd, d, sn_cosine_at(q, i, d, j, eps), pair_g);
    }
}

static void test_tanh_and_softmax_gradients(void) {
    sn_tensor x = random_rows(), dy = random_rows(), y = random_rows(), dx = random_rows();
    must_run(sn_set(y, sn_tanh(x)), sn_set(dx, sn_tanh_grad(y, dy)));
    expect_gradient(dx, x, sn_tanh(x), dy);
    for (int axis = 0; axis < 2; axis++) {
        must_run(sn_set(dx, sn_neg(sn_softmax_grad(sn_softmax(x, axis), sn_neg(dy), axis))));
        expect_gradient(dx, x, sn_softmax(x, axis), dy);
    }
}

static void test_scaled_sums_may_overwrite_their_operands(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(1, 2)), y = tensor_of(SN_F32, SHAPE(2), VALUES(10, 20));
    must_run(sn_set(x, sn_accumulate(2, x, sn_axpby(3, x, 0.5, y))));
    expect_values(x, VALUES(10, 20));
}

static void test_keeping_nothing_clears_nan(void) {
    sn_tensor term = tensor_of(SN_F32, SHAPE(2), VALUES(1, 2));
    sn_expr keeps[] = {sn_lazy(0), sn_lazy(-0.0), sn_as("keep", 0.0), sn_lazy(filled_tensor(SN_F32, SCALAR, 0))};
    for (size_t i = 0; i < COUNT_OF(keeps); i++) {
        sn_tensor old = tensor_of(SN_F32, SHAPE(2), VALUES(NAN, INFINITY));
        must_run(sn_set(old, sn_accumulate(keeps[i], old, term)));
        must_run(sn_set(old, sn_accumulate(sn_add(keeps[i], 3), old, term)));
        expect_values(old, VALUES(4, 8));
    }
}

static void test_products_with_every_transpose(void) {
    enum { M = 3, K = 4, N = 5 };
    for (int transposed = 0; transposed < 4; transposed++) {
        sn_tensor a = random_integers(SN_F32, SHAPE(M, K), -5, 5), b = random_integers(SN_F32, SHAPE(K, N), -5, 5);
        if (transposed & 1) a = sn_transpose(sn_reshape(a, K, M));
        if (transposed & 2) b = sn_transpose(sn_reshape(b, N, K));
        sn_tensor c = random_integers(SN_F32, SHAPE(M, N), -5, 5);
        number *as = read_tensor(a), *bs = read_tensor(b), *expected = read_tensor(c);
        for (int i = 0; i < M * N; i++) {
            expected[i] *= 0.5;
            for (int k = 0; k < K; k++) expected[i] += 2 * as[i / N * K + k] * bs[k * N + i % N];
        }
        must_run(sn_set(c, sn_accumulate(0.5, c, sn_mul(2, sn_dot(a, b)))));
        expect_values(c, expected, element_count(c));
    }
}

static void test_savers_and_vector_products(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(1, 2)), y = tensor_of(SN_F32, SHAPE(2), VALUES(3, 5));
    sn_tensor m = blank_tensor(SN_F32, SHAPE(2, 2));
    must_run(sn_set(m, sn_outer(x, y)));
    expect_values(m, VALUES(3, 5, 6, 10));
    must_run(sn_set_add(y, sn_dot(x, m)), sn_set_sub(y, sn_dot(x, sn_transpose(m))));
    expect_values(y, VALUES(5, 4));
    must_run(sn_set_mul(m, sn_sub(y, x)), sn_set_div(m, sn_div(4, x)));
    expect_values(m, VALUES(3, 5, 6, 10));
    must_run(sn_set(m, sn_reshape(sn_flatten(sn_swapaxes(sn_add(m, 1), 0, 1)), 2, 2)));
    expect_values(m, VALUES(4, 7, 6, 11));
    expect_error(sn_assign(m, sn_add(m, blank_tensor(SN_F32, SHAPE(2, 0)))), SN_ERR_SHAPE, "2x0");
}

static void test_rows_summed_by_index_lists(void) {
    sn_tensor w = tensor_of(SN_F32, SHAPE(3, 2), VALUES(1, 2, 10, 20, 100, 200));
    sn_tensor y = filled_tensor(SN_F32, SHAPE(3, 2), 0);
    sn_tensor r = tensor_of(SN_I32, SHAPE(4), VALUES(0, 0, 0, 2)), j = tensor_of(SN_I32, SHAPE(4), VALUES(1, 0, 1, 0));
    must_run(sn_set_add(sn_take(y, r, 0), sn_mul(2, sn_take(w, j, 0))));
    expect_values(y, VALUES(42, 84, 0, 0, 2, 4));
    must_run(sn_set_add(sn_take(w, j, 0), sn_mul(0.5, sn_take(y, r, 0))));
    expect_values(w, VALUES(23, 46, 52, 104, 100, 200));
}

static void test_a_uniform_range_may_be_wider_than_any_float(void) {
    sn_tensor x = blank_tensor(SN_F32, SHAPE(1000)), unit = blank_tensor(SN_F32, SHAPE(1000));
    must_run(sn_set(x, sn_uniform_between(x, -0x1p127, 0x1p127, 7, 0)),
             sn_set(unit, sn_uniform_between(unit, -1, 1, 7, 0)));
    must_run(sn_set_mul(unit, 0x1p127));
    expect_equal_tensors(x, unit);
}

static void test_uniform_ranges(void) {
    enum { COUNT = 20000 };
    sn_tensor floats = blank_tensor(SN_F32, SHAPE(COUNT)), integers = blank_tensor(SN_I32, SHAPE(COUNT));
    must_run(sn_set(floats, sn_uniform_between(floats, -1.5, 2.5, 7, 0)),
             sn_set(integers, sn_floor(sn_uniform_between(integers, -2, 2, 7, COUNT))));
    number *fs = read_tensor(floats), *is = read_tensor(integers);
    int float_bins[4] = {0}, integer_bins[4] = {0};
    for (int i = 0; i < COUNT; i++) {
        assert_true(fs[i] >= -1.5 && fs[i] <= 2.5 && is[i] >= -2 && is[i] < 2);
        float_bins[(int)fminl(fs[i] + 1.5, 3)]++;
        integer_bins[(int)is[i] + 2]++;
    }
    // Five standard deviations.
    for (int bin = 0; bin < 4; bin++) {
        assert_in_range(float_bins[bin], COUNT / 4 - 310, COUNT / 4 + 310);
        assert_in_range(integer_bins[bin], COUNT / 4 - 310, COUNT / 4 + 310);
    }
}

static void test_each_is_one_kernel(void) {
    sn_tensor q = sn_placeholder(test_device(), SN_F32, 512, 128), d = sn_placeholder(test_device(), SN_F32, 512, 128);
    sn_tensor dq = sn_placeholder(test_device(), SN_F32, 512, 128), s = sn_placeholder(test_device(), SN_F32, 512);
    sn_tensor i = sn_placeholder(test_device(), SN_I32, 512), j = sn_placeholder(test_device(), SN_I32, 512);
    sn_stmt statements[] = {
        sn_set(s, sn_accumulate(0.5, s, sn_row_dot_at(q, i, d, j))),
        sn_set(s, sn_cosine_at(q, i, d, j, 1e-8)),
        sn_set(dq, sn_cosine_grad(q, d, s, 1e-8)),
        sn_set(dq, sn_softmax_grad(q, d, -1)),
        sn_set(s, sn_sum_except(sn_mul(q, sn_repmat(sn_select(d, 0, 0), 512)), 0)),
    };
    for (size_t k = 0; k < COUNT_OF(statements); k++) {
        describe_case("%s", statements[k].site);
        assert_int_equal(summarize(statements[k]).steps, 1);
    }
}

static void test_mismatches_are_refused(void) {
    sn_tensor q = random_rows(), out = blank_tensor(SN_F64, SHAPE(ROWS)), column = sn_narrow(q, 1, 0, 1);
    expect_error(sn_assign(out, sn_row_dot(q, column)), SN_ERR_SHAPE, "test_rows.c:", "row_dot");
    expect_error(sn_assign(out, sn_cosine(column, q, 0)), SN_ERR_SHAPE, "test_rows.c:", "cosine");
    expect_error(sn_assign(q, sn_broadcast_axis(out, 1, ROWS, LENGTH)), SN_ERR_SHAPE, "broadcast_axis");
    expect_error(sn_assign(q, sn_broadcast_axis(out, 2, ROWS, LENGTH)), SN_ERR_SHAPE, "axis 2");
    expect_error(sn_assign(out, sn_sum_except(q, 2)), SN_ERR_SHAPE, "axis 2");

    sn_tensor beyond = filled_tensor(SN_I32, SHAPE(ROWS), ROWS);
    sn_status status = sn_assign(out, sn_row_dot_at(q, beyond, q, beyond));
    expect_error(status == SN_OK ? sn_sync() : status, SN_ERR_INDEX, "out of range");
}

TEST_MAIN(ON_DEVICES(test_broadcasts), ON_DEVICES_OR_DRY(test_sums_over_all_other_axes, 1),
          ON_TARGETS_OR_DRY(test_inner_products_and_cosines, 1), ON_DEVICES(test_zero_rows_and_bytes),
          ON_DEVICES(test_cosine_gradients), ON_DEVICES(test_tanh_and_softmax_gradients),
          ON_DEVICES(test_scaled_sums_may_overwrite_their_operands), ON_DEVICES(test_keeping_nothing_clears_nan),
          ON_DEVICES(test_products_with_every_transpose), ON_DEVICES(test_savers_and_vector_products),
          ON_DEVICES(test_rows_summed_by_index_lists), ON_DEVICES(test_uniform_ranges),
          ON_DEVICES(test_a_uniform_range_may_be_wider_than_any_float), ON_DEVICES_OR_DRY(test_each_is_one_kernel, 1),
          ON_DEVICES(test_mismatches_are_refused))
