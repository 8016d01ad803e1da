// The CUDA engine and cuBLAS in a build without the toolkit: every call that can fail does, and says why.
#include "base/error.h"
#include "blas/blas.h"
#include "engine/engine.h"
#include "engine/patterns.h"

#include <sinter/runtime.h>

#define UNUSED __attribute__((unused))

static _Thread_local void *thread_stream;

int sn_cuda_count(void) {
    return 0;
}

int sn_cuda_count_if_used(void) {
    return 0;
}

sn_status sn_set_cache_dir(UNUSED const char *path) {
    return SN_OK;
}

void sn_set_stream(void *stream) {
    thread_stream = stream;
}

void *sn_stream(void) {
    return thread_stream;
}

sn_status sn_sync(void) {
    return SN_OK;
}

static sn_status refuse(UNUSED sn_device device) {
    return sn_fail(SN_ERR_DEVICE, NULL, "no GPU: this build of Sinter has no CUDA support");
}

static void print_engine(FILE *out) {
    fputs("cuda: not in this build\n", out);
}

static void print_blas(FILE *out) {
    fputs("cublas: not in this build\n", out);
}

static sn_status prepare(UNUSED const sn_kernel *kernel, sn_device device, sn_program **program) {
    *program = NULL;
    return refuse(device);
}

static sn_status describe(UNUSED const sn_kernel *kernel, sn_device device, UNUSED FILE *strategy,
                          UNUSED FILE *source) {
    return refuse(device);
}

static sn_status scatter(UNUSED const sn_scatter *work, sn_device device, UNUSED void *const *buffers) {
    return refuse(device);
}

static sn_status allocate(sn_device device, UNUSED size_t bytes, UNUSED bool zeroed, UNUSED void **memory) {
    return refuse(device);
}

static sn_status borrow_scratch(sn_device device, UNUSED size_t bytes, UNUSED void **memory) {
    return refuse(device);
}

static sn_status copy(sn_device to_device, UNUSED void *to, UNUSED sn_device from_device, UNUSED const void *from,
                      UNUSED size_t bytes) {
    return refuse(to_device);
}

static sn_status multiply(UNUSED const sn_product *product, sn_device device, UNUSED void *const *buffers,
                          UNUSED double alpha, UNUSED double beta) {
    return refuse(device);
}

static sn_status prepare_sparse(UNUSED const sn_sparse_product *product, sn_device device,
                                sn_sparse_program **program) {
    *program = NULL;
    return refuse(device);
}

static sn_status learn_sparse(UNUSED sn_compressed *s, sn_device device) {
    return refuse(device);
}

static sn_status describe_sparse(UNUSED const sn_sparse_product *product, sn_device device, UNUSED FILE *strategy,
                                 UNUSED FILE *source) {
    return refuse(device);
}

static void clean_up(void) {}

// The calls that are left out need a GPU, or a program or memory, which this engine never gives.
const sn_engine sn_cuda_engine = {
    .open = refuse,
    .print_info = print_engine,
    .prepare = prepare,
    .describe = describe,
    .scatter = scatter,
    .allocate = allocate,
    .borrow_scratch = borrow_scratch,
    .copy = copy,
    .clean_up = clean_up,
};

const sn_sparse_engine sn_cuda_sparse = {.prepare = prepare_sparse, .learn = learn_sparse, .describe = describe_sparse};

// No pattern is made on a device that does not open.
const sn_pattern_engine sn_cuda_patterns = {0};

const sn_blas sn_cublas = {.open = refuse, .run = multiply, .print_info = print_blas};
