// The pieces of a shuffle (cpu/shuffle.h), and stepped loads. The portable level cannot permute by a variable.
#ifndef SN_CPU_SIMD_SHUFFLE_H
#define SN_CPU_SIMD_SHUFFLE_H

#include "cpu/shuffle.h"
#include "cpu/simd/bytes.h"

#if !PORTABLE
// Copies a tile by the step's shuffle. Returns false if the tile is cropped too far for that.
bool OF_LEVEL(sn_shuffle)(const sn_cpu_step *step, char *to, const char *from, int64_t rows, int64_t columns);

// Elements to take from a vector, in the form that the instructions want.
#if AVX512
typedef struct choice {
    __m512i numbers;
    uint64_t wanted; // a bit for each element
} choice;

// `picks` is as a move's.
INLINE choice choice_of(vreal picks, int size) {
    const __m512i bytes = (__m512i)picks;
    if (size == 1) return (choice){bytes, ~_mm512_movepi8_mask(bytes)};
    if (size == 2) return (choice){_mm512_srli_epi16(bytes, 1), ~_mm512_movepi16_mask(bytes)};
    return (choice){(__m512i)((vnat)picks / LANE_BYTES), MASK_BITS(~(vint)picks)};
}

// Only processors with VBMI permute bytes at once. A loop should ask once, and have a copy for each answer.
INLINE bool permutes_quickly(int size) {
    return size > 1 || __builtin_cpu_supports("avx512vbmi");
}

// The slow way fetches each pair twice, for its even byte and for its odd one.
INLINE vreal permute_bytes_into(__m512i value, __m512i source, choice taken, bool quickly) {
    const __mmask64 wanted = taken.wanted, even = UINT64_MAX / 3;
    if (quickly) {
        // The intrinsic would need the whole file built for VBMI. Being volatile keeps this behind the test.
        __asm__ volatile("vpermb %2, %1, %0%{%3%}" : "+v"(value) : "v"(taken.numbers), "v"(source), "Yk"(wanted));
        return (vreal)value;
    }
    const __m512i own_pair = _mm512_set4_epi32(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
    const __m512i in_pair = own_pair | (taken.numbers & _mm512_set1_epi8(1));
    const __m512i for_even = _mm512_permutexvar_epi16(_mm512_srli_epi16(taken.numbers, 1), source);
    const __m512i for_odd = _mm512_permutexvar_epi16(_mm512_srli_epi16(taken.numbers, 9), source);
    value = _mm512_mask_shuffle_epi8(value, wanted & even, for_even, in_pair);
    return (vreal)_mm512_mask_shuffle_epi8(value, wanted & ~even, for_odd, in_pair);
}

// Takes the chosen elements of `source`, and keeps the others of `value`.
INLINE vreal permute_into(vreal value, vreal source, choice taken, int size, bool quickly) {
    if (size == 1) return permute_bytes_into((__m512i)value, (__m512i)source, taken, quickly);
    if (size == 2)
        return (vreal)_mm512_mask_permutexvar_epi16((__m512i)value, taken.wanted, taken.numbers, (__m512i)source);
    return X86(mask_permutexvar)(value, taken.wanted, taken.numbers, source);
}
#else
typedef __m256i choice;

INLINE choice choice_of(vreal picks, __attribute__((unused)) int size) {
    return (choice)picks;
}

INLINE bool permutes_quickly(__attribute__((unused)) int size) {
    return true;
}

INLINE vreal permute_into(vreal value, vreal source, choice which, int size, __attribute__((unused)) bool quickly) {
    const __m256i bytes = (__m256i)source;
    __m256i taken = _mm256_permutevar8x32_epi32(bytes, _mm256_srli_epi32(which, 2));
    if (size < LANE_BYTES) {
        const __m256i lower = _mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x00), which);
        const __m256i upper = _mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x11), which);
        taken = _mm256_blendv_epi8(lower, upper, _mm256_slli_epi16(which, 3));
    }
    return (vreal)_mm256_blendv_epi8(taken, (__m256i)value, which);
}
#endif

// A vector of elements that are `stride` apart. The gap after the last is read only if the row `goes_on`, which keeps
// the loads aligned.
INLINE vreal load_with_stride(const char *from, int stride, int size, bool goes_on, bool quickly) {
    const vbyte in_element = byte_numbers() & (uint8_t)(size - 1);
    const vbyte positions = (byte_numbers() - in_element) * (uint8_t)stride + in_element;
    vreal value = splat(0);
    UNROLLED for (int i = 0; i < SN_CPU_LONGEST_STRIDE; i++) {
        if (i == stride) break;
        const uint8_t start = (uint8_t)(i * SN_VECTOR_BYTES - (i == stride - 1 && !goes_on ? (stride - 1) * size : 0));
        const vbyte picks = ((positions - start) & (SN_VECTOR_BYTES - 1)) | (vbyte)(positions < start);
        const vreal source = in_order(load(from + start));
        value = permute_into(i ? value : source, source, choice_of((vreal)picks, size), size, quickly);
    }
    return value;
}

INLINE void load_block_with_stride(vreal *value, int vectors, const char *from, int64_t length, int stride, int size,
                                   bool quickly) {
    UNROLLED for (int k = 0; k < vectors; k++) {
        const bool is_full = vectors == SN_CPU_BLOCK_VECTORS;
        const int64_t lanes = SN_VECTOR_BYTES / size, start = is_full ? k * lanes : sn_least(k * lanes, length - lanes);
        value[k] = load_with_stride(from + start * stride * size, stride, size, is_full && k < vectors - 1, quickly);
    }
}
#endif

// A chain's block of `length` elements that are `step` bytes apart. Its vectors overlap as far as needed to end with
// it.
INLINE void load_stepped(vreal *value, int vectors, const char *from, int64_t length, int64_t step, int size) {
    const int64_t lanes = SN_VECTOR_BYTES / size;
#if !PORTABLE
    if (vectors > 1 || length >= lanes) {
        const int stride = (int)(step / size);
        if (!permutes_quickly(size))
            load_block_with_stride(value, vectors, from, length, stride, size, false);
        else if (stride == 2)
            load_block_with_stride(value, vectors, from, length, 2, size, true);
        else if (stride == 3)
            load_block_with_stride(value, vectors, from, length, 3, size, true);
        else
            load_block_with_stride(value, vectors, from, length, SN_CPU_LONGEST_STRIDE, size, true);
        return;
    }
#endif
    UNROLLED for (int k = 0; k < vectors; k++) {
        char elements[SN_VECTOR_BYTES] = {0};
        const int64_t count = sn_least(length, lanes), start = sn_least(k * lanes, length - count);
        for (int64_t i = 0; i < count; i++) memcpy(elements + i * size, from + (start + i) * step, size);
        value[k] = load(elements);
    }
}

#endif
