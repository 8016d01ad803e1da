// The engines' own cases for sparse and packed products: row lengths, widths and layouts that reach each way of sharing
// the work. The values are small integers, so every sum is exact in any order.
#include <math.h>

#include "support/harness.h"

typedef enum law { EVEN, SKEWED, ONE_LONG_ROW, FEW_ENTRIES, NO_ENTRIES, LAWS } law;

// Every count of vectors and of threads across a row, whole and ragged.
static const int64_t widths[] = {1, 2, 3, 4, 7, 12, 16, 17, 40, 64, 100, 128, 255, 256, 300, 1100, 4500};

typedef struct sparse {
    sn_tensor matrix;
    int64_t count;
    number *rows, *columns, *values; // of each entry
} sparse;

static int64_t length_of(law kind, int64_t row, int64_t budget) {
    switch (kind) {
    case EVEN: return 5;
    case SKEWED: return row % 7 == 3 ? 0 : budget / 4 / (1 + row * 37 % 101);
    case ONE_LONG_ROW: return row == 0 ? budget : row % 3;
    case FEW_ENTRIES: return row % 11 < 2 ? 2 : 0;
    default: return 0;
    }
}

// Its columns are unsorted, and repeat.
static sparse random_sparse(sn_dtype dtype, int64_t m, int64_t k, law kind, int64_t budget, bool wide) {
    number *offsets = case_numbers(m + 1);
    for (int64_t row = 0; row < m; row++) offsets[row + 1] = offsets[row] + (number)length_of(kind, row, budget);
    sparse s = {.count = (int64_t)offsets[m]};
    s.rows = case_numbers(s.count);
    for (int64_t row = 0; row < m; row++)
        for (int64_t e = (int64_t)offsets[row]; e < (int64_t)offsets[row + 1]; e++) s.rows[e] = (number)row;
    sn_tensor starts = tensor_of(wide ? SN_I64 : SN_I32, SHAPE(m + 1), offsets, m + 1);
    sn_tensor indices = random_integers(SN_I32, SHAPE(s.count), 0, k - 1);
    sn_tensor values = random_integers(dtype, SHAPE(s.count), -3, 3);
    s.columns = read_tensor(indices);
    s.values = read_tensor(values);
    const sn_device device = test_device();
    s.matrix = wide ? sn_wrap_csr(values.data, device, dtype, m, k, s.count, (int64_t *)starts.data, indices.data)
                    : sn_wrap_csr(values.data, device, dtype, m, k, s.count, (int32_t *)starts.data, indices.data);
    expect_ok(sn_check(s.matrix));
    return s;
}

// to += s @ b, or s.T @ b
static void add_product(number *to, const sparse *s, bool transposed, bool has_values, sn_tensor b) {
    const number *from = read_tensor(b);
    const int64_t n = b.shape[1];
    for (int64_t e = 0; e < s->count; e++) {
        const int64_t row = (int64_t)(transposed ? s->columns : s->rows)[e];
        const int64_t column = (int64_t)(transposed ? s->rows : s->columns)[e];
        for (int64_t j = 0; j < n; j++) to[row * n + j] += (has_values ? s->values[e] : 1) * from[column * n + j];
    }
}

// Contiguous, in rows that are not aligned, or with the rows in reverse.
static sn_tensor dense_factor(sn_dtype dtype, int64_t k, int64_t n, int layout) {
    if (layout == 1) return sn_narrow(random_integers(dtype, SHAPE(k, n + 3), -3, 3), 1, 3, n);
    sn_tensor b = random_integers(dtype, SHAPE(k, n), -3, 3);
    return layout == 2 ? strided_view(b, (k - 1) * n, SHAPE(k, n), (int64_t[]){-n, 1}) : b;
}

static void test_every_width_and_law(void) {
    const int variant = test_variant();
    const int64_t n = widths[variant], m = n > 1000 ? 23 : 150, k = 61;
    const sn_dtype dtype = variant % 3 == 2 ? SN_F64 : SN_F32;
    const bool has_values = variant % 4 != 3, wide = variant % 5 == 1;
    for (law kind = 0; kind < LAWS; kind++) {
        describe_case("n = %d, law %d", (int)n, (int)kind);
        sn_set_threads(1 + (int)(kind + variant) % 3);
        sparse s = random_sparse(dtype, m, k, kind, 600 + 60000 / (n + 2), wide);
        sn_tensor matrix = has_values ? s.matrix : sn_sparse_pattern(s.matrix);

        sn_tensor b = dense_factor(dtype, k, n, kind == SKEWED ? 1 + variant % 2 : 0);
        sn_tensor bias = random_integers(dtype, SHAPE(n), -9, 9), d = blank_tensor(dtype, SHAPE(m, n));
        number *expected = read_tensor(strided_view(bias, 0, SHAPE(m, n), (int64_t[]){0, 1}));
        add_product(expected, &s, false, has_values, b);
        must_run(sn_set(d, sn_add(sn_dot(matrix, b), bias)));
        expect_values(d, expected, m * n);

        sn_tensor g = dense_factor(dtype, m, n, 0), w = random_integers(dtype, SHAPE(k, n), -9, 9);
        expected = read_tensor(w);
        add_product(expected, &s, true, has_values, g);
        must_run(sn_set_add(w, sn_dot(sn_transpose(matrix), g)));
        expect_values(w, expected, k * n);

        expected = read_tensor(g);
        add_product(expected, &s, false, has_values, b);
        must_run(sn_set_add(g, sn_dot(matrix, b)));
        expect_values(g, expected, m * n);
        sn_free(&s.matrix);
        end_case();
    }
    sn_set_threads(0);
}

// One row or one column of results, and an epilogue that reads along both axes and writes across them.
static void test_degenerate_shapes_and_strided_epilogues(void) {
    static const int64_t shapes[][2] = {{1, 1}, {1, 40}, {5000, 1}, {70, 20}};
    const int64_t m = shapes[test_variant()][0], n = shapes[test_variant()][1];
    sparse s = random_sparse(SN_F32, m, 9, ONE_LONG_ROW, 5000, false);
    sn_tensor b = dense_factor(SN_F32, 9, n, 0), by_row = random_integers(SN_F32, SHAPE(m, 1), -9, 9);
    sn_tensor d = sn_transpose(blank_tensor(SN_F64, SHAPE(n, m)));
    number *expected = read_tensor(strided_view(by_row, 0, SHAPE(m, n), (int64_t[]){1, 0}));
    add_product(expected, &s, false, true, b);
    for (int64_t i = 0; i < m * n; i++) expected[i] = 2 * expected[i] + (number)(i % n);
    expect_ok(sn_formula("d = 2*(matrix @ b + by_row) + arange(n)", d, s.matrix, b, by_row, n));
    expect_values(d, expected, m * n);
    sn_free(&s.matrix);
}

// The dense factor is large and is read often, so it is copied a slab at a time. The last slab is narrower.
static void test_slabs_of_a_large_factor(void) {
    const int64_t m = 40, k = 2800, n = 2001;
    sn_set_threads(3);
    sparse s = random_sparse(SN_F32, m, k, ONE_LONG_ROW, 8 * k, false);
    sn_tensor b = dense_factor(SN_F32, k, n, 0), d = random_integers(SN_F32, SHAPE(m, n), -9, 9);
    number *expected = read_tensor(d);
    add_product(expected, &s, false, true, b);
    must_run(sn_set_add(d, sn_dot(s.matrix, b)));
    sn_set_threads(0);
    expect_values(d, expected, m * n);
    sn_free(&s.matrix);
}

// The GPU deals out many entries in another way than few.
static void test_sampled_products_of_every_depth(void) {
    static const int64_t depths[] = {3, 7, 16, 33, 64, 100, 600};
    const int64_t k = depths[test_variant()], m = test_device() == SN_CPU ? 300 : 7001, n = 200;
    const sn_dtype dtype = test_variant() % 3 == 1 ? SN_F64 : SN_F32;
    sparse s = random_sparse(dtype, m, n, EVEN, 0, false);
    sn_tensor merged = sn_sparse_coalesce(s.matrix), a = dense_factor(dtype, m, k, 0);
    sn_tensor b = dense_factor(dtype, n, k, test_variant() % 3);
    const number *offsets = read_tensor(sn_sparse_offsets(merged)), *columns = read_tensor(sn_sparse_indices(merged));
    const number *x = read_tensor(a), *y = read_tensor(b);
    number *expected = read_tensor(sn_values(merged));
    for (int64_t row = 0; row < m; row++)
        for (int64_t e = (int64_t)offsets[row]; e < (int64_t)offsets[row + 1]; e++)
            for (int64_t i = 0; i < k; i++) expected[e] += 2 * x[row * k + i] * y[(int64_t)columns[e] * k + i];
    must_run(sn_set_add(merged, sn_mul(2, sn_dot(a, sn_transpose(b)))));
    expect_values(sn_values(merged), expected, (int64_t)offsets[m]);
    sn_free(&merged);
    sn_free(&s.matrix);
}

// With this many entries, the CPU spreads them over the result from the matrix as it is stored.
static void test_large_transposed_times_vector(void) {
    const sn_dtype dtype = test_variant() % 2 ? SN_F64 : SN_F32;
    const int64_t m = 9000, k = test_variant() < 2 ? 1500 : 200;
    sparse s = random_sparse(dtype, m, k, SKEWED, 1200, test_variant() == 2);
    sn_tensor merged = sn_sparse_coalesce(s.matrix);
    assert_true(sn_stored_count(merged) > 70000);
    sn_tensor x = dense_factor(dtype, m, 1, test_variant() % 3), d = random_integers(dtype, SHAPE(k, 1), -9, 9);
    number *expected = read_tensor(d);
    add_product(expected, &s, true, true, x);
    add_product(expected, &s, true, true, filled_tensor(dtype, SHAPE(m, 1), 1));
    must_run(sn_set_add(d, sn_dot(sn_transpose(merged), x)), sn_set_add(sn_select(d, 1, 0), sn_sum(merged, 0)));
    expect_values(d, expected, k);
    sn_free(&merged);
    sn_free(&s.matrix);
}

// The CPU shares the rows among threads, and has OpenBLAS's routine for those who ask.
static void test_large_packed_times_vector(void) {
    const sn_dtype dtype = test_variant() % 2 ? SN_F64 : SN_F32;
    const int64_t n = 701;
    sn_tensor values = random_integers(dtype, SHAPE(n * (n + 1) / 2), -3, 3);
    sn_tensor x = dense_factor(dtype, n, 1, 1), y = random_integers(dtype, SHAPE(n, 1), -9, 9);
    const number *stored = read_tensor(values), *factors = read_tensor(x);
    number *expected = read_tensor(y);
    for (int64_t r = 0; r < n; r++)
        for (int64_t c = 0; c < n; c++)
            expected[r] -= 2 * stored[r > c ? r * (r + 1) / 2 + c : c * (c + 1) / 2 + r] * factors[c];
    sn_set_threads(3);
    sn_set_products(test_variant() == 2 ? SN_PRODUCTS_BLAS : SN_PRODUCTS_AUTO);
    must_run(sn_set_sub(y, sn_mul(2, sn_dot(sn_wrap_packed(values.data, test_device(), dtype, SN_PACKED, n), x))));
    sn_set_products(SN_PRODUCTS_AUTO);
    sn_set_threads(0);
    expect_values(y, expected, n);
}

// One running f32 sum of these would be wrong in the third digit.
static void test_a_long_row_is_accurate_and_repeatable(void) {
    const int64_t n = test_variant() ? 8 : 1, length = 400000;
    sparse s = random_sparse(SN_F32, 1, 3, ONE_LONG_ROW, length, false);
    sn_tensor b = filled_tensor(SN_F32, SHAPE(3, n), 0.1F), d = blank_tensor(SN_F32, SHAPE(1, n));
    sn_tensor again = blank_tensor(SN_F32, SHAPE(1, n));
    number *expected = case_numbers(n);
    add_product(expected, &s, false, false, b);
    sn_set_threads(1);
    must_run(sn_set(d, sn_dot(sn_sparse_pattern(s.matrix), b)));
    sn_set_threads(3);
    must_run(sn_set(again, sn_dot(sn_sparse_pattern(s.matrix), b)));
    sn_set_threads(0);
    expect_close(d, expected, n, 0, 5e-6);
    expect_equal_tensors(again, d);
    sn_free(&s.matrix);
}

// A batch that a row does not fill must not read b in place of the missing entries.
static void test_nan_reaches_only_the_rows_that_name_it(void) {
    sn_tensor offsets = tensor_of(SN_I32, SHAPE(4), VALUES(0, 1, 1, 2));
    sn_tensor indices = tensor_of(SN_I32, SHAPE(2), VALUES(1, 0)), values = tensor_of(SN_F32, SHAPE(2), VALUES(2, 0));
    sn_tensor s = sn_wrap_csr(values.data, test_device(), SN_F32, 3, 2, 2, (int32_t *)offsets.data, indices.data);
    sn_tensor b = tensor_of(SN_F32, SHAPE(2, 2), VALUES(NAN, INFINITY, 3, 4)), d = blank_tensor(SN_F32, SHAPE(3, 2));
    must_run(sn_set(d, sn_dot(s, b)));
    expect_values(d, VALUES(6, 8, 0, 0, NAN, NAN));
    sn_free(&s);
}

// BLAS may skip a row whose factor is 0.
static void test_packed_products_keep_nan_beside_zeros(void) {
    const sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    sn_tensor values = tensor_of(dtype, SHAPE(6), VALUES(1, 2, 3, INFINITY, 5, 6));
    sn_tensor symmetric = sn_wrap_packed(values.data, test_device(), dtype, SN_PACKED, 3);
    sn_tensor lower = sn_packed_as(symmetric, SN_PACKED_LOWER);
    sn_tensor x = tensor_of(dtype, SHAPE(3), VALUES(0, 1, 0)), y = blank_tensor(dtype, SHAPE(3));
    must_run(sn_set(y, sn_dot(symmetric, x)));
    expect_values(y, VALUES(NAN, 3, NAN));
    must_run(sn_set(y, sn_dot(lower, x)));
    expect_values(y, VALUES(0, 3, NAN));
    must_run(sn_set(y, sn_dot(sn_transpose(lower), x)));
    expect_values(y, VALUES(NAN, 3, 0));

    write_tensor(x, (const number[]){1, INFINITY, 1});
    must_run(sn_set(y, sn_dot(lower, x)));
    expect_values(y, VALUES(NAN, INFINITY, INFINITY));
    must_run(sn_set(y, sn_dot(sn_transpose(lower), x)));
    expect_values(y, VALUES(INFINITY, INFINITY, NAN));

    write_tensor(x, (const number[]){NAN, 0, 2});
    must_run(sn_set_add(symmetric, sn_mul(2, sn_outer(x, x))));
    expect_values(values, VALUES(NAN, NAN, 3, NAN, 5, 14));
}

TEST_MAIN(ON_TARGETS_TIMES(test_every_width_and_law, COUNT_OF(widths)),
          ON_TARGETS_TIMES(test_degenerate_shapes_and_strided_epilogues, 4), ON_HOST(test_slabs_of_a_large_factor),
          ON_TARGETS_TIMES(test_sampled_products_of_every_depth, 7),
          ON_DEVICES_TIMES(test_a_long_row_is_accurate_and_repeatable, 2),
          ON_DEVICES_TIMES(test_large_transposed_times_vector, 4), ON_TARGETS_TIMES(test_large_packed_times_vector, 3),
          ON_TARGETS(test_nan_reaches_only_the_rows_that_name_it),
          ON_DEVICES_TIMES(test_packed_products_keep_nan_beside_zeros, 2))
