// Gathers, scatters, positions, padding and joining, where random trees leave something open.
#include "reference/model.h"
#include "support/harness.h"

static sn_tensor indices(const number *values, int64_t count) {
    return tensor_of(SN_I64, SHAPE(count), values, count);
}

static void test_gather_places_the_picked_axes(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2, 3, 2), VALUES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
    sn_tensor i = indices(VALUES(1, 0, -1)), j = indices(VALUES(0, 1, 1)), y = blank_tensor(SN_F32, SHAPE(3, 2));
    must_run(sn_set(y, sn_gather(x, i, sn_arange(2, -1, -1))));
    expect_values(y, VALUES(10, 11, 2, 3, 6, 7));

    // x[i, :, j] and x[:, i, j]
    sn_tensor apart = blank_tensor(SN_F32, SHAPE(3, 3)), together = blank_tensor(SN_F32, SHAPE(2, 3));
    must_run(sn_set(apart, sn_expr_gather(sn_lazy(x), (int[]){0, 2}, SN_EXPRS(i, j), true, SN_HERE)),
             sn_set(together, sn_expr_gather(sn_lazy(x), (int[]){1, 2}, SN_EXPRS(i, j), false, SN_HERE)));
    expect_values(apart, VALUES(6, 8, 10, 1, 3, 5, 7, 9, 11));
    expect_values(together, VALUES(2, 1, 5, 8, 7, 11));

    sn_tensor last = blank_tensor(SN_F32, SHAPE(2, 3));
    must_run(sn_set(last, sn_take(x, -1, -1)));
    expect_values(last, VALUES(1, 3, 5, 7, 9, 11));
}

static void test_gather_fuses_into_its_consumer(void) {
    int64_t n = scaled(300);
    model_begin();
    term *logits = t_input(random_tensor(SN_F32, SHAPE(n, 50), -3, 3));
    term *picks[] = {t_index(SHAPE(n), SN_INTS(0)), t_input(random_integers(SN_I32, SHAPE(n), 0, 49))};
    model_result(t_reduce(SN_MEAN, T(exp, t_gather(logits, 0, picks, 2)), SCALAR), SN_F32);
    assert_true(model_check() == 1);
    size_t count;
    const sn_stmt *statements = model_statements(&count);
    assert_string_equal(summarize_at(SN_HERE, statements, count).engines, "fused");
}

// Positions, picks and width: few or many repeats, of single elements or rows. With a fourth number, one pick in so
// many is of the same position.
static const int64_t scatters[][4] = {
    {5, 9, 1},           {3, 40000, 1},    {50000, 60000, 1},  {7, 900, 33},           {300, 500, 128},
    {2, 5, 9001},        {1, 5000, 2},     {900, 9000, 5},     {3, 3000, 130},         {1000, 3500, 40},
    {3000, 3500, 3, 50}, {90000, 9000, 3}, {8000, 9000, 1, 3}, {30000, 5000, 40, 200},
};

static sn_tensor random_picks(sn_dtype dtype, const int64_t *size) {
    sn_tensor at = random_integers(dtype, SHAPE(scaled(size[1])), -size[0], size[0] - 1);
    if (size[3]) must_run(sn_set(sn_slice(at, 0, 0, SN_END, size[3]), size[0] / 3));
    return at;
}

// Sums of small integers are exact in any order.
static void test_scatter(void) {
    const int64_t *size = scatters[test_variant()];
    int64_t limit = size[0], picks = scaled(size[1]), width = size[2];
    for (sn_dtype dtype = SN_F16; dtype <= SN_U8; dtype++) {
        describe_case("%s", sn_dtype_name(dtype));
        sn_set_threads((int)random_int(1, 4));
        sn_tensor at = random_picks(SN_I32, size);
        sn_tensor values = random_integers(dtype, SHAPE(picks, width), 0, 2);
        sn_tensor sums = filled_tensor(dtype, SHAPE(limit, width), 0),
                  lasts = filled_tensor(dtype, SHAPE(limit, width), 0);
        must_run(sn_set_add(sn_gather(sums, at), values), sn_set(sn_gather(lasts, at), values));

        const number *index = read_tensor(at), *value = read_tensor(values);
        number *sum = case_numbers(limit * width), *last = case_numbers(limit * width);
        for (int64_t i = 0; i < picks * width; i++) {
            int64_t place = ((int64_t)index[i / width] + limit) % limit * width + i % width;
            sum[place] += value[i];
            last[place] = value[i];
        }
        for (int64_t i = 0; i < limit * width; i++)
            sum[i] = is_float(dtype) ? convert(dtype, sum[i]) : wrap(dtype, (uint64_t)sum[i]);
        expect_values(sums, sum, limit * width);
        expect_values(lasts, last, limit * width);
        end_case();
    }
}

static void test_scatter_add_gives_the_same_bits_every_time(void) {
    const int64_t *size = scatters[test_variant()];
    int64_t picks = scaled(size[1]);
    model_begin();
    term *at = t_input(random_picks(SN_I64, size));
    term *target = t_gather(t_input(random_tensor(SN_F32, SHAPE(size[0], size[2]), -1, 1)), 0, &at, 1);
    model_assign(target, SN_SET_SUB, t_input(random_tensor(SN_F32, SHAPE(picks, size[2]), -1, 1)));
    for (int run = 0; run < 3; run++) model_check();
}

// Positions that are closer together than a line's elements, and few of many.
static void test_scatter_into_columns(void) {
    int64_t rows = 70, width = 5000, picks = 2000;
    sn_set_threads(2);
    for (sn_dtype dtype = SN_F16; dtype <= SN_F32; dtype++) {
        sn_tensor at = random_integers(SN_I64, SHAPE(picks), -width, width - 1);
        sn_tensor values = random_integers(dtype, SHAPE(rows, picks), 0, 2);
        sn_tensor sums = filled_tensor(dtype, SHAPE(rows, width), 1);
        number *index = read_tensor(at), *value = read_tensor(values), *sum = read_tensor(sums);
        for (int64_t i = 0; i < rows * picks; i++)
            sum[i / picks * width + ((int64_t)index[i % picks] + width) % width] += value[i];
        must_run(sn_set_add(sn_take(sums, at, 1), values));
        expect_values(sums, sum, rows * width);
    }
}

// Halves are rounded once, for 2048 + 1 is 2048. The memory between the rows is not the destination's, and stays.
static void test_scatter_adds_many_single_halves(void) {
    sn_tensor whole = filled_tensor(SN_F16, SHAPE(2, 3), 2048), part = sn_narrow(whole, 1, 1, 2);
    sn_tensor i = tensor_of(SN_I64, SHAPE(6), VALUES(0, 1, 0, -1, 1, 1));
    must_run(sn_set_add(sn_gather(part, i, i), 1));
    expect_values(whole, VALUES(2048, 2050, 2048, 2048, 2048, 2052));
    sn_tensor vector = sn_narrow(sn_flatten(whole), 0, 2, 2);
    must_run(sn_set_add(sn_gather(vector, i), 1));
    expect_values(whole, VALUES(2048, 2050, 2050, 2052, 2048, 2052));
}

// No strides lead through these reshapes. Each is done in its operand's shape, or from a copy, or by dividing.
static void test_reshapes_of_transposes(void) {
    int64_t m = 67, n = 45;
    sn_tensor x = random_integers(SN_F32, SHAPE(m, n), -99, 99), row = random_integers(SN_F32, SHAPE(n), -9, 9);
    sn_tensor y = filled_tensor(SN_F32, SHAPE(m, n), 1), part = blank_tensor(SN_F32, SHAPE(2, n));
    sn_expr turned = sn_reshape(sn_transpose(sn_lazy(x)), m, n);
    number *in = read_tensor(x), *bias = read_tensor(row), *expected = case_numbers(m * n);
    for (int64_t i = 0; i < m * n; i++) expected[i] = 1 + 2 * in[i % m * n + i / m] + bias[i % n];
    must_run(sn_set_add(y, turned));
    must_run(sn_set_add(y, sn_add(turned, row)));
    expect_values(y, expected, m * n);
    assert_int_equal(summarize(sn_set_add(y, turned)).temp_bytes, 0);

    for (int64_t i = 0; i < m * n; i++) expected[i] = in[i % m * n + i / m];
    must_run(sn_set(part, sn_narrow(turned, 0, 3, 2)));
    expect_values(part, expected + 3 * n, 2 * n);
    must_run(sn_set(x, turned));
    expect_values(x, expected, m * n);
}

// Columns, whose points lie far apart, with sums that carry out of 32 bits in both directions.
static void test_scatter_of_large_integers(void) {
    const int64_t rows = 37, picks = scaled(5000);
    for (sn_dtype dtype = SN_F64; dtype <= SN_I64; dtype++) {
        model_begin();
        const int64_t most = dtype == SN_I32 ? INT32_MAX : INT64_C(1) << 40;
        term *at = t_input(random_integers(SN_I64, SHAPE(picks), 0, 49));
        term *target = t_gather(t_input(random_integers(dtype, SHAPE(rows, 50), 0, 9)), 1, &at, 1);
        model_assign(target, SN_SET_ADD, t_input(random_integers(dtype, SHAPE(rows, picks), -most, most)));
        model_check();
        end_case();
    }
}

static void test_indices_and_values_may_be_the_destination(void) {
    sn_tensor p = indices(VALUES(2, 0, 3, 1));
    must_run(sn_set(p, sn_gather(p, p)));
    expect_values(p, VALUES(3, 2, 1, 0));
    must_run(sn_set_add(sn_gather(p, p), p));
    expect_values(p, VALUES(3, 3, 3, 3));
}

// On the GPU the error comes with the next wait.
static sn_status outcome(sn_status status) {
    return status == SN_OK ? sn_sync() : status;
}

static void test_index_out_of_range_is_an_error(void) {
    static const number wild[] = {5, -6, 0x1p31, 0x1p32 + 1, INT64_MAX, INT64_MIN};
    int64_t n = scaled(100000);
    sn_tensor x = filled_tensor(SN_F32, SHAPE(5), 1), y = blank_tensor(SN_F32, SHAPE(n));
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        describe_case("index %Lg", wild[i]);
        sn_tensor at = filled_tensor(SN_I64, SHAPE(n), 4);
        write_tensor(sn_select(at, 0, random_int(0, n - 1)), &wild[i]);
        float total;
        expect_error(outcome(sn_assign(y, sn_gather(x, at))), SN_ERR_INDEX, "index");
        expect_error(outcome(sn_add_assign(sn_gather(x, at), 1)), SN_ERR_INDEX, "index");
        expect_error(sn_item(sn_sum(sn_gather(x, at)), &total), SN_ERR_INDEX, "index");
        expect_ok(outcome(sn_assign(x, 1))); // reported once
    }
    expect_error(outcome(sn_assign(y, sn_gather(sn_narrow(x, 0, 0, 0), sn_index(y)))), SN_ERR_INDEX);
}

// Whichever way it is done, a scatter reports a bad index, and the next one is right.
static void test_every_scatter_checks_its_indices(void) {
    const int64_t *size = scatters[test_variant()];
    sn_tensor at = random_picks(test_variant() % 2 ? SN_I32 : SN_I64, size), last = sn_select(at, 0, -1);
    for (sn_dtype dtype = SN_F32; dtype <= SN_I32; dtype += SN_I32 - SN_F32) {
        sn_tensor x = filled_tensor(dtype, SHAPE(size[0], size[2]), 0);
        must_run(sn_set(last, -size[0] - 1));
        expect_error(outcome(sn_add_assign(sn_gather(x, at), 1)), SN_ERR_INDEX, "index");
        expect_error(outcome(sn_assign(sn_gather(x, at), 1)), SN_ERR_INDEX, "index");
        must_run(sn_set(last, 0), sn_set(x, 0));
        expect_ok(outcome(sn_add_assign(sn_gather(x, at), 1)));
        int64_t total;
        expect_ok(sn_item(sn_sum(x), &total));
        assert_int_equal(total, at.shape[0] * size[2]);
        expect_error(outcome(sn_assign(sn_gather(sn_narrow(x, 0, 0, 0), at), 1)), SN_ERR_INDEX);
    }
}

static void test_sums_of_gathered_rows(void) {
    static const int64_t shapes[][3] = {{50, 8, 64}, {33, 5, 3}, {7, 70, 83}, {300, 9, 300}}; // sums, terms, width
    const int64_t *shape = shapes[test_variant()], limit = 40;
    sn_set_threads(2);
    for (sn_dtype dtype = SN_F32; dtype <= SN_F64; dtype++) {
        sn_tensor table = random_integers(dtype, SHAPE(limit, shape[2]), -9, 9);
        sn_tensor at = random_integers(dtype == SN_F32 ? SN_I64 : SN_I32, SHAPE(shape[0], shape[1]), -limit, limit - 1);
        sn_tensor sums = filled_tensor(dtype, SHAPE(shape[0], shape[2]), 1);
        number *rows = read_tensor(table), *index = read_tensor(at), *expected = read_tensor(sums);
        for (int64_t i = 0; i < element_count(at); i++)
            for (int64_t j = 0; j < shape[2]; j++)
                expected[i / shape[1] * shape[2] + j] += rows[((int64_t)index[i] + limit) % limit * shape[2] + j];
        must_run(sn_set_add(sums, sn_sum(sn_gather(table, at), 1)));
        expect_values(sums, expected, element_count(sums));

        write_tensor(sn_select(sn_flatten(at), 0, random_int(0, element_count(at) - 1)), &(number){limit});
        expect_error(outcome(sn_assign(sums, sn_sum(sn_gather(table, at), 1))), SN_ERR_INDEX, "index");
    }
}

// Here the work along the summed axis is all the second statement's.
static void test_sums_of_one_gathered_row_beside_other_work(void) {
    sn_tensor table = filled_tensor(SN_F32, SHAPE(4, 20), 2), at = filled_tensor(SN_I32, SHAPE(6, 1), 3);
    sn_tensor sums = blank_tensor(SN_F32, SHAPE(6, 20)), x = filled_tensor(SN_F32, SHAPE(6, 9, 20), 4);
    sn_tensor y = filled_tensor(SN_F32, SHAPE(6, 9, 20), 0);
    sn_expr rows = sn_gather(table, sn_broadcast(at, 6, 9));
    must_run(sn_set(sums, sn_sum(rows, 1)), sn_set(y, sn_neg(sn_sqrt(x))));
    expect_all(sums, 18);
    expect_all(y, -2);
}

// The positions beside a gather, which padding and joining fill from elsewhere, are no indices.
static void test_padding_raises_no_false_index_error(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(3), VALUES(1, 2, 3)), y = blank_tensor(SN_F32, SHAPE(12));
    sn_expr reversed = sn_gather(x, sn_arange(2, -1, -1)), shifted = sn_gather(x, sn_sub(indices(VALUES(9, 8)), 7));
    must_run(sn_set(y, sn_concatenate(0, sn_pad(reversed, 0, 5, 2, 7), shifted)));
    expect_ok(sn_sync());
    expect_values(y, VALUES(7, 7, 7, 7, 7, 3, 2, 1, 7, 7, 3, 2));
}

static void test_positions(void) {
    sn_tensor x = blank_tensor(SN_I64, SHAPE(2, 2, 2));
    must_run(sn_set(x, sn_index(x, 0, 2)));
    expect_values(x, VALUES(0, 1, 0, 1, 2, 3, 2, 3));
    must_run(sn_set(sn_flatten(x), sn_arange(INT64_C(1) << 40, 0, -(INT64_C(1) << 37))));
    expect_values(x, VALUES(0x8p37, 0x7p37, 0x6p37, 0x5p37, 0x4p37, 0x3p37, 0x2p37, 0x1p37));
    must_run(sn_set(x, sn_trace(sn_reshape(sn_arange(1, 7, 1), 2, 3))));
    expect_all(x, 6);
}

static void test_positions_compare_with_any_integer(void) {
    sn_tensor limits = tensor_of(SN_I64, SHAPE(4, 1), VALUES(1, 0x1p32 + 1, -0x1p32 + 1, -1));
    sn_tensor y = blank_tensor(SN_BOOL, SHAPE(4, 3));
    must_run(sn_set(y, sn_eq(limits, sn_index(y, 1))));
    expect_values(y, VALUES(0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    must_run(sn_set(y, sn_lt(sn_index(y, 1), limits)));
    expect_values(y, VALUES(1, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0));
}

// Large enough to be cut into pieces on a GPU too.
static void test_large_concatenation(void) {
    int64_t rows = 2100, width = 1001;
    sn_tensor x = random_integers(SN_U8, SHAPE(rows, width), 0, 255), y = blank_tensor(SN_U8, SHAPE(rows, 2 * width));
    must_run(sn_set(y, sn_concatenate(1, x, sn_flip(x, 1))));
    expect_equal_tensors(sn_narrow(y, 1, 0, width), x);
    expect_equal_tensors(sn_narrow(y, 1, width, width), sn_flip(x, 1));
}

static void test_views_of_expressions_copy_nothing(void) {
    sn_tensor x = sn_placeholder(test_device(), SN_F32, 60, 40), y = sn_placeholder(test_device(), SN_F32, 40, 60);
    sn_expr e = sn_add(x, 1), top = sn_slice(sn_transpose(e), 0, 0, 40, 2);
    const sn_expr views[] = {sn_flip(sn_transpose(e)), sn_reshape(sn_flip(e, 1), 40, 60), sn_pad(top, 0, 5, 15, 0),
                             sn_concatenate(0, top, sn_neg(top))};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        plan_summary plan = summarize(sn_set(y, sn_mul(views[i], 2)));
        assert_string_equal(plan.engines, "fused");
        assert_int_equal(plan.temp_bytes, 0);
    }
}

TEST_MAIN(ON_TARGETS(test_scatter_adds_many_single_halves), ON_TARGETS_TIMES(test_sums_of_gathered_rows, 4),
          ON_DEVICES(test_positions_compare_with_any_integer),
          ON_DEVICES(test_sums_of_one_gathered_row_beside_other_work), ON_DEVICES(test_large_concatenation),
          ON_DEVICES(test_scatter_into_columns), ON_DEVICES(test_reshapes_of_transposes),
          ON_TARGETS_OR_DRY(test_gather_places_the_picked_axes, 1),
          ON_TARGETS_OR_DRY(test_gather_fuses_into_its_consumer, 1),
          ON_DEVICES_OR_DRY(test_scatter_of_large_integers, 1), ON_DEVICES_OR_DRY(test_scatter, COUNT_OF(scatters)),
          ON_DEVICES_OR_DRY(test_scatter_add_gives_the_same_bits_every_time, COUNT_OF(scatters)),
          ON_DEVICES_OR_DRY(test_indices_and_values_may_be_the_destination, 1),
          ON_TARGETS(test_index_out_of_range_is_an_error),
          ON_DEVICES_TIMES(test_every_scatter_checks_its_indices, COUNT_OF(scatters)),
          ON_TARGETS_OR_DRY(test_padding_raises_no_false_index_error, 1), ON_DEVICES_OR_DRY(test_positions, 1),
          ON_DEVICES_OR_DRY(test_views_of_expressions_copy_nothing, 1))
