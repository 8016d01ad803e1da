// Scatter without float atomics: each position's entries are brought together, and then applied in order. Only
// integers, whose sum is the same in any order, are added as they come. This file chooses a way (kernels.h), and
// launches it.
#include "cuda/scatter/scatter.h"

#include <stdlib.h>

#include "cuda/fault.h"
#include "cuda/scatter/kernels.h"
#include "cuda/scatter/scatter_layout.h"
#include "cuda/sizes.h"
#include "cuda/sort/sort.h"

_Static_assert((int)SN_SCATTER_DIMS == SN_MAX_DIMS, "the kernels take every inner space");

// Measured on an H100, with 1,000 to 4 million entries of 1 to 768 points, spread evenly and by a power law.
enum {
    WIDE_POINTS = 2, // of a thread, in entries that have more than a warp's
    BATCH = 4,
    SINGLE_BATCH = 2,
    MAX_BATCHES = 8,   // in a span
    BUSY_WARPS = 32,   // a multiprocessor. Spans grow once there are this many
    ATOMIC_BLOCKS = 8, // a multiprocessor
    TALLY_REPEATS = 8, // values for each element of the destination that a block must have
    // With more cells than these, sorting is quicker than so many accesses at random.
    MOST_CELLS = 1 << 21,
    MOST_SLOTTED = 1 << 20,
    FEW_ENTRIES = 1 << 16, // that may queue for the cells of a few positions
    // A cell's team takes its slabs in turn. It may have a few, or more if it overwrites and the GPU is full.
    FEW_SLABS = 4,
    MOST_SLABS = 16,
    MOST_ADDED_SLABS = 1 << 15, // in all, if a cell has several
};

enum {
    MAX_BLOCKS = 1 << 20,
    ENTRY_BITS = 63,
    MAX_SOURCE_BITS = 26, // longer lists are taken in parts, which bounds the workspace
    CARGO_BITS = 32,
    CELL_LOAD = 4, // with this many entries to a cell, chance crowds one in a million
};

_Static_assert(MOST_CELLS < (1 << SN_CELL_NUMBER_BITS) / CELL_LOAD, "a cell can count all the entries");

// One part of a scatter on its way to the GPU.
typedef struct job {
    sn_queue *queue;
    int multiprocessors;
    sn_scatter_kind kind;
    const sn_kernel_set *kernels;
    sn_cell_work work; // the other ways use only its `apply` and `sort`
} job;

static sn_status launch(const job *j, int kernel, int64_t blocks, void *work) {
    return sn_kernel_set_launch(j->kernels, kernel, j->queue, sn_least(blocks, MAX_BLOCKS),
                                sn_scatter_threads(j->kind.way), work);
}

static int64_t resident_blocks(const job *j, sn_scatter_way way) {
    return (int64_t)j->multiprocessors * (SN_SCATTER_RESIDENT_THREADS / sn_scatter_threads(way));
}

// The blocks in which each of `groups` has 2^size_log threads.
static int64_t blocks_for(const job *j, int64_t groups, int size_log) {
    return sn_pieces(groups, sn_scatter_threads(j->kind.way) >> size_log);
}

static int64_t apply_blocks(const job *j) {
    return blocks_for(j, j->work.apply.spans * j->work.apply.slabs, sn_covering_log(SN_WARP));
}

// A block finishes its long runs one after another, so even a few tasks get many blocks.
static int64_t join_blocks(const job *j) {
    const sn_apply_work *apply = &j->work.apply;
    if (!j->kind.add || apply->spans == 1) return 0;
    const int64_t tasks = apply->spans * apply->slabs;
    return sn_most(blocks_for(j, tasks, j->kind.team_log), sn_least(tasks, j->multiprocessors));
}

static void cut_into_spans(job *j) {
    sn_apply_work *apply = &j->work.apply;
    const int at_once = j->kind.batch * (SN_WARP >> j->kind.team_log);
    const int64_t busy_spans = sn_pieces((int64_t)BUSY_WARPS * j->multiprocessors, apply->slabs);
    apply->span = at_once * sn_power_below(apply->count / at_once / busy_spans, MAX_BATCHES);
    apply->spans = (int)sn_pieces(apply->count, apply->span);
}

// Borrows the workspace. Slots share it with the sort, since a scatter reads only one or the other.
static sn_status plan_sort(job *j) {
    sn_apply_work *apply = &j->work.apply;
    const sn_device device = j->queue->device;
    cut_into_spans(j);
    const size_t sums = j->kind.add ? (size_t)apply->spans * (size_t)apply->points : 0;
    const size_t sort_bytes = 2 * sums * sizeof(uint64_t) + sn_sort_bytes(apply->count, device);
    const size_t slot_bytes = (size_t)j->work.cell_count * SN_CELL_SLOTS * sizeof *j->work.slots;
    CUdeviceptr address;
    SN_TRY(sn_queue_borrow(j->queue, SN_WORKSPACE_KERNEL, sort_bytes > slot_bytes ? sort_bytes : slot_bytes, &address));
    unsigned long long *words = (unsigned long long *)(uintptr_t)address;
    j->work.slots = (unsigned *)words;
    apply->heads = words;
    apply->tails = words + sums;
    apply->source_bits = j->kind.carries ? CARGO_BITS : sn_covering_log(apply->count);
    j->work.sort = (sn_sort_work){.keys = apply->positions,
                                  .cargo = j->kind.carries ? apply->values : NULL,
                                  .cargo_stride = apply->value_stride,
                                  .count = apply->count,
                                  .source_bits = apply->source_bits};
    apply->sorted = sn_sort_plan(&j->work.sort, words + 2 * sums, device);
    return SN_OK;
}

static sn_status sort_and_apply(job *j) {
    SN_TRY(sn_sort_run(j->work.sort, j->queue));
    SN_TRY(launch(j, SN_SCATTER_APPLY, apply_blocks(j), &j->work.apply));
    return join_blocks(j) ? launch(j, SN_SCATTER_JOIN, join_blocks(j), &j->work.apply) : SN_OK;
}

// Gives the blocks that empty the cells. With slots they may have to sort and apply instead, so they must suit that
// too.
static int64_t share_cells(job *j) {
    sn_cell_work *work = &j->work;
    const int64_t blocks = blocks_for(j, work->cell_count, j->kind.team_log);
    const int64_t resident = resident_blocks(j, j->kind.way);
    if (j->kind.way == SN_BY_LASTS) return sn_least(blocks, 2 * resident);
    work->apply_blocks = (int)sn_least(apply_blocks(j), resident);
    const int64_t launched = sn_least(sn_most(blocks, sn_most(work->apply_blocks, work->sort.blocks)), resident);
    work->join_blocks = (int)sn_least(join_blocks(j), launched);
    return launched;
}

static sn_status fill_and_empty_cells(job *j) {
    sn_cell_work *work = &j->work;
    const size_t bytes = (size_t)work->cell_count * sizeof *work->cells + sizeof *work->progress;
    CUdeviceptr zeros;
    SN_TRY(sn_queue_borrow(j->queue, SN_WORKSPACE_CELLS, bytes, &zeros));
    work->cells = (unsigned long long *)(uintptr_t)zeros;
    work->progress = (sn_cell_progress *)(work->cells + work->cell_count);
    const int64_t blocks = share_cells(j);
    sn_status status = launch(j, SN_SCATTER_FILL, blocks_for(j, work->apply.count, 0), work);
    if (status == SN_OK) status = launch(j, SN_SCATTER_EMPTY, blocks, work);
    if (status != SN_OK) sn_cu.cuMemsetD8Async(zeros, 0, bytes, j->queue->stream);
    sn_queue_return(j->queue, SN_WORKSPACE_CELLS);
    return status;
}

static sn_status add_atomically(job *j) {
    sn_apply_work *work = &j->work.apply;
    const int64_t values = work->count * work->points, elements = work->positions.limit * work->points;
    const int64_t blocks = sn_least(blocks_for(j, values, 0), (int64_t)ATOMIC_BLOCKS * j->multiprocessors);
    const int64_t repeats = work->count / work->positions.limit;
    if (elements > SN_TALLY_ELEMENTS || repeats < (int64_t)TALLY_REPEATS * TALLY_REPEATS)
        return launch(j, SN_SCATTER_ADD, blocks, work);
    return launch(j, SN_SCATTER_TALLY, sn_least(blocks, repeats / TALLY_REPEATS), work);
}

// Lanes lie along whichever is nearer in the destination: an entry's points, or the positions.
static void choose_team(job *j) {
    sn_apply_work *work = &j->work.apply;
    sn_scatter_kind *kind = &j->kind;
    const bool far = work->rank && llabs(work->destination_strides[work->rank - 1]) > llabs(work->position_stride);
    kind->team_log = far ? 0 : sn_covering_log(sn_least(work->points, SN_WARP));
    kind->points = !far && work->points > SN_WARP ? WIDE_POINTS : 1;
    kind->batch = !far && kind->team_log == 0 ? SINGLE_BATCH : BATCH;
    work->slabs = sn_pieces(work->points, (int64_t)kind->points << kind->team_log);
}

// Every position has a cell, unless that takes more than a hash table which is half full.
static int64_t cells_of(const sn_apply_work *work) {
    return sn_least(work->positions.limit, 2 * (int64_t)work->count);
}

// Whether the cells are few enough, and none is likely to be crowded.
static bool fits_cells(const sn_apply_work *work, bool adds) {
    const int64_t cells = cells_of(work);
    if (sn_covering_log(work->positions.limit) > ENTRY_BITS - SN_CELL_NUMBER_BITS) return false;
    if (cells > (adds ? MOST_SLOTTED : MOST_CELLS)) return false;
    return work->count <= CELL_LOAD * cells || (!adds && work->count <= FEW_ENTRIES);
}

static bool suits_cells(const job *j) {
    const sn_apply_work *work = &j->work.apply;
    const int64_t cells = cells_of(work);
    if (!fits_cells(work, j->kind.add)) return false;
    if (work->slabs == 1) return true;
    if (j->kind.add) return work->slabs <= FEW_SLABS && cells * work->slabs <= MOST_ADDED_SLABS;
    const bool is_busy = cells << j->kind.team_log >= (int64_t)BUSY_WARPS * SN_WARP * j->multiprocessors;
    return work->slabs <= (is_busy ? MOST_SLABS : FEW_SLABS);
}

static bool suits_search(const job *j) {
    const sn_apply_work *work = &j->work.apply;
    return j->kind.add && work->count <= SN_MOST_SEARCHED &&
           work->positions.limit <= resident_blocks(j, SN_BY_SEARCH) / work->slabs;
}

// Single values that travel with their positions through the sort need not be gathered afterwards.
static bool can_carry(const job *j) {
    const sn_apply_work *work = &j->work.apply;
    return work->points == 1 && sn_dtype_size(j->kind.value_dtype) == CARGO_BITS / 8 && work->count > SN_MOST_RANKED &&
           sn_covering_log(work->positions.limit) <= ENTRY_BITS - CARGO_BITS;
}

static void choose_way(job *j) {
    const sn_apply_work *work = &j->work.apply;
    sn_scatter_kind *kind = &j->kind;
    if (kind->add && (kind->dtype == SN_I32 || kind->dtype == SN_I64)) {
        kind->way = SN_BY_ATOMICS;
        return;
    }
    choose_team(j);
    if (suits_search(j)) {
        kind->way = SN_BY_SEARCH;
    } else if (suits_cells(j)) {
        kind->way = kind->add ? SN_BY_SLOTS : SN_BY_LASTS;
        kind->one_slab = work->slabs == 1;
        kind->ranks = kind->add && work->count <= SN_MOST_RANKED;
        j->work.cell_count = (int)cells_of(work);
    } else {
        kind->way = SN_BY_SORTING;
        kind->carries = can_carry(j);
    }
}

static sn_status run_part(job *j) {
    sn_apply_work *work = &j->work.apply;
    choose_way(j);
    SN_TRY(sn_scatter_kernels_of(&j->kind, j->queue->device, &j->kernels));
    if (j->kind.way == SN_BY_ATOMICS) return add_atomically(j);
    if (j->kind.way == SN_BY_SEARCH) return launch(j, SN_SCATTER_SEARCH, work->positions.limit * work->slabs, work);
    if (j->kind.way == SN_BY_LASTS) return fill_and_empty_cells(j);
    SN_TRY(plan_sort(j));
    const sn_status status = j->kind.way == SN_BY_SLOTS ? fill_and_empty_cells(j) : sort_and_apply(j);
    sn_queue_return(j->queue, SN_WORKSPACE_KERNEL);
    return status;
}

static char *address_of(void *buffer, int64_t offset, sn_dtype dtype) {
    return (char *)buffer + offset * (int64_t)sn_dtype_size(dtype);
}

// The entries from `first` on.
static sn_apply_work describe(const sn_scatter *scatter, void *const *buffers, int64_t first, int count) {
    const sn_access *to = &scatter->destination, *from = &scatter->values;
    sn_apply_work work = {
        .positions = {.at = address_of(buffers[scatter->positions], scatter->position_offset + first,
                                       scatter->position_dtype),
                      .size = (int)sn_dtype_size(scatter->position_dtype),
                      .limit = scatter->position_limit},
        .destination = address_of(buffers[to->buffer], to->offset, scatter->dtype),
        .values = address_of(buffers[from->buffer], from->offset + first * scatter->value_stride, scatter->value_dtype),
        .count = count,
        .rank = scatter->rank,
        .points = 1,
        .position_stride = scatter->position_stride,
        .value_stride = scatter->value_stride,
    };
    for (int d = 0; d < scatter->rank; d++) {
        work.points *= work.sizes[d] = scatter->sizes[d];
        work.destination_strides[d] = to->strides[d];
        work.value_strides[d] = from->strides[d];
    }
    return work;
}

static sn_status run(sn_queue *queue, const sn_scatter *scatter, void *const *buffers) {
    CUdeviceptr fault;
    SN_TRY(sn_fault_address(&fault));
    const int64_t most = (int64_t)1 << sn_least(ENTRY_BITS - sn_covering_log(scatter->position_limit), MAX_SOURCE_BITS);
    for (int64_t done = 0; done < scatter->count; done += most) {
        job j = {
            .queue = queue,
            .multiprocessors = sn_gpu_traits_of(queue->device).multiprocessors,
            .kind = {.dtype = scatter->dtype,
                     .value_dtype = scatter->value_dtype,
                     .add = scatter->add,
                     .nests = scatter->rank > 1},
            .work.apply = describe(scatter, buffers, done, (int)sn_least(scatter->count - done, most)),
        };
        j.work.apply.positions.fault = (void *)(uintptr_t)fault;
        SN_TRY(run_part(&j));
    }
    return SN_OK;
}

sn_status sn_cuda_scatter(const sn_scatter *scatter, sn_device device, void *const *buffers) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    const sn_status status = run(scope.queue, scatter, buffers);
    sn_queue_leave(&scope);
    return status;
}
