#include "expr/form.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/resize.h"

// Each entry that passes through the stack gives at most this many words.
enum { WORDS_AN_ENTRY = 1 + SN_MAX_PARAMS };

// Makes room for `entries` statements, nodes and repeats, whether they are still on the stack or not.
static sn_status reserve(sn_flattener *flattener, size_t entries, const char *site) {
    if (entries > SN_MAX_NODES)
        return sn_fail(SN_ERR_LIMIT, site, "the statements have more than %d nodes, the limit for one run",
                       SN_MAX_NODES);
    size_t capacity = 64;
    while (capacity < entries) capacity *= 2;
    sn_form *form = &flattener->form;
    if (!sn_resize(&flattener->stack, capacity, sizeof(sn_expr)) ||
        !sn_resize(&form->words, capacity * WORDS_AN_ENTRY, sizeof(uint64_t)) ||
        !sn_resize(&form->leaves, capacity, sizeof(sn_expr)) || !sn_resize(&form->sites, capacity, sizeof(char *)) ||
        !sn_resize(&form->written, capacity, sizeof(uint32_t)))
        return sn_fail_memory();
    flattener->capacity = capacity;
    return SN_OK;
}

void sn_flattener_free(sn_flattener *flattener) {
    free(flattener->stack);
    free(flattener->form.words);
    free(flattener->form.leaves);
    free(flattener->form.sites);
    free(flattener->form.written);
}

static sn_status fail_operand(sn_expr e, const char *site) {
    if (e.tag_ == SN_TAG_ERROR_) return sn_error_raise((uint32_t)e.bits_);
    if (e.tag_ == SN_TAG_NONE_) return sn_fail(SN_ERR_ARGUMENT, site, "an expression was never given a value");
    return sn_fail_expired(site);
}

// The tensor that a destination is a view of, or NULL. The planner says what is wrong with any other destination.
static sn_node *destination_leaf(sn_expr e) {
    while (e.tag_ >= SN_TAG_NODE_ && sn_node_is_live(e)) {
        sn_node *node = sn_node_at(e);
        if (SN_HEAD_KIND(node->head) == SN_N_LEAF) return node;
        if (SN_HEAD_OPERANDS(node->head) == 0) break;
        e = node->operands[0];
    }
    return NULL;
}

// Where a walk has got to. A node that it has met has the mark `first_mark` plus its site's position, but a tensor has
// `first_mark` plus its leaf's.
typedef struct walk {
    size_t words, leaves, sites, entries;
    uint64_t first_mark;
} walk;

// Flattens the top of the stack, above `floor` entries.
static inline sn_status flatten_tree(sn_flattener *flattener, walk *at, size_t floor, const char *site) {
    sn_form *form = &flattener->form;
    size_t depth = floor + 1;
    while (depth > floor) {
        sn_expr e = flattener->stack[--depth];
        sn_node *node = sn_node_at(e);
        bool number = sn_expr_is_number(e);
        if (!number && (e.tag_ < SN_TAG_NODE_ || !sn_node_is_live(e))) return fail_operand(e, site);

        if (number || SN_HEAD_KIND(node->head) == SN_N_LEAF) {
            if (!number) node->mark = at->first_mark + at->leaves;
            form->words[at->words++] = SN_N_LEAF;
            form->sites[at->sites++] = NULL;
            form->leaves[at->leaves++] = e;
        } else if (node->mark >= at->first_mark) {
            form->words[at->words++] = sn_head(SN_N_REPEAT, 0, 0, (uint32_t)(node->mark - at->first_mark));
        } else {
            uint64_t head = node->head;
            at->entries += (size_t)SN_HEAD_OPERANDS(head);
            if (at->entries > flattener->capacity) SN_TRY(reserve(flattener, at->entries, site));
            node->mark = at->first_mark + at->sites;
            form->sites[at->sites++] = node->site;
            form->words[at->words++] = head;
            form->has_power |= head == sn_head(SN_N_MAP, 2, 0, SN_OP_POW);
            for (int i = 0; i < SN_HEAD_PARAMS(head); i++) form->words[at->words++] = (uint64_t)sn_node_params(node)[i];
            for (int i = SN_HEAD_OPERANDS(head); i-- > 0;) flattener->stack[depth++] = node->operands[i];
        }
    }
    return SN_OK;
}

sn_status sn_flatten_statements(sn_flattener *flattener, const sn_stmt *statements, size_t count) {
    sn_form *form = &flattener->form;
    walk at = {.words = 1 + count, .sites = count, .entries = count > SN_MAX_NODES ? SIZE_MAX : 3 * count + 1};
    if (at.entries > flattener->capacity) SN_TRY(reserve(flattener, at.entries, count ? statements[0].site : NULL));

    // Using a root can build nodes and start a collection, which sets marks, so all that comes before the walk.
    form->words[0] = count;
    size_t depth = 2 * count;
    for (size_t i = 0; i < count; i++) {
        form->words[1 + i] = statements[i].assignment;
        form->sites[i] = statements[i].site;
        flattener->stack[--depth] = sn_pool_use(statements[i].destination, statements[i].site);
        flattener->stack[--depth] = sn_pool_use(statements[i].value, statements[i].site);
    }
    at.first_mark = sn_thread_pool.marks + 1;
    sn_thread_pool.marks += SN_MAX_NODES;

    form->has_power = false;
    form->written_count = 0;
    for (size_t root = 0; root < 2 * count; root++) {
        size_t floor = 2 * count - 1 - root;
        sn_node *written = root % 2 ? NULL : destination_leaf(flattener->stack[floor]);
        SN_TRY(flatten_tree(flattener, &at, floor, statements[root / 2].site));
        if (written) form->written[form->written_count++] = (uint32_t)(written->mark - at.first_mark);
    }
    form->word_count = at.words;
    form->leaf_count = at.leaves;
    form->site_count = at.sites;
    return SN_OK;
}

static void *copy_into(char **room, const void *from, size_t bytes) {
    void *to = memcpy(*room, from, bytes);
    *room += bytes;
    return to;
}

sn_form *sn_form_freeze(const sn_form *form) {
    size_t word_bytes = form->word_count * sizeof(uint64_t);
    size_t leaf_bytes = form->leaf_count * sizeof(sn_expr);
    size_t site_bytes = form->site_count * sizeof(char *);
    size_t written_bytes = form->written_count * sizeof(uint32_t);
    size_t bytes = sizeof(sn_form) + word_bytes + leaf_bytes + site_bytes + written_bytes;
    for (size_t i = 0; i < form->leaf_count; i++)
        if (!sn_expr_is_number(form->leaves[i])) bytes += sn_node_bytes(sn_node_at(form->leaves[i])->head);
    char *room = malloc(bytes);
    if (!room) return NULL;

    sn_form *copy = copy_into(&room, form, sizeof(sn_form));
    copy->words = copy_into(&room, form->words, word_bytes);
    copy->leaves = copy_into(&room, form->leaves, leaf_bytes);
    for (size_t i = 0; i < form->leaf_count; i++) {
        if (sn_expr_is_number(form->leaves[i])) continue;
        const sn_node *node = sn_node_at(form->leaves[i]);
        copy->leaves[i].bits_ = (uintptr_t)copy_into(&room, node, sn_node_bytes(node->head));
    }
    copy->sites = copy_into(&room, form->sites, site_bytes);
    copy->written = copy_into(&room, form->written, written_bytes);
    return copy;
}

bool sn_form_decode(const sn_form *form, sn_form_node *nodes, uint32_t *order, uint32_t *roots) {
    // The nodes whose operands are still being read, and how many each has.
    struct open {
        uint32_t node;
        int filled;
    } *open = calloc(sn_form_nodes(form) + 1, sizeof *open);
    if (!open) return false;

    uint32_t statements = (uint32_t)sn_form_statements(form);
    uint32_t count = 0;
    uint32_t leaves = 0;
    size_t depth = 0;
    for (size_t at = 1 + statements; at < form->word_count;) {
        uint64_t head = form->words[at++];
        bool repeat = SN_HEAD_KIND(head) == SN_N_REPEAT;
        uint32_t node = repeat ? SN_HEAD_CODE(head) - statements : count++;
        if (depth)
            nodes[open[depth - 1].node].operands[open[depth - 1].filled++] = node;
        else
            *roots++ = node;
        if (!repeat) {
            nodes[node] =
                (sn_form_node){head, (const int64_t *)form->words + at, form->sites[statements + node], leaves, {0}};
            leaves += SN_HEAD_KIND(head) == SN_N_LEAF;
            at += (size_t)SN_HEAD_PARAMS(head);
            open[depth++] = (struct open){node, 0};
        }
        while (depth && open[depth - 1].filled == SN_HEAD_OPERANDS(nodes[open[depth - 1].node].head))
            *order++ = open[--depth].node;
    }
    free(open);
    return true;
}
