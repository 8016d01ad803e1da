// Bare calls of the libraries under Sinter: the floors that it is measured against.
#ifndef BENCH_LIBRARIES_H
#define BENCH_LIBRARIES_H

#include "worker.h"

// Contiguous row-major operands of one dtype.
typedef struct bench_product {
    enum { BENCH_GEMM, BENCH_GEMV, BENCH_GER } routine; // c = a @ b, or for ger c += alpha * outer(a, b)
    sn_dtype dtype;
    int m, n, k; // gemv's a and ger's c are m by n
    bool transposes_a, transposes_b;
    double alpha;
    const void *a, *b;
    void *c;
} bench_product;

typedef struct bench_libraries {
    sn_status (*open)(int threads); // loads what the other two need
    sn_status (*multiply)(const bench_product *product);
    sn_status (*copy)(void *to, const void *from, size_t bytes);
    void (*print_version)(FILE *out);
} bench_libraries;

extern const bench_libraries bench_cpu_libraries, bench_cuda_libraries;

// Records the one kernel that `call` launches, with its grid and arguments. Sets *is_recorded to false if the call
// does anything else, and in a build without CUDA.
sn_status bench_record_launch(bench_call call, const bench_case *operands, bool *is_recorded);
// Launches that kernel through the driver, plainly or with programmatic dependent launch.
sn_status bench_repeat_launch(bool is_dependent);

#endif
