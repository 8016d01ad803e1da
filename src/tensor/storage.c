// Tensors that own their memory, and the records by which freed memory is recognised.
#include "tensor/storage.h"

#include <pthread.h>
#include <stdlib.h>

#include <sinter/storage.h>

#include "base/error.h"
#include "engine/engine.h"
#include "tensor/geometry.h"

static sn_storage *free_records;
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_records(void) {
    pthread_mutex_lock(&records_lock);
}

static void unlock_records(void) {
    pthread_mutex_unlock(&records_lock);
}

// A child must not inherit the lock from a thread that it does not have.
__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(lock_records, unlock_records, unlock_records);
}

static sn_storage *take_record(void) {
    lock_records();
    sn_storage *record = free_records;
    if (record) free_records = record->next_free;
    unlock_records();
    return record ? record : calloc(1, sizeof *record);
}

static void return_record(sn_storage *record) {
    record->memory = NULL;
    lock_records();
    record->next_free = free_records;
    free_records = record;
    unlock_records();
}

static sn_status allocate(sn_tensor *tensor, bool zeroed) {
    const sn_engine *engine = sn_engine_of(tensor->device);
    SN_TRY(engine->open(tensor->device));
    sn_storage *record = take_record();
    if (!record) return sn_fail_memory();

    // Even a tensor without elements gets an address of its own, so that it needs no special case.
    size_t bytes = sn_tensor_bytes(tensor);
    record->bytes = bytes ? bytes : 1;
    record->device = tensor->device;
    sn_status status = engine->allocate(record->device, record->bytes, zeroed, &record->memory);
    if (status != SN_OK) {
        return_record(record);
        return status;
    }
    tensor->data = record->memory;
    tensor->owner_ = true;
    tensor->storage_ = record;
    tensor->generation_ = atomic_load(&record->generation);
    return SN_OK;
}

sn_tensor sn_tensor_make(sn_memory memory, sn_device device, sn_dtype dtype, int rank, const int64_t *shape,
                         const char *site) {
    if (memory == SN_MEMORY_NONE) return sn_tensor_placeholder(device, dtype, rank, shape, site);
    sn_tensor tensor;
    sn_status status = sn_tensor_describe(&tensor, "new", device, dtype, rank, shape);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    status = allocate(&tensor, memory != SN_MEMORY_UNWRITTEN);
    if (status == SN_OK) return tensor;
    sn_error_set(NULL, "new: no %s tensor (%s) can be made on %s: %s", sn_dtype_name(dtype),
                 sn_shape_phrase(rank, shape).text, sn_device_phrase(device).text, sn_error());
    return sn_tensor_failed(status, site);
}

sn_tensor sn_tensor_make_like(sn_memory memory, sn_tensor like, const char *site) {
    if (like.error_) return like;
    sn_status status = sn_tensor_check(&like, NULL);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    return sn_tensor_make(memory, like.device, like.dtype, like.rank, like.shape, site);
}

sn_tensor sn_make_(sn_memory memory, sn_device device, sn_ints dtype_and_shape, const char *site) {
    return sn_tensor_make(memory, device, (sn_dtype)dtype_and_shape.at[0], dtype_and_shape.count - 1,
                          dtype_and_shape.at + 1, site);
}

sn_status sn_free(sn_tensor *tensor) {
    if (!tensor) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the pointer to the tensor is null");
    sn_storage *record = tensor->storage_;
    if (!record && (!tensor->data || tensor->placeholder_)) return SN_OK;
    if (!record) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the tensor only borrows its memory");
    if (!tensor->owner_) return sn_fail(SN_ERR_ARGUMENT, NULL, "free: the tensor is a view; free what it views");

    // Of several threads that free copies of one tensor, only one raises the generation.
    uint64_t generation = tensor->generation_;
    if (!atomic_compare_exchange_strong(&record->generation, &generation, generation + 1))
        return sn_fail(SN_ERR_EXPIRED, NULL, "free: the tensor's memory has already been freed");
    sn_status status = sn_engine_of(record->device)->release(record->device, record->memory, record->bytes);
    return_record(record);
    tensor->data = NULL;
    return status;
}
