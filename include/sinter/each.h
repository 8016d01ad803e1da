// Applies a macro to each of up to 32 arguments, for the macros that take any number of operands.
#ifndef SINTER_EACH_H
#define SINTER_EACH_H

#include <sinter/expr.h>

#define SN_EACH_1_(f, x) f(x)
#define SN_EACH_2_(f, x, ...) f(x), SN_EACH_1_(f, __VA_ARGS__)
#define SN_EACH_3_(f, x, ...) f(x), SN_EACH_2_(f, __VA_ARGS__)
#define SN_EACH_4_(f, x, ...) f(x), SN_EACH_3_(f, __VA_ARGS__)
#define SN_EACH_5_(f, x, ...) f(x), SN_EACH_4_(f, __VA_ARGS__)
#define SN_EACH_6_(f, x, ...) f(x), SN_EACH_5_(f, __VA_ARGS__)
#define SN_EACH_7_(f, x, ...) f(x), SN_EACH_6_(f, __VA_ARGS__)
#define SN_EACH_8_(f, x, ...) f(x), SN_EACH_7_(f, __VA_ARGS__)
#define SN_EACH_9_(f, x, ...) f(x), SN_EACH_8_(f, __VA_ARGS__)
#define SN_EACH_10_(f, x, ...) f(x), SN_EACH_9_(f, __VA_ARGS__)
#define SN_EACH_11_(f, x, ...) f(x), SN_EACH_10_(f, __VA_ARGS__)
#define SN_EACH_12_(f, x, ...) f(x), SN_EACH_11_(f, __VA_ARGS__)
#define SN_EACH_13_(f, x, ...) f(x), SN_EACH_12_(f, __VA_ARGS__)
#define SN_EACH_14_(f, x, ...) f(x), SN_EACH_13_(f, __VA_ARGS__)
#define SN_EACH_15_(f, x, ...) f(x), SN_EACH_14_(f, __VA_ARGS__)
#define SN_EACH_16_(f, x, ...) f(x), SN_EACH_15_(f, __VA_ARGS__)
#define SN_EACH_17_(f, x, ...) f(x), SN_EACH_16_(f, __VA_ARGS__)
#define SN_EACH_18_(f, x, ...) f(x), SN_EACH_17_(f, __VA_ARGS__)
#define SN_EACH_19_(f, x, ...) f(x), SN_EACH_18_(f, __VA_ARGS__)
#define SN_EACH_20_(f, x, ...) f(x), SN_EACH_19_(f, __VA_ARGS__)
#define SN_EACH_21_(f, x, ...) f(x), SN_EACH_20_(f, __VA_ARGS__)
#define SN_EACH_22_(f, x, ...) f(x), SN_EACH_21_(f, __VA_ARGS__)
#define SN_EACH_23_(f, x, ...) f(x), SN_EACH_22_(f, __VA_ARGS__)
#define SN_EACH_24_(f, x, ...) f(x), SN_EACH_23_(f, __VA_ARGS__)
#define SN_EACH_25_(f, x, ...) f(x), SN_EACH_24_(f, __VA_ARGS__)
#define SN_EACH_26_(f, x, ...) f(x), SN_EACH_25_(f, __VA_ARGS__)
#define SN_EACH_27_(f, x, ...) f(x), SN_EACH_26_(f, __VA_ARGS__)
#define SN_EACH_28_(f, x, ...) f(x), SN_EACH_27_(f, __VA_ARGS__)
#define SN_EACH_29_(f, x, ...) f(x), SN_EACH_28_(f, __VA_ARGS__)
#define SN_EACH_30_(f, x, ...) f(x), SN_EACH_29_(f, __VA_ARGS__)
#define SN_EACH_31_(f, x, ...) f(x), SN_EACH_30_(f, __VA_ARGS__)
#define SN_EACH_32_(f, x, ...) f(x), SN_EACH_31_(f, __VA_ARGS__)

#define SN_33RD_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, a21, a22, \
                 a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, n, ...) \
    n
#define SN_COUNT_(...) \
    SN_33RD_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, \
             9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define SN_EACH_N2_(n, f, ...) SN_EACH_##n##_(f, __VA_ARGS__)
#define SN_EACH_N_(n, f, ...) SN_EACH_N2_(n, f, __VA_ARGS__)
#define SN_EACH_(f, ...) SN_EACH_N_(SN_COUNT_(__VA_ARGS__), f, __VA_ARGS__)

// An array that lasts until the end of the enclosing full expression.
#ifdef __cplusplus
#include <initializer_list>
#define SN_ARRAY_(type, ...) (std::initializer_list<type>{__VA_ARGS__}.begin())
#else
#define SN_ARRAY_(type, ...) ((const type[]){__VA_ARGS__})
#endif

// Two arguments: the operands as an array of expressions, and its length.
#define SN_EXPRS(...) SN_ARRAY_(sn_expr, SN_EACH_(sn_lazy, __VA_ARGS__)), SN_COUNT_(__VA_ARGS__)

#endif
