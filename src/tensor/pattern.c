// Sparse patterns: validating them, keeping their arrays, and deriving the other orders of their entries.
//
// All of that is done on the host, so a pattern on a GPU keeps a copy of its two arrays there.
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

// Memory that goes with a pattern: from malloc if the device is the CPU.
typedef struct block {
    struct block *next;
    sn_device device;
    void *memory;
    size_t bytes;
} block;

typedef struct record {
    sn_pattern pattern;
    _Atomic int64_t references;
    sn_device device;
    sn_compressed host, along;
    bool borrowed; // the caller may free or change its arrays once the matrix that wraps them is freed

    // Written under one of the pattern locks.
    _Atomic bool has_across, has_lines;
    sn_compressed across;
    const int32_t *lines;
    block *blocks;

    // On a GPU, who last let go of a reference, and whether they differed from the one before. Under SN_LOCK_RECORDS.
    bool released, across_streams;
    pthread_t thread;
    void *stream;
} record;

// Never NULL for want of elements.
static void *new_array(int64_t count, size_t size) {
    return calloc((size_t)count + 1, size);
}

static size_t offset_bytes(const sn_compressed *c) {
    return (size_t)(c->lines + 1) * sn_offset_size(c->wide);
}

static size_t index_bytes(const sn_compressed *c) {
    return (size_t)c->count * sizeof(int32_t);
}

static sn_status free_block(const block *b) {
    if (b->device != SN_CPU) return sn_engine_of(b->device)->release(b->device, b->memory, b->bytes);
    free(b->memory);
    return SN_OK;
}

// Frees the memory with the pattern, or at once if that cannot be noted. NULL is an allocation that has failed.
static sn_status keep(record *r, sn_device device, void *memory, size_t bytes) {
    if (!memory) return sn_fail_memory();
    block kept = {r->blocks, device, memory, bytes}, *b = malloc(sizeof *b);
    if (!b) {
        free_block(&kept);
        return sn_fail_memory();
    }
    *b = kept;
    r->blocks = b;
    return SN_OK;
}

// Points *array, which is on the host, to the same bytes on the pattern's device.
static sn_status upload(record *r, const void **array, size_t bytes) {
    if (r->device == SN_CPU) return SN_OK;
    void *to;
    SN_TRY(sn_engine_of(r->device)->upload(r->device, *array, bytes, &to));
    SN_TRY(keep(r, r->device, to, bytes ? bytes : 1));
    *array = to;
    return SN_OK;
}

// The other way: *array is on the pattern's device.
static sn_status download(record *r, const void **array, size_t bytes) {
    if (r->device == SN_CPU) return SN_OK;
    const void *from = *array;
    void *to = calloc(bytes + 1, 1);
    SN_TRY(keep(r, SN_CPU, to, bytes));
    *array = to;
    return bytes ? sn_engine_of(r->device)->copy(SN_CPU, to, r->device, from, bytes) : SN_OK;
}

// Takes over an array from malloc that only the device will read, unless `status` is already a failure.
static sn_status move_to_device(record *r, sn_status status, void *array, size_t bytes, const void **moved) {
    const void *placed = array;
    bool stays = status == SN_OK && r->device == SN_CPU;
    if (status == SN_OK) status = stays ? keep(r, SN_CPU, array, bytes) : upload(r, &placed, bytes);
    *moved = status == SN_OK ? placed : NULL;
    if (!stays) free(array);
    return status;
}

// Fills in the fields that follow from `host_offsets`.
static sn_status survey_lines(record *r, sn_compressed *c) {
    const sn_compressed host = {.wide = c->wide, .offsets = c->host_offsets};
    c->occupied_count = c->longest = 0;
    for (int64_t line = 0; line < c->lines; line++) {
        int64_t length = sn_line_start(&host, line + 1) - sn_line_start(&host, line);
        c->occupied_count += length > 0;
        if (length > c->longest) c->longest = length;
    }
    if (c->occupied_count == c->lines) return SN_OK;

    int32_t *occupied = new_array(c->occupied_count, sizeof *occupied);
    if (!occupied) return sn_fail_memory();
    for (int64_t line = 0, used = 0; line < c->lines; line++)
        if (sn_line_start(&host, line + 1) > sn_line_start(&host, line)) occupied[used++] = (int32_t)line;
    const void *moved;
    SN_TRY(move_to_device(r, SN_OK, occupied, (size_t)c->occupied_count * sizeof *occupied, &moved));
    c->occupied = moved;
    return SN_OK;
}

// A loop over each line would mispredict its end, so these two work in blocks that vector instructions take whole.
enum { BLOCK = 32 };

bool sn_lines_ascend(const sn_compressed *host) {
    const int32_t *indices = host->indices;
    int64_t drops = 0, i = 1;
    for (; i + BLOCK <= host->count; i += BLOCK) {
        int32_t in_block = 0;
        for (int j = 0; j < BLOCK; j++) in_block += indices[i + j - 1] >= indices[i + j];
        drops += in_block;
    }
    for (; i < host->count; i++) drops += indices[i - 1] >= indices[i];
    // Those from one line to the next do not count.
    for (int64_t line = 1; line < host->lines && drops > 0; line++) {
        int64_t start = sn_line_start(host, line);
        if (start > sn_line_start(host, line - 1) && start < host->count) drops -= indices[start - 1] >= indices[start];
    }
    return drops == 0;
}

void sn_list_lines(const sn_compressed *host, int32_t *lines) {
    for (int64_t line = 0; line < host->lines; line++) {
        int64_t i = sn_line_start(host, line), end = sn_line_start(host, line + 1);
        for (; i < end && i + BLOCK <= host->count; i += BLOCK)
            for (int j = 0; j < BLOCK; j++) lines[i + j] = (int32_t)line;
        for (; i < end; i++) lines[i] = (int32_t)line;
    }
}

// `seen` has a bit for each index. All are clear before and after.
static bool has_repeat(const int32_t *indices, int64_t count, uint8_t *seen) {
    bool repeat = false;
    for (int64_t i = 0; i < count; i++) {
        repeat |= seen[indices[i] / 8] >> indices[i] % 8 & 1;
        seen[indices[i] / 8] |= (uint8_t)(1 << indices[i] % 8);
    }
    for (int64_t i = 0; i < count; i++) seen[indices[i] / 8] = 0;
    return repeat;
}

static sn_status find_repeats(const sn_compressed *host, bool *repeats) {
    if (sn_lines_ascend(host)) return SN_OK;
    uint8_t *seen = NULL;
    for (int64_t line = 0; line < host->lines && !*repeats; line++) {
        int64_t start = sn_line_start(host, line), count = sn_line_start(host, line + 1) - start;
        if (count < 2 || sn_indices_ascend(host->indices + start, count)) continue;
        if (!seen) seen = new_array(host->width / 8, 1);
        if (!seen) return sn_fail_memory();
        *repeats = has_repeat(host->indices + start, count, seen);
    }
    free(seen);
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
        int64_t line = 0;
        while (sn_line_start(host, line + 1) <= entry) line++;
        return sn_fail(SN_ERR_INDEX, NULL,
                       "entry %" PRId64 " has the index %" PRId32 ", but its %s, %" PRId64 ", has %" PRId64 " elements",
                       entry, host->indices[entry], line_name, line, host->width);
    }
    return SN_OK;
}

static record *new_record(const sn_compressed *given, sn_device device) {
    static _Atomic uint64_t identities;
    record *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    uint64_t identity = atomic_fetch_add(&identities, 1) + 1;
    r->pattern = (sn_pattern){identity, identity, given->count, given->wide, false};
    r->references = 1;
    r->device = device;
    r->host = (sn_compressed){.lines = given->lines,
                              .width = given->width,
                              .count = given->count,
                              .wide = given->wide,
                              .offsets = given->offsets,
                              .indices = given->indices};
    r->along = r->host;
    return r;
}

// Completes a record whose two arrays are in both places, or destroys it if `status` is a failure.
static sn_status complete(record *r, sn_status status, sn_pattern **pattern) {
    r->along.host_offsets = r->host.offsets;
    if (status == SN_OK) status = find_repeats(&r->host, &r->pattern.repeats);
    if (status == SN_OK) status = survey_lines(r, &r->along);
    if (status == SN_OK)
        *pattern = &r->pattern;
    else
        sn_pattern_release(&r->pattern);
    return status;
}

// The indices are read only once the offsets have confirmed how many there are.
static sn_status fetch_and_validate(record *r, const char *line) {
    SN_TRY(sn_engine_of(r->device)->open(r->device));
    SN_TRY(download(r, &r->host.offsets, offset_bytes(&r->host)));
    SN_TRY(validate_offsets(&r->host, line));
    const void *indices = r->host.indices;
    SN_TRY(download(r, &indices, index_bytes(&r->host)));
    r->host.indices = indices;
    return validate_indices(&r->host, line);
}

sn_status sn_pattern_borrow(const sn_compressed *given, sn_device device, const char *line, sn_pattern **pattern) {
    record *r = new_record(given, device);
    if (!r) return sn_fail_memory();
    r->borrowed = true;
    return complete(r, fetch_and_validate(r, line), pattern);
}

static sn_status keep_and_upload(record *r) {
    sn_status kept = keep(r, SN_CPU, (void *)r->host.offsets, 0);
    SN_TRY(keep(r, SN_CPU, (void *)r->host.indices, 0));
    SN_TRY(kept);
    SN_TRY(sn_engine_of(r->device)->open(r->device));
    if (r->device != SN_CPU && sn_cuda_engine.is_capturing())
        return sn_fail(SN_ERR_ARGUMENT, NULL, "no sparse pattern can be made while the stream is being captured");
    SN_TRY(upload(r, &r->along.offsets, offset_bytes(&r->host)));
    const void *indices = r->host.indices;
    SN_TRY(upload(r, &indices, index_bytes(&r->host)));
    r->along.indices = indices;
    return SN_OK;
}

sn_status sn_pattern_adopt(const sn_compressed *given, sn_device device, sn_pattern **pattern) {
    record *r = new_record(given, device);
    if (r) return complete(r, keep_and_upload(r), pattern);
    free((void *)given->offsets);
    free((void *)given->indices);
    return sn_fail_memory();
}

static void *duplicate(const void *array, size_t bytes) {
    void *copy = malloc(bytes + 1);
    return copy && bytes ? memcpy(copy, array, bytes) : copy;
}

sn_status sn_pattern_share(sn_pattern *pattern, sn_device device, sn_pattern **shared) {
    record *r = (record *)pattern;
    if (r->device == device && !r->borrowed) {
        atomic_fetch_add(&r->references, 1);
        *shared = pattern;
        return SN_OK;
    }
    sn_compressed copy = r->host;
    copy.offsets = duplicate(copy.offsets, offset_bytes(&copy));
    copy.indices = duplicate(copy.indices, index_bytes(&copy));
    SN_TRY(sn_pattern_adopt(&copy, device, shared));
    (*shared)->origin = pattern->origin;
    return SN_OK;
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

sn_status sn_pattern_release(sn_pattern *pattern) {
    record *r = (record *)pattern;
    if (r->device != SN_CPU) note_stream(r);
    if (atomic_fetch_sub(&r->references, 1) > 1) return SN_OK;
    // The arrays are freed on this stream, but work on a matrix that was freed on another may still be reading them.
    sn_status status = r->across_streams ? sn_cuda_engine.drain(r->device) : SN_OK;
    if (r->along.learned) sn_sparse_engine_of(r->device)->forget(r->along.learned, r->device);
    if (r->across.learned) sn_sparse_engine_of(r->device)->forget(r->across.learned, r->device);
    while (r->blocks) {
        block *b = r->blocks;
        r->blocks = b->next;
        sn_status freed = free_block(b);
        if (freed != SN_OK) status = freed;
        free(b);
    }
    free(r);
    return status;
}

const sn_compressed *sn_pattern_on_host(const sn_pattern *pattern) {
    return &((const record *)pattern)->host;
}

bool sn_pattern_equal(const sn_pattern *a, const sn_pattern *b) {
    const sn_compressed *x = sn_pattern_on_host(a), *y = sn_pattern_on_host(b);
    if (a->origin == b->origin) return true;
    if (x->lines != y->lines || x->width != y->width) return false;
    for (int64_t line = 1; line <= x->lines; line++)
        if (sn_line_start(x, line) != sn_line_start(y, line)) return false;
    return x->count == 0 || memcmp(x->indices, y->indices, index_bytes(x)) == 0;
}

// A counting sort by index. `offsets` starts as zeros, and has one element to spare: counts go in two places late, so
// that moving each start along as its line fills leaves the finished offsets.
static void transpose(const sn_compressed *from, void *offsets, int32_t *indices, void *order) {
    bool wide = from->wide;
    for (int64_t entry = 0; entry < from->count; entry++) {
        int64_t slot = (int64_t)from->indices[entry] + 2;
        sn_offset_set(offsets, wide, slot, sn_offset_at(offsets, wide, slot) + 1);
    }
    for (int64_t slot = 2; slot <= from->width; slot++)
        sn_offset_set(offsets, wide, slot, sn_offset_at(offsets, wide, slot) + sn_offset_at(offsets, wide, slot - 1));
    for (int64_t line = 0, entry = 0; line < from->lines; line++)
        for (int64_t end = sn_line_start(from, line + 1); entry < end; entry++) {
            int64_t slot = (int64_t)from->indices[entry] + 1, place = sn_offset_at(offsets, wide, slot);
            sn_offset_set(offsets, wide, slot, place + 1);
            indices[place] = (int32_t)line;
            sn_offset_set(order, wide, place, entry);
        }
}

static sn_status derive_across(record *r) {
    sn_compressed *c = &r->across;
    *c = (sn_compressed){.lines = r->host.width, .width = r->host.lines, .count = r->host.count, .wide = r->host.wide};
    c->transposed = r->pattern.repeats ? NULL : &r->along;
    size_t size = sn_offset_size(c->wide);
    void *offsets = new_array(c->lines + 1, size);
    SN_TRY(keep(r, SN_CPU, offsets, 0));
    c->offsets = c->host_offsets = offsets;

    int32_t *indices = new_array(c->count, sizeof *indices);
    void *order = new_array(c->count, size);
    sn_status status = indices && order ? SN_OK : sn_fail_memory();
    if (status == SN_OK) transpose(&r->host, offsets, indices, order);
    const void *moved;
    status = move_to_device(r, status, indices, index_bytes(c), &moved);
    c->indices = moved;
    SN_TRY(move_to_device(r, status, order, (size_t)c->count * size, &c->order));
    SN_TRY(upload(r, &c->offsets, offset_bytes(c)));
    return survey_lines(r, c);
}

static sn_status derive_lines(record *r) {
    int32_t *lines = new_array(r->host.count, sizeof *lines);
    if (!lines) return sn_fail_memory();
    sn_list_lines(&r->host, lines);
    const void *moved;
    SN_TRY(move_to_device(r, SN_OK, lines, index_bytes(&r->host), &moved));
    r->lines = moved;
    return SN_OK;
}

static sn_status derive_once(record *r, _Atomic bool *done, sn_status (*derive)(record *)) {
    if (atomic_load_explicit(done, memory_order_acquire)) return SN_OK;
    sn_lock_name lock = (sn_lock_name)(SN_LOCK_FIRST_PATTERN + r->pattern.identity % SN_PATTERN_LOCKS);
    sn_lock(lock);
    sn_status status = SN_OK;
    if (!atomic_load(done)) {
        status = derive(r);
        atomic_store(done, status == SN_OK);
    }
    sn_unlock(lock);
    return status;
}

sn_status sn_pattern_compressed(sn_pattern *pattern, bool across, sn_compressed **compressed) {
    record *r = (record *)pattern;
    *compressed = across ? &r->across : &r->along;
    return across ? derive_once(r, &r->has_across, derive_across) : SN_OK;
}

sn_status sn_pattern_indices(sn_pattern *pattern, const int32_t **indices) {
    *indices = ((record *)pattern)->along.indices;
    return SN_OK;
}

sn_status sn_pattern_lines(sn_pattern *pattern, const int32_t **lines) {
    record *r = (record *)pattern;
    SN_TRY(derive_once(r, &r->has_lines, derive_lines));
    *lines = r->lines;
    return SN_OK;
}
