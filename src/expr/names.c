#include "expr/names.h"

#include "base/characters.h"

static bool is_word_character(char c) {
    return sn_is_digit(c) || sn_starts_name(c) || (unsigned char)c >= 128;
}

static const char *skip_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != quote) at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

sn_span sn_names_next(const char **list) {
    const char *at = *list;
    sn_span last = {at, 0};
    int depth = 0;
    while (*at && (*at != ',' || depth > 0)) {
        if (*at == '"' || *at == '\'') {
            at = skip_quoted(at);
        } else if (is_word_character(*at)) {
            // A number takes its suffix and exponent with it: the f of 1.f names nothing.
            const char *start = at;
            while (is_word_character(*at) || (sn_is_digit(*start) && *at == '.')) at++;
            if (!sn_is_digit(*start)) last = (sn_span){start, (size_t)(at - start)};
        } else {
            depth += (*at == '(') - (*at == ')');
            at++;
        }
    }
    *list = *at ? at + 1 : at;
    return last;
}
