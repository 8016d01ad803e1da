// Conversions between lanes and the narrower types that memory holds.
//
// `count` is how many elements to load or store: LANES, which is a constant where it matters, or fewer.
#ifndef SN_CPU_SIMD_CONVERT_H
#define SN_CPU_SIMD_CONVERT_H

#include "cpu/simd/vector.h"

// Defines load_NAME and store_NAME for a vector type of LANES elements that is no larger than a register.
#define SHORT_ACCESS(name, element) \
    typedef VECTOR_OF(element) name; \
    INLINE name load_##name(const void *from, int count) { \
        union { \
            vreal whole; \
            name part; \
        } value; \
        if (count == LANES) \
            memcpy(&value.part, from, sizeof(name)); \
        else \
            value.whole = load_part(from, count * (int)sizeof(element)); \
        return value.part; \
    } \
    INLINE void store_##name(void *to, name part, int count) { \
        vreal whole = {0}; \
        if (count == LANES) { \
            memcpy(to, &part, sizeof part); \
        } else { \
            memcpy(&whole, &part, sizeof part); \
            store_part(to, whole, count *(int)sizeof(element)); \
        } \
    }

// Truncates and saturates, and NaN gives 0.
INLINE vint to_integer(vreal a) {
    const real limit = -(real)INTEGER_MIN;
#if AVX512
    // The instructions give the most negative integer for all that does not fit.
    const vint truncated = (vint)BY_WIDTH(_mm512_maskz_cvttps_epi32, _mm512_maskz_cvttpd_epi64)(NOT_NAN(a), a);
    return (vint)X86_INT(mask_mov)((__m512i)truncated, COMPARE(a, splat(limit), _CMP_GE_OQ),
                                   (__m512i)splat_int(INTEGER_MAX));
#elif AVX2 && NARROW
    return ((vint)_mm256_cvttps_epi32(a) ^ (a >= limit)) & ~is_nan(a);
#else
    vint fits = magnitude(a) < limit;
    vint outside = pick_int(a > 0, splat_int(INTEGER_MAX), (a < 0) & INTEGER_MIN);
    return pick_int(fits, __builtin_convertvector((vreal)((vint)a & fits), vint), outside);
#endif
}

// Without AVX-512, only small f64 become integers quickly.
INLINE vint is_unusual_integer(vreal a) {
    return AVX2 && !NARROW ? ~(magnitude(a) < ROUNDER / 3) : splat_int(0);
}

INLINE vint to_usual_integer(vreal a) {
    if (!AVX2 || NARROW) return to_integer(a);
    return (vint)(with_sign(round_down(magnitude(a)), a) + ROUNDER) - (vint)splat(ROUNDER);
}

// As to_integer, for u8.
INLINE vint to_byte(vreal a) {
    const vreal in_range = smaller(larger(a, splat(0)), splat(UINT8_MAX));
    return AVX2 && !NARROW ? (vint)(round_down(in_range) + ROUNDER) & 0xff : __builtin_convertvector(in_range, vint);
}

INLINE vreal to_float(vint a) {
#if AVX2 && !NARROW
    // There is no instruction for this. Each half is exact as the fraction of a float, so only their sum rounds.
    const vreal high = (vreal)(((vnat)a >> 32) ^ (vnat)splat(0x1p84 + 0x1p63));
    const vreal low = (vreal)((a & UINT32_MAX) | (vint)splat(0x1p52));
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
#else
    return __builtin_convertvector(a, vreal);
#endif
}

// Clears the lowest `count` bits, and sets the next one if any was set. Rounding the result further, by two bits or
// more, is then the same as rounding `a`: an inexact value cannot be mistaken for a tie.
INLINE vint round_to_odd(vint a, int count) {
    const natural dropped = ((natural)1 << count) - 1;
    return (vint)(((vnat)a | (((vnat)a & dropped) + dropped)) & ~dropped);
}

INLINE vreal to_odd_float(vint a) {
    const integer exact = (integer)1 << FRACTION_BITS;
    return to_float(pick_int((a > exact) | (a < -exact), round_to_odd(a, SN_LANE_BITS - 1 - FRACTION_BITS), a));
}

SHORT_ACCESS(vbytes, uint8_t)

#if AVX2
// Two vectors as one with lanes of half the width, for values that fit 16 bits. Packing leaves the quarters crossed.
INLINE vreal packed_pair(vreal a, vreal b) {
    return (vreal)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)a, (__m256i)b), 0xd8);
}

// The next 32 lanes, which are in range, as bytes.
INLINE vreal packed_bytes(const vreal *from) {
    __m256i words[4];
    UNROLLED for (int64_t i = 0; i < 4; i++) words[i] =
        (__m256i)(NARROW ? from[i] : packed_pair(from[2 * i], from[2 * i + 1]));
    const __m256i bytes =
        _mm256_packus_epi16(_mm256_packus_epi32(words[0], words[1]), _mm256_packus_epi32(words[2], words[3]));
    return (vreal)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
#endif

#if NARROW
SHORT_ACCESS(vhalves, uint16_t)

INLINE vint load_words(const int32_t *from, int count) {
    return (vint)load_up_to(from, count);
}

// GCC splits the plain conversions into several instructions.
#if AVX512
INLINE vint widen_bytes(vbytes a) {
    return (vint)_mm512_cvtepu8_epi32((__m128i)a);
}

INLINE vnat widen_halves(vhalves a) {
    return (vnat)_mm512_cvtepu16_epi32((__m256i)a);
}
#elif AVX2
INLINE vint widen_bytes(vbytes a) {
    return (vint)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)a));
}

INLINE vnat widen_halves(vhalves a) {
    return (vnat)_mm256_cvtepu16_epi32((__m128i)a);
}
#else
INLINE vint widen_bytes(vbytes a) {
    return __builtin_convertvector(a, vint);
}

INLINE vnat widen_halves(vhalves a) {
    return __builtin_convertvector(a, vnat);
}
#endif

// For lanes that are in range.
INLINE vbytes narrow_to_bytes(vint a) {
#if AVX512
    return (vbytes)_mm512_cvtepi32_epi8((__m512i)a);
#elif AVX2
    __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
    return (vbytes)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
#else
    return __builtin_convertvector(a, vbytes);
#endif
}

INLINE vhalves narrow_to_halves(vnat a) {
#if AVX512
    return (vhalves)_mm512_cvtepi32_epi16((__m512i)a);
#elif AVX2
    return (vhalves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
#else
    return __builtin_convertvector(a, vhalves);
#endif
}

INLINE vreal from_bf16(vhalves a) {
    return (vreal)(widen_halves(a) << 16);
}

// The nearest bf16 is the upper half of each lane.
INLINE vnat nearest_bf16(vreal a) {
    const vnat bits = (vnat)a, quiet = bits | 0x400000;
#if AVX512
    const __mmask16 is_number = NOT_NAN(a);
    const __m512i ties_down = _mm512_mask_add_epi32((__m512i)quiet, is_number, (__m512i)a, _mm512_set1_epi32(0x7fff));
    const __mmask16 is_odd = _mm512_mask_test_epi32_mask(is_number, (__m512i)a, _mm512_set1_epi32(0x10000));
    return (vnat)_mm512_mask_add_epi32(ties_down, is_odd, ties_down, _mm512_set1_epi32(1));
#else
    return (vnat)pick_int(is_nan(a), (vint)quiet, (vint)(bits + 0x7fff + (bits >> 16 & 1)));
#endif
}

INLINE vhalves upper_halves(vnat a) {
#if AVX512
    // Half i of these indices is 2i + 1.
    const vint odd_halves = lane_numbers() * 0x40004 + 0x30001;
    return (vhalves)_mm512_castsi512_si256(_mm512_permutexvar_epi16((__m512i)odd_halves, (__m512i)a));
#else
    return narrow_to_halves(a >> 16);
#endif
}

INLINE vreal from_f16(vhalves a) {
#if AVX512
    return _mm512_cvtph_ps((__m256i)a);
#elif AVX2
    return _mm256_cvtph_ps((__m128i)a);
#else
    vnat bits = widen_halves(a);
    vint size = (vint)(bits & 0x7fff);
    vreal normal = (vreal)((size << 13) + ((127 - 15) << 23));
    vreal subnormal = __builtin_convertvector(size, vreal) * 0x1p-24F;
    vreal special = (vreal)(size << 13 | 0x7f800000);
    return with_sign(pick(size < 0x400, subnormal, pick(size < 0x7c00, normal, special)), (vreal)(bits << 16));
#endif
}

INLINE vhalves to_f16(vreal a) {
#if AVX512
    return (vhalves)_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT);
#elif AVX2
    return (vhalves)_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT);
#else
    vreal size = magnitude(a);
    vnat bits = (vnat)size;
    vint normal = (vint)((bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
    // The spacing of floats above 0.5 is that of f16's subnormals, so the addition rounds to one.
    vint subnormal = (vint)(size + 0.5F) - (vint)splat(0.5F);
    vint special = 0x7c00 | (is_nan(a) & 0x200);
    vint half = pick_int(size < 0x1p-14F, subnormal, pick_int(size < 0x1p16F, normal, special));
    return narrow_to_halves((vnat)half | ((vnat)a >> 16 & 0x8000));
#endif
}

#else
SHORT_ACCESS(vfloats, float)
SHORT_ACCESS(vwords, int32_t)

INLINE vint widen_bytes(vbytes a) {
#if AVX512
    return (vint)_mm512_cvtepu8_epi64(_mm_cvtsi64_si128((long long)a));
#elif AVX2
    return (vint)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)a));
#else
    return __builtin_convertvector(a, vint);
#endif
}

// For lanes that are in range.
INLINE vbytes narrow_to_bytes(vint a) {
#if AVX512
    return (vbytes)_mm_cvtsi128_si64(_mm512_cvtepi64_epi8((__m512i)a));
#elif AVX2
    __m128i words = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
    words = _mm_packus_epi32(words, words);
    return (vbytes)_mm_cvtsi128_si32(_mm_packus_epi16(words, words));
#else
    return __builtin_convertvector(a, vbytes);
#endif
}

// As to_integer, for i32.
INLINE vwords to_words(vreal a) {
    const vreal in_range = smaller(splat(INT32_MAX), larger(splat(INT32_MIN), a));
    return __builtin_convertvector(pick(is_nan(a), splat(0), in_range), vwords);
}

INLINE vreal widen_floats(vfloats a) {
#if PORTABLE
    return __builtin_convertvector(a, vreal);
#else
    return X86(cvtps)(a);
#endif
}

INLINE vint load_words(const int32_t *from, int count) {
    vwords a = load_vwords(from, count);
#if AVX512
    return (vint)_mm512_cvtepi32_epi64((__m256i)a);
#elif AVX2
    return (vint)_mm256_cvtepi32_epi64((__m128i)a);
#else
    return __builtin_convertvector(a, vint);
#endif
}
#endif

#endif
