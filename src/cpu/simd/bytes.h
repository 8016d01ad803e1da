// Vectors whose lanes are bytes.
#ifndef SN_CPU_SIMD_BYTES_H
#define SN_CPU_SIMD_BYTES_H

#include "cpu/simd/vector.h"

typedef uint8_t vbyte __attribute__((vector_size(SN_VECTOR_BYTES)));

#if AVX512
#define X86_BYTES(name, a, b) ((vbyte)_mm512_##name((__m512i)(a), (__m512i)(b)))
#elif AVX2
#define X86_BYTES(name, a, b) ((vbyte)_mm256_##name((__m256i)(a), (__m256i)(b)))
#endif

INLINE vbyte byte_numbers(void) {
    const natural ones = (natural)0x0101010101010101, first_lane = (natural)0x0706050403020100;
    return (vbyte)((vnat)lane_numbers() * LANE_BYTES * ones + first_lane);
}

INLINE vbyte least(vbyte a, vbyte b) {
#if PORTABLE
    return b ^ ((a ^ b) & (vbyte)(a < b));
#else
    return X86_BYTES(min_epu8, a, b);
#endif
}

INLINE vbyte greatest(vbyte a, vbyte b) {
#if PORTABLE
    return a ^ b ^ least(a, b);
#else
    return X86_BYTES(max_epu8, a, b);
#endif
}

#endif
