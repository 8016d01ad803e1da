// The functions that view, join, make and convert arrays in formulas.
#include "expr/build.h"
#include "expr/formula/function.h"

static sn_expr view(const sn_function_call *call, sn_view_kind kind, sn_ints arguments) {
    return sn_builder_view(call->builder, sn_call_operand(call, 0), kind, arguments);
}

// A view that takes one list. An empty list of axes would mean all of them, but NumPy's flip(x, ()) flips none.
static sn_expr view_by_list(const sn_function_call *call) {
    sn_integers list = sn_call_integers(call, 1);
    if (call->variant == SN_VIEW_FLIP && sn_call_has(call, 1) && list.count == 0) return sn_call_operand(call, 0);
    return view(call, (sn_view_kind)call->variant, SN_INTS_OF(list));
}

static sn_expr view_by_pair(const sn_function_call *call) {
    return view(call, (sn_view_kind)call->variant, SN_INTS(sn_call_integer(call, 1), sn_call_integer(call, 2)));
}

static sn_expr swap_last_axes(const sn_function_call *call) {
    return view(call, SN_VIEW_SWAPAXES, SN_INTS(-1, -2));
}

static sn_expr expand_dims(const sn_function_call *call) {
    return view(call, SN_VIEW_EXPAND, SN_INTS(sn_call_integer(call, 1)));
}

static sn_expr diagonal(const sn_function_call *call) {
    int64_t offset = sn_call_integer_or(call, 1, 0);
    return view(call, SN_VIEW_DIAGONAL, SN_INTS(offset, sn_call_axis(call, 2, 0), sn_call_axis(call, 3, 1)));
}

static sn_expr narrow(const sn_function_call *call) {
    int64_t axis = sn_call_integer(call, 1);
    return view(call, SN_VIEW_CROP, SN_INTS(axis, sn_call_integer_or(call, 2, SN_END), sn_call_integer(call, 3)));
}

static sn_expr windows(const sn_function_call *call) {
    int64_t axis = sn_call_integer(call, 1);
    return view(call, SN_VIEW_WINDOWS, SN_INTS(axis, sn_call_integer(call, 2), sn_call_integer_or(call, 3, 1)));
}

static sn_expr flattened(const sn_function_call *call, sn_expr x) {
    return sn_expr_view(x, SN_VIEW_RESHAPE, SN_INTS(-1), call->site);
}

static sn_expr ravel(const sn_function_call *call) {
    return flattened(call, sn_call_operand(call, 0));
}

static sn_expr take(const sn_function_call *call) {
    sn_expr x = sn_call_has(call, 2) ? sn_call_operand(call, 0) : ravel(call);
    return sn_expr_take(x, sn_call_operand(call, 1), sn_call_axis(call, 2, 0), call->site);
}

typedef struct widths {
    int64_t before, after;
} widths;

// The node is one number, or the widths before and after.
static widths read_widths(sn_builder *builder, int node) {
    sn_integers list = {0};
    sn_builder_integers(builder, node, &list);
    if (list.count != 1 && list.count != 2)
        sn_builder_fail(builder, node, SN_ERR_SYNTAX,
                        "pad takes n, (before, after), or one (before, after) for each axis");
    return (widths){list.at[0], list.at[list.count > 1]};
}

static sn_expr pad(const sn_function_call *call) {
    sn_builder *builder = call->builder;
    const sn_syntax *nodes = builder->script->nodes;
    sn_expr x = sn_call_operand(call, 0), fill = sn_call_operand_or(call, 2, sn_expr_integer(0));
    if (!sn_call_require(call, 1)) return x;
    int list = call->arguments[1], first = nodes[list].child;
    if (sn_call_has(call, 3)) {
        widths own = read_widths(builder, list);
        return sn_expr_pad(x, sn_call_axis(call, 3, 0), own.before, own.after, fill, call->site);
    }

    bool nested = sn_syntax_is_sequence(&nodes[list]) && first != SN_NO_SYNTAX && sn_syntax_is_sequence(&nodes[first]);
    int pairs = nested ? sn_syntax_count_children(nodes, list) : 1;
    if (pairs == 1) {
        widths all = read_widths(builder, nested ? first : list);
        return sn_expr_pad_all(x, all.before, all.after, fill, call->site);
    }
    x = sn_expr_ranked(x, pairs, pairs, "pad takes one pair of widths, or one for each axis", call->site);
    for (int axis = 0, pair = first; axis < pairs; axis++, pair = nodes[pair].sibling) {
        widths own = read_widths(builder, pair);
        x = sn_expr_pad(x, axis, own.before, own.after, fill, call->site);
    }
    return x;
}

static bool given_none(const sn_function_call *call, int slot) {
    const sn_syntax *nodes = call->builder->script->nodes;
    for (int child = nodes[call->node].child; child != SN_NO_SYNTAX; child = nodes[child].sibling)
        if (nodes[child].slot == slot) return nodes[child].kind == SN_SYNTAX_NONE;
    return false;
}

enum { CONCATENATE, STACK };

static sn_expr join(const sn_function_call *call) {
    sn_builder *builder = call->builder;
    const sn_syntax *nodes = builder->script->nodes;
    int list = call->arguments[0];
    if (list == SN_NO_SYNTAX || !sn_syntax_is_sequence(&nodes[list]) || nodes[list].child == SN_NO_SYNTAX)
        return sn_builder_fail(builder, call->node, SN_ERR_SYNTAX,
                               "the first argument must be a tuple, such as (x, y)");

    int axis = sn_call_axis(call, 1, 0);
    bool flatten = given_none(call, 1);
    size_t count = 0;
    for (int item = nodes[list].child; item != SN_NO_SYNTAX; item = nodes[item].sibling) {
        sn_expr part = sn_builder_operand(builder, item);
        if (call->variant == STACK)
            part = sn_builder_view(builder, part, SN_VIEW_EXPAND, SN_INTS(axis));
        else if (flatten)
            part = flattened(call, part);
        builder->parts[count++] = part;
    }
    return sn_expr_concatenate(axis, builder->parts, count, call->site);
}

static sn_expr arange(const sn_function_call *call) {
    int64_t first = sn_call_integer(call, 0), step = sn_call_integer_or(call, 2, 1);
    if (!sn_call_has(call, 1)) return sn_expr_arange(0, first, step, call->site);
    return sn_expr_arange(first, sn_call_integer(call, 1), step, call->site);
}

static sn_expr positions(const sn_function_call *call) {
    sn_integers axes = sn_call_integers(call, 1);
    return sn_expr_index(sn_call_like(call, 0), SN_INTS_OF(axes), call->site);
}

static sn_expr filled(const sn_function_call *call) {
    sn_integers sizes = sn_call_integers(call, 0);
    sn_expr value = sn_expr_real(call->variant);
    if (sn_call_has(call, 1)) value = sn_expr_astype(value, sn_call_dtype(call, 1), call->site);
    return sn_expr_view(value, SN_VIEW_BROADCAST, SN_INTS_OF(sizes), call->site);
}

enum { UNIFORM, NORMAL };

static sn_expr random_numbers(const sn_function_call *call) {
    sn_expr like = sn_call_like_or_destination(call, 2);
    sn_expr seed = sn_call_operand(call, 0), offset = sn_call_operand(call, 1);
    return (call->variant == UNIFORM ? sn_expr_uniform : sn_expr_normal)(like, seed, offset, call->site);
}

static sn_expr astype(const sn_function_call *call) {
    return sn_expr_astype(sn_call_operand(call, 0), sn_call_dtype(call, 1), call->site);
}

static sn_expr clip(const sn_function_call *call) {
    sn_expr x = sn_call_operand(call, 0);
    if (sn_call_has(call, 1) && sn_call_has(call, 2))
        return sn_expr_ternary(sn_op_clip, x, sn_call_operand(call, 1), sn_call_operand(call, 2), call->site);
    if (sn_call_has(call, 1)) return sn_expr_binary(x, sn_call_operand(call, 1), sn_op_maximum, call->site);
    return sn_call_has(call, 2) ? sn_expr_binary(x, sn_call_operand(call, 2), sn_op_minimum, call->site) : x;
}

static sn_expr shape(const sn_function_call *call) {
    call->builder->meanings[call->node].is_shape = true;
    return sn_call_operand(call, 0);
}

static sn_expr size_along(const sn_function_call *call, sn_ints axes) {
    sn_meaning size = sn_builder_size(call->builder, sn_call_operand(call, 0), axes);
    call->builder->meanings[call->node].known = size.known;
    return size.expr;
}

static sn_expr size(const sn_function_call *call) {
    sn_integers axes = sn_call_integers(call, 1);
    return size_along(call, SN_INTS_OF(axes));
}

static sn_expr length(const sn_function_call *call) {
    return size_along(call, SN_INTS(0));
}

const sn_function sn_formula_arrays[] = {
    {"reshape", "a, *shape", view_by_list, SN_VIEW_RESHAPE, .is_view = true},
    {"transpose", "a, *axes=None", view_by_list, SN_VIEW_TRANSPOSE, .is_view = true},
    {"flip", "m, axis=None", view_by_list, SN_VIEW_FLIP, .is_view = true},
    {"broadcast_to", "array, shape", view_by_list, SN_VIEW_BROADCAST, .is_view = true},
    {"swapaxes", "a, axis1, axis2", view_by_pair, SN_VIEW_SWAPAXES, .is_view = true},
    {"merge_axes", "a, first, last", view_by_pair, SN_VIEW_MERGE, .is_view = true},
    {"expand_dims", "a, axis", expand_dims, .is_view = true},
    {"diagonal", "a, offset=0, axis1=0, axis2=1", diagonal, .is_view = true},
    {"narrow", "a, axis, start, length", narrow, .is_view = true},
    {"windows", "a, axis, size, step=1", windows, .is_view = true},
    {"ravel", "a", ravel, .is_view = true},
    {"flatten", "a", ravel, .is_view = true},
    {"take", "a, indices, axis=None", take, .is_view = true},
    {"pad", "array, pad_width, *, constant_values=0, axis=None", .build = pad},
    {"concatenate", "arrays, axis=0", join, .variant = CONCATENATE},
    {"stack", "arrays, axis=0", join, .variant = STACK},
    {"arange", "start, stop=None, step=1", .build = arange},
    {"index", "like, axis=None", .build = positions},
    {"zeros", "shape, dtype=None", filled, .variant = 0},
    {"ones", "shape, dtype=None", filled, .variant = 1},
    {"uniform", "seed, offset, like|size=None", random_numbers, .variant = UNIFORM},
    {"normal", "seed, offset, like|size=None", random_numbers, .variant = NORMAL},
    {"astype", "x, dtype", .build = astype},
    {"clip", "a, min|a_min=None, max|a_max=None", .build = clip},
    {"shape", "a", .build = shape},
    {"size", "a, axis=None", .build = size},
    {"len", "a", .build = length},
    {0},
};

const sn_function sn_formula_attributes[] = {
    {"T", "a", view_by_list, SN_VIEW_TRANSPOSE, .is_view = true},
    {"mT", "a", swap_last_axes, .is_view = true},
    {"shape", "a", .build = shape},
    {"size", "a", .build = size},
    {0},
};
