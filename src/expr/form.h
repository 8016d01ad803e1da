// Forms: statements flattened into words that say everything about them but what their leaves are.
//
// The words are the statement count, each statement's assignment, and then each statement's destination and value in
// prefix order: a node's head, its parameters, its operands. A node that was met before is one SN_N_REPEAT word.
#ifndef SN_EXPR_FORM_H
#define SN_EXPR_FORM_H

#include <sinter/run.h>

#include "expr/node.h"

// The most nodes in one run, counting each use of a number or tensor.
enum { SN_MAX_NODES = 1 << 20 };

// In place of an assignment: the value is only asked about.
#define SN_QUERY ((sn_assignment)(SN_SET_DIV + 1))

typedef struct sn_form {
    uint64_t *words;
    sn_expr *leaves;    // tensors and numbers, in order of appearance
    const char **sites; // each statement's, then each node's
    uint32_t *written;  // the leaves that destinations are views of
    size_t word_count, leaf_count, site_count, written_count;
    bool has_power; // the values of some numbers may matter
} sn_form;

// Buffers that are reused from one form to the next. Start it zeroed.
typedef struct sn_flattener {
    sn_form form;
    sn_expr *roots;
    const sn_expr **stack;
    size_t capacity;
} sn_flattener;

// The form's leaves point into this thread's pool, and are good until it builds more nodes.
sn_status sn_flatten_statements(sn_flattener *flattener, const sn_stmt *statements, size_t count);
void sn_flattener_free(sn_flattener *flattener);

// A copy that owns its leaves, for any thread to read and for free() to release; or NULL. Its tensors' handles are good
// for sn_leaf_at and sn_node_at only.
sn_form *sn_form_freeze(const sn_form *form);

// One node of a form, decoded.
typedef struct sn_form_node {
    uint64_t head;
    const int64_t *params;
    const char *site;
    uint32_t leaf;
    uint32_t operands[SN_MAX_OPERANDS];
} sn_form_node;

static inline size_t sn_form_statements(const sn_form *form) {
    return form->words[0];
}

static inline size_t sn_form_nodes(const sn_form *form) {
    return form->site_count - sn_form_statements(form);
}

// Fills `nodes`, `order` (their numbers, operands first) and `roots` (each statement's destination and value). Returns
// false if memory runs out.
bool sn_form_decode(const sn_form *form, sn_form_node *nodes, uint32_t *order, uint32_t *roots);

#endif
