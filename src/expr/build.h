// Node builders that the library's own functions use beside the public ones, and ways to look at a handle.
#ifndef SN_EXPR_BUILD_H
#define SN_EXPR_BUILD_H

#include <sinter/index.h>

// An expression that carries the current error.
sn_expr sn_expr_failed(sn_status status);

static inline bool sn_expr_is_number(sn_expr e) {
    return e.tag_ >= SN_TAG_BOOL_ && e.tag_ <= SN_TAG_REAL_;
}

// Takes sn_as off *e, and returns the name, which lasts as long as the expression; or NULL if it has none.
const char *sn_expr_unname(sn_expr *e);

// Whether e is a plain tensor. If so, and `tensor` is not NULL, writes its descriptor, as a view.
bool sn_expr_is_tensor(sn_expr e, sn_tensor *tensor);

// The number of elements along some axes of x (SN_END alone for all), as an integer number.
sn_expr sn_expr_count(sn_expr x, sn_ints axes, const char *site);

// The sums of x over every axis that is not listed.
sn_expr sn_expr_sum_others(sn_expr x, sn_ints axes, const char *site);

// The number 0. Unlike a caller's number it is part of the plan, so work on it can be left out.
sn_expr sn_expr_zero(const char *site);

// x broadcast as it would be in an op with `like`, of which only the shape is used.
sn_expr sn_expr_stretch(sn_expr x, sn_expr like, const char *site);

// sn_expr_pad with the lowest value of x's dtype: -inf for floats.
sn_expr sn_expr_pad_lowest(sn_expr x, int axis, int64_t before, int64_t after, const char *site);

// sn_expr_pad along every axis that x turns out to have.
sn_expr sn_expr_pad_all(sn_expr x, int64_t before, int64_t after, sn_expr fill, const char *site);

// The adjoint of sn_windows, but for the sum. `axis` of x counts windows of `size` elements at multiples of `step`, and
// x's last axis runs inside each (or has size 1, for one value a window). In the result `axis` has the length of
// `like_axis` of `like`, and the last axis lists what each window that covers that position holds for it, with zeros
// where there are fewer than ceil(size / step).
sn_expr sn_expr_unwindow(sn_expr x, int axis, int64_t size, int64_t step, sn_expr like, int like_axis,
                         const char *site);

// x, after a check that `axis` of x and `other_axis` of `other` have one size. `what`, a string that lasts, starts the
// message otherwise.
sn_expr sn_expr_same_size(sn_expr x, int axis, sn_expr other, int other_axis, const char *what, const char *site);

// x, after a check that it has from `least` to `most` axes. `what` is as above.
sn_expr sn_expr_ranked(sn_expr x, int least, int most, const char *what, const char *site);

#endif
