// Terms for reductions.
#include <math.h>

#include "plan/graph/terms.h"

int64_t sn_count_along(const sn_term *x, unsigned axes) {
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++) count *= axes >> axis & 1 ? x->shape[axis] : 1;
    return count;
}

static sn_term *identity_of_empty(sn_graph *graph, const sn_op *op, const sn_term *result) {
    bool lowest = op->id == SN_OP_MAXIMUM;
    sn_term *value = sn_is_float(result->dtype) ? sn_term_real(graph, lowest                ? -(double)INFINITY
                                                                      : op->id == SN_OP_ADD ? 0
                                                                                            : 1)
                                                : sn_term_integer(graph, !lowest && op->id != SN_OP_ADD);
    return sn_term_filled(graph, value, result);
}

sn_term *sn_term_as_reduced(sn_graph *graph, sn_term *result, const sn_term *x, unsigned axes, unsigned flags) {
    int64_t shape[SN_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_reduced = axes >> axis & 1;
        if (!is_reduced || flags & SN_KEEP_AXES) shape[rank++] = is_reduced ? 1 : x->shape[axis];
    }
    return sn_term_reshape(graph, result, rank, shape);
}

sn_term *sn_term_fold(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
    bool extreme = op->id == SN_OP_MAXIMUM || op->id == SN_OP_MINIMUM;
    sn_term draft = sn_draft_like(SN_T_REDUCE, x);
    draft.rounded &= extreme;
    int64_t reduced = 0;
    int64_t length = sn_count_along(x, axes);
    for (int axis = 0; axis < x->rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        if (x->shape[axis] != 1) reduced |= 1 << axis;
        draft.shape[axis] = 1;
    }
    if (length == 0 && extreme && !(flags & SN_ALLOW_EMPTY))
        sn_refuse(graph, SN_ERR_SHAPE, "the operand is %s, and no elements have no extreme", SN_SHAPE_OF(x));

    draft.op = op;
    draft.operands = &x;
    draft.operand_count = draft.param_count = 1;
    draft.params = &reduced;
    sn_term *result = length == 0   ? identity_of_empty(graph, op, &draft)
                      : length == 1 ? x
                                    : sn_term_intern(graph, &draft);
    return flags & SN_KEEP_AXES ? result : sn_term_as_reduced(graph, result, x, axes, flags);
}

sn_term *sn_term_reduce(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
    if (sn_is_sparse(x->layout)) {
        if (op->id != SN_OP_ADD) sn_refuse_dense(graph, "only sums and means skip unstored elements");
        return sn_term_as_reduced(graph, sn_term_sparse_sum(graph, x, axes), x, axes, flags);
    }
    if (sn_is_float(x->dtype) || op->id == SN_OP_MAXIMUM || op->id == SN_OP_MINIMUM)
        return sn_term_fold(graph, op, x, axes, flags);
    // Narrow lanes add twice as many at once.
    bool is_small = op->id == SN_OP_ADD && (x->dtype == SN_U8 || x->dtype == SN_BOOL) &&
                    sn_count_along(x, axes) <= INT32_MAX / (x->dtype == SN_U8 ? UINT8_MAX : 1);
    sn_term *total = sn_term_fold(graph, op, sn_term_cast(graph, x, is_small ? SN_I32 : SN_I64), axes, flags);
    return sn_term_cast(graph, total, SN_I64);
}
