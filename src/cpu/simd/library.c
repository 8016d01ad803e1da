// Loops over the functions that a chain lacks. The elementary ones come from glibc: libmvec on x86, and libm at the
// portable level.
#include "cpu/simd/vector.h"

#if PORTABLE
#define UNARY(name) \
    INLINE vreal vector_##name(vreal x) { \
        for (int i = 0; i < LANES; i++) x[i] = LIBM(name)(x[i]); \
        return x; \
    }
#define BINARY(name) \
    INLINE vreal vector_##name(vreal x, vreal y) { \
        for (int i = 0; i < LANES; i++) x[i] = LIBM(name)(x[i], y[i]); \
        return x; \
    }
#else
// The x86-64 vector function ABI spells out the instruction set, the lanes and the operands.
#if AVX512 && NARROW
#define SYMBOL(operands, name) __asm__("_ZGVeN16" operands "_" #name "f")
#elif AVX512
#define SYMBOL(operands, name) __asm__("_ZGVeN8" operands "_" #name)
#elif NARROW
#define SYMBOL(operands, name) __asm__("_ZGVdN8" operands "_" #name "f")
#else
#define SYMBOL(operands, name) __asm__("_ZGVdN4" operands "_" #name)
#endif
#define UNARY(name) vreal vector_##name(vreal x) SYMBOL("v", name);
#define BINARY(name) vreal vector_##name(vreal x, vreal y) SYMBOL("vv", name);
#endif

UNARY(expm1)
UNARY(log1p)
UNARY(log2)
UNARY(sin)
UNARY(cos)
UNARY(tan)
UNARY(atan)
UNARY(sinh)
UNARY(cosh)
BINARY(pow)
BINARY(atan2)

#if NARROW
// The quotient of two i32 is never so near a whole number that f64 would round it to one. Dividing by 0 or -1 is a
// multiplication, which wraps.
INLINE vnat floor_divide(vint a, vint b) {
    typedef VECTOR_OF(double) vdouble;
    const vint is_special = (b == 0) | (b == -1), divisor = pick_int(is_special, splat_int(1), b);
    const vint truncated =
        __builtin_convertvector(__builtin_convertvector(a, vdouble) / __builtin_convertvector(divisor, vdouble), vint);
    const vint floored = truncated + ((truncated * divisor != a) & ((a ^ b) < 0));
    return (vnat)pick_int(is_special, (vint)((vnat)a * (vnat)b), floored);
}

// These two take integers.
#define FUNCTIONS_OF_WIDTH(X) \
    X(FLOORDIV, (vreal)floor_divide((vint)x, (vint)y)) \
    X(MOD, (vreal)(((vnat)x - floor_divide((vint)x, (vint)y) * (vnat)y) & (vnat)((vint)y != 0)))
#else
UNARY(exp)
UNARY(log)
UNARY(tanh)
UNARY(erf)
UNARY(erfc)

INLINE vreal sigmoid(vreal x) {
    vreal e = vector_exp(-magnitude(x));
    return pick(x < 0, e, splat(1)) / (e + 1);
}

// The GELUs are 0 long before this, and minus infinity times 0 would be NaN.
INLINE vreal finite_below(vreal x) {
    return larger(splat(-100), x);
}

#define FUNCTIONS_OF_WIDTH(X) \
    X(EXP, vector_exp(x)) \
    X(LOG, vector_log(x)) \
    X(TANH, vector_tanh(x)) \
    X(ERF, vector_erf(x)) \
    X(SIGMOID, sigmoid(x)) \
    X(SOFTPLUS, larger(splat(0), x) + vector_log1p(vector_exp(-magnitude(x)))) \
    X(GELU, 0.5 * finite_below(x) * vector_erfc(-M_SQRT1_2 * x)) \
    X(GELU_TANH, finite_below(x) * sigmoid(M_2_SQRTPI * M_SQRT2 * x * (1 + 0.044715 * x * x)))
#endif

#define FUNCTIONS(X) \
    X(EXPM1, vector_expm1(x)) \
    X(LOG1P, vector_log1p(x)) \
    X(LOG2, vector_log2(x)) \
    X(SIN, vector_sin(x)) \
    X(COS, vector_cos(x)) \
    X(TAN, vector_tan(x)) \
    X(ARCTAN, vector_atan(x)) \
    X(SINH, vector_sinh(x)) \
    X(COSH, vector_cosh(x)) \
    X(POW, vector_pow(x, y)) \
    X(ARCTAN2, vector_atan2(x, y)) \
    FUNCTIONS_OF_WIDTH(X)

// Ones fill the last vector, because zeros would send some functions down their slow path.
INLINE vreal load_last(const real *from, int count) {
    return pick(lane_numbers() < count, load_up_to(from, count), splat(1));
}

INLINE void apply(vreal (*function)(vreal, vreal), real *out, const real *x, const real *y, size_t count) {
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) store(out + done, function(load(x + done), load(y + done)));
    int rest = (int)(count - done);
    if (rest) store_up_to(out + done, function(load_last(x + done, rest), load_last(y + done, rest)), rest);
}

#define DEFINE_LOOP(ID, result) \
    static vreal function_##ID(vreal x, __attribute__((unused)) vreal y) { \
        return result; \
    } \
    static void loop_##ID(void *out, const void *x, const void *y, __attribute__((unused)) const void *z, \
                          size_t count) { \
        apply(function_##ID, out, x, y, count); \
    }
FUNCTIONS(DEFINE_LOOP)

#define LIST_LOOP(ID, result) [SN_OP_##ID] = loop_##ID,
sn_cpu_loop *const OF_LEVEL(sn_library)[SN_OP_USER] = {FUNCTIONS(LIST_LOOP)};
