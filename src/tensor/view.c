// What each kind of view does to a shape and its strides, and views of tensors.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "tensor/geometry.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

// The arrays are a tensor's or a geometry's own: a statement may take a dozen views, so none is copied.
typedef struct frame {
    int rank;
    int64_t offset;
    int64_t *shape, *strides;
} frame;

// A view changes the frame only after its checks, so that its messages show the operand's shape. `name` is the view's,
// and starts them.
typedef sn_status view_function(frame *g, sn_ints arguments, const char *name);

// "a 4x5 operand" or "a scalar".
__attribute__((cold)) static sn_phrase operand_phrase(const frame *g) {
    sn_phrase phrase = sn_shape_phrase(g->rank, g->shape);
    if (g->rank == 0) return phrase;
    sn_phrase operand;
    snprintf(operand.text, sizeof operand.text, g->rank == 1 ? "an operand of length %.100s" : "a %.100s operand",
             phrase.text);
    return operand;
}

// Resolves an axis among `rank` of them.
static inline sn_status find_axis(const frame *g, int64_t given, int rank, const char *name, int *axis) {
    *axis = (int)(given < 0 ? given + rank : given);
    if (given >= -rank && given < rank) return SN_OK;
    return sn_fail(SN_ERR_SHAPE, NULL, "%s: axis %" PRId64 " is out of range for %s", name, given,
                   operand_phrase(g).text);
}

// Resolves a list of different axes.
static sn_status find_axes(const frame *g, sn_ints given, const char *name, int axes[SN_MAX_RANK]) {
    unsigned seen = 0;
    for (int i = 0; i < given.count; i++) {
        int axis;
        SN_TRY(find_axis(g, given.at[i], g->rank, name, &axis));
        if (seen >> axis & 1) return sn_fail(SN_ERR_SHAPE, NULL, "%s: axis %d is given twice", name, axis);
        seen |= 1U << axis;
        axes[i] = axis;
    }
    return SN_OK;
}

static sn_status insert_axis(frame *g, int axis, int64_t size, int64_t stride, const char *name) {
    if (g->rank == SN_MAX_RANK)
        return sn_fail(SN_ERR_LIMIT, NULL, "%s: the result would have more than the limit of %d axes", name,
                       SN_MAX_RANK);
    for (int i = g->rank++; i > axis; i--) {
        g->shape[i] = g->shape[i - 1];
        g->strides[i] = g->strides[i - 1];
    }
    g->shape[axis] = size;
    g->strides[axis] = stride;
    return SN_OK;
}

static void remove_axis(frame *g, int axis) {
    g->rank--;
    for (int i = axis; i < g->rank; i++) {
        g->shape[i] = g->shape[i + 1];
        g->strides[i] = g->strides[i + 1];
    }
    g->shape[g->rank] = g->strides[g->rank] = 0;
}

// Keeps `length` elements of an axis. A start or step that reaches no element is left out, as it may be huge.
static void keep(frame *g, int axis, int64_t start, int64_t length, int64_t step) {
    if (length > 0) g->offset += start * g->strides[axis];
    if (length > 1) g->strides[axis] *= step;
    g->shape[axis] = length;
}

// One end of a slice, clamped as Python does.
static int64_t slice_end(int64_t given, int64_t open, int64_t size, int64_t step) {
    if (given == SN_END) return open;
    int64_t low = step > 0 ? 0 : -1, high = low + size;
    if (given < 0) given += size;
    return given < low ? low : given > high ? high : given;
}

static sn_status slice(frame *g, sn_ints arguments, const char *name) {
    int axis;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &axis));
    int64_t size = g->shape[axis], step = arguments.at[3] == SN_END ? 1 : arguments.at[3];
    if (step == 0) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the step is zero", name);

    int64_t start = slice_end(arguments.at[1], step > 0 ? 0 : size - 1, size, step);
    int64_t stop = slice_end(arguments.at[2], step > 0 ? size : -1, size, step);
    int64_t length = step > 0 ? stop - start : start - stop, distance = step > 0 ? step : -step;
    if (length <= 0)
        length = 0;
    else if (distance > 1)
        length = (length - 1) / distance + 1;
    keep(g, axis, start, length, step);
    return SN_OK;
}

static sn_status select_index(frame *g, sn_ints arguments, const char *name) {
    int axis;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &axis));
    int64_t index = arguments.at[1], size = g->shape[axis];
    if (index < -size || index >= size)
        return sn_fail(SN_ERR_INDEX, NULL, "%s: index %" PRId64 " is out of range for axis %d of %s", name, index, axis,
                       operand_phrase(g).text);
    keep(g, axis, index < 0 ? index + size : index, 1, 1);
    remove_axis(g, axis);
    return SN_OK;
}

static sn_status narrow(frame *g, sn_ints arguments, const char *name) {
    int axis;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &axis));
    int64_t start = arguments.at[1], length = arguments.at[2], size = g->shape[axis];
    if (length < 0 || length > size)
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: %" PRId64 " elements do not fit axis %d of %s", name, length, axis,
                       operand_phrase(g).text);
    if (start == SN_END) start = (size - length) / 2;
    if (start < 0 || start > size - length)
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: %" PRId64 " elements from index %" PRId64 " do not fit axis %d of %s",
                       name, length, start, axis, operand_phrase(g).text);
    keep(g, axis, start, length, 1);
    return SN_OK;
}

static sn_status expand(frame *g, sn_ints arguments, const char *name) {
    int axis;
    SN_TRY(find_axis(g, arguments.at[0], g->rank + 1, name, &axis));
    return insert_axis(g, axis, 1, 0, name);
}

static void swap(frame *g, int a, int b) {
    int64_t size = g->shape[a], stride = g->strides[a];
    g->shape[a] = g->shape[b];
    g->strides[a] = g->strides[b];
    g->shape[b] = size;
    g->strides[b] = stride;
}

static sn_status transpose(frame *g, sn_ints order, const char *name) {
    if (order.count == 0) {
        for (int axis = 0; axis < g->rank / 2; axis++) swap(g, axis, g->rank - 1 - axis);
        return SN_OK;
    }
    if (order.count != g->rank)
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: the order must list all %d axes of %s, but has %d", name, g->rank,
                       operand_phrase(g).text, order.count);
    int axes[SN_MAX_RANK];
    SN_TRY(find_axes(g, order, name, axes));
    int64_t shape[SN_MAX_RANK], strides[SN_MAX_RANK];
    memcpy(shape, g->shape, sizeof shape);
    memcpy(strides, g->strides, sizeof strides);
    for (int i = 0; i < order.count; i++) {
        g->shape[i] = shape[axes[i]];
        g->strides[i] = strides[axes[i]];
    }
    return SN_OK;
}

static sn_status swapaxes(frame *g, sn_ints arguments, const char *name) {
    int a, b;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &a));
    SN_TRY(find_axis(g, arguments.at[1], g->rank, name, &b));
    swap(g, a, b);
    return SN_OK;
}

static sn_status flip(frame *g, sn_ints given, const char *name) {
    int axes[SN_MAX_RANK];
    SN_TRY(find_axes(g, given, name, axes));
    int count = given.count ? given.count : g->rank;
    for (int i = 0; i < count; i++) {
        int axis = given.count ? axes[i] : i;
        keep(g, axis, g->shape[axis] - 1, g->shape[axis], -1);
    }
    return SN_OK;
}

static sn_status broadcast(frame *g, sn_ints sizes, const char *name) {
    SN_TRY(sn_shape_check(name, sizes.count, sizes.at));
    int added = sizes.count - g->rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < g->rank; axis++)
        fits = g->shape[axis] == 1 || g->shape[axis] == sizes.at[added + axis];
    if (!fits)
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: %s does not broadcast to %s", name, operand_phrase(g).text,
                       sn_shape_phrase(sizes.count, sizes.at).text);

    for (int axis = sizes.count - 1; axis >= 0; axis--) {
        bool kept = axis >= added && g->shape[axis - added] == sizes.at[axis];
        g->strides[axis] = kept ? g->strides[axis - added] : 0;
        g->shape[axis] = sizes.at[axis];
    }
    g->rank = sizes.count;
    return SN_OK;
}

static sn_status diagonal(frame *g, sn_ints arguments, const char *name) {
    int axes[SN_MAX_RANK];
    SN_TRY(find_axes(g, (sn_ints){arguments.at + 1, 2}, name, axes));
    // A positive offset skips part of the second axis, and a negative one part of the first.
    int64_t offset = arguments.at[0];
    int shifted = axes[offset >= 0], other = axes[offset < 0];
    int64_t left = offset >= 0 ? g->shape[shifted] - offset : g->shape[shifted] + offset;
    int64_t length = left < 0 ? 0 : left < g->shape[other] ? left : g->shape[other];
    if (length > 0) g->offset += (g->shape[shifted] - left) * g->strides[shifted];

    int64_t stride = g->strides[shifted] + g->strides[other];
    remove_axis(g, shifted > other ? shifted : other);
    remove_axis(g, shifted > other ? other : shifted);
    return insert_axis(g, g->rank, length, stride, name);
}

static sn_status windows(frame *g, sn_ints arguments, const char *name) {
    int axis;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &axis));
    int64_t size = arguments.at[1], step = arguments.at[2];
    if (size < 1 || step < 1)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the size %" PRId64 " and the step %" PRId64 " must be positive",
                       name, size, step);
    if (size > g->shape[axis])
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: a window of %" PRId64 " does not fit axis %d of %s", name, size, axis,
                       operand_phrase(g).text);
    SN_TRY(insert_axis(g, g->rank, size, g->strides[axis], name));
    keep(g, axis, 0, (g->shape[axis] - size) / step + 1, step);
    return sn_shape_check(name, g->rank, g->shape);
}

// Finds strides under which result->shape lists the elements of `old`, of which there are some, in the same order.
// From the fastest axis on, each new axis takes a factor of the current run of evenly spaced elements.
static bool find_strides(const frame *old, sn_geometry *result) {
    int next = old->rank - 1;
    int64_t run = 1, stride = 1;
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        int64_t size = result->shape[axis];
        for (; next >= 0 && run % size != 0; next--) {
            if (old->shape[next] == 1) continue;
            if (run == 1) stride = old->strides[next];
            if (old->strides[next] != stride * run) return false;
            run *= old->shape[next];
        }
        result->strides[axis] = stride;
        run /= size;
        stride *= size;
    }
    return true;
}

static bool try_shape(frame *g, int rank, const int64_t *shape) {
    sn_geometry result = sn_geometry_contiguous(rank, shape);
    if (sn_shape_count(rank, shape) > 0 && !find_strides(g, &result)) return false;
    g->rank = rank;
    memcpy(g->shape, result.shape, sizeof result.shape);
    memcpy(g->strides, result.strides, sizeof result.strides);
    return true;
}

bool sn_geometry_reshape(sn_geometry *geometry, int rank, const int64_t *shape) {
    frame g = {geometry->rank, geometry->offset, geometry->shape, geometry->strides};
    bool done = try_shape(&g, rank, shape);
    geometry->rank = g.rank;
    return done;
}

static sn_status relabel(frame *g, int rank, const int64_t *shape, const char *name) {
    if (try_shape(g, rank, shape)) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, NULL,
                   "%s: the strides of %s allow no view as %s; reshape sn_lazy(x) or sn_clone(x) instead", name,
                   operand_phrase(g).text, sn_shape_phrase(rank, shape).text);
}

static sn_status reshape(frame *g, sn_ints sizes, const char *name) {
    int64_t shape[SN_MAX_RANK] = {0};
    int unknown = -1;
    for (int axis = 0; axis < sizes.count && axis < SN_MAX_RANK; axis++) {
        if (sizes.at[axis] == -1 && unknown >= 0)
            return sn_fail(SN_ERR_SHAPE, NULL, "%s: only one size may be -1", name);
        if (sizes.at[axis] == -1) unknown = axis;
        shape[axis] = axis == unknown ? 1 : sizes.at[axis];
    }
    SN_TRY(sn_shape_check(name, sizes.count, shape));

    int64_t count = sn_shape_count(g->rank, g->shape), known = sn_shape_count(sizes.count, shape);
    if (unknown >= 0 ? known == 0 || count % known != 0 : known != count)
        return sn_fail(SN_ERR_SHAPE, NULL, "%s: %s has %" PRId64 " elements, which do not make %s", name,
                       operand_phrase(g).text, count, sn_shape_phrase(sizes.count, sizes.at).text);
    if (unknown >= 0) shape[unknown] = count / known;
    return relabel(g, sizes.count, shape, name);
}

static sn_status merge(frame *g, sn_ints arguments, const char *name) {
    int first, last;
    SN_TRY(find_axis(g, arguments.at[0], g->rank, name, &first));
    SN_TRY(find_axis(g, arguments.at[1], g->rank, name, &last));
    if (first > last) return sn_fail(SN_ERR_SHAPE, NULL, "%s: axis %d comes after axis %d", name, first, last);
    int64_t shape[SN_MAX_RANK] = {0};
    int rank = g->rank - (last - first);
    for (int axis = 0; axis < rank; axis++) shape[axis] = g->shape[axis <= first ? axis : axis + last - first];
    shape[first] = sn_shape_count(last - first + 1, g->shape + first);
    return relabel(g, rank, shape, name);
}

enum { A_LIST = -1 };
static const struct {
    const char *name;
    int argument_count;
    view_function *apply;
} views[] = {
    [SN_VIEW_SLICE] = {"slice", 4, slice},
    [SN_VIEW_SELECT] = {"select", 2, select_index},
    [SN_VIEW_CROP] = {"narrow", 3, narrow},
    [SN_VIEW_EXPAND] = {"expand_dims", 1, expand},
    [SN_VIEW_TRANSPOSE] = {"transpose", A_LIST, transpose},
    [SN_VIEW_SWAPAXES] = {"swapaxes", 2, swapaxes},
    [SN_VIEW_FLIP] = {"flip", A_LIST, flip},
    [SN_VIEW_BROADCAST] = {"broadcast", A_LIST, broadcast},
    [SN_VIEW_DIAGONAL] = {"diagonal", 3, diagonal},
    [SN_VIEW_WINDOWS] = {"windows", 3, windows},
    [SN_VIEW_RESHAPE] = {"reshape", A_LIST, reshape},
    [SN_VIEW_MERGE] = {"merge_axes", 2, merge},
};

static inline sn_status apply_view(frame *g, sn_view_kind kind, sn_ints arguments) {
    if ((size_t)kind >= sizeof views / sizeof *views)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%d is not a kind of view", (int)kind);
    const char *name = views[kind].name;
    if (arguments.count < 0 || (arguments.count > 0 && !arguments.at))
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the list of arguments is not valid", name);
    if (views[kind].argument_count == A_LIST)
        arguments = sn_ints_trimmed(arguments);
    else if (arguments.count != views[kind].argument_count)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: takes %d arguments, not %d", name, views[kind].argument_count,
                       arguments.count);
    return views[kind].apply(g, arguments, name);
}

sn_status sn_geometry_view(sn_geometry *geometry, sn_view_kind kind, sn_ints arguments) {
    frame g = {geometry->rank, geometry->offset, geometry->shape, geometry->strides};
    SN_TRY(apply_view(&g, kind, arguments));
    geometry->rank = g.rank;
    geometry->offset = g.offset;
    return SN_OK;
}

// The only views of a sparse or packed matrix are those that reorder its two axes.
static sn_status view_matrix(sn_tensor *x, sn_view_kind kind, sn_ints arguments) {
    if (x->layout == SN_DENSE || (unsigned)x->layout > SN_PACKED_UPPER || x->rank != 2)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "the tensor does not come from a constructor such as sn_new or sn_wrap");
    if (kind != SN_VIEW_TRANSPOSE && kind != SN_VIEW_SWAPAXES && (size_t)kind < sizeof views / sizeof *views)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: a %s", views[kind].name,
                       sn_is_sparse(x->layout)
                           ? "sparse matrix has no view but its transpose; sn_to_dense makes a dense one"
                           : "packed matrix has no view but its transpose; take this one of sn_lazy(P)");
    // In place of strides, the axes' own numbers show where each goes.
    int64_t axes[SN_MAX_RANK] = {0, 1};
    frame g = {2, 0, x->shape, axes};
    SN_TRY(apply_view(&g, kind, arguments));
    if (axes[0] == 1) x->layout = sn_layout_transposed(x->layout);
    return SN_OK;
}

// Freed storage is found where the view is used, as it may be freed at any time until then.
void sn_tensor_become_view_(sn_tensor *x, sn_view_kind kind, sn_ints arguments, const char *site) {
    if (x->error_) return;
    frame g = {x->rank, 0, x->shape, x->strides};
    bool dense = x->layout == SN_DENSE && (unsigned)x->rank <= SN_MAX_RANK && (unsigned)x->dtype < SN_DTYPE_COUNT;
    sn_status status = dense ? apply_view(&g, kind, arguments) : view_matrix(x, kind, arguments);
    if (status != SN_OK) {
        *x = sn_tensor_failed(status, site);
        return;
    }
    x->owner_ = false;
    x->rank = g.rank;
    if (x->data) x->data = (char *)x->data + g.offset * (int64_t)sn_element_size(x->dtype);
}

sn_tensor sn_tensor_view(const sn_tensor *x, sn_view_kind kind, sn_ints arguments, const char *site) {
    sn_tensor view = *x;
    sn_tensor_become_view_(&view, kind, arguments, site);
    return view;
}
