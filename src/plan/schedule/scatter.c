// Scatters. The engine takes positions and values, each from where it lies if it can and else from a kernel.
#include <stdlib.h>

#include "plan/schedule/scheduler.h"

// The positions along the indexed axes, counted in steps of position_stride from the lowest address.
static sn_term *position_term(sn_graph *graph, const sn_term *gather, const sn_geometry *target, sn_scatter *scatter) {
    int count = gather->operand_count - 1;
    const int64_t *axes = gather->params + 2;
    for (int i = 0; i < count; i++)
        scatter->position_stride = sn_gcd(scatter->position_stride, target->strides[axes[i]]);
    if (!scatter->position_stride) scatter->position_stride = 1;

    sn_term *sum = NULL;
    int64_t lowest = 0;
    scatter->position_limit = 1;
    for (int i = 0; i < count; i++) {
        int64_t step = target->strides[axes[i]] / scatter->position_stride;
        int64_t reach = step * (target->shape[axes[i]] - 1);
        scatter->position_limit += llabs(reach);
        if (reach < 0) lowest += reach;
        sn_term *part = sn_term_cast(graph, gather->operands[1 + i], SN_I64);
        if (step != 1) part = sn_term_binary(graph, sn_op_mul, part, sn_term_size(graph, step));
        sum = sum ? sn_term_binary(graph, sn_op_add, sum, part) : part;
    }
    scatter->destination.offset = target->offset + lowest * scatter->position_stride;
    if (lowest) sum = sn_term_binary(graph, sn_op_sub, sum, sn_term_size(graph, lowest));
    return sn_term_copy(graph, sum, SN_I64);
}

// An engine checks its positions as it goes, so one contiguous index can serve as it is.
static bool find_index(const sn_graph *graph, const sn_term *gather, const sn_place *target, sn_scatter *scatter) {
    const sn_term *bound = gather->operands[1];
    sn_place place;
    if (gather->operand_count > 2 || target->geometry.strides[gather->params[2]] <= 0 || bound->kind != SN_T_BOUND ||
        !sn_term_place(bound->operands[0], &place))
        return false;
    int64_t count = sn_term_count(bound);
    if (place.dtype == SN_U8 || sn_places_overlap(graph, &place, target) ||
        !sn_geometry_reshape(&place.geometry, 1, &count) || place.geometry.strides[0] != 1)
        return false;
    scatter->positions = place.buffer;
    scatter->position_dtype = place.dtype;
    scatter->position_offset = place.geometry.offset;
    return true;
}

static bool find_positions(sn_scheduler *s, const sn_term *gather, const sn_place *target, sn_scatter *scatter) {
    sn_term *positions = position_term(s->graph, gather, &target->geometry, scatter);
    if (find_index(s->graph, gather, target, scatter)) return true;
    if (!positions->home) {
        sn_want_stored(s, positions);
        return false;
    }
    scatter->positions = positions->home->buffer;
    scatter->position_dtype = SN_I64;
    return true;
}

// Joins the inner dimensions that both the destination and the values step through evenly.
static void collapse(sn_scatter *scatter) {
    int64_t *to = scatter->destination.strides;
    int64_t *from = scatter->values.strides;
    int rank = 0;
    for (int d = 0; d < scatter->rank; d++) {
        int64_t size = scatter->sizes[d];
        bool joins = rank > 0 && to[rank - 1] == to[d] * size && from[rank - 1] == from[d] * size;
        if (!joins) rank++;
        scatter->sizes[rank - 1] = joins ? scatter->sizes[rank - 1] * size : size;
        to[rank - 1] = to[d];
        from[rank - 1] = from[d];
    }
    scatter->rank = rank;
}

// Describes the values, if their place steps evenly from one position to the next.
static bool describe_values(const sn_graph *graph, const sn_term *gather, sn_place place, sn_scatter *scatter) {
    sn_geometry *g = &place.geometry;
    int start = (int)gather->params[0];
    sn_geometry_view(g, SN_VIEW_BROADCAST, (sn_ints){gather->shape, gather->rank});
    sn_geometry picks = {.rank = (int)gather->params[1]};
    scatter->rank = 0;
    for (int axis = 0; axis < g->rank; axis++) {
        if (axis >= start && axis < start + picks.rank) {
            picks.shape[axis - start] = g->shape[axis];
            picks.strides[axis - start] = g->strides[axis];
        } else if (g->shape[axis] > 1) {
            scatter->values.strides[scatter->rank] = g->strides[axis];
            scatter->sizes[scatter->rank++] = g->shape[axis];
        }
    }
    scatter->count = sn_shape_count(picks.rank, picks.shape);
    if (!sn_geometry_reshape(&picks, 1, &scatter->count)) return false;
    scatter->value_stride = picks.strides[0];
    scatter->value_dtype = place.dtype;
    scatter->values.buffer = place.buffer;
    scatter->values.offset = g->offset;
    scatter->values.align = sn_graph_align(graph, place.buffer, g->offset, place.dtype);
    return true;
}

// Values are read where they are if they can be; else from a copy of their own size; else from one of the full size.
static bool find_values(sn_scheduler *s, const sn_statement *statement, const sn_place *target, sn_scatter *scatter) {
    sn_graph *graph = s->graph;
    const sn_term *gather = statement->scatter;
    sn_term *value = statement->value;
    // A GPU widens halves as it adds them.
    bool widens = graph->device != SN_CPU && value->kind == SN_T_CAST && sn_is_half(target->dtype) &&
                  value->dtype == SN_F32 && value->operands[0]->kind == SN_T_LOAD &&
                  value->operands[0]->dtype == target->dtype;
    const sn_term *given = widens ? value->operands[0] : value;
    sn_place place;
    if (sn_term_place(given, &place) && place.dtype == given->dtype && !sn_places_overlap(graph, &place, target) &&
        describe_values(graph, gather, place, scatter))
        return true;

    sn_dtype dtype = value->dtype;
    sn_scatter trial = *scatter;
    if (!describe_values(graph, gather, (sn_place){0, dtype, sn_geometry_contiguous(value->rank, value->shape)},
                         &trial))
        value = sn_term_view(graph, value, SN_VIEW_BROADCAST, (sn_ints){gather->shape, gather->rank});
    sn_term *copy = sn_term_copy(graph, value, dtype);
    if (copy->home) return describe_values(graph, gather, *copy->home, scatter);
    sn_want_stored(s, copy);
    return false;
}

bool sn_try_scatter(sn_scheduler *s, const sn_statement *statement) {
    sn_graph *graph = s->graph;
    const sn_term *gather = statement->scatter;
    sn_place target = sn_load_place(statement->destination);
    const sn_access plain = {.shift = SN_NONE, .guard = SN_NONE};
    sn_scatter scatter = {.add = statement->adds, .dtype = target.dtype, .destination = plain, .values = plain};

    bool has_values = find_values(s, statement, &target, &scatter);
    if (!find_positions(s, gather, &target, &scatter) || !has_values) return false;

    uint32_t indexed = 0;
    for (int i = 2; i < gather->param_count; i++) indexed |= 1U << gather->params[i];
    for (int axis = 0, d = 0; axis < target.geometry.rank; axis++)
        if (!(indexed >> axis & 1) && target.geometry.shape[axis] > 1)
            scatter.destination.strides[d++] = target.geometry.strides[axis];
    scatter.destination.buffer = target.buffer;
    scatter.destination.align = sn_graph_align(graph, target.buffer, scatter.destination.offset, target.dtype);
    collapse(&scatter);
    sn_begin_step(s, SN_STEP_SCATTER, "a scatter needs all its positions first")->step.scatter = scatter;
    return true;
}
