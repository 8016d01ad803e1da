#include "expr/formula/builder.h"

#include <stdlib.h>
#include <string.h>

#include "expr/build.h"
#include "expr/formula/caret.h"

// Finding the cause of a refusal checks parts of the tree again and again, which only pays for formulas that people
// read.
enum { MOST_NODES_TO_SEARCH = 1000 };

sn_status sn_builder_init(sn_builder *builder, const sn_script *script) {
    size_t variables = (size_t)script->variable_count;
    *builder = (sn_builder){
        .script = script,
        .values = calloc(variables, sizeof(sn_expr)),
        .statements = calloc((size_t)script->sentence_count, sizeof(sn_stmt)),
        .meanings = calloc((size_t)script->node_count, sizeof(sn_meaning)),
        .variables = calloc(variables, sizeof(sn_expr)),
        .fixed = calloc(variables, sizeof(bool)),
        .parts = calloc((size_t)script->node_count, sizeof(sn_expr)),
    };
    bool allocated = builder->values && builder->statements && builder->meanings && builder->variables &&
                     builder->fixed && builder->parts;
    return allocated ? SN_OK : sn_fail_memory();
}

void sn_builder_free(sn_builder *builder) {
    free(builder->values);
    free(builder->statements);
    free(builder->meanings);
    free(builder->variables);
    free(builder->fixed);
    free(builder->parts);
}

sn_expr sn_builder_fail(sn_builder *builder, int node, sn_status status, const char *format, ...) {
    if (builder->status == SN_OK) {
        builder->status = status;
        builder->failed_node = node;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(builder->problem, sizeof builder->problem, format, arguments);
        va_end(arguments);
    }
    return sn_expr_integer(0);
}

static void name_variables(sn_builder *builder) {
    for (int i = 0; i < builder->script->variable_count; i++) {
        const sn_variable *variable = &builder->script->variables[i];
        if (variable->kind == SN_VARIABLE_TEMPORARY)
            builder->variables[i] = sn_expr_named(variable->name, sn_temp(), builder->site);
        else if (variable->kind == SN_VARIABLE_OP || (builder->replaceable && builder->fixed[i]))
            builder->variables[i] = builder->values[i];
        else
            builder->variables[i] = sn_expr_named(variable->name, builder->values[i], builder->site);
    }
}

static sn_meaning variable_meaning(const sn_builder *builder, int variable) {
    sn_meaning meaning = {.expr = builder->variables[variable]};
    if (sn_expr_is_number(builder->values[variable])) meaning.known = builder->values[variable];
    return meaning;
}

static void build_node(sn_builder *builder, int node) {
    const sn_syntax *syntax = &builder->script->nodes[node];
    sn_meaning *meaning = &builder->meanings[node];
    *meaning = (sn_meaning){0};
    switch (syntax->kind) {
    case SN_SYNTAX_NUMBER:
        *meaning = (sn_meaning){.expr = syntax->number, .known = syntax->number, .literal = true};
        break;
    case SN_SYNTAX_VARIABLE: *meaning = variable_meaning(builder, syntax->variable); break;
    case SN_SYNTAX_OPERATOR: *meaning = sn_build_operator(builder, node); break;
    case SN_SYNTAX_SUBSCRIPT: *meaning = sn_build_subscript(builder, node); break;
    case SN_SYNTAX_CALL:
    case SN_SYNTAX_METHOD:
    case SN_SYNTAX_ATTRIBUTE: sn_build_call(builder, node); break;
    default: break;
    }
}

static sn_status report_mistake(const sn_builder *builder) {
    if (builder->status == SN_OK) return SN_OK;
    const sn_script *script = builder->script;
    sn_status status = sn_caret_fail(builder->status, script->text, script->nodes[builder->failed_node].token.text,
                                     "%s", builder->problem);
    return sn_fail_at(status, builder->site);
}

// Builds the nodes from first to last, and gives the last one's expression.
static sn_status build_tree(sn_builder *builder, int first, int last, sn_expr *result) {
    for (int node = first; node <= last; node++) {
        build_node(builder, node);
        SN_TRY(report_mistake(builder));
        sn_expr built = builder->meanings[node].expr;
        if (built.tag_ == SN_TAG_ERROR_) {
            sn_status status = sn_error_raise((uint32_t)built.bits_);
            sn_caret_append(builder->script->text, builder->script->nodes[node].token.text);
            return status;
        }
    }
    *result = sn_builder_operand(builder, last);
    return report_mistake(builder);
}

// A temporary has no shape of its own for random numbers to take. They take that of the value that they are part of,
// which a first build with scalars in their place has found.
static sn_status build_with_own_shape(sn_builder *builder, const sn_sentence *sentence, sn_expr *value) {
    builder->destination = *value;
    if (sn_builder_rank(builder, sentence->value, &builder->destination) == 0)
        sn_builder_fail(builder, builder->wants_shape, SN_ERR_SHAPE,
                        "nothing gives these random numbers a shape: add like=x, or like=(rows, columns)");
    SN_TRY(report_mistake(builder));
    return build_tree(builder, sentence->target + 1, sentence->value, value);
}

static bool replaces_temporary(const sn_script *script, const sn_sentence *sentence) {
    const sn_syntax *target = &script->nodes[sentence->target];
    return *sentence->sign == '=' && target->kind == SN_SYNTAX_VARIABLE && target->variable >= script->argument_count;
}

static sn_status build_statement(sn_builder *builder, const sn_sentence *sentence, sn_stmt *statement) {
    *statement = (sn_stmt){.assignment = sentence->assignment, .site = builder->site};
    builder->destination = (sn_expr){0};
    builder->wants_shape = SN_NO_SYNTAX;
    SN_TRY(build_tree(builder, sentence->first, sentence->target, &statement->destination));
    if (builder->wants_shape != SN_NO_SYNTAX)
        sn_builder_fail(builder, builder->wants_shape, SN_ERR_SHAPE, "random numbers in a destination need like=...");

    if (!replaces_temporary(builder->script, sentence)) builder->destination = statement->destination;
    SN_TRY(build_tree(builder, sentence->target + 1, sentence->value, &statement->value));
    return builder->wants_shape == SN_NO_SYNTAX ? SN_OK : build_with_own_shape(builder, sentence, &statement->value);
}

sn_status sn_builder_build(sn_builder *builder) {
    const sn_script *script = builder->script;
    builder->status = SN_OK;
    name_variables(builder);
    for (builder->sentence = 0; builder->sentence < script->sentence_count; builder->sentence++)
        SN_TRY(
            build_statement(builder, &script->sentences[builder->sentence], &builder->statements[builder->sentence]));
    return SN_OK;
}

// The place in the text that the planner refuses with this status: the innermost node, or else the assignment.
static const char *find_refusal(const sn_builder *builder, sn_status status) {
    const sn_script *script = builder->script;
    sn_tensor like;
    for (size_t i = 0; i < (size_t)script->sentence_count; i++) {
        if (builder->infer(&like, sn_expr_integer(0), builder->statements, i + 1) != status) continue;
        const sn_sentence *sentence = &script->sentences[i];
        for (int node = sentence->first + sentence->defines; node <= sentence->value; node++) {
            sn_expr e = builder->meanings[node].expr;
            if (e.tag_ != SN_TAG_NONE_ && builder->infer(&like, e, builder->statements, i) == status)
                return script->nodes[node].token.text;
        }
        return sentence->sign;
    }
    return NULL;
}

void sn_builder_point_at_refusal(sn_builder *builder, sn_status status) {
    if (builder->script->node_count > MOST_NODES_TO_SEARCH) return;
    char *message = strdup(sn_error());
    if (!message) return;
    const char *at = sn_builder_build(builder) == SN_OK ? find_refusal(builder, status) : NULL;
    sn_error_set(NULL, "%s", message);
    if (at) sn_caret_append(builder->script->text, at);
    free(message);
}
