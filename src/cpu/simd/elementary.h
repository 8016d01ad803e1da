// exp, log, tanh and erf in f32, and the activations that are built on them.
//
// The polynomials are minimax fits, weighted by their effect on the result. NaN passes through every function, because
// the clamps put the variable second.
#ifndef SN_CPU_SIMD_ELEMENTARY_H
#define SN_CPU_SIMD_ELEMENTARY_H

#include "cpu/simd/vector.h"

// The coefficients start with the constant one.
INLINE vreal horner(vreal x, const float *coefficients, int count) {
    vreal sum = splat(coefficients[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--) sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}
#define POLYNOMIAL(x, coefficients) horner(x, coefficients, sizeof(coefficients) / sizeof(float))

// Adding this rounds a small float to an integer, and leaves that integer plus the exponent bias in the lowest bits.
#define ROUNDER (0x1.8p23F + 127)

// 2^n, for rounded = n + ROUNDER and an n from -126 to 128, which gives infinity.
INLINE vreal power_of_two(vreal rounded) {
    return (vreal)((vnat)rounded << 23);
}

// x = n ln 2 + r, so that e^x = 2^n (1 + excess).
typedef struct exponential {
    vreal rounded; // n + ROUNDER
    vreal n, excess;
} exponential;

INLINE exponential split_exponential(vreal x) {
    static const float tail[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F, 0.00138706458F};
    vreal rounded = fused(x, splat(1.44269504F), splat(ROUNDER));
    vreal n = rounded - ROUNDER;
    // The first part of ln 2 is short enough for its product to be exact.
    vreal r = fused(n, splat(2.12194440e-4F), fused(n, splat(-0.693359375F), x));
    return (exponential){rounded, n, fused(POLYNOMIAL(r, tail), r * r, r)};
}

// For an x of at most 89.
INLINE vreal exp_below_limit(vreal x) {
    exponential e = split_exponential(larger(splat(-104), x));
#if AVX512
    return _mm512_scalef_ps(e.excess + 1, e.n);
#else
    // Two factors reach the subnormals and the top binade.
    vreal half = fused(e.n, splat(0.5F), splat(ROUNDER));
    return (e.excess + 1) * power_of_two(half) * power_of_two(e.rounded - half + ROUNDER);
#endif
}

INLINE vreal exp_f32(vreal x) {
    return exp_below_limit(smaller(splat(89), x));
}

// e^x - 1, for an x from -87 to 87.
INLINE vreal expm1_in_range(vreal x) {
    exponential e = split_exponential(x);
    vreal scale = power_of_two(e.rounded);
    return fused(e.excess, scale, scale - 1);
}

// For an x from -126 to 128.
INLINE vreal exp2_in_range(vreal x) {
    static const float terms[] = {1, 0.693147004F, 0.240222469F, 0.0555071123F, 0.00967129413F, 0.0013269406F};
    vreal rounded = x + ROUNDER;
    vreal n = rounded - ROUNDER;
#if AVX512
    return _mm512_scalef_ps(POLYNOMIAL(x - n, terms), n);
#else
    return POLYNOMIAL(x - n, terms) * power_of_two(rounded);
#endif
}

INLINE vreal log_f32(vreal x) {
    static const float tail[] = {-0.499999911F, 0.333339483F, -0.250017792F, 0.199621409F,
                                 -0.165702075F, 0.149172202F, -0.14308624F,  0.0873737708F};
    const natural root_half = 0x3f3504f3;
    // x = 2^n (1 + r), with 1 + r between the roots of a half and of two.
    vint subnormal = x < 0x1p-126F;
    vnat bits = (vnat)pick(subnormal, x * 0x1p23F, x) - root_half;
    vreal n = __builtin_convertvector(((vint)bits >> 23) - (subnormal & 23), vreal);
    vreal r = (vreal)((bits & 0x7fffff) + root_half) - 1;
    vreal result = fused(n, splat(0.693147182F), fused(POLYNOMIAL(r, tail), r * r, r));
    result = pick(x < INFINITY, result, x);
    return pick(x <= 0, pick(x == 0, splat(-INFINITY), splat(NAN)), result);
}

INLINE vreal tanh_f32(vreal x) {
    vreal size = smaller(splat(10), magnitude(x));
    vreal t = expm1_in_range(size + size);
    return with_sign(t / (t + 2), x);
}

// erfc(x) is the exponential of a smooth function, so one formula serves the whole range.
INLINE vreal erf_f32(vreal x) {
    static const float slope[] = {0.128379211F,    0.636616349F,   0.102815688F,     -0.0193260293F,
                                  0.000212623549F, 0.00124616781F, -0.000378815865F, 4.03797276e-05F};
    vreal size = smaller(splat(4), magnitude(x));
    return with_sign(magnitude(expm1_in_range(fused(-size, POLYNOMIAL(size, slope), -size))), x);
}

INLINE vreal sigmoid_f32(vreal x) {
    vreal e = exp_below_limit(-magnitude(x));
    return pick(x < 0, e, splat(1)) / (e + 1);
}

INLINE vreal softplus_f32(vreal x) {
    static const float log1p_tail[] = {-0.499996483F, 0.3332133F,    -0.248572171F,  0.191538483F,
                                       -0.137541875F, 0.0792088285F, -0.0300683007F, 0.00536542246F};
    vreal e = exp_below_limit(-magnitude(x));
    return larger(splat(0), x) + fused(POLYNOMIAL(e, log1p_tail) * e, e, e);
}

// max(x, 0) - |x| Q(|x|), where Q is the normal distribution's upper tail.
INLINE vreal gelu_f32(vreal x) {
    static const float log2_of_tail[] = {-1,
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
INLINE vreal gelu_tanh_f32(vreal x) {
    x = larger(splat(-11), x);
    vreal exponent = fused(x * x, splat(-0.102943240F), splat(-2.30220820F)) * x;
#if AVX512
    exponent = larger(splat(-126), exponent);
#else
    exponent = smaller(splat(128), larger(splat(-126), exponent));
#endif
    return x / (exp2_in_range(exponent) + 1);
}

#endif
