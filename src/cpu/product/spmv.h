// The engine's own product of a packed symmetric matrix and a vector. OpenBLAS's reads each row twice, on one thread.
#ifndef SN_CPU_PRODUCT_SPMV_H
#define SN_CPU_PRODUCT_SPMV_H

#include "blas/blas.h"

// It has only `open` and `run`, and only for SN_SPMV. It is as accurate as pairwise summation.
extern const sn_blas sn_cpu_spmv;

#endif
