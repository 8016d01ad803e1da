// Scatter without float atomics: the entries are sorted by position, and each position's are then applied in order.
#include "cuda/scatter/scatter.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/emit.h"
#include "cuda/queue.h"
#include "cuda/scatter/scatter_layout.h"
#include "cuda/sizes.h"

extern const char sn_scatter_layout_cuh[], sn_scatter_sort_cuh[], sn_scatter_apply_cuh[];

_Static_assert((int)SN_SCATTER_DIMS == SN_MAX_DIMS, "the kernels take every inner space");

// Measured on an H100, with 1,000 to 4 million entries of 1 to 768 points, spread evenly and by a power law.
enum {
    MAX_RANKED = 4096, // entries that are sorted in one launch, by comparing all pairs
    SORT_BLOCKS = 2,   // a multiprocessor
    WIDE_POINTS = 4,   // of a thread, in entries that have more than a warp's
    WIDE_BATCH = 4,
    WIDE_RESIDENT = 2,
    NARROW_BATCH = 8,
    NARROW_RESIDENT = 2,
    MAX_SPAN = 32,
    BUSY_THREADS = 2048, // a multiprocessor. Spans grow once there are this many
    LONG_BATCHES = 4,    // of spans, from which a whole block adds up a run
};

enum {
    MAX_BLOCKS = 1 << 20,
    ENTRY_BITS = 63,      // all ones is no entry
    MAX_SOURCE_BITS = 26, // longer lists are taken in parts, which bounds the workspace
};

typedef enum step { RANK, COUNT, MOVE, APPLY, JOIN, STEP_COUNT } step;

// What the kernels are compiled for.
typedef struct variety {
    sn_device device;
    sn_dtype dtype, value_dtype;
    bool add, wide;
} variety;

// There are few kinds, so each is kept from its first use until sn_cleanup.
typedef struct kernels {
    variety kind;
    sn_module *sorting, *applying;
    CUfunction functions[STEP_COUNT];
    struct kernels *next;
} kernels;

static kernels *known;
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

static int batch_of(const variety *kind) {
    return kind->wide ? WIDE_BATCH : NARROW_BATCH;
}

static int thread_points(const variety *kind) {
    return kind->wide ? WIDE_POINTS : 1;
}

static sn_module *module_of(const kernels *code, step which) {
    return which < APPLY ? code->sorting : code->applying;
}

static sn_status compile_file(sn_text *code, const char *file, sn_device device, sn_module **module) {
    sn_text source = {0};
    sn_text_add(code, "%s\n%s", sn_scatter_layout_cuh, file);
    sn_emit_link(&source, code);
    sn_status status = sn_module_acquire(&source, device, false, module);
    sn_text_free(code);
    sn_text_free(&source);
    return status;
}

static sn_status compile(kernels *made) {
    const variety *kind = &made->kind;
    SN_TRY(compile_file(&(sn_text){0}, sn_scatter_sort_cuh, kind->device, &made->sorting));
    sn_text code = {0};
    sn_text_add(&code, "typedef %s Element;\ntypedef %s Value;\ntypedef %s Sum;\n#define ADDS %d\n",
                sn_emit_type(kind->dtype), sn_emit_type(kind->value_dtype), sn_is_float(kind->dtype) ? "double" : "i64",
                kind->add);
    sn_text_add(&code, "constexpr int POINTS = %d, BATCH = %d, RESIDENT = %d, LONG_BATCHES = %d;\n\n",
                thread_points(kind), batch_of(kind), kind->wide ? WIDE_RESIDENT : NARROW_RESIDENT, LONG_BATCHES);
    SN_TRY(compile_file(&code, sn_scatter_apply_cuh, kind->device, &made->applying));

    static const char *const names[STEP_COUNT] = {"sinter_scatter_rank", "sinter_scatter_count", "sinter_scatter_move",
                                                  "sinter_scatter_apply", "sinter_scatter_join"};
    for (step which = 0; which < (kind->add ? STEP_COUNT : JOIN); which++)
        SN_TRY(sn_module_function(module_of(made, which), names[which], 0, &made->functions[which]));
    return SN_OK;
}

static void forget(kernels *code) {
    sn_module_release(code->sorting);
    sn_module_release(code->applying);
    free(code);
}

static bool is_same(const variety *a, const variety *b) {
    return a->device == b->device && a->dtype == b->dtype && a->value_dtype == b->value_dtype && a->add == b->add &&
           a->wide == b->wide;
}

static sn_status find_kernels(variety kind, const kernels **found) {
    for (*found = known; *found; *found = (*found)->next)
        if (is_same(&(*found)->kind, &kind)) return SN_OK;
    kernels *made = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    *made = (kernels){.kind = kind, .next = known};
    sn_status status = compile(made);
    if (status == SN_OK)
        *found = known = made;
    else
        forget(made);
    return status;
}

void sn_cuda_scatter_clean_up(void) {
    while (known) {
        kernels *forgotten = known;
        known = forgotten->next;
        forget(forgotten);
    }
}

// One part of a scatter on its way to the GPU.
typedef struct job {
    sn_queue *queue;
    const kernels *code;
    int multiprocessors, position_bits;
    const long long *positions;
    unsigned long long *lists[2]; // the passes of the sort take turns with these
    unsigned *counts;
    sn_apply_work apply;
} job;

static sn_status launch(const job *j, step which, int64_t blocks, void *work) {
    const sn_launch config = {
        .module = module_of(j->code, which),
        .function = j->code->functions[which],
        .blocks = {(unsigned)sn_least(blocks, MAX_BLOCKS)},
        .threads = which == COUNT || which == MOVE ? SN_SORT_THREADS : SN_SCATTER_THREADS,
        .overlaps = true,
    };
    return sn_queue_launch(j->queue, &config, (void *[]){work});
}

static sn_status sort(job *j) {
    const int count = j->apply.count;
    sn_sort_work work = {j->positions, NULL, j->lists[0], j->counts, count, .source_bits = j->apply.source_bits};
    j->apply.sorted = work.to;
    if (count <= MAX_RANKED) return launch(j, RANK, sn_pieces(count, SN_SCATTER_THREADS / SN_WARP), &work);

    const int passes = sn_clamp(sn_pieces(j->position_bits, SN_SORT_DIGIT_BITS), 1, ENTRY_BITS);
    work.digit_bits = (int)sn_pieces(j->position_bits, passes);
    work.share = (int)sn_padded(sn_pieces(count, (int64_t)SORT_BLOCKS * j->multiprocessors), SN_SORT_TILE);
    for (int pass = 0; pass < passes; pass++) {
        work.shift = work.source_bits + pass * work.digit_bits;
        work.to = j->lists[pass % 2];
        SN_TRY(launch(j, COUNT, sn_pieces(count, work.share), &work));
        SN_TRY(launch(j, MOVE, sn_pieces(count, work.share), &work));
        j->apply.sorted = work.from = work.to;
    }
    return SN_OK;
}

static void share_out(job *j) {
    sn_apply_work *work = &j->apply;
    const variety *kind = &j->code->kind;
    work->source_bits = sn_covering_log(work->count);
    work->team_log = sn_covering_log(sn_least(sn_pieces(work->points, thread_points(kind)), SN_WARP));
    work->slabs = sn_pieces(work->points, (int64_t)thread_points(kind) << work->team_log);
    const int64_t busy_spans = sn_pieces((int64_t)BUSY_THREADS * j->multiprocessors, work->slabs << work->team_log);
    work->span = sn_clamp(sn_power_below(work->count / busy_spans, MAX_SPAN), batch_of(kind), MAX_SPAN);
    work->spans = (int)sn_pieces(work->count, work->span);
}

static sn_status borrow_workspace(job *j) {
    const size_t count = (size_t)j->apply.count;
    const size_t sums = j->code->kind.add ? (size_t)j->apply.spans * (size_t)j->apply.points : 0;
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

static sn_status run_part(job *j) {
    sn_apply_work *work = &j->apply;
    share_out(j);
    SN_TRY(borrow_workspace(j));
    SN_TRY(sort(j));
    const int64_t blocks = sn_pieces(work->spans * work->slabs, SN_SCATTER_THREADS >> work->team_log);
    SN_TRY(launch(j, APPLY, blocks, work));
    return j->code->kind.add && work->spans > 1 ? launch(j, JOIN, blocks, work) : SN_OK;
}

static char *address_of(const sn_access *access, sn_dtype dtype, void *const *buffers) {
    return (char *)buffers[access->buffer] + access->offset * (int64_t)sn_dtype_size(dtype);
}

static sn_apply_work describe(const sn_scatter *scatter, void *const *buffers) {
    sn_apply_work work = {
        .destination = address_of(&scatter->destination, scatter->dtype, buffers),
        .rank = scatter->rank,
        .points = 1,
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

static sn_status run(sn_queue *queue, const sn_scatter *scatter, void *const *buffers) {
    job j = {
        .queue = queue,
        .multiprocessors = sn_gpu_traits_of(queue->device).multiprocessors,
        .position_bits = sn_covering_log(scatter->position_limit),
        .apply = describe(scatter, buffers),
    };
    const variety kind = {queue->device, scatter->dtype, scatter->value_dtype, scatter->add, j.apply.points > SN_WARP};
    pthread_mutex_lock(&known_lock);
    sn_status status = find_kernels(kind, &j.code);
    pthread_mutex_unlock(&known_lock);

    const int64_t most = (int64_t)1 << sn_least(ENTRY_BITS - j.position_bits, MAX_SOURCE_BITS);
    for (int64_t done = 0; done < scatter->count && status == SN_OK; done += most) {
        j.positions = (const long long *)buffers[scatter->positions] + done;
        j.apply.values = address_of(&scatter->values, scatter->value_dtype, buffers) +
                         done * scatter->value_stride * (int64_t)sn_dtype_size(scatter->value_dtype);
        j.apply.count = (int)sn_least(scatter->count - done, most);
        status = run_part(&j);
        sn_queue_return(queue, SN_WORKSPACE_KERNEL);
    }
    return status;
}

sn_status sn_cuda_scatter(const sn_scatter *scatter, sn_device device, void *const *buffers) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    const sn_status status = run(scope.queue, scatter, buffers);
    sn_queue_leave(&scope);
    return status;
}
