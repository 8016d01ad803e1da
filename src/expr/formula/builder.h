// Turns a script and its arguments into statements, through the plain functions behind the macros.
#ifndef SN_EXPR_FORMULA_BUILDER_H
#define SN_EXPR_FORMULA_BUILDER_H

#include <sinter/index.h>

#include "base/error.h"
#include "expr/formula/script.h"

// What a syntax node came to. Tuples, slices, None and dtypes have no expression.
typedef struct sn_meaning {
    sn_expr expr;
    sn_expr known; // the number that it equals, where that can be told while building
    bool literal;  // it is known whatever the arguments are
    bool is_shape; // it stands for the shape of `expr`
} sn_meaning;

typedef struct sn_builder {
    const sn_script *script;

    // The caller sets these before a build.
    sn_expr *values;  // of the arguments, without names
    const char *site; // may be NULL
    bool named;       // name the arguments, for messages and so that a plan can replace them; it makes building slower

    // What a build gives.
    sn_stmt *statements;
    sn_meaning *meanings;
    sn_expr *variables;
    bool *fixed;    // the arguments whose values or sizes shaped the tree; later builds leave them unnamed
    bool any_fixed; // so the statements suit only these arguments

    // The state of a build.
    int sentence;
    sn_expr *parts;      // room for the items of any tuple
    sn_expr destination; // whose shape random numbers take; none while that is unknown
    int wants_shape;     // a node that asked for it then, or SN_NO_SYNTAX
    sn_status status;
    int failed_node;
    char problem[256];
} sn_builder;

// Takes all the memory that building needs. Free the builder whether or not this succeeds.
sn_status sn_builder_init(sn_builder *builder, const sn_script *script);
void sn_builder_free(sn_builder *builder);

// Fills builder->statements. A failure sets a message with a caret.
sn_status sn_builder_build(sn_builder *builder);

// The rest is for subscripts and functions. Only the first mistake counts, and the build stops after the node that
// met it; until then these return harmless values.
sn_expr sn_builder_fail(sn_builder *builder, int node, sn_status status, const char *format, ...) SN_PRINTF(4);

sn_expr sn_builder_operand(sn_builder *builder, int node);

// The value of an index, bound, size or axis.
int64_t sn_builder_integer(sn_builder *builder, int node);

// Notes that the tree depends on the known value of a node.
void sn_builder_fix(sn_builder *builder, int node);

typedef struct sn_integers {
    int count;
    int64_t at[SN_MAX_RANK + 1]; // with room for SN_KEEPDIMS
} sn_integers;
#define SN_INTS_OF(list) ((sn_ints){(list).at, (list).count})

// Appends an integer, a tuple of them, or the sizes in `x.shape`.
void sn_builder_integers(sn_builder *builder, int node, sn_integers *list);

// Whether x is a plain tensor, named or not; if so, its descriptor.
bool sn_builder_tensor(sn_expr x, sn_tensor *tensor);

sn_expr sn_builder_view(const sn_builder *builder, sn_expr x, sn_view_kind kind, sn_ints arguments);

// The meaning for the number of elements along some axes of x, or along all if none is listed.
sn_meaning sn_builder_size(const sn_builder *builder, sn_expr x, sn_ints axes);

// Each fills in its node's meaning, which starts out empty.
void sn_build_subscript(sn_builder *builder, int node);
void sn_build_operator(sn_builder *builder, int node);
void sn_build_call(sn_builder *builder, int node);

static inline bool sn_meaning_is_integer(const sn_meaning *meaning) {
    return meaning->known.tag_ == SN_TAG_INTEGER_;
}

static inline bool sn_syntax_is_sequence(const sn_syntax *node) {
    return node->kind == SN_SYNTAX_TUPLE || node->kind == SN_SYNTAX_LIST;
}

#endif
