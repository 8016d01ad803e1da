#include "library/formula/refusal.h"

#include <stdlib.h>
#include <string.h>

#include "expr/formula/caret.h"

// Finding the cause of a refusal checks parts of the tree again and again, which only pays for formulas that people
// read.
enum { MOST_NODES_TO_SEARCH = 1000 };

// Whether the planner refuses e, after this many statements, with this status. If so, the message is set.
static bool is_refused(const sn_builder *builder, sn_expr e, int statements, sn_status status) {
    sn_tensor like;
    return e.tag_ != SN_TAG_NONE_ && sn_infer(&like, e, builder->statements, (size_t)statements) == status;
}

// The place in the text of the innermost node that is refused, or else of the assignment.
static const char *find_cause(const sn_builder *builder, int statement, sn_status status) {
    const sn_sentence *sentence = &builder->script->sentences[statement];
    for (int node = sentence->first + sentence->defines; node <= sentence->value; node++)
        if (is_refused(builder, builder->meanings[node].expr, statement, status))
            return builder->script->nodes[node].token.text;
    return sentence->sign;
}

static bool restate_refusal(sn_builder *builder, sn_status status) {
    builder->named = true;
    if (sn_builder_build(builder) != SN_OK) return false;
    for (int i = 0; i < builder->script->sentence_count; i++) {
        if (!is_refused(builder, sn_expr_integer(0), i + 1, status)) continue;
        const char *at = find_cause(builder, i, status);
        is_refused(builder, sn_expr_integer(0), i + 1, status);
        sn_caret_append(builder->script->text, at);
        return true;
    }
    return false;
}

void sn_point_at_refusal(sn_builder *builder, sn_status status) {
    if (builder->script->node_count > MOST_NODES_TO_SEARCH) return;
    char *message = strdup(sn_error());
    if (message && !restate_refusal(builder, status)) sn_error_set(NULL, "%s", message);
    free(message);
}
