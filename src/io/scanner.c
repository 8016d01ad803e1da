#include "io/scanner.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include <sinter/runtime.h>

#include "base/resize.h"

// Each thread's share of the window. It stays in the second-level cache, and takes a Zen 4 core about 0.1 ms.
enum { PART_BYTES = 1 << 17 };

void sn_scan_refill(sn_scanner *text) {
    size_t left = (size_t)(text->end - text->at), wanted = (size_t)text->most_parts * PART_BYTES - left;
    memmove(text->buffer, text->at, left);
    size_t found = fread(text->buffer + left, 1, wanted, text->file);
    if (found < wanted) text->file = NULL;
    memset(text->buffer + left + found, 0, SN_PARSE_SLACK);
    text->at = text->buffer;
    text->end = text->buffer + left + found;
}

sn_status sn_scan_start(sn_scanner *text, FILE *file) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int threads = sn_threads();
    *text =
        (sn_scanner){.line = 1, .file = file, .most_parts = threads < SN_MAX_TEXT_PARTS ? threads : SN_MAX_TEXT_PARTS};
    text->at = text->end = text->buffer = malloc((size_t)text->most_parts * PART_BYTES + SN_PARSE_SLACK);
    if (!text->buffer) return sn_fail_memory();
    text->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!text->locale) {
        free(text->buffer);
        return sn_fail_memory();
    }
    text->callers_locale = uselocale(text->locale);
    struct stat about;
    if (fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode)) text->bytes = about.st_size;
    sn_decimal_prepare();
    sn_scan_refill(text);
    if (strncmp(text->at, byte_order_mark, 3) == 0) sn_scan_move_to(text, text->at + 3);
    text->indented = sn_is_blank(*text->at);
    return SN_OK;
}

void sn_scan_stop(sn_scanner *text) {
    uselocale(text->callers_locale);
    freelocale(text->locale);
    free(text->buffer);
}

int sn_scan_divide(sn_scanner *text, sn_scanner parts[SN_MAX_TEXT_PARTS]) {
    if (text->most_parts < 2) return 0;
    if (text->file) sn_scan_refill(text);
    ptrdiff_t bytes = text->end - text->at, shares = (bytes + PART_BYTES - 1) / PART_BYTES;
    int count = 0;
    const char *start = text->at;
    for (ptrdiff_t share = 1; shares > 1 && share <= shares; share++) {
        const char *last = memrchr(start, '\n', (size_t)(text->at + bytes * share / shares - start));
        if (!last) continue;
        parts[count++] = (sn_scanner){.at = start, .end = last + 1, .locale = text->locale};
        start = last + 1;
    }
    return count;
}

void sn_scan_skip_parts(sn_scanner *text, const sn_scanner *parts, int count) {
    for (int i = 0; i < count; i++) text->line += parts[i].line;
    sn_scan_move_to(text, parts[count - 1].end);
}

bool sn_scan_far_to_content(sn_scanner *text, bool comments) {
    for (bool in_comment = false; text->at < text->end; sn_scan_move_to(text, text->at + 1)) {
        char c = *text->at;
        if (sn_is_line_end(c)) {
            text->line += c == '\n' || text->at[1] != '\n';
            in_comment = false;
        } else if (comments && c == '%') {
            in_comment = true;
        } else if (!in_comment && !sn_is_blank(c)) {
            return true;
        }
    }
    return false;
}

bool sn_scan_keyword(sn_scanner *text, const char *word) {
    sn_scan_blanks(text);
    size_t length = strlen(word);
    if (strncasecmp(text->at, word, length) != 0) return false;
    if (*word != '[' && *word != ']') return sn_scan_word(text, text->at + length);
    sn_scan_move_to(text, text->at + length);
    return true;
}

bool sn_scan_integer(sn_scanner *text, int64_t *value) {
    enum { MOST_DIGITS = 19 };
    sn_scan_blanks(text);
    const char *first = sn_after_sign(text->at);
    while (first[0] == '0' && sn_is_digit(first[1])) first++;
    uint64_t size = 0;
    const char *end = sn_parse_digits(first, &size);
    bool negative = *text->at == '-';
    *value = (int64_t)(negative ? -size : size);
    return end > first && end - first <= MOST_DIGITS && size <= (uint64_t)INT64_MAX + negative &&
           sn_scan_word(text, end);
}

bool sn_scan_unusual_real(sn_scanner *text, double *value) {
    // strtod would look past the end of the line.
    if (sn_scan_line_ends(text)) return false;
    char *end;
    *value = strtod_l(text->at, &end, text->locale);
    return sn_scan_word(text, end);
}

void sn_scan_complain(sn_scanner *text, const char *what) {
    enum { QUOTED = 40 };
    sn_scan_blanks(text);
    char found[QUOTED + sizeof "\\xff"];
    int length = 0;
    for (const char *at = text->at; at < text->end && length < QUOTED && !sn_is_blank(*at) && !sn_is_line_end(*at);
         at++) {
        // What is wrong may be invisible, like a no-break space, so other bytes than ASCII's are shown by their codes.
        bool printable = *at >= ' ' && *at <= '~';
        length +=
            snprintf(found + length, sizeof found - (size_t)length, printable ? "%c" : "\\x%02x", (unsigned char)*at);
    }
    if (length > 0)
        sn_error_set(NULL, "line %" PRId64 ": expected %s, but found '%s'", text->line, what, found);
    else
        sn_error_set(NULL, "line %" PRId64 ": expected %s, but the %s ends", text->line, what,
                     text->at == text->end ? "file" : "line");
}

sn_status sn_numbers_read_reserve(sn_numbers_read *numbers, int64_t more) {
    if (more <= numbers->capacity - numbers->count) return SN_OK;
    int64_t capacity = 2 * numbers->capacity + more + 64;
    if (!sn_resize(&numbers->at, (size_t)capacity, sizeof *numbers->at)) return sn_fail_memory();
    numbers->capacity = capacity;
    return SN_OK;
}
