// The compiled kernels of scatters. There are few kinds, so each is kept from its first use until sn_cleanup.
#ifndef SN_CUDA_SCATTER_KERNELS_H
#define SN_CUDA_SCATTER_KERNELS_H

#include "cuda/module.h"
#include "engine/engine.h"

typedef enum sn_scatter_step {
    SN_SCATTER_RANK, // scatter_sort.cuh
    SN_SCATTER_COUNT,
    SN_SCATTER_MOVE,
    SN_SCATTER_APPLY, // scatter_apply.cuh
    SN_SCATTER_JOIN,
    SN_SCATTER_ADD, // scatter_atomic.cuh
    SN_SCATTER_TALLY,
    SN_SCATTER_STEPS,
} sn_scatter_step;

// What is compiled in.
typedef struct sn_scatter_kind {
    sn_device device;
    sn_dtype dtype, value_dtype;
    bool add;
    int team_log;
    int points, batch; // that a thread takes of an entry, and the entries that it loads at once
} sn_scatter_kind;

static inline bool sn_scatter_uses_atomics(const sn_scatter_kind *kind) {
    return kind->add && (kind->dtype == SN_I32 || kind->dtype == SN_I64);
}

// Only the steps that the kind takes are there.
typedef struct sn_scatter_kernels {
    sn_module *modules[SN_SCATTER_STEPS];
    CUfunction functions[SN_SCATTER_STEPS];
} sn_scatter_kernels;

sn_status sn_scatter_kernels_of(const sn_scatter_kind *kind, const sn_scatter_kernels **kernels);

// Lets go of them all. No other thread may be inside the library.
void sn_scatter_kernels_clean_up(void);

#endif
