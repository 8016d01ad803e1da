#include "support/numbers.h"

#include <float.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a number must hold every i64");

static const struct {
    number lowest, highest;
    int precision, lowest_exponent; // a float's significant bits, and the exponent of its smallest normal value
} facts[SN_DTYPE_COUNT] = {
    [SN_F16] = {-65504, 65504, 11, -14},      [SN_BF16] = {-0x1.fep127, 0x1.fep127, 8, -126},
    [SN_F32] = {-FLT_MAX, FLT_MAX, 24, -126}, [SN_F64] = {-DBL_MAX, DBL_MAX, 53, -1022},
    [SN_I32] = {INT32_MIN, INT32_MAX, 0, 0},  [SN_I64] = {INT64_MIN, INT64_MAX, 0, 0},
    [SN_U8] = {0, UINT8_MAX, 0, 0},           [SN_BOOL] = {0, 1, 0, 0},
};

bool is_float(sn_dtype dtype) {
    return facts[dtype].precision != 0;
}

number lowest_of(sn_dtype dtype) {
    return facts[dtype].lowest;
}

number highest_of(sn_dtype dtype) {
    return facts[dtype].highest;
}

number ulp_of(sn_dtype dtype, number value) {
    int exponent = facts[dtype].lowest_exponent;
    if (!isfinite(value)) value = facts[dtype].highest;
    if (value != 0 && ilogbl(value) > exponent) exponent = ilogbl(value);
    return scalbnl(1, exponent + 1 - facts[dtype].precision);
}

number convert(sn_dtype dtype, number value) {
    if (dtype == SN_F32) return (float)value;
    if (dtype == SN_F64) return (double)value;
    if (dtype == SN_BOOL) return value != 0;
    if (!is_float(dtype)) {
        if (isnan(value)) return 0;
        if (value <= lowest_of(dtype)) return lowest_of(dtype);
        return value >= highest_of(dtype) ? highest_of(dtype) : (number)(int64_t)value;
    }
    if (!isfinite(value)) return value;
    number step = ulp_of(dtype, value), rounded = rintl(value / step) * step;
    return fabsl(rounded) > highest_of(dtype) ? copysignl(INFINITY, value) : rounded;
}

number wrap(sn_dtype dtype, uint64_t bits) {
    switch (dtype) {
    case SN_I32: return (int32_t)bits;
    case SN_U8: return (uint8_t)bits;
    case SN_BOOL: return bits != 0;
    default: return (int64_t)bits;
    }
}

typedef union element_bits {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} element_bits;

static float decode_f16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

// The value is one that f16 holds.
static uint16_t encode_f16(float value) {
    float size = fabsf(value);
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(size)) return (uint16_t)(sign | (isnan(size) ? 0x7e00 : 0x7c00));
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)ldexpf(size, 10 - exponent)));
}

number decode(sn_dtype dtype, const void *element) {
    element_bits bits = {0};
    memcpy(&bits, element, sn_dtype_size(dtype));
    switch (dtype) {
    case SN_F16: return decode_f16(bits.u16);
    case SN_BF16: return (element_bits){.u32 = (uint32_t)bits.u16 << 16}.f32;
    case SN_F32: return bits.f32;
    case SN_F64: return bits.f64;
    case SN_I32: return bits.i32;
    case SN_I64: return bits.i64;
    default: return bits.u8; // a bool stored as any other byte than 0 or 1 shows
    }
}

void encode(sn_dtype dtype, number value, void *element) {
    element_bits bits;
    value = convert(dtype, value);
    switch (dtype) {
    case SN_F16: bits.u16 = encode_f16((float)value); break;
    case SN_BF16: bits.u16 = (uint16_t)((element_bits){.f32 = (float)value}.u32 >> 16); break;
    case SN_F32: bits.f32 = (float)value; break;
    case SN_F64: bits.f64 = (double)value; break;
    case SN_I32: bits.i32 = (int32_t)value; break;
    case SN_I64: bits.i64 = (int64_t)value; break;
    default: bits.u8 = (uint8_t)value;
    }
    memcpy(element, &bits, sn_dtype_size(dtype));
}

static uint64_t state;

void seed_random(uint64_t seed) {
    state = seed;
}

// SplitMix64.
uint64_t random_bits(void) {
    uint64_t z = state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

int64_t random_int(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

double random_real(double low, double high) {
    return low + (high - low) * (double)(int64_t)(random_bits() >> 11) * 0x1p-53;
}

bool one_in(int chances) {
    return random_int(1, chances) == 1;
}
