// The memory of a sparse matrix's arrays, on any device.
#include "engine/patterns.h"

#include <inttypes.h>

#include "base/error.h"
#include "engine/engine.h"

// Past this, a count of bytes could overflow.
#define MOST_ENTRIES (INT64_C(1) << 56)

// The sizes that are allocated. None is 0, so that every array has an address.
static size_t offset_bytes(const sn_sparse_arrays *s) {
    return (size_t)(s->pattern.lines + 1) * sn_offset_size(s->pattern.wide);
}

static size_t index_bytes(const sn_sparse_arrays *s) {
    return (size_t)(s->room + SN_SPARE_INDICES) * sizeof(int32_t);
}

static size_t order_bytes(const sn_sparse_arrays *s) {
    return (size_t)(s->room + 1) * sn_offset_size(s->pattern.wide);
}

static size_t occupied_bytes(const sn_sparse_arrays *s) {
    return (size_t)(s->pattern.occupied_count + 1) * sizeof(int32_t);
}

size_t sn_sparse_value_bytes(const sn_sparse_arrays *s) {
    return (size_t)(s->room + 1) * sn_element_size(s->dtype);
}

// Does nothing, and gives NULL, if *status is already a failure.
static void *allocate(const sn_sparse_arrays *s, size_t bytes, bool zeroed, sn_status *status) {
    void *memory = NULL;
    if (*status == SN_OK) *status = sn_engine_of(s->device)->allocate(s->device, bytes, zeroed, &memory);
    return *status == SN_OK ? memory : NULL;
}

static sn_status allocate_all(sn_sparse_arrays *s, sn_payload payload) {
    sn_status status = s->pattern.count > MOST_ENTRIES ? sn_fail_memory() : SN_OK;
    s->room = s->pattern.count;
    s->pattern.offsets = allocate(s, offset_bytes(s), true, &status);
    s->pattern.indices = allocate(s, index_bytes(s), false, &status);
    if (payload == SN_PAYLOAD_ORDER) s->pattern.order = allocate(s, order_bytes(s), false, &status);
    if (payload == SN_PAYLOAD_VALUES) s->values = allocate(s, sn_sparse_value_bytes(s), false, &status);
    return status;
}

sn_status sn_sparse_arrays_make(const sn_sparse_arrays *like, int64_t lines, int64_t width, int64_t count,
                                sn_payload payload, sn_sparse_arrays *made) {
    const bool wide = count > INT32_MAX || (payload == SN_PAYLOAD_ORDER && like->pattern.wide);
    *made = (sn_sparse_arrays){.device = like->device,
                               .pattern = {.lines = lines, .width = width, .count = count, .wide = wide},
                               .dtype = like->dtype};
    return allocate_all(made, payload);
}

sn_status sn_sparse_arrays_add_occupied(sn_sparse_arrays *s) {
    sn_status status = SN_OK;
    s->pattern.occupied = allocate(s, occupied_bytes(s), false, &status);
    return status;
}

static sn_status copy_array(const sn_sparse_arrays *made, const void *to, const sn_sparse_arrays *s, const void *from,
                            int64_t count, size_t size) {
    if (!from || count == 0) return SN_OK;
    const sn_engine *engine = sn_engine_of(made->device == SN_CPU ? s->device : made->device);
    return engine->copy(made->device, (void *)to, s->device, from, (size_t)count * size);
}

sn_status sn_sparse_arrays_copy(const sn_sparse_arrays *s, sn_device device, sn_sparse_arrays *made) {
    const sn_compressed *from = &s->pattern, *to = &made->pattern;
    *made = (sn_sparse_arrays){.device = device,
                               .pattern = {.lines = from->lines,
                                           .width = from->width,
                                           .count = from->count,
                                           .wide = from->wide,
                                           .occupied_count = from->occupied_count,
                                           .longest = from->longest},
                               .sorted = s->sorted,
                               .repeats = s->repeats,
                               .dtype = s->dtype};
    SN_TRY(allocate_all(made, sn_payload_of(s)));
    if (from->occupied) SN_TRY(sn_sparse_arrays_add_occupied(made));
    SN_TRY(copy_array(made, to->offsets, s, from->offsets, from->lines + 1, sn_offset_size(from->wide)));
    SN_TRY(copy_array(made, to->indices, s, from->indices, from->count, sizeof(int32_t)));
    SN_TRY(copy_array(made, to->order, s, from->order, from->count, sn_offset_size(from->wide)));
    SN_TRY(copy_array(made, to->occupied, s, from->occupied, from->occupied_count, sizeof(int32_t)));
    SN_TRY(copy_array(made, made->values, s, s->values, from->count, sn_element_size(s->dtype)));
    // Only a copy within a GPU has not waited.
    if (device != SN_CPU && device == s->device) sn_cuda_engine.try_to_wait(device);
    return SN_OK;
}

static void release(const sn_sparse_arrays *s, const void *array, size_t bytes, sn_status *status) {
    const sn_status released = array ? sn_engine_of(s->device)->release(s->device, (void *)array, bytes) : SN_OK;
    if (released != SN_OK) *status = released;
}

sn_status sn_sparse_arrays_free(sn_sparse_arrays *s) {
    sn_status status = SN_OK;
    release(s, s->pattern.offsets, offset_bytes(s), &status);
    release(s, s->pattern.indices, index_bytes(s), &status);
    release(s, s->pattern.order, order_bytes(s), &status);
    release(s, s->pattern.occupied, occupied_bytes(s), &status);
    if (s->values) release(s, s->values, sn_sparse_value_bytes(s), &status);
    *s = (sn_sparse_arrays){0};
    return status;
}

sn_status sn_fail_pick(int64_t pick, int64_t lines) {
    return sn_fail(SN_ERR_INDEX, NULL, "sparse_take_rows: index %" PRId64 " is out of range for %" PRId64 " rows", pick,
                   lines);
}
