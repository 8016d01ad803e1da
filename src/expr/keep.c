// Kept expressions: frozen copies, found by the original's handle, from which any thread rebuilds the tree.
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/locks.h"
#include "expr/form.h"

typedef struct kept {
    sn_expr handle;
    size_t keeps;
    size_t readers; // threads that are rebuilding it
    sn_form *form;
    sn_form_node *nodes;
    uint32_t *order;
} kept;

static void *table;
static atomic_size_t table_size;

// An entry starts with its handle, so a handle serves as the key.
static int compare_handles(const void *a, const void *b) {
    return memcmp(a, b, sizeof(sn_expr));
}

static kept *find(sn_expr e) {
    kept **found = tfind(&e, &table, compare_handles);
    return found ? *found : NULL;
}

static void free_if_unused(kept *entry) {
    if (entry->keeps || entry->readers) return;
    free(entry->form);
    free(entry->nodes);
    free(entry->order);
    free(entry);
}

static sn_status freeze(kept *entry) {
    sn_flattener flattener = {0};
    sn_stmt statement = {SN_INTEGER_(0), entry->handle, SN_QUERY, NULL};
    sn_status status = sn_flatten_statements(&flattener, &statement, 1);
    if (status == SN_OK) entry->form = sn_form_freeze(&flattener.form);
    sn_flattener_free(&flattener);
    SN_TRY(status);
    if (!entry->form) return sn_fail_memory();

    size_t count = sn_form_nodes(entry->form);
    uint32_t roots[2];
    entry->nodes = calloc(count, sizeof *entry->nodes);
    entry->order = calloc(count, sizeof *entry->order);
    if (!entry->nodes || !entry->order || !sn_form_decode(entry->form, entry->nodes, entry->order, roots))
        return sn_fail_memory();
    for (size_t i = 0; i < count; i++)
        if (SN_HEAD_KIND(entry->nodes[i].head) == SN_N_TEMP)
            return sn_fail(SN_ERR_ARGUMENT, NULL, "keep: a temporary belongs to one run, and cannot be kept");
    return SN_OK;
}

sn_expr sn_keep(sn_expr e) {
    if (e.tag_ < SN_TAG_NODE_) return e;
    sn_lock(SN_LOCK_KEPT);
    kept *entry = find(e);
    if (entry) entry->keeps++;
    sn_unlock(SN_LOCK_KEPT);
    if (entry) return e;

    // Only e's own thread gets further than this, so nobody else can be adding it.
    entry = calloc(1, sizeof *entry);
    if (!entry) return sn_expr_failed(sn_fail_memory());
    entry->handle = e;
    sn_status status = freeze(entry);
    sn_lock(SN_LOCK_KEPT);
    if (status == SN_OK && !tsearch(entry, &table, compare_handles)) status = sn_fail_memory();
    entry->keeps = status == SN_OK;
    table_size += entry->keeps;
    free_if_unused(entry);
    sn_unlock(SN_LOCK_KEPT);
    return status == SN_OK ? e : sn_expr_failed(status);
}

sn_status sn_release(sn_expr e) {
    if (e.tag_ < SN_TAG_NODE_) return SN_OK;
    sn_lock(SN_LOCK_KEPT);
    kept *entry = find(e);
    bool found = entry;
    if (found && --entry->keeps == 0) {
        tdelete(entry, &table, compare_handles);
        table_size--;
        free_if_unused(entry);
    }
    sn_unlock(SN_LOCK_KEPT);
    return found ? SN_OK : sn_fail(SN_ERR_ARGUMENT, NULL, "release: the expression is not kept");
}

static sn_expr rebuild_node(const kept *entry, const sn_form_node *node, const sn_expr *built) {
    if (SN_HEAD_KIND(node->head) == SN_N_LEAF) {
        sn_expr leaf = entry->form->leaves[node->leaf];
        if (sn_expr_is_number(leaf)) return leaf;
        return sn_node_build(sn_node_at(leaf)->head, NULL, sn_node_params(sn_node_at(leaf)), NULL);
    }
    sn_expr operands[SN_MAX_OPERANDS];
    for (int i = 0; i < SN_HEAD_OPERANDS(node->head); i++) operands[i] = built[node->operands[i]];
    return sn_node_build(node->head, operands, node->params, node->site);
}

static sn_expr rebuild(const kept *entry) {
    size_t count = sn_form_nodes(entry->form);
    sn_expr few[64];
    sn_expr *built = count <= 64 ? few : malloc(count * sizeof *built);
    if (!built) return sn_expr_failed(sn_fail_memory());

    // A large tree takes longer to build than its first nodes would last unused.
    sn_expr root = {0};
    sn_thread_pool.holds++;
    for (size_t i = 0; i < count; i++)
        root = built[entry->order[i]] = rebuild_node(entry, &entry->nodes[entry->order[i]], built);
    sn_thread_pool.holds--;
    if (built != few) free(built);
    return root;
}

sn_expr sn_kept_copy(sn_expr e, sn_expr earlier) {
    if (table_size == 0) return (sn_expr){0};
    sn_lock(SN_LOCK_KEPT);
    kept *entry = find(e);
    if (entry) entry->readers++;
    sn_unlock(SN_LOCK_KEPT);
    if (!entry) return (sn_expr){0};

    sn_expr copy = earlier.tag_ >= SN_TAG_NODE_ ? earlier : rebuild(entry);
    sn_lock(SN_LOCK_KEPT);
    entry->readers--;
    free_if_unused(entry);
    sn_unlock(SN_LOCK_KEPT);
    return copy;
}
