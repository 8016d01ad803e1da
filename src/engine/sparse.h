// Products with a sparse matrix, which an engine computes together with the elementwise work after them.
#ifndef SN_ENGINE_SPARSE_H
#define SN_ENGINE_SPARSE_H

#include "engine/kernel.h"

// A sparse pattern, line by line, with its arrays on the device that computes. It has been validated, and never
// changes. A line's indices may be unsorted and may repeat.
typedef struct sn_compressed {
    int64_t lines, width, count; // lines and width fit 31 bits
    bool wide;                   // `offsets` and `order` are i64, not i32
    const void *offsets;         // lines + 1, from 0 to count
    const int32_t *indices;      // count, each below width
    const void *order;           // NULL, or for each entry where its value is
    // With an `order`, the pattern whose entries lie as the values do. NULL if some position has several entries.
    const struct sn_compressed *transposed;
    // The lines that have entries, ascending. The array is NULL if that is all of them.
    int64_t occupied_count;
    const int32_t *occupied;
    int64_t longest; // the most entries in a line
    // What the engine has worked out about it, such as a balanced partition: NULL at first. Several threads may race to
    // set it. The pattern's owner gives it to `forget`.
    void *_Atomic learned;
} sn_compressed;

// An element of `offsets` or `order`.
static inline int64_t sn_offset_at(const void *array, bool wide, int64_t index) {
    return wide ? ((const int64_t *)array)[index] : ((const int32_t *)array)[index];
}

// s @ b, with s sparse, m by k, and b dense, k by n. m and n are at least 1. Unstored entries are skipped, so a NaN in
// b reaches only the rows that have an entry for it.
typedef struct sn_sparse_product {
    sn_dtype dtype; // f32 or f64: of the values, of b and of the result
    int64_t m, k, n;
    // Of s: what may decide the generated code. The entry count is not here, for it changes from batch to batch.
    bool wide, ordered;
    int values; // a buffer, or SN_NONE if each is 1
    int64_t values_offset;
    // b is SN_NONE for a vector of ones. Otherwise its rows are contiguous and `b_step` apart, which may be any number.
    int b;
    int64_t b_offset, b_step;
    int b_align; // as sn_access's
    // The epilogue is needed only in the rows that have entries, and the others must not be touched.
    bool occupied_only;
    // As a fused product's, but a size of 1 has no dimension: the rank is (m > 1) + (n > 1).
    const sn_kernel *epilogue;
} sn_sparse_product;

// Where an operand of the product starts, or NULL if it has no buffer.
static inline const char *sn_sparse_operand(const sn_sparse_product *product, void *const *buffers, int buffer,
                                            int64_t offset) {
    if (buffer == SN_NONE || !buffers[buffer]) return NULL;
    return (const char *)buffers[buffer] + offset * (int64_t)sn_element_size(product->dtype);
}

// Like an sn_program, it belongs to one thread.
typedef struct sn_sparse_program sn_sparse_program;

// Results are as accurate as a blocked sum, and have the same bits on every run. Only `run` needs the device.
typedef struct sn_sparse_engine {
    sn_status (*prepare)(const sn_sparse_product *product, sn_device device, sn_sparse_program **program);
    void (*discard)(sn_sparse_program *program);
    // Fills in `learned`, if it has a use for it. It is called before each run, outside any recording of a graph.
    sn_status (*learn)(sn_compressed *s, sn_device device);
    void (*forget)(void *learned, sn_device device);
    sn_status (*run)(sn_sparse_program *program, const sn_compressed *s, void *const *buffers, const sn_value *params);
    sn_status (*describe)(const sn_sparse_product *product, sn_device device, FILE *strategy, FILE *source);
} sn_sparse_engine;

extern const sn_sparse_engine sn_cpu_sparse, sn_cuda_sparse;

static inline const sn_sparse_engine *sn_sparse_engine_of(sn_device device) {
    return device == SN_CPU ? &sn_cpu_sparse : &sn_cuda_sparse;
}

#endif
