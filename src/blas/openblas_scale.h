// OpenBLAS's routines for vectors may multiply a vector by alpha first, where gemm scales the finished sums.
#ifndef SN_BLAS_OPENBLAS_SCALE_H
#define SN_BLAS_OPENBLAS_SCALE_H

#include <float.h>
#include <math.h>

#include "base/reals.h"

// Whether that would overflow or underflow for some element, or meet a NaN. The vector is f32 if `single`, else f64.
static inline bool sn_scales_out_of_range(const void *vector, int64_t length, int64_t step, bool single, double alpha) {
    if (fabs(alpha) == 1) return false;
    const double least = single ? FLT_MIN : DBL_MIN, greatest = single ? FLT_MAX : DBL_MAX;
    bool in_range = true;
    for (int64_t i = 0; i < length * step; i += step) {
        double value = sn_get_real(vector, i, single), size = fabs(alpha * value);
        in_range &= (value == 0) | ((size >= least) & (size <= greatest));
    }
    return !in_range;
}

#endif
