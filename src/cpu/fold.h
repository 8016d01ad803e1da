// Folds reduce a tile where it lies, along its rows or across them, with the partial results in registers.
#ifndef SN_CPU_FOLD_H
#define SN_CPU_FOLD_H

#include "cpu/code.h"

enum {
    SN_CPU_FOLDED_ROWS = SN_CPU_BLOCK_VECTORS, // that a fold across rows combines as a tree, and so as one term
    // Its step first takes this many rows as one, where they lie end to end and have fewer columns than that.
    SN_CPU_JOINED_ROWS = 16,
    SN_CPU_JOINED_BELOW = 64,
};

// Rows of contiguous elements.
typedef struct sn_cpu_rows {
    const char *first;
    int64_t step; // in bytes
    int64_t count, length;
    int64_t ahead; // the bytes from an element to the one to prefetch, or 0
} sn_cpu_rows;

// One reduction of one type of element, at one level. Both functions write whole vectors.
struct sn_cpu_fold {
    // to[row] = the row's elements. A sum's rows are no longer than those of a chain's ALONG codes.
    void (*along)(char *to, const sn_cpu_rows *from);
    // to[column] = the column's elements, and if it `keeps` also what was there. Of two rows, either may be `to`.
    void (*across)(char *to, bool keeps, const sn_cpu_rows *from);
    // The step that sums floats across rows, with each row multiplied by its in[1]. Its instruction is the rows' load.
    sn_cpu_work *weighted;
    int element_size;
    int lanes;                     // the results in a vector
    const sn_cpu_fold *of_results; // the fold that combines what this one gives
};

static inline sn_cpu_rows sn_cpu_rows_of(const sn_cpu_step *step, const sn_cpu_frame *frame, int64_t rows,
                                         int64_t columns) {
    return (sn_cpu_rows){frame->places[step->in[0].place], step->in[0].row_step, rows, columns, step->ahead};
}

// The steps that apply step->fold to in[0].
sn_cpu_work sn_cpu_fold_along, sn_cpu_fold_across;
// Along rows that are each one vector, in a line of their own.
sn_cpu_work sn_cpu_fold_vectors;

#endif
