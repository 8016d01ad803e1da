// Prepared plans: a frozen form with its leaves, and the names by which those are replaced. What is planned for it
// lives in each thread's cache like any other plan, so a change of shape, alignment or overlap is simply another key.
#include "plan/prepared.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/resize.h"
#include "plan/runner.h"
#include "plan/watch.h"

struct sn_plan {
    sn_form *form;
    uint64_t identity;
    int name_count;
    const char **names; // inside the form's words
    int *first_leaf;    // by name
    int *next_leaf;     // by leaf: the next of the same name, or -1
    int *leaf_names;    // by leaf: its name's position, or -1
    int *slots;         // a hash table of the names: one more than a position, or 0
    size_t slot_count;  // a power of two
};

static _Atomic uint64_t identities;

void sn_plan_free(sn_plan *plan) {
    if (!plan) return;
    free(plan->form);
    free(plan->names);
    free(plan->first_leaf);
    free(plan->next_leaf);
    free(plan->leaf_names);
    free(plan->slots);
    free(plan);
}

// The slot that holds a name, or the empty one where it belongs.
static int *slot_of(const sn_plan *plan, sn_span name) {
    for (size_t i = sn_hash_bytes(0, name.text, name.length);; i++) {
        int *slot = &plan->slots[i & (plan->slot_count - 1)];
        if (!*slot) return slot;
        const char *known = plan->names[*slot - 1];
        if (strncmp(known, name.text, name.length) == 0 && known[name.length] == '\0') return slot;
    }
}

int sn_plan_position(const sn_plan *plan, sn_span name) {
    return *slot_of(plan, name) - 1;
}

static void name_leaf(sn_plan *plan, int position, int leaf) {
    plan->leaf_names[leaf] = position;
    plan->next_leaf[leaf] = plan->first_leaf[position];
    plan->first_leaf[position] = leaf;
}

// In a form, a name is followed at once by what it names.
static void find_names(sn_plan *plan) {
    const sn_form *form = plan->form;
    const char *name = NULL;
    int leaf = 0;
    for (size_t at = 1 + sn_form_statements(form); at < form->word_count;
         at += 1 + (size_t)SN_HEAD_PARAMS(form->words[at])) {
        sn_node_kind kind = SN_HEAD_KIND(form->words[at]);
        if (kind == SN_N_LEAF) plan->leaf_names[leaf++] = -1;
        if (kind == SN_N_LEAF && name) {
            int *slot = slot_of(plan, (sn_span){name, strlen(name)});
            if (!*slot) {
                plan->names[plan->name_count] = name;
                plan->first_leaf[plan->name_count] = -1;
                *slot = ++plan->name_count;
            }
            name_leaf(plan, *slot - 1, leaf - 1);
        }
        name = kind == SN_N_NAMED ? (const char *)(form->words + at + 1) : NULL;
    }
}

// With the macros, a tensor that is named in one place is replaced wherever else it stands unnamed.
static sn_status name_twins(sn_plan *plan) {
    const sn_form *form = plan->form;
    sn_runner *runner = sn_runner_get();
    if (!runner) return sn_fail_memory();
    SN_TRY(sn_bind_leaves(&runner->binding, form, form->leaves, sn_form_statements(form) ? form->sites[0] : NULL));
    sn_bound_leaf *leaves = calloc(form->leaf_count + 1, sizeof *leaves);
    if (!leaves) return sn_fail_memory();
    sn_binding_decode(&runner->binding, leaves, form->leaf_count);

    // The first pass names the first of each set of twins, and the second names the rest after it.
    for (int pass = 0; pass < 2; pass++) {
        for (int leaf = 0; leaf < (int)form->leaf_count; leaf++) {
            int from = pass ? leaves[leaf].twin : leaf;
            int to = pass ? leaf : leaves[leaf].twin;
            if (!leaves[leaf].is_number && plan->leaf_names[from] >= 0 && plan->leaf_names[to] < 0)
                name_leaf(plan, plan->leaf_names[from], to);
        }
    }
    free(leaves);
    return SN_OK;
}

static sn_status record(sn_plan *plan, const sn_stmt *statements, size_t count) {
    sn_runner *runner = sn_runner_get();
    if (!runner) return sn_fail_memory();
    SN_TRY(sn_flatten_statements(&runner->flattener, statements, count));

    size_t leaves = runner->flattener.form.leaf_count + 1;
    plan->form = sn_form_freeze(&runner->flattener.form);
    plan->identity = atomic_fetch_add(&identities, 1) + 1;
    plan->names = calloc(leaves, sizeof *plan->names);
    plan->first_leaf = calloc(leaves, sizeof *plan->first_leaf);
    plan->next_leaf = calloc(leaves, sizeof *plan->next_leaf);
    plan->leaf_names = calloc(leaves, sizeof *plan->leaf_names);
    for (plan->slot_count = 2; plan->slot_count < 2 * leaves;) plan->slot_count *= 2;
    plan->slots = calloc(plan->slot_count, sizeof *plan->slots);
    if (!plan->form || !plan->names || !plan->first_leaf || !plan->next_leaf || !plan->leaf_names || !plan->slots)
        return sn_fail_memory();
    find_names(plan);
    return SN_OK;
}

// Passes a status on. After a failure it frees the plan, and leaves NULL.
static sn_status kept_if_ok(sn_plan **plan, sn_status status) {
    if (status == SN_OK) return SN_OK;
    sn_plan_free(*plan);
    *plan = NULL;
    return status;
}

sn_status sn_plan_record(sn_plan **plan, const sn_stmt *statements, size_t count) {
    if (plan) *plan = NULL;
    if (!plan || (count && !statements)) return sn_fail(SN_ERR_ARGUMENT, NULL, "prepare: an argument is NULL");
    *plan = calloc(1, sizeof **plan);
    return *plan ? kept_if_ok(plan, record(*plan, statements, count)) : sn_fail_memory();
}

// The plan's own leaves are copied to the runner, where some may then be replaced.
static inline sn_status begin_call(const sn_plan *plan, const char *site, sn_runner **runner, sn_call *call) {
    if (!plan) return sn_fail(SN_ERR_ARGUMENT, site, "the plan is NULL");
    const sn_form *form = plan->form;
    sn_runner *r = *runner = sn_runner_get();
    if (!r) return sn_fail_memory();
    if (form->leaf_count > r->leaf_capacity) {
        if (!sn_resize(&r->leaves, form->leaf_count, sizeof(sn_expr))) return sn_fail_memory();
        r->leaf_capacity = form->leaf_count;
    }
    for (size_t i = 0; i < form->leaf_count; i++) r->leaves[i] = form->leaves[i];
    *call = (sn_call){form, r->leaves, plan->identity, site || !sn_form_statements(form) ? site : form->sites[0]};
    return SN_OK;
}

static inline sn_status replace(const sn_plan *plan, sn_runner *runner, int position, sn_expr argument,
                                const char *site) {
    if (!sn_expr_is_number(argument)) {
        argument = sn_pool_use(argument, site);
        if (argument.tag_ == SN_TAG_ERROR_) return sn_error_raise((uint32_t)argument.bits_);
        if (argument.tag_ < SN_TAG_NODE_ || SN_HEAD_KIND(sn_node_at(argument)->head) != SN_N_LEAF)
            return sn_fail(SN_ERR_ARGUMENT, site, "only a tensor or a number can replace %s", plan->names[position]);
    }
    for (int leaf = plan->first_leaf[position]; leaf >= 0; leaf = plan->next_leaf[leaf])
        runner->leaves[leaf] = argument;
    return SN_OK;
}

sn_status sn_plan_run_with(const sn_plan *plan, const int *positions, const sn_expr *arguments, size_t count,
                           const char *site) {
    sn_runner *runner;
    sn_call call;
    SN_TRY(begin_call(plan, site, &runner, &call));
    for (size_t i = 0; i < count; i++)
        if (positions[i] >= 0) SN_TRY(replace(plan, runner, positions[i], arguments[i], site));
    return sn_runner_run(runner, &call);
}

sn_status sn_plan_run_array(const sn_plan *plan, const sn_expr *arguments, size_t count, const char *names,
                            const char *site) {
    if (count && !arguments) return sn_fail(SN_ERR_ARGUMENT, site, "the arguments are NULL");
    sn_runner *runner;
    sn_call call;
    SN_TRY(begin_call(plan, site, &runner, &call));
    for (size_t i = 0; i < count; i++) {
        sn_span name = names ? sn_names_next(&names) : (sn_span){"", 0};
        sn_expr argument = arguments[i];
        const char *given = sn_expr_unname(&argument);
        if (argument.tag_ == SN_TAG_ERROR_) return sn_error_raise((uint32_t)argument.bits_);
        if (given) name = (sn_span){given, strlen(given)};
        if (!name.length)
            return sn_fail(SN_ERR_ARGUMENT, site, "replacement %zu has no name: give it one with sn_as", i + 1);
        int position = sn_plan_position(plan, name);
        if (position < 0)
            return sn_fail(SN_ERR_ARGUMENT, site, "the plan has no tensor or number named %.*s to replace",
                           (int)name.length, name.text);
        SN_TRY(replace(plan, runner, position, argument, site));
    }
    return sn_runner_run(runner, &call);
}

// The macro's text starts with the plan, and its array ends with a filler.
sn_status sn_plan_run_(const sn_plan *plan, const sn_expr *padded, size_t count, const char *names, const char *site) {
    if (count > 1) sn_names_next(&names);
    return sn_plan_run_array(plan, padded, count - 1, names, site);
}

typedef enum compiling { NEVER, UNLESS_PLACEHOLDERS, ALWAYS } compiling;

static sn_status plan_and_compile(sn_runner *runner, const sn_call *call, compiling when, sn_executable **executable) {
    SN_TRY(sn_runner_plan(runner, call, executable));
    if (when == NEVER || (when == UNLESS_PLACEHOLDERS && runner->binding.has_placeholder)) return SN_OK;
    sn_status status = sn_executable_compile(*executable);
    return status == SN_OK ? SN_OK : sn_fail_at(status, call->site);
}

static sn_status plan_as_prepared(const sn_plan *plan, compiling when, sn_executable **executable) {
    sn_runner *runner;
    sn_call call;
    SN_TRY(begin_call(plan, NULL, &runner, &call));
    if (when == NEVER) return plan_and_compile(runner, &call, when, executable);
    sn_watch watch;
    sn_watch_begin(&watch, call.site);
    sn_status status = plan_and_compile(runner, &call, when, executable);
    sn_watch_end(&watch, status, status == SN_OK ? &(*executable)->schedule : NULL, NULL);
    return status;
}

sn_status sn_prepare_as_named(sn_plan **plan, const sn_stmt *statements, size_t count) {
    SN_TRY(sn_plan_record(plan, statements, count));
    sn_executable *executable;
    return kept_if_ok(plan, plan_as_prepared(*plan, UNLESS_PLACEHOLDERS, &executable));
}

sn_status sn_prepare_array(sn_plan **plan, const sn_stmt *statements, size_t count) {
    SN_TRY(sn_prepare_as_named(plan, statements, count));
    return kept_if_ok(plan, name_twins(*plan));
}

sn_status sn_plan_compile(const sn_plan *plan) {
    sn_executable *executable;
    return plan_as_prepared(plan, ALWAYS, &executable);
}

sn_status sn_plan_explain(const sn_plan *plan, unsigned flags, FILE *out) {
    if (!out) return sn_fail(SN_ERR_ARGUMENT, NULL, "explain: the stream is NULL");
    sn_executable *executable;
    SN_TRY(plan_as_prepared(plan, NEVER, &executable));
    return sn_schedule_explain(&executable->schedule, flags, out);
}
