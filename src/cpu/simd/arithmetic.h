// What each computing code of a chain does to one vector, as tables of X(code, result).
//
// A result is written in terms of the running value and the operands: a, x and y as floats, i and j for a and x as
// integers, and u and v for those as integers that wrap. It may be a vector of any of these types.
#ifndef SN_CPU_SIMD_ARITHMETIC_H
#define SN_CPU_SIMD_ARITHMETIC_H

#include "cpu/simd/convert.h"

INLINE vint is_unusual_root(vreal a) {
    const vnat lowest = (vnat)splat(0x1p-95F);
    return ((vnat)a - lowest >= (vnat)splat(INFINITY) - lowest) & splat_int(-(AVX512 && NARROW));
}

INLINE vreal usual_root(vreal a) {
#if AVX512 && NARROW
    // Refining an estimate leaves the divider free. It gives the instruction's own result for every usual float.
    const vreal estimate = _mm512_rsqrt14_ps(a), half = (vreal)((vnat)estimate - 0x800000), rough = a * estimate;
    const vreal error = fused(-rough, half, splat(0.5F)), root = fused(rough, error, rough);
    return fused(fused(-root, root, a), fused(half, error, half), root);
#else
    return square_root(a);
#endif
}

#if NARROW
#include "cpu/simd/activations.h"

#define GUARDED_CODES_OF_WIDTH(X) \
    X(LOG, log_of_parts(split_usual(a)), is_unusual_log(a), log_of_parts(split_logarithm(a)))

#define UNARY_CODES_OF_WIDTH(X) \
    X(ROUND_F16, from_f16(to_f16(a))) \
    X(ROUND_BF16, nearest_bf16(a) & 0xffff0000) \
    X(EXP, vexp(a)) \
    X(TANH, vtanh(a)) \
    X(ERF, verf(a)) \
    X(SIGMOID, vsigmoid(a)) \
    X(SOFTPLUS, vsoftplus(a)) \
    X(GELU, vgelu(a)) \
    X(GELU_TANH, vgelu_tanh(a))

#define LOADS_OF_WIDTH(X) \
    X(LOAD_F16, 2, from_f16(load_vhalves(at, count))) \
    X(LOAD_BF16, 2, from_bf16(load_vhalves(at, count)))

// X(code, bytes of an element, statement)
#define CONVERTING_STORES(X) X(STORE_F16, 2, store_vhalves(at, to_f16(a), count))
#else
#define GUARDED_CODES_OF_WIDTH(X)
#define UNARY_CODES_OF_WIDTH(X) \
    /* Thirteen significant bits are two more than f16 has, and fit an f32 wherever bf16 does not give 0. */ \
    X(SHORTEN, round_to_odd(i, FRACTION_BITS + 1 - 13))

#define LOADS_OF_WIDTH(X) \
    X(LOAD_F32, 4, widen_floats(load_vfloats(at, count))) \
    X(LOAD_I32, 4, load_words((const int32_t *)at, count))

#define CONVERTING_STORES(X) \
    X(STORE_F32, 4, store_vfloats(at, __builtin_convertvector(a, vfloats), count)) \
    X(STORE_I32, 4, store_vwords(at, __builtin_convertvector((vint)a, vwords), count)) \
    X(STORE_F64_AS_I32, 4, store_vwords(at, to_words(a), count)) \
    X(STORE_I64_AS_F32, 4, store_vfloats(at, __builtin_convertvector((vint)a, vfloats), count))
#endif

// X(code, bytes of an element, result), from `count` elements at `at`.
#define CONVERTING_LOADS(X) \
    X(LOAD_U8, 1, widen_bytes(load_vbytes(at, count))) \
    X(LOAD_BOOL, 1, (widen_bytes(load_vbytes(at, count)) != 0) & 1) \
    LOADS_OF_WIDTH(X)

// X(code, result for usual values, which values are not usual, result for any). The two results have the same bits.
#define GUARDED_CODES(X) \
    X(TO_INTEGER, to_usual_integer(a), is_unusual_integer(a), to_integer(a)) \
    X(SQRT, usual_root(a), is_unusual_root(a), square_root(a)) \
    X(RSQRT, 1 / usual_root(a), is_unusual_root(a), 1 / square_root(a)) \
    GUARDED_CODES_OF_WIDTH(X)

#define UNARY_CODES(X) \
    X(TO_FLOAT, to_float(i)) \
    X(TO_ODD_FLOAT, to_odd_float(i)) \
    X(TO_U8, to_byte(a)) \
    X(NEG, -a) \
    X(ABS, magnitude(a)) \
    X(SIGN, pick(magnitude(a) > 0, with_sign(splat(1), a), magnitude(a))) \
    X(SQUARE, a *a) \
    X(RELU, i & ~(a <= 0)) \
    X(FLOOR, round_down(a)) \
    X(CEIL, round_up(a)) \
    X(ROUND, round_even(a)) \
    X(INEG, -u) \
    X(IABS, pick_int(i < 0, (vint)-u, i)) \
    X(ISIGN, minimum_int(maximum_int(i, splat_int(-1)), splat_int(1))) \
    X(IRELU, i &(i > 0)) \
    X(INOT, ~i) \
    X(WRAP_U8, i & 0xff) \
    UNARY_CODES_OF_WIDTH(X)

#define BINARY_CODES(X) \
    X(ADD, a + x) \
    X(SUB, a - x) \
    X(RSUB, x - a) \
    X(MUL, a *x) \
    X(RDIV, x / a) \
    X(MAX, maximum(a, x)) \
    X(RMAX, maximum(x, a)) \
    X(MIN, minimum(a, x)) \
    X(RMIN, minimum(x, a)) \
    X(LT, (a < x) & 1) \
    X(LE, (a <= x) & 1) \
    X(GT, (a > x) & 1) \
    X(GE, (a >= x) & 1) \
    X(EQ, (a == x) & 1) \
    X(NE, (a != x) & 1) \
    X(SQUARE_FMA, fused(a, a, x)) \
    X(SQUARE_FMS, fused(a, a, -x)) \
    X(SQUARE_FNMA, fused(-a, a, x)) \
    X(IADD, u + v) \
    X(ISUB, u - v) \
    X(IRSUB, v - u) \
    X(IMUL, u *v) \
    X(IMAX, maximum_int(i, j)) \
    X(IMIN, minimum_int(i, j)) \
    X(ILT, (i < j) & 1) \
    X(ILE, (i <= j) & 1) \
    X(IGT, (i > j) & 1) \
    X(IGE, (i >= j) & 1) \
    X(IEQ, (i == j) & 1) \
    X(INE, (i != j) & 1) \
    X(IAND, i &j) \
    X(IOR, i | j) \
    X(IXOR, i ^ j)

#define TERNARY_CODES(X) \
    X(FMA, fused(a, x, y)) \
    X(FMS, fused(a, x, -y)) \
    X(FNMA, fused(-a, x, y)) \
    X(WHERE, pick(i != 0, x, y))

#define ACCUMULATING_CODES(X) \
    X(RFMA, fused(x, y, a)) \
    X(RFMS, fused(x, y, -a)) \
    X(RFNMA, fused(-x, y, a))

// X(I for integers, the reduction, its identity)
#define REDUCTIONS(X) \
    X(, ADD, splat(-0.0F)) \
    X(, MUL, splat(1)) \
    X(, MAX, splat(-INFINITY)) \
    X(, MIN, splat(INFINITY)) \
    X(I, ADD, splat_int(0)) \
    X(I, MUL, splat_int(1)) \
    X(I, MAX, splat_int(INTEGER_MIN)) \
    X(I, MIN, splat_int(INTEGER_MAX))

#define NONE ((vreal){0}) // for an operand that a code lacks

// Each row becomes a function apply_CODE(a, x, y).
#define DEFINE_APPLY(code, result) \
    INLINE vreal apply_##code(vreal a, __attribute__((unused)) vreal x, __attribute__((unused)) vreal y) { \
        __attribute__((unused)) vint i = (vint)a, j = (vint)x; \
        __attribute__((unused)) vnat u = (vnat)a, v = (vnat)x; \
        return (vreal)(result); \
    }
UNARY_CODES(DEFINE_APPLY)
BINARY_CODES(DEFINE_APPLY)
TERNARY_CODES(DEFINE_APPLY)
ACCUMULATING_CODES(DEFINE_APPLY)

// A guarded row becomes three.
#define DEFINE_GUARDED(code, usual, is_unusual, otherwise) \
    DEFINE_APPLY(USUAL_##code, usual) DEFINE_APPLY(IS_UNUSUAL_##code, is_unusual) DEFINE_APPLY(code, otherwise)
GUARDED_CODES(DEFINE_GUARDED)

typedef vreal operation(vreal a, vreal x, vreal y); // one of those functions

// Combines up to a block's vectors in pairs, then those results in pairs, and so on.
INLINE vreal combine_tree(const vreal *leaves, int count, operation *combine) {
    vreal tree[2 * SN_CPU_BLOCK_VECTORS - 1];
    UNROLLED for (int k = 0; k < count; k++) tree[k] = leaves[k];
    UNROLLED for (int64_t k = 0; k < count - 1; k++) tree[count + k] = combine(tree[2 * k], tree[2 * k + 1], NONE);
    return tree[2 * count - 2];
}

#endif
