// The bare cuSPARSE call of each sparse row, by each of its algorithms, with the descriptors, workspace and
// preprocessing made beforehand. Of tanh(S @ W + c) only the product is timed.
#include "with_cusparse.h"

#include <cusparse.h>
#include <string.h>

#include "cuda/symbols.h"
#include "operands.h"

#define CUSPARSE(F) \
    F(cusparseCreate) \
    F(cusparseCreateCsr) \
    F(cusparseCreateDnMat) \
    F(cusparseCreateDnVec) \
    F(cusparseDestroyDnMat) \
    F(cusparseDestroyDnVec) \
    F(cusparseDestroySpMat) \
    F(cusparseGetVersion) \
    F(cusparseSDDMM) \
    F(cusparseSDDMM_bufferSize) \
    F(cusparseSDDMM_preprocess) \
    F(cusparseSpMM) \
    F(cusparseSpMM_bufferSize) \
    F(cusparseSpMM_preprocess) \
    F(cusparseSpMV) \
    F(cusparseSpMV_bufferSize) \
    F(cusparseSpMV_preprocess)
static struct { CUSPARSE(SN_SYMBOL_MEMBER) } library;
static cusparseHandle_t handle;

#define CUSPARSE_TRY(call) \
    do { \
        cusparseStatus_t code_ = (call); \
        if (code_ != CUSPARSE_STATUS_SUCCESS) return bench_fail("error %d from %s", (int)code_, #call); \
    } while (0)

enum { ALGORITHMS = 3 };
typedef enum routine { SPMM, SPMV, SDDMM } routine;
typedef enum phase { MEASURE, PREPROCESS, COMPUTE } phase;

// One algorithm's call. Each has its own matrix descriptor, which holds what preprocessing found.
typedef struct setup {
    routine routine;
    int algorithm;
    cudaDataType type;
    union {
        float f32;
        double f64;
    } alpha, beta;
    cusparseSpMatDescr_t sparse;
    cusparseDnMatDescr_t matrices[2];
    cusparseDnVecDescr_t vectors[2];
    size_t workspace_bytes;
    sn_tensor workspace;
} setup;

static setup setups[ALGORITHMS];

static sn_status open_library(void) {
    if (handle) return SN_OK;
    char problem[SN_PROBLEM_BYTES];
    const char *const names[] = {CUSPARSE(SN_SYMBOL_NAME) NULL};
    if (!sn_load_symbols("libcusparse.so." SN_TEXT_(CUSPARSE_VER_MAJOR), names, &library, problem))
        return bench_fail("%s", problem);
    CUSPARSE_TRY(library.cusparseCreate(&handle));
    return SN_OK;
}

static cusparseStatus_t perform(setup *s, phase step) {
    const cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
#define PHASES(name, ...) \
    (step == MEASURE      ? library.name##_bufferSize(handle, __VA_ARGS__, s->type, s->algorithm, &s->workspace_bytes) \
     : step == PREPROCESS ? library.name##_preprocess(handle, __VA_ARGS__, s->type, s->algorithm, s->workspace.data) \
                          : library.name(handle, __VA_ARGS__, s->type, s->algorithm, s->workspace.data))
    if (s->routine == SPMM)
        return PHASES(cusparseSpMM, plain, plain, &s->alpha, s->sparse, s->matrices[0], &s->beta, s->matrices[1]);
    if (s->routine == SPMV)
        return PHASES(cusparseSpMV, plain, &s->alpha, s->sparse, s->vectors[0], &s->beta, s->vectors[1]);
    return PHASES(cusparseSDDMM, plain, plain, &s->alpha, s->matrices[0], s->matrices[1], &s->beta, s->sparse);
#undef PHASES
}

static sn_status describe_matrices(setup *s, sn_tensor first, sn_tensor second) {
    const sn_tensor *both[] = {&first, &second};
    for (int i = 0; i < 2; i++) {
        const sn_tensor *x = both[i];
        const bool by_rows = x->strides[1] == 1;
        CUSPARSE_TRY(library.cusparseCreateDnMat(&s->matrices[i], x->shape[0], x->shape[1], x->strides[by_rows ? 0 : 1],
                                                 x->data, s->type, by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    }
    return SN_OK;
}

static void set_routine(setup *s, routine chosen, double alpha, double beta) {
    s->routine = chosen;
    if (s->type == CUDA_R_64F)
        s->alpha.f64 = alpha, s->beta.f64 = beta;
    else
        s->alpha.f32 = (float)alpha, s->beta.f32 = (float)beta;
}

static sn_status describe_dense(setup *s, const bench_case *o) {
    if (strstr(o->row, "spmv")) {
        set_routine(s, SPMV, 1, 0);
        CUSPARSE_TRY(library.cusparseCreateDnVec(&s->vectors[0], o->x.shape[0], o->x.data, s->type));
        CUSPARSE_TRY(library.cusparseCreateDnVec(&s->vectors[1], o->d.shape[0], o->d.data, s->type));
        return SN_OK;
    }
    if (strstr(o->row, "sampled")) {
        set_routine(s, SDDMM, 2, 0.5);
        return describe_matrices(s, o->A, strstr(o->formula, "B.T") ? sn_transpose(o->B) : o->B);
    }
    const bool is_backward = strstr(o->row, "backward");
    set_routine(s, SPMM, is_backward ? -0.01 : 1, is_backward);
    return is_backward ? describe_matrices(s, o->g, o->W) : describe_matrices(s, o->W, o->d);
}

// Leaves *call NULL if the row's routine has fewer algorithms.
static sn_status open_algorithm(const bench_case *o, int number, bench_call run, bench_call *call) {
    static const int algorithms[][ALGORITHMS] = {
        [SPMM] = {CUSPARSE_SPMM_ALG_DEFAULT, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3},
        [SPMV] = {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2, -1},
        [SDDMM] = {CUSPARSE_SDDMM_ALG_DEFAULT, -1, -1},
    };
    BENCH_TRY(open_library());
    setup *s = &setups[number];
    s->type = o->dtype == SN_F64 ? CUDA_R_64F : CUDA_R_32F;
    BENCH_TRY(describe_dense(s, o));
    s->algorithm = algorithms[s->routine][number];
    if (s->algorithm < 0) return SN_OK;

    bench_csr m;
    BENCH_TRY(bench_peer_matrix(o, &m));
    CUSPARSE_TRY(library.cusparseCreateCsr(&s->sparse, m.rows, m.columns, m.count, m.offsets, m.indices, m.values,
                                           CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, s->type));
    CUSPARSE_TRY(perform(s, MEASURE));
    s->workspace = sn_new(o->device, SN_U8, (int64_t)s->workspace_bytes + 1);
    BENCH_TRY(sn_check(s->workspace));
    CUSPARSE_TRY(perform(s, PREPROCESS));
    *call = run;
    return SN_OK;
}

#define ALGORITHM(number) \
    static sn_status run_##number(const bench_case *o) { \
        (void)o; \
        CUSPARSE_TRY(perform(&setups[number], COMPUTE)); \
        return SN_OK; \
    } \
    static sn_status open_##number(const bench_case *o, bench_call *call) { \
        return open_algorithm(o, number, run_##number, call); \
    }
ALGORITHM(0)
ALGORITHM(1)
ALGORITHM(2)

static sn_status finish(const bench_case *o) {
    return strstr(o->row, "spmm") ? sn_assign(o->d, sn_tanh(sn_add(o->d, o->c))) : SN_OK;
}

static void drop(void) {
    for (setup *s = setups; s < setups + ALGORITHMS; s++) {
        if (s->sparse) library.cusparseDestroySpMat(s->sparse);
        for (int i = 0; i < 2; i++) {
            if (s->matrices[i]) library.cusparseDestroyDnMat(s->matrices[i]);
            if (s->vectors[i]) library.cusparseDestroyDnVec(s->vectors[i]);
        }
        sn_free(&s->workspace);
        memset(s, 0, sizeof *s);
    }
}

static void print_version(FILE *out, sn_device device) {
    (void)device;
    int version = 0;
    if (open_library() == SN_OK && library.cusparseGetVersion(handle, &version) == CUSPARSE_STATUS_SUCCESS)
        fprintf(out, "%d.%d.%d", version / 1000, version / 100 % 10, version % 100);
}

static const bench_variant variants[] = {
    {"first", open_0, false},
    {"second", open_1, false},
    {"third", open_2, false},
    {NULL, NULL, false},
};

const bench_contender bench_cusparse = {variants, print_version, drop, finish};
