// Every op in every dtype on every target, against the scalar reference.
#include "reference/scalar.h"
#include "support/harness.h"
#include "support/samples.h"

// NumPy itself gives either zero for these.
static bool fixes_sign_of_zero(const sn_op *op) {
    return op->id != SN_OP_MAXIMUM && op->id != SN_OP_MINIMUM && op->id != SN_OP_CLIP && op->id != SN_OP_RELU &&
           op->id != SN_OP_SIGN && allowed_absolute(op) == 0;
}

static bool is_acceptable(const sn_op *op, sn_dtype dtype, number seen, number exact) {
    if (isnan(exact) || isnan(seen)) return isnan(exact) && isnan(seen);
    if (exact == 0 && seen == 0)
        return !is_float(dtype) || !signbit(exact) == !signbit(seen) || !fixes_sign_of_zero(op);
    if (seen == convert(dtype, exact)) return true;
    if (!is_float(dtype) || !isfinite(exact)) return false;
    if (isinf(seen)) seen = copysignl(highest_of(dtype) + ulp_of(dtype, seen), seen);
    // The reference has 11 bits more than f64, and errs in the last few.
    number ulps = allowed_ulps(op) + (dtype == SN_F64 ? 0.01 : 0);
    return fabsl(seen - exact) <= fmaxl(ulps * ulp_of(dtype, exact), allowed_absolute(op));
}

// `dtype` is the one in which the op works.
static void expect_op_results(const sn_op *op, sn_dtype dtype, const sn_tensor *operands, sn_tensor result) {
    if (test_is_dry()) return;
    const number *seen = read_tensor(result), *inputs[3];
    for (int i = 0; i < 3; i++) inputs[i] = read_tensor(operands[i < op->arity ? i : 0]);
    int64_t wrong = 0, count = element_count(result);
    for (int64_t at = 0; at < count; at++) {
        number x[3];
        for (int i = 0; i < 3; i++) x[i] = convert(dtype, inputs[i][at]);
        number exact = exact_result(op, dtype, x);
        if (is_acceptable(op, result.dtype, seen[at], exact) || ++wrong > 5) continue;
        fprintf(stderr, "%s(%.17Lg, %.17Lg, %.17Lg) is %.20Lg, not %.20Lg (%.3Lg ULP)\n", op->name, x[0], x[1], x[2],
                seen[at], exact, fabsl(seen[at] - exact) / ulp_of(dtype, exact));
    }
    if (wrong) fail_at(SN_HERE, "%ld of %ld results are wrong", (long)wrong, (long)count);
}

// The first two operands hold every pair of special values, and then all hold samples.
static sn_tensor operand_tensor(sn_dtype dtype, int position, int arity) {
    int64_t specials = special_count(dtype), paired = arity == 1 ? specials : specials * specials;
    int64_t count = paired + scaled(4000) + 1;
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) {
        int64_t special = position == 0 ? i % specials : position == 1 ? i / specials : random_int(0, specials - 1);
        values[i] = i < paired ? special_value(dtype, special) : sample_value(dtype);
    }
    return tensor_of(dtype, SHAPE(count), values, count);
}

static sn_expr applied(const sn_op *op, const sn_tensor *x) {
    if (op->arity == 1) return sn_map(op, x[0]);
    return op->arity == 2 ? sn_binary(op, x[0], x[1]) : sn_ternary(op, x[0], x[1], x[2]);
}

// Another place in the vector, and other loads and stores, must give the same bits.
static void expect_same_when_strided(const sn_op *op, const sn_tensor *operands, sn_tensor result) {
    sn_tensor strided[3], expected = sn_slice(result, 0, -2, SN_END, -3);
    for (int i = 0; i < op->arity; i++) strided[i] = sn_slice(operands[i], 0, -2, SN_END, -3);
    sn_tensor again = blank_tensor(result.dtype, SHAPE(expected.shape[0]));
    must_run(sn_set(again, applied(op, strided)));
    expect_equal_tensors(again, expected);
}

static void check_op(const sn_op *op, sn_dtype dtype) {
    describe_case("%s of %s", op->name, sn_dtype_name(dtype));
    sn_tensor operands[3];
    for (int i = 0; i < op->arity; i++) operands[i] = operand_tensor(dtype, i, op->arity);
    // Halves work in f32, and integers that become floats in the destination's f64.
    ref_type type = operand_type(op, (ref_type){dtype, false});
    sn_dtype working = type.weak ? SN_F64 : working_dtype(type);
    sn_tensor result = blank_tensor(op->rule == SN_RULE_TEST ? SN_BOOL : working, SHAPE(operands[0].shape[0]));
    if (!op_accepts(op, (ref_type){dtype, false})) {
        sn_plan *plan;
        expect_error(sn_prepare(&plan, sn_set(result, applied(op, operands))), SN_ERR_DTYPE, sn_dtype_name(dtype));
        return;
    }
    must_run(sn_set(result, applied(op, operands)));
    expect_op_results(op, working, operands, result);
    if (test_device() == SN_CPU || dtype == SN_F32) expect_same_when_strided(op, operands, result);
}

static void test_op(void) {
    for (int dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        check_op(sn_op_by_id((sn_op_id)test_variant()), (sn_dtype)dtype);
        end_case();
    }
}

static const double exponents[] = {0, 1, 2, 3, 4, 5, 8, -1, -2, -3, 0.5, -0.5, 1.5, 0.25};

// The planner has shortcuts for some exponents that are numbers.
static void test_number_as_exponent(void) {
    double exponent = exponents[test_variant()];
    for (sn_dtype dtype = SN_F32; dtype <= SN_U8; dtype++) {
        bool whole = exponent == floor(exponent);
        if (!is_float(dtype) && (!whole || exponent < 0)) continue;
        describe_case("%s ** %g", sn_dtype_name(dtype), exponent);
        sn_tensor x = testing_tensor(dtype, scaled(2000)), result = blank_tensor(dtype, SHAPE(x.shape[0]));
        sn_tensor operands[2] = {x, filled_tensor(dtype, SHAPE(x.shape[0]), exponent)};
        if (whole) {
            must_run(sn_set(result, sn_pow(x, (int)exponent)));
            expect_op_results(sn_op_pow, dtype, operands, result);
        }
        if (is_float(dtype)) {
            must_run(sn_set(result, sn_pow(x, exponent)));
            expect_op_results(sn_op_pow, dtype, operands, result);
        }
    }
}

// Numbers that tempt a simplifier: x * 0, x + 0, x - 0, 0 - x, x / 1 and the like keep NaN and the sign of zero.
static void test_number_as_operand(void) {
    static const sn_op *const ops[] = {sn_op_add, sn_op_sub,      sn_op_mul,     sn_op_div,
                                       sn_op_mod, sn_op_floordiv, sn_op_maximum, sn_op_ge};
    static const int numbers[] = {0, 1, -1, 2, 3, -4};
    const sn_op *op = ops[test_variant() / 2];
    sn_dtype dtype = test_variant() % 2 ? SN_I32 : SN_F32;
    sn_dtype working = op->rule == SN_RULE_FLOAT ? SN_F32 : dtype;
    sn_tensor x = testing_tensor(dtype, 200);
    sn_tensor result = blank_tensor(op->rule == SN_RULE_TEST ? SN_BOOL : working, SHAPE(x.shape[0]));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        describe_case("%s of %s and %d", op->name, sn_dtype_name(dtype), numbers[i]);
        sn_tensor constant = filled_tensor(dtype, SHAPE(x.shape[0]), numbers[i]);
        must_run(sn_set(result, sn_binary(op, x, numbers[i])));
        expect_op_results(op, working, (sn_tensor[]){x, constant}, result);
        must_run(sn_set(result, sn_binary(op, numbers[i], x)));
        expect_op_results(op, working, (sn_tensor[]){constant, x}, result);
    }
}

static void test_operand_with_itself(void) {
    static const sn_op *const ops[] = {sn_op_sub, sn_op_div, sn_op_eq, sn_op_le, sn_op_minimum};
    sn_tensor x = testing_tensor(SN_F32, 10);
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        sn_tensor result = blank_tensor(ops[i]->rule == SN_RULE_TEST ? SN_BOOL : SN_F32, SHAPE(x.shape[0]));
        must_run(sn_set(result, sn_binary(ops[i], x, x)));
        expect_op_results(ops[i], SN_F32, (sn_tensor[]){x, x}, result);
    }
}

#define sn_bit_and sn_and
#define sn_bit_or sn_or
#define sn_bit_xor sn_xor
#define sn_bit_not sn_not
#define CALL_1(name) sn_##name(x[0])
#define CALL_2(name) sn_##name(x[0], x[1])
#define CALL_3(name) sn_##name(x[0], x[1], x[2])
#define BY_MACRO(ID, name, arity, rule, cost) CALL_##arity(name),

static void test_named_macros(void) {
    for (sn_op_id id = 0; id < SN_OP_USER; id++) {
        const sn_op *op = sn_op_by_id(id);
        assert_ptr_equal(sn_op_by_name(op->name), op);
        sn_dtype dtype = op->rule == SN_RULE_BITS ? SN_I32 : SN_F32;
        sn_tensor x[3] = {operand_tensor(dtype, 0, 3), operand_tensor(dtype, 1, 3), operand_tensor(dtype, 2, 3)};
        sn_tensor result = blank_tensor(dtype, SHAPE(x[0].shape[0])),
                  expected = blank_tensor(dtype, SHAPE(x[0].shape[0]));
        const sn_expr by_macro[] = {SN_OP_TABLE(BY_MACRO)};
        must_run(sn_set(result, by_macro[id]), sn_set(expected, applied(op, x)));
        expect_equal_tensors(result, expected);
        end_case();
    }
}

TEST_MAIN(ON_HOST(test_named_macros), ON_TARGETS_OR_DRY(test_op, SN_OP_USER),
          ON_TARGETS_OR_DRY(test_number_as_exponent, COUNT_OF(exponents)),
          ON_TARGETS_OR_DRY(test_number_as_operand, 16), ON_TARGETS_OR_DRY(test_operand_with_itself, 1))
