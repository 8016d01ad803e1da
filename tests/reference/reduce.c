// Reductions and products.
#include "reference/array.h"
#include "support/tensors.h"

// Pairwise summation rounds log2(n) times above its leaves. NumPy's leaves are 16 additions deep; these may be 32.
enum { LEAF_ROUNDINGS = 32 };

// `length` consecutive elements of an array.
typedef struct row {
    const array *x;
    int64_t start, length;
} row;

static estimate item(row r, int64_t i) {
    return *array_element(r.x, r.start + i);
}

static estimate fold(const sn_op *op, ref_type type, estimate total, row r) {
    for (int64_t i = 0; i < r.length; i++) total = estimate_op(op, type, (estimate[]){total, item(r, i)});
    return total;
}

static estimate float_sum(sn_dtype dtype, row r) {
    estimate total = {0, 0};
    number size = 0, scale = 1, lost = 0;
    for (int64_t i = 0; i < r.length; i++) {
        estimate x = item(r, i);
        total.error += x.error;
        if (!isfinite(x.value) || !isfinite(total.value)) {
            total.value += x.value;
        } else { // Kahan's summation keeps the reference's own error far below f64's
            number term = x.value - lost, next = total.value + term;
            lost = (next - total.value) - term;
            total.value = next;
        }
        if (isfinite(x.value)) size += fabsl(x.value);
        while (scale < 0x1p24 && total.error == 0 && x.value * scale != rintl(x.value * scale)) scale *= 2;
    }
    if (isinf(total.error) || size > highest_of(dtype) / 2) return UNKNOWN;
    if (!isfinite(total.value)) return (estimate){total.value, 0};
    // Small multiples of one power of two add up exactly in any order.
    if (total.error == 0 && scale < 0x1p24 && size * scale < 1 / ulp_of(dtype, 1)) return total;
    return rounded(total, dtype, LEAF_ROUNDINGS + log2((double)r.length), size);
}

static estimate float_product(sn_dtype dtype, row r) {
    number largest = 1, smallest = 1; // of the partial products in any order
    for (int64_t i = 0; i < r.length; i++) {
        estimate x = item(r, i);
        if (fabsl(x.value) + x.error > 1) largest *= fabsl(x.value) + x.error;
        if (fabsl(x.value) < 1 && x.value != 0) smallest *= fabsl(x.value);
    }
    if (!(largest < 1e30) || smallest < 1e-30) return UNKNOWN;
    estimate total = fold(sn_op_mul, (ref_type){dtype, false}, (estimate){1, 0}, r);
    return rounded(total, dtype, (double)r.length, total.value);
}

static estimate first_extreme(int sign, row r) {
    int64_t best = 0;
    for (int64_t i = 0; i < r.length && !isnan(item(r, best).value); i++)
        if (isnan(item(r, i).value) || sign * item(r, i).value > sign * item(r, best).value) best = i;
    for (int64_t i = 0; i < r.length; i++) {
        double doubt = item(r, i).error + item(r, best).error;
        if (isinf(doubt) || (i != best && doubt > 0 && fabsl(item(r, i).value - item(r, best).value) <= doubt))
            return UNKNOWN;
    }
    return (estimate){best, 0};
}

static estimate reduce_row(sn_reduction kind, ref_type type, row r) {
    sn_dtype dtype = working_dtype(type);
    switch (kind) {
    case SN_SUM: return is_float(dtype) ? float_sum(dtype, r) : fold(sn_op_add, type, (estimate){0, 0}, r);
    case SN_PROD: return is_float(dtype) ? float_product(dtype, r) : fold(sn_op_mul, type, (estimate){1, 0}, r);
    case SN_MAX: return fold(sn_op_maximum, type, item(r, 0), r);
    case SN_MIN: return fold(sn_op_minimum, type, item(r, 0), r);
    case SN_ANY: return fold(sn_op_bit_or, type, (estimate){0, 0}, r);
    case SN_ALL: return fold(sn_op_bit_and, type, (estimate){1, 0}, r);
    default: return first_extreme(kind == SN_ARGMAX ? 1 : -1, r);
    }
}

// One of the kinds that reduce_row knows, over the axes whose bits are set, which stay with size 1.
static array basic(sn_reduction kind, array x, unsigned axes) {
    if (kind == SN_ANY || kind == SN_ALL) x = array_cast(x, SN_BOOL);
    bool counts = kind == SN_ARGMAX || kind == SN_ARGMIN;
    bool widens = (kind == SN_SUM || kind == SN_PROD) && !is_float(x.type.dtype);

    int64_t order[SN_MAX_RANK], shape[SN_MAX_RANK], length = 1;
    int placed = 0;
    for (unsigned reduced = 0; reduced < 2; reduced++) {
        for (int axis = 0; axis < x.rank; axis++) {
            if ((axes >> axis & 1) != reduced) continue;
            order[placed++] = axis;
            shape[axis] = reduced ? 1 : x.shape[axis];
            if (reduced) length *= x.shape[axis];
        }
    }
    array rows = array_view(x, SN_VIEW_TRANSPOSE, (sn_ints){order, x.rank});
    array result = array_new(counts || widens ? (ref_type){SN_I64, false} : x.type, x.rank, shape);
    for (int64_t i = 0, count = array_count(&result); i < count; i++)
        result.at[i] = reduce_row(kind, result.type, (row){&rows, i * length, length});
    return result;
}

static array apply(const sn_op *op, array x, array y) {
    return array_map(op, (array[]){x, y});
}

static array mean(array x, unsigned axes) {
    int64_t length = 1;
    for (int axis = 0; axis < x.rank; axis++)
        if (axes >> axis & 1) length *= x.shape[axis];
    // Multiplying by a rounded reciprocal is as good as dividing.
    estimate reciprocal = {1 / (number)length, length ? 0x1p-52 / (double)length : 0};
    return apply(sn_op_mul, basic(SN_SUM, x, axes), (array){.type = {SN_F64, true}, .at = &reciprocal});
}

static array variance(array x, unsigned axes) {
    array deviation = apply(sn_op_sub, x, mean(x, axes));
    return mean(array_map(sn_op_square, &deviation), axes);
}

static array exponential(sn_reduction kind, array x, unsigned axes) {
    array peak = basic(SN_MAX, x, axes);
    for (int64_t i = 0, count = array_count(&peak); i < count; i++)
        if (isinf(peak.at[i].value)) peak.at[i] = UNKNOWN; // libraries differ
    array shifted = apply(sn_op_sub, x, peak), powers = array_map(sn_op_exp, &shifted);
    array total = basic(SN_SUM, powers, axes);
    if (kind == SN_SOFTMAX) return apply(sn_op_div, powers, total);
    array logarithm = array_map(sn_op_log, &total);
    return kind == SN_LOGSUMEXP ? apply(sn_op_add, logarithm, peak) : apply(sn_op_sub, shifted, logarithm);
}

static array keeping_axes(sn_reduction kind, array x, unsigned axes) {
    bool in_floats = kind == SN_MEAN || kind == SN_VAR || kind == SN_STD || kind >= SN_LOGSUMEXP;
    if (!in_floats) return basic(kind, x, axes);
    if (!is_float(x.type.dtype)) x = apply(sn_op_div, x, (array){.type = {SN_I64, true}, .at = &(estimate){1, 0}});
    if (kind >= SN_LOGSUMEXP) return exponential(kind, x, axes);
    if (kind == SN_MEAN) return mean(x, axes);
    array spread = variance(x, axes);
    return kind == SN_VAR ? spread : array_map(sn_op_sqrt, &spread);
}

array array_reduce(sn_reduction kind, array x, sn_ints axes) {
    bool keeps = kind == SN_SOFTMAX || kind == SN_LOG_SOFTMAX;
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++) {
        if (axes.at[i] == SN_KEEPDIMS)
            keeps = true;
        else
            set |= 1U << (axes.at[i] < 0 ? axes.at[i] + x.rank : axes.at[i]);
    }
    if (set == 0) set = (1U << x.rank) - 1;
    array result = keeping_axes(kind, x, set);
    for (int axis = x.rank - 1; axis >= 0 && !keeps; axis--)
        if (set >> axis & 1) result = array_view(result, SN_VIEW_SELECT, SN_INTS(axis, 0));
    return result;
}

// Never exact in floats: a scale that follows may be folded into the terms.
static estimate inner_product(ref_type type, const estimate *a, int64_t a_step, const estimate *b, int64_t b_step,
                              int64_t length) {
    estimate total = {0, 0};
    number size = 0;
    for (int64_t i = 0; i < length; i++) {
        estimate x = a[i * a_step], y = b[i * b_step];
        if (!is_float(type.dtype)) {
            total = estimate_op(sn_op_add, type, (estimate[]){total, estimate_op(sn_op_mul, type, (estimate[]){x, y})});
            continue;
        }
        number term = x.value * y.value;
        total.value += term;
        if (isfinite(term)) size += fabsl(term);
        if (x.error + y.error == 0) continue;
        if (!isfinite(term) || isinf(x.error + y.error)) return UNKNOWN;
        total.error += (double)(fabsl(x.value) * y.error + fabsl(y.value) * x.error) + x.error * y.error;
    }
    if (!is_float(type.dtype)) return total;
    if (size > 1e30) return UNKNOWN;
    return isfinite(total.value) ? rounded(total, working_dtype(type), (double)length + 8, size)
                                 : (estimate){total.value, 0};
}

array array_dot(array a, array b) {
    bool a_is_vector = a.rank == 1, b_is_vector = b.rank == 1;
    if (a_is_vector) a = array_view(a, SN_VIEW_EXPAND, SN_INTS(0));
    if (b_is_vector) b = array_view(b, SN_VIEW_EXPAND, SN_INTS(1));
    int64_t length = a.shape[a.rank - 1], a_step = a.strides[a.rank - 1], b_step = b.strides[b.rank - 2];

    // With the inner axis cut to its first element, the two broadcast to where each row and column starts.
    a.shape[a.rank - 1] = b.shape[b.rank - 2] = 1;
    array outline = a;
    broadcast_shapes(&outline.rank, outline.shape, b.rank, b.shape);
    a = array_broadcast(a, outline.rank, outline.shape);
    b = array_broadcast(b, outline.rank, outline.shape);

    array c = array_new(promote(a.type, b.type), outline.rank, outline.shape);
    for (int64_t i = 0, count = array_count(&c); i < count; i++) {
        c.at[i] = inner_product(c.type, array_element(&a, i), a_step, array_element(&b, i), b_step, length);
        if ((a.may_skip_zeros || b.may_skip_zeros) && isnan(c.at[i].value)) c.at[i] = UNKNOWN;
    }
    if (is_float(c.type.dtype)) c.loose_terms = length;
    if (a_is_vector) c = array_view(c, SN_VIEW_SELECT, SN_INTS(-2, 0));
    return b_is_vector ? array_view(c, SN_VIEW_SELECT, SN_INTS(-1, 0)) : c;
}
