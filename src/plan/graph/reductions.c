// Terms for reductions.
#include <math.h>

#include "plan/graph/terms.h"

// Measured on Zen 4.
enum {
    SMALLEST_PART = 1024, // elements of a concatenation that repay another step
    DEEPEST_PART = 5,     // of a list, which is joined by halves
    // A reduction in two stages:
    SMALLEST_STAGED = 1 << 12, // elements
    SMALLEST_BLOCK = 512,      // that the first stage finds together
    SHORT_RUN = 32,
    FEWEST_RUNS = 8, // for one result
};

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

// The result keeps the axes.
static sn_term *fold_whole(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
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
    return length == 0 ? identity_of_empty(graph, op, &draft) : length == 1 ? x : sn_term_intern(graph, &draft);
}

// Whether `joined` is a concatenation whose parts are better reduced one by one. Inside a part no load needs a guard.
static bool has_parts(const sn_graph *graph, const sn_term *joined, unsigned axes) {
    return graph->device == SN_CPU && !graph->settings.unfused && joined->kind == SN_T_CONCAT &&
           axes >> joined->params[0] & 1 && sn_count_along(joined, axes) > SN_FEW_TERMS &&
           sn_term_count(joined) / 2 >= SMALLEST_PART && sn_term_count(joined->operands[0]) &&
           sn_term_count(joined->operands[1]);
}

// x is elementwise work on `joined`, which has its shape.
static sn_term *fold_parts(sn_graph *graph, const sn_op *op, sn_term *x, const sn_term *joined, unsigned axes,
                           int depth) {
    if (depth == DEEPEST_PART || !has_parts(graph, joined, axes)) return fold_whole(graph, op, x, axes, 0);
    const int64_t axis = joined->params[0];
    sn_term *results[2];
    for (int64_t i = 0, start = 0; i < 2; start += joined->operands[i++]->shape[axis]) {
        const sn_term *part = joined->operands[i];
        sn_term *slice = sn_term_view(graph, x, SN_VIEW_CROP, SN_INTS(axis, start, part->shape[axis]));
        results[i] = fold_parts(graph, op, slice, sn_term_source(part), axes, depth + 1);
    }
    return sn_term_binary(graph, op, results[0], results[1]);
}

// Short runs that are far apart, as in axis=(0, 2) of [n, m, 10], are slow to collect. So the reduced axes before the
// last kept one go first, across long rows. Returns those axes, or 0 if that does not apply.
static unsigned axes_to_fold_first(const sn_graph *graph, const sn_term *x, unsigned axes) {
    const sn_term *source = sn_term_source(x);
    if (graph->device != SN_CPU || graph->settings.unfused || source->kind != SN_T_LOAD ||
        sn_term_count(x) < SMALLEST_STAGED)
        return 0;
    int kept = -1; // the last such axis
    for (int axis = 0; axis < x->rank; axis++)
        if (!(axes >> axis & 1) && x->shape[axis] > 1) kept = axis;
    if (kept < 0 || kept == x->rank - 1 || sn_load_place(source).geometry.strides[x->rank - 1] != 1) return 0;
    const unsigned outer = axes & ((1U << kept) - 1);
    const int64_t run = sn_count_along(x, axes & ~outer);
    if (run == 1 || run >= SHORT_RUN || sn_count_along(x, outer) < FEWEST_RUNS) return 0;
    const int last_outer = 31 - __builtin_clz(outer);
    return sn_count_along(x, ~0U << last_outer) >= SMALLEST_BLOCK ? outer : 0;
}

sn_term *sn_term_fold(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
    const unsigned first = axes_to_fold_first(graph, x, axes);
    if (first) return sn_term_fold(graph, op, fold_whole(graph, op, x, first, 0), axes, flags);
    const sn_term *source = sn_term_source(x);
    sn_term *result = has_parts(graph, source, axes) ? fold_parts(graph, op, x, source, axes, 0)
                                                     : fold_whole(graph, op, x, axes, flags);
    return flags & SN_KEEP_AXES ? result : sn_term_as_reduced(graph, result, x, axes, flags);
}

// The CPU's spmv reads each stored element once, and adds pairwise as a sum must.
static bool has_own_spmv(const sn_graph *graph, const sn_term *x) {
    return x->kind == SN_T_PACKED && x->layout == SN_PACKED && x->shape[0] > SN_FEW_TERMS && graph->device == SN_CPU &&
           !sn_wants_plain_blas(graph);
}

static sn_term *symmetric_sum(sn_graph *graph, sn_term *matrix, unsigned axes) {
    const sn_term vector = {.rank = 1, .shape = {matrix->shape[0]}, .dtype = matrix->dtype};
    sn_term *ones = sn_term_copy(graph, sn_term_filled(graph, sn_term_real(graph, 1), &vector), vector.dtype);
    sn_term *sums = sn_term_dot(graph, (sn_operand[]){{matrix, NULL}, {ones, NULL}});
    return axes == 3 ? sn_term_fold(graph, sn_op_add, sums, 1, 0) : sums;
}

sn_term *sn_term_reduce(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
    if (sn_is_sparse(x->layout)) {
        if (op->id != SN_OP_ADD) sn_refuse_dense(graph, "only sums and means skip unstored elements");
        return sn_term_as_reduced(graph, sn_term_sparse_sum(graph, x, axes), x, axes, flags);
    }
    if (op->id == SN_OP_ADD && axes && has_own_spmv(graph, x))
        return sn_term_as_reduced(graph, symmetric_sum(graph, x, axes), x, axes, flags);
    if (sn_is_float(x->dtype) || op->id == SN_OP_MAXIMUM || op->id == SN_OP_MINIMUM)
        return sn_term_fold(graph, op, x, axes, flags);
    // Narrow lanes add twice as many at once.
    bool is_small = op->id == SN_OP_ADD && (x->dtype == SN_U8 || x->dtype == SN_BOOL) &&
                    sn_count_along(x, axes) <= INT32_MAX / (x->dtype == SN_U8 ? UINT8_MAX : 1);
    sn_term *total = sn_term_fold(graph, op, sn_term_cast(graph, x, is_small ? SN_I32 : SN_I64), axes, flags);
    return sn_term_cast(graph, total, SN_I64);
}
