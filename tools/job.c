#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"
#include "progress.h"

const sn_argument *job_arguments(job *j) {
    for (size_t i = 0; i < j->count; i++) {
        const operand *o = &j->operands[i];
        j->arguments[i].name = *o->alias ? o->alias : o->name;
        j->arguments[i].value = o->kind == OPERAND_NUMBER ? o->number : sn_expr_tensor(&o->tensor);
    }
    return j->arguments;
}

enum { COPY_BYTES = 2 * SN_MAX_NAME }; // room for one "\nalias = name"

// Leaves the result a temporary, and adds a statement that copies it to a name that the formula does not use.
static void copy_to_alias(job *j, operand *result) {
    size_t number = j->count;
    do {
        snprintf(result->alias, sizeof result->alias, "result_%zu_", number++);
    } while (strstr(j->formula, result->alias));
    snprintf(j->formula + strlen(j->formula), COPY_BYTES, "\n%s = %s", result->alias, result->name);
}

static void add_result(job *j, size_t i, const sn_result *result) {
    j->result_count = i + 1;
    j->results[i] = result->argument >= 0 ? (size_t)result->argument : j->count;
    if (result->argument >= 0) return;
    operand *o = &j->operands[j->count++];
    *o = (operand){.kind = OPERAND_RESULT};
    memcpy(o->name, result->name, sizeof o->name);
    if (result->reassigned) copy_to_alias(j, o);
    // A formula that reads no tensor says nothing about the device.
    o->tensor = sn_tensor_placeholder_like(result->like, j->device, NULL);
}

// Gives `take` each result of the formula over the operands that were given, as they are now.
static void visit_results(job *j, size_t most, void (*take)(job *j, size_t i, const sn_result *result)) {
    sn_result *results = allocate(most, sizeof *results);
    size_t found;
    sn_status status = sn_formula_results(results, most, &found, j->text, job_arguments(j), j->given, NULL);
    for (size_t i = 0; status == SN_OK && i < found; i++) take(j, i, &results[i]);
    free(results);
    require(status);
}

void job_open(job *j, const char *formula, char *const *operands, size_t count) {
    size_t most_results = 0;
    for (const char *c = formula; *c; c++) most_results += *c == '=';
    j->text = formula;
    j->given = count;
    j->formula = allocate(strlen(formula) + 1 + most_results * COPY_BYTES, 1);
    memcpy(j->formula, formula, strlen(formula) + 1);
    j->operands = allocate(count + most_results, sizeof *j->operands);
    j->arguments = allocate(count + most_results, sizeof *j->arguments);
    j->results = allocate(most_results, sizeof *j->results);

    progress_show("reading the operands");
    for (; j->count < count; j->count++) operand_parse(&j->operands[j->count], operands[j->count], j->device);

    progress_show("checking the formula");
    visit_results(j, most_results, add_result);
}

// Random integers are valid indices along every axis of the float operands, but for axes of size 1, which broadcast.
static int64_t integer_limit(const job *j) {
    enum { WITHOUT_FLOATS = 100 };
    int64_t limit = 0;
    for (size_t i = 0; i < j->count; i++) {
        const operand *o = &j->operands[i];
        if (o->kind == OPERAND_RESULT || !holds_floats(o->tensor)) continue;
        for (int axis = 0; axis < o->tensor.rank; axis++)
            if (o->tensor.shape[axis] > 1 && (limit == 0 || o->tensor.shape[axis] < limit))
                limit = o->tensor.shape[axis];
    }
    return limit > 0 ? limit : WITHOUT_FLOATS;
}

// A sparse result must have the very pattern that its operand has on the device, so it is worked out afresh.
static void realize_result(job *j, size_t i, const sn_result *result) {
    if (result->argument >= 0) return;
    operand *o = job_result(j, i);
    o->tensor = sn_tensor_make_like(SN_MEMORY_ZEROED, sn_tensor_placeholder_like(result->like, j->device, NULL), NULL);
    require(sn_check(o->tensor));
}

void job_realize(job *j) {
    progress_show("making the tensors");
    int64_t limit = integer_limit(j);
    for (size_t i = 0; i < j->given; i++) operand_realize(&j->operands[i], limit);
    visit_results(j, j->result_count, realize_result);
}

sn_status job_run(job *j) {
    return sn_formula_array(j->formula, job_arguments(j), j->count, NULL);
}

void job_close(job *j) {
    for (size_t i = 0; i < j->count; i++) operand_free(&j->operands[i]);
    free(j->formula);
    free(j->operands);
    free(j->arguments);
    free(j->results);
}
