// Terms for views. A view of memory is just other memory; a view of anything else is an index map.
#include <string.h>

#include "plan/graph/terms.h"

enum { MAP_SIZE = SN_MAX_RANK * (SN_MAX_RANK + 1) };

sn_geometry sn_geometry_through(const sn_geometry *geometry, const sn_term *view) {
    sn_geometry result = {.rank = view->rank, .offset = geometry->offset};
    memcpy(result.shape, view->shape, sizeof result.shape);
    const int64_t *row = view->params;
    for (int inner = 0; inner < geometry->rank; inner++, row += 1 + view->rank) {
        result.offset += geometry->strides[inner] * row[0];
        for (int axis = 0; axis < view->rank; axis++) result.strides[axis] += geometry->strides[inner] * row[1 + axis];
    }
    return result;
}

static void write_row(int64_t *map, int inner, const sn_geometry *geometry) {
    int64_t *row = map + (ptrdiff_t)inner * (1 + geometry->rank);
    row[0] = geometry->offset;
    for (int axis = 0; axis < geometry->rank; axis++)
        row[1 + axis] = geometry->shape[axis] > 1 ? geometry->strides[axis] : 0;
}

static bool has_shape(const sn_term *x, int rank, const int64_t *shape) {
    return x->rank == rank && memcmp(x->shape, shape, (size_t)rank * sizeof *shape) == 0;
}

static bool is_identity(const sn_term *view, const sn_term *x) {
    if (!has_shape(x, view->rank, view->shape)) return false;
    const int64_t *row = view->params;
    for (int inner = 0; inner < x->rank; inner++, row += 1 + x->rank)
        for (int column = 0; column <= x->rank; column++)
            if (row[column] != (column == 1 + inner && x->shape[inner] > 1)) return false;
    return true;
}

static bool swaps_axes(const sn_term *view, const sn_term *x) {
    if (view->rank != 2 || x->rank != 2 || view->shape[0] != x->shape[1] || view->shape[1] != x->shape[0]) return false;
    int64_t swapped[] = {0, 0, x->shape[0] > 1, 0, x->shape[1] > 1, 0};
    return memcmp(view->params, swapped, sizeof swapped) == 0;
}

bool sn_term_is_transpose(const sn_term *term) {
    return term->kind == SN_T_VIEW && swaps_axes(term, term->operands[0]);
}

sn_term *sn_term_review(sn_graph *graph, sn_term *x, const sn_term *view) {
    if ((x->kind == SN_T_SPARSE || x->kind == SN_T_PACKED) && swaps_axes(view, x) && !is_identity(view, x))
        return sn_structured_transposed(graph, x);
    if (x->kind == SN_T_LOAD) {
        sn_place place = sn_load_place(x);
        place.geometry = sn_geometry_through(&place.geometry, view);
        return sn_term_load(graph, &place);
    }
    int64_t composed[MAP_SIZE] = {0};
    sn_term draft = sn_draft_like(SN_T_VIEW, x);
    draft.rank = view->rank;
    memcpy(draft.shape, view->shape, sizeof draft.shape);
    draft.params = view->params;
    if (x->kind == SN_T_VIEW && !x->stored) {
        for (int inner = 0; inner < x->operands[0]->rank; inner++) {
            const int64_t *row = x->params + (ptrdiff_t)inner * (1 + x->rank);
            sn_geometry geometry = {.rank = x->rank, .offset = row[0]};
            memcpy(geometry.strides, row + 1, (size_t)x->rank * sizeof *row);
            geometry = sn_geometry_through(&geometry, view);
            write_row(composed, inner, &geometry);
        }
        draft.params = composed;
        x = x->operands[0];
    }
    draft.param_count = x->rank * (1 + draft.rank);
    draft.operands = &x;
    draft.operand_count = 1;
    return is_identity(&draft, x) && !sn_term_is_number(x) ? x : sn_term_intern(graph, &draft);
}

sn_term *sn_term_reshape(sn_graph *graph, sn_term *x, int rank, const int64_t *shape) {
    if (x->kind == SN_T_RESHAPE && !x->stored) x = x->operands[0];
    if (has_shape(x, rank, shape)) return x;
    if (x->kind == SN_T_LOAD) {
        sn_place place = sn_load_place(x);
        if (sn_geometry_reshape(&place.geometry, rank, shape)) return sn_term_load(graph, &place);
    }
    sn_term draft = sn_draft_like(SN_T_RESHAPE, x);
    draft.rank = rank;
    memcpy(draft.shape, shape, (size_t)rank * sizeof *shape);
    draft.operands = &x;
    draft.operand_count = 1;
    return sn_term_intern(graph, &draft);
}

sn_term *sn_term_view(sn_graph *graph, sn_term *x, sn_view_kind kind, sn_ints arguments) {
    sn_geometry result = sn_geometry_contiguous(x->rank, x->shape);
    sn_status status = sn_geometry_view(&result, kind, arguments);
    if (status != SN_OK) sn_refuse(graph, status, "%s", sn_error());
    if (kind == SN_VIEW_RESHAPE || kind == SN_VIEW_MERGE) return sn_term_reshape(graph, x, result.rank, result.shape);
    if (kind == SN_VIEW_DIAGONAL && sn_is_sparse(x->layout)) {
        int64_t offset = result.shape[0] > 0 ? arguments.at[0] : 0; // any other may be too large to negate
        bool is_swapped = sn_checked_axis(graph, arguments.at[1], x) == 1;
        return sn_sparse_diagonal(graph, x, is_swapped ? -offset : offset, result.shape[0]);
    }

    // A view is linear in the strides, so applying it to a unit stride gives the index along that axis.
    int64_t map[MAP_SIZE] = {0};
    for (int inner = 0; inner < x->rank; inner++) {
        sn_geometry unit = {.rank = x->rank};
        memcpy(unit.shape, x->shape, sizeof unit.shape);
        unit.strides[inner] = 1;
        sn_geometry_view(&unit, kind, arguments);
        write_row(map, inner, &unit);
    }
    sn_term view = {.rank = result.rank, .params = map};
    memcpy(view.shape, result.shape, sizeof view.shape);
    return sn_term_review(graph, x, &view);
}

sn_term *sn_term_filled(sn_graph *graph, sn_term *number, const sn_term *like) {
    if (!like->weak) number = sn_term_cast(graph, number, like->dtype);
    return sn_term_view(graph, number, SN_VIEW_BROADCAST, (sn_ints){like->shape, like->rank});
}

sn_term *sn_term_fitted(sn_graph *graph, sn_term *x, int rank, const int64_t *shape) {
    int extra = x->rank - rank;
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != 1 && (axis < extra || x->shape[axis] != shape[axis - extra])) return NULL;
    return extra > 0 ? sn_term_reshape(graph, x, rank, x->shape + extra) : x;
}

bool sn_term_place(const sn_term *term, sn_place *place) {
    // Bounded, since the caller's chain of temporaries and reshapes may be of any length.
    enum { MOST_VIEWS = 16 };
    const sn_term *views[MOST_VIEWS];
    int count = 0;
    for (; !term->home && (term->stored || term->kind != SN_T_LOAD); term = term->operands[0]) {
        if (term->stored || !sn_term_viewed(term) || count == MOST_VIEWS) return false;
        views[count++] = term;
    }
    *place = term->home ? *term->home : sn_load_place(term);
    while (count--) {
        const sn_term *view = views[count];
        if (view->kind == SN_T_VIEW) place->geometry = sn_geometry_through(&place->geometry, view);
        if (view->kind == SN_T_RESHAPE && !sn_geometry_reshape(&place->geometry, view->rank, view->shape)) return false;
    }
    return true;
}
