// Sampling: an expression's values at just the positions that a sparse or packed matrix stores, as a vector.
//
// Elementwise work is sampled operand by operand. A matrix of that same layout gives its values, a product gives one
// inner product for each position, and anything else is gathered from.
#include "plan/graph/terms.h"

enum {
    DEEPEST = 1000,
    // Past one entry in this many elements, a whole product by BLAS and a gather beat an inner product for each entry.
    DENSE_ENOUGH = 8,
};

typedef struct sampler {
    sn_graph *graph;
    const sn_term *matrix;
    int64_t count;
    sn_term *line, *index; // for each position; they are its row and column unless `swapped`
    sn_table done;
    int depth;
} sampler;

static sn_term *sample(sampler *s, sn_term *x, bool swapped);

static sn_term *pattern_array(sn_graph *graph, int pattern, sn_pattern_part part) {
    int64_t key[] = {-2, pattern, part};
    sn_entry *entry = sn_table_entry(&graph->known_numbers, graph->arena, key, sizeof key);
    if (!entry->pointer) {
        sn_place place = sn_graph_temporary(graph, SN_I32, 1, &graph->leaves[pattern].entries);
        sn_buffer *buffer = &graph->buffers.at[place.buffer];
        buffer->part = part;
        buffer->pattern = pattern;
        buffer->align = 4;
        entry->pointer = sn_term_load(graph, &place);
    }
    return entry->pointer;
}

// Position e of a packed matrix is in row floor((sqrt(8e + 1) - 1) / 2). In f64 every step of that is exact enough.
static void find_packed_positions(sampler *s) {
    sn_graph *graph = s->graph;
    sn_term *one = sn_term_real(graph, 1);
    sn_term *half = sn_term_real(graph, 0.5);
    sn_term *e = sn_term_cast(graph, sn_term_index(graph, &(sn_term){.rank = 1, .shape = {s->count}}, 1), SN_F64);
    sn_term *row = sn_term_binary(graph, sn_op_add, sn_term_binary(graph, sn_op_mul, e, sn_term_real(graph, 8)), one);
    row = sn_term_binary(graph, sn_op_sub, sn_term_unary(graph, sn_op_sqrt, row), one);
    row = sn_term_unary(graph, sn_op_floor, sn_term_binary(graph, sn_op_mul, row, half));
    sn_term *start = sn_term_binary(graph, sn_op_mul, row, sn_term_binary(graph, sn_op_add, row, one));
    sn_term *column = sn_term_binary(graph, sn_op_sub, e, sn_term_binary(graph, sn_op_mul, start, half));
    s->line = sn_term_cast(graph, row, SN_I32);
    s->index = sn_term_cast(graph, column, SN_I32);
}

static sn_term *gathered(const sampler *s, sn_term *x, bool swapped) {
    sn_term *picks[2] = {NULL, NULL};
    int64_t shape[2] = {0};
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] == 1) continue;
        shape[rank] = x->shape[axis];
        picks[rank++] = (axis == x->rank - 1) != swapped ? s->index : s->line;
    }
    x = sn_term_reshape(s->graph, x, rank, shape);
    return rank ? sn_term_pick(s->graph, x, picks, rank) : x;
}

// The rows of x at these positions. Each is read many times over, so they are first made contiguous.
static sn_term *rows_at(const sampler *s, sn_term *x, sn_term *positions, bool as_floats) {
    sn_place place;
    bool contiguous = sn_term_place(x, &place) && (place.geometry.strides[1] == 1 || x->shape[1] == 1);
    if (!contiguous && s->count > x->shape[0]) {
        if (as_floats) x = sn_term_floating(s->graph, x);
        if (!x->weak) x = sn_term_copy(s->graph, x, sn_term_stored_type(x));
        x->stored = true;
    }
    return sn_term_pick(s->graph, x, &positions, 1);
}

static sn_term *sampled_product(const sampler *s, sn_term *dot, bool swapped) {
    sn_graph *graph = s->graph;
    sn_term *a = dot->operands[0];
    sn_term *b = dot->operands[1];
    bool matrices = dot->rank == 2 && a->rank == 2 && b->rank == 2 && dot->shape[0] > 1 && dot->shape[1] > 1;
    if (!matrices) return gathered(s, dot, swapped);
    if (a->shape[1] > 1 && s->count > sn_term_count(dot) / DENSE_ENOUGH) {
        sn_term *picked = gathered(s, dot, swapped);
        if (!sn_is_packed(s->matrix->layout) || swapped) return picked;
        picked->is_triangle = graph->device == SN_CPU;
        dot->triangle = picked;
        return picked;
    }
    a = rows_at(s, a, swapped ? s->index : s->line, sn_is_float(dot->dtype));
    b = rows_at(s, sn_term_view(graph, b, SN_VIEW_SWAPAXES, SN_INTS(0, 1)), swapped ? s->line : s->index,
                sn_is_float(dot->dtype));
    return sn_term_fold(graph, sn_op_add, sn_term_binary(graph, sn_op_mul, a, b), 2, 0);
}

static sn_term *sampled_matrix(const sampler *s, sn_term *x, bool swapped) {
    sn_layout along = swapped ? sn_layout_transposed(x->layout) : x->layout;
    sn_term *values = sn_structured_values(s->graph, x);
    if (x->kind == SN_T_PACKED) {
        bool alike = sn_is_packed(s->matrix->layout) && along != SN_PACKED_UPPER && x->shape[0] == s->matrix->shape[0];
        return alike ? values : gathered(s, x, swapped);
    }
    if (!sn_is_sparse(s->matrix->layout)) sn_refuse_dense(s->graph, "the destination is packed");
    if (x->pattern != s->matrix->pattern || along != SN_CSR)
        sn_refuse_dense(s->graph,
                        "an operand does not share the destination's pattern, as one from sn_sparse_like does");
    return values ? values : sn_term_cast(s->graph, sn_term_integer(s->graph, 1), x->dtype);
}

static sn_term *sampled_operation(sampler *s, sn_term *x, bool swapped) {
    sn_graph *graph = s->graph;
    if (x->kind == SN_T_LET) {
        // Any new view of memory must be of that memory as it was when the temporary was set.
        int now = graph->now;
        graph->now = (int)x->params[0];
        sn_term *value = sn_term_let(graph, sample(s, x->operands[0], swapped));
        graph->now = now;
        return value;
    }
    sn_operand operands[3] = {{0}};
    for (int i = 0; i < x->operand_count; i++) operands[i].term = sample(s, x->operands[i], swapped);
    if (x->kind == SN_T_MAP) return sn_term_map(graph, x->op, operands);
    return x->weak ? sn_term_floating(graph, operands[0].term) : sn_term_cast(graph, operands[0].term, x->dtype);
}

static sn_term *sample(sampler *s, sn_term *x, bool swapped) {
    if (!x->has_dot && !x->has_layout) return gathered(s, x, swapped);
    int64_t key[] = {x->id, swapped};
    sn_entry *entry = sn_table_entry(&s->done, s->graph->arena, key, sizeof key);
    if (entry->pointer) return entry->pointer;
    if (++s->depth > DEEPEST)
        sn_refuse(s->graph, SN_ERR_LIMIT, "work on sparse or packed matrices is nested over %d deep, the limit",
                  DEEPEST);

    if (x->kind == SN_T_SPARSE || x->kind == SN_T_PACKED)
        entry->pointer = sampled_matrix(s, x, swapped);
    else if (x->kind == SN_T_DOT)
        entry->pointer = sampled_product(s, x, swapped);
    else if (sn_term_is_transpose(x))
        entry->pointer = sample(s, x->operands[0], !swapped);
    else if (x->kind == SN_T_MAP || x->kind == SN_T_CAST || x->kind == SN_T_LET)
        entry->pointer = sampled_operation(s, x, swapped);
    else
        entry->pointer = gathered(s, x, swapped);
    s->depth--;
    return entry->pointer;
}

sn_term *sn_term_sample(sn_graph *graph, sn_term *x, const sn_term *matrix) {
    sampler s = {.graph = graph, .matrix = matrix};
    if (sn_is_sparse(matrix->layout)) {
        if (graph->leaves[matrix->pattern].repeats && !(sn_is_sparse(x->layout) && x->linear))
            sn_refuse(
                graph, SN_ERR_ARGUMENT,
                "a sparse matrix has several entries at one position, so it can only be scaled, multiplied and summed: "
                "add them up first with sn_sparse_coalesce");
        s.count = graph->leaves[matrix->pattern].entries;
        s.line = pattern_array(graph, matrix->pattern, SN_PATTERN_LINES);
        s.index = pattern_array(graph, matrix->pattern, SN_PATTERN_INDICES);
    } else {
        s.count = sn_packed_count(matrix->shape[0]);
        find_packed_positions(&s);
    }
    return sample(&s, x, matrix->layout == SN_CSC || matrix->layout == SN_PACKED_UPPER);
}

void sn_check_sparse(const sn_graph *graph, const sn_term *x) {
    if (!x->keeps_zeros) sn_refuse_dense(graph, "the work on an operand is not known to leave its zeros zero");
}

// A sparse operand's values, one for each entry.
static sn_term *values_of(sn_graph *graph, sn_term *x) {
    sn_check_sparse(graph, x);
    return sn_term_view(graph, sn_term_sample(graph, x, x), SN_VIEW_BROADCAST,
                        SN_INTS(graph->leaves[x->pattern].entries));
}

sn_term *sn_term_sparse_product(sn_graph *graph, sn_term *x, sn_term *b) {
    sn_term draft = {
        .kind = SN_T_SPARSE_DOT, .rank = b ? b->rank : 1, .shape = {x->shape[0], b && b->rank > 1 ? b->shape[1] : 0}};
    sn_draft_promote(&draft, (sn_term *[]){x, b ? b : x}, 2);
    if (!sn_is_float(draft.dtype))
        sn_refuse(graph, SN_ERR_DTYPE, "sparse products and sums take floats, not %s", sn_dtype_name(draft.dtype));
    sn_term *values = x->kind == SN_T_SPARSE && !x->operand_count ? NULL : values_of(graph, x);
    if (graph->leaves[x->pattern].entries == 0) return sn_term_filled(graph, sn_term_real(graph, 0), &draft);

    sn_term *operands[2] = {b ? b : values, values};
    int64_t params[] = {x->pattern, x->layout == SN_CSC, x->shape[1], b != NULL};
    draft.operands = operands;
    draft.operand_count = (b != NULL) + (values != NULL);
    draft.params = params;
    draft.param_count = 4;
    return sn_term_intern(graph, &draft);
}

sn_term *sn_term_sparse_sum(sn_graph *graph, sn_term *x, unsigned axes) {
    if (axes == 3) return sn_term_reduce(graph, sn_op_add, values_of(graph, x), 1, 0);
    return sn_term_sparse_product(graph, axes == 1 ? sn_term_view(graph, x, SN_VIEW_SWAPAXES, SN_INTS(0, 1)) : x, NULL);
}
