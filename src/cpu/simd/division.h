// Floor division and its remainder, for floats and for integers.
//
// The vector forms divide floats, and serve while the quotient is small enough for that to be exact. The scalar ones
// serve for all operands.
#ifndef SN_CPU_SIMD_DIVISION_H
#define SN_CPU_SIMD_DIVISION_H

#include "cpu/simd/vector.h"

// The remainder has the divisor's sign, and the quotient is the whole number that goes with it.
static inline real scalar_mod(real a, real b) {
    const real rest = LIBM(fmod)(a, b);
    if (rest == 0) return LIBM(copysign)(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline real scalar_floordiv(real a, real b) {
    if (b == 0) return a / b;
    const real rest = LIBM(fmod)(a, b);
    const real nearly = (a - rest) / b - (real)(rest != 0 && (rest < 0) != (b < 0));
    if (nearly == 0) return LIBM(copysign)(0, a / b);
    const real whole = LIBM(floor)(nearly);
    return nearly - whole > 0.5F ? whole + 1 : whole;
}

// It needs a true FMA. Rounding may have carried a / b up to the next whole number, which the remainder's sign shows.
INLINE vreal vfloordiv(vreal a, vreal b) {
    const vreal quotient = round_down(a / b), rest = fused(-quotient, b, a);
    return pick((vreal)((vint)rest ^ ((vint)b & INTEGER_MIN)) < 0, quotient - 1, quotient);
}

INLINE vreal vmod(vreal a, vreal b) {
    return with_sign(magnitude(fused(-vfloordiv(a, b), b, a)), b);
}

INLINE vint is_unusual_division(vreal a, vreal b) {
    return ~((magnitude(a / b) < ROUNDER / 6) & (magnitude(b) < INFINITY));
}

// Dividing by 0 or -1 is a multiplication, which wraps. The most negative integer would trap.
static inline integer scalar_floordiv_int(integer a, integer b) {
    if (b == 0 || b == -1) return (integer)((natural)a * (natural)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// The quotient of two integers below 2^51 is never so near a whole number that f64 would round it to one.
#if NARROW
INLINE vint floordiv_int(vint a, vint b) {
    typedef VECTOR_OF(double) vdouble;
    const vint is_special = (b == 0) | (b == -1), divisor = pick_int(is_special, splat_int(1), b);
    const vint truncated =
        __builtin_convertvector(__builtin_convertvector(a, vdouble) / __builtin_convertvector(divisor, vdouble), vint);
    const vint floored = truncated + ((truncated * divisor != a) & ((a ^ b) < 0));
    return pick_int(is_special, (vint)((vnat)a * (vnat)b), floored);
}
#else
INLINE vint floordiv_int(vint a, vint b) {
    const vnat rounder = (vnat)splat(ROUNDER), half_range = (vnat)splat_int(INT64_C(1) << 50);
    if (any((((vnat)a + half_range) | ((vnat)b + half_range)) >> 51 != 0)) {
        UNROLLED for (int i = 0; i < LANES; i++) a[i] = scalar_floordiv_int(a[i], b[i]);
        return a;
    }
    const vreal quotient = ((vreal)((vnat)a + rounder) - ROUNDER) / ((vreal)((vnat)b + rounder) - ROUNDER);
    return (vint)((vnat)(round_down(quotient) + ROUNDER) - rounder) & (b != 0);
}
#endif

INLINE vint remainder_int(vint a, vint b, vint quotient) {
    return (vint)((vnat)a - (vnat)quotient * (vnat)b) & (b != 0);
}

// Dividing by a number of at least 2 is multiplying by its reciprocal, rounded up to a lane's bits.
typedef struct reciprocal {
    natural factor;
    int shift;
} reciprocal;

static inline reciprocal reciprocal_of(integer divisor) {
    __extension__ typedef unsigned __int128 widest;
    const int shift = 63 - __builtin_clzll((uint64_t)divisor - 1);
    return (reciprocal){(natural)((((widest)1 << (SN_LANE_BITS + shift)) - 1) / (natural)divisor + 1), shift};
}

// The upper half of each product.
INLINE vnat multiply_high(vnat a, natural factor) {
    const vpairs low = multiply_low_words((vpairs)a, (uint32_t)factor);
    const vpairs high = multiply_low_words((vpairs)a >> 32, (uint32_t)factor);
#if NARROW
    return (vnat)(low >> 32 | (high & ~(uint64_t)UINT32_MAX));
#else
    const vpairs middle = high + (low >> 32);
    const vpairs carry = multiply_low_words(a, factor >> 32) + (middle & UINT32_MAX);
    return multiply_low_words(a >> 32, factor >> 32) + (middle >> 32) + (carry >> 32);
#endif
}

// For a negative a, the floor of the quotient is the complement of that of its complement.
INLINE vint floordiv_by_reciprocal(vint a, reciprocal r) {
    const vint sign = a >> (SN_LANE_BITS - 1);
    return (vint)(multiply_high((vnat)(a ^ sign), r.factor) >> r.shift) ^ sign;
}

#endif
