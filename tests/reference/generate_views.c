// Shapes, and views that arrive at a given shape.
#include "reference/generate.h"
#include "support/tensors.h"

int64_t count_of(extents shape) {
    return count_of_shape(shape.rank, shape.at);
}

extents inserted(extents shape, int axis, int64_t size) {
    for (int later = shape.rank++; later > axis; later--) shape.at[later] = shape.at[later - 1];
    shape.at[axis] = size;
    return shape;
}

extents removed(extents shape, int axis) {
    for (shape.rank--; axis < shape.rank; axis++) shape.at[axis] = shape.at[axis + 1];
    return shape;
}

extents random_order(int rank) {
    extents order = {0};
    for (int axis = 0; axis < rank; axis++) order = inserted(order, (int)random_int(0, axis), axis);
    return order;
}

extents with_random_ones(extents shape) {
    while (shape.rank > 0 && one_in(3)) shape = removed(shape, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        if (one_in(3)) shape.at[axis] = 1;
    return shape;
}

int either_end(int axis, int rank) {
    return one_in(4) ? axis - rank : axis;
}

static int64_t random_divisor(int64_t n) {
    int64_t divisor = random_int(1, n < 12 ? n : 12);
    while (n % divisor) divisor--;
    return one_in(2) ? divisor : n / divisor;
}

// A view, and the shape that it is taken of.
typedef struct recipe {
    extents source, arguments;
} recipe;

static recipe slice_recipe(extents shape, int axis) {
    int64_t step = one_in(2) ? 1 : random_int(1, 3), span = shape.at[axis] ? (shape.at[axis] - 1) * step + 1 : 0;
    int64_t low = random_int(0, 2), size = low + span + random_int(0, 2), start = low, stop = low + span;
    if (span > 0 && one_in(4)) {
        step = -step;
        start = low + span - 1;
        stop = low ? low - 1 : SN_END;
    }
    if (span > 0 && one_in(4)) start -= size;
    if (stop == size && one_in(2)) stop = one_in(2) ? SN_END : size + 5;
    shape.at[axis] = size;
    return (recipe){shape, {4, {either_end(axis, shape.rank), start, stop, step}}};
}

static recipe transpose_recipe(extents shape) {
    recipe result = {shape, random_order(shape.rank)};
    for (int axis = 0; axis < shape.rank; axis++) result.source.at[result.arguments.at[axis]] = shape.at[axis];
    return result;
}

static recipe diagonal_recipe(extents shape) {
    int64_t length = shape.at[shape.rank - 1], offset = random_int(-1, 1);
    int first = (int)random_int(0, shape.rank - 1), second = (int)random_int(first + 1, shape.rank);
    extents source = inserted(removed(shape, shape.rank - 1), first, length + (offset < 0));
    return (recipe){inserted(source, second, length + (offset > 0) + one_in(3)), {3, {offset, first, second}}};
}

static recipe windows_recipe(extents shape) {
    int axis = (int)random_int(0, shape.rank - 2);
    int64_t size = shape.at[shape.rank - 1], step = random_int(1, 3);
    extents source = removed(shape, shape.rank - 1);
    source.at[axis] = (shape.at[axis] - 1) * step + size + random_int(0, step - 1);
    return (recipe){source, {3, {axis, size, step}}};
}

static recipe reshape_recipe(extents shape) {
    extents source = {1, {count_of(shape)}};
    while (source.rank < 4 && !one_in(3)) {
        int64_t factor = random_divisor(source.at[0]);
        source.at[0] /= factor;
        source = inserted(source, 1, factor);
    }
    return (recipe){source, shape};
}

static bool suits(sn_view_kind kind, extents shape, int axis, bool writable) {
    bool has_spare_axis = shape.rank < SN_MAX_RANK;
    bool filled = count_of(shape) > 0;
    switch (kind) {
    case SN_VIEW_SELECT: return has_spare_axis;
    case SN_VIEW_BROADCAST: return !writable;
    case SN_VIEW_RESHAPE: return !writable && filled;
    case SN_VIEW_MERGE: return !writable && filled && has_spare_axis && shape.rank > 0;
    case SN_VIEW_WINDOWS: return !writable && filled && shape.rank >= 2;
    case SN_VIEW_DIAGONAL: return has_spare_axis && shape.rank > 0;
    case SN_VIEW_EXPAND: return shape.rank > 0 && shape.at[axis] == 1;
    default: return shape.rank > 0;
    }
}

static recipe recipe_for(sn_view_kind kind, extents shape, int axis) {
    int named = either_end(axis, shape.rank), other = (int)random_int(0, shape.rank);
    int64_t size = shape.at[axis], extra = random_int(1, 3);
    extents source = shape;
    switch (kind) {
    case SN_VIEW_SLICE: return slice_recipe(shape, axis);
    case SN_VIEW_SELECT: return (recipe){inserted(shape, other, extra), {2, {other, random_int(-extra, extra - 1)}}};
    case SN_VIEW_CROP:
        source.at[axis] += extra;
        return (recipe){source, {3, {named, one_in(3) ? SN_END : random_int(0, extra), size}}};
    case SN_VIEW_EXPAND: return (recipe){removed(shape, axis), {1, {named}}};
    case SN_VIEW_TRANSPOSE: return transpose_recipe(shape);
    case SN_VIEW_SWAPAXES:
        source.at[axis] = shape.at[shape.rank - 1];
        source.at[shape.rank - 1] = size;
        return (recipe){source, {2, {named, -1}}};
    case SN_VIEW_FLIP: return (recipe){shape, {!one_in(3), {named}}};
    case SN_VIEW_BROADCAST: return (recipe){with_random_ones(shape), shape};
    case SN_VIEW_DIAGONAL: return diagonal_recipe(shape);
    case SN_VIEW_WINDOWS: return windows_recipe(shape);
    case SN_VIEW_RESHAPE: return reshape_recipe(shape);
    default:
        source.at[axis] = random_divisor(size);
        return (recipe){inserted(source, axis, size / source.at[axis]), {2, {axis, axis + 1}}};
    }
}

term *random_view(extents shape, int depth, term_maker *make, bool writable) {
    sn_view_kind kind = (sn_view_kind)random_int(SN_VIEW_SLICE, SN_VIEW_MERGE);
    int axis = shape.rank ? (int)random_int(0, shape.rank - 1) : 0;
    if (!suits(kind, shape, axis, writable)) return NULL;
    recipe view = recipe_for(kind, shape, axis);
    term *source = make(view.source, depth);
    return source ? t_view(source, kind, ints_of(&view.arguments)) : NULL;
}
