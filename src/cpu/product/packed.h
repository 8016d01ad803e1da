// The engine's own product of a packed symmetric matrix and a vector. OpenBLAS's reads each row twice, on one thread.
#ifndef SN_CPU_PRODUCT_PACKED_H
#define SN_CPU_PRODUCT_PACKED_H

#include "blas/blas.h"

// As sn_blas's `run`, for SN_SPMV.
sn_status sn_cpu_packed_product(const sn_product *product, void *const *buffers, double alpha, double beta);

#endif
