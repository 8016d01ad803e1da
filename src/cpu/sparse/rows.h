// The sums of a sparse product on the CPU. rows.c is built for each SIMD level and lane width.
#ifndef SN_CPU_SPARSE_ROWS_H
#define SN_CPU_SPARSE_ROWS_H

#include "engine/sparse.h"

enum {
    SN_CPU_SPARSE_BLOCK = 256,    // entries that are added one after another. Longer rows are added pairwise
    SN_CPU_SPARSE_PREFETCH = 128, // cache lines of gathered rows that are on their way at once. Measured on Zen 4
};

typedef struct sn_cpu_sparse_operands {
    const sn_compressed *s;
    const char *values, *b; // either is NULL for ones
    int64_t b_step;         // in bytes
    int64_t first_column;   // the one that b points to
    int64_t n;
    bool prefetches;
    // NULL, or n sums for each chunk of entries that lies within one row. A chunk is a power of two, and aligned.
    const char *chunk_sums;
    int64_t chunk;
} sn_cpu_sparse_operands;

// Where the sums of some columns go. With one column, `row_step` is an element.
typedef struct sn_cpu_sparse_target {
    char *out;
    int64_t row_step; // in bytes
    int64_t column, columns;
} sn_cpu_sparse_target;

// Row r of the target is the sum of the entries from offsets[r] to offsets[r + 1], which are as wide as the pattern's.
typedef void sn_cpu_sparse_rows(const sn_cpu_sparse_operands *operands, const void *offsets, int64_t rows,
                                sn_cpu_sparse_target target);

#endif
