// Layers by cuBLASLt, which adds the bias and rectifies inside its product kernel. It is loaded on first use.
#ifndef SN_BLAS_CUBLASLT_H
#define SN_BLAS_CUBLASLT_H

#include <cublasLt.h>

#include "blas/blas.h"

// A gemm in cuBLAS's terms, in which every matrix is stored by columns: c, m by n, is op(left) @ op(right).
typedef struct sn_column_gemm {
    int m, n, k;
    struct sn_column_operand {
        const void *data;
        cublasOperation_t op;
        int step;
    } left, right;
    void *c;
    int c_step;
    cudaDataType type, result_type;
} sn_column_gemm;

// As sn_blas's takes_layer.
bool sn_cublaslt_takes(const sn_product *product, sn_device device);

sn_status sn_cublaslt_load(void);

// Where and with what a call runs. The workspace is 256-aligned.
typedef struct sn_cublaslt_site {
    cublasLtHandle_t handle;
    cudaStream_t stream;
    void *workspace;
    size_t workspace_bytes;
} sn_cublaslt_site;

// `bias` is NULL, or has an element for each row of c.
cublasStatus_t sn_cublaslt_run(const sn_cublaslt_site *site, const sn_column_gemm *gemm, const void *bias,
                               bool rectifies);

#endif
