// Finds what each name in a parsed formula means: an argument, a temporary, a constant or a function.
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "expr/formula/caret.h"
#include "expr/formula/function.h"
#include "expr/formula/lexer.h"

#define FAIL(script, at, ...) sn_caret_fail(SN_ERR_SYNTAX, (script)->text, at, __VA_ARGS__)

typedef struct resolver {
    sn_script *script;
    const sn_function *library;
    sn_variable **table; // open addressing, by name
    size_t table_size;
} resolver;

// The table's entry for a name, or the empty one where it belongs.
static sn_variable **look_up(const resolver *r, sn_span name) {
    size_t i = sn_hash_bytes(0, name.text, name.length) % r->table_size;
    while (r->table[i] && !sn_span_is(name, r->table[i]->name)) i = (i + 1) % r->table_size;
    return &r->table[i];
}

static void add_variable(const resolver *r, const sn_variable *model) {
    sn_variable *variable = &r->script->variables[r->script->variable_count++];
    *variable = *model;
    variable->first_write = variable->last_write = SN_NO_SYNTAX;
    *look_up(r, sn_span_of(variable->name)) = variable;
}

// Where a name first appears, or else the end of the last statement.
static const char *first_mention(const sn_script *script, const char *name) {
    for (int i = 0; i < script->node_count; i++)
        if (sn_span_is(script->nodes[i].token, name)) return script->nodes[i].token.text;
    const char *last = script->sentences[script->sentence_count - 1].sign;
    return last + strcspn(last, "#\r\n");
}

static sn_status add_arguments(const resolver *r, const sn_variable *arguments, int count) {
    for (int i = 0; i < count; i++) {
        const char *name = arguments[i].name;
        if (*look_up(r, sn_span_of(name)))
            return FAIL(r->script, first_mention(r->script, name), "the name '%s' is bound twice", name);
        add_variable(r, &arguments[i]);
    }
    r->script->argument_count = count;
    return SN_OK;
}

static bool resolve_constant(sn_syntax *node) {
    const struct {
        const char *name;
        sn_expr number;
    } numbers[] = {
        {"inf", sn_expr_real(INFINITY)}, {"nan", sn_expr_real(NAN)},     {"pi", sn_expr_real(M_PI)},
        {"True", sn_expr_bool(true)},    {"False", sn_expr_bool(false)},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (!sn_span_is(node->token, numbers[i].name)) continue;
        node->kind = SN_SYNTAX_NUMBER;
        node->number = numbers[i].number;
    }
    if (sn_span_is(node->token, "None") || sn_span_is(node->token, "newaxis")) node->kind = SN_SYNTAX_NONE;
    if (sn_function_dtype(node->token, &node->dtype)) node->kind = SN_SYNTAX_DTYPE;
    return node->kind != SN_SYNTAX_NAME;
}

static sn_status fail_unknown(const resolver *r, sn_span name) {
    const sn_script *script = r->script;
    if (sn_function_find(name, r->library) || sn_function_op(name))
        return FAIL(script, name.text, "unknown name '%.*s': no argument has it, and the function needs brackets",
                    SN_QUOTED(name));
    char bound[200] = "";
    size_t used = 0;
    for (int i = 0; i < script->argument_count && used < sizeof bound; i++)
        used += (size_t)snprintf(bound + used, sizeof bound - used, "%s%s", i ? ", " : "", script->variables[i].name);
    return FAIL(script, name.text, "unknown name '%.*s' (%s%s%s)", SN_QUOTED(name),
                used ? "the arguments are " : "there are no arguments", bound, used < sizeof bound ? "" : "...");
}

static sn_status resolve_name(const resolver *r, sn_syntax *node) {
    sn_variable *variable = node->qualified ? NULL : *look_up(r, node->token);
    if (!variable) return resolve_constant(node) ? SN_OK : fail_unknown(r, node->token);
    if (variable->kind == SN_VARIABLE_OP)
        return FAIL(r->script, node->token.text, "'%s' is an op: call it, as in %s(x)", variable->name, variable->name);
    node->kind = SN_SYNTAX_VARIABLE;
    node->variable = (int)(variable - r->script->variables);
    variable->used = variable->read_after_write = true;
    return SN_OK;
}

// A call of an op is an operator by another spelling.
static sn_status resolve_op_call(sn_script *script, int call, const sn_op *op) {
    sn_syntax *nodes = script->nodes;
    for (int child = nodes[call].child; child != SN_NO_SYNTAX; child = nodes[child].sibling)
        if (nodes[child].keyword.length > 0)
            return FAIL(script, nodes[child].keyword.text, "%.*s takes no keywords", SN_QUOTED(nodes[call].token));
    int count = sn_syntax_count_children(nodes, call);
    if (count != op->arity)
        return FAIL(script, nodes[call].token.text, "%.*s takes %d argument%s, not %d", SN_QUOTED(nodes[call].token),
                    op->arity, op->arity == 1 ? "" : "s", count);
    nodes[call].kind = SN_SYNTAX_OPERATOR;
    nodes[call].op = op;
    return SN_OK;
}

static sn_status resolve_call(const resolver *r, int call) {
    sn_syntax *node = &r->script->nodes[call];
    sn_variable *variable = node->qualified ? NULL : *look_up(r, node->token);
    if (variable && variable->kind == SN_VARIABLE_OP) {
        variable->used = true;
        return resolve_op_call(r->script, call, variable->op);
    }
    node->function = sn_function_find(node->token, r->library);
    if (node->function) return sn_signature_match(r->script, call, node->function->signature);
    const sn_op *op = sn_function_op(node->token);
    if (op) return resolve_op_call(r->script, call, op);
    if (variable) return FAIL(r->script, node->token.text, "'%s' is not a function or an op", variable->name);
    return FAIL(r->script, node->token.text, "unknown function '%.*s'", SN_QUOTED(node->token));
}

static sn_status resolve_attribute(const sn_script *script, sn_syntax *node) {
    node->function = sn_function_attribute(node->token);
    if (node->function) return SN_OK;
    return FAIL(script, node->token.text, "unknown attribute '%.*s': there are T, mT, shape and size",
                SN_QUOTED(node->token));
}

static sn_status resolve_node(const resolver *r, int index) {
    sn_syntax *node = &r->script->nodes[index];
    switch (node->kind) {
    case SN_SYNTAX_NAME: return resolve_name(r, node);
    case SN_SYNTAX_CALL:
    case SN_SYNTAX_METHOD: return resolve_call(r, index);
    case SN_SYNTAX_ATTRIBUTE: return resolve_attribute(r->script, node);
    default: return SN_OK;
    }
}

static sn_status check_destination(const sn_script *script, int target) {
    const sn_syntax *node = &script->nodes[target];
    for (; node->kind != SN_SYNTAX_VARIABLE; node = &script->nodes[node->child]) {
        bool is_view = node->function && node->function->is_view && script->nodes[node->child].slot == 0;
        if (node->kind != SN_SYNTAX_SUBSCRIPT && !is_view)
            return FAIL(script, node->token.text, "only a name, or an index or view of one, can be assigned to");
    }
    const sn_variable *variable = &script->variables[node->variable];
    if (variable->kind == SN_VARIABLE_INTEGER || variable->kind == SN_VARIABLE_NUMBER)
        return FAIL(script, node->token.text, "'%s' is a number, which cannot be assigned to", variable->name);
    return SN_OK;
}

static bool defines_temporary(const resolver *r, const sn_sentence *sentence) {
    const sn_syntax *target = &r->script->nodes[sentence->target];
    bool keyword =
        sn_span_is(target->token, "None") || sn_span_is(target->token, "True") || sn_span_is(target->token, "False");
    return *sentence->sign == '=' && target->kind == SN_SYNTAX_NAME && !keyword && !target->qualified &&
           !*look_up(r, target->token);
}

static sn_status resolve_sentence(const resolver *r, sn_sentence *sentence) {
    sn_script *script = r->script;
    sentence->defines = defines_temporary(r, sentence);
    for (int node = sentence->first + sentence->defines; node <= sentence->value; node++) SN_TRY(resolve_node(r, node));

    sn_syntax *assigned = &script->nodes[sentence->first];
    if (sentence->defines) {
        sn_variable temporary = {.kind = SN_VARIABLE_TEMPORARY};
        memcpy(temporary.name, assigned->token.text, assigned->token.length);
        add_variable(r, &temporary);
        SN_TRY(resolve_name(r, assigned));
    }
    SN_TRY(check_destination(script, sentence->target));
    sn_variable *variable = &script->variables[assigned->variable];
    if (variable->first_write == SN_NO_SYNTAX) variable->first_write = sentence->first;
    variable->last_write = sentence->first;
    variable->read_after_write = false;
    return SN_OK;
}

static sn_status resolve_all(const resolver *r, const sn_variable *arguments, int count) {
    sn_script *script = r->script;
    SN_TRY(add_arguments(r, arguments, count));
    for (int i = 0; i < script->sentence_count; i++) SN_TRY(resolve_sentence(r, &script->sentences[i]));
    for (int i = 0; i < count; i++) {
        const char *name = script->variables[i].name;
        if (!script->variables[i].used)
            return FAIL(script, first_mention(script, name), "the argument '%s' is not used", name);
    }
    return SN_OK;
}

sn_status sn_script_resolve(sn_script *script, const sn_variable *arguments, int count, const sn_function *library) {
    size_t most_variables = (size_t)count + (size_t)script->sentence_count;
    resolver r = {.script = script, .library = library, .table_size = 2 * most_variables};
    r.table = (sn_variable **)calloc(r.table_size, sizeof(sn_variable *));
    script->variables = calloc(most_variables, sizeof(sn_variable));
    sn_status status = r.table && script->variables ? resolve_all(&r, arguments, count) : sn_fail_memory();
    free((void *)r.table);
    return status;
}

sn_status sn_script_check_temporaries(const sn_script *script) {
    for (int i = script->argument_count; i < script->variable_count; i++) {
        const sn_variable *temporary = &script->variables[i];
        if (!temporary->read_after_write)
            return FAIL(script, script->nodes[temporary->last_write].token.text,
                        "'%s' is not an argument, so it is a temporary, but it is never read", temporary->name);
    }
    return SN_OK;
}
