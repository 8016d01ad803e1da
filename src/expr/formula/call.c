// Calls: matching arguments with a signature, and reading them.
#include "expr/formula/caret.h"
#include "expr/formula/function.h"
#include "expr/formula/lexer.h"

typedef struct parameter {
    sn_span name, alias;
    bool optional, keyword_only, variadic;
} parameter;

static int read_signature(const char *text, parameter *parameters) {
    int count = 0;
    bool after_star = false;
    for (; *text; text += strspn(text, ", ")) {
        const char *end = text + strcspn(text, ",");
        bool starred = *text == '*';
        parameter p = {.keyword_only = after_star, .variadic = starred};
        p.name = (sn_span){text + starred, strcspn(text + starred, "|=,")};
        text = p.name.text + p.name.length;
        if (*text == '|') p.alias = (sn_span){text + 1, strcspn(text + 1, "=,")};
        p.optional = memchr(text, '=', (size_t)(end - text)) != NULL;
        if (p.name.length > 0) parameters[count++] = p;
        after_star |= starred;
        text = end;
    }
    return count;
}

static int find_parameter(const parameter *parameters, int count, sn_span keyword) {
    for (int slot = 0; slot < count; slot++)
        if (sn_span_equal(keyword, parameters[slot].name) || sn_span_equal(keyword, parameters[slot].alias))
            return slot;
    return -1;
}

static sn_status mismatch(const sn_script *script, int call, const char *signature, sn_span at, const char *problem,
                          sn_span name) {
    return sn_caret_fail(SN_ERR_SYNTAX, script->text, at.text, "%.*s(%s) %s%.*s", SN_QUOTED(script->nodes[call].token),
                         signature, problem, SN_QUOTED(name));
}

sn_status sn_signature_match(sn_script *script, int call, const char *signature) {
    parameter parameters[SN_MAX_PARAMETERS];
    int count = read_signature(signature, parameters);
    bool given[SN_MAX_PARAMETERS] = {0}, after_keyword = false;
    sn_syntax *nodes = script->nodes;
    sn_span nothing = sn_span_of("");
    for (int child = nodes[call].child, position = 0; child != SN_NO_SYNTAX; child = nodes[child].sibling) {
        sn_span keyword = nodes[child].keyword, token = nodes[child].token;
        int slot = keyword.length > 0 ? find_parameter(parameters, count, keyword) : position;
        if (keyword.length > 0) {
            if (slot < 0) return mismatch(script, call, signature, keyword, "has no parameter ", keyword);
            if (given[slot]) return mismatch(script, call, signature, keyword, "has two values for ", keyword);
            after_keyword = true;
        } else {
            if (after_keyword)
                return mismatch(script, call, signature, token, "has a positional argument after a keyword", nothing);
            if (slot == count || parameters[slot].keyword_only)
                return mismatch(script, call, signature, token, "has too many positional arguments", nothing);
            position += !parameters[slot].variadic;
        }
        given[slot] = true;
        nodes[child].slot = slot;
    }
    for (int slot = 0; slot < count; slot++)
        if (!given[slot] && !parameters[slot].optional)
            return mismatch(script, call, signature, nodes[call].token, "needs a value for ", parameters[slot].name);
    return SN_OK;
}

void sn_build_call(sn_builder *builder, int node) {
    const sn_syntax *nodes = builder->script->nodes;
    const sn_function *function = nodes[node].function;
    sn_function_call call = {.builder = builder, .site = builder->site, .node = node, .variant = function->variant};
    for (int slot = 0; slot < SN_MAX_PARAMETERS; slot++) call.arguments[slot] = SN_NO_SYNTAX;
    for (int child = nodes[node].child; child != SN_NO_SYNTAX; child = nodes[child].sibling)
        if (nodes[child].kind != SN_SYNTAX_NONE && !sn_call_has(&call, nodes[child].slot))
            call.arguments[nodes[child].slot] = child;
    sn_expr result = function->build(&call);
    builder->meanings[node].expr = result;
}

bool sn_call_require(const sn_function_call *call, int slot) {
    if (!sn_call_has(call, slot))
        sn_builder_fail(call->builder, call->node, SN_ERR_SYNTAX, "argument %d cannot be None", slot + 1);
    return sn_call_has(call, slot);
}

sn_expr sn_call_operand_or(const sn_function_call *call, int slot, sn_expr fallback) {
    return sn_call_has(call, slot) ? sn_builder_operand(call->builder, call->arguments[slot]) : fallback;
}

sn_expr sn_call_operand(const sn_function_call *call, int slot) {
    sn_call_require(call, slot);
    return sn_call_operand_or(call, slot, sn_expr_integer(0));
}

int64_t sn_call_integer_or(const sn_function_call *call, int slot, int64_t fallback) {
    return sn_call_has(call, slot) ? sn_builder_integer(call->builder, call->arguments[slot]) : fallback;
}

int64_t sn_call_integer(const sn_function_call *call, int slot) {
    sn_call_require(call, slot);
    return sn_call_integer_or(call, slot, 1);
}

int sn_call_axis(const sn_function_call *call, int slot, int fallback) {
    int64_t axis = sn_call_integer_or(call, slot, fallback);
    if (axis >= -SN_MAX_RANK && axis < SN_MAX_RANK) return (int)axis;
    sn_builder_fail(call->builder, call->arguments[slot], SN_ERR_SHAPE, "axis %lld is out of range", (long long)axis);
    return 0;
}

bool sn_call_flag(const sn_function_call *call, int slot) {
    if (!sn_call_has(call, slot)) return false;
    int node = call->arguments[slot];
    sn_expr known = call->builder->meanings[node].known;
    if (known.tag_ != SN_TAG_BOOL_ && known.tag_ != SN_TAG_INTEGER_)
        sn_builder_fail(call->builder, node, SN_ERR_SYNTAX, "expected True or False");
    sn_builder_fix(call->builder, node);
    return known.bits_ != 0;
}

sn_dtype sn_call_dtype(const sn_function_call *call, int slot) {
    if (!sn_call_require(call, slot)) return SN_F32;
    const sn_syntax *node = &call->builder->script->nodes[call->arguments[slot]];
    if (node->kind != SN_SYNTAX_DTYPE)
        sn_builder_fail(call->builder, call->arguments[slot], SN_ERR_SYNTAX,
                        "expected float16, bfloat16, float32, float64, int32, int64, uint8 or bool");
    return node->dtype;
}

sn_integers sn_call_integers(const sn_function_call *call, int slot) {
    const sn_syntax *nodes = call->builder->script->nodes;
    sn_integers list = {0};
    for (int node = call->arguments[slot]; node != SN_NO_SYNTAX && nodes[node].slot == slot; node = nodes[node].sibling)
        sn_builder_integers(call->builder, node, &list);
    return list;
}

sn_expr sn_call_like(const sn_function_call *call, int slot) {
    if (!sn_call_require(call, slot)) return sn_expr_integer(0);
    const sn_meaning *meaning = &call->builder->meanings[call->arguments[slot]];
    if (meaning->expr.tag_ != SN_TAG_NONE_ && meaning->known.tag_ == SN_TAG_NONE_) return meaning->expr;
    sn_integers sizes = sn_call_integers(call, slot);
    return sn_expr_view(sn_expr_integer(0), SN_VIEW_BROADCAST, SN_INTS_OF(sizes), call->site);
}

sn_expr sn_call_like_or_destination(const sn_function_call *call, int slot) {
    if (sn_call_has(call, slot)) return sn_call_like(call, slot);
    if (call->builder->destination.tag_ != SN_TAG_NONE_) return call->builder->destination;
    call->builder->wants_shape = call->node;
    return sn_expr_integer(0);
}
