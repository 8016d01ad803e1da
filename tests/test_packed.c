// Packed matrices as containers, operands and destinations, against dense references.
#include <inttypes.h>
#include <string.h>

#include "support/matrices.h"

static const sn_layout layouts[] = {SN_PACKED, SN_PACKED_LOWER, SN_PACKED_UPPER};
#define FOR_EACH_LAYOUT(body) ON_DEVICES_TIMES(body, COUNT_OF(layouts))
#define FOR_EACH_LAYOUT_AND_DTYPE(body) ON_DEVICES_TIMES(body, 2 * COUNT_OF(layouts))

static sn_layout test_layout(void) {
    return layouts[test_variant() % COUNT_OF(layouts)];
}

static sn_dtype test_dtype(void) {
    return test_variant() % 2 ? SN_F64 : SN_F32;
}

static matrix sample(int64_t n) {
    return random_packed(test_dtype(), test_layout(), n);
}

static matrix dense_result(int64_t rows, int64_t columns, number *values) {
    return (matrix){blank_tensor(test_dtype(), SHAPE(rows, columns)), rows, columns, values, NULL};
}

#define expect_done(m) expect_matrix((m).tensor, m)
#define expect_refused(tensor, ...) expect_error(sn_check(tensor), __VA_ARGS__)

// Sets the reference to what assigning these values leaves in a packed matrix.
static void take_stored(matrix *p, const number *values) {
    number *taken = case_numbers(p->rows * p->columns);
    bool mirrored = p->tensor.layout == SN_PACKED;
    EACH_POSITION(*p) if (p->entries[at]) taken[at] = values[mirrored && j > i ? j * p->columns + i : at];
    p->at = taken;
}

static void test_order_of_values(void) {
    sn_tensor values = tensor_of(SN_F32, SHAPE(6), VALUES(1, 2, 3, 4, 5, 6));
    sn_tensor P = sn_wrap_packed((float *)values.data, test_device(), SN_F32, SN_PACKED, 3);
    sn_tensor L = sn_packed_as(P, SN_PACKED_LOWER);
    expect_values(case_tensor(sn_to_dense(P)), VALUES(1, 2, 4, 2, 3, 5, 4, 5, 6));
    expect_values(case_tensor(sn_to_dense(L)), VALUES(1, 0, 0, 2, 3, 0, 4, 5, 6));
    expect_values(case_tensor(sn_to_dense(sn_transpose(L))), VALUES(1, 2, 4, 0, 3, 5, 0, 0, 6));
    expect_values(sn_values(case_tensor(sn_to_csr(L))), VALUES(1, 2, 3, 4, 5, 6));
    assert_string_equal(printed(L), "[[1. 0. 0.]\n [2. 3. 0.]\n [4. 5. 6.]]\n");
}

static void test_large_matrices_print_their_corners(void) {
    matrix p = sample(40);
    assert_string_equal(printed(p.tensor), printed(tensor_of(test_dtype(), SHAPE(40, 40), p.at, 1600)));
}

static void test_elements(void) {
    matrix p = sample(5);
    EACH_POSITION(p) {
        double value;
        expect_ok(sn_get(p.tensor, &value, i, j));
        assert_true(value == p.at[at]);
        if (!p.entries[at]) {
            expect_error(sn_put(p.tensor, at, i, j), SN_ERR_INDEX, "does not store");
            continue;
        }
        expect_ok(sn_put(p.tensor, at, i, j));
        p.at[at] = at;
        if (test_layout() == SN_PACKED) p.at[j * 5 + i] = at;
    }
    expect_done(p);
    expect_error(sn_put(p.tensor, 0, 5, 0), SN_ERR_INDEX, "index 5");
}

static void test_zero_unit_and_random(void) {
    matrix p = sample(100);
    sn_tensor P = p.tensor;
    expect_all(sn_values(case_tensor(sn_new_like(P))), 0);
    expect_ok(sn_packed_set_unit(P));
    EACH_POSITION(p) p.at[at] = i == j;
    expect_done(p);

    must_run(sn_set(P, sn_normal(P, 7, 0)));
    const number *values = read_tensor(sn_values(P));
    number count = sn_stored_count(P), mean = 0, square = 0, neighbours = 0;
    for (int64_t i = 1; i < count; i++) {
        mean += values[i] / count;
        square += values[i] * values[i] / count;
        neighbours += values[i] * values[i - 1] / count;
    }
    assert_true(fabsl(mean) < 0.07 && fabsl(square - 1) < 0.1 && fabsl(neighbours) < 0.07);
    expect_ok(sn_fill(P, 0));
    expect_all(sn_values(P), 0);
}

static void test_diagonal_and_trace(void) {
    for (int64_t n = 0; n < 30; n = 7 * n + 1) {
        matrix p = sample(n);
        sn_tensor P = p.tensor;
        expect_ok(sn_add_assign(sn_packed_diagonal(P), 5));
        expect_ok(sn_mul_assign(sn_packed_diagonal(P), 3));
        number trace = 0;
        EACH_POSITION(p) if (i == j) trace += p.at[at] = 3 * (p.at[at] + 5);
        expect_done(p);
        expect_values(case_tensor(sn_eval(sn_trace(P))), &trace, 1);
        expect_values(case_tensor(sn_eval(sn_sum(sn_packed_diagonal(P)))), &trace, 1);

        expect_ok(sn_assign(sn_packed_diagonal(P), -2));
        EACH_POSITION(p) if (i == j) p.at[at] = -2;
        expect_done(p);
    }
}

static void test_stored_values_in_formulas(void) {
    // The second round finds the text in the cache, with another matrix.
    for (int64_t n = 3; n < 5; n++) {
        matrix p = sample(n);
        sn_tensor P = p.tensor, t = blank_tensor(test_dtype(), SCALAR);
        expect_ok(sn_formula("values(P) *= 2; packed_diagonal(P) += 1; t = trace(P)", P, t));
        number trace = 0;
        EACH_POSITION(p) p.at[at] *= 2;
        EACH_POSITION(p) if (i == j) trace += ++p.at[at];
        expect_done(p);
        expect_values(t, &trace, 1);
        expect_error(sn_formula("t = sum(values(2*P))", P, t), SN_ERR_ARGUMENT, "only a tensor");

        EACH_POSITION(p) p.at[at] = p.at[at] > 0;
        expect_matrix(case_tensor(sn_eval(sn_gt(P, 0))), p);
    }
}

static void test_scale_and_add(void) {
    matrix p = sample(21), m = sample(21);
    sn_tensor P = p.tensor, M = m.tensor;
    must_run(sn_set_mul(P, 3), sn_set_add(P, sn_mul(0.5, M)));
    expect_ok(sn_formula("P *= 2; P += 4*M", P, M));
    EACH_POSITION(p) p.at[at] = 6 * p.at[at] + 5 * m.at[at];
    expect_done(p);
    assert_int_equal(summarize(sn_set_add(P, sn_mul(0.5, M))).steps, 1);
    expect_error(sn_add_assign(P, sample(20).tensor), SN_ERR_SHAPE, "21x21", "20x20");

    sn_tensor sum = case_tensor(sn_eval(sn_add(sn_mul(2, P), M))), shifted = case_tensor(sn_eval(sn_add(P, 1)));
    assert_int_equal(sum.layout, test_layout());
    assert_int_equal(shifted.layout, test_layout() == SN_PACKED ? SN_PACKED : SN_DENSE);
    EACH_POSITION(p) m.at[at] += 2 * p.at[at], p.at[at] += 1;
    expect_matrix(sum, m);
    expect_matrix(shifted, p);
}

static void test_a_single_element_is_broadcast(void) {
    matrix p = sample(4);
    sn_tensor one = case_tensor(sn_new_packed(test_device(), test_dtype(), test_layout(), 1));
    must_run(sn_set(one, 5));
    sn_tensor sum = case_tensor(sn_eval(sn_add(p.tensor, one)));
    EACH_POSITION(p) p.at[at] += 5;
    expect_matrix(sum, p);
}

static void test_resize_and_swap(void) {
    matrix p = sample(6);
    sn_tensor P = sn_clone(p.tensor), Q = sn_new_packed(test_device(), SN_F64, SN_PACKED, 2);
    const int64_t sizes[] = {9, 4, 5, 0, 3};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        matrix wanted = {.rows = sizes[s], .columns = sizes[s], .at = case_numbers(sizes[s] * sizes[s])};
        EACH_POSITION(p) if (i < sizes[s] && j < sizes[s]) wanted.at[i * sizes[s] + j] = p.at[at];
        expect_ok(sn_packed_resize(&P, sizes[s]));
        expect_matrix(P, wanted);
        p = wanted;
    }
    expect_error(sn_packed_resize(&P, -1), SN_ERR_SHAPE, "negative");
    sn_swap(&P, &Q);
    expect_matrix(Q, p);
    assert_int_equal(P.shape[0], 2);
    expect_ok(sn_free(&P));
    expect_ok(sn_free(&Q));
    sn_tensor borrowed = sample(2).tensor;
    expect_error(sn_packed_resize(&borrowed, 3), SN_ERR_ARGUMENT, "does not own");
}

static void test_copies(void) {
    matrix p = sample(11), other = sample(11), d = random_dense(SN_I32, 11, 11);
    sn_tensor on_host = case_tensor(sn_clone_to(p.tensor, SN_CPU));
    assert_int_equal(on_host.layout, test_layout());
    expect_ok(sn_copy(other.tensor, on_host));
    expect_matrix(other.tensor, p);
    expect_ok(sn_copy(d.tensor, on_host));
    expect_matrix(d.tensor, p);
    expect_error(sn_copy(p.tensor, sample(10).tensor), SN_ERR_SHAPE, "10x10", "11x11");

    d = random_dense(test_dtype(), 11, 11);
    take_stored(&p, d.at);
    expect_matrix(case_tensor(sn_to_packed(d.tensor, test_layout())), p);
    expect_ok(sn_copy(on_host, d.tensor));
    expect_matrix(on_host, p);
}

// Large enough for the CPU to transpose the rows in blocks, and to cut them into tiles.
static void test_unpacking_past_a_tile(void) {
    matrix p = sample(300);
    expect_matrix(case_tensor(sn_to_dense(p.tensor)), p);
}

// Blocks on, below and above the diagonal, of every width around a vector's, into rows and into columns.
static void test_unpacking_blocks(void) {
    matrix p = sample(90);
    for (int64_t round = 0; round < 40; round++) {
        const int64_t top = round * 7 % 50, left = round * 11 % 47, height = 1 + round * 5 % 39, width = 1 + round;
        describe_case("%" PRId64 "x%" PRId64 " at [%" PRId64 ", %" PRId64 "]", height, width, top, left);
        matrix block = dense_result(height, width, case_numbers(height * width));
        if (round % 2) block.tensor = sn_transpose(blank_tensor(test_dtype(), SHAPE(width, height)));
        EACH_POSITION(block) block.at[at] = p.at[(top + i) * 90 + left + j];
        must_run(sn_set(block.tensor, sn_narrow(sn_narrow(sn_lazy(p.tensor), 0, top, height), 1, left, width)));
        expect_done(block);
    }
}

// The first row's position is that of the first values, which is no reason to take one for the other.
static void test_writing_values_from_a_row(void) {
    matrix p = sample(40), row = as_vector(dense_result(1, 40, p.at));
    sn_tensor P = p.tensor, v = sn_narrow(sn_values(P), 0, 0, 40);
    expect_ok(sn_formula("v = P[0]", v, P));
    expect_matrix(v, row);
}

static void test_packing_a_transposed_matrix(void) {
    matrix p = sample(11), d = random_dense(test_dtype(), 11, 11);
    take_stored(&p, d.at);
    sn_tensor by_columns = sn_transpose(case_tensor(sn_to_dense(sn_transpose(d.tensor))));
    expect_matrix(case_tensor(sn_to_packed(by_columns, test_layout())), p);
}

static void test_layouts_mix(void) {
    for (size_t l = 0; l < COUNT_OF(layouts); l++) {
        matrix p = sample(19), q = random_packed(SN_F32, layouts[l], 19), d = random_dense(test_dtype(), 19, 19);
        matrix row = as_vector(random_dense(test_dtype(), 1, 19));
        sn_tensor P = p.tensor, Q = q.tensor, D = d.tensor, v = row.tensor;
        number *values = case_numbers(19L * 19);
        EACH_POSITION(p) values[at] = p.at[j * 19 + i] * q.at[at] + d.at[at] - row.at[j] + 1;
        expect_matrix(case_tensor(sn_eval(sn_add(sn_sub(sn_add(sn_mul(sn_transpose(P), Q), D), v), 1))),
                      dense_result(19, 19, values));
        expect_ok(sn_formula("P = P.T*Q + D - v + 1", P, Q, D, v));
        take_stored(&p, values);
        expect_done(p);
    }
}

static void test_views_and_reductions(void) {
    matrix p = sample(12), block = dense_result(4, 12, case_numbers(48)), sums = dense_result(1, 12, case_numbers(12));
    EACH_POSITION(block) block.at[at] = p.at[(2 + 2 * i) * 12 + 11 - j];
    EACH_POSITION(p) sums.at[j] += p.at[at];
    sn_tensor P = p.tensor, B = block.tensor, s = sums.tensor;
    expect_ok(sn_formula("B = P[2:10:2, ::-1]; s = sum(P, axis=0)", P, B, s));
    expect_done(block);
    expect_done(sums);
    expect_matrix(case_tensor(sn_eval(sn_flatten(sn_lazy(P)))), p);
    expect_refused(sn_flatten(P), SN_ERR_ARGUMENT, "sn_lazy(P)");

    expect_ok(sn_formula("P = P[::-1, ::-1].T", P));
    number *values = case_numbers(144);
    EACH_POSITION(p) values[at] = p.at[(11 - j) * 12 + 11 - i];
    take_stored(&p, values);
    expect_done(p);
}

static void test_products(void) {
    const int64_t sizes[] = {0, 1, 45};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        int64_t n = sizes[s];
        describe_case("n = %" PRId64, n);
        matrix p = sample(n), b = random_dense(test_dtype(), n, 6), v = as_vector(random_dense(test_dtype(), n, 1));
        matrix c = dense_result(n, 6, product_of(p, b)), y = as_vector(dense_result(n, 1, product_of(p, v)));
        sn_tensor P = p.tensor, B = b.tensor, x = v.tensor, C = c.tensor;
        must_run(sn_set(y.tensor, sn_dot(P, x)));
        expect_done(y);
        expect_ok(sn_formula("C = P @ B", C, P, B));
        expect_done(c);
        expect_matrix(case_tensor(sn_eval(sn_dot(sn_transpose(B), sn_transpose(P)))), transposed(c));

        const number *added = product_of(transposed(p), v);
        expect_ok(sn_formula("x += 2*(x @ P)", x, P));
        EACH_POSITION(v) v.at[at] += 2 * added[at];
        expect_done(v);

        expect_ok(sn_formula("P += 0.5*outer(x, x)", P, x));
        EACH_POSITION(p) p.at[at] += p.entries[at] * v.at[i] * v.at[j] / 2;
        expect_done(p);
        must_run(sn_set(P, sn_dot(B, sn_transpose(B))));
        take_stored(&p, product_of(b, transposed(b)));
        expect_done(p);
        must_run(sn_set(P, sn_dot(P, P)));
        take_stored(&p, product_of(p, p));
        expect_done(p);
    }
}

// Past the CPU's bands, pieces and blocks.
static void test_large_products(void) {
    const int64_t n = 270, widths[] = {5, 70};
    for (size_t w = 0; w < COUNT_OF(widths); w++) {
        matrix p = sample(n), b = random_dense(test_dtype(), n, widths[w]),
               other = random_dense(test_dtype(), widths[w], n);
        matrix c = dense_result(n, widths[w], product_of(p, b)), d = dense_result(widths[w], n, product_of(other, p));
        sn_tensor P = p.tensor, B = b.tensor, A = other.tensor, C = c.tensor, D = d.tensor;
        expect_ok(sn_formula("C = P @ B; D = A @ P", C, D, P, A, B));
        expect_done(c);
        expect_done(d);

        number *values = product_of(b, other);
        EACH_POSITION(p) values[at] = 2 * values[at] + 3 * p.at[at];
        expect_ok(sn_formula("P = 2*(B @ A) + 3*P", P, A, B));
        take_stored(&p, values);
        expect_done(p);
        values = product_of(b, transposed(b));
        EACH_POSITION(p) values[at] += p.at[at];
        expect_ok(sn_formula("P += B @ B.T", P, B));
        take_stored(&p, values);
        expect_done(p);
    }
}

static void test_products_need_no_whole_copy(void) {
    sn_tensor P = sn_placeholder_packed(SN_CPU, SN_F32, SN_PACKED, 1000), B = sn_placeholder(SN_CPU, SN_F32, 1000, 8);
    sn_tensor C = sn_placeholder(SN_CPU, SN_F32, 1000, 8);
    assert_int_equal(summarize(sn_set_add(P, sn_dot(B, sn_transpose(B)))).temp_bytes, 0);
    if (strcmp(sn_simd(), "portable") != 0) assert_true(summarize(sn_set(C, sn_dot(P, B))).temp_bytes < 100000);
}

// One after another, 4000 tenths in f32 add up to 400.016.
static void test_sums_are_pairwise(void) {
    enum { N = 4000 };
    sn_tensor P = case_tensor(sn_new_packed(test_device(), SN_F32, SN_PACKED, N));
    expect_ok(sn_fill(P, 0.1));
    const number *sums = read_tensor(case_tensor(sn_eval(sn_sum(P, 1))));
    for (int i = 0; i < N; i++) assert_true(fabsl(sums[i] - N * (number)0.1F) < 1e-3);
}

static void test_sizes_past_32_bits(void) {
    sn_tensor P = sn_placeholder_packed(SN_CPU, SN_F32, SN_PACKED, 100000);
    assert_int_equal(sn_stored_count(P), 5000050000);
    assert_int_equal(sn_values(P).shape[0], 5000050000);
    assert_int_equal(summarize(sn_set_mul(P, 2)).temp_bytes, 0);
}

static void test_bad_arguments(void) {
    static const float values[] = {1};
    expect_refused(sn_new_packed(SN_CPU, SN_I32, SN_PACKED, 2), SN_ERR_DTYPE, "f32 or f64");
    expect_refused(sn_new_packed(SN_CPU, SN_F32, SN_CSR, 2), SN_ERR_ARGUMENT, "layout");
    expect_refused(sn_new_packed(SN_CPU, SN_F32, SN_PACKED, 1L << 31), SN_ERR_LIMIT, "limit");
    expect_refused(sn_wrap_packed(values, SN_CPU, SN_F64, SN_PACKED, 1), SN_ERR_DTYPE, "points to f32");
    expect_refused(sn_wrap_packed((float *)NULL, SN_CPU, SN_F32, SN_PACKED, 1), SN_ERR_ARGUMENT, "null");
    expect_error(sn_packed_set_unit(sn_wrap_packed(values, SN_CPU, SN_F32, SN_PACKED, 1)), SN_ERR_ARGUMENT,
                 "read-only");
    sn_tensor dense = blank_tensor(SN_F32, SHAPE(2, 3));
    expect_refused(sn_to_packed(dense, SN_PACKED), SN_ERR_SHAPE, "2x3", "square");
    expect_error(sn_assign(sn_packed_diagonal(dense), 0), SN_ERR_ARGUMENT, "test_packed.c", "sn_to_packed");
}

// Large enough to be halved several times, and into unequal halves.
static void test_reductions_of_long_rows(void) {
    matrix p = sample(301), sums = dense_result(301, 1, case_numbers(301));
    matrix greatest = dense_result(1, 301, case_numbers(301));
    EACH_POSITION(p) {
        sums.at[i] += p.at[at];
        if (i == 0 || p.at[at] > greatest.at[j]) greatest.at[j] = p.at[at];
    }
    must_run(sn_set(sums.tensor, sn_sum(p.tensor, 1, SN_KEEPDIMS)), sn_set(greatest.tensor, sn_max(p.tensor, 0)));
    expect_done(sums);
    expect_done(greatest);
}

TEST_MAIN(FOR_EACH_LAYOUT_AND_DTYPE(test_reductions_of_long_rows),
          ON_TARGETS_TIMES(test_unpacking_past_a_tile, 2 * COUNT_OF(layouts)),
          ON_TARGETS_TIMES(test_unpacking_blocks, 2 * COUNT_OF(layouts)),
          ON_TARGETS_TIMES(test_large_products, 2 * COUNT_OF(layouts)), FOR_EACH_LAYOUT(test_writing_values_from_a_row),
          ON_HOST(test_products_need_no_whole_copy), ON_TARGETS(test_sums_are_pairwise),
          FOR_EACH_LAYOUT_AND_DTYPE(test_packing_a_transposed_matrix), ON_DEVICES(test_order_of_values),
          FOR_EACH_LAYOUT(test_large_matrices_print_their_corners), FOR_EACH_LAYOUT(test_elements),
          FOR_EACH_LAYOUT(test_zero_unit_and_random), FOR_EACH_LAYOUT(test_diagonal_and_trace),
          FOR_EACH_LAYOUT(test_stored_values_in_formulas), FOR_EACH_LAYOUT(test_scale_and_add),
          FOR_EACH_LAYOUT(test_resize_and_swap), FOR_EACH_LAYOUT(test_a_single_element_is_broadcast),
          FOR_EACH_LAYOUT(test_copies), ON_TARGETS_TIMES(test_layouts_mix, COUNT_OF(layouts)),
          FOR_EACH_LAYOUT(test_views_and_reductions), FOR_EACH_LAYOUT_AND_DTYPE(test_products),
          ON_HOST(test_sizes_past_32_bits), ON_HOST(test_bad_arguments))
