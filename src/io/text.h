// Words and numbers in text files. Everything here expects the C locale.
#ifndef SN_IO_TEXT_H
#define SN_IO_TEXT_H

#include <inttypes.h>
#include <stdio.h>

#include "base/dtype.h"
#include "base/error.h"

enum { SN_MAX_WORD = 1024 };

// A window onto a file. After any function here, `at` points to more than SN_MAX_WORD characters or to all that are
// left, and then a NUL. Lines end in LF, CRLF or CR. '%' and the brackets end a word, as blanks do.
typedef struct sn_scanner {
    FILE *file;
    const char *at, *end;
    int64_t line;
    bool indented; // the file's first line starts with a blank
    char buffer[16 * SN_MAX_WORD];
} sn_scanner;

void sn_scan_start(sn_scanner *text, FILE *file);

// Skips blanks and line ends, and with `comments` everything from a '%' to the end of its line. Returns whether
// anything is left.
bool sn_scan_to_content(sn_scanner *text, bool comments);

// These skip blanks but stay on the line, and take nothing more unless they return true.
bool sn_scan_keyword(sn_scanner *text, const char *word); // in any letter case; a bracket is a word
bool sn_scan_integer(sn_scanner *text, int64_t *value);   // within INT64_MAX of 0
bool sn_scan_real(sn_scanner *text, double *value);

// Whether only blanks or a comment are left on the line.
bool sn_scan_line_ends(sn_scanner *text);

// sn_scan_fail(text, status, format, ...) fails with the line's number. The other quotes what stands next instead.
#define sn_scan_fail(text, status, format, ...) \
    sn_fail(status, NULL, "line %" PRId64 ": " format, (text)->line, __VA_ARGS__)
#define sn_scan_expected(text, what) (sn_scan_complain(text, what), SN_ERR_IO)
void sn_scan_complain(sn_scanner *text, const char *what);

// Numbers as they are read, so that memory grows with what a file holds and not with what it claims.
typedef struct sn_numbers_read {
    sn_value *at; // from malloc
    int64_t count, capacity;
} sn_numbers_read;
sn_status sn_numbers_read_add(sn_numbers_read *numbers, sn_value value);

// These write a number so that it reads back the same: an integer, or a value of f32 or f64. They do not lock the file.
void sn_write_integer(FILE *file, int64_t value);
void sn_write_real(FILE *file, double value, sn_dtype dtype);

#endif
