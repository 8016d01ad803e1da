// Sparse matrices as containers: making, converting, copying and looking into them.
#include <pthread.h>
#include <stdlib.h>

#include "support/matrices.h"

static const unsigned kinds[] = {
    0,
    BY_COLUMNS,
    PATTERN_ONLY,
    UNSORTED | WIDE_OFFSETS,
    UNSORTED | REPEATS | POWER_LAW,
    UNSORTED | REPEATS | PATTERN_ONLY | BY_COLUMNS | WIDE_OFFSETS,
    NO_ENTRIES,
    NO_ENTRIES | BY_COLUMNS | PATTERN_ONLY,
};
#define FOR_EACH_KIND(body) ON_DEVICES_TIMES(body, COUNT_OF(kinds))

static matrix sample(void) {
    return random_sparse(test_variant() % 2 ? SN_F64 : SN_F32, 13, 21, kinds[test_variant()]);
}

static void expect_sorted(sn_tensor s, sn_layout layout) {
    assert_int_equal(s.layout, layout);
    const number *offsets = read_tensor(sn_sparse_offsets(s)), *indices = read_tensor(sn_sparse_indices(s));
    for (int64_t line = 0; line < s.shape[layout == SN_CSC]; line++)
        for (int64_t entry = (int64_t)offsets[line] + 1; entry < offsets[line + 1]; entry++)
            assert_true(s.data ? indices[entry - 1] < indices[entry] : indices[entry - 1] <= indices[entry]);
}

#define INDICES(...) ((const int32_t[]){__VA_ARGS__})
#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define expect_refused(tensor, ...) expect_error(sn_check(tensor), __VA_ARGS__)

// [[0, 3, 6], [0, 0, 0], [5, 0, 0]]
static sn_tensor small(void) {
    return case_tensor(sn_csr_from_triplets(FLOATS(5, 2, 3, 4), test_device(), SN_F32, 3, 3, 4, INDICES(2, 0, 0, 0),
                                            INDICES(0, 2, 1, 2)));
}

// Lines that are empty, short and long, in any order and with repeats, whose indices need three bytes.
static void test_many_triplets(void) {
    enum { ROWS = 12, COLUMNS = 70001, COUNT = 3000 };
    int32_t *rows = case_memory(COUNT * sizeof *rows), *columns = case_memory(COUNT * sizeof *columns);
    double *values = case_memory(COUNT * sizeof *values);
    matrix wanted = {.rows = ROWS, .columns = COLUMNS, .at = case_numbers((int64_t)ROWS * COLUMNS)};
    int64_t positions = 0;
    for (int i = 0; i < COUNT; i++) {
        rows[i] = __builtin_ctz((unsigned)random_int(1, 1000));
        columns[i] = (int32_t)(test_variant() ? random_int(0, COLUMNS - 1) : random_int(0, 69) * 1001);
        values[i] = (double)random_int(1, 9);
        positions += wanted.at[rows[i] * COLUMNS + columns[i]] == 0;
        wanted.at[rows[i] * COLUMNS + columns[i]] += values[i];
    }
    sn_tensor s = case_tensor(sn_csr_from_triplets(values, test_device(), SN_F64, ROWS, COLUMNS, COUNT, rows, columns));
    assert_int_equal(sn_stored_count(s), positions);
    expect_matrix(s, wanted);
    expect_equal_tensors(sn_sparse_indices(s), sn_sparse_indices(case_tensor(sn_to_csr(case_tensor(sn_to_dense(s))))));
}

// Enough entries to be sorted by bands. Each position of the matrix is listed once, with its own number as its value.
static void test_millions_of_triplets(void) {
    enum { ROWS = 3001, COLUMNS = 701, COUNT = ROWS * COLUMNS, STEP = 1009 };
    int32_t *rows = case_memory(COUNT * sizeof *rows), *columns = case_memory(COUNT * sizeof *columns);
    float *values = case_memory(COUNT * sizeof *values);
    for (int64_t i = 0; i < COUNT; i++) {
        int32_t position = (int32_t)(i * STEP % COUNT);
        rows[i] = position / COLUMNS;
        columns[i] = position % COLUMNS;
        values[i] = (float)position;
    }
    sn_tensor s = case_tensor(sn_csr_from_triplets(values, SN_CPU, SN_F32, ROWS, COLUMNS, COUNT, rows, columns));
    sn_tensor pattern = case_tensor(sn_to_csc(sn_sparse_pattern(s)));
    sn_expr place = sn_arange(0, COUNT, 1);
    bool right[3];
    expect_ok(sn_item(sn_all(sn_eq(sn_values(s), place)), &right[0]));
    expect_ok(sn_item(sn_all(sn_eq(sn_sparse_indices(s), sn_mod(place, COLUMNS))), &right[1]));
    expect_ok(sn_item(sn_all(sn_eq(sn_sparse_indices(pattern), sn_mod(place, ROWS))), &right[2]));
    assert_true(right[0] && right[1] && right[2]);
}

static void test_triplets(void) {
    sn_tensor s = small();
    expect_values(sn_sparse_offsets(s), VALUES(0, 2, 2, 3));
    expect_values(sn_sparse_indices(s), VALUES(1, 2, 0));
    expect_values(sn_values(s), VALUES(3, 6, 5));

    sn_tensor p = case_tensor(
        sn_csc_from_triplets(SN_NO_VALUES, test_device(), SN_F64, 3, 2, 3, INDICES(2, 0, 2), INDICES(1, 1, 1)));
    expect_values(sn_sparse_offsets(p), VALUES(0, 0, 3));
    expect_values(sn_sparse_indices(p), VALUES(0, 2, 2));
    expect_values(case_tensor(sn_to_dense(p)), VALUES(0, 1, 0, 0, 0, 2));
    expect_refused(sn_values(p), SN_ERR_ARGUMENT, "only a pattern", "sn_sparse_like");

    sn_tensor none = case_tensor(sn_csr_from_triplets((float *)NULL, test_device(), SN_F32, 0, 0, 0, NULL, NULL));
    assert_int_equal(sn_count(case_tensor(sn_to_dense(none))), 0);
}

static void test_rows_are_appended(void) {
    sn_sparse_builder *builder = sn_sparse_begin(SN_F32, 3, true);
    expect_ok(sn_sparse_append_row(builder, FLOATS(2, 3, 4), 3, INDICES(1, 0, 1)));
    expect_error(sn_sparse_append_row(builder, FLOATS(1, 1), 2, INDICES(0, 3)), SN_ERR_INDEX, "entry 1", "(1, 3)");
    expect_error(sn_sparse_append_row(builder, SN_NO_VALUES, 1, INDICES(0)), SN_ERR_ARGUMENT, "begun with values");
    expect_error(sn_sparse_append_row(builder, (const double[]){1}, 1, INDICES(0)), SN_ERR_DTYPE, "f32", "f64");
    expect_ok(sn_sparse_append_row(builder, SN_NO_VALUES, 0, NULL));
    expect_ok(sn_sparse_append_row(builder, FLOATS(7), 1, INDICES(2)));
    expect_values(case_tensor(sn_to_dense(case_tensor(sn_sparse_finish(builder, test_device())))),
                  VALUES(3, 6, 0, 0, 0, 0, 0, 0, 7));

    builder = sn_sparse_begin(SN_F64, 2, false);
    expect_error(sn_sparse_append_row(builder, (const double[]){1}, 1, INDICES(0)), SN_ERR_ARGUMENT, "without values");
    expect_ok(sn_sparse_append_row(builder, SN_NO_VALUES, 3, INDICES(1, 0, 1)));
    expect_values(case_tensor(sn_to_dense(case_tensor(sn_sparse_finish(builder, test_device())))), VALUES(1, 2));
    expect_refused(sn_sparse_finish(sn_sparse_begin(SN_I32, 2, true), test_device()), SN_ERR_DTYPE, "f32 or f64");
    expect_refused(sn_sparse_finish(NULL, test_device()), SN_ERR_MEMORY, "builder");
}

static sn_tensor wrapped(int64_t count, const number *offsets, int64_t lines, const number *indices, int64_t listed) {
    const int64_t *on_device = tensor_of(SN_I64, SHAPE(lines), offsets, lines).data;
    return sn_wrap_csr(SN_NO_VALUES, test_device(), SN_F32, lines - 1, 4, count, on_device,
                       tensor_of(SN_I32, SHAPE(listed), indices, listed).data);
}

static void test_bad_arrays_are_refused(void) {
    expect_refused(wrapped(2, VALUES(1, 2), VALUES(0, 1)), SN_ERR_INDEX, "test_sparse.c", "first offset is 1");
    expect_refused(wrapped(2, VALUES(0, 3, 2), VALUES(0, 1)), SN_ERR_INDEX, "row 1 starts at the offset 3");
    expect_refused(wrapped(2, VALUES(0, 1, 9), VALUES(0, 1)), SN_ERR_INDEX, "last offset is 9", "2 entries");
    expect_refused(wrapped(2, VALUES(0, 0, 2), VALUES(0, 4)), SN_ERR_INDEX, "entry 1 has the index 4", "row, 1,");
    expect_refused(wrapped(2, VALUES(0, 2), VALUES(-1, 0)), SN_ERR_INDEX, "index -1");
    expect_refused(wrapped(-1, VALUES(0, 0), VALUES(0)), SN_ERR_ARGUMENT, "negative");

    const int32_t *zeros = INDICES(0, 0);
    expect_refused(sn_wrap_csr(FLOATS(1), SN_CPU, SN_F64, 1, 1, 0, zeros, zeros), SN_ERR_DTYPE, "points to f32");
    expect_refused(sn_wrap_csr(FLOATS(1), SN_CPU, SN_F32, 1, 1, 0, FLOATS(0, 0), zeros), SN_ERR_DTYPE, "offsets");
    expect_refused(sn_wrap_csr(FLOATS(1), SN_CPU, SN_F32, 1, 1, 0, (int32_t *)NULL, zeros), SN_ERR_ARGUMENT, "null");
    expect_refused(sn_wrap_csc(FLOATS(1), SN_CPU, SN_F32, 1L << 31, 1, 0, zeros, zeros), SN_ERR_LIMIT, "2^31");
    expect_refused(sn_csr_from_triplets(FLOATS(1), SN_CPU, SN_F32, 2, 2, 1, INDICES(2), zeros), SN_ERR_INDEX, "(2, 0)");
    expect_refused(sn_csr_from_triplets(FLOATS(1), SN_CPU, SN_F32, -2, 2, 1, zeros, zeros), SN_ERR_SHAPE, "negative");
}

static void test_conversions(void) {
    matrix m = sample();
    sn_tensor s = m.tensor, dense = case_tensor(sn_to_dense(s));
    expect_matrix(dense, m);
    expect_matrix(case_tensor(sn_to_dense(sn_transpose(s))), transposed(m));
    expect_matrix(sn_transpose(sn_transpose(s)), m);
    expect_matrix(sn_swapaxes(s, 0, 0), m);

    const sn_tensor copies[] = {case_tensor(sn_to_csr(s)), case_tensor(sn_to_csc(s)), case_tensor(sn_to_csr(dense)),
                                case_tensor(sn_to_csc(dense))};
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        expect_matrix(copies[i], m);
        expect_sorted(copies[i], i % 2 ? SN_CSC : SN_CSR);
        assert_int_equal(copies[i].dtype, s.dtype);
    }
    assert_int_equal(!copies[0].data, !s.data);
    sn_tensor turned = case_tensor(sn_to_csc(sn_transpose(s))), merged = case_tensor(sn_sparse_coalesce(s));
    expect_matrix(turned, transposed(m));
    expect_sorted(turned, SN_CSC);
    expect_matrix(merged, m);
    expect_sorted(merged, s.layout);

    int64_t positions = 0, nonzero = 0;
    EACH_POSITION(m) positions += m.entries[at] > 0, nonzero += m.at[at] != 0;
    assert_int_equal(sn_stored_count(merged), positions);
    assert_int_equal(sn_stored_count(copies[2]), nonzero);
}

static void test_copies(void) {
    matrix m = sample();
    sn_tensor on_host = case_tensor(sn_clone_to(m.tensor, SN_CPU)),
              back = case_tensor(sn_clone_to(on_host, test_device()));
    expect_matrix(on_host, m);
    expect_matrix(back, m);
    expect_matrix(case_tensor(sn_clone(m.tensor)), m);
    assert_int_equal(!back.data, !m.tensor.data);

    sn_tensor zeros = case_tensor(sn_new_like(m.tensor)), wider = case_tensor(sn_sparse_like(m.tensor, SN_F64));
    expect_ok(sn_add_assign(wider, m.tensor)); // refused unless the two have one pattern
    expect_all(sn_values(zeros), 0);
    expect_ok(sn_copy(wider, on_host));
    expect_matrix(wider, m);

    sn_tensor dense = blank_tensor(SN_F64, SHAPE(m.rows, m.columns));
    expect_ok(sn_copy(dense, on_host));
    expect_matrix(dense, m);
    EACH_POSITION(m) m.at[at] = m.entries[at];
    expect_matrix(sn_sparse_pattern(wider), m);
}

static void test_resize_and_trim(void) {
    matrix m = sample();
    const int64_t shapes[][2] = {{13, 8}, {13, 0}, {5, 30}, {20, 21}, {0, 0}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        matrix wanted = {
            .rows = shapes[s][0], .columns = shapes[s][1], .at = case_numbers(shapes[s][0] * shapes[s][1])};
        EACH_POSITION(m) if (i < wanted.rows && j < wanted.columns) wanted.at[i * wanted.columns + j] = m.at[at];
        expect_matrix(case_tensor(sn_sparse_resize(m.tensor, wanted.rows, wanted.columns)), wanted);
        if (wanted.rows == m.rows) expect_matrix(case_tensor(sn_sparse_trim(m.tensor, wanted.columns)), wanted);
    }
    expect_refused(sn_sparse_trim(m.tensor, -1), SN_ERR_SHAPE, "negative");
}

static void test_row_gather(void) {
    matrix m = sample(), wanted = {.rows = 5, .columns = m.columns, .at = case_numbers(5 * m.columns)};
    const number ids[] = {12, 0, 3, 3, -2};
    EACH_POSITION(wanted) wanted.at[at] = m.at[((int64_t)ids[i] + m.rows) % m.rows * m.columns + j];
    expect_matrix(case_tensor(sn_sparse_take_rows(m.tensor, tensor_of(SN_I32, SHAPE(5), ids, 5))), wanted);
    expect_refused(sn_sparse_take_rows(m.tensor, filled_tensor(SN_I64, SHAPE(1), 13)), SN_ERR_INDEX, "13", "13 rows");
    expect_refused(sn_sparse_take_rows(m.tensor, filled_tensor(SN_F32, SHAPE(1), 0)), SN_ERR_DTYPE, "not integers");
}

static void test_top_k(void) {
    matrix m = sample();
    for (int64_t k = 1; k < 30; k *= 3) {
        sn_tensor values = blank_tensor(m.tensor.dtype, SHAPE(m.rows, k));
        sn_tensor columns = blank_tensor(SN_I32, SHAPE(m.rows, k));
        expect_ok(sn_sparse_top_k(values, columns, m.tensor));
        number *best = case_numbers(m.rows * k), *where = case_numbers(m.rows * k);
        for (int64_t i = 0; i < m.rows * k; i++) best[i] = -INFINITY, where[i] = -1;
        EACH_POSITION(m) {
            int64_t rank = 0;
            for (int64_t other = i * m.columns; other < (i + 1) * m.columns; other++)
                rank += m.entries[other] && (m.at[other] > m.at[at] || (m.at[other] == m.at[at] && other < at));
            if (m.entries[at] && rank < k) best[i * k + rank] = m.at[at], where[i * k + rank] = j;
        }
        expect_values(values, best, m.rows * k);
        expect_values(columns, where, m.rows * k);
    }
}

static void test_top_k_corners(void) {
    sn_tensor s = small(), values = blank_tensor(SN_F32, SHAPE(3, 1)), columns = blank_tensor(SN_I64, SHAPE(3, 1));
    write_tensor(sn_values(s), (const number[]){NAN, INFINITY, -INFINITY});
    expect_ok(sn_sparse_top_k(values, columns, s));
    expect_values(values, VALUES(NAN, -INFINITY, -INFINITY));
    expect_values(columns, VALUES(1, -1, 0));
    expect_error(sn_sparse_top_k(values, values, s), SN_ERR_DTYPE, "i32 or i64");
    expect_error(sn_sparse_top_k(values, sn_transpose(columns), s), SN_ERR_SHAPE, "3x1", "1x3");
}

static void test_every_element_reads(void) {
    matrix m = sample();
    EACH_POSITION(m) {
        double value;
        expect_ok(sn_get(m.tensor, &value, i, j - m.columns));
        assert_true(value == m.at[at]);
    }
}

static void test_rows_and_elements(void) {
    sn_tensor s = small();
    expect_ok(sn_put(s, 9, 0, 2));
    expect_ok(sn_put(sn_transpose(s), 7, 0, 2));
    expect_error(sn_put(s, 1, 1, 1), SN_ERR_INDEX, "does not store (1, 1)");
    expect_error(sn_put(sn_sparse_pattern(s), 1, 0, 2), SN_ERR_ARGUMENT, "only a pattern");
    expect_values(sn_sparse_row_columns(s, 0), VALUES(1, 2));
    expect_values(sn_sparse_row_values(s, 0), VALUES(3, 9));
    expect_values(sn_sparse_row_values(s, -1), VALUES(7));
    assert_int_equal(sn_count(sn_sparse_row_columns(s, 1)), 0);
    expect_refused(sn_sparse_row_values(s, 3), SN_ERR_INDEX, "row 3");
    expect_refused(sn_sparse_row_values(sn_transpose(s), 0), SN_ERR_ARGUMENT, "sn_to_csr");
    expect_error(sn_assign(sn_sparse_indices(s), 0), SN_ERR_ARGUMENT, "read-only");

    sn_tensor twice = case_tensor(sn_sparse_like(case_tensor(wrapped(2, VALUES(0, 2), VALUES(1, 1))), SN_F32));
    expect_error(sn_put(twice, 1, 0, 1), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
}

static void test_printing(void) {
    sn_tensor s = small();
    expect_ok(sn_put(s, -0.25, 0, 2));
    assert_string_equal(printed(s), "(0, 1)  3.\n(0, 2) -0.25\n(2, 0)  5.\n");
    assert_string_equal(printed(sn_transpose(sn_sparse_pattern(s))), "(1, 0)\n(2, 0)\n(0, 2)\n");
    assert_string_equal(printed(case_tensor(sn_sparse_trim(s, 0))), "[]\n");
    assert_string_equal(printed(case_tensor(sn_to_csr(filled_tensor(SN_U8, SHAPE(2, 600), 1)))),
                        "(0, 0)   1.\n(0, 1)   1.\n(0, 2)   1.\n...\n(1, 597) 1.\n(1, 598) 1.\n(1, 599) 1.\n");
}

static void test_lifetimes(void) {
    sn_tensor s = sn_clone(small()), like = sn_new_like(s), view = sn_transpose(s), indices = sn_sparse_indices(s);
    expect_error(sn_free(&view), SN_ERR_ARGUMENT, "view");
    expect_ok(sn_free(&s));
    expect_refused(view, SN_ERR_EXPIRED, "freed");
    expect_refused(indices, SN_ERR_EXPIRED, "freed");
    expect_refused(sn_to_dense(view), SN_ERR_EXPIRED, "freed");
    expect_error(sn_free(&s), SN_ERR_EXPIRED, "already");
    expect_values(sn_sparse_indices(like), VALUES(1, 2, 0));
    expect_ok(sn_free(&like));
}

static void test_misuse_names_the_way(void) {
    sn_tensor s = small(), dense = case_tensor(sn_to_dense(s));
    expect_refused(sn_slice(s, 0, 0, 1, 1), SN_ERR_ARGUMENT, "slice", "sn_to_dense");
    expect_refused(sn_transpose(s, 0, 2), SN_ERR_SHAPE, "axis 2");
    expect_refused(sn_sparse_coalesce(dense), SN_ERR_ARGUMENT, "sn_to_csr");
    expect_refused(sn_to_csr(sn_flatten(dense)), SN_ERR_SHAPE, "2 axes");
    expect_refused(sn_sparse_like(s, SN_I32), SN_ERR_DTYPE, "f32 or f64");
    expect_refused(sn_to_dense(sn_placeholder_like(s, SN_CUDA)), SN_ERR_ARGUMENT, "placeholder");
    expect_error(sn_copy(s, case_tensor(sn_to_csc(s))), SN_ERR_ARGUMENT, "different patterns", "sn_clone_to");
    expect_error(sn_save_npy("unwritten.npy", s), SN_ERR_ARGUMENT, "sn_to_dense");
}

static void *use_transposed(void *shared) {
    sn_tensor s = sn_clone(*(const sn_tensor *)shared), ones = sn_ones(s.device, s.dtype, s.shape[0]);
    double *total = malloc(sizeof *total);
    if (total && sn_item(sn_sum(sn_dot(sn_transpose(s), ones)), total) != SN_OK) *total = NAN;
    sn_free(&s);
    sn_free(&ones);
    return total;
}

static void test_threads_share_a_pattern(void) {
    matrix m = random_sparse(SN_F64, 300, 200, UNSORTED);
    number wanted = 0;
    EACH_POSITION(m) wanted += m.at[at];
    pthread_t threads[8];
    double *totals[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_transposed, &m.tensor), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], (void **)&totals[i]);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_true(totals[i] && *totals[i] == wanted);
        free(totals[i]);
    }
}

static void test_an_empty_array_of_values_may_be_null(void) {
    sn_tensor offsets = filled_tensor(SN_I32, SHAPE(3), 0), dense = filled_tensor(SN_F32, SHAPE(2, 2), 1);
    float *values = NULL;
    sn_tensor S = case_tensor(sn_wrap_csr(values, test_device(), SN_F32, 2, 2, 0, (int32_t *)offsets.data, NULL));
    must_run(sn_set_add(S, dense), sn_set(dense, sn_dot(S, dense)));
    expect_all(dense, 0);
}

static void test_a_clone_outlives_wrapped_arrays(void) {
    int32_t offsets[] = {0, 1, 2}, indices[] = {1, 0};
    float values[] = {2, 3};
    sn_tensor S = sn_wrap_csr(values, SN_CPU, SN_F32, 2, 2, 2, offsets, indices);
    sn_tensor clone = sn_clone(S);
    expect_ok(sn_add_assign(clone, S));
    expect_ok(sn_free(&S));
    offsets[1] = indices[0] = indices[1] = 0;

    double corner;
    expect_ok(sn_item(sn_select(sn_dot(clone, sn_arange(0, 2, 1)), 0, 0), &corner));
    assert_true(corner == 4);
    expect_ok(sn_free(&clone));
}

TEST_MAIN(ON_DEVICES(test_triplets), ON_HOST(test_millions_of_triplets), ON_DEVICES_TIMES(test_many_triplets, 2),
          ON_DEVICES(test_rows_are_appended), ON_DEVICES(test_bad_arrays_are_refused), FOR_EACH_KIND(test_conversions),
          FOR_EACH_KIND(test_copies), FOR_EACH_KIND(test_resize_and_trim), FOR_EACH_KIND(test_row_gather),
          FOR_EACH_KIND(test_top_k), ON_DEVICES(test_top_k_corners), FOR_EACH_KIND(test_every_element_reads),
          ON_DEVICES(test_rows_and_elements), ON_DEVICES(test_printing), ON_DEVICES(test_lifetimes),
          ON_HOST(test_a_clone_outlives_wrapped_arrays), ON_DEVICES(test_an_empty_array_of_values_may_be_null),
          ON_DEVICES(test_misuse_names_the_way), ON_DEVICES(test_threads_share_a_pattern))
