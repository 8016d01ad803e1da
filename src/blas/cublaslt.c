// Decides which layers cuBLASLt may have, and describes one to it.
#include "blas/cublaslt.h"

#include <pthread.h>

#include "cuda/driver.h"

// The first three are what the header's inline Init functions call. They allocate nothing.
#define FUNCTIONS(X) \
    X(cublasLtMatmulDescInit_internal) \
    X(cublasLtMatmulPreferenceInit_internal) \
    X(cublasLtMatrixLayoutInit_internal) \
    X(cublasLtMatmul) \
    X(cublasLtMatmulAlgoGetHeuristic) \
    X(cublasLtMatmulDescSetAttribute) \
    X(cublasLtMatmulPreferenceSetAttribute)

#define LT_TRY(call) \
    do { \
        cublasStatus_t result_ = (call); \
        if (result_ != CUBLAS_STATUS_SUCCESS) return result_; \
    } while (0)

// Past MOST_SIZE, some of its kernels would need a larger grid than a GPU has.
enum { HOPPER = 90, ALIGN = 16, MOST_SIZE = 1 << 20 };

static struct { FUNCTIONS(SN_SYMBOL_MEMBER) } lt;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool loaded;
static char problem[SN_PROBLEM_BYTES];

static bool has_aligned_lines(const sn_matrix *matrix, int64_t rows, int64_t columns, sn_dtype dtype) {
    int64_t run = ALIGN / (int64_t)sn_dtype_size(dtype);
    return matrix->step % run == 0 && (matrix->by_columns ? rows : columns) % run == 0;
}

// All this was measured on an H100 with CUDA 13.0. Its kernels for unaligned halves round the product before they add
// the bias, and its float64 epilogues take up to three times as long as DGEMM and a pass.
bool sn_cublaslt_takes(const sn_product *p, sn_device device) {
    if (p->dtype == SN_F64 || sn_gpu_traits_of(device).capability != HOPPER) return false;
    if (p->m > MOST_SIZE || p->n > MOST_SIZE || p->k > MOST_SIZE) return false;
    return has_aligned_lines(&p->a, p->m, p->k, p->dtype) && has_aligned_lines(&p->b, p->k, p->n, p->dtype) &&
           has_aligned_lines(&p->c, p->m, p->n, p->dtype);
}

static void load(void) {
    static const char *const names[] = {FUNCTIONS(SN_SYMBOL_NAME) NULL};
    loaded = sn_load_symbols("libcublasLt.so." SN_TEXT_(CUBLAS_VER_MAJOR), names, &lt, problem);
}

sn_status sn_cublaslt_load(void) {
    pthread_once(&once, load);
    return loaded ? SN_OK : sn_fail(SN_ERR_BACKEND, NULL, "cuBLASLt cannot be loaded: %s", problem);
}

static cublasStatus_t describe_operation(cublasLtMatmulDesc_t operation, const sn_column_gemm *gemm, const void *bias,
                                         bool rectifies) {
    cublasLtEpilogue_t epilogue = !bias       ? CUBLASLT_EPILOGUE_RELU
                                  : rectifies ? CUBLASLT_EPILOGUE_RELU_BIAS
                                              : CUBLASLT_EPILOGUE_BIAS;
    LT_TRY(lt.cublasLtMatmulDescInit_internal(operation, sizeof *operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    LT_TRY(lt.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &gemm->left.op, sizeof(int32_t)));
    LT_TRY(lt.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &gemm->right.op, sizeof(int32_t)));
    LT_TRY(lt.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    return lt.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, (const void *)&bias,
                                             sizeof bias);
}

// `rows` and `columns` are those after the operand's op.
static cublasStatus_t describe_operand(cublasLtMatrixLayout_t layout, cudaDataType type,
                                       const struct sn_column_operand *operand, int rows, int columns) {
    bool turned = operand->op == CUBLAS_OP_T;
    return lt.cublasLtMatrixLayoutInit_internal(layout, sizeof *layout, type, turned ? columns : rows,
                                                turned ? rows : columns, operand->step);
}

static cublasStatus_t describe_limits(cublasLtMatmulPreference_t limits, uint64_t workspace_bytes) {
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    // The other ways to add the parts of a cut sum round them to the result's type.
    uint32_t align = ALIGN, reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    LT_TRY(lt.cublasLtMatmulPreferenceInit_internal(limits, sizeof *limits));
    for (size_t i = 0; i < sizeof alignments / sizeof *alignments; i++)
        LT_TRY(lt.cublasLtMatmulPreferenceSetAttribute(limits, alignments[i], &align, sizeof align));
    LT_TRY(lt.cublasLtMatmulPreferenceSetAttribute(limits, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions,
                                                   sizeof reductions));
    return lt.cublasLtMatmulPreferenceSetAttribute(limits, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                                   sizeof workspace_bytes);
}

cublasStatus_t sn_cublaslt_run(const sn_cublaslt_site *site, const sn_column_gemm *gemm, const void *bias,
                               bool rectifies) {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t left, right, c;
    cublasLtMatmulPreferenceOpaque_t limits;
    LT_TRY(describe_operation(&operation, gemm, bias, rectifies));
    LT_TRY(describe_operand(&left, gemm->type, &gemm->left, gemm->m, gemm->k));
    LT_TRY(describe_operand(&right, gemm->type, &gemm->right, gemm->k, gemm->n));
    LT_TRY(lt.cublasLtMatrixLayoutInit_internal(&c, sizeof c, gemm->result_type, gemm->m, gemm->n, gemm->c_step));
    LT_TRY(describe_limits(&limits, site->workspace_bytes));

    // The library keeps its answers, and gives the same one every time.
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    LT_TRY(
        lt.cublasLtMatmulAlgoGetHeuristic(site->handle, &operation, &left, &right, &c, &c, &limits, 1, &best, &found));
    if (!found) return CUBLAS_STATUS_NOT_SUPPORTED;
    float one = 1, zero = 0;
    return lt.cublasLtMatmul(site->handle, &operation, &one, gemm->left.data, &left, gemm->right.data, &right, &zero,
                             gemm->c, &c, gemm->c, &c, &best.algo, site->workspace, site->workspace_bytes,
                             site->stream);
}
