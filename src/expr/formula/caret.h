// Messages that point into a formula's text.
#ifndef SN_EXPR_FORMULA_CARET_H
#define SN_EXPR_FORMULA_CARET_H

#include "base/error.h"
#include "expr/names.h"

// The two arguments of "%.*s" for a piece of a formula, cut to a length that suits a message.
#define SN_QUOTED(span) (int)((span).length < 80 ? (span).length : 80), (span).text

// Adds to the current message the line of `text` that holds `at`, and a caret under that place.
void sn_caret_append(const char *text, const char *at);

// sn_caret_fail(status, text, at, format, ...) sets a message with a caret and no call site, and is the status.
#define sn_caret_fail(status, text, at, ...) (sn_error_set("formula", __VA_ARGS__), sn_caret_append(text, at), (status))

// The first character of a text, past any byte order mark.
const char *sn_skip_byte_order_mark(const char *text);

#endif
