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
    vint fits = magnitude(a) < limit;
    vint outside = pick_int(a > 0, splat_int(INTEGER_MAX), (a < 0) & INTEGER_MIN);
    return pick_int(fits, __builtin_convertvector((vreal)((vint)a & fits), vint), outside);
}

#if NARROW
SHORT_ACCESS(vbytes, uint8_t)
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
    vnat bits = (vnat)a;
    return (vnat)pick_int(is_nan(a), (vint)(bits | 0x400000), (vint)(bits + 0x7fff + (bits >> 16 & 1)));
}

INLINE vhalves to_bf16(vreal a) {
    return narrow_to_halves(nearest_bf16(a) >> 16);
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
