#include "cuda/memory.h"

#include "cuda/fault.h"
#include "cuda/queue.h"
#include "engine/engine.h"

sn_status sn_cuda_allocate(sn_device device, size_t bytes, bool zeroed, void **memory) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    CUdeviceptr address = 0;
    sn_status status = sn_queue_allocate(scope.queue, bytes, zeroed, &address);
    sn_queue_leave(&scope);
    *memory = status == SN_OK ? (void *)(uintptr_t)address : NULL;
    return status;
}

sn_status sn_cuda_release(sn_device device, void *memory, size_t bytes) {
    (void)bytes;
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    CUresult result = sn_cu.cuMemFreeAsync(sn_device_address(memory), scope.queue->stream);
    sn_queue_leave(&scope);
    return sn_driver_check(result, "freeing GPU memory");
}

sn_status sn_cuda_borrow_scratch(sn_device device, size_t bytes, void **memory) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    CUdeviceptr address = 0;
    sn_status status = sn_queue_borrow(scope.queue, SN_WORKSPACE_SCRATCH, bytes, &address);
    sn_queue_leave(&scope);
    *memory = (void *)(uintptr_t)address;
    return status;
}

void sn_cuda_return_scratch(sn_device device, void *memory) {
    (void)memory;
    sn_scope scope;
    if (sn_queue_enter(device, &scope) != SN_OK) return;
    sn_queue_return(scope.queue, SN_WORKSPACE_SCRATCH);
    sn_queue_leave(&scope);
}

// A stream belongs to one GPU, so a copy between two waits for all the work on both, before and after.
static sn_status copy_between_gpus(sn_device to_device, void *to, sn_device from_device, const void *from,
                                   size_t bytes) {
    const sn_gpu *gpus[2];
    SN_TRY(sn_gpu_open(from_device, &gpus[0]));
    SN_TRY(sn_gpu_open(to_device, &gpus[1]));
    CUresult result = CUDA_SUCCESS;
    for (int side = 0; side < 2 && result == CUDA_SUCCESS; side++) {
        bool pushed;
        SN_TRY(sn_gpu_push(gpus[side], &pushed));
        result = sn_cu.cuCtxSynchronize();
        if (side == 1 && result == CUDA_SUCCESS)
            result = sn_cu.cuMemcpyPeer(sn_device_address(to), gpus[1]->context, sn_device_address(from),
                                        gpus[0]->context, bytes);
        if (side == 1 && result == CUDA_SUCCESS) result = sn_cu.cuCtxSynchronize();
        sn_gpu_pop(pushed);
    }
    return sn_driver_check(result, "copying between GPUs");
}

static sn_status copy_on(sn_queue *queue, void *to, const void *from, size_t bytes, bool waits) {
    if (waits) SN_TRY(sn_queue_can_wait(queue, "a copy to or from the host"));
    if (bytes) {
        CUresult result = sn_cu.cuMemcpyAsync(sn_device_address(to), sn_device_address(from), bytes, queue->stream);
        SN_TRY(sn_driver_check(result, "copying GPU memory"));
    }
    return waits ? sn_queue_wait(queue) : SN_OK;
}

static sn_status copy_with(sn_device device, void *to, const void *from, size_t bytes, bool waits) {
    sn_scope scope;
    SN_TRY(sn_queue_enter(device, &scope));
    sn_status status = copy_on(scope.queue, to, from, bytes, waits);
    sn_queue_leave(&scope);
    return status;
}

// A copy from pinned host memory would still be reading it on return, so copies from the host wait too.
sn_status sn_cuda_copy(sn_device to_device, void *to, sn_device from_device, const void *from, size_t bytes) {
    bool with_host = to_device == SN_CPU || from_device == SN_CPU;
    if (!with_host && to_device != from_device) return copy_between_gpus(to_device, to, from_device, from, bytes);
    SN_TRY(copy_with(to_device == SN_CPU ? from_device : to_device, to, from, bytes, with_host));
    return to_device == SN_CPU ? sn_fault_report() : SN_OK;
}

sn_status sn_cuda_queue_copy(sn_device device, void *to, const void *from, size_t bytes) {
    return copy_with(device, to, from, bytes, false);
}

sn_status sn_cuda_fetch(sn_device device, void *to, const void *from, size_t bytes) {
    return copy_with(device, to, from, bytes, true);
}

// The driver needs a context for pinned memory. A GPU that is in use lends its own, so that no other is opened for it.
static sn_status push_any_gpu(bool *pushed) {
    const sn_gpu *gpu = NULL;
    for (int i = 0; !gpu && i < sn_cuda_count(); i++) gpu = sn_gpu_if_open(SN_CUDA_AT(i));
    if (!gpu) SN_TRY(sn_gpu_open(SN_CUDA, &gpu));
    return sn_gpu_push(gpu, pushed);
}

sn_status sn_cuda_allocate_pinned(size_t bytes, void **memory) {
    bool pushed;
    SN_TRY(push_any_gpu(&pushed));
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    CUresult result = sn_cu.cuMemHostAlloc(memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
    sn_driver_end_setup(mode);
    sn_gpu_pop(pushed);
    return sn_driver_check(result, "allocating pinned memory");
}

void sn_cuda_release_pinned(void *memory) {
    bool pushed;
    if (push_any_gpu(&pushed) != SN_OK) return;
    sn_cu.cuMemFreeHost(memory);
    sn_gpu_pop(pushed);
}

size_t sn_cuda_held_bytes(sn_device device) {
    const sn_gpu *gpu = sn_gpu_if_open(device);
    cuuint64_t bytes = 0;
    if (gpu) sn_cu.cuMemPoolGetAttribute(gpu->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return bytes;
}

// A pool gives back only what it has seen to be idle.
void sn_cuda_trim_pools(void) {
    for (int i = 0; i < sn_cuda_count_if_used(); i++) {
        const sn_gpu *gpu = sn_gpu_if_open(SN_CUDA_AT(i));
        if (gpu && sn_cuda_drain(SN_CUDA_AT(i)) == SN_OK) sn_cu.cuMemPoolTrimTo(gpu->pool, 0);
    }
}
