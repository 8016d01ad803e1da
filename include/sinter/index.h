// Expressions that move, pick or make up elements by their position. None of them copies anything.
#ifndef SINTER_INDEX_H
#define SINTER_INDEX_H

#include <sinter/each.h>
#include <sinter/view.h>

SN_API sn_expr sn_expr_pad(sn_expr x, int axis, int64_t before, int64_t after, sn_expr fill, const char *site);
SN_API sn_expr sn_expr_concatenate(int axis, const sn_expr *parts, size_t count, const char *site);
SN_API sn_expr sn_expr_gather(sn_expr x, const int *axes, const sn_expr *indices, int count, bool in_front,
                              const char *site);
SN_API sn_expr sn_expr_index(sn_expr like, sn_ints axes, const char *site);
SN_API sn_expr sn_expr_arange(int64_t start, int64_t stop, int64_t step, const char *site);
SN_API sn_expr sn_expr_uniform(sn_expr like, sn_expr seed, sn_expr offset, const char *site);
SN_API sn_expr sn_expr_normal(sn_expr like, sn_expr seed, sn_expr offset, const char *site);
SN_API sn_expr sn_expr_pick(sn_expr x, const sn_expr *indices, size_t count, const char *site);

// x with `before` and `after` more elements along an axis, each the single value `fill` converted to x's dtype.
#define sn_pad(x, axis, before, after, fill) sn_expr_pad(sn_lazy(x), axis, before, after, sn_lazy(fill), SN_HERE)
#define sn_concatenate(axis, ...) sn_expr_concatenate(axis, SN_EXPRS(__VA_ARGS__), SN_HERE)

// Gathers, and as destinations scatters. Indices are integers that broadcast together; a negative one wraps once, and
// one out of range is an error. sn_gather(x, i, j) is NumPy's x[i, j], and sn_take indexes any one axis.
// sn_expr_gather puts the indices' shape where the first of `axes` was, or with in_front before all other axes.
#define sn_gather(x, ...) sn_expr_pick(sn_lazy(x), SN_EXPRS(__VA_ARGS__), SN_HERE)
SN_API sn_expr sn_expr_take(sn_expr x, sn_expr index, int axis, const char *site);
#define sn_take(x, index, axis) sn_expr_take(sn_lazy(x), sn_lazy(index), axis, SN_HERE)

// A shape with no memory, for the `like` operands below. Only their shape is used.
#define sn_shaped(...) sn_broadcast(0, __VA_ARGS__)

// sn_index(like, axis...) is each element's i64 position along an axis, or its row-major position among several or all.
#define SN_INDEX_(like, ...) sn_expr_index(sn_lazy(like), SN_INTS(__VA_ARGS__), SN_HERE)
#define sn_index(...) SN_INDEX_(__VA_ARGS__, SN_END)
#define sn_arange(start, stop, step) sn_expr_arange(start, stop, step, SN_HERE)

// Random numbers, uniform on [0, 1) or standard normal. The element at row-major position i is number offset + i of the
// Philox4x32-10 stream that the integer `seed` names, so advance the offset by the element count to draw afresh. They
// take the float type that they meet, and rounding a uniform one to f16 or bf16 can give 1. Normal numbers 2p and 2p +
// 1 are the two results of one Box-Muller transform.
#define sn_uniform(like, seed, offset) sn_expr_uniform(sn_lazy(like), sn_lazy(seed), sn_lazy(offset), SN_HERE)
#define sn_normal(like, seed, offset) sn_expr_normal(sn_lazy(like), sn_lazy(seed), sn_lazy(offset), SN_HERE)

#endif
