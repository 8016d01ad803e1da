// The floors on the CPU: OpenBLAS on its own threads, and memcpy.
#include "libraries.h"

#include <cblas.h>
#include <string.h>

static sn_status open_openblas(int threads) {
    openblas_set_num_threads(threads);
    return SN_OK;
}

#define CALL(p, for_f32, for_f64, ...) ((p)->dtype == SN_F32 ? for_f32(__VA_ARGS__) : for_f64(__VA_ARGS__))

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
            cblas_sger(CblasRowMajor, p->m, p->n, (float)p->alpha, p->a, 1, p->b, 1, p->c, p->n);
        else
            cblas_dger(CblasRowMajor, p->m, p->n, p->alpha, p->a, 1, p->b, 1, p->c, p->n);
        break;
    }
    return SN_OK;
}

static sn_status copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return SN_OK;
}

static void print_version(FILE *out) {
    fputs(openblas_get_config(), out);
}

const bench_libraries bench_cpu_libraries = {open_openblas, multiply, copy, print_version};
