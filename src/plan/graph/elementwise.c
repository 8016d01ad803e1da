// Terms for elementwise ops: broadcasting, promotion, and the ops that are written with others.
#include <assert.h>
#include <math.h>

#include "plan/graph/terms.h"

static sn_dtype wider_float(sn_dtype a, sn_dtype b) {
    return a != b && sn_is_half(a) && sn_is_half(b) ? SN_F32 : a > b ? a : b;
}

static sn_dtype wider_integer(sn_dtype a, sn_dtype b) {
    static const int order[SN_DTYPE_COUNT] = {[SN_BOOL] = 0, [SN_U8] = 1, [SN_I32] = 2, [SN_I64] = 3};
    return order[a] > order[b] ? a : b;
}

static void set_type(sn_term *draft, sn_dtype dtype, bool weak) {
    draft->dtype = draft->operand_type = dtype;
    draft->weak = draft->weak_operands = weak;
}

void sn_draft_promote(sn_term *draft, sn_term *const *terms, int count) {
    const sn_term *real = NULL;
    sn_dtype real_type = SN_F16;
    sn_dtype integer_type = SN_BOOL;
    bool weak = false;
    bool integer_number = false;
    for (int i = 0; i < count; i++) {
        const sn_term *x = terms[i];
        if (x->weak || (sn_term_is_number(x) && x->dtype == SN_F64)) {
            weak = true;
        } else if (sn_term_is_number(x)) {
            integer_number |= x->dtype == SN_I64;
        } else if (sn_is_float(x->dtype)) {
            real_type = real ? wider_float(real_type, x->dtype) : x->dtype;
            real = x;
        } else {
            integer_type = wider_integer(integer_type, x->dtype);
        }
    }
    if (real)
        set_type(draft, real_type, false);
    else if (weak)
        set_type(draft, SN_F64, true);
    else
        set_type(draft, integer_type == SN_BOOL && integer_number ? SN_I64 : integer_type, false);
}

static sn_term *conversion(sn_graph *graph, sn_term *x, sn_dtype dtype, bool weak) {
    sn_term draft = sn_draft_like(SN_T_CAST, x);
    set_type(&draft, dtype, weak);
    draft.rounded = true;
    draft.operands = &x;
    draft.operand_count = 1;
    return sn_term_intern(graph, &draft);
}

sn_term *sn_term_copy(sn_graph *graph, sn_term *x, sn_dtype dtype) {
    return conversion(graph, x, dtype, false);
}

sn_term *sn_term_cast(sn_graph *graph, sn_term *x, sn_dtype dtype) {
    bool same = !x->weak && !sn_term_is_number(x) && sn_term_stored_type(x) == dtype && x->dtype == dtype;
    return same ? x : conversion(graph, x, dtype, false);
}

sn_term *sn_term_floating(sn_graph *graph, sn_term *x) {
    return sn_is_float(x->dtype) ? x : conversion(graph, x, SN_F64, true);
}

sn_term *sn_term_unary(sn_graph *graph, const sn_op *op, sn_term *x) {
    return sn_term_map(graph, op, (sn_operand[3]){{x, NULL}, {x, NULL}, {x, NULL}});
}

sn_term *sn_term_binary(sn_graph *graph, const sn_op *op, sn_term *x, sn_term *y) {
    return sn_term_map(graph, op, (sn_operand[3]){{x, NULL}, {y, NULL}, {y, NULL}});
}

static void broadcast_operands(const sn_graph *graph, sn_term *draft, const sn_operand *operands) {
    int count = draft->operand_count;
    for (int i = 0; i < count; i++) {
        const sn_term *x = operands[i].term;
        if (sn_broadcast_shape(&draft->rank, draft->shape, x->rank, x->shape)) continue;
        // Blame the first earlier operand that it does not fit by itself.
        sn_term first = *operands[0].term;
        int other = sn_broadcast_shape(&first.rank, first.shape, x->rank, x->shape) ? 1 : 0;
        sn_refuse(graph, SN_ERR_SHAPE, "%s is %s but %s is %s: the shapes do not broadcast",
                  sn_operand_label(operands, other, count), SN_SHAPE_OF(operands[other].term),
                  sn_operand_label(operands, i, count), SN_SHAPE_OF(x));
    }
}

sn_term *sn_term_stretch(sn_graph *graph, const sn_operand *operands) {
    sn_term both = {.operand_count = 2};
    broadcast_operands(graph, &both, operands);
    return sn_term_view(graph, operands[0].term, SN_VIEW_BROADCAST, (sn_ints){both.shape, both.rank});
}

// As C's pow has it, -inf to the power 0.5 or -0.5 is no NaN, and -0 loses its sign.
static sn_term *root_power(sn_graph *graph, sn_term *x, const sn_op *root, double of_minus_infinity) {
    sn_term *result = sn_term_unary(graph, root, sn_term_binary(graph, sn_op_add, x, sn_term_real(graph, 0)));
    sn_term *special = sn_term_binary(graph, sn_op_eq, x, sn_term_real(graph, -INFINITY));
    return sn_term_map(graph, sn_op_where,
                       (sn_operand[]){{special, NULL}, {sn_term_real(graph, of_minus_infinity), NULL}, {result, NULL}});
}

// x to a power that has code of its own, or NULL. `power` is the general term's draft.
static sn_term *special_power(sn_graph *graph, const sn_term *power, sn_term *x, sn_exponent exponent) {
    if (exponent >= SN_EXPONENT_NEGATIVE && exponent <= SN_EXPONENT_MINUS_1 && !sn_is_float(power->dtype))
        sn_refuse(graph, SN_ERR_DTYPE, "%s integers cannot be raised to a negative integer power",
                  sn_dtype_name(power->dtype));
    if (exponent <= SN_EXPONENT_NEGATIVE) return NULL;

    x = sn_is_float(power->dtype) ? sn_term_floating(graph, x) : sn_term_cast(graph, x, power->dtype);
    if (exponent == SN_EXPONENT_HALF) return root_power(graph, x, sn_op_sqrt, INFINITY);
    if (exponent == SN_EXPONENT_MINUS_HALF) return root_power(graph, x, sn_op_rsqrt, 0);
    if (exponent < SN_EXPONENT_1) x = sn_term_binary(graph, sn_op_div, sn_term_real(graph, 1), x);
    if (exponent == SN_EXPONENT_1 || exponent == SN_EXPONENT_MINUS_1) return x;
    sn_term *square = sn_term_binary(graph, sn_op_mul, x, x);
    if (exponent == SN_EXPONENT_3) return sn_term_binary(graph, sn_op_mul, square, x);
    return exponent == SN_EXPONENT_4 ? sn_term_binary(graph, sn_op_mul, square, square) : square;
}

// The ops that no engine has code for, or NULL for the others.
static sn_term *rewrite(sn_graph *graph, const sn_op *op, sn_term *const *x) {
    switch (op->id) {
    case SN_OP_GT: return sn_term_binary(graph, sn_op_lt, x[1], x[0]);
    case SN_OP_GE: return sn_term_binary(graph, sn_op_le, x[1], x[0]);
    case SN_OP_ISNAN: return sn_term_binary(graph, sn_op_ne, x[0], x[0]);
    case SN_OP_ISFINITE:
        if (!sn_is_float(x[0]->dtype)) return sn_term_binary(graph, sn_op_eq, x[0], x[0]);
        return sn_term_binary(graph, sn_op_lt, sn_term_unary(graph, sn_op_abs, x[0]), sn_term_real(graph, INFINITY));
    case SN_OP_SQUARE: {
        sn_term *base = x[0]->dtype == SN_BOOL ? sn_term_cast(graph, x[0], SN_U8) : x[0];
        return sn_term_binary(graph, sn_op_mul, base, base);
    }
    case SN_OP_CLIP: {
        // The first step must already be in the type that all three have in common.
        sn_term common = {0};
        sn_draft_promote(&common, x, 3);
        sn_term *value = x[0];
        if (!common.weak && !sn_is_half(common.dtype)) value = sn_term_cast(graph, value, common.dtype);
        if (sn_is_float(common.dtype)) value = sn_term_floating(graph, value);
        return sn_term_binary(graph, sn_op_minimum, sn_term_binary(graph, sn_op_maximum, value, x[1]), x[2]);
    }
    default: return NULL;
    }
}

// Turns the operands' common type into the op's operand and result types.
static void apply_rule(const sn_graph *graph, sn_term *draft) {
    bool real = sn_is_float(draft->dtype);
    switch (draft->op->rule) {
    case SN_RULE_SIGNED:
        if (draft->dtype == SN_BOOL) sn_refuse(graph, SN_ERR_DTYPE, "it is not defined for bool; convert with astype");
        break;
    case SN_RULE_NUMERIC:
        if (draft->dtype == SN_BOOL) set_type(draft, SN_U8, false);
        break;
    case SN_RULE_FLOAT:
        if (!real) set_type(draft, SN_F64, true);
        break;
    case SN_RULE_BITS:
        if (real)
            sn_refuse(graph, SN_ERR_DTYPE, "it takes integers or bools, not %s",
                      draft->weak ? "floats" : sn_dtype_name(draft->dtype));
        break;
    case SN_RULE_TEST:
        // A u8 may be compared with a number that it cannot hold.
        if (draft->dtype == SN_U8) draft->operand_type = SN_I32;
        draft->dtype = SN_BOOL;
        draft->weak = false;
        break;
    default: break;
    }
}

sn_term *sn_term_map(sn_graph *graph, const sn_op *op, const sn_operand *operands) {
    assert(op->arity >= 1 && op->arity <= 3);
    sn_term *terms[3] = {operands[0].term, operands[op->arity > 1].term, operands[op->arity - 1].term};
    sn_term draft = {.kind = SN_T_MAP, .op = op, .operands = terms, .operand_count = op->arity};
    broadcast_operands(graph, &draft, operands);
    sn_term *other = rewrite(graph, op, terms);
    if (!other) other = sn_term_arithmetic(graph, op, terms);
    if (other) return other;

    int skipped = op->rule == SN_RULE_SELECT;
    if (skipped) terms[0] = sn_term_cast(graph, terms[0], SN_BOOL);
    sn_draft_promote(&draft, terms + skipped, op->arity - skipped);
    if (op->rule == SN_RULE_ROUND && !sn_is_float(draft.dtype)) return terms[0];
    apply_rule(graph, &draft);
    if (op->id == SN_OP_POW && !sn_is_float(draft.dtype)) sn_guard_exponent(graph, terms[1]);
    if (op->id == SN_OP_POW) other = special_power(graph, &draft, terms[0], terms[1]->exponent);
    return other ? other : sn_term_intern(graph, &draft);
}
