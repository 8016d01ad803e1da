// The CUDA engine's table. docs/cuda.md describes how its parts fit together.
#include "engine/engine.h"

#include "cuda/compiler.h"
#include "cuda/disk_cache.h"
#include "cuda/driver.h"
#include "cuda/kernel_set.h"
#include "cuda/memory.h"
#include "cuda/program.h"
#include "cuda/queue.h"
#include "cuda/replay.h"
#include "cuda/scatter/scatter.h"

static sn_status open_device(sn_device device) {
    const sn_gpu *gpu;
    return sn_gpu_open(device, &gpu);
}

static void print_info(FILE *out) {
    sn_gpu_print_all(out);
    sn_compiler_print_info(out);
    sn_disk_cache_print_info(out);
}

static void clean_up(void) {
    sn_queue_free_abandoned();
    sn_kernel_sets_clean_up();
    sn_module_drop_idle(0);
    sn_cuda_trim_pools();
}

const sn_engine sn_cuda_engine = {
    .open = open_device,
    .print_info = print_info,
    .prepare = sn_cuda_prepare,
    .discard = sn_cuda_discard,
    .run = sn_cuda_run,
    .describe = sn_cuda_describe,
    .scatter = sn_cuda_scatter,
    .replay = sn_cuda_replay,
    .discard_replay = sn_cuda_discard_replay,
    .allocate = sn_cuda_allocate,
    .release = sn_cuda_release,
    .borrow_scratch = sn_cuda_borrow_scratch,
    .return_scratch = sn_cuda_return_scratch,
    .copy = sn_cuda_copy,
    .limit_pool = sn_gpu_limit_pool,
    .held_bytes = sn_cuda_held_bytes,
    .clean_up = clean_up,
    .queue_copy = sn_cuda_queue_copy,
    .outside_capture = sn_cuda_outside_capture,
    .allocate_pinned = sn_cuda_allocate_pinned,
    .release_pinned = sn_cuda_release_pinned,
    .is_capturing = sn_cuda_is_capturing,
    .try_to_wait = sn_cuda_try_to_wait,
    .drain = sn_cuda_drain,
};
