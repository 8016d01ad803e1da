// Elementwise ops and `@`. Arithmetic on numbers is also worked out here, as Python does it, so that it can serve as
// a bound, size or axis.
#include <math.h>
#include <string.h>

#include "expr/formula/builder.h"

static double real_of(sn_expr number) {
    if (number.tag_ == SN_TAG_INTEGER_) return (double)(int64_t)number.bits_;
    double value;
    memcpy(&value, &number.bits_, sizeof value);
    return value;
}

static sn_expr fold_reals(sn_op_id id, double x, double y) {
    switch (id) {
    case SN_OP_NEG: return sn_expr_real(-x);
    case SN_OP_ADD: return sn_expr_real(x + y);
    case SN_OP_SUB: return sn_expr_real(x - y);
    case SN_OP_MUL: return sn_expr_real(x * y);
    case SN_OP_DIV: return sn_expr_real(x / y);
    case SN_OP_POW: return sn_expr_real(pow(x, y));
    default: return (sn_expr){0};
    }
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent > 0; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}

static sn_expr fold_integers(sn_op_id id, int64_t x, int64_t y, bool *overflows) {
    int64_t result = 0;
    bool divisible = y != 0 && !(x == INT64_MIN && y == -1);
    bool rounds_down = divisible && x % y != 0 && (x < 0) != (y < 0);
    if (id == SN_OP_DIV || (id == SN_OP_POW && y < 0)) return fold_reals(id, (double)x, (double)y);
    switch (id) {
    case SN_OP_NEG: *overflows = __builtin_sub_overflow(0, x, &result); break;
    case SN_OP_ABS: *overflows = __builtin_mul_overflow(x, x < 0 ? -1 : 1, &result); break;
    case SN_OP_ADD: *overflows = __builtin_add_overflow(x, y, &result); break;
    case SN_OP_SUB: *overflows = __builtin_sub_overflow(x, y, &result); break;
    case SN_OP_MUL: *overflows = __builtin_mul_overflow(x, y, &result); break;
    case SN_OP_POW: *overflows = power_overflows(x, y, &result); break;
    case SN_OP_FLOORDIV: return divisible ? sn_expr_integer(x / y - rounds_down) : (sn_expr){0};
    case SN_OP_MOD: return divisible ? sn_expr_integer(x % y + (rounds_down ? y : 0)) : (sn_expr){0};
    case SN_OP_MAXIMUM: return sn_expr_integer(x > y ? x : y);
    case SN_OP_MINIMUM: return sn_expr_integer(x < y ? x : y);
    default: return (sn_expr){0};
    }
    return *overflows ? (sn_expr){0} : sn_expr_integer(result);
}

static bool is_arithmetic(const sn_meaning *meaning) {
    return meaning->known.tag_ == SN_TAG_INTEGER_ || meaning->known.tag_ == SN_TAG_REAL_;
}

// Works out the known value of an op on known numbers, and its expression where that is just the value. For a unary op,
// y is x.
static void fold(sn_builder *builder, int node, const sn_meaning *x, const sn_meaning *y) {
    sn_op_id id = builder->script->nodes[node].op->id;
    bool integers = sn_meaning_is_integer(x) && sn_meaning_is_integer(y);
    bool literals = x->literal && y->literal;
    bool overflows = false;
    sn_meaning *result = &builder->meanings[node];
    result->known = integers ? fold_integers(id, (int64_t)x->known.bits_, (int64_t)y->known.bits_, &overflows)
                             : fold_reals(id, real_of(x->known), real_of(y->known));
    if (overflows && literals)
        sn_builder_fail(builder, node, SN_ERR_DTYPE,
                        "this result does not fit a 64-bit integer; for a float, add a decimal point");
    result->literal = literals && result->known.tag_ != SN_TAG_NONE_;

    // In Python 2**-k is a float and 2**k an integer, so the tree depends on the value of k.
    bool may_invert = integers && id == SN_OP_POW && !(y->literal && (int64_t)y->known.bits_ >= 0);
    if (may_invert) sn_builder_fix(builder, node);
    if (may_invert || result->literal) result->expr = result->known;
}

static sn_expr apply(const sn_op *op, const sn_expr *x, const char *site) {
    if (!op) return sn_expr_dot(x[0], x[1], site);
    if (op->arity == 1) return sn_expr_map(op, x[0], site);
    return op->arity == 2 ? sn_expr_binary(x[0], x[1], op, site) : sn_expr_ternary(op, x[0], x[1], x[2], site);
}

void sn_build_operator(sn_builder *builder, int node) {
    const sn_syntax *nodes = builder->script->nodes;
    sn_meaning *meanings = builder->meanings;
    int first = nodes[node].child, last = first, count = 0;
    sn_expr x[3] = {{0}};
    for (int child = first; child != SN_NO_SYNTAX; child = nodes[child].sibling) {
        x[count++] = sn_builder_operand(builder, child);
        last = child;
    }
    if (nodes[node].op && count < 3 && is_arithmetic(&meanings[first]) && is_arithmetic(&meanings[last]))
        fold(builder, node, &meanings[first], &meanings[last]);
    if (meanings[node].expr.tag_ == SN_TAG_NONE_) meanings[node].expr = apply(nodes[node].op, x, builder->site);
}
