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

#if AVX512
// A polynomial for each of 16 pieces. The last ends at 4, where it is exactly 1.
INLINE vreal verf(vreal x) {
    enum { TERMS = 6 };
    static const real terms[TERMS][TABLE_LENGTH] = {
        {0, 0.29391825F, 0.54929924F, 0.74210095F, 0.868572F, 0.94065356F, 0.9763484F, 0.9917061F, 0.997447F,
         0.9993115F, 0.9998376F, 0.9999665F, 0.999994F, 0.99999905F, 0.9999999F, 1},
        {0.30090111F, 0.28024682F, 0.22640768F, 0.15866287F, 0.096448F, 0.050856292F, 0.023261085F, 0.009228873F,
         0.003176153F, 0.0009481746F, 0.00024553307F, 5.5151027e-05F, 1.0746491e-05F, 1.8155716e-06F, 2.6710066e-07F,
         1.5756309e-06F},
        {-2.2431605e-07F, -0.019928163F, -0.032200217F, -0.033847548F, -0.027434802F, -0.018082475F, -0.009925424F,
         -0.004593064F, -0.0018070216F, -0.0006074562F, -0.00017515887F, -4.277151e-05F, -9.348306e-06F,
         -1.4237638e-06F, -5.9010404e-07F, 2.4632853e-05F},
        {-0.0071303714F, -0.0056987484F, -0.0023139475F, 0.0010531435F, 0.002915979F, 0.0030807075F, 0.002271628F,
         0.0013057975F, 0.00060998905F, 0.00023641887F, 7.69345e-05F, 2.1200038e-05F, 4.955912e-06F, 9.99277e-07F,
         1.5963958e-07F, 0.00013817487F},
        {-6.0799157e-06F, 0.00066944654F, 0.0009235062F, 0.00068604824F, 0.00023935852F, -0.00011620246F,
         -0.0002451954F, -0.00021915523F, -0.00013027458F, -5.9050726e-05F, -2.1172244e-05F, -8.827882e-06F,
         -1.2160373e-06F, -1.4479106e-06F, 1.2199987e-06F, 0.0003157678F},
        {0.000157074F, 0.00010391391F, -1.963695e-06F, -8.120357e-05F, -8.813703e-05F, -4.8874066e-05F, -5.958276e-06F,
         1.4880029e-05F, 1.6672411e-05F, 1.0703411e-05F, 5.033101e-06F, 1.8072215e-06F, 5.643635e-07F, 1.1551779e-07F,
         5.4483078e-08F, 0.00025263685F}};
    const vreal size = smaller(splat(4), magnitude(x)), pieces_in_one = splat(3.75F);
    const vreal piece = fused(size, pieces_in_one, splat(ROUNDER));
    const vreal offset = fused(size, pieces_in_one, ROUNDER - piece);
    vreal sum = look_up(terms[TERMS - 1], piece);
    UNROLLED for (int i = TERMS - 2; i >= 0; i--) sum = fused(sum, offset, look_up(terms[i], piece));
    return with_sign(sum, x);
}
#else
// erfc(x) is the exponential of a smooth function, so one formula serves the whole range.
INLINE vreal verf(vreal x) {
    static const real slope[] = {0.128379211F,    0.636616349F,   0.102815688F,     -0.0193260293F,
                                 0.000212623549F, 0.00124616781F, -0.000378815865F, 4.03797276e-05F};
    vreal size = smaller(splat(4), magnitude(x));
    return with_sign(magnitude(damped_expm1(fused(-size, POLYNOMIAL(size, slope), -size))), x);
}
#endif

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
