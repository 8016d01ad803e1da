// Conversions, promotion and the five assignments.
#include "reference/model.h"
#include "support/harness.h"
#include "support/samples.h"

// From the variant's dtype to every other: by assignment, and by astype with the result widened again.
static void test_casts(void) {
    model_begin();
    term *x = t_input(testing_tensor((sn_dtype)test_variant(), scaled(3000)));
    for (sn_dtype to = 0; to < SN_DTYPE_COUNT; to++) {
        model_result(x, to);
        model_result(t_cast(x, to), is_float(to) ? SN_F64 : SN_I64);
    }
    model_check();
    model_check_unfused();
}

// NumPy's table, but that an integer with a float takes the float's type.
static const sn_dtype promoted[SN_DTYPE_COUNT][SN_DTYPE_COUNT] = {
    [SN_F16] = {SN_F16, SN_F32, SN_F32, SN_F64, SN_F16, SN_F16, SN_F16, SN_F16},
    [SN_BF16] = {SN_F32, SN_BF16, SN_F32, SN_F64, SN_BF16, SN_BF16, SN_BF16, SN_BF16},
    [SN_F32] = {SN_F32, SN_F32, SN_F32, SN_F64, SN_F32, SN_F32, SN_F32, SN_F32},
    [SN_F64] = {SN_F64, SN_F64, SN_F64, SN_F64, SN_F64, SN_F64, SN_F64, SN_F64},
    [SN_I32] = {SN_F16, SN_BF16, SN_F32, SN_F64, SN_I32, SN_I64, SN_I32, SN_I32},
    [SN_I64] = {SN_F16, SN_BF16, SN_F32, SN_F64, SN_I64, SN_I64, SN_I64, SN_I64},
    [SN_U8] = {SN_F16, SN_BF16, SN_F32, SN_F64, SN_I32, SN_I64, SN_U8, SN_U8},
    [SN_BOOL] = {SN_F16, SN_BF16, SN_F32, SN_F64, SN_I32, SN_I64, SN_U8, SN_BOOL},
};

static void expect_dtype(sn_expr e, sn_dtype wanted, const char *text) {
    sn_tensor like;
    describe_case("%s", text);
    expect_ok(sn_infer(&like, e, NULL, 0));
    assert_string_equal(sn_dtype_name(like.dtype), sn_dtype_name(wanted));
}

static void expect_dtype_of_reference(const term *t) {
    expect_dtype(t->expr, t->value.type.dtype,
                 case_text("%s, from %s", t->text, sn_dtype_name(t->operands[0]->value.type.dtype)));
}

static term *small_input(sn_dtype dtype) {
    return t_input(random_integers(dtype, SHAPE(37), dtype >= SN_U8 ? 0 : -200, dtype == SN_BOOL ? 1 : 200));
}

static void test_promotion_table(void) {
    for (sn_dtype a = 0; a < SN_DTYPE_COUNT; a++) {
        for (sn_dtype b = 0; b < SN_DTYPE_COUNT; b++) {
            sn_tensor x = blank_tensor(a, SHAPE(2)), y = blank_tensor(b, SCALAR); // a scalar tensor is not a number
            const char *text = case_text("%s with %s", sn_dtype_name(a), sn_dtype_name(b));
            expect_dtype(sn_add(x, y), promoted[a][b], text);
            expect_dtype(sn_where(x, x, y), promoted[a][b], text);
            expect_dtype(sn_concatenate(0, x, sn_expand_dims(y, 0)), promoted[a][b], text);
            expect_dtype(sn_dot(x, sn_broadcast(y, 2)), promoted[a][b], text);
            assert_int_equal(promote((ref_type){a, false}, (ref_type){b, false}).dtype, promoted[a][b]);
        }
    }
}

static void test_result_dtypes(void) {
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        model_begin();
        term *x = small_input(dtype), *others[] = {x, t_bool(true), t_integer(3), t_real(0.5), small_input(SN_U8)};
        for (sn_op_id id = 0; id < SN_OP_USER; id++) {
            const sn_op *op = sn_op_by_id(id);
            for (size_t i = 0; i < (op->arity == 1 ? 1 : COUNT_OF(others)); i++)
                if (op_accepts(op, promote(x->value.type, others[i]->value.type)))
                    expect_dtype_of_reference(t_map(op, (term *[]){x, others[i], x}));
        }
        for (sn_reduction kind = SN_SUM; kind <= SN_LOG_SOFTMAX; kind++)
            expect_dtype_of_reference(t_reduce(kind, x, SN_INTS(0)));
    }
}

static void test_mixed_operands(void) {
    model_begin();
    term *x = small_input((sn_dtype)test_variant());
    for (sn_dtype other = 0; other < SN_DTYPE_COUNT; other++) {
        term *y = small_input(other);
        model_result(T(mul, T(add, x, y), y), SN_F64);
        model_result(T(lt, x, y), SN_U8);
    }
    model_check();
}

static void test_assignments(void) {
    sn_dtype dtype = (sn_dtype)test_variant();
    model_begin();
    for (sn_assignment assignment = SN_SET; assignment <= SN_SET_DIV; assignment++) {
        if (dtype != SN_BOOL || assignment != SN_SET_SUB)
            model_assign(small_input(dtype), assignment, small_input(dtype));
        model_assign(small_input(dtype), assignment, t_input(random_tensor(SN_F32, SHAPE(37), -3, 3)));
        model_assign(small_input(dtype), assignment, t_integer(3));
    }
    model_check();
    model_check_unfused();
}

static void test_assignment_macros(void) {
    sn_tensor x = blank_tensor(SN_F32, SHAPE(2)), y = tensor_of(SN_F32, SHAPE(2), VALUES(2, 4));
    expect_ok(sn_assign(x, 10));
    expect_ok(sn_add_assign(x, y));
    expect_ok(sn_mul_assign(x, y));
    expect_ok(sn_sub_assign(x, 8));
    expect_ok(sn_div_assign(x, y));
    expect_values(x, VALUES(8, 12));
}

static void test_floats_made_of_integers_take_the_type_they_meet(void) {
    sn_tensor one = filled_tensor(SN_U8, SHAPE(2), 1), wide = blank_tensor(SN_F64, SHAPE(2));
    sn_tensor zero32 = filled_tensor(SN_F32, SHAPE(2), 0), zero64 = filled_tensor(SN_F64, SHAPE(2), 0);
    sn_expr third = sn_div(one, 3);
    must_run(sn_set(wide, sn_add(third, zero32)));
    expect_all(wide, 1.0F / 3);
    must_run(sn_set(wide, sn_add(third, zero64)));
    expect_all(wide, 1.0 / 3);
    must_run(sn_set(wide, third));
    expect_all(wide, 1.0 / 3);
    must_run(sn_set(wide, sn_add(zero32, 0.1)));
    expect_all(wide, 0.1F);

    // 2^24 + 1 survives in f64 only.
    sn_tensor odd = filled_tensor(SN_I32, SHAPE(2), 0x1000001), narrow = blank_tensor(SN_F32, SHAPE(2));
    sn_expr rest = sn_sub(sn_mul(odd, 1.0), 0x1000000);
    must_run(sn_set(narrow, rest));
    must_run(sn_set(wide, rest));
    must_run(sn_set(one, rest));
    expect_all(narrow, 0);
    expect_all(wide, 1);
    expect_all(one, 1);
}

static void test_integers_keep_64_bits(void) {
    sn_tensor x = filled_tensor(SN_I64, SHAPE(2), 1), sum = blank_tensor(SN_I64, SCALAR);
    must_run(sn_set_add(x, INT64_MAX - 2), sn_set(sum, sn_sum(filled_tensor(SN_I32, SHAPE(3), INT32_MAX))));
    expect_all(x, INT64_MAX - 1);
    expect_all(sum, 3.0L * INT32_MAX);
    must_run(sn_set(x, sn_add(sn_mul(INT64_C(1) << 31, INT64_C(1) << 31), 1)));
    expect_all(x, 0x1p62L + 1);
}

static void test_halves_keep_f32_until_stored(void) {
    for (sn_dtype half = SN_F16; half <= SN_BF16; half++) {
        sn_tensor big = filled_tensor(half, SHAPE(3), 4096), stored = blank_tensor(half, SHAPE(3));
        sn_tensor direct = blank_tensor(half, SHAPE(3)), kept = blank_tensor(half, SHAPE(3));
        sn_tensor lost = blank_tensor(SN_F32, SHAPE(3));
        for (int fused = 0; fused < 2; fused++) {
            sn_expr t = sn_temp();
            sn_set_fusion(fused);
            must_run(sn_set(direct, sn_sub(sn_add(big, 1), big)), sn_let(t, sn_add(big, 1)),
                     sn_set(kept, sn_sub(t, big)), sn_set(stored, t), sn_set(lost, sn_sub(stored, big)));
            expect_all(direct, 1);
            expect_all(kept, 1);
            expect_all(lost, 0);
        }
    }
}

static void test_item_converts(void) {
    sn_tensor x = tensor_of(SN_F64, SHAPE(2), VALUES(300.75, 0x1p40));
    float single;
    double real;
    int32_t narrow;
    int64_t wide;
    uint8_t byte;
    bool truth;
    expect_ok(sn_item(sn_min(x), &single));
    expect_ok(sn_item(sn_sum(x, SN_KEEPDIMS), &real));
    expect_ok(sn_item(sn_max(x), &narrow));
    expect_ok(sn_item(sn_sum(x), &wide));
    expect_ok(sn_item(sn_select(x, 0, 0), &byte));
    expect_ok(sn_item(sn_div(1, 4), &truth));
    assert_true(single == 300.75F && real == 0x1p40 + 300.75 && truth);
    assert_true(narrow == INT32_MAX && wide == (INT64_C(1) << 40) + 300 && byte == 255);
}

static void test_any_byte_but_zero_is_true(void) {
    sn_tensor mask = tensor_of(SN_U8, SHAPE(4), VALUES(0, 1, 2, 255)), result = blank_tensor(SN_I32, SHAPE(4));
    mask.dtype = SN_BOOL;
    must_run(sn_set(result, sn_add(sn_mul(sn_not(mask), 10), mask)));
    expect_values(result, VALUES(10, 1, 1, 1));
}

TEST_MAIN(ON_DEVICES(test_item_converts), ON_TARGETS_OR_DRY(test_casts, SN_DTYPE_COUNT), ON_HOST(test_promotion_table),
          ON_HOST(test_result_dtypes), ON_TARGETS_OR_DRY(test_mixed_operands, SN_DTYPE_COUNT),
          ON_TARGETS_OR_DRY(test_assignments, SN_DTYPE_COUNT), ON_DEVICES(test_assignment_macros),
          ON_TARGETS_OR_DRY(test_floats_made_of_integers_take_the_type_they_meet, 1),
          ON_TARGETS_OR_DRY(test_integers_keep_64_bits, 1), ON_TARGETS_OR_DRY(test_halves_keep_f32_until_stored, 1),
          ON_TARGETS_OR_DRY(test_any_byte_but_zero_is_true, 1))
