// The CUDA driver, loaded on first use, and the GPUs that it offers. Any thread may call these.
#ifndef SN_CUDA_DRIVER_H
#define SN_CUDA_DRIVER_H

#include <cuda.h>

#include "base/error.h"
#include "cuda/symbols.h"

#include <sinter/runtime.h>

#define SN_DRIVER_FUNCTIONS(X) \
    X(cuCtxGetCurrent) \
    X(cuCtxPopCurrent) \
    X(cuCtxPushCurrent) \
    X(cuCtxSetCurrent) \
    X(cuCtxSynchronize) \
    X(cuDeviceGet) \
    X(cuDeviceGetAttribute) \
    X(cuDeviceGetCount) \
    X(cuDeviceGetName) \
    X(cuDevicePrimaryCtxRetain) \
    X(cuDeviceTotalMem) \
    X(cuDriverGetVersion) \
    X(cuFuncSetAttribute) \
    X(cuGetErrorString) \
    X(cuGraphDestroy) \
    X(cuGraphExecDestroy) \
    X(cuGraphInstantiateWithFlags) \
    X(cuGraphLaunch) \
    X(cuInit) \
    X(cuLaunchKernelEx) \
    X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) \
    X(cuMemFreeHost) \
    X(cuMemHostAlloc) \
    X(cuMemPoolCreate) \
    X(cuMemPoolGetAttribute) \
    X(cuMemPoolSetAttribute) \
    X(cuMemPoolTrimTo) \
    X(cuMemcpyAsync) \
    X(cuMemcpyPeer) \
    X(cuMemsetD8Async) \
    X(cuModuleGetFunction) \
    X(cuModuleLoadData) \
    X(cuModuleUnload) \
    X(cuStreamBeginCapture) \
    X(cuStreamCreate) \
    X(cuStreamDestroy) \
    X(cuStreamEndCapture) \
    X(cuStreamGetId) \
    X(cuStreamIsCapturing) \
    X(cuStreamSynchronize) \
    X(cuTensorMapEncodeTiled) \
    X(cuThreadExchangeStreamCaptureMode)

// Usable once sn_gpu_open has succeeded, as in sn_cu.cuCtxSynchronize().
typedef struct sn_driver {
    SN_DRIVER_FUNCTIONS(SN_SYMBOL_MEMBER)
} sn_driver;
extern sn_driver sn_cu;

// A driver call's result as a status. The message is "ACTION failed: CAUSE".
__attribute__((cold)) sn_status sn_driver_fail(CUresult result, const char *action);
static inline sn_status sn_driver_check(CUresult result, const char *action) {
    return result == CUDA_SUCCESS ? SN_OK : sn_driver_fail(result, action);
}

// What code generation needs to know of a GPU.
typedef struct sn_gpu_traits {
    bool present;
    int capability; // 90 for compute capability 9.0
    int multiprocessors;
    int shared_bytes; // the most that one block can opt in to
} sn_gpu_traits;

// An H100's where the device is not there. Creates no context.
sn_gpu_traits sn_gpu_traits_of(sn_device device);

// Lasts as long as the process.
typedef struct sn_gpu {
    sn_gpu_traits traits;
    CUcontext context; // the primary one, shared with the CUDA runtime
    CUmemoryPool pool;
    _Atomic size_t pool_limit; // what the pool may keep for reuse
} sn_gpu;

// Fails with SN_ERR_DEVICE, naming the cause, if the device is not there or the process is a forked child.
sn_status sn_gpu_open(sn_device device, const sn_gpu **gpu);

// The GPU if it has been opened, else NULL.
const sn_gpu *sn_gpu_if_open(sn_device device);

sn_status sn_gpu_limit_pool(sn_device device, size_t bytes);

// Makes the GPU's context current. Pass *pushed to sn_gpu_pop, which restores the caller's.
sn_status sn_gpu_push(const sn_gpu *gpu, bool *pushed);
void sn_gpu_pop(bool pushed);

// While any thread captures a graph, the driver refuses calls that set things up, and spoils the capture. They are
// allowed between these two; pass the first's result to the second.
CUstreamCaptureMode sn_driver_begin_setup(void);
void sn_driver_end_setup(CUstreamCaptureMode mode);

// Writes a line for each GPU, or one that says why there is none.
void sn_gpu_print_all(FILE *out);

// The driver takes addresses as integers.
static inline CUdeviceptr sn_device_address(const void *pointer) {
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif
