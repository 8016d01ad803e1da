// A product's floor is BLAS called directly, then tanh(d + c) in place as a prepared plan.
#include "floors.h"

#include <string.h>

#include "libraries.h"

static const bench_libraries *libraries;
static bench_product product;
static bool has_product;
static sn_plan *before, *after;
// OpenBLAS has no f16 or bf16, so there the operands are first widened, and the product is f32.
static sn_tensor wide_a, wide_b, wide_d;

static const bench_libraries *libraries_of(sn_device device) {
    return device == SN_CPU ? &bench_cpu_libraries : &bench_cuda_libraries;
}

static void drop(void) {
    sn_plan_free(before);
    sn_plan_free(after);
    sn_free(&wide_a);
    sn_free(&wide_b);
    sn_free(&wide_d);
    wide_a = wide_b = wide_d = (sn_tensor){0};
    before = after = NULL;
    has_product = false;
}

static sn_tensor wide(sn_tensor x) {
    return sn_new(x.device, SN_F32, x.shape[0], x.shape[1]);
}

static sn_status plan_gemm(const bench_case *o, bool is_half) {
    sn_tensor a = o->A, b = o->B, d = o->d;
    if (is_half && o->device == SN_CPU) {
        a = wide_a = wide(a);
        b = wide_b = wide(b);
        d = wide_d = wide(d);
        BENCH_TRY(sn_prepare(&before, sn_set(a, o->A), sn_set(b, o->B)));
        BENCH_TRY(sn_plan_run(before));
    }
    bool transposes_a = strstr(o->formula, "A.T"), transposes_b = strstr(o->formula, "B.T");
    int m = (int)d.shape[0], n = (int)d.shape[1], k = (int)a.shape[transposes_a ? 0 : 1];
    product = (bench_product){BENCH_GEMM, d.dtype, m, n, k, transposes_a, transposes_b, 1, a.data, b.data, d.data};
    return sn_prepare(&after, sn_set(o->d, sn_tanh(sn_add(d, o->c))));
}

static sn_status plan_gemv(const bench_case *o) {
    int m = (int)o->W.shape[0], n = (int)o->W.shape[1];
    product = (bench_product){BENCH_GEMV, o->dtype, m, n, 1, false, false, 1, o->W.data, o->x.data, o->d.data};
    return sn_prepare(&after, sn_set(o->d, sn_tanh(sn_add(o->d, o->c))));
}

static void plan_ger(const bench_case *o) {
    int m = (int)o->W.shape[0], n = (int)o->W.shape[1];
    product = (bench_product){BENCH_GER, o->dtype, m, n, 1, false, false, -0.01, o->x.data, o->y.data, o->W.data};
}

// Leaves has_product false if BLAS has no routine for the case.
static sn_status plan_product(const bench_case *o) {
    drop();
    bool is_half = o->dtype == SN_F16 || o->dtype == SN_BF16;
    if (strstr(o->row, "dense"))
        BENCH_TRY(plan_gemm(o, is_half));
    else if (strcmp(o->row, "gemv") == 0 && !is_half)
        BENCH_TRY(plan_gemv(o));
    else if (strcmp(o->row, "ger") == 0 && !is_half)
        plan_ger(o);
    else
        return SN_OK;
    has_product = true;
    return SN_OK;
}

static sn_status run_blas(const bench_case *o) {
    (void)o;
    return libraries->multiply(&product);
}

static sn_status run_pass(const bench_case *o) {
    (void)o;
    if (before) BENCH_TRY(sn_plan_run(before));
    return sn_plan_run(after);
}

static sn_status run_blas_and_pass(const bench_case *o) {
    if (before) BENCH_TRY(sn_plan_run(before));
    BENCH_TRY(run_blas(o));
    return after ? sn_plan_run(after) : SN_OK;
}

static sn_status run_copy(const bench_case *o) {
    return libraries->copy(o->d.data, o->x.data, (size_t)sn_count(o->x) * sn_dtype_size(o->dtype));
}

sn_status bench_open_pass(const bench_case *o, bench_call *call) {
    BENCH_TRY(plan_product(o));
    if (!after) return SN_OK;
    *call = run_pass;
    // The destination starts as NaN, which might take another path through tanh.
    return sn_assign(o->d, 0);
}

static sn_status open_libraries(const bench_case *o) {
    libraries = libraries_of(o->device);
    return libraries->open(o->threads);
}

static sn_status open_product(const bench_case *o, bench_call run, bench_call *call) {
    if (!has_product) BENCH_TRY(plan_product(o));
    if (!has_product) return SN_OK;
    BENCH_TRY(open_libraries(o));
    *call = run;
    return SN_OK;
}

static sn_status open_blas(const bench_case *o, bench_call *call) {
    return open_product(o, run_blas, call);
}

static sn_status open_blas_and_pass(const bench_case *o, bench_call *call) {
    return open_product(o, run_blas_and_pass, call);
}

static sn_status open_copy(const bench_case *o, bench_call *call) {
    if (strcmp(o->row, "copy") != 0) return SN_OK;
    BENCH_TRY(open_libraries(o));
    *call = run_copy;
    return SN_OK;
}

static void print_version(FILE *out, sn_device device) {
    if (libraries_of(device)->open(1) == SN_OK) libraries_of(device)->print_version(out);
}

static const bench_variant variants[] = {
    {"memcpy", open_copy, false},
    {"blas", open_blas, true},
    {"blas+pass", open_blas_and_pass, false},
    {NULL, NULL, false},
};

const bench_contender bench_floors = {variants, print_version, drop, NULL};
