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

// sn_dtype_size of a dtype that is known to be one.
static inline size_t sn_element_size(sn_dtype dtype) {
    static const uint8_t sizes[SN_DTYPE_COUNT] = {[SN_F16] = 2, [SN_BF16] = 2, [SN_F32] = 4, [SN_F64] = 8,
                                                  [SN_I32] = 4, [SN_I64] = 8,  [SN_U8] = 1,  [SN_BOOL] = 1};
    return sizes[dtype];
}

// The type in which engines hold and compute a dtype: f32, f64, i32 or i64.
static inline sn_dtype sn_register_type(sn_dtype dtype) {
    return sn_is_half(dtype) ? SN_F32 : dtype >= SN_U8 ? SN_I32 : dtype;
}

#endif
