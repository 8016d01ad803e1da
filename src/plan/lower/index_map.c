// Index arithmetic. It stays affine in the space's coordinates wherever it can, and becomes instructions where not.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plan/lower/lowering.h"

// A bound on the size of x without its shift.
static double reach_of(const sn_space *space, const sn_affine *x) {
    double reach = fabs((double)x->constant);
    for (int d = 0; d < space->rank; d++) reach += fabs((double)x->steps[d]) * (double)space->dims[d].size;
    return reach;
}

void sn_affine_add(sn_lowering *l, sn_affine *sum, const sn_affine *x, int64_t factor) {
    if (factor == 0) return;
    // Positions in padding have addresses too, though nothing is read there. As bytes, they must still fit 64 bits.
    if (reach_of(l->space, sum) + fabs((double)factor) * reach_of(l->space, x) > 0x1p59)
        sn_refuse(l->graph, SN_ERR_LIMIT, "padding reaches more than 2^59 elements from its operand's memory");
    sum->constant += factor * x->constant;
    for (int d = 0; d < l->space->rank; d++) sum->steps[d] += factor * x->steps[d];
    if (x->shift == SN_NONE) return;
    int shift = (int)x->shift;
    if (factor != 1) shift = sn_emit_op(l, sn_op_mul, shift, sn_emit_size(l, l->index_type, factor));
    sum->shift = sum->shift == SN_NONE ? shift : sn_emit_op(l, sn_op_add, (int)sum->shift, shift);
}

// The least and greatest values of x without its shift.
static void find_range(const sn_space *space, const sn_affine *x, int64_t *least, int64_t *greatest) {
    *least = *greatest = x->constant;
    for (int d = 0; d < space->rank; d++)
        *(x->steps[d] < 0 ? least : greatest) += x->steps[d] * (space->dims[d].size - 1);
}

bool sn_affine_within(const sn_lowering *l, const sn_affine *x, int64_t size) {
    int64_t least, greatest;
    find_range(l->space, x, &least, &greatest);
    return x->shift == SN_NONE && least >= 0 && greatest < size;
}

sn_access sn_affine_access(const sn_affine *x) {
    sn_access access = {.buffer = SN_NONE, .align = 1, .offset = x->constant, .shift = (int)x->shift, .guard = SN_NONE};
    memcpy(access.strides, x->steps, sizeof access.strides);
    return access;
}

int sn_affine_value(sn_lowering *l, const sn_affine *x) {
    if (!sn_moving_dims(x->steps) && !x->constant && x->shift != SN_NONE) return (int)x->shift;
    sn_access access = sn_affine_access(x);
    access.shift = SN_NONE;
    int value = sn_moving_dims(x->steps)
                    ? sn_emit(l, sn_instr_of(SN_I_INDEX, l->index_type, SN_NONE, SN_NONE, SN_NONE), &access)
                    : sn_emit_size(l, l->index_type, x->constant);
    return x->shift == SN_NONE ? value : sn_emit_op(l, sn_op_add, value, (int)x->shift);
}

int sn_affine_compare(sn_lowering *l, const sn_affine *x, int64_t bound, bool below) {
    int64_t least, greatest;
    find_range(l->space, x, &least, &greatest);
    if (x->shift == SN_NONE && greatest < bound) return below ? SN_ALWAYS : SN_NEVER;
    if (x->shift == SN_NONE && least >= bound) return below ? SN_NEVER : SN_ALWAYS;

    sn_note_edge(l, x, least, greatest, bound);

    // With the constant moved across, all the comparisons along one axis share an index.
    sn_affine varying = *x;
    varying.constant = 0;
    int value = sn_affine_value(l, &varying);
    int limit = sn_emit_size(l, l->index_type, bound - x->constant);
    return below ? sn_emit_op(l, sn_op_lt, value, limit) : sn_emit_op(l, sn_op_le, limit, value);
}

int sn_both(sn_lowering *l, int a, int b) {
    if (a == SN_NEVER || b == SN_NEVER) return SN_NEVER;
    return a == SN_ALWAYS ? b : b == SN_ALWAYS ? a : sn_emit_op(l, sn_op_bit_and, a, b);
}

// Splits a dimension of x so that its slower part steps by a multiple of the divisor, if there is such a dimension.
static void split_for(sn_lowering *l, const sn_affine *x, int64_t divisor) {
    sn_space *space = l->space;
    for (int d = 0; !space->fixed && space->rank < SN_MAX_DIMS && d < space->rank; d++) {
        struct sn_dimension *outer = &space->dims[d];
        if (x->steps[d] % divisor == 0) continue;
        int64_t period = divisor / sn_gcd(x->steps[d], divisor);
        if (outer->size <= period || outer->size % period) continue;
        space->reduced |= (space->reduced >> d & 1) << space->rank;
        space->dims[space->rank++] = (struct sn_dimension){outer->axis, period, outer->weight};
        outer->size /= period;
        outer->weight *= period;
        l->again = true;
        sn_lowering_stop(l, SN_LOWERED);
    }
}

// Moves what is plainly a multiple of the divisor from *x to the quotient. Returns whether *x is then the remainder.
static bool divide_affinely(const sn_lowering *l, sn_affine *x, int64_t divisor, sn_affine *quotient) {
    *quotient = divisor == 1 ? *x : SN_AFFINE(0);
    if (divisor == 1) *x = SN_AFFINE(0);
    for (int d = 0; d < l->space->rank; d++) {
        if (x->steps[d] % divisor) continue;
        quotient->steps[d] += x->steps[d] / divisor;
        x->steps[d] = 0;
    }
    int64_t least, greatest;
    find_range(l->space, x, &least, &greatest);
    int64_t whole = least / divisor - (least % divisor < 0);
    quotient->constant += whole;
    x->constant -= whole * divisor;
    return sn_affine_within(l, x, divisor);
}

// Leaves the remainder in *x. Both `divisor` and the quotient that it returns are values.
static int emit_division(sn_lowering *l, sn_affine *x, int divisor) {
    int value = sn_affine_value(l, x);
    int quotient = sn_emit_op(l, sn_op_floordiv, value, divisor);
    *x = SN_AFFINE(0);
    x->shift = sn_emit_op(l, sn_op_sub, value, sn_emit_op(l, sn_op_mul, quotient, divisor));
    return quotient;
}

sn_affine sn_affine_divide(sn_lowering *l, sn_affine *x, int64_t divisor) {
    enum { LARGEST_LITERAL = 64 };
    sn_affine quotient;
    if (divide_affinely(l, x, divisor, &quotient)) return quotient;
    sn_note_period(l, x, divisor);
    quotient.shift = emit_division(l, x,
                                   divisor <= LARGEST_LITERAL ? sn_emit_literal(l, l->index_type, (double)divisor)
                                                              : sn_emit_size(l, l->index_type, divisor));
    return quotient;
}

// The same for the size of an axis. It may split a dimension, and so start the attempt again.
static sn_affine divide_by_size(sn_lowering *l, sn_affine *x, int64_t size) {
    sn_affine quotient;
    if (divide_affinely(l, x, size, &quotient)) return quotient;
    if (x->shift == SN_NONE) split_for(l, x, size);
    quotient.shift = emit_division(l, x, sn_emit_size(l, l->index_type, size));
    return quotient;
}

sn_affine sn_space_coordinate(const sn_space *space, int axis) {
    sn_affine coordinate = SN_AFFINE(axis == SN_NONE ? 0 : space->axis_starts[axis]);
    for (int d = 0; d < space->rank; d++)
        if (space->dims[d].axis == axis) coordinate.steps[d] = space->dims[d].weight;
    return coordinate;
}

void sn_space_add_axis(sn_space *space, int64_t size) {
    space->dims[space->rank++] = (struct sn_dimension){space->axis_count, size, 1};
    space->axis_sizes[space->axis_count++] = size;
}

const sn_point *sn_point_intern(sn_lowering *l, const sn_point *point, const sn_term *term) {
    sn_point plain = *point;
    bool shifted = false;
    for (int axis = 0; axis < term->rank; axis++) {
        if (term->shape[axis] == 1) plain.at[axis] = SN_AFFINE(0);
        shifted |= plain.at[axis].shift != SN_NONE;
    }
    plain.has_position = plain.has_position && shifted;
    if (!plain.has_position) plain.position = SN_AFFINE(0);

    sn_entry *entry =
        sn_table_entry(&l->points, l->arena, &plain, offsetof(sn_point, at) + (size_t)term->rank * sizeof(sn_affine));
    if (!entry->pointer) entry->pointer = SN_COPY(l->arena, sn_point, &plain, 1);
    return entry->pointer;
}

// The row-major position among axes `first` to `end` - 1.
static sn_affine join_axes(sn_lowering *l, const sn_point *point, const int64_t *shape, int first, int end) {
    sn_affine position = SN_AFFINE(0);
    int64_t step = 1;
    for (int axis = end; axis-- > first; step *= shape[axis]) sn_affine_add(l, &position, &point->at[axis], step);
    return position;
}

sn_affine sn_point_position(sn_lowering *l, const sn_point *point, const sn_term *term) {
    return point->has_position ? point->position : join_axes(l, point, term->shape, 0, term->rank);
}

// Sets the indices along a set of axes from their row-major position.
static void split_position(sn_lowering *l, sn_affine position, sn_point *point, const int64_t *shape, uint32_t axes) {
    for (int axis = SN_MAX_RANK; axis-- > 0;) {
        if (!(axes >> axis & 1)) continue;
        point->at[axis] = position;
        axes &= ~(1U << axis);
        if (axes) position = divide_by_size(l, &point->at[axis], shape[axis]);
    }
}

const sn_point *sn_point_broadcast(sn_lowering *l, const sn_point *point, const sn_term *term, int end,
                                   const sn_term *operand) {
    bool whole = end == term->rank && sn_term_count(operand) == sn_term_count(term);
    if (whole && operand->rank == term->rank) return point;
    sn_point inner = {.guard = point->guard, .has_position = whole && point->has_position, .position = point->position};
    for (int axis = 0; axis < operand->rank; axis++) inner.at[axis] = point->at[end - operand->rank + axis];
    return sn_point_intern(l, &inner, operand);
}

const sn_point *sn_point_through_view(sn_lowering *l, const sn_point *point, const sn_term *view) {
    sn_point inner = {.guard = point->guard};
    const int64_t *row = view->params;
    for (int axis = 0; axis < view->operands[0]->rank; axis++, row += 1 + view->rank) {
        inner.at[axis] = SN_AFFINE(row[0]);
        for (int outer = 0; outer < view->rank; outer++)
            sn_affine_add(l, &inner.at[axis], &point->at[outer], row[1 + outer]);
    }
    return sn_point_intern(l, &inner, view->operands[0]);
}

const sn_point *sn_point_through_reshape(sn_lowering *l, const sn_point *point, const sn_term *reshape) {
    const sn_term *x = reshape->operands[0];
    sn_point inner = {.guard = point->guard, .has_position = true, .position = sn_point_position(l, point, reshape)};
    if (point->has_position && point->position.shift == SN_NONE) {
        uint32_t axes = 0;
        for (int axis = 0; axis < x->rank; axis++) axes |= (uint32_t)(x->shape[axis] > 1) << axis;
        split_position(l, point->position, &inner, x->shape, axes);
        return sn_point_intern(l, &inner, x);
    }
    // Axes are taken in the smallest groups that have as many elements on both sides.
    int outer = 0;
    for (int axis = 0; axis < x->rank;) {
        int first = outer;
        uint32_t axes = 0;
        int64_t have = 1;
        int64_t want = 1;
        do {
            axes |= (uint32_t)(x->shape[axis] > 1) << axis;
            want *= x->shape[axis++];
            while (have < want) have *= reshape->shape[outer++];
        } while (have != want);
        split_position(l, join_axes(l, point, reshape->shape, first, outer), &inner, x->shape, axes);
    }
    return sn_point_intern(l, &inner, x);
}

static bool comes_after(const struct sn_dimension *a, const struct sn_dimension *b) {
    return a->axis != b->axis ? a->axis > b->axis : a->weight < b->weight;
}

// The row-major position among a set of dimensions, and in *count how many there are.
static sn_affine position_among(const sn_space *space, uint32_t dims, int64_t *count) {
    sn_affine position = SN_AFFINE(0);
    *count = 1;
    for (int d = 0; d < space->rank; d++) {
        if (!(dims >> d & 1)) continue;
        *count *= space->dims[d].size;
        position.steps[d] = 1;
        for (int e = 0; e < space->rank; e++)
            if (dims >> e & 1 && comes_after(&space->dims[e], &space->dims[d]))
                position.steps[d] *= space->dims[e].size;
    }
    return position;
}

// A reduction fits if the dimensions that its result does not vary along are the reduced ones, and are as many as it
// reduces: then each row computes it once. The first reduction chooses them, or adds them if there are none.
const sn_point *sn_point_into_reduce(sn_lowering *l, const sn_point *point, const sn_term *reduce) {
    sn_space *space = l->space;
    const sn_term *x = reduce->operands[0];
    uint32_t axes = (uint32_t)reduce->params[0];
    uint32_t idle = (1U << space->rank) - 1;
    for (int axis = 0; axis < reduce->rank; axis++) {
        if (point->at[axis].shift != SN_NONE) return NULL;
        idle &= ~sn_moving_dims(point->at[axis].steps);
    }
    if (space->fixed || point->guard != SN_NONE || (space->reduced && idle != space->reduced)) return NULL;
    if (!idle) {
        if (space->rank + __builtin_popcount(axes) > SN_MAX_DIMS) return NULL;
        for (int axis = 0; axis < x->rank; axis++) {
            if (!(axes >> axis & 1)) continue;
            idle |= 1U << space->rank;
            sn_space_add_axis(space, x->shape[axis]);
        }
    }

    int64_t length;
    sn_affine position = position_among(space, idle, &length);
    if (length != sn_reduced_count(reduce)) return NULL;
    space->reduced = idle;
    sn_point inner = *point;
    inner.has_position = sn_term_count(reduce) == 1;
    inner.position = position;
    split_position(l, position, &inner, x->shape, axes);
    return sn_point_intern(l, &inner, x);
}

const sn_point *sn_point_of_element(sn_lowering *l, const sn_point *point, const sn_term *reduce, int64_t which) {
    const sn_term *x = reduce->operands[0];
    sn_point inner = *point;
    inner.has_position = false;
    split_position(l, SN_AFFINE(which), &inner, x->shape, (uint32_t)reduce->params[0]);
    return sn_point_intern(l, &inner, x);
}
