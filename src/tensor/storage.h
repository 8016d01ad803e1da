// Owned memory. A record is never freed, only reused under a new generation, so a stale tensor can always be told.
#ifndef SN_TENSOR_STORAGE_H
#define SN_TENSOR_STORAGE_H

#include <stdatomic.h>

#include <sinter/storage.h>

typedef struct sn_storage {
    _Atomic uint64_t generation;
    void *memory; // NULL if a sparse matrix borrows its values or has none
    size_t bytes;
    sn_device device;
    struct sn_pattern *pattern; // a sparse matrix's, of which this holds a reference; else NULL
    _Atomic int holders;        // the owning tensor, until it is freed, and each export
    _Atomic bool shared;        // streams other than the freeing thread's may be using the memory
    bool in_graph;              // made while the caller was capturing a graph, which then owns the memory
    // If not NULL, what frees `memory`, in place of the device's engine.
    void (*dispose)(void *memory);
    struct sn_storage *next_free;
} sn_storage;

static inline bool sn_storage_is_live(const sn_storage *storage, uint64_t generation) {
    return !storage || atomic_load_explicit(&storage->generation, memory_order_relaxed) == generation;
}

// Checks these and writes a row-major descriptor with no data yet. A failure's message starts with `what`.
sn_status sn_tensor_describe(sn_tensor *tensor, const char *what, sn_device device, sn_dtype dtype, int rank,
                             const int64_t *shape);

// The same for a sparse or packed matrix, with no pattern yet.
sn_status sn_matrix_describe(sn_tensor *matrix, const char *what, sn_layout layout, sn_device device, sn_dtype dtype,
                             int64_t rows, int64_t columns);

// Gives a descriptor storage of its own. Takes over a reference to the pattern of a sparse one, even if it fails.
sn_status sn_tensor_own(sn_tensor *tensor, sn_memory memory, struct sn_pattern *pattern);

// Makes a descriptor of borrowed memory its owner: freeing it calls dispose(handle), once the GPU has finished with it.
sn_status sn_tensor_adopt(sn_tensor *tensor, void (*dispose)(void *handle), void *handle);

// Keeps a live record's memory for another library, whether or not its tensor is freed, until sn_storage_let_go.
void sn_storage_share(sn_storage *record);
void sn_storage_let_go(sn_storage *record);

// A new tensor with the shape, layout and pattern of a valid one.
sn_tensor sn_tensor_make_as(sn_memory memory, const sn_tensor *like, sn_device device, sn_dtype dtype,
                            const char *site);

// A dense vector over one of a matrix's arrays, which expires with it.
sn_tensor sn_tensor_array_in(const sn_tensor *matrix, const void *array, sn_dtype dtype, int64_t count);

// Checks a pointer from the caller to `count` elements, and what SN_POINTEE_ made of it.
sn_status sn_pointer_check(const char *what, const void *data, int pointee, sn_dtype dtype, int64_t count);

// The bytes that the stored elements would take if they were contiguous.
size_t sn_tensor_bytes(const sn_tensor *tensor);

// A tensor that carries the current error, with `site` put before its message.
__attribute__((cold)) sn_tensor sn_tensor_failed(sn_status status, const char *site);

// sn_check, with a call site for the message. An error that the tensor carries keeps its own.
sn_status sn_tensor_check(const sn_tensor *tensor, const char *site);

// The same, but the tensor must also have memory; and be dense or sparse as well; or be packed, with memory or not.
sn_status sn_tensor_check_memory(const sn_tensor *tensor, const char *what, const char *site);
sn_status sn_dense_check(const sn_tensor *tensor, const char *what, const char *site);
sn_status sn_sparse_check(const sn_tensor *s, const char *what, const char *site);
sn_status sn_packed_check(const sn_tensor *p, const char *what, const char *site);

// A contiguous tensor with no memory. Its `data` is a 256-aligned address that overlaps no memory and no other
// placeholder, so that planning treats it like any tensor.
sn_tensor sn_tensor_placeholder(sn_device device, sn_dtype dtype, int rank, const int64_t *shape, const char *site);

#endif
