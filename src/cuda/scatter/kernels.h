// The ways in which a GPU scatters, and the kernels of each.
#ifndef SN_CUDA_SCATTER_KERNELS_H
#define SN_CUDA_SCATTER_KERNELS_H

#include "cuda/kernel_set.h"

typedef enum sn_scatter_way {
    SN_BY_ATOMICS, // scatter_atomic.cuh: add, tally
    SN_BY_SEARCH,  // scatter_search.cuh: search
    SN_BY_LASTS,   // scatter_lasts.cuh: fill, empty
    SN_BY_SLOTS,   // scatter_slots.cuh: fill, empty
    SN_BY_SORTING, // scatter_sorted.cuh: apply, and join if it adds
} sn_scatter_way;

// Their places in the set of their way.
enum { SN_SCATTER_ADD, SN_SCATTER_TALLY };
enum { SN_SCATTER_SEARCH };
enum { SN_SCATTER_FILL, SN_SCATTER_EMPTY };
enum { SN_SCATTER_APPLY, SN_SCATTER_JOIN };

// What is compiled in.
typedef struct sn_scatter_kind {
    sn_scatter_way way;
    sn_dtype dtype, value_dtype;
    bool add;
    bool nests; // the inner space has several dimensions
    int team_log;
    int points, batch; // that a thread takes of an entry, and the entries that it loads at once
    bool one_slab;     // with cells, whether a team has all of an entry's points at once
    bool ranks;        // by slots, whether the list is short enough to be ranked
    bool carries;      // by sorting, whether entries hold their values in place of their sources
} sn_scatter_kind;

int sn_scatter_threads(sn_scatter_way way);

sn_status sn_scatter_kernels_of(const sn_scatter_kind *kind, sn_device device, const sn_kernel_set **kernels);

#endif
