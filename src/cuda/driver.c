#include "cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>

#include "engine/engine.h"

enum { MAX_GPUS = 64 };

sn_driver sn_cu;

typedef struct slot {
    sn_gpu gpu;
    CUdevice handle;
    _Atomic bool open;
} slot;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static slot slots[MAX_GPUS];
static int slot_count;
static _Atomic bool any_open;
static char problem[SN_PROBLEM_BYTES]; // why there are no slots

static const char *cause_of(CUresult result) {
    const char *cause = NULL;
    sn_cu.cuGetErrorString(result, &cause);
    return cause ? cause : "unknown error";
}

sn_status sn_driver_fail(CUresult result, const char *action) {
    sn_status status = result == CUDA_ERROR_OUT_OF_MEMORY ? SN_ERR_MEMORY : SN_ERR_BACKEND;
    return sn_fail(status, NULL, "%s failed: %s (CUDA error %d)", action, cause_of(result), (int)result);
}

static void disown_after_fork(void) {
    slot_count = 0;
    snprintf(problem, sizeof problem, "this process was forked after CUDA had started, and CUDA does not survive that");
}

static int attribute(CUdevice handle, CUdevice_attribute which) {
    int value = 0;
    sn_cu.cuDeviceGetAttribute(&value, which, handle);
    return value;
}

static sn_gpu_traits read_traits(CUdevice handle) {
    return (sn_gpu_traits){
        .present = true,
        .capability = attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                      attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .multiprocessors = attribute(handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .shared_bytes = attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    };
}

static void load_driver(void) {
    static const char *const names[] = {SN_DRIVER_FUNCTIONS(SN_SYMBOL_NAME) NULL};
    if (!sn_load_symbols("libcuda.so.1", names, &sn_cu, problem)) return;

    int version = 0, count = 0;
    CUresult result = sn_cu.cuInit(0);
    if (result == CUDA_SUCCESS) result = sn_cu.cuDriverGetVersion(&version);
    if (result == CUDA_SUCCESS) result = sn_cu.cuDeviceGetCount(&count);
    if (result == CUDA_SUCCESS && count == 0) result = CUDA_ERROR_NO_DEVICE;
    if (result == CUDA_SUCCESS && version / 1000 < SN_TOOLKIT_MAJOR) {
        snprintf(problem, sizeof problem, "the driver supports CUDA %d, but this build needs CUDA %d", version / 1000,
                 SN_TOOLKIT_MAJOR);
        return;
    }
    if (result != CUDA_SUCCESS) {
        snprintf(problem, sizeof problem, "%s", cause_of(result));
        return;
    }
    if (count > MAX_GPUS) count = MAX_GPUS;
    for (int i = 0; i < count; i++) {
        sn_cu.cuDeviceGet(&slots[i].handle, i);
        slots[i].gpu.traits = read_traits(slots[i].handle);
    }
    slot_count = count;
    pthread_atfork(NULL, NULL, disown_after_fork);
}

int sn_cuda_count(void) {
    pthread_once(&once, load_driver);
    return slot_count;
}

static slot *slot_of(sn_device device) {
    int count = sn_cuda_count();
    return device >= SN_CUDA && device - SN_CUDA < count ? &slots[device - SN_CUDA] : NULL;
}

sn_gpu_traits sn_gpu_traits_of(sn_device device) {
    static const sn_gpu_traits h100 = {.capability = 90, .multiprocessors = 132, .shared_bytes = 227 * 1024};
    const slot *found = slot_of(device);
    return found ? found->gpu.traits : h100;
}

static CUresult set_pool_limit(sn_gpu *gpu, cuuint64_t bytes) {
    gpu->pool_limit = bytes;
    return sn_cu.cuMemPoolSetAttribute(gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
}

// The pool is Sinter's own, so that its settings touch no other library. It keeps up to an eighth of the GPU's memory
// for reuse; by default it would return everything at each synchronisation.
static sn_status create_pool(slot *target) {
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = (int)(target - slots)},
    };
    size_t total = 0;
    sn_cu.cuDeviceTotalMem(&total, target->handle);
    CUresult result = sn_cu.cuMemPoolCreate(&target->gpu.pool, &properties);
    if (result == CUDA_SUCCESS) result = set_pool_limit(&target->gpu, total / 8);
    return sn_driver_check(result, "creating a memory pool");
}

static sn_status open_slot(slot *target) {
    if (atomic_load(&target->open)) return SN_OK;
    if (!target->gpu.context)
        SN_TRY(
            sn_driver_check(sn_cu.cuDevicePrimaryCtxRetain(&target->gpu.context, target->handle), "opening the GPU"));
    bool pushed;
    SN_TRY(sn_gpu_push(&target->gpu, &pushed));
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    sn_status status = create_pool(target);
    sn_driver_end_setup(mode);
    sn_gpu_pop(pushed);
    atomic_store(&target->open, status == SN_OK);
    atomic_store(&any_open, true);
    return status;
}

sn_status sn_gpu_open(sn_device device, const sn_gpu **gpu) {
    slot *found = slot_of(device);
    if (!found && slot_count == 0) return sn_fail(SN_ERR_DEVICE, NULL, "no GPU: %s", problem);
    if (!found)
        return sn_fail(SN_ERR_DEVICE, NULL, "no GPU with the ordinal %d: this machine has %d", device - SN_CUDA,
                       slot_count);
    *gpu = &found->gpu;
    if (atomic_load(&found->open)) return SN_OK;
    pthread_mutex_lock(&open_lock);
    sn_status status = open_slot(found);
    pthread_mutex_unlock(&open_lock);
    return status;
}

const sn_gpu *sn_gpu_if_open(sn_device device) {
    const slot *found = sn_cuda_count_if_used() ? slot_of(device) : NULL;
    return found && atomic_load(&found->open) ? &found->gpu : NULL;
}

sn_status sn_gpu_limit_pool(sn_device device, size_t bytes) {
    const sn_gpu *gpu;
    SN_TRY(sn_gpu_open(device, &gpu));
    CUstreamCaptureMode mode = sn_driver_begin_setup();
    CUresult result = set_pool_limit(&slots[device - SN_CUDA].gpu, bytes);
    if (result == CUDA_SUCCESS) result = sn_cu.cuMemPoolTrimTo(gpu->pool, bytes);
    sn_driver_end_setup(mode);
    return sn_driver_check(result, "limiting the memory pool");
}

int sn_cuda_count_if_used(void) {
    return atomic_load(&any_open) ? sn_cuda_count() : 0;
}

sn_status sn_gpu_push(const sn_gpu *gpu, bool *pushed) {
    CUcontext current = NULL;
    *pushed = false;
    sn_cu.cuCtxGetCurrent(&current);
    if (current == gpu->context) return SN_OK;
    // The CUDA runtime would give a thread without a context this very one, so it can stay.
    bool stays = !current && gpu == &slots[0].gpu;
    CUresult result = stays ? sn_cu.cuCtxSetCurrent(gpu->context) : sn_cu.cuCtxPushCurrent(gpu->context);
    *pushed = !stays && result == CUDA_SUCCESS;
    return sn_driver_check(result, "selecting the GPU");
}

void sn_gpu_pop(bool pushed) {
    CUcontext ours;
    if (pushed) sn_cu.cuCtxPopCurrent(&ours);
}

CUstreamCaptureMode sn_driver_begin_setup(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    sn_cu.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void sn_driver_end_setup(CUstreamCaptureMode mode) {
    sn_cu.cuThreadExchangeStreamCaptureMode(&mode);
}

void sn_gpu_print_all(FILE *out) {
    if (sn_cuda_count() == 0) fprintf(out, "cuda: no GPU: %s\n", problem);
    for (int i = 0; i < slot_count; i++) {
        const sn_gpu_traits *traits = &slots[i].gpu.traits;
        char name[256] = "";
        size_t total = 0;
        sn_cu.cuDeviceGetName(name, sizeof name, slots[i].handle);
        sn_cu.cuDeviceTotalMem(&total, slots[i].handle);
        fprintf(out, "cuda:%d: %s, compute capability %d.%d, %d multiprocessors, %zu MiB\n", i, name,
                traits->capability / 10, traits->capability % 10, traits->multiprocessors, total >> 20);
    }
}
