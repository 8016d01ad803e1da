// Arithmetic on sizes.
#ifndef SN_BASE_SIZES_H
#define SN_BASE_SIZES_H

#include <stdint.h>

static inline int64_t sn_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t sn_most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// How many pieces cover `size`.
static inline int64_t sn_pieces(int64_t size, int64_t piece) {
    return (size + piece - 1) / piece;
}

static inline int64_t sn_padded(int64_t size, int64_t piece) {
    return sn_pieces(size, piece) * piece;
}

// The elements in a triangle of n rows, and so where row n of a packed matrix starts.
static inline int64_t sn_packed_count(int64_t n) {
    return n * (n + 1) / 2;
}

#endif
