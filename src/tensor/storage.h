// Owned memory. A record is never freed, only reused under a new generation, so a stale tensor can always be told.
#ifndef SN_TENSOR_STORAGE_H
#define SN_TENSOR_STORAGE_H

#include <stdatomic.h>

#include <sinter/tensor.h>

typedef struct sn_storage {
    _Atomic uint64_t generation;
    void *memory;
    size_t bytes;
    sn_device device;
    struct sn_storage *next_free;
} sn_storage;

static inline bool sn_storage_is_live(const sn_storage *storage, uint64_t generation) {
    return !storage || atomic_load_explicit(&storage->generation, memory_order_relaxed) == generation;
}

// A contiguous tensor with no memory. Its `data` is a 256-aligned address that overlaps no memory and no other
// placeholder, so that planning treats it like any tensor.
sn_tensor sn_tensor_placeholder(sn_device device, sn_dtype dtype, int rank, const int64_t *shape, const char *site);

#endif
