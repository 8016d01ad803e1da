#include "expr/form.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/resize.h"

// Each statement, node and repeat is an entry, and gives at most this many words.
enum { WORDS_AN_ENTRY = 1 + SN_MAX_PARAMS };

static sn_status grow(sn_flattener *flattener, const char *site) {
    if (flattener->capacity == SN_MAX_NODES)
        return sn_fail(SN_ERR_LIMIT, site, "the statements have more than %d nodes, the limit for one run",
                       SN_MAX_NODES);
    size_t capacity = flattener->capacity ? 4 * flattener->capacity : 64;
    sn_form *form = &flattener->form;
    if (!sn_resize(&flattener->roots, capacity, sizeof(sn_expr)) ||
        !sn_resize(&flattener->stack, capacity, sizeof(sn_expr *)) ||
        !sn_resize(&form->words, capacity * WORDS_AN_ENTRY, sizeof(uint64_t)) ||
        !sn_resize(&form->leaves, capacity, sizeof(sn_expr)) || !sn_resize(&form->sites, capacity, sizeof(char *)) ||
        !sn_resize(&form->written, capacity, sizeof(uint32_t)))
        return sn_fail_memory();
    flattener->capacity = capacity;
    return SN_OK;
}

void sn_flattener_free(sn_flattener *flattener) {
    free(flattener->roots);
    free(flattener->stack);
    free(flattener->form.words);
    free(flattener->form.leaves);
    free(flattener->form.sites);
    free(flattener->form.written);
}

static sn_status fail_operand(sn_expr e, const char *site) {
    if (e.tag_ == SN_TAG_ERROR_) return sn_error_raise((uint32_t)e.bits_);
    if (e.tag_ == SN_TAG_NONE_)
        return sn_fail(SN_ERR_ARGUMENT, site, "%s",
                       e.bits_ == SN_NOT_A_TENSOR ? "an operand is not a tensor that a constructor or view made"
                                                  : "an expression was never given a value");
    return sn_fail_expired(site);
}

// The tensor that a live destination is a view of, or NULL. The planner says what is wrong with any other destination.
static const sn_node *destination_leaf(const sn_expr *e) {
    for (; e->tag_ >= SN_TAG_NODE_; e = sn_node_at(*e)->operands) {
        const sn_node *node = sn_node_at(*e);
        if (SN_HEAD_OPERANDS(node->head) == 0) return SN_HEAD_KIND(node->head) == SN_N_LEAF ? node : NULL;
    }
    return NULL;
}

// Where a walk has got to. A node that it has met has the mark `first_mark` plus its site's position, but a tensor has
// `first_mark` plus its leaf's.
typedef struct walk {
    uint64_t *word;
    sn_expr *leaves;
    const char **sites;
    const sn_expr **stack;
    size_t leaf_count, site_count;
    ptrdiff_t room; // entries; the walk is given up when this falls below 0
    uint64_t first_mark;
    bool has_power;
} walk;

static inline void add_leaf(walk *w, uint64_t tag, uint64_t bits) {
    *w->word++ = SN_N_LEAF;
    w->sites[w->site_count++] = NULL;
    w->leaves[w->leaf_count++] = (sn_expr){tag, bits};
}

// Returns NULL, or the handle at which it gave up. All of a young tree is known to be live.
static inline const sn_expr *flatten_tree(walk *w, const sn_expr *e) {
    bool young = e->tag_ < SN_TAG_NODE_ || sn_thread_pool.clock - sn_node_at(*e)->oldest < SN_YOUTH;
    for (const sn_expr **top = w->stack;;) {
        sn_node *node = sn_node_at(*e);
        if (e->tag_ < SN_TAG_NODE_) {
            if (!sn_expr_is_number(*e)) return e;
            add_leaf(w, e->tag_, e->bits_);
        } else if (!young && !sn_node_is_live(*e)) {
            return e;
        } else if (SN_HEAD_KIND(node->head) == SN_N_LEAF) {
            node->mark = w->first_mark + w->leaf_count;
            add_leaf(w, e->tag_, e->bits_);
        } else if (node->mark >= w->first_mark) {
            *w->word++ = sn_head(SN_N_REPEAT, 0, 0, (uint32_t)(node->mark - w->first_mark));
        } else {
            uint64_t head = node->head;
            int operands = SN_HEAD_OPERANDS(head);
            w->room -= operands;
            if (w->room < 0) return e;
            node->mark = w->first_mark + w->site_count;
            w->sites[w->site_count++] = node->site;
            *w->word++ = head;
            if (head == sn_head(SN_N_MAP, 2, 0, SN_OP_POW)) w->has_power = true;
            for (int i = 0; i < SN_HEAD_PARAMS(head); i++) *w->word++ = (uint64_t)sn_node_params(node)[i];
            for (int i = operands - 1; i > 0; i--) *top++ = &node->operands[i];
            e = node->operands;
            if (operands) continue;
        }
        if (top == w->stack) return NULL;
        e = *--top;
    }
}

// Sets *full, and does no more, if the flattener is too small.
static inline sn_status flatten_roots(sn_flattener *flattener, size_t count, bool *full) {
    sn_form *form = &flattener->form;
    walk w = {form->words + 1 + count,
              form->leaves,
              form->sites,
              flattener->stack,
              .site_count = count,
              .room = (ptrdiff_t)(flattener->capacity - 3 * count - 1),
              .first_mark = sn_thread_pool.marks + 1};
    sn_thread_pool.marks += SN_MAX_NODES;
    form->written_count = 0;
    for (size_t root = 0; root < 2 * count; root++) {
        const sn_expr *stop = flatten_tree(&w, &flattener->roots[root]);
        *full = w.room < 0;
        if (stop) return *full ? SN_OK : fail_operand(*stop, w.sites[root / 2]);
        const sn_node *written = root % 2 ? NULL : destination_leaf(&flattener->roots[root]);
        if (written) form->written[form->written_count++] = (uint32_t)(written->mark - w.first_mark);
    }
    form->word_count = (size_t)(w.word - form->words);
    form->leaf_count = w.leaf_count;
    form->site_count = w.site_count;
    form->has_power = w.has_power;
    return SN_OK;
}

sn_status sn_flatten_statements(sn_flattener *flattener, const sn_stmt *statements, size_t count) {
    while (count >= flattener->capacity / 3) SN_TRY(grow(flattener, count ? statements[0].site : NULL));

    // Using a kept root builds nodes, so all that comes before the walk, and must not cost the other roots their lives.
    sn_form *form = &flattener->form;
    form->words[0] = count;
    sn_thread_pool.holds++;
    const sn_expr *failed = NULL;
    for (size_t i = 0; i < count && !failed; i++) {
        const sn_stmt *statement = &statements[i];
        form->words[1 + i] = statement->assignment;
        form->sites[i] = statement->site;
        sn_expr *roots = &flattener->roots[2 * i];
        roots[0] = sn_pool_use(statement->destination, statement->site);
        roots[1] = sn_pool_use(statement->value, statement->site);
        // More failures would push this one's message out.
        failed = roots[0].tag_ == SN_TAG_ERROR_ ? &roots[0] : roots[1].tag_ == SN_TAG_ERROR_ ? &roots[1] : NULL;
    }
    sn_thread_pool.holds--;
    if (failed) return sn_error_raise((uint32_t)failed->bits_);

    for (;;) {
        bool full = false;
        sn_status status = flatten_roots(flattener, count, &full);
        if (!full) return status;
        SN_TRY(grow(flattener, form->sites[0]));
    }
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
