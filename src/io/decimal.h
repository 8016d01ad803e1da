// Numbers to and from decimal text, several times as fast as the C library and in no locale.
#ifndef SN_IO_DECIMAL_H
#define SN_IO_DECIMAL_H

#include <endian.h>
#include <string.h>

#include <sinter/tensor.h>

enum {
    SN_PARSE_SLACK = 16,  // the parsers read up to this many bytes from the character that ends a number
    SN_NUMBER_BYTES = 25, // the longest formatted number, and one separator
    SN_FORMAT_SLACK = 24, // formatting may overwrite this many bytes after a number
};

// Call this before parsing or formatting reals. Only the first call does anything.
void sn_decimal_prepare(void);

// Parses a sign, digits with a point, and an exponent into the nearest double, and returns their end. Returns NULL for
// what it leaves to strtod: any other text, results near the ends of the range, and the one number in several hundred
// that is nearly halfway between two doubles.
const char *sn_parse_real(const char *text, double *value);

// These return the end of what they write, which has no NUL. A real is laid out as by %g, with the fewest digits that
// safely give the same f32 or f64 back, even if an f32 is read as a double first.
char *sn_format_integer(char *out, int64_t value);
char *sn_format_real(char *out, double value, sn_dtype dtype);

#define SN_EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

// The number that the bytes of a word spell, from the lowest. Each product adds neighbours: into pairs, then fours,
// then the eight.
static inline uint64_t sn_join_digits(uint64_t digits) {
    uint64_t pairs = digits * (1 + (10 << 8)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
    uint64_t fours = pairs * (1 + (100 << 16)) >> 16 & UINT64_C(0x0000ffff0000ffff);
    return fours * (1 + (UINT64_C(10000) << 32)) >> 32;
}

// Appends the digits at `text` to *value, which wraps after 19, and returns their end. It takes eight characters at a
// time, because a loop over digits would mispredict its end in most numbers.
static inline const char *sn_parse_digits(const char *text, uint64_t *value) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    for (;; text += 8) {
        uint64_t word;
        memcpy(&word, text, sizeof word);
        word = le64toh(word) ^ SN_EACH_BYTE('0');
        uint64_t above_nine = (word | (word + SN_EACH_BYTE(0x80 - 10))) & SN_EACH_BYTE(0x80);
        if (above_nine) {
            int count = __builtin_ctzll(above_nine) / 8;
            *value = *value * scales[count] + sn_join_digits(word << 8 << (56 - 8 * count));
            return text + count;
        }
        *value = *value * 100000000 + sn_join_digits(word);
    }
}

static inline const char *sn_after_sign(const char *text) {
    return text + ((*text == '-') | (*text == '+'));
}

// Parses an integer of up to SN_SAFE_DIGITS digits, and returns its end: NULL for any other text.
enum { SN_SAFE_DIGITS = 18 };
static inline const char *sn_parse_integer(const char *text, int64_t *value) {
    uint64_t size = 0;
    const char *first = sn_after_sign(text), *end = sn_parse_digits(first, &size);
    *value = (int64_t)(*text == '-' ? -size : size);
    return end > first && end - first <= SN_SAFE_DIGITS ? end : NULL;
}

#endif
