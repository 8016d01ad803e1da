// A SIMD level: the files under simd/, built for one instruction set and for each of the two lane widths.
#ifndef SN_CPU_LEVEL_H
#define SN_CPU_LEVEL_H

#include "cpu/code.h"
#include "cpu/pool.h"
#include "cpu/sparse/rows.h"

// The loops for an op that has no code. The second of each pair, which may be NULL, takes one number for y.
typedef struct sn_cpu_loops {
    sn_cpu_loop *floats[2], *integers[2];
} sn_cpu_loops;

// Adds to y what the rows from `first` to `end` of a packed symmetric matrix give to its product with x. y has room for
// whole vectors.
typedef void sn_cpu_packed_rows(void *y, const void *matrix, const void *x, int64_t first, int64_t end);

typedef struct sn_cpu_lanes {
    int count;       // in a vector
    bool shuffles;   // `copy` follows a step's shuffle
    int panel_width; // of a product's packed operand
    // Interprets step->codes. Their views' column steps are one element, or 0 for a number or a block's own spill,
    // except in a stepped load.
    sn_cpu_work *chain;
    // out = in[0], for elements no wider than a lane and any steps.
    sn_cpu_work *copy;
    // out = source[shift] where the guard is not 0, for elements no wider than a lane.
    sn_cpu_work *gather;
    // out = the source, which is a packed matrix.
    sn_cpu_work *unpack;
    // out = the step's op over the window that starts at each element of in[0]. For floats.
    sn_cpu_work *pool;
    // The fold that reduces such elements to results of `size` bytes. There is one for every register type, and for
    // the extremes of bytes; for others it may be NULL.
    const sn_cpu_fold *(*find_fold)(sn_op_id op, sn_dtype elements, int size);
    // A BOUND instruction, whose operands are in[0] to in[2].
    sn_cpu_work *bound;
    // out = a tile of the product of frame->factors. It writes whole vectors, past the end of a row too.
    sn_cpu_work *multiply;
    // Packs b for it, given sn_cpu_dense_operands.
    sn_cpu_task *pack_panels;
    // As `multiply`, for the steps of whole_rows.h, and the sums of a sparse product.
    sn_cpu_work *dots, *bags, *search;
    sn_cpu_sparse_rows *sparse_rows;
    sn_cpu_packed_rows *packed_rows;
    // out = the index map. The source's steps are the map's, in elements.
    sn_cpu_work *index;
    // The source is as for `index`.
    sn_cpu_work *random;
    // 32-bit lanes only, for elements of any size. Contiguous rows of out = the one element at in[0].
    sn_cpu_work *fill;
    const sn_cpu_loops *library; // by op
    // 32-bit lanes only. The same two for lanes of one byte, whose loops all take one number for y.
    sn_cpu_work *byte_chain;
    sn_cpu_loop *const *byte_library;
} sn_cpu_lanes;

typedef struct sn_cpu_level {
    const char *name;
    const sn_cpu_lanes *narrow, *wide;
} sn_cpu_level;

extern const sn_cpu_level sn_cpu_portable;

// The level in use.
const sn_cpu_level *sn_cpu_current_level(void);

static inline const sn_cpu_lanes *sn_cpu_lanes_for(const sn_cpu_level *level, int element_bytes) {
    return element_bytes == 8 ? level->wide : level->narrow;
}

#endif
