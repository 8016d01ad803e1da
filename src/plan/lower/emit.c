// Emitting instructions, each only once.
#include <math.h>

#include "plan/lower/lowering.h"

void sn_lowering_stop(sn_lowering *l, sn_verdict verdict) {
    l->outcome.verdict = verdict;
    longjmp(l->stop, 1);
}

sn_instr sn_instr_of(sn_instr_kind kind, sn_dtype type, int a, int b, int c) {
    return (sn_instr){.kind = kind, .type = type, .args = {a, b, c}, .access = SN_NONE, .constant.i64 = 0};
}

int sn_emit(sn_lowering *l, sn_instr instr, const sn_access *access) {
    int64_t key[13 + SN_MAX_DIMS] = {instr.kind,    instr.type,        (int64_t)(uintptr_t)instr.op,
                                     instr.args[0], instr.args[1],     instr.args[2],
                                     instr.param,   instr.constant.i64};
    size_t length = 8;
    if (access) {
        key[length++] = access->buffer;
        key[length++] = access->offset;
        key[length++] = access->shift;
        key[length++] = access->guard;
        key[length++] = access->layout;
        for (int d = 0; d < SN_MAX_DIMS; d++) key[length++] = access->strides[d];
    }
    sn_entry *entry = sn_table_entry(&l->instrs, l->arena, key, length * sizeof *key);
    if (entry->number && instr.kind != SN_I_STORE) return (int)entry->number - 1;

    sn_draft *draft = &l->outcome.draft;
    l->reduce_count += instr.kind == SN_I_REDUCE;
    if (draft->instr_count == SN_MAX_INSTRS || (access && draft->access_count == SN_MAX_ACCESSES) ||
        l->reduce_count > SN_MAX_REDUCES)
        sn_lowering_stop(l, SN_TOO_BIG);
    if (access) {
        instr.access = draft->access_count++;
        draft->accesses[instr.access] = *access;
    }
    draft->instrs[draft->instr_count] = instr;
    entry->number = ++draft->instr_count;
    return draft->instr_count - 1;
}

sn_dtype sn_value_type(const sn_lowering *l, int value) {
    return sn_register_type(l->outcome.draft.instrs[value].type);
}

bool sn_value_is_zero(const sn_lowering *l, int value) {
    const sn_instr *instr = &l->outcome.draft.instrs[value];
    return instr->kind == SN_I_CONST && instr->constant.i64 == 0;
}

bool sn_value_depends(const sn_lowering *l, int value, int input) {
    bool live[SN_MAX_INSTRS] = {0};
    live[value] = true;
    sn_draft_spread(&l->outcome.draft, live);
    return live[input];
}

int sn_emit_op(sn_lowering *l, const sn_op *op, int a, int b) {
    sn_instr instr = sn_instr_of(SN_I_MAP, op->rule == SN_RULE_TEST ? SN_BOOL : sn_value_type(l, a), a, b, SN_NONE);
    instr.op = op;
    return sn_emit(l, instr, NULL);
}

// Whether the condition is the guard, or one of those that were joined to make it.
static bool is_part_of(const sn_lowering *l, int condition, int guard) {
    for (; guard != SN_NONE && guard != condition; guard = l->outcome.draft.instrs[guard].args[0]) {
        const sn_instr *both = &l->outcome.draft.instrs[guard];
        if (both->op != sn_op_bit_and) return false;
        if (both->args[1] == condition) return true;
    }
    return guard == condition;
}

int sn_emit_select(sn_lowering *l, int condition, int a, int b) {
    const sn_draft *draft = &l->outcome.draft;
    // A guarded load is 0 already where its condition fails.
    int guard = draft->instrs[a].kind == SN_I_LOAD ? draft->accesses[draft->instrs[a].access].guard : SN_NONE;
    if (sn_value_is_zero(l, b) && (a == b || is_part_of(l, condition, guard))) return a;
    sn_instr instr = sn_instr_of(SN_I_MAP, sn_value_type(l, a), condition, a, b);
    instr.op = sn_op_where;
    return sn_emit(l, instr, NULL);
}

int sn_emit_literal(sn_lowering *l, sn_dtype type, double value) {
    sn_instr instr = sn_instr_of(SN_I_CONST, type, SN_NONE, SN_NONE, SN_NONE);
    switch (type) {
    case SN_F32: instr.constant.f32 = (float)value; break;
    case SN_F64: instr.constant.f64 = value; break;
    case SN_I64: instr.constant.i64 = (int64_t)value; break;
    default: instr.constant.i32 = (int32_t)value;
    }
    return sn_emit(l, instr, NULL);
}

int sn_emit_lowest(sn_lowering *l, sn_dtype dtype) {
    double lowest = sn_is_float(dtype) ? -INFINITY : dtype == SN_I64 ? -0x1p63 : dtype == SN_I32 ? -0x1p31 : 0;
    return sn_emit_literal(l, sn_register_type(dtype), lowest);
}

int sn_emit_param(sn_lowering *l, sn_dtype type, int slot) {
    sn_instr instr = sn_instr_of(SN_I_PARAM, type, SN_NONE, SN_NONE, SN_NONE);
    instr.param = slot;
    return sn_emit(l, instr, NULL);
}

int sn_emit_size(sn_lowering *l, sn_dtype type, int64_t size) {
    return sn_emit_param(l, type, sn_constant_slot(l->graph, size, type));
}

int sn_emit_cast(sn_lowering *l, int value, sn_dtype from, sn_dtype to, bool rounds) {
    const sn_instr *instr = &l->outcome.draft.instrs[value];
    if (sn_is_half(to) && rounds ? instr->type == to : from == to) return value;
    if (sn_is_half(to) && !rounds) to = SN_F32;
    // Indices are widened to i64 as a rule, and whoever converts them further can start from the narrow one.
    if (instr->kind == SN_I_CAST && instr->type == SN_I64 && sn_value_type(l, instr->args[0]) == SN_I32) {
        value = instr->args[0];
        from = SN_I32;
    }
    if (sn_register_type(from) == to || (from == SN_BOOL && to == SN_U8)) return value;
    return sn_emit(l, sn_instr_of(SN_I_CAST, to, value, SN_NONE, SN_NONE), NULL);
}
