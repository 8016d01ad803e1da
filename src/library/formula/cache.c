#include "library/formula/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/holdings.h"
#include "expr/node.h"
#include "library/spellings.h"

// The least recently used formulas go when there are too many, or when their texts are too long together. A parsed
// formula takes at most a few hundred bytes for each byte of text.
enum { ENTRIES = 256, TEXT_BYTES = 1 << 18, HINTS = 2048 };

typedef struct entry {
    sn_parsed_formula *formula;
    uint64_t last_use; // 0 if it is empty
} entry;

typedef struct cache {
    entry entries[ENTRIES];
    uint64_t hashes[ENTRIES]; // of the texts
    uint8_t hints[HINTS];     // by the addresses in a request, the entry that suited it last time
    uint64_t clock;
    size_t text_bytes;
} cache;

static _Thread_local cache *thread_cache;

// An argument, taken apart.
typedef struct binding {
    const char *name; // NULL if it goes by how it is written
    sn_variable_kind kind;
    sn_expr value;
} binding;

static inline bool is_plain_tensor(sn_expr e) {
    return e.tag_ >= SN_TAG_NODE_ && sn_node_is_live(e) && SN_HEAD_KIND(sn_node_at(e)->head) == SN_N_LEAF;
}

static inline sn_variable_kind number_kind(sn_expr number) {
    return number.tag_ == SN_TAG_INTEGER_ ? SN_VARIABLE_INTEGER : SN_VARIABLE_NUMBER;
}

static binding unwrap(const sn_argument *argument) {
    sn_expr inner = argument->value;
    const char *name = sn_expr_unname(&inner);
    binding result = {argument->name ? argument->name : name, SN_VARIABLE_EXPRESSION, inner};
    if (is_plain_tensor(inner)) result.kind = SN_VARIABLE_TENSOR;
    if (sn_expr_is_number(inner)) result.kind = number_kind(inner);
    return result;
}

static inline __attribute__((always_inline)) binding take_apart(const sn_argument *argument) {
    sn_expr value = argument->value;
    if (argument->op) return (binding){argument->name, SN_VARIABLE_OP, {0}};
    if (is_plain_tensor(value)) return (binding){argument->name, SN_VARIABLE_TENSOR, value};
    if (sn_expr_is_number(value)) return (binding){argument->name, number_kind(value), value};
    return unwrap(argument);
}

static size_t count_written(const char *list) {
    size_t count = 0;
    for (; *list; count++) sn_names_next(&list);
    return count;
}

// Fills in `variables` and the formula's own notes on the arguments.
static sn_status name_arguments(sn_parsed_formula *formula, const sn_formula_request *request, sn_variable *variables) {
    const char *written = request->written ? request->written : "";
    sn_names_next(&written);
    bool in_step = !request->written || count_written(written) == request->count;
    for (size_t i = 0; i < request->count; i++) {
        binding bound = take_apart(&request->arguments[i]);
        if (bound.value.tag_ == SN_TAG_ERROR_) return sn_error_raise((uint32_t)bound.value.bits_);
        sn_span name = sn_names_next(&written);
        if (bound.name) name = (sn_span){bound.name, strnlen(bound.name, SN_MAX_NAME + 1)};
        if (!bound.name && !in_step)
            return sn_fail(SN_ERR_SYNTAX, "formula",
                           "a macro stands for several arguments, which hides their names: name all with sn_as");
        if (name.length == 0)
            return sn_fail(SN_ERR_SYNTAX, "formula", "argument %zu has no name: give it one with sn_as", i + 1);
        if (name.length > SN_MAX_NAME)
            return sn_fail(SN_ERR_LIMIT, "formula", "the name of argument %zu has over %d characters", i + 1,
                           SN_MAX_NAME);
        variables[i] = (sn_variable){.kind = bound.kind, .op = request->arguments[i].op};
        memcpy(variables[i].name, name.text, name.length);
        formula->self_named[i] = bound.name != NULL;
    }
    return SN_OK;
}

static sn_status read_formula(sn_parsed_formula *formula, const sn_formula_request *request, sn_variable *variables) {
    SN_TRY(sn_script_parse(&formula->script, request->text));
    SN_TRY(name_arguments(formula, request, variables));
    SN_TRY(sn_script_resolve(&formula->script, variables, (int)request->count, sn_library_spellings));
    SN_TRY(sn_builder_init(&formula->builder, &formula->script));
    for (size_t i = 0; i < request->count; i++) formula->builder.values[i] = take_apart(&request->arguments[i]).value;
    return SN_OK;
}

static sn_status check_request(const sn_formula_request *request) {
    if (!request->text) return sn_fail(SN_ERR_ARGUMENT, request->site, "formula: the text is NULL");
    if (request->count > 0 && !request->arguments)
        return sn_fail(SN_ERR_ARGUMENT, request->site, "formula: the arguments are NULL");
    if (request->count > SN_MAX_FORMULA_BYTES)
        return sn_fail(SN_ERR_LIMIT, request->site, "formula: no text can use %zu arguments", request->count);
    return SN_OK;
}

sn_status sn_formula_parse(sn_parsed_formula **formula, const sn_formula_request *request) {
    *formula = NULL;
    SN_TRY(check_request(request));
    sn_parsed_formula *parsed = calloc(1, sizeof *parsed);
    if (!parsed) return sn_fail_memory();
    size_t room = request->count + 1;
    parsed->written = strdup(request->written ? request->written : "");
    parsed->self_named = calloc(room, sizeof(bool));
    parsed->positions = calloc(room, sizeof(int));
    sn_variable *variables = calloc(room, sizeof(sn_variable));

    bool allocated = parsed->written && parsed->self_named && parsed->positions && variables;
    sn_status status = allocated ? read_formula(parsed, request, variables) : sn_fail_memory();
    free(variables);
    if (status != SN_OK) {
        sn_formula_free(parsed);
        return sn_fail_at(status, request->site);
    }
    *formula = parsed;
    return SN_OK;
}

void sn_formula_free(sn_parsed_formula *formula) {
    if (!formula) return;
    sn_plan_free(formula->plan);
    sn_builder_free(&formula->builder);
    sn_script_free(&formula->script);
    free(formula->written);
    free(formula->self_named);
    free(formula->positions);
    free(formula);
}

// Whether a formula suits a request; if so, it has taken the request's values. Buffers get reused, so this compares
// contents and trusts no address.
static inline bool accepts(sn_parsed_formula *formula, const sn_formula_request *request) {
    if (!formula || (size_t)formula->script.argument_count != request->count) return false;
    if (strcmp(formula->script.text, request->text) != 0) return false;
    if (request->written ? strcmp(formula->written, request->written) != 0 : *formula->written != '\0') return false;
    for (size_t i = 0; i < request->count; i++) {
        const sn_variable *variable = &formula->script.variables[i];
        binding bound = take_apart(&request->arguments[i]);
        if (bound.kind != variable->kind || request->arguments[i].op != variable->op) return false;
        if (bound.name ? strcmp(bound.name, variable->name) != 0 : formula->self_named[i]) return false;
        formula->builder.values[i].tag_ = bound.value.tag_; // copying the pair at once would stall
        formula->builder.values[i].bits_ = bound.value.bits_;
    }
    return true;
}

static void evict(cache *c, int slot) {
    if (c->entries[slot].formula) c->text_bytes -= strlen(c->entries[slot].formula->script.text);
    sn_formula_free(c->entries[slot].formula);
    c->entries[slot] = (entry){0};
}

static void free_cache(void *state) {
    cache **place = state;
    for (int slot = 0; slot < ENTRIES; slot++) evict(*place, slot);
    free(*place);
    *place = NULL;
}

// The slot that has gone unused for longest, among the full ones or among all.
static int stalest(const cache *c, bool only_full) {
    int found = -1;
    for (int slot = 0; slot < ENTRIES; slot++) {
        if (only_full && !c->entries[slot].formula) continue;
        if (found < 0 || c->entries[slot].last_use < c->entries[found].last_use) found = slot;
    }
    return found;
}

static sn_status find_or_add(cache *c, const sn_formula_request *request, int *slot) {
    size_t length = strnlen(request->text, SN_MAX_FORMULA_BYTES);
    uint64_t hash = sn_hash_bytes(0, request->text, length);
    for (*slot = 0; *slot < ENTRIES; ++*slot)
        if (c->hashes[*slot] == hash && accepts(c->entries[*slot].formula, request)) return SN_OK;

    sn_parsed_formula *formula;
    SN_TRY(sn_formula_parse(&formula, request));
    sn_status status = sn_script_check_temporaries(&formula->script);
    if (status != SN_OK) {
        sn_formula_free(formula);
        return sn_fail_at(status, request->site);
    }
    while (c->text_bytes > 0 && c->text_bytes + length > TEXT_BYTES) evict(c, stalest(c, true));
    *slot = stalest(c, false);
    evict(c, *slot);
    c->entries[*slot].formula = formula;
    c->hashes[*slot] = hash;
    c->text_bytes += length;
    return SN_OK;
}

sn_status sn_formula_look_up(sn_parsed_formula **formula, const sn_formula_request *request) {
    SN_TRY(check_request(request));
    cache *c = thread_cache;
    if (!c) {
        c = thread_cache = calloc(1, sizeof *c);
        if (!c) return sn_fail_memory();
        sn_hold(SN_HOLDING_FORMULAS, free_cache, &thread_cache);
    }
    uint8_t *hint = &c->hints[sn_hash_word((uintptr_t)request->text << 16, (uintptr_t)request->written) % HINTS];
    int slot = *hint;
    if (!accepts(c->entries[slot].formula, request)) {
        SN_TRY(find_or_add(c, request, &slot));
        *hint = (uint8_t)slot;
    }
    c->entries[slot].last_use = ++c->clock;
    *formula = c->entries[slot].formula;
    return SN_OK;
}
