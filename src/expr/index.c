// Nodes that move, pick or make up elements by their position.
#include "base/error.h"
#include "expr/node.h"

// A node whose parameters are a list of axes or sizes.
static sn_expr build_with_list(sn_node_kind kind, uint32_t code, sn_expr x, sn_ints list, const char *site) {
    if (list.count < 0 || (list.count && !list.at))
        return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "a list of axes or sizes is NULL or of negative length"));
    if (list.count > SN_MAX_RANK)
        return sn_expr_failed(
            sn_fail(SN_ERR_LIMIT, site, "%d axes are given, and the limit is %d", list.count, SN_MAX_RANK));
    return sn_node_build(sn_head(kind, 1, list.count, code), &x, list.at, site);
}

sn_expr sn_node_over_axes(sn_node_kind kind, uint32_t code, sn_expr x, sn_ints axes, const char *site) {
    return build_with_list(kind, code, x, sn_ints_trimmed(axes), site);
}

sn_expr sn_expr_view(sn_expr x, sn_view_kind kind, sn_ints arguments, const char *site) {
    bool is_list =
        kind == SN_VIEW_TRANSPOSE || kind == SN_VIEW_FLIP || kind == SN_VIEW_BROADCAST || kind == SN_VIEW_RESHAPE;
    return build_with_list(SN_N_VIEW, kind, x, is_list ? sn_ints_trimmed(arguments) : arguments, site);
}

sn_expr sn_expr_pad(sn_expr x, int axis, int64_t before, int64_t after, sn_expr fill, const char *site) {
    return sn_node_build(sn_head(SN_N_PAD, 2, 3, 0), (sn_expr[]){x, fill}, (int64_t[]){axis, before, after}, site);
}

sn_expr sn_expr_pad_lowest(sn_expr x, int axis, int64_t before, int64_t after, const char *site) {
    return sn_node_build(sn_head(SN_N_PAD, 1, 3, 0), &x, (int64_t[]){axis, before, after}, site);
}

sn_expr sn_expr_pad_all(sn_expr x, int64_t before, int64_t after, sn_expr fill, const char *site) {
    return sn_node_build(sn_head(SN_N_PAD, 2, 3, true), (sn_expr[]){x, fill}, (int64_t[]){0, before, after}, site);
}

// A balanced tree of pairs, so that the planner can split a long list anywhere.
static sn_expr join(int64_t axis, const sn_expr *parts, size_t count, bool of_longer_list, const char *site) {
    if (count == 1) return of_longer_list ? *parts : sn_node_build(sn_head(SN_N_CONCAT, 1, 1, 0), parts, &axis, site);
    size_t half = count / 2;
    sn_thread_pool.holds++;
    sn_expr halves[] = {join(axis, parts, half, true, site), join(axis, parts + half, count - half, true, site)};
    sn_thread_pool.holds--;
    return sn_node_build(sn_head(SN_N_CONCAT, 2, 1, of_longer_list), halves, &axis, site);
}

sn_expr sn_expr_concatenate(int axis, const sn_expr *parts, size_t count, const char *site) {
    if (!parts || count == 0)
        return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "concatenate: there is nothing to join"));
    return join(axis, parts, count, false, site);
}

sn_expr sn_expr_unwindow(sn_expr x, int axis, int64_t size, int64_t step, sn_expr like, int like_axis,
                         const char *site) {
    return sn_node_build(sn_head(SN_N_UNWINDOW, 2, 4, 0), (sn_expr[]){x, like},
                         (int64_t[]){axis, size, step, like_axis}, site);
}

sn_expr sn_expr_zero(const char *site) {
    return sn_node_build(sn_head(SN_N_ZERO, 1, 0, 0), (sn_expr[]){SN_INTEGER_(0)}, NULL, site);
}

sn_expr sn_expr_stretch(sn_expr x, sn_expr like, const char *site) {
    return sn_node_build(sn_head(SN_N_STRETCH, 2, 0, 0), (sn_expr[]){x, like}, NULL, site);
}

sn_expr sn_expr_same_size(sn_expr x, int axis, sn_expr other, int other_axis, const char *what, const char *site) {
    return sn_node_build(sn_head(SN_N_SAME_SIZE, 2, 3, 0), (sn_expr[]){x, other},
                         (int64_t[]){axis, other_axis, (int64_t)(uintptr_t)what}, site);
}

sn_expr sn_expr_ranked(sn_expr x, int least, int most, const char *what, const char *site) {
    return sn_node_build(sn_head(SN_N_RANK, 1, 3, 0), &x, (int64_t[]){least, most, (int64_t)(uintptr_t)what}, site);
}

sn_expr sn_expr_gather(sn_expr x, const int *axes, const sn_expr *indices, int count, bool in_front, const char *site) {
    if (!axes || !indices || count < 1 || count > SN_MAX_RANK)
        return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "gather: it takes 1 to %d indices", SN_MAX_RANK));
    sn_expr operands[SN_MAX_OPERANDS] = {x};
    int64_t params[SN_MAX_PARAMS];
    for (int i = 0; i < count; i++) {
        operands[1 + i] = indices[i];
        params[i] = axes[i];
    }
    return sn_node_build(sn_head(SN_N_GATHER, 1 + count, count, in_front), operands, params, site);
}

sn_expr sn_expr_pick(sn_expr x, const sn_expr *indices, size_t count, const char *site) {
    static const int leading[SN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    return sn_expr_gather(x, leading, indices, count > SN_MAX_RANK ? 0 : (int)count, true, site);
}

sn_expr sn_expr_take(sn_expr x, sn_expr index, int axis, const char *site) {
    return sn_expr_gather(x, &axis, &index, 1, false, site);
}

sn_expr sn_expr_index(sn_expr like, sn_ints axes, const char *site) {
    return sn_node_over_axes(SN_N_INDEX, 0, like, axes, site);
}

sn_expr sn_expr_arange(int64_t start, int64_t stop, int64_t step, const char *site) {
    if (step == 0) return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "arange: the step is 0"));
    uint64_t distance = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    uint64_t count = (step > 0 ? stop > start : stop < start) ? (distance - 1) / stride + 1 : 0;
    if (count > INT64_MAX) return sn_expr_failed(sn_fail(SN_ERR_LIMIT, site, "arange: it has too many elements"));

    sn_expr e = sn_expr_view(SN_INTEGER_(0), SN_VIEW_BROADCAST, SN_INTS((int64_t)count), site);
    e = sn_expr_index(e, SN_INTS(0), site);
    if (step != 1) e = sn_expr_binary(e, SN_INTEGER_(step), sn_op_mul, site);
    return start ? sn_expr_binary(e, SN_INTEGER_(start), sn_op_add, site) : e;
}

sn_expr sn_expr_uniform(sn_expr like, sn_expr seed, sn_expr offset, const char *site) {
    return sn_node_build(sn_head(SN_N_RANDOM, 3, 0, false), (sn_expr[]){like, seed, offset}, NULL, site);
}

sn_expr sn_expr_normal(sn_expr like, sn_expr seed, sn_expr offset, const char *site) {
    return sn_node_build(sn_head(SN_N_RANDOM, 3, 0, true), (sn_expr[]){like, seed, offset}, NULL, site);
}
