// What a kernel's strides and alignments allow: the width of its vectors, and the path of each access.
#ifndef SN_CUDA_STRATEGY_PATHS_H
#define SN_CUDA_STRATEGY_PATHS_H

#include "cuda/strategy/strategy.h"

enum { SN_VECTOR_BYTES = 16 };

static inline bool sn_touches_memory(const sn_instr *instr) {
    return instr->kind == SN_I_LOAD || instr->kind == SN_I_STORE;
}

static inline bool sn_is_plain(const sn_access *access) {
    return access->shift == SN_NONE && access->guard == SN_NONE;
}

// Whether the access runs over the dimensions from `first` to before `end` as if they were one.
bool sn_is_flat(const sn_kernel *kernel, const sn_access *access, int first, int end);

bool sn_has_path(const sn_strategy *strategy, const sn_kernel *kernel, sn_path path);

// Whether it varies with every dimension, so that each point brings in memory of its own.
bool sn_is_streamed(const sn_kernel *kernel, const sn_instr *instr);

// Whether `width` elements along `dim` are contiguous and aligned, wherever they start at a multiple of `width`.
bool sn_fits_vectors(const sn_kernel *kernel, const sn_instr *instr, int dim, int width);

// Sets width, whole, edges, anchor and the vector paths, for the widest vectors up to `limit` that most of the traffic
// can use. Without `ragged`, only whole vectors are considered. Accesses with another path are left alone.
void sn_choose_vectors(sn_strategy *strategy, const sn_kernel *kernel, int limit, bool ragged);

// For a reduction: whether memory is mostly contiguous across its rows.
bool sn_prefers_columns(const sn_kernel *kernel);

// Whether a load follows the larger of two coordinates, as in a symmetric packed matrix, and so is contiguous along
// the rows in some places and across them in others.
bool sn_reads_both_ways(const sn_kernel *kernel);

// For a map: whether it looks like a stencil, with several shifted windows of one array.
bool sn_rereads_rows(const sn_kernel *kernel);

// Whether a row store could overtake another thread's load of the old value. A block's barriers order its own loads,
// unless a guard puts one after the last; but they do not order those of other blocks.
bool sn_needs_fence(const sn_strategy *strategy, const sn_kernel *kernel);

// Whether an index or offset needs 64 bits.
bool sn_needs_wide_indices(const sn_strategy *strategy, const sn_kernel *kernel);

#endif
