#include "cuda/replay.h"

#include <stdlib.h>
#include <string.h>

#include "base/counters.h"
#include "cuda/queue.h"

// Measured on an H100 with chains of small kernels. Recording costs as much as some dozens of runs, so it waits for
// evidence that the state repeats, and waits twice as long each time that a graph is thrown away.
enum {
    FIRST_PATIENCE = 8,
    MAX_PATIENCE = 1 << 20,
};

struct sn_replay {
    CUgraphExec graph;
    uint64_t layout; // of the queue whose workspaces the graph uses
    int repeats, patience;
    size_t state_bytes;
    char state[];
};

static void drop_graph(sn_replay *replay) {
    // The driver keeps it until its launches have finished.
    if (replay->graph && sn_cuda_count() > 0) sn_cu.cuGraphExecDestroy(replay->graph);
    replay->graph = NULL;
}

void sn_cuda_discard_replay(sn_replay *replay) {
    if (replay) drop_graph(replay);
    free(replay);
}

static void lose_patience(sn_replay *replay) {
    replay->repeats = 0;
    if (replay->patience < MAX_PATIENCE) replay->patience *= 2;
}

// The legacy stream cannot be captured, and the caller's may be shared, so the queue is lent a private one meanwhile.
// The runs before this one left the layout as it was, so this one allocates nothing either.
static void record(sn_replay *replay, sn_queue *queue, sn_status (*launch)(void *context), void *context) {
    CUstream own, callers = queue->stream;
    if (sn_cu.cuStreamCreate(&own, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return;
    if (sn_cu.cuStreamBeginCapture(own, CU_STREAM_CAPTURE_MODE_RELAXED) == CUDA_SUCCESS) {
        sn_counters counted = sn_counted;
        queue->stream = own;
        sn_status status = launch(context);
        queue->stream = callers;
        sn_counted = counted;
        CUgraph graph = NULL;
        bool whole = sn_cu.cuStreamEndCapture(own, &graph) == CUDA_SUCCESS && status == SN_OK;
        if (!whole || sn_cu.cuGraphInstantiateWithFlags(&replay->graph, graph, 0) != CUDA_SUCCESS) replay->graph = NULL;
        if (graph) sn_cu.cuGraphDestroy(graph);
    }
    sn_cu.cuStreamDestroy(own);
}

// Gives whether there is a graph for this run.
static bool advance(sn_replay *replay, sn_queue *queue, const void *state, sn_status (*launch)(void *context),
                    void *context) {
    if (replay->layout != queue->layout || memcmp(replay->state, state, replay->state_bytes) != 0) {
        if (replay->graph) lose_patience(replay);
        drop_graph(replay);
        replay->repeats = 0;
        replay->layout = queue->layout;
        memcpy(replay->state, state, replay->state_bytes);
    } else if (!replay->graph && ++replay->repeats >= replay->patience) {
        record(replay, queue, launch, context);
        if (!replay->graph) lose_patience(replay);
    }
    return replay->graph != NULL;
}

sn_status sn_cuda_replay(sn_replay **replay, sn_device device, const void *state, size_t state_bytes,
                         sn_status (*launch)(void *context), void *context) {
    if (!*replay || (*replay)->state_bytes != state_bytes) {
        sn_cuda_discard_replay(*replay);
        *replay = calloc(1, sizeof **replay + state_bytes);
        if (!*replay) return launch(context);
        (*replay)->state_bytes = state_bytes;
        (*replay)->patience = FIRST_PATIENCE;
    }
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    sn_status status;
    if (!scope.queue->captured && advance(*replay, scope.queue, state, launch, context)) {
        status = sn_driver_check(sn_cu.cuGraphLaunch((*replay)->graph, scope.queue->stream), "launching a graph");
        sn_counted.replays++;
    } else {
        status = launch(context);
    }
    sn_queue_leave(&scope);
    return status;
}
