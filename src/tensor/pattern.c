// Sparse patterns: keeping their arrays, and whatever is derived from those when it is first needed.
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/locks.h"
#include "engine/engine.h"
#include "tensor/pattern_owner.h"

typedef struct record {
    sn_pattern pattern;
    _Atomic int64_t references;
    sn_device device;
    sn_sparse_arrays along;
    bool borrowed; // the caller may free or change its offsets and indices once the matrix that wraps them is freed

    // Written under one of the pattern locks.
    _Atomic bool has_across, has_lines, has_host;
    sn_sparse_arrays across, host;
    void *lines;

    // On a GPU, who last let go of a reference, and whether they differed from the one before. Under SN_LOCK_RECORDS.
    bool released, across_streams;
    pthread_t thread;
    void *stream;
} record;

sn_status sn_pattern_can_be_made(sn_device device) {
    SN_TRY(sn_engine_of(device)->open(device));
    if (device == SN_CPU || !sn_cuda_engine.is_capturing()) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, NULL, "no sparse pattern can be made while the stream is being captured");
}

sn_status sn_pattern_adopt(sn_sparse_arrays *arrays, sn_pattern **pattern) {
    static _Atomic uint64_t identities;
    record *r = calloc(1, sizeof *r);
    if (!r) return sn_fail_memory();
    const uint64_t identity = atomic_fetch_add(&identities, 1) + 1;
    r->pattern = (sn_pattern){identity, identity, arrays->pattern.count, arrays->pattern.wide, arrays->repeats};
    r->references = 1;
    r->device = arrays->device;
    r->along = *arrays;
    r->along.values = NULL;
    arrays->pattern = (sn_compressed){0};
    *pattern = &r->pattern;
    return SN_OK;
}

static sn_status validate_offsets(const sn_compressed *host, const char *line_name) {
    if (sn_line_start(host, 0) != 0)
        return sn_fail(SN_ERR_INDEX, NULL, "the first offset is %" PRId64 ", not 0", sn_line_start(host, 0));
    for (int64_t line = 0; line < host->lines; line++)
        if (sn_line_start(host, line + 1) < sn_line_start(host, line))
            return sn_fail(SN_ERR_INDEX, NULL, "%s %" PRId64 " starts at the offset %" PRId64 " but ends at %" PRId64,
                           line_name, line, sn_line_start(host, line), sn_line_start(host, line + 1));
    if (sn_line_start(host, host->lines) != host->count)
        return sn_fail(SN_ERR_INDEX, NULL, "the last offset is %" PRId64 ", but there are %" PRId64 " entries",
                       sn_line_start(host, host->lines), host->count);
    return SN_OK;
}

static sn_status validate_indices(const sn_compressed *host, const char *line_name) {
    for (int64_t entry = 0; entry < host->count; entry++) {
        if (host->indices[entry] >= 0 && host->indices[entry] < host->width) continue;
        return sn_fail(SN_ERR_INDEX, NULL,
                       "entry %" PRId64 " has the index %" PRId32 ", but its %s, %" PRId64 ", has %" PRId64 " elements",
                       entry, host->indices[entry], line_name, sn_line_of(host, entry), host->width);
    }
    return SN_OK;
}

// An engine says only that there is a flaw, and this names the first. The indices are read only once the offsets have
// confirmed how many there are.
static sn_status refuse(const sn_sparse_arrays *flawed, const char *line) {
    sn_sparse_arrays offsets_only = *flawed, host = {0};
    offsets_only.pattern.count = 0;
    sn_status status = sn_sparse_arrays_copy(&offsets_only, SN_CPU, &host);
    host.pattern.count = flawed->pattern.count;
    if (status == SN_OK) status = validate_offsets(&host.pattern, line);
    sn_sparse_arrays_free(&host);
    if (status == SN_OK) status = sn_sparse_arrays_copy(flawed, SN_CPU, &host);
    if (status == SN_OK) status = validate_indices(&host.pattern, line);
    sn_sparse_arrays_free(&host);
    return status == SN_OK ? sn_fail(SN_ERR_INDEX, NULL, "the arrays changed while they were checked") : status;
}

// Leaves out what is the caller's, so that the rest can be freed.
static void forget_borrowed(sn_sparse_arrays *arrays) {
    arrays->pattern.offsets = NULL;
    arrays->pattern.indices = NULL;
}

sn_status sn_pattern_borrow(const sn_compressed *given, sn_device device, const char *line, sn_pattern **pattern) {
    const sn_pattern_engine *engine = sn_pattern_engine_of(device);
    sn_sparse_arrays arrays = {.device = device, .pattern = *given, .dtype = SN_F32};
    bool valid;
    SN_TRY(sn_pattern_can_be_made(device));
    SN_TRY(engine->check(&arrays, &valid));
    if (!valid) return refuse(&arrays, line);

    sn_status status = engine->survey(&arrays);
    if (status == SN_OK) status = sn_pattern_adopt(&arrays, pattern);
    if (status == SN_OK) ((record *)*pattern)->borrowed = true;
    forget_borrowed(&arrays);
    sn_sparse_arrays_free(&arrays);
    return status;
}

// Field by field, since another thread may be setting `learned`.
sn_sparse_arrays sn_pattern_arrays(const sn_pattern *pattern) {
    const sn_sparse_arrays *along = &((const record *)pattern)->along;
    const sn_compressed *own = &along->pattern;
    return (sn_sparse_arrays){.device = along->device,
                              .pattern = {.lines = own->lines,
                                          .width = own->width,
                                          .count = own->count,
                                          .wide = own->wide,
                                          .offsets = own->offsets,
                                          .indices = own->indices},
                              .sorted = along->sorted,
                              .repeats = along->repeats,
                              .dtype = along->dtype};
}

sn_status sn_pattern_share(sn_pattern *pattern, sn_device device, sn_pattern **shared) {
    record *r = (record *)pattern;
    if (r->device == device && !r->borrowed) {
        atomic_fetch_add(&r->references, 1);
        *shared = pattern;
        return SN_OK;
    }
    SN_TRY(sn_pattern_can_be_made(device));
    sn_sparse_arrays copy = {0};
    sn_status status = sn_sparse_arrays_copy(&r->along, device, &copy);
    if (status == SN_OK) status = sn_pattern_adopt(&copy, shared);
    if (status == SN_OK) (*shared)->origin = pattern->origin;
    sn_sparse_arrays_free(&copy);
    return status;
}

// The thread counts too, since cudaStreamPerThread is another stream in each.
static void note_stream(record *r) {
    sn_lock(SN_LOCK_RECORDS);
    if (r->released && (r->stream != sn_stream() || !pthread_equal(r->thread, pthread_self())))
        r->across_streams = true;
    r->released = true;
    r->thread = pthread_self();
    r->stream = sn_stream();
    sn_unlock(SN_LOCK_RECORDS);
}

static size_t line_bytes(const record *r) {
    return (size_t)(r->pattern.count + 1) * sizeof(int32_t);
}

static sn_status free_lines(record *r) {
    const sn_status status = r->lines ? sn_engine_of(r->device)->release(r->device, r->lines, line_bytes(r)) : SN_OK;
    r->lines = NULL;
    return status;
}

static sn_status free_arrays(sn_sparse_arrays *arrays) {
    if (arrays->pattern.learned) sn_sparse_engine_of(arrays->device)->forget(arrays->pattern.learned, arrays->device);
    return sn_sparse_arrays_free(arrays);
}

sn_status sn_pattern_release(sn_pattern *pattern) {
    record *r = (record *)pattern;
    if (r->device != SN_CPU) note_stream(r);
    if (atomic_fetch_sub(&r->references, 1) > 1) return SN_OK;
    // The arrays are freed on this stream, but work on a matrix that was freed on another may still be reading them.
    sn_status status = r->across_streams ? sn_cuda_engine.drain(r->device) : SN_OK;
    if (r->borrowed) forget_borrowed(&r->along);
    const sn_status freed[] = {free_lines(r), free_arrays(&r->along), free_arrays(&r->across), free_arrays(&r->host)};
    for (size_t i = 0; i < sizeof freed / sizeof *freed; i++)
        if (freed[i] != SN_OK) status = freed[i];
    free(r);
    return status;
}

// Each of these three takes the record, and first frees whatever a failed attempt has left.

static sn_status derive_across(void *context) {
    record *r = context;
    const sn_pattern_engine *engine = sn_pattern_engine_of(r->device);
    const sn_sparse_arrays along = sn_pattern_arrays(&r->pattern);
    const sn_arrangement how = {true, along.pattern.width, along.pattern.lines, SN_PAYLOAD_ORDER};
    SN_TRY(sn_sparse_arrays_free(&r->across));
    SN_TRY(engine->arrange(&along, &how, &r->across));
    r->across.pattern.transposed = r->pattern.repeats ? NULL : &r->along.pattern;
    return engine->survey(&r->across);
}

static sn_status derive_lines(void *context) {
    record *r = context;
    SN_TRY(free_lines(r));
    void *lines;
    SN_TRY(sn_engine_of(r->device)->allocate(r->device, line_bytes(r), false, &lines));
    r->lines = lines;
    return sn_pattern_engine_of(r->device)->list_lines(&r->along, lines);
}

static sn_status derive_host(void *context) {
    record *r = context;
    const sn_sparse_arrays arrays = sn_pattern_arrays(&r->pattern);
    SN_TRY(sn_sparse_arrays_free(&r->host));
    return sn_sparse_arrays_copy(&arrays, SN_CPU, &r->host);
}

static sn_status derive_once(record *r, _Atomic bool *done, sn_status (*derive)(void *context)) {
    if (atomic_load_explicit(done, memory_order_acquire)) return SN_OK;
    sn_lock_name lock = (sn_lock_name)(SN_LOCK_FIRST_PATTERN + r->pattern.identity % SN_PATTERN_LOCKS);
    sn_lock(lock);
    sn_status status = SN_OK;
    if (!atomic_load(done)) {
        status = r->device == SN_CPU ? derive(r) : sn_cuda_engine.outside_capture(r->device, derive, r);
        atomic_store(done, status == SN_OK);
    }
    sn_unlock(lock);
    return status;
}

sn_status sn_pattern_compressed(sn_pattern *pattern, bool across, sn_compressed **compressed) {
    record *r = (record *)pattern;
    *compressed = across ? &r->across.pattern : &r->along.pattern;
    return across ? derive_once(r, &r->has_across, derive_across) : SN_OK;
}

sn_status sn_pattern_indices(sn_pattern *pattern, const int32_t **indices) {
    *indices = ((record *)pattern)->along.pattern.indices;
    return SN_OK;
}

sn_status sn_pattern_lines(sn_pattern *pattern, const int32_t **lines) {
    record *r = (record *)pattern;
    SN_TRY(derive_once(r, &r->has_lines, derive_lines));
    *lines = r->lines;
    return SN_OK;
}

sn_status sn_pattern_on_host(sn_pattern *pattern, const sn_compressed **host) {
    record *r = (record *)pattern;
    *host = r->device == SN_CPU ? &r->along.pattern : &r->host.pattern;
    return r->device == SN_CPU ? SN_OK : derive_once(r, &r->has_host, derive_host);
}

static bool are_equal(const sn_compressed *x, const sn_compressed *y) {
    if (x->lines != y->lines || x->width != y->width) return false;
    for (int64_t line = 1; line <= x->lines; line++)
        if (sn_line_start(x, line) != sn_line_start(y, line)) return false;
    return x->count == 0 || memcmp(x->indices, y->indices, (size_t)x->count * sizeof *x->indices) == 0;
}

sn_status sn_pattern_equal(sn_pattern *a, sn_pattern *b, bool *equal) {
    *equal = a->origin == b->origin;
    if (*equal || a->count != b->count) return SN_OK;
    const sn_compressed *x, *y;
    SN_TRY(sn_pattern_on_host(a, &x));
    SN_TRY(sn_pattern_on_host(b, &y));
    *equal = are_equal(x, y);
    return SN_OK;
}
