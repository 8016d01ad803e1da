// Scatter without float atomics: the entries are sorted by position, and each position's are then applied in order.
// Only integers, whose sum is the same in any order, are added as they come.
#include "cuda/scatter/scatter.h"

#include <stdlib.h>

#include "cuda/queue.h"
#include "cuda/scatter/kernels.h"
#include "cuda/scatter/scatter_layout.h"
#include "cuda/sizes.h"

_Static_assert((int)SN_SCATTER_DIMS == SN_MAX_DIMS, "the kernels take every inner space");

// Measured on an H100, with 1,000 to 4 million entries of 1 to 768 points, spread evenly and by a power law.
enum {
    SORT_BLOCKS = 2, // a multiprocessor
    WIDE_POINTS = 2, // of a thread, in entries that have more than a warp's
    BATCH = 4,
    SINGLE_BATCH = 2,
    MAX_BATCHES = 8,   // in a span
    BUSY_WARPS = 32,   // a multiprocessor. Spans grow once there are this many
    ATOMIC_BLOCKS = 8, // a multiprocessor
    TALLY_REPEATS = 8, // values for each element of the destination that a block must have
};

enum {
    MAX_BLOCKS = 1 << 20,
    ENTRY_BITS = 63,
    MAX_SOURCE_BITS = 26, // longer lists are taken in parts, which bounds the workspace
};

// One part of a scatter on its way to the GPU.
typedef struct job {
    sn_queue *queue;
    sn_scatter_kind kind;
    const sn_scatter_kernels *kernels;
    int multiprocessors, position_bits;
    unsigned long long *lists[2]; // the passes of the sort take turns with these
    unsigned *counts;
    sn_apply_work apply;
} job;

static sn_status launch(const job *j, sn_scatter_step step, int64_t blocks, void *work) {
    const sn_launch config = {
        .module = j->kernels->modules[step],
        .function = j->kernels->functions[step],
        .blocks = {(unsigned)sn_least(blocks, MAX_BLOCKS)},
        .threads = step == SN_SCATTER_COUNT || step == SN_SCATTER_MOVE ? SN_SORT_THREADS : SN_SCATTER_THREADS,
        .overlaps = true,
    };
    return sn_queue_launch(j->queue, &config, (void *[]){work});
}

static sn_status sort(job *j) {
    const int count = j->apply.count;
    sn_sort_work work = {j->apply.positions, NULL, j->lists[0], j->counts, count, .source_bits = j->apply.source_bits};
    j->apply.sorted = work.to;
    const int ranked = SN_SCATTER_THREADS / SN_WARP * SN_RANKED_EACH; // by a block
    if (count <= SN_MOST_RANKED) return launch(j, SN_SCATTER_RANK, sn_pieces(count, ranked), &work);

    const int passes = (int)sn_most(sn_pieces(j->position_bits, SN_SORT_DIGIT_BITS), 1);
    work.digit_bits = (int)sn_pieces(j->position_bits, passes);
    work.share = (int)sn_padded(sn_pieces(count, (int64_t)SORT_BLOCKS * j->multiprocessors), SN_SORT_TILE);
    for (int pass = 0; pass < passes; pass++) {
        work.shift = work.source_bits + pass * work.digit_bits;
        work.to = j->lists[pass % 2];
        SN_TRY(launch(j, SN_SCATTER_COUNT, sn_pieces(count, work.share), &work));
        SN_TRY(launch(j, SN_SCATTER_MOVE, sn_pieces(count, work.share), &work));
        j->apply.sorted = work.from = work.to;
    }
    return SN_OK;
}

static void share_out(job *j) {
    sn_apply_work *work = &j->apply;
    work->source_bits = sn_covering_log(work->count);
    work->slabs = sn_pieces(work->points, (int64_t)j->kind.points << j->kind.team_log);
    const int at_once = j->kind.batch * (SN_WARP >> j->kind.team_log);
    const int64_t busy_spans = sn_pieces((int64_t)BUSY_WARPS * j->multiprocessors, work->slabs);
    work->span = at_once * sn_power_below(work->count / at_once / busy_spans, MAX_BATCHES);
    work->spans = (int)sn_pieces(work->count, work->span);
}

static sn_status borrow_workspace(job *j) {
    const size_t count = (size_t)j->apply.count;
    const size_t sums = j->kind.add ? (size_t)j->apply.spans * (size_t)j->apply.points : 0;
    const size_t counts = (size_t)SORT_BLOCKS * (size_t)j->multiprocessors * SN_SORT_THREADS;
    const size_t bytes = 2 * (count + sums) * sizeof *j->lists[0] + counts * sizeof *j->counts;
    CUdeviceptr address;
    SN_TRY(sn_queue_borrow(j->queue, SN_WORKSPACE_KERNEL, bytes, &address));
    unsigned long long *words = (unsigned long long *)(uintptr_t)address;
    j->lists[0] = words;
    j->lists[1] = words + count;
    j->apply.heads = words + 2 * count;
    j->apply.tails = words + 2 * count + sums;
    j->counts = (unsigned *)(words + 2 * (count + sums));
    return SN_OK;
}

static sn_status sort_and_apply(job *j) {
    sn_apply_work *work = &j->apply;
    SN_TRY(sort(j));
    const int64_t tasks = work->spans * work->slabs;
    SN_TRY(launch(j, SN_SCATTER_APPLY, sn_pieces(tasks, SN_SCATTER_THREADS / SN_WARP), work));
    if (!j->kind.add || work->spans == 1) return SN_OK;
    return launch(j, SN_SCATTER_JOIN, sn_pieces(tasks, SN_SCATTER_THREADS >> j->kind.team_log), work);
}

static sn_status add_atomically(job *j) {
    sn_apply_work *work = &j->apply;
    const int64_t values = work->count * work->points, elements = work->position_limit * work->points;
    const int64_t blocks = sn_least(sn_pieces(values, SN_SCATTER_THREADS), (int64_t)ATOMIC_BLOCKS * j->multiprocessors);
    const int64_t repeats = work->count / work->position_limit;
    if (elements > SN_TALLY_ELEMENTS || repeats < (int64_t)TALLY_REPEATS * TALLY_REPEATS)
        return launch(j, SN_SCATTER_ADD, blocks, work);
    return launch(j, SN_SCATTER_TALLY, sn_least(blocks, repeats / TALLY_REPEATS), work);
}

static sn_status run_part(job *j) {
    if (sn_scatter_uses_atomics(&j->kind)) return add_atomically(j);
    share_out(j);
    SN_TRY(borrow_workspace(j));
    const sn_status status = sort_and_apply(j);
    sn_queue_return(j->queue, SN_WORKSPACE_KERNEL);
    return status;
}

static char *address_of(const sn_access *access, sn_dtype dtype, void *const *buffers) {
    return (char *)buffers[access->buffer] + access->offset * (int64_t)sn_dtype_size(dtype);
}

static sn_apply_work describe(const sn_scatter *scatter, void *const *buffers) {
    sn_apply_work work = {
        .destination = address_of(&scatter->destination, scatter->dtype, buffers),
        .rank = scatter->rank,
        .points = 1,
        .position_limit = scatter->position_limit,
        .position_stride = scatter->position_stride,
        .value_stride = scatter->value_stride,
    };
    for (int d = 0; d < scatter->rank; d++) {
        work.points *= work.sizes[d] = scatter->sizes[d];
        work.destination_strides[d] = scatter->destination.strides[d];
        work.value_strides[d] = scatter->values.strides[d];
    }
    return work;
}

// Lanes lie along whichever is nearer in the destination: an entry's points, or the positions.
static sn_scatter_kind kind_of(const sn_scatter *scatter, sn_device device, const sn_apply_work *work) {
    sn_scatter_kind kind = {device, scatter->dtype, scatter->value_dtype, scatter->add, .points = 1, .batch = BATCH};
    const bool far = work->rank && llabs(work->destination_strides[work->rank - 1]) > llabs(work->position_stride);
    if (far || sn_scatter_uses_atomics(&kind)) return kind;
    if (work->points > SN_WARP) kind.points = WIDE_POINTS;
    kind.team_log = sn_covering_log(sn_least(work->points, SN_WARP));
    if (kind.team_log == 0) kind.batch = SINGLE_BATCH;
    return kind;
}

static sn_status run(sn_queue *queue, const sn_scatter *scatter, void *const *buffers) {
    job j = {
        .queue = queue,
        .multiprocessors = sn_gpu_traits_of(queue->device).multiprocessors,
        .position_bits = sn_covering_log(scatter->position_limit),
        .apply = describe(scatter, buffers),
    };
    j.kind = kind_of(scatter, queue->device, &j.apply);
    const sn_scatter_kernels *kernels;
    SN_TRY(sn_scatter_kernels_of(&j.kind, &kernels));
    j.kernels = kernels;

    const int64_t most = (int64_t)1 << sn_least(ENTRY_BITS - j.position_bits, MAX_SOURCE_BITS);
    for (int64_t done = 0; done < scatter->count; done += most) {
        j.apply.positions = (const long long *)buffers[scatter->positions] + done;
        j.apply.values = address_of(&scatter->values, scatter->value_dtype, buffers) +
                         done * scatter->value_stride * (int64_t)sn_dtype_size(scatter->value_dtype);
        j.apply.count = (int)sn_least(scatter->count - done, most);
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
