// Terms that move, pick or make up elements by their position.
#include <inttypes.h>
#include <string.h>

#include "plan/graph/terms.h"

static sn_term *finish(sn_graph *graph, sn_term *draft, sn_term **operands, int operand_count, sn_ints params) {
    draft->operands = operands;
    draft->operand_count = operand_count;
    draft->params = params.at;
    draft->param_count = params.count;
    return sn_term_intern(graph, draft);
}

sn_term *sn_term_pad(sn_graph *graph, sn_term *x, sn_term *fill, int64_t axis, int64_t before, int64_t after) {
    axis = sn_checked_axis(graph, axis, x);
    if (before < 0 || after < 0)
        sn_refuse(graph, SN_ERR_ARGUMENT, "the widths %" PRId64 " and %" PRId64 " must not be negative", before, after);
    if (before > SN_MAX_ELEMENTS || after > SN_MAX_ELEMENTS) sn_refuse(graph, SN_ERR_LIMIT, "a width is over 2^56");
    if (fill && sn_term_count(fill) != 1)
        sn_refuse(graph, SN_ERR_SHAPE, "the fill is %s, and must be a single value", SN_SHAPE_OF(fill));
    if (before + after == 0) return x;

    if (fill) fill = sn_term_reshape(graph, fill, 0, fill->shape);
    if (fill && sn_is_half(sn_term_stored_type(x))) fill = sn_term_cast(graph, fill, x->dtype);
    sn_term draft = sn_draft_like(SN_T_PAD, x);
    draft.shape[axis] += before + after;
    return finish(graph, &draft, (sn_term *[]){x, fill}, fill ? 2 : 1, SN_INTS(axis, before));
}

// Some parts of a list, joined in f64 because another part is f64. An integer among them must not pass through f32.
static sn_term *joined_in_f64(sn_graph *graph, sn_term *x) {
    if (x->kind != SN_T_CONCAT || !x->params[1] || !sn_is_float(x->dtype) || x->dtype == SN_F64) return x;
    sn_term *terms[] = {joined_in_f64(graph, x->operands[0]), joined_in_f64(graph, x->operands[1])};
    sn_term draft = sn_draft_like(SN_T_CONCAT, x);
    draft.dtype = draft.operand_type = SN_F64;
    return finish(graph, &draft, terms, 2, (sn_ints){x->params, 2});
}

sn_term *sn_term_concat(sn_graph *graph, const sn_operand *parts, int count, int64_t axis, bool of_longer_list) {
    sn_term *x = parts[0].term;
    axis = sn_checked_axis(graph, axis, x);
    if (count == 1) return x;
    sn_term *terms[] = {x, parts[1].term};
    const sn_term *y = terms[1];
    bool fits = x->rank == y->rank;
    for (int other = 0; fits && other < x->rank; other++) fits = other == axis || x->shape[other] == y->shape[other];
    if (!fits)
        sn_refuse(graph, SN_ERR_SHAPE, "%s is %s but %s is %s: they may differ only along axis %" PRId64,
                  parts[0].name ? parts[0].name : "one part", SN_SHAPE_OF(x),
                  parts[1].name ? parts[1].name : "the next", SN_SHAPE_OF(y), axis);

    sn_term draft = sn_draft_like(SN_T_CONCAT, x);
    sn_draft_promote(&draft, terms, 2);
    draft.rounded = x->rounded && y->rounded && x->dtype == y->dtype;
    draft.shape[axis] += y->shape[axis];
    for (int i = 0; i < 2 && draft.dtype == SN_F64; i++) terms[i] = joined_in_f64(graph, terms[i]);
    return finish(graph, &draft, terms, 2, SN_INTS(axis, of_longer_list));
}

sn_term *sn_term_unwindow(sn_graph *graph, sn_term *x, int axis, int64_t size, int64_t step, int64_t length) {
    int last = x->rank - 1;
    if (size < 1 || step < 1 || size > SN_MAX_ELEMENTS || step > SN_MAX_ELEMENTS)
        sn_refuse(graph, SN_ERR_ARGUMENT,
                  "a window's size and step must be from 1 to 2^56, not %" PRId64 " and %" PRId64, size, step);
    if (axis == last || (x->shape[last] != size && x->shape[last] != 1))
        sn_refuse(graph, SN_ERR_SHAPE, "%s does not end in an axis for windows of %" PRId64, SN_SHAPE_OF(x), size);
    if (x->shape[axis] > (length + step - 1) / step)
        sn_refuse(graph, SN_ERR_SHAPE,
                  "%" PRId64 " windows at steps of %" PRId64 " do not start inside %" PRId64 " elements",
                  x->shape[axis], step, length);
    sn_term draft = sn_draft_like(SN_T_UNWINDOW, x);
    draft.shape[axis] = length;
    draft.shape[last] = (size + step - 1) / step;
    graph->wide |= size + step > INT32_MAX / 4;
    return finish(graph, &draft, &x, 1, SN_INTS(axis, size, step));
}

static sn_term *bounded(sn_graph *graph, const sn_operand *index, int64_t size) {
    sn_term *x = index->term;
    if (sn_is_float(x->dtype) || x->dtype == SN_BOOL)
        sn_refuse(graph, SN_ERR_DTYPE, "%s is %s, but indices must be integers", index->name ? index->name : "an index",
                  x->weak ? "a float" : sn_dtype_name(x->dtype));
    sn_term draft = sn_draft_like(SN_T_BOUND, x);
    draft.dtype = draft.operand_type = x->dtype == SN_I64 || size > INT32_MAX ? SN_I64 : SN_I32;
    return finish(graph, &draft, &x, 1, SN_INTS(size));
}

sn_term *sn_term_gather(sn_graph *graph, const sn_operand *operands, sn_ints axes, bool in_front) {
    sn_term *terms[SN_MAX_OPERANDS] = {operands[0].term};
    const sn_term *x = terms[0];
    unsigned indexed = sn_checked_axes(graph, axes, x);
    int64_t params[2 + SN_MAX_RANK];
    sn_term picks = {0}; // the shape that the indices broadcast to
    bool from_empty = false;
    for (int i = 0; i < axes.count; i++) {
        const sn_term *index = operands[1 + i].term;
        sn_term before = picks;
        if (!sn_broadcast_shape(&picks.rank, picks.shape, index->rank, index->shape))
            sn_refuse(graph, SN_ERR_SHAPE, "indices of %s and %s do not broadcast", SN_SHAPE_OF(&before),
                      SN_SHAPE_OF(index));
        params[2 + i] = sn_checked_axis(graph, axes.at[i], x);
        terms[1 + i] = bounded(graph, &operands[1 + i], x->shape[params[2 + i]]);
        from_empty |= x->shape[params[2 + i]] == 0;
    }
    if (x->rank - axes.count + picks.rank > SN_MAX_RANK)
        sn_refuse(graph, SN_ERR_LIMIT, "the result would have more than %d axes", SN_MAX_RANK);

    int start = in_front ? 0 : __builtin_ctz(indexed);
    sn_term draft = sn_draft_like(SN_T_GATHER, x);
    draft.rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        for (int i = 0; axis == start && i < picks.rank; i++) draft.shape[draft.rank++] = picks.shape[i];
        if (!(indexed >> axis & 1)) draft.shape[draft.rank++] = x->shape[axis];
    }
    params[0] = start;
    params[1] = picks.rank;
    sn_term *gather = finish(graph, &draft, terms, 1 + axes.count, (sn_ints){params, 2 + axes.count});
    if (from_empty && sn_term_count(gather))
        sn_refuse(graph, SN_ERR_INDEX, "every index is out of range, for the operand is %s", SN_SHAPE_OF(x));
    return gather;
}

sn_term *sn_term_pick(sn_graph *graph, sn_term *x, sn_term *const *indices, int count) {
    sn_term *terms[SN_MAX_OPERANDS] = {x};
    int64_t params[2 + SN_MAX_RANK] = {0, indices[0]->rank};
    sn_term draft = sn_draft_like(SN_T_GATHER, x);
    draft.rank = indices[0]->rank;
    memcpy(draft.shape, indices[0]->shape, sizeof draft.shape);
    for (int axis = count; axis < x->rank; axis++) draft.shape[draft.rank++] = x->shape[axis];
    for (int i = 0; i < count; i++) {
        terms[1 + i] = indices[i];
        params[2 + i] = i;
    }
    return finish(graph, &draft, terms, 1 + count, (sn_ints){params, 2 + count});
}

sn_term *sn_term_index(sn_graph *graph, const sn_term *like, unsigned axes) {
    int64_t steps[SN_MAX_RANK] = {0};
    int64_t step = 1;
    sn_term draft = {.kind = SN_T_INDEX, .rank = like->rank, .dtype = SN_I64};
    for (int axis = like->rank; axis-- > 0;) {
        draft.shape[axis] = like->shape[axis];
        if (!(axes >> axis & 1)) continue;
        steps[axis] = step;
        step *= like->shape[axis];
    }
    return finish(graph, &draft, NULL, 0, (sn_ints){steps, like->rank});
}

sn_term *sn_term_random(sn_graph *graph, const sn_term *like, sn_term *seed, sn_term *offset, bool normal) {
    sn_term *numbers[] = {seed, offset};
    for (int i = 0; i < 2; i++)
        if (numbers[i]->kind != SN_T_NUMBER || numbers[i]->dtype != SN_I64)
            sn_refuse(graph, SN_ERR_DTYPE, "the %s must be an integer number", i ? "offset" : "seed");
    sn_term draft = {.kind = SN_T_RANDOM, .rank = like->rank, .dtype = SN_F64, .weak = true};
    memcpy(draft.shape, like->shape, sizeof draft.shape);
    return finish(graph, &draft, numbers, 2, SN_INTS(normal));
}
