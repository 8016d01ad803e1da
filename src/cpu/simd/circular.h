// sin, cos, tan and arctan. The first three need a true FMA, and an angle below LARGEST_ANGLE.
#ifndef SN_CPU_SIMD_CIRCULAR_H
#define SN_CPU_SIMD_CIRCULAR_H

#include "cpu/simd/polynomial.h"

#define LARGEST_ANGLE BY_WIDTH(0x1p17F, 0x1p40)

#define PI ((real)M_PI)

// x - n pi, where pi has three times a lane's precision.
INLINE vreal less_half_turns(vreal x, vreal n) {
    x = fused(n, splat(-PI), x);
    x = fused(n, splat(BY_WIDTH(8.742278e-08F, -1.2246467991473532e-16)), x);
    return fused(n, splat(BY_WIDTH(3.430249e-15F, 2.9947698097183397e-33)), x);
}

// A sign bit wherever the integer in rounded = n + ROUNDER is odd.
INLINE vint sign_if_odd(vreal rounded) {
    return (vint)((vnat)rounded << (SN_LANE_BITS - 1));
}

// sin r with these sign bits flipped, for an r up to a little over a right angle. Rounding must not take it past 1.
INLINE vreal sine_near_zero(vreal r, vint flip) {
#if NARROW
    static const real tail[] = {-0.1666666F, 0.008333067F, -0.00019809553F, 2.6054586e-06F};
#else
    static const real tail[] = {-0.16666666666666666,   0.008333333333333207,    -0.0001984126984121248,
                                2.75573192115695e-06,   -2.5052106904422244e-08, 1.6058941001844809e-10,
                                -7.643019339810152e-13, 2.7214189265639342e-15};
#endif
    const vreal size = magnitude(r), square = r * r;
    const vreal sine = smaller(splat(1), fused(size * square, POLYNOMIAL(square, tail), size));
    return with_sign(sine, (vreal)((vint)r ^ flip));
}

INLINE vreal vsin(vreal x) {
    const vreal size = magnitude(x), rounded = fused(size, splat((real)M_1_PI), splat(ROUNDER));
    return sine_near_zero(less_half_turns(size, rounded - ROUNDER), sign_if_odd(rounded) ^ (vint)x);
}

// cos x is the sine of x + pi/2.
INLINE vreal vcos(vreal x) {
    const vreal size = magnitude(x), rounded = fused(size, splat((real)M_1_PI), splat(0.5F)) + ROUNDER;
    return sine_near_zero(less_half_turns(size, rounded - ROUNDER - 0.5F), sign_if_odd(rounded));
}

// A ratio of polynomials, which a right angle turns upside down.
INLINE vreal vtan(vreal x) {
#if NARROW
    static const real above[] = {-0.09577936F}, below[] = {1, -0.42911318F, 0.009708785F};
#else
    static const real above[] = {-0.13338253365368852, 0.0034247705306842476, -1.7859740439294184e-05};
    static const real below[] = {1, -0.46671586698702183, 0.02566339285969139, -0.0003117957303210857,
                                 4.980999002415447e-07};
#endif
    const vreal size = magnitude(x), rounded = fused(size, splat((real)M_2_PI), splat(ROUNDER));
    const vreal r = less_half_turns(size, fused(rounded, splat(0.5F), splat(-ROUNDER / 2))), square = r * r;
    const vreal sine = fused(r * square, POLYNOMIAL(square, above), r), cosine = POLYNOMIAL(square, below);
    const vint flip = sign_if_odd(rounded);
    const vreal ratio = pick(flip < 0, cosine, sine) / pick(flip < 0, sine, cosine);
    return (vreal)((vint)ratio ^ ((flip ^ (vint)x) & INTEGER_MIN));
}

// The angle of (x, y), for two sizes that are not both zero or both infinite.
INLINE vreal angle_in_quadrant(vreal y, vreal x) {
#if NARROW
    static const real tail[] = {-0.33333153F, 0.19993769F,  -0.14211023F, 0.106658794F,
                                -0.07551948F, 0.043208692F, -0.01636595F, 0.0029201885F};
#else
    static const real tail[] = {
        -0.3333333333333186,    0.19999999999755058,    -0.14285714271332797,  0.11111110678641971,
        -0.090909012331763,     0.0769221290366554,     -0.06665860147509038,  0.05877306552349943,
        -0.05239227964216418,   0.04673934032667712,    -0.040926016931728725, 0.034067157144054824,
        -0.02582590458777527,   0.016977115031540525,   -0.009183852976192716, 0.003855584982908518,
        -0.0011639253263402158, 0.00022298892400711466, -2.025503816387074e-05};
#endif
    const vint is_steep = y > x;
    const vreal slope = pick(is_steep, x, y) / pick(is_steep, y, x), square = slope * slope;
    const vreal angle = fused(slope * square, POLYNOMIAL(square, tail), slope);
    return pick(is_steep, PI / 2 - angle, angle);
}

INLINE vreal vatan(vreal x) {
    return with_sign(angle_in_quadrant(magnitude(x), splat(1)), x);
}

INLINE vreal vatan2(vreal y, vreal x) {
    const vreal height = magnitude(y), width = magnitude(x);
    const vreal on_diagonal = pick(height == 0, height, splat(PI / 4));
    const vreal angle = pick(height == width, on_diagonal, angle_in_quadrant(height, width));
    return with_sign(pick((vint)x < 0, PI - angle, angle), y);
}

#endif
