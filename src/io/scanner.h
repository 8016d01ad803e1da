// Reading the words and numbers of a text file. What runs for each number is inline.
#ifndef SN_IO_SCANNER_H
#define SN_IO_SCANNER_H

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

#include "base/characters.h"
#include "base/dtype.h"
#include "base/error.h"
#include "io/decimal.h"

enum { SN_MAX_WORD = 1024, SN_MAX_TEXT_PARTS = 16 };

// A window onto a file. After any function here, `at` points to more than SN_MAX_WORD characters or to all that are
// left, and then a NUL. Lines end in LF, CRLF or CR. '%' and the brackets end a word, as blanks do.
typedef struct sn_scanner {
    const char *at, *end;
    int64_t line;
    bool indented; // the file's first line starts with a blank
    FILE *file;    // NULL once the window has reached its end
    int64_t bytes; // the whole file's, or 0 for a pipe
    char *buffer;
    int most_parts;
    locale_t locale, callers_locale;
} sn_scanner;

// Puts the thread in the C locale until sn_scan_stop, which is only for a scanner that has started.
sn_status sn_scan_start(sn_scanner *text, FILE *file);
void sn_scan_stop(sn_scanner *text);

// Gives a run of whole lines to each of several scanners, which threads may use at once, and returns how many: 0 if too
// little is left to share. Their lines count from 0. If all are read to their ends, sn_scan_skip_parts moves past them.
int sn_scan_divide(sn_scanner *text, sn_scanner parts[SN_MAX_TEXT_PARTS]);
void sn_scan_skip_parts(sn_scanner *text, const sn_scanner *parts, int count);

// sn_scan_fail(text, status, format, ...) fails with the line's number. The other quotes what stands next instead.
#define sn_scan_fail(text, status, format, ...) \
    sn_fail(status, NULL, "line %" PRId64 ": " format, (text)->line, __VA_ARGS__)
#define sn_scan_expected(text, what) (sn_scan_complain(text, what), SN_ERR_IO)
__attribute__((cold)) void sn_scan_complain(sn_scanner *text, const char *what);

// The rare cases of the inline functions.
__attribute__((cold)) void sn_scan_refill(sn_scanner *text);
__attribute__((cold)) bool sn_scan_unusual_real(sn_scanner *text, double *value);
bool sn_scan_far_to_content(sn_scanner *text, bool comments);

static inline bool sn_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

static inline void sn_scan_move_to(sn_scanner *text, const char *at) {
    text->at = at;
    if (text->end - at <= SN_MAX_WORD && text->file) sn_scan_refill(text);
}

static inline void sn_scan_blanks(sn_scanner *text) {
    while (*text->at <= ' ' && sn_is_blank(*text->at)) sn_scan_move_to(text, text->at + 1);
}

// Takes the characters before `end` if they are one whole word.
static inline bool sn_scan_word(sn_scanner *text, const char *end) {
    bool ends =
        sn_is_blank(*end) || sn_is_line_end(*end) || end == text->end || *end == '%' || *end == '[' || *end == ']';
    if (!ends || end == text->at || end - text->at > SN_MAX_WORD) return false;
    sn_scan_move_to(text, end);
    return true;
}

// Skips blanks and line ends, and with `comments` everything from a '%' to the end of its line. Returns whether
// anything is left.
static inline bool sn_scan_to_content(sn_scanner *text, bool comments) {
    if (text->end - text->at < 2 || text->at[0] != '\n' || text->at[1] <= '%')
        return sn_scan_far_to_content(text, comments);
    text->line++;
    sn_scan_move_to(text, text->at + 1);
    return true;
}

// Whether only blanks or a comment are left on the line.
static inline bool sn_scan_line_ends(sn_scanner *text) {
    sn_scan_blanks(text);
    return sn_is_line_end(*text->at) || text->at == text->end || *text->at == '%';
}

// These three skip blanks but stay on the line, and take nothing more unless they return true. A keyword may be in any
// letter case, and a bracket is one.
bool sn_scan_keyword(sn_scanner *text, const char *word);
bool sn_scan_integer(sn_scanner *text, int64_t *value);

static inline bool sn_scan_real(sn_scanner *text, double *value) {
    sn_scan_blanks(text);
    const char *end = sn_parse_real(text->at, value);
    return (end && sn_scan_word(text, end)) || sn_scan_unusual_real(text, value);
}

// Numbers as they are read, so that memory grows with what a file holds and not with what it claims.
typedef struct sn_numbers_read {
    sn_value *at; // from malloc
    int64_t count, capacity;
} sn_numbers_read;
sn_status sn_numbers_read_reserve(sn_numbers_read *numbers, int64_t more);

static inline sn_status sn_numbers_read_add(sn_numbers_read *numbers, sn_value value) {
    if (numbers->count == numbers->capacity) SN_TRY(sn_numbers_read_reserve(numbers, 1));
    numbers->at[numbers->count++] = value;
    return SN_OK;
}

#endif
