// erf and the activations.
#ifndef SN_CPU_SIMD_ACTIVATIONS_H
#define SN_CPU_SIMD_ACTIVATIONS_H

#include "cpu/simd/logarithm.h"

INLINE vreal vsigmoid(vreal x) {
    vreal e = exp_below_limit(-magnitude(x));
    return pick(x < 0, e, splat(1)) / (e + 1);
}

#if NARROW
// For an x from -126 to 128.
INLINE vreal exp2_in_range(vreal x) {
    static const real terms[] = {1, 0.693147004F, 0.240222469F, 0.0555071123F, 0.00967129413F, 0.0013269406F};
    vreal rounded = x + BIASED_ROUNDER;
    vreal n = rounded - BIASED_ROUNDER;
#if AVX512
    return _mm512_scalef_ps(POLYNOMIAL(x - n, terms), n);
#else
    return POLYNOMIAL(x - n, terms) * power_of_two(rounded);
#endif
}

// erfc(x) is the exponential of a smooth function, so one formula serves the whole range.
INLINE vreal verf(vreal x) {
    static const real slope[] = {0.128379211F,    0.636616349F,   0.102815688F,     -0.0193260293F,
                                 0.000212623549F, 0.00124616781F, -0.000378815865F, 4.03797276e-05F};
    vreal size = smaller(splat(4), magnitude(x));
    return with_sign(magnitude(expm1_in_range(fused(-size, POLYNOMIAL(size, slope), -size))), x);
}

INLINE vreal vsoftplus(vreal x) {
    static const real log1p_tail[] = {-0.499996483F, 0.3332133F,    -0.248572171F,  0.191538483F,
                                      -0.137541875F, 0.0792088285F, -0.0300683007F, 0.00536542246F};
    vreal e = exp_below_limit(-magnitude(x));
    return larger(splat(0), x) + fused(POLYNOMIAL(e, log1p_tail) * e, e, e);
}

// max(x, 0) - |x| Q(|x|), where Q is the normal distribution's upper tail.
INLINE vreal vgelu(vreal x) {
    static const real log2_of_tail[] = {-1,
                                        -1.151106F,
                                        -0.459198594F,
                                        -0.0525327772F,
                                        0.00712578557F,
                                        -0.000190956955F,
                                        -0.000161575561F,
                                        3.37922684e-05F,
                                        -2.3391508e-06F};
    // Past the end of the fit, the second term is below 1e-9.
    vreal size = (vreal)((vint)magnitude(x) & (magnitude(x) < 6.5F));
    return with_sign(magnitude(fused(-size, exp2_in_range(POLYNOMIAL(size, log2_of_tail)), larger(splat(0), x))), x);
}

// x / (1 + e^-2u), where u is the argument of the usual formula's tanh.
INLINE vreal vgelu_tanh(vreal x) {
    x = larger(splat(-11), x);
    vreal exponent = fused(x * x, splat(-0.102943240F), splat(-2.30220820F)) * x;
#if AVX512
    exponent = larger(splat(-126), exponent);
#else
    exponent = smaller(splat(128), larger(splat(-126), exponent));
#endif
    return x / (exp2_in_range(exponent) + 1);
}
#else
INLINE vreal vsoftplus(vreal x) {
    const vreal e = exp_below_limit(-magnitude(x));
    const vint is_small = e < 0.5;
    const vreal logarithm_of_rest = log1p_near_zero(pick(is_small, e, fused(e, splat(0.5), splat(-0.5))));
    return larger(splat(0), x) + (pick(is_small, splat(0), splat(LN2)) + logarithm_of_rest);
}
#endif

#endif
