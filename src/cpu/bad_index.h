// The error for an index out of range, which gathers and scatters share.
#ifndef SN_CPU_BAD_INDEX_H
#define SN_CPU_BAD_INDEX_H

#include <inttypes.h>

#include "base/error.h"

static inline sn_status sn_cpu_fail_index(int64_t index, int64_t size) {
    return sn_fail(SN_ERR_INDEX, NULL, "index %" PRId64 " is out of range for an axis of size %" PRId64, index, size);
}

#endif
