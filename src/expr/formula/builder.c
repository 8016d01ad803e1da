#include "expr/formula/builder.h"

#include <stdlib.h>

#include "expr/build.h"
#include "expr/formula/caret.h"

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

static void make_variables(sn_builder *builder) {
    for (int i = 0; i < builder->script->variable_count; i++) {
        const sn_variable *variable = &builder->script->variables[i];
        bool temporary = variable->kind == SN_VARIABLE_TEMPORARY;
        sn_expr value = temporary ? sn_temp() : builder->values[i];
        bool named = builder->named && variable->kind != SN_VARIABLE_OP && (temporary || !builder->fixed[i]);
        builder->variables[i] = named ? sn_expr_named(variable->name, value, builder->site) : value;
    }
}

static void build_node(sn_builder *builder, int node) {
    const sn_syntax *syntax = &builder->script->nodes[node];
    sn_meaning *meaning = &builder->meanings[node];
    *meaning = (sn_meaning){0};
    switch (syntax->kind) {
    case SN_SYNTAX_NUMBER:
        *meaning = (sn_meaning){.expr = syntax->number, .known = syntax->number, .literal = true};
        break;
    case SN_SYNTAX_VARIABLE:
        meaning->expr = builder->variables[syntax->variable];
        if (sn_expr_is_number(builder->values[syntax->variable])) meaning->known = builder->values[syntax->variable];
        break;
    case SN_SYNTAX_OPERATOR: sn_build_operator(builder, node); break;
    case SN_SYNTAX_SUBSCRIPT: sn_build_subscript(builder, node); break;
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
    static const char problem[] = "these random numbers need like=x or like=(rows, columns) to have a shape";
    builder->destination = sn_expr_ranked(*value, 1, SN_MAX_RANK, problem, builder->site);
    return build_tree(builder, sentence->target + 1, sentence->value, value);
}

static bool replaces_temporary(const sn_script *script, const sn_sentence *sentence) {
    const sn_syntax *target = &script->nodes[sentence->target];
    return *sentence->sign == '=' && target->kind == SN_SYNTAX_VARIABLE && target->variable >= script->argument_count;
}

// Assigning to a temporary itself gives it a new shape and dtype. `t[...]` must not, though it comes to no view.
static sn_expr elements_of(const sn_builder *builder, sn_expr temporary) {
    sn_expr reversed = sn_expr_view(temporary, SN_VIEW_TRANSPOSE, SN_INTS(SN_END), builder->site);
    return sn_expr_view(reversed, SN_VIEW_TRANSPOSE, SN_INTS(SN_END), builder->site);
}

static bool is_temporary_in_disguise(const sn_builder *builder, const sn_sentence *sentence) {
    sn_expr name = builder->meanings[sentence->first].expr, target = builder->meanings[sentence->target].expr;
    return builder->script->nodes[sentence->first].variable >= builder->script->argument_count &&
           sentence->target != sentence->first && target.tag_ == name.tag_ && target.bits_ == name.bits_;
}

static sn_status build_statement(sn_builder *builder, const sn_sentence *sentence, sn_stmt *statement) {
    *statement = (sn_stmt){.assignment = sentence->assignment, .site = builder->site};
    builder->destination = (sn_expr){0};
    builder->wants_shape = SN_NO_SYNTAX;
    SN_TRY(build_tree(builder, sentence->first, sentence->target, &statement->destination));
    if (builder->wants_shape != SN_NO_SYNTAX)
        sn_builder_fail(builder, builder->wants_shape, SN_ERR_SHAPE, "random numbers in a destination need like=...");
    if (is_temporary_in_disguise(builder, sentence))
        statement->destination = elements_of(builder, statement->destination);

    if (!replaces_temporary(builder->script, sentence)) builder->destination = statement->destination;
    SN_TRY(build_tree(builder, sentence->target + 1, sentence->value, &statement->value));
    return builder->wants_shape == SN_NO_SYNTAX ? SN_OK : build_with_own_shape(builder, sentence, &statement->value);
}

sn_status sn_builder_build(sn_builder *builder) {
    const sn_script *script = builder->script;
    builder->status = SN_OK;
    make_variables(builder);
    for (builder->sentence = 0; builder->sentence < script->sentence_count; builder->sentence++)
        SN_TRY(
            build_statement(builder, &script->sentences[builder->sentence], &builder->statements[builder->sentence]));
    return SN_OK;
}
