#include "cuda/queue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/holdings.h"
#include "base/locks.h"
#include "cuda/fault.h"

enum { MAX_QUEUES = 64, MAX_ABANDONED = 256 };

// A larger workspace goes back to the pool after each use: the work then dwarfs the microsecond that this takes.
static const size_t kept_workspace_bytes = (size_t)64 << 20;

static _Thread_local struct thread_state {
    CUstream stream;
    sn_queue *queues; // the most recently used first
    bool settled;     // the first queue is that of `stream`
    bool lost_track;  // a queue was dropped from the list with work that sn_sync must still wait for
} thread;

// Queues that no thread has any more, and whose workspaces a GPU may still be using.
static struct abandoned {
    sn_queue *queues;
    size_t count, bytes;
} abandoned;

static _Atomic uint64_t layouts;

void sn_set_stream(void *stream) {
    thread.stream = stream;
    thread.settled = false;
}

void *sn_stream(void) {
    return thread.stream;
}

static bool is_same_use(const sn_queue *a, const sn_queue *b) {
    return a->device == b->device && a->captured == b->captured && a->stream_id == b->stream_id;
}

static size_t workspace_bytes(const sn_queue *queue) {
    size_t bytes = 0;
    for (int i = 0; i < SN_WORKSPACE_COUNT; i++) bytes += queue->workspaces[i].bytes;
    return bytes;
}

// The queue's stream may have been destroyed by now, so its workspaces are freed on the legacy stream. Only waiting for
// the whole GPU makes that safe after unfinished work on any other.
static bool needs_wait(const sn_queue *queue) {
    return queue->unfinished && queue->stream && workspace_bytes(queue);
}

static void destroy_queue(sn_queue *queue) {
    const sn_gpu *gpu;
    bool pushed;
    if (sn_gpu_open(queue->device, &gpu) == SN_OK && sn_gpu_push(gpu, &pushed) == SN_OK) {
        if (needs_wait(queue)) sn_cu.cuCtxSynchronize();
        for (int i = 0; i < SN_WORKSPACE_COUNT; i++)
            if (queue->workspaces[i].bytes) sn_cu.cuMemFreeAsync(queue->workspaces[i].address, NULL);
        sn_gpu_pop(pushed);
    }
    free(queue);
}

void sn_queue_free_abandoned(void) {
    sn_lock(SN_LOCK_LEFTOVERS);
    sn_queue *queues = abandoned.queues;
    abandoned = (struct abandoned){0};
    sn_unlock(SN_LOCK_LEFTOVERS);
    for (sn_queue *next; queues; queues = next) {
        next = queues->next;
        destroy_queue(queues);
    }
}

// Ends a thread's use of a queue, and waits only when the abandoned ones hold more than the pool may keep.
static void abandon(sn_queue *queue) {
    if (!needs_wait(queue)) {
        destroy_queue(queue);
        return;
    }
    sn_lock(SN_LOCK_LEFTOVERS);
    queue->next = abandoned.queues;
    abandoned.queues = queue;
    abandoned.bytes += workspace_bytes(queue);
    bool too_much = ++abandoned.count > MAX_ABANDONED || abandoned.bytes > queue->gpu->pool_limit;
    sn_unlock(SN_LOCK_LEFTOVERS);
    if (too_much) sn_queue_free_abandoned();
}

// Takes over the abandoned queue of the same stream, if there is one: the stream orders old work before new.
static sn_queue *adopt(const sn_queue *wanted) {
    sn_lock(SN_LOCK_LEFTOVERS);
    sn_queue **link = &abandoned.queues;
    while (*link && !is_same_use(*link, wanted)) link = &(*link)->next;
    sn_queue *queue = *link;
    if (queue) {
        *link = queue->next;
        abandoned.bytes -= workspace_bytes(queue);
        abandoned.count--;
    }
    sn_unlock(SN_LOCK_LEFTOVERS);
    return queue;
}

static void abandon_all(void *state) {
    struct thread_state *owner = state;
    while (owner->queues) {
        sn_queue *queue = owner->queues;
        owner->queues = queue->next;
        abandon(queue);
    }
    owner->settled = owner->lost_track = false;
}

static void forget_after_fork(void) {
    while (thread.queues) {
        sn_queue *queue = thread.queues;
        thread.queues = queue->next;
        free(queue);
    }
    thread.settled = thread.lost_track = false;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_atfork(NULL, NULL, forget_after_fork);
}

static bool is_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream) sn_cu.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Takes the queue that is like `wanted` out of the list. If there is none and the list is full, drops the oldest.
static sn_queue *unlink_queue(const sn_queue *wanted) {
    int count = 0;
    for (sn_queue **link = &thread.queues; *link; link = &(*link)->next) {
        sn_queue *queue = *link;
        if (is_same_use(queue, wanted)) {
            *link = queue->next;
            return queue;
        }
        if (++count >= MAX_QUEUES && !queue->next && !wanted->captured) {
            *link = NULL;
            thread.lost_track |= queue->unfinished;
            abandon(queue);
            break;
        }
    }
    return NULL;
}

// Streams are told apart by id, since a new one may get the handle of a destroyed one whose work is still running.
static sn_status settle(sn_device device, const sn_gpu *gpu, bool captured) {
    sn_queue wanted = {.device = device, .gpu = gpu, .captured = captured};
    if (!captured) SN_TRY(sn_driver_check(sn_cu.cuStreamGetId(thread.stream, &wanted.stream_id), "using the stream"));
    sn_queue *queue = unlink_queue(&wanted);
    if (!queue) queue = adopt(&wanted);
    if (!queue) {
        queue = malloc(sizeof *queue);
        if (!queue) return sn_fail_memory();
        *queue = wanted;
        queue->layout = ++layouts;
    }
    sn_hold(SN_HOLDING_QUEUES, abandon_all, &thread);
    queue->stream = thread.stream;
    queue->next = thread.queues;
    thread.queues = queue;
    thread.settled = true;
    return SN_OK;
}

sn_status sn_queue_enter(sn_device device, sn_scope *scope) {
    bool known = thread.settled && thread.queues->device == device;
    const sn_gpu *gpu = known ? thread.queues->gpu : NULL;
    if (!known) SN_TRY(sn_gpu_open(device, &gpu));
    SN_TRY(sn_gpu_push(gpu, &scope->pushed));

    bool captured = is_captured(thread.stream);
    sn_status status = known && thread.queues->captured == captured ? SN_OK : settle(device, gpu, captured);
    if (status != SN_OK) {
        sn_gpu_pop(scope->pushed);
        return status;
    }
    scope->queue = thread.queues;
    scope->queue->unfinished = !captured;
    return SN_OK;
}

void sn_queue_leave(const sn_scope *scope) {
    sn_gpu_pop(scope->pushed);
}

sn_status sn_queue_allocate(const sn_queue *queue, size_t bytes, bool zeroed, CUdeviceptr *address) {
    CUresult result = sn_cu.cuMemAllocFromPoolAsync(address, bytes ? bytes : 1, queue->gpu->pool, queue->stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return sn_fail(SN_ERR_MEMORY, NULL, "out of GPU memory: %zu bytes were asked for", bytes);
    SN_TRY(sn_driver_check(result, "allocating GPU memory"));
    if (zeroed && bytes) result = sn_cu.cuMemsetD8Async(*address, 0, bytes, queue->stream);
    if (result != CUDA_SUCCESS) sn_cu.cuMemFreeAsync(*address, queue->stream);
    return sn_driver_check(result, "zeroing GPU memory");
}

static void drop_workspace(sn_queue *queue, sn_workspace which) {
    if (queue->workspaces[which].bytes) sn_cu.cuMemFreeAsync(queue->workspaces[which].address, queue->stream);
    queue->workspaces[which].bytes = 0;
    queue->layout = ++layouts;
}

sn_status sn_queue_borrow(sn_queue *queue, sn_workspace which, size_t bytes, CUdeviceptr *address) {
    if (queue->workspaces[which].bytes < bytes || !queue->workspaces[which].bytes) {
        // Powers of two, so that slowly growing demands seldom move it.
        size_t size = 4096;
        while (size < bytes && size < kept_workspace_bytes) size *= 2;
        if (size < bytes) size = bytes;
        drop_workspace(queue, which);
        bool zeroed = which == SN_WORKSPACE_COUNTERS || which == SN_WORKSPACE_LETTERS || which == SN_WORKSPACE_CELLS;
        SN_TRY(sn_queue_allocate(queue, size, zeroed, &queue->workspaces[which].address));
        queue->workspaces[which].bytes = size;
    }
    *address = queue->workspaces[which].address;
    return SN_OK;
}

// The caller's graph may run at any time and on any stream, so it allocates and frees its workspaces itself.
void sn_queue_return(sn_queue *queue, sn_workspace which) {
    size_t bytes = queue->workspaces[which].bytes;
    if (queue->captured || bytes > kept_workspace_bytes || bytes > queue->gpu->pool_limit) drop_workspace(queue, which);
}

sn_status sn_queue_launch(const sn_queue *queue, const sn_launch *launch, void **arguments) {
    CUlaunchAttribute attributes[2];
    unsigned count = 0;
    if (launch->cluster) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {launch->cluster, 1, 1}};
    }
    if (launch->cooperative) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    } else if (launch->overlaps && queue->gpu->traits.capability >= 90) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                  .value.programmaticStreamSerializationAllowed = 1};
    }
    CUlaunchConfig config = {
        .gridDimX = launch->blocks[0] ? launch->blocks[0] : 1,
        .gridDimY = launch->blocks[1] ? launch->blocks[1] : 1,
        .gridDimZ = launch->blocks[2] ? launch->blocks[2] : 1,
        .blockDimX = launch->threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = launch->shared_bytes,
        .hStream = queue->stream,
        .attrs = attributes,
        .numAttrs = count,
    };
    if (queue->captured) sn_module_pin(launch->module);
    return sn_driver_check(sn_cu.cuLaunchKernelEx(&config, launch->function, arguments, NULL), "launching a kernel");
}

sn_status sn_queue_can_wait(const sn_queue *queue, const char *action) {
    if (!is_captured(queue->stream)) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, NULL, "%s waits for the stream, which is being captured into a graph", action);
}

sn_status sn_queue_wait(sn_queue *queue) {
    SN_TRY(sn_queue_can_wait(queue, "synchronising"));
    queue->unfinished = false;
    return sn_driver_check(sn_cu.cuStreamSynchronize(queue->stream), "the GPU's work");
}

static sn_status work_and_wait(sn_queue *queue, sn_status (*work)(void *context), void *context) {
    SN_TRY(work(context));
    return sn_queue_wait(queue);
}

// The queue is lent a private stream meanwhile.
static sn_status work_beside_capture(sn_queue *queue, sn_status (*work)(void *context), void *context) {
    CUstream own, callers = queue->stream;
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    sn_status status = sn_driver_check(sn_cu.cuStreamCreate(&own, CU_STREAM_NON_BLOCKING), "making a stream");
    if (status == SN_OK) {
        queue->stream = own;
        status = work(context);
        // Even after a failure, since nothing else can wait for this stream.
        const CUresult waited = sn_cu.cuStreamSynchronize(own);
        if (status == SN_OK) status = sn_driver_check(waited, "the GPU's work");
        queue->stream = callers;
        sn_cu.cuStreamDestroy(own);
    }
    sn_driver_end_setup(mode);
    return status;
}

sn_status sn_cuda_outside_capture(sn_device device, sn_status (*work)(void *context), void *context) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    const sn_status status = (scope.queue->captured ? work_beside_capture : work_and_wait)(scope.queue, work, context);
    sn_queue_leave(&scope);
    return status;
}

bool sn_cuda_is_capturing(void) {
    return sn_cuda_count() > 0 && is_captured(thread.stream);
}

bool sn_cuda_try_to_wait(sn_device device) {
    sn_scope scope;
    if (sn_queue_enter(device, &scope) != SN_OK) return false;
    bool waited = !scope.queue->captured && sn_cu.cuStreamSynchronize(scope.queue->stream) == CUDA_SUCCESS;
    sn_queue_leave(&scope);
    return waited;
}

sn_status sn_cuda_drain(sn_device device) {
    const sn_gpu *gpu = sn_gpu_if_open(device);
    if (!gpu) return SN_OK;
    bool pushed;
    SN_TRY(sn_gpu_push(gpu, &pushed));
    sn_status status = sn_queue_can_wait(&(sn_queue){.stream = thread.stream}, "the call");
    if (status == SN_OK) status = sn_driver_check(sn_cu.cuCtxSynchronize(), "the GPU's work");
    sn_gpu_pop(pushed);
    return status;
}

// A new stream may have the handle of a destroyed one.
static bool is_current(const sn_queue *queue) {
    if (queue->stream != thread.stream) return false;
    if (!queue->unfinished || (thread.settled && queue == thread.queues) || is_captured(queue->stream)) return true;
    unsigned long long id = 0;
    return sn_cu.cuStreamGetId(queue->stream, &id) == CUDA_SUCCESS && id == queue->stream_id;
}

// A stream that the thread has left may no longer exist, so its work is awaited with everything else on that GPU.
static sn_status finish(sn_queue *queue) {
    if (queue->stream != thread.stream && !queue->unfinished) return SN_OK;
    bool pushed;
    SN_TRY(sn_gpu_push(queue->gpu, &pushed));
    sn_status status = !queue->stream || is_current(queue)
                           ? sn_queue_wait(queue)
                           : sn_driver_check(sn_cu.cuCtxSynchronize(), "the GPU's work");
    if (status == SN_OK) queue->unfinished = false;
    sn_gpu_pop(pushed);
    return status;
}

sn_status sn_sync(void) {
    for (sn_queue *queue = thread.queues; queue; queue = queue->next) SN_TRY(finish(queue));
    for (int i = 0; thread.lost_track && i < sn_cuda_count(); i++) SN_TRY(sn_cuda_drain(SN_CUDA_AT(i)));
    thread.lost_track = false;
    return thread.queues ? sn_fault_report() : SN_OK;
}
