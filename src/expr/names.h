// The names of macro arguments, from their text as written.
#ifndef SN_EXPR_NAMES_H
#define SN_EXPR_NAMES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct sn_span {
    const char *text;
    size_t length;
} sn_span;

// Reads one argument of a comma-separated list, as the preprocessor splits it, and moves *list past its comma. Returns
// its last identifier (`w` for `layer->w`), or an empty span.
sn_span sn_names_next(const char **list);

// <ctype.h> follows the locale, so characters are classed here.
static inline bool sn_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool sn_starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

#endif
