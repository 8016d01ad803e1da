// NVTX ranges in the domain "sinter". They do nothing without a profiler, or in a build without CUDA.
#ifndef SN_BASE_RANGES_H
#define SN_BASE_RANGES_H

#include <stdbool.h>

// Call it once, before the others. Returns whether a profiler is listening.
bool sn_ranges_open(void);

void sn_range_push(const char *name);
void sn_range_pop(void);

#endif
