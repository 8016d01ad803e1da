// The user's own elementwise ops. Each macro stands at file scope, and defines an op from a C expression:
//
//     SN_UNARY_OP(leaky_relu, x > 0 ? x : (T)0.01 * x);
//     sn_assign(out, sn_map(leaky_relu, sn_add(in, bias)));
//
// The operands are x, y and z, of the type T: float or double. The expression is compiled here into loops for the CPU,
// and its text, with macros expanded, goes into the generated CUDA. So it may use constants that are macros and the
// functions of <math.h>, but no variable or function of the program's own.
#ifndef SINTER_USER_OP_H
#define SINTER_USER_OP_H

#include <stdint.h> // which tells whether the C library is glibc

#include <sinter/op.h>

#define SN_UNARY_OP(name, ...) SN_USER_OP_(name, 1, __VA_ARGS__)
#define SN_BINARY_OP(name, ...) SN_USER_OP_(name, 2, __VA_ARGS__)
#define SN_TERNARY_OP(name, ...) SN_USER_OP_(name, 3, __VA_ARGS__)

// Nothing is known of the body, so the planner takes it to cost what an elementary function does.
#define SN_USER_COST_ 20

// The arguments have passed through one macro, so the body's text has its own macros expanded.
#define SN_USER_OP_(name, arity, ...) \
    SN_USER_LOOPS_(sn_user_##name##_f32, float, arity, __VA_ARGS__) \
    SN_USER_LOOPS_(sn_user_##name##_f64, double, arity, __VA_ARGS__) \
    __attribute__((unused)) static const sn_op name[1] = {{SN_OP_USER, #name, arity, SN_RULE_FLOAT, SN_USER_COST_, \
                                                           #__VA_ARGS__, sn_user_##name##_f32, sn_user_##name##_f64}}

#define SN_OPERANDS_1_(x, y, z) x
#define SN_OPERANDS_2_(x, y, z) x, y
#define SN_OPERANDS_3_(x, y, z) x, y, z

// Contraction is off, as it is on the GPU, so that a result does not depend on the instruction set or on its place in
// the loop. GCC turns a ?: into vector code only if arithmetic is known not to trap.
#ifdef __clang__
#define SN_USER_CODE_
#define SN_USER_EXACT_ _Pragma("clang fp contract(off)")
#define SN_USER_DIRECT_ 0
#define SN_USER_INDEPENDENT_
#else
#define SN_USER_CODE_ __attribute__((optimize("O3", "fp-contract=off", "no-trapping-math", "no-math-errno")))
#define SN_USER_EXACT_
#define SN_USER_DIRECT_ 1
#define SN_USER_INDEPENDENT_ _Pragma("GCC ivdep")
#endif

// GCC makes vector code of a call that sets no errno, if it has an instruction for it or knows of a vector form, which
// glibc's libmvec has. Saying so of `exp` would change the rest of the program too. So it is said of __builtin_exp, and
// a local pointer named `exp` leads there.
#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__ && !defined __cplusplus
// clang-format off
#define SN_USER_VECTOR_MATH_(X) \
    X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1) X(pow, 2) X(cbrt, 1) X(hypot, 2) \
    X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(atan2, 2) X(erf, 1) X(erfc, 1) \
    X(sinh, 1) X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1)
// clang-format on
#define SN_USER_DECLARE_(name, arity) \
    __attribute__((simd("notinbranch"), const)) double __builtin_##name(SN_OPERANDS_##arity##_(double, double, )); \
    __attribute__((simd("notinbranch"), const)) float __builtin_##name##f(SN_OPERANDS_##arity##_(float, float, ));
SN_USER_VECTOR_MATH_(SN_USER_DECLARE_)
__attribute__((const)) double __builtin_sqrt(double);
__attribute__((const)) float __builtin_sqrtf(float);

// GCC would call these, because the instructions treat NaN otherwise.
#define SN_USER_EXTREME_(name, comparison) \
    SN_USER_CODE_ static inline double sn_user_##name(double x, double y) { \
        return (x comparison y) | __builtin_isnan(y) ? x : y; \
    } \
    SN_USER_CODE_ static inline float sn_user_##name##f(float x, float y) { \
        return (x comparison y) | __builtin_isnan(y) ? x : y; \
    }
SN_USER_EXTREME_(fmax, >)
SN_USER_EXTREME_(fmin, <)

#define SN_USER_POINTERS_(prefix, name) \
    __attribute__((unused)) __typeof__(prefix##name) *const name = prefix##name; \
    __attribute__((unused)) __typeof__(prefix##name##f) *const name##f = prefix##name##f;
#define SN_USER_BUILT_IN_(name, arity) SN_USER_POINTERS_(__builtin_, name)
#define SN_USER_MATH_ \
    SN_USER_VECTOR_MATH_(SN_USER_BUILT_IN_) \
    SN_USER_BUILT_IN_(sqrt, 1) SN_USER_POINTERS_(sn_user_, fmax) SN_USER_POINTERS_(sn_user_, fmin)
#else
#define SN_USER_MATH_
#endif

// The compiler must need no check for the result being an operand. GCC is told so, and Clang computes a block whole
// before storing it. The last block is filled up, because a function's vector form may round otherwise.
#define SN_USER_BLOCK_ 32
#define SN_USER_LOOP_(loop, attributes, element, Type, arity) \
    attributes SN_USER_CODE_ static void loop(Type *out, const Type *x, const Type *y, const Type *z, size_t count) { \
        Type block[SN_USER_BLOCK_], filled[3][SN_USER_BLOCK_]; \
        for (size_t i = 0; i < count; i += SN_USER_BLOCK_) { \
            const Type *in[3] = {x + i, y + i, z + i}; \
            const size_t left = count - i; \
            for (size_t k = 0; left < SN_USER_BLOCK_ && k < (arity); k++) { \
                for (size_t j = 0; j < SN_USER_BLOCK_; j++) filled[k][j] = in[k][0]; \
                __builtin_memcpy(filled[k], in[k], left * sizeof(Type)); \
                in[k] = filled[k]; \
            } \
            Type *to = SN_USER_DIRECT_ && left >= SN_USER_BLOCK_ ? out + i : block; \
            SN_USER_INDEPENDENT_ for (size_t j = 0; j < SN_USER_BLOCK_; j++) to[j] = \
                element(SN_OPERANDS_##arity##_(in[0][j], in[1][j], in[2][j])); \
            if (left < SN_USER_BLOCK_) \
                __builtin_memcpy(out + i, block, left * sizeof(Type)); \
            else if (!SN_USER_DIRECT_) \
                for (size_t j = 0; j < SN_USER_BLOCK_; j++) out[i + j] = block[j]; \
        } \
    }

// The program need not be compiled for the processor that runs it, so there is a loop for each instruction set.
#ifdef __x86_64__
#define SN_USER_LEVELS_(loop, Type, arity) \
    SN_USER_LOOP_(loop##_avx512, __attribute__((target("avx512f"))), loop##_element, Type, arity) \
    SN_USER_LOOP_(loop##_avx2, __attribute__((target("avx2"))), loop##_element, Type, arity) \
    SN_USER_LOOP_(loop##_portable, , loop##_element, Type, arity) \
    static void loop(Type *out, const Type *x, const Type *y, const Type *z, size_t count) { \
        if (__builtin_cpu_supports("avx512f")) \
            loop##_avx512(out, x, y, z, count); \
        else if (__builtin_cpu_supports("avx2")) \
            loop##_avx2(out, x, y, z, count); \
        else \
            loop##_portable(out, x, y, z, count); \
    }
#else
#define SN_USER_LEVELS_(loop, Type, arity) SN_USER_LOOP_(loop, , loop##_element, Type, arity)
#endif

#define SN_USER_LOOPS_(loop, Type, arity, ...) \
    SN_USER_CODE_ __attribute__((always_inline)) static inline Type loop##_element( \
        SN_OPERANDS_##arity##_(Type x, Type y, Type z)) { \
        SN_USER_EXACT_ \
        SN_USER_MATH_ \
        typedef Type T; \
        SN_OPERANDS_##arity##_((void)x, (void)y, (void)z); \
        return (T)(__VA_ARGS__); \
    } \
    SN_USER_LEVELS_(loop, Type, arity)

#endif
