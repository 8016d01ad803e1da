// NumPy's indexing, as views and one gather. The operand's rank is not known, so indices before `...` count axes from
// the front, and those after it from the back.
#include "expr/formula/builder.h"

// Every axis may be indexed away and a new one added, and there may be one `...`.
enum { MOST_INDICES = 2 * SN_MAX_RANK + 1 };

typedef struct subscript {
    sn_builder *builder;
    sn_expr x;
    int items[MOST_INDICES], count;
    int ellipsis; // its position among the items, or their count

    sn_expr tensors[MOST_INDICES]; // by position among the items; none where that is not a tensor
    int axes[MOST_INDICES];
} subscript;

static sn_syntax_kind kind_of(const subscript *s, int position) {
    return s->builder->script->nodes[s->items[position]].kind;
}

static void list_items(subscript *s, int index) {
    const sn_syntax *nodes = s->builder->script->nodes;
    int first = nodes[index].kind == SN_SYNTAX_TUPLE ? nodes[index].child : index;
    s->ellipsis = -1;
    for (int item = first; item != SN_NO_SYNTAX; item = nodes[item].sibling) {
        if (s->count == MOST_INDICES) {
            sn_builder_fail(s->builder, item, SN_ERR_LIMIT, "too many indices: a tensor has at most %d axes",
                            SN_MAX_RANK);
            break;
        }
        if (nodes[item].kind == SN_SYNTAX_ELLIPSIS) {
            if (s->ellipsis >= 0) sn_builder_fail(s->builder, item, SN_ERR_SYNTAX, "an index may have only one '...'");
            s->ellipsis = s->count;
        }
        s->items[s->count++] = item;
    }
    if (s->ellipsis < 0) s->ellipsis = s->count;
}

static void view(subscript *s, sn_view_kind kind, sn_ints arguments) {
    s->x = sn_builder_view(s->builder, s->x, kind, arguments);
}

// Indices on the two sides of `...` must not meet on one axis. A whole slice of the last axis that they need says so.
static void require_enough_axes(subscript *s) {
    if (s->ellipsis == 0 || s->ellipsis >= s->count - 1) return;
    int needed = 0;
    for (int i = 0; i < s->count; i++) needed += i != s->ellipsis && kind_of(s, i) != SN_SYNTAX_NONE;
    if (needed > 0) view(s, SN_VIEW_SLICE, SN_INTS(needed - 1, SN_END, SN_END, 1));
}

static void slice(subscript *s, int item, int axis) {
    const sn_syntax *nodes = s->builder->script->nodes;
    int64_t arguments[] = {axis, SN_END, SN_END, 1};
    for (int i = 1, bound = nodes[item].child; i <= 3; i++, bound = nodes[bound].sibling)
        if (nodes[bound].kind != SN_SYNTAX_NONE) arguments[i] = sn_builder_integer(s->builder, bound);
    view(s, SN_VIEW_SLICE, (sn_ints){arguments, 4});
}

static bool is_mask(const sn_builder *builder, int item) {
    const sn_op *op = builder->script->nodes[item].op;
    sn_tensor tensor;
    if (sn_builder_tensor(builder->meanings[item].expr, &tensor)) return tensor.dtype == SN_BOOL;
    return builder->meanings[item].known.tag_ == SN_TAG_BOOL_ || (op && op->rule == SN_RULE_TEST);
}

// Applies one item at an axis, and returns how many axes it leaves there.
static int apply(subscript *s, int position, int axis) {
    sn_builder *builder = s->builder;
    int item = s->items[position];
    if (kind_of(s, position) == SN_SYNTAX_NONE) {
        view(s, SN_VIEW_EXPAND, SN_INTS(axis));
    } else if (kind_of(s, position) == SN_SYNTAX_SLICE) {
        slice(s, item, axis);
    } else if (is_mask(builder, item)) {
        sn_builder_fail(builder, item, SN_ERR_DTYPE,
                        "a boolean mask cannot be an index, as the shape would depend on it: use where(mask, x, y)");
    } else if (builder->meanings[item].known.tag_ != SN_TAG_NONE_) {
        view(s, SN_VIEW_SELECT, SN_INTS(axis, sn_builder_integer(builder, item)));
        return 0;
    } else {
        s->tensors[position] = sn_builder_operand(builder, item);
        s->axes[position] = axis;
    }
    return 1;
}

// NumPy leaves the shape of the index tensors in place if they and the integers stand side by side, and otherwise puts
// it first.
static bool picks_are_separated(const subscript *s) {
    int runs = 0;
    bool picking = false;
    for (int i = 0; i < s->count; i++) {
        bool picks = s->builder->meanings[s->items[i]].expr.tag_ != SN_TAG_NONE_;
        runs += picks && !picking;
        picking = picks;
    }
    return runs > 1;
}

static sn_expr gather(subscript *s) {
    int count = 0;
    for (int i = 0; i < s->count; i++) {
        if (s->tensors[i].tag_ == SN_TAG_NONE_) continue;
        s->tensors[count] = s->tensors[i];
        s->axes[count++] = s->axes[i];
    }
    if (count == 0) return s->x;
    return sn_expr_gather(s->x, s->axes, s->tensors, count, picks_are_separated(s), s->builder->site);
}

void sn_build_subscript(sn_builder *builder, int node) {
    const sn_syntax *nodes = builder->script->nodes;
    int operand = nodes[node].child, index = nodes[operand].sibling;
    if (builder->meanings[operand].is_shape) {
        builder->meanings[node] =
            sn_builder_size(builder, builder->meanings[operand].expr, SN_INTS(sn_builder_integer(builder, index)));
        return;
    }

    subscript s = {.builder = builder, .x = sn_builder_operand(builder, operand)};
    list_items(&s, index);
    require_enough_axes(&s);
    for (int i = 0, axis = 0; i < s.ellipsis; i++) axis += apply(&s, i, axis);
    for (int i = s.count - 1, axis = -1; i > s.ellipsis; i--) axis -= apply(&s, i, axis);
    builder->meanings[node].expr = gather(&s);
}
