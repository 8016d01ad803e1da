// The arithmetic with which work is dealt out to a GPU's threads.
#ifndef SN_CUDA_SIZES_H
#define SN_CUDA_SIZES_H

#include <stddef.h>

#include "base/sizes.h"

enum { SN_WARP = 32 };

static inline int sn_clamp(int64_t value, int low, int high) {
    return value < low ? low : value > high ? high : (int)value;
}

// The smallest power of two that is at least `count`, as an exponent.
static inline int sn_covering_log(int64_t count) {
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

// The nearest power of two on one side of `value`, from 1 up to `limit`, which is one too.
static inline int sn_power_above(int64_t value, int limit) {
    return 1 << sn_covering_log(sn_least(value, limit));
}

static inline int sn_power_below(int64_t value, int limit) {
    return sn_power_above(value / 2 + 1, limit);
}

// What sn_quotient multiplies by, to divide signed integers of so many bytes by a divisor of 2 or more.
// With 2^(s-1) < divisor <= 2^s and n < 2^b, n / divisor is n * (floor(2^(b+s) / divisor) + 1) >> (b+s).
static inline uint64_t sn_multiplier_for(int64_t divisor, size_t bytes) {
    __extension__ typedef unsigned __int128 u128;
    return (uint64_t)(((u128)1 << (8 * bytes - 1 + (size_t)sn_covering_log(divisor))) / (uint64_t)divisor + 1);
}

#endif
