// Reductions that a step of their own does a whole row at a time, reading it where it lies:
// - inner products of gathered rows, such as a sampled product's, and sums of gathered rows. A chain would copy the
//   rows before it used them;
// - inner products of bf16 rows, which a chain would widen in order, at twice the cost;
// - the position of each row's extreme, for which a chain takes two sweeps.
// The kernel is rewritten as the epilogue of a product, and that step stands for the product.
#ifndef SN_CPU_WHOLE_ROWS_H
#define SN_CPU_WHOLE_ROWS_H

#include "cpu/level.h"

// The most rows in a search's batch, and the most bytes in its copy.
enum { SN_CPU_SEARCH_BATCH = 1024, SN_CPU_TURNED_BYTES = 40 * SN_CPU_LINE };

typedef struct sn_cpu_whole_rows {
    // The args of its PRODUCT are the shifts of an inner product's rows, of which one may be SN_NONE; or for a sum, the
    // number of the table's rows and the step between them.
    sn_kernel epilogue;
    const char *phrase; // for an explanation
    sn_cpu_work *work;
    sn_dtype dtype;
    int64_t length; // of a row
    struct {
        const sn_access *access;
        bool wide_shift;
    } rows[2]; // a search has one, and a sum has the table and its indices
    // A search. Short rows, and those that lie across memory, go side by side, with a row in each lane.
    bool seeks_least;
    int64_t batch;    // the rows that do so at a time, or 0
    sn_cpu_step turn; // copies a batch from place 1 to place 0, unless it has no work because they already lie so
    sn_instr instrs[];
} sn_cpu_whole_rows;

// What the step finds through frame->factors.
typedef struct sn_cpu_row_factors {
    sn_cpu_factors factors;
    const sn_cpu_whole_rows *whole;
    void *const *buffers;
} sn_cpu_row_factors;

// The result refers to the kernel. It is NULL if the kernel has another form or memory is short.
sn_cpu_whole_rows *sn_cpu_find_whole_rows(const sn_kernel *kernel, const sn_cpu_level *level);
void sn_cpu_free_whole_rows(sn_cpu_whole_rows *whole);

#endif
