// Terms for sparse and packed matrices, and how their layout passes through elementwise work.
//
// A packed matrix is also a gather from its values, and so can stand anywhere. A sparse one never becomes dense: it
// reaches a kernel only through a product, a sum or a sparse destination, each of which samples it.
#include "plan/graph/terms.h"

void sn_refuse_dense(const sn_graph *graph, const char *why) {
    sn_refuse(graph, SN_ERR_ARGUMENT, "%s, so a sparse matrix would have to become dense: convert it with sn_to_dense",
              why);
}

// Where these rows start among the values.
static sn_term *row_starts(sn_graph *graph, sn_term *rows) {
    sn_term *next = sn_term_binary(graph, sn_op_add, rows, sn_term_integer(graph, 1));
    return sn_term_binary(graph, sn_op_floordiv, sn_term_binary(graph, sn_op_mul, rows, next),
                          sn_term_integer(graph, 2));
}

// The symmetric matrix, an element at a time.
static sn_term *picked_elements(sn_graph *graph, sn_term *values, sn_term *row, sn_term *column) {
    sn_term *start = row_starts(graph, sn_term_binary(graph, sn_op_maximum, row, column));
    sn_term *position = sn_term_binary(graph, sn_op_add, start, sn_term_binary(graph, sn_op_minimum, row, column));
    return sn_term_pick(graph, values, &position, 1);
}

// A square matrix whose lower triangle is the values, a row at a time. Each row starts a window of them, and the last
// window ends with them.
static sn_term *lower_triangle(sn_graph *graph, sn_term *values, sn_term *row, sn_term *column) {
    const int64_t n = column->shape[0];
    const bool has_too_many_windows = sn_packed_count(n) > SN_MAX_ELEMENTS / n;
    if (has_too_many_windows) return picked_elements(graph, values, row, column);
    sn_term *start = row_starts(graph, column);
    return sn_term_pick(graph, sn_term_view(graph, values, SN_VIEW_WINDOWS, SN_INTS(0, n, 1)), &start, 1);
}

// The full matrix.
static sn_term *unpacked(sn_graph *graph, sn_term *values, const sn_term *matrix, sn_layout layout) {
    const int64_t n = matrix->shape[0];
    if (n < 2) return sn_term_reshape(graph, values, 2, matrix->shape);
    sn_term *column = sn_term_index(graph, &(sn_term){.rank = 1, .shape = {n}}, 1);
    // The type holds any position among the values.
    column = sn_term_cast(graph, column, n * n > INT32_MAX / 2 ? SN_I64 : SN_I32);
    sn_term *row = sn_term_view(graph, column, SN_VIEW_EXPAND, SN_INTS(1));
    if (layout == SN_PACKED) return picked_elements(graph, values, row, column);
    sn_term *lower = lower_triangle(graph, values, row, column);
    const bool is_upper = layout == SN_PACKED_UPPER;
    sn_term *is_stored = sn_term_binary(graph, sn_op_le, is_upper ? row : column, is_upper ? column : row);
    sn_term *stored = is_upper ? sn_term_view(graph, lower, SN_VIEW_SWAPAXES, SN_INTS(0, 1)) : lower;
    return sn_term_map(graph, sn_op_where,
                       (sn_operand[]){{is_stored, NULL}, {stored, NULL}, {sn_term_integer(graph, 0), NULL}});
}

sn_term *sn_term_structured(sn_graph *graph, sn_term *values, const sn_term *like) {
    int64_t params[] = {like->layout, like->pattern, values ? values->id : -1};
    sn_term draft = {
        .rank = 2, .shape = {like->shape[0], like->shape[1]}, .dtype = like->dtype, .operand_type = like->dtype};
    draft.kind = sn_is_sparse(like->layout) ? SN_T_SPARSE : SN_T_PACKED;
    draft.rounded = true;
    draft.layout = like->layout;
    draft.pattern = like->pattern;
    draft.keeps_zeros = draft.linear = true;
    sn_term *operand = draft.kind == SN_T_PACKED ? unpacked(graph, values, &draft, like->layout) : values;
    draft.operands = &operand;
    draft.operand_count = operand != NULL;
    draft.params = params;
    draft.param_count = 3;
    return sn_term_intern(graph, &draft);
}

sn_term *sn_structured_values(const sn_graph *graph, const sn_term *matrix) {
    return matrix->params[2] < 0 ? NULL : graph->terms.at[matrix->params[2]];
}

sn_term *sn_structured_transposed(sn_graph *graph, const sn_term *matrix) {
    sn_term like = {.shape = {matrix->shape[1], matrix->shape[0]}, .dtype = matrix->dtype, .pattern = matrix->pattern};
    like.layout = sn_layout_transposed(matrix->layout);
    return sn_term_structured(graph, sn_structured_values(graph, matrix), &like);
}

sn_term *sn_sparse_diagonal(sn_graph *graph, sn_term *matrix, int64_t offset, int64_t length) {
    sn_check_sparse(graph, matrix);
    sn_term *row = sn_term_index(graph, matrix, 1), *column = sn_term_index(graph, matrix, 2);
    sn_term *distance = sn_term_binary(graph, sn_op_sub, column, row);
    sn_term *is_on = sn_term_binary(graph, sn_op_eq, distance, sn_term_size(graph, offset));
    // A product with the mask would let in the NaNs of the row's other entries.
    sn_term *kept = sn_term_map(graph, sn_op_where,
                                (sn_operand[]){{is_on, NULL}, {matrix, NULL}, {sn_term_integer(graph, 0), NULL}});
    kept->keeps_zeros = true;
    kept->linear = matrix->linear;
    sn_term *of_rows = sn_term_reduce(graph, sn_op_add, kept, 2, 0);
    int64_t first = offset < 0 ? -offset : 0;
    return sn_term_view(graph, of_rows, SN_VIEW_SLICE, SN_INTS(0, first, first + length, 1));
}

static bool maps_zero_to_zero(sn_op_id op) {
    switch (op) {
    case SN_OP_ADD:
    case SN_OP_SUB:
    case SN_OP_MAXIMUM:
    case SN_OP_MINIMUM:
    case SN_OP_NEG:
    case SN_OP_ABS:
    case SN_OP_SIGN:
    case SN_OP_RELU:
    case SN_OP_FLOOR:
    case SN_OP_CEIL:
    case SN_OP_ROUND:
    case SN_OP_SQRT:
    case SN_OP_EXPM1:
    case SN_OP_LOG1P:
    case SN_OP_SIN:
    case SN_OP_TAN:
    case SN_OP_ARCTAN:
    case SN_OP_SINH:
    case SN_OP_TANH:
    case SN_OP_ERF:
    case SN_OP_GELU:
    case SN_OP_GELU_TANH: return true;
    default: return false;
    }
}

// A packed operand beside a sparse one is a dense matrix like any other.
static bool is_like(const sn_term *operand, const sn_term *map) {
    return operand->layout == map->layout;
}

// Whether an op leaves the unstored elements zero, and whether it is linear in the stored ones.
static void follow_zeros(sn_term *map) {
    const sn_term *a = map->operands[0];
    const sn_term *b = map->operands[map->operand_count - 1];
    bool zeros[] = {is_like(a, map) && a->keeps_zeros, is_like(b, map) && b->keeps_zeros};
    bool linear[] = {is_like(a, map) && a->linear, is_like(b, map) && b->linear};
    sn_op_id op = map->op->id;
    if (op == SN_OP_MUL) {
        map->keeps_zeros = zeros[0] || zeros[1];
        map->linear = (linear[0] && !is_like(b, map)) || (linear[1] && !is_like(a, map));
    } else if (op == SN_OP_DIV) {
        map->keeps_zeros = zeros[0] && !is_like(b, map);
        map->linear = linear[0] && !is_like(b, map);
    } else {
        map->keeps_zeros = maps_zero_to_zero(op) && zeros[0] && zeros[1];
        map->linear = (op == SN_OP_ADD || op == SN_OP_SUB || op == SN_OP_NEG) && linear[0] && linear[1];
    }
}

static void inherit_sparse(const sn_graph *graph, sn_term *term, const sn_term *sparse) {
    if (term->rank != 2 || sn_term_count(term) != sn_term_count(sparse))
        sn_refuse_dense(graph, "the result has another shape");
    for (int i = 0; i < term->operand_count; i++) {
        const sn_term *other = term->operands[i];
        if (sn_is_sparse(other->layout) && (other->pattern != sparse->pattern || other->layout != sparse->layout))
            sn_refuse_dense(graph, "the operands do not share a pattern, as those from sn_sparse_like do");
    }
    term->layout = sparse->layout;
    term->pattern = sparse->pattern;
}

// A result is packed if all its operands are single values or packed alike. A 1x1 triangle that is broadcast has no
// zeros.
static void inherit_packed(sn_term *term, const sn_term *packed) {
    for (int i = 0; i < term->operand_count; i++) {
        const sn_term *operand = term->operands[i];
        if (sn_term_count(operand) != (operand->layout == packed->layout ? sn_term_count(term) : 1)) return;
    }
    if (term->rank == 2) term->layout = packed->layout;
}

void sn_inherit_layout(const sn_graph *graph, sn_term *term) {
    if (term->kind == SN_T_SPARSE || term->kind == SN_T_PACKED) return;
    const sn_term *source = NULL;
    for (int i = 0; i < term->operand_count; i++)
        if (term->operands[i]->layout != SN_DENSE && !(source && sn_is_sparse(source->layout)))
            source = term->operands[i];
    if (!source) return;

    bool transposes = sn_term_is_transpose(term);
    if (!transposes && term->kind != SN_T_MAP && term->kind != SN_T_CAST && term->kind != SN_T_LET) {
        if (sn_is_sparse(source->layout))
            sn_refuse_dense(graph, "this is not elementwise work, a transpose, a product or a sum");
        return;
    }
    if (sn_is_sparse(source->layout))
        inherit_sparse(graph, term, source);
    else
        inherit_packed(term, source);
    if (transposes) term->layout = sn_layout_transposed(term->layout);

    term->keeps_zeros = source->keeps_zeros;
    term->linear = source->linear && sn_is_float(term->dtype);
    if (term->kind == SN_T_MAP) follow_zeros(term);
    bool triangular = term->layout == SN_PACKED_LOWER || term->layout == SN_PACKED_UPPER;
    if (triangular && !term->keeps_zeros) term->layout = SN_DENSE;
}
