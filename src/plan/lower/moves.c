// The value of a term that moves, picks or makes up elements by their position.
#include <math.h>

#include "plan/lower/lowering.h"

// A point is large and lowering is recursive, so each is built in a call that has returned before its term is lowered.
#define APART __attribute__((noinline))

// An operand's point, and the condition under which it is in range. The point is NULL if it never is.
typedef struct branch {
    const sn_point *point;
    int condition;
} branch;

static branch make_branch(sn_lowering *l, sn_point *inner, const sn_term *x, int condition) {
    if (condition == SN_NEVER || sn_term_count(x) == 0) return (branch){NULL, SN_NEVER};
    inner->has_position = false;
    inner->guard = sn_both(l, (int)inner->guard, condition);
    return (branch){sn_point_intern(l, inner, x), condition};
}

// The part of a longer axis that x fills, from `start` on. Ends that it shares with that axis need no test.
static APART branch part_branch(sn_lowering *l, const sn_point *point, const sn_term *whole, const sn_term *x,
                                int64_t start) {
    int axis = (int)whole->params[0];
    sn_point inner = *point;
    sn_affine *index = &inner.at[axis];
    index->constant -= start;
    int after = start ? sn_affine_compare(l, index, 0, false) : SN_ALWAYS;
    int before =
        start + x->shape[axis] < whole->shape[axis] ? sn_affine_compare(l, index, x->shape[axis], true) : SN_ALWAYS;
    return make_branch(l, &inner, x, sn_both(l, after, before));
}

// Position y, covering window t: that window is y / step - t, and y is its element y % step + t * step.
static APART branch window_branch(sn_lowering *l, const sn_point *point, const sn_term *term) {
    const sn_term *x = term->operands[0];
    int axis = (int)term->params[0];
    int last = term->rank - 1;
    int64_t size = term->params[1];
    int64_t step = term->params[2];
    sn_point inner = *point;
    inner.at[last] = point->at[axis];
    inner.at[axis] = sn_affine_divide(l, &inner.at[last], step);
    sn_affine_add(l, &inner.at[axis], &point->at[last], -1);
    sn_affine_add(l, &inner.at[last], &point->at[last], step);

    int condition = size > step ? sn_affine_compare(l, &inner.at[axis], 0, false) : SN_ALWAYS;
    condition = sn_both(l, condition, sn_affine_compare(l, &inner.at[axis], x->shape[axis], true));
    if (size % step) condition = sn_both(l, condition, sn_affine_compare(l, &inner.at[last], size, true));
    return make_branch(l, &inner, x, condition);
}

static APART const sn_point *scalar_point(sn_lowering *l, const sn_term *scalar) {
    return sn_point_intern(l, &(sn_point){.guard = SN_NONE}, scalar);
}

// What a PAD, CONCAT or UNWINDOW holds where its first operand is out of range.
static int lower_outside(sn_lowering *l, const sn_term *term, const sn_point *point) {
    if (term->kind == SN_T_UNWINDOW) return sn_emit_literal(l, sn_register_type(term->dtype), 0);
    if (term->operand_count == 1) return sn_emit_lowest(l, term->dtype);
    sn_term *other = term->operands[1];
    if (term->kind == SN_T_PAD) return sn_lower_as(l, other, scalar_point(l, other), term->dtype, false);
    branch second = part_branch(l, point, term, other, term->operands[0]->shape[term->params[0]]);
    return second.point ? sn_lower_as(l, other, second.point, term->dtype, false) : sn_emit_lowest(l, term->dtype);
}

static int lower_branches(sn_lowering *l, const sn_term *term, const sn_point *point) {
    sn_term *x = term->operands[0];
    branch first = term->kind == SN_T_UNWINDOW
                       ? window_branch(l, point, term)
                       : part_branch(l, point, term, x, term->kind == SN_T_PAD ? term->params[1] : 0);
    if (!first.point) return lower_outside(l, term, point);
    int inside = sn_lower_as(l, x, first.point, term->dtype, false);
    return first.condition == SN_ALWAYS ? inside
                                        : sn_emit_select(l, first.condition, inside, lower_outside(l, term, point));
}

static APART const sn_point *picked_point(sn_lowering *l, const sn_point *point, const sn_term *gather,
                                          const int *picks) {
    const sn_term *x = gather->operands[0];
    sn_point inner = {.guard = point->guard};
    uint32_t indexed = 0;
    for (int i = 0; i + 1 < gather->operand_count; i++) {
        inner.at[gather->params[2 + i]] = (sn_affine){.shift = picks[i]};
        indexed |= 1U << gather->params[2 + i];
    }
    for (int axis = 0, outer = 0; axis < x->rank; axis++) {
        if (indexed >> axis & 1) continue;
        inner.at[axis] = point->at[outer < gather->params[0] ? outer : outer + gather->params[1]];
        outer++;
    }
    return sn_point_intern(l, &inner, x);
}

static int lower_gather(sn_lowering *l, const sn_term *term, const sn_point *point) {
    int picks[SN_MAX_RANK];
    int end = (int)(term->params[0] + term->params[1]);
    for (int i = 0; i + 1 < term->operand_count; i++) {
        sn_term *index = term->operands[1 + i];
        picks[i] = sn_lower_as(l, index, sn_point_broadcast(l, point, term, end, index), l->index_type, false);
    }
    int value = sn_lower_as(l, term->operands[0], picked_point(l, point, term, picks), term->dtype, false);

    // Where all the elements along an axis are the same, nothing reads the index. A wrong one must still be reported.
    for (int i = 0; i + 1 < term->operand_count; i++) {
        if (term->operands[1 + i]->kind != SN_T_BOUND || sn_value_depends(l, value, picks[i])) continue;
        int valid = sn_emit_op(l, sn_op_le, sn_emit_literal(l, l->index_type, 0), picks[i]);
        value = sn_emit_select(l, valid, value, sn_emit_lowest(l, term->dtype));
    }
    return value;
}

static int lower_bound(sn_lowering *l, const sn_term *term, const sn_point *point) {
    int index = sn_lower_as(l, term->operands[0], point, term->dtype, false);
    int size = sn_emit_size(l, term->dtype, term->params[0]);
    return sn_emit(l, sn_instr_of(SN_I_BOUND, term->dtype, index, size, (int)point->guard), NULL);
}

static APART int lower_index(sn_lowering *l, const sn_term *term, const sn_point *point) {
    sn_affine position = SN_AFFINE(0);
    for (int axis = 0; axis < term->rank; axis++) sn_affine_add(l, &position, &point->at[axis], term->params[axis]);
    return sn_emit_cast(l, sn_affine_value(l, &position), l->index_type, SN_I64, false);
}

static int random_element(sn_lowering *l, const sn_term *term, const sn_access *position, sn_dtype type, int stream) {
    int seed = sn_emit_param(l, SN_I64, term->operands[0]->slot);
    int offset = sn_emit_param(l, SN_I64, term->operands[1]->slot);
    sn_instr instr = sn_instr_of(SN_I_RANDOM, type, seed, offset, SN_NONE);
    instr.param = stream;
    return sn_emit(l, instr, position);
}

// `bits` bits of one stream's word, times 2^-`scale`.
static int random_bits(sn_lowering *l, const sn_term *term, const sn_access *position, int stream, int bits,
                       int scale) {
    int word = random_element(l, term, position, SN_I32, stream);
    word = sn_emit_op(l, sn_op_bit_and, word, sn_emit_literal(l, SN_I32, ldexp(1, bits) - 1));
    int real = sn_emit_cast(l, word, SN_I32, term->dtype, false);
    return sn_emit_op(l, sn_op_mul, real, sn_emit_literal(l, term->dtype, ldexp(1, -scale)));
}

// A uniform f64 has the f32's 24 bits and 29 more below them, so the two types draw nearly the same numbers.
static APART int lower_random(sn_lowering *l, const sn_term *term, const sn_point *point) {
    enum { HIGH_STREAM, LOW_STREAM, NORMAL_STREAM };
    sn_affine index = sn_point_position(l, point, term);
    sn_access position = sn_affine_access(&index);
    if (term->params[0]) return random_element(l, term, &position, term->dtype, NORMAL_STREAM);
    int high = random_bits(l, term, &position, HIGH_STREAM, 24, 24);
    if (term->dtype == SN_F32) return high;
    return sn_emit_op(l, sn_op_add, high, random_bits(l, term, &position, LOW_STREAM, 29, 53));
}

static APART int lower_memory(sn_lowering *l, sn_term *load, const sn_point *point) {
    sn_place place = sn_load_place(load);
    return sn_lower_load(l, load, &place, sn_load_version(load), point);
}

int sn_lower_move(sn_lowering *l, sn_term *term, const sn_point *point) {
    switch (term->kind) {
    case SN_T_LOAD: return lower_memory(l, term, point);
    case SN_T_GATHER: return lower_gather(l, term, point);
    case SN_T_BOUND: return lower_bound(l, term, point);
    case SN_T_INDEX: return lower_index(l, term, point);
    case SN_T_RANDOM: return lower_random(l, term, point);
    default: return lower_branches(l, term, point);
    }
}
