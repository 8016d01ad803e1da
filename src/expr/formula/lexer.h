// Cuts a formula into Python's tokens.
#ifndef SN_EXPR_FORMULA_LEXER_H
#define SN_EXPR_FORMULA_LEXER_H

#include <string.h>

#include <sinter/expr.h>

#include "expr/names.h"

typedef enum sn_token_kind {
    SN_TOKEN_END,
    SN_TOKEN_SEPARATOR, // a semicolon, or a line break outside brackets
    SN_TOKEN_NUMBER,
    SN_TOKEN_NAME,
    SN_TOKEN_SYMBOL,
} sn_token_kind;

typedef struct sn_token {
    sn_token_kind kind;
    sn_span span;
    sn_expr number;
} sn_token;

typedef struct sn_lexer {
    const char *text, *next;
    int open_brackets;
} sn_lexer;

sn_lexer sn_lexer_start(const char *text);
sn_status sn_lexer_read(sn_lexer *lexer, sn_token *token);

static inline bool sn_span_equal(sn_span a, sn_span b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}

static inline sn_span sn_span_of(const char *text) {
    return (sn_span){text, strlen(text)};
}

static inline bool sn_span_is(sn_span span, const char *text) {
    return sn_span_equal(span, sn_span_of(text));
}

#endif
