// Elements of a host array that is f32 if `single`, and else f64, for plain loops that serve both.
#ifndef SN_BASE_REALS_H
#define SN_BASE_REALS_H

#include <stdbool.h>
#include <stdint.h>

static inline double sn_get_real(const void *array, int64_t index, bool single) {
    return single ? ((const float *)array)[index] : ((const double *)array)[index];
}

static inline void sn_put_real(void *array, int64_t index, bool single, double value) {
    if (single)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

#endif
