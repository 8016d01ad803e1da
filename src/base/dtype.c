#include "base/dtype.h"

const char *sn_dtype_name(sn_dtype dtype) {
    static const char *const names[SN_DTYPE_COUNT] = {
        [SN_F16] = "f16", [SN_BF16] = "bf16", [SN_F32] = "f32", [SN_F64] = "f64",
        [SN_I32] = "i32", [SN_I64] = "i64",   [SN_U8] = "u8",   [SN_BOOL] = "bool",
    };
    return (unsigned)dtype < SN_DTYPE_COUNT ? names[dtype] : "invalid";
}

size_t sn_dtype_size(sn_dtype dtype) {
    return (unsigned)dtype < SN_DTYPE_COUNT ? sn_element_size(dtype) : 0;
}
