// Classes of characters. Those of <ctype.h> follow the locale.
#ifndef SN_BASE_CHARACTERS_H
#define SN_BASE_CHARACTERS_H

#include <stdbool.h>

static inline bool sn_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool sn_starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static inline bool sn_is_line_end(char c) {
    return c == '\n' || c == '\r';
}

#endif
