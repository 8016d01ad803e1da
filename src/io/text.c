#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/resize.h"

// The powers of ten that a double holds exactly. It holds every integer up to LARGEST_EXACT.
static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
#define LARGEST_EXACT (INT64_C(1) << 53)

static void refill(sn_scanner *text) {
    if (feof(text->file) || ferror(text->file)) return;
    size_t left = (size_t)(text->end - text->at);
    memmove(text->buffer, text->at, left);
    left += fread(text->buffer + left, 1, sizeof text->buffer - 1 - left, text->file);
    text->buffer[left] = '\0';
    text->at = text->buffer;
    text->end = text->buffer + left;
}

static inline void move_to(sn_scanner *text, const char *at) {
    text->at = at;
    if (text->end - at <= SN_MAX_WORD) refill(text);
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

static inline bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline void skip_blanks(sn_scanner *text) {
    while (is_blank(*text->at)) move_to(text, text->at + 1);
}

static inline bool ends_word(const sn_scanner *text, const char *at) {
    return is_blank(*at) || is_line_end(*at) || at == text->end || *at == '%' || *at == '[' || *at == ']';
}

// Takes the characters before `end` if they are one whole word.
static inline bool take_word(sn_scanner *text, const char *end) {
    if (end == text->at || end - text->at > SN_MAX_WORD || !ends_word(text, end)) return false;
    move_to(text, end);
    return true;
}

void sn_scan_start(sn_scanner *text, FILE *file) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    text->file = file;
    text->line = 1;
    text->at = text->end = text->buffer;
    text->buffer[0] = '\0';
    refill(text);
    if (strncmp(text->at, byte_order_mark, 3) == 0) move_to(text, text->at + 3);
    text->indented = is_blank(*text->at);
}

bool sn_scan_to_content(sn_scanner *text, bool comments) {
    for (bool in_comment = false; text->at < text->end; move_to(text, text->at + 1)) {
        char c = *text->at;
        if (is_line_end(c)) {
            text->line += c == '\n' || text->at[1] != '\n';
            in_comment = false;
        } else if (comments && c == '%') {
            in_comment = true;
        } else if (!in_comment && !is_blank(c)) {
            return true;
        }
    }
    return false;
}

bool sn_scan_line_ends(sn_scanner *text) {
    skip_blanks(text);
    return is_line_end(*text->at) || text->at == text->end || *text->at == '%';
}

bool sn_scan_keyword(sn_scanner *text, const char *word) {
    skip_blanks(text);
    size_t length = strlen(word);
    if (strncasecmp(text->at, word, length) != 0) return false;
    if (*word != '[' && *word != ']') return take_word(text, text->at + length);
    move_to(text, text->at + length);
    return true;
}

// Adds digits to *value for as long as it stays within INT64_MAX.
static inline const char *add_digits(const char *at, int64_t *value) {
    for (int64_t next; is_digit(*at); at++) {
        if (__builtin_mul_overflow(*value, 10, &next) || __builtin_add_overflow(next, *at - '0', &next)) break;
        *value = next;
    }
    return at;
}

static inline const char *after_sign(const char *at) {
    return at + (*at == '-' || *at == '+');
}

bool sn_scan_integer(sn_scanner *text, int64_t *value) {
    skip_blanks(text);
    const char *digits = after_sign(text->at);
    int64_t magnitude = 0;
    const char *end = add_digits(digits, &magnitude);
    *value = *text->at == '-' ? -magnitude : magnitude;
    return end > digits && take_word(text, end);
}

// Most numbers are an integer and a power of ten that a double holds exactly, and then one rounded operation gives what
// strtod would. Returns where it stopped, which for any other number is not its end.
static const char *parse_short_real(const char *start, double *value) {
    const int64_t most = sizeof powers / sizeof *powers - 1;
    int64_t digits = 0, decimals = 0, exponent = 0;
    const char *first = after_sign(start), *at = add_digits(first, &digits);
    bool has_whole_part = at > first;
    if (*at == '.') {
        const char *fraction = at + 1;
        at = add_digits(fraction, &digits);
        decimals = at - fraction;
    }
    if ((*at == 'e' || *at == 'E') && is_digit(*after_sign(at + 1))) {
        bool negative = at[1] == '-';
        at = add_digits(after_sign(at + 1), &exponent);
        if (negative) exponent = -exponent;
    }
    if ((!has_whole_part && decimals == 0) || digits > LARGEST_EXACT || exponent > decimals + most ||
        exponent < decimals - most)
        return start;
    exponent -= decimals;
    *value = exponent < 0 ? (double)digits / powers[-exponent] : (double)digits * powers[exponent];
    if (*start == '-') *value = -*value;
    return at;
}

bool sn_scan_real(sn_scanner *text, double *value) {
    // strtod would look past the end of the line.
    if (sn_scan_line_ends(text)) return false;
    if (take_word(text, parse_short_real(text->at, value))) return true;
    char *end;
    *value = strtod(text->at, &end);
    return take_word(text, end);
}

void sn_scan_complain(sn_scanner *text, const char *what) {
    enum { QUOTED = 40 };
    skip_blanks(text);
    char found[QUOTED + 1];
    int length = 0;
    for (const char *at = text->at; at < text->end && length < QUOTED && !is_blank(*at) && !is_line_end(*at); at++)
        found[length++] = (char)(*at >= ' ' && *at <= '~' ? *at : '?');
    found[length] = '\0';
    if (length > 0)
        sn_error_set(NULL, "line %" PRId64 ": expected %s, but found '%s'", text->line, what, found);
    else
        sn_error_set(NULL, "line %" PRId64 ": expected %s, but the %s ends", text->line, what,
                     text->at == text->end ? "file" : "line");
}

sn_status sn_numbers_read_add(sn_numbers_read *numbers, sn_value value) {
    if (numbers->count == numbers->capacity) {
        int64_t capacity = 2 * numbers->capacity + 64;
        if (!sn_resize(&numbers->at, (size_t)capacity, sizeof value)) return sn_fail_memory();
        numbers->capacity = capacity;
    }
    numbers->at[numbers->count++] = value;
    return SN_OK;
}

// Writes integer / 10^decimals without zeros at the end of its fraction. printf takes several times as long.
static void write_decimal(FILE *file, bool negative, uint64_t integer, int decimals) {
    for (; decimals > 0 && integer % 10 == 0; decimals--) integer /= 10;
    char word[32], *end = word + sizeof word, *at = end;
    for (int place = 0; integer > 0 || place <= decimals; place++, integer /= 10) {
        if (place > 0 && place == decimals) *--at = '.';
        *--at = (char)('0' + integer % 10);
    }
    if (negative) *--at = '-';
    fwrite_unlocked(at, 1, (size_t)(end - at), file);
}

void sn_write_integer(FILE *file, int64_t value) {
    write_decimal(file, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

// The integer nearest to a product that may have more bits than a double.
static int64_t rounded_product(double a, double b) {
    double product = a * b, error = fma(a, b, -product);
    int64_t whole = llrint(product);
    return whole + llrint(product - (double)whole + error);
}

static bool stands_for(double read, double value, sn_dtype dtype) {
    return (dtype == SN_F32 ? (float)read : read) == value;
}

// For a value that %g would write without an exponent. Each candidate is read back as parse_short_real would.
static void write_plain_real(FILE *file, double value, sn_dtype dtype, int fewest, int most) {
    double size = fabs(value);
    int decimals = 0;
    while (size > 0 && size * powers[decimals] < powers[fewest - 1]) decimals++;
    int64_t integer = rounded_product(size, powers[decimals]);
    for (int digits = fewest; digits < most; digits++) {
        if (integer <= LARGEST_EXACT && stands_for((double)integer / powers[decimals], size, dtype)) break;
        integer = rounded_product(size, powers[++decimals]);
    }
    write_decimal(file, signbit(value), (uint64_t)integer, decimals);
}

void sn_write_real(FILE *file, double value, sn_dtype dtype) {
    // Fewer digits than the first of these come out by themselves, and the last always suffice.
    const int fewest = dtype == SN_F32 ? 7 : 15, most = dtype == SN_F32 ? 9 : 17;
    if (value == 0 || (fabs(value) >= 1e-4 && fabs(value) < powers[fewest])) {
        write_plain_real(file, value, dtype, fewest, most);
        return;
    }
    char word[32] = "nan";
    for (int digits = fewest; !isnan(value) && digits <= most; digits++) {
        snprintf(word, sizeof word, "%.*g", digits, value);
        if (digits < most && stands_for(strtod(word, NULL), value, dtype)) break;
    }
    fputs(word, file);
}
