// Variances and the positions of extremes. Each is a chain of two reductions, which reads its operand twice unless a
// row stays in registers or in the cache. So long ones in memory are written in another way, with one pass.
#include <stdlib.h>

#include "plan/graph/terms.h"

// Measured on an H100 and on Zen 4.
enum {
    GPU_HELD = 1 << 22,  // elements of a row that the registers hold
    GPU_LARGE = 1 << 23, // elements whose second pass costs more than two launches
    CPU_LARGE = 1 << 13, // the same
    LONG_COLUMN = 1 << 9,
};

// Whether the elements that are closest together in memory go into the same result.
static bool runs_along(const sn_geometry *geometry, unsigned axes) {
    int nearest = 0;
    for (int axis = 1; axis < geometry->rank; axis++)
        if (geometry->shape[nearest] == 1 ||
            (geometry->shape[axis] > 1 && llabs(geometry->strides[axis]) < llabs(geometry->strides[nearest])))
            nearest = axis;
    return axes >> nearest & 1;
}

// Whether x is in memory, and a chain would have to fetch it again. The CPU searches a row in one pass itself.
static bool is_read_twice(const sn_graph *graph, const sn_term *x, unsigned axes) {
    bool on_cpu = graph->device == SN_CPU;
    if (x->kind != SN_T_LOAD || graph->settings.unfused || sn_term_count(x) < (on_cpu ? CPU_LARGE : GPU_LARGE))
        return false;
    sn_place place = sn_load_place(x);
    int64_t length = sn_count_along(x, axes);
    return runs_along(&place.geometry, axes) ? !on_cpu && length > GPU_HELD : length >= LONG_COLUMN;
}

static sn_term *chosen(sn_graph *graph, sn_term *condition, sn_term *yes, sn_term *no) {
    return sn_term_map(graph, sn_op_where, (sn_operand[]){{condition, NULL}, {yes, NULL}, {no, NULL}});
}

// Variances.

static sn_term *mean_of(sn_graph *graph, sn_term *x, unsigned axes, unsigned flags) {
    sn_term *sum = sn_term_reduce(graph, sn_op_add, x, axes, flags);
    return sn_term_binary(graph, sn_op_div, sum, sn_term_size(graph, sn_count_along(x, axes)));
}

// With d the distance from the first element, it is mean(d*d) - mean(d)**2. That cancels by at most the number of
// elements, and up to 2^29 of them f64 has those bits to spare.
static sn_term *variance_in_one_pass(sn_graph *graph, sn_term *x, unsigned axes, unsigned flags) {
    sn_term *first = x;
    for (int axis = 0; axis < x->rank; axis++)
        if (axes >> axis & 1) first = sn_term_view(graph, first, SN_VIEW_SLICE, SN_INTS(axis, 0, 1, 1));
    sn_term *distance = sn_term_binary(graph, sn_op_sub, sn_term_cast(graph, x, SN_F64), first);
    sn_term *squares = mean_of(graph, sn_term_unary(graph, sn_op_square, distance), axes, flags);
    sn_term *square = sn_term_unary(graph, sn_op_square, mean_of(graph, distance, axes, flags));
    sn_term *wide = sn_term_binary(graph, sn_op_sub, squares, square);

    // It is never negative, and has x's dtype without being rounded to a half.
    sn_term draft = sn_draft_like(SN_T_MAP, wide);
    draft.op = sn_op_relu;
    draft.dtype = draft.operand_type = x->dtype;
    draft.operands = &wide;
    draft.operand_count = 1;
    return sn_term_intern(graph, &draft);
}

sn_term *sn_term_variance(sn_graph *graph, sn_term *x, unsigned axes, unsigned flags) {
    bool has_spare_bits = x->dtype != SN_F64 && sn_count_along(x, axes) <= INT64_C(1) << 29;
    if (graph->device != SN_CPU && has_spare_bits && is_read_twice(graph, x, axes))
        return variance_in_one_pass(graph, x, axes, flags);
    // Subtracting the mean first keeps it from cancelling.
    sn_term *deviation = sn_term_binary(graph, sn_op_sub, x, mean_of(graph, x, axes, SN_KEEP_AXES));
    return mean_of(graph, sn_term_unary(graph, sn_op_square, deviation), axes, flags);
}

// Positions.

// A NaN is the extreme wherever there is one.
static sn_term *is_extreme(sn_graph *graph, sn_term *x, sn_term *extreme) {
    sn_term *equal = sn_term_binary(graph, sn_op_eq, x, extreme);
    if (!sn_is_float(x->dtype)) return equal;
    return sn_term_binary(graph, sn_op_bit_or, equal, sn_term_unary(graph, sn_op_isnan, x));
}

// The least of the `positions` at which x has its extreme. The CPU engine knows this form (cpu/whole_rows.c).
static sn_term *least_position(sn_graph *graph, const sn_op *op, sn_term *x, sn_term *positions, unsigned axes) {
    sn_term *extreme = sn_term_reduce(graph, op, x, axes, SN_KEEP_AXES);
    sn_term *beyond = sn_term_integer(graph, positions->dtype == SN_I32 ? INT32_MAX : SN_MAX_ELEMENTS);
    sn_term *candidates = chosen(graph, is_extreme(graph, x, extreme), positions, beyond);
    sn_term *least = sn_term_fold(graph, sn_op_minimum, candidates, axes, SN_KEEP_AXES);
    // Unrolling a short one would hide the form.
    if (graph->device == SN_CPU && x->kind == SN_T_LOAD && least->kind == SN_T_REDUCE)
        least->swept = extreme->swept = true;
    return least;
}

// Along a short axis, elements that the CPU cannot search where they lie are asked in turn, and the last needs no
// asking.
static sn_term *position_among_few(sn_graph *graph, const sn_op *op, sn_term *x, int axis) {
    sn_term *extreme = sn_term_reduce(graph, op, x, 1U << axis, SN_KEEP_AXES);
    sn_term *position = sn_term_cast(graph, sn_term_integer(graph, x->shape[axis] - 1), SN_I32);
    for (int64_t i = x->shape[axis] - 1; i-- > 0;) {
        sn_term *element = sn_term_view(graph, x, SN_VIEW_CROP, SN_INTS(axis, i, 1));
        position = chosen(graph, is_extreme(graph, element, extreme), sn_term_integer(graph, i), position);
    }
    return position;
}

static sn_term *positions_in(sn_graph *graph, const sn_term *like, unsigned axes, sn_dtype dtype) {
    return sn_term_cast(graph, sn_term_index(graph, like, axes), dtype);
}

// For x[outer, along, inner]. One pass finds the extreme of each block along it. What is left to search is the first
// block that has the best, and the elements after the last block.
static sn_term *position_by_blocks(sn_graph *graph, const sn_op *op, sn_term *x, sn_dtype dtype) {
    enum { OUTER = 1, ALONG = 2, INNER = 4, IN_BLOCK = 8 };
    int64_t length = x->shape[1];
    int64_t block = INT64_C(1) << ((63 - __builtin_clzll(length)) / 2);
    sn_term *blocks = sn_term_view(graph, x, SN_VIEW_WINDOWS, SN_INTS(1, block, block));
    sn_term *extremes = sn_term_reduce(graph, op, blocks, IN_BLOCK, 0);
    sn_term *best = least_position(graph, op, extremes, positions_in(graph, extremes, ALONG, dtype), ALONG);

    sn_term left = {.rank = 3, .shape = {x->shape[0], block + length % block, x->shape[2]}};
    sn_term *size = sn_term_size(graph, block);
    sn_term *offset = positions_in(graph, &left, ALONG, dtype);
    sn_term *which =
        chosen(graph, sn_term_binary(graph, sn_op_lt, offset, size), best, sn_term_size(graph, length / block - 1));
    sn_term *positions = sn_term_binary(graph, sn_op_add, sn_term_binary(graph, sn_op_mul, which, size), offset);
    sn_term *indices[] = {sn_term_index(graph, &left, OUTER), positions, sn_term_index(graph, &left, INNER)};
    return least_position(graph, op, sn_term_pick(graph, x, indices, 3), positions, ALONG);
}

// x as [outer, along, inner] if the axes are neighbours and its memory can be seen so, or else NULL.
static sn_term *in_three_axes(sn_graph *graph, sn_term *x, unsigned axes) {
    unsigned before = (axes & -axes) - 1;
    if ((axes | before) & ((axes | before) + 1)) return NULL;
    int64_t shape[] = {sn_count_along(x, before), sn_count_along(x, axes), sn_count_along(x, ~(axes | before))};
    sn_term *seen = sn_term_reshape(graph, x, 3, shape);
    return seen->kind == SN_T_LOAD ? seen : NULL;
}

sn_term *sn_term_position(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags) {
    int64_t length = sn_count_along(x, axes);
    sn_dtype dtype = length <= INT32_MAX ? SN_I32 : SN_I64;
    bool are_few = graph->device == SN_CPU && __builtin_popcount(axes) == 1 && length > 1 && length <= SN_FEW_TERMS;
    if (are_few && x->kind == SN_T_LOAD && in_three_axes(graph, x, axes)) are_few = false;
    sn_term *lines = is_read_twice(graph, x, axes) ? in_three_axes(graph, x, axes) : NULL;
    sn_term *position = are_few ? position_among_few(graph, op, x, __builtin_ctz(axes))
                        : lines ? position_by_blocks(graph, op, lines, dtype)
                                : least_position(graph, op, x, positions_in(graph, x, axes, dtype), axes);
    return sn_term_cast(graph, sn_term_as_reduced(graph, position, x, axes, flags), SN_I64);
}
