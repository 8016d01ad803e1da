// Vectors of one SIMD level and lane width, and the few operations that need the instruction set's own spelling.
//
// Every file in this folder is built for each level (SN_LEVEL, SN_VECTOR_BYTES) and each lane width (SN_LANE_BITS).
#ifndef SN_CPU_SIMD_VECTOR_H
#define SN_CPU_SIMD_VECTOR_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/level.h"

#define AVX512 (SN_VECTOR_BYTES == 64)
#define AVX2 (SN_VECTOR_BYTES == 32)
#define PORTABLE (SN_VECTOR_BYTES == 16)
#define NARROW (SN_LANE_BITS == 32)
#define LANES (SN_VECTOR_BYTES * 8 / SN_LANE_BITS)

#define PASTE_(a, b, c, d) a##b##c##d
#define PASTE(a, b, c, d) PASTE_(a, b, c, d)
// An external name that differs between the builds, such as sn_chain_avx2_32.
#define OF_LEVEL(name) PASTE(name##_, SN_LEVEL, _, SN_LANE_BITS)

// Inlining and unrolling are what keep arrays of vectors in registers. With a check on every access, they would also
// take minutes to compile.
#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__ || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer) || !defined __OPTIMIZE__
#define INLINE static inline
#define UNROLLED _Pragma("GCC unroll 1")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#endif

#if NARROW
typedef float real;
typedef int32_t integer;
typedef uint32_t natural;
#define INTEGER_MIN INT32_MIN
#define INTEGER_MAX INT32_MAX
#define LIBM(name) name##f
#define X86_TYPE ps
#define BY_WIDTH(narrow, wide) (narrow)
#else
typedef double real;
typedef int64_t integer;
typedef uint64_t natural;
#define INTEGER_MIN INT64_MIN
#define INTEGER_MAX INT64_MAX
#define LIBM(name) name
#define X86_TYPE pd
#define BY_WIDTH(narrow, wide) (wide)
#endif

enum { FRACTION_BITS = BY_WIDTH(23, 52), EXPONENT_BIAS = BY_WIDTH(127, 1023) };
#define SMALLEST_NORMAL BY_WIDTH(0x1p-126F, 0x1p-1022)
// Adding this rounds a float below a third of it to an integer, and leaves that integer in the lowest bits.
#define ROUNDER BY_WIDTH(0x1.8p23F, 0x1.8p52)

#if !PORTABLE
#include <immintrin.h>
#if AVX512
#define X86(name) PASTE(_mm512_, name, _, X86_TYPE)
#else
#define X86(name) PASTE(_mm256_, name, _, X86_TYPE)
#endif
#endif

enum {
    LANE_BYTES = SN_LANE_BITS / 8,
    ELEMENT_SIZES = BY_WIDTH(1 + 2 + 4, 8), // that these lanes copy, for SN_CPU_WITH_SIZE
    PANEL_VECTORS = AVX512 ? 4 : 2, // across a block of a product, whose sums take three quarters of the registers
};

#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))
typedef VECTOR_OF(real) vreal;
typedef VECTOR_OF(integer) vint; // also a mask, whose lanes are -1 or 0
typedef VECTOR_OF(natural) vnat; // for arithmetic that wraps

// X(lane, argument) for every lane, with commas between.
#define LANES_2(X, first, argument) X(first, argument), X(first + 1, argument)
#define LANES_4(X, first, argument) LANES_2(X, first, argument), LANES_2(X, first + 2, argument)
#define LANES_8(X, first, argument) LANES_4(X, first, argument), LANES_4(X, first + 4, argument)
#define LANES_16(X, first, argument) LANES_8(X, first, argument), LANES_8(X, first + 8, argument)
#if LANES == 16
#define EACH_LANE(X, argument) LANES_16(X, 0, argument)
#elif LANES == 8
#define EACH_LANE(X, argument) LANES_8(X, 0, argument)
#elif LANES == 4
#define EACH_LANE(X, argument) LANES_4(X, 0, argument)
#else
#define EACH_LANE(X, argument) LANES_2(X, 0, argument)
#endif

// Lane i of the result is lane X(i, argument) of a followed by b.
#ifdef __clang__
#define SHUFFLE(a, b, X, argument) __builtin_shufflevector(a, b, EACH_LANE(X, argument))
#else
#define SHUFFLE(a, b, X, argument) __builtin_shuffle(a, b, (vint){EACH_LANE(X, argument)})
#endif

// A shuffle that takes the lower or upper half of the lanes from a and b in turn.
#define INTERLEAVED_LANE(lane, half) ((half)*LANES / 2 + (lane) / 2 + (lane) % 2 * LANES)

// A shuffle that swaps neighbouring runs of `distance` lanes.
#define OPPOSITE_LANE(lane, distance) (((lane) ^ (distance)) % LANES)

#define SAME_IN_LANE(lane, value) value
#define NUMBER_OF_LANE(lane, unused) (lane)

INLINE vreal splat(real value) {
    return (vreal){EACH_LANE(SAME_IN_LANE, value)};
}

INLINE vint splat_int(integer value) {
    return (vint){EACH_LANE(SAME_IN_LANE, value)};
}

INLINE vint lane_numbers(void) {
    return (vint){EACH_LANE(NUMBER_OF_LANE, 0)};
}

#if AVX512 && NARROW
#define X86_INT(name) _mm512_##name##_epi32
#define MASK_BITS(mask) _mm512_movepi32_mask((__m512i)(mask))
#elif AVX512
#define X86_INT(name) _mm512_##name##_epi64
#define MASK_BITS(mask) _mm512_movepi64_mask((__m512i)(mask))
#elif AVX2
#define MASK_BITS(mask) X86(movemask)((vreal)(mask))
#endif

INLINE vint pick_int(vint mask, vint yes, vint no) {
    return ((yes ^ no) & mask) ^ no;
}

INLINE vreal pick(vint mask, vreal yes, vreal no) {
    return (vreal)pick_int(mask, (vint)yes, (vint)no);
}

// Lane i of the result is lane i + distance of `a`, modulo LANES.
INLINE vreal rotate_down(vreal a, integer distance) {
    const vint lanes = (lane_numbers() + distance) & (LANES - 1);
#ifdef __clang__
    vreal rotated;
    for (int i = 0; i < LANES; i++) rotated[i] = a[lanes[i]];
    return rotated;
#else
    return __builtin_shuffle(a, lanes);
#endif
}

INLINE bool any(vint mask) {
#if PORTABLE
    return mask[0] | mask[1] | mask[LANES - 2] | mask[LANES - 1];
#else
    return MASK_BITS(mask) != 0;
#endif
}

// Memory, at any alignment. A load gives 0 in the lanes that it does not read.

INLINE vreal load(const void *from) {
    vreal value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(void *to, vreal value) {
    memcpy(to, &value, sizeof value);
}

// Left alone, GCC works on the last vector first. The hardware's prefetcher wants loads in the order of their
// addresses.
INLINE vreal in_order(vreal value) {
#if !PORTABLE
    __asm__ volatile("" : "+v"(value));
#endif
    return value;
}

INLINE vreal load_number(const void *from) {
    real value;
    memcpy(&value, from, sizeof value);
    return splat(value);
}

#if AVX512
INLINE vreal load_part(const void *from, int bytes) {
    return (vreal)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, bytes), from);
}

INLINE void store_part(void *to, vreal value, int bytes) {
    _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, bytes), (__m512i)value);
}
#else
// Copies less than two vectors in pieces of fixed size, which need no call.
INLINE void copy_short(char *to, const char *from, int bytes) {
    UNROLLED for (int piece = SN_VECTOR_BYTES; piece; piece /= 2) {
        if (!(bytes & piece)) continue;
        memcpy(to, from, piece);
        to += piece;
        from += piece;
    }
}

static __attribute__((noinline, unused)) vreal load_part(const void *from, int bytes) {
    vreal value = {0};
    copy_short((char *)&value, from, bytes);
    return value;
}

static __attribute__((noinline, unused)) void store_part(void *to, vreal value, int bytes) {
    copy_short(to, (const char *)&value, bytes);
}
#endif

// Reads only the wanted lanes.
INLINE vreal load_where(const void *from, vint wanted) {
#if AVX512
    return X86(maskz_loadu)(MASK_BITS(wanted), from);
#elif AVX2
    return X86(maskload)(from, (__m256i)wanted);
#else
    real lanes[LANES] = {0};
    for (int i = 0; i < LANES; i++)
        if (wanted[i]) memcpy(&lanes[i], (const real *)from + i, LANE_BYTES);
    return load(lanes);
#endif
}

// The first `count` lanes, or all of them.
INLINE vreal load_up_to(const void *from, int64_t count) {
    if (count >= LANES) return load(from);
    return AVX2 ? load_where(from, lane_numbers() < (integer)count) : load_part(from, (int)count * LANE_BYTES);
}

INLINE void store_up_to(void *to, vreal value, int64_t count) {
    if (count >= LANES)
        store(to, value);
    else
#if AVX2
        X86(maskstore)(to, (__m256i)(lane_numbers() < (integer)count), value);
#else
        store_part(to, value, (int)count * LANE_BYTES);
#endif
}

// The address need not be valid. A near prefetch is into L1, and a far one into L2.
INLINE void prefetch_near(uintptr_t at) {
    __builtin_prefetch((const void *)at, 0, 3);
}

INLINE void prefetch_far(uintptr_t at) {
    __builtin_prefetch((const void *)at, 0, 2);
}

// A store that bypasses the caches, to an address that is a multiple of the vector's size.
INLINE void stream(void *to, vreal value) {
#if PORTABLE
    store(to, value);
#else
    X86(stream)((real *)to, value);
#endif
}

// Arithmetic.

// a*b + c, rounded once where the hardware can.
INLINE vreal fused(vreal a, vreal b, vreal c) {
#if !PORTABLE
    return X86(fmadd)(a, b, c);
#elif defined FP_FAST_FMA || defined __aarch64__
    UNROLLED for (int i = 0; i < LANES; i++) c[i] = LIBM(fma)(a[i], b[i], c[i]);
    return c;
#else
    return a * b + c;
#endif
}

// The products of a factor and the lower half of each 64 bits.
typedef uint64_t vpairs __attribute__((vector_size(SN_VECTOR_BYTES)));
INLINE vpairs multiply_low_words(vpairs a, uint32_t factor) {
#if AVX512
    return (vpairs)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64(factor));
#elif AVX2
    return (vpairs)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(factor));
#else
    return (a & UINT32_MAX) * factor;
#endif
}

// These two give b if either operand is NaN.
INLINE vreal larger(vreal a, vreal b) {
#if PORTABLE
    return pick(a > b, a, b);
#else
    return X86(max)(a, b);
#endif
}

INLINE vreal smaller(vreal a, vreal b) {
#if PORTABLE
    return pick(a < b, a, b);
#else
    return X86(min)(a, b);
#endif
}

INLINE vint is_nan(vreal a) {
    return a != a; // NOLINT(misc-redundant-expression)
}

// Unlike `larger` and `smaller`, these pass NaN on from either side.
#if AVX512
#define COMPARE PASTE(_mm512_cmp_, X86_TYPE, _, mask)
#define NOT_NAN(a) COMPARE(a, a, _CMP_ORD_Q)
#define EXTREME(name, comparison, instruction, plain) \
    INLINE vreal name(vreal a, vreal b) { \
        return X86(mask_##instruction)(a, NOT_NAN(a), a, b); \
    } \
    INLINE vint name##_int(vint a, vint b) { \
        return (vint)X86_INT(instruction)((__m512i)a, (__m512i)b); \
    }
#else
#define EXTREME(name, comparison, instruction, plain) \
    INLINE vreal name(vreal a, vreal b) { \
        return (vreal)((vint)plain(a, b) | is_nan(a)); \
    } \
    INLINE vint name##_int(vint a, vint b) { \
        return pick_int(a comparison b, a, b); \
    }
#endif
EXTREME(maximum, >, max, larger)
EXTREME(minimum, <, min, smaller)

INLINE vreal magnitude(vreal a) {
    return (vreal)((vint)a & INTEGER_MAX);
}

// Gives `value` the sign of `sign`, if it is positive or has that sign already.
INLINE vreal with_sign(vreal value, vreal sign) {
    return (vreal)((vint)value | ((vint)sign & INTEGER_MIN));
}

#if PORTABLE
#define BY_LANE(name, function) \
    INLINE vreal name(vreal a) { \
        UNROLLED for (int i = 0; i < LANES; i++) a[i] = LIBM(function)(a[i]); \
        return a; \
    }
BY_LANE(square_root, sqrt)
BY_LANE(round_down, floor)
BY_LANE(round_up, ceil)
BY_LANE(round_even, rint)
#else
INLINE vreal square_root(vreal a) {
    return X86(sqrt)(a);
}

#if AVX512
#define X86_ROUND X86(roundscale)
#else
#define X86_ROUND X86(round)
#endif
#define ROUNDING(name, direction) \
    INLINE vreal name(vreal a) { \
        return X86_ROUND(a, (direction) | _MM_FROUND_NO_EXC); \
    }
ROUNDING(round_down, _MM_FROUND_TO_NEG_INF)
ROUNDING(round_up, _MM_FROUND_TO_POS_INF)
ROUNDING(round_even, _MM_FROUND_TO_NEAREST_INT)
#endif

// What the other files of this folder define.
sn_cpu_work OF_LEVEL(sn_chain), OF_LEVEL(sn_copy), OF_LEVEL(sn_gather), OF_LEVEL(sn_index), OF_LEVEL(sn_random),
    OF_LEVEL(sn_bound), OF_LEVEL(sn_multiply);
sn_cpu_work OF_LEVEL(sn_dots), OF_LEVEL(sn_bags), OF_LEVEL(sn_pool), OF_LEVEL(sn_search);
const sn_cpu_fold *OF_LEVEL(sn_find_fold)(sn_op_id op, sn_dtype elements, int size);
sn_cpu_sparse_rows OF_LEVEL(sn_sparse_rows);
extern const sn_cpu_loops OF_LEVEL(sn_library)[SN_OP_USER];
sn_cpu_work OF_LEVEL(sn_fill), OF_LEVEL(sn_byte_chain);
extern sn_cpu_loop *const OF_LEVEL(sn_byte_library)[SN_OP_USER];

#endif
