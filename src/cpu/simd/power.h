// Powers of floats and of integers. Those of floats need a true FMA, and are exact wherever the result is a float.
#ifndef SN_CPU_SIMD_POWER_H
#define SN_CPU_SIMD_POWER_H

#include "cpu/simd/logarithm.h"

// For an `a` whose last place is no finer than that of `b`.
INLINE twofold exact_sum(vreal a, vreal b) {
    const vreal sum = a + b;
    return (twofold){sum, (a - sum) + b};
}

INLINE twofold twofold_product(twofold a, vreal b) {
    const vreal product = a.high * b;
    return (twofold){product, fused(a.low, b, fused(a.high, b, -product))};
}

// The logarithm to about ten bits more than a lane has, which an exponent may magnify.
INLINE twofold precise_log(logarithm l) {
    // Entry i is near 20 / (15 + i), and so short that m times it, less 1, is exact. Minus its logarithm comes as a
    // part that adds to a multiple of LN2_SHORT exactly, and the rest.
    static const real inverses[] = {1.3125F, 1.25F,    1.1875F, 1.125F,   1.0625F, 1,        0.96875F, 0.90625F,
                                    0.875F,  0.84375F, 0.8125F, 0.78125F, 0.75F,   0.71875F, 0.6875F,  0.6875F};
#if NARROW
    static const real logs[] = {-0.27192688F, -0.22314453F, -0.17184448F, -0.11778259F, -0.06062317F, 0,
                                0.03175354F,  0.09843445F,  0.13352966F,  0.16990662F,  0.2076416F,   0.24685669F,
                                0.2876892F,   0.33024597F,  0.37469482F,  0.37469482F};
    static const real rests[] = {
        -6.8356007e-06F, 9.799357e-07F,  -5.7745046e-06F, -4.4288294e-07F, -1.4528712e-06F, 0.0F,
        -4.8417246e-06F, 5.6245713e-06F, 1.7295386e-06F,  -7.5794155e-06F, -2.2367842e-06F, 3.3884785e-06F,
        -7.1365325e-06F, -4.284809e-06F, -1.3747773e-06F, -1.3747773e-06F};
    static const real tail[] = {0.33333313F, -0.24999969F, 0.20036091F, -0.16706727F};
#else
    static const real logs[] = {-0.2719337154835557, -0.22314355131425145, -0.17185025692674571,
                                -0.11778303565643,   -0.06062462181648698, 0.0,
                                0.03174869831468641, 0.09844007281321865,  0.13353139262449076,
                                0.16989903679541385, 0.20763936477828793,  0.2468600779316148,
                                0.28768207245184385, 0.33024168687052224,  0.3746934494413381,
                                0.3746934494413381};
    static const real rests[] = {
        -8.604306773e-14, 4.169796585e-14, 8.649239607e-14, 4.654729748e-14,  5.213620639e-14, 0.0,
        -1.061065274e-13, 3.387124103e-14, 3.185973635e-14, -1.637627641e-14, -4.34254226e-14, -8.899851357e-14,
        -6.292357389e-14, 5.461214449e-14, 7.26046615e-14,  7.26046615e-14};
    static const real tail[] = {0.33333333333333337, -0.2500000000000001,  0.199999999999702,   -0.16666666666605567,
                                0.1428571436177922,  -0.12500000118848892, 0.11111027238570352, -0.09999893731602338,
                                0.09132656415713024, -0.08377986978118834};
#endif
    const vreal entry = fused(l.m, splat(20), splat(ROUNDER - 15));
    const vreal r = fused(l.m, look_up(inverses, entry), splat(-1)), minus_half = r * -0.5F;
    const twofold linear = exact_sum(fused(l.n, splat(LN2_SHORT), look_up(logs, entry)), r);
    const vreal quadratic = fused(minus_half, r, linear.high);
    const vreal rest = fused(l.n, splat(LN2_SHORT_REST), look_up(rests, entry)) + linear.low +
                       fused(minus_half, r, linear.high - quadratic);
    return exact_sum(quadratic, fused(r * r * r, POLYNOMIAL(r, tail), rest));
}

// The logarithm of x^y, from the parts of x. It is NaN or infinite unless x is positive and both are finite.
INLINE twofold log_of_pow(logarithm l, vreal y) {
    return twofold_product(precise_log(l), y);
}

INLINE vint is_beyond_exp(twofold x) {
    return ~(magnitude(x.high) < -EXP_LOWEST);
}

INLINE vreal usual_power(vreal x, vreal y) {
    return exp_by_table(log_of_pow(split_usual(x), y));
}

INLINE vint is_unusual_power(vreal x, vreal y) {
    return is_unusual_log(x) | is_beyond_exp(log_of_pow(split_usual(x), y));
}

// For any operands, by C's rules.
static __attribute__((noinline, unused)) vreal any_power(vreal x, vreal y) {
    const vreal size = magnitude(x), half = y * 0.5F;
    const vint is_whole = round_even(y) == y, is_odd = is_whole & (round_even(half) != half);
    const vint is_extreme = (size == 0) | (size == INFINITY) | (magnitude(y) == INFINITY);
    const vreal beyond_range = pick((size > 1) ^ (y > 0), splat(0), splat(INFINITY));
    const twofold exponent = log_of_pow(split_logarithm(size), y);
    vreal result = pick(is_beyond_exp(exponent), beyond_range, exp_by_table(exponent));
    result = pick(is_nan(x) | is_nan(y) | ((x < 0) & ~is_whole & ~is_extreme), splat(NAN), result);
    result = pick((y == 0) | (x == 1) | ((x == -1) & is_whole), splat(1), result);
    return with_sign(result, (vreal)((vint)x & is_odd));
}

// Up to this exponent, multiplying beats the logarithm.
enum { LARGEST_WHOLE_EXPONENT = 64 };

// Raises `count` vectors to an n of at least 1, if the results are far from both ends of the range.
INLINE void whole_pow(twofold *powers, const vreal *x, int count, unsigned n) {
    UNROLLED for (int k = 0; k < count; k++) powers[k] = (twofold){x[k], splat(0)};
    for (unsigned bit = (1U << (31 - __builtin_clz(n))) / 2; bit; bit /= 2) {
        UNROLLED for (int k = 0; k < count; k++) powers[k] =
            twofold_product((twofold){powers[k].high, powers[k].low + powers[k].low}, powers[k].high);
        if (!(n & bit)) continue;
        UNROLLED for (int k = 0; k < count; k++) powers[k] = twofold_product(powers[k], x[k]);
    }
}

// Near those ends, the low parts underflow or the high parts overflow early.
INLINE vint is_unusual_whole_pow(vreal x, vreal power) {
    const vnat lowest = (vnat)splat(SMALLEST_NORMAL * ROUNDER), highest = (vnat)splat(1 / SMALLEST_NORMAL);
    return ((vnat)magnitude(power) - lowest > highest - lowest) & (x != 0);
}

// It wraps. Only 1 and -1 have a whole reciprocal.
INLINE vint pow_int(vint base, vint exponent) {
    const vint is_negative = exponent < 0;
    vnat bits = (vnat)pick_int(is_negative, exponent & 1, exponent), square = (vnat)base;
    vint power = (~is_negative | (base == 1) | (base == -1)) & 1;
    for (; any(bits != 0); bits >>= 1, square *= square)
        power = pick_int((bits & 1) != 0, (vint)((vnat)power * square), power);
    return power;
}

#endif
