// The floors on the CPU: OpenBLAS on its own threads, and memcpy.
#include "libraries.h"

#include <cblas.h>
#include <dlfcn.h>
#include <string.h>

sn_status bench_load_library(const char *file, const bench_symbol *symbols) {
    void *library = dlopen(file, RTLD_NOW);
    if (!library) return bench_fail("%s", dlerror());
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address) return bench_fail("%s has no %s", file, symbols->name);
        memcpy(symbols->pointer, &address, sizeof address);
    }
    return SN_OK;
}

#define OPENBLAS(F) \
    F(cblas_sgemm) \
    F(cblas_dgemm) \
    F(cblas_sgemv) \
    F(cblas_dgemv) \
    F(cblas_sger) \
    F(cblas_dger) \
    F(openblas_get_config) \
    F(openblas_set_num_threads)
static struct { OPENBLAS(BENCH_POINTER) } blas;

static sn_status open_openblas(int threads) {
#define SYMBOL(function) BENCH_SYMBOL(blas, function)
    BENCH_TRY(bench_load_library("libopenblas.so.0", (const bench_symbol[]){OPENBLAS(SYMBOL){NULL, NULL}}));
    blas.openblas_set_num_threads(threads);
    return SN_OK;
}

#define CALL(p, for_f32, for_f64, ...) ((p)->dtype == SN_F32 ? blas.for_f32(__VA_ARGS__) : blas.for_f64(__VA_ARGS__))

static sn_status multiply(const bench_product *p) {
    switch (p->routine) {
    case BENCH_GEMM:
        CALL(p, cblas_sgemm, cblas_dgemm, CblasRowMajor, p->transposes_a ? CblasTrans : CblasNoTrans,
             p->transposes_b ? CblasTrans : CblasNoTrans, p->m, p->n, p->k, 1, p->a, p->transposes_a ? p->m : p->k,
             p->b, p->transposes_b ? p->k : p->n, 0, p->c, p->n);
        break;
    case BENCH_GEMV:
        CALL(p, cblas_sgemv, cblas_dgemv, CblasRowMajor, CblasNoTrans, p->m, p->n, 1, p->a, p->n, p->b, 1, 0, p->c, 1);
        break;
    case BENCH_GER:
        if (p->dtype == SN_F32)
            blas.cblas_sger(CblasRowMajor, p->m, p->n, (float)p->alpha, p->a, 1, p->b, 1, p->c, p->n);
        else
            blas.cblas_dger(CblasRowMajor, p->m, p->n, p->alpha, p->a, 1, p->b, 1, p->c, p->n);
        break;
    }
    return SN_OK;
}

static sn_status copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return SN_OK;
}

static void print_version(FILE *out) {
    fputs(blas.openblas_get_config(), out);
}

const bench_libraries bench_cpu_libraries = {open_openblas, multiply, copy, print_version};
