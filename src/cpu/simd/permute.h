// Work across the lanes of one vector.
#ifndef SN_CPU_SIMD_PERMUTE_H
#define SN_CPU_SIMD_PERMUTE_H

#include "cpu/simd/vector.h"

// A shuffle that takes the even or the odd lanes of a and then of b.
#define EVERY_OTHER_LANE(lane, first) (2 * (lane) + (first))

// Lane i of the result is lane lanes[i] % LANES of the source.
#if PORTABLE
INLINE vreal permute(vreal source, vint lanes) {
    vreal result = source;
    UNROLLED for (int i = 0; i < LANES; i++) result[i] = source[lanes[i] & (LANES - 1)];
    return result;
}
#elif AVX512
INLINE vreal permute(vreal source, vint lanes) {
    return X86(permutexvar)((__m512i)lanes, source);
}
#else
INLINE vreal permute(vreal source, vint lanes) {
    // A wide lane is two narrow ones.
    vnat words = NARROW ? (vnat)lanes : ((vnat)lanes & 3) * (natural)0x200000002 + (natural)0x100000000;
    return (vreal)_mm256_permutevar8x32_ps((__m256)source, (__m256i)words);
}
#endif

// A bit for each lane of a mask.
INLINE uint64_t lane_bits(vint mask) {
#if PORTABLE
    uint64_t bits = 0;
    UNROLLED for (int i = 0; i < LANES; i++) bits |= (uint64_t)(mask[i] & 1) << i;
    return bits;
#else
    return MASK_BITS(mask);
#endif
}

INLINE real lane_sum(vreal a) {
    if (LANES > 8) a += SHUFFLE(a, a, OPPOSITE_LANE, 8);
    if (LANES > 4) a += SHUFFLE(a, a, OPPOSITE_LANE, 4);
    if (LANES > 2) a += SHUFFLE(a, a, OPPOSITE_LANE, 2);
    return a[0] + a[1];
}

INLINE integer smallest(vint a) {
    if (LANES > 8) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 8));
    if (LANES > 4) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 4));
    if (LANES > 2) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 2));
    return minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 1))[0];
}

#endif
