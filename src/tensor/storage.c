// Tensors that own their memory, and the records by which freed memory is recognised.
#include "tensor/storage.h"

#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>
#include <sinter/storage.h>

#include "base/error.h"
#include "base/locks.h"
#include "engine/engine.h"
#include "tensor/geometry.h"
#include "tensor/pattern_owner.h"

static sn_storage *free_records;

static sn_storage *take_record(sn_device device) {
    sn_lock(SN_LOCK_RECORDS);
    sn_storage *record = free_records;
    if (record) free_records = record->next_free;
    sn_unlock(SN_LOCK_RECORDS);
    if (!record) record = calloc(1, sizeof *record);
    if (!record) return NULL;
    record->device = device;
    record->dispose = NULL;
    record->in_graph = false;
    atomic_store_explicit(&record->holders, 1, memory_order_relaxed);
    atomic_store_explicit(&record->shared, false, memory_order_relaxed);
    return record;
}

// Frees what a record holds, and lets it be used again.
static sn_status return_record(sn_storage *record) {
    sn_status freed = SN_OK, released = record->pattern ? sn_pattern_release(record->pattern) : SN_OK;
    if (record->dispose)
        record->dispose(record->memory);
    else if (record->memory)
        freed = sn_engine_of(record->device)->release(record->device, record->memory, record->bytes);
    record->memory = NULL;
    record->pattern = NULL;
    sn_lock(SN_LOCK_RECORDS);
    record->next_free = free_records;
    free_records = record;
    sn_unlock(SN_LOCK_RECORDS);
    return freed == SN_OK ? released : freed;
}

static sn_status allocate_pinned(sn_storage *record) {
    void *memory;
    SN_TRY(sn_cuda_engine.allocate_pinned(record->bytes, &memory));
    record->memory = memset(memory, 0, record->bytes);
    record->dispose = sn_cuda_engine.release_pinned;
    record->shared = true;
    return SN_OK;
}

static sn_status allocate(sn_storage *record, size_t bytes, sn_memory kind) {
    const sn_engine *engine = sn_engine_of(record->device);
    SN_TRY(engine->open(record->device));
    // Even a tensor without elements gets an address of its own, so that it needs no special case.
    record->bytes = bytes ? bytes : 1;
    if (kind == SN_MEMORY_PINNED && record->device == SN_CPU && sn_cuda_count() > 0) return allocate_pinned(record);
    void *memory;
    SN_TRY(engine->allocate(record->device, record->bytes, kind != SN_MEMORY_UNWRITTEN, &memory));
    record->in_graph = record->device != SN_CPU && engine->is_capturing();
    record->memory = memory;
    return SN_OK;
}

static void give_to(sn_tensor *tensor, sn_storage *record) {
    tensor->storage_ = record;
    tensor->owner_ = true;
    tensor->generation_ = atomic_load(&record->generation);
}

sn_status sn_tensor_own(sn_tensor *tensor, sn_memory memory, sn_pattern *pattern) {
    sn_storage *record = take_record(tensor->device);
    if (!record) {
        if (pattern) sn_pattern_release(pattern);
        return sn_fail_memory();
    }
    record->pattern = pattern;
    tensor->storage_ = record;
    sn_status status = memory == SN_MEMORY_NONE ? SN_OK : allocate(record, sn_tensor_bytes(tensor), memory);
    if (status != SN_OK) {
        return_record(record);
        return status;
    }
    tensor->data = record->memory;
    tensor->read_only = !record->memory;
    give_to(tensor, record);
    return SN_OK;
}

sn_status sn_tensor_adopt(sn_tensor *tensor, void (*dispose)(void *handle), void *handle) {
    sn_storage *record = take_record(tensor->device);
    if (!record) return sn_fail_memory();
    record->memory = handle;
    record->dispose = dispose;
    record->shared = tensor->device != SN_CPU;
    give_to(tensor, record);
    return SN_OK;
}

// Freeing shared memory is not ordered on the streams that use it, so it waits for them all. Pinned memory may be in
// use on any GPU.
static sn_status await_users(const sn_storage *record) {
    for (int i = 0; record->shared && i < sn_cuda_count_if_used(); i++)
        if (record->device == SN_CPU || record->device == SN_CUDA_AT(i)) SN_TRY(sn_cuda_engine.drain(SN_CUDA_AT(i)));
    return SN_OK;
}

// The driver lets a graph free only what it has allocated.
static sn_status make_freeable(const sn_storage *record) {
    bool pooled = record->device != SN_CPU && !record->dispose && !record->in_graph;
    if (pooled && sn_cuda_engine.is_capturing())
        return sn_fail(SN_ERR_ARGUMENT, NULL,
                       "the stream is being captured, and the tensor is from before the capture");
    return await_users(record);
}

void sn_storage_share(sn_storage *record) {
    record->holders++;
    if (record->device != SN_CPU) record->shared = true;
}

// Memory that a GPU may still be using is better lost than handed out again.
void sn_storage_let_go(sn_storage *record) {
    if (--record->holders == 0 && make_freeable(record) == SN_OK) return_record(record);
}

// A descriptor with memory of its own, and with the pattern on its device if there is one.
static sn_tensor owning(sn_tensor tensor, sn_memory memory, sn_pattern *pattern, const char *site) {
    sn_status status = pattern ? sn_pattern_share(pattern, tensor.device, &pattern) : SN_OK;
    if (status == SN_OK) status = sn_tensor_own(&tensor, memory, pattern);
    if (status == SN_OK) return tensor;
    sn_error_set(NULL, "new: no %s tensor (%s) can be made on %s: %s", sn_dtype_name(tensor.dtype),
                 sn_shape_phrase(tensor.rank, tensor.shape).text, sn_device_phrase(tensor.device).text, sn_error());
    return sn_tensor_failed(status, site);
}

sn_tensor sn_tensor_make(sn_memory memory, sn_device device, sn_dtype dtype, int rank, const int64_t *shape,
                         const char *site) {
    if (memory == SN_MEMORY_NONE) return sn_tensor_placeholder(device, dtype, rank, shape, site);
    sn_tensor tensor;
    sn_status status = sn_tensor_describe(&tensor, "new", device, dtype, rank, shape);
    return status == SN_OK ? owning(tensor, memory, NULL, site) : sn_tensor_failed(status, site);
}

sn_tensor sn_tensor_make_as(sn_memory memory, const sn_tensor *like, sn_device device, sn_dtype dtype,
                            const char *site) {
    if (like->layout == SN_DENSE) return sn_tensor_make(memory, device, dtype, like->rank, like->shape, site);
    sn_tensor matrix;
    sn_status status = sn_matrix_describe(&matrix, "new", like->layout, device, dtype, like->shape[0], like->shape[1]);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    sn_pattern *pattern = sn_is_sparse(like->layout) ? like->storage_->pattern : NULL;
    if (memory != SN_MEMORY_NONE) return owning(matrix, memory, pattern, site);

    matrix.data = &matrix; // any address will do, to say that there are values
    matrix.storage_ = like->storage_;
    matrix.generation_ = like->generation_;
    return sn_tensor_placeholder_like(matrix, device, site);
}

sn_tensor sn_tensor_make_like(sn_memory memory, sn_tensor like, const char *site) {
    if (like.error_) return like;
    sn_status status = sn_tensor_check(&like, NULL);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    return sn_tensor_make_as(memory, &like, like.device, like.dtype, site);
}

sn_tensor sn_make_(sn_memory memory, sn_device device, sn_ints dtype_and_shape, const char *site) {
    return sn_tensor_make(memory, device, (sn_dtype)dtype_and_shape.at[0], dtype_and_shape.count - 1,
                          dtype_and_shape.at + 1, site);
}

sn_status sn_free(sn_tensor *tensor) {
    if (!tensor) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the pointer to the tensor is null");
    sn_storage *record = tensor->storage_;
    if (tensor->placeholder_ || (!record && !tensor->data)) return SN_OK;
    if (!record) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the tensor only borrows its memory");
    if (!tensor->owner_) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the tensor is a view; free what it views");

    uint64_t generation = tensor->generation_;
    sn_status status = sn_storage_is_live(record, generation) ? make_freeable(record) : SN_OK;
    if (status != SN_OK) return sn_fail_at(status, "free");

    // Of several threads that free copies of one tensor, only one raises the generation.
    if (!atomic_compare_exchange_strong(&record->generation, &generation, generation + 1))
        return sn_fail(SN_ERR_EXPIRED, NULL, "free: the tensor's memory has already been freed");
    tensor->data = NULL;
    return --record->holders == 0 ? return_record(record) : SN_OK;
}

sn_status sn_free_array(sn_tensor *const *tensors, size_t count) {
    if (!tensors && count > 0) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the array of tensors is null");
    sn_status last_error = SN_OK;
    for (size_t i = 0; i < count; i++) {
        sn_status status = sn_free(tensors[i]);
        if (status != SN_OK) last_error = status;
    }
    return last_error;
}
