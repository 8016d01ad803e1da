// What the elementary functions are built from: polynomials, small tables and powers of two, in either lane width.
//
// The polynomials in the files that include this one are minimax fits, weighted by their effect on the result. NaN
// passes through every function, because the clamps put the variable second.
#ifndef SN_CPU_SIMD_POLYNOMIAL_H
#define SN_CPU_SIMD_POLYNOMIAL_H

#include "cpu/simd/vector.h"

// The coefficients start with the constant one.
INLINE vreal horner(vreal x, const real *coefficients, int count) {
    vreal sum = splat(coefficients[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--) sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}
#define POLYNOMIAL(x, coefficients) horner(x, coefficients, sizeof(coefficients) / sizeof(real))

// Adding this rounds a small float to an integer, and leaves that integer plus the exponent bias in the lowest bits.
#define BIASED_ROUNDER (ROUNDER + EXPONENT_BIAS)

// 2^n, for rounded = n + BIASED_ROUNDER and an n of the normal range, or one more, which gives infinity.
INLINE vreal power_of_two(vreal rounded) {
    return (vreal)((vnat)rounded << FRACTION_BITS);
}

// x 2^n, for a whole n within twice the normal range.
INLINE vreal scaled(vreal x, vreal n) {
#if AVX512
    return X86(scalef)(x, n);
#else
    // Two factors reach the subnormals and the top binade.
    const vreal half = fused(n, splat(0.5F), splat(BIASED_ROUNDER));
    return x * power_of_two(half) * power_of_two(n - half + 2 * BIASED_ROUNDER);
#endif
}

enum { TABLE_LENGTH = 16 };

// The entries that the lowest four bits of each lane choose.
INLINE vreal look_up(const real table[TABLE_LENGTH], vreal index) {
#if AVX512 && NARROW
    return _mm512_permutexvar_ps((__m512i)index, load(table));
#elif AVX512
    return _mm512_permutex2var_pd(load(table), (__m512i)index, load(table + LANES));
#elif AVX2 && NARROW
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load(table), (__m256i)index),
                            _mm256_permutevar8x32_ps(load(table + LANES), (__m256i)index), (vreal)((vnat)index << 28));
#else
#define ENTRY_OF_LANE(lane, numbers) table[(numbers)[lane] % TABLE_LENGTH]
    return (vreal){EACH_LANE(ENTRY_OF_LANE, (vnat)index)};
#endif
}

// A number of twice the precision, as a sum.
typedef struct twofold {
    vreal high, low;
} twofold;

#endif
