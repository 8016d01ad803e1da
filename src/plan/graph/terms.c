// Interning terms, and what every kind of term needs: refusals, axes, shapes and memory.
#include "plan/graph/terms.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Index arithmetic adds a few values of this size, and stays inside 31 bits.
#define NARROW_LIMIT (INT64_C(1) << 29)

void sn_refuse(const sn_graph *graph, sn_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sn_error_set_list(graph->doing, format, arguments);
    va_end(arguments);
    sn_arena_escape(graph->arena, sn_fail_at(status, graph->site));
}

const char *sn_operand_label(const sn_operand *operands, int which, int count) {
    static const char *const ordinals[] = {"the first operand", "the second operand", "the third operand"};
    if (operands[which].name) return operands[which].name;
    return count == 1 ? "the operand" : which < 3 ? ordinals[which] : "a later operand";
}

void sn_note_size(sn_graph *graph, const sn_term *term) {
    int64_t reach = 0;
    for (int axis = 0; term->kind == SN_T_LOAD && axis < term->rank; axis++)
        reach += llabs(term->params[3 + axis]) * (term->shape[axis] - 1);
    graph->wide |= reach > NARROW_LIMIT || (term->kind == SN_T_BOUND && term->params[0] > NARROW_LIMIT);
    // How many elements a load has matters only to a term that goes through them all, which a gather does not.
    if (term->kind != SN_T_LOAD) graph->wide |= sn_term_count(term) > NARROW_LIMIT;
    if (term->kind != SN_T_GATHER && term->operand_count)
        graph->wide |= sn_term_count(term->operands[0]) > NARROW_LIMIT;
}

// Equal numbers count as one operand here, so that x*c written twice is one value. Apart from that each keeps its own
// param, so that a kernel's code does not depend on which of its numbers happen to be equal.
static int64_t identity_of(const sn_term *term) {
    return term->kind == SN_T_NUMBER ? -1 - term->params[0] : term->id;
}

sn_term *sn_term_intern(sn_graph *graph, const sn_term *draft) {
    int64_t key[3 + SN_MAX_RANK + SN_MAX_OPERANDS + SN_MAX_RANK * (SN_MAX_RANK + 1)];
    size_t length = 0;
    key[length++] =
        draft->kind | draft->rank << 8 | draft->dtype << 16 | draft->weak << 24 | (int64_t)draft->slot << 32;
    key[length++] = (int64_t)(uintptr_t)draft->op;
    key[length++] = draft->operand_count;
    for (int axis = 0; axis < draft->rank; axis++) key[length++] = draft->shape[axis];
    for (int i = 0; i < draft->operand_count; i++) key[length++] = identity_of(draft->operands[i]);
    if ((sn_term_is_op(draft, SN_OP_ADD) || sn_term_is_op(draft, SN_OP_MUL)) && key[length - 2] > key[length - 1]) {
        key[length - 2] = identity_of(draft->operands[1]);
        key[length - 1] = identity_of(draft->operands[0]);
    }
    for (int i = 0; i < draft->param_count; i++) key[length++] = draft->params[i];

    sn_entry *entry = sn_table_entry(&graph->known_terms, graph->arena, key, length * sizeof *key);
    if (entry->pointer) return entry->pointer;
    sn_status status = sn_shape_check("the result", draft->rank, draft->shape);
    if (status != SN_OK) sn_refuse(graph, status, "%s", sn_error());
    sn_term *term = entry->pointer = SN_COPY(graph->arena, sn_term, draft, 1);
    term->id = graph->terms.count;
    term->operands = SN_COPY(graph->arena, sn_term *, draft->operands, draft->operand_count);
    term->params = entry->key + length - draft->param_count;
    term->has_dot = sn_term_is_product(term);
    term->has_layout = term->layout != SN_DENSE;
    for (int i = 0; i < term->operand_count; i++) {
        term->has_dot |= term->operands[i]->has_dot;
        term->has_layout |= term->operands[i]->has_layout;
    }
    if (term->has_layout) sn_inherit_layout(graph, term);
    if (graph->analysed) sn_note_size(graph, term);
    SN_PUSH(graph->arena, graph->terms, term);
    return term;
}

sn_term sn_draft_like(sn_term_kind kind, const sn_term *x) {
    sn_term draft = {.kind = kind, .rank = x->rank, .dtype = x->dtype, .operand_type = x->dtype, .rounded = x->rounded};
    draft.weak = draft.weak_operands = x->weak || (sn_term_is_number(x) && x->dtype == SN_F64);
    memcpy(draft.shape, x->shape, sizeof draft.shape);
    return draft;
}

sn_term *sn_term_let(sn_graph *graph, sn_term *x) {
    if (sn_term_is_number(x)) return x;
    int64_t statement = graph->now;
    sn_term draft = sn_draft_like(SN_T_LET, x);
    draft.operands = &x;
    draft.params = &statement;
    draft.operand_count = draft.param_count = 1;
    return sn_term_intern(graph, &draft);
}

int sn_checked_axis(const sn_graph *graph, int64_t axis, const sn_term *x) {
    if (axis < -x->rank || axis >= x->rank)
        sn_refuse(graph, SN_ERR_SHAPE, "axis %" PRId64 " is out of range: the operand is %s", axis, SN_SHAPE_OF(x));
    return (int)(axis < 0 ? axis + x->rank : axis);
}

unsigned sn_checked_axes(const sn_graph *graph, sn_ints axes, const sn_term *x) {
    unsigned set = axes.count ? 0 : (1U << x->rank) - 1;
    for (int i = 0; i < axes.count; i++) {
        int axis = sn_checked_axis(graph, axes.at[i], x);
        if (set >> axis & 1) sn_refuse(graph, SN_ERR_SHAPE, "axis %d is given twice", axis);
        set |= 1U << axis;
    }
    return set;
}

bool sn_broadcast_shape(int *rank, int64_t *shape, int other_rank, const int64_t *other) {
    for (; *rank < other_rank; ++*rank) {
        memmove(shape + 1, shape, (size_t)*rank * sizeof *shape);
        shape[0] = 1;
    }
    for (int axis = 0; axis < other_rank; axis++) {
        int64_t *size = &shape[*rank - other_rank + axis];
        if (*size == 1) *size = other[axis];
        if (*size != other[axis] && other[axis] != 1) return false;
    }
    return true;
}

sn_place sn_graph_temporary(sn_graph *graph, sn_dtype dtype, int rank, const int64_t *shape) {
    int buffer = graph->buffers.count;
    int64_t bytes = sn_shape_count(rank, shape) * (int64_t)sn_element_size(dtype);
    SN_PUSH(graph->arena, graph->buffers, (sn_buffer){.group = buffer, .align = 16, .bytes = bytes});
    return (sn_place){buffer, dtype, sn_geometry_contiguous(rank, shape)};
}

sn_region sn_place_region(const sn_graph *graph, const sn_place *place) {
    const sn_buffer *buffer = &graph->buffers.at[place->buffer];
    int64_t element = (int64_t)sn_element_size(place->dtype);
    sn_region region = {
        .group = buffer->group, .start = buffer->address + place->geometry.offset * element, .element = element};
    for (int axis = 0; axis < place->geometry.rank; axis++) {
        if (place->geometry.shape[axis] == 1) continue;
        region.sizes[region.rank] = place->geometry.shape[axis];
        region.strides[region.rank++] = place->geometry.strides[axis] * element;
    }
    return region;
}

bool sn_places_overlap(const sn_graph *graph, const sn_place *a, const sn_place *b) {
    if (graph->buffers.at[a->buffer].group != graph->buffers.at[b->buffer].group) return false;
    if (!sn_shape_count(a->geometry.rank, a->geometry.shape) || !sn_shape_count(b->geometry.rank, b->geometry.shape))
        return false;
    sn_region first = sn_place_region(graph, a);
    sn_region second = sn_place_region(graph, b);
    return sn_regions_overlap(&first, &second);
}

int sn_graph_align(const sn_graph *graph, int buffer, int64_t offset, sn_dtype dtype) {
    if (graph->device == SN_CPU) return 1;
    return 1 << __builtin_ctzll((uint64_t)offset * sn_element_size(dtype) | (uint64_t)graph->buffers.at[buffer].align |
                                16);
}

sn_place sn_load_place(const sn_term *load) {
    sn_place place = {(int)load->params[0], load->dtype, {.rank = load->rank, .offset = load->params[2]}};
    for (int axis = 0; axis < load->rank; axis++) {
        place.geometry.shape[axis] = load->shape[axis];
        place.geometry.strides[axis] = load->params[3 + axis];
    }
    return place;
}

int sn_writes_before(const sn_buffer *group, int statement) {
    int low = 0;
    for (int high = group->writes.count; low < high;) {
        int middle = (low + high) / 2;
        if (group->writes.at[middle] >= statement)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// The search gives up at a multiple of SN_NEAR_WRITES, so that neighbouring statements mostly agree on the answer.
static int last_write(const sn_graph *graph, const sn_place *place) {
    const sn_buffer *group = &graph->buffers.at[graph->buffers.at[place->buffer].group];
    int count = sn_writes_before(group, graph->now);
    int first_searched = (count / SN_NEAR_WRITES - 1) * SN_NEAR_WRITES;
    for (int i = count; i-- > 0;) {
        sn_place written = sn_load_place(graph->statements.at[group->writes.at[i]].destination);
        if (i < first_searched || sn_places_overlap(graph, place, &written)) return group->writes.at[i];
    }
    return -1;
}

sn_term *sn_term_load(sn_graph *graph, const sn_place *place) {
    const sn_geometry *geometry = &place->geometry;
    int64_t params[3 + SN_MAX_RANK] = {place->buffer, last_write(graph, place), geometry->offset};
    sn_term draft = {.kind = SN_T_LOAD, .rank = geometry->rank, .dtype = place->dtype, .rounded = true};
    for (int axis = 0; axis < geometry->rank; axis++) {
        draft.shape[axis] = geometry->shape[axis];
        params[3 + axis] = geometry->shape[axis] > 1 ? geometry->strides[axis] : 0;
    }
    draft.params = params;
    draft.param_count = 3 + geometry->rank;
    return sn_term_intern(graph, &draft);
}
