// Loads and stores, and the rule for their overlap inside one kernel: two accesses of which one is a store are either
// apart, or at the same address at every point. A load of what the kernel has stored takes the stored value instead.
#include <string.h>

#include "plan/lower/lowering.h"

// The step between the elements of a place that are neighbours in row-major order, if there is one such step.
static bool has_even_step(const sn_geometry *geometry, int64_t *step) {
    sn_geometry flat = *geometry;
    int64_t count = sn_shape_count(flat.rank, flat.shape);
    if (!sn_geometry_reshape(&flat, 1, &count)) return false;
    *step = flat.strides[0];
    return true;
}

static sn_access access_at(sn_lowering *l, const sn_place *place, const sn_point *point) {
    const sn_geometry *geometry = &place->geometry;
    sn_affine address = SN_AFFINE(geometry->offset);
    int64_t shift_steps = 0; // the bits of every factor that a shift is multiplied by
    bool in_range = true;
    int64_t step;
    if (point->has_position && has_even_step(geometry, &step)) {
        sn_affine_add(l, &address, &point->position, step);
        shift_steps = point->position.shift == SN_NONE ? 0 : step;
        in_range = sn_affine_within(l, &point->position, sn_shape_count(geometry->rank, geometry->shape));
    } else {
        for (int axis = 0; axis < geometry->rank; axis++) {
            if (geometry->shape[axis] == 1 || geometry->strides[axis] == 0) continue;
            sn_affine_add(l, &address, &point->at[axis], geometry->strides[axis]);
            if (point->at[axis].shift != SN_NONE) shift_steps |= geometry->strides[axis];
            in_range &= sn_affine_within(l, &point->at[axis], geometry->shape[axis]);
        }
    }
    sn_access access = sn_affine_access(&address);
    access.buffer = place->buffer;
    access.align = sn_graph_align(l->graph, place->buffer, access.offset | shift_steps, place->dtype);
    if (!in_range) access.guard = (int)point->guard;
    return access;
}

// The bytes that an access reaches: exactly if it is affine, unguarded and dense, else all of its place.
static sn_region region_of(const sn_lowering *l, const sn_place *place, const sn_access *access) {
    sn_region region = sn_place_region(l->graph, place);
    if (access->shift != SN_NONE || access->guard != SN_NONE || access->layout != SN_DENSE) return region;
    region.start += (access->offset - place->geometry.offset) * region.element;
    region.rank = l->space->rank;
    for (int d = 0; d < region.rank; d++) {
        region.sizes[d] = l->space->dims[d].size;
        region.strides[d] = access->strides[d] * region.element;
    }
    return region;
}

static int64_t byte_address(const sn_lowering *l, const sn_access *access, sn_dtype dtype) {
    return l->graph->buffers.at[access->buffer].address + access->offset * (int64_t)sn_element_size(dtype);
}

// Whether an emitted access and another, which overlap, are at the same address at every point.
static bool coincide(const sn_lowering *l, int emitted, const sn_access *access, sn_dtype dtype) {
    const sn_instr *instr = &l->outcome.draft.instrs[emitted];
    const sn_access *other = &l->outcome.draft.accesses[instr->access];
    return instr->type == dtype && access->shift == SN_NONE && other->shift == SN_NONE &&
           access->layout == other->layout && byte_address(l, access, dtype) == byte_address(l, other, dtype) &&
           memcmp(access->strides, other->strides, sizeof access->strides) == 0;
}

static _Noreturn void hazard(sn_lowering *l, sn_term *load) {
    l->outcome.culprit = load;
    sn_lowering_stop(l, SN_HAZARD);
}

static int load_from(sn_lowering *l, sn_term *term, const sn_place *place, int version, sn_access access) {
    sn_touch load = {.term = term->home ? NULL : term, .region = region_of(l, place, &access)};
    for (int i = l->stores.count; i-- > 0;) {
        const sn_touch *store = &l->stores.at[i];
        if (!sn_regions_overlap(&load.region, &store->region)) continue;
        if (!coincide(l, store->instr, &access, place->dtype)) hazard(l, load.term);
        if (store->statement > version) {
            if (!access.overlap) access.overlap = i + 1;
            continue;
        }
        l->outcome.shares |= l->is_new;
        int value = l->outcome.draft.instrs[store->instr].args[0];
        return sn_emit_cast(l, value, place->dtype, place->dtype, true);
    }

    int count = l->outcome.draft.instr_count;
    load.instr = sn_emit(l, sn_instr_of(SN_I_LOAD, place->dtype, SN_NONE, SN_NONE, SN_NONE), &access);
    if (load.instr == count) SN_PUSH(l->arena, l->loads, load);
    return load.instr;
}

int sn_lower_load(sn_lowering *l, sn_term *term, const sn_place *place, int version, const sn_point *point) {
    return load_from(l, term, place, version, access_at(l, place, point));
}

int sn_lower_packed_load(sn_lowering *l, const sn_term *matrix, const sn_point *point) {
    const int64_t n = matrix->shape[0];
    if (l->graph->device != SN_CPU || n < 2 || n > SN_PACKED_PITCH / 2) return SN_NONE;
    sn_term *values = sn_structured_values(l->graph, matrix);
    // The values may have been copied out of a store's way.
    if (values->home ? values->home_task < l->task->number : values->stored && l->is_new) return SN_NONE;
    const bool is_upper = matrix->layout == SN_PACKED_UPPER;
    sn_affine position = SN_AFFINE(0);
    for (int axis = 0; axis < 2; axis++) {
        if (point->at[axis].shift != SN_NONE || !sn_affine_within(l, &point->at[axis], n)) return SN_NONE;
        sn_affine_add(l, &position, &point->at[axis], axis == is_upper ? SN_PACKED_PITCH : 1);
    }
    const sn_place place = sn_load_place(values);
    sn_access access = sn_affine_access(&position);
    access.buffer = place.buffer;
    access.layout = is_upper ? SN_PACKED_LOWER : matrix->layout;
    return load_from(l, values, &place, sn_load_version(values), access);
}

void sn_lower_store(sn_lowering *l, int value) {
    const sn_place *place = &l->task->place;
    sn_access access = access_at(l, place, l->origin);
    sn_draft *draft = &l->outcome.draft;
    access.overlap = l->stores.count + 1;
    sn_touch store = {.statement = l->task->statement, .region = region_of(l, place, &access)};
    for (int i = 0; i < l->loads.count; i++) {
        const sn_touch *load = &l->loads.at[i];
        if (!sn_regions_overlap(&load->region, &store.region)) continue;
        if (!coincide(l, load->instr, &access, place->dtype)) hazard(l, load->term);
        draft->accesses[draft->instrs[load->instr].access].overlap = access.overlap;
    }

    for (int i = 0; i < l->stores.count; i++) {
        const sn_touch *earlier = &l->stores.at[i];
        if (!sn_regions_overlap(&earlier->region, &store.region)) continue;
        if (!coincide(l, earlier->instr, &access, place->dtype)) hazard(l, NULL);
        draft->stores[i] = SN_NONE;
    }
    store.instr = sn_emit(l, sn_instr_of(SN_I_STORE, place->dtype, value, SN_NONE, SN_NONE), &access);
    draft->stores[draft->store_count++] = store.instr;
    SN_PUSH(l->arena, l->stores, store);
}
