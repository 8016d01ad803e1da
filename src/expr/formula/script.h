// A formula after parsing, and after its names have been matched with its arguments. It holds no tensor and no
// expression, so it serves any number of calls.
#ifndef SN_EXPR_FORMULA_SCRIPT_H
#define SN_EXPR_FORMULA_SCRIPT_H

#include <sinter/formula.h>

#include "expr/names.h"

typedef enum sn_syntax_kind {
    SN_SYNTAX_NUMBER,
    SN_SYNTAX_NAME,     // until it is resolved to a number, None, a variable or a dtype
    SN_SYNTAX_VARIABLE, // an argument or a temporary
    SN_SYNTAX_DTYPE,
    SN_SYNTAX_NONE,
    SN_SYNTAX_ELLIPSIS,
    SN_SYNTAX_TUPLE,
    SN_SYNTAX_LIST,
    SN_SYNTAX_SLICE,     // children: start, stop and step, each None if left out
    SN_SYNTAX_OPERATOR,  // children: one or two operands
    SN_SYNTAX_SUBSCRIPT, // children: the operand, then one index or a tuple of them
    SN_SYNTAX_CALL,      // children: the arguments
    SN_SYNTAX_METHOD,    // a call whose first argument stood before the dot
    SN_SYNTAX_ATTRIBUTE, // the same, with no brackets
} sn_syntax_kind;

enum { SN_NO_SYNTAX = -1 };

// Nodes lie in one array, each after its children, so that one loop visits a tree of any depth.
typedef struct sn_syntax {
    sn_syntax_kind kind;
    int child, sibling; // the first and the next, or SN_NO_SYNTAX
    bool qualified;     // written after `np.`, so that no variable hides it
    sn_span token;      // the name or symbol, where a caret goes
    sn_span keyword;    // as an argument, the name before its `=`
    int slot;           // as an argument, its position in the function's signature

    sn_expr number;
    int variable;
    sn_dtype dtype;
    const sn_op *op; // of an operator (NULL for `@`), or of a call that is an elementwise op
    const struct sn_function *function;
} sn_syntax;

// The nodes from `first` to `target` are the left side, and those after them up to `value` the right side.
typedef struct sn_sentence {
    int first, target, value;
    sn_assignment assignment;
    const char *sign; // the `=` in the text
    bool defines;     // it gives a temporary its first value
} sn_sentence;

typedef enum sn_variable_kind {
    SN_VARIABLE_TENSOR,
    SN_VARIABLE_INTEGER,
    SN_VARIABLE_NUMBER, // a real or a bool
    SN_VARIABLE_EXPRESSION,
    SN_VARIABLE_OP,
    SN_VARIABLE_TEMPORARY,
} sn_variable_kind;

typedef struct sn_variable {
    char name[SN_MAX_NAME + 1];
    sn_variable_kind kind;
    const sn_op *op;
    bool used;
    int first_write, last_write; // nodes, or SN_NO_SYNTAX
    bool read_after_write;
} sn_variable;

typedef struct sn_script {
    char *text;
    sn_syntax *nodes;
    sn_sentence *sentences;
    sn_variable *variables; // the arguments in order, then the temporaries
    int node_count, sentence_count, variable_count, argument_count;
} sn_script;

// These set messages with no call site. Free the script whether or not they succeed.
sn_status sn_script_parse(sn_script *script, const char *text);

// Finds what each name and call means. `arguments` need only their names, kinds and ops. `library` lists functions
// beyond the built-in ones, up to one with no name.
sn_status sn_script_resolve(sn_script *script, const sn_variable *arguments, int count,
                            const struct sn_function *library);

// Fails if a temporary's last value is never read.
sn_status sn_script_check_temporaries(const sn_script *script);

void sn_script_free(sn_script *script);

// The first node of the tree under `root`. In a destination, it is the name that is assigned.
static inline int sn_syntax_first(const sn_syntax *nodes, int root) {
    while (nodes[root].child != SN_NO_SYNTAX) root = nodes[root].child;
    return root;
}

static inline int sn_syntax_count_children(const sn_syntax *nodes, int parent) {
    int count = 0;
    for (int child = nodes[parent].child; child != SN_NO_SYNTAX; child = nodes[child].sibling) count++;
    return count;
}

#endif
