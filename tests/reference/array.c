// Arrays, their views, elementwise ops, and the ops that move elements.
#include "reference/array.h"

#include <string.h>

#include "support/tensors.h"

static void set_row_major(array *x, int rank, const int64_t *shape) {
    x->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        x->shape[axis] = shape[axis];
        x->strides[axis] = count_of_shape(rank - axis - 1, shape + axis + 1);
    }
}

array array_new(ref_type type, int rank, const int64_t *shape) {
    array x = {.type = type};
    set_row_major(&x, rank, shape);
    x.at = case_memory((size_t)array_count(&x) * sizeof(estimate));
    return x;
}

int64_t array_count(const array *x) {
    return count_of_shape(x->rank, x->shape);
}

estimate *array_element(const array *x, int64_t position) {
    int64_t offset = 0;
    for (int axis = x->rank - 1; axis > 0; axis--) {
        offset += position % x->shape[axis] * x->strides[axis];
        position /= x->shape[axis];
    }
    return x->at + offset + position * (x->rank ? x->strides[0] : 0);
}

void broadcast_shapes(int *rank, int64_t *shape, int other_rank, const int64_t *other) {
    for (; *rank < other_rank; ++*rank) {
        memmove(shape + 1, shape, (size_t)*rank * sizeof *shape);
        shape[0] = 1;
    }
    for (int back = 1; back <= other_rank; back++)
        if (other[other_rank - back] != 1) shape[*rank - back] = other[other_rank - back];
}

array array_broadcast(array x, int rank, const int64_t *shape) {
    array wide = x;
    wide.rank = rank;
    for (int axis = 0, own = x.rank - rank; axis < rank; axis++, own++) {
        wide.shape[axis] = shape[axis];
        wide.strides[axis] = own >= 0 && x.shape[own] != 1 ? x.strides[own] : 0;
    }
    return wide;
}

void array_store(array x, array value) {
    value = array_broadcast(value, x.rank, x.shape);
    for (int64_t i = 0, count = array_count(&x); i < count; i++) *array_element(&x, i) = *array_element(&value, i);
}

static int64_t from_end(int64_t index, int64_t size) {
    return index < 0 ? index + size : index;
}

static array without_axis(array x, int64_t axis) {
    for (x.rank--; axis < x.rank; axis++) {
        x.shape[axis] = x.shape[axis + 1];
        x.strides[axis] = x.strides[axis + 1];
    }
    return x;
}

static array with_axis(array x, int64_t axis, int64_t size, int64_t stride) {
    for (int later = x.rank++; later > axis; later--) {
        x.shape[later] = x.shape[later - 1];
        x.strides[later] = x.strides[later - 1];
    }
    x.shape[axis] = size;
    x.strides[axis] = stride;
    return x;
}

static array stepped(array x, int64_t axis, int64_t start, int64_t length, int64_t step) {
    if (length > 0) x.at += start * x.strides[axis];
    x.shape[axis] = length;
    x.strides[axis] *= step;
    return x;
}

// One end of a Python slice.
static int64_t slice_end(int64_t end, int64_t size, int64_t step, bool is_start) {
    int64_t low = step < 0 ? -1 : 0, high = size + low;
    if (end == SN_END) return is_start == (step < 0) ? high : low;
    end = from_end(end, size);
    return end < low ? low : end > high ? high : end;
}

static array sliced(array x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
    start = slice_end(start, x.shape[axis], step, true);
    stop = slice_end(stop, x.shape[axis], step, false);
    int64_t length = 0;
    for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step) length++;
    return stepped(x, axis, start, length, step);
}

static array transposed(array x, sn_ints order) {
    array result = x;
    for (int axis = 0; axis < x.rank; axis++) {
        int64_t source = order.count ? from_end(order.at[axis], x.rank) : x.rank - 1 - axis;
        result.shape[axis] = x.shape[source];
        result.strides[axis] = x.strides[source];
    }
    return result;
}

static array swapped(array x, int64_t a, int64_t b) {
    int64_t order[SN_MAX_RANK];
    for (int axis = 0; axis < x.rank; axis++) order[axis] = axis == a ? b : axis == b ? a : axis;
    return transposed(x, (sn_ints){order, x.rank});
}

static array flipped(array x, sn_ints axes) {
    for (int i = 0; i < (axes.count ? axes.count : x.rank); i++)
        x = sliced(x, axes.count ? from_end(axes.at[i], x.rank) : i, SN_END, SN_END, -1);
    return x;
}

static array diagonal(array x, int64_t offset, int64_t a, int64_t b) {
    x = offset < 0 ? sliced(x, a, -offset, SN_END, 1) : sliced(x, b, offset, SN_END, 1);
    array rest = without_axis(without_axis(x, a > b ? a : b), a > b ? b : a);
    return with_axis(rest, rest.rank, x.shape[a] < x.shape[b] ? x.shape[a] : x.shape[b], x.strides[a] + x.strides[b]);
}

static array reshaped(array x, int rank, const int64_t *shape) {
    array copy = array_new(x.type, x.rank, x.shape);
    array_store(copy, x);
    set_row_major(&copy, rank, shape);
    copy.loose_terms = x.loose_terms;
    return copy;
}

static array merged(array x, int64_t first, int64_t last) {
    array outline = x;
    for (int64_t axis = last; axis > first; axis--) {
        outline.shape[first] *= x.shape[axis];
        outline = without_axis(outline, axis);
    }
    return reshaped(x, outline.rank, outline.shape);
}

array array_view(array x, sn_view_kind kind, sn_ints arguments) {
    const int64_t *n = arguments.at;
    int64_t axis = arguments.count ? from_end(n[0], x.rank) : 0;
    switch (kind) {
    case SN_VIEW_SLICE: return sliced(x, axis, n[1], n[2], n[3]);
    case SN_VIEW_SELECT: return without_axis(stepped(x, axis, from_end(n[1], x.shape[axis]), 1, 1), axis);
    case SN_VIEW_CROP: return stepped(x, axis, n[1] == SN_END ? (x.shape[axis] - n[2]) / 2 : n[1], n[2], 1);
    case SN_VIEW_EXPAND: return with_axis(x, from_end(n[0], x.rank + 1), 1, 0);
    case SN_VIEW_TRANSPOSE: return transposed(x, arguments);
    case SN_VIEW_SWAPAXES: return swapped(x, axis, from_end(n[1], x.rank));
    case SN_VIEW_FLIP: return flipped(x, arguments);
    case SN_VIEW_BROADCAST: return array_broadcast(x, arguments.count, n);
    case SN_VIEW_DIAGONAL: return diagonal(x, n[0], from_end(n[1], x.rank), from_end(n[2], x.rank));
    case SN_VIEW_WINDOWS:
        return with_axis(stepped(x, axis, 0, (x.shape[axis] - n[1]) / n[2] + 1, n[2]), x.rank, n[1], x.strides[axis]);
    case SN_VIEW_RESHAPE: return reshaped(x, arguments.count, n);
    default: return merged(x, axis, from_end(n[1], x.rank));
    }
}

array array_map(const sn_op *op, const array *operands) {
    int rank = 0, first_value = op->rule == SN_RULE_SELECT;
    int64_t shape[SN_MAX_RANK], loose_terms = 0;
    ref_type type = operands[first_value].type;
    for (int i = 0; i < op->arity; i++) {
        broadcast_shapes(&rank, shape, operands[i].rank, operands[i].shape);
        if (i > first_value) type = promote(type, operands[i].type);
        loose_terms += operands[i].loose_terms;
    }
    type = operand_type(op, type);
    array result = array_new(op->rule == SN_RULE_TEST ? (ref_type){SN_BOOL, false} : type, rank, shape), wide[3];
    bool adds = op->id == SN_OP_ADD || op->id == SN_OP_SUB;
    if (adds || op->id == SN_OP_MUL || op->id == SN_OP_DIV || op->id == SN_OP_NEG) result.loose_terms = loose_terms;

    for (int i = 0; i < op->arity; i++) {
        wide[i] = array_broadcast(operands[i], rank, shape);
        result.may_skip_zeros |= operands[i].may_skip_zeros;
    }
    for (int64_t position = 0, count = array_count(&result); position < count; position++) {
        estimate x[3] = {0}, *y = &result.at[position];
        for (int i = 0; i < op->arity; i++) x[i] = *array_element(&wide[i], position);
        *y = estimate_op(op, type, x);
        if (result.may_skip_zeros && isnan(y->value)) *y = UNKNOWN;
        if (adds && loose_terms)
            *y = rounded(*y, working_dtype(type), (double)loose_terms, fabsl(x[0].value) + fabsl(x[1].value));
    }
    return result;
}

array array_cast(array x, sn_dtype dtype) {
    array result = array_new((ref_type){dtype, false}, x.rank, x.shape);
    for (int64_t i = 0, count = array_count(&x); i < count; i++)
        result.at[i] = estimate_cast(*array_element(&x, i), x.type.dtype, dtype);
    result.loose_terms = x.loose_terms;
    result.may_skip_zeros = x.may_skip_zeros;
    return result;
}

array array_concatenate(int axis, const array *parts, int count) {
    axis = (int)from_end(axis, parts[0].rank);
    array outline = parts[0];
    for (int i = 1; i < count; i++) {
        outline.type = promote(outline.type, parts[i].type);
        outline.shape[axis] += parts[i].shape[axis];
    }
    array result = array_new(outline.type, outline.rank, outline.shape);
    for (int64_t i = 0, start = 0; i < count; start += parts[i++].shape[axis])
        array_store(stepped(result, axis, start, parts[i].shape[axis], 1), parts[i]);
    // Choosing between a value and itself converts it to the common type.
    return array_map(sn_op_where, (array[]){result, result, result});
}

array array_pad(array x, int axis, int64_t before, int64_t after, array fill) {
    axis = (int)from_end(axis, x.rank);
    array parts[3] = {x, x, x};
    parts[0] = parts[2] = array_broadcast(array_cast(fill, x.type.dtype), x.rank, x.shape);
    parts[0].type = parts[2].type = x.type;
    parts[0].shape[axis] = before;
    parts[2].shape[axis] = after;
    return array_concatenate(axis, parts, 3);
}

array array_index(array like, sn_ints axes) {
    int64_t shape[SN_MAX_RANK];
    for (int axis = 0; axis < like.rank; axis++) shape[axis] = axes.count ? 1 : like.shape[axis];
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = from_end(axes.at[i], like.rank);
        shape[axis] = like.shape[axis];
    }
    array result = array_new((ref_type){SN_I64, false}, like.rank, shape);
    for (int64_t i = 0, count = array_count(&result); i < count; i++) result.at[i].value = i;
    return array_broadcast(result, like.rank, like.shape);
}

// The element of x that each element of a gather picks, or NULL where an index is unknown. *outline gets the shape.
static estimate **picked_places(array x, int first, const array *indices, int count, array *outline) {
    int rank = 0;
    int64_t shape[SN_MAX_RANK];
    array rest = x;
    for (int i = 0; i < count; i++) {
        broadcast_shapes(&rank, shape, indices[i].rank, indices[i].shape);
        rest = without_axis(rest, first);
    }
    int64_t inner = count_of_shape(rest.rank - first, rest.shape + first), picks = count_of_shape(rank, shape);
    for (int axis = 0; axis < rank; axis++) rest = with_axis(rest, first + axis, shape[axis], 0);
    *outline = rest;

    estimate **places = case_memory((size_t)array_count(&rest) * sizeof(estimate *));
    for (int64_t position = 0, total = array_count(&rest); position < total; position++) {
        estimate *place = array_element(&rest, position);
        for (int i = 0; i < count && place; i++) {
            array wide = array_broadcast(indices[i], rank, shape);
            estimate index = *array_element(&wide, position / inner % picks);
            int64_t step = from_end((int64_t)index.value, x.shape[first + i]) * x.strides[first + i];
            place = index.error == 0 ? place + step : NULL;
        }
        places[position] = place;
    }
    return places;
}

array array_gather(array x, int first, const array *indices, int count) {
    array outline;
    estimate **places = picked_places(x, first, indices, count, &outline);
    array result = array_new(x.type, outline.rank, outline.shape);
    for (int64_t i = 0, total = array_count(&result); i < total; i++) result.at[i] = places[i] ? *places[i] : UNKNOWN;
    return result;
}

// The order of a float scatter-add is open, so no partial sum is taken to be smaller than all the terms together.
static void add_at(estimate **places, const array *value) {
    int64_t total = array_count(value);
    sn_dtype dtype = value->type.dtype;
    number size = 0, largest_start = 0;
    for (int64_t i = 0; i < total; i++) {
        const estimate *term = array_element(value, i);
        if (isfinite(term->value)) size += fabsl(term->value);
        if (isfinite(places[i]->value)) largest_start = fmaxl(largest_start, fabsl(places[i]->value));
    }
    for (int64_t i = 0; i < total; i++) {
        estimate sum = estimate_op(sn_op_add, value->type, (estimate[]){*places[i], *array_element(value, i)});
        *places[i] = is_float(dtype) ? rounded(sum, dtype, 1, size + largest_start) : sum;
    }
}

void array_scatter(array x, int first, const array *indices, int count, bool add, array value) {
    array outline;
    estimate **places = picked_places(x, first, indices, count, &outline);
    value = array_broadcast(value, outline.rank, outline.shape);
    int64_t total = array_count(&value);
    for (int64_t i = 0; i < total; i++) {
        if (places[i]) continue;
        for (int64_t j = 0; j < array_count(&x); j++) *array_element(&x, j) = UNKNOWN;
        return;
    }
    if (add) add_at(places, &value);
    for (int64_t i = 0; i < total && !add; i++) *places[i] = *array_element(&value, i);
}
