// What the planner and the tensors ask of a device. The CPU and CUDA engines each fill in one table.
//
// A function that fails has set the message, without a call site. GPU work goes on the calling thread's stream.
#ifndef SN_ENGINE_ENGINE_H
#define SN_ENGINE_ENGINE_H

#include "engine/kernel.h"

// For each i below `count` in order, and each point of the inner space:
//   destination[positions[i] * position_stride + point] = or += values[i * value_stride + point]
// Distinct positions never share an address, and the destination overlaps neither input. Repeated positions add up in
// an order that is the same on every run, or the last one wins.
typedef struct sn_scatter {
    bool add;
    sn_dtype dtype; // the destination's. Adding bools is `or`
    // The same, but what is added to f16 or bf16 may be f32, and on the CPU always is.
    sn_dtype value_dtype;
    int64_t count; // at least 1
    // A buffer of `count` contiguous i32 or i64, from an offset on. The engine wraps and checks them as SN_I_BOUND
    // would.
    int positions;
    int64_t position_limit, position_stride, value_stride;
    sn_dtype position_dtype;
    int64_t position_offset;
    int rank; // of the inner space, whose sizes are at least 2
    int64_t sizes[SN_MAX_DIMS];
    sn_access destination, values; // their strides span the inner space
} sn_scatter;

// A kernel made ready for one device. Only the thread that prepared it uses it, so it may hold state between runs.
typedef struct sn_program sn_program;

// What an engine remembers of a plan in order to replay it.
typedef struct sn_replay sn_replay;

typedef struct sn_engine {
    // Fails, naming the cause, if the device cannot be used.
    sn_status (*open)(sn_device device);
    // Writes its lines of sn_print_info.
    void (*print_info)(FILE *out);

    // The kernel outlives the program. Neither this nor `describe` needs the device to be there.
    sn_status (*prepare)(const sn_kernel *kernel, sn_device device, sn_program **program);
    void (*discard)(sn_program *program);
    // The hot path: after its first call, it allocates nothing and does not wait for the device.
    sn_status (*run)(sn_program *program, void *const *buffers, const sn_value *params);
    // Writes a phrase on how the kernel would run to `strategy`, and any generated code to `source` unless that is
    // NULL.
    sn_status (*describe)(const sn_kernel *kernel, sn_device device, FILE *strategy, FILE *source);
    sn_status (*scatter)(const sn_scatter *scatter, sn_device device, void *const *buffers);

    // NULL on the CPU. Has the effect of launch(context), which queues steps and nothing else; they depend only
    // on the `state` bytes. *replay starts as NULL.
    sn_status (*replay)(sn_replay **replay, sn_device device, const void *state, size_t state_bytes,
                        sn_status (*launch)(void *context), void *context);
    void (*discard_replay)(sn_replay *replay);

    // Tensor storage, aligned to at least 64 bytes. Releasing is ordered on the stream.
    sn_status (*allocate)(sn_device device, size_t bytes, bool zeroed, void **memory);
    sn_status (*release)(sn_device device, void *memory, size_t bytes);
    // Pooled memory for one run's temporaries, aligned to 256 bytes. A thread holds one such block at a time.
    sn_status (*borrow_scratch)(sn_device device, size_t bytes, void **memory);
    void (*return_scratch)(sn_device device, void *memory);
    // Copies bytes where one side or both are this engine's. Once it returns, the host side may be reused or read; a
    // copy to the host reports deferred errors.
    sn_status (*copy)(sn_device to_device, void *to, sn_device from_device, const void *from, size_t bytes);

    // As sn_set_pool_limit and sn_held_bytes, for a device that is there.
    sn_status (*limit_pool)(sn_device device, size_t bytes);
    size_t (*held_bytes)(sn_device device);
    // Gives back what the engine keeps for all threads together.
    void (*clean_up)(void);

    // The rest is NULL on the CPU, and is called only for a GPU that is there.
    // Queues a copy between the device and the host, either way.
    sn_status (*queue_copy)(sn_device device, void *to, const void *from, size_t bytes);
    // Calls work(context) and waits for what it has queued, which is then ready for any stream. If the caller is
    // capturing, that work is no part of the graph, and may allocate, copy and wait as at any other time.
    sn_status (*outside_capture)(sn_device device, sn_status (*work)(void *context), void *context);
    // Page-locked host memory that every GPU can reach.
    sn_status (*allocate_pinned)(size_t bytes, void **memory);
    void (*release_pinned)(void *memory);
    // Whether the caller is capturing the thread's stream into a graph.
    bool (*is_capturing)(void);
    // Waits for the thread's stream, and reports nothing. False if it cannot, as while the stream is being captured.
    bool (*try_to_wait)(sn_device device);
    // Waits for every stream of the device, if the library has ever used it.
    sn_status (*drain)(sn_device device);
} sn_engine;

extern const sn_engine sn_cpu_engine;
// In a build without CUDA, every call that can fail does, and says so.
extern const sn_engine sn_cuda_engine;

// sn_cuda_count if the library has used a GPU, else 0. It never loads the driver.
int sn_cuda_count_if_used(void);

static inline const sn_engine *sn_engine_of(sn_device device) {
    return device == SN_CPU ? &sn_cpu_engine : &sn_cuda_engine;
}

// One MAP instruction on the host, for arithmetic among numbers. `type` is the operands': f64 or i64. A comparison's
// result is the i64 0 or 1. WHERE never comes here.
sn_value sn_cpu_apply(const sn_op *op, sn_dtype type, const sn_value *operands);

// Rises whenever a setting changes that prepared programs depend on, such as the SIMD level. Plans are keyed on it.
extern _Atomic unsigned sn_engine_epoch;

#endif
