// Reductions. sn_sum(x) takes every axis, sn_sum(x, 0, -1) those listed, and SN_KEEPDIMS among the axes keeps each
// reduced one with size 1. They may stand anywhere in an expression.
#ifndef SINTER_REDUCE_H
#define SINTER_REDUCE_H

#include <sinter/expr.h>

#define SN_KEEPDIMS (INT64_MIN + 1)

typedef enum sn_reduction {
    SN_SUM,
    SN_PROD,
    SN_MAX,
    SN_MIN,
    SN_ANY,
    SN_ALL,
    SN_MEAN,
    SN_VAR, // the mean squared deviation, as NumPy's with ddof=0
    SN_STD,
    SN_ARGMAX, // the first extreme or NaN; over several axes, its row-major position among them
    SN_ARGMIN,
    SN_LOGSUMEXP,
    SN_SOFTMAX, // these two keep the operand's shape
    SN_LOG_SOFTMAX,
} sn_reduction;

// A trailing SN_END after the axes is ignored.
SN_API sn_expr sn_expr_reduce(sn_reduction kind, sn_expr x, sn_ints axes, const char *site);
SN_API sn_expr sn_expr_trace(sn_expr x, const char *site);

#define SN_REDUCE_(kind, x, ...) sn_expr_reduce(kind, sn_lazy(x), SN_INTS(__VA_ARGS__), SN_HERE)
#define sn_sum(...) SN_REDUCE_(SN_SUM, __VA_ARGS__, SN_END)
#define sn_prod(...) SN_REDUCE_(SN_PROD, __VA_ARGS__, SN_END)
#define sn_max(...) SN_REDUCE_(SN_MAX, __VA_ARGS__, SN_END)
#define sn_min(...) SN_REDUCE_(SN_MIN, __VA_ARGS__, SN_END)
#define sn_any(...) SN_REDUCE_(SN_ANY, __VA_ARGS__, SN_END)
#define sn_all(...) SN_REDUCE_(SN_ALL, __VA_ARGS__, SN_END)
#define sn_mean(...) SN_REDUCE_(SN_MEAN, __VA_ARGS__, SN_END)
#define sn_var(...) SN_REDUCE_(SN_VAR, __VA_ARGS__, SN_END)
#define sn_std(...) SN_REDUCE_(SN_STD, __VA_ARGS__, SN_END)
#define sn_argmax(...) SN_REDUCE_(SN_ARGMAX, __VA_ARGS__, SN_END)
#define sn_argmin(...) SN_REDUCE_(SN_ARGMIN, __VA_ARGS__, SN_END)
#define sn_logsumexp(...) SN_REDUCE_(SN_LOGSUMEXP, __VA_ARGS__, SN_END)
#define sn_softmax(...) SN_REDUCE_(SN_SOFTMAX, __VA_ARGS__, SN_END)
#define sn_log_softmax(...) SN_REDUCE_(SN_LOG_SOFTMAX, __VA_ARGS__, SN_END)
#define sn_trace(x) sn_expr_trace(sn_lazy(x), SN_HERE)

#endif
