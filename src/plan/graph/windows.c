// Which reductions are unrolled: written out term by term, so that an engine sees elementwise work on several loads.
#include <stdlib.h>

#include "plan/graph/terms.h"

enum {
    LARGEST_WINDOW = 49, // the loads of a larger one would fill a kernel
    DEEPEST = 32,
};

// The operand that says most about how a term's elements lie, or NULL.
static const sn_term *leading_operand(const sn_term *term) {
    if (term->kind != SN_T_MAP && term->kind != SN_T_CAST && term->kind != SN_T_LET) return NULL;
    for (int i = 0; i < term->operand_count; i++)
        if (term->operands[i]->rank == term->rank && sn_term_count(term->operands[i]) == sn_term_count(term))
            return term->operands[i];
    return NULL;
}

const sn_term *sn_term_source(const sn_term *x) {
    for (int depth = 0; depth < DEEPEST && leading_operand(x); depth++) x = leading_operand(x);
    return x;
}

// Windows overlap or interleave: the next one starts inside this one's span, and no sooner than its second element.
static bool are_windows(const sn_geometry *geometry, unsigned axes) {
    int64_t span = 1;
    int64_t nearest = INT64_MAX;
    for (int axis = 0; axis < geometry->rank; axis++) {
        int64_t stride = llabs(geometry->strides[axis]);
        if (!(axes >> axis & 1) || !stride) continue;
        span += stride * (geometry->shape[axis] - 1);
        if (stride < nearest) nearest = stride;
    }
    for (int axis = 0; axis < geometry->rank; axis++) {
        int64_t stride = llabs(geometry->strides[axis]);
        if (!(axes >> axis & 1) && geometry->shape[axis] > 1 && stride >= nearest && stride < span) return true;
    }
    return false;
}

static bool reduces_windows(const sn_term *x, unsigned axes) {
    if (x->kind != SN_T_LOAD && x->kind != SN_T_VIEW) return x->kind == SN_T_UNWINDOW;

    sn_place place;
    if (!sn_term_place(x, &place)) {
        sn_geometry whole = sn_geometry_contiguous(x->operands[0]->rank, x->operands[0]->shape);
        place.geometry = sn_geometry_through(&whole, x);
    }
    return are_windows(&place.geometry, axes);
}

// Only a reduction's sweeps keep costly values for the work after it, as softmax needs. The reductions that those
// values come from then join the same sweeps.
void sn_mark_sweeps(const sn_graph *graph) {
    for (int i = graph->terms.count; i-- > 0;) {
        sn_term *term = graph->terms.at[i];
        if (!term->uses) continue;
        if (term->kind == SN_T_REDUCE) {
            const sn_term *x = term->operands[0];
            term->swept |=
                x->kind == SN_T_MAP && x->uses > 1 && sn_worth_storing(graph, x->op->cost / 2, sn_term_count(x));
        }
        for (int o = 0; term->swept && o < term->operand_count; o++) {
            sn_term *operand = term->operands[o];
            operand->swept |= operand->kind == SN_T_REDUCE ? sn_term_count(operand->operands[0]) == sn_term_count(term)
                                                           : leading_operand(operand) != NULL;
        }
    }
}

// A GPU would compile a kernel for each length, which suits only windows: other lengths change with the data.
sn_unrolling sn_choose_unrolling(const sn_graph *graph, const sn_term *reduce) {
    int64_t length = sn_reduced_count(reduce);
    if (length > LARGEST_WINDOW) return SN_ROLLED;
    const sn_term *x = reduce->operands[0];
    unsigned axes = (unsigned)reduce->params[0];
    if (reduces_windows(sn_term_source(x), axes)) return SN_UNROLLED_WINDOW;
    return graph->device == SN_CPU && length <= SN_FEW_TERMS && !reduce->swept ? SN_UNROLLED_FEW : SN_ROLLED;
}
