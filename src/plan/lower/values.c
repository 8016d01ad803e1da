// The value of a term at a point: numbers, elementwise ops and reductions, and when a term is read from memory instead.
#include "plan/lower/lowering.h"

// A term that one task needs at this many points is worth storing if its work is.
enum { MANY_POINTS = 3 };

static int lower_number(sn_lowering *l, const sn_term *number, sn_dtype type, bool rounds) {
    if (number->kind == SN_T_LITERAL) {
        sn_value value = {.i64 = number->params[0]};
        return sn_emit_literal(l, sn_register_type(type), number->dtype == SN_F64 ? value.f64 : (double)value.i64);
    }
    if (sn_is_half(type) && !rounds) type = SN_F32;
    if (!sn_is_half(type) && (number->dtype != SN_F64 || sn_is_float(type)))
        return sn_emit_param(l, sn_register_type(type), sn_number_slot(l->graph, number, type));
    // Engines know how to round to a half and how to saturate.
    sn_dtype own = number->dtype == SN_F64 ? SN_F64 : SN_I64;
    return sn_emit_cast(l, sn_emit_param(l, own, number->slot), own, type, true);
}

static int lower_operand(sn_lowering *l, const sn_term *term, int which, const sn_point *point, sn_dtype type) {
    sn_term *operand = term->operands[which];
    if (sn_term_is_number(operand)) return lower_number(l, operand, type, false);
    return sn_lower_as(l, operand, sn_point_broadcast(l, point, term, term->rank, operand), type, false);
}

// Only a product that nothing else uses is contracted, so no value is seen both rounded and not.
static bool can_contract(const sn_lowering *l, const sn_term *sum, int which) {
    const sn_term *product = sum->operands[which];
    return sn_term_is_op(product, SN_OP_MUL) && product->uses == 1 && !product->stored && !l->graph->settings.unfused &&
           sn_is_float(product->dtype) && sn_register_type(product->dtype) == sn_register_type(sum->dtype);
}

static int lower_contraction(sn_lowering *l, const sn_term *sum, int which, const sn_point *point) {
    sn_dtype type = sn_register_type(sum->dtype);
    const sn_term *product = sum->operands[which];
    const sn_point *inner = sn_point_broadcast(l, point, sum, sum->rank, product);
    int c = which ? lower_operand(l, sum, 0, point, type) : SN_NONE;
    int a = lower_operand(l, product, 0, inner, type);
    int b = lower_operand(l, product, 1, inner, type);
    if (!which) c = lower_operand(l, sum, 1, point, type);
    sn_instr_kind kind = sum->op->id == SN_OP_ADD ? SN_I_FMA : which ? SN_I_FNMA : SN_I_FMS;
    return sn_emit(l, sn_instr_of(kind, type, a, b, c), NULL);
}

// Bools and bytes are computed as i32, and brought back into range.
static int lower_small(sn_lowering *l, const sn_term *term, const int *args) {
    sn_op_id id = term->op->id;
    if (term->dtype == SN_BOOL && id == SN_OP_BIT_NOT)
        return sn_emit_op(l, sn_op_bit_xor, args[0], sn_emit_literal(l, SN_I32, 1));
    if (term->dtype == SN_BOOL) return sn_emit_op(l, id == SN_OP_ADD ? sn_op_bit_or : term->op, args[0], args[1]);
    return sn_emit_cast(l, sn_emit_op(l, term->op, args[0], args[1]), SN_I32, SN_U8, true);
}

// The i32 position that an i64 value was widened from, or SN_NONE. It is well inside its type's range.
static int narrow_position(const sn_lowering *l, int value) {
    const sn_instr *instrs = l->outcome.draft.instrs;
    if (instrs[value].kind != SN_I_CAST || instrs[value].type != SN_I64) return SN_NONE;
    const sn_instr *source = &instrs[instrs[value].args[0]];
    return source->kind == SN_I_INDEX && source->type == SN_I32 ? instrs[value].args[0] : SN_NONE;
}

// Positions are compared in narrow lanes, with each other or with a broadcast that is clipped to their type.
static int lower_comparison(sn_lowering *l, const sn_term *term, const int *args) {
    int narrow[] = {narrow_position(l, args[0]), narrow_position(l, args[1])};
    int other = narrow[0] != SN_NONE;
    if (narrow[!other] != SN_NONE && narrow[other] == SN_NONE &&
        sn_term_count(term->operands[other]) < sn_term_count(term)) {
        int clipped = sn_emit_op(l, sn_op_maximum, args[other], sn_emit_literal(l, SN_I64, INT32_MIN));
        clipped = sn_emit_op(l, sn_op_minimum, clipped, sn_emit_literal(l, SN_I64, INT32_MAX));
        narrow[other] = sn_emit_cast(l, clipped, SN_I64, SN_I32, false);
    }
    const int *operands = narrow[0] != SN_NONE && narrow[1] != SN_NONE ? narrow : args;
    return sn_emit_op(l, term->op, operands[0], operands[1]);
}

static int lower_map(sn_lowering *l, const sn_term *term, const sn_point *point) {
    sn_op_id id = term->op->id;
    for (int which = 1; (id == SN_OP_ADD || id == SN_OP_SUB) && which >= 0; which--)
        if (can_contract(l, term, which)) return lower_contraction(l, term, which, point);

    int args[3] = {SN_NONE, SN_NONE, SN_NONE};
    for (int i = 0; i < term->operand_count; i++)
        args[i] = lower_operand(l, term, i, point, id == SN_OP_WHERE && i == 0 ? SN_BOOL : term->operand_type);
    if (id == SN_OP_WHERE) return sn_emit_select(l, args[0], args[1], args[2]);
    if (term->op->rule == SN_RULE_TEST) return lower_comparison(l, term, args);
    if (term->dtype == SN_U8 || term->dtype == SN_BOOL) return lower_small(l, term, args);
    sn_instr instr = sn_instr_of(SN_I_MAP, sn_register_type(term->dtype), args[0], args[1], args[2]);
    instr.op = term->op;
    return sn_emit(l, instr, NULL);
}

// Asks for a term to be put in memory. The attempt goes on with a stand-in, to find all else that is wanted.
static int want(sn_lowering *l, sn_term *term, const sn_point *point) {
    SN_PUSH(l->arena, l->outcome.wants, (sn_want){term, point == l->origin});
    return sn_emit_literal(l, sn_register_type(term->dtype), 0);
}

enum { SEQUENTIAL_TERMS = 16 };

static int combined(sn_lowering *l, const sn_op *op, int a, int b) {
    if (op == sn_op_add && (sn_value_is_zero(l, a) || sn_value_is_zero(l, b))) return sn_value_is_zero(l, a) ? b : a;
    return sn_emit_op(l, op, a, b);
}

// Combines `count` elements of an unrolled reduction that are `step` apart, from number `first` on. Long sums are
// halved, for accuracy.
static int lower_elements(sn_lowering *l, const sn_term *term, const sn_point *point, int64_t first, int64_t count,
                          int64_t step) {
    if (count == 1)
        return sn_lower_as(l, term->operands[0], sn_point_of_element(l, point, term, first), term->dtype, false);
    int64_t split = count > SEQUENTIAL_TERMS ? count / 2 : count - 1;
    int a = lower_elements(l, term, point, first, split, step);
    return combined(l, term->op, a, lower_elements(l, term, point, first + split * step, count - split, step));
}

// The CPU goes down each column of a window first, which it can do along whole rows of an image.
static int lower_unrolled(sn_lowering *l, const sn_term *term, const sn_point *point) {
    int64_t columns = term->operands[0]->shape[63 - __builtin_clzll(term->params[0])];
    if (l->graph->device != SN_CPU || term->unrolling != SN_UNROLLED_WINDOW || columns > SEQUENTIAL_TERMS) columns = 1;
    const int64_t rows = sn_reduced_count(term) / columns;
    l->unrolling++;
    int value = lower_elements(l, term, point, 0, rows, columns);
    for (int64_t column = 1; column < columns; column++)
        value = combined(l, term->op, value, lower_elements(l, term, point, column, rows, columns));
    l->unrolling--;
    return value;
}

static int lower_reduce(sn_lowering *l, sn_term *term, const sn_point *point) {
    if (term->unrolling != SN_ROLLED) return lower_unrolled(l, term, point);
    const sn_point *inner = sn_point_into_reduce(l, point, term);
    if (!inner) return want(l, term, point);
    int value = sn_lower_as(l, term->operands[0], inner, term->dtype, false);
    sn_instr instr = sn_instr_of(SN_I_REDUCE, sn_register_type(term->dtype), value, SN_NONE, SN_NONE);
    instr.op = term->op;
    return sn_emit(l, instr, NULL);
}

static int lower_reshape(sn_lowering *l, sn_term *term, const sn_point *point) {
    sn_term *x = term->operands[0];
    const sn_point *inner = sn_point_through_reshape(l, point, term);
    int value = sn_lower_as(l, x, inner, term->dtype, false);
    // With a plain position, any shift is a quotient or a remainder.
    bool may_divide = l->is_new && inner->has_position && inner->position.shift == SN_NONE;
    for (int axis = 0; may_divide && !l->outcome.divided && axis < x->rank; axis++)
        if (inner->at[axis].shift != SN_NONE && sn_value_depends(l, value, (int)inner->at[axis].shift))
            l->outcome.divided = term;
    return value;
}

static int lower_packed(sn_lowering *l, const sn_term *matrix, const sn_point *point) {
    int value = sn_lower_packed_load(l, matrix, point);
    return value != SN_NONE ? value : sn_lower_as(l, matrix->operands[0], point, matrix->dtype, false);
}

static int compute(sn_lowering *l, sn_term *term, const sn_point *point) {
    switch (term->kind) {
    case SN_T_MAP: return lower_map(l, term, point);
    case SN_T_REDUCE: return lower_reduce(l, term, point);
    case SN_T_CAST: return sn_lower_as(l, term->operands[0], point, term->dtype, true);
    case SN_T_PACKED: return lower_packed(l, term, point);
    case SN_T_LET: return sn_lower_as(l, term->operands[0], point, term->dtype, false);
    case SN_T_VIEW: return sn_lower_as(l, term->operands[0], sn_point_through_view(l, point, term), term->dtype, false);
    case SN_T_RESHAPE: return lower_reshape(l, term, point);
    case SN_T_SPARSE_DOT:
    case SN_T_DOT:
        return sn_emit(l, sn_instr_of(SN_I_PRODUCT, sn_register_type(term->dtype), SN_NONE, SN_NONE, SN_NONE), NULL);
    default: return sn_lower_move(l, term, point);
    }
}

static bool is_needed_too_often(sn_lowering *l, const sn_term *term) {
    bool is_window = term->unrolling == SN_UNROLLED_WINDOW;
    bool is_work = term->kind == SN_T_MAP && !term->reduces;
    if (!is_window && !(is_work && sn_worth_storing(l->graph, term->work / 2, sn_term_count(term)))) return false;
    int64_t key[] = {term->id, l->task->number};
    int64_t visits = ++sn_table_entry(&l->visits, l->arena, key, sizeof key)->number;
    // The points of an unrolled reduction may share no element.
    double times_each = (double)visits * (double)sn_space_points(l->space) / (double)sn_term_count(term);
    if (is_window) return l->unrolling || times_each >= 2;
    return visits >= MANY_POINTS && (!l->unrolling || times_each > 2);
}

// A reduction done in two kernels might add in two orders, so it counts as costly whatever its size.
static bool is_costly(const sn_lowering *l, const sn_term *term) {
    if (term->kind == SN_T_REDUCE && term->unrolling != SN_UNROLLED_FEW) return true;
    return term->kind == SN_T_MAP && term->uses > 1 && sn_worth_storing(l->graph, term->work / 2, sn_term_count(term));
}

static int lower_term(sn_lowering *l, sn_term *term, const sn_point *point) {
    if (term->home && term->home_task < l->task->number) return sn_lower_load(l, term, term->home, -1, point);
    // An earlier task may have computed a term that was marked only afterwards. It goes on doing so.
    bool own = term == l->task->value && l->task->statement < 0;
    if (l->is_new && !own && (term->stored || is_needed_too_often(l, term))) return want(l, term, point);

    // Nested gathers and guards can fill a kernel on the way down, before any part is complete. Then it is cut halfway.
    int before = l->outcome.draft.instr_count;
    bool has_room = before <= SN_MAX_INSTRS / 2 && l->outcome.draft.access_count <= SN_MAX_ACCESSES / 2;
    if (l->largest == 0 && !own && term->operand_count && has_room) l->outcome.culprit = term;
    int value = compute(l, term, point);
    if (is_costly(l, term)) SN_PUSH(l->arena, l->outcome.draft.costly, term);
    int size = l->outcome.draft.instr_count - before;
    if (size > l->largest && !own && term->kind != SN_T_LOAD) {
        l->largest = size;
        l->outcome.culprit = term;
    }
    return value;
}

int sn_lower_as(sn_lowering *l, sn_term *term, const sn_point *point, sn_dtype type, bool rounds) {
    if (sn_term_is_number(term)) return lower_number(l, term, type, rounds);
    const void *key[] = {term, point};
    sn_entry *entry = sn_table_entry(&l->values, l->arena, (const void *)key, sizeof key);
    if (!entry->number) entry->number = 1 + lower_term(l, term, point);
    return sn_emit_cast(l, (int)entry->number - 1, term->dtype, type, rounds);
}
