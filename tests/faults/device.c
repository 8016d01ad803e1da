// Stands between the library and the real driver, NVRTC and cuBLAS, by answering its dlsym with stand-ins.
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <string.h>

#include <sinter/status.h>

#include "faults/injection.h"
#include "faults/null_gpu.h"

#define FUNCTIONS(X) \
    X(cuDevicePrimaryCtxRetain) \
    X(cuGraphDestroy) \
    X(cuGraphExecDestroy) \
    X(cuGraphInstantiateWithFlags) \
    X(cuGraphLaunch) \
    X(cuLaunchKernelEx) \
    X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) \
    X(cuMemFreeHost) \
    X(cuMemHostAlloc) \
    X(cuMemPoolCreate) \
    X(cuModuleGetFunction) \
    X(cuModuleLoadData) \
    X(cuModuleUnload) \
    X(cuStreamBeginCapture) \
    X(cuStreamCreate) \
    X(cuStreamDestroy) \
    X(cuStreamEndCapture) \
    X(cublasCreate) \
    X(cublasDestroy) \
    X(nvrtcCompileProgram) \
    X(nvrtcCreateProgram) \
    X(nvrtcDestroyProgram)

#define MEMBER(function) __typeof__(function) *(function);
static struct { FUNCTIONS(MEMBER) } real;

// The body of a stand-in. All three libraries call success 0. `given` is evaluated after the real call.
#define FAIL_OR_GIVE(failure, given, function, ...) \
    if (should_fail(FAULT_DEVICE, #function)) return failure; \
    __typeof__(real.function(__VA_ARGS__)) result = real.function(__VA_ARGS__); \
    if (result == 0) ledger_add((const void *)(given), #function); \
    return result
#define DRIVER_GIVES(...) FAIL_OR_GIVE(CUDA_ERROR_OUT_OF_MEMORY, __VA_ARGS__)
#define TAKE_BACK(given, function, ...) \
    ledger_remove((const void *)(given)); \
    return real.function(__VA_ARGS__)

// The context and the pool last as long as the process.
static CUresult my_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    DRIVER_GIVES(NULL, cuDevicePrimaryCtxRetain, context, device);
}

static CUresult my_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    DRIVER_GIVES(NULL, cuMemPoolCreate, pool, properties);
}

static CUresult my_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    DRIVER_GIVES(*address, cuMemAllocFromPoolAsync, address, bytes, pool, stream);
}

static CUresult my_cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    TAKE_BACK(address, cuMemFreeAsync, address, stream);
}

// So do the mapped pages in which kernels report errors.
static CUresult my_cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    DRIVER_GIVES(flags & CU_MEMHOSTALLOC_DEVICEMAP ? NULL : *memory, cuMemHostAlloc, memory, bytes, flags);
}

static CUresult my_cuMemFreeHost(void *memory) {
    TAKE_BACK(memory, cuMemFreeHost, memory);
}

static CUresult my_cuModuleLoadData(CUmodule *module, const void *image) {
    DRIVER_GIVES(*module, cuModuleLoadData, module, image);
}

static CUresult my_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    DRIVER_GIVES(NULL, cuModuleGetFunction, function, module, name);
}

static CUresult my_cuModuleUnload(CUmodule module) {
    TAKE_BACK(module, cuModuleUnload, module);
}

static CUresult my_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    DRIVER_GIVES(NULL, cuLaunchKernelEx, config, function, arguments, extra);
}

static CUresult my_cuStreamCreate(CUstream *stream, unsigned flags) {
    DRIVER_GIVES(*stream, cuStreamCreate, stream, flags);
}

static CUresult my_cuStreamDestroy(CUstream stream) {
    TAKE_BACK(stream, cuStreamDestroy, stream);
}

static CUresult my_cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    DRIVER_GIVES(NULL, cuStreamBeginCapture, stream, mode);
}

// The capture ends even if it fails.
static CUresult my_cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    CUresult result = real.cuStreamEndCapture(stream, graph);
    if (result == CUDA_SUCCESS && should_fail(FAULT_DEVICE, "cuStreamEndCapture")) {
        real.cuGraphDestroy(*graph);
        *graph = NULL;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (result == CUDA_SUCCESS) ledger_add(*graph, "cuStreamEndCapture");
    return result;
}

static CUresult my_cuGraphDestroy(CUgraph graph) {
    TAKE_BACK(graph, cuGraphDestroy, graph);
}

static CUresult my_cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags) {
    DRIVER_GIVES(*made, cuGraphInstantiateWithFlags, made, graph, flags);
}

static CUresult my_cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    DRIVER_GIVES(NULL, cuGraphLaunch, graph, stream);
}

static CUresult my_cuGraphExecDestroy(CUgraphExec graph) {
    TAKE_BACK(graph, cuGraphExecDestroy, graph);
}

static cublasStatus_t my_cublasCreate(cublasHandle_t *handle) {
    FAIL_OR_GIVE(CUBLAS_STATUS_ALLOC_FAILED, *handle, cublasCreate, handle);
}

static cublasStatus_t my_cublasDestroy(cublasHandle_t handle) {
    TAKE_BACK(handle, cublasDestroy, handle);
}

static nvrtcResult my_nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int count,
                                         const char *const *headers, const char *const *names) {
    FAIL_OR_GIVE(NVRTC_ERROR_OUT_OF_MEMORY, *program, nvrtcCreateProgram, program, source, name, count, headers, names);
}

static nvrtcResult my_nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    FAIL_OR_GIVE(NVRTC_ERROR_OUT_OF_MEMORY, NULL, nvrtcCompileProgram, program, count, options);
}

static nvrtcResult my_nvrtcDestroyProgram(nvrtcProgram *program) {
    TAKE_BACK(*program, nvrtcDestroyProgram, program);
}

// The toolkit's headers rename many functions. The name follows that, and the stand-in's own does not.
#define STAND_IN(function) {SN_TEXT_(function), (void *)&real.function, (void (*)(void))my_##function},
static const struct {
    const char *name;
    void *real;
    void (*stand_in)(void);
} stand_ins[] = {FUNCTIONS(STAND_IN)};

WRAPPER(void *, dlsym, void *library, const char *name) {
    if (is_hidden(name)) return NULL;
    void *found = null_gpu_is_wanted() ? null_gpu_function(name) : real_dlsym(library, name);
    for (size_t i = 0; found && i < sizeof stand_ins / sizeof *stand_ins; i++) {
        if (strcmp(name, stand_ins[i].name) != 0) continue;
        memcpy(stand_ins[i].real, (const void *)&found, sizeof found);
        memcpy((void *)&found, (const void *)&stand_ins[i].stand_in, sizeof found);
    }
    return found;
}

WRAPPER(void *, dlopen, const char *name, int flags) {
    if (is_hidden(name))
        name = "libnot-installed.so"; // the loader itself then words the message
    else if (null_gpu_is_wanted())
        name = NULL;
    return real_dlopen(name, flags);
}
