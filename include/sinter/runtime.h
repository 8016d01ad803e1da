// Devices, streams, threads and counters.
#ifndef SINTER_RUNTIME_H
#define SINTER_RUNTIME_H

#include <stdio.h>

#include <sinter/tensor.h>

// The usable GPUs: 0 without a driver, or in a build without CUDA.
SN_API int sn_cuda_count(void);

// The calling thread's CUstream or cudaStream_t. NULL, the default, is the legacy default stream.
SN_API void sn_set_stream(void *stream);
SN_API void *sn_stream(void);

// Waits for the GPU work that this thread has queued, and reports errors that were found while it ran.
SN_API SN_CHECKED sn_status sn_sync(void);

// The most threads that a CPU statement uses. 0 restores the default: SINTER_THREADS, or else the usable cores.
SN_API void sn_set_threads(int count);
SN_API int sn_threads(void);

// The CPU engine's instruction set: "avx512", "avx2" or "portable". The default is SINTER_SIMD, or else the best that
// the processor has. Setting one that it lacks is an error. Set it while no other thread runs statements.
SN_API SN_CHECKED sn_status sn_set_simd(const char *level);
SN_API const char *sn_simd(void);

// With fusion off, this thread's statements run one kernel an op, through pooled temporaries. It is on by default.
SN_API void sn_set_fusion(bool on);

// How this thread's matrix products are computed.
typedef enum sn_products {
    SN_PRODUCTS_AUTO, // the default: the fastest way that keeps the dtype's accuracy
    SN_PRODUCTS_BLAS, // by OpenBLAS or cuBLAS wherever they can
    SN_PRODUCTS_TF32, // the same, and cuBLAS may round f32 operands to TF32's 11 bits
} sn_products;
SN_API void sn_set_products(sn_products products);

// Where compiled kernels are kept on disk; the name is copied. "" keeps none. NULL restores the default:
// SINTER_CACHE_DIR, or else sinter/ in the user's cache directory. Set it while no other thread runs statements.
SN_API SN_CHECKED sn_status sn_set_cache_dir(const char *path);

// How much memory may be kept for reuse. A GPU's pool gives idle memory back while it holds more than this in all; the
// default is an eighth of the GPU. On the CPU it bounds each thread's block of temporaries, and separately the freed
// tensors that are kept: at most four, of up to 64 MiB each. The default there is 1 GiB.
SN_API SN_CHECKED sn_status sn_set_pool_limit(sn_device device, size_t bytes);

// The device's memory that the library holds: its tensors, its temporaries, and what it keeps for reuse.
SN_API size_t sn_held_bytes(sn_device device);

// Waits for the GPUs, and releases all that the library keeps for any thread: plans, formulas, expressions, kernels,
// scratch and pooled memory, cuBLAS handles and worker threads. No other thread may be inside the library meanwhile.
// Tensors, prepared plans, kept expressions and settings stay valid, and the library can be used again.
SN_API sn_status sn_cleanup(void);

// What this thread has done so far.
typedef struct sn_counters {
    uint64_t plans;      // statement lists planned; a hit in the plan cache is not counted
    uint64_t compiles;   // kernels compiled by NVRTC
    uint64_t disk_hits;  // kernels read from the disk cache
    uint64_t steps;      // kernel launches, CPU passes and BLAS calls
    uint64_t replays;    // plans replayed as one CUDA graph
    uint64_t temp_bytes; // bytes of temporaries, summed over runs
} sn_counters;
SN_API sn_counters sn_read_counters(void);

// Writes the devices, BLAS libraries, SIMD level and kernel cache, a line each.
SN_API void sn_print_info(FILE *out);

#endif
