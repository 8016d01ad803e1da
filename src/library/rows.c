// Operations on vectors and rows, and their gradients, from the primitives.
#include <sinter/rows.h>

#include "library/compose.h"
#include "tensor/geometry.h"

sn_expr sn_expr_broadcast_axis(sn_expr v, int axis, sn_ints shape, const char *site) {
    sn_status status = sn_shape_check("broadcast_axis", shape.count, shape.at);
    if (status != SN_OK) return sn_expr_failed(sn_fail_at(status, site));
    if (axis < -shape.count || axis >= shape.count)
        return refuse(SN_ERR_SHAPE, "broadcast_axis: axis %d is out of range for the shape %s", axis,
                      sn_shape_phrase(shape.count, shape.at).text);
    if (axis < 0) axis += shape.count;

    v = sn_expr_same_size(v, -1, sn_shaped(shape.at[axis]), 0, "broadcast_axis: the vector and the axis", site);
    v = sn_reshape(v, shape.at[axis]);
    for (int later = axis + 1; later < shape.count; later++) v = sn_expand_dims(v, -1);
    return sn_expr_view(v, SN_VIEW_BROADCAST, shape, site);
}

sn_expr sn_expr_repmat(sn_expr v, int64_t rows, const char *site) {
    return sn_expr_stretch(sn_expand_dims(v, -2), sn_shaped(rows, 1), site);
}

sn_expr sn_expr_sum_except(sn_expr x, int axis, const char *site) {
    return sn_expr_sum_others(x, SN_INTS(axis), site);
}

sn_expr sn_expr_row_dot(sn_expr a, sn_expr b, const char *site) {
    a = sn_expr_same_size(a, -1, b, -1, "row_dot: the two rows", site);
    // A sum of one term leaves a float as it is, and makes an i64 of an integer whose products would wrap.
    sn_expr wide = sn_sum(sn_expand_dims(a, -1), -1);
    return sn_sum(sn_mul(wide, b), -1);
}

sn_expr sn_expr_row_dot_at(sn_expr a, sn_expr i, sn_expr b, sn_expr j, const char *site) {
    return sn_row_dot(sn_take(a, i, 0), sn_take(b, j, 0));
}

// What a cosine and its gradient share. Each has one value a pair of rows.
typedef struct cosine_terms {
    sn_expr q_norm, d_norm, denominator, cosine;
} cosine_terms;

static cosine_terms cosine_terms_of(sn_expr q, sn_expr d, sn_expr eps, const char *site) {
    cosine_terms t;
    q = sn_expr_same_size(q, -1, d, -1, "cosine: the two rows", site);
    // Multiplying by 1.0 makes floats of integers, whose products would wrap.
    q = sn_mul(q, 1.0);
    d = sn_mul(d, 1.0);
    t.q_norm = sn_sqrt(sn_sum(sn_mul(q, q), -1));
    t.d_norm = sn_sqrt(sn_sum(sn_mul(d, d), -1));
    t.denominator = sn_add(sn_mul(t.q_norm, t.d_norm), eps);
    t.cosine = sn_div(sn_sum(sn_mul(q, d), -1), t.denominator);
    return t;
}

sn_expr sn_expr_cosine(sn_expr q, sn_expr d, sn_expr eps, const char *site) {
    return cosine_terms_of(q, d, eps, site).cosine;
}

sn_expr sn_expr_cosine_at(sn_expr q, sn_expr i, sn_expr d, sn_expr j, sn_expr eps, const char *site) {
    return sn_cosine(sn_take(q, i, 0), sn_take(d, j, 0), eps);
}

// g * (d - cosine * |d| / |q| * q) / denominator. The second term goes to 0 with q, where it would compute as 0/0.
sn_expr sn_expr_cosine_grad(sn_expr q, sn_expr d, sn_expr g, sn_expr eps, const char *site) {
    cosine_terms t = cosine_terms_of(q, d, eps, site);
    sn_expr along_q = sn_where(sn_eq(t.q_norm, 0), 0, sn_div(sn_mul(t.cosine, t.d_norm), t.q_norm));
    sn_expr direction = sn_sub(d, sn_mul(sn_expand_dims(along_q, -1), q));
    return sn_mul(sn_expand_dims(sn_div(g, t.denominator), -1), direction);
}

sn_stmt sn_stmt_cosine_grad(sn_expr dq, sn_expr q, sn_expr i, sn_expr d, sn_expr j, sn_expr g, sn_expr eps,
                            const char *site) {
    return sn_set_add(sn_take(dq, i, 0), sn_cosine_grad(sn_take(q, i, 0), sn_take(d, j, 0), g, eps));
}

// The factors keep their digits near y = 1 and -1, where 1 - y*y cancels.
sn_expr sn_expr_tanh_grad(sn_expr y, sn_expr dy, const char *site) {
    return sn_mul(dy, sn_mul(sn_sub(1, y), sn_add(1, y)));
}

sn_expr sn_expr_softmax_grad(sn_expr y, sn_expr dy, int axis, const char *site) {
    return sn_mul(y, sn_sub(dy, sn_sum(sn_mul(y, dy), axis, SN_KEEPDIMS)));
}

sn_expr sn_expr_axpby(sn_expr a, sn_expr x, sn_expr b, sn_expr y, const char *site) {
    return sn_add(sn_mul(a, x), sn_mul(b, y));
}

sn_expr sn_expr_accumulate(sn_expr keep, sn_expr old, sn_expr term, const char *site) {
    sn_expr kept = sn_mul(keep, old);
    if (!sn_expr_is_number(keep)) return sn_add(sn_where(sn_eq(keep, 0), 0, kept), term);
    // A plain number is decided here, which leaves a sum that BLAS can take. The shift drops the sign of -0.0.
    bool zero = (keep.tag_ == SN_TAG_REAL_ ? keep.bits_ << 1 : keep.bits_) == 0;
    return zero ? term : sn_add(kept, term);
}

sn_expr sn_expr_uniform_between(sn_expr like, sn_expr low, sn_expr high, sn_expr seed, sn_expr offset,
                                const char *site) {
    // high - low may overflow. Working on halves cannot, and rounds the same.
    sn_expr half_low = sn_mul(low, 0.5), half_width = sn_sub(sn_mul(high, 0.5), half_low);
    return sn_mul(sn_add(half_low, sn_mul(half_width, sn_uniform(like, seed, offset))), 2);
}
