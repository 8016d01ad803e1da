#include "plan/numbers.h"

#include <inttypes.h>

#include "base/error.h"
#include "engine/engine.h"

static sn_status convert_integer(int64_t value, sn_dtype to, sn_value *result) {
    if (to == SN_F32) {
        result->f32 = (float)value;
    } else if (to == SN_F64) {
        result->f64 = (double)value;
    } else if (to == SN_BOOL) {
        result->i32 = value != 0;
    } else {
        if (to == SN_U8 ? value < 0 || value > UINT8_MAX : value < INT32_MIN || value > INT32_MAX)
            return sn_fail(SN_ERR_DTYPE, NULL, "the integer %" PRId64 " is out of range for %s", value,
                           sn_dtype_name(to));
        result->i32 = (int32_t)value;
    }
    return SN_OK;
}

sn_status sn_numbers_compute(const sn_number_step *steps, int count, sn_value *params, int first) {
    for (int i = 0; i < count; i++) {
        const sn_number_step *step = &steps[i];
        sn_value result = step->constant;
        if (step->kind == SN_NUMBER_APPLY) {
            sn_value operands[] = {params[step->operands[0]], params[step->operands[1]], params[step->operands[2]]};
            result = sn_cpu_apply(step->op, step->from, operands);
        } else if (step->kind == SN_NUMBER_CONVERT && step->from == SN_F64) {
            result.f32 = (float)params[step->operands[0]].f64;
        } else if (step->kind == SN_NUMBER_CONVERT) {
            SN_TRY(convert_integer(params[step->operands[0]].i64, step->to, &result));
        } else if (step->kind == SN_NUMBER_EXPONENT && params[step->operands[0]].i64 < 0) {
            return sn_fail(SN_ERR_DTYPE, NULL, "pow: integers cannot be raised to the negative integer power %" PRId64,
                           params[step->operands[0]].i64);
        }
        params[first + i] = result;
    }
    return SN_OK;
}
