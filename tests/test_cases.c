// Kinds of fault that other array libraries have shipped. Most tests have two variants: the smallest input that shows
// the fault, and that input repeated past a million elements, where races show.
#include <locale.h>

#include "support/harness.h"

static int64_t copies(int64_t to_reach_a_million) {
    return test_variant() ? scaled(to_reach_a_million) : 1;
}

// `values` fill a block of `columns` columns, which repeats down and across.
static number *tile_values(int64_t down, int64_t across, int64_t columns, const number *values, int64_t count) {
    int64_t rows = count / columns, width = across * columns;
    number *tiled = case_numbers(down * across * count);
    for (int64_t i = 0; i < down * rows; i++)
        for (int64_t j = 0; j < width; j++) tiled[i * width + j] = values[i % rows * columns + j % columns];
    return tiled;
}

// A matrix with `values` in each row: one, or a million elements' worth.
static sn_tensor rows_of(sn_dtype dtype, const number *values, int64_t count) {
    int64_t rows = copies(1100000 / count);
    return tensor_of(dtype, SHAPE(rows, count), tile_values(rows, 1, count, values, count), rows * count);
}

#define expect_rows(x, ...) expect_rows_at(SN_HERE, x, __VA_ARGS__)
static void expect_rows_at(const char *site, sn_tensor x, const number *values, int64_t count) {
    int64_t rows = element_count(x) / count;
    expect_close_at(site, x, tile_values(rows, 1, count, values, count), rows * count, 0, 0);
}

static sn_tensor blank_like(sn_tensor x) {
    return blank_tensor(x.dtype, (sn_ints){x.shape, x.rank});
}

// [[1, 2], [3, 4]], tiled to a square.
static sn_tensor matrix_m(void) {
    int64_t n = copies(520);
    return tensor_of(SN_F32, SHAPE(2 * n, 2 * n), tile_values(n, n, 2, VALUES(1, 2, 3, 4)), 4 * n * n);
}

#define expect_tiles(x, ...) \
    expect_values(x, tile_values((x).shape[0] / 2, (x).shape[0] / 2, 2, __VA_ARGS__), element_count(x))

static void test_in_place_transpose_reversal_and_shift(void) {
    int64_t n = 2 * copies(520);
    sn_tensor m = counting_tensor(SN_F32, SHAPE(n, n), 1), x = sn_flatten(m);
    const number *expected = read_tensor(sn_transpose(m));
    must_run(sn_set(m, sn_mul(sn_transpose(m), 1)));
    expect_values(m, expected, n * n);

    expected = read_tensor(sn_flip(x));
    must_run(sn_set(x, sn_flip(x)));
    expect_values(x, expected, n * n);

    sn_tensor head = sn_slice(x, 0, 0, -1, 1), tail = sn_slice(x, 0, 1, SN_END, 1);
    must_run(sn_set(tail, head));
    expect_values(tail, expected, n * n - 1);
    must_run(sn_set(head, tail));
    expect_values(head, expected, n * n - 1);
}

static void test_product_does_not_overwrite_its_operand(void) {
    sn_tensor m = matrix_m();
    number n = copies(520);
    must_run(sn_set(m, sn_dot(m, m)));
    expect_tiles(m, VALUES(7 * n, 10 * n, 15 * n, 22 * n));
}

static void test_destination_is_not_scratch(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(4, 8));
    must_run(sn_set(x, sn_sub(x, sn_mul(x, 0.25))));
    expect_rows(x, VALUES(3, 6));
}

static void test_statements_keep_their_order(void) {
    sn_tensor s = rows_of(SN_F32, VALUES(5, 6)), d = blank_like(s);
    must_run(sn_set(d, s), sn_set_add(s, 1));
    expect_rows(d, VALUES(5, 6));
    expect_rows(s, VALUES(6, 7));
}

static void test_reduction_reads_the_old_destination(void) {
    sn_tensor m = matrix_m();
    must_run(sn_set_sub(m, sn_mean(m, 0)));
    expect_tiles(m, VALUES(-1, -1, 1, 1));
}

static void test_assignment_does_not_read_the_destination(void) {
    sn_tensor m = matrix_m(), identity = blank_like(m), product = blank_like(m), outer = blank_like(m);
    must_run(sn_set(identity, sn_eq(sn_index(m, 0), sn_index(m, 1))));
    must_run(sn_set(product, sn_dot(m, identity)));
    expect_tiles(product, VALUES(1, 2, 3, 4));
    must_run(sn_set(outer, sn_outer(sn_select(m, 0, 0), sn_select(m, 0, 1))));
    expect_tiles(outer, VALUES(3, 4, 6, 8));
}

static void test_inner_size_zero(void) {
    int64_t n = 2 * copies(520);
    sn_tensor a = blank_tensor(SN_F32, SHAPE(n, 0)), c = blank_tensor(SN_F32, SHAPE(n, n));
    sn_tensor y = blank_tensor(SN_F32, SHAPE(n));
    must_run(sn_set(c, sn_dot(a, blank_tensor(SN_F32, SHAPE(0, n)))));
    must_run(sn_set(y, sn_dot(a, blank_tensor(SN_F32, SHAPE(0)))));
    expect_all(c, 0);
    expect_all(y, 0);
}

static void test_empty_and_single_reductions(void) {
    int64_t n = 3 * copies(400000);
    sn_tensor empty = blank_tensor(SN_F32, SHAPE(0, n)), columns = blank_tensor(SN_F32, SHAPE(n));
    must_run(sn_set(columns, sn_sum(empty, 0)), sn_set(blank_tensor(SN_F32, SHAPE(0)), sn_sum(empty, 1)));
    expect_all(columns, 0);

    sn_tensor x = rows_of(SN_F32, VALUES(5, 7)), sums = blank_like(x);
    must_run(sn_set(sn_flatten(sums), sn_sum(sn_reshape(x, -1, 1), 1)));
    expect_rows(sums, VALUES(5, 7));
}

// The GPU sums 65537 x 65536 bytes of real memory. On the CPU the rows overlap, which takes 128 KiB.
static void test_more_elements_than_32_bits_count(void) {
    int64_t rows = scaled(65537), columns = 65536;
    bool real = test_device() != SN_CPU;
    sn_tensor sums = blank_tensor(SN_I64, SHAPE(rows));
    sn_tensor owned = real && !test_is_dry() ? sn_ones(SN_CUDA, SN_U8, rows, columns) : (sn_tensor){0};
    sn_tensor ones = test_is_dry() ? sn_placeholder(SN_CUDA, SN_U8, rows, columns)
                     : real        ? owned
                                   : sn_windows(filled_tensor(SN_U8, SHAPE(rows + columns - 1), 1), 0, columns, 1);
    must_run(sn_set(sums, sn_sum(ones, 1)));
    expect_all(sums, 65536);
    expect_ok(sn_free(&owned));
}

// Only the few elements that are used are ever touched.
static void test_offsets_past_32_bits(void) {
    int64_t stride = (INT64_C(1) << 31) + 5;
    sn_tensor memory = sn_empty(test_device(), SN_U8, 2 * stride + 3), sums = blank_tensor(SN_I32, SHAPE(3));
    if (sn_check(memory) == SN_ERR_MEMORY) skip_test();
    sn_tensor x = sn_windows(memory, 0, 3, stride), picks = tensor_of(SN_I32, SHAPE(3), VALUES(2, -2, 0));
    must_run(sn_set(x, sn_index(x)));
    must_run(sn_set(sums, sn_sum(x, 1)));
    expect_values(sums, VALUES(3, 12, 21));
    must_run(sn_set(sums, sn_gather(x, picks, 1)));
    expect_values(sums, VALUES(7, 4, 1));
    expect_ok(sn_free(&memory));
}

static void test_grid_limits(void) {
    int64_t n = scaled(600000), other = test_variant() + 1;
    sn_tensor wide = counting_tensor(SN_F32, SHAPE(other, n), 1), tall = blank_tensor(SN_F32, SHAPE(n, other));
    must_run(sn_set(tall, sn_transpose(wide)));
    expect_equal_tensors(tall, sn_transpose(wide));
    must_run(sn_set(wide, sn_transpose(sn_gt(tall, 0))), sn_set(tall, 1));
    for (int axis = 0; axis < 4; axis++) {
        sn_tensor x = axis < 2 ? wide : tall, sums = blank_tensor(SN_F32, SHAPE(x.shape[1 - axis % 2]));
        must_run(sn_set(sums, sn_sum(x, axis % 2)));
        expect_all(sums, x.shape[axis % 2]);
    }
}

static void test_nan_is_not_lost(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(NAN, 1));
    must_run(sn_set(x, sn_maximum(x, rows_of(SN_F32, VALUES(1, NAN)))));
    expect_all(x, NAN);
}

static void test_maximum_of_negative_numbers(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(-8, -2, -5)), found = blank_tensor(SN_F32, SHAPE(x.shape[0], 2));
    must_run(sn_set(sn_select(found, 1, 0), sn_max(x, 1)), sn_set(sn_select(found, 1, 1), sn_argmax(x, 1)));
    expect_rows(found, VALUES(-2, 1));
    must_run(sn_set(sn_select(found, 1, 0), sn_max(x)), sn_set(sn_select(found, 1, 1), sn_argmax(x)));
    expect_rows(found, VALUES(-2, 1));
}

static void test_contraction_keeps_x_minus_max_x(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(0.3, 0.7, 0.9));
    must_run(sn_set(x, sn_softmax(sn_mul(x, 1e14), 1)));
    expect_rows(x, VALUES(0, 0, 1));
}

static void test_no_overflow_inside_functions(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(12, -200)), first = sn_select(x, 1, 0), second = sn_select(x, 1, 1);
    must_run(sn_set(first, sn_gelu_tanh(first)), sn_set(second, sn_sigmoid(second)));
    expect_rows(x, VALUES(12, 0));
}

static void test_f32_sums_do_not_stall(void) {
    int64_t rows = scaled(1 << 25);
    sn_tensor ones = sn_ones(test_device(), SN_F32, rows, 2), means = blank_tensor(SN_F32, SHAPE(2));
    must_run(sn_set(means, sn_mean(ones, 0)));
    expect_values(means, VALUES(1, 1));
    expect_ok(sn_free(&ones));
}

static void test_variance_does_not_cancel(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(10000, 10001, 10002)), variance = blank_tensor(SN_F32, SHAPE(2));
    must_run(sn_set(sn_select(variance, 0, 0), sn_var(x)), sn_set(sn_select(variance, 0, 1), sn_max(sn_var(x, 1))));
    expect_close(variance, VALUES(2 / 3.0, 2 / 3.0), 0, 2e-5);
}

static void test_integer_traps_and_signs(void) {
    sn_tensor x = rows_of(SN_I32, VALUES(7, INT32_MIN)), y = rows_of(SN_I32, VALUES(0, -1)), quotient = blank_like(x);
    must_run(sn_set(quotient, sn_floordiv(x, y)), sn_set(x, sn_mod(x, y)));
    expect_rows(quotient, VALUES(0, INT32_MIN));
    expect_rows(x, VALUES(0, 0));
    for (sn_dtype dtype = SN_F16; dtype <= SN_I64; dtype++) {
        end_case();
        x = rows_of(dtype, VALUES(-7));
        must_run(sn_set(x, sn_mod(x, 3)));
        expect_all(x, 2);
    }
}

static void test_shortcuts_in_pow(void) {
    sn_tensor whole = rows_of(SN_I32, VALUES(-11)), zero = rows_of(SN_F32, VALUES(-0.0));
    must_run(sn_set(whole, sn_pow(whole, 2)), sn_set(zero, sn_pow(zero, -0.5)));
    expect_all(whole, 121);
    expect_all(zero, INFINITY);
}

static void check_misaligned(sn_dtype dtype, int64_t from, int64_t to, int64_t length) {
    describe_case("%s: %ld elements from %ld to %ld", sn_dtype_name(dtype), (long)length, (long)from, (long)to);
    sn_tensor x = random_integers(dtype, SHAPE(from + length), 0, 100), y = filled_tensor(dtype, SHAPE(to + length), 1);
    number *expected = read_tensor(y);
    const number *source = read_tensor(x);
    for (int64_t i = 0; i < length; i++) expected[to + i] = 2 * source[from + i];
    must_run(sn_set(sn_slice(y, 0, to, SN_END, 1), sn_mul(sn_slice(x, 0, from, SN_END, 1), 2)));
    expect_values(y, expected, to + length);
    end_case();
}

static void test_misaligned_vectors(void) {
    static const sn_dtype dtypes[] = {SN_F32, SN_F64, SN_F16, SN_U8};
    sn_dtype dtype = dtypes[test_variant()];
    int64_t step = test_device() == SN_CPU ? 1 : 7; // each case on the GPU waits for it several times
    for (int64_t offset = 0; offset <= 16 / (int64_t)sn_dtype_size(dtype); offset++)
        for (int64_t length = offset % step; length <= 70; length += step)
            check_misaligned(dtype, offset, length % 2 ? offset : 0, length);
    check_misaligned(dtype, 1, test_variant() % 2, scaled(1000003));
}

static void test_many_operands(void) {
    enum { OPERANDS = 600 };
    int64_t n = 2 * copies(1000);
    sn_tensor ones = filled_tensor(SN_F32, SHAPE(OPERANDS, 2 * n), 1), total = blank_tensor(SN_F32, SHAPE(n));
    sn_expr sum = sn_lazy(0);
    for (int i = 0; i < OPERANDS; i++) sum = sn_add(sum, sn_slice(sn_select(ones, 0, i), 0, 0, SN_END, 2));
    must_run(sn_set(total, sum));
    expect_all(total, OPERANDS);
}

static void test_deep_tree(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(3), 0);
    sn_expr sum = sn_lazy(x);
    for (int i = 0; i < 100000; i++) sum = sn_add(sum, 1);
    sn_status status = sn_assign(x, sum);
    if (status != SN_OK) expect_error(status, SN_ERR_LIMIT, "000");
    expect_all(x, status == SN_OK ? 100000 : 0);
}

static void test_cache_key_is_complete(void) {
    sn_tensor p = rows_of(SN_F32, VALUES(2)), q = rows_of(SN_F32, VALUES(5)), d = blank_like(p);
    const sn_tensor subtracted[] = {p, q};
    for (int i = 0; i < 2; i++) {
        must_run(sn_set(d, sn_sub(sn_mul(p, q), subtracted[i])));
        expect_all(d, i ? 5 : 8);
    }

    // One statement again and again, with another number, alignment, stride and overlap.
    int64_t n = 8 * copies(130000);
    const int64_t sources[][2] = {{2 * n, 1}, {2 * n, 1}, {2 * n + 1, 1}, {n + 4, 2}, {4, 1}, {0, 1}, {8, 1}, {n, -1}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        end_case();
        sn_tensor memory = counting_tensor(SN_F32, SHAPE(3 * n + 8), 1), to = sn_narrow(memory, 0, 4, n);
        number *expected = case_numbers(n);
        for (int64_t j = 0; j < n; j++) expected[j] = sources[i][0] + j * sources[i][1] + 1 + (int64_t)i;
        must_run(sn_set(to, sn_add(strided_view(memory, sources[i][0], SHAPE(n), &sources[i][1]), i)));
        expect_values(to, expected, n);
    }
}

static void test_decimal_comma(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip_test();
    sn_tensor x = rows_of(SN_F32, VALUES(2));
    sn_status status = sn_formula("x = x*1.5 + sign(x)*0.25 + relu(-x)", x);
    assert_non_null(setlocale(LC_ALL, "C"));
    expect_ok(status);
    expect_all(x, 3.25);
}

static sn_expr times_a_local(sn_tensor x, double c) {
    return sn_mul(x, c);
}

static void test_numbers_are_held_by_value(void) {
    sn_tensor x = rows_of(SN_F32, VALUES(3)), y = blank_like(x);
    sn_expr twice = times_a_local(x, 2), thrice = times_a_local(x, 3);
    must_run(sn_set(y, thrice), sn_set(x, twice));
    expect_all(x, 6);
    expect_all(y, 9);
}

#define SMALL_AND_LARGE(body) ON_DEVICES_OR_DRY(body, 2)
TEST_MAIN(SMALL_AND_LARGE(test_in_place_transpose_reversal_and_shift),
          SMALL_AND_LARGE(test_product_does_not_overwrite_its_operand),
          SMALL_AND_LARGE(test_destination_is_not_scratch), SMALL_AND_LARGE(test_statements_keep_their_order),
          SMALL_AND_LARGE(test_reduction_reads_the_old_destination),
          SMALL_AND_LARGE(test_assignment_does_not_read_the_destination), SMALL_AND_LARGE(test_inner_size_zero),
          SMALL_AND_LARGE(test_empty_and_single_reductions),
          ON_DEVICES_OR_DRY(test_more_elements_than_32_bits_count, 1), ON_TARGETS(test_offsets_past_32_bits),
          ON_DEVICES_OR_DRY(test_grid_limits, 2), SMALL_AND_LARGE(test_nan_is_not_lost),
          SMALL_AND_LARGE(test_maximum_of_negative_numbers), SMALL_AND_LARGE(test_contraction_keeps_x_minus_max_x),
          SMALL_AND_LARGE(test_no_overflow_inside_functions), ON_DEVICES(test_f32_sums_do_not_stall),
          SMALL_AND_LARGE(test_variance_does_not_cancel), SMALL_AND_LARGE(test_integer_traps_and_signs),
          SMALL_AND_LARGE(test_shortcuts_in_pow), ON_TARGETS_OR_DRY(test_misaligned_vectors, 4),
          SMALL_AND_LARGE(test_many_operands), ON_DEVICES(test_deep_tree), SMALL_AND_LARGE(test_cache_key_is_complete),
          ON_DEVICES(test_decimal_comma), SMALL_AND_LARGE(test_numbers_are_held_by_value))
