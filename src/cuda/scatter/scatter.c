// Scatter without float atomics: the entries are sorted by position, and each position's are then applied in order.
// Only integers, whose sum is the same in any order, are added as they come.
#include "cuda/scatter/scatter.h"

#include <stdlib.h>

#include "cuda/emit.h"
#include "cuda/kernel_set.h"
#include "cuda/scatter/scatter_layout.h"
#include "cuda/sizes.h"
#include "cuda/sort/sort.h"

extern const char sn_sort_layout_cuh[], sn_scatter_layout_cuh[], sn_scatter_points_cuh[];
extern const char sn_scatter_apply_cuh[], sn_scatter_atomic_cuh[];

_Static_assert((int)SN_SCATTER_DIMS == SN_MAX_DIMS, "the kernels take every inner space");

// Measured on an H100, with 1,000 to 4 million entries of 1 to 768 points, spread evenly and by a power law.
enum {
    RESIDENT_BLOCKS = 4, // rows of 256 f32 take 1.3 times as long with 2
    WIDE_POINTS = 2,     // of a thread, in entries that have more than a warp's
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

// What is compiled in.
enum { DTYPE, VALUE_DTYPE, ADDS, TEAM_LOG, POINTS, ENTRIES };

enum { APPLY, JOIN };
enum { ADD, TALLY };

static void write_applying(sn_text *code, const sn_kernel_settings *settings) {
    const int *at = settings->at;
    sn_text_add(code, "typedef %s Element;\ntypedef %s Value;\ntypedef %s Sum;\n#define ADDS %d\n",
                sn_emit_type(at[DTYPE]), sn_emit_type(at[VALUE_DTYPE]), sn_is_float(at[DTYPE]) ? "double" : "i64",
                at[ADDS]);
    sn_text_add(code, "constexpr int TEAM_LOG = %d, POINTS = %d, BATCH = %d, RESIDENT = %d;\n", at[TEAM_LOG],
                at[POINTS], at[ENTRIES], RESIDENT_BLOCKS);
    sn_text_add(code, "\n%s\n%s\n%s\n%s", sn_sort_layout_cuh, sn_scatter_layout_cuh, sn_scatter_points_cuh,
                sn_scatter_apply_cuh);
}

static void write_atomic(sn_text *code, const sn_kernel_settings *settings) {
    const sn_dtype dtype = settings->at[DTYPE];
    sn_text_add(code, "typedef %s Element;\ntypedef %s Word;\n", sn_emit_type(dtype), dtype == SN_I32 ? "u32" : "u64");
    sn_text_add(code, "\n%s\n%s\n%s", sn_scatter_layout_cuh, sn_scatter_points_cuh, sn_scatter_atomic_cuh);
}

static const sn_kernel_file adding = {{"sinter_scatter_apply", "sinter_scatter_join"}, write_applying};
static const sn_kernel_file setting = {{"sinter_scatter_apply"}, write_applying};
static const sn_kernel_file atomic = {{"sinter_scatter_add", "sinter_scatter_tally"}, write_atomic};

// One part of a scatter on its way to the GPU.
typedef struct job {
    sn_queue *queue;
    sn_kernel_settings kind;
    const sn_kernel_set *kernels;
    int multiprocessors;
    sn_sort sort;
    sn_apply_work apply;
} job;

static bool uses_atomics(const sn_kernel_settings *kind) {
    return kind->at[ADDS] && (kind->at[DTYPE] == SN_I32 || kind->at[DTYPE] == SN_I64);
}

static sn_status launch(const job *j, int kernel, int64_t blocks, void *work) {
    return sn_kernel_set_launch(j->kernels, kernel, j->queue, sn_least(blocks, MAX_BLOCKS), SN_SCATTER_THREADS, work);
}

static void share_out(job *j) {
    sn_apply_work *work = &j->apply;
    work->source_bits = sn_covering_log(work->count);
    work->slabs = sn_pieces(work->points, (int64_t)j->kind.at[POINTS] << j->kind.at[TEAM_LOG]);
    const int at_once = j->kind.at[ENTRIES] * (SN_WARP >> j->kind.at[TEAM_LOG]);
    const int64_t busy_spans = sn_pieces((int64_t)BUSY_WARPS * j->multiprocessors, work->slabs);
    work->span = at_once * sn_power_below(work->count / at_once / busy_spans, MAX_BATCHES);
    work->spans = (int)sn_pieces(work->count, work->span);
}

static sn_status borrow_workspace(job *j) {
    const size_t sums = j->kind.at[ADDS] ? (size_t)j->apply.spans * (size_t)j->apply.points : 0;
    CUdeviceptr address;
    SN_TRY(sn_queue_borrow(j->queue, SN_WORKSPACE_KERNEL,
                           2 * sums * sizeof(uint64_t) + sn_sort_bytes(j->apply.count, j->queue->device), &address));
    uint64_t *words = (uint64_t *)(uintptr_t)address;
    j->apply.heads = words;
    j->apply.tails = words + sums;
    j->sort.workspace = words + 2 * sums;
    return SN_OK;
}

static sn_status sort_and_apply(job *j) {
    sn_apply_work *work = &j->apply;
    j->sort.keys = work->positions;
    j->sort.count = work->count;
    j->sort.source_bits = work->source_bits;
    j->sort.entries = NULL;
    SN_TRY(sn_sort_run(&j->sort, j->queue));
    work->sorted = j->sort.entries;
    const int64_t tasks = work->spans * work->slabs;
    SN_TRY(launch(j, APPLY, sn_pieces(tasks, SN_SCATTER_THREADS / SN_WARP), work));
    if (!j->kind.at[ADDS] || work->spans == 1) return SN_OK;
    return launch(j, JOIN, sn_pieces(tasks, SN_SCATTER_THREADS >> j->kind.at[TEAM_LOG]), work);
}

static sn_status add_atomically(job *j) {
    sn_apply_work *work = &j->apply;
    const int64_t values = work->count * work->points, elements = work->position_limit * work->points;
    const int64_t blocks = sn_least(sn_pieces(values, SN_SCATTER_THREADS), (int64_t)ATOMIC_BLOCKS * j->multiprocessors);
    const int64_t repeats = work->count / work->position_limit;
    if (elements > SN_TALLY_ELEMENTS || repeats < (int64_t)TALLY_REPEATS * TALLY_REPEATS)
        return launch(j, ADD, blocks, work);
    return launch(j, TALLY, sn_least(blocks, repeats / TALLY_REPEATS), work);
}

static sn_status run_part(job *j) {
    if (uses_atomics(&j->kind)) return add_atomically(j);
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
static sn_kernel_settings kind_of(const sn_scatter *scatter, const sn_apply_work *work) {
    sn_kernel_settings kind = {{scatter->dtype, scatter->value_dtype, scatter->add, [POINTS] = 1, [ENTRIES] = BATCH}};
    const bool far = work->rank && llabs(work->destination_strides[work->rank - 1]) > llabs(work->position_stride);
    if (far || uses_atomics(&kind)) return kind;
    if (work->points > SN_WARP) kind.at[POINTS] = WIDE_POINTS;
    kind.at[TEAM_LOG] = sn_covering_log(sn_least(work->points, SN_WARP));
    if (kind.at[TEAM_LOG] == 0) kind.at[ENTRIES] = SINGLE_BATCH;
    return kind;
}

static sn_status run(sn_queue *queue, const sn_scatter *scatter, void *const *buffers) {
    job j = {
        .queue = queue,
        .multiprocessors = sn_gpu_traits_of(queue->device).multiprocessors,
        .sort = {.key_size = sizeof(int64_t), .key_bits = sn_covering_log(scatter->position_limit)},
        .apply = describe(scatter, buffers),
    };
    j.kind = kind_of(scatter, &j.apply);
    SN_TRY(sn_kernel_set_of(uses_atomics(&j.kind) ? &atomic
                            : scatter->add        ? &adding
                                                  : &setting,
                            j.kind, queue->device, &j.kernels));

    const int64_t most = (int64_t)1 << sn_least(ENTRY_BITS - j.sort.key_bits, MAX_SOURCE_BITS);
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
