// The shortcuts that the CPU takes for common operands give what the long way gives, on both sides of their limits.
#include "reference/scalar.h"
#include "support/harness.h"
#include "support/samples.h"

// `y` is a number, or a tensor as long as `x`.
static void expect_exact(const sn_op *op, sn_tensor x, sn_expr y, const number *ys, int64_t y_step) {
    const int64_t count = element_count(x);
    const sn_dtype dtype = op->rule == SN_RULE_TEST ? SN_BOOL : x.dtype;
    const number *xs = read_tensor(x);
    number *expected = case_numbers(count);
    for (int64_t i = 0; i < count; i++)
        expected[i] = convert(dtype, exact_result(op, x.dtype, (number[]){xs[i], ys[i * y_step], 0}));
    sn_tensor result = blank_tensor(dtype, SHAPE(count));
    must_run(sn_set(result, sn_binary(op, x, y)));
    expect_values(result, expected, count);
}

static void expect_exact_with_integer(const sn_op *op, sn_tensor x, int64_t y) {
    describe_case("%s of %s and %lld", op->name, sn_dtype_name(x.dtype), (long long)y);
    expect_exact(op, x, sn_expr_integer(y), (number[]){y}, 0);
}

static void expect_exact_with_tensor(const sn_op *op, sn_tensor x, sn_tensor y) {
    describe_case("%s of %s", op->name, sn_dtype_name(x.dtype));
    expect_exact(op, x, sn_lazy(y), read_tensor(y), 1);
}

static sn_tensor every_byte(void) {
    enum { COUNT = 2 * 256 + 77 };
    number *values = case_numbers(COUNT);
    for (int i = 0; i < COUNT; i++) values[i] = i % 256;
    return tensor_of(SN_U8, SHAPE(COUNT), values, COUNT);
}

static void test_integers_divided_by_a_number(void) {
    for (int64_t divisor = 0; divisor < 256; divisor++) {
        expect_exact_with_integer(sn_op_floordiv, every_byte(), divisor);
        expect_exact_with_integer(sn_op_mod, every_byte(), divisor);
        end_case();
    }
    for (sn_dtype dtype = SN_I32; dtype <= SN_I64; dtype++) {
        sn_tensor x = testing_tensor(dtype, 100);
        const number *divisors = read_tensor(x);
        for (int64_t i = 0; i < element_count(x); i++) {
            expect_exact_with_integer(sn_op_floordiv, x, (int64_t)divisors[i]);
            expect_exact_with_integer(sn_op_mod, x, (int64_t)divisors[i]);
        }
    }
}

// One plan meets numbers that fit a byte and numbers that do not.
static void test_bytes_compared_with_any_number(void) {
    static const sn_op *const ops[] = {sn_op_lt, sn_op_le, sn_op_gt, sn_op_ge, sn_op_eq, sn_op_ne};
    static const int numbers[] = {7, 256 + 7, 0, -1, 255, 256, -256, 128};
    for (size_t op = 0; op < COUNT_OF(ops); op++)
        for (size_t i = 0; i < COUNT_OF(numbers); i++) expect_exact_with_integer(ops[op], every_byte(), numbers[i]);
}

static void test_widened_bytes_do_not_wrap(void) {
    sn_tensor x = filled_tensor(SN_U8, SHAPE(100), 200), is_large = blank_tensor(SN_BOOL, SHAPE(100));
    expect_ok(sn_formula("is_large = astype(x, int32) + x > 250", is_large, x));
    expect_all(is_large, 1);
    expect_ok(sn_formula("is_large = x + x > 250", is_large, x));
    expect_all(is_large, 0);
}

// Dividends next to a multiple of the divisor, whose quotient rounds to a whole number.
static void test_quotients_that_are_nearly_whole(void) {
    enum { COUNT = 2000 };
    for (sn_dtype dtype = SN_F32; dtype <= SN_I64; dtype++) {
        const int bits = dtype == SN_F32 ? 20 : dtype == SN_I32 ? 15 : dtype == SN_F64 ? 49 : 26;
        number *xs = case_numbers(COUNT), *ys = case_numbers(COUNT);
        for (int i = 0; i < COUNT; i++) {
            const int64_t most = INT64_C(1) << (1 + i * bits / COUNT);
            ys[i] = convert(dtype, random_real(-1, 1) * (double)most);
            xs[i] = convert(dtype, ys[i] * random_int(-most, most));
            xs[i] += random_int(-1, 1) * (is_float(dtype) ? ulp_of(dtype, xs[i]) : 1);
        }
        sn_tensor x = tensor_of(dtype, SHAPE(COUNT), xs, COUNT), y = tensor_of(dtype, SHAPE(COUNT), ys, COUNT);
        expect_exact_with_tensor(sn_op_floordiv, x, y);
        expect_exact_with_tensor(sn_op_mod, x, y);
    }
}

static void test_floats_divided_by_a_number(void) {
    enum { COUNT = 1024 };
    for (int64_t round = 0; round < scaled(200); round++) {
        const sn_dtype dtype = round % 2 ? SN_F64 : SN_F32;
        const double scale = ldexp(1, (int)random_int(-1, 1) * (int)random_int(0, dtype == SN_F32 ? 126 : 1022));
        const number below_two = 2 - random_int(1, 3) * ulp_of(dtype, 1);
        const double divisor = (double)(round % 8 < 2 ? below_two : sample_value(dtype));
        describe_case("%s up to %a over %a", sn_dtype_name(dtype), scale, divisor);
        sn_tensor x = random_tensor(dtype, SHAPE(COUNT), -scale, scale), expected = blank_tensor(dtype, SHAPE(COUNT));
        must_run(sn_set(expected, sn_div(x, filled_tensor(dtype, SHAPE(COUNT), divisor))));
        must_run(sn_set(x, sn_div(x, divisor)));
        expect_equal_tensors(x, expected);
        end_case();
    }
}

// Rows of every kind of length, at any alignment, with values whose bytes are all alike or not.
static void test_fills(void) {
    static const int64_t lengths[] = {2, 15, 64, 67, 4100};
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
            const int64_t length = lengths[i / 2];
            const int value = i % 2 ? 3 : 0;
            sn_tensor all = filled_tensor(dtype, SHAPE(3, length + 2), !value), inner = sn_slice(all, 1, 1, -1, 1);
            must_run(sn_set(inner, value));
            expect_all(inner, convert(dtype, value));
            expect_all(sn_slice(all, 1, 0, SN_END, length + 1), !value);
        }
    }
}

static void test_powers_that_are_floats_are_exact(void) {
    enum { COUNT = 201 };
    if (test_device() != SN_CPU) skip_test();
    for (sn_dtype dtype = SN_F32; dtype <= SN_F64; dtype++) {
        for (int exponent = -5; exponent <= 70; exponent++) {
            number *bases = case_numbers(COUNT);
            for (int i = 0; i < COUNT; i++) {
                const number base = (i - 100) / 2.0L, power = powl(base, exponent);
                bases[i] = convert(dtype, power) == power ? base : 1;
            }
            sn_tensor x = tensor_of(dtype, SHAPE(COUNT), bases, COUNT);
            expect_exact_with_tensor(sn_op_pow, x, filled_tensor(dtype, SHAPE(COUNT), exponent));
            expect_exact_with_integer(sn_op_pow, x, exponent);
            end_case();
        }
    }
}

static void test_sines_reach_one_and_stay_within_it(void) {
    for (sn_dtype dtype = SN_F32; dtype <= SN_F64; dtype++) {
        const double near = dtype == SN_F32 ? 1e-3 : 1e-7;
        sn_tensor x = random_tensor(dtype, SHAPE(5000), -near, near), highest = blank_tensor(dtype, SCALAR);
        must_run(sn_set(highest, sn_max(sn_maximum(sn_cos(x), sn_sin(sn_add(x, M_PI_2))))));
        expect_all(highest, 1);
        must_run(sn_set(x, sn_cos(sn_mul(x, 0))));
        expect_all(x, 1);
    }
}

TEST_MAIN(ON_TARGETS(test_integers_divided_by_a_number), ON_TARGETS(test_bytes_compared_with_any_number),
          ON_TARGETS(test_widened_bytes_do_not_wrap), ON_TARGETS(test_quotients_that_are_nearly_whole),
          ON_TARGETS(test_floats_divided_by_a_number), ON_TARGETS(test_powers_that_are_floats_are_exact),
          ON_TARGETS(test_fills), ON_TARGETS(test_sines_reach_one_and_stay_within_it))
