// The names of macro arguments, from their text as written.
#ifndef SN_EXPR_NAMES_H
#define SN_EXPR_NAMES_H

#include <stddef.h>

typedef struct sn_span {
    const char *text;
    size_t length;
} sn_span;

// Reads one argument of a comma-separated list, as the preprocessor splits it, and moves *list past its comma. Returns
// its last identifier (`w` for `layer->w`), or an empty span.
sn_span sn_names_next(const char **list);

#endif
