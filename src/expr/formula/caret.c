#include "expr/formula/caret.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { CONTEXT_BYTES = 60 }; // shown on either side of the caret

const char *sn_skip_byte_order_mark(const char *text) {
    return strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

// Returns the start of the line that holds `at`, and counts the lines up to it.
static const char *find_line(const char *text, const char *at, int *number) {
    const char *start = text;
    *number = 1;
    for (const char *c = text; c < at; c++) {
        if (*c == '\n' || (*c == '\r' && c[1] != '\n')) {
            start = c + 1;
            ++*number;
        }
    }
    return start;
}

void sn_caret_append(const char *text, const char *at) {
    text = sn_skip_byte_order_mark(text);
    int number;
    const char *start = find_line(text, at, &number);
    const char *end = at + strcspn(at, "\r\n");
    const char *first = at - start > CONTEXT_BYTES ? at - CONTEXT_BYTES : start;
    const char *last = end - at > CONTEXT_BYTES ? at + CONTEXT_BYTES : end;
    while (first < at && continues_character(*first)) first++;
    while (last > at && continues_character(*last)) last--;

    char label[32] = "";
    if (start != text || end[strspn(end, "\r\n")]) snprintf(label, sizeof label, "line %d: ", number);
    const char *opening = first > start ? "..." : "";
    int column = (int)(strlen(label) + strlen(opening));

    // Tabs and control characters would move the caret, so they are shown as spaces.
    char shown[2 * CONTEXT_BYTES + 1] = "";
    for (const char *c = first; c < last; c++) {
        shown[c - first] = (char)((unsigned char)*c < ' ' || *c == '\x7F' ? ' ' : *c);
        column += c < at && !continues_character(*c);
    }
    sn_error_set(NULL, "%s\n    %s%s%s%s\n    %*s^", sn_error(), label, opening, shown, last < end ? "..." : "", column,
                 "");
}
