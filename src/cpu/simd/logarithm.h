// log, log2 and log1p.
#ifndef SN_CPU_SIMD_LOGARITHM_H
#define SN_CPU_SIMD_LOGARITHM_H

#include "cpu/simd/exponential.h"

// x = m 2^n, with m from 0.75 to below 1.5. Where x has no finite logarithm, n + log m is what it has instead.
typedef struct logarithm {
    vreal m, n;
} logarithm;

// Whether x is anything but a positive, normal number, where that takes more work.
INLINE vint is_unusual_log(vreal x) {
    return AVX512 ? splat_int(0) : ~((x >= SMALLEST_NORMAL) & (x < INFINITY));
}

#if AVX512
INLINE logarithm split_logarithm(vreal x) {
    const vreal m = X86(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan | _MM_MANT_SIGN_zero);
    return (logarithm){m, X86(getexp)(x) - X86(getexp)(m)};
}

INLINE logarithm split_usual(vreal x) {
    return split_logarithm(x);
}
#else
INLINE logarithm split_usual(vreal x) {
    const vnat above = (vnat)x + ((vnat)splat(1) - (vnat)splat(0.75F));
    const vnat fraction = above & (((natural)1 << FRACTION_BITS) - 1);
    return (logarithm){(vreal)(fraction + (vnat)splat(0.75F)),
                       (vreal)(above >> FRACTION_BITS | (vnat)splat(ROUNDER)) - BIASED_ROUNDER};
}

INLINE logarithm split_logarithm(vreal x) {
    const vint is_normal = ~is_unusual_log(x);
    const logarithm l = split_usual(pick(is_normal, x, x * 0x1p60F));
    const vreal special = pick(x == 0, splat(-INFINITY), pick(x < 0, splat(NAN), x));
    return (logarithm){l.m, pick(is_normal, l.n, pick((x > 0) & (x < 1), l.n - 60, special))};
}
#endif

// For an r from -0.25 to 0.5. This is 2 artanh s, arranged so that the quotient's rounding counts for little.
INLINE vreal log1p_near_zero(vreal r) {
#if NARROW
    static const real tail[] = {0.6666695F, 0.3995768F, 0.30363625F};
#else
    static const real tail[] = {0.6666666666667271,  0.39999999996160057, 0.2857142939558043, 0.22222138478152842,
                                0.18186357012870125, 0.15250169961764892, 0.15368334248510854};
#endif
    const vreal s = r / (r + 2), square = s * s;
    return fused(-s, fused(-square, POLYNOMIAL(square, tail), r), r);
}

INLINE vreal log_of_parts(logarithm l) {
    return fused(l.n, splat(LN2), log1p_near_zero(l.m - 1));
}

INLINE vreal log2_of_parts(logarithm l) {
    return fused(log1p_near_zero(l.m - 1), splat(LOG2_E), l.n);
}

// From the parts of 1 + x. Rounding that matters only where the result is small, and there x itself serves.
INLINE vreal log1p_of_parts(logarithm l, vreal x) {
    return with_sign(fused(l.n, splat(LN2), log1p_near_zero(pick(l.n == 0, x, l.m - 1))), x);
}

#endif
