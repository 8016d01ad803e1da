// The wide sweep's operands, timing loop and floor.
#include "sweep.h"

#include "libraries.h"

sn_tensor sweep_operands[SWEEP_MAX_OPERANDS];
sn_plan *sweep_plan;

static sn_device device;
static const bench_libraries *libraries;
static sn_tensor owned[SWEEP_MAX_OPERANDS]; // sparse and packed operands
static sn_tensor destination, kept;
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
    snprintf(version, sizeof version, "Sinter %s, %s", SINTER_VERSION, device == SN_CPU ? sn_simd() : "CUDA");
    return version;
}

sn_status sweep_wrap(int operand, void *data, bool is_on_gpu, sn_dtype dtype, int rank, const int64_t *shape) {
    sweep_operands[operand] = sn_wrap_strided(data, device_for(is_on_gpu), dtype, rank, shape, NULL);
    if (operand == 0) destination = sweep_operands[operand];
    return sn_check(sweep_operands[operand]);
}

static void release(sn_tensor *held) {
    sn_free(held);
    *held = (sn_tensor){0};
}

static sn_status replace(sn_tensor *held, sn_tensor tensor) {
    release(held);
    *held = tensor;
    return sn_check(tensor);
}

sn_status sweep_wrap_csr(int operand, sn_dtype dtype, const int64_t *shape, int64_t count, void *values,
                         const int32_t *offsets, const int32_t *indices, bool is_pattern) {
    sn_tensor matrix = sn_wrap_csr(values, device, dtype, shape[0], shape[1], count, offsets, indices);
    sweep_operands[operand] = is_pattern ? sn_sparse_pattern(matrix) : matrix;
    return replace(&owned[operand], matrix);
}

sn_status sweep_pack(int operand, bool is_lower) {
    sweep_operands[operand] = sn_to_packed(sweep_operands[operand], is_lower ? SN_PACKED_LOWER : SN_PACKED);
    return replace(&owned[operand], sweep_operands[operand]);
}

sn_status sweep_keep(sn_tensor tensor) {
    return replace(&kept, tensor);
}

sn_status sweep_fetch(void) {
    bool is_packed = sweep_operands[0].layout >= SN_PACKED;
    if (!kept.data && !is_packed) return SN_OK;
    sn_tensor result = kept.data ? kept : sweep_operands[0];
    BENCH_TRY(sn_copy(destination, result.rank > destination.rank ? sn_values(result) : result));
    return device == SN_CPU ? SN_OK : sn_sync();
}

void sweep_drop_plan(void) {
    sn_plan_free(sweep_plan);
    sweep_plan = NULL;
}

void sweep_drop(void) {
    sweep_drop_plan();
    release(&kept);
    for (int i = 0; i < SWEEP_MAX_OPERANDS; i++) release(&owned[i]);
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
