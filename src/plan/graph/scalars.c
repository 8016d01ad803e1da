// Terms for numbers, and the steps that compute them on the host.
#include "plan/graph/terms.h"

static int step_slot(sn_graph *graph, sn_number_step step) {
    int64_t key[] = {step.kind,        step.from,        step.to,           step.operands[0],
                     step.operands[1], step.operands[2], step.constant.i64, (int64_t)(uintptr_t)step.op};
    sn_entry *entry = sn_table_entry(&graph->known_numbers, graph->arena, key, sizeof key);
    if (!entry->number) {
        SN_PUSH(graph->arena, graph->numbers, step);
        entry->number = graph->numbers.count;
    }
    return graph->leaf_count + (int)entry->number - 1;
}

int sn_constant_slot(sn_graph *graph, int64_t value, sn_dtype type) {
    sn_number_step step = {.kind = SN_NUMBER_CONSTANT, .to = type, .constant.i64 = type == SN_I32 ? 0 : value};
    if (type == SN_I32) step.constant.i32 = (int32_t)value;
    return step_slot(graph, step);
}

int sn_number_slot(sn_graph *graph, const sn_term *number, sn_dtype type) {
    sn_dtype from = number->dtype == SN_BOOL ? SN_I64 : number->dtype;
    int slot = number->kind == SN_T_LITERAL ? sn_constant_slot(graph, number->params[0], from) : number->slot;
    if (type == from) return slot;
    return step_slot(
        graph,
        (sn_number_step){.kind = SN_NUMBER_CONVERT, .from = from, .to = type, .operands = {slot}, .constant.i64 = 0});
}

// Numbers with one `identity` are equal.
static sn_term *number(sn_graph *graph, sn_dtype dtype, int slot, int64_t identity) {
    int64_t param = identity * SN_DTYPE_COUNT + dtype;
    sn_term draft = {.kind = SN_T_NUMBER, .dtype = dtype, .slot = slot, .params = &param, .param_count = 1};
    return sn_term_intern(graph, &draft);
}

sn_term *sn_term_leaf_number(sn_graph *graph, int leaf, const sn_bound_leaf *bound) {
    sn_term *term = number(graph, bound->dtype, leaf, bound->twin);
    term->exponent = bound->exponent;
    return term;
}

sn_term *sn_term_size(sn_graph *graph, int64_t size) {
    int slot = sn_constant_slot(graph, size, SN_I64);
    return number(graph, SN_I64, slot, slot);
}

sn_term *sn_term_integer(sn_graph *graph, int64_t literal) {
    return sn_term_intern(graph,
                          &(sn_term){.kind = SN_T_LITERAL, .dtype = SN_I64, .params = &literal, .param_count = 1});
}

sn_term *sn_term_real(sn_graph *graph, double literal) {
    sn_value value = {.f64 = literal};
    return sn_term_intern(graph,
                          &(sn_term){.kind = SN_T_LITERAL, .dtype = SN_F64, .params = &value.i64, .param_count = 1});
}

void sn_guard_exponent(sn_graph *graph, const sn_term *exponent) {
    if (exponent->kind != SN_T_NUMBER || exponent->slot < graph->leaf_count) return;
    step_slot(graph, (sn_number_step){.kind = SN_NUMBER_EXPONENT, .operands = {exponent->slot}, .constant.i64 = 0});
}

static bool is_negative_integer(const sn_term *x) {
    return x->dtype == SN_I64 && x->exponent >= SN_EXPONENT_NEGATIVE && x->exponent <= SN_EXPONENT_MINUS_1;
}

sn_term *sn_term_arithmetic(sn_graph *graph, const sn_op *op, sn_term *const *operands) {
    if (op->id == SN_OP_USER || op->rule == SN_RULE_SELECT) return NULL;
    bool real = op->rule == SN_RULE_FLOAT || (op->id == SN_OP_POW && is_negative_integer(operands[1]));
    for (int i = 0; i < op->arity; i++) {
        if (!sn_term_is_number(operands[i])) return NULL;
        if (op->rule == SN_RULE_BITS && operands[i]->dtype != SN_I64) return NULL;
        real |= operands[i]->dtype == SN_F64;
    }
    if (op->rule == SN_RULE_ROUND && !real) return operands[0];
    if (op->id == SN_OP_POW && !real) sn_guard_exponent(graph, operands[1]);

    sn_number_step step = {.kind = SN_NUMBER_APPLY, .from = real ? SN_F64 : SN_I64, .op = op, .constant.i64 = 0};
    int64_t key[5] = {-1, op->id};
    for (int i = 0; i < op->arity; i++) {
        step.operands[i] = sn_number_slot(graph, operands[i], step.from);
        key[2 + i] = operands[i]->kind == SN_T_NUMBER ? operands[i]->params[0] : -1 - operands[i]->id;
    }
    int slot = step_slot(graph, step);
    sn_entry *equal = sn_table_entry(&graph->known_numbers, graph->arena, key, sizeof key);
    if (!equal->number) equal->number = slot;
    return number(graph, op->rule == SN_RULE_TEST ? SN_BOOL : step.from, slot, equal->number);
}

int sn_guard_scale(sn_graph *graph, const sn_term *factor) {
    int slot = sn_number_slot(graph, factor, SN_F64);
    if (factor->kind != SN_T_LITERAL) SN_PUSH(graph->arena, graph->scales, slot);
    return slot;
}
