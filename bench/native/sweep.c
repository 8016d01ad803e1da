// The wide sweep's operands, timing loop and floor.
#include "sweep.h"

#include "libraries.h"

sn_tensor sweep_operands[SWEEP_MAX_OPERANDS];
sn_plan *sweep_plan;

static sn_device device;
static const bench_libraries *libraries;
static sn_tensor copy_memory;
static size_t copy_bytes;

static sn_device device_for(bool is_on_gpu) {
    return is_on_gpu ? SN_CUDA : SN_CPU;
}

sn_status sweep_open(bool is_on_gpu, int threads) {
    device = device_for(is_on_gpu);
    sn_set_threads(threads);
    // Using the device makes its context current, which the libraries need.
    BENCH_TRY(sweep_size_copy(1));
    libraries = is_on_gpu ? &bench_cuda_libraries : &bench_cpu_libraries;
    return libraries->open(threads);
}

const char *sweep_version(void) {
    static char version[64];
    snprintf(version, sizeof version, "%s, %s", SINTER_VERSION, device == SN_CPU ? sn_simd() : "CUDA");
    return version;
}

sn_status sweep_wrap(int operand, void *data, bool is_on_gpu, sn_dtype dtype, int rank, const int64_t *shape) {
    sweep_operands[operand] = sn_wrap_strided(data, device_for(is_on_gpu), dtype, rank, shape, NULL);
    return sn_check(sweep_operands[operand]);
}

void sweep_drop(void) {
    sn_plan_free(sweep_plan);
    sweep_plan = NULL;
}

sn_status sweep_repeat(sweep_call call, int count) {
    for (int i = 0; i < count; i++) BENCH_TRY(call());
    return device == SN_CPU ? SN_OK : sn_sync();
}

sn_status sweep_run_plan(void) {
    return sn_plan_run(sweep_plan);
}

sn_status sweep_size_copy(size_t bytes) {
    enum { ALIGNMENT = 256 };
    copy_bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (copy_memory.data && 2 * copy_bytes <= (size_t)sn_count(copy_memory)) return SN_OK;
    sn_free(&copy_memory);
    // Memory that was never written would be read from one shared page of zeros.
    copy_memory = sn_ones(device, SN_U8, 2 * (int64_t)copy_bytes);
    return sn_check(copy_memory);
}

sn_status sweep_copy(void) {
    return libraries->copy((char *)copy_memory.data + copy_bytes, copy_memory.data, copy_bytes);
}
