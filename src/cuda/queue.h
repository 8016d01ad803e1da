// A queue is one thread's use of one stream on one GPU. All GPU work goes through one:
//
//     sn_scope scope;
//     SN_TRY(sn_queue_enter(device, &scope));
//     sn_status status = sn_queue_launch(scope.queue, &launch, arguments);
//     sn_queue_leave(&scope);
//
// Each queue has workspaces of its own, so that work on different streams never shares one.
#ifndef SN_CUDA_QUEUE_H
#define SN_CUDA_QUEUE_H

#include "cuda/module.h"

typedef enum sn_workspace {
    SN_WORKSPACE_SCRATCH,  // a plan's temporaries
    SN_WORKSPACE_COUNTERS, // where blocks count themselves in. It starts as zeros
    SN_WORKSPACE_LETTERS,  // what resident blocks send each other. So does this
    SN_WORKSPACE_CELLS,    // a scatter's table of positions. So does this
    SN_WORKSPACE_KERNEL,   // partial results within one step
    SN_WORKSPACE_BLAS,
    SN_WORKSPACE_COUNT,
} sn_workspace;

typedef struct sn_queue {
    sn_device device;
    const sn_gpu *gpu;
    CUstream stream;
    bool captured;   // the caller is capturing the stream into a graph
    bool unfinished; // entered since it was last waited for
    uint64_t layout; // unique in the process, and renewed whenever a workspace moves
    unsigned long long stream_id;
    struct {
        CUdeviceptr address;
        size_t bytes;
    } workspaces[SN_WORKSPACE_COUNT];
    struct sn_queue *next;
} sn_queue;

typedef struct sn_scope {
    sn_queue *queue;
    bool pushed;
} sn_scope;

// Finds the queue of the thread's stream, and makes its context current until sn_queue_leave. Scopes may nest.
sn_status sn_queue_enter(sn_device device, sn_scope *scope);
void sn_queue_leave(const sn_scope *scope);

// A 256-aligned workspace of at least `bytes`, for the work that is queued before it is returned.
sn_status sn_queue_borrow(sn_queue *queue, sn_workspace which, size_t bytes, CUdeviceptr *address);
void sn_queue_return(sn_queue *queue, sn_workspace which);

// Memory from the GPU's pool, usable in stream order.
sn_status sn_queue_allocate(const sn_queue *queue, size_t bytes, bool zeroed, CUdeviceptr *address);

typedef struct sn_launch {
    sn_module *module;
    CUfunction function;
    unsigned blocks[3], threads; // a 0 in `blocks` counts as 1
    unsigned shared_bytes;       // dynamic
    unsigned cluster;            // blocks in a cluster, along x; 0 for no clusters
    bool cooperative;            // all the blocks must be resident at once
    // The kernel calls sn_await_predecessor() before it touches memory, so it may start while the one before drains.
    bool overlaps;
} sn_launch;

// `arguments` points to each of the kernel's parameters.
sn_status sn_queue_launch(const sn_queue *queue, const sn_launch *launch, void **arguments);

// Fails if the caller is capturing the stream, since `action` has to wait for it.
sn_status sn_queue_can_wait(const sn_queue *queue, const char *action);
sn_status sn_queue_wait(sn_queue *queue);

// Frees the workspaces of the threads that ended with work unfinished. If there are any, it waits for their GPUs.
void sn_queue_free_abandoned(void);

// The engine's calls of these names.
sn_status sn_cuda_outside_capture(sn_device device, sn_status (*work)(void *context), void *context);
bool sn_cuda_is_capturing(void);
bool sn_cuda_try_to_wait(sn_device device);
sn_status sn_cuda_drain(sn_device device);

#endif
