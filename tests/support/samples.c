#include "support/samples.h"

#include <float.h>

#include "support/harness.h"

// clang-format off
static const number floats[] = {
    0, 1, 2, 3, 7, 0.5, 1.5, 2.5, 0.1, 12, 200, INFINITY, NAN,
    DBL_TRUE_MIN, DBL_MIN, DBL_MAX, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, 0x1p-25, 0x1.8p-24, 65504, 65519.99, 65520,
    1e-20, 1e20, 1e200, M_PI_2, M_PI,
    // Where exp, sinh and cosh overflow, and where exp's results turn subnormal and vanish.
    87.4, 88.7, 89.4, 103.9, 708.5, 709.7, 710.4, 745,
    // Just short of a half; just past a tie of f16 and of bf16, which rounding twice would miss; and the ties.
    0x1.fffffep-2, 0x1.fffffffffffffp-2, 0x1.0020000001p0, 0x1.0100000001p0, 0x1.002p0, 0x1.006p0, 0x1.01p0, 0x1.03p0,
    // Where fractions end, and integers.
    255.5, 256, 0x1p23 - 0.5, 0x1p23 + 1, 0x1p52 + 1, 0x1p31 - 0.5, 0x1p31, 0x1p32, 0x1p63,
};
static const number integers[] = {
    0, 1, 2, 3, 7, 11, 31, 64, 127, 128, 255, 256, 2049, 46341, 65520, 0x1p24 + 1, 0x1.010001p24, INT32_MAX, 0x1p31,
    0x1p32 + 1, 0x1p53L + 1, 0x1.000001p60L + 1, 0x1.01p60L + 1, INT64_MAX, 0x1p63,
};
// clang-format on

int64_t special_count(sn_dtype dtype) {
    return dtype == SN_BOOL ? 2 : 2 * (int64_t)(is_float(dtype) ? COUNT_OF(floats) : COUNT_OF(integers));
}

number special_value(sn_dtype dtype, int64_t index) {
    if (dtype == SN_BOOL) return index;
    number size = (is_float(dtype) ? floats : integers)[index / 2];
    return convert(dtype, index % 2 ? -size : size);
}

static number sample_size(sn_dtype dtype) {
    int widest = ilogbl(highest_of(dtype));
    switch (random_int(0, 6)) {
    case 0: return ldexpl(random_real(1, 2), (int)random_int(ilogbl(ulp_of(dtype, 0)), widest));
    case 1: return ldexpl(random_real(1, 2), (int)random_int(-30, 30));
    case 2: return 1 + ldexpl(random_real(-1, 1), (int)random_int(-30, 0));
    case 3: return M_PI_2l * random_int(1, INT64_C(1) << random_int(1, 30));
    case 4: return random_real(0, 0.8 * widest);
    case 5: return random_real(0, 10);
    default: return random_real(0, 2);
    }
}

number sample_value(sn_dtype dtype) {
    if (dtype == SN_BOOL) return one_in(2);
    if (is_float(dtype)) return convert(dtype, one_in(2) ? sample_size(dtype) : -sample_size(dtype));
    uint64_t size = random_bits() >> random_int(0, 63);
    return wrap(dtype, one_in(2) ? size : -size);
}

sn_tensor testing_tensor(sn_dtype dtype, int64_t samples) {
    int64_t specials = special_count(dtype), count = specials + samples;
    number *values = case_numbers(count);
    for (int64_t i = 0; i < count; i++) values[i] = i < specials ? special_value(dtype, i) : sample_value(dtype);
    return tensor_of(dtype, SHAPE(count), values, count);
}
