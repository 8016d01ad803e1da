// Loops over the functions that a chain lacks.
//
// Most have a usual form without branches, and another for the few operands that it cannot take. glibc supplies what is
// rare: libmvec on x86, and at the portable level, which may have no FMA, libm for all but the activations.
#include "cpu/simd/activations.h"
#include "cpu/simd/circular.h"
#include "cpu/simd/division.h"
#include "cpu/simd/power.h"

#if PORTABLE
#define GLIBC_UNARY(name) \
    INLINE vreal glibc_##name(vreal x) { \
        for (int i = 0; i < LANES; i++) x[i] = LIBM(name)(x[i]); \
        return x; \
    }
#else
// The x86-64 vector function ABI spells out the instruction set, the lanes and the operands.
#if AVX512 && NARROW
#define SYMBOL(name) "_ZGVeN16v_" #name "f"
#elif AVX512
#define SYMBOL(name) "_ZGVeN8v_" #name
#elif NARROW
#define SYMBOL(name) "_ZGVdN8v_" #name "f"
#else
#define SYMBOL(name) "_ZGVdN4v_" #name
#endif
#define GLIBC_UNARY(name) vreal glibc_##name(vreal x) __asm__(SYMBOL(name));
#endif

// A function takes x and y as floats, or as the bits of integers. `mend` is given the usual form's result.
typedef vreal usual_form(vreal x, vreal y);
typedef vint exception_test(vreal x, vreal y);
typedef vreal mender(vreal x, vreal y, vreal result);

// Ones fill the last vector, because zeros would be exceptions to some functions.
INLINE vreal load_last(const real *from, int64_t count) {
    return pick(lane_numbers() < (integer)sn_least(count, LANES), load_up_to(from, count), splat(1));
}

// Several vectors at a time keep the processor busy while each waits for its last step. Measured on Zen 4.
enum { TOGETHER = PORTABLE ? 1 : 4, GROUP = TOGETHER * LANES };

INLINE void apply(usual_form *usual, exception_test *is_exception, mender *mend, real *out, const real *x,
                  const real *y, int64_t count) {
    int64_t done = 0;
    for (; done + GROUP <= count; done += GROUP) {
        vreal results[TOGETHER];
        vint exceptions = {0};
        UNROLLED for (int64_t k = 0, at = done; k < TOGETHER; k++, at += LANES) {
            results[k] = usual(load(x + at), load(y + at));
            exceptions |= is_exception(load(x + at), load(y + at));
        }
        if (__builtin_expect(any(exceptions), 0)) {
            UNROLLED for (int64_t k = 0, at = done; k < TOGETHER; k++, at += LANES) results[k] =
                mend(load(x + at), load(y + at), results[k]);
        }
        UNROLLED for (int64_t k = 0; k < TOGETHER; k++) store(out + done + k * LANES, results[k]);
    }
    for (; done < count; done += LANES) {
        const vreal a = load_last(x + done, count - done), b = load_last(y + done, count - done), result = usual(a, b);
        store_up_to(out + done, any(is_exception(a, b)) ? mend(a, b, result) : result, count - done);
    }
}

#define UNUSED __attribute__((unused))
#define LOOP_PARAMETERS void *out, const void *x, const void *y, UNUSED const void *z, size_t count
#define NEVER splat_int(0)

// Defines a loop from expressions in x and y. Where `exception` holds, the result is `otherwise`.
#define LOOP_WITH_EXCEPTIONS(name, usual, exception, otherwise) \
    INLINE vreal usual_##name(vreal x, UNUSED vreal y) { \
        return (vreal)(usual); \
    } \
    INLINE vint is_exception_to_##name(UNUSED vreal x, UNUSED vreal y) { \
        return exception; \
    } \
    static __attribute__((noinline)) vreal mend_##name(vreal x, vreal y, vreal result) { \
        const vint exceptions = is_exception_to_##name(x, y); \
        return any(exceptions) ? pick(exceptions, otherwise, result) : result; \
    } \
    static void loop_##name(LOOP_PARAMETERS) { \
        apply(usual_##name, is_exception_to_##name, mend_##name, out, x, y, (int64_t)count); \
    }
#define LOOP(name, usual) LOOP_WITH_EXCEPTIONS(name, usual, NEVER, result)

#define BY_LANES(name, function) \
    static vreal name(vreal x, vreal y) { \
        for (int i = 0; i < LANES; i++) x[i] = function(x[i], y[i]); \
        return x; \
    }
BY_LANES(floordiv_by_lanes, scalar_floordiv)
BY_LANES(mod_by_lanes, scalar_mod)

#if PORTABLE
BY_LANES(pow_by_lanes, LIBM(pow))
BY_LANES(atan2_by_lanes, LIBM(atan2))
LOOP(pow, pow_by_lanes(x, y))
LOOP(atan2, atan2_by_lanes(x, y))
LOOP(floordiv, floordiv_by_lanes(x, y))
LOOP(mod, mod_by_lanes(x, y))
#define UNARY_LOOP(name, ...) GLIBC_UNARY(name) LOOP(name, glibc_##name(x))
#else
LOOP_WITH_EXCEPTIONS(pow, usual_power(x, y), is_unusual_power(x, y), any_power(x, y))
LOOP(atan2, vatan2(x, y))
LOOP_WITH_EXCEPTIONS(floordiv, vfloordiv(x, y), is_unusual_division(x, y), floordiv_by_lanes(x, y))
LOOP_WITH_EXCEPTIONS(mod, vmod(x, y), is_unusual_division(x, y), mod_by_lanes(x, y))
#define UNARY_LOOP(name, ...) GLIBC_UNARY(name) LOOP_WITH_EXCEPTIONS(name, __VA_ARGS__)
#endif

UNARY_LOOP(expm1, vexpm1(x), NEVER, result)
UNARY_LOOP(sinh, vsinh(x), NEVER, result)
UNARY_LOOP(cosh, vcosh(x), NEVER, result)
UNARY_LOOP(log2, log2_of_parts(split_usual(x)), is_unusual_log(x), log2_of_parts(split_logarithm(x)))
UNARY_LOOP(log1p, log1p_of_parts(split_usual(x + 1), x), is_unusual_log(x + 1),
           log1p_of_parts(split_logarithm(x + 1), x))
UNARY_LOOP(sin, vsin(x), magnitude(x) >= LARGEST_ANGLE, glibc_sin(x))
UNARY_LOOP(cos, vcos(x), magnitude(x) >= LARGEST_ANGLE, glibc_cos(x))
UNARY_LOOP(tan, vtan(x), magnitude(x) >= LARGEST_ANGLE, glibc_tan(x))
UNARY_LOOP(atan, vatan(x), NEVER, result)

#if !NARROW
// The GELUs are 0 long before this, and minus infinity times 0 would be NaN.
INLINE vreal finite_below(vreal x) {
    return larger(splat(-100), x);
}

GLIBC_UNARY(erfc)
UNARY_LOOP(exp, vexp(x), NEVER, result)
UNARY_LOOP(log, log_of_parts(split_usual(x)), is_unusual_log(x), log_of_parts(split_logarithm(x)))
UNARY_LOOP(tanh, vtanh(x), NEVER, result)
UNARY_LOOP(erf, glibc_erf(x), NEVER, result)
LOOP(sigmoid, vsigmoid(x))
LOOP(softplus, vsoftplus(x))
LOOP(gelu, 0.5 * finite_below(x) * glibc_erfc(-M_SQRT1_2 * x))
LOOP(gelu_tanh, finite_below(x) * vsigmoid(fused(x * x, splat(0.044715), splat(1)) * (M_2_SQRTPI * M_SQRT2 * x)))
#endif

LOOP(floordiv_int, floordiv_int((vint)x, (vint)y))
LOOP(mod_int, remainder_int((vint)x, (vint)y, floordiv_int((vint)x, (vint)y)))
LOOP(pow_int, pow_int((vint)x, (vint)y))

// Loops whose y is one number.

// For a number that has no shortcut.
static void apply_to_number(sn_cpu_loop *loop, real *out, const real *x, const void *y, size_t count) {
    enum { PIECE = 16 * LANES };
    real repeated[PIECE];
    for (int i = 0; i < PIECE; i += LANES) store(repeated + i, load_number(y));
    for (size_t done = 0; done < count; done += PIECE)
        loop(out + done, x + done, repeated, NULL, count - done < PIECE ? count - done : PIECE);
}

INLINE void divide_by_number(bool gives_remainder, real *out, const real *x, const integer *y, int64_t count) {
    const integer divisor = *y;
    if (divisor < 2) {
        apply_to_number(gives_remainder ? loop_mod_int : loop_floordiv_int, out, x, y, count);
        return;
    }
    const reciprocal r = reciprocal_of(divisor);
    for (int64_t done = 0; done < count; done += LANES) {
        const vint a = (vint)load_up_to(x + done, count - done), quotient = floordiv_by_reciprocal(a, r);
        const vint result = gives_remainder ? remainder_int(a, splat_int(divisor), quotient) : quotient;
        store_up_to(out + done, (vreal)result, count - done);
    }
}

static void loop_floordiv_int_by_number(LOOP_PARAMETERS) {
    divide_by_number(false, out, x, y, (int64_t)count);
}

static void loop_mod_int_by_number(LOOP_PARAMETERS) {
    divide_by_number(true, out, x, y, (int64_t)count);
}

#if !PORTABLE
// Takes `count` elements, which make `vectors` vectors.
INLINE void raise_to_whole(real *out, const real *x, real exponent, int vectors, int64_t count) {
    vreal bases[TOGETHER];
    twofold powers[TOGETHER];
    UNROLLED for (int64_t k = 0; k < vectors; k++) bases[k] = load_up_to(x + k * LANES, count);
    whole_pow(powers, bases, vectors, (unsigned)LIBM(fabs)(exponent));
    UNROLLED for (int64_t k = 0; k < vectors; k++) {
        const vint exceptions = is_unusual_whole_pow(bases[k], powers[k].high);
        vreal result = with_sign(powers[k].high + powers[k].low, powers[k].high);
        if (exponent < 0) result = 1 / result;
        if (__builtin_expect(any(exceptions), 0))
            result = pick(exceptions, any_power(bases[k], splat(exponent)), result);
        store_up_to(out + k * LANES, result, count);
    }
}
#endif

static void loop_pow_by_number(LOOP_PARAMETERS) {
#if !PORTABLE
    const real exponent = *(const real *)y, size = LIBM(fabs)(exponent);
    if (size >= 1 && size <= LARGEST_WHOLE_EXPONENT && size == LIBM(rint)(size)) {
        size_t done = 0;
        for (; done + GROUP <= count; done += GROUP)
            raise_to_whole((real *)out + done, (const real *)x + done, exponent, TOGETHER, GROUP);
        for (; done < count; done += LANES)
            raise_to_whole((real *)out + done, (const real *)x + done, exponent, 1, (int64_t)(count - done));
        return;
    }
#endif
    apply_to_number(loop_pow, out, x, y, count);
}

const sn_cpu_loops OF_LEVEL(sn_library)[SN_OP_USER] = {
    [SN_OP_FLOORDIV] = {.floats = {loop_floordiv}, .integers = {loop_floordiv_int, loop_floordiv_int_by_number}},
    [SN_OP_MOD] = {.floats = {loop_mod}, .integers = {loop_mod_int, loop_mod_int_by_number}},
    [SN_OP_POW] = {.floats = {loop_pow, loop_pow_by_number}, .integers = {loop_pow_int}},
    [SN_OP_EXPM1].floats = {loop_expm1},
    [SN_OP_LOG1P].floats = {loop_log1p},
    [SN_OP_LOG2].floats = {loop_log2},
    [SN_OP_SIN].floats = {loop_sin},
    [SN_OP_COS].floats = {loop_cos},
    [SN_OP_TAN].floats = {loop_tan},
    [SN_OP_ARCTAN].floats = {loop_atan},
    [SN_OP_ARCTAN2].floats = {loop_atan2},
    [SN_OP_SINH].floats = {loop_sinh},
    [SN_OP_COSH].floats = {loop_cosh},
#if !NARROW
    [SN_OP_EXP].floats = {loop_exp},
    [SN_OP_LOG].floats = {loop_log},
    [SN_OP_TANH].floats = {loop_tanh},
    [SN_OP_ERF].floats = {loop_erf},
    [SN_OP_SIGMOID].floats = {loop_sigmoid},
    [SN_OP_SOFTPLUS].floats = {loop_softplus},
    [SN_OP_GELU].floats = {loop_gelu},
    [SN_OP_GELU_TANH].floats = {loop_gelu_tanh},
#endif
};
