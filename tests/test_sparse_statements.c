// Sparse matrices as operands and destinations, against dense references.
#include <inttypes.h>

#include "support/matrices.h"

static const unsigned kinds[] = {
    0,
    BY_COLUMNS | UNSORTED | POWER_LAW,
    PATTERN_ONLY | UNSORTED | REPEATS,
    WIDE_OFFSETS | UNSORTED | REPEATS | POWER_LAW,
    WIDE_OFFSETS | BY_COLUMNS | PATTERN_ONLY,
    NO_ENTRIES,
};
#define FOR_EACH_KIND(body) ON_DEVICES_TIMES(body, COUNT_OF(kinds))

// A destination has values, and one entry a position.
static const unsigned destinations[] = {0, BY_COLUMNS | UNSORTED | WIDE_OFFSETS, POWER_LAW | UNSORTED, NO_ENTRIES};
#define FOR_EACH_DESTINATION(body) ON_DEVICES_TIMES(body, COUNT_OF(destinations))

static sn_dtype test_dtype(void) {
    return test_variant() % 2 ? SN_F64 : SN_F32;
}

// A blank tensor that is to receive these values.
static matrix result(sn_dtype dtype, int64_t rows, int64_t columns, number *values) {
    return (matrix){blank_tensor(dtype, SHAPE(rows, columns)), rows, columns, values, NULL};
}

static matrix product_result(matrix a, matrix b) {
    return result(a.tensor.dtype, a.rows, b.columns, product_of(a, b));
}

#define expect_done(m) expect_matrix((m).tensor, m)

static matrix dense_either_way(sn_dtype dtype, int64_t first, int64_t second, bool turned) {
    return turned ? transposed(random_dense(dtype, second, first)) : random_dense(dtype, first, second);
}

static void test_fused_product(void) {
    matrix s = random_sparse(test_dtype(), 37, 50, kinds[test_variant()]);
    matrix w = random_dense(test_dtype(), 50, 19), bias = as_vector(random_dense(test_dtype(), 1, 19));
    matrix y = product_result(s, w), z = result(test_dtype(), 37, 19, y.at);
    EACH_POSITION(y) y.at[at] = tanhl(y.at[at] / 8 + bias.at[j]);
    sn_tensor S = s.tensor, W = w.tensor, c = bias.tensor, Z = z.tensor;
    sn_stmt layer = sn_set(y.tensor, sn_tanh(sn_add(sn_div(sn_dot(S, W), 8), c)));
    must_run(layer);
    expect_ok(sn_formula("Z = tanh(S @ W / 8 + c)", Z, S, W, c));
    expect_matrix_close(y.tensor, y, 1e-6);
    expect_matrix_close(Z, z, 1e-6);
    if (sn_stored_count(S) > 0) assert_int_equal(summarize(layer).steps, 1);
}

static int64_t random_size(int64_t most) {
    return one_in(4) ? random_int(0, 2) : random_int(3, one_in(3) ? most : 20);
}

// Random patterns, sizes and transposes, with a NaN in the dense factor that unstored entries must skip.
static void test_random_products(void) {
    for (int64_t round = scaled(test_device() == SN_CPU ? 100 : 5); round > 0; round--) {
        unsigned traits = one_in(20) ? NO_ENTRIES : (unsigned)random_int(0, NO_ENTRIES - 1);
        int64_t m = random_size(200), k = random_size(600), n = random_size(140);
        bool turned = one_in(2), on_left = one_in(2), vector = n == 1 && one_in(2);
        describe_case("traits %u, %" PRId64 "x%" PRId64 "x%" PRId64 ", turned %d, on the left %d, vector %d", traits, m,
                      k, n, turned, on_left, vector);
        matrix s = random_sparse(test_dtype(), m, k, traits), d = dense_either_way(test_dtype(), k, n, turned);
        if (k * n > 0) d.at[random_int(0, k * n - 1)] = NAN;
        write_tensor(d.tensor, d.at);
        matrix a = on_left ? s : transposed(d), b = on_left ? d : transposed(s), y = product_result(a, b);
        if (vector) {
            *(on_left ? &b : &a) = as_vector(on_left ? b : a);
            y = as_vector(y);
        }
        must_run(sn_set(y.tensor, sn_dot(a.tensor, b.tensor)));
        expect_done(y);
        must_run(sn_set_sub(y.tensor, sn_mul(3, sn_dot(sn_mul(a.tensor, 2), b.tensor))));
        EACH_POSITION(y) y.at[at] *= -5;
        expect_done(y);
        end_case();
    }
}

static void test_transposes_in_formulas(void) {
    matrix s = random_sparse(test_dtype(), 9, 14, kinds[test_variant()]), b = random_dense(test_dtype(), 9, 5);
    matrix y = product_result(transposed(s), b), z = product_result(transposed(b), s);
    sn_tensor S = s.tensor, B = b.tensor, Y = y.tensor, Z = z.tensor;
    expect_ok(sn_formula("Y = S.T @ B; Z = B.T @ swapaxes(S.T, 0, 1)", S, B, Y, Z));
    expect_done(y);
    expect_done(z);
    expect_ok(sn_formula("Z = (S.T @ B).T", S, B, Z));
    expect_done(z);
}

static void test_unsorted_repeats_add_up(void) {
    const int32_t *offsets = tensor_of(SN_I32, SHAPE(2), VALUES(0, 3)).data;
    sn_tensor values = tensor_of(SN_F32, SHAPE(3), VALUES(2, 3, 4)), x = tensor_of(SN_F32, SHAPE(2), VALUES(1, 10));
    sn_tensor S = case_tensor(sn_wrap_csr(values.data, test_device(), SN_F32, 1, 2, 3, offsets,
                                          tensor_of(SN_I32, SHAPE(3), VALUES(1, 0, 1)).data));
    expect_values(case_tensor(sn_eval(sn_dot(S, x))), VALUES(63));
    expect_error(sn_check(sn_eval(sn_sum(sn_square(S)))), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
    expect_values(case_tensor(sn_eval(sn_sum(sn_square(case_tensor(sn_sparse_coalesce(S)))))), VALUES(45));
}

static void test_sums(void) {
    matrix s = random_sparse(test_dtype(), 23, 16, kinds[test_variant()]);
    matrix across = as_vector(result(test_dtype(), 23, 1, case_numbers(23)));
    matrix down = result(test_dtype(), 1, 16, case_numbers(16)), all = result(test_dtype(), 1, 1, case_numbers(1));
    EACH_POSITION(s) across.at[i] += s.at[at], down.at[j] += s.at[at] / 23, all.at[0] += 2 * s.at[at];
    sn_tensor S = s.tensor, r = across.tensor, c = down.tensor, t = all.tensor;
    expect_ok(sn_formula("r = sum(S, axis=1); c = mean(S, axis=0, keepdims=True); t = sum(2*S)", S, r, c, t));
    expect_done(across);
    expect_matrix_close(c, down, 1e-6);
    expect_done(all);
    must_run(sn_set(r, sn_sum(sn_transpose(S), 0)));
    expect_done(across);
    expect_matrix(case_tensor(sn_eval(sn_sum_rows(sn_transpose(S)))), across);
    expect_matrix(case_tensor(sn_eval(sn_sum_except(S, 0))), across);
}

static void test_diagonals(void) {
    matrix s = random_sparse(test_dtype(), 23, 16, kinds[test_variant()]);
    for (int64_t offset = -24; offset <= 18; offset += 6) {
        number *expected = case_numbers(16);
        int64_t length = 0;
        EACH_POSITION(s) if (j - i == offset) expected[length++] = s.at[at];
        sn_tensor S = s.tensor, d = blank_tensor(test_dtype(), SHAPE(length)),
                  e = blank_tensor(test_dtype(), SHAPE(length));
        expect_ok(sn_formula("d = diagonal(S, offset); e = diagonal(S, -offset, 1, 0)", S, d, e, offset));
        expect_values(d, expected, length);
        expect_values(e, expected, length);
    }
}

static void test_diagonal_ignores_other_entries(void) {
    sn_tensor S = case_tensor(sn_to_csr(tensor_of(SN_F32, SHAPE(2, 2), VALUES(2, INFINITY, NAN, 3))));
    sn_tensor d = blank_tensor(SN_F32, SHAPE(2));
    expect_ok(sn_formula("d = diagonal(S) + trace(2*S)", S, d));
    expect_values(d, VALUES(12, 13));
    assert_int_equal(sn_formula("diagonal(S) = d", S, d), SN_ERR_ARGUMENT);
}

// DSSM's SparseIndexForward and SparseIndexBackward.
static void test_index_lists(void) {
    matrix s = random_sparse(test_dtype(), 6, 90, PATTERN_ONLY | UNSORTED | REPEATS);
    matrix w = random_dense(test_dtype(), 90, 24), dy = random_dense(test_dtype(), 6, 24), y = product_result(s, w);
    sn_tensor S = s.tensor, W = w.tensor, dY = dy.tensor, Y = y.tensor;
    must_run(sn_set(Y, sn_accumulate(0, Y, sn_dot(S, W))));
    expect_done(y);
    expect_ok(sn_formula("Y = accumulate(0.5, Y, 2*(S @ W))", Y, S, W));
    EACH_POSITION(y) y.at[at] *= 2.5;
    expect_done(y);

    // Adding a zero to a row that does not occur would turn its -0 into 0.
    bool *occurs = case_memory(90);
    EACH_POSITION(s) occurs[j] |= s.entries[at] > 0;
    EACH_POSITION(w) if (!occurs[i]) w.at[at] = -0.0L;
    write_tensor(W, w.at);
    const number *gradient = product_of(transposed(s), dy);
    must_run(sn_set_add(W, sn_mul(0.5, sn_dot(sn_transpose(S), dY))));
    expect_ok(sn_formula("W += 2*(S.T @ dY)", W, S, dY));
    EACH_POSITION(w) w.at[at] += 2.5L * gradient[at];
    expect_done(w);
    const number *found = read_tensor(W);
    EACH_POSITION(w) assert_true(occurs[i] || signbit(found[at]));
}

// Paddle's mul and zeroMem.
static void test_sampled_product(void) {
    matrix s = random_sparse(test_dtype(), 18, 27, destinations[test_variant()]);
    sn_tensor S = s.tensor;
    for (int turns = 0; turns < 4; turns++) {
        matrix a = dense_either_way(test_dtype(), 18, 33, turns & 1);
        matrix b = dense_either_way(test_dtype(), 33, 27, turns & 2);
        sn_tensor A = a.tensor, B = b.tensor;
        const number *product = product_of(a, b);
        expect_ok(sn_formula("S = 2*S - 3*(A @ B)", S, A, B));
        EACH_POSITION(s) s.at[at] = s.entries[at] ? 2 * s.at[at] - 3 * product[at] : 0;
        expect_done(s);

        must_run(sn_set(S, NAN));
        must_run(sn_set(S, sn_accumulate(0, S, sn_dot(A, B))));
        EACH_POSITION(s) s.at[at] = s.entries[at] * product[at];
        expect_done(s);
    }
    must_run(sn_set(S, 0));
    expect_all(sn_values(S), 0);
}

// So few entries that each gets an inner product of its own.
static void test_sampled_product_of_integers(void) {
    enum { N = 40, COUNT = 2 * N };
    int32_t rows[COUNT], columns[COUNT];
    for (int i = 0; i < COUNT; i++) rows[i] = i / 2, columns[i] = (7 * i) % N;
    sn_tensor pattern =
        case_tensor(sn_csr_from_triplets(SN_NO_VALUES, test_device(), SN_F64, N, N, COUNT, rows, columns));
    sn_tensor S = case_tensor(sn_new_like(pattern)), T = case_tensor(sn_new_like(pattern));
    const sn_dtype dtypes[] = {SN_U8, SN_I32, SN_I64};
    const int64_t largest[] = {UINT8_MAX, INT32_MAX, INT64_MAX / 4};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        sn_tensor A = random_integers(dtypes[i], SHAPE(N, 9), 0, largest[i]);
        sn_tensor B = random_integers(dtypes[i], SHAPE(9, N), 0, largest[i]);
        must_run(sn_set(T, case_tensor(sn_eval(sn_dot(A, B)))), sn_set(S, sn_dot(A, B)));
        expect_values(sn_values(S), read_tensor(sn_values(T)), COUNT);
        must_run(sn_set(T, sn_and(case_tensor(sn_eval(sn_dot(A, B))), 1)), sn_set(S, sn_and(sn_dot(A, B), 1)));
        expect_values(sn_values(S), read_tensor(sn_values(T)), COUNT);
    }
}

// Each of the entries at a position would get the whole element, and they add up.
static void test_repeats_take_no_other_matrix(void) {
    matrix s = random_sparse(SN_F32, 9, 9, UNSORTED | REPEATS | POWER_LAW);
    sn_tensor P = random_packed(SN_F32, SN_PACKED, 9).tensor, D = random_dense(SN_F32, 9, 9).tensor;
    expect_error(sn_assign(s.tensor, D), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
    expect_error(sn_assign(s.tensor, sn_mul(2, P)), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
    expect_error(sn_copy(s.tensor, P), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
    expect_done(s);
}

// Paddle's add3 in both its senses, and addBias.
static void test_dense_into_sparse(void) {
    matrix s = random_sparse(test_dtype(), 18, 27, destinations[test_variant()]);
    matrix d = random_dense(test_dtype(), 18, 27), row = as_vector(random_dense(test_dtype(), 1, 27));
    EACH_POSITION(d) if (!s.entries[at]) d.at[at] = NAN;
    write_tensor(d.tensor, d.at);
    sn_tensor S = s.tensor, D = d.tensor, bias = row.tensor;
    must_run(sn_set_add(S, D), sn_set_add(S, sn_mul(0.5, bias)));
    expect_ok(sn_formula("S += D; S += 2*bias", S, D, bias));
    EACH_POSITION(s) if (s.entries[at]) s.at[at] += 2 * d.at[at] + 2.5L * row.at[j];
    expect_done(s);

    must_run(sn_set(sn_transpose(S), sn_transpose(D)));
    EACH_POSITION(s) if (s.entries[at]) s.at[at] = d.at[at];
    expect_done(s);
    expect_ok(sn_formula("S = exp(0*S) + S*S", S));
    EACH_POSITION(s) if (s.entries[at]) s.at[at] = 1 + s.at[at] * s.at[at];
    expect_done(s);
    expect_ok(sn_copy(S, case_tensor(sn_clone_to(D, SN_CPU))));
    EACH_POSITION(s) if (s.entries[at]) s.at[at] = d.at[at];
    expect_done(s);
}

static void test_elementwise_work_keeps_the_pattern(void) {
    matrix s = random_sparse(test_dtype(), 12, 15, destinations[test_variant()]);
    matrix d = random_dense(test_dtype(), 12, 15), w = random_dense(test_dtype(), 15, 4);
    sn_tensor S = s.tensor, T = case_tensor(sn_clone(S)), D = d.tensor, W = w.tensor;
    sn_tensor made = case_tensor(sn_eval(sn_add(sn_mul(sn_abs(S), D), sn_mul(2, T))));
    EACH_POSITION(s) s.at[at] = fabsl(s.at[at]) * d.at[at] + 2 * s.at[at];
    assert_int_equal(made.layout, S.layout);
    expect_ok(sn_add_assign(made, sn_mul(S, 0))); // refused unless the two have one pattern
    expect_matrix(made, s);
    expect_matrix(case_tensor(sn_eval(sn_transpose(sn_mul(made, 1)))), transposed(s));

    matrix y = product_result(s, w);
    sn_tensor Y = y.tensor;
    expect_ok(sn_formula("t = abs(S)*D + 2*T; Y = t @ W", S, D, T, W, Y));
    expect_done(y);
}

static void test_overlap(void) {
    matrix s = random_sparse(test_dtype(), 40, 40, kinds[test_variant()]), x = random_dense(test_dtype(), 40, 8);
    sn_tensor S = s.tensor, X = x.tensor;
    expect_ok(sn_formula("X = S @ X", S, X));
    x.at = product_of(s, x);
    expect_done(x);
    expect_ok(sn_formula("X += S.T @ X", S, X));
    const number *added = product_of(transposed(s), x);
    EACH_POSITION(x) x.at[at] += added[at];
    expect_done(x);
    if (!S.data || sn_stored_count(S) < 40) return;

    // The result lands on the very values that it is made from.
    matrix v = as_vector(random_dense(test_dtype(), 40, 1)), y = product_result(s, v);
    y.tensor = sn_narrow(sn_values(S), 0, sn_stored_count(S) - 40, 40);
    must_run(sn_set(y.tensor, sn_dot(S, v.tensor)));
    expect_done(y);
}

static void test_destination_inside_its_own_factor(void) {
    matrix s = random_sparse(SN_F64, 10, 10, UNSORTED), w = random_dense(SN_F64, 10, 10);
    sn_tensor S = s.tensor, W = w.tensor;
    const number *product = product_of(s, w);
    expect_ok(sn_formula("S = S @ W", S, W));
    EACH_POSITION(s) s.at[at] = s.entries[at] * product[at];
    expect_done(s);
    expect_ok(sn_formula("S -= sum(S, axis=1, keepdims=True)", S));
    number *sums = case_numbers(10);
    EACH_POSITION(s) sums[i] += s.at[at];
    EACH_POSITION(s) s.at[at] -= s.entries[at] * sums[i];
    expect_done(s);
}

static void test_mixed_dtypes(void) {
    const sn_dtype dtypes[] = {SN_F32, SN_F64, SN_BF16, SN_I32};
    matrix s = random_sparse(test_dtype(), 7, 9, 0);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        matrix w = random_dense(dtypes[i], 9, 3), y = product_result(s, w);
        expect_matrix(case_tensor(sn_eval(sn_dot(s.tensor, w.tensor))), y);
    }
}

static void test_each_batch_has_its_own_pattern(void) {
    matrix w = random_dense(SN_F32, 30, 8);
    sn_tensor Y = blank_tensor(SN_F32, SHAPE(10, 8)), dW = blank_tensor(SN_F32, SHAPE(30, 8));
    sn_plan *plan = NULL;
    for (int batch = 0; batch < 8; batch++) {
        matrix s = random_sparse(SN_F32, 10, 30, batch == 4 ? NO_ENTRIES : batch % 3 ? UNSORTED : REPEATS);
        sn_tensor S = sn_clone_to(case_tensor(sn_clone_to(s.tensor, SN_CPU)), test_device()), W = w.tensor;
        expect_ok(sn_formula("Y = S @ W; dW = S.T @ Y", Y, S, W, dW));
        matrix y = product_result(s, w);
        expect_matrix(Y, y);
        expect_matrix(dW, product_result(transposed(s), y));
        if (batch == 7) expect_ok(sn_prepare(&plan, sn_set(Y, sn_dot(S, W))));
        expect_ok(sn_free(&S));
    }
    expect_error(sn_plan_run(plan), SN_ERR_EXPIRED, "freed");
    sn_plan_free(plan);
}

static void test_nothing_is_made_dense_unasked(void) {
    matrix s = random_sparse(SN_F32, 6, 6, 0);
    sn_tensor S = s.tensor, other = random_sparse(SN_F32, 6, 6, 0).tensor, D = filled_tensor(SN_F32, SHAPE(6, 6), 7);
    const char *const formulas[] = {"D = S + 1",   "D = exp(S) @ D",   "D = S @ S", "D = S[::-1] @ D",
                                    "D = max(S)",  "D = D / S @ D",    "D = S + D", "D = S[0, 0]",
                                    "S[0] = D[0]", "D = (S + S.T) @ D"};
    for (size_t i = 0; i < COUNT_OF(formulas); i++) {
        describe_case("%s", formulas[i]);
        const sn_argument arguments[] = {sn_bind("S", S), sn_bind("D", D)};
        expect_error(sn_formula_array(formulas[i], arguments, 2, SN_HERE), SN_ERR_ARGUMENT, "sn_to_dense");
    }
    expect_error(sn_assign(S, sn_add(S, other)), SN_ERR_ARGUMENT, "sn_to_dense");
    expect_error(sn_assign(sn_sparse_pattern(S), sn_dot(D, D)), SN_ERR_ARGUMENT, "test_sparse_statements.c");
    expect_error(sn_assign(D, sn_dot(S, sn_slice(D, 0, 0, 5, 1))), SN_ERR_SHAPE, "6x6", "5x6");
    expect_error(sn_assign(S, sn_dot(D, sn_slice(D, 1, 0, 5, 1))), SN_ERR_SHAPE, "6x6", "6x5");
    expect_all(D, 7);
    expect_done(s);
}

static void test_placeholders_are_planned_without_a_gpu(void) {
    if (!test_built_with_cuda()) skip_test();
    sn_tensor S = sn_placeholder_like(random_sparse(SN_F32, 40, 30, PATTERN_ONLY).tensor, SN_CUDA);
    sn_tensor W = sn_placeholder(SN_CUDA, SN_F32, 30, 64), Y = sn_placeholder(SN_CUDA, SN_F32, 40, 64);
    assert_int_equal(summarize(sn_set(Y, sn_tanh(sn_dot(S, W)))).steps, 1);
    assert_int_equal(summarize(sn_set_add(W, sn_dot(sn_transpose(S), Y))).steps, 1);
    expect_error(sn_assign(Y, sn_dot(S, W)), SN_ERR_ARGUMENT, "placeholder");
    expect_ok(sn_free(&S));
}

TEST_MAIN(FOR_EACH_KIND(test_fused_product), ON_TARGETS_TIMES(test_random_products, 4),
          FOR_EACH_KIND(test_transposes_in_formulas), ON_DEVICES(test_unsorted_repeats_add_up),
          ON_DEVICES(test_repeats_take_no_other_matrix), ON_DEVICES(test_sampled_product_of_integers),
          FOR_EACH_KIND(test_sums), ON_TARGETS_TIMES(test_index_lists, 2), FOR_EACH_DESTINATION(test_sampled_product),
          FOR_EACH_DESTINATION(test_dense_into_sparse), FOR_EACH_DESTINATION(test_elementwise_work_keeps_the_pattern),
          FOR_EACH_KIND(test_overlap), ON_DEVICES(test_destination_inside_its_own_factor),
          ON_DEVICES_TIMES(test_mixed_dtypes, 2), ON_DEVICES(test_each_batch_has_its_own_pattern),
          FOR_EACH_KIND(test_diagonals), ON_DEVICES(test_diagonal_ignores_other_entries),
          ON_DEVICES(test_nothing_is_made_dense_unasked), ON_HOST(test_placeholders_are_planned_without_a_gpu))
