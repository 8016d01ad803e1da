// The arithmetic with which work is dealt out to a GPU's threads.
#ifndef SN_CUDA_SIZES_H
#define SN_CUDA_SIZES_H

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

#endif
