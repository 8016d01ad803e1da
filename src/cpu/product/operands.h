// What the dense product's vector code works from. multiply.c and pack.c are built for each SIMD level and lane width.
//
// A *panel* is a few vectors' worth of b's columns, and a *piece* of it is up to SN_CPU_PRODUCT_DEPTH *words* deep. A
// word is what a lane holds: one element, or for bf16 two neighbours along k.
#ifndef SN_CPU_PRODUCT_OPERANDS_H
#define SN_CPU_PRODUCT_OPERANDS_H

#include <stdatomic.h>

#include "cpu/code.h"

enum {
    SN_CPU_PRODUCT_ROWS = 6, // of the block that is summed in registers
    // The words that are added there before they join the total: a piece stays in L1, and rounding errors grow no
    // faster than in a blocked BLAS.
    SN_CPU_PRODUCT_DEPTH = 128,
    SN_CPU_PRODUCT_BAND = 8 * SN_CPU_PRODUCT_ROWS, // the most rows that share a piece
    SN_CPU_PACKED_WORDS = 16,                      // the depth that one part of the packing takes
};

// Steps are in bytes.
typedef struct sn_cpu_operand_view {
    const char *data;
    int64_t row_step, column_step, batch_step;
    sn_layout layout; // if it is packed, the steps are unused
} sn_cpu_operand_view;

typedef enum sn_cpu_panels {
    SN_PANELS_NEAR,      // b is read where it is, and is in the cache
    SN_PANELS_FAR,       // b is read where it is, a few rows at a time so that the processor prefetches them
    SN_PANELS_BY_PIECES, // each piece is packed just before its use
    SN_PANELS_PACKED,    // all are packed beforehand, one after another. The last has as few vectors as it needs
} sn_cpu_panels;

typedef struct sn_cpu_dense_operands {
    sn_cpu_factors factors; // first, so that the epilogue's steps find the rest
    sn_dtype dtype;
    sn_cpu_operand_view a, b;
    int64_t m, n, k; // of one batch. The epilogue's rows are those of all the batches
    bool is_bare;    // the tiles lie in the destination, so nothing is written past their rows
    sn_cpu_panels panels;
    char *packed;
    atomic_bool packed_has_tiny; // as pack.h defines it
} sn_cpu_dense_operands;

static inline int64_t sn_cpu_words(sn_dtype dtype, int64_t elements) {
    return dtype == SN_BF16 ? (elements + 1) / 2 : elements;
}

#endif
