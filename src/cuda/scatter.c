// Launches the kernels of device/scatter.cuh, which explains the method.
#include "cuda/scatter.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/emit.h"
#include "cuda/queue.h"

extern const char sn_scatter_cuh[];

enum {
    WARP = 32,
    THREADS = 256,
    MAX_BLOCKS = 1 << 20,
    MAX_RANKED = 8192, // entries that are sorted in one launch, by comparing all pairs
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    MIN_SPAN = 256,
    MAX_SPANS = 4096,
    FAN_BITS = 5,
    SHARE = 4, // points of an entry that one thread takes
    ENTRY_BYTES = 16,
};

typedef enum step { RANK, COUNT, SCAN, MOVE, SUM, APPLY, STEP_COUNT } step;

// As in device/scatter.cuh.
typedef struct job {
    CUdeviceptr positions, from, sorted, counts, sums, destination, values;
    int64_t count, points, lanes, position_stride, value_stride;
    int64_t spans, span, shift;
    int64_t level, levels;
    int64_t rank, sizes[SN_MAX_DIMS], destination_strides[SN_MAX_DIMS], value_strides[SN_MAX_DIMS];
} job;

// There are few kinds, so each is kept from its first use until sn_cleanup.
typedef struct kernels {
    sn_device device;
    sn_dtype dtype;
    bool add;
    sn_module *module;
    CUfunction functions[STEP_COUNT];
    struct kernels *next;
} kernels;

static kernels *known;
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

static sn_status compile(kernels *made, const sn_scatter *scatter) {
    static const char *const names[STEP_COUNT] = {"rank", "count", "scan", "move", "sum", "apply"};
    sn_text code = {0}, source = {0};
    sn_text_add(&code, "typedef %s Element;\ntypedef %s Value;\ntypedef %s Sum;\nconstexpr bool adds = %d;\n",
                sn_emit_type(scatter->dtype), sn_emit_type(scatter->value_dtype),
                sn_is_float(scatter->dtype) ? "double" : "i64", scatter->add);
    sn_text_add(&code, "constexpr int MAX_DIMS = %d, DIGITS = %d, FAN_BITS = %d, SHARE = %d;\n\n%s", SN_MAX_DIMS,
                DIGITS, FAN_BITS, SHARE, sn_scatter_cuh);
    sn_emit_link(&source, &code);
    sn_status status = sn_module_acquire(&source, made->device, false, &made->module);
    sn_text_free(&code);
    sn_text_free(&source);
    for (int i = 0; i < STEP_COUNT && status == SN_OK; i++) {
        char name[64];
        snprintf(name, sizeof name, "sinter_scatter_%s", names[i]);
        status = sn_module_function(made->module, name, 0, &made->functions[i]);
    }
    return status;
}

static sn_status find_kernels(const sn_scatter *scatter, sn_device device, const kernels **found) {
    for (*found = known; *found; *found = (*found)->next)
        if ((*found)->device == device && (*found)->dtype == scatter->dtype && (*found)->add == scatter->add)
            return SN_OK;
    kernels *made = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    *made = (kernels){.device = device, .dtype = scatter->dtype, .add = scatter->add, .next = known};
    sn_status status = compile(made, scatter);
    if (status == SN_OK) {
        *found = known = made;
    } else {
        sn_module_release(made->module);
        free(made);
    }
    return status;
}

void sn_cuda_scatter_clean_up(void) {
    while (known) {
        kernels *forgotten = known;
        known = forgotten->next;
        sn_module_release(forgotten->module);
        free(forgotten);
    }
}

static sn_status launch(const sn_queue *queue, const kernels *code, step which, int64_t threads, job *work) {
    unsigned block = which >= COUNT && which <= MOVE ? WARP : THREADS;
    int64_t blocks = (threads - 1) / block + 1;
    sn_launch config = {.module = code->module, .function = code->functions[which], .threads = block, .overlaps = true};
    config.blocks[0] = (unsigned)(blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS);
    return sn_queue_launch(queue, &config, (void *[]){work});
}

// Leaves the entries in work->sorted, which is the first buffer or the `spare` one.
static sn_status sort(const sn_queue *queue, const kernels *code, job *work, int64_t position_limit,
                      CUdeviceptr spare) {
    if (work->count <= MAX_RANKED) return launch(queue, code, RANK, work->count * WARP, work);
    for (;;) {
        SN_TRY(launch(queue, code, COUNT, work->spans * WARP, work));
        SN_TRY(launch(queue, code, SCAN, (int64_t)DIGITS * WARP, work));
        SN_TRY(launch(queue, code, MOVE, work->spans * WARP, work));
        if ((position_limit - 1) >> work->shift < DIGITS) return SN_OK;
        work->shift += DIGIT_BITS;
        work->from = work->sorted;
        work->sorted = spare;
        spare = work->from;
    }
}

static CUdeviceptr address_of(const sn_access *access, sn_dtype dtype, void *const *buffers) {
    return sn_device_address(buffers[access->buffer]) + (CUdeviceptr)access->offset * sn_dtype_size(dtype);
}

static job describe_job(const sn_scatter *scatter, void *const *buffers) {
    job work = {
        .positions = sn_device_address(buffers[scatter->positions]),
        .destination = address_of(&scatter->destination, scatter->dtype, buffers),
        .values = address_of(&scatter->values, scatter->value_dtype, buffers),
        .count = scatter->count,
        .points = 1,
        .position_stride = scatter->position_stride,
        .value_stride = scatter->value_stride,
        .span = MIN_SPAN,
        .rank = scatter->rank,
    };
    for (int d = 0; d < scatter->rank; d++) {
        work.points *= work.sizes[d] = scatter->sizes[d];
        work.destination_strides[d] = scatter->destination.strides[d];
        work.value_strides[d] = scatter->values.strides[d];
    }
    work.lanes = work.points <= WARP ? work.points : (work.points - 1) / SHARE + 1;
    while (work.span * MAX_SPANS < work.count) work.span *= 2;
    work.spans = (work.count - 1) / work.span + 1;
    // A level costs a launch, which is not worth it for a handful of runs.
    while (scatter->add && work.count >> (work.levels + 1) * FAN_BITS >= 4) work.levels++;
    return work;
}

static sn_status run(sn_queue *queue, const kernels *code, const sn_scatter *scatter, void *const *buffers) {
    job work = describe_job(scatter, buffers);
    size_t list_bytes = (size_t)work.count * ENTRY_BYTES,
           count_bytes = (size_t)(work.spans + 1) * DIGITS * sizeof(int64_t);
    size_t runs = 0;
    for (int64_t level = 1; level <= work.levels; level++) runs += (size_t)work.count >> level * FAN_BITS;
    size_t bytes = 2 * list_bytes + count_bytes + runs * (size_t)work.points * sizeof(double);
    SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_KERNEL, bytes, &work.sorted));
    work.counts = work.sorted + 2 * list_bytes;
    work.sums = work.counts + count_bytes;

    SN_TRY(sort(queue, code, &work, scatter->position_limit, work.sorted + list_bytes));
    for (work.level = 1; work.level <= work.levels; work.level++)
        SN_TRY(launch(queue, code, SUM, (work.count >> work.level * FAN_BITS) * work.lanes, &work));
    return launch(queue, code, APPLY, work.count * work.lanes, &work);
}

sn_status sn_cuda_scatter(const sn_scatter *scatter, sn_device device, void *const *buffers) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    const kernels *code;
    pthread_mutex_lock(&known_lock);
    sn_status status = find_kernels(scatter, device, &code);
    pthread_mutex_unlock(&known_lock);
    if (status == SN_OK) status = run(scope.queue, code, scatter, buffers);
    sn_queue_return(scope.queue, SN_WORKSPACE_KERNEL);
    sn_queue_leave(&scope);
    return status;
}
