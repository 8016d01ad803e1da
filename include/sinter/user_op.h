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
#else
#define SN_USER_CODE_ __attribute__((optimize("O3", "fp-contract=off", "no-trapping-math")))
#define SN_USER_EXACT_
#endif

// A block is computed whole before it is stored, so the compiler needs no check for the result being an operand.
#define SN_USER_BLOCK_ 32
#define SN_USER_LOOP_(loop, attributes, element, Type, arity) \
    attributes SN_USER_CODE_ static void loop(Type *out, const Type *x, const Type *y, const Type *z, size_t count) { \
        (void)y, (void)z; \
        size_t i = 0; \
        for (; i + SN_USER_BLOCK_ <= count; i += SN_USER_BLOCK_) { \
            Type block[SN_USER_BLOCK_]; \
            for (size_t j = 0; j < SN_USER_BLOCK_; j++) \
                block[j] = element(SN_OPERANDS_##arity##_(x[i + j], y[i + j], z[i + j])); \
            for (size_t j = 0; j < SN_USER_BLOCK_; j++) out[i + j] = block[j]; \
        } \
        for (; i < count; i++) out[i] = element(SN_OPERANDS_##arity##_(x[i], y[i], z[i])); \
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
        typedef Type T; \
        SN_OPERANDS_##arity##_((void)x, (void)y, (void)z); \
        return (T)(__VA_ARGS__); \
    } \
    SN_USER_LEVELS_(loop, Type, arity)

#endif
