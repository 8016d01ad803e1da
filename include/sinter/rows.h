// Operations on vectors and on the rows of matrices, and their gradients. A row runs along the last axis.
//
// Each is a short expression over the primitives, so it fuses with what surrounds it.
#ifndef SINTER_ROWS_H
#define SINTER_ROWS_H

#include <sinter/run.h>

// sn_broadcast_axis(v, axis, size...) has that shape, and each element is v[its index along the axis].
#define sn_broadcast_axis(v, axis, ...) sn_expr_broadcast_axis(sn_lazy(v), axis, SN_INTS(__VA_ARGS__), SN_HERE)
// A matrix whose every row is the vector v.
#define sn_repmat(v, rows) sn_expr_repmat(sn_lazy(v), rows, SN_HERE)

// The sums over every axis but one, as a vector; and all the rows added up.
#define sn_sum_except(x, axis) sn_expr_sum_except(sn_lazy(x), axis, SN_HERE)
#define sn_sum_rows(x) sn_sum_except(x, -1)

// The inner product of each row of a with the matching row of b; and of the rows a[i[k]] and b[j[k]] for each k.
// Integers are multiplied and summed as i64.
#define sn_row_dot(a, b) sn_expr_row_dot(sn_lazy(a), sn_lazy(b), SN_HERE)
#define sn_row_dot_at(a, i, b, j) sn_expr_row_dot_at(sn_lazy(a), sn_lazy(i), sn_lazy(b), sn_lazy(j), SN_HERE)

// <q, d> / (|q| |d| + eps) for matching rows, or for the pairs q[i[k]] and d[j[k]]. A zero row gives 0 if eps > 0.
#define sn_cosine(q, d, eps) sn_expr_cosine(sn_lazy(q), sn_lazy(d), sn_lazy(eps), SN_HERE)
#define sn_cosine_at(q, i, d, j, eps) \
    sn_expr_cosine_at(sn_lazy(q), sn_lazy(i), sn_lazy(d), sn_lazy(j), sn_lazy(eps), SN_HERE)

// The gradient for q, exact for any eps, from the gradient g for each cosine. Exchange q and d to get d's.
#define sn_cosine_grad(q, d, g, eps) sn_expr_cosine_grad(sn_lazy(q), sn_lazy(d), sn_lazy(g), sn_lazy(eps), SN_HERE)

// The same for sn_cosine_at, as a statement for sn_run: it adds each pair's gradient to row i[k] of dq.
#define sn_set_add_cosine_grad(dq, q, i, d, j, g, eps) \
    sn_stmt_cosine_grad(sn_lazy(dq), sn_lazy(q), sn_lazy(i), sn_lazy(d), sn_lazy(j), sn_lazy(g), sn_lazy(eps), SN_HERE)

// The gradients for x from y = tanh(x) or y = softmax(x, axis), and the gradient dy for y.
#define sn_tanh_grad(y, dy) sn_expr_tanh_grad(sn_lazy(y), sn_lazy(dy), SN_HERE)
#define sn_softmax_grad(y, dy, axis) sn_expr_softmax_grad(sn_lazy(y), sn_lazy(dy), axis, SN_HERE)

// a*x + b*y.
#define sn_axpby(a, x, b, y) sn_expr_axpby(sn_lazy(a), sn_lazy(x), sn_lazy(b), sn_lazy(y), SN_HERE)

// keep*old + term, to assign to `old`. Unlike a plain product, a `keep` of 0 also clears its NaNs and infinities.
#define sn_accumulate(keep, old, term) sn_expr_accumulate(sn_lazy(keep), sn_lazy(old), sn_lazy(term), SN_HERE)

// sn_uniform, moved to the range from `low` to `high`.
#define sn_uniform_between(like, low, high, seed, offset) \
    sn_expr_uniform_between(sn_lazy(like), sn_lazy(low), sn_lazy(high), sn_lazy(seed), sn_lazy(offset), SN_HERE)

// The plain functions behind the macros.
SN_API sn_expr sn_expr_broadcast_axis(sn_expr v, int axis, sn_ints shape, const char *site);
SN_API sn_expr sn_expr_repmat(sn_expr v, int64_t rows, const char *site);
SN_API sn_expr sn_expr_sum_except(sn_expr x, int axis, const char *site);
SN_API sn_expr sn_expr_row_dot(sn_expr a, sn_expr b, const char *site);
SN_API sn_expr sn_expr_row_dot_at(sn_expr a, sn_expr i, sn_expr b, sn_expr j, const char *site);
SN_API sn_expr sn_expr_cosine(sn_expr q, sn_expr d, sn_expr eps, const char *site);
SN_API sn_expr sn_expr_cosine_at(sn_expr q, sn_expr i, sn_expr d, sn_expr j, sn_expr eps, const char *site);
SN_API sn_expr sn_expr_cosine_grad(sn_expr q, sn_expr d, sn_expr g, sn_expr eps, const char *site);
SN_API sn_stmt sn_stmt_cosine_grad(sn_expr dq, sn_expr q, sn_expr i, sn_expr d, sn_expr j, sn_expr g, sn_expr eps,
                                   const char *site);
SN_API sn_expr sn_expr_tanh_grad(sn_expr y, sn_expr dy, const char *site);
SN_API sn_expr sn_expr_softmax_grad(sn_expr y, sn_expr dy, int axis, const char *site);
SN_API sn_expr sn_expr_axpby(sn_expr a, sn_expr x, sn_expr b, sn_expr y, const char *site);
SN_API sn_expr sn_expr_accumulate(sn_expr keep, sn_expr old, sn_expr term, const char *site);
SN_API sn_expr sn_expr_uniform_between(sn_expr like, sn_expr low, sn_expr high, sn_expr seed, sn_expr offset,
                                       const char *site);

#endif
