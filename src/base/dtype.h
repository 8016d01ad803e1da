// Facts about dtypes, and one value of any of them.
#ifndef SN_BASE_DTYPE_H
#define SN_BASE_DTYPE_H

#include <sinter/tensor.h>

// A value in its register type.
typedef union sn_value {
    float f32;
    double f64;
    int32_t i32;
    int64_t i64;
} sn_value;

static inline bool sn_is_float(sn_dtype dtype) {
    return dtype <= SN_F64;
}

static inline bool sn_is_half(sn_dtype dtype) {
    return dtype <= SN_BF16;
}

// The type in which engines hold and compute a dtype: f32, f64, i32 or i64.
static inline sn_dtype sn_register_type(sn_dtype dtype) {
    return sn_is_half(dtype) ? SN_F32 : dtype >= SN_U8 ? SN_I32 : dtype;
}

#endif
