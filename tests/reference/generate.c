// Grows each tree from its root: a term is asked for a shape, and picks operands that give it.
#include "reference/generate.h"

#include <string.h>

#include "support/harness.h"

enum { MAX_REMEMBERED = 64 };

typedef struct term_list {
    term *at[MAX_REMEMBERED];
    int count;
} term_list;

static struct generator {
    unsigned features;
    sn_dtype dtype;
    int64_t most_elements, least_inner;
    uint64_t twist;
    int details, twisted_detail;
    term_list memories; // inputs that further tensors may lie in
    term_list terms;    // worth using again
    term_list writable; // and as destinations
    term_list sparse, packed;
} the;

static bool uses(feature wanted, int chances) {
    return (the.features & wanted) && one_in(chances);
}

static term *remember(term_list *list, term *t) {
    if (t) list->at[list->count < MAX_REMEMBERED ? list->count++ : random_int(0, MAX_REMEMBERED - 1)] = t;
    return t;
}

static extents shape_of(const term *t) {
    extents shape = {.rank = t->value.rank};
    memcpy(shape.at, t->value.shape, (size_t)shape.rank * sizeof(int64_t));
    return shape;
}

// The count of elements with axes of size 0 taken as 1, so that no part of a shape has more bulk than the whole.
static int64_t bulk_of(extents shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.at[axis] ? shape.at[axis] : 1;
    return count;
}

static bool broadcasts_to(extents small, extents shape) {
    for (int back = 1; back <= small.rank && small.rank <= shape.rank; back++)
        if (small.at[small.rank - back] != 1 && small.at[small.rank - back] != shape.at[shape.rank - back])
            return false;
    return small.rank <= shape.rank;
}

static bool is_same(extents a, extents b) {
    return broadcasts_to(a, b) && broadcasts_to(b, a);
}

static bool holds_as_many(extents own, extents wanted) {
    return count_of(own) >= count_of(wanted);
}

// A term from the list, the later the likelier, whose shape fits; or NULL.
static term *recall(const term_list *list, extents shape, bool (*fits)(extents own, extents wanted)) {
    for (int i = list->count - 1; i >= 0; i--)
        if (fits(shape_of(list->at[i]), shape) && one_in(2)) return list->at[i];
    return NULL;
}

static sn_dtype random_dtype(void) {
    return uses(USE_MIXED_DTYPES, 2) ? (sn_dtype)random_int(0, SN_DTYPE_COUNT - 1) : the.dtype;
}

// Floats are mostly small multiples of a quarter, with which much arithmetic is exact.
static term *new_memory(sn_dtype dtype, int64_t count) {
    number *values = case_numbers(count);
    bool any_float = one_in(4), nonfinite = uses(USE_NONFINITE, 3);
    for (int64_t i = 0; i < count; i++) {
        values[i] = dtype == SN_BOOL ? one_in(2) : dtype == SN_U8 ? random_int(0, 255) : random_int(-12, 12);
        if (!is_float(dtype)) continue;
        values[i] = any_float ? random_real(-3, 3) : values[i] / 4;
        if (nonfinite && one_in(8 + (int)count / 4)) values[i] = one_in(2) ? NAN : one_in(2) ? INFINITY : -INFINITY;
    }
    return t_input(tensor_of(dtype, SHAPE(count), values, count));
}

// A detail is drawn from a stream of its own, so that twisting it leaves the rest of the case as it was. Returns the
// seed to go on with.
static uint64_t begin_detail(void) {
    uint64_t resume = random_bits();
    seed_random(~resume + (++the.details == the.twisted_detail ? the.twist : 0));
    return resume;
}

typedef struct layout {
    int64_t strides[SN_MAX_RANK], offset, span;
} layout;

static layout random_layout(extents shape, bool writable) {
    bool plain = !uses(USE_STRIDES, 2), padded = !plain && one_in(2), reordered = !plain && one_in(2);
    extents order = random_order(shape.rank);
    layout result = {.span = 1};
    int64_t next = padded && one_in(4) ? 2 : 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        int64_t axis = reordered ? order.at[i] : i, last = shape.at[axis] > 0 ? shape.at[axis] - 1 : 0;
        if (!plain && !writable && one_in(10)) continue; // a stride of 0
        result.strides[axis] = !plain && one_in(6) ? -next : next;
        if (result.strides[axis] < 0) result.offset += last * next;
        result.span += last * next;
        next = next * (last + 1) + (padded && one_in(2) ? random_int(1, 4) : 0);
    }
    return result;
}

static term *tensor(extents shape, bool writable) {
    sn_dtype dtype = random_dtype();
    uint64_t resume = begin_detail();
    layout place = random_layout(shape, writable);
    seed_random(resume);

    resume = begin_detail();
    term *memory = NULL;
    if (the.memories.count > 0 && uses(USE_OVERLAP, 2)) memory = the.memories.at[random_int(0, the.memories.count - 1)];
    if (!memory || memory->value.shape[0] < place.span) {
        int64_t slack = uses(USE_OVERLAP | USE_STRIDES, 2) ? random_int(1, 9) : 0;
        memory = remember(&the.memories, new_memory(dtype, place.span + slack));
    }
    if (one_in(2)) place.offset += random_int(0, memory->value.shape[0] - place.span);
    term *t = t_strided(memory, place.offset, ints_of(&shape), place.strides);
    if (writable) remember(&the.writable, t);
    seed_random(resume);
    return t;
}

static term *tree(extents shape, int depth);

// The values of a sparse or packed matrix, perhaps in memory that other tensors use.
static term *float_vector(int64_t count) {
    term *memory = uses(USE_OVERLAP, 2) ? recall(&the.memories, (extents){1, {count}}, holds_as_many) : NULL;
    if (!memory || (memory->tensor.dtype != SN_F32 && memory->tensor.dtype != SN_F64))
        memory = remember(&the.memories, new_memory(random_dtype() == SN_F64 ? SN_F64 : SN_F32, count + 1));
    return t_strided(memory, random_int(0, memory->value.shape[0] - count), SHAPE(count), (int64_t[]){1});
}

// This and the next give NULL where the shape does not suit.
static term *packed_matrix(extents shape) {
    int64_t n = shape.at[0];
    if (shape.rank != 2 || shape.at[1] != n) return NULL;
    return t_packed(float_vector(n * (n + 1) / 2), (sn_layout)random_int(SN_PACKED, SN_PACKED_UPPER), n);
}

static term *sparse_matrix(extents shape) {
    if (shape.rank != 2) return NULL;
    term *known = recall(&the.sparse, shape, is_same);
    if (known) return known;
    term *values = float_vector(random_int(0, count_of(shape)) / (one_in(2) ? 1 : 8));
    return remember(&the.sparse, t_sparse(values, one_in(3) ? SN_CSC : SN_CSR, shape.at[0], shape.at[1]));
}

// Work on a sparse matrix that keeps its zeros. It may stand only in a product or a sum.
static term *sparse_tree(extents shape, int depth) {
    if (shape.rank != 2 || bulk_of(shape) > the.most_elements) return NULL;
    switch (depth > 0 ? random_int(0, 6) : -1) {
    case 0: return t_view(sparse_tree((extents){2, {shape.at[1], shape.at[0]}}, depth - 1), SN_VIEW_TRANSPOSE, SCALAR);
    case 1: return T(mul, t_real(0.5), sparse_tree(shape, depth - 1));
    case 2: return T(tanh, sparse_tree(shape, depth - 1));
    case 3: {
        term *dense = tree(with_random_ones(shape), depth - 1);
        return T(mul, sparse_tree(shape, depth - 1), dense);
    }
    case 4: {
        term *s = sparse_tree(shape, depth - 1);
        if (one_in(2)) s = model_let(s);
        return T(sub, s, T(mul, s, s));
    }
    default: return sparse_matrix(shape);
    }
}

static term *leaf(extents shape) {
    term *packed = uses(USE_PACKED, 2) ? packed_matrix(shape) : NULL;
    if (remember(&the.packed, packed)) return one_in(3) ? t_view(packed, SN_VIEW_TRANSPOSE, SCALAR) : packed;
    if (!uses(USE_POSITIONS, 4) || shape.rank == 0) return tensor(shape, one_in(2));
    if (one_in(3)) return t_far_positions(ints_of(&shape));
    if (one_in(2)) return t_uniform(ints_of(&shape), random_int(0, 99), 5);
    int64_t axis = random_int(0, shape.rank - 1);
    return t_index(ints_of(&shape), (sn_ints){&axis, one_in(2)});
}

static term *number_beside(const term *other) {
    static const double reals[] = {0, 1, 2, 0.5, -1.5, 0.1, 3.25};
    sn_dtype dtype = other->value.type.dtype;
    bool real = one_in(is_float(dtype) ? 2 : 6);
    uint64_t resume = begin_detail();
    term *t = real ? t_real(reals[random_int(0, COUNT_OF(reals) - 1)])
                   : t_integer(random_int(dtype == SN_U8 || dtype == SN_BOOL ? 0 : -2, 5));
    seed_random(resume);
    // Arithmetic among numbers happens on the host.
    if (one_in(8)) t = t_map(one_in(2) ? sn_op_mul : one_in(2) ? sn_op_add : sn_op_div, (term *[]){t, t_integer(3)});
    return t;
}

// Something that broadcasts to the shape of `other`.
static term *operand_beside(const term *other, int depth) {
    if (one_in(4)) return number_beside(other);
    term *known = uses(USE_SHARING, 2) ? recall(&the.terms, shape_of(other), broadcasts_to) : NULL;
    return known ? known : tree(one_in(3) ? with_random_ones(shape_of(other)) : shape_of(other), depth);
}

static const sn_op *random_op(void) {
    static const sn_op *const common[] = {sn_op_add, sn_op_add, sn_op_sub, sn_op_mul,     sn_op_mul,
                                          sn_op_div, sn_op_neg, sn_op_lt,  sn_op_maximum, sn_op_where};
    if (uses(USE_ALL_OPS, 2)) return sn_op_by_id((sn_op_id)random_int(0, SN_OP_USER - 1));
    return common[random_int(0, COUNT_OF(common) - 1)];
}

static term *map(extents shape, int depth) {
    term *x = tree(shape, depth), *operands[3] = {x, x, x};
    if (uses(USE_MIXED_DTYPES, 8)) return t_cast(x, random_dtype());
    const sn_op *op = random_op();
    // The operand of the full shape is never a condition, so that one of the values is no number.
    int first_value = op->rule == SN_RULE_SELECT;
    int full = op->id == SN_OP_POW ? 0 : (int)random_int(first_value, op->arity - 1);
    ref_type type = x->value.type;
    for (int i = 0; i < op->arity; i++) {
        operands[i] = i == full ? x : operand_beside(x, depth);
        if (!operands[i]) return x;
        if (i >= first_value) type = promote(type, operands[i]->value.type);
    }
    if (op->id == SN_OP_POW && !is_float(type.dtype) && operands[1]->value.type.weak) operands[1] = t_integer(3);
    return op_accepts(op, type) ? t_map(op, operands) : x;
}

static int64_t inner_size(extents shape) {
    int64_t room = the.most_elements / (count_of(shape) ? count_of(shape) : 1);
    return random_int(1, one_in(3) && room > 5 ? (room < 2000 ? room : 2000) : 5);
}

static sn_reduction random_reduction(void) {
    return one_in(2) ? (one_in(3) ? SN_MAX : SN_SUM) : (sn_reduction)random_int(SN_SUM, SN_LOGSUMEXP);
}

// A reduction whose result has the shape.
static term *reduction(extents shape, int depth) {
    sn_reduction kind = random_reduction();
    bool keeps = one_in(2), may_be_empty = kind <= SN_PROD || kind == SN_ANY || kind == SN_ALL;
    int64_t axes[SN_MAX_RANK + 1];
    int count = 0;
    for (int axis = 0; axis <= shape.rank; axis++) {
        bool is_possible = keeps ? axis < shape.rank && shape.at[axis] == 1 : shape.rank < SN_MAX_RANK;
        if (!is_possible || one_in(count ? 1 + one_in(2) : 2)) continue;
        int64_t size = may_be_empty && one_in(30) ? 0 : inner_size(shape);
        shape = inserted(keeps ? removed(shape, axis) : shape, axis, size);
        axes[count++] = axis;
    }
    term *x = count && kind == SN_SUM && uses(USE_SPARSE, 2) ? sparse_tree(shape, depth) : NULL;
    if (!x && count) x = tree(shape, depth);
    if (!x) return NULL;
    if (count == shape.rank && one_in(2)) count = 0;
    for (int i = 0; i < count; i++) axes[i] = either_end((int)axes[i], shape.rank);
    if (keeps) axes[count++] = SN_KEEPDIMS;
    return t_reduce(kind, x, (sn_ints){axes, count});
}

// A value combined with a reduction of itself, as in a normalisation.
static term *chain(extents shape, int depth) {
    if (shape.rank == 0 || count_of(shape) == 0) return NULL;
    term *x = tree(shape, depth);
    int64_t axis = one_in(2) ? shape.rank - 1 : random_int(0, shape.rank - 1);
    if (one_in(4)) return t_reduce(one_in(2) ? SN_SOFTMAX : SN_LOG_SOFTMAX, x, SN_INTS(axis));
    term *total = t_reduce(random_reduction(), x, one_in(6) ? SN_INTS(SN_KEEPDIMS) : SN_INTS(axis, SN_KEEPDIMS));
    return t_map(one_in(3) ? sn_op_mul : sn_op_add, (term *[]){x, remember(&the.terms, total)});
}

static term *product(extents shape, int depth) {
    int64_t inner = one_in(30) ? 0 : inner_size(shape) * (one_in(4) ? 4 : 1);
    if (shape.rank >= SN_MAX_RANK - 1) return NULL; // a product takes one more axis while it is computed
    if (count_of(shape) * inner > 16 * the.most_elements) return NULL;
    if (the.least_inner) inner = the.least_inner + (one_in(2) ? 0 : random_int(1, 20));
    bool outer = shape.rank == 2 && one_in(5);
    extents a = {1, {outer ? shape.at[0] : inner}}, b = {1, {outer ? shape.at[1] : inner}};
    if (!outer && shape.rank > 0 && (shape.rank == 1 || one_in(5))) {
        if (one_in(2))
            a = inserted(shape, shape.rank, inner);
        else
            b = inserted(shape, shape.rank - 1, inner);
    } else if (!outer && shape.rank > 1) {
        a = b = shape;
        a.at[shape.rank - 1] = b.at[shape.rank - 2] = inner;
        extents *shared = one_in(2) ? &a : &b;
        while (shared->rank > 2 && one_in(2)) *shared = removed(*shared, 0);
        if (shared->rank > 2 && one_in(3)) shared->at[0] = 1;
    }
    bool may_be_sparse = !outer && a.rank <= 2 && b.rank <= 2 && uses(USE_SPARSE, 1), left = one_in(2);
    term *x = (may_be_sparse && left ? sparse_tree : tree)(a, depth);
    term *y = (may_be_sparse && !left ? sparse_tree : tree)(b, depth);
    return !x || !y ? NULL : outer ? t_outer(x, y) : t_dot(x, y);
}

static term *join(extents shape, int depth) {
    if (shape.rank == 0) return NULL;
    int axis = (int)random_int(0, shape.rank - 1), count = (int)random_int(2, 3);
    int64_t rest = shape.at[axis];
    if (one_in(2)) {
        int64_t before = random_int(0, rest / 2), after = random_int(0, (rest - before) / 2);
        shape.at[axis] = rest - before - after;
        term *x = tree(shape, depth);
        return t_pad(x, either_end(axis, shape.rank), before, after, t_integer(random_int(0, 1)));
    }
    term *parts[3];
    for (int i = 0; i < count; i++) {
        shape.at[axis] = i == count - 1 ? rest : random_int(0, rest);
        rest -= shape.at[axis];
        parts[i] = tree(shape, depth);
    }
    return t_concatenate(either_end(axis, shape.rank), parts, count);
}

static term *random_index(extents shape, int64_t size, int depth) {
    sn_dtype dtype = one_in(2) ? SN_I32 : SN_I64;
    if (one_in(3)) return T(mod, t_cast(tree(shape, depth), dtype), t_integer(size));
    if (size <= 256 && one_in(6)) return t_input(random_integers(SN_U8, ints_of(&shape), 0, size - 1));
    return t_input(random_integers(dtype, ints_of(&shape), -size, size - 1));
}

static term *gather(extents shape, int depth, term_maker *make) {
    int first = (int)random_int(0, shape.rank), count = one_in(3) ? 2 : 1;
    extents picks = {0}, source = shape;
    while (first < source.rank && picks.rank < 2 && !one_in(picks.rank ? 1 + one_in(2) : 6)) {
        picks = inserted(picks, picks.rank, source.at[first]);
        source = removed(source, first);
    }
    if (source.rank + count > SN_MAX_RANK) return NULL;
    for (int i = 0; i < count; i++) source = inserted(source, first, inner_size(source));
    term *x = make(source, depth), *indices[2];
    if (!x) return NULL;
    for (int i = 0; i < count; i++)
        indices[i] = random_index(i ? with_random_ones(picks) : picks, source.at[first + i], depth);
    return t_gather(x, first, indices, count);
}

static term *tree(extents shape, int depth) {
    if (bulk_of(shape) > the.most_elements) return NULL;
    term *t = uses(USE_SHARING, depth > 0 ? 5 : 2) ? recall(&the.terms, shape, is_same) : NULL;
    if (!t && (depth == 0 || one_in(6))) t = leaf(shape);
    if (!t && uses(USE_VIEWS, 3)) t = random_view(shape, depth - 1, tree, false);
    if (!t && uses(USE_REDUCTIONS, 3)) t = one_in(2) ? reduction(shape, depth - 1) : chain(shape, depth - 1);
    if (!t && uses(USE_PRODUCTS, the.least_inner ? 2 : 4)) t = product(shape, depth - 1);
    if (!t && uses(USE_JOINS, 4)) t = join(shape, depth - 1);
    if (!t && uses(USE_GATHERS, 4)) t = gather(shape, depth - 1, tree);
    if (!t) t = map(shape, depth - 1);
    // Sharing doubles a term's text at every level.
    return strlen(t->text) < 400 ? remember(&the.terms, t) : t;
}

static term *destination(extents shape, int depth) {
    if (bulk_of(shape) > the.most_elements) return NULL;
    term *t = uses(USE_OVERLAP | USE_SHARING, 2) ? recall(&the.writable, shape, is_same) : NULL;
    if (!t && depth > 0 && uses(USE_VIEWS, 3)) t = random_view(shape, depth - 1, destination, true);
    return t ? t : tensor(shape, true);
}

static void add_temporary(term *value) {
    term *t = remember(&the.terms, model_let(value));
    // Nothing says in which type the others are held once they are written to.
    ref_type type = t->value.type;
    if (!type.weak && type.dtype != SN_F16 && type.dtype != SN_BF16 && !t->value.may_skip_zeros)
        remember(&the.writable, t);
}

static void add_statement(extents shape, int depth, bool is_last) {
    term *value = tree(one_in(8) ? with_random_ones(shape) : shape, depth);
    if (!is_last && one_in(3)) {
        add_temporary(value);
        return;
    }
    term *scattered = uses(USE_GATHERS, 3) ? gather(shape, 1, destination) : NULL;
    term *target = scattered;
    if (!target && uses(USE_SPARSE, 3)) target = sparse_matrix(shape);
    if (target && !scattered && one_in(2)) value = T(add, T(mul, t_real(0.5), target), value);
    if (!target && uses(USE_PACKED, 2)) target = recall(&the.packed, shape, is_same);
    if (!target) target = destination(shape, 2);
    sn_assignment assignment = one_in(2) ? SN_SET : (sn_assignment)random_int(SN_SET_ADD, SN_SET_DIV);
    if (scattered || target->kind == TERM_TEMPORARY) value = t_cast(value, target->value.type.dtype);
    // A whole temporary would take on another shape or type.
    if (target->kind == TERM_TEMPORARY) value = t_view(value, SN_VIEW_BROADCAST, ints_of(&shape));
    if (target->kind == TERM_TEMPORARY && assignment == SN_SET_DIV) assignment = SN_SET;
    if (assignment == SN_SET_SUB && !op_accepts(sn_op_sub, promote(target->value.type, value->value.type)))
        assignment = SN_SET_ADD;
    model_assign(target, assignment, value);
    bool is_sparse = target->tensor.layout == SN_CSR || target->tensor.layout == SN_CSC;
    if (!scattered && !is_sparse) remember(&the.terms, target);
}

static extents related_shape(extents base) {
    if (base.rank == 0 || !one_in(3)) return base;
    int axis = (int)random_int(0, base.rank - 1);
    extents without = removed(base, axis);
    return one_in(2) ? without : inserted(without, one_in(2) ? axis : 0, one_in(3) ? base.at[axis] : 1);
}

void generate_case(case_outline outline) {
    int details_before = the.details;
    model_begin();
    seed_random(outline.seed);
    the = (struct generator){.dtype = one_in(2) ? SN_F32 : (sn_dtype)random_int(0, SN_DTYPE_COUNT - 1)};
    the.features = (unsigned)random_bits() & (USE_PACKED - 1);
    if (one_in(2)) the.features &= (unsigned)random_bits();
    the.features |= outline.features | (outline.statements > 1 ? USE_SHARING : 0);
    the.most_elements = 3000 + 2 * bulk_of(outline.base);
    the.least_inner = outline.least_inner;
    the.twist = outline.twist;
    if (outline.twist && details_before) the.twisted_detail = 1 + (int)(outline.twist % (uint64_t)details_before);
    for (int i = 1; i <= outline.statements; i++)
        add_statement(related_shape(outline.base), outline.depth, i == outline.statements);
}
