// Reading a built node as what its place requires: an operand, an integer, or a list of integers.
#include "expr/build.h"
#include "expr/formula/builder.h"

static const char *describe(const sn_syntax *node) {
    switch (node->kind) {
    case SN_SYNTAX_DTYPE: return "a dtype";
    case SN_SYNTAX_NONE: return "None";
    case SN_SYNTAX_ELLIPSIS: return "'...'";
    case SN_SYNTAX_TUPLE: return "a tuple";
    case SN_SYNTAX_LIST: return "a list; bind a tensor that holds the values";
    case SN_SYNTAX_SLICE: return "a slice";
    default: return "a shape";
    }
}

sn_expr sn_builder_operand(sn_builder *builder, int node) {
    const sn_meaning *meaning = &builder->meanings[node];
    if (meaning->expr.tag_ != SN_TAG_NONE_ && !meaning->is_shape) return meaning->expr;
    return sn_builder_fail(builder, node, SN_ERR_SYNTAX, "expected a tensor or a number, but this is %s",
                           describe(&builder->script->nodes[node]));
}

void sn_builder_fix(sn_builder *builder, int node) {
    if (builder->meanings[node].literal) return;
    const sn_syntax *nodes = builder->script->nodes;
    builder->any_fixed = true;
    for (int part = sn_syntax_first(nodes, node); part <= node; part++)
        if (nodes[part].kind == SN_SYNTAX_VARIABLE) builder->fixed[nodes[part].variable] = true;
}

int64_t sn_builder_integer(sn_builder *builder, int node) {
    const sn_meaning *meaning = &builder->meanings[node];
    if (!sn_meaning_is_integer(meaning)) {
        sn_builder_fail(builder, node, SN_ERR_SYNTAX,
                        "expected a 64-bit integer made of literals, bound integers and the sizes of bound tensors");
        return 1;
    }
    sn_builder_fix(builder, node);
    // The two lowest integers mean SN_END and SN_KEEPDIMS. As a bound, size or axis, the third acts as they should.
    int64_t value = (int64_t)meaning->known.bits_;
    return value < -INT64_MAX + 1 ? -INT64_MAX + 1 : value;
}

bool sn_builder_tensor(sn_expr x, sn_tensor *tensor) {
    sn_expr_unname(&x);
    return sn_expr_is_tensor(x, tensor);
}

static void append(sn_builder *builder, int node, sn_integers *list, int64_t value) {
    if (list->count == SN_MAX_RANK)
        sn_builder_fail(builder, node, SN_ERR_LIMIT, "a tensor may have at most %d axes", SN_MAX_RANK);
    else
        list->at[list->count++] = value;
}

void sn_builder_integers(sn_builder *builder, int node, sn_integers *list) {
    const sn_syntax *nodes = builder->script->nodes;
    sn_tensor tensor;
    if (sn_syntax_is_sequence(&nodes[node])) {
        for (int item = nodes[node].child; item != SN_NO_SYNTAX; item = nodes[item].sibling)
            append(builder, item, list, sn_builder_integer(builder, item));
    } else if (builder->meanings[node].is_shape && sn_builder_tensor(builder->meanings[node].expr, &tensor)) {
        sn_builder_fix(builder, node);
        for (int axis = 0; axis < tensor.rank; axis++) append(builder, node, list, tensor.shape[axis]);
    } else {
        append(builder, node, list, sn_builder_integer(builder, node));
    }
}

sn_expr sn_builder_view(const sn_builder *builder, sn_expr x, sn_view_kind kind, sn_ints arguments) {
    // A view of an unnamed tensor is another tensor, so that a slice that moves along keeps its plan. Reshaping an
    // expression works whatever the strides are, and so does any view of one whatever the layout is.
    sn_tensor tensor;
    if (kind == SN_VIEW_RESHAPE || kind == SN_VIEW_MERGE || !sn_expr_is_tensor(x, &tensor) ||
        (tensor.layout != SN_DENSE && kind != SN_VIEW_TRANSPOSE))
        return sn_expr_view(x, kind, arguments, builder->site);
    sn_tensor view = sn_tensor_view(&tensor, kind, arguments, builder->site);
    return sn_expr_tensor(&view);
}

sn_meaning sn_builder_size(const sn_builder *builder, sn_expr x, sn_ints axes) {
    sn_meaning meaning = {.expr = sn_expr_count(x, axes.count > 0 ? axes : SN_INTS(SN_END), builder->site)};
    sn_tensor tensor;
    if (!sn_builder_tensor(x, &tensor)) return meaning;
    int64_t size = 1;
    for (int i = 0; i < (axes.count > 0 ? axes.count : tensor.rank); i++) {
        int64_t axis = axes.count > 0 ? axes.at[i] : i;
        if (axis < -tensor.rank || axis >= tensor.rank) return meaning;
        if (__builtin_mul_overflow(size, tensor.shape[axis < 0 ? axis + tensor.rank : axis], &size)) return meaning;
    }
    meaning.known = sn_expr_integer(size);
    return meaning;
}
