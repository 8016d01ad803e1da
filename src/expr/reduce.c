// Reductions. Sums, products, variances, extremes and their positions are nodes, and the others are written with them.
#include <sinter/reduce.h>

#include "base/error.h"
#include "expr/node.h"

// One call of sn_expr_reduce.
typedef struct request {
    sn_reduction kind;
    sn_ints axes;
    unsigned keep; // SN_KEEP_AXES or 0
    const char *site;
} request;

const char *sn_reduction_name(sn_reduction kind) {
    static const char *const names[] = {
        [SN_SUM] = "sum",
        [SN_PROD] = "prod",
        [SN_MAX] = "max",
        [SN_MIN] = "min",
        [SN_ANY] = "any",
        [SN_ALL] = "all",
        [SN_MEAN] = "mean",
        [SN_VAR] = "var",
        [SN_STD] = "std",
        [SN_ARGMAX] = "argmax",
        [SN_ARGMIN] = "argmin",
        [SN_SOFTMAX] = "softmax",
        [SN_LOGSUMEXP] = "logsumexp",
        [SN_LOG_SOFTMAX] = "log_softmax",
    };
    return names[kind];
}

static sn_expr fold(const request *r, sn_op_id op, sn_expr x, unsigned flags) {
    return sn_node_over_axes(SN_N_REDUCE, SN_REDUCE_CODE(op, r->kind, flags), x, r->axes, r->site);
}

static sn_expr count(const request *r, sn_expr x) {
    return sn_node_over_axes(SN_N_COUNT, r->kind, x, r->axes, r->site);
}

static sn_expr floating(const request *r, sn_expr x) {
    return sn_node_build(sn_head(SN_N_CAST, 1, 0, SN_ANY_FLOAT), &x, NULL, r->site);
}

static sn_expr mean(const request *r, sn_expr x) {
    sn_expr sum = fold(r, SN_OP_ADD, x, r->keep);
    return sn_expr_binary(sum, count(r, x), sn_op_div, r->site);
}

// The three that exponentiate, after a shift by the maximum that keeps exp from overflowing.
static sn_expr exponential(const request *r, sn_expr x) {
    const char *site = r->site;
    sn_expr shift = fold(r, SN_OP_MAXIMUM, x, SN_KEEP_AXES | SN_ALLOW_EMPTY);
    if (r->kind == SN_LOGSUMEXP)
        shift = sn_expr_ternary(sn_op_where, sn_expr_map(sn_op_isfinite, shift, site), shift, SN_INTEGER_(0), site);
    sn_expr shifted = sn_expr_binary(x, shift, sn_op_sub, site);
    sn_expr power = sn_expr_map(sn_op_exp, shifted, site);
    sn_expr total = fold(r, SN_OP_ADD, power, SN_KEEP_AXES);
    if (r->kind == SN_SOFTMAX) return sn_expr_binary(power, total, sn_op_div, site);

    sn_expr logarithm = sn_expr_map(sn_op_log, total, site);
    if (r->kind == SN_LOG_SOFTMAX) return sn_expr_binary(shifted, logarithm, sn_op_sub, site);
    // The axes have size 1 by now, so reducing them again only drops them.
    return fold(r, SN_OP_MAXIMUM, sn_expr_binary(logarithm, shift, sn_op_add, site), r->keep);
}

sn_expr sn_expr_reduce(sn_reduction kind, sn_expr x, sn_ints axes, const char *site) {
    int64_t listed[SN_MAX_RANK + 1];
    request r = {.kind = kind, .axes = {listed, 0}, .site = site};
    axes = sn_ints_trimmed(axes);
    for (int i = 0; axes.at && i < axes.count && r.axes.count <= SN_MAX_RANK; i++) {
        if (axes.at[i] == SN_KEEPDIMS)
            r.keep = SN_KEEP_AXES;
        else
            listed[r.axes.count++] = axes.at[i];
    }

    switch (kind) {
    case SN_SUM: return fold(&r, SN_OP_ADD, x, r.keep);
    case SN_PROD: return fold(&r, SN_OP_MUL, x, r.keep);
    case SN_MAX: return fold(&r, SN_OP_MAXIMUM, x, r.keep);
    case SN_MIN: return fold(&r, SN_OP_MINIMUM, x, r.keep);
    case SN_ANY: return fold(&r, SN_OP_MAXIMUM, sn_expr_astype(x, SN_BOOL, site), r.keep | SN_ALLOW_EMPTY);
    case SN_ALL: return fold(&r, SN_OP_MINIMUM, sn_expr_astype(x, SN_BOOL, site), r.keep | SN_ALLOW_EMPTY);
    case SN_MEAN: return mean(&r, floating(&r, x));
    case SN_VAR: return fold(&r, SN_OP_ADD, floating(&r, x), r.keep);
    case SN_STD: return sn_expr_map(sn_op_sqrt, fold(&r, SN_OP_ADD, floating(&r, x), r.keep), site);
    case SN_ARGMAX: return fold(&r, SN_OP_MAXIMUM, x, r.keep);
    case SN_ARGMIN: return fold(&r, SN_OP_MINIMUM, x, r.keep);
    case SN_LOGSUMEXP:
    case SN_SOFTMAX:
    case SN_LOG_SOFTMAX: return exponential(&r, floating(&r, x));
    }
    return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "%d is not a reduction", (int)kind));
}

sn_expr sn_expr_sum_others(sn_expr x, sn_ints axes, const char *site) {
    return fold(&(request){.kind = SN_SUM, .axes = axes, .site = site}, SN_OP_ADD, x, SN_OTHER_AXES);
}

sn_expr sn_expr_count(sn_expr x, sn_ints axes, const char *site) {
    return sn_node_over_axes(SN_N_COUNT, SN_MEAN, x, axes, site);
}

sn_expr sn_expr_trace(sn_expr x, const char *site) {
    return sn_expr_reduce(SN_SUM, sn_expr_view(x, SN_VIEW_DIAGONAL, SN_INTS(0, 0, 1), site), SN_INTS(-1), site);
}
