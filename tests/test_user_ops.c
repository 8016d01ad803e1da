// The user's own ops: their values, types and fusion, and bodies that NVRTC rejects.
#include <float.h>

#include "support/harness.h"

#define SLOPE 0.25
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

SN_UNARY_OP(leaky, x > 0 ? x : SLOPE * x);
SN_BINARY_OP(spread, LARGER(x, y) - fmin((double)x, y));
SN_TERNARY_OP(blend, x + z * (y - x));
SN_UNARY_OP(cleaned, isnan(x) ? -INFINITY : isinf(x) ? FLT_MAX : (T)M_PI);
SN_UNARY_OP(width, sizeof(T));
SN_BINARY_OP(residue, (x * x) - y);
SN_UNARY_OP(mish, x *tanh(log1p(exp((double)x))));
SN_BINARY_OP(larger_root, sqrt(fmax((double)x, y)));

static double only_on_the_host(double x) {
    return x + 1;
}
SN_UNARY_OP(host_bound, only_on_the_host(x));

static void test_values_at_every_length(void) {
    const int64_t lengths[] = {1, 31, 32, 33, 100, 5000};
    sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        int64_t n = lengths[k];
        sn_tensor x = random_integers(dtype, SHAPE(n), -50, 50), y = random_integers(dtype, SHAPE(n), -50, 50);
        number *xs = read_tensor(x), *ys = read_tensor(y), *expected = case_numbers(n);
        for (int64_t i = 0; i < n; i++) {
            number first = xs[i] > 0 ? xs[i] : xs[i] / 4, second = fabsl(xs[i] + 1 - ys[i]);
            expected[i] = 2 * (first + 0.125 * (second - first));
        }
        must_run(sn_set(x, sn_mul(2, sn_ternary(blend, sn_map(leaky, x), sn_binary(spread, sn_add(x, 1), y), 0.125))));
        expect_values(x, expected, n);
    }
}

static void test_math_macros(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(3), VALUES(NAN, INFINITY, 0));
    must_run(sn_set(x, sn_map(cleaned, x)));
    expect_values(x, VALUES(-INFINITY, FLT_MAX, (float)M_PI));
}

// On the CPU, these calls become vector code.
static void test_math_functions(void) {
    enum { LENGTH = 77, START = 40 };
    sn_tensor x = random_tensor(SN_F64, SHAPE(LENGTH), -5, 5), all = blank_tensor(SN_F64, SHAPE(LENGTH));
    sn_tensor last = blank_tensor(SN_F64, SHAPE(LENGTH - START));
    must_run(sn_set(all, sn_map(mish, x)));
    must_run(sn_set(last, sn_map(mish, sn_slice(x, 0, START, SN_END, 1))));
    expect_equal_tensors(last, sn_slice(all, 0, START, SN_END, 1));
    const number *xs = read_tensor(x), *seen = read_tensor(all);
    for (int i = 0; i < LENGTH; i++)
        assert_true(fabsl(seen[i] - xs[i] * tanhl(log1pl(expl(xs[i])))) <= 16 * DBL_EPSILON * fabsl(seen[i]));

    x = tensor_of(SN_F64, SHAPE(5), VALUES(NAN, 9, -1, 4, INFINITY));
    must_run(sn_set(x, sn_binary(larger_root, x, tensor_of(SN_F64, SHAPE(5), VALUES(16, NAN, -2, 25, 0)))));
    expect_values(x, VALUES(4, 3, NAN, 5, INFINITY));
}

static void test_the_type_follows_the_operands(void) {
    sn_tensor out = blank_tensor(SN_F32, SHAPE(2));
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        must_run(sn_set(out, sn_map(width, filled_tensor(dtype, SHAPE(2), 1))));
        expect_all(out, dtype == SN_F64 ? 8 : 4);
    }
    must_run(sn_set(out, sn_map(leaky, -2)));
    expect_all(out, -0.5);
}

// A fused multiply-add would give the product's rounding error instead of 0.
static void test_nothing_is_contracted(void) {
    sn_tensor x = random_tensor(SN_F32, SHAPE(100), 1, 2), square = blank_tensor(SN_F32, SHAPE(100));
    must_run(sn_set(square, sn_mul(x, x)));
    must_run(sn_set(x, sn_binary(residue, x, square)));
    expect_all(x, 0);
}

static void test_they_fuse(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2, 2), VALUES(-4, 2, 8, -16)), sums = blank_tensor(SN_F32, SHAPE(2));
    sn_stmt statement = sn_set(sums, sn_map(leaky, sn_sum(sn_map(leaky, sn_sub(x, 4)), 1)));
    assert_int_equal(summarize(statement).steps, 1);
    must_run(statement);
    expect_values(sums, VALUES(-0.625, -0.25));
}

static void test_formulas_name_them(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(-4, 2));
    expect_ok(sn_formula("x = spread(leaky(x), 10)", x, leaky, spread));
    expect_values(x, VALUES(11, 8));
}

static void test_the_arity_is_checked(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1);
    expect_error(sn_assign(x, sn_map(spread, x)), SN_ERR_ARGUMENT, "spread");
}

static void test_a_bindings_op_is_checked(void) {
    static sn_op without_loop, for_integers;
    without_loop = for_integers = *host_bound;
    without_loop.loop_f32 = NULL;
    for_integers.rule = SN_RULE_SAME;
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1), i = filled_tensor(SN_I32, SHAPE(2), 1);
    expect_error(sn_assign(i, sn_map(&for_integers, i)), SN_ERR_ARGUMENT, "SN_RULE_FLOAT");
    expect_error(sn_assign(x, sn_map(&without_loop, x)), SN_ERR_ARGUMENT, "loops");
}

static void test_a_rejected_body_gives_the_log(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1);
    must_run(sn_set(x, sn_map(host_bound, x)));
    expect_all(x, 2);

    need_nvrtc();
    x = sn_placeholder(SN_CUDA, SN_F32, 100);
    expect_error(compile_only(sn_set(x, sn_map(host_bound, x))), SN_ERR_COMPILE, "only_on_the_host", "undefined");
}

TEST_MAIN(ON_TARGETS_OR_DRY(test_values_at_every_length, 2), ON_DEVICES(test_math_functions),
          ON_DEVICES_OR_DRY(test_math_macros, 1), ON_DEVICES_OR_DRY(test_the_type_follows_the_operands, 1),
          ON_DEVICES(test_nothing_is_contracted), ON_DEVICES_OR_DRY(test_they_fuse, 1),
          ON_DEVICES(test_formulas_name_them), ON_HOST(test_the_arity_is_checked),
          ON_HOST(test_a_bindings_op_is_checked), ON_HOST(test_a_rejected_body_gives_the_log))
