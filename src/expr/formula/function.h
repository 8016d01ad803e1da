// The functions that formulas can call, and how each reads its arguments.
#ifndef SN_EXPR_FORMULA_FUNCTION_H
#define SN_EXPR_FORMULA_FUNCTION_H

#include "expr/formula/builder.h"

enum { SN_MAX_PARAMETERS = 10 };

typedef struct sn_function_call {
    sn_builder *builder;
    const char *site;
    int node;
    int variant;
    int arguments[SN_MAX_PARAMETERS]; // the node in each slot, or SN_NO_SYNTAX if it was left out or is None
} sn_function_call;

typedef struct sn_function {
    const char *name;
    // As in Python: "a, axis=None, *, keepdims=False". Defaults are only for messages; `build` applies them.
    // "*shape" takes every remaining position, and "min|a_min" has two names.
    const char *signature;
    sn_expr (*build)(const sn_function_call *call);
    int variant;  // for functions that share `build`
    bool is_view; // of its first argument, so that it may be a destination
} sn_function;

// The built-in function or attribute with this name, or NULL. Elementwise ops are found by sn_function_op.
const sn_function *sn_function_find(sn_span name, const sn_function *library);
const sn_function *sn_function_attribute(sn_span name);
const sn_op *sn_function_op(sn_span name);
bool sn_function_dtype(sn_span name, sn_dtype *dtype);

// Gives each argument of a call its slot in the signature.
sn_status sn_signature_match(sn_script *script, int call, const char *signature);

// These read the argument in one slot. As with the builder's own functions, a mistake is remembered and a harmless
// value returned.
static inline bool sn_call_has(const sn_function_call *call, int slot) {
    return call->arguments[slot] != SN_NO_SYNTAX;
}
bool sn_call_require(const sn_function_call *call, int slot); // false if a slot that needs a value was given None
sn_expr sn_call_operand(const sn_function_call *call, int slot);
sn_expr sn_call_operand_or(const sn_function_call *call, int slot, sn_expr fallback);
int64_t sn_call_integer(const sn_function_call *call, int slot);
int64_t sn_call_integer_or(const sn_function_call *call, int slot, int64_t fallback);
int sn_call_axis(const sn_function_call *call, int slot, int fallback);
bool sn_call_flag(const sn_function_call *call, int slot);
sn_dtype sn_call_dtype(const sn_function_call *call, int slot);

// An integer, a tuple of them, `x.shape`, or all the positions of a "*name" parameter. Empty if there is no argument.
sn_integers sn_call_integers(const sn_function_call *call, int slot);

// An operand whose shape matters, or sizes that stand for one.
sn_expr sn_call_like(const sn_function_call *call, int slot);
sn_expr sn_call_like_or_destination(const sn_function_call *call, int slot);

// The functions in reductions.c and arrays.c, each list up to one with no name.
extern const sn_function sn_formula_reductions[], sn_formula_arrays[], sn_formula_attributes[];

#endif
