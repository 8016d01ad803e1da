// Running, preparing and inspecting formulas.
//
// Where the statements are the same whatever the arguments' values, they are recorded once, and later calls only
// replace the arguments. Otherwise each call builds them again from the parsed form.
#include <stdlib.h>
#include <string.h>

#include "expr/formula/lexer.h"
#include "expr/node.h"
#include "library/formula/cache.h"
#include "library/formula/refusal.h"
#include "plan/prepared.h"
#include "plan/runner.h"

// A long formula builds more nodes than an unused expression outlasts, so its earlier statements need protecting.
static void hold_nodes(void) {
    sn_thread_pool.holds++;
}

static sn_status release_nodes(sn_status status) {
    sn_thread_pool.holds--;
    return status;
}

static sn_status build(sn_parsed_formula *formula, bool named, const char *site) {
    formula->builder.named = named;
    formula->builder.site = site;
    return sn_builder_build(&formula->builder);
}

static size_t statement_count(const sn_parsed_formula *formula) {
    return (size_t)formula->script.sentence_count;
}

// Passes on the planner's status, with a caret added to a refusal.
static sn_status located(sn_parsed_formula *formula, sn_status status, const char *site) {
    formula->builder.site = site;
    if (status != SN_OK) sn_point_at_refusal(&formula->builder, status);
    return status;
}

// Sets formula->plan if it can. A mistake is left for the build that follows to report.
static void try_to_record(sn_parsed_formula *formula) {
    const sn_script *script = &formula->script;
    if (formula->builder.any_fixed) return;
    for (int i = 0; i < script->argument_count; i++)
        if (script->variables[i].kind == SN_VARIABLE_EXPRESSION) return;

    // The statements get no site, since other calls may share them.
    if (build(formula, true, NULL) != SN_OK || formula->builder.any_fixed) return;
    if (sn_plan_record(&formula->plan, formula->builder.statements, statement_count(formula)) != SN_OK) return;
    for (int i = 0; i < script->argument_count; i++)
        formula->positions[i] = sn_plan_position(formula->plan, sn_span_of(script->variables[i].name));
}

static sn_status run_recorded(const sn_parsed_formula *formula, const char *site) {
    return sn_plan_run_with(formula->plan, formula->positions, formula->builder.values,
                            (size_t)formula->script.argument_count, site);
}

static sn_status build_and_run(sn_parsed_formula *formula, const char *site) {
    try_to_record(formula);
    if (formula->plan) return located(formula, run_recorded(formula, site), site);
    SN_TRY(build(formula, false, site));
    return located(formula, sn_run_array(formula->builder.statements, statement_count(formula)), site);
}

sn_status sn_formula_(sn_plan **unused, const char *written, const char *text, const sn_argument *arguments,
                      size_t count, const char *site) {
    (void)unused;
    sn_parsed_formula *formula;
    SN_TRY(sn_formula_look_up(&formula, &(sn_formula_request){text, written, arguments, count, site}));
    if (formula->plan) return located(formula, run_recorded(formula, site), site);
    hold_nodes();
    return release_nodes(build_and_run(formula, site));
}

sn_status sn_formula_array(const char *text, const sn_argument *arguments, size_t count, const char *site) {
    return sn_formula_(NULL, NULL, text, arguments, count, site);
}

static sn_status prepare(sn_plan **plan, sn_parsed_formula *formula, const char *site) {
    sn_status status = sn_script_check_temporaries(&formula->script);
    if (status != SN_OK) return sn_fail_at(status, site);
    // The first build finds the arguments that shape the tree, and the second leaves them unnamed: replacing one in
    // only some of its places would give a wrong result.
    SN_TRY(build(formula, false, site));
    SN_TRY(build(formula, true, site));
    return located(formula, sn_prepare_as_named(plan, formula->builder.statements, statement_count(formula)), site);
}

sn_status sn_prepare_formula_(sn_plan **plan, const char *written, const char *text, const sn_argument *arguments,
                              size_t count, const char *site) {
    if (!plan) return sn_fail(SN_ERR_ARGUMENT, site, "prepare: the place for the plan is NULL");
    *plan = NULL;
    sn_parsed_formula *formula;
    SN_TRY(sn_formula_parse(&formula, &(sn_formula_request){text, written, arguments, count, site}));
    hold_nodes();
    sn_status status = release_nodes(prepare(plan, formula, site));
    sn_formula_free(formula);
    return status;
}

sn_status sn_prepare_formula_array(sn_plan **plan, const char *text, const sn_argument *arguments, size_t count,
                                   const char *site) {
    return sn_prepare_formula_(plan, NULL, text, arguments, count, site);
}

// Fills in all but the results' `like`, gives each its value, and returns how many there are.
static size_t name_results(sn_result *results, size_t capacity, sn_expr *values, const sn_parsed_formula *formula) {
    const sn_script *script = &formula->script;
    size_t count = 0;
    for (int i = 0; i < script->sentence_count; i++) {
        int assigned = script->sentences[i].first, index = script->nodes[assigned].variable;
        const sn_variable *variable = &script->variables[index];
        bool is_argument = index < script->argument_count;
        if (variable->first_write != assigned || (!is_argument && variable->read_after_write)) continue;

        sn_result result = {.argument = is_argument ? index : -1, .reassigned = variable->last_write != assigned};
        memcpy(result.name, variable->name, sizeof result.name);
        if (count < capacity) results[count] = result;
        values[count++] = formula->builder.variables[index];
    }
    return count;
}

static sn_status list_results(sn_result *results, size_t capacity, size_t *found, sn_parsed_formula *formula,
                              const char *site) {
    SN_TRY(build(formula, false, site));
    size_t most = statement_count(formula);
    sn_expr *values = calloc(most + 1, sizeof *values);
    sn_tensor *likes = calloc(most + 1, sizeof *likes);
    size_t count = values && likes ? name_results(results, capacity, values, formula) : 0;
    sn_status status =
        values && likes ? sn_infer_each(likes, values, count, formula->builder.statements, most) : sn_fail_memory();
    for (size_t i = 0; i < count && i < capacity; i++) results[i].like = likes[i];
    if (status == SN_OK) *found = count;
    free(values);
    free(likes);
    return located(formula, status, site);
}

sn_status sn_formula_results(sn_result *results, size_t capacity, size_t *found, const char *text,
                             const sn_argument *arguments, size_t count, const char *site) {
    if (!found || (capacity > 0 && !results))
        return sn_fail(SN_ERR_ARGUMENT, site, "formula: the place for the results or their number is NULL");
    *found = 0;
    sn_parsed_formula *formula;
    SN_TRY(sn_formula_parse(&formula, &(sn_formula_request){text, NULL, arguments, count, site}));
    hold_nodes();
    sn_status status = release_nodes(list_results(results, capacity, found, formula, site));
    sn_formula_free(formula);
    return status;
}
