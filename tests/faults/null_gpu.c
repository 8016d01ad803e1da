// A stand-in for the driver, NVRTC and cuBLAS, so that machines without a GPU can test the engine's host code. Memory
// and copies work. Kernels and products do nothing, so results are repeatable but not right.
#include "faults/null_gpu.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/status.h>

// What the stand-in allocates is not the library's.
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void real_free(void *memory) __asm__("__real_free");

enum { ALIGNMENT = 256 };

static const char image[] = "no machine code";

static int succeed(void) {
    return 0;
}

// For the calls whose first argument is the place for a new handle.
static int give_handle(uintptr_t *handle) {
    static _Atomic uintptr_t handles = 1;
    *handle = 8 * atomic_fetch_add_explicit(&handles, 1, memory_order_relaxed);
    return 0;
}

static int end_capture(CUstream stream, uintptr_t *graph) {
    (void)stream;
    return give_handle(graph);
}

static int give_one(int *count) {
    *count = 1;
    return 0;
}

static int give_version(int *version) {
    *version = CUDA_VERSION;
    return 0;
}

static int give_total_memory(size_t *bytes) {
    *bytes = (size_t)80 << 30;
    return 0;
}

// An H100's.
static int give_attribute(int *value, CUdevice_attribute which) {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR            ? 9
             : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT              ? 132
             : which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 227 * 1024
                                                                              : 0;
    return 0;
}

static int give_error_text(CUresult result, const char **text) {
    *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "an error";
    return 0;
}

static int give_stream_id(CUstream stream, unsigned long long *id) {
    *id = (uintptr_t)stream;
    return 0;
}

// The block's own address is kept just before the aligned one.
static int allocate(void **memory, size_t bytes) {
    char *block = real_calloc(bytes + ALIGNMENT, 1);
    if (!block) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = block + ALIGNMENT - (uintptr_t)block % ALIGNMENT;
    ((void **)*memory)[-1] = block;
    return 0;
}

static int release(void **memory) {
    real_free(memory[-1]);
    return 0;
}

static int copy(void *to, const void *from, size_t bytes) {
    memmove(to, from, bytes);
    return 0;
}

static int give_image_size(nvrtcProgram program, size_t *bytes) {
    (void)program;
    *bytes = sizeof image;
    return 0;
}

static int give_image(nvrtcProgram program, char *to) {
    (void)program;
    return copy(to, image, sizeof image);
}

static int find_algorithm(void *handle, void *operation, void *a, void *b, void *c, void *d, void *limits, int wanted,
                          void *results, int *found) {
    (void)handle, (void)operation, (void)a, (void)b, (void)c, (void)d, (void)limits, (void)wanted, (void)results;
    return give_one(found);
}

// Each takes only the leading arguments that it needs, which the platform's calling convention allows.
#define AS(function, body) \
    { SN_TEXT_(function), (void (*)(void))(body) }
static const struct {
    const char *name;
    void (*body)(void);
} functions[] = {
    AS(cuDeviceGetAttribute, give_attribute),
    AS(cuDeviceGetCount, give_one),
    AS(cuDevicePrimaryCtxRetain, give_handle),
    AS(cuDeviceTotalMem, give_total_memory),
    AS(cuDriverGetVersion, give_version),
    AS(cuGetErrorString, give_error_text),
    AS(cuGraphInstantiateWithFlags, give_handle),
    AS(cuMemAllocFromPoolAsync, allocate),
    AS(cuMemFreeAsync, release),
    AS(cuMemFreeHost, release),
    AS(cuMemHostAlloc, allocate),
    AS(cuMemcpyAsync, copy),
    AS(cuModuleGetFunction, give_handle),
    AS(cuModuleLoadData, give_handle),
    AS(cuStreamCreate, give_handle),
    AS(cuStreamEndCapture, end_capture),
    AS(cuStreamGetId, give_stream_id),
    AS(cublasCreate, give_handle),
    AS(cublasLtMatmulAlgoGetHeuristic, find_algorithm),
    AS(nvrtcCreateProgram, give_handle),
    AS(nvrtcGetCUBIN, give_image),
    AS(nvrtcGetCUBINSize, give_image_size),
};

bool null_gpu_is_wanted(void) {
    return getenv("SINTER_TEST_NULL_GPU") != NULL;
}

void *null_gpu_function(const char *name) {
    void (*body)(void) = (void (*)(void))succeed;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0) body = functions[i].body;
    void *address;
    memcpy((void *)&address, (const void *)&body, sizeof address);
    return address;
}
