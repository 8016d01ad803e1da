// Tensors of more than 2^32 elements. The suite `huge` runs these; a test is skipped where memory is short.
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "support/files.h"
#include "support/harness.h"

// The last 14 rows lie past 2^32. Values repeat every PERIOD along each axis, and not every 2^32 elements.
enum { SIDE = 65543, PERIOD = 128, LAST = SIDE - 1 };
static const int64_t elements = (int64_t)SIDE * SIDE;

static int64_t x_at(int64_t row, int64_t column) {
    return (3 * row + column) % PERIOD;
}

// Gives a tensor of the full size, or skips the test unless there is room for `times` its memory.
static sn_tensor huge_on(sn_device device, sn_dtype dtype, double times) {
    double wanted = times * (double)elements * (double)sn_dtype_size(dtype);
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (device == SN_CPU && wanted > 0.6 * installed) skip_test();
    if (device != SN_CPU) {
        sn_tensor room = sn_empty(device, SN_U8, (int64_t)wanted);
        if (sn_check(room) == SN_ERR_MEMORY) skip_test();
        expect_ok(sn_free(&room));
    }
    return case_tensor(sn_empty(device, dtype, SIDE, SIDE));
}

static sn_tensor huge_x(sn_dtype dtype, double times) {
    sn_tensor x = huge_on(test_device(), dtype, times), ramp = case_tensor(sn_new(test_device(), SN_U8, SIDE));
    expect_ok(sn_formula("ramp = arange(len(ramp)) & 127", ramp));
    expect_ok(sn_formula("x = (3 * ramp[:, None] + ramp) & 127", x, ramp));
    return x;
}

// Reads whole rows, by their addresses: at both ends, around 2^31 and 2^32 elements, and anywhere.
static void expect_rows(sn_tensor y, int64_t (*expected)(int64_t row, int64_t column)) {
    const int64_t rows[] = {0, 1, 32764, 32765, 65528, 65529, 65530, LAST - 1, LAST, random_int(0, LAST)};
    number *values = case_numbers(SIDE);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        describe_case("row %" PRId64, rows[i]);
        for (int64_t column = 0; column < SIDE; column++) values[column] = expected(rows[i], column);
        expect_values(strided_view(y, rows[i] * SIDE, SHAPE(SIDE), (int64_t[]){1}), values, SIDE);
    }
}

#define EXPECTED(name, value) \
    static int64_t name(int64_t r, int64_t c) { \
        return (value); \
    }
EXPECTED(doubled, 2 * x_at(r, c) + 1)
EXPECTED(transposed, x_at(c, r))
EXPECTED(flipped, x_at(LAST - r, LAST - c))
EXPECTED(upside_down, x_at(LAST - r, c))
EXPECTED(padded, r ? x_at(r - 1, c) : 9)
EXPECTED(rotated, x_at((r * SIDE + c + 1) % elements / SIDE, (c + 1) % SIDE))
EXPECTED(positions, x_at(r, c) + (r * SIDE + c >= INT64_C(1) << 32))
EXPECTED(below_top, PERIOD - 1 - x_at(r, c))

static const struct {
    const char *formula;
    int64_t (*expected)(int64_t row, int64_t column);
    int tensors; // of the full size, temporaries included
} maps[] = {
    {"y = 2 * x + 1", doubled, 2},
    {"y = x.T", transposed, 2},
    {"y = x[::-1, ::-1]", flipped, 2},
    {"y = pad(x[:-1], ((1, 0), (0, 0)), constant_values=9)", padded, 2},
    {"ravel(y) = concatenate((ravel(x)[1:], ravel(x)[:1]))", rotated, 2},
    {"y = x + (index(x) >= 2**32)", positions, 2},
    {"y = max(x, axis=1, keepdims=True) - x", below_top, 2},
    {"y = x[-1 - arange(len(x))]", upside_down, 2},
    {"y[-1 - arange(len(x))] = x", upside_down, 3},
    {"y = x; y = y[::-1]", upside_down, 3},
};

static void test_maps_views_gathers_and_scatters(void) {
    sn_tensor x = huge_x(SN_U8, maps[test_variant()].tensors), y = huge_on(test_device(), SN_U8, 1);
    expect_ok(sn_formula(maps[test_variant()].formula, x, y));
    expect_rows(y, maps[test_variant()].expected);
}

// The sums of x along an axis.
static number *sums_of_x(int axis) {
    number *sums = case_numbers(SIDE);
    for (int64_t line = 0; line < PERIOD; line++)
        for (int64_t i = 0; i < SIDE; i++) sums[line] += axis ? x_at(line, i) : x_at(i, line);
    for (int64_t line = PERIOD; line < SIDE; line++) sums[line] = sums[line - PERIOD];
    return sums;
}

static number total_of_x(void) {
    number total = 0, *sums = sums_of_x(0);
    for (int64_t i = 0; i < SIDE; i++) total += sums[i];
    return total;
}

static void test_reductions(void) {
    sn_tensor x = huge_x(SN_U8, 1);
    for (int axis = 0; axis < 2; axis++) expect_values(case_tensor(sn_eval(sn_sum(x, axis))), sums_of_x(axis), SIDE);
    expect_all(case_tensor(sn_eval(sn_sum(x))), total_of_x());
    expect_close(case_tensor(sn_eval(sn_mean(sn_astype(x, SN_F32)))), VALUES(total_of_x() / elements), 0, 1e-6);

    expect_ok(sn_put(x, 200, LAST, 5));
    expect_all(case_tensor(sn_eval(sn_argmax(x))), (number)LAST * SIDE + 5);
    expect_all(sn_select(case_tensor(sn_eval(sn_argmax(x, 0))), 0, 5), LAST);
    expect_all(case_tensor(sn_eval(sn_max(x))), 200);
}

static void test_indices_past_32_bits(void) {
    sn_tensor x = sn_flatten(huge_x(SN_U8, 1));
    const int64_t far = (int64_t)LAST * SIDE + 7;
    sn_tensor at = tensor_of(SN_I64, SHAPE(3), VALUES(far, -1, far)), wrapped = tensor_of(SN_I32, SHAPE(1), VALUES(-1));
    must_run(sn_set_add(sn_gather(x, at), 10));
    expect_values(case_tensor(sn_eval(sn_gather(x, at))),
                  VALUES(x_at(LAST, 7) + 20, x_at(LAST, LAST) + 10, x_at(LAST, 7) + 20));
    expect_all(case_tensor(sn_eval(sn_gather(x, wrapped))), x_at(LAST, LAST) + 10);
    expect_values(case_tensor(sn_clone(sn_slice(x, 0, 7, SN_END, far - 7))), VALUES(x_at(0, 7), x_at(LAST, 7) + 20));
}

// Element i of a stream of random numbers is the first of the stream that starts at i.
static void test_random_numbers(void) {
    enum { TAIL = 1000 };
    sn_tensor y = sn_flatten(huge_on(test_device(), SN_U8, 1)), tail = blank_tensor(SN_U8, SHAPE(TAIL));
    must_run(sn_set(y, sn_mul(sn_astype(sn_uniform(y, 5, 0), SN_F32), 256)));
    must_run(sn_set(tail, sn_mul(sn_astype(sn_uniform(tail, 5, elements - TAIL), SN_F32), 256)));
    expect_equal_tensors(sn_slice(y, 0, -TAIL, SN_END, 1), tail);
}

static void test_copies(void) {
    sn_tensor x = huge_x(SN_U8, 3), host = huge_on(SN_CPU, SN_U8, 3);
    expect_ok(sn_copy(host, x));
    expect_rows(host, x_at);
    expect_ok(sn_copy(sn_flip(x, 0), host));
    expect_rows(x, upside_down);
}

static void test_save_and_load(void) {
    const char *path = case_text("%s/x.npy", case_folder());
    huge_on(SN_CPU, SN_U8, 3);
    sn_status saved = sn_save_npy(path, huge_x(SN_U8, 2));
    if (saved == SN_ERR_IO && strstr(sn_error(), "No space")) skip_test();
    expect_ok(saved);
    expect_rows(case_tensor(sn_load(path, test_device())), x_at);
}

// Sums of these integers are exact in float32.
static void test_products_with_a_huge_operand(void) {
    const sn_dtype dtypes[] = {SN_U8, SN_F16, SN_F32};
    sn_dtype dtype = dtypes[test_variant()], wide = dtype == SN_U8 ? SN_I32 : SN_F32;
    // The planner may convert or split a float operand into a temporary.
    sn_tensor x = huge_x(dtype, dtype == SN_U8 ? 1 : dtype == SN_F16 ? 3 : 2.5);
    sn_tensor ones = filled_tensor(dtype == SN_U8 ? SN_I32 : dtype, SHAPE(SIDE, dtype == SN_U8 ? 1 : 16), 1);
    sn_tensor d = blank_tensor(wide, SHAPE(SIDE, ones.shape[1])), column = sn_select(d, 1, -1);
    for (int axis = 0; axis < 2; axis++) {
        sn_tensor a = axis ? x : sn_transpose(x);
        must_run(sn_set(d, sn_dot(a, ones)));
        expect_values(column, sums_of_x(axis), SIDE);
        must_run(sn_set(d, 0), sn_set(column, sn_dot(a, sn_select(ones, 1, 0))));
        expect_values(column, sums_of_x(axis), SIDE);
    }
    if (dtype != SN_F32) return;

    sn_tensor last_row = case_tensor(
        sn_csr_from_triplets(SN_NO_VALUES, x.device, SN_F32, 2, SIDE, 1, (int32_t[]){1}, (int32_t[]){LAST}));
    expect_equal_tensors(sn_select(case_tensor(sn_eval(sn_dot(last_row, x))), 0, 1), sn_select(x, 0, LAST));
    sn_tensor inner =
        case_tensor(sn_eval(sn_dot(sn_flatten(x), sn_broadcast(sn_select(sn_flatten(x), 0, 1), elements))));
    expect_close(inner, VALUES(total_of_x()), 0, 1e-5);
}

EXPECTED(outer_sum, r % 8 + c % 16 + 1)

static void test_products_with_a_huge_result(void) {
    sn_dtype dtype = test_variant() ? SN_F32 : SN_F16;
    sn_tensor y = huge_on(test_device(), dtype, dtype == SN_F16 ? 3 : 2);
    sn_tensor a = filled_tensor(dtype, SHAPE(SIDE, 8), 0), b = filled_tensor(dtype, SHAPE(8, SIDE), 0);
    expect_ok(sn_formula("a[:, 0] = arange(len(a)) % 8; b[0] = 1; a[:, 1] = 1; b[1] = arange(len(a)) % 16", a, b));
    expect_ok(sn_formula("y = abs(a @ b) + 1", y, a, b));
    expect_rows(y, outer_sum);
}

TEST_MAIN(ON_DEVICES_TIMES(test_maps_views_gathers_and_scatters, COUNT_OF(maps)), ON_DEVICES(test_reductions),
          ON_DEVICES(test_indices_past_32_bits), ON_DEVICES(test_random_numbers), ON_DEVICES(test_copies),
          ON_DEVICES(test_save_and_load), ON_DEVICES_TIMES(test_products_with_a_huge_operand, 3),
          ON_DEVICES_TIMES(test_products_with_a_huge_result, 2))
