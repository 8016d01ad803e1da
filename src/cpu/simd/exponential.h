// exp, expm1 and the hyperbolic functions.
#ifndef SN_CPU_SIMD_EXPONENTIAL_H
#define SN_CPU_SIMD_EXPONENTIAL_H

#include "cpu/simd/polynomial.h"

#define LN2 ((real)M_LN2)
#define LN2_REST BY_WIDTH(-1.9046542e-09F, 2.3190468138462996e-17)
#define LOG2_E ((real)M_LOG2E)

// Past these, e^x rounds to 0, and even half of it overflows.
#define EXP_LOWEST BY_WIDTH(-104.0F, -746.0)
#define EXP_HIGHEST BY_WIDTH(89.5F, 710.5)
// Past this, 1 absorbs e^-x.
#define EXP_ABSORBS BY_WIDTH(20.0F, 40.0)

// (e^r - 1 - r) / r^2, up to half of ln 2.
#if NARROW
static const real exp_tail[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F, 0.00138706458F};
#else
static const real exp_tail[] = {0.5000000000000006,     0.1666666666666664,     0.04166666666657562,
                                0.008333333333363835,   0.0013888888931649465,  0.00019841269764300643,
                                2.4801505279294793e-05, 2.7557373592215523e-06, 2.762602415962235e-07,
                                2.5063021975769648e-08};
#endif

// ln 2 as a sum whose first part is so short that its product with an exponent is exact.
#define LN2_SHORT BY_WIDTH(0.69314575F, 0.6931471805598903)
#define LN2_SHORT_REST BY_WIDTH(1.4286068e-06F, 5.497923018708371e-14)

// x = n ln 2 + r.
typedef struct exponential {
    vreal rounded; // n + BIASED_ROUNDER
    vreal n, r;
} exponential;

INLINE exponential split_exponential(vreal x) {
    const vreal rounded = fused(x, splat(LOG2_E), splat(BIASED_ROUNDER)), n = rounded - BIASED_ROUNDER;
    return (exponential){rounded, n, fused(n, splat(-LN2_SHORT_REST), fused(n, splat(-LN2_SHORT), x))};
}

INLINE vreal expm1_near_zero(vreal r) {
    return fused(POLYNOMIAL(r, exp_tail), r * r, r);
}

// e^(x.high + x.low) from sixteenths of a binade, to a little over half an ULP. It needs a true FMA.
INLINE vreal exp_by_table(twofold x) {
#if NARROW
    static const real tail[] = {0.5000162F, 0.16667064F};
    static const real powers[] = {1,          1.0442737F, 1.0905077F, 1.1387886F, 1.1892071F, 1.2418578F,
                                  1.2968396F, 1.3542556F, 1.4142135F, 1.4768262F, 1.5422108F, 1.6104903F,
                                  1.6817929F, 1.7562522F, 1.8340081F, 1.9152066F};
    static const real relative_rests[] = {0,          4.63e-08F,  -1.2e-08F,  4.73e-08F,  3.19e-08F, 3.62e-08F,
                                          -3.1e-08F,  -7.48e-09F, 1.71e-08F,  -3.05e-08F, 5.23e-09F, 6.11e-09F,
                                          -1.47e-08F, -5.26e-09F, -6.13e-09F, 5.14e-09F};
#else
    static const real tail[] = {0.5000000000000006, 0.1666666666440963, 0.04166666665973345, 0.008333472180646605,
                                0.0013889129032970933};
    static const real powers[] = {1.0000000000000000, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916,
                                  1.189207115002721,  1.241857812073484,  1.2968395546510096, 1.3542555469368927,
                                  1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
                                  1.681792830507429,  1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
    static const real relative_rests[] = {0,        8.19e-17, -2.79e-17, 7.83e-17,  3.35e-17, 3.75e-17,
                                          1.96e-17, 5.69e-17, -6.84e-17, -2.36e-17, 5.15e-17, 1.53e-17,
                                          4.88e-17, 1.69e-17, 1.79e-17,  -5.55e-17};
#endif
    const real rounder = ROUNDER / TABLE_LENGTH;
    const vreal rounded = fused(x.high, splat(LOG2_E), splat(rounder)), n = rounded - rounder;
    const vreal r = fused(n, splat(-LN2), x.high) + fused(n, splat(-LN2_REST), x.low);
    const vreal excess = fused(POLYNOMIAL(r, tail), r * r, r + look_up(relative_rests, rounded));
    const vreal power = look_up(powers, rounded);
    // The instruction rounds n down by itself.
    return scaled(fused(power, excess, power), AVX512 ? n : round_down(n));
}

// For an x up to EXP_HIGHEST.
INLINE vreal exp_below_limit(vreal x) {
    x = larger(splat(EXP_LOWEST), x);
    if (AVX512 && !NARROW) return exp_by_table((twofold){x, splat(0)});
    const exponential e = split_exponential(x);
    return scaled(expm1_near_zero(e.r) + 1, e.n);
}

INLINE vreal vexp(vreal x) {
    return exp_below_limit(smaller(splat(EXP_HIGHEST), x));
}

// For an x within 2 EXP_ABSORBS of 0. It leaves out the rest of ln 2, so its error grows with x: the caller's result
// must depend less and less on it.
INLINE vreal damped_expm1(vreal x) {
    const vreal rounded = fused(x, splat(LOG2_E), splat(BIASED_ROUNDER)), scale = power_of_two(rounded);
    return fused(expm1_near_zero(fused(rounded - BIASED_ROUNDER, splat(-LN2), x)), scale, scale - 1);
}

// Doubles a result that was computed by halves to put off its overflow. Halving would cost a tiny x its last bits.
INLINE vreal doubled_unless_tiny(vreal half, vreal x) {
    return pick(magnitude(x) < 0x1p-60F, x, half + half);
}

INLINE vreal vexpm1(vreal x) {
    const exponential e = split_exponential(smaller(splat(EXP_HIGHEST - 0.5F), larger(splat(-EXP_ABSORBS), x)));
    const vreal scale = power_of_two(e.rounded - 1);
    return doubled_unless_tiny(fused(expm1_near_zero(e.r), scale, scale - 0.5F), x);
}

INLINE vreal vtanh(vreal x) {
    const vreal size = smaller(splat(EXP_ABSORBS / 2), magnitude(x));
    const vreal t = damped_expm1(size + size);
    return with_sign(t / (t + 2), x);
}

// (e^|x| + sign e^-|x|) / 4. The odd and the even terms of one polynomial give both exponentials.
INLINE vreal half_hyperbolic(vreal x, real sign) {
    enum { TERMS = sizeof exp_tail / sizeof(real) };
    const exponential e = split_exponential(smaller(splat(EXP_HIGHEST), magnitude(x)));
    const vreal square = e.r * e.r;
    vreal sums[2];
    UNROLLED for (int i = TERMS - 1; i >= 0; i--) sums[i % 2] =
        i >= TERMS - 2 ? splat(exp_tail[i]) : fused(sums[i % 2], square, splat(exp_tail[i]));
    const vreal even = sums[0] * square, odd = fused(sums[1], square * e.r, e.r);
    const vreal up = power_of_two(e.rounded - 2);
    const vreal down = power_of_two((BIASED_ROUNDER - 2) - smaller(splat(EXP_ABSORBS), e.n));
    const vreal with_even = sign > 0 ? up + down : up - down, with_odd = sign > 0 ? up - down : up + down;
    return fused(with_odd, odd, fused(with_even, even, with_even));
}

INLINE vreal vsinh(vreal x) {
    return doubled_unless_tiny(with_sign(half_hyperbolic(x, -1), x), x);
}

INLINE vreal vcosh(vreal x) {
    const vreal half = half_hyperbolic(x, 1);
    return half + half;
}

#endif
