// Nodes for elementwise ops, conversions and products.
#include "base/error.h"
#include "expr/node.h"

// Bindings fill in their own ops.
static bool is_complete(const sn_op *op) {
    return op->rule == SN_RULE_FLOAT && op->name && op->body && op->loop_f32 && op->loop_f64;
}

static sn_expr apply(const sn_op *op, const sn_expr *operands, int count, const char *site) {
    if (!op) return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "the op is NULL"));
    if (op->id == SN_OP_USER && !is_complete(op))
        return sn_expr_failed(
            sn_fail(SN_ERR_ARGUMENT, site, "a user's op needs a name, a body, both loops and the rule SN_RULE_FLOAT"));
    if (op->arity != count)
        return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "%s: it takes %d operand%s, not %d", op->name, op->arity,
                                      op->arity == 1 ? "" : "s", count));
    int64_t address = (int64_t)(uintptr_t)op;
    return sn_node_build(sn_head(SN_N_MAP, count, op->id == SN_OP_USER, op->id), operands, &address, site);
}

// Lowers *oldest to e's, and says whether e needs none of sn_node_build's care.
static inline bool is_plain(sn_expr e, uint64_t *oldest) {
    if (e.tag_ < SN_TAG_NODE_) return e.tag_ != SN_TAG_ERROR_;
    if (!sn_node_is_live(e)) return false;
    if (sn_node_at(e)->oldest < *oldest) *oldest = sn_node_at(e)->oldest;
    return true;
}

// `apply` for what most trees are made of: a built-in op on young operands. y is ignored if count is 1.
static inline __attribute__((always_inline)) sn_expr apply_quickly(const sn_op *op, sn_expr x, sn_expr y, int count,
                                                                   const char *site) {
    uint64_t oldest = sn_thread_pool.clock + 1;
    if (op && op->arity == count && op->id != SN_OP_USER && is_plain(x, &oldest) &&
        (count == 1 || is_plain(y, &oldest)) && sn_thread_pool.clock + 1 - oldest < SN_YOUTH) {
        sn_node *node = sn_pool_take(sn_head(SN_N_MAP, count, 0, op->id), site);
        if (node) {
            node->oldest = oldest;
            node->operands[0] = x;
            if (count == 2) node->operands[1] = y;
            return sn_pool_handle(node);
        }
    }
    return apply(op, (sn_expr[]){x, y}, count, site);
}

sn_expr sn_expr_map(const sn_op *op, sn_expr x, const char *site) {
    return apply_quickly(op, x, x, 1, site);
}

sn_expr sn_expr_binary(sn_expr x, sn_expr y, const sn_op *op, const char *site) {
    return apply_quickly(op, x, y, 2, site);
}

sn_expr sn_expr_ternary(const sn_op *op, sn_expr x, sn_expr y, sn_expr z, const char *site) {
    return apply(op, (sn_expr[]){x, y, z}, 3, site);
}

sn_expr sn_expr_astype(sn_expr x, sn_dtype dtype, const char *site) {
    if ((unsigned)dtype >= SN_DTYPE_COUNT)
        return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "astype: %d is not a dtype", (int)dtype));
    return sn_node_build(sn_head(SN_N_CAST, 1, 0, dtype), &x, NULL, site);
}

sn_expr sn_expr_dot(sn_expr x, sn_expr y, const char *site) {
    return sn_node_build(sn_head(SN_N_DOT, 2, 0, 0), (sn_expr[]){x, y}, NULL, site);
}

static sn_expr as_vector(sn_expr x, int new_axis, const char *site) {
    sn_expr flat = sn_expr_view(x, SN_VIEW_RESHAPE, SN_INTS(-1), site);
    return sn_expr_view(flat, SN_VIEW_EXPAND, SN_INTS(new_axis), site);
}

sn_expr sn_expr_outer(sn_expr x, sn_expr y, const char *site) {
    return sn_expr_dot(as_vector(x, 1, site), as_vector(y, 0, site), site);
}
