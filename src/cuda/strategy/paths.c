#include "cuda/strategy/paths.h"

#include <stdlib.h>
#include <string.h>

#include "cuda/sizes.h"

// Measured on an H100.
enum {
    // The first cache joins a thread's scalar loads, but each of its stores goes to the second as a part of a sector.
    SCATTERED_STORE_COST = 8,
    SHORT_RUN = 12,
    PHILOX_WORDS = 4,
};

bool sn_is_flat(const sn_kernel *kernel, const sn_access *access, int first, int end) {
    for (int d = first; d + 1 < end; d++) {
        int64_t span;
        if (__builtin_mul_overflow(access->strides[d + 1], kernel->sizes[d + 1], &span)) return false;
        if (access->strides[d] != span) return false;
    }
    return true;
}

bool sn_is_streamed(const sn_kernel *kernel, const sn_instr *instr) {
    return sn_touches_memory(instr) && instr->dims == (1U << kernel->rank) - 1;
}

bool sn_has_path(const sn_strategy *strategy, const sn_kernel *kernel, sn_path path) {
    for (int a = 0; a < kernel->access_count; a++)
        if (strategy->paths[a] == path) return true;
    return false;
}

static bool varies(const sn_kernel *kernel, int instr, int dim) {
    return instr != SN_NONE && kernel->instrs[instr].dims >> dim & 1;
}

static bool starts_aligned(const sn_kernel *kernel, const sn_instr *instr, int dim, int width) {
    const sn_access *access = &kernel->accesses[instr->access];
    int bytes = width * (int)sn_dtype_size(instr->type);
    if (varies(kernel, access->shift, dim) || varies(kernel, access->guard, dim)) return false;
    return access->strides[dim] == 1 && access->align >= (bytes < SN_VECTOR_BYTES ? bytes : SN_VECTOR_BYTES);
}

bool sn_fits_vectors(const sn_kernel *kernel, const sn_instr *instr, int dim, int width) {
    for (int d = 0; d < kernel->rank; d++)
        if (d != dim && kernel->accesses[instr->access].strides[d] % width != 0) return false;
    return kernel->sizes[dim] % width == 0 && starts_aligned(kernel, instr, dim, width);
}

// Whether its rows are contiguous and lie against vector boundaries as the anchor's do, or start on one.
static bool follows_anchor(const sn_strategy *strategy, const sn_kernel *kernel, const sn_instr *instr) {
    const sn_access *access = &kernel->accesses[instr->access];
    for (int d = 0; d < strategy->split; d++) {
        int64_t anchored = strategy->anchor == SN_NONE ? 0 : kernel->accesses[strategy->anchor].strides[d];
        if ((access->strides[d] - anchored) % strategy->width != 0) return false;
    }
    return sn_is_plain(access) && sn_is_flat(kernel, access, strategy->split, kernel->rank) &&
           starts_aligned(kernel, instr, kernel->rank - 1, strategy->width);
}

static int vector_dim(const sn_strategy *strategy, const sn_kernel *kernel) {
    return (strategy->columns ? strategy->split : kernel->rank) - 1;
}

// Whether the strategy's vectors apply to this access at all.
static bool is_candidate(const sn_strategy *strategy, const sn_instr *instr) {
    if (!sn_touches_memory(instr) || strategy->paths[instr->access] > SN_PATH_VECTOR) return false;
    return strategy->columns || sn_is_point(&strategy->sweeps, instr);
}

// A broadcast operand comes from the cache, so it counts for less.
static int traffic_of(const sn_kernel *kernel, const sn_instr *instr) {
    return (int)sn_dtype_size(instr->type) * (sn_is_streamed(kernel, instr) ? 4 : 1);
}

// Sets the paths for the strategy's width and anchor. Gives the traffic in vectors less the traffic in scalars.
static int try_vectors(sn_strategy *strategy, const sn_kernel *kernel) {
    int dim = vector_dim(strategy, kernel), score = 0;
    strategy->whole = strategy->anchor == SN_NONE && kernel->sizes[dim] % strategy->width == 0;
    strategy->edges = !strategy->columns && (strategy->anchor != SN_NONE || strategy->length % strategy->width != 0);
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!is_candidate(strategy, instr)) continue;
        bool fits = strategy->whole ? sn_fits_vectors(kernel, instr, dim, strategy->width)
                                    : !strategy->columns && follows_anchor(strategy, kernel, instr);
        strategy->paths[instr->access] = fits && strategy->width > 1 ? SN_PATH_VECTOR : SN_PATH_SCALAR;
        // One that is constant along the vector is read once anyway.
        if (!(instr->dims >> dim & 1)) continue;
        bool in_words = sn_dtype_size(instr->type) >= 4 && kernel->accesses[instr->access].strides[dim] == 1;
        bool scatters = !fits && instr->kind == SN_I_STORE && sn_is_streamed(kernel, instr) && !in_words;
        score += traffic_of(kernel, instr) * (fits ? 1 : scatters ? -SCATTERED_STORE_COST : -1);
    }
    return score;
}

// The last streamed access, which is a store if one will do, whose rows are contiguous but do not all start on a vector
// boundary.
static int find_anchor(sn_strategy *strategy, const sn_kernel *kernel) {
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!sn_is_streamed(kernel, instr)) continue;
        strategy->anchor = SN_NONE;
        if (follows_anchor(strategy, kernel, instr)) continue;
        strategy->anchor = instr->access;
        if (follows_anchor(strategy, kernel, instr)) return instr->access;
    }
    return SN_NONE;
}

static int widest_vector(const sn_strategy *strategy, const sn_kernel *kernel) {
    size_t largest = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!is_candidate(strategy, instr) || !sn_is_point(&strategy->sweeps, instr)) continue;
        bool contiguous = kernel->accesses[instr->access].strides[vector_dim(strategy, kernel)] == 1;
        if (contiguous && sn_dtype_size(instr->type) > largest) largest = sn_dtype_size(instr->type);
    }
    if (!largest) return 1;
    // Fewer random words than a Philox block has cost as much as all of them.
    return (int)sn_most(SN_VECTOR_BYTES / (int)largest, sn_kernel_has(kernel, SN_I_RANDOM) ? PHILOX_WORDS : 1);
}

void sn_choose_vectors(sn_strategy *strategy, const sn_kernel *kernel, int limit, bool ragged) {
    for (strategy->width = widest_vector(strategy, kernel); strategy->width > 1; strategy->width /= 2) {
        if (strategy->width > limit) continue;
        strategy->anchor = SN_NONE;
        if (try_vectors(strategy, kernel) >= 0 && (ragged || strategy->whole)) return;
        if (!ragged) continue;
        strategy->anchor = find_anchor(strategy, kernel);
        if (try_vectors(strategy, kernel) >= 0) return;
    }
    strategy->anchor = SN_NONE;
    try_vectors(strategy, kernel);
}

bool sn_prefers_columns(const sn_kernel *kernel) {
    int votes = 0;
    for (int i = 0; i < kernel->instr_count && kernel->row_rank > 0; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!sn_touches_memory(instr)) continue;
        const int64_t *strides = kernel->accesses[instr->access].strides;
        int64_t across = llabs(strides[kernel->row_rank - 1]), along = llabs(strides[kernel->rank - 1]);
        int weight = traffic_of(kernel, instr);
        // Neighbouring rows are what fills up a short run.
        bool short_run = along * kernel->sizes[kernel->rank - 1] < SHORT_RUN;
        if (short_run && along && kernel->rank - 2 >= kernel->row_rank) along = llabs(strides[kernel->rank - 2]);
        // Rows picked by a gather have no stride between them; an axis picked by one has none along it.
        bool gathered_along = along == 0 && instr->dims >> (kernel->rank - 1) & 1;
        if (across != 0 && (along != 0 || gathered_along))
            votes += across < along || (gathered_along && across == 1) ? weight : -weight;
    }
    return votes > 0;
}

bool sn_reads_both_ways(const sn_kernel *kernel) {
    const uint32_t all = (1U << kernel->rank) - 1;
    bool chooses = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->dims != all) continue;
        chooses |= instr->kind == SN_I_MAP && instr->op->id == SN_OP_MAXIMUM && !sn_is_float(instr->type);
        if (chooses && instr->kind == SN_I_LOAD && kernel->accesses[instr->access].shift != SN_NONE) return true;
    }
    return false;
}

bool sn_rereads_rows(const sn_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count && kernel->rank >= 2; i++) {
        const sn_instr *first = &kernel->instrs[i];
        if (first->kind != SN_I_LOAD || !sn_is_streamed(kernel, first)) continue;
        const sn_access *access = &kernel->accesses[first->access];
        int64_t pitch = access->strides[kernel->rank - 2], length = kernel->sizes[kernel->rank - 1];
        if (access->strides[kernel->rank - 1] != 1 || pitch < length || pitch >= 2 * length) continue;
        int alike = 0;
        for (int a = 0; a < kernel->access_count; a++)
            alike += memcmp(kernel->accesses[a].strides, access->strides, (size_t)kernel->rank * sizeof pitch) == 0;
        if (alike >= 3 && !sn_is_flat(kernel, access, 0, kernel->rank)) return true;
    }
    return false;
}

static bool is_overwritten_by_row(const sn_strategy *strategy, const sn_kernel *kernel, const sn_access *load) {
    for (int i = 0; i < kernel->instr_count && load->overlap; i++) {
        const sn_instr *store = &kernel->instrs[i];
        if (store->kind != SN_I_STORE || sn_is_point(&strategy->sweeps, store)) continue;
        if (kernel->accesses[store->access].overlap == load->overlap) return true;
    }
    return false;
}

bool sn_needs_fence(const sn_strategy *strategy, const sn_kernel *kernel) {
    if (kernel->row_rank == kernel->rank || strategy->link == SN_LINK_LAST) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != SN_I_LOAD) continue;
        const sn_access *load = &kernel->accesses[kernel->instrs[i].access];
        if ((strategy->divided || load->guard != SN_NONE) && is_overwritten_by_row(strategy, kernel, load)) return true;
    }
    return false;
}

bool sn_needs_wide_indices(const sn_strategy *strategy, const sn_kernel *kernel) {
    // Positions run past the row's end by up to one chunk of every part.
    const double limit = 0x1p31 - 0x1p28;
    bool wide = (double)strategy->rows > limit || (double)strategy->length > limit || (double)strategy->blocks > limit;
    for (int a = 0; a < kernel->access_count && !wide; a++) {
        double extent = 0;
        for (int d = 0; d < kernel->rank; d++) {
            double stride = (double)kernel->accesses[a].strides[d];
            extent += (stride < 0 ? -stride : stride) * (double)(kernel->sizes[d] - 1);
        }
        wide = extent > limit;
    }
    return wide;
}
