// What the library's own functions share, to move tensors of every layout and to read them on the host.
#ifndef SN_LIBRARY_MATRICES_H
#define SN_LIBRARY_MATRICES_H

#include "tensor/entries.h"
#include "tensor/pattern_owner.h"

// A sparse matrix where plain loops can read it.
typedef struct sn_host_sparse {
    const sn_compressed *lines;
    bool by_rows;
    sn_dtype dtype;
    const void *values; // NULL for a pattern
    sn_tensor fetched;  // for sn_free, even after a failure
} sn_host_sparse;

sn_status sn_host_sparse_of(const sn_tensor *s, sn_host_sparse *host, const char *site);

typedef struct sn_triplet {
    int32_t row, column;
    double value;
} sn_triplet;

// The entry at this place among the values, which is in this line.
static inline sn_triplet sn_host_entry(const sn_host_sparse *host, int64_t line, int64_t place) {
    int32_t index = host->lines->indices[place];
    double value = sn_value_at(host->values, host->dtype, place);
    return host->by_rows ? (sn_triplet){(int32_t)line, index, value} : (sn_triplet){index, (int32_t)line, value};
}

// The dtype that a sparse matrix or a file of reals has for values of this one.
static inline sn_dtype sn_real_dtype_for(sn_dtype dtype) {
    return dtype == SN_F64 || dtype == SN_I32 || dtype == SN_I64 ? SN_F64 : SN_F32;
}

// Writes a sparse matrix's entries into a dense one of its shape and device that holds zeros.
sn_status sn_sparse_spread(const sn_tensor *zeros, const sn_tensor *s, const char *site);

// A tensor that has just been made, if filling it succeeded. Otherwise it is freed. The message has its call site.
sn_tensor sn_kept_if_filled(sn_tensor fresh, sn_status status);

// Moves the bytes between two dense, contiguous tensors of one dtype and shape.
sn_status sn_transfer(const sn_tensor *dst, const sn_tensor *src, const char *site);

// Whether x is dense, contiguous, and of this device and dtype.
bool sn_is_block(const sn_tensor *x, sn_device device, sn_dtype dtype);

// Points *readable to x if that is such a block, and else to a copy that is. The caller gives *copy, which starts
// zeroed, to sn_free.
sn_status sn_block_of(const sn_tensor *x, sn_device device, sn_dtype dtype, sn_tensor *readable, sn_tensor *copy,
                      const char *site);

static inline sn_status sn_host_dense_of(const sn_tensor *x, sn_dtype dtype, sn_tensor *readable, sn_tensor *copy,
                                         const char *site) {
    return sn_block_of(x, SN_CPU, dtype, readable, copy, site);
}

#endif
