// Builds terms, and evaluates them on the reference.
#include <inttypes.h>
#include <string.h>

#include "reference/model.h"
#include "support/harness.h"

// Each integer after a comma.
const char *list_text(sn_ints list) {
    const char *text = "";
    for (int i = 0; i < list.count; i++) {
        const char *name = list.at[i] == SN_END ? "SN_END" : list.at[i] == SN_KEEPDIMS ? "SN_KEEPDIMS" : NULL;
        text = name ? case_text("%s, %s", text, name) : case_text("%s, %" PRId64, text, list.at[i]);
    }
    return text;
}

static array flattened(array x, bool upright) {
    int64_t count = array_count(&x);
    return array_view(x, SN_VIEW_RESHAPE, upright ? SN_INTS(count, 1) : SN_INTS(1, count));
}

static array evaluate(const term *t) {
    array x[MAX_TERM_OPERANDS] = {0};
    for (int i = 0; i < t->operand_count; i++) x[i] = term_value(t->operands[i]);
    sn_ints ints = {t->ints, t->int_count};
    switch (t->kind) {
    case TERM_MAP: return array_map(t->op, x);
    case TERM_CAST: return array_cast(x[0], (sn_dtype)t->code);
    case TERM_VIEW: return array_view(x[0], (sn_view_kind)t->code, ints);
    case TERM_REDUCE: return array_reduce((sn_reduction)t->code, x[0], ints);
    case TERM_DOT: return array_dot(x[0], x[1]);
    case TERM_OUTER: return array_dot(flattened(x[0], true), flattened(x[1], false));
    case TERM_CONCATENATE: return array_concatenate(t->code, x, t->operand_count);
    case TERM_PAD: return array_pad(x[0], t->code, t->ints[0], t->ints[1], x[1]);
    case TERM_GATHER: return array_gather(x[0], t->code, x + 1, t->operand_count - 1);
    case TERM_STRUCTURED: return structured_to_dense(t, x[0]);
    default: return t->value;
    }
}

array term_value(term *t) {
    if (t->statements_seen != model_statement_count()) t->value = evaluate(t);
    t->statements_seen = model_statement_count();
    return t->value;
}

static term *constant(sn_expr expr, const char *text, array value) {
    term *t = case_memory(sizeof *t);
    *t = (term){.kind = TERM_CONSTANT, .expr = expr, .text = text, .value = value};
    return t;
}

static array weak_number(sn_dtype dtype, number value) {
    array x = array_new((ref_type){dtype, true}, 0, NULL);
    x.at->value = value;
    return x;
}

term *t_bool(bool value) {
    return constant(sn_lazy(value), value ? "(bool)1" : "(bool)0", weak_number(SN_BOOL, value));
}

term *t_integer(int64_t value) {
    return constant(sn_lazy(value), case_text("%" PRId64, value), weak_number(SN_I64, value));
}

term *t_real(double value) {
    return constant(sn_lazy(value), case_text("%#.9g", value), weak_number(SN_F64, value));
}

static sn_expr shaped(sn_ints shape) {
    return sn_expr_view(sn_lazy(0), SN_VIEW_BROADCAST, shape, SN_HERE);
}

term *t_index(sn_ints shape, sn_ints axes) {
    array like = array_broadcast(weak_number(SN_I64, 0), shape.count, shape.at);
    return constant(sn_expr_index(shaped(shape), axes, SN_HERE),
                    case_text("sn_index(sn_broadcast(0%s)%s)", list_text(shape), list_text(axes)),
                    array_index(like, axes));
}

term *t_far_positions(sn_ints shape) {
    const int64_t far = INT64_C(1) << 39;
    term *t = t_index(shape, (sn_ints){NULL, 0});
    sn_expr positions = sn_narrow(sn_index(sn_shaped(2 * far)), 0, far, array_count(&t->value));
    t->expr = sn_expr_view(sn_sub(positions, far), SN_VIEW_RESHAPE, shape, SN_HERE);
    t->text = case_text("far_positions(%s)", list_text(shape) + 2);
    return t;
}

term *t_uniform(sn_ints shape, int64_t seed, int64_t offset) {
    array x = array_new((ref_type){SN_F32, false}, shape.count, shape.at);
    for (int64_t i = 0, count = array_count(&x); i < count; i++)
        x.at[i].value = (philox_word((uint64_t)seed, 0, (uint64_t)offset + (uint64_t)i) & 0xffffff) * 0x1p-24;
    return constant(sn_astype(sn_uniform(shaped(shape), seed, offset), SN_F32),
                    case_text("sn_astype(sn_uniform(sn_broadcast(0%s), %" PRId64 ", %" PRId64 "), SN_F32)",
                              list_text(shape), seed, offset),
                    x);
}

// Completes a term whose own fields are set. Its text is "name(operands" and then `ending`.
static term *combine(term outline, term *const *operands, int count, sn_ints ints, const char *name,
                     const char *ending) {
    term *t = memcpy(case_memory(sizeof outline), &outline, sizeof outline);
    t->text = case_text("sn_%s", name);
    for (; t->operand_count < count; t->operand_count++) {
        t->operands[t->operand_count] = operands[t->operand_count];
        t->text = case_text("%s%s%s", t->text, t->operand_count ? ", " : "(", operands[t->operand_count]->text);
    }
    t->int_count = ints.count;
    for (int i = 0; i < ints.count; i++) t->ints[i] = ints.at[i];
    t->text = case_text("%s%s%s)", t->text, list_text(ints), ending);
    t->statements_seen = -1;
    term_value(t);
    return t;
}

static const sn_ints no_ints = {NULL, 0};

term *t_map(const sn_op *op, term *const *operands) {
    sn_expr x = operands[0]->expr;
    sn_expr e = op->arity == 1   ? sn_map(op, x)
                : op->arity == 2 ? sn_binary(op, x, operands[1]->expr)
                                 : sn_ternary(op, x, operands[1]->expr, operands[2]->expr);
    return combine((term){.kind = TERM_MAP, .expr = e, .op = op}, operands, op->arity, no_ints, op->name, "");
}

term *t_cast(term *x, sn_dtype dtype) {
    term outline = {.kind = TERM_CAST, .expr = sn_astype(x->expr, dtype), .code = (int)dtype};
    return combine(outline, &x, 1, no_ints, "astype", case_text(", %s", sn_dtype_name(dtype)));
}

term *t_view(term *x, sn_view_kind kind, sn_ints arguments) {
    static const char *const names[] = {"slice", "select",    "narrow",   "expand_dims", "transpose", "swapaxes",
                                        "flip",  "broadcast", "diagonal", "windows",     "reshape",   "merge_axes"};
    term outline = {.kind = TERM_VIEW, .expr = sn_expr_view(x->expr, kind, arguments, SN_HERE), .code = (int)kind};
    return combine(outline, &x, 1, arguments, names[kind], "");
}

term *t_reduce(sn_reduction kind, term *x, sn_ints axes) {
    static const char *const names[] = {"sum", "prod", "max",    "min",    "any",       "all",     "mean",
                                        "var", "std",  "argmax", "argmin", "logsumexp", "softmax", "log_softmax"};
    term outline = {.kind = TERM_REDUCE, .expr = sn_expr_reduce(kind, x->expr, axes, SN_HERE), .code = (int)kind};
    return combine(outline, &x, 1, axes, names[kind], "");
}

term *t_dot(term *a, term *b) {
    return combine((term){.kind = TERM_DOT, .expr = sn_dot(a->expr, b->expr)}, (term *[]){a, b}, 2, no_ints, "dot", "");
}

term *t_outer(term *a, term *b) {
    term outline = {.kind = TERM_OUTER, .expr = sn_outer(a->expr, b->expr)};
    return combine(outline, (term *[]){a, b}, 2, no_ints, "outer", "");
}

term *t_concatenate(int axis, term *const *parts, int count) {
    sn_expr exprs[MAX_TERM_OPERANDS];
    for (int i = 0; i < count; i++) exprs[i] = parts[i]->expr;
    sn_expr e = sn_expr_concatenate(axis, exprs, (size_t)count, SN_HERE);
    term outline = {.kind = TERM_CONCATENATE, .expr = e, .code = axis};
    return combine(outline, parts, count, no_ints, "concatenate", case_text(" along %d", axis));
}

term *t_pad(term *x, int axis, int64_t before, int64_t after, term *fill) {
    term outline = {.kind = TERM_PAD, .expr = sn_pad(x->expr, axis, before, after, fill->expr), .code = axis};
    return combine(outline, (term *[]){x, fill}, 2, SN_INTS(before, after), "pad", case_text(" along %d", axis));
}

term *t_gather(term *x, int first_axis, term *const *indices, int count) {
    term *operands[MAX_TERM_OPERANDS] = {x};
    sn_expr exprs[MAX_TERM_OPERANDS];
    int axes[MAX_TERM_OPERANDS];
    for (int i = 0; i < count; i++) {
        operands[i + 1] = indices[i];
        exprs[i] = indices[i]->expr;
        axes[i] = first_axis + i;
    }
    sn_expr e = sn_expr_gather(x->expr, axes, exprs, count, false, SN_HERE);
    term outline = {.kind = TERM_GATHER, .expr = e, .code = first_axis};
    return combine(outline, operands, count + 1, no_ints, "gather", case_text(" from axis %d", first_axis));
}
