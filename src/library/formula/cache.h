// Formulas that have been parsed and matched with their arguments, and each thread's cache of them.
#ifndef SN_LIBRARY_FORMULA_CACHE_H
#define SN_LIBRARY_FORMULA_CACHE_H

#include "expr/formula/builder.h"

typedef struct sn_formula_request {
    const char *text;
    const char *written; // the macro's arguments, starting with the text; or NULL
    const sn_argument *arguments;
    size_t count;
    const char *site;
} sn_formula_request;

// It suits every request with the same text, and with arguments of the same names and kinds.
typedef struct sn_parsed_formula {
    sn_script script;
    sn_builder builder; // its `values` are the latest request's
    char *written;
    bool *self_named; // the arguments that were not named by how they are written

    // The statements, recorded with every argument replaceable, and each argument's position there; or NULL.
    sn_plan *plan;
    int *positions;
} sn_parsed_formula;

// Parses a formula for the caller to free. *formula is NULL after a failure.
sn_status sn_formula_parse(sn_parsed_formula **formula, const sn_formula_request *request);
void sn_formula_free(sn_parsed_formula *formula);

// The same from this thread's cache, which owns it until the next look-up. Unread temporaries are refused.
sn_status sn_formula_look_up(sn_parsed_formula **formula, const sn_formula_request *request);

#endif
