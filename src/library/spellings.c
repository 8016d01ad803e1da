#include "library/spellings.h"

#include <sinter/image.h>
#include <sinter/packed.h>
#include <sinter/rows.h>

// The arguments of `call`, by slot.
#define OPERAND(slot) sn_call_operand(call, slot)
#define INTEGER(slot) sn_call_integer(call, slot)
#define AXIS(slot) sn_call_axis(call, slot, -1)
#define KIND ((sn_reduction)call->variant)

static sn_expr pad_image(const sn_function_call *call) {
    return sn_expr_pad_image(OPERAND(0), INTEGER(1), INTEGER(2), call->site);
}

static sn_expr crop(const sn_function_call *call) {
    int64_t top = sn_call_integer_or(call, 3, SN_END), left = sn_call_integer_or(call, 4, SN_END);
    return sn_expr_crop(OPERAND(0), INTEGER(1), INTEGER(2), top, left, call->site);
}

static sn_expr mirror(const sn_function_call *call) {
    return sn_expr_mirror(OPERAND(0), call->site);
}

static sn_expr pool(const sn_function_call *call) {
    if (!sn_call_has(call, 4) && !sn_call_has(call, 5))
        return sn_expr_pool(KIND, OPERAND(0), INTEGER(1), INTEGER(2), INTEGER(3), call->site);
    return sn_expr_pool_to(KIND, OPERAND(0), INTEGER(1), INTEGER(2), INTEGER(3), INTEGER(4), INTEGER(5), call->site);
}

static sn_expr unpool(const sn_function_call *call) {
    return sn_expr_unpool(KIND, OPERAND(0), OPERAND(1), OPERAND(2), INTEGER(3), INTEGER(4), INTEGER(5), call->site);
}

static sn_expr pool_channels(const sn_function_call *call) {
    return sn_expr_pool_channels(KIND, OPERAND(0), INTEGER(1), call->site);
}

static sn_expr patch2col(const sn_function_call *call) {
    return sn_expr_patch2col(OPERAND(0), INTEGER(1), INTEGER(2), INTEGER(3), call->site);
}

static sn_expr col2patch(const sn_function_call *call) {
    sn_integers shape = sn_call_integers(call, 4);
    return sn_expr_col2patch(OPERAND(0), INTEGER(1), INTEGER(2), INTEGER(3), SN_INTS_OF(shape), call->site);
}

static sn_expr broadcast_axis(const sn_function_call *call) {
    sn_integers shape = sn_call_integers(call, 2);
    return sn_expr_broadcast_axis(OPERAND(0), AXIS(1), SN_INTS_OF(shape), call->site);
}

static sn_expr repmat(const sn_function_call *call) {
    return sn_expr_repmat(OPERAND(0), INTEGER(1), call->site);
}

static sn_expr sum_except(const sn_function_call *call) {
    return sn_expr_sum_except(OPERAND(0), AXIS(1), call->site);
}

static sn_expr row_dot(const sn_function_call *call) {
    return sn_expr_row_dot(OPERAND(0), OPERAND(1), call->site);
}

static sn_expr row_dot_at(const sn_function_call *call) {
    return sn_expr_row_dot_at(OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3), call->site);
}

static sn_expr cosine(const sn_function_call *call) {
    return sn_expr_cosine(OPERAND(0), OPERAND(1), OPERAND(2), call->site);
}

static sn_expr cosine_at(const sn_function_call *call) {
    return sn_expr_cosine_at(OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3), OPERAND(4), call->site);
}

static sn_expr cosine_grad(const sn_function_call *call) {
    return sn_expr_cosine_grad(OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3), call->site);
}

static sn_expr tanh_grad(const sn_function_call *call) {
    return sn_expr_tanh_grad(OPERAND(0), OPERAND(1), call->site);
}

static sn_expr softmax_grad(const sn_function_call *call) {
    return sn_expr_softmax_grad(OPERAND(0), OPERAND(1), AXIS(2), call->site);
}

static sn_expr axpby(const sn_function_call *call) {
    return sn_expr_axpby(OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3), call->site);
}

static sn_expr accumulate(const sn_function_call *call) {
    return sn_expr_accumulate(OPERAND(0), OPERAND(1), OPERAND(2), call->site);
}

static sn_expr uniform_between(const sn_function_call *call) {
    sn_expr like = sn_call_like_or_destination(call, 4);
    return sn_expr_uniform_between(like, OPERAND(0), OPERAND(1), OPERAND(2), OPERAND(3), call->site);
}

// The stored values belong to one tensor, so the tree cannot serve for another in its place.
static sn_tensor stored_matrix(const sn_function_call *call) {
    sn_tensor matrix = {0};
    if (!sn_builder_tensor(OPERAND(0), &matrix))
        sn_builder_fail(call->builder, call->arguments[0], SN_ERR_ARGUMENT, "only a tensor has stored values");
    sn_builder_fix(call->builder, call->arguments[0]);
    return matrix;
}

static sn_expr values(const sn_function_call *call) {
    return sn_lazy(sn_tensor_values(stored_matrix(call), call->site));
}

static sn_expr packed_diagonal(const sn_function_call *call) {
    return sn_expr_packed_diagonal(stored_matrix(call), call->site);
}

#define POOL "x, ky, kx, stride, height=None, width=None"
#define UNPOOL "x, pooled, gradient, ky, kx, stride"

const sn_function sn_library_spellings[] = {
    {"pad_image", "x, py, px", .build = pad_image},
    {"crop", "x, height, width, top=None, left=None", crop, .is_view = true},
    {"mirror", "x", mirror, .is_view = true},
    {"max_pool", POOL, pool, .variant = SN_MAX},
    {"sum_pool", POOL, pool, .variant = SN_SUM},
    {"mean_pool", POOL, pool, .variant = SN_MEAN},
    {"max_unpool", UNPOOL, unpool, .variant = SN_MAX},
    {"sum_unpool", UNPOOL, unpool, .variant = SN_SUM},
    {"mean_unpool", UNPOOL, unpool, .variant = SN_MEAN},
    {"max_pool_channels", "x, size", pool_channels, .variant = SN_MAX},
    {"sum_pool_channels", "x, size", pool_channels, .variant = SN_SUM},
    {"mean_pool_channels", "x, size", pool_channels, .variant = SN_MEAN},
    {"patch2col", "x, ky, kx, stride", .build = patch2col},
    {"col2patch", "matrix, ky, kx, stride, *shape", .build = col2patch},
    {"broadcast_axis", "v, axis, *shape", .build = broadcast_axis},
    {"repmat", "v, rows", .build = repmat},
    {"sum_except", "x, axis", .build = sum_except},
    {"sum_rows", "x", .build = sum_except},
    {"row_dot", "a, b", .build = row_dot},
    {"row_dot_at", "a, i, b, j", .build = row_dot_at},
    {"cosine", "q, d, eps", .build = cosine},
    {"cosine_at", "q, i, d, j, eps", .build = cosine_at},
    {"cosine_grad", "q, d, g, eps", .build = cosine_grad},
    {"tanh_grad", "y, dy", .build = tanh_grad},
    {"softmax_grad", "y, dy, axis", .build = softmax_grad},
    {"axpby", "a, x, b, y", .build = axpby},
    {"accumulate", "keep, old, term", .build = accumulate},
    {"uniform_between", "low, high, seed, offset, like|size=None", .build = uniform_between},
    {"values", "x", values, .is_view = true},
    {"packed_diagonal", "p", packed_diagonal, .is_view = true},
    {0},
};
