// Terms for products, and the scale factors that a BLAS call can take.
#include "plan/graph/terms.h"

static sn_term *times(sn_graph *graph, sn_term *factor, sn_term *number) {
    return factor->kind == SN_T_LITERAL ? number : sn_term_binary(graph, sn_op_mul, factor, number);
}

// If x is a number times another term, returns that term and multiplies *factor by the number. Else returns NULL.
static sn_term *peel_factor(sn_graph *graph, const sn_term *x, sn_term **factor) {
    if (x->kind != SN_T_MAP || !sn_is_float(x->dtype)) return NULL;
    sn_term *first = x->operands[0];
    sn_term *last = x->operands[x->operand_count - 1];
    // The literal 1 stands for no factor, so each real one is made a float by a step on the host.
    sn_term *one = sn_term_real(graph, 1);
    if (x->op->id == SN_OP_NEG) {
        *factor = sn_term_unary(graph, sn_op_neg, *factor);
        return first;
    }
    if (x->op->id == SN_OP_DIV && last->kind == SN_T_NUMBER) {
        *factor = sn_term_binary(graph, sn_op_div, *factor, last);
        return first;
    }
    if (x->op->id != SN_OP_MUL || (first->kind != SN_T_NUMBER && last->kind != SN_T_NUMBER)) return NULL;
    sn_term *number = first->kind == SN_T_NUMBER ? first : last;
    *factor = times(graph, *factor, number->dtype == SN_F64 ? number : sn_term_binary(graph, sn_op_mul, one, number));
    return number == first ? last : first;
}

// A few factors are what people write; a longer chain is left to the kernels.
enum { MOST_FACTORS = 8 };

static bool is_in_memory(const sn_term *x) {
    return x->kind == SN_T_LOAD || x->kind == SN_T_SPARSE || x->kind == SN_T_PACKED;
}

// A product's operand without its scale factors, if that leaves it in memory as BLAS can read it.
static sn_term *unscaled_operand(sn_graph *graph, sn_term *x, bool only_signs, sn_term **factor) {
    sn_term *scale = *factor;
    const sn_term *view = NULL;
    sn_term *inner = x;
    for (int i = 0; inner && !is_in_memory(inner) && i <= MOST_FACTORS; i++) {
        bool first_view = inner->kind == SN_T_VIEW && !view;
        if (only_signs && !first_view && !sn_term_is_op(inner, SN_OP_NEG)) return x;
        if (first_view) view = inner;
        inner = first_view ? inner->operands[0] : peel_factor(graph, inner, &scale);
    }
    if (!inner || !is_in_memory(inner) || !sn_is_float(inner->dtype)) return x;
    *factor = scale;
    return view ? sn_term_review(graph, inner, view) : inner;
}

// Without its operands' scales a product may overflow or underflow where it would not as written. Only f16 has too
// small a range for that, so other operands give up their signs alone. Returns the factor that has been taken out.
static sn_term *take_out_scales(sn_graph *graph, sn_term **a, sn_term **b) {
    for (bool only_signs = (*a)->dtype != SN_F16 || (*b)->dtype != SN_F16;; only_signs = true) {
        sn_term *factor = sn_term_real(graph, 1);
        sn_term *left = unscaled_operand(graph, *a, only_signs, &factor);
        sn_term *right = unscaled_operand(graph, *b, only_signs, &factor);
        if (!only_signs && (sn_term_stored_type(left) != SN_F16 || sn_term_stored_type(right) != SN_F16)) continue;
        *a = left;
        *b = right;
        return factor;
    }
}

// The product of matrices a and b as a sum of elementwise products, in the shape and type of `dot`.
static sn_term *expand(sn_graph *graph, const sn_term *dot, sn_term *a, sn_term *b) {
    bool outer = a->shape[a->rank - 1] == 1;
    if (!outer && dot->rank == SN_MAX_RANK)
        sn_refuse(graph, SN_ERR_LIMIT, "this product takes at most %d axes", SN_MAX_RANK - 1);
    if (!outer) {
        a = sn_term_view(graph, a, SN_VIEW_EXPAND, SN_INTS(-1));
        b = sn_term_view(graph, b, SN_VIEW_EXPAND, SN_INTS(-3));
    }
    sn_term *result = sn_term_binary(graph, sn_op_mul, a, b);
    if (!outer) {
        const sn_op *combine = dot->dtype == SN_BOOL ? sn_op_maximum : sn_op_add;
        // The result wraps, so the sum may too.
        if (dot->dtype == SN_U8) result = sn_term_cast(graph, result, SN_I32);
        result = sn_term_fold(graph, combine, result, 1U << (result->rank - 2), SN_KEEP_AXES | SN_ALLOW_EMPTY);
    }
    if (!sn_is_float(dot->dtype)) result = sn_term_cast(graph, result, dot->dtype);
    return sn_term_reshape(graph, result, dot->rank, dot->shape);
}

// Checks the operands, and gives `dot` its shape.
static void shape_product(const sn_graph *graph, sn_term *dot, const sn_operand *operands) {
    const sn_term *a = operands[0].term;
    const sn_term *b = operands[1].term;
    const char *problem = NULL;
    if (a->rank == 0 || b->rank == 0)
        problem = "a product takes vectors and matrices; multiply by a scalar with *";
    else if (a->shape[a->rank - 1] != b->shape[b->rank > 1 ? b->rank - 2 : 0])
        problem = "the inner sizes differ";
    else if (!sn_broadcast_shape(&dot->rank, dot->shape, a->rank - 2, a->shape) ||
             !sn_broadcast_shape(&dot->rank, dot->shape, b->rank - 2, b->shape))
        problem = "the batch sizes do not broadcast";
    if (problem)
        sn_refuse(graph, SN_ERR_SHAPE, "%s is %s but %s is %s: %s", sn_operand_label(operands, 0, 2), SN_SHAPE_OF(a),
                  sn_operand_label(operands, 1, 2), SN_SHAPE_OF(b), problem);
    if (a->rank > 1) dot->shape[dot->rank++] = a->shape[a->rank - 2];
    if (b->rank > 1) dot->shape[dot->rank++] = b->shape[b->rank - 1];
}

// A deep product with few results has too few tiles to fill a GPU, while a reduction also shares out the depth. On an
// H100, over 20 shapes in three layouts, these limits in multiply-adds are where the reduction stops being faster.
enum { DEEP = 128, DEEP_WORK = 1 << 20, VERY_DEEP = 512, VERY_DEEP_WORK = 1 << 22 };

static bool is_small_and_deep(const sn_graph *graph, const sn_term *dot, int64_t k) {
    if (graph->device == SN_CPU || dot->rank != 2 || sn_is_half(dot->dtype) || k < DEEP) return false;
    return sn_term_count(dot) <= (k < VERY_DEEP ? DEEP_WORK : VERY_DEEP_WORK) / k;
}

// cuBLAS pads a product to whole tiles, so one with two small sizes is mostly padding. A reduction has no tiles, but
// loads both factors of every multiply-add. On an H100 it is 40 times as fast on batches of 3x3 matrices, 6 times on
// 8x8, and but for f64 a fifth faster on 16x16.
enum {
    THIN = 8,
    TINY = 16,
    THIN_MIN_WORK = 1 << 15,
};

static bool is_thin(const sn_graph *graph, const sn_term *dot, int64_t m, int64_t k, int64_t n) {
    if (graph->device == SN_CPU || dot->rank >= SN_MAX_RANK - 1 || sn_term_count(dot) < THIN_MIN_WORK / k) return false;
    return (m <= THIN) + (k <= THIN) + (n <= THIN) >= 2 ||
           (m <= TINY && k <= TINY && n <= TINY && dot->dtype != SN_F64);
}

// A GPU's tiles outrun a reduction once they are this many and this full, on an H100. They take no batches.
enum { TILED_SIDE = 16, TILED_RESULTS = 1 << 17, LONGEST_TILED_SIDE = 1 << 30, MOST_TILED_BITS = 36 };

static bool has_integer_product(const sn_graph *graph, const sn_term *dot, int64_t m, int64_t k, int64_t n) {
    int64_t results = sn_term_count(dot);
    if (n == 1 || k == 1 || results <= n || dot->rank == SN_MAX_RANK) return false;
    if (graph->device == SN_CPU) return true;
    return dot->rank == 2 && sn_least(m, n) >= TILED_SIDE && sn_most(m, n) <= LONGEST_TILED_SIDE &&
           results >= TILED_RESULTS && results >> MOST_TILED_BITS == 0;
}

static sn_term *product(sn_graph *graph, sn_term draft, sn_term *a, sn_term *b) {
    int64_t dropped[] = {a->rank == 1, b->rank == 1};
    if (dropped[0]) a = sn_term_view(graph, a, SN_VIEW_EXPAND, SN_INTS(0));
    if (dropped[1]) b = sn_term_view(graph, b, SN_VIEW_EXPAND, SN_INTS(1));
    sn_term *terms[] = {a, b};
    sn_draft_promote(&draft, terms, 2);

    int64_t m = a->shape[a->rank - 2];
    int64_t k = a->shape[a->rank - 1];
    int64_t n = b->shape[b->rank - 1];
    bool inner = m == 1 && n == 1;
    if (inner || k == 0 || m > INT32_MAX || n > INT32_MAX || k > INT32_MAX) return expand(graph, &draft, a, b);
    const sn_dtype dtype = draft.dtype;
    if (!sn_is_float(dtype)) {
        if (!has_integer_product(graph, &draft, m, k, n)) return expand(graph, &draft, a, b);
        // Bytes and bools are multiplied as i32.
        for (int i = 0; i < 2; i++) terms[i] = sn_term_cast(graph, terms[i], sn_register_type(dtype));
        sn_draft_promote(&draft, terms, 2);
    }

    draft.operands = terms;
    draft.params = dropped;
    draft.operand_count = draft.param_count = 2;
    // A batch of row vectors is a matrix if they share b. The CPU's own product takes them even if not.
    bool has_rows = sn_term_count(&draft) > n && (graph->device == SN_CPU || sn_term_count(b) == k * n);
    bool has_vector = (n == 1 || (m == 1 && !has_rows)) && draft.rank < SN_MAX_RANK - 1;
    if (!sn_is_float(dtype)) return sn_term_cast(graph, sn_term_intern(graph, &draft), dtype);
    if (k == 1 || has_vector || is_small_and_deep(graph, &draft, k) || is_thin(graph, &draft, m, k, n))
        draft.expansion = expand(graph, &draft, a, b);
    return sn_term_intern(graph, &draft);
}

static sn_term *transposed(sn_graph *graph, sn_term *x) {
    return x->rank == 2 ? sn_term_view(graph, x, SN_VIEW_SWAPAXES, SN_INTS(0, 1)) : x;
}

static sn_term *sparse_product(sn_graph *graph, sn_term *a, sn_term *b) {
    if (sn_is_sparse(a->layout) && sn_is_sparse(b->layout)) sn_refuse_dense(graph, "both operands are sparse");
    if (a->rank > 2 || b->rank > 2)
        sn_refuse(graph, SN_ERR_SHAPE, "a sparse matrix multiplies a vector or a matrix, not a batch: reshape it");
    if (sn_is_sparse(a->layout)) return sn_term_sparse_product(graph, a, b);
    return transposed(graph, sn_term_sparse_product(graph, transposed(graph, b), transposed(graph, a)));
}

sn_term *sn_term_dot(sn_graph *graph, const sn_operand *operands) {
    sn_term draft = {.kind = SN_T_DOT};
    shape_product(graph, &draft, operands);
    sn_term *a = operands[0].term;
    sn_term *b = operands[1].term;
    bool as_written = graph->settings.unfolded || graph->settings.unfused;
    sn_term *factor = as_written ? sn_term_real(graph, 1) : take_out_scales(graph, &a, &b);
    sn_term *dot =
        sn_is_sparse(a->layout) || sn_is_sparse(b->layout) ? sparse_product(graph, a, b) : product(graph, draft, a, b);
    if (factor->kind == SN_T_LITERAL) return dot;
    sn_guard_scale(graph, factor);
    return sn_term_binary(graph, sn_op_mul, dot, factor);
}

// Takes `factor * x` as one of the statement's two addends.
static bool match_addend(sn_graph *graph, const sn_statement *statement, sn_term *x, sn_term *factor,
                         sn_bare_product *match) {
    bool shared = false;
    bool transposed = false;
    bool is_triangle = false;
    for (int i = 0; x && i < MOST_FACTORS; i++) {
        if (x == statement->destination && !transposed && !is_triangle && !match->beta) {
            match->beta = factor;
            return true;
        }
        shared |= x->uses > 1 || x->home || (x->stored && !sn_term_is_product(x));
        if (sn_term_is_product(x) && !match->dot) {
            *match = (sn_bare_product){.dot = x,
                                       .alpha = factor,
                                       .beta = match->beta,
                                       .transposed = transposed,
                                       .is_triangle = is_triangle,
                                       .shared = shared};
            return true;
        }
        transposed ^= sn_term_is_transpose(x);
        is_triangle |= x->is_triangle;
        const bool passes = sn_term_is_transpose(x) || x->is_triangle || x->kind == SN_T_LET;
        x = passes ? x->operands[0] : peel_factor(graph, x, &factor);
    }
    return false;
}

static bool fills(const sn_bare_product *match, const sn_term *destination) {
    const sn_term *dot = match->dot;
    if (match->is_triangle) return destination->rank == 1 && destination->shape[0] == sn_packed_count(dot->shape[0]);
    if (dot->rank != destination->rank) return false;
    for (int axis = 0; axis < dot->rank; axis++)
        if (dot->shape[axis] != destination->shape[match->transposed ? 1 - axis : axis]) return false;
    return true;
}

bool sn_match_bare_product(sn_graph *graph, const sn_statement *statement, sn_bare_product *match) {
    *match = (sn_bare_product){0};
    sn_term *value = statement->value;
    const sn_term *destination = statement->destination;
    if (!destination || statement->scatter || !sn_is_float(destination->dtype) || !value->has_dot) return false;

    sn_term *one = sn_term_real(graph, 1);
    bool subtracts = sn_term_is_op(value, SN_OP_SUB);
    if (subtracts || sn_term_is_op(value, SN_OP_ADD)) {
        sn_term *sign = subtracts ? sn_term_unary(graph, sn_op_neg, one) : one;
        if (!match_addend(graph, statement, value->operands[0], one, match) ||
            !match_addend(graph, statement, value->operands[1], sign, match))
            return false;
        match->shared |= value->uses > 1 || value->stored;
    } else if (!match_addend(graph, statement, value, one, match)) {
        return false;
    }

    if (!match->dot || !fills(match, destination)) return false;
    bool scaled = match->alpha != one || (match->beta && match->beta != one);
    return !(graph->settings.unfolded && scaled) && !(graph->settings.unfused && (scaled || match->beta));
}

// Whether x is used once, has not been computed yet, and is a matrix like the destination.
static bool is_part_of_layer(const sn_term *x, const sn_term *destination) {
    return x->uses == 1 && !x->home && (!x->stored || x->kind == SN_T_DOT) && x->dtype == destination->dtype &&
           x->rank == 2 && x->shape[0] == destination->shape[0] && x->shape[1] == destination->shape[1];
}

bool sn_match_layer(sn_graph *graph, const sn_statement *statement, sn_bare_product *match) {
    const sn_term *destination = statement->destination;
    sn_term *x = statement->value;
    if (!x->has_dot || destination->rank != 2 || !is_part_of_layer(x, destination)) return false;
    *match = (sn_bare_product){.alpha = sn_term_real(graph, 1), .rectifies = sn_term_is_op(x, SN_OP_RELU)};
    if (match->rectifies) x = x->operands[0];
    if (sn_term_is_op(x, SN_OP_ADD) && is_part_of_layer(x, destination)) {
        int dot = x->operands[1]->kind == SN_T_DOT;
        match->bias = x->operands[1 - dot];
        x = x->operands[dot];
    }
    match->dot = x;
    return (match->bias || match->rectifies) && x->kind == SN_T_DOT && is_part_of_layer(x, destination);
}

// On an H100 at n=5000, cuBLAS's packed routines take 200 to 450 us, and a generated kernel about 50.
static bool suits_blas(const sn_graph *graph, const sn_term *packed) {
    return !sn_is_half(packed->dtype) && graph->device == SN_CPU;
}

const sn_term *sn_packed_operand(const sn_graph *graph, const sn_term *dot) {
    const sn_term *a = dot->operands[0];
    const sn_term *b = dot->operands[1];
    if (a->rank != 2 || b->rank != 2 || a->shape[1] == 1) return NULL;
    const sn_term *matrix = b->shape[1] == 1 ? a : a->shape[0] == 1 ? b : NULL;
    return matrix && matrix->kind == SN_T_PACKED && matrix->dtype == dot->dtype && suits_blas(graph, matrix) ? matrix
                                                                                                             : NULL;
}

bool sn_match_packed_update(sn_graph *graph, sn_statement *statement) {
    const sn_term *packed = statement->destination;
    sn_bare_product match;
    if (packed->layout != SN_PACKED || !suits_blas(graph, packed) || !sn_match_bare_product(graph, statement, &match))
        return false;
    if (match.dot->kind != SN_T_DOT || !match.beta || match.beta->kind != SN_T_LITERAL) return false;
    sn_term *column = match.dot->operands[0];
    if (column->kind != SN_T_LOAD || column->shape[1] != 1 || column->dtype != packed->dtype) return false;

    // A new view is of the memory as it is now, so this also rules out a vector that has changed since it was read.
    sn_term *x = sn_term_view(graph, column, SN_VIEW_SELECT, SN_INTS(1, 0));
    if (sn_term_view(graph, x, SN_VIEW_EXPAND, SN_INTS(1)) != column ||
        transposed(graph, column) != match.dot->operands[1])
        return false;
    sn_term *values = sn_structured_values(graph, packed);
    sn_place from = sn_load_place(x);
    sn_place to = sn_load_place(values);
    if (from.geometry.strides[0] < 1 || from.geometry.strides[0] > INT32_MAX || sn_places_overlap(graph, &from, &to))
        return false;
    *statement = (sn_statement){.destination = values, .value = x, .outer_scale = match.alpha};
    return true;
}
