#include "base/dtype.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[SN_DTYPE_COUNT] = {
    [SN_F16] = {"f16", 2}, [SN_BF16] = {"bf16", 2}, [SN_F32] = {"f32", 4}, [SN_F64] = {"f64", 8},
    [SN_I32] = {"i32", 4}, [SN_I64] = {"i64", 8},   [SN_U8] = {"u8", 1},   [SN_BOOL] = {"bool", 1},
};

const char *sn_dtype_name(sn_dtype dtype) {
    return (unsigned)dtype < SN_DTYPE_COUNT ? dtypes[dtype].name : "invalid";
}

size_t sn_dtype_size(sn_dtype dtype) {
    return (unsigned)dtype < SN_DTYPE_COUNT ? dtypes[dtype].size : 0;
}
