// In place of cuda/ranges.c, where the toolkit's NVTX headers are not there.
#include "base/ranges.h"

bool sn_ranges_open(void) {
    return false;
}

void sn_range_push(const char *name) {
    (void)name;
}

void sn_range_pop(void) {}
