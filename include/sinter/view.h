// Views cost nothing and can be destinations. Each gives a tensor for a tensor and an expression for anything else.
// Negative axes count from the last.
#ifndef SINTER_VIEW_H
#define SINTER_VIEW_H

#include <sinter/expr.h>

// Each kind, with the arguments that it takes. A trailing SN_END after a list is ignored.
typedef enum sn_view_kind {
    SN_VIEW_SLICE,     // axis, start, stop, step
    SN_VIEW_SELECT,    // axis, index
    SN_VIEW_CROP,      // axis, start, length
    SN_VIEW_EXPAND,    // axis
    SN_VIEW_TRANSPOSE, // a list of axes, or none to reverse them
    SN_VIEW_SWAPAXES,  // axis, axis
    SN_VIEW_FLIP,      // a list of axes, or none for all
    SN_VIEW_BROADCAST, // a list of sizes
    SN_VIEW_DIAGONAL,  // offset, axis, axis
    SN_VIEW_WINDOWS,   // axis, size, step
    SN_VIEW_RESHAPE,   // a list of sizes
    SN_VIEW_MERGE,     // first axis, last axis
} sn_view_kind;

SN_API sn_tensor sn_tensor_view(const sn_tensor *x, sn_view_kind kind, sn_ints arguments, const char *site);
SN_API sn_expr sn_expr_view(sn_expr x, sn_view_kind kind, sn_ints arguments, const char *site);

// The macros already hold a copy of the descriptor, and change that.
SN_API void sn_tensor_become_view_(sn_tensor *x, sn_view_kind kind, sn_ints arguments, const char *site);
static inline sn_tensor sn_viewed_(sn_tensor *x, sn_view_kind kind, sn_ints arguments, const char *site) {
    sn_tensor_become_view_(x, kind, arguments, site);
    return *x;
}

#ifdef __cplusplus
inline sn_tensor sn_view_(const sn_tensor &x, sn_view_kind kind, sn_ints arguments, const char *site) {
    return sn_tensor_view(&x, kind, arguments, site);
}
template <class T> inline sn_expr sn_view_(const T &x, sn_view_kind kind, sn_ints arguments, const char *site) {
    return sn_expr_view(sn_lazy(x), kind, arguments, site);
}
#define SN_VIEW_(kind, x, ...) sn_view_(x, kind, SN_INTS(__VA_ARGS__), SN_HERE)
#else
// clang-format off
#define SN_VIEW_OF_(kind, x, local, arguments) \
    __extension__({ \
        __auto_type local = (x); \
        _Generic(local, sn_tensor: sn_viewed_, default: sn_expr_view)( \
            _Generic(local, sn_tensor: &local, default: SN_CONVERT_(local)), kind, arguments, SN_HERE); \
    })
// clang-format on
#define SN_VIEW_(kind, x, ...) SN_VIEW_OF_(kind, x, SN_LOCAL_, SN_INTS(__VA_ARGS__))
#endif

// Python's x[start:stop:step] along one axis. SN_END leaves either end open.
#define sn_slice(x, axis, start, stop, step) SN_VIEW_(SN_VIEW_SLICE, x, axis, start, stop, step)
// x[index] along one axis, which goes away.
#define sn_select(x, axis, index) SN_VIEW_(SN_VIEW_SELECT, x, axis, index)
// `length` elements from `start`, or from the middle if start is SN_END. Unlike a slice, they must all exist.
#define sn_narrow(x, axis, start, length) SN_VIEW_(SN_VIEW_CROP, x, axis, start, length)
// A new axis of size 1, at this position in the result.
#define sn_expand_dims(x, axis) SN_VIEW_(SN_VIEW_EXPAND, x, axis)
// sn_transpose(x) reverses the axes; sn_transpose(x, 2, 0, 1) orders them.
#define sn_transpose(...) SN_VIEW_(SN_VIEW_TRANSPOSE, __VA_ARGS__, SN_END)
#define sn_swapaxes(x, a, b) SN_VIEW_(SN_VIEW_SWAPAXES, x, a, b)
// sn_flip(x, axis...) reverses those axes, or all.
#define sn_flip(...) SN_VIEW_(SN_VIEW_FLIP, __VA_ARGS__, SN_END)
// sn_broadcast(x, size...) is NumPy's broadcast_to.
#define sn_broadcast(...) SN_VIEW_(SN_VIEW_BROADCAST, __VA_ARGS__, SN_END)
// The main diagonal of the first two axes, as the last axis.
#define sn_diagonal(x) SN_VIEW_(SN_VIEW_DIAGONAL, x, 0, 0, 1)
// Every window of `size` elements that starts at a multiple of `step`. The axis counts them, and a new last axis runs
// inside each.
#define sn_windows(x, axis, size, step) SN_VIEW_(SN_VIEW_WINDOWS, x, axis, size, step)
// sn_reshape(x, size...) keeps row-major order; one size may be -1. Where a tensor's strides cannot express the result,
// that is an error: reshape sn_lazy(x) instead, which any strides allow.
#define sn_reshape(...) SN_VIEW_(SN_VIEW_RESHAPE, __VA_ARGS__, SN_END)
// A reshape that joins the axes from first to last into one.
#define sn_merge_axes(x, first, last) SN_VIEW_(SN_VIEW_MERGE, x, first, last)
#define sn_flatten(x) sn_reshape(x, -1)

#endif
