#include "expr/formula/lexer.h"

#include <locale.h>
#include <stdlib.h>

#include "base/characters.h"
#include "expr/formula/caret.h"

#define FAIL(lexer, at, ...) sn_caret_fail(SN_ERR_SYNTAX, (lexer)->text, at, __VA_ARGS__)

// Longer symbols come before their prefixes. Some are here only so that the parser can refuse them by name.
static const char *const symbols[] = {
    "...", "**=", "//=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=",
    "%=",  "@=",  "&=",  "|=", "^=", "&&", "||", "+",  "-",  "*",  "/",  "%",  "@",  "&",  "|",
    "^",   "~",   "<",   ">",  "=",  "(",  ")",  "[",  "]",  ",",  ":",  ".",  "!",  "?",
};

static const char *skip_word(const char *c) {
    while (sn_starts_name(*c) || sn_is_digit(*c)) c++;
    return c;
}

// A digit's value in any base up to 16, or 16.
static int digit_value(char c) {
    if (sn_is_digit(c)) return c - '0';
    char lower = (char)(c | ' ');
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

// Single underscores may stand between digits.
static const char *skip_digits(const char *c, int base) {
    while (digit_value(*c) < base) c += c[1] == '_' && digit_value(c[2]) < base ? 2 : 1;
    return c;
}

static const char *skip_fraction_and_exponent(const char *c) {
    if (*c == '.') c = skip_digits(c + 1, 10);
    if (*c != 'e' && *c != 'E') return c;
    const char *exponent = c + 1 + (c[1] == '+' || c[1] == '-');
    return sn_is_digit(*exponent) ? skip_digits(exponent, 10) : c;
}

static int base_of(const char *number) {
    if (number[0] != '0') return 10;
    switch (number[1] | ' ') {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
    }
}

static sn_status convert_real(sn_token *token) {
    char *digits = malloc(token->span.length + 1);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    sn_status status = digits && plain ? SN_OK : sn_fail_memory();
    if (status == SN_OK) {
        size_t length = 0;
        for (size_t i = 0; i < token->span.length; i++)
            if (token->span.text[i] != '_') digits[length++] = token->span.text[i];
        digits[length] = '\0';
        token->number = sn_expr_real(strtod_l(digits, NULL, plain));
    }
    if (plain) freelocale(plain);
    free(digits);
    return status;
}

static sn_status convert_integer(const sn_lexer *lexer, sn_token *token, const char *digits, int base) {
    int64_t value = 0;
    for (const char *c = digits; c < token->span.text + token->span.length; c++) {
        if (*c == '_') continue;
        if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit_value(*c), &value))
            return sn_caret_fail(SN_ERR_DTYPE, lexer->text, token->span.text,
                                 "this integer does not fit 64 bits; for a float, add a decimal point");
    }
    if (base == 10 && *digits == '0' && value != 0)
        return FAIL(lexer, digits, "an integer cannot start with 0; an octal one starts with 0o");
    token->number = sn_expr_integer(value);
    return SN_OK;
}

static sn_status read_number(const sn_lexer *lexer, sn_token *token) {
    const char *start = token->span.text;
    int base = base_of(start);
    const char *digits = base == 10 ? start : start + 2 + (start[2] == '_');
    const char *whole_end = skip_digits(digits, base);
    const char *end = base == 10 ? skip_fraction_and_exponent(whole_end) : whole_end;
    token->kind = SN_TOKEN_NUMBER;
    token->span.length = (size_t)(skip_word(end) - start);
    if (end == digits || skip_word(end) != end)
        return FAIL(lexer, start, "'%.*s' is not a number", SN_QUOTED(token->span));
    return end == whole_end ? convert_integer(lexer, token, digits, base) : convert_real(token);
}

// The length of the UTF-8 sequence of two or more bytes at c, or 0 if there is none.
static int decode_character(const unsigned char *c, unsigned *code) {
    if (*c < 0xC2 || *c > 0xF4) return 0;
    int length = 2 + (*c >= 0xE0) + (*c >= 0xF0);
    *code = *c & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((c[i] & 0xC0) != 0x80) return 0;
        *code = *code << 6 | (c[i] & 0x3FU);
    }
    return length;
}

static sn_status refuse_character(const sn_lexer *lexer, const char *at) {
    if (*at == '\'' || *at == '"') return FAIL(lexer, at, "formulas have no strings");
    if (*at > ' ' && *at <= '~') return FAIL(lexer, at, "unexpected character '%c'", *at);
    unsigned code;
    int length = decode_character((const unsigned char *)at, &code);
    if (length == 0) return FAIL(lexer, at, "unexpected byte 0x%02X", (unsigned char)*at);
    return FAIL(lexer, at, "unexpected character '%.*s' (U+%04X): only comments may hold more than ASCII", length, at,
                code);
}

static sn_status read_symbol(sn_lexer *lexer, sn_token *token) {
    const char *at = token->span.text;
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        if (*at != *symbols[i] || strncmp(at, symbols[i], strlen(symbols[i])) != 0) continue;
        token->kind = SN_TOKEN_SYMBOL;
        token->span.length = strlen(symbols[i]);
        lexer->open_brackets += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        return SN_OK;
    }
    return refuse_character(lexer, at);
}

// Skips blanks, comments, and the line breaks that continue a statement.
static const char *skip_space(const sn_lexer *lexer) {
    const char *c = lexer->next;
    for (;;) {
        if (*c == ' ' || *c == '\t' || *c == '\f' || (sn_is_line_end(*c) && lexer->open_brackets > 0))
            c++;
        else if (*c == '#')
            c += strcspn(c, "\r\n");
        else if (*c == '\\' && sn_is_line_end(c[1]))
            c += c[1] == '\r' && c[2] == '\n' ? 3 : 2;
        else
            return c;
    }
}

sn_lexer sn_lexer_start(const char *text) {
    return (sn_lexer){.text = text, .next = sn_skip_byte_order_mark(text)};
}

sn_status sn_lexer_read(sn_lexer *lexer, sn_token *token) {
    const char *at = skip_space(lexer);
    *token = (sn_token){.kind = SN_TOKEN_END, .span = {at, 0}};
    if (*at == ';' || sn_is_line_end(*at)) {
        token->kind = SN_TOKEN_SEPARATOR;
        token->span.length = 1;
    } else if (sn_is_digit(*at) || (*at == '.' && sn_is_digit(at[1]))) {
        SN_TRY(read_number(lexer, token));
    } else if (sn_starts_name(*at)) {
        token->kind = SN_TOKEN_NAME;
        token->span.length = (size_t)(skip_word(at) - at);
        if (token->span.length > SN_MAX_NAME)
            return sn_caret_fail(SN_ERR_LIMIT, lexer->text, at, "a name may have at most %d characters", SN_MAX_NAME);
    } else if (*at) {
        SN_TRY(read_symbol(lexer, token));
    }
    lexer->next = at + token->span.length;
    return SN_OK;
}
