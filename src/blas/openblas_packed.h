// OpenBLAS's routines for packed matrices.
#ifndef SN_BLAS_OPENBLAS_PACKED_H
#define SN_BLAS_OPENBLAS_PACKED_H

#include "blas/blas.h"

// As sn_blas's `run`, for SN_SPMV, SN_TPMV and SN_SPR.
void sn_openblas_packed(const sn_product *product, void *const *buffers, double alpha, double beta);

#endif
