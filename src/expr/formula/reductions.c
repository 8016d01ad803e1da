// The reductions and products that formulas can call.
#include <sinter/reduce.h>

#include "expr/build.h"
#include "expr/formula/function.h"

// The axes in slot 1, and the operand in slot 0. No axes mean all, so NumPy's axis=(), which reduces nothing, becomes
// a new first axis of size 1; *added says so.
static sn_integers read_axes(const sn_function_call *call, sn_expr *x, bool *added) {
    *x = sn_call_operand(call, 0);
    sn_integers axes = sn_call_integers(call, 1);
    *added = sn_call_has(call, 1) && axes.count == 0;
    if (*added) {
        *x = sn_expr_view(*x, SN_VIEW_EXPAND, SN_INTS(0), call->site);
        axes.count = 1;
    }
    return axes;
}

static sn_expr reduce_as(const sn_function_call *call, sn_reduction kind) {
    sn_expr x;
    bool added;
    sn_integers axes = read_axes(call, &x, &added);
    if (sn_call_flag(call, 2) && !added) axes.at[axes.count++] = SN_KEEPDIMS;
    sn_expr result = sn_expr_reduce(kind, x, SN_INTS_OF(axes), call->site);
    bool keeps_shape = kind == SN_SOFTMAX || kind == SN_LOG_SOFTMAX;
    return added && keeps_shape ? sn_expr_view(result, SN_VIEW_SELECT, SN_INTS(0, 0), call->site) : result;
}

static sn_expr reduce(const sn_function_call *call) {
    return reduce_as(call, (sn_reduction)call->variant);
}

// max(x, y) is a likely slip, since NumPy's second argument is the axis.
static sn_expr extreme(const sn_function_call *call) {
    const sn_meaning *axis = sn_call_has(call, 1) ? &call->builder->meanings[call->arguments[1]] : NULL;
    if (axis && axis->expr.tag_ != SN_TAG_NONE_ && !sn_meaning_is_integer(axis))
        return sn_builder_fail(call->builder, call->arguments[1], SN_ERR_SYNTAX,
                               "this must be an integer axis; to compare two operands, call %s",
                               call->variant == SN_MAX ? "maximum" : "minimum");
    return reduce(call);
}

static sn_expr spread(const sn_function_call *call) {
    if (!sn_call_has(call, 3)) return reduce(call);
    const char *site = call->site;
    sn_expr x;
    bool added;
    sn_integers axes = read_axes(call, &x, &added);
    sn_expr count = sn_builder_size(call->builder, x, SN_INTS_OF(axes)).expr;
    sn_expr freedom = sn_expr_map(sn_op_relu, sn_expr_binary(count, sn_call_operand(call, 3), sn_op_sub, site), site);
    sn_expr correction = sn_expr_binary(count, freedom, sn_op_div, site);
    sn_expr variance = sn_expr_binary(reduce_as(call, SN_VAR), correction, sn_op_mul, site);
    return call->variant == SN_STD ? sn_expr_map(sn_op_sqrt, variance, site) : variance;
}

static sn_expr trace(const sn_function_call *call) {
    sn_expr x = sn_call_operand(call, 0);
    if (!sn_call_has(call, 1) && !sn_call_has(call, 2) && !sn_call_has(call, 3)) return sn_expr_trace(x, call->site);
    int64_t offset = sn_call_integer_or(call, 1, 0);
    sn_expr diagonal = sn_builder_view(call->builder, x, SN_VIEW_DIAGONAL,
                                       SN_INTS(offset, sn_call_axis(call, 2, 0), sn_call_axis(call, 3, 1)));
    return sn_expr_reduce(SN_SUM, diagonal, SN_INTS(-1), call->site);
}

static sn_expr matmul(const sn_function_call *call) {
    return sn_expr_dot(sn_call_operand(call, 0), sn_call_operand(call, 1), call->site);
}

static sn_expr dot(const sn_function_call *call) {
    static const char problem[] = "dot takes a vector or a matrix on the right, and a @ b takes a batch";
    sn_expr right = sn_expr_ranked(sn_call_operand(call, 1), 0, 2, problem, call->site);
    return sn_expr_dot(sn_call_operand(call, 0), right, call->site);
}

static sn_expr outer(const sn_function_call *call) {
    return sn_expr_outer(sn_call_operand(call, 0), sn_call_operand(call, 1), call->site);
}

#define REDUCTION "a, axis=None, *, keepdims=False"

const sn_function sn_formula_reductions[] = {
    {"sum", REDUCTION, reduce, .variant = SN_SUM},
    {"prod", REDUCTION, reduce, .variant = SN_PROD},
    {"max", REDUCTION, extreme, .variant = SN_MAX},
    {"min", REDUCTION, extreme, .variant = SN_MIN},
    {"any", REDUCTION, reduce, .variant = SN_ANY},
    {"all", REDUCTION, reduce, .variant = SN_ALL},
    {"mean", REDUCTION, reduce, .variant = SN_MEAN},
    {"var", REDUCTION ", ddof=0", spread, .variant = SN_VAR},
    {"std", REDUCTION ", ddof=0", spread, .variant = SN_STD},
    {"argmax", REDUCTION, reduce, .variant = SN_ARGMAX},
    {"argmin", REDUCTION, reduce, .variant = SN_ARGMIN},
    {"logsumexp", REDUCTION, reduce, .variant = SN_LOGSUMEXP},
    {"softmax", "x, axis=None", reduce, .variant = SN_SOFTMAX},
    {"log_softmax", "x, axis=None", reduce, .variant = SN_LOG_SOFTMAX},
    {"trace", "a, offset=0, axis1=0, axis2=1", .build = trace},
    {"matmul", "a, b", .build = matmul},
    {"dot", "a, b", .build = dot},
    {"outer", "a, b", .build = outer},
    {0},
};
