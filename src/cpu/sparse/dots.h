// Inner products of gathered rows, such as a sampled product's. As a reduction, each row would be copied before it was
// used. So the kernel is rewritten as the epilogue of a product whose step reads the rows where they are.
#ifndef SN_CPU_SPARSE_DOTS_H
#define SN_CPU_SPARSE_DOTS_H

#include "cpu/level.h"

typedef struct sn_cpu_dots {
    // Of rank 1. The args of its PRODUCT are the two rows' shifts, of which one may be SN_NONE.
    sn_kernel epilogue;
    int64_t length; // of a row
    struct {
        const sn_access *access;
        bool wide_shift;
    } rows[2];
    sn_cpu_work *multiply;
    sn_instr instrs[];
} sn_cpu_dots;

// What the step finds through frame->factors.
typedef struct sn_cpu_dot_factors {
    sn_cpu_factors factors;
    const sn_cpu_dots *dots;
    void *const *buffers;
} sn_cpu_dot_factors;

// Gives a block for `free`, which refers to the kernel, or NULL if the kernel has another form or memory is short.
sn_cpu_dots *sn_cpu_find_dots(const sn_kernel *kernel, const sn_cpu_level *level);

#endif
